//! Fitting a typed value from outside, such as a database's or Avro's, to a declared column.

use bigdecimal::ToPrimitive;

use super::{overflow, position_by_name};
use crate::value::{Allowance, Column, Needed, Type, Value, Zone, json};

/// The value as `ty`. Unlike CAST, it refuses a number that would wrap or lose its fraction.
pub fn fit(value: Value, ty: Type, zone: &Zone) -> Result<Value, String> {
    Ok(match (&value, ty) {
        _ if value.is_null() || value.ty() == ty => value,
        (Value::String(text), Type::Bytes) => Value::Bytes(text.as_bytes().into()),
        (Value::Bytes(bytes), Type::String) => Value::parse(bytes, ty, zone)?,
        (Value::String(text), _) if ty.is_nested() => {
            json::read(text, &ty.into(), &Needed::Yes, &overflow::Standard(zone))?
        }
        (Value::Bytes(_) | Value::Array(_) | Value::Map(_) | Value::Row(_), _)
        | (_, Type::Bytes) => {
            return Err(refusal(&value, ty, zone));
        }
        (Value::Int(n), Type::Long) => Value::Long((*n).into()),
        (Value::Long(millis), Type::Timestamp) => Value::Timestamp(*millis),
        (Value::Timestamp(millis), Type::Long) => Value::Long(*millis),
        (Value::Boolean(truth), _) if ty.is_number() => fit(Value::Int((*truth).into()), ty, zone)?,
        (Value::Int(0) | Value::Long(0), Type::Boolean) => Value::Boolean(false),
        (Value::Int(1) | Value::Long(1), Type::Boolean) => Value::Boolean(true),
        (Value::Timestamp(millis), Type::Date) => {
            Value::Date(zone.day_of(*millis).try_into().map_err(|_| refusal(&value, ty, zone))?)
        }
        (Value::Float(_) | Value::Double(_) | Value::Decimal(_), Type::Int | Type::Long) => {
            let whole = match &value {
                Value::Float(x) => x.to_i64().filter(|_| x.fract() == 0.0),
                Value::Double(x) => x.to_i64().filter(|_| x.fract() == 0.0),
                Value::Decimal(number) if number.is_integer() => number.to_big().to_i64(),
                _ => None,
            };
            fit(Value::Long(whole.ok_or_else(|| refusal(&value, ty, zone))?), ty, zone)?
        }
        (Value::String(text), _) => Value::parse(text.as_bytes(), ty, zone)?,
        (_, Type::Boolean) => return Err(refusal(&value, ty, zone)),
        _ => Value::parse(value.to_text(zone).as_bytes(), ty, zone)?,
    })
}

/// As `fit`, rounding to the column's scale and naming the column in the error.
pub fn fit_column(value: Value, column: &Column, zone: &Zone) -> Result<Value, String> {
    let read = || overflow::within(fit_scalar(value, column, zone)?, column);
    overflow::in_column(column, read).map_err(|why| format!("column `{}`: {why}", column.name))
}

/// As `fit`, for a value within a record whose allowance it shares. It rounds to the part's scale,
/// and also refuses a number that would become infinite.
#[inline]
pub fn fit_part(
    value: Value,
    part: &Column,
    zone: &Zone,
    allowance: &Allowance,
) -> Result<Value, String> {
    let fitted = match (&value, part.ty) {
        (_, ty) if value.ty() == ty => value,
        (Value::String(text), ty) if ty.is_nested() => {
            let scalars = overflow::Standard(zone);
            json::read_within(text, &ty.into(), &Needed::Yes, &scalars, allowance)?
        }
        (_, ty @ (Type::Float | Type::Double)) => {
            fit(value.clone(), ty, zone)?.unless_overflowed(|| value.to_text(zone))?
        }
        _ => fit_scalar(value, part, zone)?,
    };
    overflow::within(fitted, part)
}

/// As `fit`, but a time goes by its column's refinement.
fn fit_scalar(value: Value, column: &Column, zone: &Zone) -> Result<Value, String> {
    match value.as_str().filter(|_| column.ty.is_temporal()) {
        Some(text) => Value::parse_for(text.as_bytes(), column, zone),
        None => fit(value, column.ty, column.zone(zone)),
    }
}

/// The value as `ty`, for writing, unless that would change it.
pub fn fit_exactly(value: &Value, ty: Type, zone: &Zone) -> Option<Value> {
    let fitted = fit(value.clone(), ty, zone).ok().filter(|fitted| fitted.ty() == ty)?;
    // Text is read as a person wrote it, but a typed value has to come back the same.
    let typed = ty != value.ty() && ty != Type::String && value.ty() != Type::String;
    if (typed || ty == Type::Null) && fit(fitted.clone(), value.ty(), zone).ok()? != *value {
        return None;
    }
    Some(fitted)
}

/// The column that a property names.
pub fn find_column(columns: &[Column], wanted: &str) -> Result<usize, String> {
    let (names, wanted) = (columns.iter().map(|column| column.name.as_str()), wanted.trim());
    position_by_name(names.clone(), wanted).ok_or_else(|| {
        format!("the stream has no column `{wanted}`; it has {}", Vec::from_iter(names).join(", "))
    })
}

fn refusal(value: &Value, ty: Type, zone: &Zone) -> String {
    format!("{} does not fit {ty}", value.to_text(zone))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(text: &str, from: Type, to: Type) -> Option<String> {
        let zone = Zone::utc();
        let value = fit(Value::parse(text.as_bytes(), from, &zone).unwrap(), to, &zone).ok()?;
        assert_eq!(value.ty(), to);
        Some(value.to_text(&zone))
    }

    #[test]
    fn values_keep_their_meaning_or_are_refused() {
        use Type::*;
        for (text, from, to, expected) in [
            ("9007199254740993", Decimal, Long, Some("9007199254740993")),
            ("9007199254740993", Long, Decimal, Some("9007199254740993")),
            ("10.00", Decimal, Int, Some("10")),
            ("10.5", Decimal, Int, None),
            ("1e30", Double, Long, None),
            ("NaN", Double, Long, None),
            ("NaN", Double, Decimal, None),
            ("2147483648", Long, Int, None),
            ("0.1", Float, Double, Some("0.1")),
            ("1", Long, Boolean, Some("true")),
            ("2", Long, Boolean, None),
            ("true", Boolean, Int, Some("1")),
            ("2024-02-09", Date, Timestamp, Some("2024-02-09 00:00:00.000 +0000")),
            ("2024-02-09 23:00:00", Timestamp, Date, Some("2024-02-09")),
            ("2024-02-09", Date, Int, None),
        ] {
            assert_eq!(fitted(text, from, to).as_deref(), expected, "{from} {text} as {to}");
        }
    }
}
