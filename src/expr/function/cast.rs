//! Conversions between types. CAST is the matching `to…` function.

use std::str::FromStr;

use super::Parameter::{Real, Text, Whole};
use super::Typing::Custom;
use super::{Function, Resolved, fixed};
use crate::expr::node::{Call, Compiled, build_text};
use crate::value::{Column, Decimal, TimePattern, Type, Value, Zone};

macro_rules! conversion {
    ($ty:ident, $signature:literal, $help:literal) => {
        Function::named($signature, $help, Custom(|types| plain(types, Type::$ty)), |call| {
            compile(call, |value, zone| convert(value, Type::$ty, zone))
        })
    };
}

macro_rules! time_conversion {
    ($ty:ident, $signature:literal, $help:literal) => {
        Function::named($signature, $help, Custom(|types| time_types(types, Type::$ty)), |call| {
            to_time(call, Type::$ty)
        })
    };
}

pub const FUNCTIONS: &[Function] = &[
    conversion!(String, "tostring(x)", "The value's text"),
    conversion!(Int, "toint(x)", "To INT: a float truncates and saturates, and a LONG wraps"),
    conversion!(Long, "tolong(x)", "To LONG; a date or time gives its milliseconds"),
    conversion!(Float, "tofloat(x)", "To FLOAT"),
    conversion!(Double, "todouble(x)", "To DOUBLE"),
    conversion!(Boolean, "toboolean(x)", "Whether a whole part is not 0, or a string is not empty"),
    conversion!(Bytes, "tobytes(s)", "A string's UTF-8"),
    Function::named(
        "todecimal(x[, scale])",
        "To DECIMAL; with a scale, an integer's last digits become the places, and others round",
        Custom(decimal_types),
        |call| match call.args.len() {
            1 => compile(call, |value, zone| convert(value, Type::Decimal, zone)),
            _ => call.binary(|x, scale| with_scale(x, scale.as_long()?).map(Value::Decimal)),
        },
    ),
    time_conversion!(Date, "todate(x[, format])", "The DATE of text or of a TIMESTAMP"),
    time_conversion!(Time, "totime(x[, format])", "The TIME of text or of a TIMESTAMP"),
    time_conversion!(
        Timestamp,
        "totimestamp(x[, format])",
        "The TIMESTAMP of text, of a DATE, or of milliseconds since the epoch"
    ),
];

pub fn is_allowed(from: Type, to: Type) -> bool {
    match to {
        Type::Null => from == to,
        _ if from == Type::Null => true,
        Type::String => true,
        _ if to.is_nested() => {
            from.paired_parts(to).is_some_and(|mut all| all.all(|(a, b)| is_allowed(a.ty, b.ty)))
        }
        Type::Bytes => matches!(from, Type::String | Type::Bytes),
        _ if from.is_nested() || from == Type::Bytes => false,
        Type::Date | Type::Time => [to, Type::String, Type::Timestamp].contains(&from),
        Type::Timestamp => [to, Type::String, Type::Date, Type::Int, Type::Long].contains(&from),
        _ => true,
    }
}

/// Whether the types are nested alike, but where a part becomes a string.
pub(super) fn has_shape_of(from: Type, to: Type) -> bool {
    match from.paired_parts(to) {
        Some(mut pairs) => pairs.all(|(from, to)| has_shape_of(from.ty, to.ty)),
        None => from == Type::Null || !to.is_nested(),
    }
}

fn plain(types: &[Type], to: Type) -> Option<Resolved> {
    matches!(types, [from] if is_allowed(*from, to)).then(|| (types.to_vec(), to))
}

fn time_types(types: &[Type], to: Type) -> Option<Resolved> {
    plain(types, to).or_else(|| Some((fixed(&[Text, Text], 2, types)?, to)))
}

fn decimal_types(types: &[Type]) -> Option<Resolved> {
    let [from, scale] = *types else { return plain(types, Type::Decimal) };
    Real.take(from).or(Text.take(from))?;
    Some((vec![from, Whole.take(scale)?], Type::Decimal))
}

fn compile(
    call: Call,
    convert: impl Fn(&Value, &Zone) -> Option<Value> + Send + Sync + 'static,
) -> Compiled {
    let zone = call.zone.clone();
    call.unary(move |value| convert(value, &zone))
}

/// A cast to the nested type that is the call's result.
pub(super) fn to_nested(call: Call) -> Compiled {
    /// Whether the types differ only in their fields' names, or in a scale that is dropped.
    fn keeps_values(from: Type, to: Type) -> bool {
        let same = |(a, b): (&Column, &Column)| {
            keeps_values(a.ty, b.ty) && b.scale.is_none_or(|_| a.scale == b.scale)
        };
        [to, Type::Null].contains(&from) || from.paired_parts(to).is_some_and(|mut it| it.all(same))
    }
    match call.result {
        to if keeps_values(call.types[0], to) => Ok(call.args[0].clone()),
        to => compile(call, move |value, zone| convert(value, to, zone)),
    }
}

fn to_time(call: Call, ty: Type) -> Compiled {
    match call.args.len() {
        1 => compile(call, move |value, zone| convert(value, ty, zone)),
        _ => call.with_pattern(TimePattern::new, move |text, pattern, zone| {
            pattern.parse_start(text.as_str()?, ty, zone)
        }),
    }
}

/// `CAST(value AS to)`, where `None` is NULL.
#[inline(always)]
pub fn convert(value: &Value, to: Type, zone: &Zone) -> Option<Value> {
    match (value, to) {
        (Value::Int(n), Type::Long) => Some(Value::Long((*n).into())),
        (Value::Int(n), Type::Double) => Some(Value::Double((*n).into())),
        (Value::Long(n), Type::Double) => Some(Value::Double(*n as f64)),
        _ => convert_any(value, to, zone),
    }
}

