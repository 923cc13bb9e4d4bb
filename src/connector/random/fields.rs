//! `style = "flink"`: each column's values as Flink's `datagen` makes them, by `fields.NAME.…`.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::format::fit::fit_column;
use crate::properties::{Values, nearest, parse_duration};
use crate::value::calendar::WallTime;
use crate::value::{Column, Decimal, Refinement, Type, UTC, Value, Zone};

pub const PREFIX: &str = "fields.";
const TEXT_LENGTH: usize = 100;
const ELEMENTS: usize = 3;
/// How many characters, bytes and elements a row may have, at all its levels together.
const MOST_PARTS: usize = 1 << 24;

/// The key of the property at fault, and what is wrong with it.
type Fault = (String, String);

pub struct Generator {
    column: Column,
    null_rate: f64,
    kind: Kind,
}

enum Kind {
    Sequence {
        start: i64,
        end: i64,
    },
    Boolean,
    /// A DECIMAL's bounds are unscaled.
    Exact(i128, i128),
    Real(f64, f64),
    /// A STRING or BYTES.
    Text {
        shortest: usize,
        longest: usize,
    },
    /// A date or time, up to so many milliseconds before now.
    Clock(i64),
    /// Its parts, so many times over.
    Nested(Vec<Generator>, usize),
}

/// The `fields.` properties, by their lower-case keys.
struct Options<'a> {
    left: BTreeMap<String, (&'a str, &'a str)>,
    /// The keys that have been asked for.
    known: Vec<String>,
}

impl Options<'_> {
    fn take<T>(
        &mut self,
        path: &str,
        name: &str,
        what: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Fault> {
        let wanted = self.known.push_mut(format!("{path}.{name}"));
        let Some((key, value)) = self.left.remove(&wanted.to_lowercase()) else { return Ok(None) };
        parse(value.trim()).map(Some).ok_or_else(|| fault(key, &format!("must be {what}")))
    }
}

fn fault(key: &str, why: &str) -> Fault {
    (format!("{PREFIX}{key}"), format!("`{PREFIX}{key}` {why}"))
}

pub fn generators(values: Values, columns: &[Column]) -> Result<Vec<Generator>, Fault> {
    let left = values.family(PREFIX).map(|(key, value)| (key.to_lowercase(), (key, value)));
    let mut options = Options { left: left.collect(), known: Vec::new() };
    let all = columns.iter().map(|column| Generator::new(column, &column.name, &mut options));
    let all = all.collect::<Result<Vec<_>, _>>()?;
    if let Some((key, _)) = options.left.into_values().next() {
        let meant = nearest(key, &Vec::from_iter(options.known.iter().map(String::as_str)));
        let hint =
            meant.map_or(String::new(), |meant| format!("; did you mean `{PREFIX}{meant}`?"));
        return Err(fault(key, &format!("fits no column of that name, type and kind{hint}")));
    } else if all.iter().map(Generator::size).fold(0, usize::saturating_add) > MOST_PARTS {
        return Err((
            String::new(),
            format!("a row would have more than {MOST_PARTS} characters and elements"),
        ));
    }
    Ok(all)
}

impl Generator {
    fn new(column: &Column, path: &str, options: &mut Options) -> Result<Generator, Fault> {
        let kind = |kind: &str| {
            ["random", "sequence"].into_iter().find(|it| it.eq_ignore_ascii_case(kind))
        };
        if options.take(path, "kind", "random or sequence", kind)? == Some("sequence") {
            return Ok(Generator {
                column: column.clone(),
                null_rate: 0.0,
                kind: sequence(column, path, options)?,
            });
        }
        let rate = |rate: &str| rate.parse().ok().filter(|rate| (0.0..=1.0).contains(rate));
        let null_rate = options.take(path, "null-rate", "from 0 to 1", rate)?.unwrap_or(0.0);
        let kind = match column.ty {
            Type::Null | Type::Boolean => Kind::Boolean,
            Type::Int | Type::Long | Type::Decimal => exact(column, path, options)?,
            Type::Float | Type::Double => real(column, path, options)?,
            Type::String | Type::Bytes => text(column, path, options)?,
            Type::Date | Type::Time => Kind::Clock(0),
            Type::Timestamp => {
                let past = options.take(
                    path,
                    "max-past",
                    "a duration, such as '5 min'",
                    parse_duration,
                )?;
                Kind::Clock(past.map_or(0, |past| past.as_millis() as i64))
            }
            Type::Array(_) | Type::Map(_) | Type::Row(_) => {
                let count = match column.ty {
                    Type::Row(_) => 1,
                    _ => options
                        .take(path, "length", "a whole number", |it| it.parse().ok())?
                        .unwrap_or(ELEMENTS),
                };
                let is_multiset = column.refinement == Some(Refinement::Multiset);
                let part = |(index, part): (usize, &Column)| match index {
                    0 if is_multiset => Generator::new(part, &format!("{path}.element"), options),
                    _ if is_multiset => Ok(Generator {
                        column: part.clone(),
                        null_rate: 0.0,
                        kind: Kind::Exact(1, 10),
                    }),
                    _ => Generator::new(part, &format!("{path}.{}", part.name), options),
                };
                Kind::Nested(
                    column.ty.parts().iter().enumerate().map(part).collect::<Result<_, _>>()?,
                    count,
                )
            }
        };
        Ok(Generator { column: column.clone(), null_rate, kind })
    }

