//! How Debezium writes decimals and times in JSON, and databases their booleans and zero dates.
//!
//! An event's schema names each encoding. Without one, a number's size tells its unit, and a
//! column's declared scale stands in for the database's. What is only a guess gets a warning.

use std::cell::Cell;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

use super::Envelope;
use super::json::members;
use crate::format::fit::fit;
use crate::format::{Dialect, Input, overflow, position_by_name};
use crate::properties::Values;
use crate::value::calendar::{DAY_MILLIS, ISO_DAYS};
use crate::value::json::scanner::unquote;
use crate::value::json::{self, Scalars};
use crate::value::{Column, Decimal, Needed, Refinement, Type, UTC, Value, excerpt};

/// The units of time, as so many to a millisecond.
const UNITS: [(i64, &str); 3] =
    [(1, "milliseconds"), (1000, "microseconds"), (1_000_000, "nanoseconds")];

/// From 1980 to 2190, in milliseconds. No count is such a time in two units.
const USUAL: Range<i64> = 315_532_800_000..7_000_000_000_000;

/// In microseconds. MySQL's TIME may be nearly 839 hours, and PostgreSQL's may be 24.
const LONGEST_TIME: i64 = 839 * 3_600_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    /// Base64 of an integer, with this scale.
    Decimal(i64),
    Date,
    /// With its place in `UNITS`, as is the next.
    Time(usize),
    Timestamp(usize),
    /// The schema says that it is none of those.
    Plain,
}

impl Encoding {
    /// By the name of a type in Kafka Connect, but for decimals.
    pub fn named(name: &str) -> Option<Encoding> {
        let own = name.strip_prefix("io.debezium.time.");
        Some(match own.or(name.strip_prefix("org.apache.kafka.connect.data."))? {
            "Date" => Encoding::Date,
            "Time" => Encoding::Time(0),
            "MicroTime" => Encoding::Time(1),
            "NanoTime" => Encoding::Time(2),
            "Timestamp" => Encoding::Timestamp(0),
            "MicroTimestamp" => Encoding::Timestamp(1),
            "NanoTimestamp" => Encoding::Timestamp(2),
            _ => return None,
        })
    }

    /// Of a field, or of the elements of one that is an array. None for a structure.
    fn of(mut field: &Json) -> Option<Encoding> {
        while field["items"].is_object() {
            field = &field["items"];
        }
        match field["name"].as_str().unwrap_or_default() {
            "org.apache.kafka.connect.data.Decimal" => {
                let scale = &field["parameters"]["scale"];
                scale.as_i64().or_else(|| scale.as_str()?.parse().ok()).map(Encoding::Decimal)
            }
            _ if field["type"] == "struct" || field["type"] == "map" => None,
            name => Encoding::named(name).or(Some(Encoding::Plain)),
        }
    }
}

pub struct Encodings {
    columns: Vec<Option<Encoded>>,
    /// The JSON of the last event's schema.
    schema: String,
}

/// Reads one column.
struct Encoded {
    column: Column,
    dialect: Dialect,
    is_debezium: bool,
    named: Option<Encoding>,
    /// Whether decimals are in Base64, if `decimalHandlingMode` or an earlier value has said so.
    is_base64: Cell<Option<bool>>,
    /// The unit of an earlier value that left no doubt.
    unit: Cell<Option<usize>>,
    has_warned: Cell<bool>,
}

impl Encodings {
    pub fn new(
        envelope: Envelope,
        values: &Values,
        columns: Vec<Column>,
        dialect: Dialect,
    ) -> Encodings {
        let is_debezium = envelope == Envelope::Debezium;
        let mode = is_debezium.then(|| values.choice("decimalHandlingMode")).flatten();
        let may_be_encoded =
            |ty: Type| ty == Type::Boolean || ty.is_temporal() || is_debezium && ty.is_number();
        let encoded = |column: Column| {
            column.ty.any(&may_be_encoded).then(|| Encoded {
                column,
                dialect: dialect.clone(),
                is_debezium,
                named: None,
                is_base64: Cell::new(mode.map(|mode| mode == "precise")),
                unit: Cell::new(None),
                has_warned: Cell::new(false),
            })
        };
        Encodings { columns: columns.into_iter().map(encoded).collect(), schema: String::new() }
    }

