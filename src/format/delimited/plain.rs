//! The fast way through ordinary lines: a block of them is cut into fields, and then read column
//! by column.
//!
//! It stops at anything unusual, and the general way then reads that one record. So it may decline
//! whatever it likes, but what it accepts must give the same row as the general way.

use std::ops::Range;
use std::slice::Iter;

use super::{Delimited, scan};
use crate::format::field::{Fields, Shortcut};
use crate::format::stream::Receiver;
use crate::value::{Block, Value};

/// A block has at most so many lines, and about so many fields.
const BLOCK_LINES: usize = 64;
const BLOCK_FIELDS: usize = 512;

/// A stretch of valid UTF-8, with the offsets of its separators, quotes and line ends.
pub struct Window<'a> {
    text: &'a str,
    marks: &'a [u32],
    separator: u8,
    quote: Option<u8>,
    escape: Option<u8>,
}

/// Where a field's text starts and ends, without any quotes.
type Bounds = (u32, u32);

/// The block that is being read.
#[derive(Default)]
pub struct Lines {
    bounds: Vec<Bounds>,
    values: Vec<Value>,
    /// How many lines the last block gave. The next tries twice as many, since all that it does
    /// beyond a bad record is wasted.
    last_count: usize,
}

impl Delimited {
    /// The separator, if it is one byte and nothing else rules the fast way out.
    pub fn plain_separator(&self) -> Option<u8> {
        let &[separator @ 1..0x80] = self.syntax.separator() else { return None };
        let is_odd = self.tolerance.comments || self.tolerance.trims_spaces;
        (!self.syntax.escapes_all && !is_odd).then_some(separator)
    }

    /// Prepares to read from the start of `text`.
    pub fn window<'a>(&self, text: &'a str, separator: u8, marks: &'a mut Vec<u32>) -> Window<'a> {
        let quote = self.syntax.quotes.then_some(self.syntax.quote);
        scan::find_all(
            text.as_bytes(),
            [separator, quote.unwrap_or(separator), b'\n', b'\r'],
            marks,
        );
        Window { text, marks, separator, quote, escape: self.syntax.escape }
    }

    /// Reads the records of at most `longest` bytes that start within `starts`, for as long as
    /// they are ordinary. Gives the offset at which it stopped.
    pub fn read_plain(
        &mut self,
        window: &Window,
        starts: Range<usize>,
        longest: usize,
        line: &mut u64,
        out: &mut impl Receiver,
    ) -> usize {
        let (fields, width) = (self.layout.len().max(1), self.fields.columns.len());
        let most = BLOCK_FIELDS.div_ceil(fields).min(BLOCK_LINES);
        self.lines.bounds.resize(most * fields, (0, 0));
        self.lines.values.resize(most * width, Value::Null);
        let mut records: [&[u8]; BLOCK_LINES] = [&[]; BLOCK_LINES];
        // Where each line of the block starts, and then the one after it.
        let mut offsets = [starts.start; BLOCK_LINES + 1];
        let passed = window.marks.partition_point(|at| (*at as usize) < starts.start);
        let mut marks = window.marks[passed..].iter();
        loop {
            let wanted = (2 * self.lines.last_count).clamp(1, most);
            let mut cut = 0;
            while cut < wanted
                && let start = offsets[cut]
                && start < starts.end
                && let bounds = &mut self.lines.bounds[cut * fields..][..fields]
                && let Some((end, next)) = window.cut_line(&self.fields, start, &mut marks, bounds)
                // A line that is no longer than its separators may be blank.
                && (fields..=longest).contains(&(end - start))
            {
                records[cut] = &window.text.as_bytes()[start..end];
                cut += 1;
                offsets[cut] = next;
            }
            let count = self.read_columns(window.text, cut);
            self.lines.last_count = count;
            if count > 0 {
                out.rows(Block::new(&self.lines.values, width, count), &records[..count], *line);
                *line += count as u64;
            }
            offsets[0] = offsets[count];
            if count < wanted {
                return offsets[0];
            }
        }
    }

