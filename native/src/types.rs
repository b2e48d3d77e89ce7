//! A schema's types: what each can hold, and its conversion between physical and logical values.
//!
//! Where a method returns None, Python may still find a way, or else has the error's text.

use bumpalo::Bump;
use serde::Deserialize;

use crate::number::Number;
use crate::time::{self, DAY};
use crate::value::Value;

pub type TypeId = usize;

/// The first of every list of types.
pub const ANY: TypeId = 0;

/// They refer to each other by position, since a record may hold itself.
#[derive(Debug, Deserialize)]
pub struct Types(Vec<Type>);

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Type {
    Any,
    Null,
    Boolean,
    Text,
    Integer(u32),
    Float(u32),
    /// With its size, if that is fixed.
    Bytes(Option<usize>),
    Enum(Vec<String>),
    Array(TypeId),
    Map(TypeId),
    /// The output has the `added` fields too, and then `results` fields for the result.
    Record {
        fields: Vec<Field>,
        added: Vec<Field>,
        results: usize,
    },
    /// `is_new` if the input has only the member other than null, and no union.
    Union {
        members: Vec<TypeId>,
        is_new: bool,
    },
    Logical(TypeId, Conversion),
    /// One that only Python knows.
    Other,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub name: String,
    pub of: TypeId,
    /// Whether rules may look at it.
    pub is_wanted: bool,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Conversion {
    ScaledDecimal {
        scale: i32,
        precision: i32,
        size: Option<usize>,
    },
    VariableDecimal,
    DecimalText,
    Days,
    /// A count of units, of which a millisecond has this many.
    Timestamp(i64),
    /// With whether a Z follows.
    DateText(bool),
    TimestampText,
    /// Text that has to be of some form to be written.
    CheckedText,
    Other,
}

impl std::ops::Index<TypeId> for Types {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.0[id]
    }
}

impl Types {
    /// A union's member other than null, with its position; None if it has several.
    pub fn only_branch(&self, members: &[TypeId]) -> Option<(usize, TypeId)> {
        let mut branches = members.iter().copied().enumerate().filter(|&(_, id)| !matches!(self[id], Type::Null));
        branches.next().filter(|_| branches.next().is_none())
    }

    /// What a value other than null is; `Other` for a union of several.
    pub fn required(&self, id: TypeId) -> &Type {
        let Type::Union { members, .. } = &self[id] else { return &self[id] };
        self.only_branch(members).map_or(&Type::Other, |(_, only)| &self[only])
    }

    /// The type of a field or, with any key, of an element.
    pub fn within(&self, outer: TypeId, key: &str) -> TypeId {
        match self.required(outer) {
            Type::Record { fields, added, .. } => {
                added.iter().chain(fields).find(|field| field.name == key).map_or(ANY, |field| field.of)
            }
            Type::Array(of) | Type::Map(of) => *of,
            Type::Other => outer,
            _ => ANY,
        }
    }

    /// The value as the field would hold it.
    pub fn fit<'a>(&'a self, id: TypeId, value: Value<'a>, arena: &'a Bump) -> Option<Value<'a>> {
        match (&self[id], value) {
            (Type::Any, _) | (Type::Boolean, Value::Boolean(_)) | (Type::Text, Value::Text(_)) => Some(value),
            (Type::Union { members, .. }, Value::Null) => {
                members.iter().any(|&id| matches!(self[id], Type::Null)).then_some(value)
            }
            (Type::Union { members, .. }, _) => self.fit(self.only_branch(members)?.1, value, arena),
            (Type::Integer(bits), Value::Number(number)) => {
                number.whole().filter(|whole| matches!(whole >> (bits - 1), 0 | -1)).map(Value::integer)
            }
            (Type::Float(32), Value::Number(number)) => {
                Number::from_single(number.to_double() as f32).map(Value::Number)
            }
            (Type::Float(_), Value::Number(number)) => Number::from_double(number.to_double()).map(Value::Number),
            (Type::Bytes(size), Value::Bytes(bytes)) => size.is_none_or(|size| size == bytes.len()).then_some(value),
            (Type::Enum(symbols), Value::Text(text)) => symbols.iter().any(|symbol| symbol == text).then_some(value),
            (Type::Logical(physical, conversion), _) => {
                let fitted = conversion.fit(value)?;
                self.fit(*physical, conversion.encode(fitted, arena)?, arena).map(|_| fitted)
            }
            // A new object, as rules make one by writing a field of it.
            (Type::Record { fields, added, results: 0 }, Value::Object(object)) if fields.is_empty() => {
                let [member] = object.members() else { return None };
                let field = added.iter().find(|field| field.name == member.key)?;
                Some(Value::object([(member.key, self.fit(field.of, member.value.get(), arena)?)].into_iter(), arena))
            }
            _ => None,
        }
    }
}

