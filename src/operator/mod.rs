//! Windows, aggregates and joins: state machines over rows, time and the end of input.

mod batches;
mod combine;
mod driver;
mod first;
mod groups;
mod join;
mod keys;
mod partial;
mod plain;
mod rows;
mod saved;
mod select;
mod shape;
mod source;
mod span;
pub mod spec;
mod window;

use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::value::{Row, Value, Zone};
use driver::drive;
pub use partial::Partial;
use spec::{Query, Source, Window};

/// How far an operator's inputs have come. Neither goes back, and both start at `i64::MIN`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Time {
    pub clock: i64,
    pub watermark: i64,
}

/// Where results go. `row` may block until there is room, so results are never gathered first.
pub trait Output {
    /// `stamp` is the clock time of the update: the entering row's stamp, or the instant at which
    /// the clock made it due. Within one `advance`, stamps do not go back.
    fn row(&mut self, row: &[Value], stamp: i64) -> Result<()>;

    /// Reports an input row that cannot be used, such as one whose span has already closed.
    fn reject(&mut self, reason: &str, row: &[Value]) -> Result<()>;
}

pub trait Operator {
    /// Takes a row on each of `sides` at once; there are several only in a self-join.
    ///
    /// `stamp` is at least the clock of the last `advance`. It is ahead of that clock when another
    /// input lags, so stamps can go back from one row to the next.
    fn row(
        &mut self,
        sides: &[usize],
        row: &[Value],
        stamp: i64,
        out: &mut dyn Output,
    ) -> Result<()>;

    /// Called after each batch, to finish work that is done for many rows at once.
    fn flush(&mut self, _out: &mut dyn Output) -> Result<()> {
        Ok(())
    }

    /// Makes the updates that are due by `now`. Called around every batch, so it is cheap when
    /// nothing is due.
    fn advance(&mut self, now: Time, out: &mut dyn Output) -> Result<()>;

    /// All inputs are done. Only `save` is called after this.
    fn end(&mut self, out: &mut dyn Output) -> Result<()>;

    /// Whether the watermark alone could still make results.
    fn awaits_watermark(&self) -> bool;

    /// About how much memory the state takes. Called ten times a second, so it walks nothing.
    fn state_bytes(&self) -> usize;

    /// Writes all state as entries.
    fn save(&self, out: &mut dyn StateOutput) -> Result<()>;

    /// Gives a new operator one saved entry. Entries come from any number of tasks; those that
    /// one task saved under one key keep their order.
    fn load(&mut self, entry: &[u8]) -> Result<()>;

    /// Called after the last `load`.
    fn loaded(&mut self) -> Result<()> {
        Ok(())
    }
}

pub trait StateOutput {
    /// An entry for whichever task owns `key`, the values of `Side::key`.
    fn keyed(&mut self, key: &[Value], entry: &[u8]) -> Result<()>;

    /// An entry that every task is given, such as a counter.
    fn shared(&mut self, entry: &[u8]) -> Result<()>;
}

/// A table that a query looks rows up in.
pub trait Lookup {
    /// The rows for these arguments, in the declared types. The inner error rejects the row that
    /// asked; the outer one fails the task.
    fn find(&mut self, args: &[Value]) -> Result<Result<Arc<[Row]>, String>>;
}

/// Builds a query's operator. Fails, rather than panics later, if the query does not hold together.
pub fn build(
    query: &Query,
    zone: &Zone,
    lookup: Option<Box<dyn Lookup>>,
) -> Result<Box<dyn Operator>> {
    query.check()?;
    ensure!(query.lookup.is_some() == lookup.is_some(), "the query's lookup is missing");
    ensure!(!query.partial || Partial::suits(query), "the query cannot merge partial aggregates");
    let totals = query.needs_only_totals();
    match (&query.from, &query.sides[0].window) {
        (Source::Combine { keys }, _) => {
            drive(query, zone, combine::Combine::new(query, keys, zone, lookup)?)
        }
        (Source::Join { steps, .. }, _) if query.is_interval_join() => {
            drive(query, zone, join::Within::new(query, steps, zone, lookup)?)
        }
        (_, Window::Hop { .. } | Window::RangeBatch { .. }) if totals => {
            drive(query, zone, span::SpanTotals::new(query, zone)?)
        }
        (_, Window::Hop { .. }) => drive(query, zone, span::SpanRows::new(query, zone, lookup)?),
        (_, Window::Session { gap }) if totals => {
            let contents = span::SessionTotals::new(query, zone)?;
            drive(query, zone, span::Sessions::new(query, *gap, zone, contents)?)
        }
        (_, Window::Session { gap }) => {
            let contents = span::Replay::new(query, zone, lookup)?;
            drive(query, zone, span::Sessions::new(query, *gap, zone, contents)?)
        }
        (_, Window::RowsBatch { .. } | Window::TriggerBatch { .. }) if totals => {
            drive(query, zone, batches::BatchTotals::new(query, zone)?)
        }
        (Source::Single, window) if window.is_endless() && query.previous.is_empty() => {
            drive(query, zone, plain::Plain::new(query, zone, lookup)?)
        }
        _ => drive(query, zone, window::Windowed::new(query, zone, lookup)?),
    }
}
