//! What a task and the command that runs it (`run` or `test`) say to each other.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::Sender;
use serde::{Deserialize, Serialize};

use crate::connector::Console;
use crate::descriptor::{Component, Descriptor};
use crate::task::{Metrics, Totals};
use crate::value::{Row, Value};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Mode {
    Normal,
    /// As `Normal`, but the command shows the console's rows as a table.
    Live,
    /// Sinks print, and sources commit nothing.
    DryRun,
    /// As `DryRun`, of an application whose one sink is shown as `Live` shows it.
    LiveDryRun,
    /// Steps stand in for the sources and the clock, and sinks report their records.
    Test,
}

impl Mode {
    /// Whether the application reads and writes in earnest.
    pub fn is_real(self) -> bool {
        matches!(self, Mode::Normal | Mode::Live)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskId {
    pub component: String,
    pub index: usize,
}

impl TaskId {
    pub fn all(descriptor: &Descriptor) -> Vec<TaskId> {
        TaskId::of(descriptor, |_| true)
    }

    pub fn spouts(descriptor: &Descriptor) -> Vec<TaskId> {
        TaskId::of(descriptor, Component::is_source)
    }

    fn of(descriptor: &Descriptor, wanted: impl Fn(&Component) -> bool) -> Vec<TaskId> {
        let components = descriptor.components.iter().filter(|c| wanted(c));
        components
            .flat_map(|c| (0..c.parallelism).map(|index| TaskId { component: c.id.clone(), index }))
            .collect()
    }
}

impl std::fmt::Display for TaskId {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&crate::descriptor::task_name(&self.component, self.index))
    }
}

/// From a task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    /// A source has begun to read.
    Started,
    /// A source has ended or stopped, and all that it read has been dealt with.
    Done {
        generation: u64,
    },
    /// Everything that a test's steps cause, up to this one, has reached the sinks.
    Stepped(u64),
    /// In a test, a sink's record.
    Record {
        stream: String,
        record: String,
    },
    /// Rows that end in their kind: a sink's in a test, and the console's in `Mode::Live`.
    Changes {
        stream: String,
        rows: Vec<Row>,
    },
    /// Answers `Request::Totals`, for the task's component and those chained to it.
    Totals(Vec<(String, Totals)>),
    Failed(String),
    /// Nobody reads the command's stdout any more.
    OutputClosed,
}

/// To a task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// A source is to read no more.
    Stop,
    Step(Step),
    Answer(Answer),
    /// The answer comes after every event that the task has sent so far.
    Totals,
}

/// One step of a test, for one source task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub number: u64,
    pub clock: i64,
    /// All of this task's partitions, so that one with no record yet holds the watermark back.
    pub partitions: Vec<String>,
    pub record: Option<Record>,
    pub end: bool,
}

/// What a test feeds to a source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub text: String,
    /// Empty if the test names none.
    pub partition: String,
    /// Items that METADATA columns read, with values that are text or NULL.
    pub metadata: Vec<(String, Value)>,
}

/// In a test, what a lookup finds from here on. Values are text, or NULL.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    pub datasource: String,
    pub args: Row,
    pub rows: Vec<Row>,
}

/// The command, as a task sees it.
pub trait Command: Console {
    fn tell(&self, event: Event);
}

/// An application on either engine, as the command sees it. It stops when this is dropped.
pub trait Running {
    fn tell(&mut self, task: &TaskId, request: Request) -> Result<()>;

    /// The next event, if one comes within `wait`. Fails if the engine has.
    fn event(&mut self, wait: Duration) -> Result<Option<(TaskId, Event)>>;
}

/// A task's side of the contact. It is used from other threads than the task's, which may be busy.
#[derive(Clone)]
pub struct Control {
    pub(super) command: Arc<dyn Command>,
    pub(super) metrics: Vec<(String, Metrics)>,
    /// To a source's feed.
    pub(super) requests: Sender<Request>,
    /// It has been asked to stop, although its feed may not have heard yet.
    pub(super) is_stopping: Arc<AtomicBool>,
    pub(super) wake: Sender<()>,
    pub(super) answers: Arc<Mutex<Vec<Answer>>>,
}

impl Control {
    /// By component: first the task's own, then those chained to it.
    pub fn totals(&self) -> Vec<(String, Totals)> {
        self.metrics.iter().map(|(id, metrics)| (id.clone(), metrics.totals())).collect()
    }

    pub fn handle(&self, request: Request) {
        match request {
            Request::Totals => self.command.tell(Event::Totals(self.totals())),
            Request::Answer(answer) => {
                self.answers.lock().unwrap_or_else(PoisonError::into_inner).push(answer);
            }
            Request::Stop | Request::Step(_) => {
                self.is_stopping.fetch_or(matches!(request, Request::Stop), Ordering::Relaxed);
                // A task that has gone has said why, and one wake-up that is pending is enough.
                _ = self.requests.send(request);
                _ = self.wake.try_send(());
            }
        }
    }
}
