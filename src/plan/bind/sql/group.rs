//! Binds GROUP BY, with its grouping sets and the older spelling of windows.

use super::Builder;
use super::expression::Clauses;
use super::select::unique;
use super::tree::{Id, NULL, Op, Window, WindowKind, call, long, test, when};
use crate::code;
use crate::descriptor::Unnest;
use crate::expr::{Expr, identical};
use crate::plan::bind::catalog::group_window;
use crate::plan::bind::expr::{Place, Typed};
use crate::syntax::ast::{self, Call, ExprKind};
use crate::syntax::{Diagnostic, Result, Span, unsupported};
use crate::value::{Column, Type};

/// Each row is grouped once for each set.
const MAX_SETS: usize = 4096;

/// What can be read once the rows are grouped.
pub(super) struct Groups {
    /// Each key, with the column that then has it.
    pub keys: Vec<(Expr, Id)>,
    /// The columns of the rows before.
    pub hidden: imbl::OrdSet<Id>,
    /// The clause, for messages.
    pub clause: &'static str,
}

/// `GROUP BY TUMBLE(…)`, HOP or SESSION.
pub(super) struct GroupWindow {
    function: String,
    lengths: Vec<i64>,
    window: Window,
    span: Span,
}

/// The keys that have been bound, and the sets of their places.
type Sets = Vec<Vec<usize>>;

impl Builder<'_, '_> {
    pub(super) fn group_window(
        &mut self,
        clauses: &mut Clauses,
        keys: &[ast::Expr],
    ) -> Result<Option<GroupWindow>> {
        let mut windows = keys.iter().filter_map(|key| Some((group_window(key)?, key.span)));
        let Some((call, span)) = windows.next() else { return Ok(None) };
        if let Some((_, span)) = windows.next() {
            return Err(unsupported(span, "GROUP BY can have only one window"));
        }
        let time = self.value(clauses, &call.args[0], Place::GroupBy)?;
        let time = self.keys_for(&mut clauses.rel, vec![time], span)[0];
        let window = self.window(&call.name, time, Vec::new(), &call.args[1..], span)?;
        let lengths = call.args[1..].iter().map(|it| self.interval(it)).collect::<Result<_>>()?;
        Ok(Some(GroupWindow { function: call.name.key(), lengths, window, span }))
    }

    /// The value of TUMBLE_START or one of its kin, if the call is one.
    pub(super) fn group_window_value(
        &mut self,
        clauses: &mut Clauses,
        call: &Call,
        place: Place,
        span: Span,
    ) -> Result<Option<Typed>> {
        let name = call.name.key();
        let Some((
            function @ ("tumble" | "hop" | "session"),
            part @ ("start" | "end" | "rowtime" | "proctime"),
        )) = name.split_once('_')
        else {
            return Ok(None);
        };
        let lengths =
            call.args.iter().skip(1).map(|it| self.interval(it)).collect::<Result<Vec<_>>>()?;
        let is_its = |it: &&GroupWindow| it.function == function && it.lengths == lengths;
        let Some(GroupWindow { window, .. }) = clauses.group_window.as_ref().filter(is_its) else {
            let (name, function) = (name.to_uppercase(), function.to_uppercase());
            let message = format!("{name} needs GROUP BY {function}(…), with the same arguments");
            return Err(Diagnostic::error(code::WINDOW, span, message));
        };
        if !place.reads_results() {
            return Err(place.refuse(&name.to_uppercase(), span));
        }
        Ok(Some(self.ids.typed(match part {
            "start" => window.ids.start,
            "end" => window.ids.end,
            _ => window.ids.time,
        })))
    }

