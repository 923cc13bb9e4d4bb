//! Reads a source ahead on a thread of its own, since a spout is idle while Storm works.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::{Receiver, Select, Sender, bounded, unbounded};

use super::input::Decoding;
use super::{Event, Hosted, now};
use crate::connector::{self, Progress};
use crate::task::{Chunk, Feed, Reached, SourceReader, SourceState};

/// A chunk ends at either of these, or as soon as the source has nothing at hand.
const CHUNK_BYTES: usize = 256 << 10;
const CHUNK_TIME: Duration = Duration::from_millis(50);
const CHUNKS_AHEAD: usize = 4;
/// How long a quiet source may keep the thread from its orders.
const READ_WAIT: Duration = Duration::from_millis(100);

enum Order {
    Seek(Arc<SourceState>),
    Reached(Reached),
}

/// When the thread last came round its loop, which it does even while it has nothing to read.
/// The spout's marks go on being acked while a source, a lookup or a chained sink holds it up.
#[derive(Clone, Default)]
pub struct Pulse(Arc<Mutex<Option<Instant>>>);

impl Pulse {
    fn beat(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    /// None if the task has no such thread.
    pub fn last(&self) -> Option<Instant> {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// How the spout has the thread pause, where the rows that it reads ahead are written at once.
#[derive(Default)]
struct Brake(Mutex<Braking>);

#[derive(Default)]
struct Braking {
    is_wanted: bool,
    /// The thread is reading, or holds a chunk.
    is_busy: bool,
}

impl Brake {
    /// For the spout. Gives whether the thread has yet to come to rest.
    fn set(&self, is_wanted: bool) -> bool {
        let mut braking = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        braking.is_wanted = is_wanted;
        braking.is_busy
    }

    /// For the thread, once it has handed over all that it has read.
    fn lets_read(&self) -> bool {
        let mut braking = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        braking.is_busy = !braking.is_wanted;
        braking.is_busy
    }
}

/// The spout's end.
pub struct ReadAhead {
    orders: Sender<Order>,
    /// Each with the number of seeks that came before it.
    chunks: Receiver<(u64, Chunk)>,
    failure: Receiver<anyhow::Error>,
    seeks: u64,
    /// What a source that cannot rewind has read is all that there is of it.
    rewinds: bool,
    /// Only with both checkpoints and chained sinks.
    brake: Option<Arc<Brake>>,
    is_stopping: Arc<AtomicBool>,
}

impl Feed for ReadAhead {
    fn seek(&mut self, state: Arc<SourceState>) -> Result<()> {
        self.seeks += 1;
        _ = self.orders.send(Order::Seek(state));
        Ok(())
    }

    fn next(&mut self) -> Result<Option<Chunk>> {
        let is_current = |(seeks, _): &(u64, Chunk)| *seeks == self.seeks || !self.rewinds;
        Ok(self.chunks.try_iter().find(is_current).map(|(_, chunk)| chunk))
    }

    fn reached(&mut self, reached: Reached) -> Result<()> {
        _ = self.orders.send(Order::Reached(reached));
        Ok(())
    }

    fn pause(&mut self, is_wanted: bool) -> bool {
        let has_more = match &self.brake {
            Some(brake) => brake.set(is_wanted) || !self.chunks.is_empty(),
            None => !self.rewinds && self.is_stopping(),
        };
        has_more && is_wanted
    }

    fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Relaxed)
    }

    fn check(&mut self) -> Result<()> {
        self.failure.try_recv().map_or(Ok(()), Err)
    }
}

pub fn start(hosted: Hosted) -> Result<ReadAhead> {
    let rewinds = connector::traits(&hosted.source_spec()?.connector).rewinds;
    let ((to_reader, orders), (to_spout, chunks)) = (unbounded(), bounded(CHUNKS_AHEAD));
    let ((report, failure), wake) = (bounded(1), hosted.control.wake.clone());
    let name = format!("{} reader", hosted.task().name());
    let needs_brake = hosted.has_checkpoints() && !hosted.task().component.chained.is_empty();
    let brake = needs_brake.then(Arc::<Brake>::default);
    let (spouts_brake, is_stopping) = (brake.clone(), hosted.control.is_stopping.clone());
    hosted.pulse.beat();
    let read = move || {
        let decoding = Decoding::start(&hosted);
        let reader = hosted.reader(hosted.open_source()?, hosted.outputs()?)?;
        let (seeks, committed, done) = (0, None, None);
        Reader {
            hosted,
            reader,
            decoding,
            orders,
            chunks: to_spout,
            brake,
            rewinds,
            seeks,
            committed,
            done,
        }
        .run()
    };
    super::spawn(name, read, move |outcome| {
        _ = outcome.map_err(|error| report.send(error));
        _ = wake.try_send(());
    })?;
    Ok(ReadAhead {
        orders: to_reader,
        chunks,
        failure,
        seeks: 0,
        rewinds,
        brake: spouts_brake,
        is_stopping,
    })
}

struct Reader {
    hosted: Hosted,
    reader: SourceReader,
    decoding: Decoding,
    orders: Receiver<Order>,
    chunks: Sender<(u64, Chunk)>,
    brake: Option<Arc<Brake>>,
    rewinds: bool,
    seeks: u64,
    committed: Option<Arc<SourceState>>,
    /// The generation in which it last said that it is done.
    done: Option<u64>,
}

impl Reader {
    /// Runs until the spout has gone.
    fn run(mut self) -> Result<()> {
        // A chunk that the spout has not taken, and since when.
        let mut waiting: Option<((u64, Chunk), Instant)> = None;
        loop {
            self.hosted.pulse.beat();
            let is_free = waiting.is_none() && self.seeks > 0;
            if is_free && self.brake.as_ref().is_some_and(|brake| !brake.lets_read()) {
                if !self.rest()? {
                    return Ok(());
                }
                continue;
            }
            if is_free && self.orders.is_empty() && self.hosted.requests.is_empty() {
                if self.reader.is_reading() {
                    self.read()?;
                }
                if self.reader.has_news() {
                    let since = Instant::now();
                    waiting = Some(((self.seeks, self.reader.chunk()?), since));
                }
            }
            let can_read = waiting.is_none() && self.seeks > 0 && self.reader.is_reading();
            let mut select = Select::new();
            let orders = select.recv(&self.orders);
            let requests = select.recv(&self.hosted.requests);
            if waiting.is_some() {
                select.send(&self.chunks);
            }
            let wait = if can_read { Duration::ZERO } else { READ_WAIT };
            let Ok(ready) = select.select_timeout(wait) else { continue };
            if ready.index() == orders {
                let Ok(order) = ready.recv(&self.orders) else { return Ok(()) };
                let began = Instant::now();
                self.obey(order)?;
                self.reader.was_blocked(began.elapsed().as_millis() as i64);
            } else if ready.index() == requests {
                // Outside a test, the only request that reaches a feed is to stop.
                _ = ready.recv(&self.hosted.requests);
                self.decoding.stop(&mut self.reader);
            } else if let Some((chunk, since)) = waiting.take() {
                _ = ready.send(&self.chunks, chunk);
                _ = self.hosted.control.wake.try_send(());
                self.reader.was_blocked(since.elapsed().as_millis() as i64);
            }
        }
    }

