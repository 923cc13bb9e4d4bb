//! Encodes the entries that a task's tables save.

use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;
use std::rc::Rc;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::route::KeyHash;
use crate::checkpoint::{Floor, PartWriter};
use crate::state::{Entries, Entry, Log, OwnedEntry, Owners, StateTable, TableSchema, Ticket};
use crate::value::{Zone, varint};

/// A debug build checks the checkpoints of a table that has never had more tickets than this.
const AUDITED: usize = 20_000;

/// What a task's tables share, from one restore to the next.
pub(super) struct Pen {
    pub writer: RefCell<PartWriter>,
    /// How many more entries may be saved before rows go on; none at a barrier.
    allowance: Cell<Option<usize>>,
    is_closed: Cell<bool>,
}

impl Pen {
    pub fn new(writer: PartWriter) -> Pen {
        Pen { writer: writer.into(), allowance: Some(0).into(), is_closed: false.into() }
    }

    /// The tables are about to be dropped, and nobody cares for their tickets.
    pub fn close(&self) {
        self.is_closed.set(true);
    }

    /// Gives whether `save` used the allowance up.
    pub fn allowing(
        &self,
        entries: Option<usize>,
        save: impl FnOnce() -> Result<()>,
    ) -> Result<bool> {
        self.allowance.set(entries);
        let saved = save();
        let is_used_up = self.allowance.replace(Some(0)) == Some(0);
        saved.map(|()| is_used_up)
    }
}

pub(super) struct TableLog {
    pen: Rc<Pen>,
    name: String,
    encoder: RefCell<Encoder>,
    floor: Cell<Option<Floor>>,
    /// Each live ticket's entries, for the audit.
    copies: RefCell<Option<HashMap<Ticket, Vec<OwnedEntry>>>>,
}

struct Encoder {
    /// The number of the table's state, and its own in that.
    place: (usize, usize),
    width: usize,
    owners: Owners,
    bytes: Vec<u8>,
}

impl Encoder {
    /// Gives the entry's key group too.
    fn encode(&mut self, entry: Entry) -> Result<(usize, &[u8])> {
        ensure!(
            entry.columns.len() == self.width,
            "an entry does not fit the description of its table"
        );
        self.bytes.clear();
        varint::put(self.place.0 as u64, &mut self.bytes);
        varint::put(self.place.1 as u64, &mut self.bytes);
        entry.encode(&mut self.bytes)?;
        Ok((KeyHash::of(self.owners.key(entry.columns)?).group(), &self.bytes))
    }
}

fn digest(bytes: &[u8]) -> u64 {
    FixedState::default().hash_one(bytes)
}

impl TableLog {
    pub fn new(
        pen: &Rc<Pen>,
        place: (usize, usize),
        schema: &TableSchema,
        zone: &Zone,
    ) -> Result<Rc<TableLog>> {
        let (width, owners) = (schema.columns.len(), Owners::new(&schema.owners, zone)?);
        Ok(Rc::new(TableLog {
            pen: pen.clone(),
            name: schema.name.clone(),
            encoder: Encoder { place, width, owners, bytes: Vec::new() }.into(),
            floor: Cell::default(),
            copies: cfg!(debug_assertions).then(HashMap::default).into(),
        }))
    }

    pub fn floor(&self) -> Option<Floor> {
        self.floor.get()
    }

    /// Fails if the table has changed without saying so, which a restore would show only by chance.
    pub fn audit(&self, table: &dyn StateTable) -> Result<()> {
        let Some(copies) = &mut *self.copies.borrow_mut() else { return Ok(()) };
        let digest = |entry: Entry| anyhow::Ok(digest(self.encoder.borrow_mut().encode(entry)?.1));
        let mut difference = 0u64;
        for entry in copies.values_mut().flatten() {
            self.floor().inspect(|floor| floor.raise(entry));
            difference = difference.wrapping_add(digest(entry.borrow())?);
        }
        table.scan(&mut |entry| {
            difference = difference.wrapping_sub(digest(entry)?);
            Ok(())
        })?;
        ensure!(difference == 0, "the saved entries of the table `{}` are not its own", self.name);
        Ok(())
    }
}

impl Log for TableLog {
    fn write(&self, entries: &mut Entries) -> Result<Option<Ticket>> {
        let (mut encoder, mut count, mut copy) = (self.encoder.borrow_mut(), 0, Vec::new());
        let is_audited = self.copies.borrow().is_some();
        entries(&mut |entry| {
            let (group, bytes) = encoder.encode(entry)?;
            count += 1;
            if is_audited {
                copy.push(OwnedEntry::from(entry));
            }
            self.pen.writer.borrow_mut().add(group, bytes);
            Ok(())
        })?;
        self.pen.allowance.update(|left| left.map(|left| left.saturating_sub(count.max(1))));
        let ticket = self.pen.writer.borrow_mut().end_run()?;
        self.copies.borrow_mut().take_if(|copies| {
            copies.extend(ticket.map(|ticket| (ticket, copy)));
            copies.len() > AUDITED
        });
        Ok(ticket)
    }

    fn release(&self, ticket: Ticket) {
        if !self.pen.is_closed.get() {
            self.pen.writer.borrow_mut().release(ticket);
            self.copies.borrow_mut().iter_mut().for_each(|copies| _ = copies.remove(&ticket));
        }
    }

    fn raise(&self, place: usize, least: i64) {
        let least = self.floor().map_or(least, |floor| floor.least.max(least));
        self.floor.set(Some(Floor { table: self.encoder.borrow().place, place, least }));
    }

    fn is_full(&self) -> bool {
        self.pen.allowance.get() == Some(0)
    }
}
