//! Binds whole queries: VALUES, UNION and its kin, and views.

use std::rc::Rc;

use super::expression::Clauses;
use super::tree::{Id, Op, Origin, Rel, WindowIds, call, long, test, when};
use super::{Builder, Field, MAX_NESTED_QUERIES, Relation};
use crate::code;
use crate::descriptor::Unnest;
use crate::expr::Expr;
use crate::expr::aggregate::Aggregate;
use crate::plan::bind::catalog::View;
use crate::plan::bind::expr::{Place, Typed};
use crate::plan::bind::scope::Scope;
use crate::plan::bind::stream::Stream;
use crate::plan::bind::{names, types};
use crate::syntax::ast::{self, Name, Query, SetOperation, SetOperator};
use crate::syntax::{Diagnostic, Result, Span, unsupported};
use crate::value::{Column, Type};

impl Builder<'_, '_> {
    pub(super) fn query(&mut self, query: &Query) -> Result<Relation> {
        if self.nesting == MAX_NESTED_QUERIES {
            let limit = format!("the limit of {MAX_NESTED_QUERIES} queries and views");
            return Err(unsupported(query.span(), format!("this nests deeper than {limit}")));
        }
        // The query after a WITH is no subquery, so its ORDER BY counts.
        let level = usize::from(!matches!(query, Query::With(..)));
        self.nesting += level;
        let relation = match query {
            _ if self.planner.script.catalog.is_cql(query) => {
                let id = format!("{}.sub", self.origin.id);
                let stream = self.planner.subquery(query, &id)?;
                self.stream(stream, query.span())
            }
            Query::Select(select) => self.select(select)?,
            Query::Values(span, rows) => self.values(rows, *span)?,
            Query::Set(set) => self.set_operation(set)?,
            Query::With(_, query) => self.query(query)?,
        };
        self.nesting -= level;
        self.check_size(&relation.rel).map(|()| relation)
    }

    pub(super) fn stream(&mut self, stream: Rc<Stream>, span: Span) -> Relation {
        let ids = self.ids.add_all(stream.schema.columns.clone());
        let fields = self.fields(&ids, span);
        Relation { rel: self.node(Op::Stream { stream, ids }, Vec::new(), span), fields }
    }

    /// The columns under their own names.
    pub(super) fn fields(&self, ids: &[Id], span: Span) -> Vec<Field> {
        ids.iter().map(|&id| Field { name: self.ids.column(id).name.clone(), id, span }).collect()
    }

    pub(super) fn view(&mut self, view: &View, span: Span) -> Result<Relation> {
        let (ttl, id) =
            (self.planner.configuration.state_ttl(), names::of_stream(&view.named.name.text));
        let origin =
            std::mem::replace(&mut self.origin, Rc::new(Origin { id, ttl, ..Origin::default() }));
        let outer = std::mem::take(&mut self.outer);
        let mut relation = self.query(&view.named.query)?;
        (self.origin, self.outer) = (origin, outer);
        rename(&mut relation.fields, &view.named.columns)?;
        if view.is_shared() {
            relation.rel.wrap(Op::Shared(relation.ids()), &self.origin, span);
        }
        Ok(relation)
    }

    /// The rows are the elements of one array.
    fn values(&mut self, written: &[Vec<ast::Expr>], span: Span) -> Result<Relation> {
        let mut clauses =
            Clauses::over(self.node(Op::OneRow, Vec::new(), span), Default::default());
        let mut rows = Vec::new();
        for row in written {
            let value = |it: &ast::Expr| {
                Ok((self.value(&mut clauses, it, Place::From("VALUES"))?, it.span))
            };
            rows.push(row.iter().map(value).collect::<Result<Vec<_>>>()?);
        }
        let mut columns = self.common_columns(&rows, "the first row of VALUES", span)?;
        for (place, column) in columns.iter_mut().enumerate() {
            column.name = self.unnamed(place);
        }
        let (row_type, mut elements) =
            (types::checked(Type::row(columns.clone()), span)?, Vec::new());
        for row in rows {
            let values = self.assign_all(row, &columns)?.into_iter().map(|it| it.expr).collect();
            let row = Expr::call("row", values, &self.planner.configuration.zone);
            elements.push(row.and_then(|it| it.cast(row_type, None)).map_err(types::at(span))?);
        }
        let collection = call("array", elements, Type::array(row_type));
        let (ids, mut rel) = (self.ids.add_all(columns), clauses.rel);
        let fields = self.fields(&ids, span);
        let spec = Unnest { collection, ordinality: false, outer: false };
        rel.wrap(Op::Unnest { spec, ids }, &self.origin, span);
        Ok(Relation { rel, fields })
    }

