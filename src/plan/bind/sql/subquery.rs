//! Binds the subqueries in expressions, each of which becomes a join.

use super::expression::{Clauses, Planned};
use super::group::Groups;
use super::tree::{Id, Join, NULL, Op, Rel, call, long, test, truth, when};
use super::{Builder, Relation};
use crate::code;
use crate::descriptor::MatchingKind;
use crate::expr::Expr;
use crate::plan::bind::expr::{Binder, Place, Typed};
use crate::plan::bind::scope::Scope;
use crate::syntax::ast::{self, ExprKind, Name, SubqueryTest};
use crate::syntax::{Diagnostic, Result, Span, unsupported};
use crate::value::{Column, Type};

/// What it takes of a condition that can be UNKNOWN. To tell that from the rest takes a second join.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Truth {
    Exact,
    UnknownIsFalse,
    UnknownIsTrue,
}

impl Truth {
    pub fn negated(self) -> Truth {
        match self {
            Truth::Exact => Truth::Exact,
            Truth::UnknownIsFalse => Truth::UnknownIsTrue,
            Truth::UnknownIsTrue => Truth::UnknownIsFalse,
        }
    }
}

/// A subquery that has yet to be joined to the rows that ask it.
pub(super) struct Subquery {
    rel: Rel,
    /// Each column that it adds to those, and what that says.
    answers: Vec<(Id, Answer)>,
    span: Span,
}

enum Answer {
    /// This column of its one row.
    Value(Id),
    /// Whether it has a row for which these hold.
    Any(Vec<Expr>),
    /// Whether it has a row, and either this value or that row's is NULL.
    Nulls(Expr, Id),
}

impl Subquery {
    pub fn gives(&self, id: Id) -> bool {
        self.answers.iter().any(|(own, _)| *own == id)
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = (&mut Expr, Span)> {
        let span = self.span;
        let each = self.answers.iter_mut().flat_map(|(_, answer)| match answer {
            Answer::Value(_) => &mut [],
            Answer::Any(conditions) => &mut conditions[..],
            Answer::Nulls(value, _) => std::slice::from_mut(value),
        });
        each.map(move |expr| (expr, span))
    }

    pub fn check_grouped(&self, groups: &Groups) -> Result<()> {
        let is_hidden =
            |id: Id| groups.hidden.contains(&id) && groups.keys.iter().all(|(_, key)| *key != id);
        let reads_hidden = |rel: &Rel| {
            let mut found = false;
            rel.op.each_read(&mut |id| found |= is_hidden(id));
            found
        };
        match self.rel.any(&reads_hidden) {
            true => {
                Err(unsupported(self.span, "this subquery reads a column that is not in GROUP BY"))
            }
            false => Ok(()),
        }
    }
}

impl Builder<'_, '_> {
    pub(super) fn subquery(
        &mut self,
        clauses: &mut Clauses,
        written: &ast::Subquery,
        (place, truth): (Place, Truth),
        span: Span,
    ) -> Result<Typed> {
        self.outer.push(clauses.visible.clone());
        let Relation { mut rel, fields } = self.query(&written.query)?;
        self.outer.pop();
        let operands: Vec<&ast::Expr> = match &written.test {
            SubqueryTest::Any(ast::Expr { kind: ExprKind::Tuple(parts), .. }, _) => {
                parts.iter().collect()
            }
            SubqueryTest::Any(value, _) => vec![value],
            SubqueryTest::Scalar | SubqueryTest::Exists => Vec::new(),
        };
        let wanted = operands.len().max(1);
        if !matches!(written.test, SubqueryTest::Exists) && fields.len() != wanted {
            let message =
                format!("this subquery gives {} columns, where {wanted} can stand", fields.len());
            return Err(Diagnostic::error(code::COLUMN_COUNT, written.query.span(), message));
        }
        let mut mark = |name| self.ids.add(Column::new(name, Type::Boolean));
        let (found, unknown) = (mark("has a match"), mark("may have a match"));
        let (answers, value) = match &written.test {
            SubqueryTest::Exists => (vec![(found, Answer::Any(Vec::new()))], self.ids.typed(found)),
            SubqueryTest::Scalar => {
                let value = self.single_value(&mut rel, fields[0].id, span)?;
                let id = self.ids.add(self.ids.column(value).clone());
                (vec![(id, Answer::Value(value))], self.ids.typed(id))
            }
            SubqueryTest::Any(_, operator) => {
                if operands.len() > 1 && *operator != "=" {
                    return Err(unsupported(span, "several columns can only be compared with IN"));
                }
                let (mut conditions, mut last) = (Vec::new(), NULL);
                for (operand, field) in operands.into_iter().zip(&fields) {
                    let sides =
                        vec![self.value(clauses, operand, place)?, self.ids.typed(field.id)];
                    last = sides[0].expr.clone();
                    conditions.push(
                        self.planner.binder(&Scope::default()).operate(operator, sides, span)?.expr,
                    );
                }
                let may_match = match Expr::conjunction(conditions.clone()) {
                    Some(all) if fields.len() > 1 => Answer::Any(vec![test("is_null", vec![all])]),
                    _ => Answer::Nulls(last, fields[0].id),
                };
                let (is_found, is_unknown) = (self.ids.expr(found), self.ids.expr(unknown));
                let value = match truth {
                    Truth::UnknownIsFalse => is_found,
                    Truth::UnknownIsTrue => test("or", vec![is_found, is_unknown]),
                    Truth::Exact => test(
                        "or",
                        vec![is_found, when(is_unknown, NULL, super::tree::truth(false))],
                    ),
                };
                let mut answers = vec![(found, Answer::Any(conditions))];
                answers.extend((truth != Truth::UnknownIsFalse).then_some((unknown, may_match)));
                (answers, value.into())
            }
        };
        let subquery = Subquery { rel, answers, span };
        match place.reads_results() {
            true => clauses.subqueries.push(subquery),
            false => self.join_subquery(&mut clauses.rel, subquery)?,
        }
        Ok(value)
    }