    /// Groups the rows, and computes the aggregates that have been bound.
    pub(super) fn group(
        &mut self,
        clauses: &mut Clauses,
        written: &[ast::Expr],
        select: Span,
    ) -> Result<Groups> {
        let span = written.first().map_or(select, |key| key.span);
        let (mut values, mut sets): (Vec<Typed>, Sets) = (Vec::new(), vec![Vec::new()]);
        for key in written.iter().filter(|key| group_window(key).is_none()) {
            let own = self.sets(clauses, key, &mut values)?;
            check_count(sets.len() * own.len(), key.span)?;
            sets = sets
                .iter()
                .flat_map(|set| own.iter().map(move |it| [&set[..], it].concat()))
                .collect();
        }
        let aggregates = std::mem::take(&mut clauses.aggregates);
        let results: Vec<Id> = aggregates.iter().map(|(id, _)| *id).collect();
        let is_late = |expr: &Expr| {
            let reads =
                |id: Id| results.contains(&id) || clauses.subqueries.iter().any(|it| it.gives(id));
            expr.any(|it| it.as_column().is_some_and(reads))
                || clauses.overs.iter().any(|it| it.is_read_by(expr))
        };
        let arguments = aggregates.iter().flat_map(|(_, it)| it.args.iter().chain(&it.filter));
        if values.iter().map(|it| &it.expr).chain(arguments).any(is_late) {
            let message = "the alias of an aggregate, an OVER or a subquery can be neither grouped by nor aggregated";
            return Err(unsupported(span, message).help("do that in an outer query"));
        }
        let rel = &mut clauses.rel;
        let exprs: Vec<Expr> = values.iter().map(|value| value.expr.clone()).collect();
        let (hidden, mut ids) = (rel.ids.clone(), self.keys_for(rel, values, span));
        let mut keys = Vec::new();
        if let Some(GroupWindow { mut window, span, .. }) = clauses.group_window.take() {
            if let WindowKind::Session { key, .. } = &mut window.kind {
                let is_in_all = |place: &usize| sets.iter().all(|set| set.contains(place));
                *key = unique(&Vec::from_iter(
                    (0..ids.len()).filter(is_in_all).map(|place| ids[place]),
                ));
            }
            keys.extend([window.ids.start, window.ids.end, window.ids.time]);
            rel.wrap(Op::Window(window), &self.origin, span);
        }
        let number = (sets.len() > 1).then(|| self.expand(rel, &sets, &mut ids, span));
        keys.extend(ids.iter().chain(&number));
        rel.wrap(Op::Aggregate { keys: unique(&keys), aggregates }, &self.origin, span);

        let mut groupings = Vec::new();
        for (id, args, span) in std::mem::take(&mut clauses.groupings) {
            let place = |arg: &Expr| exprs.iter().position(|key| identical(key, arg));
            let places = args.iter().map(place).collect::<Option<Vec<_>>>();
            let message = "GROUPING can only take keys of GROUP BY";
            let places = places.ok_or_else(|| Diagnostic::error(code::ARGUMENTS, span, message))?;
            let bits = |set: &Vec<usize>| {
                long(places.iter().fold(0, |bits, it| bits << 1 | i64::from(!set.contains(it))))
            };
            let each = call("array", sets.iter().map(bits).collect(), Type::array(Type::Long));
            let value = number
                .map(|number| call("subscript", vec![each, self.ids.expr(number)], Type::Long));
            groupings.push((id, value.unwrap_or(long(0))));
        }
        rel.project(groupings, &self.origin, span);
        Ok(Groups { keys: exprs.into_iter().zip(ids).collect(), hidden, clause: "GROUP BY" })
    }

