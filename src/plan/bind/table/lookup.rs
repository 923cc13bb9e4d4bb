//! Looking rows up in a table.

use super::Table;
use crate::connector::Use;
use crate::descriptor::{LookupSpec, LookupTable};
use crate::expr::Expr;
use crate::plan::bind::planner::Planner;
use crate::syntax::{Result, Span, unsupported};
use crate::value::RowKind;

impl Planner<'_> {
    /// Finds the rows whose columns `keys` equal `args`. Also gives each of the table's columns,
    /// over a row that is found.
    pub fn lookup_table(
        &mut self,
        table: &Table,
        at: Span,
        keys: &[usize],
        args: Vec<Expr>,
    ) -> Result<(LookupSpec, Vec<Expr>)> {
        let (table, _) = self.hinted(table, at)?;
        let served = self.serve(&table, Use::Lookup)?;
        let refuse = |message: String| unsupported(at, message);
        let (columns, values) = (served.columns(), self.table_values(&table, &served)?);
        if RowKind::ends(&columns) {
            let error =
                refuse(format!("`{}` is read as changes, so it cannot be looked up", table.name));
            return Err(error.help("give it a PRIMARY KEY, for a temporal join"));
        }
        let place = |key: &usize| {
            values[*key].as_column().ok_or_else(|| {
                refuse(format!(
                    "`{}` is computed, so no row can be looked up by it",
                    table.fields[*key].name
                ))
                .help("join on a physical column")
            })
        };
        let keys = keys.iter().map(place).collect::<Result<_>>()?;
        let spec = LookupSpec {
            name: table.name.text.clone(),
            table: Some(LookupTable { metadata: served.metadata(), serde: served.serde, keys }),
            source: served.connector,
            columns,
            query: String::new(),
            args,
            outer: false,
            condition: None,
        };
        Ok((spec, values))
    }
}
