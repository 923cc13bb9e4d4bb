//! Writes the entries of a chain's tables to checkpoints, and shares saved ones out among tasks.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::journal::{Pen, TableLog};
use super::route::{KEY_GROUPS, KeyHash, owner};
use super::{Chain, Task};
use crate::checkpoint::{
    Background, CheckpointId, FileNames, Head, Inheritance, Part, PartWriter, Plan, Store,
};
use crate::operator::Operator;
use crate::state::{Journal, OwnedEntry, Owners, StateSchema, StateTable, Tables, misfit};
use crate::value::Zone;

/// Saving ahead starts so long before a barrier, and a millisecond earlier for so many entries.
const LEAD_MS: i64 = 300;
const ENTRIES_PER_MS: usize = 250;

/// One task's access to the store.
pub struct Snapshots {
    pub(super) store: Store,
    pub(super) plan: Arc<Plan>,
    pub(super) part: Part,
    pub(super) background: Background,
    tasks: usize,
    attempt: u64,
    zone: Zone,
    states: Vec<State>,
    /// None until the task has restored.
    pen: Option<Rc<Pen>>,
    /// At most so many entries are saved at a time, while rows wait. Smaller batches ask for shorter waits.
    step: usize,
    /// The processing time at which to count the unsaved entries again; none while saving ahead.
    count_at: Option<i64>,
    /// The rows that have come since the lasting entries were saved.
    new_rows: usize,
}

/// An operator that has state.
struct State {
    operator: usize,
    schema: StateSchema,
    /// For each of the schema's tables.
    logs: Vec<Rc<TableLog>>,
}

/// Puts an operator's tables in the order of its schema, with None for one that it rebuilds from
/// others. One that the schema lacks must be empty.
fn arrange<'a>(
    mut tables: Tables<'a>,
    schema: &StateSchema,
) -> Result<Vec<Option<&'a mut dyn StateTable>>> {
    let mut arranged = Vec::new();
    for table in &schema.tables {
        let place = tables.iter().position(|(name, _)| *name == table.name);
        arranged.push(place.map(|it| tables.swap_remove(it).1));
    }
    for (name, table) in tables {
        table.scan(&mut |_| bail!("the state {} does not describe its {name}", schema.uid))?;
    }
    Ok(arranged)
}

impl State {
    fn with_logs(
        &self,
        operator: &mut dyn Operator,
        mut work: impl FnMut(&mut dyn StateTable, &Rc<TableLog>) -> Result<()>,
    ) -> Result<()> {
        operator.with_tables(&mut |tables| {
            let mut tables = arrange(tables, &self.schema)?.into_iter().zip(&self.logs);
            tables.try_for_each(|(table, log)| table.map_or(Ok(()), |table| work(table, log)))
        })
    }

    fn save(&self, operator: &mut dyn Operator) -> Result<()> {
        self.with_logs(operator, |table, log| table.save(&(log.clone() as Journal)))
    }
}

impl Snapshots {
    pub fn new(task: Task, store: Store, plan: Arc<Plan>) -> Snapshots {
        let component = task.component;
        let states = component.operators.iter().enumerate().filter_map(|(operator, it)| {
            Some(State { operator, schema: it.state.clone()?, logs: Vec::new() })
        });
        Snapshots {
            store,
            plan,
            part: Part { component: component.id.clone(), index: task.index },
            background: Background::default(),
            tasks: component.parallelism,
            attempt: task.attempt,
            zone: component.zone.clone(),
            states: states.collect(),
            pen: None,
            step: task.batch_bytes().div_ceil(4).min(16_384),
            count_at: Some(i64::MIN),
            new_rows: 0,
        }
    }

    /// Has the store written off the task's thread.
    pub fn in_background(self, background: Background) -> Snapshots {
        Snapshots { background, ..self }
    }

    /// Starts afresh, before a restore: the next checkpoint shares no file with an earlier one.
    pub(crate) fn begin(&mut self, next: CheckpointId) -> Result<()> {
        self.pen.take().inspect(|pen| pen.close());
        let names = FileNames::new(&self.part, self.attempt, next);
        let writer =
            PartWriter::new(self.store.clone(), self.background.clone(), names, 64 * self.step);
        let pen = self.pen.insert(Rc::new(Pen::new(writer)));
        for (number, state) in self.states.iter_mut().enumerate() {
            let log = |(place, table)| TableLog::new(pen, (number, place), table, &self.zone);
            state.logs = state.schema.tables.iter().enumerate().map(log).collect::<Result<_>>()?;
        }
        self.count_at = Some(i64::MIN);
        Ok(())
    }

    /// Follows a batch of so many rows. Every few batches, it saves the entries that will last.
    pub(crate) fn save_lasting(&mut self, chain: &mut Chain, rows: usize) -> Result<()> {
        self.new_rows += rows;
        let is_due = self.new_rows >= self.step / 16 && !self.background.is_behind();
        let Some(pen) = self.pen.as_ref().filter(|_| is_due) else { return Ok(()) };
        self.new_rows = 0;
        let save = |state: &State| {
            let operator = chain.operator(state.operator);
            state.with_logs(operator, |table, log| table.save_lasting(&(log.clone() as Journal)))
        };
        pen.allowing(Some(self.step), || self.states.iter().try_for_each(save)).map(drop)
    }

