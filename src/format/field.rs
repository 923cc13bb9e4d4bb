//! One column's text: how a SerDe's properties spell numbers, times, booleans and NULL.

use std::cell::Cell;

use anyhow::{Error, Result};

use super::hints;
use crate::properties::Values;
use crate::value::{Column, TimePattern, Type, Value, Zone, digits, excerpt};

/// Where a stream's text departs from the standard text of each type.
#[derive(Clone)]
pub struct Dialect {
    pub zone: Zone,
    timestamp: Option<TimePattern>,
    date: Option<TimePattern>,
    decimal_mark: Option<char>,
    grouping_mark: Option<char>,
    null: Option<String>,
    /// The words for false and true.
    booleans: [Option<String>; 2],
    warned_of_boolean: Cell<bool>,
    /// The SerDe has `nullValue` and the properties that go with it.
    is_bare_text: bool,
}

impl Dialect {
    /// `zone` is the application's, which `timezoneForTimestamp` overrides.
    pub fn new(values: &Values, zone: &Zone) -> Result<Dialect> {
        let text = |key| values.has(key).then(|| values.text(key)).flatten();
        let pattern = |key| text(key).map(TimePattern::new).transpose().map_err(Error::msg);
        let mark = |key| text(key).and_then(|mark| mark.chars().next());
        let own_zone = text("timezoneForTimestamp").map(Zone::named).transpose();
        Ok(Dialect {
            zone: own_zone.map_err(Error::msg)?.unwrap_or_else(|| zone.clone()),
            timestamp: pattern("timestampFormat")?,
            date: pattern("dateFormat")?,
            decimal_mark: mark("decimalMark").filter(|mark| *mark != '.'),
            grouping_mark: mark("groupingMark"),
            null: text("nullValue").filter(|null| !null.is_empty()).map(String::from),
            booleans: ["falseValue", "trueValue"].map(|key| text(key).map(String::from)),
            warned_of_boolean: Cell::new(false),
            is_bare_text: values.has("nullValue"),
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

    pub(super) fn has_null(&self) -> bool {
        self.null.is_some()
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
        let value = if let Some(pattern) = self.pattern(ty) {
            pattern.parse(&String::from_utf8_lossy(text), ty, &self.zone)
        } else if ty.is_number() && (self.decimal_mark.is_some() || self.grouping_mark.is_some()) {
            self.read_marked_number(text, ty)
        } else if ty == Type::Boolean {
            Ok(self.read_boolean(text, column))
        } else {
            Value::parse(text, ty, &self.zone)
        };
        value.map(|value| scaled(value, column)).map_err(|why| self.explain(&why, text, column))
    }

    #[cold]
    fn explain(&self, why: &str, text: &[u8], column: &Column) -> String {
        let (ty, has_pattern) = (column.ty, self.pattern(column.ty).is_some());
        let field = hints::Field { ty, is_bare_text: self.is_bare_text, has_pattern };
        format!("column `{}`: {why}{}", column.name, hints::for_field(text, field))
    }

    fn read_boolean(&self, text: &[u8], column: &Column) -> Value {
        let is = |word: &str| text.eq_ignore_ascii_case(word.as_bytes());
        let own = self.booleans.iter().position(|word| word.as_deref().is_some_and(is));
        let truth = own.or_else(|| ["false", "true"].into_iter().position(is));
        if truth.is_none() && !text.is_empty() && !self.warned_of_boolean.replace(true) {
            log::warn!(
                "column `{}`: {} is neither true nor false, so it is read as NULL; \
                 `trueValue` and `falseValue` name other words",
                column.name,
                excerpt(text)
            );
        }
        truth.map_or(Value::Null, |truth| Value::Boolean(truth == 1))
    }

    fn read_marked_number(&self, text: &[u8], ty: Type) -> Result<Value, String> {
        let point = self.decimal_mark.unwrap_or('.');
        let misfit = || {
            let grouping = self.grouping_mark.map(|mark| format!(" and groupingMark \"{mark}\""));
            let grouping = grouping.unwrap_or_default();
            format!("{} is no {ty} with decimalMark \"{point}\"{grouping}", excerpt(text))
        };
        let text = std::str::from_utf8(text).map_err(|_| misfit())?;
        let (whole, fraction) = text.split_once(point).map_or((text, None), |(a, b)| (a, Some(b)));
        let is_mark = |c: char| {
            // Spreadsheets group with spaces that do not break.
            self.grouping_mark.is_some_and(|mark| c == mark || mark == ' ' && c.is_whitespace())
        };
        let mut plain = String::with_capacity(text.len());
        let mut groups = whole.split(is_mark).enumerate().peekable();
        while let Some((index, group)) = groups.next() {
            // So `1.5` is never taken for 15. India's inner groups have two digits.
            let lengths = match (index, groups.peek()) {
                (0, None) => 0..=usize::MAX,
                (0, Some(_)) if group.trim_start_matches(['-', '+', '0']).is_empty() => {
                    return Err(misfit());
                }
                (0, Some(_)) => 1..=3,
                (_, Some(_)) => 2..=3,
                (_, None) => 3..=3,
            };
            if group.contains('.') || !lengths.contains(&group.trim_start_matches(['-', '+']).len())
            {
                return Err(misfit());
            }
            plain += group;
        }
        if let Some(fraction) = fraction {
            plain.extend([".", fraction]);
        }
        Value::try_parse(plain.as_bytes(), ty, &self.zone).ok_or_else(misfit)
    }

    /// Appends a value's text.
    #[inline]
    pub fn write(&self, value: &Value, out: &mut Vec<u8>) {
        let start = out.len();
        match (value, &self.null) {
            (Value::Long(number), _) => digits::write(*number, out),
            (Value::Int(_) | Value::String(_), _) => value.write_text(&self.zone, out),
            (Value::Null, Some(null)) => out.extend(null.bytes()),
            (Value::Boolean(truth), _) if let Some(word) = &self.booleans[usize::from(*truth)] => {
                out.extend(word.bytes())
            }
            _ if let Some(pattern) = self.pattern(value.ty()) => {
                pattern.write(value, &self.zone, out)
            }
            _ => {
                value.write_text(&self.zone, out);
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

/// Rounds a decimal to the places that its column declares.
#[inline]
pub(super) fn scaled(value: Value, column: &Column) -> Value {
    match (&value, column.scale) {
        (Value::Decimal(decimal), Some(scale)) => Value::Decimal(decimal.rounded(scale.into())),
        _ => value,
    }
}

/// The shortcut to take with a column's usual text, chosen once. Whatever a shortcut declines goes
/// to `Dialect::read`, which has the last word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shortcut {
    Int,
    Long,
    Timestamp,
    String,
    /// Nobody reads the column, so it is enough to see up to this many digits.
    AnyDigits(u8),
    /// Nobody reads the column, and all text is good.
    AnyText,
    None,
}

impl Shortcut {
    pub fn choose(dialect: &Dialect, ty: Type, needed: bool) -> Shortcut {
        match ty {
            Type::String if needed => Shortcut::String,
            Type::String | Type::Boolean if !needed => Shortcut::AnyText,
            _ if !dialect.reads_digits(ty) => Shortcut::None,
            Type::Int if needed => Shortcut::Int,
            Type::Int => Shortcut::AnyDigits(9),
            _ if !needed => Shortcut::AnyDigits(16),
            Type::Long => Shortcut::Long,
            _ => Shortcut::Timestamp,
        }
    }

    /// Reads `text[start..end]` into `slot`, or gives false. A string that is empty or `nullValue`
    /// is declined.
    #[inline(always)]
    pub fn read(
        self,
        dialect: &Dialect,
        text: &str,
        start: usize,
        end: usize,
        slot: &mut Value,
    ) -> bool {
        match self {
            Shortcut::AnyText => return true,
            Shortcut::None => return false,
            Shortcut::String => {
                let is_text = |text: &&str| !text.is_empty() && !dialect.is_null(text.as_bytes());
                return text.get(start..end).filter(is_text).map(|it| *slot = it.into()).is_some();
            }
            _ => {}
        }
        let Some(number) = digits::read(text.as_bytes(), start, end) else { return false };
        match self {
            Shortcut::Long => slot.set_long(number),
            Shortcut::AnyDigits(most) => return end - start <= most.into(),
            Shortcut::Timestamp => slot.set(Value::Timestamp(number)),
            _ if number <= i32::MAX.into() => slot.set(Value::Int(number as i32)),
            _ => return false,
        }
        true
    }
}

/// A stream's columns, and the row that is being read into.
pub(super) struct Fields {
    pub dialect: Dialect,
    pub columns: Vec<Column>,
    pub shortcuts: Vec<Shortcut>,
    pub row: Vec<Value>,
}

impl Fields {
    pub fn new(dialect: Dialect, columns: &[Column], needed: &[bool]) -> Fields {
        let shortcuts = columns.iter().enumerate().map(|(index, column)| {
            Shortcut::choose(&dialect, column.ty, needed.get(index).copied().unwrap_or(true))
        });
        let (shortcuts, row) = (shortcuts.collect(), vec![Value::Null; columns.len()]);
        Fields { dialect, columns: columns.to_vec(), shortcuts, row }
    }

    #[inline]
    pub fn read(&mut self, column: usize, text: &[u8]) -> Result<(), String> {
        self.row[column] = self.dialect.read(text, &self.columns[column])?;
        Ok(())
    }
}
