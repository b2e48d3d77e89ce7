//! Writes values as JSON, and a document with what rules changed in it.

use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bumpalo::Bump;

use super::Document;
use crate::types::{Conversion, Type, TypeId, Types};
use crate::value::{Container, Member, Value};
use crate::{Decline, Result, time};

/// The position of the first quote, backslash or control character. It looks at eight bytes at a time.
#[inline]
pub fn first_special(text: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    let bytes_below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES * 128);
    let (words, rest) = text.as_chunks();
    for (number, &word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(word);
        let equal = |byte: u8| bytes_below(word ^ (ONES * u64::from(byte)), 1);
        if let found @ 1.. = bytes_below(word, 32) | equal(b'"') | equal(b'\\') {
            return Some(8 * number + found.trailing_zeros() as usize / 8);
        }
    }
    rest.iter().position(|&byte| byte < b' ' || byte == b'"' || byte == b'\\').map(|at| 8 * words.len() + at)
}

/// Takes UTF-8.
pub fn write_string(text: &[u8], out: &mut Vec<u8>) {
    if first_special(text).is_some() {
        serde_json::to_writer(out, &String::from_utf8_lossy(text)).expect("a vector takes all");
    } else {
        out.push(b'"');
        out.extend(text);
        out.push(b'"');
    }
}

/// As `to_json` in Python.
pub fn write_value(value: Value, out: &mut Vec<u8>) -> Result<()> {
    match value {
        Value::Text(text) => write_string(text.as_bytes(), out),
        Value::Bytes(_) | Value::Date(_) | Value::Timestamp(_) => {
            out.push(b'"');
            write_as_text(value, out)?;
            out.push(b'"');
        }
        _ => write_as_text(value, out)?,
    }
    Ok(())
}

/// As `to_text` in Python.
pub fn write_as_text(value: Value, out: &mut Vec<u8>) -> Result<()> {
    match value {
        Value::Null => out.extend(b"null"),
        Value::Boolean(holds) => out.extend(if holds { "true" } else { "false" }.as_bytes()),
        Value::Number(number) => number.write(out),
        Value::Text(text) => out.extend(text.as_bytes()),
        Value::Bytes(bytes) => out.extend(BASE64_STANDARD.encode(bytes).as_bytes()),
        Value::Date(days) => time::write_date(days, out),
        Value::Timestamp(moment) => time::write_timestamp(moment, out),
        Value::List(_) | Value::Object(_) => {
            write_members(value, out, |member, out| write_value(member.value.get(), out))?
        }
        Value::Duration(_) | Value::Clear | Value::Foreign(_) | Value::Opaque => return Err(Decline::RareValue),
    }
    Ok(())
}

fn write_members<'a>(
    holder: Value<'a>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(&'a Member<'a>, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    let (container, is_object) = match holder {
        Value::Object(object) => (object, true),
        Value::List(list) => (list, false),
        _ => unreachable!("only containers have members"),
    };
    out.push(if is_object { b'{' } else { b'[' });
    for (position, member) in container.members().iter().enumerate() {
        out.extend((position > 0).then_some(b','));
        if is_object {
            write_string(member.key.as_bytes(), out);
            out.push(b':');
        }
        write(member, out)?;
    }
    out.push(if is_object { b'}' } else { b']' });
    Ok(())
}

/// Puts the result, which starts with a comma, in place of the closing brace of the row that was just written.
pub fn append_result(row: &Container, result: &[u8], out: &mut Vec<u8>) {
    out.pop();
    out.extend(&result[usize::from(row.members().is_empty())..]);
}

/// Writes the containers that have changed anew, and copies the rest.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    text: &'a str,
    root: &'a Container<'a>,
    types: &'a Types,
    arena: &'a Bump,
    /// Whether what is copied loses the white space between its tokens.
    drops_space: bool,
    /// Whether the text has no white space and no odd key, so that neighbours can be copied in one go.
    is_compact: bool,
}

impl<'a> Writer<'a> {
    pub fn new(document: &Document<'a>, types: &'a Types, arena: &'a Bump) -> Self {
        let &Document { text, root, is_faithful, has_space, has_odd_key } = document;
        Self { text, root, types, arena, drops_space: is_faithful && has_space, is_compact: !has_space && !has_odd_key }
    }

