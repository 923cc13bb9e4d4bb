//! Lowers `JOIN … FOR SYSTEM_TIME AS OF`: to a lookup, or to a join with the versions of a table.

use std::collections::HashMap;
use std::rc::Rc;

use super::join::Sides;
use super::nodes::Placement;
use super::{Layout, Rows, Time, Wanted};
use crate::descriptor::{LookupSpec, MatchingKind, Numbering, OperatorKind, READ_AT, TemporalJoin};
use crate::expr::Expr;
use crate::plan::bind::sql::Builder;
use crate::plan::bind::sql::tree::{Id, Op, Rel, equality, long, widened};
use crate::plan::bind::table::Table;
use crate::syntax::{Result, unsupported};
use crate::value::{Column, RowKind, Type};

/// What `AS OF` joins, once the filters of the table's views are part of ON.
struct AsOf {
    outer: bool,
    on: Vec<Expr>,
    time: Id,
}

impl Builder<'_, '_> {
    pub(super) fn lower_as_of(&mut self, mut rel: Rel, wanted: &Wanted) -> Result<Rows> {
        let mut left = self.lower_input(&mut rel, wanted)?;
        let Op::AsOf { outer, mut on, time } = std::mem::take(&mut rel.op) else {
            unreachable!("it is AS OF")
        };
        let by_clock =
            self.is_clock(&left, &self.ids.expr(time), "FOR SYSTEM_TIME AS OF", rel.span)?;
        let mut right = rel.inputs.remove(0);
        // A version that a filter drops still ends the one before it.
        lift_filters(&mut right, &mut on);
        let join = AsOf { outer, on, time };
        if let Rel { op: Op::Table { table, .. }, .. } = base(&mut right)
            && by_clock
            && table.is_lookup()
        {
            let table = table.clone();
            self.lookup(&mut left, (right, table), join, wanted, &rel)?;
            return Ok(left);
        }
        self.temporal_join(left, right, (join, by_clock), wanted, &rel)
    }

    fn lookup(
        &mut self,
        rows: &mut Rows,
        (mut right, table): (Rel, Rc<Table>),
        mut join: AsOf,
        wanted: &Wanted,
        rel: &Rel,
    ) -> Result<()> {
        let mut computed = Vec::new();
        while !right.inputs.is_empty() {
            if let Op::Project(values) = right.unwrap().op {
                computed.push(values);
            }
        }
        let Op::Table { ids, .. } = &right.op else { unreachable!("its base is the table") };
        let is_left =
            |value: &Expr| !value.any(|it| it.as_column().is_some_and(|id| !rows.has(id)));
        let mut layout = Layout::of(rows, wanted, &self.ids);
        let (mut keys, mut args) = (Vec::new(), Vec::new());
        join.on.retain(|condition| {
            let place = |own: &Expr| ids.iter().position(|id| Some(*id) == widened(own));
            let Some(([own, value], false)) =
                equality(condition, |own, value| place(own).is_some() && is_left(value))
            else {
                return true;
            };
            let Some(key) = place(&own).filter(|key| !keys.contains(key)) else { return true };
            let Ok(value) = value.cast(self.ids.column(ids[key]).ty, None) else { return true };
            keys.push(key);
            args.push(layout.argument(&value));
            // A key that is narrowed to its column's type may find a row that is not equal to it.
            own.as_column().is_none()
        });
        if keys.is_empty() {
            let error = unsupported(
                rel.span,
                format!(
                    "to look rows up in `{}`, ON needs an equality with a column of it",
                    table.name
                ),
            );
            return Err(error.help("as in ON t.id = customers.id"));
        }
        let (spec, values) = self.planner.lookup_table(&table, right.span, &keys, args)?;
        let found = self.ids.add_all(spec.columns.clone());
        let values = values.into_iter().map(|it| it.renumbered(|place| found[place]));
        let mut meanings: HashMap<Id, Expr> = ids.iter().copied().zip(values).collect();
        let expand = |expr: &mut Expr, meanings: &HashMap<Id, Expr>| {
            expr.replace_columns(&mut |id, ty| {
                meanings.get(&id).cloned().unwrap_or(Expr::Column(id, ty))
            })
        };
        for (id, mut value) in computed.into_iter().rev().flatten() {
            expand(&mut value, &meanings);
            meanings.insert(id, value);
        }
        let mut condition = Expr::conjunction(join.on);
        if let Some(condition) = &mut condition {
            expand(condition, &meanings);
            condition.walk(&mut |it| {
                _ = it.as_column().filter(|id| !found.contains(id)).map(|_| layout.place(it))
            });
        }
        self.lay_out(rows, &layout, rows.read_at.is_some(), rel)?;
        let width = self.planner.plan.nodes[rows.node].columns.len();
        let place = |id: Id| {
            found
                .iter()
                .position(|it| *it == id)
                .map_or_else(|| layout.places[&id], |at| width + at)
        };
        condition.iter_mut().for_each(|it| it.renumber(place));
        let lookup = OperatorKind::Lookup(LookupSpec { condition, outer: join.outer, ..spec });
        self.append(rows, lookup, &found, Placement::Own("lookup"), rel)?;

        let finds_one = !table.key.is_empty() && table.key.iter().all(|it| keys.contains(it));
        (rows.key, rows.is_ordered) = (rows.key.take().filter(|_| finds_one), false);
        rows.drifts = rows.kind.map(|_| rel.span);
        let mut values: Vec<_> =
            meanings.into_iter().map(|(id, value)| (id, rows.over(&value))).collect();
        values.sort_by_key(|(id, _)| *id);
        self.define(rows, values, wanted, rel)
    }

