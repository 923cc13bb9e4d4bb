//! What a fetcher's threads share: where each partition stands, who leads it, and what has come.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crossbeam_channel::Sender;
use uuid::Uuid;

use super::batch::{Batch, Cursor, Haul};
use super::connection::Address;
use super::{Declined, Options};
use crate::connector::kafka::partition::Partition;
use crate::connector::kafka::start::{PartitionId, TopicId};

/// What waits for the source. All but a batch are as in `Fetched`.
pub enum Item {
    Batch(Batch),
    Reached(i64),
    Failed(String),
    Gone,
    Declined(String),
}

/// What a fetch of a partition names.
#[derive(Clone, PartialEq)]
pub struct Route {
    pub leader: Address,
    /// A broker that has heard of another epoch refuses the fetch.
    pub epoch: i32,
    pub topic: Uuid,
}

/// A partition's part in one fetch.
pub struct Wanted {
    slot: usize,
    pub id: PartitionId,
    pub route: Route,
    pub cursor: Cursor,
}

/// What came of it.
pub enum Outcome {
    Brought(Haul),
    /// The broker has answered for no partition. It holds the next fetch back itself.
    Throttled,
    /// The leader's log lacks the offset, and reading could go on at another.
    Lost {
        cause: &'static str,
        instead: i64,
    },
}

#[derive(PartialEq)]
enum Standing {
    New,
    /// Its fetch has failed, or no route was found.
    Failed,
    Routed(Route),
    /// The source has only to find out why.
    Halted,
}

struct Entry {
    id: PartitionId,
    topic_id: TopicId,
    cursor: Cursor,
    standing: Standing,
    /// The latest that any broker has told of.
    leader_epoch: i32,
    ready: VecDeque<Item>,
    ready_bytes: usize,
    /// When a fetch last brought something, and when the source last collected.
    filled_at: Instant,
    collected_at: Instant,
}

#[derive(Default)]
struct State {
    entries: BTreeMap<usize, Entry>,
    /// The leaders that have a thread.
    served: BTreeSet<Address>,
    is_closed: bool,
}

pub struct Board {
    pub options: Arc<Options>,
    state: Mutex<State>,
    /// For the fetcher's own threads.
    changed: Condvar,
    /// For the source's.
    waker: Sender<()>,
}

/// For the source.
impl Board {
    pub fn new(options: Arc<Options>, waker: Sender<()>) -> Board {
        Board { options, state: Mutex::default(), changed: Condvar::new(), waker }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, slot: usize, partition: &Partition) {
        let now = Instant::now();
        let mut entry = Entry {
            id: partition.id.clone(),
            topic_id: partition.topic_id().clone(),
            cursor: Cursor::at(partition.next),
            standing: Standing::New,
            leader_epoch: -1,
            ready: VecDeque::new(),
            ready_bytes: 0,
            filled_at: now,
            collected_at: now,
        };
        if !entry.topic_id.is_known() {
            entry.halt(Item::Declined("the brokers give its topic no id".into()));
        }
        self.state().entries.insert(slot, entry);
        self.changed.notify_all();
    }

    pub fn remove(&self, slot: usize) {
        self.state().entries.remove(&slot);
        self.changed.notify_all();
    }

    pub fn close(&self) {
        *self.state() = State { is_closed: true, ..State::default() };
        self.changed.notify_all();
    }

    /// Takes all that has come of a partition.
    pub fn collect(&self, slot: usize) -> VecDeque<Item> {
        let mut state = self.state();
        let entry = state.entries.get_mut(&slot).filter(|it| !it.ready.is_empty());
        let Some(entry) = entry else { return VecDeque::new() };
        if entry.is_full(&self.options) {
            self.changed.notify_all();
        }
        (entry.ready_bytes, entry.collected_at) = (0, Instant::now());
        std::mem::take(&mut entry.ready)
    }
}

/// What the thread that finds leaders is to ask.
pub struct Lookup {
    pub topics: BTreeSet<String>,
    /// Some partition's last route or fetch has failed.
    pub is_retry: bool,
}

/// For the thread that finds leaders.
impl Board {
    /// Waits until a partition is new, or one has failed and it is `retry_at`, or else until
    /// `refresh_at`. Gives none once the fetcher has gone.
    pub fn await_lookup(&self, retry_at: Instant, refresh_at: Instant) -> Option<Lookup> {
        let mut state = self.state();
        while !state.is_closed {
            let any_is = |standing| state.entries.values().any(|it| it.standing == standing);
            let is_retry = any_is(Standing::Failed);
            let due = if is_retry { retry_at } else { refresh_at };
            let wait = due.saturating_duration_since(Instant::now());
            if wait.is_zero() || any_is(Standing::New) {
                let topics = state.entries.values().map(|it| it.id.topic.clone()).collect();
                return Some(Lookup { topics, is_retry });
            }
            state = self.changed.wait_timeout(state, wait).unwrap_or_else(|it| it.into_inner()).0;
        }
        None
    }

