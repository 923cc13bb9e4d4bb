//! Rows that are held, side by side in one vector, and where each came from.

use anyhow::Result;

use super::keys::SLOTS_WORTH_FREEING;
use super::{Dirty, Entry, OwnedEntry, Slot, SlotTable, Visit, misfit, put};
use crate::expr::EvalContext;
use crate::expr::aggregate::Rank;
use crate::value::{Append, Value, heap_bytes};

/// What is known of a row beside its values. A joined row has the later of its parts' times.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    pub processing_time: i64,
    /// If the row has one.
    pub event_time: i64,
    pub rank: Rank,
    /// The row of a UNIDIRECTION input that this is, or holds.
    pub driver: Option<Slot>,
}

impl Origin {
    /// What a held row's entry has before its columns.
    pub fn header(&self, tag: i64) -> [Value; 5] {
        [self.processing_time, self.event_time, self.rank.0, self.rank.1, tag].map(Value::Long)
    }

    /// The origin and the tag in a held row's entry.
    pub fn of(entry: Entry) -> Result<(Origin, i64)> {
        let [processing_time, event_time, newest, next, tag] = entry.numbers()?;
        Ok((Origin { processing_time, event_time, rank: (newest, next), driver: None }, tag))
    }

    #[inline]
    pub fn joined(&self, other: &Origin) -> Origin {
        let (newer, older) = (self.rank.max(other.rank), self.rank.min(other.rank));
        Origin {
            processing_time: self.processing_time.max(other.processing_time),
            event_time: self.event_time.max(other.event_time),
            rank: (newer.0, newer.1.max(older.0)),
            driver: self.driver.or(other.driver),
        }
    }

    /// The clock is the row's own, so a row gives the same values on leaving as on entering.
    #[inline]
    pub fn context(&self) -> EvalContext {
        EvalContext { event_time: self.event_time, ..EvalContext::at(self.processing_time) }
    }
}

pub struct RowTable {
    width: usize,
    values: Vec<Value>,
    origins: Vec<Origin>,
    /// A number for each row, whose meaning is up to the operator.
    tags: Vec<i64>,
    free: Vec<Slot>,
    heap_bytes: usize,
    dirty: Dirty,
    /// The greatest tag that `raise_tag` has given.
    least_tag: Option<i64>,
    /// The rows that have been put since the last `take_restored`.
    restored: Vec<Slot>,
}

/// Where a row's tag lies in its entry's header.
const TAG_PLACE: usize = 4;

/// The tag of a slot that holds no row.
const FREE: i64 = i64::MIN;

impl RowTable {
    pub fn new(width: usize) -> RowTable {
        let (values, origins, tags, free, dirty, restored) = Default::default();
        RowTable {
            width,
            values,
            origins,
            tags,
            free,
            heap_bytes: 0,
            dirty,
            least_tag: None,
            restored,
        }
    }

    /// Holds a row, with the tag 0. If it is short, NULLs fill it up.
    #[inline]
    pub fn insert(&mut self, row: &[Value], origin: Origin) -> Slot {
        let slot = match self.free.pop() {
            Some(slot) => {
                self.values[slot as usize * self.width..][..row.len()].clone_from_slice(row);
                slot
            }
            None => {
                self.values.append_all(row);
                self.values.resize((self.origins.len() + 1) * self.width, Value::Null);
                self.origins.len() as Slot
            }
        };
        put(&mut self.origins, slot, origin);
        put(&mut self.tags, slot, 0);
        self.heap_bytes += heap_bytes(row);
        self.dirty.touch(slot);
        slot
    }

    #[inline]
    pub fn remove(&mut self, slot: Slot) {
        for value in &mut self.values[slot as usize * self.width..][..self.width] {
            self.heap_bytes -= value.heap_bytes();
            value.set(Value::Null);
        }
        self.tags[slot as usize] = FREE;
        self.dirty.touch(slot);
        self.free.push(slot);
        if self.free.len() > SLOTS_WORTH_FREEING && self.is_empty() {
            *self = RowTable::new(self.width);
        }
    }

