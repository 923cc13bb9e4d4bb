//! One column's text: how a SerDe's properties spell numbers, times, booleans and NULL.

mod elements;
mod marks;
mod nested;

use std::cell::Cell;
use std::rc::Rc;

use anyhow::{Error, Result};
use bigdecimal::ToPrimitive;

use super::json::style::NullKeys;
use super::style::Style;
use super::{Input, hints, overflow};
use crate::properties::Values;
use crate::value::calendar::ISO_DAYS;
use crate::value::json::{self, Scalars};
use crate::value::{
    Allowance, Column, Decimal, Instants, Needed, Surroundings, TimePattern, Type, Value, Zone,
    digits, excerpt, parse_instants, parse_long,
};

/// Where a stream's text departs from the standard text of each type.
#[derive(Clone)]
pub struct Dialect {
    pub zone: Zone,
    /// The application's zone.
    home: Zone,
    input: Rc<Input>,
    timestamp: Option<TimePattern>,
    date: Option<TimePattern>,
    decimal_mark: Option<char>,
    /// The script says that a point starts a fraction, so `3.000` cannot be three thousand.
    names_point: bool,
    grouping_mark: Option<char>,
    null: Option<String>,
    /// The words for false and true.
    booleans: [Option<String>; 2],
    warned_of_boolean: Cell<bool>,
    /// The SerDe has `decimalMark` and the properties that go with it.
    is_bare_text: bool,
    has_null_value: bool,
    pub(super) style: Style,
    /// A STRING or BYTES with no text is empty, and not NULL.
    keeps_empty: bool,
    /// A DECIMAL is written without the zeros at its end.
    pub(super) shortens_decimals: bool,
    pub(super) null_on_error: bool,
    pub(super) omits_nulls: bool,
    null_keys: NullKeys,
    /// `elementSeparator`.
    elements: Option<String>,
}

impl Dialect {
    /// `zone` is the application's, which `timezoneForTimestamp` overrides.
    pub fn new(values: &Values, zone: &Zone) -> Result<Dialect> {
        let text = |key| values.has(key).then(|| values.text(key)).flatten();
        let pattern = |key| text(key).map(TimePattern::new).transpose().map_err(Error::msg);
        let mark = |key| text(key).and_then(|mark| mark.chars().next());
        let own_zone = text("timezoneForTimestamp").map(Zone::named).transpose();
        let (flag, style) = (|key| values.has(key) && values.flag(key), Style::of(values));
        let is_flinks_csv = style.is_flink() && values.has("elementSeparator");
        Ok(Dialect {
            style,
            keeps_empty: is_flinks_csv && !flag("emptyIsNull") && text("nullValue") != Some(""),
            shortens_decimals: style.is_flink() && !flag("plainDecimals"),
            null_on_error: flag("nullOnError"),
            omits_nulls: flag("omitNulls"),
            null_keys: NullKeys::of(values),
            elements: text("elementSeparator").or(is_flinks_csv.then_some(";")).map(String::from),
            zone: own_zone.map_err(Error::msg)?.unwrap_or_else(|| zone.clone()),
            home: zone.clone(),
            input: Input::current(),
            timestamp: pattern("timestampFormat")?,
            date: pattern("dateFormat")?,
            decimal_mark: mark("decimalMark").filter(|mark| *mark != '.'),
            names_point: mark("decimalMark") == Some('.'),
            grouping_mark: mark("groupingMark"),
            null: text("nullValue").filter(|null| !null.is_empty()).map(String::from),
            booleans: ["falseValue", "trueValue"].map(|key| text(key).map(String::from)),
            warned_of_boolean: Cell::new(false),
            has_null_value: values.has("nullValue"),
            is_bare_text: values.has("decimalMark"),
        })
    }

    pub(super) fn pattern(&self, ty: Type) -> Option<&TimePattern> {
        match ty {
            Type::Timestamp => self.timestamp.as_ref(),
            Type::Date => self.date.as_ref(),
            _ => None,
        }
    }

    /// Whether bare digits in a column of this type are that number, or those milliseconds.
    pub(super) fn reads_digits(&self, ty: Type) -> bool {
        let is_null = |null: &String| null.bytes().all(|byte| byte.is_ascii_digit());
        matches!(ty, Type::Int | Type::Long | Type::Timestamp)
            && self.pattern(ty).is_none()
            && !self.null.as_ref().is_some_and(is_null)
    }

    /// Whether any text that is a TIMESTAMP by the standard is that one in a column of this type.
    pub(super) fn reads_standard_time(&self, ty: Type) -> bool {
        let is_time = |null: &String| parse_instants(null.as_bytes(), &self.zone).is_some();
        ty == Type::Timestamp
            && self.timestamp.is_none()
            && !self.null.as_ref().is_some_and(is_time)
    }

    pub(super) fn has_null(&self) -> bool {
        self.null.is_some()
    }

    pub(super) fn has_object_for_null(&self) -> bool {
        self.null.as_ref().is_some_and(|null| null.starts_with('{'))
    }

