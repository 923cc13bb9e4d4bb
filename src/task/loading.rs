//! Tables that are loaded first: a join by processing time waits until its table's sources have
//! caught up, and the sources that would only fill its memory meanwhile are held back.

use std::collections::HashSet;

use super::Task;
use super::question::Question;
use crate::connector::PartitionState;
use crate::descriptor::{Component, Descriptor, Tap};

const PAUSE_MS: i64 = 50;

/// Whether a source task has read all that there was when it started, or last went back.
#[derive(Default)]
pub struct CatchingUp {
    /// The partitions that have always been behind, and those that have not.
    behind: HashSet<String>,
    reached: HashSet<String>,
    is_done: bool,
}

impl CatchingUp {
    pub fn announce(&mut self, name: &str, state: PartitionState) {
        if self.is_done || self.reached.contains(name) {
            return;
        }
        if state == PartitionState::Behind {
            self.behind.insert(name.into());
        } else {
            self.behind.remove(name);
            self.reached.insert(name.into());
        }
    }

    /// Follows each read, by when the source has announced all the partitions that it knows.
    pub fn after_read(&mut self) {
        if !self.is_done && self.behind.is_empty() {
            *self = CatchingUp { is_done: true, ..CatchingUp::default() };
        }
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }
}

/// For each input of each of a component's operators, the incoming edges whose rows reach it.
pub fn feeding_edges(component: &Component) -> Vec<Vec<Vec<usize>>> {
    let mut all: Vec<Vec<Vec<usize>>> = Vec::new();
    for operator in &component.operators {
        let of_input = |taps: &Vec<Tap>| {
            let of_tap = |tap: &Tap| match *tap {
                Tap::Input(edge) => vec![edge],
                Tap::Operator(index) => all.get(index).map(|it| it.concat()).unwrap_or_default(),
                Tap::Source | Tap::Rejects => Vec::new(),
            };
            let mut edges = Vec::from_iter(taps.iter().flat_map(of_tap));
            edges.sort_unstable();
            edges.dedup();
            edges
        };
        let inputs = operator.inputs.iter().map(of_input).collect();
        all.push(inputs);
    }
    all
}

/// Whether the rows of an incoming edge go straight to be loaded, and to nothing else.
pub fn brings_only_a_table(component: &Component, edge: usize) -> bool {
    let mut uses = component.operators.iter().flat_map(|operator| {
        let inputs = operator.inputs.iter().enumerate();
        let fed = inputs.filter(move |(_, taps)| taps.contains(&Tap::Input(edge)));
        fed.map(|(input, _)| operator.kind.loads() == Some(input))
    });
    uses.next() == Some(true) && uses.all(|is_loaded| is_loaded)
}

/// The components that an input waits for if it is a loaded table, and those whose rows wait.
fn loaders_and_waiters(descriptor: &Descriptor) -> [HashSet<&str>; 2] {
    let mut sets = [HashSet::new(), HashSet::new()];
    for component in descriptor.components.iter().rev() {
        for set in sets.iter_mut().filter(|set| set.contains(component.id.as_str())) {
            set.extend(component.inputs.iter().map(|edge| edge.from.as_str()));
        }
        for (operator, inputs) in component.operators.iter().zip(feeding_edges(component)) {
            let Some(table) = operator.kind.loads() else { continue };
            for (input, edges) in inputs.into_iter().enumerate() {
                let senders = edges.into_iter().filter_map(|edge| component.inputs.get(edge));
                sets[usize::from(input != table)].extend(senders.map(|edge| edge.from.as_str()));
            }
        }
    }
    sets
}

/// Whether some join waits for this source to catch up, so that nothing may hold it back till then.
pub fn is_loader(task: Task) -> bool {
    loaders_and_waiters(task.descriptor)[0].contains(task.component.id.as_str())
}

/// Keeps a spout from sending rows until no task downstream is loading a table. The spout asks,
/// and such a task fails the question.
pub struct Gate(pub(super) Question);

impl Gate {
    fn closed() -> Gate {
        Gate(Question::new(PAUSE_MS, i64::MIN))
    }

    /// None where no join would hold the source's rows, or one waits for the source itself.
    pub fn new(task: Task) -> Option<Gate> {
        let [loaders, waiters] = loaders_and_waiters(task.descriptor);
        let id = task.component.id.as_str();
        (waiters.contains(id) && !loaders.contains(id)).then(Gate::closed)
    }

    pub fn is_open(&self) -> bool {
        self.0.last_answer() == Some(true)
    }

    pub fn is_refused(&self) -> bool {
        self.0.last_answer() == Some(false)
    }

    pub fn due_at(&self) -> Option<i64> {
        (!self.is_open()).then(|| self.0.due_at())
    }

    pub fn close(&mut self) {
        *self = Gate::closed();
    }
}
