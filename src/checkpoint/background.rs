//! A task's work on the store, off the task's thread, in the order in which it was asked for.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};

/// With so much queued, work that can wait does.
const BEHIND_BYTES: usize = 24 << 20;
/// With so much, the task waits for the store.
const MOST_BYTES: usize = 64 << 20;

pub type Job = Box<dyn FnOnce() -> Result<()> + Send>;
pub type JobEnd = Box<dyn FnOnce(Result<()>) + Send>;

/// What an engine gives a task for its background: a thread, or a simulation of one.
pub trait Runner: Send + Sync {
    /// Does `work` beside the task, and gives its outcome to `end`.
    fn spawn(&self, work: Job, end: JobEnd) -> Result<()>;

    /// Has the task look at what its background has done.
    fn wake(&self);

    /// On the task's thread: returns at a `wake`, if not sooner.
    fn wait(&self);
}

/// The default has no runner, and does each job at once.
#[derive(Clone, Default)]
pub struct Background {
    runner: Option<Arc<dyn Runner>>,
    queue: Arc<Mutex<Queue>>,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<(usize, Job)>,
    /// Theirs, and those of the job that is under way.
    bytes: usize,
    is_running: bool,
    has_failed: bool,
    /// Until the task has heard of it.
    failure: Option<anyhow::Error>,
}

impl Background {
    pub fn on(runner: Arc<dyn Runner>) -> Background {
        Background { runner: Some(runner), queue: Arc::default() }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs a job after all earlier ones, unless one of those has failed. `bytes` is what it holds.
    pub fn run(
        &self,
        bytes: usize,
        job: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let Some(runner) = &self.runner else { return job() };
        self.check()?;
        while bytes > 0 && self.queue().bytes >= MOST_BYTES {
            runner.wait();
            self.check()?;
        }
        let mut queue = self.queue();
        queue.jobs.push_back((bytes, Box::new(job)));
        queue.bytes += bytes;
        if std::mem::replace(&mut queue.is_running, true) {
            return Ok(());
        }
        drop(queue);
        let (working, ending) = (self.clone(), self.clone());
        runner.spawn(Box::new(move || working.work()), Box::new(move |it| ending.end(it)))
    }

    /// Whether so much is queued that work which can wait should.
    pub fn is_behind(&self) -> bool {
        self.queue().bytes >= BEHIND_BYTES
    }

    /// Fails if a job has.
    pub fn check(&self) -> Result<()> {
        let mut queue = self.queue();
        match queue.has_failed {
            true => Err(queue.failure.take().unwrap_or_else(|| anyhow!("the store has failed"))),
            false => Ok(()),
        }
    }

    /// Drops the jobs that have not begun.
    pub fn discard(&self) {
        let mut queue = self.queue();
        let jobs = std::mem::take(&mut queue.jobs);
        queue.bytes -= jobs.iter().map(|(bytes, _)| bytes).sum::<usize>();
    }

    fn work(&self) -> Result<()> {
        while let Some((bytes, job)) = self.next_job() {
            job()?;
            self.queue().bytes -= bytes;
            self.wake();
        }
        Ok(())
    }

    fn next_job(&self) -> Option<(usize, Job)> {
        let mut queue = self.queue();
        let next = queue.jobs.pop_front();
        queue.is_running = next.is_some();
        next
    }

    /// After a failure it stays `is_running`, so no later job starts.
    fn end(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            let mut queue = self.queue();
            (queue.has_failed, queue.failure) = (true, Some(error));
            drop(queue);
            self.wake();
        }
    }

    fn wake(&self) {
        self.runner.iter().for_each(|runner| runner.wake());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Works only while the task waits.
    #[derive(Default)]
    struct Lazy(Mutex<Option<(Job, JobEnd)>>);

    impl Runner for Lazy {
        fn spawn(&self, work: Job, end: JobEnd) -> Result<()> {
            assert!(self.0.lock().unwrap().replace((work, end)).is_none());
            Ok(())
        }

        fn wake(&self) {}

        fn wait(&self) {
            let (work, end) = self.0.lock().unwrap().take().expect("there is nothing to wait for");
            end(work());
        }
    }

    #[test]
    fn jobs_keep_their_order_and_their_bound_and_stop_at_a_failure() {
        let (runner, done) = (Arc::new(Lazy::default()), Arc::new(Mutex::new(Vec::new())));
        let background = Background::on(runner.clone());
        let run = |number: u32| {
            let done = done.clone();
            background.run(MOST_BYTES / 2, move || {
                anyhow::ensure!(number != 3, "it is full");
                done.lock().unwrap().push(number);
                Ok(())
            })
        };
        run(1).and_then(|()| run(2)).unwrap();
        assert!(background.is_behind() && done.lock().unwrap().is_empty());
        run(3).and_then(|()| run(4)).unwrap();
        assert_eq!(run(5).unwrap_err().to_string(), "it is full");
        assert!(background.check().is_err());
        assert_eq!(*done.lock().unwrap(), [1, 2]);
    }
}
