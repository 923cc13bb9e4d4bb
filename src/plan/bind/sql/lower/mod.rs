//! Turns a query's tree into nodes of the logical plan.
//!
//! On the way down it finds which columns are read. On the way up it numbers them, and finds which
//! are times and whether the rows update, which decide the operator for each node.

mod aggregate;
mod as_of;
mod join;
mod nodes;
mod order;
mod pattern;
mod rows;
mod source;
mod window;

use std::collections::BTreeSet;

use super::Builder;
use super::tree::{Id, NULL, Op, Rel, call};
use crate::descriptor::{OperatorKind, READ_AT, Unnest};
use crate::expr::Expr;
use crate::plan::logical;
use crate::syntax::{Result, unsupported};
use crate::value::{Column, RowKind, Type};
use nodes::Placement;

pub use nodes::Shared;
pub(super) use rows::{Layout, Rows, Time, processing_time};

/// The columns that a node's reader uses. It may have others in it too.
pub(super) type Wanted = BTreeSet<Id>;

impl Builder<'_, '_> {
    pub(super) fn lower(&mut self, mut rel: Rel, wanted: &Wanted) -> Result<Rows> {
        match &mut rel.op {
            Op::OneRow => Ok(Rows::of_source(self.planner.one_row(rel.span)?)),
            Op::Table { .. } => self.read_table(rel, wanted),
            Op::Stream { .. } => self.read_stream(rel),
            Op::Filter(_) | Op::Project(_) | Op::Unnest { .. } | Op::Watermark { .. } => {
                self.lower_stateless(rel, wanted)
            }
            Op::Shared(ids) => {
                let mut wanted = wanted.clone();
                if rel.inputs[0].keeps_state() {
                    let windows = ids.iter().filter_map(|id| self.ids.window_at(*id));
                    wanted = windows.map(|it| it.last).chain(ids.iter().copied()).collect();
                }
                self.lower(rel.inputs.remove(0), &wanted)
            }
            Op::Union(_) => self.lower_union(rel, wanted),
            Op::Window(_) => self.lower_window(rel, wanted),
            Op::Aggregate { .. } => self.lower_aggregate(rel, wanted),
            Op::Over(_) => self.lower_over(rel, wanted),
            Op::Rank { .. } => self.lower_rank(rel, wanted),
            Op::Search(_) => self.lower_search(rel, wanted),
            Op::Sort(_) => self.lower_sort(rel, wanted),
            Op::Join(_) => self.lower_join(rel, wanted),
            Op::AsOf { .. } => self.lower_as_of(rel, wanted),
        }
    }

    /// Takes a node's first input from it, and lowers that for both the node and its reader.
    fn lower_input(&mut self, rel: &mut Rel, wanted: &Wanted) -> Result<Rows> {
        let mut wanted = wanted.clone();
        rel.op.each_read(&mut |id| _ = wanted.insert(id));
        self.lower(rel.inputs.remove(0), &wanted)
    }

    fn lower_stateless(&mut self, mut rel: Rel, wanted: &Wanted) -> Result<Rows> {
        if let Op::Project(values) = &mut rel.op {
            values.retain(|(id, value)| wanted.contains(id) || *value == processing_time());
        }
        let mut rows = self.lower_input(&mut rel, wanted)?;
        match std::mem::take(&mut rel.op) {
            Op::Filter(conditions) => {
                let conditions = conditions.iter().map(|it| rows.over(it)).collect();
                self.keep(&mut rows, conditions, &rel)?;
            }
            Op::Project(values) => {
                let values = values.into_iter().map(|(id, value)| {
                    let copied = value.as_column().and_then(|it| rows.times.get(&it).copied());
                    rows.times.extend(copied.map(|time| (id, time)));
                    (id, rows.over(&value))
                });
                let values = values.collect();
                self.define(&mut rows, values, wanted, &rel)?;
            }
            Op::Unnest { spec, ids } => {
                let spec = Unnest { collection: rows.over(&spec.collection), ..spec };
                self.append(
                    &mut rows,
                    OperatorKind::Unnest(spec),
                    &ids,
                    Placement::Anywhere,
                    &rel,
                )?;
                rows.key = None;
            }
            Op::Watermark { id, time } => {
                let read_at = rows.read_at.filter(|_| rows.times.get(&time) == Some(&Time::Event));
                let read_at = Expr::Column(read_at.ok_or_else(|| no_watermark(&rel))?, Type::Long);
                let value = match self.ids.column(id).ty {
                    Type::Long => read_at,
                    ty => call("totimestamp", vec![read_at], ty),
                };
                self.define(&mut rows, vec![(id, value)], wanted, &rel)?;
            }
            _ => unreachable!("the node keeps no state"),
        }
        Ok(rows)
    }

