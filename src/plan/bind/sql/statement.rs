//! Plans the statements that create and fill tables, and the queries that stand alone.

use std::collections::HashMap;
use std::rc::Rc;

use indexmap::IndexMap;

use super::lower::{Rows, Time, Wanted};
use super::select::free_name;
use super::tree::{Id, NULL, Rel};
use super::{Builder, Field, Relation};
use crate::code;
use crate::descriptor::READ_AT;
use crate::expr::Expr;
use crate::plan::bind::catalog::{Entry, View};
use crate::plan::bind::expr::Typed;
use crate::plan::bind::planner::Planner;
use crate::plan::bind::scope::Scope;
use crate::plan::bind::stream::Results;
use crate::plan::bind::table::{Table, Takes};
use crate::plan::bind::{names, types};
use crate::plan::logical::{EVENT_TIME, NodeId};
use crate::syntax::ast::{CreateTable, Name, Query};
use crate::syntax::{Diagnostic, Result, Span, unsupported};
use crate::value::{Column, RowKind, Type};

/// The tables that have been created, by the places of their names, and what is written to them.
#[derive(Default)]
pub struct Tables {
    created: HashMap<Span, Rc<Table>>,
    /// Also by the options of a hint.
    written: IndexMap<(Span, String), Sink>,
}

struct Sink {
    table: Rc<Table>,
    at: Span,
    /// Each with whether its rows end in their event time.
    inputs: Vec<(NodeId, bool)>,
}

impl Planner<'_> {
    pub fn table(&mut self, statement: &CreateTable) -> Result<Rc<Table>> {
        if let Some(table) = self.created.created.get(&statement.name.span) {
            return Ok(table.clone());
        }
        let like =
            statement.like.as_ref().map(|like| match self.script.catalog.find(&like.table) {
                Some(Entry::Table(other)) => self.table(other),
                _ => Err(self.no_such_table(&like.table)),
            });
        let like = like.transpose()?;
        let selected = statement.query.as_ref().map(|query| self.columns_of(query)).transpose()?;
        let others = self.script.user.swap_called(HashMap::new());
        let table = self.create_table(statement, like.as_deref(), selected.as_deref());
        self.table_functions.extend(self.script.user.swap_called(others));
        let table = Rc::new(table?);
        self.created.created.insert(statement.name.span, table.clone());
        Ok(table)
    }

    /// The columns of a table or a view that has this query's.
    pub fn columns_of(&mut self, query: &Query) -> Result<Vec<Column>> {
        let mut builder = Builder::new(self, "query".into());
        let fields = builder.query(query)?.fields;
        Ok(builder.output_columns(&fields))
    }

    /// Finds the faults of a view, though nothing may read it.
    pub fn check_view(&mut self, view: &View) -> Result<Vec<Column>> {
        let mut builder = Builder::new(self, String::new());
        let fields = builder.view(view, view.named.name.span)?.fields;
        Ok(builder.output_columns(&fields))
    }

    /// Plans an INSERT into a table, or the query of the CREATE TABLE that `at` names it in.
    /// The last `fixed` of the columns have their values from its PARTITION.
    pub fn insert(
        &mut self,
        table: Rc<Table>,
        at: Span,
        (columns, fixed): (&[Name], usize),
        query: &Query,
    ) -> Result<()> {
        let id =
            self.names.of_query(query, &names::of_stream(&table.name.text), &self.script.catalog);
        let mut builder = Builder::new(self, id);
        let Relation { mut rel, fields } = builder.query(query)?;
        let (wanted, span) = (table.written_columns(), query.span());
        let values = builder.arrange(&fields, &table, (columns, fixed), span)?;
        let ids = builder.columns_for(&mut rel, values, span);
        let (mut rows, rel) = builder.lower_all(rel, &ids)?;
        match table.takes() {
            Takes::Inserts => check_grows(&rows, &format!("`{}`", table.name), TO_A_TABLE)?,
            Takes::Upserts if rows.updates() => {
                builder.upsert(&mut rows, &ids, &table.written_key(), &rel)?
            }
            _ => builder.warn_of_drift(&mut rows),
        }
        let time = event_time(&rows, &ids).filter(|_| table.wants_time());
        // A sink takes late rows as any others.
        rows.read_at = None;
        let node =
            builder.finish(rows, (&ids, wanted), table.takes() != Takes::Inserts, time, &rel)?;
        let (_, hint) = self.hinted(&table, at)?;
        let sink = self.created.written.entry((table.name.span, hint));
        sink.or_insert(Sink { table, at, inputs: Vec::new() }).inputs.push((node, time.is_some()));
        Ok(())
    }

    /// Adds a sink for each table that is written.
    pub fn write_tables(&mut self) -> Result<()> {
        for Sink { table, at, inputs } in std::mem::take(&mut self.created.written).into_values() {
            let timed = inputs.iter().all(|(_, is_timed)| *is_timed);
            self.write_table(
                &table,
                at,
                inputs.into_iter().map(|(node, _)| node).collect(),
                timed,
            )?;
        }
        Ok(())
    }

    /// Plans a query with SQL's meaning that stands alone.
    pub fn print_query(&mut self, query: &Query, id: String) -> Result<()> {
        let stages = self.names.of_query(query, &id, &self.script.catalog);
        let mut builder = Builder::new(self, stages);
        let relation = builder.query(query)?;
        let (ids, columns) = (relation.ids(), builder.output_columns(&relation.fields));
        let (rows, rel) = builder.lower_all(relation.rel, &ids)?;
        let updates = rows.updates();
        let node = builder.finish(rows, (&ids, columns), updates, None, &rel)?;
        self.print_rows(id, query.span(), node)
    }

    /// Plans a query with SQL's meaning, whose rows a stream is to carry.
    pub fn sql_results(&mut self, query: &Query, id: String) -> Result<Results> {
        let mut builder = Builder::new(self, id);
        let relation = builder.query(query)?;
        builder.results(relation, query.span())
    }

    /// As `sql_results`, of the table or view that `name` stands for.
    pub fn named_results(&mut self, name: &Name) -> Result<Results> {
        let mut builder = Builder::new(self, names::of_stream(&name.text));
        let relation = builder.named(name)?;
        builder.results(relation, name.span)
    }
}

