//! Plans the computed columns of an input stream.

use super::expr::{Place, Typed, check_depth};
use super::planner::Planner;
use super::scope::{Relation, Scope};
use super::stream::Schema;
use super::types;
use crate::code;
use crate::descriptor;
use crate::syntax::ast::{Computed, Dialect, Endpoint, ExprKind};
use crate::syntax::{Diagnostic, Result, unsupported};
use crate::value::{Column, Type};

impl Planner<'_> {
    /// Adds the computed columns to `row`, which holds those that are read. Gives their values,
    /// each over the columns before it.
    pub fn computed(
        &mut self,
        input: &Endpoint,
        row: &mut Vec<Column>,
    ) -> Result<Vec<descriptor::Computed>> {
        let mut values = Vec::new();
        for Computed { name, value: written } in &input.computed {
            let refuse = |message: &str| unsupported(written.span, message);
            let schema = Schema::new(row.clone());
            if row.is_empty() {
                return Err(refuse("an input stream needs a column that is not computed"));
            } else if schema.find(&name.key()).is_some() {
                let message = format!("the column `{name}` is declared twice");
                return Err(Diagnostic::error(code::AMBIGUOUS_COLUMN, name.span, message));
            }
            types::check_width(row.len() + 1, name.span)?;
            let stream = Some(input.name.key());
            let scope =
                Scope::of(&Relation { alias: None, stream, schema: schema.into(), offset: 0 });
            let Typed { expr: value, column } =
                self.binder(&scope).typed(written, Place::From("a computed column"))?;
            if !value.is_portable() {
                let message =
                    "a computed column cannot use the clock, or a Java or PROCESS function";
                return Err(refuse(message).help("compute it in a query"));
            } else if value.ty() == Type::Null {
                return Err(refuse("this column has no type").help("write CAST(NULL AS …)"));
            }
            check_depth(value.depth(), written.span)?;
            let is_declared = matches!(written.kind, ExprKind::Cast(_))
                || self.script.user.dialect == Dialect::Sql;
            let column = if is_declared { column } else { value.ty().into() }.named(&name.text);
            row.push(column.clone());
            values.push(descriptor::Computed { column, value });
        }
        Ok(values)
    }
}

/// The places in the source's row of the stream's columns, in the order of their declaration.
pub fn declared_order(input: &Endpoint) -> Vec<usize> {
    let read = input.columns.iter().map(|column| &column.name);
    let names: Vec<_> = read.chain(input.computed.iter().map(|column| &column.name)).collect();
    let mut places: Vec<usize> = (0..names.len()).collect();
    places.sort_by_key(|place| names[*place].span.start);
    places
}
