//! Binds the joins of a FROM clause.

use std::rc::Rc;

use super::expression::Clauses;
use super::from::Visible;
use super::query::rename;
use super::tree::{Join, Op, Rel, call, conjuncts};
use super::{Builder, Field};
use crate::code;
use crate::descriptor::{MatchingKind, Unnest};
use crate::plan::bind::expr::Place;
use crate::plan::bind::hints::Hints;
use crate::plan::bind::scope::Scope;
use crate::plan::bind::types;
use crate::syntax::ast::{self, FromClause, JoinKind, Joined, Name, Rows, Source};
use crate::syntax::{Diagnostic, Result, Span, unsupported};
use crate::value::{Refinement, Type};

type Side = (Rel, Visible);

impl Builder<'_, '_> {
    pub(super) fn from(&mut self, clause: &FromClause, hints: &Hints) -> Result<Side> {
        let first = &clause.first;
        let mut joined = match self.is_unnest(first) {
            true => {
                let one = (self.node(Op::OneRow, Vec::new(), first.span()), Visible::default());
                self.unnest(one, first, false)?
            }
            false => self.source(first)?,
        };
        if let Some(time) = &first.as_of {
            let error =
                unsupported(time.span, "FOR SYSTEM_TIME AS OF is for the right side of a join");
            return Err(error.help("write FROM t JOIN versions FOR SYSTEM_TIME AS OF t.time ON …"));
        }
        let mut left_ttl = hints.ttl_of(first);
        for join in &clause.joins {
            let Joined::Stream(source) = &join.right else {
                return Err(unsupported(join.span, "a DATASOURCE can only be joined to streams")
                    .help("declare a jdbc table, and join it FOR SYSTEM_TIME AS OF PROCTIME()"));
            };
            let ttl =
                [left_ttl.take(), hints.ttl_of(source)].map(|it| it.unwrap_or(self.origin.ttl));
            joined = self.join(joined, join, source, ttl)?;
            self.check_size(&joined.0)?;
        }
        Ok(joined)
    }

    fn is_unnest(&self, source: &Source) -> bool {
        matches!(&source.rows, Rows::Stream(name) if self.planner.is_unnest(name))
    }

    fn join(
        &mut self,
        left: Side,
        join: &ast::Join,
        source: &Source,
        ttl: [Option<i64>; 2],
    ) -> Result<Side> {
        let (span, kind) = (join.span, matching_kind(join.kind));
        if self.is_unnest(source) {
            return self.join_unnest(left, join, source);
        } else if (source.lateral || source.as_of.is_some()) && kind.keeps_unmatched()[1] {
            return Err(unsupported(span, "this can only be an inner or a LEFT JOIN"));
        }
        let (mut left, left_names) = left;
        let time = source.as_of.as_ref().map(|time| {
            let mut clauses = Clauses::over(std::mem::take(&mut left), left_names.clone());
            let value = self.value(&mut clauses, time, Place::From("FOR SYSTEM_TIME AS OF"))?;
            left = clauses.rel;
            Ok(self.keys_for(&mut left, vec![value], time.span)[0])
        });
        let time = time.transpose()?;
        self.outer.extend(source.lateral.then(|| left_names.clone()));
        let (mut right, right_names) = self.source(source)?;
        self.outer.truncate(self.outer.len() - usize::from(source.lateral));

        // A table with a key must remember a row for as long as the join does, to take it back.
        for (side, ttl) in [&mut left, &mut right].into_iter().zip(ttl) {
            if matches!(side.op, Op::Table { .. }) && side.origin.ttl != ttl {
                Rc::make_mut(&mut side.origin).ttl = ttl;
            }
        }

        let (mut names, shared) = both(&left_names, &right_names, join)?;
        let mut on = Vec::new();
        for pair in &shared {
            let sides = pair.iter().map(|field| self.ids.typed(field.id)).collect();
            on.push(self.planner.binder(&Scope::default()).operate("=", sides, span)?.expr);
        }
        // An inner join's ON is as good as a WHERE, and so can have subqueries.
        let filters = kind == MatchingKind::Inner && time.is_none();
        if let Some(written) = join.on.as_ref().filter(|_| !filters) {
            let mut clauses = Clauses::over(Rel::default(), names.clone());
            on.extend(conjuncts(self.condition(&mut clauses, written, Place::From("ON"))?));
            if clauses.rel.depth > 0 {
                let error =
                    unsupported(written.span, "only an inner join's ON can have a subquery");
                return Err(error.help("select it in a subquery on one side of the join"));
            }
        }
        let mut rel = match time {
            Some(time) => {
                let op = Op::AsOf { outer: kind == MatchingKind::Left, on, time };
                self.node(op, vec![left, right], source.span())
            }
            None if source.lateral => {
                self.lateral(left, right, Join { kind, on, mark: None, ttl }, span)?
            }
            None => {
                Rel::join(Join { kind, on, mark: None, ttl }, [left, right], &self.origin, span)
            }
        };
        if let Some(written) = join.on.as_ref().filter(|_| filters) {
            let mut clauses = Clauses::over(rel, names.clone());
            self.keep_where(&mut clauses, written, Place::From("ON"))?;
            rel = clauses.rel;
        }
        self.merge(&mut rel, &mut names, shared, kind, span)?;
        Ok((rel, names))
    }

