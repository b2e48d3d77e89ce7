//! The native forms of the commonest functions. Each returns None for arguments that it leaves to Python's own.

use std::cmp::Ordering;
use std::sync::LazyLock;

use bumpalo::Bump;
use chrono::Datelike;
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use crate::number::{Number, Rounding};
use crate::time::{self, DAY};
use crate::value::{Constant, Value};
use crate::{json, operators};

const LONGEST_BUILT: usize = 1 << 20;
/// No version of Unicode changes the case of a character before this one.
const FIRST_UNSETTLED: char = '\u{180}';

static EMAIL: LazyLock<Regex> = LazyLock::new(|| {
    let (word, label) = (r"[0-9A-Za-z_!#$%&'*+/=?^`{|}~-]+", "[0-9A-Za-z]+(-+[0-9A-Za-z]+)*");
    Regex::new(&format!(r"^{word}(\.{word})*@{label}(\.{label})+$")).expect("it is a pattern")
});
static UUID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$").expect("it is a pattern"));

/// Named as in rules. The last three are made for constant arguments, and take only the others.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Builtin {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Negate,
    Member,
    Abs,
    Avg,
    Ceil,
    Date,
    Day,
    Days,
    EndsWith,
    Floor,
    Hours,
    IsBlank,
    IsDate,
    IsEmail,
    IsInteger,
    IsNumber,
    IsTimestamp,
    IsUnique,
    IsUuid,
    Join,
    Len,
    Lower,
    Max,
    Min,
    Minutes,
    Month,
    Now,
    Number,
    PadLeft,
    Replace,
    Round,
    Seconds,
    Split,
    StartsWith,
    Substr,
    Sum,
    Text,
    Timestamp,
    Today,
    Trim,
    Upper,
    Weekday,
    Year,
    Among(FxHashSet<String>),
    Lookup(FxHashMap<String, Constant>),
    Matches {
        #[serde(deserialize_with = "compiled")]
        pattern: Regex,
        states: usize,
    },
}

fn compiled<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Regex, D::Error> {
    Regex::new(&String::deserialize(from)?).map_err(serde::de::Error::custom)
}

impl Builtin {
    /// What a call counts towards the work limit, besides the size of its result.
    pub fn steps(&self, arguments: &[Value]) -> usize {
        match (self, arguments) {
            (Self::Len | Self::Member, _) => 0,
            (Self::Matches { states, .. }, [Value::Text(text)]) => 40 + text.len() * (4 + text.len().min(*states)) / 64,
            _ => arguments.iter().map(|argument| argument.size()).sum(),
        }
    }

