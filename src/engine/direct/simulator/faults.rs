//! What goes wrong in a simulated run.

use super::world::{Action, World};

/// What the protocol has to survive.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Some tasks die at once, as those of one Storm worker do.
    Kill,
    /// A task is started again while its old process runs on for a while.
    Zombie,
    /// All that goes one way between two tasks is dropped for a while.
    Cut,
    StoreFails,
    StoreIsSlow,
    /// Tasks store their parts in a folder that nobody else sees.
    PartsGoAstray,
}

/// A rule of the protocol that is broken on purpose, to show that the simulator notices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    /// Messages are numbered as they arrive, so that no loss shows.
    HideGaps,
    /// A blocked sender's repeats never arrive.
    DropRepeats,
    /// A sink does not publish when it is restored.
    SkipRepublish,
    /// A bolt consumes what follows a barrier before it stores its part.
    SkipAlignment,
    /// A checkpoint is completed with an older part, while the new one is on its way.
    CompleteEarly,
    /// A bolt waits for a barrier however late that is.
    AwaitLateSpouts,
    /// A bolt that waits for a barrier ignores the senders that this blocks.
    AwaitLostBarrier,
    /// The spouts are not told that a checkpoint is declined.
    HideDeclines,
    /// A sink does not publish what it prepared for a checkpoint that was declined.
    ForgetDeclinedRows,
    /// A sink says that it has nothing for a checkpoint to publish.
    ClaimUnchanged,
}

impl World {
    pub fn last_row_at(&self) -> i64 {
        self.outside.rows as i64 * self.outside.period_ms
    }

    /// Plans faults, often one while the last is being recovered from. Gives when all are over.
    pub fn plan_faults(&mut self) -> i64 {
        use Fault::*;
        self.store.is_remote = self.rng.usize(..4) == 0;
        self.jitter = [3, 20, 100][self.rng.usize(..3)];
        let mut time = self.rng.i64(0..self.last_row_at());
        for _ in 0..[1, 1, 2, 3, 4, 8, 20][self.rng.usize(..7)] {
            let of_tasks = [Kill, Kill, Zombie, Zombie, Cut, Cut, Cut, Cut];
            let fault = [&of_tasks[..], &[StoreFails, StoreIsSlow, PartsGoAstray]].concat();
            let fault = fault[self.rng.usize(..fault.len())];
            self.at(time, Action::Disturb(fault));
            let longest_pause = [30, 300, self.longest_fault / 2][self.rng.usize(..3)];
            time += self.rng.i64(0..longest_pause);
        }
        time + self.longest_fault
    }

    pub fn disturb(&mut self, fault: Fault) {
        let tasks = self.newest.len();
        let longest = [50, 400, self.longest_fault][self.rng.usize(..3)];
        let (task, until) = (self.rng.usize(..tasks), self.now + self.rng.i64(1..longest));
        let alive =
            |world: &World, task: usize| world.newest[task].filter(|n| world.processes[*n].alive);
        match fault {
            Fault::Kill => {
                let step = self.rng.usize(2..=tasks);
                let victims: Vec<_> =
                    (task..tasks).step_by(step).filter_map(|task| alive(self, task)).collect();
                victims.into_iter().for_each(|victim| self.at(self.now, Action::Kill(victim)));
            }
            Fault::Zombie => {
                if let Some(old) = alive(self, task) {
                    self.at(self.now, Action::Boot(task));
                    self.at(until, Action::Kill(old));
                }
            }
            Fault::Cut => {
                for other in (0..tasks).filter(|other| *other != task) {
                    if self.rng.bool() {
                        self.cuts.insert((task, other), until);
                    }
                }
            }
            Fault::StoreFails => self.store.fails_until = until,
            Fault::PartsGoAstray => self.store.parts_go_astray_until = until,
            Fault::StoreIsSlow => self.store.is_slow_until = until,
        }
    }
}
