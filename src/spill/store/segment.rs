//! Units in order of their names, written once. One that is taken out is only struck off in memory.

use std::cell::Cell;
use std::io;
use std::ops::Range;

use super::filter::{self, Filter};
use super::pages::{Extent, Pages};
use super::record::{Agenda, Dues, Record, damaged, prefix};
use crate::value::varint;

/// A search reads one block, and looks through it.
const BLOCK_BYTES: usize = 1024;
/// One is built in memory, and is the least that a merge does at a time.
const SEGMENT_BYTES: usize = 1 << 20;

pub struct Segment {
    pub extent: Extent,
    /// Those of the units, and then those of each agenda. An agenda has a record for each unit that
    /// is due, by time and then by name, whose body is the unit's number.
    blocks: Box<[Block]>,
    sections: [Range<usize>; 3],
    /// The name of each block's last unit.
    lasts: Names,
    pub filter: Filter,
    /// A bit for each unit that has been taken out.
    gone: Box<[Cell<u64>]>,
    count: usize,
    left: Cell<usize>,
    /// Those of the units that are left.
    pub live_bytes: Cell<usize>,
}

#[derive(Clone, Copy, Default)]
struct Block {
    end: usize,
    /// How many units this and the blocks before it have.
    units: u32,
    crc: u32,
}

/// Rising names, laid out to be searched.
#[derive(Default)]
pub struct Names {
    prefixes: Vec<u64>,
    ends: Vec<usize>,
    bytes: Vec<u8>,
}

impl Names {
    pub fn push(&mut self, name: &[u8]) {
        self.prefixes.push(prefix(name));
        self.bytes.extend_from_slice(name.get(8..).unwrap_or_default());
        self.ends.push(self.bytes.len());
    }

    /// The place of the first that is no less than this one, or else their number.
    #[inline]
    pub fn search(&self, name: &[u8]) -> usize {
        let (start, rest) = (prefix(name), name.get(8..).unwrap_or_default());
        let mut low = self.prefixes.partition_point(|it| *it < start);
        if self.prefixes.get(low) != Some(&start) {
            return low;
        }
        let mut high = self.prefixes.partition_point(|it| *it <= start);
        while low < high {
            let middle = low.midpoint(high);
            let from = middle.checked_sub(1).map_or(0, |before| self.ends[before]);
            if &self.bytes[from..self.ends[middle]] < rest {
                low = middle + 1
            } else {
                high = middle
            }
        }
        low
    }

    fn bytes(&self) -> usize {
        self.prefixes.len() * 16 + self.bytes.len()
    }
}

impl Segment {
    pub fn unit_blocks(&self) -> Range<usize> {
        self.sections[0].clone()
    }

    pub fn agenda_blocks(&self, agenda: Agenda) -> Range<usize> {
        self.sections[1 + agenda as usize].clone()
    }

    /// The block that would have a name.
    #[inline]
    pub fn block_of(&self, name: &[u8]) -> usize {
        self.lasts.search(name).min(self.sections[0].end - 1)
    }

    fn before(&self, block: usize) -> Block {
        block.checked_sub(1).map_or_else(Block::default, |it| self.blocks[it])
    }

    /// The numbers of a block's units.
    #[inline]
    pub fn units_in(&self, block: usize) -> Range<usize> {
        self.before(block).units as usize..self.blocks[block].units as usize
    }

    pub fn read(&self, block: usize, pages: &Pages, out: &mut Vec<u8>) -> io::Result<()> {
        let Block { end, crc, .. } = self.blocks[block];
        pages.read(&self.extent, self.before(block).end..end, out)?;
        if crc32fast::hash(out) == crc { Ok(()) } else { Err(damaged()) }
    }

    #[inline]
    pub fn has(&self, unit: usize) -> bool {
        self.gone.get(unit / 64).is_some_and(|word| word.get() & 1 << (unit % 64) == 0)
    }

    #[inline]
    pub fn strike(&self, unit: usize, record: &Record) {
        self.gone[unit / 64].update(|word| word | 1 << (unit % 64));
        self.left.update(|left| left - 1);
        self.live_bytes.update(|bytes| bytes - weight(record));
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.left.get() == 0
    }

    /// At most a third of its units are left.
    pub fn is_sparse(&self) -> bool {
        self.left.get() * 3 <= self.count
    }

