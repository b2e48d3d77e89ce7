//! What the engine asks of Python, and what it has for the work on one record.

use bumpalo::Bump;

use crate::results::{Entry, Piece};
use crate::value::Value;
use crate::{Decline, Result};

/// A position in the list of Python objects that came with a plan.
pub type Object = u32;

pub trait Host {
    /// Declines if the function raises.
    fn call<'a>(&mut self, function: Object, arguments: &[Value<'a>], arena: &'a Bump) -> Result<Value<'a>>;

    /// Calls a function with the record's message, for its key, a header or the like.
    fn call_with_message<'a>(&mut self, function: Object, arena: &'a Bump) -> Result<Value<'a>>;

    /// Encodes an entry that has not come up before.
    fn encode_entry(&mut self, entry: &Entry) -> Result<Piece>;
}

/// The host while the GIL is released.
pub struct Detached;

impl Host for Detached {
    fn call<'a>(&mut self, _: Object, _: &[Value<'a>], _: &'a Bump) -> Result<Value<'a>> {
        Err(Decline::NeedsPython)
    }

    fn call_with_message<'a>(&mut self, _: Object, _: &'a Bump) -> Result<Value<'a>> {
        Err(Decline::NeedsPython)
    }

    fn encode_entry(&mut self, _: &Entry) -> Result<Piece> {
        Err(Decline::NeedsPython)
    }
}
