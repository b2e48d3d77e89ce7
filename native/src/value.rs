//! The values that rules see. They live in an arena that is emptied after each record, and borrow from its bytes.

use std::cell::Cell;
use std::ops::Range;

use bumpalo::Bump;
use serde::Deserialize;

use crate::host::Object;
use crate::number::Number;
use crate::time::DAY;

/// Keys are searched one by one, so a wider object is declined.
pub const MOST_KEYS: usize = 1000;

#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    Number(Number),
    Text(&'a str),
    Bytes(&'a [u8]),
    Date(i64),
    Timestamp(i64),
    /// In microseconds.
    Duration(i64),
    List(&'a Container<'a>),
    Object(&'a Container<'a>),
    /// The constant null in a write, which clears the field.
    Clear,
    /// A scalar that only Python can work with, such as a time of day. It can be passed back there.
    Foreign(Object),
    /// A part of the record that this engine cannot read. It keeps its bytes, and a rule that reads it declines.
    Opaque,
}

#[derive(Debug)]
pub struct Container<'a> {
    members: Cell<&'a [Member<'a>]>,
    /// Whether anything in it, at any depth, differs from the record's bytes.
    pub is_changed: Cell<bool>,
}

#[derive(Clone, Debug)]
pub struct Member<'a> {
    /// Empty in a list.
    pub key: &'a str,
    pub value: Cell<Value<'a>>,
    /// Where it lay in the record's bytes.
    span: (u32, u32),
    pub is_written: Cell<bool>,
    pub is_protected: Cell<bool>,
}

impl<'a> Member<'a> {
    pub fn read(key: &'a str, value: Value<'a>, span: Range<usize>) -> Self {
        let span = (span.start as u32, span.end as u32);
        Self { key, value: Cell::new(value), span, is_written: Cell::new(false), is_protected: Cell::new(false) }
    }

    pub fn new(key: &'a str, value: Value<'a>) -> Self {
        Self { is_written: Cell::new(true), ..Self::read(key, value, 0..0) }
    }

    /// Empty for a member that the record came without.
    pub fn span(&self) -> Range<usize> {
        self.span.0 as usize..self.span.1 as usize
    }

    pub fn write(&self, value: Value<'a>) {
        self.value.set(value);
        self.is_written.set(true);
    }
}

impl<'a> Container<'a> {
    pub fn of(members: &'a [Member<'a>], arena: &'a Bump) -> &'a Self {
        arena.alloc(Self { members: Cell::new(members), is_changed: Cell::new(false) })
    }

    pub fn members(&self) -> &'a [Member<'a>] {
        self.members.get()
    }

    pub fn values(&self) -> impl ExactSizeIterator<Item = Value<'a>> + Clone + use<'a> {
        self.members().iter().map(|member| member.value.get())
    }

    pub fn member(&self, key: &str) -> Option<&'a Member<'a>> {
        self.members().iter().find(|member| is_same_key(member.key, key))
    }

    /// Null if it has no such field.
    pub fn get(&self, key: &str) -> Value<'a> {
        self.member(key).map_or(Value::Null, |member| member.value.get())
    }

    #[inline(never)]
    fn size(&self) -> usize {
        self.members().iter().map(|member| 16 + member.key.len() + member.value.get().size()).sum()
    }

    pub fn push(&self, member: Member<'a>, arena: &'a Bump) {
        let old = self.members();
        self.members.set(arena.alloc_slice_fill_with(old.len() + 1, |at| old.get(at).unwrap_or(&member).clone()));
    }
}

/// Most keys differ in their length or their last byte, which saves a call to compare them.
fn is_same_key(one: &str, other: &str) -> bool {
    one.len() == other.len() && one.as_bytes().last() == other.as_bytes().last() && one == other
}

pub fn has_repeated_key(members: &[Member]) -> bool {
    if members.len() <= 16 {
        return (1..members.len()).any(|at| members[..at].iter().any(|other| is_same_key(other.key, members[at].key)));
    }
    let mut keys: Vec<_> = members.iter().map(|member| (member.key.len(), member.key)).collect();
    keys.sort_unstable();
    keys.windows(2).any(|pair| pair[0] == pair[1])
}

