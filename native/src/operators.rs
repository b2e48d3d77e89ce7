//! The operators, on their usual operands. For any others they return None, and Python's are called.

use std::cmp::Ordering;

use bumpalo::Bump;
use serde::Deserialize;

use crate::time::{self, DAY};
use crate::value::Value;

#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Comparison {
    Eq,
    NotEq,
    Lt,
    LtE,
    Gt,
    GtE,
    In,
    NotIn,
    Is,
    IsNot,
}

impl Comparison {
    #[inline]
    pub fn apply<'a>(self, left: Value<'a>, right: Value<'a>) -> Option<Value<'a>> {
        Some(Value::Boolean(match self {
            Self::Is => left.is_null() && right.is_null(),
            Self::IsNot => !(left.is_null() && right.is_null()),
            Self::In | Self::NotIn => match is_in(left, right)? {
                Some(found) => found == matches!(self, Self::In),
                None => return Some(Value::Null),
            },
            _ if left.is_null() || right.is_null() => return Some(Value::Null),
            Self::Eq => same(left, right)?,
            Self::NotEq => !same(left, right)?,
            Self::Lt => order(left, right)?.is_lt(),
            Self::LtE => order(left, right)?.is_le(),
            Self::Gt => order(left, right)?.is_gt(),
            Self::GtE => order(left, right)?.is_ge(),
        }))
    }

    /// Its work beyond a fixed number of steps.
    pub fn steps(self, left: Value, right: Value) -> usize {
        match (self, right) {
            (Self::In | Self::NotIn, Value::List(list)) => list.members().len() * (11 + left.size() / 16),
            (Self::Eq | Self::NotEq, Value::List(_) | Value::Object(_)) => right.size(),
            _ => 0,
        }
    }
}

/// Equality in which null is a value like any other.
pub fn same<'a>(left: Value<'a>, right: Value<'a>) -> Option<bool> {
    use Value::*;
    match (left, right) {
        (Text(one), Text(other)) => Some(one == other),
        (Opaque | Foreign(_), _) | (_, Opaque | Foreign(_)) => None,
        (Null, Null) => Some(true),
        (Boolean(one), Boolean(other)) => Some(one == other),
        (Bytes(one), Bytes(other)) => Some(one == other),
        (Text(text), Date(_) | Timestamp(_)) | (Date(_) | Timestamp(_), Text(text))
            if time::is_surely_no_timestamp(text) =>
        {
            Some(false)
        }
        (Number(_), Number(_))
        | (Duration(_), Duration(_))
        | (Date(_) | Timestamp(_) | Text(_), Date(_) | Timestamp(_) | Text(_)) => Some(order(left, right)?.is_eq()),
        (List(one), List(other)) if one.members().len() == other.members().len() => {
            all_same(one.values().zip(other.values()))
        }
        (Object(one), Object(other)) if one.members().len() == other.members().len() => {
            let members = Some(one.members()).filter(|members| members.len() <= 100)?; // finding keys takes n * n
            if members.iter().any(|member| other.member(member.key).is_none()) {
                return Some(false);
            }
            all_same(members.iter().map(|member| (member.value.get(), other.get(member.key))))
        }
        _ => Some(false),
    }
}

fn all_same<'a>(pairs: impl Iterator<Item = (Value<'a>, Value<'a>)>) -> Option<bool> {
    pairs.map(|(one, other)| same(one, other)).find(|found| *found != Some(true)).unwrap_or(Some(true))
}

pub fn order<'a>(left: Value<'a>, right: Value<'a>) -> Option<Ordering> {
    let moment = |value| if let Value::Text(text) = value { time::parse_timestamp(text) } else { value.as_timestamp() };
    match (left, right) {
        (Value::Number(one), Value::Number(other)) => one.compare(other),
        (Value::Text(one), Value::Text(other)) => Some(one.cmp(other)),
        (Value::Duration(one), Value::Duration(other)) => Some(one.cmp(&other)),
        _ => Some(moment(left)?.cmp(&moment(right)?)),
    }
}

/// The inner None is null.
fn is_in<'a>(value: Value<'a>, container: Value<'a>) -> Option<Option<bool>> {
    match (value, container) {
        (Value::Null, Value::List(list)) => Some(list.values().any(Value::is_null).then_some(true)),
        (_, Value::List(list)) => list
            .values()
            .map(|member| same(value, member))
            .find(|found| *found != Some(false))
            .unwrap_or(Some(false))
            .map(Some),
        (Value::Null, _) | (_, Value::Null) => Some(None),
        (Value::Text(part), Value::Text(text)) => Some(Some(text.contains(part))),
        (Value::Text(key), Value::Object(object)) => Some(Some(object.member(key).is_some())),
        _ => None,
    }
}

pub fn add<'a>(left: Value<'a>, right: Value<'a>, arena: &'a Bump) -> Option<Value<'a>> {
    match (left, right) {
        (Value::Number(one), Value::Number(other)) => one.plus(other).map(Value::Number),
        (Value::Text(one), Value::Text(other)) => Some(Value::Text(arena.alloc_str(&[one, other].concat()))),
        (Value::Duration(one), Value::Duration(other)) => one.checked_add(other).map(Value::Duration),
        (Value::Date(days), Value::Duration(span)) if span % DAY == 0 => time::date(days + span / DAY),
        (moment, Value::Duration(span)) => {
            time::timestamp(moment.as_timestamp()?.checked_add(span)?).map(Value::Timestamp)
        }
        _ => None,
    }
}

pub fn negate(value: Value) -> Option<Value> {
    match value {
        Value::Number(number) => Some(Value::Number(number.negated())),
        Value::Duration(span) => span.checked_neg().map(Value::Duration),
        _ => None,
    }
}

pub fn subtract<'a>(left: Value<'a>, right: Value<'a>, arena: &'a Bump) -> Option<Value<'a>> {
    match (left.as_timestamp(), right.as_timestamp()) {
        (Some(end), Some(start)) => Some(Value::Duration(end - start)),
        _ => add(left, negate(right)?, arena),
    }
}

pub fn member<'a>(container: Value<'a>, key: Value<'a>) -> Option<Value<'a>> {
    match (container, key) {
        (Value::Null, _) | (_, Value::Null) => Some(Value::Null),
        (Value::Object(object), Value::Text(name)) => Some(object.get(name)),
        (Value::List(list), Value::Number(index)) => {
            let (index, members) = (index.whole()?, list.members());
            let at = usize::try_from(if index < 0 { index + members.len() as i64 } else { index });
            Some(at.ok().and_then(|at| members.get(at)).map_or(Value::Null, |member| member.value.get()))
        }
        _ => None,
    }
}
