//! A simulated process's way in and out.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use super::faults::Sabotage;
use super::world::{Mail, sleep, world};
use crate::engine::direct::acker::{Received, Roots};
use crate::engine::direct::network::Links;
use crate::engine::host::Inbox;
use crate::task::message::{Barrier, Body, Message};
use crate::task::{BoltPort, Peer, Spout, SpoutPort, Task, TupleId};

pub struct Port {
    links: Links,
    process: usize,
    received: Received,
    /// For `Sabotage::HideGaps`.
    counts: HashMap<Peer, u64>,
    /// The last on each link, for the sabotages of alignment.
    barriers: HashMap<Peer, Barrier>,
    /// When each batch that is not answered arrived.
    arrivals: HashMap<TupleId, i64>,
}

fn now() -> i64 {
    world(|world| world.now)
}

impl Port {
    pub fn new(task: Task, process: usize) -> Result<Port> {
        Ok(Port {
            links: Links::new(task)?,
            process,
            received: Received::default(),
            counts: HashMap::new(),
            barriers: HashMap::new(),
            arrivals: HashMap::new(),
        })
    }

    pub fn drive(&mut self, mut spout: Spout) -> Result<()> {
        world(|world| world.processes[self.process].is_spout = true);
        loop {
            let due = spout.poll(now(), self)?;
            if world(|world| world.processes[self.process].answers.is_empty()) {
                sleep(due.max(now() + 1), true);
            }
            while let Some((id, ok)) =
                world(|world| world.processes[self.process].answers.pop_front())
            {
                spout.on_answer(id, ok, now())?;
            }
        }
    }

    /// Changes a message that has arrived, if a sabotage calls for that. False if it is dropped.
    fn tamper(&mut self, from: Peer, message: &mut Message) -> bool {
        match (world(|world| world.sabotage), &mut message.body) {
            (Some(Sabotage::HideGaps), body) => {
                let count = self.counts.get(&from).map(|it| it + u64::from(body.is_numbered()));
                message.number = count.unwrap_or(message.number);
                self.counts.insert(from, message.number);
            }
            (Some(Sabotage::SkipAlignment), Body::Mark(mark)) => {
                let before = self.barriers.insert(from, mark.barrier);
                mark.barrier =
                    before.filter(|it| it.number < mark.barrier.number).unwrap_or(mark.barrier);
                mark.instant = i64::MIN;
            }
            (Some(Sabotage::AwaitLostBarrier), Body::Mark(mark)) => {
                self.barriers.insert(from, mark.barrier);
            }
            (Some(Sabotage::AwaitLostBarrier), Body::Repeat) => {
                let own = self.barriers.get(&from).map_or(0, |it| it.number);
                return self.barriers.values().all(|other| other.number >= own);
            }
            (Some(Sabotage::AwaitLateSpouts), Body::Mark(mark)) => mark.instant = i64::MIN,
            (Some(Sabotage::ClaimUnchanged), body @ Body::Unchanged) => *body = Body::Stored(0),
            _ => {}
        }
        true
    }

    fn post(&self, to: Peer, message: Message, roots: Roots) {
        let (task, from) = self.links.down(to);
        world(|world| {
            if message.body != Body::Repeat || world.sabotage != Some(Sabotage::DropRepeats) {
                world.post(task, Mail::Message(from, message, roots));
            }
        });
    }
}

impl SpoutPort for Port {
    fn send(&mut self, to: Peer, id: u64, message: Message) -> Result<()> {
        let spout = self.process;
        self.post(
            to,
            message,
            Roots::new(move |ok| world(|world| world.post_to(spout, Mail::Answer(id, ok)))),
        );
        Ok(())
    }
}

impl BoltPort for Port {
    fn send(&mut self, to: Peer, message: Message, anchors: &[TupleId]) -> Result<()> {
        let roots = self.received.anchor(anchors)?;
        self.post(to, message, roots);
        Ok(())
    }

    fn give_credit(&mut self, to: Peer, number: u64) -> Result<()> {
        let (task, from) = self.links.up(to);
        world(|world| world.post(task, Mail::Credit(from, number)));
        Ok(())
    }

    fn take_credit(&mut self, wait: Duration) -> Result<Option<(Peer, u64)>> {
        let deadline = now() + wait.as_millis() as i64;
        loop {
            let credit = world(|world| world.processes[self.process].credits.pop_front());
            if credit.is_some() || now() >= deadline {
                return Ok(credit);
            }
            sleep(deadline, true);
        }
    }

    fn answer(&mut self, id: TupleId, ok: bool) -> Result<()> {
        if let Some(arrival) = self.arrivals.remove(&id) {
            world(|world| world.longest_wait = world.longest_wait.max(world.now - arrival));
        }
        self.received.take(id).map(|roots| roots.answer(ok))
    }
}

impl Inbox for Port {
    fn receive(&mut self, wait: bool) -> Result<Option<(Peer, TupleId, Message)>> {
        loop {
            match world(|world| world.processes[self.process].messages.pop_front()) {
                None if wait => sleep(i64::MAX, true),
                None => return Ok(None),
                Some((from, mut message, roots, arrival)) => {
                    if !self.tamper(from, &mut message) {
                        continue;
                    }
                    let id = self.received.add(roots);
                    if matches!(message.body, Body::Batch(_)) {
                        self.arrivals.insert(id, arrival);
                    }
                    return Ok(Some((from, id, message)));
                }
            }
        }
    }
}