    /// The document, with the result in the row, which is its root or a member of that.
    pub fn write(&self, of: TypeId, row: &'a Container<'a>, result: &[u8], out: &mut Vec<u8>) -> Result<()> {
        if std::ptr::eq(self.root, row) {
            return self.row(row, 0..self.text.trim_end().len(), of, result, out);
        }
        write_members(Value::Object(self.root), out, |member, out| match member.value.get() {
            Value::Object(after) if std::ptr::eq(after, row) => {
                self.row(row, member.span(), self.types.within(of, member.key), result, out)
            }
            _ => Self { drops_space: false, ..*self }.member(member, of, out),
        })
    }

    fn row(
        &self,
        row: &'a Container<'a>,
        span: Range<usize>,
        of: TypeId,
        result: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        if row.is_changed.get() {
            self.container(Value::Object(row), span.start, of, out)?;
        } else {
            out.extend(self.text[span].as_bytes());
        }
        append_result(row, result, out);
        Ok(())
    }

    /// `start` is where the container lay in the text.
    fn container(&self, holder: Value<'a>, start: usize, of: TypeId, out: &mut Vec<u8>) -> Result<()> {
        let (Value::List(container) | Value::Object(container)) = holder else { unreachable!("it is a container") };
        if !self.is_compact {
            return write_members(holder, out, |member, out| self.member(member, of, out));
        }
        let (text, mut copied, mut end) = (self.text.as_bytes(), start, start + 1);
        for (position, member) in container.members().iter().enumerate() {
            let span = member.span();
            if span.is_empty() {
                out.extend(&text[copied..end]);
                out.extend((position > 0).then_some(b','));
                write_string(member.key.as_bytes(), out);
                out.push(b':');
            } else {
                end = span.end;
                if !has_changed(member) {
                    continue;
                }
                out.extend(&text[copied..span.start]);
            }
            self.member(member, of, out)?;
            copied = end;
        }
        out.extend(&text[copied..=end]);
        Ok(())
    }

    fn member(&self, member: &'a Member<'a>, outer: TypeId, out: &mut Vec<u8>) -> Result<()> {
        let (value, old) = (member.value.get(), &self.text[member.span()]);
        if member.is_written.get() {
            return self.physical(value, self.types.within(outer, member.key), old, out);
        }
        if has_changed(member) {
            return self.container(value, member.span().start, self.types.within(outer, member.key), out);
        }
        if self.drops_space && old.starts_with(['{', '[']) {
            copy_without_space(old, out)
        } else {
            out.extend(old.as_bytes())
        }
        Ok(())
    }

    /// `old` is the text that the place held: a decimal goes back in the form in which it came, and a date with its Z.
    fn physical(&self, value: Value<'a>, of: TypeId, old: &str, out: &mut Vec<u8>) -> Result<()> {
        let conversion = match (self.types.required(of), value) {
            (Type::Any, _) | (_, Value::Null) => return write_value(value, out),
            (Type::Record { .. }, Value::Object(_)) if matches!(old, "" | "null") => {
                return write_members(value, out, |member, out| {
                    self.physical(member.value.get(), self.types.within(of, member.key), "", out)
                });
            }
            (Type::Other, _) | (_, Value::List(_) | Value::Object(_)) => return Err(Decline::RareWrite),
            (Type::Logical(_, conversion), _) => *conversion,
            _ => return write_value(value, out),
        };
        let is_decimal = matches!(conversion, Conversion::ScaledDecimal { .. } | Conversion::DecimalText);
        let conversion = match old.as_bytes() {
            [b'-' | b'0'..=b'9', ..] if is_decimal => return write_value(value, out),
            [b'{', ..] => return Err(Decline::RareWrite),
            [.., b'Z', b'"'] if matches!(conversion, Conversion::DateText(_)) => Conversion::DateText(true),
            _ if old.contains('\\') => return Err(Decline::RareWrite),
            _ => conversion,
        };
        let encoded = conversion.fit(value).and_then(|fitted| conversion.encode(fitted, self.arena));
        write_value(encoded.ok_or(Decline::RareWrite)?, out)
    }
}

fn has_changed(member: &Member) -> bool {
    member.is_written.get()
        || matches!(member.value.get(), Value::List(inner) | Value::Object(inner) if inner.is_changed.get())
}

fn copy_without_space(text: &str, out: &mut Vec<u8>) {
    let (mut is_quoted, mut is_escaped) = (false, false);
    out.extend(text.bytes().filter(|&byte| {
        is_quoted ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_quoted || byte > b' '
    }));
}
