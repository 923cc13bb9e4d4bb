//! A spilling operator's tables, as checkpoints see them.

use std::cell::RefCell;

use anyhow::{Result, ensure};

use super::Spilling;
use super::cold::Reached;
use crate::state::{Entry, Journal, StateTable, Tables, Visit};

struct Table<'a, 'b> {
    owner: &'a RefCell<&'b mut Spilling>,
    number: usize,
}

pub(super) fn lend(owner: &mut Spilling, work: &mut dyn FnMut(Tables) -> Result<()>) -> Result<()> {
    let names = Vec::from_iter(owner.hot.tables().into_iter().map(|(name, _)| name));
    let owner = &RefCell::new(owner);
    let mut tables = Vec::from_iter((0..names.len()).map(|number| Table { owner, number }));
    work(names.into_iter().zip(tables.iter_mut().map(|it| it as &mut dyn StateTable)).collect())
}

impl StateTable for Table<'_, '_> {
    fn scan(&self, visit: &mut Visit) -> Result<()> {
        let owner = &mut **self.owner.borrow_mut();
        owner.hot.tables()[self.number].1.scan(visit)?;
        owner.cold.as_mut().map_or(Ok(()), |cold| cold.scan(self.number, visit))
    }

    fn save(&mut self, journal: &Journal) -> Result<()> {
        let owner = &mut **self.owner.borrow_mut();
        let is_first = owner.journals[self.number].replace(journal.clone()).is_none();
        ensure!(!is_first || owner.cold.is_none(), "state went to disk before it had a journal");
        owner.hot.tables()[self.number].1.save(journal)
    }

    fn save_lasting(&mut self, journal: &Journal) -> Result<()> {
        let owner = &mut **self.owner.borrow_mut();
        match owner.cold {
            // They will be saved as they go to disk.
            Some(_) => Ok(()),
            None => owner.hot.tables()[self.number].1.save_lasting(journal),
        }
    }

    fn unsaved(&self) -> usize {
        self.owner.borrow_mut().hot.tables()[self.number].1.unsaved()
    }

    fn put(&mut self, entry: Entry) -> Result<()> {
        let owner = &mut **self.owner.borrow_mut();
        owner.hot.tables()[self.number].1.put(entry)?;
        owner.is_fresh = false;
        if owner.is_over(0) { owner.empty(Reached::NOTHING, true) } else { Ok(()) }
    }
}
