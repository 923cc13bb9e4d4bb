//! Binds the clauses of one SELECT, in the order in which they act.

use std::collections::HashSet;
use std::rc::Rc;

use super::expression::Clauses;
use super::group::Groups;
use super::tree::{Id, Op, Origin, Rel, test};
use super::{Builder, Field, Relation};
use crate::code;
use crate::descriptor::{Numbering, Order, SortKey};
use crate::expr::Expr;
use crate::plan::bind::expr::{Place, Typed, item_numbered};
use crate::plan::bind::scope::Scope;
use crate::plan::bind::types;
use crate::syntax::ast::{self, Item, Select};
use crate::syntax::{Diagnostic, Result, Span, unsupported};
use crate::value::{Column, Type};

/// A column of the select list.
struct Selected {
    name: String,
    value: Typed,
    span: Span,
}

impl Builder<'_, '_> {
    pub(super) fn select(&mut self, select: &Select) -> Result<Relation> {
        let hints = self.planner.hints(select)?;
        let origin = Origin {
            id: self.origin.id.clone(),
            parallel: select.parallel,
            state_name: hints.state_name.clone(),
            ttl: hints.ttl(select).unwrap_or(self.origin.ttl),
        };
        let around = std::mem::replace(&mut self.origin, Rc::new(origin));
        let (rel, visible) = self.from(&select.from, &hints)?;
        // Subqueries recurse from here, so what follows has a stack frame of its own.
        let mut clauses = Clauses::over(rel, visible);
        clauses.windows = &select.tail.windows;
        let relation = self.clauses(select, clauses);
        self.origin = around;
        relation
    }

    fn clauses(&mut self, select: &Select, mut clauses: Clauses) -> Result<Relation> {
        let (tail, span) = (&select.tail, select.head.span);
        tail.filter.iter().try_for_each(|it| self.keep_where(&mut clauses, it, Place::Where))?;
        clauses.group_window = self.group_window(&mut clauses, &tail.group_by)?;
        let mut items = self.items(&mut clauses, &select.head.items)?;
        clauses.aliases =
            items.iter().map(|it| (it.name.to_lowercase(), it.value.clone())).collect();
        let mut bind = |condition: &Option<ast::Expr>, place| {
            let bound = condition
                .as_ref()
                .map(|it| Ok((self.condition(&mut clauses, it, place)?, it.span)));
            bound.transpose()
        };
        let (mut having, mut qualify) =
            (bind(&tail.having, Place::Having)?, bind(&tail.qualify, Place::Select)?);
        let mut order_by = Vec::new();
        for key in &tail.order_by {
            let value = self.key_or_item(&mut clauses, &key.value, Place::Ordering)?;
            order_by.extend(sort_keys(value.expr, key).into_iter().map(|it| (it, key.value.span)));
        }

        if !tail.group_by.is_empty() || having.is_some() || !clauses.aggregates.is_empty() {
            let groups = self.group(&mut clauses, &tail.group_by, span)?;
            let results = items.iter_mut().map(|it| (&mut it.value.expr, it.span));
            let conditions = having.iter_mut().chain(&mut qualify).map(|(it, span)| (it, *span));
            let ordering = order_by.iter_mut().map(|(key, span)| (&mut key.value, *span));
            let of_subqueries = clauses.subqueries.iter_mut().flat_map(|it| it.operands_mut());
            let of_overs = clauses.overs.iter_mut().flat_map(|it| it.exprs_mut());
            for (expr, span) in
                results.chain(conditions).chain(ordering).chain(of_subqueries).chain(of_overs)
            {
                self.regroup(expr, &groups, span)?;
            }
            clauses.subqueries.iter().try_for_each(|it| it.check_grouped(&groups))?;
        } else if let Some((.., span)) = clauses.groupings.first() {
            return Err(Diagnostic::error(code::ARGUMENTS, *span, "GROUPING needs a GROUP BY"));
        }
        let Clauses { mut rel, subqueries, overs, .. } = clauses;
        subqueries.into_iter().try_for_each(|it| self.join_subquery(&mut rel, it))?;
        if let Some((condition, span)) = having {
            if overs.iter().any(|it| it.is_read_by(&condition)) {
                return Err(Place::Having.refuse("OVER", span).help("QUALIFY filters on it"));
            }
            rel.filter(vec![condition], &self.origin, span);
        }
        self.add_overs(&mut rel, overs)?;
        qualify.into_iter().for_each(|(it, span)| rel.filter(vec![it], &self.origin, span));

        let values = items.iter().map(|it| (it.name.clone(), it.value.clone())).collect();
        let ids = self.columns_for(&mut rel, values, span);
        if let Some(span) = select.head.distinct {
            let keys = items.iter().map(|it| it.value.expr.clone()).zip(ids.clone()).collect();
            let groups = Groups { keys, hidden: rel.ids.clone(), clause: "SELECT DISTINCT" };
            order_by
                .iter_mut()
                .try_for_each(|(key, span)| self.regroup(&mut key.value, &groups, *span))?;
            rel.wrap(
                Op::Aggregate { keys: unique(&ids), aggregates: Vec::new() },
                &self.origin,
                span,
            );
        }
        self.order(&mut rel, tail, order_by.into_iter().map(|(key, _)| key).collect())?;
        let field = |(Selected { name, span, .. }, id)| Field { name, id, span };
        Ok(Relation { rel, fields: items.into_iter().zip(ids).map(field).collect() })
    }

