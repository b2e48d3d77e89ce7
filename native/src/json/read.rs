//! Parses JSON into values that know their place in the text, and converts them by a schema's types.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use crate::number::Number;
use crate::types::{Conversion, Type, TypeId, Types};
use crate::value::{Container, MOST_KEYS, Member, Value, has_repeated_key};
use crate::{Decline, Result};

pub struct Document<'a> {
    pub text: &'a str,
    pub root: &'a Container<'a>,
    /// Whether Python would write every value as the text has it. If so, a change drops all white space in the row.
    pub is_faithful: bool,
    pub has_space: bool,
    /// Whether a key has an escape that Python would not write.
    pub has_odd_key: bool,
}

/// Takes only an object, with fewer than `nesting` levels.
pub fn parse<'a>(data: &'a [u8], nesting: usize, arena: &'a Bump) -> Result<Document<'a>> {
    let text = str::from_utf8(data).or(Err(Decline::Malformed))?;
    let pending = ArenaVec::with_capacity_in(64, arena);
    let mut parser = Parser { text, at: 0, arena, pending, is_faithful: true, has_space: false, has_odd_key: false };
    match (parser.value(nesting)?, parser.peek()) {
        (Value::Object(root), None) => {
            let Parser { is_faithful, has_space, has_odd_key, .. } = parser;
            Ok(Document { text, root, is_faithful, has_space, has_odd_key })
        }
        _ => Err(Decline::Malformed),
    }
}

/// Without white space at either end.
pub fn trimmed(mut data: &[u8]) -> &[u8] {
    while let [b' ' | b'\t' | b'\r' | b'\n', rest @ ..] | [rest @ .., b' ' | b'\t' | b'\r' | b'\n'] = data {
        data = rest;
    }
    data
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    arena: &'a Bump,
    /// The members of the containers that are still open.
    pending: ArenaVec<'a, Member<'a>>,
    is_faithful: bool,
    has_space: bool,
    has_odd_key: bool,
}

impl<'a> Parser<'a> {
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    /// The next byte other than white space.
    fn peek(&mut self) -> Option<u8> {
        while let Some(b' ' | b'\t' | b'\r' | b'\n') = self.byte() {
            (self.at, self.has_space) = (self.at + 1, true);
        }
        self.byte()
    }

    fn take(&mut self, byte: u8) -> bool {
        let is_there = self.peek() == Some(byte);
        self.at += usize::from(is_there);
        is_there
    }

    #[inline(always)]
    fn value(&mut self, nesting: usize) -> Result<Value<'a>> {
        match self.peek() {
            Some(b'"') => self.string(false).map(Value::Text),
            Some(b'-' | b'0'..=b'9') => self.number(),
            Some(b'{') => self.container(b'}', nesting).map(Value::Object),
            Some(b'[') => self.container(b']', nesting).map(Value::List),
            Some(b't') => self.word("true", Value::Boolean(true)),
            Some(b'f') => self.word("false", Value::Boolean(false)),
            _ => self.word("null", Value::Null),
        }
    }

    fn word(&mut self, word: &str, value: Value<'a>) -> Result<Value<'a>> {
        let is_there = self.text[self.at..].starts_with(word);
        self.at += word.len();
        if is_there { Ok(value) } else { Err(Decline::Malformed) }
    }

    fn container(&mut self, end: u8, nesting: usize) -> Result<&'a Container<'a>> {
        if nesting <= 1 {
            return Err(Decline::Limit);
        }
        self.at += 1;
        let first = self.pending.len();
        while !self.take(end) {
            if self.pending.len() > first && !self.take(b',') {
                return Err(Decline::Malformed);
            }
            let key = if end == b'}' { self.key()? } else { "" };
            self.peek();
            let (start, value) = (self.at, self.value(nesting - 1)?);
            self.pending.push(Member::read(key, value, start..self.at));
        }
        if end == b'}' && self.pending.len() - first > MOST_KEYS {
            return Err(Decline::Limit);
        }
        let members = self.arena.alloc_slice_clone(&self.pending[first..]);
        self.pending.truncate(first);
        if end == b'}' && has_repeated_key(members) {
            Err(Decline::Malformed)
        } else {
            Ok(Container::of(members, self.arena))
        }
    }

    fn key(&mut self) -> Result<&'a str> {
        let key = if self.peek() == Some(b'"') { self.string(true)? } else { return Err(Decline::Malformed) };
        if self.take(b':') { Ok(key) } else { Err(Decline::Malformed) }
    }

    #[inline(always)]
    fn string(&mut self, is_key: bool) -> Result<&'a str> {
        let start = self.at + 1;
        let length = super::write::first_special(&self.text.as_bytes()[start..]);
        self.at = start + length.ok_or(Decline::Malformed)?;
        if self.byte() != Some(b'"') {
            return self.escaped_string(start - 1, is_key);
        }
        self.at += 1;
        Ok(&self.text[start..self.at - 1])
    }

    #[cold]
    fn escaped_string(&mut self, start: usize, is_key: bool) -> Result<&'a str> {
        while self.byte().ok_or(Decline::Malformed)? != b'"' {
            self.at += if self.byte() == Some(b'\\') { 2 } else { 1 };
        }
        self.at += 1;
        let token = &self.text[start..self.at];
        let text: String = serde_json::from_str(token).or(Err(Decline::Malformed))?;
        let mut again = Vec::with_capacity(token.len());
        super::write_string(text.as_bytes(), &mut again);
        self.is_faithful &= again == token.as_bytes();
        self.has_odd_key |= is_key && again != token.as_bytes();
        Ok(self.arena.alloc_str(&text))
    }

    /// Takes one or more, and returns how many.
    fn digits(&mut self) -> Result<usize> {
        let count = self.text.as_bytes()[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count > 0 { Ok(count) } else { Err(Decline::Malformed) }
    }

    fn number(&mut self) -> Result<Value<'a>> {
        let start = self.at;
        self.at += usize::from(self.byte() == Some(b'-'));
        let starts_with_zero = self.byte() == Some(b'0');
        if self.digits()? > 1 && starts_with_zero {
            return Err(Decline::Malformed);
        }
        if self.byte() == Some(b'.') {
            self.at += 1;
            self.digits()?;
        }
        let has_exponent = matches!(self.byte(), Some(b'e' | b'E'));
        if has_exponent {
            self.at += 1;
            self.at += usize::from(matches!(self.byte(), Some(b'+' | b'-')));
        }
        // Python has limits of its own on these.
        if (has_exponent && self.digits()? > 3) || self.at - start > 200 {
            return Err(Decline::Limit);
        }
        let token = &self.text[start..self.at];
        if has_exponent || starts_with_zero {
            self.is_faithful &= is_as_python_writes(token);
        }
        // Without an exponent of its own, a number is taken for an integer, which `1e0` is not.
        let number = Number::parse(token).filter(|number| !has_exponent || number.exponent() != 0);
        Ok(number.map_or(Value::Opaque, Value::Number))
    }
}

