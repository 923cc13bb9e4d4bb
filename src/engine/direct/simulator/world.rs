//! Everything outside the tasks: time, the network, and what is due to happen.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, VecDeque};

use corosensei::Yielder;

use super::connectors::Outside;
use super::faults::{Fault, Sabotage};
use super::memory_files::StoreCondition;
use crate::checkpoint::{Job, JobEnd};
use crate::engine::direct::acker::Roots;
use crate::engine::host::{Event, TaskId};
use crate::task::Peer;
use crate::task::message::Message;

const RESTART_MS: std::ops::Range<i64> = 50..1500;

thread_local! {
    static WORLD: RefCell<World> = RefCell::default();
}

/// Connectors, ports and the store reach the world through this, from inside the tasks.
pub fn world<T>(use_it: impl FnOnce(&mut World) -> T) -> T {
    WORLD.with_borrow_mut(use_it)
}

/// Suspends the running process until a time or, if it `listens`, until mail comes.
pub fn sleep(until: i64, listens: bool) {
    let yielder = world(|world| {
        let number = world.running;
        (world.processes[number].listens, world.processes[number].alarm) = (listens, until);
        if until < i64::MAX {
            world.at(until, Action::Alarm(number));
        }
        world.processes[number].yielder
    });
    // SAFETY: only a running coroutine gets here, and its yielder lives as long as it does.
    unsafe { &*yielder }.suspend(());
}

pub enum Action {
    /// Starts a process for a task.
    Boot(usize),
    Kill(usize),
    Resume(usize),
    Alarm(usize),
    Deliver(usize, Mail),
    /// The first process finds out that the second has taken over its task.
    Connect(usize, usize),
    Disturb(Fault),
}

pub enum Mail {
    Message(Peer, Message, Roots),
    Credit(Peer, u64),
    Answer(u64, bool),
}

/// A task's thread, or the helper beside it.
pub struct Process {
    pub task: usize,
    pub alive: bool,
    pub yielder: *const Yielder<(), ()>,
    /// Each with the time of its arrival.
    pub messages: VecDeque<(Peer, Message, Roots, i64)>,
    pub credits: VecDeque<(Peer, u64)>,
    pub answers: VecDeque<(u64, bool)>,
    pub work: VecDeque<(Job, JobEnd)>,
    /// It must never wait for the store.
    pub is_spout: bool,
    /// The process that it takes each task to be.
    routes: Vec<Option<usize>>,
    listens: bool,
    /// When it is to wake, if it is asleep.
    alarm: i64,
}

const AWAKE: i64 = i64::MIN;

#[derive(Default)]
pub struct World {
    pub now: i64,
    pub rng: fastrand::Rng,
    agenda: BTreeMap<(i64, u64), Action>,
    planned: u64,
    pub processes: Vec<Process>,
    pub running: usize,
    /// Each task's newest process.
    pub newest: Vec<Option<usize>>,
    /// When the last mail from one process reaches another, which later mail cannot overtake.
    arrivals: HashMap<(usize, usize), i64>,
    pub jitter: i64,
    /// Until when all from one task to another is dropped.
    pub cuts: HashMap<(usize, usize), i64>,
    pub store: StoreCondition,
    /// No fault lasts longer.
    pub longest_fault: i64,
    pub sabotage: Option<Sabotage>,
    pub outside: Outside,
    pub events: VecDeque<(TaskId, Event)>,
    /// The most messages that have waited for one process.
    pub longest_queue: usize,
    /// The longest that a batch has taken from its arrival to its ack.
    pub longest_wait: i64,
}

impl World {
    pub fn begin(seed: u64, tasks: usize) {
        let rng = fastrand::Rng::with_seed(seed);
        let (newest, outside) = (vec![None; tasks], Outside::new());
        WORLD.set(World {
            rng,
            newest,
            jitter: 2,
            longest_fault: 3000,
            outside,
            ..World::default()
        });
    }

