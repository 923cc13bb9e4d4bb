//! Writing SimpleSerDe, CsvSerDe and KeyValueSerDe.

use std::cell::Cell;

use super::Syntax;
use crate::format::style::Style;
use crate::format::{Dialect, Encoder};
use crate::value::json::Scalars;
use crate::value::{Column, Type, Value, digits, excerpt};

pub struct DelimitedEncoder {
    syntax: Syntax,
    dialect: Dialect,
    columns: Vec<Column>,
    /// Each value comes after its name and `=`.
    keyed: bool,
    /// No integer's text can hold the separator, or be `nullValue`.
    integers_are_safe: bool,
    /// Nor can a DECIMAL's, and it has the usual point.
    decimals_are_safe: bool,
    /// A value that holds the separator is written as it is, with one warning.
    pub allows_separator: bool,
    /// A STRING that a spreadsheet would run gets an apostrophe before it.
    pub escapes_formulas: bool,
    has_warned: Cell<bool>,
    /// For each column, the last TIMESTAMP and its field. All rows of a window have the same.
    last_times: Vec<Option<(i64, Vec<u8>)>>,
}

impl DelimitedEncoder {
    pub fn new(
        syntax: Syntax,
        dialect: Dialect,
        columns: &[Column],
        keyed: bool,
    ) -> DelimitedEncoder {
        let in_integer = |byte: &u8| byte.is_ascii_digit() || *byte == b'-';
        let integers_are_safe = !syntax.separator().iter().any(in_integer) && !dialect.has_null();
        let is_cut = syntax.separator().iter().any(|byte| b".E+".contains(byte));
        let decimals_are_safe = integers_are_safe && !is_cut && !dialect.has_decimal_mark();
        DelimitedEncoder {
            syntax,
            dialect,
            columns: columns.into(),
            keyed,
            integers_are_safe,
            decimals_are_safe,
            allows_separator: false,
            escapes_formulas: false,
            has_warned: Cell::new(false),
            last_times: vec![None; columns.len()],
        }
    }

    fn write_field(&self, index: usize, value: &Value, out: &mut Vec<u8>) -> Result<(), String> {
        let start = out.len();
        if self.escapes_formulas && value.as_str().is_some_and(is_formula) {
            out.push(b'\'');
        }
        let column = self.columns.get(index).ok_or("the row has too many values")?;
        match (value.parts(), self.dialect.element_separator(column.ty)) {
            (Some(parts), Some(separator)) => {
                self.dialect.write_elements(parts, separator, column.ty, out)
            }
            (Some(_), None) => self.dialect.write_json(value, column, out)?,
            (None, _) => self.dialect.write(value, column, out),
        }
        if self.dialect.style.is_flink()
            && self.syntax.quotes
            && self.flink_quotes(value, &out[start..])
        {
            self.syntax.quote(start, out);
            return Ok(());
        }
        self.protect(index, value, start, out)
    }

    /// Flink quotes text that is long, or has any character up to the separator and the quote.
    fn flink_quotes(&self, value: &Value, text: &[u8]) -> bool {
        const LONGEST_BARE: usize = 24;
        let highest =
            self.syntax.separator().iter().fold(self.syntax.quote, |a, b| a.max(*b)).min(0x7F);
        let escape = self.syntax.escape.unwrap_or(b'\\');
        let is_long = || {
            text.is_ascii() || String::from_utf8_lossy(text).encode_utf16().count() > LONGEST_BARE
        };
        !(value.is_null() || value.ty().is_number() || value.ty() == Type::Boolean)
            && (text.len() > LONGEST_BARE && is_long()
                || text.iter().any(|byte| *byte <= highest || *byte == escape))
    }

    fn write_timestamp(
        &mut self,
        index: usize,
        instant: i64,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        if let Some(Some((last, field))) = self.last_times.get(index)
            && *last == instant
        {
            out.extend_from_slice(field);
            return Ok(());
        }
        let start = out.len();
        self.write_field(index, &Value::Timestamp(instant), out)?;
        if let Some(last_time) = self.last_times.get_mut(index) {
            let (last, field) = last_time.get_or_insert_default();
            *last = instant;
            out[start..].clone_into(field);
        }
        Ok(())
    }

    /// Quotes the field at `out[start..]` if it would not read back, or says why it cannot.
    fn protect(
        &self,
        index: usize,
        value: &Value,
        start: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let (separator, text) = (self.syntax.separator(), &out[start..]);
        let (quote, style) = (self.syntax.quote, self.dialect.style);
        let looks_null = !value.is_null() && self.dialect.is_null(text) && !style.is_flink();
        let is_cut = match separator {
            &[separator] if self.syntax.quotes => {
                let is_special = |byte| {
                    (byte == separator) | (byte == quote) | (byte == b'\n') | (byte == b'\r')
                };
                text.iter().fold(false, |found, byte| found | is_special(*byte))
            }
            [separator] => text.contains(separator),
            // `a|` before `||` would be cut one byte early.
            _ => {
                self.syntax.separator.find(&[text, separator].concat()) != Some(text.len())
                    || self.syntax.quotes && memchr::memchr3(quote, b'\n', b'\r', text).is_some()
            }
        };
        let describe = |why: &str| {
            let name = self.columns.get(index).map_or("", |column| &column.name);
            format!("column `{name}`: {} {why}", excerpt(text))
        };
        let has_quotes = self.syntax.quotes || self.keyed && self.syntax.escape.is_some();
        if looks_null && !(has_quotes && matches!(value, Value::String(_))) {
            return Err(describe("would be read back as NULL; choose another `nullValue`"));
        }
        let looks_quoted = self.keyed && self.syntax.skip_padding(text).starts_with(b"\"");
        if has_quotes && (is_cut || looks_null || looks_quoted) {
            self.syntax.quote(start, out);
        } else if is_cut && (self.keyed || self.columns.len() > 1) {
            let why = "holds the separator, and this SerDe has no quotes; \
                use SERDE CsvSerDe or JsonSerDe, or another `separator`";
            if !self.allows_separator {
                return Err(describe(why));
            } else if style != Style::Display && !self.has_warned.replace(true) {
                log::warn!("a row is written that cannot be read back: {}", describe(why));
            }
        }
        Ok(())
    }
}

fn is_formula(text: &str) -> bool {
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}

impl Encoder for DelimitedEncoder {
    fn encode(&mut self, row: &[Value], out: &mut Vec<u8>) -> Result<(), String> {
        for (index, value) in row.iter().enumerate() {
            match self.syntax.separator() {
                _ if index == 0 => {}
                &[separator] => out.push(separator),
                separator => out.extend_from_slice(separator),
            }
            if self.keyed {
                out.extend(
                    self.columns.get(index).iter().flat_map(|it| it.name.bytes()).chain(*b"="),
                );
            }
            match *value {
                Value::Long(number) if self.integers_are_safe => digits::write(number, out),
                Value::Int(number) if self.integers_are_safe => digits::write(number.into(), out),
                Value::Decimal(ref number)
                    if self.decimals_are_safe
                        && let Some(column) = self.columns.get(index) =>
                {
                    self.dialect.write_decimal(number, column, out)
                }
                Value::Timestamp(instant) => self.write_timestamp(index, instant, out)?,
                _ => self.write_field(index, value, out)?,
            }
        }
        Ok(())
    }
}