    fn lower_union(&mut self, mut rel: Rel, wanted: &Wanted) -> Result<Rows> {
        let Op::Union(mut columns) = std::mem::take(&mut rel.op) else {
            unreachable!("it is a union")
        };
        let mut branches = Vec::new();
        for (place, input) in std::mem::take(&mut rel.inputs).into_iter().enumerate() {
            let own = columns.iter().filter(|(id, _)| wanted.contains(id));
            branches.push(self.lower(input, &own.map(|(_, parts)| parts[place]).collect())?);
        }
        let mut united = Rows::of_source(0);
        for (id, parts) in &columns {
            let mut times = branches.iter().zip(parts).map(|(rows, part)| rows.times.get(part));
            let first = times.next().flatten();
            united.times.extend(first.filter(|_| times.all(|it| it == first)).map(|it| (*id, *it)));
        }
        columns.retain(|(id, parts)| {
            let each = || branches.iter().zip(parts);
            // Processing time needs no column, unless a branch has read it already.
            wanted.contains(id)
                && each().all(|(rows, part)| rows.has(*part))
                && each().any(|(rows, part)| rows.places.contains_key(part))
        });
        united.places = columns.iter().zip(0..).map(|((id, _), place)| (*id, place)).collect();
        let mut row: Vec<Column> =
            columns.iter().map(|(id, _)| self.ids.column(*id).clone()).collect();
        let mut add = |column: Column, is_there: bool| {
            row.extend(is_there.then_some(column));
            is_there.then(|| row.len() - 1)
        };
        let is_read_at = branches.iter().any(|it| it.read_at.is_some());
        united.read_at = add(Column::new(READ_AT, Type::Long), is_read_at);
        united.kind = add(RowKind::column(), branches.iter().any(Rows::updates));
        united.cause = branches.iter().find_map(|it| it.cause.clone());
        united.drifts = branches.iter().find_map(|it| it.drifts);
        united.in_source = false;

        let mut nodes = Vec::new();
        for (place, mut rows) in branches.into_iter().enumerate() {
            let value = |(id, parts): &(Id, Vec<Id>)| {
                rows.over(&Expr::Column(parts[place], self.ids.column(*id).ty))
            };
            let mut values: Vec<Expr> = columns.iter().map(value).collect();
            let read_at = rows.read_at.map_or(NULL, |place| Expr::Column(place, Type::Long));
            values.extend(united.read_at.map(|_| read_at));
            values.extend(united.kind.map(|_| rows.kind_value()));
            self.project(&mut rows, values, row.clone(), &rel)?;
            united.in_source |= rows.in_source;
            nodes.push(rows.node);
        }
        self.planner.count_connections(nodes.len(), rel.span)?;
        let row = self.planner.plan.nodes[nodes[0]].columns.clone();
        united.node = self.add(logical::Op::Union, nodes, row, Placement::Anywhere, &rel)?;
        Ok(united)
    }
}

fn no_watermark(rel: &Rel) -> crate::syntax::Diagnostic {
    unsupported(rel.span, "CURRENT_WATERMARK takes a table's event time, as the table gives it")
        .help("select it before any window, join or aggregate; a stream needs lateRows = \"keep\"")
}
