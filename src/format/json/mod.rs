//! JsonSerDe: one object for each record.

mod path;
mod plain;
mod shape;
pub mod style;
mod value;

use std::mem::take;
use std::ops::Range;

use super::field::Fields;
use super::unfilled::Unfilled;
use super::{Decoder, Dialect, Encoder, Receiver, hints};
use crate::properties::Values;
use crate::value::json::scanner::{self, Scanner};
use crate::value::{Block, Column, RowBuffer, Value};
use path::{Found, Level};
use plain::Shapes;

pub use path::levels;

/// The fast way looks at many bytes at once, so records that come alone are copied, with room after
/// them. A longer one gains too little by that.
const LONGEST_PADDED: usize = 64 << 10;
const PADDING: &str = "                ";

pub struct JsonDecoder {
    levels: Vec<Level>,
    found: Vec<Found>,
    fields: Fields,
    unfilled: Unfilled,
    requires_keys: bool,
    /// None if the paths are more than the fast way can follow.
    shapes: Option<Shapes>,
    rows: RowBuffer,
    padded: String,
    /// As `padded`, for several records that are yet to be checked as UTF-8.
    joined: Vec<u8>,
}

impl JsonDecoder {
    pub fn new(values: &Values, fields: Fields) -> Result<JsonDecoder, String> {
        let levels = levels(values, &fields.columns).map_err(|(_, why)| why)?;
        let found = vec![Found::default(); levels.last().map_or(0, |level| level.slots.end)];
        let unfilled = Unfilled::new(&fields.columns, path::texts(values, &fields.columns), true);
        let root = &levels[0].root;
        let is_simple = levels.len() == 1 && root.wants_keys() && root.is_simple();
        Ok(JsonDecoder {
            shapes: is_simple.then(|| Shapes::new(&fields)),
            rows: RowBuffer::new(fields.columns.len()),
            padded: String::new(),
            joined: Vec::new(),
            levels,
            found,
            fields,
            unfilled,
            requires_keys: values.flag("requireKeys"),
        })
    }

    /// Reads the lines of at most `longest` bytes that start within `starts`, for as long as they
    /// are of known shapes. Gives the offset at which it stopped.
    pub fn read_plain(
        &mut self,
        text: &str,
        starts: Range<usize>,
        longest: usize,
        line: &mut u64,
        out: &mut impl Receiver,
    ) -> usize {
        let JsonDecoder { shapes: Some(shapes), fields, rows, .. } = self else {
            return starts.start;
        };
        let (mut at, mut records) = (starts.start, [&[][..]; RowBuffer::MOST_ROWS]);
        loop {
            let mut count = 0;
            while at < starts.end
                && !rows.is_full()
                && let Some(end) = shapes.read(fields, text, at, rows.next_row())
                && let [ending @ b'\n', ..] | [ending @ b'\r', b'\n', ..] = &text.as_bytes()[end..]
                && end - at <= longest
            {
                records[count] = &text.as_bytes()[at..end];
                (at, count) = (end + 1 + usize::from(*ending == b'\r'), count + 1);
            }
            let is_full = rows.is_full();
            let (good, bad) = rows.take().split_at(count);
            if count > 0 {
                out.rows(good, &records[..count], *line);
                *line += count as u64;
            }
            if !is_full || !bad.is_empty() {
                return at;
            }
        }
    }

    /// The row of a record that comes alone, if it is of a known shape.
    fn read_known(&mut self, record: &str) -> Option<&[Value]> {
        let shapes = self.shapes.as_mut()?;
        let text = if record.len() <= LONGEST_PADDED {
            self.padded.clear();
            self.padded.extend([record, PADDING]);
            &self.padded
        } else {
            record
        };
        let end = shapes.read(&mut self.fields, text, 0, self.rows.next_row());
        Some(self.rows.take().row(0)).filter(|_| end == Some(record.len()))
    }

    /// Reads an object that lies within a record, with paths that have no `[*]`. `special` is given
    /// each column's JSON, which is empty if it has none, and may give the value.
    pub fn read_object(
        &mut self,
        text: &str,
        special: impl Fn(usize, &str) -> Option<Result<Value, String>>,
    ) -> Result<&[Value], String> {
        let level = &self.levels[0];
        self.found.fill(Found::default());
        self.fields.start_record();
        level.root.walk(text, 0, &mut self.found)?;
        for &(column, slot) in &level.columns {
            let span = self.found[slot].span.clone();
            if self.unfilled.any() && !span.is_empty() {
                self.unfilled.fill(column);
            }
            match special(column, &text[span.clone()]) {
                Some(Ok(value)) => self.fields.row[column] = value,
                Some(Err(why)) => self.fields.forgive(column, why)?,
                None => value::read(&mut self.fields, column, text, span)?,
            }
        }
        if self.unfilled.any() {
            self.unfilled.count_record(|| path::all_in(text));
        }
        Ok(self.fields.finish())
    }

