//! Turns changes into the upserts and deletes of a table with a key.
//!
//! The two halves of an update can come through different tasks, the new row before the old one's
//! retraction. Deleting the key then would lose the new row, so all of a key's rows are held.

use anyhow::Result;

use super::changes::Changed;
use super::one_row::{OneRow, Rule};
use super::{key_at, row_types};
use crate::descriptor;
use crate::operator::{Context, Due, Operator, Unit, Units};
use crate::state::{Entry, Expiry, KeyedRows, Slot, Tables, table_names};
use crate::value::{Block, RowKind, Type, Value, Zone};

pub fn build(spec: &descriptor::Upsert, types: &[Type], zone: &Zone) -> Result<Box<dyn Operator>> {
    let types = row_types(types, true)?;
    if spec.ordered {
        return OneRow::build(Rule::Upsert, &spec.key, None, types, zone);
    }
    let (key, expiry) = (key_at(&spec.key, types, zone)?, Expiry::new(spec.ttl)?);
    let rows = KeyedRows::new(key, types.len(), true, expiry);
    Ok(Box::new(Upsert { rows, changed: Changed::new(), forgets: spec.ttl.is_some() }))
}

struct Upsert {
    rows: KeyedRows,
    changed: Changed,
    /// It has a TTL, so the table may have rows that it no longer knows of.
    forgets: bool,
}

fn newest(rows: &KeyedRows, key: Slot) -> Option<&[Value]> {
    rows.last(key).map(|slot| rows.row(slot))
}

impl Operator for Upsert {
    fn process(&mut self, _: usize, block: Block, cx: &mut Context) -> Result<()> {
        let Upsert { rows, changed, forgets } = self;
        changed.arrive(cx.processing_time);
        for row in block.rows() {
            let (kind, row) = RowKind::split(row, true);
            let key = rows.intern(row);
            let forgotten = (*forgets && !kind.adds()).then_some(row);
            changed.note(key, newest(rows, key).or(forgotten));
            if kind.adds() {
                let (slot, _) = rows.find_or_add(key, row);
                rows.header_mut(slot).count += 1;
                rows.move_last(slot);
                rows.renew(slot, cx.processing_time);
            } else if let Some(slot) = rows.find(row) {
                rows.remove_one(slot);
            }
        }
        Ok(())
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        let Upsert { rows, changed, .. } = self;
        changed.drain(cx, |key, sent, out| {
            out.upsert(sent, newest(rows, key))?;
            rows.drop_if_empty(key);
            Ok(())
        })
    }

    fn advance(&mut self, cx: &mut Context) -> Result<()> {
        self.flush(cx)?;
        self.rows.expire(cx.now.processing_time);
        Ok(())
    }

    fn state_bytes(&self) -> usize {
        self.rows.bytes()
    }

    fn tables(&mut self) -> Tables<'_> {
        vec![(table_names::rows(0), &mut self.rows)]
    }

    fn restored(&mut self) -> Result<()> {
        self.rows.take_restored();
        Ok(())
    }

    fn units(&mut self) -> Option<&mut dyn Units> {
        Some(self)
    }
}

impl Units for Upsert {
    fn unit_of_row(&mut self, _: usize, row: &[Value], _: i64, unit: &mut Unit) {
        unit.push(self.rows.key_of_row(row));
    }

    fn place(&mut self, _: usize, entry: Entry, unit: &mut Unit) -> Result<Due> {
        unit.push(self.rows.key_of_row(entry.columns));
        Ok(Due::NEVER.expiring(self.rows.expires(entry)?))
    }
}