    fn size(&self) -> usize {
        match &self.kind {
            Kind::Text { longest, .. } => *longest,
            Kind::Nested(parts, count) => parts
                .iter()
                .map(Generator::size)
                .fold(0, usize::saturating_add)
                .saturating_mul(*count),
            _ => 1,
        }
    }

    /// How many rows it has values for.
    pub fn rows(&self) -> u64 {
        match &self.kind {
            Kind::Sequence { start, end } => end.abs_diff(*start).saturating_add(1),
            Kind::Nested(parts, _) => parts.iter().map(Generator::rows).min().unwrap_or(u64::MAX),
            _ => u64::MAX,
        }
    }

    /// Its value in the row of this number, which is below `rows`.
    pub fn value(&self, number: u64, now: i64, zone: &Zone, random: &mut Rng) -> Value {
        let Generator { column, null_rate, kind } = self;
        if *null_rate > 0.0 && random.f64() < *null_rate {
            return Value::Null;
        }
        match (kind, column.ty) {
            (Kind::Sequence { start, .. }, _) => {
                nth(start.wrapping_add_unsigned(number), column).unwrap_or(Value::Null)
            }
            (_, Type::Null) => Value::Null,
            (Kind::Boolean, _) => Value::Boolean(random.bool()),
            (Kind::Exact(least, most), Type::Int) => {
                Value::Int(random.i32(*least as i32..=*most as i32))
            }
            (Kind::Exact(least, most), Type::Long) => {
                Value::Long(random.i64(*least as i64..=*most as i64))
            }
            (Kind::Exact(least, most), _) => {
                Value::Decimal(Decimal::new(random.i128(least..=most), digits(column).1.into()))
            }
            (Kind::Real(least, most), ty) => {
                let share = random.f64();
                let real = (least * (1.0 - share) + most * share).clamp(*least, *most);
                if ty == Type::Float { Value::Float(real as f32) } else { Value::Double(real) }
            }
            (Kind::Text { shortest, longest }, ty) => {
                let places = 0..random.usize(shortest..=longest);
                match ty {
                    Type::Bytes => Value::Bytes(places.map(|_| random.u8(..)).collect()),
                    _ => Value::String(places.map(|_| random.digit(16)).collect()),
                }
            }
            (Kind::Clock(past), ty) => {
                let instant = now - random.i64(0..=*past);
                let wall @ WallTime { days, millis } = zone.wall_time(instant);
                match ty {
                    Type::Date => Value::Date(days as i32),
                    Type::Time => Value::Time((millis - millis % 1000) as i32),
                    _ => Value::Timestamp(
                        wall.instant(0).filter(|_| column.is_wall_clock()).unwrap_or(instant),
                    ),
                }
            }
            (Kind::Nested(parts, count), ty) => {
                let all = parts.iter().cycle().take(count * parts.len());
                let values = Vec::from_iter(all.map(|part| part.value(number, now, zone, random)));
                match ty {
                    Type::Array(_) => Value::array(values),
                    Type::Row(_) => Value::row(values),
                    _ => Value::map(
                        values.as_chunks().0.iter().cloned().map(|[key, value]| (key, value)),
                    ),
                }
            }
        }
    }
}

/// A number of a sequence, if the column holds it.
fn nth(number: i64, column: &Column) -> Option<Value> {
    match column.ty {
        Type::Int => Value::Int(number.try_into().ok()?).within(column).ok(),
        Type::Bytes => Some(Value::Bytes(number.to_be_bytes().into())),
        Type::Boolean | Type::Timestamp => None,
        _ => fit_column(Value::Long(number), column, &UTC).ok().filter(|value| !value.is_null()),
    }
}

