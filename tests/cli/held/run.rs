//! Runs each component of a compiled query as one task, with its journals in memory.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use fastrand::Rng;
use stormcql::descriptor::{ComponentKind, Descriptor, Tap};
use stormcql::operator::{self, Resources, Time};
use stormcql::spill::{self, Budget};
use stormcql::state::{Entries, Journal, Log, OwnedEntry, Ticket};
use stormcql::task::{Chain, Exits, Metrics, Task, Wire};
use stormcql::value::{Block, Value};

#[derive(Default)]
struct Saved {
    entries: RefCell<BTreeMap<Ticket, Vec<OwnedEntry>>>,
    tickets: Cell<u64>,
    floor: Cell<Option<(usize, i64)>>,
    /// Of entries, for the `save` at hand.
    allowance: Cell<usize>,
}

impl Log for Saved {
    fn write(&self, entries: &mut Entries) -> Result<Option<Ticket>> {
        let mut written = Vec::new();
        entries(&mut |entry| {
            written.push(OwnedEntry::from(entry));
            Ok(())
        })?;
        self.allowance.update(|left| left.saturating_sub(written.len()));
        self.tickets.update(|count| count + 1);
        let ticket = Ticket::new(self.tickets.get()).filter(|_| !written.is_empty());
        self.entries.borrow_mut().extend(ticket.map(|ticket| (ticket, written)));
        Ok(ticket)
    }

    fn release(&self, ticket: Ticket) {
        assert!(self.entries.borrow_mut().remove(&ticket).is_some(), "a ticket is released twice");
    }

    fn raise(&self, place: usize, least: i64) {
        self.floor.update(|floor| floor.max(Some((place, least))));
    }

    fn is_full(&self) -> bool {
        self.allowance.get() == 0
    }
}

/// Rows, each with the exit that it left by.
#[derive(Default)]
struct Sent(Vec<(usize, Vec<Value>)>);

impl Exits for Sent {
    fn rows(&mut self, exit: usize, rows: Block, _: i64) -> Result<()> {
        self.0.extend(rows.rows().map(|row| (exit, row.to_vec())));
        Ok(())
    }
}

pub struct Run<'a> {
    descriptor: &'a Descriptor,
    chains: Vec<Chain>,
    /// Each operator that has state, by its component's number and its own, with its tables' journals.
    states: Vec<(usize, usize, Vec<Rc<Saved>>)>,
    /// The clock goes with the watermark.
    now: Time,
    results: Option<Vec<String>>,
}

