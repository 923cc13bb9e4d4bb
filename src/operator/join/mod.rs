//! Joins. A chain of inputs is a chain of steps, each of which joins two *sides*: the left is what
//! the step before gave, and the right is the next input.

mod chain;
mod interval;
mod step;
mod within;

use anyhow::{Result, ensure};

use crate::descriptor::{Input, JoinStep, check_inputs, joined_types};
use crate::expr::list::{Condition, ExprList};
use crate::state::{KeyTable, Origin, Slot};
use crate::value::{Append, Type, Value, Zone};
pub use chain::Chain;
pub use interval::{IntervalJoiner, Pairs};
pub use within::IntervalJoin;

/// The rows that enter and leave one input in an update.
#[derive(Default)]
pub struct Change {
    pub entering: Vec<Slot>,
    pub leaving: Vec<Slot>,
}

impl Change {
    #[inline]
    pub fn clear(&mut self) {
        self.entering.clear();
        self.leaving.clear();
    }
}

/// For each port, the inputs that it feeds.
pub fn inputs_by_port(inputs: &[Input], ports: &[Vec<Type>]) -> Result<Vec<Vec<usize>>> {
    check_inputs(inputs, ports)?;
    let fed_by = |port| (0..inputs.len()).filter(|input| inputs[*input].port == port).collect();
    Ok((0..ports.len()).map(fed_by).collect())
}

const LEFT: usize = 0;
const RIGHT: usize = 1;

/// A row on one side of a step.
type Part<'a> = (&'a [Value], &'a Origin);

/// One step's ON and kind.
struct Pairing {
    keys: [ExprList; 2],
    condition: Condition,
    /// Whether each side keeps its rows that have no match.
    pads: [bool; 2],
    widths: [usize; 2],
    /// The joined row that `join` last made.
    row: Vec<Value>,
}

impl Pairing {
    /// For the step that joins input `index + 1`.
    fn new(inputs: &[Input], index: usize, step: &JoinStep, zone: &Zone) -> Result<Pairing> {
        ensure!(step.left_keys.len() == step.right_keys.len(), "a join's keys differ in number");
        let (left, right) = (joined_types(&inputs[..=index]), &inputs[index + 1].types);
        Ok(Pairing {
            keys: [
                ExprList::new(&step.left_keys, &left, zone)?,
                ExprList::new(&step.right_keys, right, zone)?,
            ],
            condition: Condition::new(step.condition.as_ref(), &[&left[..], right].concat(), zone)?,
            pads: step.kind.pads(),
            widths: [left.len(), right.len()],
            row: Vec::new(),
        })
    }

    fn key_table(&self) -> KeyTable {
        KeyTable::new(self.keys[LEFT].width())
    }

    /// A row's key, unless it holds a NULL and so matches nothing.
    #[inline]
    fn key<'a>(&'a mut self, side: usize, (row, origin): Part<'a>) -> Option<&'a [Value]> {
        let key = self.keys[side].eval(row, &origin.context());
        (!key.iter().any(Value::is_null)).then_some(key)
    }

    /// Joins a row on `side` to one on the other side, or else pads it.
    #[inline]
    fn join(&mut self, side: usize, own: Part, other: Option<Part>) -> Origin {
        self.row.clear();
        for (place, width) in self.widths.into_iter().enumerate() {
            match if place == side { Some(own) } else { other } {
                Some((values, _)) => self.row.append_all(values),
                None => self.row.resize(self.row.len() + width, Value::Null),
            }
        }
        other.map_or(*own.1, |(_, origin)| own.1.joined(origin))
    }

    /// Joins two rows of one key, if the rest of ON holds for them.
    #[inline]
    fn join_if_matching(&mut self, side: usize, own: Part, other: Part) -> Option<Origin> {
        let origin = self.join(side, own, Some(other));
        self.condition.holds(&self.row, &origin.context()).then_some(origin)
    }
}
