//! The first rows of each key. If the input only grows, it holds no rows past those.

mod difference;
mod forest;
mod standings;

use anyhow::Result;

use super::changes::Emitter;
use super::one_row::{OneRow, Rule};
use super::{key_at, row_types};
use crate::descriptor::{self, Numbering};
use crate::operator::row_order::RowOrder;
use crate::operator::{Context, Due, Operator, Unit, Units};
use crate::state::{Entry, Expiry, KeyedRows, Slot, Tables, table_names};
use crate::value::{Block, RowKind, Type, Value, Zone};
use difference::{Difference, Touched};
use forest::BACK;
use standings::Standings;

pub fn build(spec: &descriptor::TopN, types: &[Type], zone: &Zone) -> Result<Box<dyn Operator>> {
    let descriptor::TopN { key, order, numbered, updates, ttl } = spec;
    order.check()?;
    let types = row_types(types, *updates)?;
    if !updates && order.keeps_one() && order.last == 1 {
        let rule = Rule::Best {
            order: RowOrder::new(&order.by, types, zone)?,
            newest_first: order.newest_first,
            rank: numbered.then_some(Value::Long(1)),
        };
        return OneRow::build(rule, key, *ttl, types, zone);
    }
    let numbers_rows = order.numbering == Numbering::RowNumber;
    // Where few rows are held and none leaves, each keeps its own place among those that it ties with.
    let counts = *updates || !numbers_rows;
    let rows = KeyedRows::new(key_at(key, types, zone)?, types.len(), counts, Expiry::new(*ttl)?);
    Ok(Box::new(TopN {
        standings: Standings::new(order, rows, types, zone)?,
        updates: *updates,
        renews: numbers_rows && order.newest_first,
        has_ttl: ttl.is_some(),
        touched: Vec::new(),
        is_touched: Vec::new(),
        processing_time: i64::MIN,
        difference: Difference::new(*numbered),
    }))
}

struct TopN {
    standings: Standings,
    updates: bool,
    /// Equal rows stand together: where the first of them came, or with this the last.
    renews: bool,
    has_ttl: bool,
    /// Since the last flush.
    touched: Vec<Touched>,
    is_touched: Vec<bool>,
    processing_time: i64,
    difference: Difference,
}

impl TopN {
    fn count(&mut self, slot: Slot, gain: i64) {
        let anchor = self.standings.anchor(slot);
        for slot in [slot, anchor] {
            self.is_touched.resize(self.is_touched.len().max(slot as usize + 1), false);
            if !std::mem::replace(&mut self.is_touched[slot as usize], true) {
                self.touched.push(Touched { slot, count: self.standings.rows.header(slot).count });
            }
        }
        self.standings.count(slot, anchor, gain);
    }

    fn add(&mut self, row: &[Value], cx: &mut Context) {
        let key = self.standings.rows.intern(row);
        let gap = self.standings.gap_for(key, row);
        if !self.updates && gap.position >= self.standings.shown.end {
            return self.standings.rows.drop_if_empty(key);
        }
        let mut count = 1;
        if self.renews
            && let Some(earlier) = self.standings.rows.find(row)
        {
            count += self.standings.rows.header(earlier).count;
            self.count(earlier, 1 - count);
            self.standings.rows.hide(earlier);
        }
        let (slot, is_new) = self.standings.rows.find_or_add(key, row);
        if is_new {
            self.standings.rows.header_mut(slot).tag = cx.next_number();
            self.standings.place(slot, gap);
        }
        self.standings.rows.renew(slot, cx.processing_time);
        self.count(slot, count);
    }

    /// A key expires as a whole, when its first row does, because to forget a row that has been
    /// sent would shift the ranks of others. A row past those expires by itself.
    fn expire(&mut self, slot: Slot, now: i64) {
        let all = &mut self.standings;
        let key = all.rows.key_of(slot);
        let first = all.forest.end(key, BACK).filter(|first| *first != slot);
        let changed = first.map(|first| all.rows.expiry().changed(first));
        match changed.filter(|time| !all.rows.expiry().is_due(*time, now)) {
            None => all.trim(key, |_, _| true),
            Some(_) if all.is_past_shown(slot) => all.remove(slot),
            Some(time) => all.rows.renew(slot, time),
        }
        all.rows.drop_if_empty(key);
    }
}

impl Operator for TopN {
    fn process(&mut self, _: usize, rows: Block, cx: &mut Context) -> Result<()> {
        self.processing_time = self.processing_time.max(cx.processing_time);
        for row in rows.rows() {
            let (kind, row) = RowKind::split(row, self.updates);
            if kind.adds() {
                self.add(row, cx);
            } else if let Some(slot) = self.standings.rows.find(row)
                && self.standings.rows.header(slot).count > 0
            {
                self.count(slot, -1);
            }
        }
        Ok(())
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        let TopN { standings: all, touched, is_touched, difference, .. } = self;
        let latest = std::mem::replace(&mut self.processing_time, i64::MIN);
        let mut out = Emitter { processing_time: latest.max(cx.processing_time), cx };
        touched.sort_unstable_by_key(|it| all.rows.key_of(it.slot));
        let mut keys = Vec::from_iter(
            touched.chunk_by_mut(|a, b| all.rows.key_of(a.slot) == all.rows.key_of(b.slot)),
        );
        // By arrival, since the keys' slots depend on history.
        keys.sort_by_cached_key(|rows| rows.iter().map(|it| all.rows.header(it.slot).tag).max());
        for rows in keys {
            let key = all.rows.key_of(rows[0].slot);
            rows.sort_unstable_by(|a, b| all.compare(a.slot, b.slot));
            difference.find(all, rows);
            difference.emit(all, &mut out)?;
            for &Touched { slot, .. } in &*rows {
                is_touched[slot as usize] = false;
                all.weigh(slot);
                if all.rows.header(slot).count == 0 {
                    all.remove(slot);
                }
            }
            if !self.updates {
                all.trim(key, Standings::is_past_shown);
            }
            if self.has_ttl
                && let Some(first) = all.forest.end(key, BACK)
            {
                all.rows.renew(first, out.processing_time);
            }
            all.rows.drop_if_empty(key);
        }
        touched.clear();
        Ok(())
    }

    fn advance(&mut self, cx: &mut Context) -> Result<()> {
        self.flush(cx)?;
        let now = cx.now.processing_time;
        while let Some(slot) = self.standings.rows.next_expired(now) {
            self.expire(slot, now);
        }
        Ok(())
    }

    fn state_bytes(&self) -> usize {
        self.standings.bytes()
    }

    fn tables(&mut self) -> Tables<'_> {
        vec![(table_names::rows(0), &mut self.standings.rows)]
    }

    fn restored(&mut self) -> Result<()> {
        self.standings.place_restored();
        Ok(())
    }

    fn units(&mut self) -> Option<&mut dyn Units> {
        Some(self)
    }
}

impl Units for TopN {
    fn unit_of_row(&mut self, _: usize, row: &[Value], _: i64, unit: &mut Unit) {
        unit.push(self.standings.rows.key_of_row(row));
    }

    fn place(&mut self, _: usize, entry: Entry, unit: &mut Unit) -> Result<Due> {
        unit.push(self.standings.rows.key_of_row(entry.columns));
        Ok(Due::NEVER.expiring(self.standings.rows.expires(entry)?))
    }
}
