//! Binds the expressions of a query. The parts that only a query can give a meaning are found here,
//! and the binder does the rest.

use std::collections::HashMap;

use super::Builder;
use super::from::Visible;
use super::group::GroupWindow;
use super::over::OverCall;
use super::subquery::{Subquery, Truth};
use super::tree::{Id, Op, Rel};
use crate::code;
use crate::expr::aggregate::Aggregate;
use crate::expr::{Expr, identical};
use crate::plan::bind::call::is_aggregate;
use crate::plan::bind::expr::{AGGREGATES, Binder, Copies, Place, Typed, check_depth};
use crate::plan::bind::scope::Scope;
use crate::syntax::ast::{self, Call, ExprKind, Name, OverWindow};
use crate::syntax::{Diagnostic, Result, Span, unsupported};
use crate::value::{Column, Type};

pub(super) type Planned = HashMap<*const ast::Expr, Typed>;

/// A SELECT while its clauses are being bound.
#[derive(Default)]
pub(super) struct Clauses<'s> {
    pub rel: Rel,
    pub visible: Visible,
    /// The select items by lower-case name, once they are bound.
    pub aliases: Vec<(String, Typed)>,
    pub aggregates: Vec<(Id, Aggregate)>,
    /// These two wait until the rows have been grouped.
    pub subqueries: Vec<Subquery>,
    pub overs: Vec<OverCall>,
    /// Each call of GROUPING, with its arguments.
    pub groupings: Vec<(Id, Vec<Expr>, Span)>,
    pub group_window: Option<GroupWindow>,
    pub windows: &'s [(Name, OverWindow)],
    copies: Copies,
}

impl Clauses<'_> {
    pub fn over(rel: Rel, visible: Visible) -> Self {
        Clauses { rel, visible, ..Clauses::default() }
    }
}

impl Builder<'_, '_> {
    pub(super) fn value(
        &mut self,
        clauses: &mut Clauses,
        expr: &ast::Expr,
        place: Place,
    ) -> Result<Typed> {
        let mut planned = Planned::new();
        self.plan_parts(clauses, expr, (place, Truth::Exact), &mut planned)?;
        let bind = |binder: &mut Binder| binder.typed(expr, place);
        self.with_binder(&clauses.visible.scope, planned, &mut clauses.aggregates, expr.span, bind)
    }

    pub(super) fn condition(
        &mut self,
        clauses: &mut Clauses,
        expr: &ast::Expr,
        place: Place,
    ) -> Result<Expr> {
        let mut planned = Planned::new();
        self.plan_parts(clauses, expr, (place, Truth::UnknownIsFalse), &mut planned)?;
        let bind = |binder: &mut Binder| binder.condition(expr, place).map(Typed::from);
        let scope = &clauses.visible.scope;
        Ok(self.with_binder(scope, planned, &mut clauses.aggregates, expr.span, bind)?.expr)
    }

    pub(super) fn keep_where(
        &mut self,
        clauses: &mut Clauses,
        expr: &ast::Expr,
        place: Place,
    ) -> Result<()> {
        let condition = self.condition(clauses, expr, place)?;
        clauses.rel.filter(vec![condition], &self.origin, expr.span);
        Ok(())
    }

    /// Lends a binder, and notes the user's functions that it comes to call.
    pub(super) fn in_scope<T>(
        &mut self,
        scope: &Scope,
        bind: impl FnOnce(&mut Binder) -> Result<T>,
    ) -> Result<T> {
        let user = &self.planner.script.user;
        let of_others = user.swap_called(HashMap::new());
        let mut binder = self.planner.binder(scope);
        binder.no_previous = Some("here: LAG(…) OVER (…) takes its place");
        let bound = bind(&mut binder);
        self.functions.extend(user.swap_called(of_others));
        bound
    }

    /// What `bind` gives, over ids. The aggregates that it reads are added to `aggregates`.
    pub(super) fn with_binder(
        &mut self,
        scope: &Scope,
        planned: Planned,
        aggregates: &mut Vec<(Id, Aggregate)>,
        span: Span,
        bind: impl FnOnce(&mut Binder) -> Result<Typed>,
    ) -> Result<Typed> {
        let (mut bound, found) = self.in_scope(scope, |binder| {
            binder.planned = planned;
            Ok((bind(binder)?, std::mem::take(&mut binder.aggregates)))
        })?;
        check_expansion(&bound.expr, span)?;
        let mut ids = Vec::new();
        for mut aggregate in found {
            aggregate.exprs_mut().for_each(|expr| expr.renumber(|number| self.ids.meant(number)));
            let known = aggregates.iter().find(|(_, other)| identical(other, &aggregate));
            ids.push(known.map(|(id, _)| *id).unwrap_or_else(|| {
                let args: Vec<String> =
                    aggregate.written_args().iter().map(|it| self.describe(it)).collect();
                let name = format!("{}({})", aggregate.function, args.join(", "));
                aggregates.push((self.ids.add(Column::new(name, aggregate.ty)), aggregate));
                aggregates[aggregates.len() - 1].0
            }));
        }
        bound.expr.renumber(|number| match number.checked_sub(AGGREGATES) {
            Some(aggregate) => ids[aggregate],
            None => self.ids.meant(number),
        });
        Ok(bound)
    }

