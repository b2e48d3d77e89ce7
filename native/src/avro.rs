//! Avro's binary encoding: reads a datum into values that know their place, and splices what changed into a copy.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use crate::number::Number;
use crate::types::{Type, TypeId, Types};
use crate::value::{Container, MOST_KEYS, Member, Value, has_repeated_key};
use crate::{Decline, Result};

/// Well below what Python allows of values that take no bytes.
const MOST_EMPTY: usize = 1000;

/// Reads all of the data as one datum with fewer than `nesting` levels.
pub fn read<'a>(data: &'a [u8], types: &'a Types, root: TypeId, nesting: usize, arena: &'a Bump) -> Result<Value<'a>> {
    let mut reader = Reader { data, at: 0, types, arena, empties: 0 };
    let value = reader.value(root, true, nesting)?;
    if reader.at == data.len() { Ok(value) } else { Err(Decline::Malformed) }
}

struct Reader<'a> {
    data: &'a [u8],
    at: usize,
    types: &'a Types,
    arena: &'a Bump,
    empties: usize,
}

impl<'a> Reader<'a> {
    /// A scalar that is not wanted is checked, and left opaque.
    fn value(&mut self, id: TypeId, is_wanted: bool, nesting: usize) -> Result<Value<'a>> {
        let types = self.types;
        let scalar = match &types[id] {
            Type::Null => return Ok(Value::Null),
            Type::Union { members, is_new: true } => {
                let (_, only) = types.only_branch(members).ok_or(Decline::Unsupported)?;
                return self.value(only, is_wanted, nesting);
            }
            Type::Union { members, .. } => {
                let member = *members.get(self.size()?).ok_or(Decline::Malformed)?;
                return self.value(member, is_wanted, nesting);
            }
            Type::Record { .. } | Type::Array(_) | Type::Map(_) if nesting <= 1 => return Err(Decline::Limit),
            Type::Record { fields, .. } => {
                let members = self.arena.alloc_slice_try_fill_with(fields.len(), |position| {
                    let field = &fields[position];
                    self.member(&field.name, field.of, is_wanted && field.is_wanted, nesting - 1)
                })?;
                return Ok(Value::Object(Container::of(members, self.arena)));
            }
            Type::Array(of) => return self.blocks(*of, false, is_wanted, nesting - 1).map(Value::List),
            Type::Map(of) => return self.blocks(*of, true, is_wanted, nesting - 1).map(Value::Object),
            Type::Logical(physical, conversion) => conversion.decode(self.value(*physical, is_wanted, nesting)?),
            Type::Boolean => match self.array()? {
                [byte @ (0 | 1)] => Some(Value::Boolean(byte == 1)),
                _ => return Err(Decline::Malformed),
            },
            Type::Integer(_) => Some(Value::integer(self.long()?)),
            Type::Float(32) => {
                let single = f32::from_le_bytes(self.array()?);
                is_wanted.then(|| Number::from_single(single)).flatten().map(Value::Number)
            }
            Type::Float(_) => {
                let double = f64::from_le_bytes(self.array()?);
                is_wanted.then(|| Number::from_double(double)).flatten().map(Value::Number)
            }
            Type::Bytes(Some(size)) => Some(Value::Bytes(self.take(*size)?)),
            Type::Bytes(None) => Some(Value::Bytes(self.sized()?)),
            Type::Text => Some(Value::Text(self.text()?)),
            Type::Enum(symbols) => Some(Value::Text(symbols.get(self.size()?).ok_or(Decline::Malformed)?)),
            Type::Any | Type::Other => return Err(Decline::Unsupported),
        };
        Ok(scalar.filter(|_| is_wanted).unwrap_or(Value::Opaque))
    }

    fn member(&mut self, key: &'a str, of: TypeId, is_wanted: bool, nesting: usize) -> Result<Member<'a>> {
        let (start, value) = (self.at, self.value(of, is_wanted, nesting)?);
        self.empties += usize::from(self.at == start);
        if self.empties > MOST_EMPTY { Err(Decline::Limit) } else { Ok(Member::read(key, value, start..self.at)) }
    }

    fn blocks(&mut self, of: TypeId, has_keys: bool, is_wanted: bool, nesting: usize) -> Result<&'a Container<'a>> {
        let mut members = ArenaVec::new_in(self.arena);
        loop {
            // A block with a negative count states its size in bytes, which a change would have to correct.
            let count = usize::try_from(self.long()?).or(Err(Decline::RareValue))?;
            if count == 0 {
                break;
            }
            members.reserve(count.min(self.data.len() - self.at).min(64));
            for _ in 0..count {
                let key = if has_keys { self.text()? } else { "" };
                members.push(self.member(key, of, is_wanted, nesting)?);
            }
        }
        if has_keys && members.len() > MOST_KEYS {
            return Err(Decline::Limit);
        }
        if has_keys && has_repeated_key(&members) {
            return Err(Decline::RareValue);
        }
        Ok(Container::of(members.into_bump_slice(), self.arena))
    }

    /// Only in its shortest form, which is the one that would be written.
    fn long(&mut self) -> Result<i64> {
        let mut zigzag = 0_u64;
        for shift in (0..64).step_by(7) {
            let [byte] = self.array()?;
            zigzag |= u64::from(byte & 127) << shift;
            if byte < 128 && (shift == 0 || byte > 0) && (shift < 63 || byte == 1) {
                return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
            } else if byte < 128 {
                break;
            }
        }
        Err(Decline::Malformed)
    }

    fn size(&mut self) -> Result<usize> {
        self.long()?.try_into().or(Err(Decline::Malformed))
    }

    fn take(&mut self, size: usize) -> Result<&'a [u8]> {
        let bytes = self.data[self.at..].get(..size).ok_or(Decline::Malformed)?;
        self.at += size;
        Ok(bytes)
    }

    fn array<const SIZE: usize>(&mut self) -> Result<[u8; SIZE]> {
        self.take(SIZE)?.try_into().or(Err(Decline::Malformed))
    }

    fn sized(&mut self) -> Result<&'a [u8]> {
        let size = self.size()?;
        self.take(size)
    }

    fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.sized()?).or(Err(Decline::Malformed))
    }
}

