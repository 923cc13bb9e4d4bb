//! Adds an input stream's computed columns to the rows that its source gives.

use anyhow::Result;

use crate::descriptor::{Component, ComponentKind, Tap, types_of};
use crate::expr::{EvalContext, Program, failure};
use crate::value::{Block, RowKind, Value};

pub struct ComputedColumns {
    /// Each reads the columns before its own.
    programs: Vec<Program>,
    width: usize,
    can_fail: bool,
    /// A retraction then needs only its key. Databases fill its other columns with anything.
    retracts_by_key: bool,
    values: Vec<Value>,
}

impl ComputedColumns {
    /// None if the source has no computed column.
    pub fn of(source: &Component) -> Result<Option<Box<ComputedColumns>>> {
        let ComponentKind::Source { spec, computed, .. } = &source.kind else { return Ok(None) };
        let types = types_of(&source.columns_at(Tap::Source).unwrap_or_default());
        let programs = (spec.columns.len()..)
            .zip(computed)
            .map(|(place, it)| Program::new(&it.value, &types[..place], &source.zone))
            .collect::<Result<Vec<_>>>()?;
        let width = spec.columns.len() + computed.len();
        let can_fail = computed.iter().any(|it| it.value.can_fail());
        let retracts_by_key = crate::connector::retracts_by_key(spec);
        let columns =
            ComputedColumns { programs, width, can_fail, retracts_by_key, values: Vec::new() };
        Ok((!computed.is_empty()).then(|| Box::new(columns)))
    }

    /// The rows with their new columns, up to the first for which one fails, and why it does.
    pub fn add_to(&mut self, rows: Block, clock: i64) -> (Block<'_>, Option<String>) {
        if self.values.len() < rows.len() * self.width {
            self.values.resize(rows.len() * self.width, Value::Null);
        }
        for (index, row) in rows.rows().enumerate() {
            if !self.can_fail {
                self.fill(index, row, clock);
            } else if let Err(reason) = failure::catch(|| self.fill(index, row, clock))
                && RowKind::split(row, self.retracts_by_key).0.adds()
            {
                return (
                    Block::new(&self.values[..index * self.width], self.width, index),
                    Some(reason),
                );
            }
        }
        (Block::new(&self.values, self.width, rows.len()), None)
    }

    #[inline]
    fn fill(&mut self, index: usize, row: &[Value], clock: i64) {
        let place = &mut self.values[index * self.width..][..self.width];
        place.iter_mut().zip(row).for_each(|(place, value)| place.clone_from(value));
        for (program, column) in self.programs.iter().zip(row.len()..) {
            let (before, rest) = place.split_at_mut(column);
            program.eval_into(before, &EvalContext::at(clock), &mut rest[0]);
        }
    }
}