    fn plan_parts(
        &mut self,
        clauses: &mut Clauses,
        expr: &ast::Expr,
        (mut place, truth): (Place, Truth),
        planned: &mut Planned,
    ) -> Result<()> {
        let mut inner_truth = Truth::Exact;
        let value = match &expr.kind {
            ExprKind::Column(..) => self.name(clauses, expr, place)?,
            ExprKind::Subquery(subquery) => {
                Some(self.subquery(clauses, subquery, (place, truth), expr.span)?)
            }
            ExprKind::Call(call) => {
                let name = call.name.key();
                let is_users =
                    self.planner.script.user.function(&name, call.name.span.start).is_some();
                match &call.over {
                    Some(window) => Some(self.over_call(clauses, call, window, place, expr.span)?),
                    None if is_users => None,
                    None if is_aggregate(&name) => {
                        place = if place.reads_results() { Place::Aggregate } else { place };
                        None
                    }
                    None => self.query_function(clauses, call, place, expr.span)?,
                }
            }
            ExprKind::Operator("and" | "or", _) => {
                inner_truth = truth;
                None
            }
            ExprKind::Operator("not", _) => {
                inner_truth = truth.negated();
                None
            }
            _ => None,
        };
        if let Some(value) = value {
            planned.insert(expr, value);
            return Ok(());
        }
        let mut children = expr.kind.children().into_iter();
        children
            .try_for_each(|child| self.plan_parts(clauses, child, (place, inner_truth), planned))
    }

    /// What a name stands for, unless it is simply a column of the FROM clause.
    fn name(
        &mut self,
        clauses: &mut Clauses,
        expr: &ast::Expr,
        place: Place,
    ) -> Result<Option<Typed>> {
        let key =
            if let ExprKind::Column(None, name) = &expr.kind { Some(name.key()) } else { None };
        let mut aliases = clauses.aliases.iter().filter(|(alias, _)| Some(alias) == key.as_ref());
        let alias = aliases.next().map(|(_, value)| value.clone());
        if alias.is_none() && self.outer.is_empty() && clauses.visible.merged.is_empty() {
            return Ok(None);
        }
        let own = self.name_in(&clauses.visible, expr);
        if let Some(alias) = alias.filter(|_| place == Place::Ordering || own.is_err()) {
            clauses.copies.count(&alias.expr, expr.span)?;
            return Ok(Some(alias));
        }
        let is_unknown = |found: &Result<Typed>| {
            let ambiguous = crate::syntax::Severity::Error(code::AMBIGUOUS_COLUMN);
            found.as_ref().is_err_and(|error| error.severity != ambiguous)
        };
        let (outer, mut found) = (std::mem::take(&mut self.outer), own);
        for visible in outer.iter().rev() {
            if is_unknown(&found) {
                found = self.name_in(visible, expr);
            }
        }
        self.outer = outer;
        // The binder says why there is no such column, or finds that it is none, as in ARRAY[…].
        if is_unknown(&found) { Ok(None) } else { found.map(Some) }
    }

    fn name_in(&mut self, visible: &Visible, expr: &ast::Expr) -> Result<Typed> {
        if let ExprKind::Column(None, name) = &expr.kind
            && let Some(field) =
                visible.merged.iter().find(|it| it.name.to_lowercase() == name.key())
        {
            return Ok(self.ids.typed(field.id));
        }
        let bind = |binder: &mut Binder| binder.typed(expr, Place::Where);
        self.with_binder(&visible.scope, Planned::new(), &mut Vec::new(), expr.span, bind)
    }

    /// A call of a function that asks the query, rather than its arguments.
    fn query_function(
        &mut self,
        clauses: &mut Clauses,
        call: &Call,
        place: Place,
        span: Span,
    ) -> Result<Option<Typed>> {
        let name = call.name.key();
        let needs = |what: &str| {
            let message = format!("{} needs {what}", name.to_uppercase());
            Diagnostic::error(code::ARGUMENTS, span, message)
        };
        Ok(Some(match name.as_str() {
            "grouping" | "grouping_id" if !place.reads_results() => {
                return Err(place.refuse("GROUPING", span));
            }
            "grouping" | "grouping_id" if !(1..64).contains(&call.args.len()) => {
                return Err(needs("from 1 to 63 keys of GROUP BY"));
            }
            "grouping" | "grouping_id" => {
                let key = |arg: &ast::Expr| Ok(self.value(clauses, arg, Place::GroupBy)?.expr);
                let keys = call.args.iter().map(key).collect::<Result<_>>()?;
                let id = self.ids.add(Column::new(name, Type::Long));
                clauses.groupings.push((id, keys, span));
                self.ids.typed(id)
            }
            "current_watermark" => {
                let [time] = &call.args[..] else { return Err(needs("one column of event time")) };
                let time = self.value(clauses, time, place)?;
                let id = self.ids.add(time.column.clone().named(&name));
                let time = time.expr.as_column().filter(|id| clauses.rel.ids.contains(id));
                let time = time.ok_or_else(|| needs("one column of event time"))?;
                clauses.rel.wrap(Op::Watermark { id, time }, &self.origin, span);
                self.ids.typed(id)
            }
            "lag" | "lead" | "rank" | "dense_rank" | "row_number" | "ntile" | "percent_rank"
            | "cume_dist" => {
                return Err(
                    needs("an OVER").help("write OVER (PARTITION BY … ORDER BY …) after it")
                );
            }
            _ => return self.group_window_value(clauses, call, place, span),
        }))
    }
}

/// Refuses what an expression must not be, once its aliases and functions are expanded.
pub(super) fn check_expansion(expr: &Expr, span: Span) -> Result<()> {
    check_depth(expr.depth(), span)?;
    if expr.reads(crate::expr::ContextValue::RowNumber) {
        return Err(unsupported(span, "ROW_NUMBER() needs an OVER here")
            .help("write ROW_NUMBER() OVER (PARTITION BY … ORDER BY …)"));
    }
    Ok(())
}