    fn temporal_join(
        &mut self,
        mut left: Rows,
        mut right: Rel,
        (mut join, by_clock): (AsOf, bool),
        wanted: &Wanted,
        rel: &Rel,
    ) -> Result<Rows> {
        let (mut key, time) = self.take_versions(&mut right, by_clock)?;
        let mut needed = wanted.clone();
        needed.extend(key.iter().flatten().chain(time.iter().filter(|_| !by_clock)));
        join.on.iter().for_each(|it| it.each_column(|id| _ = needed.insert(id)));
        let right = self.lower(right, &needed)?;
        key = key
            .or(right.key.clone().filter(|_| by_clock && (right.is_ordered || !right.updates())));
        let Some(key) = key else {
            return Err(unsupported(rel.span, "this has no versions, for it has no key")
                .help("give the table a PRIMARY KEY, or join a view of each key's last row"));
        };
        let time = match time.filter(|time| right.times.get(time) == Some(&Time::Event)) {
            _ if by_clock => None,
            Some(time) => Some([join.time, time]),
            None => {
                return Err(unsupported(
                    rel.span,
                    "this has no event time, to say when each version holds",
                )
                .help("give the table a WATERMARK, or join it AS OF a processing time"));
            }
        };
        let mut keys = Vec::new();
        for id in key {
            let is_key = |value: &Expr, own: &Expr| {
                widened(own) == Some(id)
                    && !value.any(|it| it.as_column().is_some_and(|id| !left.has(id)))
            };
            let found = join
                .on
                .iter()
                .enumerate()
                .find_map(|(at, it)| Some((at, equality(it, is_key).filter(|it| !it.1)?.0)));
            let Some((place, pair)) = found else {
                let message = format!(
                    "ON needs an equality with `{}`, of the table's key",
                    self.ids.column(id).name
                );
                return Err(unsupported(rel.span, message));
            };
            join.on.remove(place);
            keys.push(pair);
        }
        let mut layouts = [&left, &right].map(|rows| Layout::of(rows, wanted, &self.ids));
        // By processing time no row waits for a watermark, so what follows may still find it late.
        let is_timed = left.times.iter().any(|(id, it)| *it == Time::Event && wanted.contains(id));
        let left_read_at = left.read_at.filter(|_| by_clock && is_timed).map(|place| {
            let id = self.ids.add(Column::new(READ_AT, Type::Long));
            left.places.insert(id, place);
            layouts[0].place(&self.ids.expr(id))
        });
        let mut sides = Sides { rows: [left, right], layouts };
        let event_time = time
            .map(|times| [0, 1].map(|side| sides.layouts[side].place(&self.ids.expr(times[side]))));
        let matching = sides.matching(
            if join.outer { MatchingKind::Left } else { MatchingKind::Inner },
            &keys,
            join.on,
        );
        let Sides { rows: [left, right], layouts } = &mut sides;
        let updates = [left.updates(), right.updates()];
        if updates[0] {
            self.warn_of_growth(
                None,
                "the left rows update, so every version is kept, and each row's match",
                rel,
            );
        } else if !by_clock {
            self.reject_late(left, join.time, rel)?;
        }
        self.lay_out(left, &layouts[0], false, rel)?;
        right.drifts = None;
        self.lay_out(right, &layouts[1], !by_clock && updates[1] && right.read_at.is_some(), rel)?;
        let read_at = right.read_at;
        if read_at.is_some() {
            let id = self.ids.add(Column::new(READ_AT, Type::Long));
            layouts[1].place(&self.ids.expr(id));
        }

        let kind =
            OperatorKind::TemporalJoin(TemporalJoin { matching, event_time, updates, read_at });
        let mut rows =
            self.join_node(&sides, (kind, true), (None, updates[0].then(RowKind::column)), rel)?;
        let left = &sides.rows[0];
        let stays = |id: &&Id| left.times[*id] == Time::Clock || by_clock && left.has(**id);
        rows.keep_times(left, left.times.keys().filter(stays).copied().chain([join.time]));
        rows.read_at = left_read_at;
        rows.kind = left.kind.map(|_| self.planner.plan.nodes[rows.node].columns.len() - 1);
        (rows.cause, rows.key) = (left.cause.clone(), left.key.clone());
        Ok(self.explained(rows))
    }