/// Python has an exponent exactly where the last digit lies left of the units, or the first over six places right.
fn is_as_python_writes(token: &str) -> bool {
    let unsigned = token.trim_start_matches('-');
    let Some((digits, exponent)) = unsigned.split_once(['e', 'E']) else {
        let zeros = unsigned.bytes().skip(2).take_while(|&digit| digit == b'0').count();
        return token != "-0" && (zeros < 6 || unsigned.len() == 8);
    };
    let (power, places) = (exponent.parse().unwrap_or(0), digits.len().saturating_sub(2) as i32);
    let has_one_whole_digit = matches!(digits.as_bytes(), [_] | [b'1'..=b'9', b'.', ..]);
    has_one_whole_digit && unsigned.ends_with(&format!("E{power:+}")) && (power > places || power < -6)
}

/// The logical value. Containers are converted in place, and a value that is not what its type says stays as it is.
pub fn convert<'a>(types: &Types, id: TypeId, value: Value<'a>, arena: &'a Bump) -> Value<'a> {
    let within = |member: &Member<'a>, of| member.value.set(convert(types, of, member.value.get(), arena));
    let converted = match (types.required(id), value) {
        (Type::Record { fields, added, .. }, Value::Object(object)) => {
            for field in fields.iter().chain(added).filter(|field| field.is_wanted) {
                object.member(&field.name).inspect(|member| within(member, field.of));
            }
            Some(value)
        }
        (Type::Array(of), Value::List(container)) | (Type::Map(of), Value::Object(container)) => {
            container.members().iter().for_each(|member| within(member, *of));
            Some(value)
        }
        (_, Value::Null) => Some(value),
        (Type::Other, _) | (Type::Float(_), Value::Text(_)) => None,
        (Type::Bytes(_), Value::Text(text)) => from_base64(text, arena),
        (Type::Logical(_, conversion), _) => from_physical(*conversion, value, arena),
        _ => Some(value),
    };
    converted.unwrap_or(Value::Opaque)
}

fn from_physical<'a>(conversion: Conversion, value: Value<'a>, arena: &'a Bump) -> Option<Value<'a>> {
    use Conversion::*;
    match (conversion, value) {
        (ScaledDecimal { .. } | VariableDecimal | DecimalText, Value::Number(_)) => Some(value),
        (ScaledDecimal { .. }, Value::Text(text)) => conversion.decode(from_base64(text, arena)?),
        (VariableDecimal, Value::Object(parts)) if parts.members().len() == 2 => {
            let Value::Text(unscaled) = parts.get("value") else { return None };
            parts.member("value")?.value.set(from_base64(unscaled, arena)?);
            conversion.decode(value)
        }
        (_, Value::Number(number)) if number.exponent() != 0 => None,
        _ => conversion.decode(value),
    }
}

fn from_base64<'a>(text: &str, arena: &'a Bump) -> Option<Value<'a>> {
    let buffer = arena.alloc_slice_fill_copy(text.len(), 0);
    let length = BASE64_STANDARD.decode_slice(text, buffer).ok()?;
    Some(Value::Bytes(&buffer[..length]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn declines_what_python_would_dead_letter() {
        let arena = Bump::new();
        for text in
            [r#"{"a":1,"\u0061":2}"#, r#"{"a":01}"#, r#"{"a":1,}"#, r#"{"a":"\ud800"}"#, "{} x", "[]", "{\"a\":tru"]
        {
            assert_eq!(parse(text.as_bytes(), 10, &arena).err(), Some(Decline::Malformed), "{text}");
        }
        assert_eq!(parse(br#"{"a":[[1]]}"#, 3, &arena).err(), Some(Decline::Limit));
    }

    #[test]
    fn knows_how_python_writes_numbers() {
        for token in ["0", "-0.0", "0.000001", "0.000000", "1E+3", "1.0E-7", "0E-7", "1.25E+3"] {
            assert!(is_as_python_writes(token), "{token}");
        }
        for token in ["-0", "0.0000001", "0.0000000", "1e+3", "1E3", "1.0E-5", "1.25E+2", "12E+3", "1E+03", "0.1E-7"] {
            assert!(!is_as_python_writes(token), "{token}");
        }
    }
}