pub fn write_long(number: i64, out: &mut Vec<u8>) {
    let mut zigzag = ((number << 1) ^ (number >> 63)) as u64;
    while zigzag > 127 {
        out.push(zigzag as u8 | 128);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}

pub fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write_long(bytes.len() as i64, out);
    out.extend(bytes);
}

/// Copies a datum, with what was written to it and with the fields that the output's schema adds.
pub struct Splicer<'a, 'o> {
    pub data: &'a [u8],
    pub types: &'a Types,
    pub arena: &'a Bump,
    /// The one that gets the result. Any other of its type gets nulls.
    pub row: &'a Container<'a>,
    pub result: &'o [u8],
    pub out: &'o mut Vec<u8>,
    /// How far the data has been copied or replaced.
    pub done: usize,
}

impl<'a> Splicer<'a, '_> {
    pub fn splice(mut self, root: TypeId, datum: Value<'a>) -> Result<()> {
        self.member(&Member::read("", datum, 0..self.data.len()), root)?;
        self.copy_until(self.data.len());
        Ok(())
    }

    fn copy_until(&mut self, end: usize) {
        self.out.extend(&self.data[self.done..end]);
        self.done = end;
    }

    fn member(&mut self, member: &Member<'a>, mut id: TypeId) -> Result<()> {
        let (types, span) = (self.types, member.span());
        if member.is_written.get() {
            self.copy_until(span.start);
            self.done = span.end;
            return self.write(member.value.get(), id).ok_or(Decline::RareWrite);
        }
        if let Type::Union { members, is_new: true } = &types[id] {
            let position;
            (position, id) = types.only_branch(members).ok_or(Decline::Unsupported)?;
            self.copy_until(span.start);
            write_long(position as i64, self.out);
        }
        let (Value::List(container) | Value::Object(container)) = member.value.get() else { return Ok(()) };
        if let Type::Union { members, .. } = &types[id] {
            id = members[Reader { data: self.data, at: span.start, types, arena: self.arena, empties: 0 }.size()?];
        }
        match &types[id] {
            Type::Record { fields, added, results } => {
                let (old, new) = container.members().split_at(fields.len());
                old.iter().zip(fields).try_for_each(|(member, field)| self.member(member, field.of))?;
                if !new.iter().all(|member| added.iter().any(|field| field.name == member.key)) {
                    return Err(Decline::RareWrite);
                }
                if !added.is_empty() || *results > 0 {
                    self.copy_until(span.end);
                }
                for field in added {
                    let value = new.iter().find(|member| member.key == field.name).map(|member| member.value.get());
                    self.write(value.unwrap_or(Value::Null), field.of).ok_or(Decline::RareWrite)?;
                }
                if *results > 0 && std::ptr::eq(container, self.row) {
                    self.out.extend(self.result);
                } else {
                    self.out.resize(self.out.len() + results, 0);
                }
                Ok(())
            }
            // A key that a map has gained lies nowhere in the data.
            Type::Map(_) if container.members().last().is_some_and(|last| last.span().end == 0) => {
                Err(Decline::RareWrite)
            }
            Type::Array(of) | Type::Map(of) => {
                container.members().iter().try_for_each(|member| self.member(member, *of))
            }
            _ => Err(Decline::RareValue),
        }
    }

    /// Takes a value that fits the type.
    fn write(&mut self, value: Value<'a>, id: TypeId) -> Option<()> {
        let types = self.types;
        match (&types[id], value) {
            (Type::Union { members, .. }, Value::Null) => {
                write_long(members.iter().position(|&member| matches!(types[member], Type::Null))? as i64, self.out);
            }
            (Type::Union { members, .. }, _) => {
                let (position, only) = types.only_branch(members)?;
                write_long(position as i64, self.out);
                self.write(value, only)?;
            }
            (Type::Logical(physical, conversion), _) => self.write(conversion.encode(value, self.arena)?, *physical)?,
            (Type::Record { fields, added, results: 0 }, Value::Object(object)) if fields.is_empty() => {
                added.iter().try_for_each(|field| self.write(object.get(&field.name), field.of))?;
            }
            (Type::Boolean, Value::Boolean(holds)) => self.out.push(holds.into()),
            (Type::Integer(_), Value::Number(number)) => write_long(number.whole()?, self.out),
            (Type::Float(32), Value::Number(number)) => self.out.extend((number.to_double() as f32).to_le_bytes()),
            (Type::Float(_), Value::Number(number)) => self.out.extend(number.to_double().to_le_bytes()),
            (Type::Bytes(Some(_)), Value::Bytes(bytes)) => self.out.extend(bytes),
            (Type::Bytes(None), Value::Bytes(bytes)) => write_bytes(bytes, self.out),
            (Type::Text, Value::Text(text)) => write_bytes(text.as_bytes(), self.out),
            (Type::Enum(symbols), Value::Text(text)) => {
                write_long(symbols.iter().position(|symbol| symbol == text)? as i64, self.out);
            }
            _ => return None,
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn long(data: &[u8]) -> Result<i64> {
        let (types, arena) = (serde_json::from_str(r#"[{"integer": 64}]"#).unwrap(), Bump::new());
        read(data, &types, 0, 10, &arena).map(|value| if let Value::Number(n) = value { n.whole().unwrap() } else { 0 })
    }

    #[test]
    fn a_long_is_read_as_it_is_written() {
        for number in [0, -1, 63, 64, -65, i64::MAX, i64::MIN] {
            let mut data = Vec::new();
            write_long(number, &mut data);
            assert_eq!(long(&data), Ok(number));
        }
    }

    #[test]
    fn a_long_in_any_other_form_is_declined() {
        let too_long = [[255; 9].as_slice(), &[2]].concat();
        for data in [&[128, 0][..], &[128], &[2, 2], &too_long] {
            assert_eq!(long(data), Err(Decline::Malformed));
        }
    }
}
