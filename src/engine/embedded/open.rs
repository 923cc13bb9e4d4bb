//! Builds one task of a bolt, and brings its state back from its checkpoints.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::shape::{check_absolute, takes_checkpoints};
use super::wiring::{Sharing, Wiring};
use crate::checkpoint;
use crate::connector::Console;
use crate::descriptor::{ComponentKind, Descriptor};
use crate::engine::host::{self, Application, Command, Event, Hosted, Mode, TaskId};
use crate::properties::{conceal_env, fill_env};
use crate::settings::CHECKPOINT_URI;
use crate::task::Metrics;
use crate::task::fused::{Fused, InputTimes, Ledger, Member};

/// The shim's first frame.
#[derive(Clone, Deserialize)]
pub struct Setup {
    pub descriptor: String,
    pub wiring: Wiring,
    #[serde(default)]
    pub task: Placed,
}

#[derive(Clone, Default, Deserialize)]
pub struct Placed {
    pub topology: String,
    /// Storm's id of the topology, which differs for each submission.
    pub run: String,
    pub index: usize,
    /// Differs for each `prepare`, and so tells whether the shim still has its batches.
    pub shim: String,
    /// Storm has replayed a lost tuple within so long. It is 0 if Storm tracks no tuple.
    pub replay_millis: i64,
    /// The JVM's temporary folder, which on a cluster is the worker's own.
    pub folder: PathBuf,
}

/// What a task stores beside its queries' state. Checkpoints store this.
#[derive(Serialize, Deserialize)]
struct Note {
    run: String,
    shim: String,
    /// The last of that shim's batches that the state has.
    batch: i64,
    sharing: Sharing,
    /// Tuples that were lost with a worker come again until then, after newer ones.
    replays_until: i64,
    times: InputTimes,
}

pub struct Store {
    ledger: Ledger,
    note: Note,
}

pub struct Opened {
    pub fused: Fused,
    pub store: Option<Store>,
    pub metrics: Vec<Metrics>,
}

impl Store {
    pub fn saved_batch(&self) -> i64 {
        self.note.batch
    }

    pub fn awaits_replays(&self, clock: i64) -> bool {
        clock < self.note.replays_until
    }

    pub fn save(&mut self, fused: &mut Fused, batch: i64) -> Result<()> {
        (self.note.batch, self.note.times) = (batch, fused.input_times());
        fused.save(&mut self.ledger, &self.note, host::now()).context("cannot store a checkpoint")
    }
}

/// No command runs a bolt, and it has no console.
struct Alone;

impl Command for Alone {
    fn tell(&self, _: Event) {}
}

impl Console for Alone {
    fn print(&self, _: &[u8]) -> Result<()> {
        bail!("a bolt has no console")
    }

    fn input(&self) -> Result<Box<dyn Read + Send>> {
        bail!("a bolt has no console")
    }
}

impl Setup {
    pub fn descriptor(&self) -> Result<Descriptor> {
        let mut descriptor = Descriptor::from_json(&self.descriptor)?;
        descriptor.components.iter_mut().for_each(|component| component.parallelism = 1);
        descriptor.name = self.name_of_task(self.task.index);
        crate::spill::settle_on_cluster(&mut descriptor, &self.wiring.component, &self.task.folder);
        crate::spill::divide_among_components(&mut descriptor);
        if !takes_checkpoints(&descriptor) {
            descriptor.settings.remove(CHECKPOINT_URI);
        }
        Ok(descriptor)
    }

    /// Each task has a store of its own, under this name.
    fn name_of_task(&self, index: usize) -> String {
        format!("{} {} {index}", self.task.topology, self.wiring.component)
    }

