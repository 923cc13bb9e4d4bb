//! Reading a segment from end to end: its units by name, or one of its agendas by time.

use std::cmp::Ordering;
use std::io;
use std::ops::Range;
use std::rc::Rc;

use super::pages::Pages;
use super::record::{Agenda, Record, read_number};
use super::segment::Segment;

pub struct Cursor {
    segment: Rc<Segment>,
    is_agenda: bool,
    /// Those that are yet to be read.
    blocks: Range<usize>,
    block: Vec<u8>,
    /// Where the current record lies in the block, and its name.
    record: Range<usize>,
    name: Vec<u8>,
    unit: usize,
    /// In an agenda.
    due: i64,
}

impl Cursor {
    /// It is on no record until `step` says so.
    pub fn new(segment: &Rc<Segment>, agenda: Option<Agenda>) -> Cursor {
        Cursor {
            segment: segment.clone(),
            is_agenda: agenda.is_some(),
            blocks: agenda.map_or_else(|| segment.unit_blocks(), |it| segment.agenda_blocks(it)),
            block: Vec::new(),
            record: 0..0,
            name: Vec::new(),
            unit: 0,
            due: 0,
        }
    }

    /// Moves to the next unit that has not been taken out, if there is one.
    pub fn step(&mut self, pages: &Pages) -> io::Result<bool> {
        let segment = &*self.segment;
        while !segment.is_empty() {
            self.unit += 1;
            if self.record.end == self.block.len() {
                let is_wanted =
                    |it: &usize| self.is_agenda || segment.units_in(*it).any(|it| segment.has(it));
                let Some(block) = self.blocks.find(is_wanted) else { break };
                segment.read(block, pages, &mut self.block)?;
                (self.record, self.unit) = (0..0, segment.units_in(block).start);
            }
            let mut rest = &self.block[self.record.end..];
            let mut record = Record::read(&mut rest)?;
            self.record = self.record.end..self.block.len() - rest.len();
            if self.is_agenda {
                self.unit = read_number(&mut record.body)? as usize;
                self.due = record.dues[0].unwrap_or_default();
            }
            if segment.has(self.unit) {
                record.name.clone_into(&mut self.name);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether its unit is still there.
    pub fn is_live(&self) -> bool {
        self.segment.has(self.unit)
    }

    pub fn is_spent(&self) -> bool {
        self.segment.is_empty()
    }

    pub fn name(&self) -> &[u8] {
        &self.name
    }

    pub fn due(&self) -> i64 {
        self.due
    }

    pub fn record(&self) -> io::Result<Record<'_>> {
        Record::read(&mut &self.block[self.record.clone()])
    }

    /// Takes its unit out.
    pub fn take(&self) -> io::Result<Record<'_>> {
        self.record().inspect(|record| self.segment.strike(self.unit, record))
    }
}

/// Reversed, so that a heap gives the earliest first.
impl Ord for Cursor {
    fn cmp(&self, other: &Cursor) -> Ordering {
        (other.due, &other.name).cmp(&(self.due, &self.name))
    }
}

impl PartialOrd for Cursor {
    fn partial_cmp(&self, other: &Cursor) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Cursor) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor {}