    /// Gives each partition of these topics the route that `find` has for it. A partition keeps
    /// one that has not failed, unless there is a later one.
    pub fn route(
        &self,
        topics: &BTreeSet<String>,
        find: impl Fn(&PartitionId, &TopicId) -> Result<Route>,
    ) {
        let mut state = self.state();
        let is_asked =
            |it: &&mut Entry| topics.contains(&it.id.topic) && it.standing != Standing::Halted;
        for entry in state.entries.values_mut().filter(is_asked) {
            let found = find(&entry.id, &entry.topic_id).and_then(|route| entry.follow(route));
            if let (Err(error), None) = (found, entry.route()) {
                entry.fail(&error);
            }
        }
        self.changed.notify_all();
        let _ = self.waker.try_send(());
    }

    /// The leaders for which the caller has to start a thread.
    pub fn enlist_leaders(&self) -> Vec<Address> {
        let State { entries, served, .. } = &mut *self.state();
        let leaders = entries.values().filter_map(|it| Some(it.route()?.leader.clone()));
        leaders.filter(|leader| served.insert(leader.clone())).collect()
    }
}

/// For a leader's thread.
impl Board {
    /// Waits until some of its partitions have room. Gives those, and how long their fetch may wait
    /// for records. With none, it leads nothing any more, and its thread has to end.
    pub fn await_fetch(&self, leader: &Address) -> Option<(Vec<Wanted>, Duration)> {
        let mut state = self.state();
        loop {
            let led = state.entries.iter().filter_map(|(slot, it)| Some((*slot, it, it.route()?)));
            let (full, mut open): (Vec<_>, Vec<_>) = led
                .filter(|(.., route)| route.leader == *leader)
                .partition(|(_, entry, _)| entry.is_full(&self.options));
            if !open.is_empty() {
                // Only the first partition with records is sure to get some, so they take turns.
                open.sort_by_key(|(_, entry, _)| entry.filled_at);
                // A queue that is being read soon has room, and must not wait behind quiet ones.
                let unread_for = full.iter().map(|(_, entry, _)| entry.collected_at.elapsed());
                let wait = unread_for.fold(self.options.fetch_wait, Ord::min);
                let wanted = open.into_iter().map(|(slot, Entry { id, cursor, .. }, route)| {
                    Wanted { slot, id: id.clone(), route: route.clone(), cursor: *cursor }
                });
                return Some((wanted.collect(), wait));
            } else if full.is_empty() {
                state.served.remove(leader);
                return None;
            }
            state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// Takes in the outcome of a fetch, unless its partition has had another route or fetch since.
    pub fn settle(&self, wanted: &Wanted, outcome: Result<Outcome, &anyhow::Error>) {
        let mut state = self.state();
        let is_current =
            |it: &&mut Entry| it.route() == Some(&wanted.route) && it.cursor == wanted.cursor;
        let Some(entry) = state.entries.get_mut(&wanted.slot).filter(is_current) else { return };
        match outcome {
            Ok(Outcome::Brought(haul)) => entry.advance(haul),
            Ok(Outcome::Throttled) => {
                entry.note("the broker throttles this client, by its quota".into())
            }
            Ok(Outcome::Lost { .. }) if self.options.is_strict => entry.halt(Item::Gone),
            Ok(Outcome::Lost { cause, instead }) => {
                let (id, offset) = (&entry.id, entry.cursor.offset);
                log::warn!("{id} is read from offset {instead}, and not {offset}: {cause}");
                entry.advance(Haul::empty(Cursor::at(instead)));
            }
            Err(error) => {
                entry.fail(error);
                self.changed.notify_all();
            }
        }
        if !entry.ready.is_empty() {
            let _ = self.waker.try_send(());
        }
    }
}

impl Entry {
    fn route(&self) -> Option<&Route> {
        if let Standing::Routed(route) = &self.standing { Some(route) } else { None }
    }

    fn follow(&mut self, route: Route) -> Result<()> {
        // With -1, the broker keeps no epochs.
        ensure!(route.epoch >= self.leader_epoch || route.epoch < 0, "a former leader is named");
        (self.leader_epoch, self.standing) = (route.epoch, Standing::Routed(route));
        Ok(())
    }

    /// The source holds as much again, of what it has collected.
    fn is_full(&self, options: &Options) -> bool {
        self.ready_bytes >= options.queue_bytes / 2
    }

    fn advance(&mut self, Haul { batches, bytes, next }: Haul) {
        if next.offset != self.cursor.offset {
            self.ready_bytes += bytes + (batches.len() + 1) * size_of::<Item>();
            self.ready.extend(batches.into_iter().map(Item::Batch));
            self.ready.push_back(Item::Reached(next.offset));
            self.filled_at = Instant::now();
        }
        self.cursor = next;
    }

    fn fail(&mut self, error: &anyhow::Error) {
        let cause = format!("{error:#}");
        if error.is::<Declined>() {
            return self.halt(Item::Declined(cause));
        }
        self.note(cause);
        self.standing = Standing::Failed;
    }

    /// Only the latest cause is kept, however long the source does not look.
    fn note(&mut self, cause: String) {
        self.ready.pop_back_if(|last| matches!(last, Item::Failed(_)));
        self.ready.push_back(Item::Failed(cause));
    }

    fn halt(&mut self, why: Item) {
        self.ready.push_back(why);
        self.standing = Standing::Halted;
    }
}
