//! A spout in Storm's lockstep: each command is answered with any emits, and then a `sync`.

use std::io::BufRead;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::input::{Frames, SpoutCommand};
use super::output::{Output, Reply};
use super::report::Reporter;
use super::streams::{self, Streams};
use crate::engine::host::{self, Hosted};
use crate::task::message::{Body, Message};
use crate::task::{Peer, Spout, SpoutPort};

/// No spout gives a message this id.
const ECHO_ID: u64 = u64::MAX;

/// No answer can come while the spout waits, so it waits only this long if one is due.
const ANSWER_WAIT: Duration = Duration::from_millis(1);

struct Port<'a> {
    streams: &'a Streams,
    reply: Reply,
}

impl SpoutPort for Port<'_> {
    fn send(&mut self, to: Peer, id: u64, message: Message) -> Result<()> {
        self.reply.emit(self.streams.receiver(to), Some(id), &[], &message);
        Ok(())
    }
}

pub fn run(
    hosted: &Hosted,
    streams: &Streams,
    mut frames: Frames<impl BufRead>,
    output: &Output,
) -> Result<()> {
    let (mut spout, mut metrics) = (hosted.spout()?, Reporter::new(hosted.control.clone()));
    let mut port = Port { streams, reply: Reply::default() };
    let (mut marks_acked, mut acked_at) = (0, Instant::now());
    while let Some(frame) = frames.next()? {
        let command = SpoutCommand::read(frame)?;
        match command {
            SpoutCommand::Next => {}
            SpoutCommand::Answer { id, ok } => spout.on_answer(id, ok, host::now())?,
            SpoutCommand::Activate => spout.set_stopped(false),
            SpoutCommand::Deactivate => spout.set_stopped(true),
        }
        let due = spout.poll(host::now(), &mut port)?;
        // The shim has Storm 2 ask again at once, so that a row goes out the moment that it comes.
        if command == SpoutCommand::Next && port.reply.is_empty() {
            let wait = if spout.awaits_answers() { ANSWER_WAIT } else { host::until(due) };
            _ = hosted.wake.recv_timeout(wait.max(ANSWER_WAIT));
            spout.poll(host::now(), &mut port)?;
        }
        // Storm gives a deactivated spout nothing but answers, so it keeps a tuple on its way.
        let needs_answer = |spout: &Spout, port: &Port| {
            spout.is_winding_down() && port.reply.is_empty() && !spout.awaits_answers()
        };
        if needs_answer(&spout, &port) {
            _ = hosted.wake.recv_timeout(host::until(due));
            spout.poll(host::now(), &mut port)?;
        }
        if needs_answer(&spout, &port) {
            let echo = Message { number: 0, body: Body::Repeat };
            port.reply.emit(streams::ECHO, Some(ECHO_ID), &[], &echo);
        }
        // A pause is no stall.
        if spout.marks_acked() > marks_acked || command == SpoutCommand::Activate {
            (marks_acked, acked_at) = (spout.marks_acked(), Instant::now());
        }
        // An ack says nothing of the rows that a blocked reader holds.
        let passed_at = hosted.pulse.last().map_or(acked_at, |pulse| pulse.min(acked_at));
        metrics.send_if_due(Some(passed_at), output)?;
        output.send(port.reply.sync())?;
    }
    Ok(())
}