    fn items(&mut self, clauses: &mut Clauses, items: &[Item]) -> Result<Vec<Selected>> {
        let (mut selected, mut taken) = (Vec::new(), HashSet::new());
        for item in items {
            let span = match item {
                Item::Star(_, span) if clauses.visible.star.is_empty() => {
                    return Err(Diagnostic::error(code::SYNTAX, *span, "`*` needs a FROM"));
                }
                Item::Star(None, span) => {
                    let fields = clauses.visible.star.iter();
                    selected.extend(fields.map(|it| Selected {
                        name: star_name(&it.name, &clauses.visible.scope, &mut taken),
                        value: self.ids.typed(it.id),
                        span: *span,
                    }));
                    *span
                }
                Item::Star(of, span) => {
                    for (column, mut expr) in clauses.visible.scope.star(of.as_ref())? {
                        expr.renumber(|number| self.ids.meant(number));
                        let value = Typed { expr, column: column.clone() };
                        let name = star_name(&column.name, &clauses.visible.scope, &mut taken);
                        selected.push(Selected { name, value, span: *span });
                    }
                    *span
                }
                Item::Expr(expr, alias) => {
                    let name =
                        alias.as_ref().or(expr.kind.own_name()).map(|name| name.text.clone());
                    let name = name.unwrap_or_else(|| self.unnamed(selected.len()));
                    taken.insert(name.to_lowercase());
                    let value = self.value(clauses, expr, Place::Select)?;
                    selected.push(Selected { name, value, span: expr.span });
                    expr.span
                }
            };
            types::check_width(selected.len(), span)?;
        }
        Ok(selected)
    }

    /// An expression, or the select item at the position that a bare number gives.
    pub(super) fn key_or_item(
        &mut self,
        clauses: &mut Clauses,
        key: &ast::Expr,
        place: Place,
    ) -> Result<Typed> {
        match item_numbered(key, clauses.aliases.len())? {
            Some(index) => Ok(clauses.aliases[index].1.clone()),
            None => self.value(clauses, key, place),
        }
    }

    /// ORDER BY, LIMIT and OFFSET.
    fn order(&mut self, rel: &mut Rel, tail: &ast::Tail, by: Vec<SortKey>) -> Result<()> {
        if let Some(key) = tail.limit.as_ref().and_then(|limit| limit.by.first()) {
            return Err(unsupported(key.span, "LIMIT … BY is for a stream's [window]")
                .help("write QUALIFY ROW_NUMBER() OVER (PARTITION BY … ORDER BY …) <= n"));
        }
        let rows = tail.limit.as_ref().map(|limit| limit.rows);
        let Some(span) = rows.or(tail.offset).map(|count| count.span) else {
            // The order of a subquery's rows changes no result.
            if let Some(key) = tail.order_by.first().filter(|_| self.nesting == 1) {
                rel.wrap(Op::Sort(by), &self.origin, key.value.span);
            }
            return Ok(());
        };
        let skipped = tail.offset.map_or(0, |count| count.value);
        let last = rows.map_or(u64::MAX, |rows| skipped + rows.value);
        if last == skipped {
            rel.filter(vec![super::tree::truth(false)], &self.origin, span);
            return Ok(());
        }
        let order = Order {
            by,
            first: skipped + 1,
            last,
            numbering: Numbering::RowNumber,
            newest_first: false,
        };
        let id = self.ids.add(Column::new("rank", Type::Long));
        rel.wrap(Op::Rank { id, key: Vec::new(), order }, &self.origin, span);
        Ok(())
    }
}

/// What `*` calls a column. A name that is ambiguous stays so, lest it come to mean the first.
fn star_name(name: &str, scope: &Scope, taken: &mut HashSet<String>) -> String {
    let (key, free) = (name.to_lowercase(), free_name(name, taken));
    let is_ambiguous = scope.relations.iter().any(|it| it.schema.ambiguous.contains(&key));
    if is_ambiguous { name.into() } else { free }
}

/// Takes the name, or if that is taken one with a number after it: a second `k` is `k0`.
pub(super) fn free_name(name: &str, taken: &mut HashSet<String>) -> String {
    let numbered = (0usize..).map(|number| format!("{name}{number}"));
    let mut names = std::iter::once(name.to_string()).chain(numbered);
    names.find(|name| taken.insert(name.to_lowercase())).unwrap_or_default()
}

/// NULL is the least value, so any other place for it takes a key of its own.
pub(super) fn sort_keys(value: Expr, written: &ast::SortKey) -> Vec<SortKey> {
    let (descending, mut keys) = (written.descending, Vec::new());
    if let Some(first) = written.nulls_first.filter(|first| *first == descending) {
        keys.push(SortKey { value: test("is_null", vec![value.clone()]), descending: first });
    }
    keys.push(SortKey { value, descending });
    keys
}

pub(super) fn unique(ids: &[Id]) -> Vec<Id> {
    indexmap::IndexSet::<Id>::from_iter(ids.iter().copied()).into_iter().collect()
}