const TO_A_TABLE: &str = "give it a PRIMARY KEY, if its connector is jdbc or upsert-kafka, or else a format of changes, such as debezium-json; a window's results only grow";
const TO_A_STREAM: &str =
    "read it with no [window], and write the result to a table; a view can stand between";

fn check_grows(rows: &Rows, target: &str, help: &str) -> Result<()> {
    let Some((cause, span)) = rows.cause.as_ref().filter(|_| rows.updates()) else { return Ok(()) };
    Err(unsupported(
        *span,
        format!("{target} takes only inserts, but the rows update, because of {cause}"),
    )
    .help(help))
}

/// The first of the columns that is event time.
fn event_time(rows: &Rows, ids: &[Id]) -> Option<Id> {
    ids.iter().copied().find(|id| rows.times.get(id) == Some(&Time::Event))
}

impl Builder<'_, '_> {
    /// A table cannot repeat a name.
    fn output_columns(&self, fields: &[Field]) -> Vec<Column> {
        let mut taken = std::collections::HashSet::new();
        let column = |field: &Field| {
            let name = free_name(&field.name, &mut taken);
            let column = self.ids.column(field.id).clone();
            if column.ty == Type::Null {
                Column::new(name, Type::String)
            } else {
                column.named(&name)
            }
        };
        fields.iter().map(column).collect()
    }