impl<'a> Value<'a> {
    pub fn list(values: impl ExactSizeIterator<Item = Self>, arena: &'a Bump) -> Self {
        Self::List(Container::of(arena.alloc_slice_fill_iter(values.map(|value| Member::new("", value))), arena))
    }

    pub fn object(fields: impl ExactSizeIterator<Item = (&'a str, Self)>, arena: &'a Bump) -> Self {
        let members = fields.map(|(key, value)| Member::new(key, value));
        Self::Object(Container::of(arena.alloc_slice_fill_iter(members), arena))
    }

    pub fn integer(number: i64) -> Self {
        Self::Number(number.into())
    }

    pub fn is_null(self) -> bool {
        matches!(self, Self::Null)
    }

    /// In microseconds. A date counts as its midnight.
    pub fn as_timestamp(self) -> Option<i64> {
        match self {
            Self::Date(days) => Some(days * DAY),
            Self::Timestamp(moment) => Some(moment),
            _ => None,
        }
    }

    /// A copy that shares no container with this, and has each scalar as `change` makes it.
    pub fn copied(self, arena: &'a Bump, change: &impl Fn(Self) -> Option<Self>) -> Option<Self> {
        let (Self::List(container) | Self::Object(container)) = self else { return change(self) };
        let members = arena.alloc_slice_clone(container.members());
        for member in members.iter_mut() {
            *member = Member::new(member.key, member.value.get().copied(arena, change)?);
        }
        let copy = Container::of(members, arena);
        Some(if let Self::List(_) = self { Self::List(copy) } else { Self::Object(copy) })
    }

    /// What going over it once counts towards the work limit.
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::List(container) | Self::Object(container) => container.size(),
            _ => 16,
        }
    }
}

/// A value in a plan.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Constant {
    Null,
    Boolean(bool),
    Number(#[serde(deserialize_with = "number_from_text")] Number),
    Text(String),
    Date(i64),
    Timestamp(i64),
    List(Vec<Constant>),
    Object(Vec<(String, Constant)>),
    Clear,
    Foreign(Object),
}

fn number_from_text<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Number, D::Error> {
    Number::parse(&String::deserialize(from)?).ok_or_else(|| serde::de::Error::custom("a number is too wide"))
}

impl Constant {
    #[inline(always)]
    pub fn value<'a>(&'a self, arena: &'a Bump) -> Value<'a> {
        match self {
            Self::Null => Value::Null,
            Self::Boolean(truth) => Value::Boolean(*truth),
            Self::Number(number) => Value::Number(*number),
            Self::Text(text) => Value::Text(text),
            Self::Date(days) => Value::Date(*days),
            Self::Timestamp(moment) => Value::Timestamp(*moment),
            Self::List(members) => Self::list(members, arena),
            Self::Object(fields) => Self::object(fields, arena),
            Self::Clear => Value::Clear,
            Self::Foreign(object) => Value::Foreign(*object),
        }
    }

    #[cold]
    fn list<'a>(members: &'a [Self], arena: &'a Bump) -> Value<'a> {
        Value::list(members.iter().map(|each| each.value(arena)), arena)
    }

    #[cold]
    fn object<'a>(fields: &'a [(String, Self)], arena: &'a Bump) -> Value<'a> {
        Value::object(fields.iter().map(|(key, each)| (key.as_str(), each.value(arena))), arena)
    }
}

/// Names, and None for `[*]`.
#[derive(Debug, Deserialize)]
pub struct Path(pub Vec<Option<String>>);

/// The value at the end of these steps, with an index for each `[*]`; null if there is no such place.
#[inline]
pub fn value_at<'a>(mut value: Value<'a>, steps: &[Option<String>], indexes: &[u16]) -> Value<'a> {
    let mut indexes = indexes.iter();
    for step in steps {
        value = match (value, step) {
            (Value::Object(object), Some(name)) => object.get(name),
            (Value::List(list), None) => {
                let member = indexes.next().and_then(|&index| list.members().get(usize::from(index)));
                member.map_or(Value::Null, |member| member.value.get())
            }
            (Value::Opaque, _) => return value,
            _ => return Value::Null,
        };
    }
    value
}