    /// Puts one column in the place of each pair of USING.
    fn merge(
        &mut self,
        rel: &mut Rel,
        names: &mut Visible,
        shared: Vec<[Field; 2]>,
        kind: MatchingKind,
        span: Span,
    ) -> Result<()> {
        let mut merged = Vec::new();
        for [left, right] in shared {
            let is_part = |it: &Field| {
                [&left, &right].iter().any(|part| part.id == it.id && part.name == it.name)
            };
            names.star.retain(|field| !is_part(field));
            names.merged.retain(|field| !is_part(field));
            let id = match kind {
                MatchingKind::Right => right.id,
                MatchingKind::Full => {
                    let sides = vec![self.ids.typed(left.id), self.ids.typed(right.id)];
                    let either =
                        self.planner.binder(&Scope::default()).operate("coalesce", sides, span)?;
                    self.columns_for(rel, vec![(left.name.clone(), either)], span)[0]
                }
                _ => left.id,
            };
            merged.push(Field { id, ..left });
        }
        names.star.splice(..0, merged.iter().cloned());
        names.merged.extend(merged);
        Ok(())
    }

    fn join_unnest(&mut self, left: Side, join: &ast::Join, source: &Source) -> Result<Side> {
        let is_true = |on: &ast::Expr| matches!(on.kind, ast::ExprKind::Boolean(true));
        let outer = match matching_kind(join.kind) {
            MatchingKind::Inner if !join.natural && join.using.is_empty() => false,
            MatchingKind::Left if join.on.as_ref().is_some_and(is_true) => true,
            _ => {
                let message = "write CROSS JOIN UNNEST(…), or LEFT JOIN UNNEST(…) ON TRUE";
                return Err(unsupported(join.span, message).help("WHERE filters the elements"));
            }
        };
        let (rel, names) = self.unnest(left, source, outer)?;
        let mut clauses = Clauses::over(rel, names);
        join.on.iter().try_for_each(|on| self.keep_where(&mut clauses, on, Place::From("ON")))?;
        Ok((clauses.rel, clauses.visible))
    }

