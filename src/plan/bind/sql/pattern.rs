//! Binds a MATCH_RECOGNIZE as a search, followed by a projection of its measures.

use std::collections::HashSet;

use super::expression::{Clauses, check_expansion};
use super::from::Visible;
use super::lower::processing_time;
use super::select::{sort_keys, unique};
use super::tree::{Id, Op, Rel, Search};
use super::{Builder, Field, Relation};
use crate::code;
use crate::plan::bind::expr::{Place, Typed};
use crate::plan::bind::pattern::{Input, Recognition};
use crate::syntax::ast::{self, MatchRecognize};
use crate::syntax::{Diagnostic, Result, Span, unsupported};
use crate::value::Column;

impl Builder<'_, '_> {
    pub(super) fn recognize(
        &mut self,
        rel: Rel,
        visible: Visible,
        clause: &MatchRecognize,
    ) -> Result<Relation> {
        let (mut clauses, span) = (Clauses::over(rel, visible), clause.span);
        let key = clause
            .partition_by
            .iter()
            .map(|it| self.plain_column(&mut clauses, it, "PARTITION BY"));
        let key = unique(&key.collect::<Result<Vec<_>>>()?);
        let (mut order_by, mut ordering) = (Vec::new(), Vec::new());
        for written in &clause.order_by {
            let id = self.ordering_column(&mut clauses, &written.value)?;
            order_by.extend(sort_keys(self.ids.expr(id), written));
            ordering.push(id);
        }
        let by_time = "order by the event time, or by PROCTIME()";
        let Some(time) = ordering.first().map(|id| self.ids.column(*id).clone()) else {
            return Err(unsupported(span, "MATCH_RECOGNIZE needs an ORDER BY").help(by_time));
        };
        if order_by.iter().find(|it| it.value.as_column().is_some()).is_some_and(|it| it.descending)
        {
            let message = "a pattern's ORDER BY must start with a time, ascending";
            return Err(unsupported(clause.order_by[0].value.span, message).help(by_time));
        }
        let within = clause.within.as_ref().map(|it| self.time_allowed(it)).transpose()?;

        // The result's other columns, by their places in the input. The measures follow the first few.
        let Clauses { rel, visible: Visible { scope, star, .. }, .. } = clauses;
        let leading = if clause.all_rows { [&key[..], &ordering].concat() } else { key.clone() };
        let place = |id: &Id| star.iter().position(|field| field.id == *id);
        let mut places = unique(&Vec::from_iter(leading.iter().filter_map(place)));
        let before_measures = places.len();
        if clause.all_rows {
            places = unique(&Vec::from_iter(places.into_iter().chain(0..star.len())));
        }
        let numbered = |at: &usize| (scope.relations[0].offset + at, self.column_of(&star[*at]));
        let input = Input { time, within, passed_on: places.iter().map(numbered).collect() };
        let Recognition { mut spec, passed_on, measures } =
            self.in_scope(&scope, |binder| binder.recognition(clause, input))?;
        for condition in spec.variables.iter().filter_map(|it| it.condition.as_ref()) {
            check_expansion(condition, span)?;
        }
        spec.columns_mut().for_each(|number| *number = self.ids.meant(*number));
        spec.key = key;

        let passed_on =
            places.iter().zip(passed_on).map(|(at, it)| (star[*at].name.clone(), span, it));
        let measures = clause
            .measures
            .iter()
            .zip(measures)
            .map(|((_, name), it)| (name.text.clone(), name.span, it));
        let mut results: Vec<_> = passed_on.collect();
        results.splice(before_measures..before_measures, measures);
        self.search(rel, Search { spec, order_by, ids: Vec::new() }, results, span)
    }

    /// Adds the search, and the columns of its result, whose values are over the row that it emits.
    fn search(
        &mut self,
        mut rel: Rel,
        mut search: Search,
        results: Vec<(String, Span, Typed)>,
        span: Span,
    ) -> Result<Relation> {
        if results.is_empty() {
            return Err(unsupported(span, "the result has no columns")
                .help("add MEASURES, or PARTITION BY"));
        }
        let (mut emitted, mut names) = (vec![None; search.spec.output.len()], HashSet::new());
        for (name, span, Typed { expr, column }) in &results {
            if !names.insert(name.to_lowercase()) {
                let message = format!("the result has more than one column `{name}`");
                return Err(Diagnostic::error(code::AMBIGUOUS_COLUMN, *span, message)
                    .help("rename the measure"));
            }
            check_expansion(expr, *span)?;
            if let Some(at) = expr.as_column() {
                emitted[at].get_or_insert_with(|| column.clone().named(name));
            }
        }
        let spec = &search.spec;
        let spelt = spec.spell(&spec.measured, &|id| self.ids.column(id).name.clone());
        let columns = emitted.into_iter().zip(&spec.output).map(|(column, measure)| {
            let ty = spec.measured[measure.reading].ty(&|id| self.ids.column(id).ty);
            column.unwrap_or_else(|| Column::new(&spelt[measure.reading], ty))
        });
        let columns: Vec<Column> = columns.collect();
        search.ids = self.ids.add_all(columns);
        let value = |(name, _, it): &(String, _, Typed)| {
            (
                name.clone(),
                Typed { expr: it.expr.renumbered(|at| search.ids[at]), column: it.column.clone() },
            )
        };
        let values = results.iter().map(value).collect();
        rel.wrap(Op::Search(Box::new(search)), &self.origin, span);
        let ids = self.columns_for(&mut rel, values, span);
        self.check_size(&rel)?;
        let fields =
            results.into_iter().zip(ids).map(|((name, span, _), id)| Field { name, id, span });
        Ok(Relation { rel, fields: fields.collect() })
    }

    /// A stream cannot declare a column AS PROCTIME(), so ORDER BY takes the call itself too.
    fn ordering_column(&mut self, clauses: &mut Clauses, written: &ast::Expr) -> Result<Id> {
        let value = self.value(clauses, written, Place::From("ORDER BY"))?;
        if value.expr == processing_time() {
            return Ok(self.keys_for(&mut clauses.rel, vec![value], written.span)[0]);
        }
        self.plain_column(clauses, written, "ORDER BY")
    }

    fn plain_column(
        &mut self,
        clauses: &mut Clauses,
        written: &ast::Expr,
        clause: &'static str,
    ) -> Result<Id> {
        let value = self.value(clauses, written, Place::From(clause))?;
        let is_input = |id: &Id| clauses.visible.star.iter().any(|field| field.id == *id);
        value.expr.as_column().filter(is_input).ok_or_else(|| {
            unsupported(
                written.span,
                format!("a pattern's {clause} takes only columns of its input"),
            )
            .help("select the value in a view or a subquery, and search that")
        })
    }

    fn time_allowed(&mut self, written: &ast::Expr) -> Result<i64> {
        if matches!(written.kind, ast::ExprKind::Months(_)) {
            let error =
                unsupported(written.span, "WITHIN takes no months or years, whose lengths vary");
            return Err(error.help("write INTERVAL '30' DAY"));
        }
        let millis = Some(self.interval(written)?).filter(|millis| *millis > 0);
        millis.ok_or_else(|| {
            unsupported(written.span, "WITHIN needs an interval that is more than 0")
        })
    }
}