    pub fn at(&mut self, time: i64, action: Action) {
        self.planned += 1;
        self.agenda.insert((time.max(self.now), self.planned), action);
    }

    /// Mostly short.
    pub fn lag(&mut self) -> i64 {
        1 + (self.jitter as f64 * self.rng.f64().powi(3)) as i64
    }

    pub fn after_lag(&mut self, action: Action) {
        let time = self.now + self.lag();
        self.at(time, action);
    }

    pub fn next_action(&mut self, deadline: i64) -> Option<Action> {
        let next = self.agenda.first_entry().filter(|entry| entry.key().0 <= deadline);
        self.now = next.as_ref().map_or(deadline, |entry| entry.key().0);
        next.map(|entry| entry.remove())
    }

    pub fn add_process(&mut self, task: usize) -> usize {
        let is_restart = self.newest[task].replace(self.processes.len()).is_some();
        let number = self.add_thread(task);
        for other in 0..number {
            let time = self.now + if is_restart { self.rng.i64(0..500) } else { 0 };
            self.at(time, Action::Connect(other, number));
        }
        number
    }

    pub fn add_thread(&mut self, task: usize) -> usize {
        self.processes.push(Process {
            task,
            alive: true,
            yielder: std::ptr::null(),
            messages: VecDeque::new(),
            credits: VecDeque::new(),
            answers: VecDeque::new(),
            work: VecDeque::new(),
            is_spout: false,
            routes: self.newest.clone(),
            listens: false,
            alarm: AWAKE,
        });
        self.processes.len() - 1
    }

    /// A supervisor starts a task again, unless it has done so already.
    pub fn bury(&mut self, number: usize) {
        let process = &mut self.processes[number];
        (process.alive, process.alarm) = (false, AWAKE);
        let task = process.task;
        if self.newest[task] == Some(number) {
            let time = self.now + self.rng.i64(RESTART_MS);
            self.at(time, Action::Boot(task));
        }
    }

    /// Sends mail from the running process to whichever it takes a task to be.
    pub fn post(&mut self, task: usize, mail: Mail) {
        if let Some(to) = self.processes[self.running].routes[task] {
            self.post_to(to, mail);
        }
    }

    pub fn post_to(&mut self, to: usize, mail: Mail) {
        let from = self.running;
        let cut = self.cuts.get(&(self.processes[from].task, self.processes[to].task));
        if cut.is_none_or(|until| self.now >= *until) {
            let time = self.now + self.lag();
            let arrival = self.arrivals.entry((from, to)).or_default();
            *arrival = time.max(*arrival);
            let arrival = *arrival;
            self.at(arrival, Action::Deliver(to, mail));
        }
    }

    pub fn wake(&mut self, number: usize) {
        if self.processes[number].listens {
            self.rouse(number);
        }
    }

    fn rouse(&mut self, number: usize) {
        if std::mem::replace(&mut self.processes[number].alarm, AWAKE) != AWAKE {
            self.at(self.now, Action::Resume(number));
        }
    }

    pub fn act(&mut self, action: Action) {
        match action {
            Action::Alarm(number) if self.processes[number].alarm <= self.now => self.rouse(number),
            Action::Deliver(number, mail) if self.processes[number].alive => {
                let process = &mut self.processes[number];
                match mail {
                    Mail::Message(from, message, roots) => {
                        process.messages.push_back((from, message, roots, self.now))
                    }
                    Mail::Credit(from, number) => process.credits.push_back((from, number)),
                    Mail::Answer(id, ok) => process.answers.push_back((id, ok)),
                }
                self.longest_queue = self.longest_queue.max(process.messages.len());
                self.wake(number);
            }
            Action::Connect(number, peer) => {
                let task = self.processes[peer].task;
                let route = &mut self.processes[number].routes[task];
                *route = Some(peer).max(*route);
            }
            Action::Disturb(fault) => self.disturb(fault),
            _ => {}
        }
    }
}
