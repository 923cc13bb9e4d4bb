//! The row that a text SerDe reads into, field by field.

use std::cell::RefCell;
use std::rc::Rc;

use super::unfilled::FieldCensus;
use super::{Dialect, Input, overflow, plausible};
use crate::value::{Allowance, Column, Instants, Needed, Type, Value, digits, json};

/// The shortcut to take with a column's usual text, chosen once. Whatever a shortcut declines goes
/// to `Fields::read`, which has the last word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shortcut {
    Int,
    Long,
    /// Milliseconds that make a plausible time.
    UsualTimestamp,
    Timestamp,
    String,
    /// Nobody reads the column, so it is enough to see up to this many digits.
    AnyDigits(u8),
    /// Nobody reads the column, and all text is good.
    AnyText,
    None,
}

impl Shortcut {
    pub fn choose(dialect: &Dialect, column: &Column, needed: bool) -> Shortcut {
        let ty = column.ty;
        match ty {
            Type::Int if column.refinement.is_some() => Shortcut::None,
            Type::String if needed => Shortcut::String,
            Type::String | Type::Boolean if !needed => Shortcut::AnyText,
            _ if !dialect.reads_digits(ty) => Shortcut::None,
            Type::Int if needed => Shortcut::Int,
            Type::Int => Shortcut::AnyDigits(9),
            _ if !needed => Shortcut::AnyDigits(16),
            Type::Long => Shortcut::Long,
            _ => Shortcut::UsualTimestamp,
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
                return text
                    .get(start..end)
                    .filter(is_text)
                    .map(|it| slot.set_string(it))
                    .is_some();
            }
            _ => {}
        }
        let Some(number) = digits::read(text.as_bytes(), start, end) else { return false };
        self.take(number, end - start, slot)
    }

    /// As `read`, for a number of so many digits.
    #[inline(always)]
    pub fn take(self, number: i64, length: usize, slot: &mut Value) -> bool {
        match self {
            Shortcut::Long => slot.set_long(number),
            Shortcut::AnyText => {}
            Shortcut::AnyDigits(most) => return length <= most.into(),
            Shortcut::UsualTimestamp if !plausible::USUAL.contains(&number) => return false,
            Shortcut::UsualTimestamp | Shortcut::Timestamp => slot.set(Value::Timestamp(number)),
            Shortcut::Int if number <= i32::MAX.into() => slot.set(Value::Int(number as i32)),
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
    needed: Vec<Needed>,
    allowance: Allowance,
    /// For each column that has ROWs.
    censuses: Vec<Option<Rc<RefCell<FieldCensus>>>>,
    input: Rc<Input>,
    /// For each column, whether an odd time in it is still to be looked at.
    is_watched: Vec<bool>,
    /// The WATERMARK's column and delay, if it is a TIMESTAMP in a zone whose clocks change.
    event_time: Option<(usize, i64)>,
    /// This record's columns with a local time that the clocks repeat. `row` has the later instant.
    repeats: Vec<(usize, Instants)>,
}

impl Fields {
    /// `limit` is `maxRecordSize`.
    pub fn new(dialect: Dialect, columns: &[Column], needed: &[Needed], limit: usize) -> Fields {
        let is_needed = |index| needed.get(index).is_none_or(Needed::any);
        let shortcut = |index: usize| Shortcut::choose(&dialect, &columns[index], is_needed(index));
        let input = Input::current();
        let event_time = input.event_time.as_ref().filter(|_| !dialect.zone.is_fixed());
        let event_time = event_time.and_then(|time| {
            let is_it = |column: &Column| {
                column.name == time.column
                    && column.ty == Type::Timestamp
                    && !column.is_wall_clock()
            };
            Some((columns.iter().position(is_it)?, time.delay))
        });
        input.needs_watermark.set(event_time.is_some());
        let census = |(index, column)| {
            let needed = needed.get::<usize>(index).unwrap_or(&Needed::Yes);
            input.census.borrow_mut().of_fields(column, needed)
        };
        Fields {
            censuses: columns.iter().enumerate().map(census).collect(),
            allowance: Allowance::for_size(limit),
            shortcuts: (0..columns.len()).map(shortcut).collect(),
            is_watched: (0..columns.len()).map(is_needed).collect(),
            row: vec![Value::Null; columns.len()],
            columns: columns.to_vec(),
            needed: needed.to_vec(),
            repeats: Vec::new(),
            dialect,
            input,
            event_time,
        }
    }

    #[inline]
    pub fn start_record(&mut self) {
        self.repeats.clear();
        self.allowance.start_record();
    }

    pub fn needed(&self, column: usize) -> &Needed {
        self.needed.get(column).unwrap_or(&Needed::Yes)
    }

    /// Whether the record has left neither a warning to give nor a time to settle.
    #[inline]
    pub fn is_usual(&self) -> bool {
        self.repeats.is_empty() && !self.input.has_warning()
    }

    /// Reads the JSON of a ROW's field, unless it is bad or overflows.
    pub fn read_part(&self, text: &str, part: &Column, needed: &Needed) -> Option<Value> {
        let read = || json::read_within(text, part, needed, &self.dialect, &self.allowance).ok();
        overflow::declining(part.ty, read)
    }

    #[inline]
    pub fn read(&mut self, column: usize, text: &[u8]) -> Result<(), String> {
        if self.columns[column].ty != Type::Timestamp {
            self.row[column] = self.read_plain(column, text)?;
            return Ok(());
        }
        let instants = self.dialect.read_instants(text, &self.columns[column])?;
        self.row[column] = instants.map_or(Value::Null, |it| Value::Timestamp(it.later));
        if let Some(instants) = instants.filter(|it| self.is_repeat(*it)) {
            self.repeats.retain(|repeat| repeat.0 != column);
            self.repeats.push((column, instants));
        }
        self.watch(column, text);
        Ok(())
    }

    #[inline]
    fn read_plain(&self, index: usize, text: &[u8]) -> Result<Value, String> {
        match &self.columns[index] {
            column if column.ty.is_nested() => self.read_nested(index, text),
            column => self.dialect.read(text, column),
        }
    }

    fn read_nested(&self, index: usize, text: &[u8]) -> Result<Value, String> {
        let needed = self.needed(index);
        let value =
            self.dialect.read_nested(text, &self.columns[index], needed, &self.allowance)?;
        if let Some(census) = self.censuses[index].as_ref().filter(|_| {
            !value.is_null() && self.dialect.element_separator(self.columns[index].ty).is_none()
        }) {
            census.borrow_mut().count(text);
        }
        Ok(value)
    }

    /// As `read`, but quotes are how a STRING that equals `nullValue` is told from NULL.
    pub fn read_quoted(&mut self, column: usize, text: &[u8]) -> Result<(), String> {
        if self.columns[column].ty != Type::String || self.dialect.style.is_flink() {
            return self.read(column, text);
        }
        self.row[column] = self.dialect.read_literal(text, &self.columns[column])?;
        Ok(())
    }

    /// With `nullOnError`, makes NULL of a column that could not be read.
    #[cold]
    pub fn forgive(&mut self, column: usize, why: String) -> Result<(), String> {
        self.row[column] = self.dialect.forgive(&self.columns[column], why)?;
        Ok(())
    }

    /// The field's value, unless it is bad, or needs more care than `read` alone can give it.
    #[inline]
    pub fn read_usual(&self, column: usize, text: &[u8]) -> Option<Value> {
        let ty = self.columns[column].ty;
        if ty != Type::Timestamp {
            return overflow::declining(ty, || self.read_plain(column, text).ok());
        }
        let Some(instants) = self.dialect.read_instants(text, &self.columns[column]).ok()? else {
            return Some(Value::Null);
        };
        let value = Value::Timestamp(instants.later);
        (!self.is_repeat(instants) && !self.is_suspect(column, text, &value)).then_some(value)
    }

    #[inline]
    fn is_repeat(&self, instants: Instants) -> bool {
        instants.earlier != instants.later && self.event_time.is_some()
    }

    #[inline]
    fn is_suspect(&self, column: usize, text: &[u8], value: &Value) -> bool {
        self.is_watched[column]
            && plausible::is_odd(value)
            && self.dialect.is_count(text, value.ty())
    }

    /// Judges a column by the first odd time that a number makes in it.
    #[inline]
    pub fn watch(&mut self, column: usize, text: &[u8]) {
        if self.is_suspect(column, text, &self.row[column]) {
            self.is_watched[column] = false;
            if self.shortcuts[column] == Shortcut::UsualTimestamp {
                self.shortcuts[column] = Shortcut::Timestamp;
            }
            if let Some(warning) = plausible::warning(text.trim_ascii(), &self.row[column]) {
                let name = &self.columns[column].name;
                self.input.warn_once(name, || format!("column `{name}`: {warning}"));
            }
        }
    }

    /// Warns of a record that is read as it stands, but perhaps not as it was meant.
    pub fn doubt(&self, message: &str) {
        self.input.warn_once(message, || message.into());
    }

    /// The row, once all its fields have been read.
    #[inline]
    pub fn finish(&mut self) -> &[Value] {
        if !self.repeats.is_empty() {
            self.settle_repeats();
        }
        &self.row
    }

    /// The event time is the earlier instant unless that would be late. The row's other times in
    /// the same hour go with it, so that they stay as far from it as their text says.
    #[cold]
    fn settle_repeats(&mut self) {
        let Fields { row, repeats, input, .. } = self;
        // With `[*]`, an element may have replaced another's time.
        repeats.retain(|(column, it)| {
            [Some(it.earlier), Some(it.later)].contains(&row[*column].millis())
        });
        let Some((event_column, delay)) = self.event_time else { return };
        let Some(&(_, event)) = repeats.iter().find(|repeat| repeat.0 == event_column) else {
            return;
        };
        let watermark = input.watermark.get().unwrap_or(i64::MIN);
        let choose = |it: Instants| if event.earlier >= watermark { it.earlier } else { it.later };
        for (column, instants) in repeats {
            if (instants.earlier - event.earlier).abs() < event.later - event.earlier {
                row[*column] = Value::Timestamp(choose(*instants));
            }
        }
        // The record may have more rows.
        input.watermark.set(Some(watermark.max(choose(event).saturating_sub(delay))));
    }
}