fn convert_any(value: &Value, to: Type, zone: &Zone) -> Option<Value> {
    match (value, to) {
        (Value::Null, _) | (_, Type::Null) => None,
        (_, Type::Array(_) | Type::Map(_) | Type::Row(_)) => {
            let part = |(value, to): (&Value, &Column)| {
                convert(value, to.ty, zone).unwrap_or_default().scaled(to.scale)
            };
            let parts = value.parts()?.iter().zip(to.parts().iter().cycle());
            Some(value.with_parts(parts.map(part).collect()))
        }
        _ if value.ty() == to => Some(value.clone()),
        (Value::String(text), Type::Bytes) => Some(Value::Bytes(text.as_bytes().into())),
        (Value::Bytes(bytes), Type::String) => std::str::from_utf8(bytes).ok().map(Value::from),
        (Value::Array(_) | Value::Map(_) | Value::Row(_), Type::String) => build_text(|out| {
            with_bytes_as_text(value, zone).write_text(zone, out);
            Some(())
        }),
        (_, Type::String) => build_text(|out| {
            value.write_text(zone, out);
            Some(())
        }),
        (Value::Bytes(_) | Value::Array(_) | Value::Map(_) | Value::Row(_), _) => None,
        (Value::String(text), Type::Boolean) => Some(Value::Boolean(!text.is_empty())),
        (Value::String(text), Type::Date | Type::Time) => {
            convert_any(&Value::parse_temporal(text, zone)?, to, zone)
        }
        (Value::String(text), _) => Value::try_parse(text.as_bytes(), to, zone),
        (Value::Timestamp(instant), Type::Date) => {
            zone.day_of(*instant).try_into().ok().map(Value::Date)
        }
        (Value::Timestamp(instant), Type::Time) => {
            Some(Value::Time((zone.wall_time(*instant).millis / 1000 * 1000) as i32))
        }
        (Value::Time(_), Type::Timestamp) | (_, Type::Date | Type::Time) => None,
        (Value::Int(n) | Value::Time(n), _) => from_integer((*n).into(), to),
        (Value::Long(n) | Value::Timestamp(n), _) => from_integer(*n, to),
        (Value::Date(day), _) => from_integer(zone.start_of_day((*day).into()), to),
        (Value::Boolean(truth), _) => from_integer((*truth).into(), to),
        (_, Type::Decimal) => to_decimal(value).map(Value::Decimal),
        (Value::Float(x), _) => from_float((*x).into(), to),
        (Value::Double(x), _) => from_float(*x, to),
        (Value::Decimal(number), Type::Float) => to_float(number).map(Value::Float),
        (Value::Decimal(number), Type::Double) => to_float(number).map(Value::Double),
        (Value::Decimal(number), Type::Boolean) => {
            Some(Value::Boolean(number.abs() >= Decimal::from(1)))
        }
        (Value::Decimal(number), _) => from_integer(number.whole_part(), to),
    }
}

/// What to cast a value to before its text is written. Formats write BYTES in Base64, but in an
/// expression they are their UTF-8.
pub(super) fn as_text(ty: Type) -> Type {
    if ty.any(&|part| part == Type::Bytes) { Type::String } else { ty }
}

/// Only for printing, since a map's keys may no longer differ.
fn with_bytes_as_text(value: &Value, zone: &Zone) -> Value {
    let each = |parts: &[Value]| parts.iter().map(|it| with_bytes_as_text(it, zone)).collect();
    match value {
        Value::Bytes(_) => convert_any(value, Type::String, zone).unwrap_or_default(),
        Value::Array(parts) => Value::Array(each(parts)),
        Value::Map(parts) => Value::Map(each(parts)),
        Value::Row(parts) => Value::Row(each(parts)),
        _ => value.clone(),
    }
}

fn from_integer(n: i64, to: Type) -> Option<Value> {
    Some(match to {
        Type::Int => Value::Int(n as i32),
        Type::Long => Value::Long(n),
        Type::Float => Value::Float(n as f32),
        Type::Double => Value::Double(n as f64),
        Type::Decimal => Value::Decimal(n.into()),
        Type::Boolean => Value::Boolean(n != 0),
        Type::Timestamp => Value::Timestamp(n),
        _ => return None,
    })
}

fn from_float(x: f64, to: Type) -> Option<Value> {
    match to {
        Type::Int => Some(Value::Int(x as i32)),
        Type::Float => Some(Value::Float(x as f32)),
        Type::Double => Some(Value::Double(x)),
        _ => from_integer(x as i64, to),
    }
}

/// A number's or a string's digits, as they are printed. NaN and the infinities have none.
pub(super) fn to_decimal(value: &Value) -> Option<Decimal> {
    match value {
        Value::Decimal(number) => Some(number.clone()),
        Value::Int(n) => Some(i64::from(*n).into()),
        Value::Long(n) => Some((*n).into()),
        _ => value.to_text(&Zone::utc()).trim().parse().ok(),
    }
}

/// The nearest float. The standard library's reader rounds correctly, for both widths.
pub(super) fn to_float<F: FromStr>(number: &Decimal) -> Option<F> {
    number.to_string().parse().ok()
}

fn with_scale(value: &Value, scale: i64) -> Option<Decimal> {
    match *value {
        Value::Int(unscaled) => Decimal::bounded(Decimal::new(unscaled.into(), scale)),
        Value::Long(unscaled) => Decimal::bounded(Decimal::new(unscaled.into(), scale)),
        _ => Some(to_decimal(value)?.rounded(scale)),
    }
}