    pub(super) fn has_decimal_mark(&self) -> bool {
        self.decimal_mark.is_some()
    }

    /// Whether the text is `nullValue`.
    #[inline]
    pub(super) fn is_null(&self, text: &[u8]) -> bool {
        self.null.as_ref().is_some_and(|null| null.as_bytes() == text)
    }

    /// Reads a field. The error names the column and, where it can, the property that would help.
    #[inline]
    pub fn read(&self, text: &[u8], column: &Column) -> Result<Value, String> {
        let text = if column.ty == Type::String { text } else { text.trim_ascii() };
        if self.is_null(text) {
            return Ok(Value::Null);
        }
        self.read_literal(text, column)
    }

    /// As `read`, for text that is known not to be `nullValue`.
    #[inline]
    pub(super) fn read_literal(&self, text: &[u8], column: &Column) -> Result<Value, String> {
        let ty = column.ty;
        if ty.is_nested() {
            return self.read_nested(text, column, &Needed::Yes, &Allowance::default());
        }
        self.read_scalar(text, column).map_err(|why| self.explain(&why, text, column))
    }

    /// A nested value is JSON, in whatever format it stands.
    pub(super) fn read_nested(
        &self,
        text: &[u8],
        column: &Column,
        needed: &Needed,
        allowance: &Allowance,
    ) -> Result<Value, String> {
        if let Some(separator) = self.element_separator(column.ty) {
            let text = hints::utf8(text)?;
            return overflow::in_column(column, || self.read_elements(text, separator, column));
        }
        let text = text.trim_ascii();
        if text.is_empty() || self.is_null(text) {
            return Ok(Value::Null);
        }
        let text = hints::utf8(text)?;
        overflow::in_column(column, || json::read_within(text, column, needed, self, allowance))
            .map_err(|why| format!("column {why}"))
    }

    #[inline]
    fn read_scalar(&self, text: &[u8], column: &Column) -> Result<Value, String> {
        let ty = column.ty;
        let value = if let Some(pattern) = self.pattern(ty) {
            pattern.parse(text, ty, self.surroundings(column))
        } else if ty.is_number() && (self.decimal_mark.is_some() || self.grouping_mark.is_some()) {
            self.read_marked_number(text, ty)
        } else if ty == Type::Boolean {
            Ok(self.read_boolean(text, column))
        } else if text.is_empty() && self.keeps_empty && matches!(ty, Type::String | Type::Bytes) {
            Ok(if ty == Type::String { "".into() } else { Value::Bytes([].into()) })
        } else {
            Value::parse_for(text, column, &self.zone)
                .or_else(|why| self.read_whole(text, ty, self.names_point).ok_or(why))
        };
        overflow::within(value?, column)
    }

    /// What a value that cannot be read comes to: with `nullOnError` NULL, and else the error.
    #[cold]
    pub(super) fn forgive(&self, column: &Column, why: String) -> Result<Value, String> {
        if !self.null_on_error {
            return Err(why);
        }
        let subject = format!("an error in `{}`", column.name);
        self.input.warn_once(&subject, || format!("{why}; such values are read as NULL"));
        Ok(Value::Null)
    }

    /// As `read` for a TIMESTAMP, with both instants of a local time that the clocks repeat.
    #[inline]
    pub(super) fn read_instants(
        &self,
        text: &[u8],
        column: &Column,
    ) -> Result<Option<Instants>, String> {
        let text = text.trim_ascii();
        if text.is_empty() || self.is_null(text) {
            return Ok(None);
        }
        match &self.timestamp {
            Some(pattern) => (pattern.parse_instants(text, self.surroundings(column)).map(Some))
                .map_err(|why| self.explain(&why, text, column)),
            None => match parse_long(text)
                .map(Instants::from)
                .or_else(|| parse_instants(text, column.zone(&self.zone)))
            {
                None => Ok(self.read_literal(text, column)?.millis().map(Instants::from)),
                usual => Ok(usual),
            },
        }
    }

    /// Whether a time's text is a count of some unit.
    pub(super) fn is_count(&self, text: &[u8], ty: Type) -> bool {
        self.pattern(ty).is_none_or(|pattern| pattern.is_epoch() || !pattern.is_numeric())
            && std::str::from_utf8(text.trim_ascii()).is_ok_and(|text| text.parse::<f64>().is_ok())
    }