    /// `partitions` names the senders of each input.
    pub fn open(
        &self,
        descriptor: Descriptor,
        partitions: Vec<Vec<String>>,
        sharing: Sharing,
        now: i64,
    ) -> Result<Opened> {
        let variable = |name: &String| Some((name.clone(), std::env::var(name).ok()?));
        let env = BTreeMap::from_iter(descriptor.env.keys().filter_map(variable));
        conceal_env(&env, &self.descriptor);
        if let Some(uri) = descriptor.setting(CHECKPOINT_URI) {
            check_absolute(&fill_env(uri, &env)?)?;
        }
        let application = Application::new(descriptor, self.task.run.clone(), env, Mode::Normal)?;
        let (application, attempt) = (Arc::new(application), fastrand::u64(..));
        let components = application.descriptor.components.iter();
        let hosted =
            components.filter(|it| !matches!(it.kind, ComponentKind::Sink { .. })).map(|it| {
                let id = TaskId { component: it.id.clone(), index: 0 };
                Hosted::new(application.clone(), &id, attempt, Arc::new(Alone))
            });
        let (hosted, mut partitions) =
            (hosted.collect::<Result<Vec<_>>>()?, partitions.into_iter());
        let members = hosted.iter().map(|it| {
            let partitions = it.is_spout().then(|| partitions.next()).flatten().unwrap_or_default();
            Ok(Member { task: it.task(), chain: it.chain()?, metrics: it.metrics(), partitions })
        });
        let max_state_bytes = hosted.first().context("it has no input")?.max_state_bytes();
        let mut fused = Fused::new(members.collect::<Result<_>>()?, max_state_bytes)?;
        let store = application.store.clone().map(|store| {
            self.check_first_task(&application, &sharing)?;
            let ledger = Ledger::open(store, &application.descriptor, &self.task.run, now)?;
            let saved: Option<Note> = ledger.note()?;
            let is_new_run = saved.as_ref().is_none_or(|it| it.run != self.task.run);
            let note = self.take_over(saved, sharing, now)?;
            fused.restore(&ledger, &Vec::from_iter(hosted.iter().map(Hosted::task)))?;
            fused.restore_input_times(&note.times);
            let mut store = Store { ledger, note };
            if is_new_run {
                // By its note, a later start in this run knows that tuples may have been lost.
                store.save(&mut fused, 0)?;
            }
            anyhow::Ok(store)
        });
        let store = store.transpose()?;
        Ok(Opened { fused, store, metrics: hosted.iter().map(Hosted::metrics).collect() })
    }

    /// A task that is new has no checkpoint to tell it that its keys' state lies with others.
    fn check_first_task(&self, application: &Application, sharing: &Sharing) -> Result<()> {
        if self.task.index == 0
            || application.descriptor.setting("stormcql.checkpoint.from").is_some()
        {
            return Ok(());
        }
        let first = Descriptor { name: self.name_of_task(0), ..application.descriptor.clone() };
        let Some(store) = checkpoint::Store::of(&first, &application.env)? else { return Ok(()) };
        Ledger::peek(&store)?.map_or(Ok(()), |note: Note| check_sharing(&note.sharing, sharing))
    }

    /// This process's note, given that of the checkpoint that it starts from.
    fn take_over(&self, saved: Option<Note>, sharing: Sharing, now: i64) -> Result<Note> {
        let Placed { run, shim, replay_millis, .. } = self.task.clone();
        saved.iter().try_for_each(|saved| check_sharing(&saved.sharing, &sharing))?;
        let times = InputTimes::default();
        let fresh = Note { run, shim, batch: 0, sharing, replays_until: i64::MIN, times };
        Ok(match saved {
            Some(saved) if saved.shim == fresh.shim => saved,
            Some(saved) if saved.run == fresh.run => Note {
                replays_until: now.saturating_add(replay_millis),
                times: saved.times,
                ..fresh
            },
            _ => fresh,
        })
    }
}

fn check_sharing(saved: &Sharing, now: &Sharing) -> Result<()> {
    ensure!(
        saved.is_like(now),
        "its checkpoints were taken by {saved}, and now it has {now}, so keys would miss their \
         state. Put that back, or start empty with stormcql.checkpoint.from = none"
    );
    Ok(())
}