    /// The sets that one item of GROUP BY stands for. Its keys are added to `values`.
    fn sets(
        &mut self,
        clauses: &mut Clauses,
        key: &ast::Expr,
        values: &mut Vec<Typed>,
    ) -> Result<Sets> {
        let mut each = |parts: &[ast::Expr]| {
            parts.iter().map(|part| self.sets(clauses, part, values)).collect::<Result<Vec<Sets>>>()
        };
        let sets: Sets = match &key.kind {
            ExprKind::Operator("grouping sets", parts) => each(parts)?.concat(),
            ExprKind::Tuple(parts) => vec![each(parts)?.concat().concat()],
            ExprKind::Call(call) if call.name.key() == "rollup" => {
                let parts: Sets = each(&call.args)?.into_iter().map(|it| it.concat()).collect();
                check_count(parts.len() + 1, key.span)?;
                (0..=parts.len()).rev().map(|count| parts[..count].concat()).collect()
            }
            ExprKind::Call(call) if call.name.key() == "cube" => {
                let parts: Sets = each(&call.args)?.into_iter().map(|it| it.concat()).collect();
                check_count(1 << parts.len().min(30), key.span)?;
                let chosen = |bits: usize| {
                    let kept = parts.iter().enumerate().filter(|(at, _)| bits >> at & 1 == 0);
                    kept.flat_map(|(_, part)| part.clone()).collect()
                };
                (0..1 << parts.len()).map(chosen).collect()
            }
            _ => {
                let value = self.key_or_item(clauses, key, Place::GroupBy)?;
                let known = values.iter().position(|it| identical(&it.expr, &value.expr));
                values.extend(known.is_none().then_some(value));
                vec![vec![known.unwrap_or(values.len() - 1)]]
            }
        };
        check_count(sets.len(), key.span).map(|()| sets)
    }

    /// Repeats each row for each set, with NULL for the keys that the set lacks. Gives the column
    /// of the set's number, from 1.
    fn expand(
        &mut self,
        rel: &mut super::tree::Rel,
        sets: &Sets,
        keys: &mut [Id],
        span: Span,
    ) -> Id {
        let numbers = (1..=sets.len() as i64).map(long).collect();
        let collection = call("array", numbers, Type::array(Type::Long));
        let number = self.ids.add(Column::new("grouping set", Type::Long));
        let spec = Unnest { collection, ordinality: false, outer: false };
        rel.wrap(Op::Unnest { spec, ids: vec![number] }, &self.origin, span);
        let mut blanked = Vec::new();
        for (place, key) in keys.iter_mut().enumerate() {
            let having = sets.iter().zip(1..).filter(|(set, _)| set.contains(&place));
            let mut operands: Vec<Expr> = having.map(|(_, number)| long(number)).collect();
            if operands.len() < sets.len() {
                operands.insert(0, self.ids.expr(number));
                let value = when(test("in", operands), self.ids.expr(*key), NULL);
                *key = self.ids.add(self.ids.column(*key).clone());
                blanked.push((*key, value));
            }
        }
        rel.project(blanked, &self.origin, span);
        number
    }

    /// Has an expression read the groups' keys, where it computes them.
    pub(super) fn regroup(&self, expr: &mut Expr, groups: &Groups, span: Span) -> Result<()> {
        let is_constant = !expr.has_column() && expr.is_portable();
        if let Some((_, id)) =
            groups.keys.iter().find(|(key, _)| !is_constant && identical(key, expr))
        {
            *expr = self.ids.expr(*id);
            return Ok(());
        }
        match expr {
            Expr::Column(id, _) if groups.hidden.contains(id) => {
                let message =
                    format!("`{}` is not in {}", self.ids.column(*id).name, groups.clause);
                let help = "add it there, or use an aggregate of it, such as MAX(…)";
                Err(Diagnostic::error(code::UNKNOWN_COLUMN, span, message).help(help))
            }
            Expr::Call { args, .. } => {
                args.iter_mut().try_for_each(|arg| self.regroup(arg, groups, span))
            }
            _ => Ok(()),
        }
    }
}

fn check_count(sets: usize, span: Span) -> Result<()> {
    match sets {
        0 => Err(unsupported(span, "GROUPING SETS needs a set")),
        1..=MAX_SETS => Ok(()),
        _ => Err(unsupported(span, format!("GROUP BY is limited to {MAX_SETS} grouping sets"))),
    }
}
