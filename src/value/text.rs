//! How each type is read from text and written as text.

use base64::prelude::{BASE64_STANDARD, Engine};
use smol_str::SmolStr;

use super::calendar::{DAY_MILLIS, WallTime};
use super::{Decimal, Type, Value, Zone, digits, nested, number, time};

impl Value {
    /// Reads a field. An empty one is NULL. The error says why the text is no such value.
    #[inline]
    pub fn parse(text: &[u8], ty: Type, zone: &Zone) -> Result<Value, String> {
        Value::try_parse(text, ty, zone).ok_or_else(|| complaint(text, ty))
    }

    /// As `parse`, for callers that have no use for the reason.
    #[inline]
    pub fn try_parse(text: &[u8], ty: Type, zone: &Zone) -> Option<Value> {
        let text = if ty == Type::String { text } else { text.trim_ascii() };
        if text.is_empty() {
            return Some(Value::Null);
        }
        Some(match ty {
            Type::Null => Value::Null,
            Type::Int => Value::Int(number::parse_long(text)?.try_into().ok()?),
            Type::Long => Value::Long(number::parse_long(text)?),
            Type::Float => Value::Float(number::parse_float(text)?),
            Type::Double => Value::Double(number::parse_double(text)?),
            Type::Decimal => {
                Value::Decimal(Decimal::parse_short(text).or_else(|| parse_decimal(text).ok())?)
            }
            Type::Boolean if text.eq_ignore_ascii_case(b"true") => Value::Boolean(true),
            Type::Boolean if text.eq_ignore_ascii_case(b"false") => Value::Boolean(false),
            Type::Boolean => Value::Null,
            Type::String => Value::String(SmolStr::new(simdutf8::basic::from_utf8(text).ok()?)),
            Type::Date => Value::Date(time::parse_date(text)?),
            Type::Time => Value::Time(time::parse_time(text)?),
            Type::Timestamp => Value::Timestamp(
                number::parse_long(text)
                    .or_else(|| Some(time::parse_instants(text, zone)?.later))?,
            ),
            Type::Bytes => Value::Bytes(BASE64_STANDARD.decode(text).ok()?.into()),
            // Their text has no quotes, so it cannot be read back. `json::read` reads their JSON.
            Type::Array(_) | Type::Map(_) | Type::Row(_) => return None,
        })
    }

    /// Reads a DATE, a TIMESTAMP or a TIME, whichever the text is. Bare digits are none of them.
    pub fn parse_temporal(text: &str, zone: &Zone) -> Option<Value> {
        let text = text.as_bytes().trim_ascii();
        (time::parse_date(text).map(Value::Date))
            .or_else(|| time::parse_instants(text, zone).map(|it| Value::Timestamp(it.later)))
            .or_else(|| time::parse_time(text).map(Value::Time))
    }

    /// What the calendar and clock show for a DATE (midnight), a TIME (on 1970-01-01) or a
    /// TIMESTAMP.
    pub fn wall_time(&self, zone: &Zone) -> Option<WallTime> {
        match *self {
            Value::Date(days) => Some(WallTime { days: days.into(), millis: 0 }),
            Value::Time(millis) => Some(clock(millis)),
            Value::Timestamp(instant) => Some(zone.wall_time(instant)),
            _ => None,
        }
    }

    /// Appends the value's text, as UTF-8. NULL is empty.
    #[inline]
    pub fn write_text(&self, zone: &Zone, out: &mut Vec<u8>) {
        match self {
            Value::Null => {}
            Value::Int(n) => digits::write((*n).into(), out),
            Value::Long(n) => digits::write(*n, out),
            Value::Float(float) => number::write_float(*float, out),
            Value::Double(float) => number::write_float(*float, out),
            Value::Decimal(decimal) => decimal.write(out),
            Value::Boolean(true) => out.extend_from_slice(b"true"),
            Value::Boolean(false) => out.extend_from_slice(b"false"),
            Value::String(text) => out.extend_from_slice(text.as_bytes()),
            Value::Date(days) => time::write_date((*days).into(), out),
            Value::Time(millis) => time::write_time(clock(*millis), out),
            Value::Timestamp(instant) => time::write_timestamp(*instant, zone, out),
            Value::Bytes(bytes) => out.extend(BASE64_STANDARD.encode(bytes).into_bytes()),
            Value::Array(_) | Value::Map(_) | Value::Row(_) => nested::write_text(self, zone, out),
        }
    }

    pub fn to_text(&self, zone: &Zone) -> String {
        let mut text = Vec::new();
        self.write_text(zone, &mut text);
        String::from_utf8(text).expect("values are written as UTF-8")
    }
}

fn clock(millis: i32) -> WallTime {
    WallTime { days: 0, millis: i64::from(millis).rem_euclid(DAY_MILLIS) }
}

fn parse_decimal(text: &[u8]) -> Result<Decimal, String> {
    String::from_utf8_lossy(number::without_suffix(text)).parse()
}

/// Text from the data, quoted and cut short, for a message.
pub fn excerpt(text: &[u8]) -> String {
    const SHOWN_BYTES: usize = 60;
    let start = String::from_utf8_lossy(&text[..text.len().min(SHOWN_BYTES)]);
    format!("{start:?}{}", if text.len() > SHOWN_BYTES { "…" } else { "" })
}

/// Text as one line that cannot steer a terminal.
pub fn printable(text: impl std::fmt::Display) -> String {
    escape_controls(&text.to_string(), &[])
}

/// As `printable`, for a message that has lines and tabs of its own.
pub fn printable_lines(text: impl std::fmt::Display) -> String {
    escape_controls(&text.to_string(), &['\n', '\t'])
}

fn escape_controls(text: &str, kept: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && !kept.contains(&c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

#[cold]
fn complaint(text: &[u8], ty: Type) -> String {
    let shown = excerpt(text);
    match ty {
        Type::Int | Type::Long if number::is_integer(text.trim_ascii()) => {
            format!("{shown} is out of range for {ty}")
        }
        Type::Int => format!("{shown} is not an INT"),
        Type::Decimal => parse_decimal(text.trim_ascii()).err().unwrap_or_default(),
        Type::String => format!("{shown} is not valid UTF-8"),
        Type::Date => format!("{shown} is not a DATE, such as 2024-02-09"),
        Type::Time => format!("{shown} is not a TIME, such as 07:05:03"),
        Type::Timestamp => format!("{shown} is not a TIMESTAMP, such as 2024-02-09 07:05:03"),
        Type::Bytes => format!("{shown} is not BYTES in Base64"),
        _ => format!("{shown} is not a {ty}"),
    }
}
