//! Takes what a subquery reads of its outer query out of it, so that the two can be joined.

use std::collections::{BTreeMap, BTreeSet};

use super::{Id, Ids, Join, Op, Rel, equality, test};
use crate::descriptor::MatchingKind;
use crate::expr::Expr;
use crate::syntax::{Diagnostic, Result, Span, unsupported};

impl Rel {
    /// Whether this node itself reads a column of the outer query.
    fn reads(&self, outer: &Rel) -> bool {
        let mut found = false;
        let is_own = |id: &Id| self.inputs.iter().any(|input| input.ids.contains(id));
        self.op.each_read(&mut |id| found |= outer.ids.contains(&id) && !is_own(&id));
        found
    }

    pub fn is_correlated(&self, outer: &Rel) -> bool {
        self.any(&|it| it.reads(outer))
    }

    /// Makes it read nothing of `outer`, and gives the conditions under which its rows then belong
    /// to a row of that.
    pub fn decorrelate(&mut self, outer: &Rel, ids: &mut Ids) -> Result<Vec<Expr>> {
        if !self.is_correlated(outer) {
            return Ok(Vec::new());
        }
        let is_outer =
            |it: &Expr| it.any(|it| it.as_column().is_some_and(|id| outer.ids.contains(&id)));
        let mut lifted = Vec::new();
        for (side, input) in self.inputs.iter_mut().enumerate() {
            let can_lift = match &self.op {
                Op::Join(join) if side == 0 => !join.kind.keeps_unmatched()[1],
                Op::Join(join) => matches!(join.kind, MatchingKind::Inner | MatchingKind::Right),
                Op::Aggregate { keys, .. } => !keys.is_empty(),
                op => op.is_stateless() || matches!(op, Op::Rank { .. } | Op::Over(_)),
            };
            if !can_lift && input.is_correlated(outer) {
                return Err(out_of_reach(self.span));
            }
            lifted.extend(input.decorrelate(outer, ids)?);
        }
        if let Op::Filter(conditions)
        | Op::Join(Join { kind: MatchingKind::Inner, on: conditions, .. }) = &mut self.op
        {
            lifted.extend(conditions.extract_if(.., |it| is_outer(it)));
        }
        let divides = matches!(self.op, Op::Aggregate { .. } | Op::Rank { .. } | Op::Over(_));
        if divides || self.op.is_stateless() && self.reads(outer) {
            lifted = self.divide(lifted, outer, ids)?;
        }
        if self.reads(outer) {
            return Err(out_of_reach(self.span));
        } else if matches!(&self.op, Op::Filter(left) if left.is_empty()) {
            self.unwrap();
        }
        self.refresh();
        Ok(lifted)
    }

    /// Has it treat the rows that `conditions` give to each outer row apart from the others. Gives
    /// the conditions to check on its results instead.
    pub fn divide(
        &mut self,
        conditions: Vec<Expr>,
        outer: &Rel,
        ids: &mut Ids,
    ) -> Result<Vec<Expr>> {
        let (origin, span) = (self.origin.clone(), self.span);
        let input = &self.inputs[0];
        let is_outers = |arg: &Expr| arg.has_column() && outer.covers(arg) && !input.covers(arg);
        if let Op::Aggregate { aggregates, .. } = &self.op
            && aggregates.iter().any(|(_, it)| it.args.first().is_some_and(is_outers))
        {
            let message = "an aggregate here reads only the outer query's columns";
            return Err(unsupported(span, message)
                .help("SQL makes it the outer query's aggregate: write it there"));
        }
        let sides = |it: &Expr| equality(it, |own, other| input.covers(own) && outer.covers(other));
        let equalities: Option<Vec<_>> = conditions.iter().map(sides).collect();
        let (keys, conditions): (Vec<Id>, Vec<Expr>) = match equalities {
            Some(equalities) if !self.reads(outer) => {
                let mut computed = Vec::new();
                let key = |([own, other], is_null_safe): ([Expr; 2], bool)| {
                    let id = own.as_column().unwrap_or_else(|| {
                        let id = ids.add(crate::value::Column::new("key", own.ty()));
                        computed.push((id, own));
                        id
                    });
                    (id, test(if is_null_safe { "<=>" } else { "=" }, vec![ids.expr(id), other]))
                };
                let pairs = equalities.into_iter().map(key).collect();
                self.inputs[0].project(computed, &origin, span);
                pairs
            }
            _ => self.join_domain(conditions, outer, ids),
        };
        if let Op::Aggregate { keys: own, .. }
        | Op::Rank { key: own, .. }
        | Op::Over(super::Over { key: own, .. }) = &mut self.op
        {
            keys.into_iter().for_each(|key| own.extend((!own.contains(&key)).then_some(key)));
        }
        self.refresh();
        if self.reads(outer) { Err(out_of_reach(span)) } else { Ok(conditions) }
    }