    /// What a column is called that has no name.
    pub(super) fn unnamed(&self, place: usize) -> String {
        match self.planner.configuration.dialect {
            ast::Dialect::Cql => format!("_c{place}"),
            ast::Dialect::Sql => format!("EXPR${place}"),
        }
    }

    /// The types that hold the values of every row. `first` is what messages call the first row.
    fn common_columns(
        &mut self,
        rows: &[Vec<(Typed, Span)>],
        first: &str,
        span: Span,
    ) -> Result<Vec<Column>> {
        let mut columns: Vec<Column> = rows[0].iter().map(|(it, _)| it.column.clone()).collect();
        let scope = Scope::default();
        let binder = self.planner.binder(&scope);
        for row in &rows[1..] {
            if row.len() != columns.len() {
                let message =
                    format!("this has {} columns, but {first} has {}", row.len(), columns.len());
                let span = row.last().map_or(span, |(_, span)| *span);
                return Err(Diagnostic::error(code::COLUMN_COUNT, span, message));
            }
            for (column, (value, span)) in columns.iter_mut().zip(row) {
                *column = binder.common_type(column, &value.column).ok_or_else(|| {
                    let (given, wanted) = (value.column.ty, column.ty);
                    let message =
                        format!("this is a {given}, but {first} has a {wanted} in its place");
                    Diagnostic::error(code::INCOMPARABLE, *span, message).help("CAST one of them")
                })?;
            }
        }
        Ok(columns)
    }

    pub(super) fn assign_all(
        &mut self,
        values: Vec<(Typed, Span)>,
        to: &[Column],
    ) -> Result<Vec<Typed>> {
        let scope = Scope::default();
        let mut binder = self.planner.binder(&scope);
        values
            .into_iter()
            .zip(to)
            .map(|((value, span), to)| binder.assign(value, to, span))
            .collect()
    }

    pub(super) fn typed_fields(&self, fields: &[Field]) -> Vec<(Typed, Span)> {
        fields.iter().map(|field| (self.ids.typed(field.id), field.span)).collect()
    }

    fn set_operation(&mut self, set: &SetOperation) -> Result<Relation> {
        let (span, mut branches) = (set.span, Vec::new());
        for branch in &set.branches {
            branches.push(self.query(branch)?);
        }
        let rows: Vec<_> = branches.iter().map(|it| self.typed_fields(&it.fields)).collect();
        let columns = self.common_columns(&rows, "the first query", span)?;
        let names = branches[0].fields.iter().map(|field| field.name.clone());
        let columns: Vec<Column> =
            columns.into_iter().zip(names).map(|(it, name)| it.named(&name)).collect();

        let ids = self.ids.add_all(columns.clone());
        let spans = branches[0].fields.iter().map(|field| field.span);
        let fields = self.fields(&ids, span).into_iter().zip(spans);
        let fields = fields.map(|(field, span)| Field { span, ..field }).collect();
        let counts = set.operator != SetOperator::Union;
        let branch = self.ids.add(Column::new("branch", Type::Long));
        let mut united: Vec<(Id, Vec<Id>)> =
            ids.iter().chain(counts.then_some(&branch)).map(|id| (*id, Vec::new())).collect();
        let mut inputs = Vec::new();
        for ((Relation { mut rel, .. }, row), number) in branches.into_iter().zip(rows).zip(0..) {
            let mut values = self.assign_all(row, &columns)?;
            values.extend(counts.then(|| long(number).into()));
            let own = self.keys_for(&mut rel, values, span);
            united.iter_mut().zip(own).for_each(|((_, parts), id)| parts.push(id));
            inputs.push(rel);
        }
        self.unite_windows(&mut united);
        let count = inputs.len();
        let mut rel = self.node(Op::Union(united), inputs, span);
        if counts {
            self.count_branches(&mut rel, set, (ids, branch), count)?;
        } else if !set.all {
            rel.wrap(Op::Aggregate { keys: ids, aggregates: Vec::new() }, &self.origin, span);
        }
        Ok(Relation { rel, fields })
    }

