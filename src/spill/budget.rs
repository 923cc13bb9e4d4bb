//! The memory that a task's operators share, and the settings that say how much that is.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;

use crate::descriptor::{Component, Descriptor};
use crate::properties::fill_env;
use crate::settings::{STATE_DIRECTORY, STATE_MEMORY, normal_key};

/// What the shim asks for a query's task unless it is told otherwise.
const DEFAULT_MEMORY_MB: f64 = 128.0;

pub struct Budget {
    pub(super) bytes: usize,
    /// Past this, the task fails.
    pub(super) max_bytes: usize,
    pub(super) folder: PathBuf,
    used: Cell<usize>,
    users: Cell<usize>,
}

/// One operator's part in a budget.
pub(super) struct Share {
    pub budget: Rc<Budget>,
    used: usize,
}

impl Budget {
    pub fn new(bytes: u64, max_bytes: u64, folder: PathBuf) -> Rc<Budget> {
        let [bytes, max_bytes] = [bytes, max_bytes].map(|it| it.try_into().unwrap_or(usize::MAX));
        let (used, users) = Default::default();
        Rc::new(Budget { bytes, max_bytes, folder, used, users })
    }

    /// For a task on a machine with so much memory, which fails at `max_bytes`.
    pub fn of(
        descriptor: &Descriptor,
        env: &BTreeMap<String, String>,
        (memory, max_bytes): (u64, u64),
    ) -> Result<Rc<Budget>> {
        let folder = match descriptor.setting(STATE_DIRECTORY).filter(|it| !it.is_empty()) {
            Some(folder) => fill_env(folder, env)?.into(),
            None => std::env::temp_dir(),
        };
        Ok(Budget::new(descriptor.size(STATE_MEMORY).unwrap_or(memory / 4), max_bytes, folder))
    }
}

/// Gives a component's task on a cluster the budget and the folder that its settings leave open.
pub fn settle_on_cluster(descriptor: &mut Descriptor, component: &str, folder: &Path) {
    let keys = [
        &format!("stormcql.memoryMb.{component}"),
        "stormcql.memoryMb",
        "topology.component.resources.offheap.memory.mb",
    ];
    let asked = keys.iter().find_map(|key| descriptor.setting(key)?.trim().parse::<f64>().ok());
    // The rest is for the process itself, for tables as they grow, and for sorting what leaves.
    let bytes =
        asked.filter(|mb| *mb > 0.0).unwrap_or(DEFAULT_MEMORY_MB) * f64::from(1 << 20) / 3.0;
    let defaults = [
        (STATE_MEMORY, (bytes as u64).to_string()),
        (STATE_DIRECTORY, folder.display().to_string()),
    ];
    for (key, value) in defaults {
        descriptor.settings.entry(normal_key(key)).or_insert(value);
    }
}

/// Divides a task's budget among the components that have state, where one task runs them all.
pub fn divide_among_components(descriptor: &mut Descriptor) {
    let has_state = |it: &&Component| it.operators.iter().any(|it| it.state.is_some());
    let count = descriptor.components.iter().filter(has_state).count().max(1);
    let share = descriptor.size(STATE_MEMORY).map(|bytes| bytes.div_ceil(count as u64));
    descriptor.settings.extend(share.map(|bytes| (normal_key(STATE_MEMORY), bytes.to_string())));
}

impl Share {
    pub fn new(budget: Rc<Budget>) -> Share {
        budget.users.update(|users| users + 1);
        Share { budget, used: 0 }
    }

    /// Notes what the operator uses now, and gives what all do.
    pub fn report(&mut self, bytes: usize) -> usize {
        let before = std::mem::replace(&mut self.used, bytes);
        self.budget.used.update(|all| all - before + bytes);
        self.budget.used.get()
    }

    /// An operator that could free less than this is left alone, whatever others use.
    pub fn least(&self) -> usize {
        self.budget.bytes / (2 * self.budget.users.get())
    }
}
