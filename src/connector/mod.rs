//! Sources, sinks and lookups.
//!
//! Each is opened and used on one thread, where it may block. It speaks through the `log` crate.

pub mod byte_stream;
mod catalog;
mod console;
mod deferred;
mod file;
pub mod kafka;
mod null;
mod options;
mod random;
pub mod rdb;
mod share;
pub mod tcp;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod transactional;
mod tuples;

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::descriptor::Computed;
use crate::operator::Lookup;
use crate::properties::Configured;
use crate::value::{Block, Column, Value, Zone};

pub use crate::descriptor::user::STORM_TUPLES;
pub use crate::descriptor::{LookupSpec, SinkSpec, SourceSpec};
pub use catalog::{Connector, Use, configure, definitions, traits};
pub use deferred::LastChanges;
pub use file::{
    FOLDER_ITEM, Folder, folder_columns, has_relative_path, open_sample, unpacked, unpacked_file,
};
pub use options::{SOURCE_PROPERTIES, SourceOptions};
pub use transactional::{Settled, Transactional};

/// The stream of a source that gives a single row, which a test need not feed.
pub const ONE_ROW: &str = "one row";

/// What a connector is being used as, with the stream's columns.
#[derive(Clone, Copy)]
pub enum Role<'a> {
    Source {
        columns: &'a [Column],
        metadata: &'a [(usize, String)],
        serde: &'a Configured,
    },
    Sink {
        columns: &'a [Column],
        serde: &'a Configured,
    },
    /// `is_table` says that rows are found by their columns, and not by a QUERY.
    Lookup {
        is_table: bool,
    },
}

/// What the compiler needs to know of a connector.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    /// It can only run as one task, such as one that listens on a port.
    pub single_task: bool,
    /// A source that can go back to a position after a failure.
    pub rewinds: bool,
    /// A source that is known to end.
    pub finite: bool,
    /// A sink that takes typed values and has no use for a SerDe.
    pub typed: bool,
    /// A sink that needs each row's event time.
    pub timed: bool,
}

/// The task that a connector is opened for.
#[derive(Clone, Debug)]
pub struct Place {
    pub application: String,
    /// Differs for each run or submission, and is the same for all its tasks and their restarts.
    /// It is made of letters, digits and hyphens.
    pub run: String,
    pub component: String,
    pub index: usize,
    pub tasks: usize,
    pub zone: Zone,
    /// Whether the application takes checkpoints.
    pub checkpoints: bool,
    /// A source must leave no trace, such as a committed offset.
    pub dry_run: bool,
    /// A source's computed columns, which may decide whether its rows are late.
    pub computed: Vec<Computed>,
}

/// Where to go on reading, by partition name. The positions of all of a source's tasks, put
/// together, are a position for each task at any parallelism. Checkpoints store this.
///
/// One is taken after every few reads. Copies share their entries, so a source with many
/// partitions keeps one up to date, and clones it.
pub type Position = imbl::OrdMap<String, serde_json::Value>;

/// A record that gave no row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reject {
    pub reason: String,
    /// Such as `flights.csv:17`.
    pub origin: String,
    pub record: String,
}

impl Reject {
    /// A row that a component could not use.
    pub fn of_row(component: &str, reason: &str, row: &[Value], zone: &Zone) -> Reject {
        let fields: Vec<String> = row.iter().map(|value| value.to_text(zone)).collect();
        Reject { reason: reason.into(), origin: component.into(), record: fields.join(",") }
    }

    /// Keeps the start of a record that is long.
    pub fn new(reason: impl Into<String>, origin: impl Into<String>, record: &[u8]) -> Reject {
        const KEPT_BYTES: usize = 64 << 10;
        let mut text = escaped(&record[..record.len().min(KEPT_BYTES)]);
        if record.len() > KEPT_BYTES {
            text.push('…');
        }
        Reject { reason: reason.into(), origin: origin.into(), record: text }
    }
}