    /// Has the tree give every version, rather than the last. Gives their key and their time.
    fn take_versions(
        &mut self,
        rel: &mut Rel,
        by_clock: bool,
    ) -> Result<(Option<Vec<Id>>, Option<Id>)> {
        let base = base(rel);
        Ok(match &mut base.op {
            Op::Table { table, ids, raw } if !table.key.is_empty() => {
                *raw = true;
                let time = self.planner.scan_table(table, base.span)?.event_time;
                (
                    Some(table.key.iter().map(|place| ids[*place]).collect()),
                    time.map(|place| ids[place]),
                )
            }
            Op::Rank { id, key, order }
                if let [time] = &order.by[..]
                    && let Some(time) = time.value.as_column().filter(|_| time.descending)
                    && (order.last, order.numbering) == (1, Numbering::RowNumber)
                    && !by_clock =>
            {
                let key = key.clone();
                base.op = Op::Project(vec![(*id, long(1))]);
                (Some(key), Some(time))
            }
            Op::Rank { key, order, .. }
                if (order.last, order.numbering) == (1, Numbering::RowNumber) =>
            {
                (Some(key.clone()), None)
            }
            Op::Aggregate { keys, .. } => (Some(keys.clone()), None),
            _ => (None, None),
        })
    }
}

/// The first node that does more than compute columns.
fn base(rel: &mut Rel) -> &mut Rel {
    match rel.op {
        Op::Project(_) => base(&mut rel.inputs[0]),
        _ => rel,
    }
}

/// Leaves only projections above its base.
fn lift_filters(rel: &mut Rel, on: &mut Vec<Expr>) {
    match &mut rel.op {
        Op::Project(_) => return lift_filters(&mut rel.inputs[0], on),
        Op::Filter(conditions) => on.append(conditions),
        Op::Shared(_) => {}
        _ => return,
    }
    rel.unwrap();
    lift_filters(rel, on);
}
