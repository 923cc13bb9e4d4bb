//! Sources whose records come in a stream of bytes: what files, pipes and sockets have in common.

use std::cell::Cell;
use std::io::{self, ErrorKind, Read};
use std::time::Duration;

use anyhow::{Context, Result};
use crossbeam_channel::RecvTimeoutError;

use super::{PartitionState, Position, Progress, Reject, Source, SourceOutput, SourceSpec};
use crate::format::{Reader, Receiver};
use crate::value::{Block, Value, Zone, printable};

const PIPE_BYTES: usize = 64 << 10;

/// Whether a stream has given any rows, and any rejects.
#[derive(Clone, Copy, Default)]
pub(super) struct Outcome {
    pub rows: bool,
    pub rejects: bool,
}

impl Outcome {
    pub fn is_unreadable(self) -> bool {
        self.rejects && !self.rows
    }
}

pub(super) fn all_rejected(name: &str) -> String {
    format!("every record of {} was rejected", printable(name))
}

/// Passes a reader's findings on, each with its place as `name:line`.
pub(super) struct Delivery<'a> {
    pub name: &'a str,
    pub partition: usize,
    pub outcome: &'a mut Outcome,
    pub out: &'a mut dyn SourceOutput,
}

fn reject_at(name: &str, line: u64, record: &[u8], reason: String) -> Reject {
    Reject::new(reason, format!("{name}:{line}"), record)
}

impl Delivery<'_> {
    /// Gives whether any row was taken.
    #[inline]
    fn offer(&mut self, rows: Block, records: &[&[u8]], first_line: u64) -> bool {
        let refused = Cell::new(0);
        self.out.rows(self.partition, rows, &|index, reason| {
            refused.set(refused.get() + 1);
            reject_at(self.name, first_line + index as u64, records[index], reason)
        });
        let is_taken = refused.get() < rows.len();
        self.outcome.rows |= is_taken;
        self.outcome.rejects |= refused.get() > 0;
        is_taken
    }
}

impl Receiver for Delivery<'_> {
    #[inline]
    fn row(&mut self, row: &[Value], record: &[u8], line: u64) -> bool {
        self.offer(Block::of_row(row), &[record], line)
    }

    #[inline]
    fn rows(&mut self, rows: Block, records: &[&[u8]], first_line: u64) {
        self.offer(rows, records, first_line);
    }

    fn watermark(&self) -> Option<i64> {
        self.out.watermark(self.partition)
    }

    fn reject(&mut self, reason: String, record: &[u8], line: u64) {
        self.outcome.rejects = true;
        self.out.reject(reject_at(self.name, line, record, reason));
    }

    fn warn(&mut self, message: &str, number: u64) {
        log::warn!("{}:{number}: {message}", printable(self.name));
    }
}

/// One connection's or pipe's bytes, however they are cut up on arrival.
pub struct ByteStream {
    reader: Reader,
    name: String,
    outcome: Outcome,
}

impl ByteStream {
    /// `record_length` cuts the stream into records of that many bytes, whatever the SerDe.
    pub fn new(
        spec: &SourceSpec,
        zone: &Zone,
        name: &str,
        record_length: Option<usize>,
    ) -> Result<ByteStream> {
        Ok(ByteStream {
            reader: Reader::new(&spec.serde, &spec.columns, &spec.needed, zone, record_length)?,
            name: name.into(),
            outcome: Outcome::default(),
        })
    }

    /// Gives `out` each record that these bytes complete. An error, such as a header that lacks a
    /// column, means that nothing more of the stream can be read.
    pub fn feed(
        &mut self,
        mut bytes: &[u8],
        partition: usize,
        out: &mut dyn SourceOutput,
    ) -> Result<()> {
        while !bytes.is_empty() {
            let most = bytes.len().min(PIPE_BYTES);
            self.reader.fill(&mut bytes, most)?;
            self.deliver(partition, out)?;
        }
        Ok(())
    }

    /// Why no later record of a binary stream can be found. Its reject has been given.
    pub fn take_damage(&mut self) -> Option<String> {
        self.reader.take_damage()
    }

    /// Whether bytes have come since the last record's end, which could pass for a whole one.
    pub fn is_mid_record(&self) -> bool {
        !self.reader.is_framed() && !self.reader.unfinished().trim_ascii().is_empty()
    }

