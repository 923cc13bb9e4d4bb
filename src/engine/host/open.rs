//! Makes a task from its component: opens its source, sink or lookup, and builds its operators.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, bounded, unbounded};

use super::change_feed::ChangeFeed;
use super::runner::OnThread;
use super::scripted::{self, ScriptedFeed};
use super::{Command, Control, Mode, Request, TaskId, memory, reader};
use crate::checkpoint::{Background, Plan, Runner, Store};
use crate::connector::{self, Place, Sink, SinkSpec, Source, SourceOptions, SourceSpec};
use crate::descriptor::user::{STORM_BOLT, STORM_SPOUT};
use crate::descriptor::{Component, ComponentKind, Descriptor, LookupSpec, OperatorSpec};
use crate::operator::{self, Lookup, Operator, Resources};
use crate::settings::PARTIAL_AGGREGATION;
use crate::spill::{self, Budget};
use crate::task::{
    Bolt, Chain, ChainedSink, Coordinator, Feed, Metrics, Outputs, Snapshots, SourceReader, Spout,
    Stage, StagedSink, Task,
};
use crate::user::{self, OnStorm, Site, StormBolt, StormSpout};
use crate::value::RowKind;

/// What all tasks of one run share.
pub struct Application {
    pub descriptor: Descriptor,
    pub run: String,
    /// The values of the descriptor's `${env:…}` references.
    pub env: BTreeMap<String, String>,
    pub mode: Mode,
    pub store: Option<Store>,
    /// None on the direct engine.
    pub storm: Option<OnStorm>,
}

impl Application {
    pub fn new(
        descriptor: Descriptor,
        run: String,
        env: BTreeMap<String, String>,
        mode: Mode,
    ) -> Result<Application> {
        let open = || Store::with_patience(&descriptor, &env, crate::storage::FOREVER);
        let store = if mode.is_real() { open()? } else { None };
        Ok(Application { descriptor, run, env, mode, store, storm: None })
    }
}

/// One task, ready to be opened on the thread that is to run it.
#[derive(Clone)]
pub struct Hosted {
    application: Arc<Application>,
    /// The component's place in the descriptor.
    component: usize,
    index: usize,
    attempt: u64,
    pub control: Control,
    pub(super) requests: Receiver<Request>,
    /// Says that a spout's feed may have a chunk, or that the task's background has done a job.
    pub wake: Receiver<()>,
    pub pulse: reader::Pulse,
    pub runner: Arc<dyn Runner>,
}

impl Hosted {
    pub fn new(
        application: Arc<Application>,
        id: &TaskId,
        attempt: u64,
        command: Arc<dyn Command>,
    ) -> Result<Hosted> {
        let components = &application.descriptor.components;
        let component = components.iter().position(|component| component.id == id.component);
        let component = component
            .with_context(|| format!("the descriptor has no component {}", id.component))?;
        let ((to_feed, requests), (waker, wake)) = (unbounded(), bounded(1));
        let metered = std::iter::once(&components[component]).chain(&components[component].chained);
        let name = format!("{id} store");
        let runner = Arc::new(OnThread { name, waker: waker.clone(), wake: wake.clone() });
        let control = Control {
            command,
            metrics: metered.map(|it| (it.id.clone(), Metrics::default())).collect(),
            requests: to_feed,
            is_stopping: Arc::default(),
            wake: waker,
            answers: Arc::default(),
        };
        let (index, pulse) = (id.index, reader::Pulse::default());
        Ok(Hosted {
            application,
            component,
            index,
            attempt,
            control,
            requests,
            wake,
            pulse,
            runner,
        })
    }

