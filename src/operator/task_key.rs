//! Names units by the key that splits an operator's state among tasks. Whatever the query, the
//! planner has shown that the rows of one such key affect no others.

use anyhow::Result;

use super::Unit;
use crate::descriptor::Input;
use crate::expr::list::ExprList;
use crate::expr::{EvalContext, Expr};
use crate::state::{Entry, Owners, StateSchema, Tables, table_names};
use crate::value::{Value, Zone};

pub struct TaskKey {
    of_ports: Vec<ExprList>,
    of_tables: Vec<Owners>,
}

impl TaskKey {
    /// For an operator with these inputs, GROUP BY and tables. None if its state has no such key.
    pub fn new(
        schema: Option<&StateSchema>,
        (inputs, group_by): (&[Input], &[Expr]),
        tables: Tables,
        zone: &Zone,
    ) -> Result<Option<TaskKey>> {
        let owners =
            |name: &str| schema.and_then(|it| it.table(name)).map(|(_, it)| &it.owners[..]);
        let key_of = |input: usize| match owners(&table_names::rows(input)) {
            Some(owners) => Some(owners.first()?.key.clone()),
            None => {
                let key = &owners(table_names::GROUPS).filter(|_| inputs.len() == 1)?.first()?.key;
                key.iter().map(|it| group_by.get(it.as_column()?).cloned()).collect()
            }
        };
        let mut of_ports = Vec::new();
        while let Some(input) = inputs.iter().position(|it| it.port == of_ports.len()) {
            let Some(key) = key_of(input) else { return Ok(None) };
            of_ports.push(ExprList::new(&key, &inputs[input].types, zone)?);
        }
        let of_tables =
            tables.iter().map(|(name, _)| Owners::new(owners(name).unwrap_or_default(), zone));
        Ok(Some(TaskKey { of_ports, of_tables: of_tables.collect::<Result<_>>()? }))
    }

    pub fn name_row(&mut self, port: usize, row: &[Value], unit: &mut Unit) {
        unit.push(self.of_ports[port].eval(row, &EvalContext::default()));
    }

    pub fn name_entry(&mut self, table: usize, entry: Entry, unit: &mut Unit) -> Result<()> {
        unit.push(self.of_tables[table].key(entry.columns)?);
        Ok(())
    }
}
