//! `submit`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::{Target, say, with_code};
use crate::cli::engine::EngineKind;
use crate::cli::interrupt::Interrupt;
use crate::cli::{Reported, checkpoints, engine, progress, run, say_why};
use crate::connector;
use crate::descriptor::{ComponentKind, Descriptor};
use crate::settings::{CHECKPOINT_URI, checkpoint_uri};
use crate::storm::Worker;

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Workers {
    /// A Linux build of stormcql for the supervisors, once for each architecture [default: those installed]
    #[arg(long = "worker", value_name = "BINARY")]
    pub paths: Vec<PathBuf>,
}

impl Workers {
    pub fn inspect(&self) -> Result<Vec<Worker>> {
        if self.paths.is_empty() {
            return Worker::installed();
        }
        self.paths.iter().map(|path| Worker::given(path)).collect()
    }
}

#[derive(clap::Args, Clone, Debug, Default)]
pub struct SubmitOptions {
    /// Replace the running application of the same name, once the new one has been checked
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub workers: Workers,
    /// What runs a local submission, if not Storm.
    #[arg(skip)]
    pub local_engine: Option<EngineKind>,
}

/// Submits an application, as StreamCQL's settings in it direct, and prints the outcome.
pub fn submit(descriptor: &Descriptor, options: &SubmitOptions, target: &Target) -> Result<()> {
    let name = &descriptor.name;
    if descriptor.flag("streaming.common.istestmodel") {
        return say(format!(
            "Built {name}, but did not submit it: streaming.common.istestmodel is set"
        ));
    }
    if descriptor.flag("streaming.storm.submit.islocal") {
        return run_locally(descriptor, options.local_engine.unwrap_or(EngineKind::Storm));
    }
    let submitted = submit_to_cluster(descriptor, options, target);
    progress::clear();
    submitted.map_err(with_code)?;
    say(format!("Submitted {name}"))
}

/// The shim's `Main` takes the same steps, with `handover` for those on checkpoints.
fn submit_to_cluster(
    descriptor: &Descriptor,
    options: &SubmitOptions,
    target: &Target,
) -> Result<()> {
    let name = &descriptor.name;
    let env = engine::environment(descriptor);
    let workers = options.workers.inspect()?;
    progress::show("packaging and checking…");
    let submission = target.client()?.submission(descriptor, &workers)?;
    let plan = submission.check(options.force)?;
    checkpoints::check_fit(descriptor, &env)?;

    // Everything has been checked, and nothing has been changed yet.
    for warning in plan.warnings.into_iter().chain(risks(descriptor)) {
        progress::say(format!("warning: {warning}"));
    }
    let start = || {
        checkpoints::check_start(descriptor, &env)?;
        progress::show("uploading…");
        submission.submit()
    };
    if !plan.replaces {
        return start();
    }
    progress::show("copying the running application…");
    if let Some(warning) = submission.copy_old()? {
        progress::say(format!("warning: {warning}"));
    }
    if plan.replaced_is_active {
        checkpoints::take_last(descriptor, &env)?;
    }
    // To stop between here and the end would leave nothing running, so that takes a second Ctrl-C.
    let _interrupt = Interrupt::catch()?;
    progress::say(format!("stopping the running {name}"));
    let Err(failure) = submission.nimbus.kill(name).and_then(|()| start()) else { return Ok(()) };
    progress::show("putting the old application back…");
    let outcome = submission.put_back().unwrap_or_else(|error| {
        format!("The old {name} may be stopped, and could not be put back: {error:#}")
    });
    if let Err(error) = checkpoints::read_on(descriptor, &env) {
        log::warn!("{error:#}");
    }
    say_why(&with_code(failure));
    progress::say(outcome);
    Err(Reported.into())
}

/// StreamCQL's local submission is a `run` that is stopped after a time.
fn run_locally(descriptor: &Descriptor, engine: EngineKind) -> Result<()> {
    let limit = descriptor.number("streaming.localtask.alivetime.ms").map(Duration::from_millis);
    run::run_application(descriptor, run::Options { engine, limit, dry_run: false, profile: false })
}

/// What a failure on the cluster can lose.
fn risks(descriptor: &Descriptor) -> Vec<String> {
    let (mut stateful, mut one_way) = (Vec::new(), Vec::new());
    for component in &descriptor.components {
        match &component.kind {
            ComponentKind::Query {} if component.states().next().is_some() => {
                stateful.push(component.id.as_str())
            }
            ComponentKind::Source { stream, spec, .. }
                if !connector::traits(&spec.connector).rewinds =>
            {
                one_way.push(format!("{stream} ({})", spec.connector.name));
            }
            _ => {}
        }
    }
    let mut risks = Vec::new();
    if !stateful.is_empty() && checkpoint_uri(&descriptor.settings).is_none() {
        risks.push(format!(
            "a failure loses the state of {}, so results that span it may miss or repeat rows. \
             Set {CHECKPOINT_URI} to keep it",
            stateful.join(", ")
        ));
    }
    if !one_way.is_empty() {
        risks.push(format!(
            "a failure may lose rows of {}, which cannot be read again",
            one_way.join(", ")
        ));
    }
    risks
}
