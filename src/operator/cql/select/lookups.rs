//! Joins rows to a DATASOURCE. The table may change, so a row leaves with the answer that it
//! entered with.

use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::descriptor::{CqlSelect, LookupSpec, joined_types};
use crate::expr::aggregate::Rank;
use crate::operator::lookup::Finder;
use crate::operator::{Context, Lookup};
use crate::state::{
    Dirty, Entry, KeyTable, Origin, OwnedEntry, Slot, SlotTable, Visit, misfit, put,
};
use crate::value::{Append, Row, Value, Zone};

/// The rows found, or nothing if the lookup failed and the row was rejected.
pub type Answer = Option<Arc<[Row]>>;

pub struct Lookups {
    finder: Finder,
    /// Where the lookup's columns go in a joined row.
    at: usize,
    /// Rows that have entered, each followed by its rank.
    asked: KeyTable,
    /// For each of those, its answer and how many rows share it.
    answers: Vec<(Answer, u64)>,
    answer_rows: usize,
    dirty: Dirty,
    left: Vec<Slot>,
    row: Vec<Value>,
}

impl Lookups {
    pub fn new(
        query: &CqlSelect,
        spec: &LookupSpec,
        table: Box<dyn Lookup>,
        zone: &Zone,
    ) -> Result<Lookups> {
        let types = joined_types(&query.inputs);
        Ok(Lookups {
            finder: Finder::new(spec, table, &types, zone)?,
            at: types.len(),
            asked: KeyTable::new(types.len() + query.previous.len() + 2),
            answers: Vec::new(),
            answer_rows: 0,
            dirty: Dirty::default(),
            left: Vec::new(),
            row: Vec::new(),
        })
    }

    pub fn ask(&mut self, row: &[Value], origin: &Origin, cx: &mut Context) -> Result<Answer> {
        self.finder.find(&row[..self.at], &origin.context(), cx)
    }

    fn slot(&mut self, row: &[Value], rank: Rank) -> Slot {
        self.row.clear();
        self.row.append_all(row);
        self.row.extend([Value::Long(rank.0), Value::Long(rank.1)]);
        let (slot, new) = self.asked.intern(&self.row);
        if new {
            put(&mut self.answers, slot, (None, 0));
        }
        self.dirty.touch(slot);
        slot
    }

    /// Keeps the answer for a row that enters, and gives the one that it will leave with.
    pub fn remember(&mut self, row: &[Value], rank: Rank, answer: Answer, uses: u64) -> Answer {
        let slot = self.slot(row, rank);
        let (kept, users) = &mut self.answers[slot as usize];
        if *users == 0 {
            self.answer_rows += answer.as_deref().map_or(0, <[Row]>::len);
            *kept = answer;
        }
        *users += uses;
        kept.clone()
    }

    /// The answer that a row entered with. If the row `leaves`, `settle` will forget it.
    pub fn recall(&mut self, row: &[Value], rank: Rank, leaves: bool) -> Answer {
        let slot = self.slot(row, rank);
        self.left.extend(leaves.then_some(slot));
        self.answers[slot as usize].0.clone()
    }

    /// Ends an update. Answers are kept past it only if their rows can leave.
    pub fn settle(&mut self, rows_can_leave: bool) {
        for slot in self.left.drain(..) {
            let (answer, users) = &mut self.answers[slot as usize];
            *users = users.saturating_sub(1);
            if *users == 0 {
                self.answer_rows -= answer.take().map_or(0, |rows| rows.len());
                self.asked.remove(slot);
            }
        }
        if !rows_can_leave {
            self.asked.clear();
            self.answers.clear();
            self.answer_rows = 0;
        }
    }

    /// Visits the joined rows that a row makes with its answer.
    pub fn expand(
        &mut self,
        row: &[Value],
        answer: Answer,
        mut visit: impl FnMut(&[Value]) -> Result<()>,
    ) -> Result<()> {
        let Some(found) = answer else { return Ok(()) };
        for columns in self.finder.matches(&found) {
            self.row.clear();
            for part in [&row[..self.at], columns, &row[self.at..]] {
                self.row.append_all(part);
            }
            visit(&self.row)?;
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        let answers = self.asked.len() * size_of::<(Answer, u64)>();
        self.asked.bytes() + answers + self.answer_rows * self.finder.width() * size_of::<Value>()
    }
}

/// The header is the row's rank, how many rows share the answer, how many rows that has (or -1 if
/// the lookup failed), and then their values.
impl SlotTable for Lookups {
    fn slot_count(&self) -> usize {
        self.asked.slot_count()
    }

    fn dirty(&self) -> &Dirty {
        &self.dirty
    }

    fn entries(&self, slot: Slot, room: &mut OwnedEntry, visit: &mut Visit) -> Result<()> {
        if !self.asked.is_live(slot) {
            return Ok(());
        }
        let (row, rank) = self.asked.key(slot).split_at(self.asked.width() - 2);
        let ((answer, uses), header) = (&self.answers[slot as usize], &mut room.header);
        header.clear();
        header.append_all(rank);
        header.append_long(*uses as i64);
        header.append_long(answer.as_ref().map_or(-1, |found| found.len() as i64));
        answer.iter().flat_map(|it| it.iter()).for_each(|found| header.append_all(found));
        visit(Entry::new(header, row))
    }

    fn take_back(&mut self, entry: Entry) -> Result<()> {
        let [newest, next, uses, count] = entry.numbers()?;
        let (values, width) = (&entry.header[4..], self.finder.width());
        ensure!(entry.columns.len() + 2 == self.asked.width(), misfit());
        ensure!(values.len() as i64 == count.max(0).saturating_mul(width as i64), misfit());
        let answer = (count >= 0).then(|| values.chunks(width).map(Row::from).collect());
        self.remember(entry.columns, (newest, next), answer, uses.try_into()?);
        Ok(())
    }
}
