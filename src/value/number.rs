//! The text of integers and floats, as Java reads and writes it.

use std::fmt::LowerExp;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[inline]
pub(super) fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

/// Whether the text is a sign and digits, however many.
pub(super) fn is_integer(text: &[u8]) -> bool {
    let digits = split_sign(text).1;
    !digits.is_empty() && digits.iter().all(u8::is_ascii_digit)
}

#[inline]
pub fn parse_long(text: &[u8]) -> Option<i64> {
    let (negative, digits) = split_sign(text);
    // Eighteen digits cannot overflow.
    if !(1..=18).contains(&digits.len()) {
        return std::str::from_utf8(text).ok()?.parse().ok();
    }
    let mut number = 0;
    for byte in digits {
        let digit = byte.wrapping_sub(b'0');
        if digit > 9 {
            return None;
        }
        number = number * 10 + i64::from(digit);
    }
    Some(if negative { -number } else { number })
}

#[inline]
pub(super) fn parse_double(text: &[u8]) -> Option<f64> {
    short_decimal(text).or_else(|| parse_float(text))
}

/// Reads the likes of `-12.75`. Up to 15 digits and their power of ten are both exact as
/// doubles, so one division rounds correctly.
#[inline]
fn short_decimal(text: &[u8]) -> Option<f64> {
    const POWERS: [f64; 15] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    let (negative, text) = split_sign(text);
    if text.len() > 15 || !text.first()?.is_ascii_digit() {
        return None;
    }
    let (mut digits, mut places) = (0, None);
    for (index, byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b'.' if places.is_none() => places = Some(text.len() - index - 1),
            _ => return None,
        }
    }
    let size = digits as f64 / POWERS[places.unwrap_or(0)];
    Some(if negative { -size } else { size })
}

pub(super) fn parse_float<F: FromStr>(text: &[u8]) -> Option<F> {
    let number = match split_sign(text).1 {
        b"NaN" | b"Infinity" => text,
        // Rust would also read `inf` and `nan`, which are more often words than numbers.
        [b'0'..=b'9' | b'.', ..] => without_suffix(text),
        _ => return None,
    };
    std::str::from_utf8(number).ok()?.parse().ok()
}

/// Drops the `f` or `d` that may end a Java float.
pub(super) fn without_suffix(text: &[u8]) -> &[u8] {
    match text {
        [number @ .., b'f' | b'F' | b'd' | b'D'] => number,
        _ => text,
    }
}

pub(super) fn write_float<F: ryu::Float + Into<f64> + LowerExp>(float: F, out: &mut Vec<u8>) {
    let wide: f64 = float.into();
    if wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
        out.extend_from_slice(ryu::Buffer::new().format_finite(float).as_bytes());
    } else if let Some(name) = special_name(wide) {
        out.extend_from_slice(name.as_bytes());
    } else {
        let start = out.len();
        std::io::Write::write_fmt(out, format_args!("{float:e}")).expect("vectors take any write");
        let exponent = out.iter().rposition(|byte| *byte == b'e').unwrap_or(start);
        out[exponent] = b'E';
        if !out[start..].contains(&b'.') {
            out.splice(exponent..exponent, *b".0");
        }
    }
}

fn special_name(float: f64) -> Option<&'static str> {
    match float {
        f64::INFINITY => Some("Infinity"),
        f64::NEG_INFINITY => Some("-Infinity"),
        _ => float.is_nan().then_some("NaN"),
    }
}

/// JSON has no NaN or infinity, so there they are stored by name.
pub(super) fn serialize<F, S>(float: &F, serializer: S) -> Result<S::Ok, S::Error>
where
    F: Serialize + Copy + Into<f64>,
    S: Serializer,
{
    match special_name((*float).into()) {
        Some(name) if serializer.is_human_readable() => serializer.serialize_str(name),
        _ => float.serialize(serializer),
    }
}

pub fn deserialize<'de, F, D>(deserializer: D) -> Result<F, D::Error>
where
    F: Deserialize<'de> + FromStr,
    D: Deserializer<'de>,
{
    if !deserializer.is_human_readable() {
        return F::deserialize(deserializer);
    }
    // By way of the digits, since rounding a FLOAT to a double first could move it.
    let text = match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(name) => name,
        other => other.to_string(),
    };
    parse_float(text.as_bytes())
        .ok_or_else(|| serde::de::Error::custom(format!("{text} is not a number")))
}
