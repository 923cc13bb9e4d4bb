//! A simulated process's second thread, which works on the store while the task goes on.

use anyhow::Result;

use super::world::{sleep, world};
use crate::checkpoint::{Job, JobEnd, Runner};

/// By the numbers that the world gives them.
#[derive(Clone, Copy)]
pub struct Helper {
    pub task: usize,
    pub own: usize,
}

impl Helper {
    /// Runs until its process is killed.
    pub fn serve(self) -> Result<()> {
        loop {
            match world(|world| world.processes[self.own].work.pop_front()) {
                Some((work, end)) => end(work()),
                None => sleep(i64::MAX, true),
            }
        }
    }
}

impl Runner for Helper {
    fn spawn(&self, work: Job, end: JobEnd) -> Result<()> {
        world(|world| {
            world.processes[self.own].work.push_back((work, end));
            world.wake(self.own);
        });
        Ok(())
    }

    fn wake(&self) {
        world(|world| world.wake(self.task));
    }

    fn wait(&self) {
        sleep(i64::MAX, true);
    }
}