    /// Goes by this event's schema, which is empty if it has none.
    pub fn follow(&mut self, schema: &str) {
        if self.schema == schema {
            return;
        }
        self.schema = schema.into();
        let fields = |schema: &Json| schema["fields"].as_array().cloned().unwrap_or_default();
        let envelope = fields(&serde_json::from_str(schema).unwrap_or_default());
        let row = envelope.iter().find(|it| it["field"] == "after" || it["field"] == "before");
        let row = row.map(fields).unwrap_or_default();
        let names = row.iter().map(|field| field["field"].as_str().unwrap_or_default());
        for encoded in self.columns.iter_mut().flatten() {
            let field = position_by_name(names.clone(), &encoded.column.name);
            encoded.named = field.and_then(|field| Encoding::of(&row[field]));
        }
    }

    /// A column's value, unless its JSON is to be read as any other.
    #[inline]
    pub fn read(&self, column: usize, text: &str) -> Option<Result<Value, String>> {
        let encoded = self.columns[column].as_ref().filter(|_| !matches!(text, "" | "null"))?;
        let column = &encoded.column;
        if column.ty.is_nested() {
            let read =
                overflow::in_column(column, || json::read(text, column, &Needed::Yes, encoded));
            return Some(read.map_err(|why| format!("column {why}")));
        }
        let read = match text.starts_with('"') {
            true => encoded.decode(&unquote(text), true, column),
            false => encoded.decode(text, false, column),
        };
        Some(read?.map_err(|why| format!("column `{}`: {why}", column.name)))
    }
}

impl Scalars for Encoded {
    fn read(&self, text: &str, is_quoted: bool, part: &Column) -> Result<Value, String> {
        let decoded = self.decode(text, is_quoted, part);
        decoded.unwrap_or_else(|| Scalars::read(&self.dialect, text, is_quoted, part))
    }

    fn write(&self, value: &Value, part: &Column, out: &mut Vec<u8>) {
        self.dialect.write(value, part, out);
    }
}

impl Encoded {
    #[inline]
    fn decode(&self, text: &str, is_quoted: bool, part: &Column) -> Option<Result<Value, String>> {
        let value = match part.ty {
            Type::Boolean if matches!(text, "0" | "1") => Ok(Value::Boolean(text == "1")),
            // MySQL's zero date, for which Debezium itself sends NULL.
            Type::Date | Type::Timestamp if text.starts_with("0000-00-00") => {
                return Some(Ok(Value::Null));
            }
            _ if !self.is_debezium => return None,
            ty if ty.is_number() && is_quoted => decimal(text, self.scale(text, part)?),
            ty if ty.is_number() && text.starts_with('{') => variable_scale_decimal(text),
            // A ZonedTime is always in UTC.
            Type::Time if is_quoted => {
                Value::parse_for(text.strip_suffix('Z')?.as_bytes(), part, &UTC)
            }
            ty if ty.is_temporal() && !is_quoted => self.time(text.parse().ok()?, part),
            _ => return None,
        };
        Some(value.and_then(|value| overflow::within(fit(value, part.ty, &UTC)?, part)))
    }

    /// The scale of a decimal in Base64, if that is what this string is.
    fn scale(&self, text: &str, part: &Column) -> Option<i64> {
        match self.named {
            Some(Encoding::Decimal(scale)) => return Some(scale),
            None if part.ty == Type::Decimal => {}
            _ => return None,
        }
        let scale = part.scale?;
        if self.is_base64.get().is_none()
            && text.parse::<Decimal>().is_err()
            && BASE64_STANDARD.decode(text).is_ok_and(|bytes| !bytes.is_empty())
        {
            self.is_base64.set(Some(true));
            self.warn(format!(
                "its decimals are in Base64, and the events have no schema to give their scale, so \
                 they are read with the column's own, {scale}. If that is the database's, say so \
                 with 'debezium-json.decimal-handling-mode' = 'precise'"
            ));
        }
        // No Base64 has a point.
        (self.is_base64.get()? && !text.contains('.')).then_some(scale.into())
    }

