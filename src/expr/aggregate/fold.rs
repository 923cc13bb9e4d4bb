//! What each aggregate function must provide, and the column of states that is built from it.
//!
//! A state can be *exported* as a few values and *merged* into another. Checkpoints, partial
//! aggregates, the slices of a HOP and sessions that run together all use that one form, so what
//! each function exports is a released format.

use crate::value::{Block, Value};

/// The order in which rows entered: the newest side row's number, then the next newest's.
pub type Rank = (i64, i64);

/// Where a row stands among those of its group.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub rank: Rank,
    /// With `Leaving::InOrder`, rows leave in order of this, and those that tie leave together.
    pub due: i64,
}

/// A row of a block, and the slot of its group.
#[derive(Clone, Copy)]
pub struct Member {
    pub row: u32,
    pub slot: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sign {
    Accumulate = 1,
    Retract = -1,
}

impl Sign {
    #[inline]
    pub(super) fn of(self, amount: i64) -> i64 {
        amount.wrapping_mul(self as i64)
    }
}

/// The exported values that are still to be read. Each reader gives `None` if they do not fit.
pub(super) struct Exported<'a>(pub &'a [Value]);

impl<'a> Exported<'a> {
    #[inline]
    pub fn values(&mut self, count: usize) -> Option<&'a [Value]> {
        self.0.split_off(..count)
    }

    #[inline]
    pub fn value(&mut self) -> Option<&'a Value> {
        self.0.split_off_first()
    }

    #[inline]
    pub fn long(&mut self) -> Option<i64> {
        if let Value::Long(number) = self.value()? { Some(*number) } else { None }
    }

    pub fn wide(&mut self) -> Option<i128> {
        Some(i128::from(self.long()?) << 64 | i128::from(self.long()? as u64))
    }
}

/// The two values that `Exported::wide` reads.
pub(super) fn export_wide(number: i128) -> [Value; 2] {
    [Value::Long((number >> 64) as i64), Value::Long(number as i64)]
}

/// An aggregate function over one type of argument.
pub(super) trait Accumulator: Clone + Send + 'static {
    type State: Default + Send;

    /// Takes in a row's arguments, or takes them out again. A lone argument is never NULL.
    fn fold(&self, state: &mut Self::State, args: &[Value], place: &Place, sign: Sign);

    /// Takes in, or out, all the rows of an exported state, which are due together.
    fn merge(
        &self,
        state: &mut Self::State,
        other: &mut Exported,
        due: i64,
        sign: Sign,
    ) -> Option<()>;

    /// Only states that no row has left are exported.
    fn export(&self, state: &Self::State, out: &mut Vec<Value>);

    /// As `export`, with all that is needed for any of its rows to leave later.
    fn export_counts(&self, state: &Self::State, out: &mut Vec<Value>) {
        self.export(state, out);
    }

    /// Takes in, or out, the rows that `export_counts` gave.
    fn merge_counts(
        &self,
        state: &mut Self::State,
        other: &mut Exported,
        sign: Sign,
    ) -> Option<()> {
        self.merge(state, other, 0, sign)
    }

    fn result(&self, state: &mut Self::State) -> Value;

    /// About how much memory the state points to. Walks nothing.
    fn heap_bytes(_state: &Self::State) -> usize {
        0
    }
}

/// One aggregate's states, a slot for each group. Changes return how many bytes they added.
pub(super) trait Column: Send {
    fn empty(&self) -> Box<dyn Column>;
    /// An empty one that goes by `export_counts` and `merge_counts`.
    fn with_counts(&self) -> Box<dyn Column>;
    /// Empties a slot, or adds it if it is the next one.
    fn reset(&mut self, slot: usize) -> isize;
    /// Drops all slots, but keeps their room.
    fn clear(&mut self);
    fn fold(&mut self, slot: usize, args: &[Value], place: &Place, sign: Sign) -> isize;
    /// Takes in one column of many rows, which will never leave and whose order does not count.
    fn add_all(&mut self, members: &[Member], rows: Block, column: usize) -> isize;
    fn merge(&mut self, slot: usize, other: &mut Exported, due: i64, sign: Sign) -> Option<isize>;
    fn export(&self, slot: usize, out: &mut Vec<Value>);
    fn result(&mut self, slot: usize, out: &mut Value) -> isize;
}

pub(super) fn column<F: Accumulator>(function: F) -> Box<dyn Column> {
    Box::new(States { function, states: Vec::new(), counts: false })
}

struct States<F: Accumulator> {
    function: F,
    states: Vec<F::State>,
    counts: bool,
}

impl<F: Accumulator> States<F> {
    #[inline]
    fn change<T>(&mut self, slot: usize, how: impl FnOnce(&F, &mut F::State) -> T) -> (T, isize) {
        let state = &mut self.states[slot];
        let before = F::heap_bytes(state);
        let outcome = how(&self.function, state);
        (outcome, F::heap_bytes(state) as isize - before as isize)
    }
}

impl<F: Accumulator> Column for States<F> {
    fn empty(&self) -> Box<dyn Column> {
        Box::new(States {
            function: self.function.clone(),
            states: Vec::new(),
            counts: self.counts,
        })
    }

    fn with_counts(&self) -> Box<dyn Column> {
        Box::new(States { function: self.function.clone(), states: Vec::new(), counts: true })
    }

    fn reset(&mut self, slot: usize) -> isize {
        if slot < self.states.len() {
            return self.change(slot, |_, state| *state = F::State::default()).1;
        }
        // Built in place, as `Append` does and for its reason.
        self.states.extend(std::iter::once_with(F::State::default));
        size_of::<F::State>() as isize
    }

    fn clear(&mut self) {
        self.states.clear();
    }

    #[inline(always)]
    fn fold(&mut self, slot: usize, args: &[Value], place: &Place, sign: Sign) -> isize {
        // As `change` does, but with no closure, which the compiler would not inline here.
        let state = &mut self.states[slot];
        let before = F::heap_bytes(state);
        self.function.fold(state, args, place, sign);
        F::heap_bytes(state) as isize - before as isize
    }

    fn add_all(&mut self, members: &[Member], rows: Block, column: usize) -> isize {
        let mut added = 0;
        for member in members {
            let value = rows.value(member.row as usize, column);
            if !value.is_null() {
                let args = std::slice::from_ref(value);
                added += self.fold(member.slot as usize, args, &Place::default(), Sign::Accumulate);
            }
        }
        added
    }

    fn merge(&mut self, slot: usize, other: &mut Exported, due: i64, sign: Sign) -> Option<isize> {
        let (fits, bytes) = match self.counts {
            true => self.change(slot, |function, state| function.merge_counts(state, other, sign)),
            false => self.change(slot, |function, state| function.merge(state, other, due, sign)),
        };
        fits.map(|()| bytes)
    }

    fn export(&self, slot: usize, out: &mut Vec<Value>) {
        match self.counts {
            true => self.function.export_counts(&self.states[slot], out),
            false => self.function.export(&self.states[slot], out),
        }
    }

    fn result(&mut self, slot: usize, out: &mut Value) -> isize {
        self.change(slot, |function, state| out.set(function.result(state))).1
    }
}