    /// Only takes orders for a while. False if the spout has gone.
    fn rest(&mut self) -> Result<bool> {
        let began = Instant::now();
        match self.orders.recv_timeout(READ_WAIT) {
            Ok(order) => self.obey(order)?,
            Err(error) if error.is_disconnected() => return Ok(false),
            Err(_) => {}
        }
        self.reader.was_blocked(began.elapsed().as_millis() as i64);
        Ok(true)
    }

    fn read(&mut self) -> Result<()> {
        let began = Instant::now();
        let mut progress = self.decoding.read(&mut self.reader, READ_WAIT, now())?;
        let started = Instant::now();
        while progress == Progress::More
            && self.reader.ready_bytes() < CHUNK_BYTES
            && started.elapsed() < CHUNK_TIME
        {
            progress = self.decoding.read(&mut self.reader, Duration::ZERO, now())?;
        }
        // Any more time went on a chained sink or lookup, or on a schema registry.
        let excess = began.elapsed().saturating_sub(READ_WAIT + CHUNK_TIME);
        self.reader.was_blocked(excess.as_millis() as i64);
        Ok(())
    }

    fn obey(&mut self, order: Order) -> Result<()> {
        match order {
            Order::Seek(state) => {
                self.seeks += 1;
                if self.seeks == 1 {
                    self.hosted.control.command.tell(Event::Started);
                }
                let moves =
                    if self.seeks == 1 { *state != SourceState::default() } else { self.rewinds };
                self.reader.tell_again();
                if moves { self.reader.seek(&state) } else { Ok(()) }
            }
            Order::Reached(reached) => self.commit(reached),
        }
    }

    fn commit(&mut self, reached: Reached) -> Result<()> {
        self.reader.measure_lag();
        self.reader.tend_sinks()?;
        let done = reached.done.then_some(reached.generation);
        let is_news = std::mem::replace(&mut self.done, done) != done && reached.done;
        if let Some(state) = reached.commit {
            if is_news {
                self.reader.source().commit_and_wait(&state.position)?;
            } else if self.committed.as_ref().is_none_or(|last| last.position != state.position) {
                self.reader.source().commit(&state.position)?;
            }
            self.committed = Some(state);
        }
        if is_news {
            self.hosted.control.command.tell(Event::Done { generation: reached.generation });
        }
        Ok(())
    }
}
