//! A bolt's incoming links: their gaps, the marks that it holds, and the time that they agree on.

use anyhow::{Context, Result};

use super::message::{Activity, Batch, EventTime, Mark, Message};
use super::{Peer, Task, loading, task_name};
use crate::operator::Time;

pub struct Link {
    pub name: String,
    /// A spout's flow is bounded by acks, and a bolt's by credit.
    pub needs_credit: bool,
    /// It brings a table that is joined by processing time, whose event time means nothing here.
    pub is_timeless: bool,
    /// The cost of the batches that were consumed since credit was last given.
    pub owed: usize,
    number: Option<u64>,
    /// A message was missed.
    pub gap: bool,
    /// It has sent an opening mark in this generation.
    pub opened: bool,
    /// Its latest mark in this round.
    pub held: Option<Mark>,
    clock: i64,
    event_time: EventTime,
    ended: bool,
    caught_up: bool,
}

impl Link {
    pub fn count(&mut self, message: &Message) {
        let before = message.number.wrapping_sub(message.body.is_numbered().into());
        self.gap |= self.number.replace(message.number) != Some(before);
    }

    pub fn before_batch(&mut self, batch: &Batch) {
        (self.clock, self.ended) = (batch.floor, false);
        // While it was idle it gave the greatest of its watermarks, which its rows may be below.
        if self.event_time.idle_since.is_some() {
            self.event_time = EventTime::UNKNOWN;
        }
    }

    pub fn after_batch(&mut self, batch: &Batch) {
        self.event_time.watermark = batch.watermark;
    }

    /// In the place of a mark, from a sender in the same task.
    pub fn on_time(&mut self, clock: i64, event_time: EventTime) {
        (self.clock, self.event_time) = (clock, event_time);
    }

    pub fn on_mark(&mut self, mark: &Mark) {
        self.held = Some(*mark);
        self.ended = mark.activity == Activity::Ended;
        self.caught_up = mark.caught_up;
        if mark.activity != Activity::Opening {
            (self.clock, self.event_time) = (mark.clock, mark.event_time);
        }
    }
}

pub struct Upstream {
    pub links: Vec<Link>,
    /// Where each edge's links start.
    starts: Vec<usize>,
    pub time: Time,
    /// While all links are idle: the greatest of their watermarks, and when that began to gain.
    idle: Option<(i64, i64)>,
}

impl Upstream {
    pub fn new(task: Task) -> Result<Upstream> {
        let (mut links, mut starts) = (Vec::new(), vec![0]);
        for (number, edge) in task.component.inputs.iter().enumerate() {
            let sender = task.descriptor.component(&edge.from).context("an edge has no sender")?;
            links.extend((0..sender.parallelism).map(|index| Link {
                name: task_name(&sender.id, index),
                needs_credit: !sender.is_source(),
                is_timeless: loading::brings_only_a_table(task.component, number),
                owed: 0,
                number: None,
                gap: false,
                opened: false,
                held: None,
                clock: i64::MIN,
                event_time: EventTime::UNKNOWN,
                ended: false,
                caught_up: false,
            }));
            starts.push(links.len());
        }
        Ok(Upstream { links, starts, time: Time::DAWN, idle: None })
    }

    pub fn index_of(&self, peer: Peer) -> Result<usize> {
        let links = self.starts.get(peer.edge..peer.edge + 2);
        let index = links.and_then(|links| (links[0]..links[1]).nth(peer.task));
        index.context("a message came from a task that is no input")
    }

    /// Forgets all but the links' numbers, for a new generation.
    pub fn reset(&mut self) {
        for link in &mut self.links {
            (link.opened, link.held, link.ended, link.caught_up) = (false, None, false, false);
            (link.clock, link.event_time) = (i64::MIN, EventTime::UNKNOWN);
        }
        (self.time, self.idle) = (Time::DAWN, None);
    }

    /// Nothing more counts until the sources have gone back.
    pub fn lose_all(&mut self) {
        self.links.iter_mut().for_each(|link| link.gap = true);
    }

    pub fn has_ended(&self) -> bool {
        self.links.iter().all(|link| link.ended)
    }

    /// Whether all the senders on an incoming edge have caught up.
    pub fn has_caught_up(&self, edge: usize) -> bool {
        let links = self.starts.get(edge..edge + 2).map_or(0..0, |it| it[0]..it[1]);
        self.links[links].iter().all(|link| link.caught_up)
    }

    fn live(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().filter(|link| !link.ended)
    }

    /// The link that holds the watermark back.
    pub fn slowest(&self) -> Option<&Link> {
        let active =
            self.live().filter(|link| !link.is_timeless && link.event_time.idle_since.is_none());
        active.min_by_key(|link| link.event_time.watermark)
    }

    /// Moves `time` on to what the links now allow. Those that have ended have no say. While
    /// a table is loading, rows of any event time may be waiting for it.
    pub fn settle(&mut self, is_loading: bool) {
        let Some(clock) = self.live().map(|link| link.clock).min() else { return };
        let (before, clock) = (self.time.processing_time, self.time.processing_time.max(clock));
        let watermark = if is_loading {
            i64::MIN
        } else if let Some(slowest) = self.slowest() {
            let watermark = slowest.event_time.watermark;
            self.idle = None;
            watermark
        } else {
            let timed = || self.links.iter().filter(|link| !link.is_timeless);
            let greatest = timed().map(|link| link.event_time.watermark).max();
            let greatest = greatest.unwrap_or(i64::MIN);
            // A link may have been idle for ages, or for ever, beside one that ended just now.
            let last_active = if before == i64::MIN { clock } else { before };
            let earliest = self.idle.map_or(last_active, |(_, since)| since);
            let since = timed()
                .filter(|link| !link.ended)
                .filter_map(|link| link.event_time.idle_since)
                .max();
            let since = since.map_or(earliest, |since| since.max(earliest));
            self.idle = Some((greatest, since));
            let gained = if greatest == i64::MIN { 0 } else { clock.saturating_sub(since).max(0) };
            greatest.saturating_add(gained)
        };
        self.time = Time { processing_time: clock, watermark: self.time.watermark.max(watermark) };
    }

    /// What to tell the tasks downstream. An operator that the watermark can still make emit is
    /// not idle, or its results would come late.
    pub fn event_time(&self, awaits_watermark: bool, lag: i64) -> EventTime {
        let (watermark, idle_since) = match self.idle.filter(|_| !awaits_watermark) {
            Some((greatest, since)) => (greatest, Some(since)),
            None => (self.time.watermark, None),
        };
        EventTime { watermark: watermark.saturating_sub(lag), idle_since }
    }

    /// Once there is a mark from every link, takes them all. One that `stays` counts for the next
    /// round too.
    pub fn take_round(&mut self, stays: impl Fn(usize) -> bool) -> Option<Vec<Mark>> {
        let is_whole = self.links.iter().all(|link| link.held.is_some());
        let take = |(at, link): (usize, &mut Link)| match stays(at) {
            true => link.held,
            false => link.held.take(),
        };
        is_whole.then(|| self.links.iter_mut().enumerate().filter_map(take).collect())
    }
}
