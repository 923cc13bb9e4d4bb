//! A bolt's outgoing links: numbers its messages, and waits for credit.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use anyhow::Result;

use super::message::{Batch, Body, Message};
use super::{Outlets, Peer, Task, TupleId};
use crate::connector::Reject;
use crate::value::{Block, Value};

const REPEAT_PERIOD: Duration = Duration::from_secs(1);

pub trait BoltPort {
    /// Sends a message downstream. None of `anchors` counts as acked until it is.
    fn send(&mut self, to: Peer, message: Message, anchors: &[TupleId]) -> Result<()>;

    /// Tells the sender of an input that all up to `number` is consumed.
    fn give_credit(&mut self, to: Peer, number: u64) -> Result<()>;

    /// Credit from a receiver, if any comes within `wait`.
    fn take_credit(&mut self, wait: Duration) -> Result<Option<(Peer, u64)>>;

    /// Acks or fails a message.
    fn answer(&mut self, id: TupleId, ok: bool) -> Result<()>;
}

#[derive(Default)]
struct Link {
    number: u64,
    /// The number and cost of each batch that no credit has come for.
    unpaid: VecDeque<(u64, usize)>,
    bytes: usize,
}

pub struct Downstream {
    pub outlets: Outlets,
    receivers: Vec<Peer>,
    links: HashMap<Peer, Link>,
    link_bytes: usize,
    /// Of the rows in the outlets.
    stamp: i64,
    floor: i64,
    /// The watermark as it was when the outlets were last empty.
    watermark: i64,
}

impl Downstream {
    pub fn new(task: Task, outlets: Outlets) -> Downstream {
        let receivers = task.receivers();
        let link = || Link { number: task.first_link_number(), ..Link::default() };
        let links = receivers.iter().map(|peer| (*peer, link())).collect();
        let dawn = i64::MIN;
        Downstream {
            outlets,
            receivers,
            links,
            link_bytes: task.link_bytes(),
            stamp: dawn,
            floor: dawn,
            watermark: dawn,
        }
    }

    /// `clock` is the bolt's: once its rows' stamps have reached it, they stay at or above it.
    #[inline]
    pub fn row(
        &mut self,
        row: &[Value],
        stamp: i64,
        clock: i64,
        port: &mut dyn BoltPort,
    ) -> Result<()> {
        self.set_stamp(stamp, clock, port)?;
        self.outlets.rows(Block::of_row(row))?;
        if self.outlets.full.is_empty() { Ok(()) } else { self.send_full(self.watermark, port) }
    }

    pub fn reject(&mut self, reject: &Reject, clock: i64, port: &mut dyn BoltPort) -> Result<()> {
        self.set_stamp(self.stamp.max(clock), clock, port)?;
        self.outlets.reject(reject)?;
        self.send_full(self.watermark, port)
    }

    #[inline]
    fn set_stamp(&mut self, stamp: i64, clock: i64, port: &mut dyn BoltPort) -> Result<()> {
        let stamp = stamp.max(self.floor);
        if stamp != self.stamp {
            self.flush(self.watermark, port)?;
            (self.stamp, self.floor) = (stamp, self.floor.max(stamp.min(clock)));
        }
        Ok(())
    }

    /// Sends every row that is held. `watermark` holds after them.
    pub fn flush(&mut self, watermark: i64, port: &mut dyn BoltPort) -> Result<()> {
        self.outlets.drain();
        self.send_full(watermark, port)?;
        self.watermark = watermark;
        Ok(())
    }

    /// Drops the rows that are held, and what it has said of time.
    pub fn reset(&mut self) {
        self.outlets.clear();
        (self.stamp, self.floor, self.watermark) = (i64::MIN, i64::MIN, i64::MIN);
    }

    /// Each link's last batch carries `watermark`.
    fn send_full(&mut self, watermark: i64, port: &mut dyn BoltPort) -> Result<()> {
        let full = std::mem::take(&mut self.outlets.full);
        for (peer, rows, is_last) in super::outlets::with_last(full) {
            let watermark = if is_last { watermark } else { self.watermark };
            let batch = Batch { stamp: self.stamp, floor: self.floor, watermark, rows };
            self.wait_for_room(peer, port)?;
            let link = self.links.entry(peer).or_default();
            link.number += 1;
            link.bytes += batch.cost();
            link.unpaid.push_back((link.number, batch.cost()));
            port.send(peer, Message { number: link.number, body: Body::Batch(batch) }, &[])?;
        }
        Ok(())
    }

    /// Marks and probes need no credit.
    pub fn send_to_all(
        &mut self,
        body: Body,
        anchors: &[TupleId],
        port: &mut dyn BoltPort,
    ) -> Result<()> {
        for peer in &self.receivers {
            let link = self.links.entry(*peer).or_default();
            link.number += u64::from(body.is_numbered());
            port.send(*peer, Message { number: link.number, body: body.clone() }, anchors)?;
        }
        Ok(())
    }

    fn wait_for_room(&mut self, peer: Peer, port: &mut dyn BoltPort) -> Result<()> {
        let mut waited = Duration::ZERO;
        loop {
            let link = self.links.entry(peer).or_default();
            let (is_full, number) = (link.bytes >= self.link_bytes, link.number);
            // Ever rarer, so that few repeats pile up behind a stalled task.
            let wait = if is_full { REPEAT_PERIOD.max(waited / 10) } else { Duration::ZERO };
            match port.take_credit(wait)? {
                Some((from, number)) => self.on_credit(from, number),
                None if is_full => {
                    waited += wait;
                    port.send(peer, Message { number, body: Body::Repeat }, &[])?;
                }
                None => return Ok(()),
            }
        }
    }

    fn on_credit(&mut self, from: Peer, number: u64) {
        // A number that was never used is meant for the process that this one replaced.
        let Some(link) = self.links.get_mut(&from).filter(|link| number <= link.number) else {
            return;
        };
        while let Some((_, cost)) = link.unpaid.pop_front_if(|(sent, _)| *sent <= number) {
            link.bytes -= cost;
        }
    }
}
