//! Aggregates over SESSION. A session's members are its groups.

use anyhow::Result;

use super::{Grouper, Results};
use crate::descriptor::WindowAggregate;
use crate::expr::Expr;
use crate::expr::aggregate::Leaving;
use crate::operator::window::{Closing, Extent, SessionContents, SessionRule, Sessions};
use crate::operator::{Context, Due, Ending, Operator, Time, Unit, Units, Waiting};
use crate::state::{
    Dirty, Entry, GroupTable, Origin, OwnedEntry, Slot, SlotTable, Tables, Visit, misfit, put,
    table_names,
};
use crate::value::{Append, Block, Type, Value, Zone};

pub struct SessionGroups {
    grouper: Grouper,
    /// Those of all sessions. A key ends in its session's slot. A session that starts with a row
    /// which WHERE drops gets a group of no rows, so that it has one to be saved with.
    groups: GroupTable,
    /// For each group, its session's extent when it last changed. That of one group is up to date,
    /// so the others need not be saved again as their session grows.
    extents: Vec<Extent>,
    key: Vec<Value>,
    /// Naming a unit works the partition out a second time, which must give the same.
    has_portable_partition: bool,
}

pub fn build(
    spec: &WindowAggregate,
    rule: SessionRule,
    types: &[Type],
    zone: &Zone,
) -> Result<Sessions<SessionGroups>> {
    let contents = SessionGroups {
        grouper: Grouper::new(&spec.filter, &spec.group_by, &spec.aggregates, types, zone)?,
        groups: GroupTable::new(spec.group_by.len() + 1, &spec.aggregates, Leaving::Never)?,
        extents: Vec::new(),
        key: Vec::new(),
        has_portable_partition: spec.partition_by.iter().all(Expr::is_portable),
    };
    Sessions::new(rule, &spec.partition_by, types, zone, contents)
}

/// Writes the key of a session's group over `key`.
fn key_in<'a>(session: Slot, group: &[Value], key: &'a mut Vec<Value>) -> &'a [Value] {
    key.clear();
    key.append_all(group);
    key.append_long(session.into());
    key
}

fn without_session(key: &[Value]) -> &[Value] {
    &key[..key.len() - 1]
}

impl SessionGroups {
    /// Gives a group, which a dropped row leaves its session's extent with.
    fn any_group(&mut self, (session, members): (Slot, &mut Vec<Slot>)) -> Slot {
        if members.is_empty() {
            let nulls = vec![Value::Null; self.grouper.key.width()];
            members.push(self.groups.intern(key_in(session, &nulls, &mut self.key)).0);
        }
        members[members.len() - 1]
    }

    #[inline]
    fn note(&mut self, group: Slot, extent: Extent) {
        put(&mut self.extents, group, extent);
        self.groups.dirty.touch(group);
    }
}

impl SessionContents for SessionGroups {
    #[inline]
    fn add(
        &mut self,
        (session, members): (Slot, &mut Vec<Slot>),
        extent: Extent,
        row: &[Value],
        origin: &Origin,
    ) {
        let context = origin.context();
        if !self.grouper.filter.holds(row, &context) {
            let group = self.any_group((session, members));
            return self.note(group, extent);
        }
        let key = self.grouper.key.eval(row, &context);
        let group = match members.last() {
            // Most queries group by the partition, so that a session has just one group.
            Some(last) if without_session(self.groups.keys.key(*last)) == key => *last,
            _ => {
                let (group, new) = self.groups.intern(key_in(session, key, &mut self.key));
                members.extend(new.then_some(group));
                group
            }
        };
        self.note(group, extent);
        self.grouper.add((&mut self.groups, group), (row, &context), origin.rank.0);
    }