    /// Where two columns of a union are a window's start and end in every branch, so are they.
    fn unite_windows(&mut self, united: &mut Vec<(Id, Vec<Id>)>) {
        for place in 0..united.len() {
            let windows = united[place].1.iter().map(|id| self.ids.window_at(*id));
            let Some(windows) = windows.collect::<Option<Vec<_>>>() else { continue };
            let parts = |of: fn(&WindowIds) -> Id| Vec::from_iter(windows.iter().map(of));
            let find = |parts: Vec<Id>| united.iter().find(|(_, it)| *it == parts).map(|it| it.0);
            let Some(end) = find(parts(|it| it.end)) else { continue };
            let last = self.ids.add(self.ids.column(windows[0].last).clone());
            let time = find(parts(|it| it.time));
            let time =
                time.unwrap_or_else(|| self.ids.add(self.ids.column(windows[0].time).clone()));
            self.ids.add_window(WindowIds { start: united[place].0, end, time, last });
            united.push((last, parts(|it| it.last)));
        }
    }

    /// INTERSECT and EXCEPT count each row in each branch, and give it as often as that leaves.
    fn count_branches(
        &mut self,
        rel: &mut Rel,
        set: &SetOperation,
        (keys, branch): (Vec<Id>, Id),
        branches: usize,
    ) -> Result<()> {
        let (span, intersects) = (set.span, set.operator == SetOperator::Intersect);
        let is = |operator, number| test(operator, vec![self.ids.expr(branch), long(number)]);
        let filters: Vec<Expr> = match intersects {
            true => (0..branches as i64).map(|number| is("=", number)).collect(),
            false => vec![is("=", 0), is(">", 0)],
        };
        let count = |(filter, number): (Expr, usize)| {
            let id = self.ids.add(Column::new(format!("rows of {number}"), Type::Long));
            let (function, filter) = ("count".into(), Some(filter));
            (id, Aggregate { function, args: Vec::new(), distinct: false, filter, ty: Type::Long })
        };
        let aggregates: Vec<_> = filters.into_iter().zip(1..).map(count).collect();
        let counts: Vec<Expr> = aggregates.iter().map(|(id, _)| self.ids.expr(*id)).collect();
        rel.wrap(Op::Aggregate { keys, aggregates }, &self.origin, span);
        let copies = match (intersects, set.all) {
            (true, _) => call("least", counts, Type::Long),
            (false, true) => call("-", counts, Type::Long),
            (false, false) => when(test("=", vec![counts[1].clone(), long(0)]), long(1), long(0)),
        };
        rel.filter(vec![test(">", vec![copies.clone(), long(0)])], &self.origin, span);
        if set.all {
            let collection = call("copies", vec![copies], Type::array(Type::Boolean));
            let spec = Unnest { collection, ordinality: false, outer: false };
            let ids = self.ids.add_all(spec.columns());
            rel.wrap(Op::Unnest { spec, ids }, &self.origin, span);
        }
        Ok(())
    }
}

/// Gives columns the names that follow an alias or a view's name, if any do.
pub(super) fn rename(fields: &mut [Field], names: &[Name]) -> Result<()> {
    if let Some(last) = names.last().filter(|_| names.len() != fields.len()) {
        let own: Vec<&str> = fields.iter().map(|field| &*field.name).collect();
        let message = format!("this needs a name for each of: {}", own.join(", "));
        return Err(Diagnostic::error(code::COLUMN_COUNT, last.span, message));
    }
    types::check_unique(names)?;
    fields.iter_mut().zip(names).for_each(|(field, name)| field.name.clone_from(&name.text));
    Ok(())
}