    /// Saves a little of what has changed, if the barrier that is `due` would otherwise keep rows
    /// waiting for it. It follows a batch of so many rows, or with 0, the lack of one. Gives whether
    /// there is more to save.
    pub(crate) fn save_ahead(
        &mut self,
        chain: &mut Chain,
        (now, due): (i64, i64),
        rows: usize,
    ) -> Result<bool> {
        let Some(pen) = &self.pen else { return Ok(false) };
        if self.count_at.is_some_and(|at| now < at) || self.background.is_behind() {
            return Ok(false);
        }
        let mut unsaved = 0;
        for state in &self.states {
            state.with_logs(chain.operator(state.operator), |table, _| {
                unsaved += table.unsaved();
                Ok(())
            })?;
        }
        let start = due.saturating_sub(LEAD_MS + (unsaved / ENTRIES_PER_MS) as i64);
        if self.count_at.is_some() && now < start {
            self.count_at = Some(start.min(now.saturating_add(100)));
            return Ok(false);
        }
        self.count_at = None;
        if unsaved <= self.step / 2 {
            return Ok(false);
        }
        // A whole step after each of many small batches would add up for the last of them.
        let entries = if rows == 0 { self.step.div_ceil(8) } else { self.step.min(4 * rows) };
        pen.allowing(Some(entries), || {
            self.states.iter().try_for_each(|state| state.save(chain.operator(state.operator)))
        })
    }

    /// Saves all that has changed, and gives what the part's head has to say of the chain.
    pub(crate) fn save(&mut self, chain: &mut Chain) -> Result<Head> {
        self.count_at = Some(i64::MIN);
        self.pen()?.allowing(None, || {
            self.states.iter().try_for_each(|state| state.save(chain.operator(state.operator)))
        })?;
        if cfg!(debug_assertions) {
            for state in &self.states {
                let operator = chain.operator(state.operator);
                state.with_logs(operator, |table, log| log.audit(table))?;
            }
        }
        let counters = self.states.iter().map(|state| chain.counters(state.operator)).collect();
        let floors =
            self.states.iter().flat_map(|it| &it.logs).filter_map(|it| it.floor()).collect();
        Ok(Head { counters, floors, ..Head::default() })
    }

    /// Has this task's part stored, with the files of all that has been saved added to the head's.
    pub(crate) fn finish(&mut self, id: CheckpointId, head: Head) -> Result<()> {
        self.pen()?.writer.borrow_mut().finish(id, self.part.clone(), head)
    }

    /// Names a new state file, which is kept for as long as each head from the next on lists it.
    pub(crate) fn name_file(&self) -> Result<String> {
        Ok(self.pen()?.writer.borrow().name_file())
    }

    fn pen(&self) -> Result<&Pen> {
        self.pen.as_deref().ok_or_else(|| anyhow::anyhow!("the task has not restored yet"))
    }

    /// Makes the chain's state that of a checkpoint, and gives the parts that it comes from.
    pub(crate) fn restore(&self, chain: &mut Chain, id: CheckpointId) -> Result<Vec<(Part, Head)>> {
        chain.start_afresh()?;
        if self.states.is_empty() {
            return self.store.stateless_heads(id, &self.part.component);
        }
        let mut heads = Vec::new();
        let inherited = self.store.inherit(id, &self.part.component, &self.plan)?;
        for (state, inheritance) in self.states.iter().zip(inherited) {
            let operator = chain.operator(state.operator);
            // A table that saves between checkpoints may have to while it is filled.
            state.save(operator)?;
            let (index, schema) = (&state.operator, &state.schema);
            let Some(mut inheritance) = inheritance else { continue };
            inheritance.counters()?.into_iter().for_each(|it| chain.raise_counters(*index, it));
            let operator = chain.operator(*index);
            operator.with_tables(&mut |tables| {
                self.load(id, &mut inheritance, schema, arrange(tables, schema)?)
            })?;
            operator.restored()?;
            heads.extend(inheritance.heads);
        }
        Ok(heads)
    }

    fn load(
        &self,
        id: CheckpointId,
        from: &mut Inheritance,
        schema: &StateSchema,
        mut tables: Vec<Option<&mut dyn StateTable>>,
    ) -> Result<()> {
        let is_mine = |group: usize| owner(group, self.tasks) == self.part.index;
        // Otherwise an entry's key may have changed, and any task may have saved it.
        let keeps_groups =
            from.saved.old_entries.is_none() && from.saved.schema.tables == schema.tables;
        let owners = schema.tables.iter().map(|table| Owners::new(&table.owners, &self.zone));
        let mut owners = owners.collect::<Result<Vec<_>>>()?;
        let Inheritance { saved, fit, heads } = from;
        for (part, head) in &*heads {
            let shares = |group: usize| is_mine(group) && owner(group, heads.len()) == part.index;
            if keeps_groups && !(0..KEY_GROUPS).any(shares) {
                continue;
            }
            let floors = Vec::from_iter(head.floors.iter().filter(|it| it.table.0 == saved.index));
            self.store.read_entries(id, part, head, &mut |group, bytes| {
                if keeps_groups && !is_mine(group) {
                    return Ok(());
                }
                saved.read(bytes, &mut |table, mut entry: OwnedEntry| {
                    floors
                        .iter()
                        .filter(|it| it.table.1 == table)
                        .for_each(|it| it.raise(&mut entry));
                    let Some(table) = fit.convert(table, &mut entry) else { return Ok(()) };
                    let (entries, owners) = (&mut tables[table], &mut owners[table]);
                    if keeps_groups || is_mine(KeyHash::of(owners.key(&entry.columns)?).group()) {
                        entries.as_mut().ok_or_else(misfit)?.put(entry.borrow())?;
                    }
                    Ok(())
                })
            })?;
        }
        Ok(())
    }
}