    fn time(&self, count: i64, part: &Column) -> Result<Value, String> {
        let encoding = match (self.named.filter(|it| *it != Encoding::Plain), part.ty) {
            (Some(named), _) => named,
            (None, Type::Time) => Encoding::Time(self.unit_of_time(count, part)),
            (None, Type::Date) if ISO_DAYS.contains(&count) => Encoding::Date,
            (None, _) => Encoding::Timestamp(self.unit_of_timestamp(count)),
        };
        let millis = |unit: usize| count.div_euclid(UNITS[unit].0);
        match encoding {
            Encoding::Date if ISO_DAYS.contains(&count) => Ok(Value::Date(count as i32)),
            Encoding::Time(unit) if (0..DAY_MILLIS).contains(&millis(unit)) => {
                Ok(Value::Time(millis(unit) as i32))
            }
            Encoding::Timestamp(unit) => Ok(Value::Timestamp(millis(unit))),
            _ => Err(format!("{count} is out of range for a {}", part.ty)),
        }
    }

    fn unit_of_timestamp(&self, count: i64) -> usize {
        if let Some(unit) = UNITS.iter().position(|(per, _)| USUAL.contains(&(count / per))) {
            self.unit.set(Some(unit));
        }
        // Years up to 2286, or else the last day of 9999, which stands for never.
        let is_likely = |millis: i64| {
            millis.unsigned_abs() < 10_000_000_000_000 || millis / DAY_MILLIS == 2_932_896
        };
        self.unit.get().unwrap_or_else(|| self.guess(count, is_likely))
    }

    fn unit_of_time(&self, count: i64, part: &Column) -> usize {
        let is_fine = matches!(part.refinement, Some(Refinement::Time(4..)));
        let least = self.unit.get().unwrap_or(is_fine.into());
        // A day has too few milliseconds for a larger count.
        let fits = UNITS.iter().position(|(per, _)| count / per < DAY_MILLIS).unwrap_or(least);
        if fits == 0 && least == 0 {
            return self.guess(count, |_| true);
        }
        // One time that is out of range must not make nanoseconds of all that follow.
        let is_finest = matches!(part.refinement, Some(Refinement::Time(7..)));
        if fits == 2 && least < 2 && !is_finest && count < LONGEST_TIME {
            return 1;
        }
        self.unit.set(Some(fits.max(least)));
        fits.max(least)
    }

    fn guess(&self, count: i64, is_likely: impl Fn(i64) -> bool) -> usize {
        let unit = UNITS.iter().position(|(per, _)| is_likely(count / per)).unwrap_or(0);
        if count != 0 && !self.has_warned.replace(true) {
            self.warn(format!(
                "the events have no schema to give the unit of {count}, which is taken for {}. To \
                 be sure, have Kafka Connect write schemas (value.converter.schemas.enable)",
                UNITS[unit].1
            ));
        }
        unit
    }

    fn warn(&self, message: String) {
        let name = &self.column.name;
        Input::current().warn_once(name, || format!("column `{name}`: {message}"));
    }
}

fn decimal(base64: &str, scale: i64) -> Result<Value, String> {
    let bytes = BASE64_STANDARD.decode(base64).ok().filter(|bytes| !bytes.is_empty());
    let misfit = || format!("{} is not a decimal in Base64", excerpt(base64.as_bytes()));
    Decimal::from_unscaled(&bytes.ok_or_else(misfit)?, scale).map(Value::Decimal)
}

/// Of a NUMERIC that declares no scale: `{"scale": 2, "value": "BOI="}`.
fn variable_scale_decimal(object: &str) -> Result<Value, String> {
    match members(object, ["scale", "value"])? {
        [scale, value]
            if let (Ok(scale), true) = (scale.parse::<i32>(), value.starts_with('"')) =>
        {
            decimal(&unquote(value), scale.into())
        }
        _ => Err(format!("{} is not a number", excerpt(object.as_bytes()))),
    }
}