    fn surroundings(&self, column: &Column) -> Surroundings<'_> {
        Surroundings {
            zone: column.zone(&self.zone),
            home: &self.home,
            clock: self.input.clock.get(),
        }
    }

    /// Reads `3.0` or `1e5` as a whole number, as pandas and R write them. It leaves out `3.000`,
    /// unless the point is sure not to group thousands, and Excel's `1.23457E+15`, which has lost
    /// its last digits.
    fn read_whole(&self, text: &[u8], ty: Type, is_point_sure: bool) -> Option<Value> {
        let text = std::str::from_utf8(text)
            .ok()
            .filter(|_| matches!(ty, Type::Int | Type::Long | Type::Timestamp))?;
        let number = whole_number(text)?;
        let may_be_grouped = text.ends_with(".000") && (1..1000).contains(&number.unsigned_abs());
        let is_rounded = text.split_once("E+").is_some_and(|(digits, power)| {
            let places = digits.split_once('.').map_or(0, |(_, places)| places.len());
            power.parse().is_ok_and(|power: usize| power >= 11 && places < power)
        });
        if may_be_grouped && !is_point_sure || is_rounded {
            return None;
        }
        Value::try_parse(number.to_string().as_bytes(), ty, &self.zone)
    }

    /// Reads a JSON number that its column does not take as text. JSON has one kind of number, so
    /// `10.000` and `1E+15` are whole ones too. A time counts from 1970, unless its pattern is for
    /// numbers.
    pub(super) fn read_json_number(&self, json: &str, column: &Column) -> Option<Value> {
        let is_cut = self.style.is_flink() && column.ty.is_number();
        let cut = || json.parse::<Decimal>().ok().filter(|_| is_cut)?.to_big().to_i64();
        let number = json.parse().ok().or_else(|| whole_number(json)).or_else(cut)?;
        match column.ty {
            ty if self.pattern(ty).is_some_and(TimePattern::is_numeric) => {
                self.read_scalar(number.to_string().as_bytes(), column).ok()
            }
            Type::Int => Value::Int(number.try_into().ok()?).within(column).ok(),
            Type::Long => Some(Value::Long(number)),
            Type::Timestamp => Some(Value::Timestamp(number)),
            Type::Date => ISO_DAYS.contains(&number).then_some(Value::Date(number as i32)),
            _ => None,
        }
    }

    #[cold]
    fn explain(&self, why: &str, text: &[u8], column: &Column) -> String {
        format!("column `{}`: {why}{}", column.name, self.hint(text, column.ty))
    }

    fn hint(&self, text: &[u8], ty: Type) -> String {
        let has_pattern = self.pattern(ty).is_some();
        let field = hints::Field {
            ty,
            is_bare_text: self.is_bare_text,
            has_null_value: self.has_null_value,
            has_pattern,
        };
        hints::for_field(text, field).to_string()
    }

    fn read_boolean(&self, text: &[u8], column: &Column) -> Value {
        let is = |word: &str| text.eq_ignore_ascii_case(word.as_bytes());
        let own = self.booleans.iter().position(|word| word.as_deref().is_some_and(is));
        let truth = own.or_else(|| ["false", "true"].into_iter().position(is));
        let is_false = self.style.is_flink() && (self.keeps_empty || !text.is_empty());
        if truth.is_none()
            && (is_false || !text.is_empty())
            && !self.warned_of_boolean.replace(true)
        {
            let reading = match is_false {
                true => "FALSE, as in Flink",
                false => "NULL; `trueValue` and `falseValue` name other words",
            };
            let (name, text) = (&column.name, excerpt(text));
            log::warn!(
                "column `{name}`: {text} is neither true nor false, so it is read as {reading}"
            );
        }
        truth.or(is_false.then_some(0)).map_or(Value::Null, |truth| Value::Boolean(truth == 1))
    }

    #[inline]
    pub(super) fn write_json(
        &self,
        value: &Value,
        column: &Column,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        if value.parts().is_some() && json::check_keys(value).is_err() {
            let value = self.null_keys.mend(value);
            json::check_keys(&value).map_err(|why| format!("column `{}`: {why}", column.name))?;
            json::write_part(&value, column, self, out);
        } else {
            json::write_part(value, column, self, out);
        }
        Ok(())
    }

    /// Appends a value's text.
    #[inline]
    pub fn write(&self, value: &Value, column: &Column, out: &mut Vec<u8>) {
        let start = out.len();
        match (value, &self.null) {
            (Value::Long(number), _) => digits::write(*number, out),
            (Value::Int(_) | Value::String(_), _) => value.write_text(&self.zone, out),
            (Value::Null, Some(null)) => out.extend(null.bytes()),
            (Value::Boolean(truth), _) if let Some(word) = &self.booleans[usize::from(*truth)] => {
                out.extend(word.bytes())
            }
            _ if let Some(pattern) = self.pattern(value.ty()) => {
                pattern.write(value, column.zone(&self.zone), out)
            }
            _ => {
                match value {
                    Value::Decimal(number) => self.write_decimal(number, column, out),
                    _ => self.style.write(value, column, &self.zone, out),
                }
                if let Some(mark) = self.decimal_mark.filter(|_| value.ty().is_number())
                    && let Some(point) = memchr::memchr(b'.', &out[start..])
                {
                    out.splice(
                        start + point..=start + point,
                        mark.encode_utf8(&mut [0; 4]).bytes(),
                    );
                }
            }
        }
    }
}

/// The integer that a number is, however it is spelled.
fn whole_number(text: &str) -> Option<i64> {
    let decimal = text.parse::<Decimal>().ok().filter(|decimal| decimal.is_integer())?;
    decimal.to_big().to_i64()
}
