//! Holds rows until their session closes, for a SESSION whose rows are read one by one.

use anyhow::Result;

use super::{Closing, Extent, SessionContents, SessionRule, Sessions};
use crate::descriptor::{SessionRows, columns_at};
use crate::operator::{Context, Due, Ending, Operator, Time, Unit, Units, Waiting};
use crate::state::{Entry, Origin, RowTable, Slot, Tables, table_names};
use crate::value::{Block, Type, Value, Zone};

pub fn session_rows(spec: &SessionRows, types: &[Type], zone: &Zone) -> Result<Sessions<RowTable>> {
    let SessionRows { gap, event_time, read_at, .. } = *spec;
    let rule = SessionRule { gap, inclusive: true, event_time, read_at };
    Sessions::new(rule, &columns_at(&spec.key, types), types, zone, RowTable::new(types.len()))
}

/// A session's members are its rows.
impl SessionContents for RowTable {
    fn add(
        &mut self,
        (_, members): (Slot, &mut Vec<Slot>),
        _: Extent,
        row: &[Value],
        origin: &Origin,
    ) {
        members.push(self.insert(row, *origin));
    }

    fn merge(&mut self, (_, members): (Slot, &mut Vec<Slot>), others: Vec<Slot>) -> Result<()> {
        members.extend(others);
        Ok(())
    }

    fn close(&mut self, session: Closing, cx: &mut Context) -> Result<()> {
        self.sort_by_rank(session.members);
        for &slot in &*session.members {
            session.bounds.emit(self.get(slot), session.processing_time, cx)?;
            self.remove(slot);
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        RowTable::bytes(self)
    }
}

impl Operator for Sessions<RowTable> {
    fn process(&mut self, _: usize, rows: Block, cx: &mut Context) -> Result<()> {
        rows.rows().try_for_each(|row| self.add(row, cx))
    }

    fn advance(&mut self, cx: &mut Context) -> Result<()> {
        self.close_due(cx)
    }

    fn finish(&mut self, cx: &mut Context) -> Result<()> {
        self.close_until(i64::MAX, cx)
    }

    fn waiting(&self) -> Waiting {
        Sessions::waiting(self)
    }

    fn state_bytes(&self) -> usize {
        self.bytes()
    }

    fn tables(&mut self) -> Tables<'_> {
        vec![(table_names::rows(0), &mut self.contents)]
    }

    fn restored(&mut self) -> Result<()> {
        for slot in self.contents.take_restored() {
            let (row, origin) = (self.contents.get(slot).to_vec(), *self.contents.origin(slot));
            let session = self.reopen_for(&row, &origin)?;
            self.add_member(session, slot);
        }
        Ok(())
    }

    fn units(&mut self) -> Option<&mut dyn Units> {
        Some(self)
    }
}

impl Units for Sessions<RowTable> {
    fn unit_of_row(&mut self, _: usize, row: &[Value], processing_time: i64, unit: &mut Unit) {
        self.name(row, processing_time, unit);
    }

    fn place(&mut self, _: usize, entry: Entry, unit: &mut Unit) -> Result<Due> {
        let (origin, _) = Origin::of(entry)?;
        self.name(entry.columns, origin.processing_time, unit);
        Ok(self.due_after(&origin))
    }

    fn horizon(&self, now: Time) -> i64 {
        self.passed(now)
    }

    fn run_until(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        self.close_until(time, cx)
    }

    fn ending(&self) -> Ending {
        Ending::All
    }
}