    #[inline]
    pub fn get(&self, slot: Slot) -> &[Value] {
        &self.values[slot as usize * self.width..][..self.width]
    }

    pub fn set(&mut self, slot: Slot, column: usize, value: Value) {
        let place = &mut self.values[slot as usize * self.width + column];
        self.heap_bytes = self.heap_bytes + value.heap_bytes() - place.heap_bytes();
        *place = value;
        self.dirty.touch(slot);
    }

    #[inline]
    pub fn origin(&self, slot: Slot) -> &Origin {
        &self.origins[slot as usize]
    }

    #[inline]
    pub fn origin_mut(&mut self, slot: Slot) -> &mut Origin {
        self.dirty.touch(slot);
        &mut self.origins[slot as usize]
    }

    #[inline]
    pub fn tag(&self, slot: Slot) -> i64 {
        self.tags[slot as usize]
    }

    #[inline]
    pub fn set_tag(&mut self, slot: Slot, tag: i64) {
        let tag = tag.max(FREE + 1);
        if std::mem::replace(&mut self.tags[slot as usize], tag) != tag {
            self.dirty.touch(slot);
        }
    }

    /// As `set_tag`, but the row is not saved again. In return, all lesser tags must be raised to
    /// this one before the table is saved, and no later row may get one.
    #[inline]
    pub fn raise_tag(&mut self, slot: Slot, tag: i64) {
        self.tags[slot as usize] = tag;
        self.least_tag = self.least_tag.max(Some(tag));
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        (0..).zip(&self.tags).filter_map(|(slot, tag)| (*tag != FREE).then_some(slot))
    }

    /// The rows that have been put since the last call, in the order in which those of a key arrived.
    pub fn take_restored(&mut self) -> Vec<Slot> {
        let mut slots = std::mem::take(&mut self.restored);
        self.sort_by_rank(&mut slots);
        slots
    }

    pub fn sort_by_rank(&self, slots: &mut [Slot]) {
        slots.sort_by_key(|slot| self.origin(*slot).rank);
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn len(&self) -> usize {
        self.origins.len() - self.free.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Counts a little for each row's place in its window, too.
    pub fn bytes(&self) -> usize {
        self.len() * (self.width * size_of::<Value>() + size_of::<Origin>() + 16)
            + self.heap_bytes
            + self.dirty.bytes(self.len())
    }

    pub fn visit(&self, slot: Slot, visit: &mut Visit) -> Result<()> {
        visit(Entry::new(&self.origin(slot).header(self.tag(slot)), self.get(slot)))
    }

    /// Takes back what `visit` gave, for a caller that has no use for `take_restored`.
    pub fn restore(&mut self, entry: Entry) -> Result<Slot> {
        let (origin, tag) = Origin::of(entry)?;
        if entry.columns.len() != self.width {
            return Err(misfit());
        }
        let slot = self.insert(entry.columns, origin);
        self.set_tag(slot, tag);
        Ok(slot)
    }
}

/// The header is the processing time, the event time, the two numbers of the rank, and the tag.
impl SlotTable for RowTable {
    fn slot_count(&self) -> usize {
        self.tags.len()
    }

    fn dirty(&self) -> &Dirty {
        &self.dirty
    }

    fn entries(&self, slot: Slot, _: &mut OwnedEntry, visit: &mut Visit) -> Result<()> {
        if self.tag(slot) == FREE { Ok(()) } else { self.visit(slot, visit) }
    }

    fn take_back(&mut self, entry: Entry) -> Result<()> {
        let slot = self.restore(entry)?;
        self.restored.push(slot);
        Ok(())
    }

    fn floor(&self) -> Option<(usize, i64)> {
        Some((TAG_PLACE, self.least_tag?))
    }
}
