//! A rule set's `protect`, and Debezium's placeholder for a value that it did not send.

use bumpalo::Bump;
use hmac::{Hmac, KeyInit, Mac};
use serde::Deserialize;
use sha2::Sha256;

use crate::types::{Type, TypeId, Types};
use crate::value::{Container, Member, Value};
use crate::{Decline, Result};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Placeholder {
    /// Each of its spellings.
    texts: Vec<String>,
    data: Vec<u8>,
}

impl Placeholder {
    /// It errs on the side of yes.
    pub fn may_be(&self, value: Value) -> bool {
        match value {
            Value::Text(text) => self.texts.iter().any(|each| each == text),
            Value::Bytes(bytes) => bytes == self.data,
            Value::Number(number) => number.has_more_digits_than((30 - number.exponent()).max(0)),
            Value::List(list) => match list.members() {
                [only] => matches!(only.value.get(), Value::Opaque) || self.may_be(only.value.get()),
                all => all.len() == self.data.len() && !matches!(all[0].value.get(), Value::Object(_) | Value::Text(_)),
            },
            Value::Object(object) => matches!(object.members(), [only] if self.may_be(Value::Text(only.key))),
            _ => false,
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Protection {
    method: Method,
    /// Python's `PathSet` as a table, with the state at the row first.
    states: Vec<State>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Method {
    Remove,
    Hmac(Vec<u8>),
    Last(usize),
}

/// A following state is None where nothing beneath can match.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct State {
    is_match: bool,
    matches_scalar: bool,
    named: Vec<(String, Option<usize>)>,
    unnamed: Option<usize>,
    element: Option<usize>,
}

pub struct Protector<'a> {
    pub protection: &'a Protection,
    pub placeholder: Option<&'a Placeholder>,
    pub types: &'a Types,
    pub arena: &'a Bump,
}

impl<'a> Protector<'a> {
    pub fn protect(&self, row: &'a Container<'a>, of: TypeId) -> Result<()> {
        self.within(Value::Object(row), of, &self.protection.states[0]).map(drop)
    }

    /// Returns whether it replaced anything.
    fn within(&self, holder: Value<'a>, of: TypeId, state: &State) -> Result<bool> {
        let (Value::List(container) | Value::Object(container)) = holder else { unreachable!("it is a container") };
        let mut has_replaced = false;
        for member in container.members() {
            let following = match holder {
                Value::List(_) => state.element,
                _ => state.named.iter().find(|(name, _)| name == member.key).map_or(state.unnamed, |(_, next)| *next),
            };
            let Some(beneath) = following.map(|number| &self.protection.states[number]) else { continue };
            match member.value.get() {
                Value::Opaque => return Err(Decline::RareValue),
                inner @ (Value::List(_) | Value::Object(_)) if !beneath.is_match => {
                    has_replaced |= self.within(inner, self.types.within(of, member.key), beneath)?;
                }
                clear if !clear.is_null() && beneath.matches_scalar && !member.is_protected.get() => {
                    self.replace(member, self.types.within(of, member.key))?;
                    has_replaced = true;
                }
                _ => {}
            }
        }
        container.is_changed.set(container.is_changed.get() || has_replaced);
        Ok(has_replaced)
    }

    fn replace(&self, member: &Member<'a>, of: TypeId) -> Result<()> {
        if self.placeholder.is_some_and(|placeholder| placeholder.may_be(member.value.get())) {
            return Err(Decline::Unavailable);
        }
        let holds_text = matches!(self.types.required(of), Type::Any | Type::Text);
        member.write(match (&self.protection.method, member.value.get()) {
            (Method::Remove, _) => Value::Null,
            (Method::Hmac(secret), Value::Text(clear)) if holds_text => {
                Value::Text(self.arena.alloc_str(&hmac(secret, clear)))
            }
            (Method::Last(kept), Value::Text(clear)) if holds_text => {
                Value::Text(self.arena.alloc_str(&starred(*kept, clear)))
            }
            _ => return Err(Decline::RuleError),
        });
        member.is_protected.set(true);
        Ok(())
    }
}

fn hmac(secret: &[u8], clear: &str) -> String {
    let digest =
        Hmac::<Sha256>::new_from_slice(secret).expect("a key may have any length").chain_update(clear).finalize();
    let halves = digest.into_bytes().into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
    halves.filter_map(|half| char::from_digit(half.into(), 16)).collect()
}

fn starred(kept: usize, clear: &str) -> String {
    let length = clear.chars().count();
    let hidden = if length > kept { length - kept } else { length };
    clear.chars().enumerate().map(|(position, character)| if position < hidden { '*' } else { character }).collect()
}
