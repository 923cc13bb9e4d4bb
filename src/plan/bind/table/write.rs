//! Writing to a table, and printing a SELECT that stands alone.

use super::{Table, Takes};
use crate::code;
use crate::connector::{self, Use};
use crate::descriptor::SinkSpec;
use crate::expr::Expr;
use crate::format;
use crate::plan::bind::endpoint::{CONSOLE, rename_repeats};
use crate::plan::bind::names;
use crate::plan::bind::planner::Planner;
use crate::plan::logical::{EVENT_TIME, NodeId, Op};
use crate::properties::Configured;
use crate::settings::DEFAULT_SERDE;
use crate::syntax::{Diagnostic, Result, Span, unsupported};
use crate::value::{Column, RowKind, Type, Value};

impl Planner<'_> {
    /// Adds the sink of a table, once for each digest that `hinted` gives. The inputs have
    /// `written_columns`, then the kind unless it takes only inserts, then the event time if `timed`.
    pub fn write_table(
        &mut self,
        declared: &Table,
        at: Span,
        inputs: Vec<NodeId>,
        timed: bool,
    ) -> Result<()> {
        let (table, digest) = self.hinted(declared, at)?;
        let served = self.serve(&table, Use::Sink)?;
        if table.takes() != declared.takes() {
            let message = format!("this hint changes which kinds of row `{}` takes", table.name);
            let error = unsupported(at, message);
            return Err(error.help("declare a table with those options, by LIKE"));
        }
        let wants_time = connector::traits(&served.connector).timed;
        if wants_time && !timed {
            let message = format!("`successAfter` of `{}` needs rows with event time", table.name);
            return Err(Diagnostic::error(code::WINDOW, at, message));
        }
        let (mut values, mut row, mut required) = (Vec::new(), served.columns(), Vec::new());
        for carried in &served.carried {
            let place = table.written_place(carried.field.unwrap_or(table.fields.len()));
            let Some(index) = carried.field else {
                values.push(Expr::Column(place, carried.column.ty));
                continue;
            };
            let field = &table.fields[index];
            values.push(self.converted(place, &field.column, &carried.column, field.name.span)?);
            if table.is_required(index) {
                required.push(not_null(index, &table));
            }
        }
        if wants_time {
            values.push(Expr::Column(row.len(), Type::Long));
            row.push(Column::new(EVENT_TIME, Type::Long));
        }
        self.count_connections(inputs.len(), at)?;
        let mut id = names::of_stream(&table.name.text) + &digest;
        if self.tables.read.contains(&table.name.span) {
            id += "-sink";
            self.warn_of_race(&table, at);
        }
        let id = self.free_id(id);
        let stage = self.add_endpoint(id, table.name.span, served.parallel, &served.connector)?;
        let feed = |input| {
            let input = self.plan.filter(input, Expr::conjunction(required.clone()), None);
            self.plan.project(input, values.clone(), row.clone())
        };
        let inputs = inputs.into_iter().map(feed).collect();
        let columns = served.columns();
        let spec = SinkSpec {
            connector: served.connector,
            serde: served.serde,
            columns,
            timed: wants_time,
        };
        self.plan.add(
            Op::Sink { stream: table.name.text.clone(), spec },
            inputs,
            Vec::new(),
            Some(stage),
        );
        Ok(())
    }

    /// Flink's client can run one statement to its end before the next. Here all run together.
    fn warn_of_race(&mut self, table: &Table, at: Span) {
        let scan = self.tables.scans.get(&(table.name.span, String::new()));
        if let Some(Op::Scan(scan)) = scan.map(|scan| &self.plan.nodes[scan.node].op)
            && connector::traits(&scan.spec.connector).finite
        {
            let message = format!(
                "`{}` is also read, and its readers will not wait for these rows",
                table.name
            );
            let help =
                "all statements run together: share the rows through a view, or use two scripts";
            self.remarks.push(Diagnostic::warning(at, message).help(help));
        }
    }

    /// Prints the rows of a SELECT that stands alone. Its columns may end in the kind.
    pub fn print_rows(&mut self, id: String, at: Span, input: NodeId) -> Result<()> {
        let mut columns = self.plan.nodes[input].columns.clone();
        rename_repeats(&mut columns);
        let serde = match self.configuration.at(at).contains_key(DEFAULT_SERDE) {
            true => self.display_serde(at, &columns)?,
            false => format::shown(),
        };
        let (connector, stream) = (Configured::new(CONSOLE, &[]), id.clone());
        let id = self.free_id(id);
        let stage = self.add_endpoint(id, at, None, &connector)?;
        let spec = SinkSpec { connector, serde, columns, timed: false };
        self.plan.add(Op::Sink { stream, spec }, vec![input], Vec::new(), Some(stage));
        Ok(())
    }
}

/// TRUE, or else it fails the row.
fn not_null(field: usize, table: &Table) -> Expr {
    let test = |name: &str, args| Expr::Call { function: name.into(), args, ty: Type::Boolean };
    let column = &table.fields[field].column;
    let reason = format!("`{}` is NULL, but `{}` declares it NOT NULL", column.name, table.name);
    let value = Expr::Column(table.written_place(field), column.ty);
    let required = test("required", vec![value, Expr::Literal(reason.as_str().into())]);
    if table.takes() != Takes::Upserts || table.key.contains(&field) {
        return required;
    }
    // A delete goes by its key, under which the table may have an earlier row.
    let kind = Expr::Column(table.written_place(table.fields.len()), Type::Int);
    let deletes = test("=", vec![kind, Expr::Literal(RowKind::Delete.value())]);
    test("case", vec![deletes, Expr::Literal(Value::Boolean(true)), required])
}
