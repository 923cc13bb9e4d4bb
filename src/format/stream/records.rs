//! Cuts text into records and gives each to the parser, keeping the reader's place.

use std::rc::Rc;

use anyhow::{Result, anyhow};

use super::splitter::{Cut, Fault, Splitter};
use super::unended::{Unclosed, Unended, WAS_HALF, WAS_SPLIT};
use super::{Cursor, Receiver};
use crate::format::style::advising_options;
use crate::format::{Input, Parser, too_long};

/// Small enough that the text and its offsets stay in the processor's nearest caches.
const WINDOW_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Stage {
    Start,
    Title,
    Header,
    /// The first record may be a header or title that the script did not declare.
    First,
    Body,
}

/// All of a reader that changes while it looks at its buffer.
pub struct Records {
    pub parser: Parser,
    pub input: Rc<Input>,
    pub splitter: Splitter,
    pub stage: Stage,
    pub title_lines: u64,
    /// None if the script does not say.
    pub header: Option<bool>,
    pub keeps_blank: bool,
    pub table_format: Option<&'static str>,
    pub cursor: Cursor,
    /// So much of a record that is too long has been thrown away.
    pub dropped: Option<u64>,
    pub unended: Option<Unended>,
    pub unclosed: Option<Unclosed>,
}

impl Records {
    pub fn is_between_records(&self) -> bool {
        self.stage == Stage::Body && self.dropped.is_none() && self.splitter.is_fresh()
    }

    pub fn skim(&mut self, text: &[u8]) -> usize {
        let (length, lines) = self.splitter.skim(text);
        self.cursor.offset += length as u64;
        self.cursor.line += lines;
        length
    }

    /// Reads a window's worth of the records that start in `text[..before]`, the fast way where
    /// it can. Gives the number of bytes used.
    pub fn read_many(
        &mut self,
        text: &[u8],
        before: usize,
        ended: bool,
        marks: &mut Vec<u32>,
        out: &mut impl Receiver,
    ) -> Result<usize> {
        let (valid, cut) = match &self.parser {
            Parser::Delimited(parser) if let Some(separator) = parser.plain_separator() => {
                let valid = valid_start(text);
                (valid, Some(parser.window(valid, separator, marks)))
            }
            Parser::JsonLines(_) => (valid_start(text), None),
            _ => return Ok(0),
        };
        let (before, limit) = (before.min(valid.len()), self.splitter.limit);
        let mut used = 0;
        while used < before && self.is_between_records() {
            let (starts, line) = (used..before, &mut self.cursor.line);
            let next = match (&mut self.parser, &cut) {
                (Parser::Delimited(it), Some(cut)) => it.read_plain(cut, starts, limit, line, out),
                (Parser::JsonLines(it), _) => it.read_plain(valid, starts, limit, line, out),
                _ => used,
            };
            self.cursor.offset += (next - used) as u64;
            used = next;
            if used < before {
                let Some(one) = self.read_one(&text[used..], ended, true, out)? else { break };
                used += one;
            }
        }
        Ok(used)
    }

    /// The general way. Gives the number of bytes used, or none if it needs more.
    pub fn read_one(
        &mut self,
        text: &[u8],
        ended: bool,
        wanted: bool,
        out: &mut impl Receiver,
    ) -> Result<Option<usize>> {
        if let Some(dropped) = self.dropped {
            return Ok(self.drop_more(dropped, text, ended));
        }
        if self.stage == Stage::Title && self.cursor.line > self.title_lines {
            self.stage = if self.header == Some(true) { Stage::Header } else { Stage::First };
        }
        let Some(cut) =
            self.splitter.cut(text, self.cursor.offset, ended, self.stage != Stage::Title)
        else {
            return Ok(None);
        };
        let record = &text[..cut.length];
        let is_unended = ended && self.splitter.may_go_on(cut, text);
        if self.stage == Stage::Header && !self.is_blank(record) {
            let read = self.fault(cut).and_then(|()| {
                self.parser.delimited().map_or(Ok(()), |parser| parser.read_header(record))
            });
            read.map_err(|why| anyhow!("line {}: {why}", self.cursor.line))?;
            self.stage = Stage::First;
        } else if self.stage >= Stage::First && !self.is_blank(record) {
            let is_owed = self.track_quote(cut, text, is_unended, wanted, out);
            if wanted || is_owed {
                // The end of one that is too long is yet to be searched for.
                self.give(record, cut, is_unended || cut.fault == Some(Fault::TooLong), out);
            }
            self.stage = Stage::Body;
        }
        if cut.fault == Some(Fault::TooLong) {
            self.dropped = Some(cut.consumed as u64);
        } else if !is_unended {
            self.cursor.offset += cut.consumed as u64;
            self.cursor.line += cut.lines;
        }
        Ok(Some(cut.consumed))
    }