impl Conversion {
    pub fn decode(self, physical: Value) -> Option<Value> {
        match (self, physical) {
            (Self::ScaledDecimal { scale, .. }, Value::Bytes(bytes)) => {
                Number::from_unscaled(bytes, scale).map(Value::Number)
            }
            (Self::VariableDecimal, Value::Object(parts)) => match (parts.get("scale"), parts.get("value")) {
                (Value::Number(scale), Value::Bytes(bytes)) if scale.exponent() == 0 => {
                    Number::from_unscaled(bytes, i16::try_from(scale.units()).ok()?.into()).map(Value::Number)
                }
                _ => None,
            },
            (Self::DecimalText, Value::Text(text)) => Number::parse(text)?.plain().map(Value::Number),
            (Self::Days, Value::Number(count)) => time::date(count.whole()?),
            (Self::Timestamp(per_millisecond), Value::Number(count)) => {
                // Beyond this lie Debezium's counts for infinity.
                let count = i128::from(count.whole().filter(|count| count.unsigned_abs() <= 1 << 62)?);
                time::timestamp((count * 1000).div_euclid(per_millisecond.into()).try_into().ok()?)
                    .map(Value::Timestamp)
            }
            (Self::Days | Self::DateText(_), Value::Text(text)) => {
                time::parse_date(text.strip_suffix('Z').unwrap_or(text)).map(Value::Date)
            }
            (Self::Timestamp(_) | Self::TimestampText, Value::Text(text)) => {
                time::parse_timestamp(text).map(Value::Timestamp)
            }
            (Self::CheckedText, _) => Some(physical),
            _ => None,
        }
    }

    pub fn fit(self, value: Value) -> Option<Value> {
        match (self, value) {
            (Self::ScaledDecimal { scale, precision, .. }, Value::Number(number)) => {
                number.with_exponent(-scale).filter(|fitted| !fitted.has_more_digits_than(precision)).map(Value::Number)
            }
            (Self::DecimalText, Value::Number(_)) => Some(value),
            (Self::Days | Self::DateText(_), Value::Text(text)) => time::parse_date(text).map(Value::Date),
            (Self::Days | Self::DateText(_), _) => {
                value.as_timestamp().filter(|moment| moment % DAY == 0).map(|moment| Value::Date(moment / DAY))
            }
            (Self::Timestamp(_) | Self::TimestampText, Value::Text(text)) => {
                time::parse_timestamp(text).map(Value::Timestamp)
            }
            (Self::Timestamp(_) | Self::TimestampText, _) => value.as_timestamp().map(Value::Timestamp),
            _ => None,
        }
    }

    /// Takes what `fit` returned.
    pub fn encode<'a>(self, value: Value<'a>, arena: &'a Bump) -> Option<Value<'a>> {
        let mut text = Vec::new();
        match (self, value) {
            (Self::ScaledDecimal { size, .. }, Value::Number(number)) => {
                let size = number.unscaled_size().max(size.unwrap_or(0));
                return Some(Value::Bytes(
                    arena.alloc(number.units().to_be_bytes()).get(16_usize.checked_sub(size)?..)?,
                ));
            }
            (Self::Days, Value::Date(days)) => return Some(Value::integer(days)),
            (Self::Timestamp(per_millisecond), Value::Timestamp(moment)) => {
                let count = Number::new(i128::from(moment) * i128::from(per_millisecond), -3)?;
                return count.with_exponent(0).map(Value::Number);
            }
            (Self::DecimalText, Value::Number(number)) => number.write(&mut text),
            (Self::DateText(is_zoned), Value::Date(days)) => {
                time::write_date(days, &mut text);
                text.extend(is_zoned.then_some(b'Z'));
            }
            (Self::TimestampText, Value::Timestamp(moment)) => time::write_timestamp(moment, &mut text),
            _ => return None,
        }
        Some(Value::Text(arena.alloc_str(str::from_utf8(&text).ok()?)))
    }
}
