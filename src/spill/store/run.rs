//! Segments whose names rise from one to the next, and the merging of several such runs.

use std::io;
use std::rc::Rc;

use super::cursor::Cursor;
use super::pages::{PAGE, Pages};
use super::record::Record;
use super::segment::{Builder, Names, Segment};

#[derive(Default)]
pub struct Run {
    /// Each with its last name, which `lasts` has too.
    segments: Vec<(Rc<Segment>, Vec<u8>)>,
    lasts: Names,
    /// Other runs may have more of its units.
    pub is_split: bool,
    /// The block that was read last, and its segment's number and its own.
    block: Vec<u8>,
    place: Option<(usize, usize)>,
}

/// What a search has come to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Found {
    Nothing,
    /// It took a read to tell.
    NothingOnDisk,
    Unit,
}

impl Run {
    pub fn segments(&self) -> impl Iterator<Item = &Rc<Segment>> {
        self.segments.iter().map(|(segment, _)| segment)
    }

    pub fn is_empty(&self) -> bool {
        self.segments.is_empty()
    }

    /// Whether names from this one on can be added. Small segments are left for a merge to join.
    pub fn can_go_on_with(&self, name: &[u8]) -> bool {
        self.segments.last().is_none_or(|(it, last)| **last < *name && it.live_bytes.get() >= PAGE)
    }

    pub fn push(&mut self, builder: Builder, pages: &mut Pages) -> io::Result<Rc<Segment>> {
        let (segment, last) = builder.finish(pages)?;
        let segment = Rc::new(segment);
        self.lasts.push(&last);
        self.segments.push((segment.clone(), last));
        Ok(segment)
    }

    /// Takes a unit out, and appends its body to `out`.
    #[inline]
    pub fn take(
        &mut self,
        (name, hash): (&[u8], u64),
        pages: &Pages,
        out: &mut Vec<u8>,
    ) -> io::Result<Found> {
        let number = self.lasts.search(name);
        let segment = self.segments.get(number).map(|(segment, _)| segment);
        let Some(segment) = segment.filter(|it| it.filter.may_have(hash) && !it.is_empty()) else {
            return Ok(Found::Nothing);
        };
        let block = segment.block_of(name);
        if self.place.replace((number, block)) != Some((number, block)) {
            segment.read(block, pages, &mut self.block)?;
        }
        let mut rest = &self.block[..];
        for unit in segment.units_in(block) {
            let record = Record::read(&mut rest)?;
            // Neighbours differ at their ends.
            if record.name.last() == name.last() && record.name == name && segment.has(unit) {
                segment.strike(unit, &record);
                out.extend_from_slice(record.body);
                return Ok(Found::Unit);
            }
        }
        Ok(Found::NothingOnDisk)
    }

    /// Frees the segments that have nothing left.
    pub fn sweep(&mut self, pages: &mut Pages) -> io::Result<()> {
        if self.segments().any(|it| it.is_empty()) {
            for (segment, _) in self.segments.extract_if(.., |(it, _)| it.is_empty()) {
                pages.free(&segment.extent)?;
            }
            (self.lasts, self.place, self.block) = Default::default();
            self.segments.iter().for_each(|(_, last)| self.lasts.push(last));
        }
        Ok(())
    }

    pub fn live_bytes(&self) -> usize {
        self.segments().map(|it| it.live_bytes.get()).sum()
    }

    /// Most of the room that it takes is wasted.
    pub fn is_sparse(&self) -> bool {
        self.segments().filter(|it| it.is_sparse()).count() > self.segments.len().div_ceil(2)
    }
}

/// It moves units a segment at a time, so that each is always in just one run, and can be found.
pub struct Merge {
    pub sources: Vec<Run>,
    pub target: Run,
}

/// Reads a run from its first unit on.
struct Reader<'a> {
    cursor: Option<Cursor>,
    later: &'a [(Rc<Segment>, Vec<u8>)],
}

impl Reader<'_> {
    fn step(&mut self, pages: &Pages) -> io::Result<()> {
        while !self.cursor.as_mut().map_or(Ok(false), |it| it.step(pages))? {
            self.cursor = self.later.split_off_first().map(|(it, _)| Cursor::new(it, None));
            if self.cursor.is_none() {
                break;
            }
        }
        Ok(())
    }
}

impl Merge {
    pub fn new(sources: Vec<Run>) -> Merge {
        let is_split = sources.iter().any(|it| it.is_split);
        Merge { sources, target: Run { is_split, ..Run::default() } }
    }

    /// Gives the segment that it has made; none once the sources are empty.
    pub fn step(&mut self, pages: &mut Pages) -> io::Result<Option<Rc<Segment>>> {
        let readers = self.sources.iter().map(|it| Reader { cursor: None, later: &it.segments });
        let (mut readers, mut builder) = (Vec::from_iter(readers), Builder::default());
        readers.iter_mut().try_for_each(|it| it.step(pages))?;
        // A cursor is greater than another that it comes before, and than none.
        while let Some(reader) = readers.iter_mut().max_by(|a, b| a.cursor.cmp(&b.cursor))
            && let Some(cursor) = &reader.cursor
            && !builder.is_full_before(cursor.name())
        {
            builder.push(cursor.take()?);
            reader.step(pages)?;
        }
        self.sources.iter_mut().try_for_each(|it| it.sweep(pages))?;
        (!builder.is_empty()).then(|| self.target.push(builder, pages)).transpose()
    }
}
