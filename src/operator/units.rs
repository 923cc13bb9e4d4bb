//! What an operator says of its state, so that `spill` can keep most of that on disk.
//!
//! State falls into *units*, each of which the operator can work on without the others: as a rule,
//! the entries of one key. Units leave when the whole operator is emptied and built afresh. They
//! come back into a *running* operator, through `put` and then `restored`, which must therefore
//! cost no more than the entries that have been put since it was last called.

use anyhow::Result;

use super::{Context, Time, Waiting};
use crate::state::Entry;
use crate::value::{Value, sort_key};

pub trait Units {
    /// Names the unit that a row reads or changes, which is then in memory when it is processed.
    /// It names none for a row that is only held until it is due.
    fn unit_of_row(&mut self, input: usize, row: &[Value], processing_time: i64, unit: &mut Unit);

    /// Names an entry's unit, and says when time next does something to it. Tables are numbered as
    /// `Operator::tables` gives them. The answer may depend on no state.
    fn place(&mut self, table: usize, entry: Entry, unit: &mut Unit) -> Result<Due>;

    /// Names another unit, if any, that has to be in memory for as long as this entry is.
    fn companion(&mut self, _table: usize, _entry: Entry, _unit: &mut Unit) {}

    /// The time up to which `advance` does what is due.
    fn horizon(&self, _now: Time) -> i64 {
        i64::MIN
    }

    /// Does what is due at or before a time, in order. That may be less than before, and at the end
    /// of input more than the horizon.
    fn run_until(&mut self, _time: i64, _cx: &mut Context) -> Result<()> {
        Ok(())
    }

    /// What `finish` and `loaded` amount to, given that there is any state.
    fn ending(&self) -> Ending {
        Ending::Nothing
    }

    /// Whether a `flush` before this row would change no result.
    fn can_pause_before(&self, _row: &[Value]) -> bool {
        true
    }
}

/// The name of a unit. Those that are due at one time are run in the order of their names, which is
/// that of their values.
#[derive(Default)]
pub struct Unit {
    bytes: Vec<u8>,
    is_named: bool,
}

impl Unit {
    /// Adds values to the name. Even none make a name, that of the one unit of all keyless state.
    #[inline]
    pub fn push<'a>(&mut self, values: impl IntoIterator<Item = &'a Value>) {
        self.is_named = true;
        values.into_iter().for_each(|value| sort_key::write(value, &mut self.bytes));
    }

    #[inline]
    pub fn push_numbers<const N: usize>(&mut self, numbers: [i64; N]) {
        self.push(&numbers.map(Value::Long));
    }

    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.is_named = false;
    }

    #[inline]
    pub fn name(&self) -> Option<&[u8]> {
        self.is_named.then_some(&self.bytes)
    }
}

/// When an entry's unit has to be back in memory. Too early is harmless, and a time that the
/// operator has already been run to counts as never.
#[derive(Clone, Copy, Debug)]
pub struct Due {
    /// The least time for which `run_until` does something because of the entry.
    pub at: Option<i64>,
    /// What the operator is `waiting` for until then.
    pub waiting: Waiting,
    /// The processing time at which `advance` drops it, under a TTL.
    pub expires: Option<i64>,
}

impl Due {
    pub const NEVER: Due = Due { at: None, waiting: Waiting::No, expires: None };

    pub fn at(time: i64, waiting: Waiting) -> Due {
        Due { at: Some(time), waiting, expires: None }
    }

    pub fn expiring(self, expires: Option<i64>) -> Due {
        Due { expires, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Nothing,
    /// It runs until the earliest time at which anything is due.
    Earliest,
    /// It runs until `i64::MAX`.
    All,
}