    /// Gives the rows of the value at `start`, which is at this depth of `[*]`.
    fn read_level(
        &mut self,
        depth: usize,
        text: &str,
        start: Option<usize>,
        out: &mut impl FnMut(&mut Fields),
    ) -> Result<(), String> {
        let level = &self.levels[depth];
        self.found[level.slots.clone()].fill(Found::default());
        if let Some(start) = start {
            let mut scanner = level.root.walk(text, start, &mut self.found)?;
            if depth == 0 && scanner.peek().is_some() {
                return Err(scanner.explain(scanner::Fault::Syntax));
            }
        }
        if self.unfilled.any() {
            let filled =
                level.columns.iter().filter(|(_, slot)| !self.found[*slot].span.is_empty());
            filled.for_each(|(column, _)| self.unfilled.fill(*column));
        }
        let is_missing = |(_, slot): &&(usize, usize)| self.found[*slot].span.is_empty();
        if self.requires_keys
            && let Some((column, _)) = level.columns.iter().find(is_missing)
        {
            return Err(format!(
                "the record has no key for `{}`",
                self.fields.columns[*column].name
            ));
        }
        for &(column, slot) in &level.columns {
            value::read(&mut self.fields, column, text, self.found[slot].span.clone())?;
        }
        let Some(array) = level.array.map(|slot| self.found[slot].span.clone()) else {
            out(&mut self.fields);
            return Ok(());
        };
        if matches!(&text[array.clone()], "" | "null") {
            return self.read_level(depth + 1, text, None, out);
        }
        let mut result = Ok(());
        let walked = Scanner::new(text.as_bytes(), array.start).array(|element| {
            if result.is_ok() {
                result = self.read_level(depth + 1, text, Some(element.start), out);
            }
        });
        walked.map_err(|_| "what a path spreads with [*] is not an array")?;
        result
    }

    /// Gives a row for each object of an array, as Flink does, or none if any is bad.
    fn read_array(&mut self, text: &str, out: &mut dyn FnMut(&[Value])) -> Result<(), String> {
        let (mut scanner, mut objects) = (Scanner::new(text.as_bytes(), 0), Vec::new());
        let walked = scanner.array(|element| objects.push(&text[element]));
        let walked =
            walked.and_then(|()| scanner.peek().map_or(Ok(()), |_| Err(scanner::Fault::Syntax)));
        walked.map_err(|fault| scanner.explain(fault))?;
        if !objects.iter().all(|object| object.starts_with('{')) {
            return Err("the record is an array, but not of JSON objects".into());
        }
        objects.iter().try_for_each(|object| self.decode(object.as_bytes(), &mut |_| {}))?;
        objects.iter().try_for_each(|object| self.decode(object.as_bytes(), out))
    }
}

impl Decoder for JsonDecoder {
    fn decode(&mut self, record: &[u8], out: &mut dyn FnMut(&[Value])) -> Result<(), String> {
        let text = hints::utf8(record)?.trim_ascii();
        if let Some(row) = self.read_known(text) {
            out(row);
            return Ok(());
        } else if matches!(text, "{" | "[") {
            return Err(
                "the JSON seems to go over several lines: if so, set multiline = true".into()
            );
        }
        if self.levels[0].root.wants_keys() && !text.starts_with('{') {
            let hint = match text.starts_with('[') {
                true if self.fields.dialect.style.is_flink() => return self.read_array(text, out),
                true => {
                    "; give each object a record of its own, or read the array with path.COLUMN = \"[*].key\""
                }
                false => "",
            };
            return Err(format!("the record is not a JSON object{hint}"));
        }
        self.fields.start_record();
        if self.levels.len() > 1 {
            // A bad element rejects the whole record, so no row goes out until all are read.
            self.read_level(0, text, Some(0), &mut |_| {})?;
            self.fields.start_record();
        }
        self.read_level(0, text, Some(0), &mut |fields| out(fields.finish()))?;
        if self.unfilled.any() {
            self.unfilled.count_record(|| path::all_in(text));
        }
        if let Some(shapes) = &mut self.shapes {
            shapes.learn(text, &self.levels[0].root, self.fields.columns.len());
        }
        Ok(())
    }

    fn decode_plain(&mut self, records: &[&[u8]], out: &mut dyn FnMut(Block)) -> usize {
        let JsonDecoder { shapes: Some(shapes), fields, rows, joined, .. } = self else { return 0 };
        let records = records.iter().map(|it| it.trim_ascii());
        let records = records.take_while(|it| it.len() <= LONGEST_PADDED);
        joined.clear();
        for record in records.clone() {
            joined.extend_from_slice(record);
            joined.push(b'\n');
        }
        joined.extend_from_slice(PADDING.as_bytes());
        let Ok(text) = simdutf8::basic::from_utf8(joined) else { return 0 };
        let (mut at, mut given, mut held) = (0, 0, 0);
        for record in records {
            if rows.is_full() {
                out(rows.take());
                given += take(&mut held);
            }
            if shapes.read(fields, text, at, rows.next_row()) != Some(at + record.len()) {
                break;
            }
            (at, held) = (at + record.len() + 1, held + 1);
        }
        let (good, _) = rows.take().split_at(held);
        if held > 0 {
            out(good);
        }
        given + held
    }
}

pub struct JsonEncoder {
    dialect: Dialect,
    columns: Vec<Column>,
    /// For each column, `"name":`.
    keys: Vec<Vec<u8>>,
}

impl JsonEncoder {
    pub fn new(dialect: Dialect, columns: &[Column]) -> JsonEncoder {
        let key = |column: &Column| {
            format!("{}:", serde_json::Value::from(column.name.as_str())).into_bytes()
        };
        JsonEncoder { dialect, columns: columns.into(), keys: columns.iter().map(key).collect() }
    }
}

impl Encoder for JsonEncoder {
    fn encode(&mut self, row: &[Value], out: &mut Vec<u8>) -> Result<(), String> {
        out.push(b'{');
        let start = out.len();
        for (index, (key, value)) in self.keys.iter().zip(row).enumerate() {
            if self.dialect.omits_nulls && value.is_null() {
                continue;
            } else if out.len() > start {
                out.push(b',');
            }
            out.extend_from_slice(key);
            self.dialect.write_json(value, &self.columns[index], out)?;
        }
        out.push(b'}');
        Ok(())
    }
}
