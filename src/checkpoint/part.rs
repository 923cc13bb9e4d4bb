//! One task's part of a checkpoint: a small head, which names the files that hold its entries.

use serde::{Deserialize, Serialize};

use super::{Live, Staged, StateFile};
use crate::state::OwnedEntry;
use crate::value::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub component: String,
    pub index: usize,
}

/// It is written last, so a part is whole once its head is there.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Head {
    /// Whatever the task says of itself.
    pub about: serde_json::Value,
    /// For each of its component's states.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub counters: Vec<Counters>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<StateFile>,
    /// Which of the runs of entries in those files count.
    #[serde(default, skip_serializing_if = "Live::is_empty")]
    pub live: Live,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub floors: Vec<Floor>,
    /// A sink's files hold records instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub staged: Option<Staged>,
    /// What version 1 had in the place of `counters`.
    #[serde(default, skip_serializing)]
    pub shared: Vec<Vec<u8>>,
    /// The size of version 1's file of entries. There is no such file if this is 0.
    #[serde(default, skip_serializing)]
    pub entry_bytes: u64,
}

/// The highest number and the latest processing time that an operator's rows have had.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Counters {
    pub number: i64,
    pub processing_time: i64,
}

/// The least that a table's entries have at one place in their headers, whatever was saved there.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Floor {
    /// The number of the table's state, and its own in that.
    pub table: (usize, usize),
    pub place: usize,
    pub least: i64,
}

impl Floor {
    pub fn raise(&self, entry: &mut OwnedEntry) {
        if let Some(Value::Long(number)) = entry.header.get_mut(self.place) {
            *number = self.least.max(*number);
        }
    }
}
