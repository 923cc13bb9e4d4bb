//! One task as a state machine over messages: routing, marks, credit and barriers.
//!
//! A [`Spout`] sends what a [`SourceReader`] read, and a [`Bolt`] runs a [`Chain`] or a sink.
//! Neither owns a thread or a pipe: an engine gives them messages, the time, and a port to send
//! through. `docs/protocol.md` gives the rules that they follow, and why.

mod alignment;
mod barriers;
mod bolt;
mod chain;
mod checkpointer;
mod computed;
mod coordinator;
mod downstream;
mod errands;
mod event_time;
mod figures;
pub mod fused;
mod journal;
mod loading;
pub mod message;
mod metrics;
mod outputs;
mod pace;
mod question;
mod read_at;
mod route;
mod snapshots;
mod source_reader;
mod spout;
mod stage;
mod staged;
mod timeout;
mod unanswered;
mod upstream;
mod wiring;

pub use alignment::Alignment;
pub use bolt::Bolt;
pub use chain::{Build, Chain, Exits};
pub use coordinator::{Coordinator, Replaced};
pub use downstream::BoltPort;
pub use figures::{Figures, OperatorFigures};
pub use metrics::{Metrics, Totals};
pub use outputs::{ChainedSink, Outputs};
pub use snapshots::Snapshots;
pub use source_reader::{Chunk, SourceReader, SourceState};
pub use spout::{Feed, Reached, Spout, SpoutPort};
pub use stage::Stage;
pub use staged::StagedSink;
pub use wiring::Wire;

use crate::descriptor::{Component, Descriptor, task_name};

/// The other end of a link: a task on one of this task's edges.
///
/// Outgoing edges are counted as `Descriptor::outputs` gives them, and incoming ones as
/// `Component::inputs` lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Peer {
    pub edge: usize,
    pub task: usize,
}

/// The engine's name for a message that a bolt has to ack or fail.
pub type TupleId = i64;

/// One task's place in its application.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub descriptor: &'a Descriptor,
    pub component: &'a Component,
    pub index: usize,
    /// Differs for each start of a task. Link numbers start from it, so a restart shows as a gap.
    pub attempt: u64,
}

impl Task<'_> {
    /// Such as `rs[2]`.
    pub fn name(&self) -> String {
        task_name(&self.component.id, self.index)
    }

    /// Every task that this one sends to.
    fn receivers(&self) -> Vec<Peer> {
        let outputs = self.descriptor.outputs(&self.component.id).enumerate();
        outputs
            .flat_map(|(edge, (_, receiver))| {
                (0..receiver.parallelism).map(move |task| Peer { edge, task })
            })
            .collect()
    }

    /// The size at which a batch goes out.
    fn batch_bytes(&self) -> usize {
        self.descriptor.size("stormcql.batchBytes").map_or(128 << 10, |size| size.max(1) as usize)
    }

    /// So much may be on its way from one bolt to another. It takes several batches to keep both
    /// busy, and small ones ask for little to be held.
    fn link_bytes(&self) -> usize {
        (1 << 20).clamp(8 * self.batch_bytes(), 16 * self.batch_bytes())
    }

    /// Small enough for any reader of JSON to hold exactly.
    fn first_link_number(&self) -> u64 {
        self.attempt % (1 << 50)
    }
}