    /// The part of it that has the same values in these columns, without the joins that only add
    /// others. Each of a SELECT's subqueries would otherwise copy all those before it.
    fn before_subqueries(&self, columns: &BTreeMap<Id, Id>) -> &Rel {
        let only_adds = matches!(
            self.op,
            Op::Project(_) | Op::Join(Join { kind: MatchingKind::Left | MatchingKind::Mark, .. })
        );
        match only_adds && columns.keys().all(|id| self.inputs[0].ids.contains(id)) {
            true => self.inputs[0].before_subqueries(columns),
            false => self,
        }
    }

    /// Joins its input to each set of values that the outer rows have, and reads those in their
    /// place. Gives their columns, and the conditions that tie them to the outer row.
    fn join_domain(
        &mut self,
        mut on: Vec<Expr>,
        outer: &Rel,
        ids: &mut Ids,
    ) -> (Vec<Id>, Vec<Expr>) {
        let (origin, span) = (self.origin.clone(), self.span);
        let mut read = BTreeSet::new();
        on.iter().for_each(|condition| condition.each_column(|id| _ = read.insert(id)));
        self.op.each_read(&mut |id| _ = read.insert(id));
        read.retain(|id| outer.ids.contains(id));
        let copies: BTreeMap<Id, Id> =
            read.into_iter().map(|id| (id, ids.add(ids.column(id).clone()))).collect();

        let own: Vec<&mut Expr> = match &mut self.op {
            Op::Project(values) => values.iter_mut().map(|(_, value)| value).collect(),
            Op::Unnest { spec, .. } => vec![&mut spec.collection],
            Op::Aggregate { aggregates, .. } => {
                aggregates.iter_mut().flat_map(|(_, it)| it.exprs_mut()).collect()
            }
            _ => Vec::new(),
        };
        for expr in own.into_iter().chain(&mut on) {
            expr.renumber(|id| copies.get(&id).copied().unwrap_or(id));
        }
        let keys = Vec::from_iter(copies.values().copied());
        let mut domain = outer.before_subqueries(&copies).clone();
        domain.project(
            copies.iter().map(|(id, copy)| (*copy, ids.expr(*id))).collect(),
            &origin,
            span,
        );
        domain.wrap(Op::Aggregate { keys: keys.clone(), aggregates: Vec::new() }, &origin, span);
        let join = Join { kind: MatchingKind::Inner, on, mark: None, ttl: [origin.ttl; 2] };
        self.inputs[0] =
            Rel::join(join, [std::mem::take(&mut self.inputs[0]), domain], &origin, span);
        let tie = |(id, copy): (Id, Id)| test("<=>", vec![ids.expr(copy), ids.expr(id)]);
        (keys, copies.into_iter().map(tie).collect())
    }
}

fn out_of_reach(span: Span) -> Diagnostic {
    let message = "the outer query's columns cannot be read in this part of a subquery";
    unsupported(span, message)
        .help("compare them in the subquery's own WHERE, outside any UNION, window or outer join")
}