    /// The stream has ended properly, so its last record needs no line end.
    pub fn finish(&mut self, partition: usize, out: &mut dyn SourceOutput) -> Result<()> {
        self.reader.finish();
        self.deliver(partition, out)
    }

    /// The stream has broken off, so a record that was under way is rejected.
    pub fn abort(&mut self, out: &mut dyn SourceOutput) {
        let (record, number) = (self.reader.unfinished(), self.reader.cursor().line);
        if !record.is_empty() {
            let reason = "the connection broke before the record's end".into();
            out.reject(reject_at(&self.name, number, record, reason));
        }
    }

    fn deliver(&mut self, partition: usize, out: &mut dyn SourceOutput) -> Result<()> {
        let mut delivery =
            Delivery { name: &self.name, partition, outcome: &mut self.outcome, out };
        self.reader
            .read(u64::MAX, true, &mut delivery)
            .with_context(|| format!("cannot read {}", self.name))
    }
}

/// A pipe or terminal. Reading one blocks, so a thread of its own does that.
pub(super) struct Piped {
    stream: ByteStream,
    chunks: crossbeam_channel::Receiver<io::Result<Vec<u8>>>,
    announced: Option<(usize, PartitionState)>,
    ended: bool,
}

impl Piped {
    pub fn new(
        spec: &SourceSpec,
        zone: &Zone,
        name: &str,
        open: impl FnOnce() -> io::Result<Box<dyn Read + Send>> + Send + 'static,
    ) -> Result<Piped> {
        let stream = ByteStream::new(spec, zone, name, None)?;
        let (sender, chunks) = crossbeam_channel::bounded(4);
        std::thread::Builder::new().name("pipe".into()).spawn(move || {
            let copied = open().and_then(|mut pipe| {
                let mut chunk = vec![0; PIPE_BYTES];
                loop {
                    match pipe.read(&mut chunk) {
                        Ok(count)
                            if count > 0 && sender.send(Ok(chunk[..count].to_vec())).is_ok() => {}
                        Err(error) if error.kind() == ErrorKind::Interrupted => {}
                        other => break other,
                    }
                }
            });
            // If the source has gone, nobody needs to hear.
            copied.err().map(|error| sender.send(Err(error)))
        })?;
        Ok(Piped { stream, chunks, announced: None, ended: false })
    }

    fn announce(&mut self, state: PartitionState, out: &mut dyn SourceOutput) -> usize {
        let known = self.announced.filter(|announced| announced.1 == state);
        self.announced
            .insert(known.unwrap_or_else(|| (out.partition(&self.stream.name, state), state)))
            .0
    }
}

impl Source for Piped {
    fn read(&mut self, wait: Duration, out: &mut dyn SourceOutput) -> Result<Progress> {
        let next = self.chunks.recv_timeout(wait);
        let is_quiet = matches!(next, Err(RecvTimeoutError::Timeout));
        if !self.ended {
            let state = if is_quiet { PartitionState::CaughtUp } else { PartitionState::Behind };
            let partition = self.announce(state, out);
            match next {
                Ok(chunk) => {
                    let chunk =
                        chunk.with_context(|| format!("cannot read {}", self.stream.name))?;
                    self.stream.feed(&chunk, partition, out)?;
                    if let Some(why) = self.stream.take_damage() {
                        anyhow::bail!("cannot read {}: {why}", self.stream.name);
                    }
                    return Ok(if self.chunks.is_empty() {
                        Progress::Waiting
                    } else {
                        Progress::More
                    });
                }
                Err(RecvTimeoutError::Timeout) => return Ok(Progress::Waiting),
                Err(RecvTimeoutError::Disconnected) => self.stream.finish(partition, out)?,
            }
            self.ended = true;
            if let Some(why) = self.stream.take_damage() {
                out.unreadable(&format!("{}: {why}", printable(&self.stream.name)));
            } else if self.stream.outcome.is_unreadable() {
                out.unreadable(&all_rejected(&self.stream.name));
            }
        }
        self.announce(PartitionState::Ended, out);
        Ok(Progress::Ended)
    }

    fn position(&self) -> Position {
        Position::new()
    }

    fn seek(&mut self, _: &Position) -> Result<()> {
        self.announced = None;
        Ok(())
    }
}
