//! One task of a bolt: takes batches of tuples, and answers each with its rows.

use std::io::Write;

use anyhow::{Context, Result};
use serde::Serialize;

use super::open::{Opened, Setup, Store};
use super::shape::{Input, Shape};
use super::tuples::{self, Emitter};
use super::wire::{self, Cursor};
use super::wiring::Feed;
use crate::connector::Reject;
use crate::task::Metrics;
use crate::task::fused::Fused;
use crate::value::{Block, Value};

const BLOCK_ROWS: usize = 64;
const FIGURES_PERIOD_MS: i64 = 1000;

/// A task that sends tuples here, on one stream.
struct Sender {
    name: String,
    input: usize,
    /// Its place among the senders of that input.
    partition: usize,
}

#[derive(Serialize)]
struct Ready<'a> {
    feeds: &'a [Feed],
    /// The last of the shim's batches that the restored state has, or 0.
    saved: i64,
}

#[derive(Serialize)]
struct Figures {
    rows_in: u64,
    rows_out: u64,
    rejected: u64,
    state_bytes: u64,
    watermark: Option<i64>,
}

pub struct Session<W> {
    fused: Fused,
    inputs: Vec<Input>,
    senders: Vec<Sender>,
    emitter: Emitter<W>,
    store: Option<Store>,
    metrics: Vec<Metrics>,
    /// Room for a block of any input.
    values: Vec<Value>,
    rows_in: u64,
    figures_at: i64,
}

impl<W: Write> Session<W> {
    /// Checks the wiring, restores the state, and tells the shim that it is ready.
    pub fn start(setup: &Setup, now: i64, out: W) -> Result<Session<W>> {
        let descriptor = setup.descriptor()?;
        let shape = Shape::of(&descriptor)?;
        let (feeds, sharing) = setup.wiring.check(&descriptor, &shape)?;
        let (mut senders, mut partitions) = (Vec::new(), vec![Vec::new(); shape.inputs.len()]);
        for (subscription, &Feed { input, .. }) in setup.wiring.subscriptions.iter().zip(&feeds) {
            for name in subscription.partitions() {
                let partition = partitions[input].len();
                partitions[input].push(name.clone());
                senders.push(Sender { name, input, partition });
            }
        }
        let Opened { fused, store, metrics } = setup.open(descriptor, partitions, sharing, now)?;
        let widest = shape.inputs.iter().map(|it| it.columns.len()).max().unwrap_or(0);
        let mut emitter = Emitter::new(out, shape.outputs);
        let ready = Ready { feeds: &feeds, saved: store.as_ref().map_or(0, Store::saved_batch) };
        emitter.send(wire::READY, &serde_json::to_vec(&ready)?)?;
        Ok(Session {
            fused,
            inputs: shape.inputs,
            senders,
            emitter,
            store,
            metrics,
            values: vec![Value::Null; widest * BLOCK_ROWS],
            rows_in: 0,
            figures_at: i64::MIN,
        })
    }

    pub fn on_batch(&mut self, body: &[u8]) -> Result<()> {
        let mut rest = Cursor(body);
        let (number, clock, [flags]) = (rest.long()?, rest.long()?, rest.take()?);
        self.fused.hold_watermarks(self.store.as_ref().is_some_and(|it| it.awaits_replays(clock)));
        self.fused.advance(clock, &mut self.emitter)?;
        if !rest.0.is_empty() {
            self.take_tuples(rest, flags & wire::ANCHORED != 0)?;
            self.fused.advance(clock, &mut self.emitter)?;
        }
        self.emitter.send(wire::DONE, &[])?;
        let state_bytes = self.fused.measure()?;
        if let Some(store) = self.store.as_mut().filter(|_| flags & wire::CHECKPOINT != 0) {
            store.save(&mut self.fused, number)?;
            self.emitter.send(wire::SAVED, &number.to_be_bytes())?;
        }
        if clock >= self.figures_at.saturating_add(FIGURES_PERIOD_MS) {
            self.figures_at = clock;
            self.send_figures(state_bytes)?;
        }
        Ok(())
    }

    /// Anchored tuples go through one at a time, so that each row is known to be the effect of one.
    fn take_tuples(&mut self, mut rest: Cursor, is_anchored: bool) -> Result<()> {
        let (mut place, mut starts) = (0, Vec::with_capacity(BLOCK_ROWS));
        let limit = if is_anchored { 1 } else { BLOCK_ROWS };
        while !rest.0.is_empty() {
            let number = { rest }.count()?;
            let sender = self.senders.get(number).context("a tuple has an unknown sender")?;
            let input = &self.inputs[sender.input];
            let reject = |start: Cursor, reason: String| {
                Reject::new(reason, &sender.name, tuples::record(start, input).as_bytes())
            };
            let (width, mut misfit) = (input.columns.len(), None);
            starts.clear();
            while starts.len() < limit && misfit.is_none() && !rest.0.is_empty() {
                let mut start = rest;
                if start.count()? != number {
                    break;
                }
                rest = start;
                match tuples::read_row(&mut rest, input, &mut self.values[starts.len() * width..])?
                {
                    Ok(()) => starts.push(start),
                    Err(reason) => misfit = Some(reject(start, reason)),
                }
            }
            self.emitter.anchor = is_anchored.then_some(place);
            place += starts.len() + usize::from(misfit.is_some());
            let (from, rows) =
                ((sender.input, sender.partition), Block::new(&self.values, width, starts.len()));
            self.fused.rows(from, rows, &|at, why| reject(starts[at], why), &mut self.emitter)?;
            if let Some(reject) = misfit {
                self.fused.reject(sender.input, reject, &mut self.emitter)?;
            }
            if is_anchored || rest.0.is_empty() {
                self.fused.flush(&mut self.emitter)?;
            }
        }
        self.emitter.anchor = None;
        self.rows_in += place as u64;
        Ok(())
    }

    fn send_figures(&mut self, state_bytes: u64) -> Result<()> {
        let figures = Figures {
            rows_in: self.rows_in,
            rows_out: self.emitter.count,
            rejected: self.metrics.iter().map(|it| it.totals().rejected).sum(),
            state_bytes,
            watermark: self.fused.watermark(),
        };
        self.emitter.send(wire::FIGURES, &serde_json::to_vec(&figures)?)
    }
}