    fn merge(
        &mut self,
        (session, members): (Slot, &mut Vec<Slot>),
        others: Vec<Slot>,
    ) -> Result<()> {
        for other in others {
            let key = key_in(session, without_session(self.groups.keys.key(other)), &mut self.key);
            let (group, new) = self.groups.rekey(other, key)?;
            self.note(group, self.extents[other as usize]);
            members.extend(new.then_some(group));
        }
        Ok(())
    }

    fn close(
        &mut self,
        Closing { partition, bounds, members, processing_time }: Closing,
        cx: &mut Context,
    ) -> Result<()> {
        let key_width = self.grouper.key.width();
        self.groups.keys.sort(members);
        let results = Results { bounds, processing_time, key_width, partition };
        for &group in &*members {
            if !self.groups.is_emptied(group) {
                results.emit(&mut self.groups, &[group], cx)?;
            }
        }
        members.iter().for_each(|group| self.groups.remove(*group));
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.groups.saved_bytes() + self.groups.keys.len() * size_of::<Extent>()
    }
}

impl Sessions<SessionGroups> {
    /// An entry's partition and group.
    fn split<'a>(&self, entry: Entry<'a>) -> Result<(&'a [Value], &'a [Value])> {
        let at = entry.columns.len().checked_sub(self.contents.grouper.key.width());
        Ok(entry.columns.split_at(at.ok_or_else(misfit)?))
    }
}

/// The header is a group's, followed by an extent within its session's, and the columns are the
/// partition's and then the group's. The extents of a session's entries add up to its own.
impl SlotTable for Sessions<SessionGroups> {
    fn slot_count(&self) -> usize {
        self.contents.groups.slot_count()
    }

    fn dirty(&self) -> &Dirty {
        &self.contents.groups.dirty
    }

    fn entries(&self, slot: Slot, room: &mut OwnedEntry, visit: &mut Visit) -> Result<()> {
        let SessionGroups { groups, extents, .. } = &self.contents;
        let [group @ .., Value::Long(session)] = groups.keys.key(slot) else { return Ok(()) };
        let Extent { start, end, first } = extents[slot as usize];
        let mut columns = std::mem::take(&mut room.columns);
        columns.clear();
        columns.append_all(self.partition_of(*session as Slot));
        columns.append_all(group);
        groups.visit(slot, &[start, end, first], room, &mut |entry| {
            visit(Entry { columns: &columns, ..entry })
        })?;
        room.columns = columns;
        Ok(())
    }

    fn take_back(&mut self, entry: Entry) -> Result<()> {
        let [rows, start, end] = entry.numbers()?;
        // Version 1 had no late rows.
        let first = entry.numbers().map_or(start, |[_, _, _, first]| first);
        let (partition, group) = self.split(entry)?;
        let session = self.reopen(partition, Extent { start, end, first })?;
        let SessionGroups { groups, key, .. } = &mut self.contents;
        let columns = key_in(session, group, key);
        let (group, new) = if rows > 0 {
            groups.restore(Entry { columns, ..entry })?
        } else {
            groups.intern(columns)
        };
        if new {
            self.add_member(session, group);
        }
        self.contents.note(group, self.extent_of(session));
        Ok(())
    }
}

impl Operator for Sessions<SessionGroups> {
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
        vec![(table_names::GROUPS.into(), self)]
    }

    fn dropped_all(&self) -> Option<&'static str> {
        self.contents.grouper.filter.dropped_all().then_some("filter")
    }

    fn units(&mut self) -> Option<&mut dyn Units> {
        if self.contents.has_portable_partition { Some(self) } else { None }
    }
}

impl Units for Sessions<SessionGroups> {
    fn unit_of_row(&mut self, _: usize, row: &[Value], processing_time: i64, unit: &mut Unit) {
        self.name(row, processing_time, unit);
    }

    fn place(&mut self, _: usize, entry: Entry, unit: &mut Unit) -> Result<Due> {
        let [_, _, end] = entry.numbers()?;
        unit.push(self.split(entry)?.0);
        Ok(self.due(end))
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