    /// Keeps `unclosed` up to date. Gives whether this is that record, with its quote now closed.
    fn track_quote(
        &mut self,
        cut: Cut,
        text: &[u8],
        is_unended: bool,
        wanted: bool,
        out: &mut impl Receiver,
    ) -> bool {
        let start = self.cursor.offset;
        let earlier = self.unclosed.take_if(|it| it.start == start);
        if cut.fault == Some(Fault::StillOpen) && (wanted || earlier.is_some()) {
            let was_split = !text[cut.consumed..].trim_ascii().is_empty();
            self.unclosed = Some(Unclosed { start, was_split });
        }
        let Some(earlier) = earlier.filter(|_| cut.fault.is_none()) else { return false };
        if earlier.was_split {
            out.warn(WAS_SPLIT, self.cursor.line);
        }
        // That was one of this record's lines.
        self.unended.take_if(|it| it.start > start);
        self.unclosed = is_unended.then_some(Unclosed { start, was_split: false });
        true
    }

    fn drop_more(&mut self, dropped: u64, text: &[u8], ended: bool) -> Option<usize> {
        let (used, lines) = self.splitter.pass_long(text, ended);
        // If it has no end, the cursor stays at its start.
        self.dropped = (lines.is_none() && !ended).then_some(dropped + used as u64);
        if let Some(lines) = lines {
            self.cursor.offset += dropped + used as u64;
            self.cursor.line += lines;
        }
        (used > 0 || lines.is_some()).then_some(used)
    }

    fn is_blank(&mut self, record: &[u8]) -> bool {
        match self.parser.delimited() {
            _ if self.keeps_blank => false,
            Some(parser) => record.is_empty() || parser.is_blank(record),
            None => record.trim_ascii_start().is_empty(),
        }
    }

    fn fault(&self, cut: Cut) -> Result<(), String> {
        match cut.fault {
            None => Ok(()),
            Some(Fault::TooLong) => Err(too_long(self.splitter.limit)),
            Some(Fault::Unclosed | Fault::StillOpen) => {
                Err("a quote is not closed, at least not within `maxRecordSize`".into())
            }
        }
    }

    /// Gives a record, unless an earlier reader has.
    fn give(&mut self, record: &[u8], cut: Cut, is_unended: bool, out: &mut impl Receiver) {
        let (start, end) = (self.cursor.offset, self.cursor.offset + record.len() as u64);
        let gave_row = match self.unended.take_if(|given| given.start == start) {
            Some(given) if end <= given.end => given.gave_row,
            Some(given) if given.gave_row => {
                out.reject(WAS_HALF.into(), record, self.cursor.line);
                true
            }
            _ => self.decode(record, cut, out),
        };
        if is_unended {
            self.unended = self.unended.max(Some(Unended { start, end, gave_row }));
        }
    }

    /// Gives whether a row of the record was taken.
    fn decode(&mut self, record: &[u8], cut: Cut, out: &mut impl Receiver) -> bool {
        let line = self.cursor.line;
        let is_first = self.stage == Stage::First;
        self.input.before_record(|| out.watermark());
        let mut gave_row = false;
        let mut result = self.fault(cut).and_then(|()| {
            self.parser.decoder().decode(record, &mut |row| gave_row |= out.row(row, record, line))
        });
        while let Some(warning) = self.input.take_warning() {
            out.warn(&advising_options(warning, self.table_format), line);
        }
        if is_first && cut.fault.is_none() {
            self.advise(record, &mut result, out);
        }
        if let Err(reason) = result {
            out.reject(advising_options(reason, self.table_format), record, line);
        }
        gave_row
    }

    /// Says what the first record suggests about the whole stream.
    fn advise(&mut self, record: &[u8], result: &mut Result<(), String>, out: &mut impl Receiver) {
        const HEADER: &str = "this line seems to be a header: if so, set header = true";
        const SPACES: &str = "each separator has a space after it, which strings keep: \
            to drop it, add it to `separator`";
        let Some(parser) = self.parser.delimited() else { return };
        let (named, all) = parser.columns_named(record);
        match result {
            Ok(()) if self.header.is_none() && named == all => {
                out.warn(&advising_options(HEADER.into(), self.table_format), self.cursor.line)
            }
            Ok(()) if parser.keeps_spaces(record) => out.warn(SPACES, self.cursor.line),
            Err(why) if self.header.is_none() && named * 2 >= all => *why += &format!("; {HEADER}"),
            // After a semicolon, the reason has better advice of its own.
            Err(why) if self.header.is_none() && !why.contains("; ") => {
                *why += "; if this line is a header, set header = true, and if a title, `skipLines`"
            }
            _ => {}
        }
    }
}

/// A window's worth of the text, or as much of that as is UTF-8.
fn valid_start(text: &[u8]) -> &str {
    let text = &text[..text.len().min(WINDOW_BYTES)];
    simdutf8::compat::from_utf8(text)
        .or_else(|error| simdutf8::compat::from_utf8(&text[..error.valid_up_to()]))
        .unwrap_or_default()
}