fn sequence(column: &Column, path: &str, options: &mut Options) -> Result<Kind, Fault> {
    if nth(0, column).is_none() {
        return Err(fault(
            &format!("{path}.kind"),
            &format!("cannot be sequence for {}", column.sql()),
        ));
    }
    let what = format!("a whole number that fits {}", column.sql());
    let mut bound = |name: &str| {
        let parse = |text: &str| text.parse().ok().filter(|number| nth(*number, column).is_some());
        let missing = || {
            fault(
                &format!("{path}.kind"),
                &format!("is sequence, which needs `{PREFIX}{path}.{name}`"),
            )
        };
        options.take(path, name, &what, parse)?.ok_or_else(missing)
    };
    let (start, end) = (bound("start")?, bound("end")?);
    (start <= end)
        .then_some(Kind::Sequence { start, end })
        .ok_or_else(|| fault(&format!("{path}.end"), "is before the start"))
}

/// The precision and scale of a DECIMAL.
fn digits(column: &Column) -> (u32, u32) {
    let scale = column.scale.unwrap_or(0).min(38);
    (column.digits().map_or(38, |(precision, _)| precision.min(38)), scale)
}

fn exact(column: &Column, path: &str, options: &mut Options) -> Result<Kind, Fault> {
    let (precision, scale) = digits(column);
    let (least, most) = match (column.ty, column.refinement) {
        (Type::Decimal, _) => (1 - 10_i128.pow(precision), 10_i128.pow(precision) - 1),
        (_, Some(Refinement::TinyInt)) => (i8::MIN.into(), i8::MAX.into()),
        (_, Some(Refinement::SmallInt)) => (i16::MIN.into(), i16::MAX.into()),
        (Type::Int, _) => (i32::MIN.into(), i32::MAX.into()),
        _ => (i64::MIN.into(), i64::MAX.into()),
    };
    let parse = |text: &str| {
        let number = text
            .parse::<Decimal>()
            .ok()
            .filter(|it| column.ty == Type::Decimal || it.is_integer())?;
        let unscaled = number.rounded(scale.into()).to_128().map(|it| it.unscaled);
        // Flink takes a DECIMAL's bound that is beyond its precision.
        unscaled
            .map(|it| if column.ty == Type::Decimal { it.clamp(least, most) } else { it })
            .filter(|it| (least..=most).contains(it))
    };
    let what = format!("a number that fits {}", column.sql());
    let (min, max) =
        (options.take(path, "min", &what, parse)?, options.take(path, "max", &what, parse)?);
    let max = max.unwrap_or(most);
    let min = min.unwrap_or(if column.ty == Type::Decimal && max >= 0 { 0 } else { least });
    (min <= max).then_some(Kind::Exact(min, max)).ok_or_else(|| reversed(path))
}

fn real(column: &Column, path: &str, options: &mut Options) -> Result<Kind, Fault> {
    let most = if column.ty == Type::Float { f32::MAX.into() } else { f64::MAX };
    let parse = |text: &str| text.parse().ok().filter(|number: &f64| number.abs() <= most);
    let what = format!("a number that fits {}", column.ty);
    let (min, max) =
        (options.take(path, "min", &what, parse)?, options.take(path, "max", &what, parse)?);
    let max = max.unwrap_or(most);
    let min = min.unwrap_or(if max >= 0.0 { 0.0 } else { -most });
    (min <= max).then_some(Kind::Real(min, max)).ok_or_else(|| reversed(path))
}

fn reversed(path: &str) -> Fault {
    fault(&format!("{path}.min"), "is above the maximum")
}

fn text(column: &Column, path: &str, options: &mut Options) -> Result<Kind, Fault> {
    let declared = column.length().map(|(length, _)| length as usize);
    let what = declared
        .map_or("a whole number".into(), |most| format!("at most the type's length, {most}"));
    let parse =
        |text: &str| text.parse().ok().filter(|length| declared.is_none_or(|most| *length <= most));
    let longest = options.take(path, "length", &what, parse)?.or(declared).unwrap_or(TEXT_LENGTH);
    let varies =
        options.take(path, "var-len", "true or false", |it| it.to_lowercase().parse().ok())?;
    Ok(Kind::Text {
        shortest: if varies == Some(true) { longest.min(1) } else { longest },
        longest,
    })
}
