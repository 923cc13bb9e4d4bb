//! The text of decimals, as Java's `BigDecimal` reads and writes it. It is also their stored form.

use std::iter::repeat_n;

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::{BigInt, Sign};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Decimal, Small};
use crate::value::number::{is_integer, split_sign};
use crate::value::{digits, excerpt};

impl Decimal {
    /// Reads the likes of prices in one pass, and leaves any other text for `from_str`.
    #[inline]
    pub fn parse_short(text: &[u8]) -> Option<Decimal> {
        let (negative, text) = split_sign(text);
        // Eighteen digits cannot overflow.
        if text.len() > 18 || matches!(text, [] | [b'.']) {
            return None;
        }
        let (mut size, mut scale) = (0, None);
        for (at, byte) in text.iter().enumerate() {
            match byte {
                b'0'..=b'9' => size = size * 10 + i64::from(byte - b'0'),
                b'.' if scale.is_none() => scale = Some((text.len() - at - 1) as i32),
                _ => return None,
            }
        }
        let unscaled = if negative { -size } else { size };
        Some(Decimal(Small { unscaled, scale: scale.unwrap_or(0) }))
    }

    /// Appends Java's `toString`, which reads back with the same scale.
    pub fn write(&self, out: &mut Vec<u8>) {
        let count = self.write_unscaled(out);
        let exponent = count as i64 - 1 - self.scale();
        if self.scale() >= 0 && exponent >= -6 {
            return place_point(count, self.scale(), out);
        }
        place_point(count, count as i64 - 1, out);
        out.extend_from_slice(if exponent < 0 { b"E" } else { b"E+" });
        digits::write(exponent, out);
    }

    /// Appends its text, never with an exponent.
    pub fn write_plain(&self, out: &mut Vec<u8>) {
        let count = self.write_unscaled(out);
        place_point(count, self.scale(), out);
    }

    /// As `write`, without the zeros at its end: 1.50 is `1.5`, and 100 is `1E+2`.
    pub fn write_shortest(&self, out: &mut Vec<u8>) {
        self.normalized().write(out);
    }

    /// Appends the digits of the unscaled value, without its sign.
    #[inline]
    pub fn write_digits(&self, out: &mut Vec<u8>) {
        match self.0 {
            Small { unscaled, .. } if let Some(size) = unscaled.checked_abs() => {
                digits::write(size, out)
            }
            _ => out.extend(self.to_big().as_bigint_and_scale().0.magnitude().to_string().bytes()),
        }
    }

    /// Gives the number of digits.
    #[inline]
    fn write_unscaled(&self, out: &mut Vec<u8>) -> usize {
        if self.signum() < 0 {
            out.push(b'-');
        }
        let start = out.len();
        self.write_digits(out);
        out.len() - start
    }
}

/// Gives a scale to the `count` digits at the end of `out`.
#[inline]
fn place_point(count: usize, scale: i64, out: &mut Vec<u8>) {
    let places = scale.unsigned_abs() as usize;
    if scale <= 0 {
        out.extend(repeat_n(b'0', places));
    } else if places < count {
        out.insert(out.len() - places, b'.');
    } else {
        let start = out.len() - count;
        out.extend_from_slice(b"0.");
        out.extend(repeat_n(b'0', places - count));
        out[start..].rotate_left(count);
    }
}

impl std::fmt::Display for Decimal {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut text = Vec::with_capacity(32);
        self.write(&mut text);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}

impl std::str::FromStr for Decimal {
    type Err = String;
    fn from_str(text: &str) -> Result<Decimal, String> {
        if let Some(number) = Decimal::parse_short(text.as_bytes()) {
            return Ok(number);
        }
        let malformed = || format!("{} is not a DECIMAL", excerpt(text.as_bytes()));
        let too_long = || {
            let (text, limit) = (excerpt(text.as_bytes()), Decimal::MAX_DIGITS);
            format!("{text} passes the limit of {limit} digits on each side of a DECIMAL's point")
        };
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = || whole.bytes().chain(fraction.bytes()).map(|byte| byte.wrapping_sub(b'0'));
        let count = whole.len() + fraction.len();
        if count == 0 || digits().any(|digit| digit > 9) || !is_integer(exponent.as_bytes()) {
            return Err(malformed());
        }
        let exponent: i32 = exponent.parse().map_err(|_| too_long())?;
        let (negative, scale) =
            (mantissa.starts_with('-'), fraction.len() as i64 - i64::from(exponent));
        let number = if count <= 38 {
            let size = digits().fold(0, |size, digit| size * 10 + i128::from(digit));
            Decimal::new(if negative { -size } else { size }, scale)
        } else if count <= 2 * Decimal::MAX_DIGITS as usize {
            let digits: Vec<u8> = digits().collect();
            let size = BigInt::from_radix_be(Sign::Plus, &digits, 10).ok_or_else(malformed)?;
            BigDecimal::new(if negative { -size } else { size }, scale).into()
        } else {
            return Err(too_long());
        };
        Decimal::bounded(number).ok_or_else(too_long)
    }
}

impl Serialize for Decimal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_string())
    }
}

impl<'de> Deserialize<'de> for Decimal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Decimal, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
