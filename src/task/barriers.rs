//! Aligns a bolt's barriers: what a link sends after one waits until every link has sent it.
//!
//! Spouts send a barrier at one instant, so that wait is short. Where it would not be, the bolt
//! declines the checkpoint, and the spouts take another.

use std::collections::VecDeque;

use super::message::{Barrier, Body, Mark, Message};
use super::{Peer, TupleId};

/// A sender whose rows wait here may hold up the very marks that would show a barrier to be lost.
/// So its requests for credit count against the checkpoint. Each checkpoint that they end doubles
/// this, so that a slow application gets one in the end.
const REPEATS_BORNE: u32 = 3;

pub type Queued = (Peer, TupleId, Message);

struct Link {
    /// As of its last mark.
    barrier: u64,
    instant: i64,
    /// Its sender's flow control bounds this, since nothing here is acked or credited.
    queue: VecDeque<Queued>,
    repeats: u32,
}

pub struct Barriers {
    links: Vec<Link>,
    /// The last that the bolt has stored its part of, or declined.
    passed: Barrier,
    /// Some links have sent it.
    awaited: Option<Barrier>,
    queued: usize,
    /// Queues are emptied in turns, so that no link's time runs ahead.
    turn: usize,
    repeats_borne: u32,
}

impl Barriers {
    pub fn new(links: usize) -> Barriers {
        let link = |_| Link { barrier: 0, instant: i64::MIN, queue: VecDeque::new(), repeats: 0 };
        Barriers {
            links: (0..links).map(link).collect(),
            passed: Barrier::NONE,
            awaited: None,
            queued: 0,
            turn: 0,
            repeats_borne: REPEATS_BORNE,
        }
    }

    /// For a new generation. What is queued still has to be answered.
    pub fn reset(&mut self) {
        self.links.iter_mut().for_each(|link| (link.barrier, link.instant) = (0, i64::MIN));
        (self.passed, self.awaited, self.repeats_borne) = (Barrier::NONE, None, REPEATS_BORNE);
    }

    pub fn passed(&self) -> Barrier {
        self.passed
    }

    /// Whether the link has sent a barrier that others have yet to.
    pub fn holds(&self, link: usize) -> bool {
        self.awaited.is_some_and(|awaited| self.links[link].barrier == awaited.number)
    }

    /// Keeps a message of a link that is held. Gives the number of a checkpoint to decline.
    pub fn queue(&mut self, link: usize, queued: Queued) -> Option<u64> {
        let link = &mut self.links[link];
        link.repeats += u32::from(queued.2.body == Body::Repeat);
        link.queue.push_back(queued);
        self.queued += 1;
        if link.repeats < self.repeats_borne {
            return None;
        }
        self.repeats_borne = self.repeats_borne.saturating_mul(2);
        self.decline()
    }

    /// The next queued message that need wait no more. None has to once the generation `is_lost`.
    pub fn release(&mut self, is_lost: bool) -> Option<(usize, Queued)> {
        if self.queued == 0 {
            return None;
        }
        let is_free =
            |link: &usize| !self.links[*link].queue.is_empty() && (is_lost || !self.holds(*link));
        let link = (self.turn..self.links.len()).chain(0..self.turn).find(is_free)?;
        (self.turn, self.queued) = (link + 1, self.queued - 1);
        Some((link, self.links[link].queue.pop_front()?))
    }

    /// Gives the number of a checkpoint to decline.
    pub fn on_mark(&mut self, link: usize, mark: &Mark) -> Option<u64> {
        let (link, sent) = (&mut self.links[link], mark.barrier);
        (link.barrier, link.instant, link.repeats) = (sent.number, mark.instant, 0);
        // A higher number shows that the spouts have given the lower one up.
        if sent.number > self.awaited.unwrap_or(self.passed).number {
            self.awaited = Some(sent);
        }
        let awaited = self.awaited.as_mut()?;
        if sent.number == awaited.number {
            awaited.instant = awaited.instant.min(sent.instant);
        }
        let is_late =
            |link: &Link| link.barrier < awaited.number && link.instant >= awaited.instant;
        let is_declined = sent.declined && sent.number == awaited.number;
        if is_declined || self.links.iter().any(is_late) { self.decline() } else { None }
    }

    fn decline(&mut self) -> Option<u64> {
        self.passed = Barrier { declined: true, ..self.awaited.take()? };
        Some(self.passed.number)
    }

    /// Passes the barrier if every link has sent it, and gives its number.
    pub fn take_aligned(&mut self) -> Option<u64> {
        let is_aligned = (0..self.links.len()).all(|link| self.holds(link));
        self.passed = self.awaited.take_if(|_| is_aligned)?;
        self.repeats_borne = REPEATS_BORNE;
        Some(self.passed.number)
    }
}
