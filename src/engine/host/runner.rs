//! Does a task's work on the store on a thread, which lasts for as long as there is any.

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender};

use crate::checkpoint::{Job, JobEnd, Runner};

pub struct OnThread {
    pub name: String,
    pub waker: Sender<()>,
    pub wake: Receiver<()>,
}

impl Runner for OnThread {
    fn spawn(&self, work: Job, end: JobEnd) -> Result<()> {
        super::spawn(self.name.clone(), work, end).map(drop)
    }

    fn wake(&self) {
        // One wake-up that is pending is enough.
        _ = self.waker.try_send(());
    }

    fn wait(&self) {
        _ = self.wake.recv();
    }
}
