//! Runs the real tasks one step at a time, on a clock of its own, with faults chosen by a seed.
//!
//! Each thread is a coroutine, so it can block in the middle of an operator or of a call to the
//! store, as a real one does. The same seed always gives the same run.

mod background;
mod broker;
mod connectors;
mod faults;
mod memory_files;
mod once_tests;
mod pace_tests;
mod pattern_tests;
mod port;
mod small_tests;
mod tests;
mod time_tests;
mod update_tests;
mod world;

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use corosensei::{Coroutine, CoroutineResult};

use crate::connector::Console;
use crate::descriptor::ComponentKind;
use crate::engine::host::{
    self, Application, Command, Event, Hosted, Mode, Request, Running, TaskId,
};
use crate::task::Stage;
use background::Helper;
use port::Port;
use world::{Action, World, world};

pub struct Simulator {
    application: Arc<Application>,
    tasks: Vec<TaskId>,
    /// By process number.
    processes: BTreeMap<usize, Process>,
    helpers: BTreeMap<usize, Thread>,
}

struct Process {
    hosted: Hosted,
    coroutine: Thread,
    helper: Option<usize>,
}

type Thread = Coroutine<(), (), Result<()>>;

fn thread(number: usize, work: impl FnOnce() -> Result<()> + 'static) -> Thread {
    Coroutine::new(move |yielder, ()| {
        world(|world| world.processes[number].yielder = yielder);
        work()
    })
}

impl Simulator {
    /// There is one at a time on a thread.
    pub fn start(application: Application, seed: u64) -> Simulator {
        let tasks = TaskId::all(&application.descriptor);
        World::begin(seed, tasks.len());
        world(|world| (0..tasks.len()).for_each(|task| world.after_lag(Action::Boot(task))));
        let (processes, helpers) = Default::default();
        Simulator { application: Arc::new(application), tasks, processes, helpers }
    }

    /// Does the next thing that is due by `deadline`. False if there is none.
    fn step(&mut self, deadline: i64) -> Result<bool> {
        let Some(action) = world(|world| world.next_action(deadline)) else { return Ok(false) };
        match action {
            Action::Boot(task) => self.boot(task)?,
            Action::Kill(process) => self.kill(process),
            Action::Resume(process) => self.resume(process),
            other => world(|world| world.act(other)),
        }
        Ok(true)
    }

    fn boot(&mut self, task: usize) -> Result<()> {
        let (number, attempt) = world(|world| (world.add_process(task), world.rng.u64(..)));
        let id = &self.tasks[task];
        let mut hosted =
            Hosted::new(self.application.clone(), id, attempt, Arc::new(Listener(id.clone())))?;
        let helper = self.application.store.is_some().then(|| world(|it| it.add_thread(task)));
        if let Some(own) = helper {
            let helper = Helper { task: number, own };
            hosted.runner = Arc::new(helper);
            self.helpers.insert(own, thread(own, move || helper.serve()));
            self.resume(own);
        }
        let (own, mode) = (hosted.clone(), self.application.mode);
        let coroutine = thread(number, move || run(&own, mode, Port::new(own.task(), number)?));
        self.processes.insert(number, Process { hosted, coroutine, helper });
        self.resume(number);
        Ok(())
    }

    fn resume(&mut self, number: usize) {
        let main = self.processes.get_mut(&number).map(|process| &mut process.coroutine);
        let Some(coroutine) = main.or(self.helpers.get_mut(&number)) else { return };
        world(|world| world.running = number);
        if let CoroutineResult::Return(outcome) = coroutine.resume(()) {
            let why = outcome.map_or_else(|error| format!("{error:#}"), |()| "it ended".into());
            let task = world(|world| world.processes[number].task);
            Listener(self.tasks[task].clone()).tell(Event::Failed(why));
            self.kill(number);
        }
    }

    fn kill(&mut self, number: usize) {
        if let Some(process) = self.processes.remove(&number) {
            process.helper.and_then(|helper| self.helpers.remove(&helper));
            world(|world| world.bury(number));
        }
    }
}

/// Outside a test, the connectors are the simulator's own.
fn run(hosted: &Hosted, mode: Mode, mut port: Port) -> Result<()> {
    match (&hosted.task().component.kind, mode) {
        (ComponentKind::Source { .. }, Mode::Test) => port.drive(hosted.spout()?),
        (ComponentKind::Source { .. }, _) => {
            port.drive(hosted.spout_with(connectors::feed(hosted)?)?)
        }
        (ComponentKind::Sink { stream, .. }, Mode::Normal) => {
            let stage = match hosted.stages_rows() {
                true => broker::stage(hosted.task(), stream)?,
                false => Stage::Sink(connectors::sink(stream)),
            };
            host::drive_bolt(hosted.bolt_with(stage, hosted.outputs()?)?, &mut port)
        }
        (ComponentKind::Query {}, Mode::Normal) => {
            let stage = Stage::Query(Box::new(hosted.chain()?));
            host::drive_bolt(hosted.bolt_with(stage, connectors::outputs(hosted)?)?, &mut port)
        }
        _ => host::drive_bolt(hosted.bolt()?, &mut port),
    }
}

impl Running for Simulator {
    fn tell(&mut self, task: &TaskId, request: Request) -> Result<()> {
        let is_it = |(number, _): &(&usize, &Process)| {
            self.tasks[world(|world| world.processes[**number].task)] == *task
        };
        let Some((number, process)) = self.processes.iter().rfind(is_it) else {
            bail!("{task} is not running")
        };
        process.hosted.control.handle(request);
        world(|world| world.wake(*number));
        Ok(())
    }

    fn event(&mut self, wait: Duration) -> Result<Option<(TaskId, Event)>> {
        let deadline = world(|world| world.now) + wait.as_millis() as i64;
        while world(|world| world.events.is_empty()) && self.step(deadline)? {}
        Ok(world(|world| world.events.pop_front()))
    }
}

struct Listener(TaskId);

impl Command for Listener {
    fn tell(&self, event: Event) {
        world(|world| world.events.push_back((self.0.clone(), event)));
    }
}

impl Console for Listener {
    fn print(&self, _text: &[u8]) -> Result<()> {
        bail!("the simulator has no console")
    }

    fn input(&self) -> Result<Box<dyn Read + Send>> {
        bail!("the simulator has no console")
    }
}
