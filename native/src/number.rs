//! Decimals that keep their exponent as Python's do. An operation returns None rather than round or overflow.

use std::cmp::Ordering;

/// Keeps every result far from the 100 digits at which Python rounds.
const MOST_PLACES: i32 = 50;
/// What Python rounds a quotient to, if it does not end.
const QUOTIENT_DIGITS: u32 = 38;

/// `units` times ten to the `exponent`. There is no negative zero.
#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed(4))] // halves the size of a value
pub struct Number {
    units: i128,
    exponent: i32,
}

#[derive(Clone, Copy)]
pub enum Rounding {
    HalfUp,
    Floor,
    Ceiling,
}

fn power(of_ten: i32) -> Option<i128> {
    const POWERS: [i128; 39] = {
        let (mut powers, mut at) = ([1; 39], 1);
        while at < powers.len() {
            powers[at] = powers[at - 1] * 10;
            at += 1;
        }
        powers
    };
    POWERS.get(usize::try_from(of_ten).ok()?).copied()
}

impl From<i64> for Number {
    fn from(units: i64) -> Self {
        Self { units: units.into(), exponent: 0 }
    }
}

impl Number {
    pub fn new(units: i128, exponent: i32) -> Option<Self> {
        (units != i128::MIN && (-MOST_PLACES..=MOST_PLACES).contains(&exponent)).then_some(Self { units, exponent })
    }

