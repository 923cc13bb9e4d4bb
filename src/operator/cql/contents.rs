//! Holds the rows of a query's inputs, and turns their changes into joined rows for its SELECT.

use anyhow::Result;
use foldhash::HashMap;

use super::select::Select;
use crate::descriptor::{CqlSelect, Joining};
use crate::expr::EvalContext;
use crate::expr::aggregate::Sign;
use crate::operator::join::{Chain, Change};
use crate::operator::{Context, Lookup};
use crate::state::{
    Dirty, Entry, Origin, OwnedEntry, RowTable, Slot, SlotTable, Tables, Visit, misfit, table_names,
};
use crate::value::{Value, Zone};

pub struct Contents {
    /// For each input. A row is followed by its `previous` values.
    pub rows: Vec<RowTable>,
    /// For each input, what the next `update` does. The caller fills and clears them.
    pub changes: Vec<Change>,
    pub select: Select,
    join: Option<Chain>,
    one_way: Option<OneWay>,
}

/// The joined rows of a UNIDIRECTION join, which stay until the row that made them leaves.
struct OneWay {
    input: usize,
    /// Each is tagged with the number of the row that made it.
    joined: RowTable,
    made: HashMap<Slot, Vec<Slot>>,
    /// By the slots of the rows that made them, so that each one's are saved together and in order.
    dirty: Dirty,
    maker_slots: usize,
}

impl OneWay {
    fn add(&mut self, driver: Slot, slot: Slot) {
        self.made.entry(driver).or_default().push(slot);
        self.maker_slots = self.maker_slots.max(driver as usize + 1);
        self.dirty.touch(driver);
    }

    fn remove_made_by(&mut self, driver: Slot) {
        self.made.remove(&driver).into_iter().flatten().for_each(|slot| self.joined.remove(slot));
        self.dirty.touch(driver);
    }

    fn made_by<'a>(
        &'a self,
        drivers: &'a [Slot],
    ) -> impl Iterator<Item = (&'a [Value], &'a Origin)> {
        let slots = drivers.iter().filter_map(|driver| self.made.get(driver)).flatten();
        slots.map(|slot| (self.joined.get(*slot), self.joined.origin(*slot)))
    }

    /// Gives each restored row to the one that made it. Rows from different tasks can have the same
    /// number, but then differ in their key.
    fn find_makers(&mut self, rows: &[RowTable], drivers: &[Slot]) -> Result<()> {
        let start: usize = rows[..self.input].iter().map(RowTable::width).sum();
        let rows = &rows[self.input];
        let identity = |slot: &Slot| ((rows.origin(*slot).rank.0, rows.get(*slot)), *slot);
        let makers: HashMap<_, _> = drivers.iter().map(identity).collect();
        for slot in Vec::from_iter(self.joined.slots()) {
            let own = &self.joined.get(slot)[start..][..rows.width()];
            let maker = *makers.get(&(self.joined.tag(slot), own)).ok_or_else(misfit)?;
            self.add(maker, slot);
        }
        Ok(())
    }
}

impl SlotTable for OneWay {
    fn slot_count(&self) -> usize {
        self.maker_slots
    }

    fn dirty(&self) -> &Dirty {
        &self.dirty
    }

    fn entries(&self, slot: Slot, _: &mut OwnedEntry, visit: &mut Visit) -> Result<()> {
        self.made.get(&slot).into_iter().flatten().try_for_each(|it| self.joined.visit(*it, visit))
    }

    fn take_back(&mut self, entry: Entry) -> Result<()> {
        self.joined.restore(entry).map(drop)
    }
}

impl Contents {
    pub fn new(
        query: &CqlSelect,
        zone: &Zone,
        lookup: Option<Box<dyn Lookup>>,
    ) -> Result<Contents> {
        let widths = query.inputs.iter().map(|input| input.types.len() + query.previous.len());
        let joined = RowTable::new(widths.clone().sum());
        Ok(Contents {
            rows: widths.map(RowTable::new).collect(),
            changes: query.inputs.iter().map(|_| Change::default()).collect(),
            select: Select::new(query, zone, lookup)?,
            join: match &query.from {
                Joining::Join { steps, .. } => Some(Chain::new(&query.inputs, steps, zone)?),
                _ => None,
            },
            one_way: query.unidirection().map(|input| OneWay {
                input,
                joined,
                made: HashMap::default(),
                dirty: Dirty::default(),
                maker_slots: 0,
            }),
        })
    }

    /// Makes one update. The entering rows, and no others, have numbers from `since` on.
    #[inline]
    pub fn update(
        &mut self,
        context: &EvalContext,
        since: i64,
        excludes: bool,
        cx: &mut Context,
    ) -> Result<()> {
        self.select.begin(context, excludes);
        match (&self.join, &self.one_way) {
            (None, _) => self.update_single(cx)?,
            (Some(_), None) => self.update_join(since, cx)?,
            (Some(_), Some(_)) => self.update_one_way(cx)?,
        }
        self.select.finish(cx)
    }