    /// What it keeps in memory, with a block for the reader of each agenda.
    pub fn index_bytes(&self) -> usize {
        let firsts = self.sections[1..].iter().filter_map(|it| it.clone().next());
        let readers: usize = firsts.map(|it| self.blocks[it].end - self.before(it).end).sum();
        let lists = size_of_val(&*self.blocks) + size_of_val(&*self.gone) + self.lasts.bytes();
        size_of::<Segment>() + lists + self.filter.bytes() + readers
    }
}

fn weight(record: &Record) -> usize {
    record.name.len() + record.body.len()
}

/// Takes records in order of their names, and makes one unit of those that share a name.
#[derive(Default)]
pub struct Builder {
    bytes: Vec<u8>,
    blocks: Vec<Block>,
    lasts: Names,
    hashes: Vec<u64>,
    live_bytes: usize,
    /// For each agenda: when a unit is due, its number, and where its record starts.
    agendas: [Vec<(i64, u32, usize)>; 2],
    /// The last unit, which may yet grow.
    name: Vec<u8>,
    dues: Option<Dues>,
    body: Vec<u8>,
}

impl Builder {
    pub fn is_empty(&self) -> bool {
        self.dues.is_none()
    }

    /// Whether a record of this name belongs in the next segment.
    #[inline]
    pub fn is_full_before(&self, name: &[u8]) -> bool {
        self.bytes.len() >= SEGMENT_BYTES && self.name != name
    }

    #[inline]
    pub fn push(&mut self, record: Record) {
        if let Some(dues) = self.dues.as_mut().filter(|_| self.name == record.name) {
            for (due, other) in dues.iter_mut().zip(record.dues) {
                *due = due.iter().copied().chain(other).min();
            }
        } else {
            self.end_unit(false);
            record.name.clone_into(&mut self.name);
            self.dues = Some(record.dues);
        }
        self.body.extend_from_slice(record.body);
    }

    #[inline]
    fn end_unit(&mut self, is_last: bool) {
        let Some(dues) = self.dues.take() else { return };
        for (agenda, due) in self.agendas.iter_mut().zip(dues) {
            agenda.extend(due.map(|due| (due, self.hashes.len() as u32, self.bytes.len())));
        }
        let record = Record { name: &self.name, dues, body: &self.body };
        record.write(&mut self.bytes);
        self.live_bytes += weight(&record);
        self.hashes.push(filter::hash(&self.name));
        self.body.clear();
        // Long names would otherwise make the index a good part of the whole.
        if self.end_block(if is_last { 1 } else { BLOCK_BYTES.max(64 * self.name.len()) }) {
            self.lasts.push(&self.name);
        }
    }

    /// Ends the block if it has so many bytes.
    #[inline]
    fn end_block(&mut self, least: usize) -> bool {
        let block = &self.bytes[self.blocks.last().map_or(0, |it| it.end)..];
        let ends = block.len() >= least;
        if ends {
            let (end, units) = (self.bytes.len(), self.hashes.len() as u32);
            self.blocks.push(Block { end, units, crc: crc32fast::hash(block) });
        }
        ends
    }

    fn write_agenda(&mut self, agenda: Agenda) -> io::Result<Range<usize>> {
        let (first, mut all) =
            (self.blocks.len(), std::mem::take(&mut self.agendas[agenda as usize]));
        all.sort_unstable();
        let mut name = Vec::new();
        for (due, unit, start) in all {
            Record::read(&mut &self.bytes[start..])?.name.clone_into(&mut name);
            self.body.clear();
            varint::put(unit.into(), &mut self.body);
            Record { name: &name, dues: [Some(due), None], body: &self.body }
                .write(&mut self.bytes);
            self.end_block(BLOCK_BYTES);
        }
        self.end_block(1);
        Ok(first..self.blocks.len())
    }

    /// Gives its last name too. It must not be empty.
    pub fn finish(mut self, pages: &mut Pages) -> io::Result<(Segment, Vec<u8>)> {
        self.end_unit(true);
        let units = 0..self.blocks.len();
        let sections =
            [units, self.write_agenda(Agenda::Work)?, self.write_agenda(Agenda::Expiry)?];
        let Builder { bytes, blocks, mut lasts, hashes, live_bytes, name, .. } = self;
        lasts.prefixes.shrink_to_fit();
        lasts.ends.shrink_to_fit();
        let segment = Segment {
            extent: pages.write(&bytes)?,
            blocks: blocks.into(),
            sections,
            lasts,
            filter: Filter::of(&hashes),
            gone: vec![Cell::new(0); hashes.len().div_ceil(64)].into(),
            count: hashes.len(),
            left: hashes.len().into(),
            live_bytes: live_bytes.into(),
        };
        Ok((segment, name))
    }
}
