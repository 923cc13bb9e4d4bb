//! The fast way through records of a shape that has come before, as nearly all have. The text
//! between two values is then passed with one comparison, and no key is looked up.
//!
//! It stops at anything unusual, and the general way then reads that one record. So it may decline
//! whatever it likes, but what it accepts must give the same row as the general way.

use std::mem::take;

use super::path::Node;
use super::shape::{self, Cell, Ending, Shape};
use super::value;
use crate::format::field::{Fields, Shortcut};
use crate::value::json::scanner::{Scanner, plain_length};
use crate::value::{Value, digits, parse_instants};

/// What the shapes may take of memory, and how many ways they may go at one place.
const MOST_BYTES: usize = 2 << 20;
const MOST_WAYS: usize = 12;
/// After so many records that taught it nothing, it looks only at one in `RARELY`.
const EAGER: usize = 100;
const RARELY: usize = 64;
/// After so many, the stream may have changed, and all shapes are learned afresh.
const PATIENCE: usize = 100_000;

/// The shapes that have been learned, as a tree in which they share their beginnings.
pub struct Shapes {
    cells: Vec<Cell>,
    /// The values of the cells. Those of columns are in the caller's row instead.
    values: Vec<Value>,
    /// The ways on from the record's start, and then from each value. Longer texts come first,
    /// since one may be another and a space.
    forks: Vec<Vec<Way>>,
    bytes: usize,
    /// The records that have taught it nothing.
    in_vain: usize,
}

struct Way {
    text: Between,
    to: To,
}

enum To {
    Value { cell: Option<usize>, fork: usize },
    End(Box<Ending>),
}

/// The text between two values, such as `,"price":`.
struct Between {
    text: Box<[u8]>,
    /// Its first 16 bytes, and which bits of those count.
    head: u128,
    mask: u128,
}

impl Between {
    fn new(text: &str) -> Between {
        let (mut head, length) = ([0; 16], text.len().clamp(1, 16));
        head.iter_mut().zip(text.bytes()).for_each(|(place, byte)| *place = byte);
        let mask = u128::MAX >> (128 - 8 * length);
        Between { text: text.as_bytes().into(), head: u128::from_le_bytes(head), mask }
    }

    #[inline(always)]
    fn starts(&self, rest: &[u8]) -> bool {
        match rest.first_chunk() {
            Some(head) if u128::from_le_bytes(*head) & self.mask != self.head => false,
            Some(_) if self.text.len() <= 16 => true,
            Some(_) if self.text.len() <= 32 => {
                rest.get(..self.text.len()).and_then(<[u8]>::last_chunk)
                    == self.text.last_chunk::<16>()
            }
            _ => rest.starts_with(&self.text),
        }
    }
}

impl Shapes {
    pub fn new(fields: &Fields) -> Shapes {
        let cells = shape::cells(fields);
        let values = vec![Value::Null; cells.len()];
        Shapes { cells, values, forks: vec![Vec::new()], bytes: 0, in_vain: 0 }
    }

    /// Takes a record that the general way has accepted.
    pub fn learn(&mut self, record: &str, root: &Node, width: usize) {
        let looks = self.in_vain < EAGER || self.in_vain.is_multiple_of(RARELY);
        if looks && self.bytes + record.len() < MOST_BYTES {
            let shape = Shape::of(record, root, &self.cells, width);
            if shape.and_then(|shape| self.add(shape)).is_some() {
                return;
            }
        }
        self.in_vain += 1;
        if self.in_vain == PATIENCE {
            (self.forks, self.bytes, self.in_vain) = (vec![Vec::new()], 0, 0);
        }
    }

    /// None if the shape is known, or there is no room for it.
    fn add(&mut self, Shape { values, tail, ending }: Shape) -> Option<()> {
        let mut at = 0;
        for (text, cell) in values {
            let fork = self.forks.len();
            match self.way(at, text, To::Value { cell, fork })? {
                To::Value { fork, .. } => at = *fork,
                To::End(_) => return None,
            }
            self.forks.resize_with(fork.max(at + 1), Vec::new);
        }
        let bytes = size_of_val(&ending.nulls[..]) + size_of_val(&ending.rows[..]);
        let before = self.bytes;
        self.way(at, tail, To::End(ending.into()))?;
        (self.bytes > before).then(|| self.bytes += bytes)
    }

    /// Where this text leads from a fork. A new one leads to `to`, if there is room.
    fn way(&mut self, fork: usize, text: &str, to: To) -> Option<&To> {
        let ways = &mut self.forks[fork];
        if let Some(known) = ways.iter().position(|way| *way.text.text == *text.as_bytes()) {
            return Some(&ways[known].to);
        } else if ways.len() == MOST_WAYS {
            return None;
        }
        self.bytes += text.len() + size_of::<Way>() + size_of::<Vec<Way>>();
        let place = ways.partition_point(|way| way.text.text.len() >= text.len());
        ways.reserve_exact(1);
        ways.insert(place, Way { text: Between::new(text), to });
        Some(&ways[place].to)
    }