    /// Fills the rows of the `count` lines that have been cut, up to the first with a bad value.
    /// Gives their number.
    fn read_columns(&mut self, text: &str, mut count: usize) -> usize {
        for (field, column) in self.layout.iter().enumerate() {
            let Some(column) = *column else { continue };
            let cells = Cells {
                fields: &self.fields,
                column,
                text,
                bounds: &self.lines.bounds[field..],
                stride: self.layout.len(),
                values: &mut self.lines.values[column..],
            };
            // Each shortcut gets a loop of its own, in which it is a constant.
            count = match self.fields.shortcuts[column] {
                Shortcut::AnyText => count,
                Shortcut::Int => cells.read(count, || Shortcut::Int),
                Shortcut::Long => cells.read(count, || Shortcut::Long),
                Shortcut::UsualTimestamp => cells.read(count, || Shortcut::UsualTimestamp),
                Shortcut::Timestamp => cells.read(count, || Shortcut::Timestamp),
                Shortcut::String => cells.read(count, || Shortcut::String),
                Shortcut::AnyDigits(most) => cells.read(count, || Shortcut::AnyDigits(most)),
                Shortcut::None => cells.read(count, || Shortcut::None),
            };
        }
        count
    }
}

/// One column of a block. Its slices start at the first line's item.
struct Cells<'a> {
    fields: &'a Fields,
    column: usize,
    text: &'a str,
    bounds: &'a [Bounds],
    /// The fields in a line.
    stride: usize,
    values: &'a mut [Value],
}

impl Cells<'_> {
    /// Gives how many of the first `count` are good.
    #[inline(never)]
    fn read(self, count: usize, shortcut: impl Fn() -> Shortcut) -> usize {
        let Cells { fields, column, text, bounds, stride, values } = self;
        let width = fields.columns.len();
        for line in 0..count {
            let ((start, end), place) = (bounds[line * stride], &mut values[line * width]);
            let (start, end) = (start as usize, end as usize);
            if !shortcut().read(&fields.dialect, text, start, end, place)
                && !read_unusual(fields, column, &text.as_bytes()[start..end], place)
            {
                return line;
            }
        }
        count
    }
}

#[cold]
fn read_unusual(fields: &Fields, column: usize, text: &[u8], place: &mut Value) -> bool {
    fields.read_usual(column, text).map(|value| *place = value).is_some()
}

impl Window<'_> {
    /// Finds a line's fields, and gives the offsets of its end and of the next line.
    #[inline(always)]
    fn cut_line(
        &self,
        fields: &Fields,
        start: usize,
        marks: &mut Iter<u32>,
        bounds: &mut [Bounds],
    ) -> Option<(usize, usize)> {
        let (bytes, mut start) = (self.text.as_bytes(), start as u32);
        let mut after = self.separator;
        for bounds in bounds {
            if after != self.separator {
                return None;
            }
            let end = *marks.next()?;
            after = *bytes.get(end as usize)?;
            if Some(after) == self.quote {
                let closing = self.closing_quote(fields, start, end, marks)?;
                after = *bytes.get(closing as usize + 1)?;
                (*bounds, start) = ((start + 1, closing), closing + 2);
                marks.next();
            } else {
                (*bounds, start) = ((start, end), end + 1);
            }
        }
        let next = start as usize;
        match after {
            b'\n' => Some((next - 1, next)),
            b'\r' if bytes.get(next) == Some(&b'\n') => {
                marks.next();
                Some((next - 1, next + 1))
            }
            _ => None,
        }
    }

    /// Declines quotes in mid-field, line ends and escapes in quotes, and a quoted `nullValue`.
    #[inline(always)]
    fn closing_quote(
        &self,
        fields: &Fields,
        start: u32,
        quote: u32,
        marks: &mut Iter<u32>,
    ) -> Option<u32> {
        let bytes = self.text.as_bytes();
        let end = *marks.find(|at| bytes[**at as usize] != self.separator)?;
        let inside = &bytes[quote as usize + 1..end as usize];
        let is_plain = quote == start
            && Some(bytes[end as usize]) == self.quote
            && !fields.dialect.is_null(inside)
            && self.escape.is_none_or(|escape| !inside.contains(&escape));
        is_plain.then_some(end)
    }
}