    fn unnest(&mut self, (rel, names): Side, source: &Source, outer: bool) -> Result<Side> {
        let span = source.span();
        let Some(written) = &source.filter else {
            return Err(unsupported(span, "UNNEST needs an ARRAY or a MAP, in brackets"));
        };
        let mut clauses = Clauses::over(rel, names);
        let value = self.value(&mut clauses, written, Place::From("UNNEST"))?;
        let (ty, is_multiset) =
            (value.expr.ty(), value.column.refinement == Some(Refinement::Multiset));
        if Unnest::element_columns(ty).is_none() {
            let message = format!("UNNEST takes an ARRAY or a MAP, not {ty}");
            return Err(Diagnostic::error(code::ARGUMENTS, written.span, message));
        }
        let Clauses { mut rel, visible, .. } = clauses;
        let collection = self.keys_for(&mut rel, vec![value], span)[0];
        let ordinality = source.ordinality.is_some();
        let spec = Unnest { collection: self.ids.expr(collection), ordinality, outer };
        let mut ids = self.ids.add_all(spec.columns());
        rel.wrap(Op::Unnest { spec, ids: ids.clone() }, &self.origin, span);
        if is_multiset {
            let count = self.ids.expr(ids.remove(1)).cast(Type::Long, None);
            let count = count.map_err(types::at(span))?;
            let collection = call("copies", vec![count], Type::array(Type::Boolean));
            let spec = Unnest { collection, ordinality: false, outer };
            let ids = self.ids.add_all(spec.columns());
            rel.wrap(Op::Unnest { spec, ids }, &self.origin, span);
        }
        let mut fields = self.fields(&ids, span);
        let is_lone = is_multiset || matches!(ty, Type::Array(_)) && !Unnest::spreads_fields(ty);
        if let Some(alias) = source.alias.as_ref().filter(|_| is_lone) {
            fields[0].name.clone_from(&alias.text);
        }
        rename(&mut fields, &source.columns)?;
        let added = self.visible(&fields, source.alias.as_ref(), None);
        Ok((rel, beside(&visible, &added)))
    }

    /// Joins each row to those that a subquery has for it.
    fn lateral(
        &mut self,
        mut left: Rel,
        mut right: Rel,
        mut join: Join,
        span: Span,
    ) -> Result<Rel> {
        if !right.is_correlated(&left) {
            return Ok(Rel::join(join, [left, right], &self.origin, span));
        }
        let Some(mut conditions) = self.join_one_row(&mut left, &mut right)? else {
            join.on.extend(right.decorrelate(&left, &mut self.ids)?);
            return Ok(Rel::join(join, [left, right], &self.origin, span));
        };
        conditions.extend(join.on);
        if join.kind == MatchingKind::Inner || conditions.is_empty() {
            left.filter(conditions, &self.origin, span);
            return Ok(left);
        }
        let message =
            "a LEFT JOIN LATERAL of a subquery with one row can only be ON TRUE, with no HAVING";
        Err(unsupported(span, message).help("choose its values with CASE instead"))
    }
}

fn matching_kind(kind: JoinKind) -> MatchingKind {
    match kind {
        JoinKind::Comma | JoinKind::Cross | JoinKind::Inner => MatchingKind::Inner,
        JoinKind::Left => MatchingKind::Left,
        JoinKind::Right => MatchingKind::Right,
        JoinKind::Full => MatchingKind::Full,
    }
}

fn beside(left: &Visible, right: &Visible) -> Visible {
    Visible {
        scope: Scope { relations: [&left.scope.relations[..], &right.scope.relations].concat() },
        merged: [&left.merged[..], &right.merged].concat(),
        star: [&left.star[..], &right.star].concat(),
    }
}

/// The names of both sides, and the pairs of columns that USING or NATURAL makes equal.
fn both(left: &Visible, right: &Visible, join: &ast::Join) -> Result<(Visible, Vec<[Field; 2]>)> {
    let mut using = join.using.clone();
    if join.natural {
        let is_shared = |it: &&Field| {
            right.star.iter().any(|other| other.name.to_lowercase() == it.name.to_lowercase())
        };
        let name = |field: &Field| Name { text: field.name.clone(), span: join.span };
        using.extend(left.star.iter().filter(is_shared).map(name));
    } else if join.on.is_none()
        && using.is_empty()
        && !matches!(join.kind, JoinKind::Comma | JoinKind::Cross)
    {
        let error = Diagnostic::error(code::SYNTAX, join.span, "this join needs ON or USING");
        return Err(error.help("CROSS JOIN pairs every row with every other"));
    }
    types::check_unique(&using)?;
    let pair = |name: &Name| {
        Ok([
            left.field(&name.text, name.span)?.clone(),
            right.field(&name.text, name.span)?.clone(),
        ])
    };
    Ok((beside(left, right), using.iter().map(pair).collect::<Result<_>>()?))
}