    /// Reads the record that starts at `at` into `row`, and gives the offset of its end.
    pub fn read(
        &mut self,
        fields: &mut Fields,
        text: &str,
        mut at: usize,
        row: &mut [Value],
    ) -> Option<usize> {
        let (width, mut ways) = (row.len(), &self.forks[0]);
        fields.start_record();
        let ending = loop {
            let rest = text.as_bytes().get(at..)?;
            let way = ways.iter().find(|way| way.text.starts(rest))?;
            at += way.text.text.len();
            let (cell, fork) = match &way.to {
                To::Value { cell, fork } => (*cell, *fork),
                To::End(ending) => break ending,
            };
            ways = &self.forks[fork];
            let Some(index) = cell else {
                let (rest, mut nowhere) = (text.as_bytes().get(at..)?, Value::Null);
                at = match quoted(rest).or_else(|| number(Shortcut::AnyText, rest, &mut nowhere)) {
                    Some(length) => at + length,
                    None => any_end(text, at)?,
                };
                continue;
            };
            let place = if index < width { &mut row[index] } else { &mut self.values[index] };
            let cell = &self.cells[index];
            at = match read_usual(cell, fields, text, at, place) {
                Some(length) => at + length,
                None => read_any(cell, (index < width).then_some(index), fields, text, at, place)?,
            };
        };
        for &index in &ending.nulls {
            row.get_mut(index).unwrap_or(&mut self.values[index]).set(Value::Null);
        }
        for (index, parts) in &ending.rows {
            // A ROW's cell comes before those of its fields.
            let (before, fields) = self.values[..parts.end].split_at_mut(parts.start);
            row.get_mut(*index).unwrap_or(&mut before[*index]).set_row(fields);
        }
        fields.is_usual().then_some(at)
    }
}

/// The length of the string that the text starts with, if it has no escapes.
#[inline(always)]
fn quoted(text: &[u8]) -> Option<usize> {
    let inside = text.strip_prefix(b"\"")?;
    let length = plain_length(inside);
    (*inside.get(length)? == b'"').then_some(length + 2)
}

/// Reads the short whole number that the text starts with, and gives its length.
#[inline(always)]
fn number(shortcut: Shortcut, text: &[u8], place: &mut Value) -> Option<usize> {
    let (number, length) = digits::leading(text)?;
    let is_whole = *text.get(length)? != b'.' && text[length] | 0x20 != b'e';
    let is_json = text[0] != b'0' || length == 1;
    (is_whole && is_json && shortcut.take(number, length, place)).then_some(length)
}

/// The end of any value that lies on one line, unless the text may have cut it short.
#[inline(never)]
fn any_end(text: &str, at: usize) -> Option<usize> {
    let span = Scanner::far_within(text.as_bytes(), at).value().ok().filter(|it| it.start == at)?;
    let json = &text.as_bytes()[at..span.end];
    let is_cut = matches!(json[0], b'{' | b'[') && memchr::memchr2(b'\n', b'\r', json).is_some();
    (!is_cut && span.end < text.len()).then_some(span.end)
}

/// Gives the value's length.
#[inline(always)]
fn read_usual(
    cell: &Cell,
    Fields { dialect, .. }: &Fields,
    text: &str,
    at: usize,
    place: &mut Value,
) -> Option<usize> {
    let rest = text.as_bytes().get(at..)?;
    if *rest.first()? != b'"' {
        return number(cell.shortcut, rest, place);
    }
    let length = quoted(rest)?;
    match cell.shortcut {
        Shortcut::AnyText => {}
        Shortcut::String => {
            let inside = text.get(at + 1..at + length - 1)?;
            (!dialect.is_null(inside.as_bytes())).then(|| place.set_string(inside))?;
        }
        _ if cell.is_time => {
            let time = parse_instants(&rest[1..length - 1], cell.column.zone(&dialect.zone))?;
            place.set(Value::Timestamp(Some(time.later).filter(|it| *it == time.earlier)?));
        }
        _ => return None,
    }
    Some(length)
}

/// Has the general way read one value. `column` is its place in the row, unless it is a field.
#[inline(never)]
fn read_any(
    cell: &Cell,
    column: Option<usize>,
    fields: &mut Fields,
    text: &str,
    at: usize,
    place: &mut Value,
) -> Option<usize> {
    let end = any_end(text, at)?;
    *place = match column {
        Some(column) => {
            value::read_strictly(fields, column, text, at..end).ok()?;
            take(&mut fields.row[column])
        }
        None => fields.read_part(&text[at..end], &cell.column, &cell.needed)?,
    };
    Some(end)
}