    /// Takes a sign, digits with a point anywhere, and an exponent.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mut small, mut units, mut digits, mut whole_digits, mut exponent) = (0_u64, 0_i128, 0_i32, None, 0_i32);
        for (at, byte) in unsigned.bytes().enumerate() {
            match byte {
                // Arithmetic on 128 bits takes several times as long.
                b'0'..=b'9' if digits < 19 => (small, digits) = (small * 10 + u64::from(byte - b'0'), digits + 1),
                b'0'..=b'9' => {
                    (units, digits) =
                        (units.max(small.into()).checked_mul(10)?.checked_add((byte - b'0').into())?, digits + 1);
                }
                b'.' if whole_digits.is_none() => whole_digits = Some(digits),
                b'e' | b'E' if unsigned.len() - at <= 5 => {
                    exponent = unsigned[at + 1..].parse().ok()?;
                    break;
                }
                _ => return None,
            }
        }
        let (units, is_negative) = (units.max(small.into()), text.starts_with('-'));
        if digits == 0 || (is_negative && units == 0) {
            return None;
        }
        Self::new(if is_negative { -units } else { units }, exponent - (digits - whole_digits.unwrap_or(digits)))
    }

    /// The decimal with the fewest digits that reads back as this double.
    pub fn from_double(double: f64) -> Option<Self> {
        Self::parse(ryu::Buffer::new().format(double))
    }

    pub fn from_single(single: f32) -> Option<Self> {
        // Python searches the digits in its own way, which may end elsewhere at the extremes and at powers of two.
        let is_usual = single == 0.0 || (1e-20..1e20).contains(&single.abs());
        let is_power_of_two = single.to_bits() << 9 == 0 && single != 0.0 && !(1e-2..1e6).contains(&single.abs());
        let shortest = ryu::Buffer::new().format(single).parse().ok()?;
        if is_usual && !is_power_of_two { Self::from_double(shortest) } else { None }
    }

    pub fn to_double(self) -> f64 {
        self.to_text().parse().expect("a number's text is a double's too")
    }

    pub fn units(self) -> i128 {
        self.units
    }

    pub fn exponent(self) -> i32 {
        self.exponent
    }

    pub fn has_more_digits_than(self, digits: i32) -> bool {
        power(digits).is_some_and(|limit| self.units.abs() >= limit)
    }

    /// The form in which a rule writes it: with no positive exponent.
    pub fn plain(self) -> Option<Self> {
        if self.exponent > 0 { self.with_exponent(0) } else { Some(self) }
    }

    /// The same value; None if digits would be lost.
    pub fn with_exponent(self, exponent: i32) -> Option<Self> {
        match self.exponent.cmp(&exponent) {
            Ordering::Equal => Some(self),
            Ordering::Greater => Self::new(self.units.checked_mul(power(self.exponent - exponent)?)?, exponent),
            Ordering::Less => {
                let divisor = power(exponent - self.exponent)?;
                if self.units % divisor == 0 { Self::new(self.units / divisor, exponent) } else { None }
            }
        }
    }

    pub fn whole(self) -> Option<i64> {
        self.with_exponent(0)?.units.try_into().ok()
    }

    pub fn rounded(self, exponent: i32, rounding: Rounding) -> Option<Self> {
        if exponent <= self.exponent {
            return self.with_exponent(exponent);
        }
        let divisor = power(exponent - self.exponent)?;
        let (units, rest) = (self.units / divisor, self.units % divisor);
        let step = match rounding {
            Rounding::HalfUp if rest.abs() < divisor / 2 => 0,
            Rounding::HalfUp => rest.signum(),
            Rounding::Floor => rest.signum().min(0),
            Rounding::Ceiling => rest.signum().max(0),
        };
        Self::new(units + step, exponent)
    }

    pub fn negated(self) -> Self {
        Self { units: -self.units, ..self }
    }

    pub fn absolute(self) -> Self {
        Self { units: self.units.abs(), ..self }
    }

    #[inline]
    fn aligned(self, other: Self) -> Option<(i128, i128, i32)> {
        if self.exponent == other.exponent {
            return Some((self.units, other.units, self.exponent));
        }
        let exponent = self.exponent.min(other.exponent);
        Some((self.with_exponent(exponent)?.units, other.with_exponent(exponent)?.units, exponent))
    }

    pub fn compare(self, other: Self) -> Option<Ordering> {
        self.aligned(other).map(|(left, right, _)| left.cmp(&right))
    }

    pub fn plus(self, other: Self) -> Option<Self> {
        let (left, right, exponent) = self.aligned(other)?;
        Self::new(left.checked_add(right)?, exponent)
    }

    pub fn times(self, other: Self) -> Option<Self> {
        let units = self.units.checked_mul(other.units)?;
        let is_negative_zero = units == 0 && (self.units < 0 || other.units < 0);
        if is_negative_zero { None } else { Self::new(units, self.exponent + other.exponent) }
    }

    /// Long division, until it ends or has all its digits.
    pub fn divided_by(self, other: Self) -> Option<Self> {
        let is_negative = (self.units < 0) != (other.units < 0);
        // With a longer divisor, a quotient might end after more digits than are kept here.
        let divisor = u64::try_from(other.units.unsigned_abs()).ok().filter(|&each| each != 0 && each < 1 << 40)?;
        let dividend = u64::try_from(self.units.unsigned_abs()).ok().filter(|&each| each != 0 || !is_negative)?;
        let (mut units, mut rest) = (i128::from(dividend / divisor), dividend % divisor);
        let mut exponent = self.exponent - other.exponent;
        while rest != 0 && units < 10_i128.pow(QUOTIENT_DIGITS - 1) {
            (units, rest, exponent) = (units * 10 + i128::from(rest * 10 / divisor), rest * 10 % divisor, exponent - 1);
        }
        if rest != 0 {
            let ends_later = (0..40).fold(rest, |rest, _| rest * 10 % divisor) == 0;
            units += i128::from(rest * 2 >= divisor);
            if ends_later || exponent > 0 || units == 10_i128.pow(QUOTIENT_DIGITS) {
                return None;
            }
        }
        Self::new(if is_negative { -units } else { units }, exponent)
    }

    /// The quotient, rounded down, and the remainder.
    pub fn floor_divided_by(self, other: Self) -> Option<(Self, Self)> {
        let (left, right, exponent) = self.aligned(other).filter(|&(_, right, _)| right > 0)?;
        Some((Self::new(left.div_euclid(right), 0)?, Self::new(left.rem_euclid(right), exponent)?))
    }

    /// In full, without an exponent.
    pub fn write(self, out: &mut Vec<u8>) {
        let mut buffer = itoa::Buffer::new();
        let digits = match u64::try_from(self.units.unsigned_abs()) {
            Ok(small) => buffer.format(small),
            Err(_) => buffer.format(self.units.unsigned_abs()),
        };
        if self.units < 0 {
            out.push(b'-');
        }
        let places = self.exponent.unsigned_abs() as usize;
        if self.exponent >= 0 {
            out.extend(digits.as_bytes());
            out.resize(out.len() + if self.units == 0 { 0 } else { places }, b'0');
        } else {
            let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(places));
            out.extend(if whole.is_empty() { b"0" } else { whole });
            out.push(b'.');
            out.resize(out.len() + places - fraction.len(), b'0');
            out.extend(fraction);
        }
    }

    pub fn to_text(self) -> String {
        let mut text = Vec::new();
        self.write(&mut text);
        String::from_utf8(text).expect("digits are ASCII")
    }

    /// From big-endian two's complement.
    pub fn from_unscaled(bytes: &[u8], scale: i32) -> Option<Self> {
        let (&first, rest) = bytes.split_first().filter(|_| bytes.len() <= 16)?;
        Self::new(rest.iter().fold(i128::from(first as i8), |units, &byte| units << 8 | i128::from(byte)), -scale)
    }

    /// How many bytes its units take in two's complement.
    pub fn unscaled_size(self) -> usize {
        let magnitude = if self.units < 0 { !self.units } else { self.units };
        (128 - magnitude.leading_zeros() as usize) / 8 + 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str) -> Number {
        Number::parse(text).unwrap()
    }

    #[test]
    fn keeps_its_places() {
        for (text, written) in [("1.10", "1.10"), ("-.05", "-0.05"), ("1.5e3", "1500"), ("0e2", "0"), ("5.", "5")] {
            assert_eq!(number(text).to_text(), written);
        }
        assert_eq!(number("1e3").times(number("1.50")).unwrap().to_text(), "1500");
    }

    #[test]
    fn has_no_form_for_what_python_would_treat_otherwise() {
        for text in ["-0.0", "1e99", "1".repeat(40).as_str(), "", ".", "1e", "1..2", "--1", "NaN", "inf"] {
            assert!(Number::parse(text).is_none(), "{text}");
        }
        assert!(number("0").times(number("-1")).is_none());
        assert!(number("1e30").times(number(&"9".repeat(38))).unwrap().plain().is_none());
    }

    #[test]
    fn divides_exactly_or_to_38_digits() {
        let quotient = |left, right| number(left).divided_by(number(right)).map(Number::to_text);
        assert_eq!(quotient("1.00", "8").unwrap(), "0.125");
        assert_eq!(quotient("6.00", "2").unwrap(), "3.00");
        assert_eq!(quotient("-2", "3").unwrap(), format!("-0.{}7", "6".repeat(37)));
        assert_eq!(quotient("1", "0"), None);
    }
}