    /// Makes it have exactly one row, and gives the column that then has the value.
    fn single_value(&mut self, rel: &mut Rel, value: Id, span: Span) -> Result<Id> {
        if has_one_row(rel) {
            return Ok(value);
        }
        let argument = ast::Expr { kind: ExprKind::Null, span, depth: 1 };
        let call = ast::Call {
            name: Name { text: "single_value".into(), span },
            args: vec![argument],
            distinct: false,
            star: false,
            filter: None,
            words: Vec::new(),
            returning: None,
            over: None,
        };
        let planned = Planned::from([(std::ptr::from_ref(&call.args[0]), self.ids.typed(value))]);
        let (mut aggregates, bind) =
            (Vec::new(), |binder: &mut Binder| binder.aggregate(&call, Place::Select, span));
        let value = self.with_binder(&Scope::default(), planned, &mut aggregates, span, bind)?;
        rel.wrap(Op::Aggregate { keys: Vec::new(), aggregates }, &self.origin, span);
        Ok(self.keys_for(rel, vec![value], span)[0])
    }

    pub(super) fn join_subquery(&mut self, outer: &mut Rel, subquery: Subquery) -> Result<()> {
        let Subquery { mut rel, answers, span } = subquery;
        let origin = self.origin.clone();
        let nulls = |value, column: Expr| test("or", vec![test("is_null", vec![value]), column]);
        if let Some(conditions) = self.join_one_row(outer, &mut rel)? {
            let holds = |own: Vec<Expr>, value, otherwise| match Expr::conjunction(
                [conditions.clone(), own].concat(),
            ) {
                Some(all) => when(all, value, otherwise),
                None => value,
            };
            let value = |(id, answer)| match answer {
                Answer::Value(value) => (id, holds(Vec::new(), self.ids.expr(value), NULL)),
                Answer::Any(own) => (id, holds(own, truth(true), truth(false))),
                Answer::Nulls(value, column) => {
                    let either = nulls(value, test("is_null", vec![self.ids.expr(column)]));
                    (id, holds(vec![either], truth(true), truth(false)))
                }
            };
            outer.project(answers.into_iter().map(value).collect(), &origin, span);
            return self.check_size(outer);
        }
        for (mark, answer) in answers {
            let mut rel = rel.clone();
            let mut on = match answer {
                Answer::Any(conditions) => conditions,
                Answer::Nulls(value, column) => {
                    // All that counts is whether it has NULLs, and whether it has others.
                    let is_null = test("is_null", vec![self.ids.expr(column)]);
                    let keys = self.keys_for(&mut rel, vec![is_null.into()], span);
                    let either = nulls(value, self.ids.expr(keys[0]));
                    rel.wrap(Op::Aggregate { keys, aggregates: Vec::new() }, &origin, span);
                    vec![either]
                }
                Answer::Value(_) => unreachable!("a subquery that gives a value has one row"),
            };
            on.extend(rel.decorrelate(outer, &mut self.ids)?);
            let join =
                Join { kind: MatchingKind::Mark, on, mark: Some(mark), ttl: [origin.ttl; 2] };
            *outer = Rel::join(join, [std::mem::take(outer), rel], &origin, span);
        }
        self.check_size(outer)
    }

    /// If the subquery has one row before its HAVING, adds that to each outer row, and gives the
    /// HAVING's conditions.
    pub(super) fn join_one_row(
        &mut self,
        outer: &mut Rel,
        subquery: &mut Rel,
    ) -> Result<Option<Vec<Expr>>> {
        if !has_one_row(subquery) {
            return Ok(None);
        }
        let (mut rel, mut above) = (std::mem::take(subquery), Vec::new());
        while matches!(rel.op, Op::Filter(_) | Op::Project(_) | Op::Shared(_)) {
            above.push(rel.unwrap());
        }
        let (origin, span) = (rel.origin.clone(), rel.span);
        if let Op::Aggregate { aggregates, .. } = &mut rel.op {
            // An outer row that has no rows here finds no group, though its count is 0.
            let mut counts = Vec::new();
            for (id, _) in aggregates.iter_mut().filter(|(_, it)| it.function.contains("count")) {
                let found = self.ids.add(self.ids.column(*id).clone());
                let count = call("coalesce", vec![self.ids.expr(found), long(0)], Type::Long);
                counts.push((std::mem::replace(id, found), count));
            }
            let conditions = rel.inputs[0].decorrelate(outer, &mut self.ids)?;
            let on = rel.divide(conditions, outer, &mut self.ids)?;
            let join = Join { kind: MatchingKind::Left, on, mark: None, ttl: [origin.ttl; 2] };
            *outer = Rel::join(join, [std::mem::take(outer), rel], &origin, span);
            outer.project(counts, &origin, span);
        }
        let mut conditions = Vec::new();
        for Rel { op, origin, span, .. } in above.into_iter().rev() {
            match op {
                Op::Filter(own) => conditions.extend(own),
                Op::Project(values) => outer.project(values, &origin, span),
                _ => {}
            }
        }
        Ok(Some(conditions))
    }
}

/// Whether it aggregates all rows as one group, or has no FROM.
fn has_one_row(rel: &Rel) -> bool {
    match &rel.op {
        Op::Filter(_) | Op::Project(_) | Op::Shared(_) => has_one_row(&rel.inputs[0]),
        Op::Aggregate { keys, .. } => keys.is_empty(),
        op => matches!(op, Op::OneRow),
    }
}