    /// A value for each column that the table is given, from the query's columns.
    fn arrange(
        &mut self,
        fields: &[Field],
        table: &Table,
        (named, fixed): (&[Name], usize),
        span: Span,
    ) -> Result<Vec<(String, Typed)>> {
        let columns = table.written_columns();
        types::check_unique(named)?;
        let place = |name: &Name| {
            columns.iter().position(|column| column.name.to_lowercase() == name.key()).ok_or_else(
                || {
                    let message =
                        format!("`{}` has no column `{name}` that can be written", table.name);
                    Diagnostic::error(code::UNKNOWN_COLUMN, name.span, message)
                        .suggest(&name.text, columns.iter().map(|column| &*column.name))
                },
            )
        };
        let places: Vec<usize> = match named {
            [] => (0..columns.len()).collect(),
            _ => named.iter().map(place).collect::<Result<_>>()?,
        };
        if places.len() != fields.len() {
            let names =
                Vec::from_iter(places.iter().map(|place| &*columns[*place].name)).join(", ");
            let (given, wanted, plural) =
                (fields.len(), places.len(), if fields.len() == 1 { "" } else { "s" });
            let message =
                format!("this gives {given} column{plural}, but `{}` takes {wanted}", table.name);
            return Err(Diagnostic::error(code::COLUMN_COUNT, span, message)
                .help(format!("columns go by position: {names}")));
        }
        if let Some(key) = table.written_key().into_iter().find(|key| !places.contains(key)) {
            let message = format!(
                "this gives no `{}`, which is of the PRIMARY KEY of `{}`",
                columns[key].name, table.name
            );
            return Err(Diagnostic::error(code::COLUMN_COUNT, span, message));
        }
        let mut values = vec![(Typed::from(NULL), span); columns.len()];
        let scope = Scope::default();
        for (index, (value, span)) in self.typed_fields(fields).into_iter().enumerate() {
            let place = places[index];
            // A partition's value is written as text, whatever its column's type.
            let value = match index + fixed >= fields.len() {
                true => self.planner.binder(&scope).convert(
                    "cast",
                    value,
                    columns[place].clone(),
                    span,
                )?,
                false => value,
            };
            values[place] = (value, span);
        }
        let mut arranged = Vec::new();
        for (value, column) in values.into_iter().zip(&columns) {
            let assigned = self.assign_all(vec![value], std::slice::from_ref(column)).map_err(
                |mut error| {
                    error.message +=
                        &format!(", as the column `{}` of `{}` needs", column.name, table.name);
                    error
                },
            )?;
            arranged.extend(assigned.into_iter().map(|mut value| {
                // A column that needs no conversion stays the key or the time that it is.
                value.column =
                    value.expr.as_column().map_or(value.column, |id| self.ids.column(id).clone());
                (column.name.clone(), value)
            }));
        }
        Ok(arranged)
    }

    /// Also gives a node with no inputs that stands for the whole query.
    fn lower_all(&mut self, rel: Rel, ids: &[Id]) -> Result<(Rows, Rel)> {
        let whole = Rel::new(Default::default(), Vec::new(), &rel.origin, rel.span);
        Ok((self.lower(rel, &Wanted::from_iter(ids.iter().copied()))?, whole))
    }

    /// The node whose rows are these columns, then perhaps their kind, then perhaps their time
    /// and, if they may be late, the watermark that they were read at.
    fn finish(
        &mut self,
        mut rows: Rows,
        (ids, mut columns): (&[Id], Vec<Column>),
        with_kind: bool,
        time: Option<Id>,
        rel: &Rel,
    ) -> Result<NodeId> {
        let mut values: Vec<Expr> = ids.iter().map(|id| rows.over(&self.ids.expr(*id))).collect();
        values.extend(with_kind.then(|| rows.kind_value()));
        columns.extend(with_kind.then(RowKind::column));
        if let Some(time) = time {
            values.push(
                rows.over(&self.ids.expr(time))
                    .cast(Type::Long, None)
                    .map_err(types::at(rel.span))?,
            );
            columns.push(Column::new(EVENT_TIME, Type::Long));
            values.extend(rows.read_at.map(|place| Expr::Column(place, Type::Long)));
            columns.extend(rows.read_at.map(|_| Column::new(READ_AT, Type::Long)));
        }
        self.project(&mut rows, values, columns, rel)?;
        Ok(rows.node)
    }

    fn results(&mut self, relation: Relation, span: Span) -> Result<Results> {
        let ids = relation.ids();
        let columns: Vec<Column> =
            relation.fields.iter().map(|field| self.column_of(field)).collect();
        let (rows, rel) = self.lower_all(relation.rel, &ids)?;
        check_grows(&rows, "a stream", TO_A_STREAM)?;
        let time = event_time(&rows, &ids);
        let time_columns = (0..ids.len()).filter(|place| Some(ids[*place]) == time).collect();
        Ok(Results {
            keeps_late: time.is_some() && rows.read_at.is_some(),
            node: self.finish(rows, (&ids, columns.clone()), false, time, &rel)?,
            spans: relation.fields.iter().map(|field| field.span).collect(),
            has_places: Vec::new(),
            untimed: time.is_none().then(|| "these rows have no column of event time".into()),
            time_columns,
            columns,
            span,
        })
    }
}