impl Run<'_> {
    pub fn new(descriptor: &Descriptor) -> Run<'_> {
        Run::start(descriptor, None)
    }

    /// One that keeps its state within so many bytes, and is not to be saved.
    pub fn spilling(descriptor: &Descriptor, bytes: u64) -> Run<'_> {
        Run::start(descriptor, Some(Budget::new(bytes, u64::MAX, std::env::temp_dir())))
    }

    fn start(descriptor: &Descriptor, budget: Option<Rc<Budget>>) -> Run<'_> {
        let (mut chains, mut states) = (Vec::new(), Vec::new());
        for (number, component) in descriptor.components.iter().enumerate() {
            let (own, budget) = (Rc::new(component.clone()), budget.clone());
            let build = move || {
                let within = |index: usize| {
                    let own = own.clone();
                    let build =
                        move || operator::build(&own, &own.operators[index], Resources::default());
                    match &budget {
                        Some(budget) => spill::within(budget, Box::new(build)),
                        None => build(),
                    }
                };
                (0..own.operators.len()).map(within).collect()
            };
            let task = Task { descriptor, component, index: 0, attempt: 0 };
            let mut chain = Chain::new(task, Box::new(build), Metrics::default()).unwrap();
            for (index, _) in
                component.operators.iter().enumerate().filter(|it| it.1.state.is_some())
            {
                let journals =
                    chain.operator(index).tables().iter().map(|_| Rc::default()).collect();
                states.push((number, index, journals));
            }
            chains.push(chain);
        }
        let now = Time { processing_time: 0, watermark: 0 };
        Run { descriptor, chains, states, now, results: None }
    }

    pub fn keeping_results(self) -> Self {
        Run { results: Some(Vec::new()), ..self }
    }

    pub fn watermark(&self) -> i64 {
        self.now.watermark
    }

    pub fn read(&mut self, stream: &str, key: i64, value: i64, time: i64) {
        let is_it =
            |kind: &_| matches!(kind, ComponentKind::Source { stream: name, .. } if name == stream);
        let components = &self.descriptor.components;
        let Some(source) = components.iter().position(|it| is_it(&it.kind)) else { return };
        let text = format!("a text too long to lie in its value: {value}").as_str().into();
        let mut row = vec![Value::Long(key), Value::Long(value), text, Value::Timestamp(time)];
        row.resize(
            components[source].columns_at(Tap::Source).unwrap().len(),
            Value::Long(self.watermark()),
        );
        self.give(source, 0, &row);
    }

    fn give(&mut self, component: usize, entrance: usize, row: &[Value]) {
        let time = self.now.processing_time;
        self.call(component, &|chain, sent| {
            chain.process(entrance, Block::of_row(row), time, sent)
        });
    }

    pub fn advance(&mut self, time: i64) {
        self.each(&|chain, sent| chain.flush(sent));
        let now = Time { processing_time: time, watermark: time };
        self.now = now;
        self.each(&|chain, sent| chain.advance(now, sent));
    }

    pub fn finish(mut self) -> Vec<String> {
        self.each(&|chain, sent| chain.finish(sent));
        self.results.unwrap_or_default()
    }

    fn each(&mut self, call: &dyn Fn(&mut Chain, &mut Sent) -> Result<()>) {
        (0..self.chains.len()).for_each(|component| self.call(component, call));
    }

    /// Has one component do something, and passes what it sends to its receivers.
    fn call(&mut self, component: usize, call: &dyn Fn(&mut Chain, &mut Sent) -> Result<()>) {
        let (components, mut sent) = (&self.descriptor.components, Sent::default());
        call(&mut self.chains[component], &mut sent).unwrap();
        let wires = Wire::outputs(self.descriptor, &components[component]);
        for (exit, row) in sent.0 {
            let Wire { other, other_edge, .. } = wires[exit];
            if other.is_query() {
                self.give(
                    components.iter().position(|it| it.id == other.id).unwrap(),
                    other_edge,
                    &row,
                );
            } else if let Some(results) = &mut self.results {
                results.push(format!("{row:?}"));
            }
        }
    }

    pub fn state_bytes(&mut self) -> usize {
        self.states
            .iter()
            .map(|(chain, index, _)| self.chains[*chain].operator(*index).state_bytes())
            .sum()
    }

    /// Whether each operator with state has some of it on disk.
    pub fn on_disk(&mut self) -> Vec<bool> {
        let has_some = |(chain, index, _): &(usize, usize, _)| {
            self.chains[*chain].operator(*index).disk_bytes() > 0
        };
        self.states.iter().map(has_some).collect()
    }

    /// Saves about so many entries of each table, and gives how many it has saved in all.
    pub fn save(&mut self, allowance: usize) -> usize {
        let mut count = 0;
        for (chain, index, journals) in &self.states {
            let tables = self.chains[*chain].operator(*index).tables();
            for ((_, table), journal) in tables.into_iter().zip(journals) {
                journal.allowance.set(allowance);
                table.save(&(journal.clone() as Journal)).unwrap();
                count += allowance - journal.allowance.get();
            }
        }
        count
    }

    /// Starts again from what has been saved, which comes back shuffled.
    pub fn restore(&mut self, rng: &mut Rng) {
        let mut new = Run::new(self.descriptor);
        for (chain, index, journals) in &self.states {
            new.chains[*chain].raise_counters(*index, self.chains[*chain].counters(*index));
            let operator = new.chains[*chain].operator(*index);
            for ((_, table), journal) in operator.tables().into_iter().zip(journals) {
                let mut saved = Vec::from_iter(journal.entries.borrow().values().cloned());
                rng.shuffle(&mut saved);
                for mut entry in saved.into_iter().flatten() {
                    if let Some((place, least)) = journal.floor.get() {
                        entry.header[place] = entry.header[place].clone().max(Value::Long(least));
                    }
                    table.put(entry.borrow()).unwrap();
                }
            }
            operator.restored().unwrap();
        }
        (self.chains, self.states) = (new.chains, new.states);
        self.advance(self.watermark());
    }
}
