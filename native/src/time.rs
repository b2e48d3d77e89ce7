//! Dates as days since 1970 and timestamps as microseconds since then, within Python's years 1 to 9999.

use std::io::Write;

use chrono::{Datelike, NaiveDate};

use crate::value::Value;

pub const DAY: i64 = 86_400_000_000;
const DAYS: std::ops::RangeInclusive<i64> = -719_162..=2_932_896;

pub fn date<'a>(days: i64) -> Option<Value<'a>> {
    DAYS.contains(&days).then_some(Value::Date(days))
}

pub fn timestamp(microseconds: i64) -> Option<i64> {
    DAYS.contains(&microseconds.div_euclid(DAY)).then_some(microseconds)
}

pub fn calendar_date(days: i64) -> NaiveDate {
    i32::try_from(days).ok().and_then(NaiveDate::from_epoch_days).expect("dates are kept within range")
}

/// Whether no form of ISO 8601 that Python knows can match.
pub fn is_surely_no_timestamp(text: &str) -> bool {
    text.get(..4).and_then(digits).is_none()
}

fn digits(text: &str) -> Option<i64> {
    text.bytes().try_fold(0, |number, byte| byte.is_ascii_digit().then(|| number * 10 + i64::from(byte - b'0')))
}

/// Only `2024-02-29`. None says nothing of what Python would make of the text.
pub fn parse_date(text: &str) -> Option<i64> {
    let [_, _, _, _, b'-', _, _, b'-', _, _] = text.as_bytes() else { return None };
    let (year, month, day) = (digits(&text[..4])?, digits(&text[5..7])?, digits(&text[8..])?);
    let days = NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32)?.to_epoch_days().into();
    DAYS.contains(&days).then_some(days)
}

/// Only a date, or `2024-02-29T23:30:00` with any of a fraction, a Z and an offset such as `+02:00`.
pub fn parse_timestamp(text: &str) -> Option<i64> {
    let (date, time) = text.split_at_checked(10)?;
    let midnight = parse_date(date)? * DAY;
    if time.is_empty() {
        return Some(midnight);
    }
    let [b'T' | b' ', _, _, b':', _, _, b':', _, _, ..] = time.as_bytes() else { return None };
    let seconds = minutes(&time[1..6])? * 60 + digits(time.get(7..9)?).filter(|&seconds| seconds < 60)?;
    let (fraction, zone) = time[9..].split_at(time[9..].find(['Z', '+', '-']).unwrap_or(time.len() - 9));
    let microseconds = match fraction.as_bytes() {
        [] => 0,
        [b'.', places @ ..] if (1..=9).contains(&places.len()) => {
            digits(&fraction[1..])? * 10_i64.pow(9 - places.len() as u32) / 1000
        }
        _ => return None,
    };
    let offset = match zone.as_bytes() {
        [] | [b'Z'] => 0,
        [b'+', ..] => minutes(&zone[1..])?,
        [b'-', ..] => -minutes(&zone[1..])?,
        _ => return None,
    };
    timestamp(midnight + (seconds - offset * 60) * 1_000_000 + microseconds)
}

fn minutes(clock: &str) -> Option<i64> {
    let [_, _, b':', _, _] = clock.as_bytes() else { return None };
    let (hours, minutes) = (digits(&clock[..2])?, digits(&clock[3..])?);
    (hours < 24 && minutes < 60).then_some(hours * 60 + minutes)
}

pub fn write_date(days: i64, out: &mut Vec<u8>) {
    let date = calendar_date(days);
    let _ = write!(out, "{:04}-{:02}-{:02}", date.year(), date.month(), date.day());
}

pub fn write_timestamp(moment: i64, out: &mut Vec<u8>) {
    write_date(moment.div_euclid(DAY), out);
    let (seconds, fraction) = (moment.rem_euclid(DAY) / 1_000_000, moment.rem_euclid(1_000_000));
    let _ = write!(out, "T{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    let _ = match fraction {
        0 => write!(out, "Z"),
        _ if fraction % 1000 == 0 => write!(out, ".{:03}Z", fraction / 1000),
        _ => write!(out, ".{fraction:06}Z"),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timestamp_is_written_in_utc() {
        let mut out = Vec::new();
        write_timestamp(parse_timestamp("2024-03-01 00:30:00.12+02:00").unwrap(), &mut out);
        assert_eq!(out, b"2024-02-29T22:30:00.120Z");
    }

    #[test]
    fn other_forms_are_left_to_python() {
        for text in ["2023-02-29", "20240229", "2024-02-29T23:30", "0001-01-01T00:00:00+01:00", "2024-02-29T23:30:0é"]
        {
            assert_eq!(parse_timestamp(text), None, "{text}");
        }
    }
}