/// Text in which each byte that is not UTF-8 is `\xNN`.
fn escaped(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

/// The record that a row came from. It is asked only if the row turns out to be late.
pub trait Origin {
    fn reject(&self, reason: String) -> Reject;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PartitionState {
    /// It has a backlog, is not read yet, or cannot be reached: it holds the watermark back.
    Behind,
    /// It is connected and has nothing to read, so that silence may become idleness. A row does
    /// not change the state.
    CaughtUp,
    Ended,
}

/// Where a source puts what it reads.
pub trait SourceOutput {
    /// Announces one of this task's partitions, or its new state, and gives its number. All that
    /// are known are announced before the first row, and again after a `seek`. A source that
    /// cannot list its partitions yet announces a stand-in as `Behind`, and ends that later.
    fn partition(&mut self, name: &str, state: PartitionState) -> usize;

    /// `origin` makes the reject of the row at an index, should it turn out to be late.
    fn rows(&mut self, partition: usize, rows: Block, origin: &dyn Fn(usize, String) -> Reject);

    fn row(&mut self, partition: usize, row: &[Value], origin: &dyn Origin) {
        self.rows(partition, Block::of_row(row), &|_, reason| origin.reject(reason));
    }

    fn reject(&mut self, reject: Reject);

    /// A file has given rejects and no row, or it breaks off. `run` ends with this as its error.
    fn unreadable(&mut self, _why: &str) {}

    /// The partition's watermark, if the stream has event time. A source that can choose reads
    /// the partitions that are least far on, so that replaying history does not fill memory.
    fn watermark(&self, partition: usize) -> Option<i64>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    /// More can be read at once.
    More,
    /// Nothing more is at hand just now.
    Waiting,
    Ended,
}

pub trait Source {
    /// Reads what is at hand, up to about 256 KiB. If nothing is, waits up to `wait` for the
    /// first record. An outage is `Waiting`, not an error: an error fails the task.
    fn read(&mut self, wait: Duration, out: &mut dyn SourceOutput) -> Result<Progress>;

    /// The position after everything that `read` has given.
    fn position(&self) -> Position;

    /// Goes to a position, also after the end. A partition that it does not name starts where it
    /// would in a new task. A source that cannot rewind carries on.
    fn seek(&mut self, position: &Position) -> Result<()>;

    /// Everything before the position has reached the sinks.
    fn commit(&mut self, _position: &Position) -> Result<()> {
        Ok(())
    }

    /// As `commit`, before the process may end: returns once the position is stored.
    fn commit_and_wait(&mut self, position: &Position) -> Result<()> {
        self.commit(position)
    }

    /// How much is left to read: records for Kafka, bytes for files.
    fn lag(&self) -> Option<u64> {
        None
    }
}

pub trait Sink {
    /// The inner error rejects this row; the outer one fails the task. Waits through an outage.
    fn write(&mut self, row: &[Value]) -> Result<Result<(), String>>;

    /// Takes the place of `write` if the spec is `timed`.
    fn write_timed(&mut self, row: &[Value], _event_time: i64) -> Result<Result<(), String>> {
        self.write(row)
    }

    /// Comes before each `flush` of a sink that has a task of its own. The watermark is `i64::MAX`
    /// once the input has ended. `is_halted` says that every source has ended or stopped.
    fn advance(&mut self, _watermark: i64, _is_halted: bool) {}

    /// The task has nothing else to do: sends what is buffered, without waiting for an answer.
    fn idle(&mut self) -> Result<()> {
        Ok(())
    }

    /// Returns once all that was written would survive this machine. Called ten times a second.
    /// Gives the rows that the other side refused for good.
    fn flush(&mut self) -> Result<Vec<Reject>>;

    /// As `flush`, but it need only survive this process: a `flush` comes before any commit.
    fn hand_over(&mut self) -> Result<Vec<Reject>> {
        self.flush()
    }

    /// Whether, as of the last `flush`, a row was lost that the sources should send again.
    fn take_lost(&mut self) -> bool {
        false
    }

    /// The input has ended, or the run was stopped. More may still be written after a rewind.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }

    /// With checkpoints: makes what was written durable but unseen, and names it for `publish`.
    /// If that checkpoint is declined, the next one's names are added to these.
    fn prepare(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Whether `prepare` has something to do although no row was written since the last time.
    fn awaits_checkpoint(&self) -> bool {
        false
    }

    /// Shows what any task of any run prepared. Doing so again, or at the same time, is harmless.
    fn publish(&mut self, _prepared: &[String]) -> Result<()> {
        Ok(())
    }

    /// As `publish`, on going back to that checkpoint: what was to go on after it ends there.
    fn recover(&mut self, prepared: &[String]) -> Result<()> {
        self.publish(prepared)
    }

    /// With checkpoints: the task went back to the last complete one, whose parts it has just
    /// recovered. Drops what any task wrote in earlier generations and did not publish. It comes
    /// before the first write of each generation.
    fn discard(&mut self, _generation: u64) -> Result<()> {
        Ok(())
    }
}

/// The terminal of the command that started the application, wherever its tasks run.
pub trait Console: Send + Sync {
    /// Prints whole records, each with its line end.
    fn print(&self, text: &[u8]) -> Result<()>;

    /// The command's standard input.
    fn input(&self) -> Result<Box<dyn std::io::Read + Send>>;
}

/// `${env:…}` has been filled in in the specs that these three are given.
pub fn open_source(
    spec: &SourceSpec,
    place: &Place,
    console: std::sync::Arc<dyn Console>,
) -> Result<Box<dyn Source>> {
    match spec.connector.name.as_str() {
        "RandomGen" => random::open(spec, place),
        "FileInput" => file::open_input(spec, place),
        "ConsoleInput" => console::open_input(spec, place, &*console),
        "KafkaInput" => Ok(Box::new(kafka::KafkaSource::open(spec, place)?)),
        "RDBInput" => Ok(Box::new(rdb::DatabaseScan::open(spec, place)?)),
        "TCPClientInput" => Ok(Box::new(tcp::TcpClientSource::open(spec, place)?)),
        "TCPServerInput" => Ok(Box::new(tcp::TcpServerSource::open(spec, place)?)),
        name => anyhow::bail!("there is no source `{name}`"),
    }
}

pub fn open_sink(
    spec: &SinkSpec,
    place: &Place,
    console: std::sync::Arc<dyn Console>,
) -> Result<Box<dyn Sink>> {
    match spec.connector.name.as_str() {
        "FileOutput" => file::open_output(spec, place),
        "ConsoleOutput" => console::open_output(spec, place, console),
        "NullOutput" => Ok(Box::new(null::NullOutput)),
        "KafkaOutput" => Ok(Box::new(kafka::KafkaSink::open(spec, place)?)),
        "TCPClientOutput" => Ok(Box::new(tcp::TcpSink::open(spec, place)?)),
        "RDBOutput" => Ok(Box::new(rdb::DatabaseSink::open(spec, place)?)),
        name => anyhow::bail!("there is no sink `{name}`"),
    }
}

/// Opens an output whose rows are staged.
pub fn open_transactional(
    spec: &SinkSpec,
    place: &Place,
    console: std::sync::Arc<dyn Console>,
) -> Result<Box<dyn Transactional>> {
    Ok(match spec.connector.name.as_str() {
        _ if !spec.is_exactly_once() => {
            let (sink, place) = (open_sink(spec, place, console)?, place.clone());
            Box::new(deferred::Repeatable { sink, place })
        }
        "KafkaOutput" => Box::new(kafka::KafkaTransactions::open(spec, place)?),
        _ => Box::new(rdb::DatabaseTransactions::open(spec, place)?),
    })
}

/// The columns by which a sink replaces and deletes rows, unless it writes every change.
pub fn upsert_key(spec: &SinkSpec) -> Option<Vec<usize>> {
    let key = match spec.connector.name.as_str() {
        "KafkaOutput" => kafka::key_columns(spec),
        "RDBOutput" => rdb::properties::key_columns(spec.connector.get("key")?, &spec.columns).ok(),
        _ => None,
    };
    key.filter(|_| crate::format::are_upserts(&spec.serde, &spec.columns))
}

/// Whether a source gives the changes of a table that has a key.
pub fn retracts_by_key(spec: &SourceSpec) -> bool {
    crate::format::are_upserts(&spec.serde, &spec.columns)
        || spec.serde.get(crate::format::changes::PRIMARY_KEY).is_some()
}

pub fn open_lookup(spec: &LookupSpec, place: &Place) -> Result<Box<dyn Lookup>> {
    match spec.source.name.as_str() {
        "FileDataSource" => Ok(Box::new(file::FileLookup::open(spec, place)?)),
        _ => Ok(Box::new(rdb::DatabaseLookup::open(spec, place)?)),
    }
}