    pub fn task(&self) -> Task<'_> {
        let descriptor = &self.application.descriptor;
        let component = &descriptor.components[self.component];
        Task { descriptor, component, index: self.index, attempt: self.attempt }
    }

    pub fn is_spout(&self) -> bool {
        self.task().component.is_source()
    }

    pub(super) fn has_checkpoints(&self) -> bool {
        self.application.store.is_some()
    }

    pub fn metrics(&self) -> Metrics {
        self.control.metrics[0].1.clone()
    }

    fn place(&self, component: &Component) -> Place {
        Place {
            application: self.application.descriptor.name.clone(),
            run: self.application.run.clone(),
            component: component.id.clone(),
            index: self.index,
            tasks: self.task().component.parallelism,
            zone: component.zone.clone(),
            checkpoints: self.has_checkpoints(),
            dry_run: !self.application.mode.is_real(),
            computed: match &component.kind {
                ComponentKind::Source { computed, .. } => computed.clone(),
                _ => Vec::new(),
            },
        }
    }

    fn site(&self) -> Site {
        let Application { descriptor, env, storm, .. } = &*self.application;
        Site {
            place: self.place(self.task().component),
            added: descriptor.added.clone(),
            settings: descriptor.settings.clone(),
            env: env.clone(),
            storm: storm.clone(),
        }
    }

    fn store(&self) -> Result<Option<(Store, Arc<Plan>)>> {
        let Application { descriptor, run, store, .. } = &*self.application;
        store.clone().map(|store| Ok((store, Arc::new(Plan::new(descriptor, run)?)))).transpose()
    }

    pub fn outputs(&self) -> Result<Outputs> {
        self.outputs_with(|component| self.sink(component))
    }

    /// `open` gives each chained sink.
    pub fn outputs_with(
        &self,
        open: impl Fn(&Component) -> Result<Box<dyn Sink>>,
    ) -> Result<Outputs> {
        let sinks = self.task().component.chained.iter().zip(&self.control.metrics[1..]);
        let chained = sinks.map(|(component, (id, metrics))| {
            anyhow::ensure!(
                !self.has_checkpoints()
                    || !self.application.descriptor.waits_for_checkpoints(component),
                "{id} was chained when the script was compiled without checkpoints; compile it \
                 again with stormcql.checkpoint.uri set"
            );
            Ok(ChainedSink::new(component, open(component)?, metrics.clone()))
        });
        Outputs::new(self.task(), chained.collect::<Result<_>>()?)
    }

    pub fn spout(&self) -> Result<Spout> {
        if self.application.mode == Mode::Test {
            self.spout_with(Box::new(ScriptedFeed::new(self.clone())?))
        } else {
            self.spout_with(Box::new(reader::start(self.clone())?))
        }
    }

    pub fn spout_with(&self, feed: Box<dyn Feed>) -> Result<Spout> {
        let background = Background::on(self.runner.clone());
        let coordinator = |store| Coordinator::new(self.task(), store, background, self.metrics());
        let stepped = self.application.mode == Mode::Test;
        Spout::new(self.task(), feed, self.store()?.map(coordinator), stepped)
    }

    /// The source's spec, with `${env:…}` filled in. A test opens no connector, so it needs none
    /// of that one's variables.
    pub(super) fn source_spec(&self) -> Result<SourceSpec> {
        let ComponentKind::Source { spec, .. } = &self.task().component.kind else {
            anyhow::bail!("it is no source");
        };
        let (mut spec, env) = (spec.clone(), &self.application.env);
        spec.serde = spec.serde.with_env(env)?;
        spec.connector = match spec.connector.with_env(env) {
            Err(_) if self.application.mode == Mode::Test => spec.connector,
            filled => filled?,
        };
        Ok(spec)
    }

    pub(super) fn open_source(&self) -> Result<Box<dyn Source>> {
        let (spec, place) = (self.source_spec()?, self.place(self.task().component));
        if spec.connector.name == STORM_SPOUT {
            return Ok(Box::new(StormSpout::open(&spec, &self.site())?));
        }
        connector::open_source(&spec, &place, self.control.command.clone())
    }

    pub fn reader(&self, source: Box<dyn Source>, outputs: Outputs) -> Result<SourceReader> {
        let options = SourceOptions::of(&self.source_spec()?.connector)?;
        SourceReader::new(
            source,
            &options,
            self.task().component,
            (self.chain()?, outputs),
            self.metrics(),
        )
    }

    pub fn bolt(&self) -> Result<Bolt> {
        let component = self.task().component;
        let stage = match component.is_query() {
            true => Stage::Query(Box::new(self.chain()?)),
            false if self.stages_rows() => Stage::Staged(Box::new(self.staged_sink()?)),
            false => Stage::Sink(self.sink(component)?),
        };
        self.bolt_with(stage, self.outputs()?)
    }

    pub fn stages_rows(&self) -> bool {
        let Application { descriptor, store, mode, .. } = &*self.application;
        mode.is_real()
            && store.is_some()
            && descriptor.staging_target(self.task().component).is_some()
    }

    fn staged_sink(&self) -> Result<StagedSink> {
        let (task, env) = (self.task(), &self.application.env);
        let ComponentKind::Sink { spec, .. } = &task.component.kind else {
            anyhow::bail!("it is no sink")
        };
        let (connector, serde) = (spec.connector.with_env(env)?, spec.serde.with_env(env)?);
        let (spec, place) =
            (SinkSpec { connector, serde, ..spec.clone() }, self.place(task.component));
        StagedSink::new(
            task,
            connector::open_transactional(&spec, &place, self.control.command.clone())?,
        )
    }

    pub fn bolt_with(&self, stage: Stage, outputs: Outputs) -> Result<Bolt> {
        let task = self.task();
        let snapshots = self.store()?.map(|(store, plan)| {
            Snapshots::new(task, store, plan).in_background(Background::on(self.runner.clone()))
        });
        Bolt::new(task, stage, outputs, snapshots, self.max_state_bytes(), self.metrics())
    }

    pub fn max_state_bytes(&self) -> u64 {
        let set = self.application.descriptor.size("stormcql.state.maxBytes");
        set.unwrap_or_else(|| memory::limit() / 2)
    }

    pub fn chain(&self) -> Result<Chain> {
        let hosted = self.clone();
        let build = move || {
            let Application { descriptor, env, .. } = &*hosted.application;
            let budget = Budget::of(descriptor, env, (memory::limit(), hosted.max_state_bytes()))?;
            user::build(hosted.task().component, &hosted.site(), |spec: &OperatorSpec| {
                let (hosted, spec) = (hosted.clone(), spec.clone());
                spill::within(&budget, Box::new(move || hosted.operator(&spec)))
            })
        };
        Chain::new(self.task(), Box::new(build), self.metrics())
    }

    fn operator(&self, spec: &OperatorSpec) -> Result<Box<dyn Operator>> {
        let Task { descriptor, component, .. } = self.task();
        let lookup = spec.kind.lookup().map(|it| self.lookup(it.clone())).transpose()?;
        let no_partial_aggregation = !descriptor.flag(PARTIAL_AGGREGATION);
        operator::build(component, spec, Resources { lookup, no_partial_aggregation })
    }

    fn lookup(&self, mut spec: LookupSpec) -> Result<Box<dyn Lookup>> {
        let component = self.task().component;
        anyhow::ensure!(
            spec.holds_together(),
            "the lookup in `{}` does not fit its columns",
            spec.name
        );
        if self.application.mode == Mode::Test {
            return Ok(scripted::lookup(
                spec,
                component.zone.clone(),
                self.control.answers.clone(),
            ));
        }
        spec.source = spec.source.with_env(&self.application.env)?;
        if let Some(table) = &mut spec.table {
            table.serde = table.serde.with_env(&self.application.env)?;
        }
        connector::open_lookup(&spec, &self.place(component))
    }

    fn sink(&self, component: &Component) -> Result<Box<dyn Sink>> {
        let ComponentKind::Sink { stream, spec: written } = &component.kind else {
            anyhow::bail!("it is no sink")
        };
        let Application { descriptor, env, mode, .. } = &*self.application;
        let (mut spec, command) = (written.clone(), self.control.command.clone());
        spec.serde = spec.serde.with_env(env)?;
        match mode {
            Mode::Live | Mode::LiveDryRun if spec.connector.name == "ConsoleOutput" => {
                Ok(Box::new(ChangeFeed::new(stream, command)))
            }
            Mode::Normal | Mode::Live => {
                spec.connector = spec.connector.with_env(env)?;
                if spec.connector.name == STORM_BOLT {
                    return Ok(Box::new(StormBolt::open(&spec, stream, &self.site())?));
                }
                anyhow::ensure!(
                    !spec.is_exactly_once(),
                    "it cannot write exactly once without checkpoints"
                );
                connector::open_sink(&spec, &self.place(component), command)
            }
            Mode::DryRun | Mode::LiveDryRun => {
                scripted::printer(descriptor, stream, &spec, &component.zone, command)
            }
            Mode::Test if RowKind::ends(&spec.columns) => {
                Ok(Box::new(ChangeFeed::new(stream, command)))
            }
            Mode::Test => scripted::recorder(stream, &spec, &component.zone, command),
        }
    }
}
