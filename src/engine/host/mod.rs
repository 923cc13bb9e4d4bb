//! What both engines do around a task: open its connectors, read its source ahead on a thread,
//! and keep it in touch with the command that runs it.

mod change_feed;
mod contact;
mod input;
mod memory;
mod open;
mod reader;
mod runner;
mod scripted;
mod scripted_source;
mod socket;

use std::io::{ErrorKind, Write};
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow};

pub use contact::{Answer, Command, Control, Event, Mode, Record, Request, Running, Step, TaskId};
pub use open::{Application, Hosted};
pub use scripted::shown_encoder;
pub use socket::{Hub, Spoke};

use crate::task::message::Message;
use crate::task::{Bolt, BoltPort, Peer, TupleId};

/// Enough for the deepest expression that compiles.
pub const STACK_BYTES: usize = 16 << 20;

/// The wall clock, in milliseconds since the epoch.
pub fn now() -> i64 {
    let since_epoch = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH);
    since_epoch.map_or(0, |time| time.as_millis() as i64)
}

/// How long it is until a time on the wall clock.
pub fn until(time: i64) -> Duration {
    Duration::from_millis(time.saturating_sub(now()).max(0) as u64)
}

/// Runs `work` on a thread, and then gives its outcome to `end`. A panic is an error there.
pub fn spawn(
    name: String,
    work: impl FnOnce() -> Result<()> + Send + 'static,
    end: impl FnOnce(Result<()>) + Send + 'static,
) -> Result<std::thread::JoinHandle<()>> {
    let run = || {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        end(outcome.unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
            Err(anyhow!("stormcql has a bug, and panicked: {text}"))
        }));
    };
    Ok(std::thread::Builder::new().name(name).stack_size(STACK_BYTES).spawn(run)?)
}

/// A bolt's port, with the way in.
pub trait Inbox: BoltPort {
    /// The next message. None if there is none yet or, with `wait`, once the engine is stopping.
    fn receive(&mut self, wait: bool) -> Result<Option<(Peer, TupleId, Message)>>;
}

/// Gives a bolt its messages until the engine stops.
pub fn drive_bolt(mut bolt: Bolt, port: &mut impl Inbox) -> Result<()> {
    loop {
        let mut next = port.receive(false)?;
        if next.is_none() {
            if bolt.on_idle(port)? {
                continue;
            }
            next = port.receive(true)?;
        }
        let Some((from, id, message)) = next else { return Ok(()) };
        bolt.on_message(from, id, message, port)?;
    }
}

/// In the command's own process: writes result rows, or gives the event that ends the run.
pub fn print(text: &[u8]) -> Result<(), Event> {
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(text).and_then(|()| stdout.flush()).map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => Event::OutputClosed,
        _ => Event::Failed(format!("cannot write to stdout: {error}")),
    })
}

/// What is logged: what `STORMCQL_LOG` says, in `env_logger`'s terms, or else `default`.
pub fn log_settings(default: &str) -> env_logger::Builder {
    env_logger::Builder::from_env(env_logger::Env::new().filter_or("STORMCQL_LOG", default))
}
