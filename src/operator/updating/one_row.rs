//! The operators that need only one row for each key.

use std::cmp::Ordering;

use anyhow::Result;

use super::changes::{Changed, whole};
use super::{key_at, row_types};
use crate::descriptor::Normalize;
use crate::operator::row_order::RowOrder;
use crate::operator::{Context, Due, Operator, Unit, Units};
use crate::state::{Entry, Expiry, RowPerKey, Tables, table_names};
use crate::value::{Block, RowKind, Type, Value, Zone};

/// Which row a key has.
pub enum Rule {
    /// The last to be added, unless anything has been retracted since.
    Normalize,
    /// The same, but it emits upserts, and keeps nothing after a flush.
    Upsert,
    /// The first in this order, of an input that only grows. Any ranks are the constant `rank`.
    Best { order: RowOrder, newest_first: bool, rank: Option<Value> },
}

pub struct OneRow {
    rule: Rule,
    rows: RowPerKey,
    changed: Changed,
}

pub fn normalize(spec: &Normalize, types: &[Type], zone: &Zone) -> Result<Box<dyn Operator>> {
    OneRow::build(Rule::Normalize, &spec.key, spec.ttl, row_types(types, true)?, zone)
}

impl OneRow {
    /// `types` are without the kind.
    pub fn build(
        rule: Rule,
        key: &[usize],
        ttl: Option<i64>,
        types: &[Type],
        zone: &Zone,
    ) -> Result<Box<dyn Operator>> {
        let rows = RowPerKey::new(key_at(key, types, zone)?, types.len(), Expiry::new(ttl)?);
        Ok(Box::new(OneRow { rule, rows, changed: Changed::new() }))
    }
}

impl Operator for OneRow {
    fn process(&mut self, _: usize, block: Block, cx: &mut Context) -> Result<()> {
        let OneRow { rule, rows, changed } = self;
        changed.arrive(cx.processing_time);
        for row in block.rows() {
            let (kind, row) = RowKind::split(row, !matches!(rule, Rule::Best { .. }));
            let (key, is_new) = rows.intern(row);
            let held = match (&*rule, rows.get(key)) {
                (Rule::Upsert, _) if is_new && !kind.adds() => Some(row),
                (Rule::Best { order, newest_first, .. }, Some(held)) => {
                    match order.compare(row, held) {
                        Ordering::Less => Some(held),
                        Ordering::Equal if *newest_first => Some(held),
                        _ => continue,
                    }
                }
                (_, held) => held,
            };
            changed.note(key, held);
            rows.set(key, kind.adds().then_some(row), cx.processing_time);
        }
        Ok(())
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        let OneRow { rule, rows, changed } = self;
        changed.drain(cx, |key, sent, out| {
            let row = rows.get(key);
            match rule {
                Rule::Normalize => out.change(sent.map(whole), row.map(whole))?,
                Rule::Upsert => out.upsert(sent, row)?,
                Rule::Best { rank, .. } => {
                    let rank = rank.as_slice();
                    out.change(sent.map(|it| [it, rank]), row.map(|it| [it, rank]))?
                }
            }
            if row.is_none() || matches!(rule, Rule::Upsert) {
                rows.remove(key);
            }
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

    fn units(&mut self) -> Option<&mut dyn Units> {
        if matches!(self.rule, Rule::Upsert) { None } else { Some(self) }
    }
}

impl Units for OneRow {
    fn unit_of_row(&mut self, _: usize, row: &[Value], _: i64, unit: &mut Unit) {
        unit.push(self.rows.key_of_row(row));
    }

    fn place(&mut self, _: usize, entry: Entry, unit: &mut Unit) -> Result<Due> {
        unit.push(self.rows.key_of_row(entry.columns));
        Ok(Due::NEVER.expiring(self.rows.expires(entry)?))
    }
}
