//! JSON: read without losing anything, and written back with only the changed places altered.

mod read;
mod write;

pub use read::{Document, convert, parse, trimmed};
pub use write::{Writer, append_result, write_as_text, write_string, write_value};