    pub fn apply<'a>(&'a self, arguments: &[Value<'a>], arena: &'a Bump) -> Option<Value<'a>> {
        use Value::{Boolean, List, Null, Number as Num, Text};
        Some(match (self, arguments) {
            (Self::IsBlank, &[value]) => {
                Boolean(value.is_null() || matches!(value, Text(text) if trim(text).is_empty()))
            }
            (Self::Lookup(entries), &[key, ref default @ ..]) => {
                let found = match key {
                    Null => None,
                    Text(text) => entries.get(text),
                    Num(number) => entries.get(itoa::Buffer::new().format(number.whole()?)),
                    _ => return None,
                };
                found.map_or(default.first().copied().unwrap_or(Null), |entry| entry.value(arena))
            }
            _ if arguments.iter().any(|argument| argument.is_null()) => Null,

            (Self::Add, &[left, right]) => operators::add(left, right, arena)?,
            (Self::Subtract, &[left, right]) => operators::subtract(left, right, arena)?,
            (Self::Multiply, &[Num(left), Num(right)]) => Num(left.times(right)?),
            (Self::Divide, &[Num(left), Num(right)]) => Num(left.divided_by(right)?),
            (Self::FloorDivide, &[Num(left), Num(right)]) => Num(left.floor_divided_by(right)?.0),
            (Self::Remainder, &[Num(left), Num(right)]) => Num(left.floor_divided_by(right)?.1),
            (Self::Negate, &[value]) => operators::negate(value)?,
            (Self::Member, &[container, key]) => operators::member(container, key)?,

            (Self::Abs, &[Num(number)]) => Num(number.absolute()),
            (Self::Ceil, &[Num(number)]) => Num(number.rounded(0, Rounding::Ceiling)?),
            (Self::Floor, &[Num(number)]) => Num(number.rounded(0, Rounding::Floor)?),
            (Self::Round, &[Num(number)]) => Num(number.rounded(0, Rounding::HalfUp)?),
            (Self::Round, &[Num(number), Num(places)]) => {
                Num(number.rounded(-i32::from(i8::try_from(places.whole()?).ok()?), Rounding::HalfUp)?)
            }
            (Self::IsInteger, &[Num(number)]) => Boolean(number.rounded(0, Rounding::Floor)?.compare(number)?.is_eq()),
            (Self::IsNumber, [Num(_)]) => Boolean(true),
            (Self::IsNumber, [Text(text)]) => Boolean(Number::parse(text).map(|_| true)?),
            (Self::Number, &[Num(number)]) => Num(number),
            (Self::Number, [Text(text)]) => Num(Number::parse(text)?.plain()?),

            (Self::Len, [List(container) | Value::Object(container)]) => {
                Value::integer(container.members().len() as i64)
            }
            (Self::Sum, [List(list)]) => sum(list.values())?,
            (Self::Avg, [List(list)]) => match sum(list.values())? {
                Num(total) => Num(total.divided_by((list.members().len() as i64).into())?),
                _ => Null,
            },
            (Self::Min, _) => extreme(arguments, Ordering::Less)?,
            (Self::Max, _) => extreme(arguments, Ordering::Greater)?,
            (Self::IsUnique, [List(list)]) => Boolean(is_unique(list.values())?),
            (Self::Join, [List(list), Text(between)]) if list.members().len() * between.len() < LONGEST_BUILT => {
                let texts = list.values().map(|value| if let Text(text) = value { Some(text) } else { None });
                Text(arena.alloc_str(&texts.collect::<Option<Vec<_>>>()?.join(between)))
            }
            (Self::Text, &[value]) => {
                let mut text = Vec::new();
                json::write_as_text(value, &mut text).ok()?;
                Text(arena.alloc_str(str::from_utf8(&text).ok()?))
            }

            (Self::Date | Self::Timestamp | Self::IsDate | Self::IsTimestamp, &[Text(text)]) => {
                self.on_moment(time::parse_timestamp(text)?)?
            }
            (Self::Days, &[Num(count)]) => duration(count, DAY)?,
            (Self::Hours, &[Num(count)]) => duration(count, DAY / 24)?,
            (Self::Minutes, &[Num(count)]) => duration(count, 60_000_000)?,
            (Self::Seconds, &[Num(count)]) => duration(count, 1_000_000)?,
            (_, [Text(text), rest @ ..]) => self.on_text(text, rest, arena)?,
            (_, &[moment]) => self.on_moment(moment.as_timestamp()?)?,
            _ => return None,
        })
    }

    fn on_text<'a>(&self, text: &'a str, rest: &[Value<'a>], arena: &'a Bump) -> Option<Value<'a>> {
        use Value::{Boolean, Number as Num, Text};
        let has_settled_case = || text.chars().all(|character| character < FIRST_UNSETTLED);
        Some(match (self, rest) {
            (Self::Among(texts), []) => Boolean(texts.contains(text)),
            (Self::Matches { pattern, .. }, []) => Boolean(pattern.is_match(text)),
            (Self::Len, []) => Value::integer(text.chars().count() as i64),
            (Self::Trim, []) => Text(trim(text)),
            (Self::Upper, []) if text.is_ascii() => Text(changed_case(text, str::make_ascii_uppercase, arena)),
            (Self::Lower, []) if text.is_ascii() => Text(changed_case(text, str::make_ascii_lowercase, arena)),
            (Self::Upper, []) if has_settled_case() => Text(arena.alloc_str(&text.to_uppercase())),
            (Self::Lower, []) if has_settled_case() => Text(arena.alloc_str(&text.to_lowercase())),
            (Self::IsEmail, []) if text.is_ascii() => Boolean(text.len() <= 254 && EMAIL.is_match(text)),
            (Self::IsUuid, []) => Boolean(UUID.is_match(text)),
            (Self::StartsWith, [Text(prefix)]) => Boolean(text.starts_with(prefix)),
            (Self::EndsWith, [Text(suffix)]) => Boolean(text.ends_with(suffix)),
            (Self::Replace, [Text(old), Text(new)]) if !old.is_empty() && text.len() * new.len() < LONGEST_BUILT => {
                Text(arena.alloc_str(&text.replace(old, new)))
            }
            (Self::Split, [Text(between)]) if !between.is_empty() => {
                Value::list(text.split(between).map(Text).collect::<Vec<_>>().into_iter(), arena)
            }
            (Self::Substr, &[Num(start)]) => Text(from_character(text, start.whole()?)),
            (Self::Substr, &[Num(start), Num(length)]) if length.units() >= 0 => {
                let rest = from_character(text, start.whole()?);
                Text(&rest[..rest.len() - from_character(rest, length.whole()?).len()])
            }
            (Self::PadLeft, &[Num(width), Text(fill)]) if fill.chars().count() == 1 => {
                let missing = usize::from(u16::try_from(width.whole()?).ok()?).saturating_sub(text.chars().count());
                Text(arena.alloc_str(&(fill.repeat(missing) + text)))
            }
            _ => return None,
        })
    }

    fn on_moment<'a>(&self, moment: i64) -> Option<Value<'a>> {
        let days = moment.div_euclid(DAY);
        Some(match self {
            Self::Timestamp | Self::Now => Value::Timestamp(moment),
            Self::Date | Self::Today => Value::Date(days),
            Self::IsDate | Self::IsTimestamp => Value::Boolean(true),
            Self::Year => Value::integer(time::calendar_date(days).year().into()),
            Self::Month => Value::integer(time::calendar_date(days).month().into()),
            Self::Day => Value::integer(time::calendar_date(days).day().into()),
            Self::Weekday => Value::integer(time::calendar_date(days).weekday().number_from_monday().into()),
            _ => return None,
        })
    }
}

