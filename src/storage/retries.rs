//! Asking a store again until it answers.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::outage::Outage;

/// The patience of a task, which has nothing better to do than wait for its store.
pub const FOREVER: Duration = Duration::MAX;

/// Whether the store was slow or failing, so that the same request may succeed later.
pub fn is_away(error: &io::Error) -> bool {
    error.kind() == ErrorKind::TimedOut
}

pub fn away(cause: impl Display) -> io::Error {
    io::Error::new(ErrorKind::TimedOut, cause.to_string())
}

pub struct Retries {
    server: String,
    patience: Duration,
    /// Each request that is under way has taken one. One that gave up leaves its server listed.
    outages: Mutex<Vec<Outage>>,
}

pub struct Attempt<'a> {
    /// An earlier attempt may have been carried out, although it seemed to fail.
    pub is_repeat: bool,
    outage: &'a mut Outage,
}

impl Attempt<'_> {
    /// Says that a long transfer is moving, so that it is not listed as unanswered.
    pub fn progress(&mut self) {
        self.outage.attempt();
    }
}

impl Retries {
    pub fn new(server: String, patience: Duration) -> Retries {
        Retries { server, patience, outages: Mutex::default() }
    }

    /// How long one attempt waits for a silent server. It leaves time to try another NameNode.
    pub fn timeout(patience: Duration) -> Duration {
        (patience / 3).clamp(Duration::from_secs(5), Duration::from_secs(30))
    }

    fn outages(&self) -> MutexGuard<'_, Vec<Outage>> {
        self.outages.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Repeats a request for as long as its error `is_away`.
    pub fn run<T>(&self, mut request: impl FnMut(&mut Attempt) -> io::Result<T>) -> io::Result<T> {
        let mut outage = self.outages().pop().unwrap_or_else(|| Outage::new(&self.server));
        let (began, mut is_repeat) = (Instant::now(), false);
        let outcome = loop {
            outage.attempt();
            match request(&mut Attempt { is_repeat, outage: &mut outage }) {
                Err(error) if is_away(&error) => {
                    let delay = outage.failed(&error);
                    if began.elapsed() + delay > self.patience {
                        break Err(away(format_args!("{} is not available: {error}", self.server)));
                    }
                    std::thread::sleep(delay);
                    is_repeat = true;
                }
                answer => {
                    outage.over();
                    self.outages().iter_mut().for_each(Outage::set_aside);
                    break answer;
                }
            }
        };
        self.outages().push(outage);
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outage::absences;

    #[test]
    fn only_what_may_pass_is_tried_again() {
        let mut repeats = Vec::new();
        let outcome: io::Result<()> = Retries::new("a store".into(), FOREVER).run(|attempt| {
            repeats.push(attempt.is_repeat);
            Err(if repeats.len() < 3 { away("refused") } else { ErrorKind::NotFound.into() })
        });
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::NotFound);
        assert_eq!(repeats, [false, true, true]);
    }

    #[test]
    fn a_store_that_was_given_up_on_is_listed_until_it_answers() {
        let is_listed = || absences().iter().any(|it| it.server == "a lost store");
        let retries = Retries::new("a lost store".into(), Duration::ZERO);
        let error = retries.run::<()>(|_| Err(away("refused"))).unwrap_err();
        assert_eq!(error.to_string(), "a lost store is not available: refused");
        assert!(is_away(&error) && is_listed());
        retries.run(|_| Ok(())).unwrap();
        assert!(!is_listed());
    }
}