    #[inline]
    fn update_single(&mut self, cx: &mut Context) -> Result<()> {
        let (rows, change, select) = (&self.rows[0], &self.changes[0], &mut self.select);
        if select.takes_entering() {
            for &slot in &change.entering {
                select.enter(rows.get(slot), rows.origin(slot), cx)?;
            }
        }
        if select.takes_leaving() {
            for &slot in &change.leaving {
                select.leave(rows.get(slot), rows.origin(slot))?;
            }
        }
        if select.shows_rows() {
            for &slot in if select.shows_leaving() { &change.leaving } else { &change.entering } {
                select.show(rows.get(slot), rows.origin(slot), cx)?;
            }
        }
        Ok(())
    }

    fn update_join(&mut self, since: i64, cx: &mut Context) -> Result<()> {
        let Contents { rows, changes, select, join: Some(join), .. } = self else { return Ok(()) };
        if select.takes_entering() {
            let mut fold = |row: &[Value], origin: &Origin, sign| match sign {
                Sign::Accumulate => select.enter(row, origin, cx),
                Sign::Retract => select.leave(row, origin),
            };
            join.apply(rows, changes, Some(&mut fold))?;
        } else {
            join.apply(rows, changes, None)?;
        }
        if select.shows_rows() {
            let show = |row: &[Value], origin: &Origin| select.show(row, origin, cx);
            join.fresh(rows, changes, |origin| origin.rank.0 >= since, show)?;
        }
        join.settle();
        Ok(())
    }

    /// The driving input's rows are in the join only for the update in which they enter.
    fn update_one_way(&mut self, cx: &mut Context) -> Result<()> {
        let Contents { rows, changes, select, join: Some(join), one_way: Some(one_way) } = self
        else {
            return Ok(());
        };
        let input = one_way.input;
        let leaving = std::mem::take(&mut changes[input].leaving);
        for &slot in &changes[input].entering {
            rows[input].origin_mut(slot).driver = Some(slot);
        }
        join.apply(rows, changes, None)?;
        let is_driven = |origin: &Origin| origin.driver.is_some();
        if select.takes_entering() {
            join.fresh(rows, changes, is_driven, |row, origin| {
                if let Some(driver) = origin.driver.filter(|_| select.takes_leaving()) {
                    let slot = one_way.joined.insert(row, *origin);
                    one_way.joined.set_tag(slot, rows[input].origin(driver).rank.0);
                    one_way.add(driver, slot);
                }
                select.enter(row, origin, cx)
            })?;
        }
        one_way.made_by(&leaving).try_for_each(|(row, origin)| select.leave(row, origin))?;
        if select.shows_leaving() {
            one_way.made_by(&leaving).try_for_each(|(row, origin)| select.show(row, origin, cx))?;
        } else if select.shows_rows() {
            join.fresh(rows, changes, is_driven, |row, origin| select.show(row, origin, cx))?;
        }
        leaving.iter().for_each(|driver| one_way.remove_made_by(*driver));
        join.settle();
        join.withdraw(rows, input, &changes[input].entering)?;
        changes[input].leaving = leaving;
        Ok(())
    }

    /// Empties the join after a window's update; its rows stay held.
    pub fn clear_join(&mut self) {
        self.join.iter_mut().for_each(Chain::clear);
    }

    pub fn bytes(&self) -> usize {
        let made = self.one_way.iter().map(|one_way| &one_way.joined);
        let rows: usize = self.rows.iter().chain(made).map(RowTable::bytes).sum();
        rows + self.join.as_ref().map_or(0, Chain::bytes) + self.select.bytes()
    }

    pub fn tables(&mut self) -> Tables<'_> {
        let mut tables = self.select.tables();
        for (index, rows) in self.rows.iter_mut().enumerate() {
            tables.push((table_names::rows(index), rows));
        }
        if let Some(one_way) = &mut self.one_way {
            tables.push((table_names::MADE_ROWS.into(), one_way));
        }
        tables
    }

    /// Rebuilds the join and the groups from restored rows, which `changes` give as entering.
    pub fn restore(&mut self) -> Result<()> {
        let Contents { rows, changes, select, join, one_way } = self;
        let folds = select.takes_leaving();
        let mut fold = |row: &[Value], origin: &Origin, _| select.restore(row, origin);
        match (join.as_mut(), one_way) {
            (None, _) => {
                for &slot in changes[0].entering.iter().filter(|_| folds) {
                    fold(rows[0].get(slot), rows[0].origin(slot), Sign::Accumulate)?;
                }
            }
            (Some(join), None) if folds => join.apply(rows, changes, Some(&mut fold))?,
            (Some(join), None) => join.apply(rows, changes, None)?,
            (Some(join), Some(one_way)) => {
                let drivers = std::mem::take(&mut changes[one_way.input].entering);
                one_way.find_makers(rows, &drivers)?;
                one_way
                    .made_by(&drivers)
                    .try_for_each(|(row, it)| fold(row, it, Sign::Accumulate))?;
                join.apply(rows, changes, None)?;
            }
        }
        join.iter_mut().for_each(Chain::settle);
        Ok(())
    }
}