/// Python takes the four ASCII separators for white space too.
fn trim(text: &str) -> &str {
    text.trim_matches(|character: char| character.is_whitespace() || ('\x1c'..='\x1f').contains(&character))
}

fn changed_case<'a>(text: &str, change: fn(&mut str), arena: &'a Bump) -> &'a str {
    let copy = arena.alloc_str(text);
    change(copy);
    copy
}

/// A negative position counts from the end.
fn from_character(text: &str, position: i64) -> &str {
    let mut starts = text.char_indices().map(|(start, _)| start);
    let count = position.unsigned_abs() as usize;
    &text
        [if position < 0 { starts.nth_back(count - 1).unwrap_or(0) } else { starts.nth(count).unwrap_or(text.len()) }..]
}

fn duration<'a>(count: Number, unit: i64) -> Option<Value<'a>> {
    count.times(unit.into())?.rounded(0, Rounding::HalfUp)?.whole().map(Value::Duration)
}

fn sum<'a>(mut values: impl Iterator<Item = Value<'a>>) -> Option<Value<'a>> {
    values.try_fold(Value::integer(0), |total, value| match (total, value) {
        (Value::Number(total), Value::Number(number)) => total.plus(number).map(Value::Number),
        (_, Value::Null | Value::Number(_)) => Some(Value::Null),
        _ => None,
    })
}

fn extreme<'a>(arguments: &[Value<'a>], wanted: Ordering) -> Option<Value<'a>> {
    let values = match arguments {
        [Value::List(list)] => list.values().collect(),
        [_] => return None,
        _ => arguments.to_vec(),
    };
    values.iter().try_fold(*values.first()?, |best, &value| {
        Some(if operators::order(value, best)? == wanted { value } else { best })
    })
}

/// Only for short lists of texts and numbers.
fn is_unique<'a>(values: impl ExactSizeIterator<Item = Value<'a>> + Clone) -> Option<bool> {
    if values.len() > 32 || !values.clone().all(|value| matches!(value, Value::Text(_) | Value::Number(_))) {
        return None;
    }
    let mut pairs =
        values.clone().enumerate().flat_map(|(at, one)| values.clone().take(at).map(move |other| (one, other)));
    pairs.try_fold(true, |is_unique, (one, other)| Some(is_unique && !operators::same(one, other)?))
}
