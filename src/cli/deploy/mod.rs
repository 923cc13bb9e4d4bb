//! The commands that package applications and manage them on a cluster.

mod cluster;
mod doctor;
mod handover;
mod manage;
mod package;
mod prometheus;
mod report;
mod status;
mod submit;

use std::collections::BTreeMap;

use anyhow::Result;

pub use self::manage::Manager;
pub use self::submit::{SubmitOptions, submit};
use super::checkpoints::{self, Resume};
use super::engine;
use super::script::Application;
use super::transcript::Transcript;
use crate::jvm::ShimError;
use crate::storm::{Address, Client};
use crate::syntax::Diagnostic;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a jar that `storm jar APP.jar stormcql.Main` submits, or the library for Java
    Package(package::Options),
    /// Submit an application to a Storm cluster
    Submit {
        #[command(flatten)]
        application: Application,
        /// Submit it under this name, rather than the script's
        #[arg(long)]
        name: Option<String>,
        /// Only print what saved state would be kept, dropped and started empty
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        options: SubmitOptions,
        #[command(flatten)]
        resume: Resume,
        #[command(flatten)]
        target: Target,
    },
    /// Take one step of a submission, for stormcql.Main
    #[command(hide = true)]
    Handover {
        step: handover::Step,
        #[command(flatten)]
        application: Application,
        #[arg(long)]
        name: String,
    },
    /// List the applications on a cluster
    List {
        /// Only those with this name, in which * and ? are wildcards
        pattern: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        target: Target,
    },
    /// Show whether an application is well, and its rows, lag, state, rejects and errors
    Status(status::Options),
    /// Stop an application, and remove it from the cluster
    Kill {
        name: String,
        /// How long rows in flight may drain once the sources have stopped [default: 3]
        #[arg(long, value_name = "SECONDS")]
        wait: Option<u16>,
        #[command(flatten)]
        target: Target,
    },
    /// Resume an application's sources
    Activate {
        name: String,
        #[command(flatten)]
        target: Target,
    },
    /// Pause an application's sources
    Deactivate {
        name: String,
        #[command(flatten)]
        target: Target,
    },
    /// Spread an application's tasks over another number of Storm workers
    Rebalance {
        name: String,
        /// The number of Storm workers
        #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
        workers: u16,
        /// How long the sources pause before the tasks move [default: 10]
        #[arg(long, value_name = "SECONDS")]
        wait: Option<u16>,
        #[command(flatten)]
        target: Target,
    },
    /// Run a real one-machine Storm cluster, in the foreground
    Cluster(cluster::Options),
    /// Show what was found of Java, Storm and Nimbus, and where this binary can run
    Doctor {
        #[command(flatten)]
        target: Target,
    },
}

/// The arguments of every command that calls Nimbus.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Target {
    /// Nimbus, if not the one in storm.yaml
    #[arg(long, value_name = "HOST[:PORT],…")]
    pub nimbus: Option<Address>,
    /// Show Storm's log and Java's stack traces
    #[arg(long)]
    pub verbose: bool,
}

impl Target {
    fn client(&self) -> Result<Client> {
        Client::find(self.nimbus.clone(), self.verbose)
    }

    /// Where `--wait` stands for one of StreamCQL's settings.
    fn manager(&self, wait: Option<(&str, u16)>) -> Result<Manager> {
        let setting = wait.map(|(key, seconds)| (key.to_owned(), seconds.to_string()));
        Manager::new(self, &BTreeMap::from_iter(setting))
    }
}

pub fn execute(command: Command) -> Result<()> {
    match command {
        Command::Package(options) => package::execute(options),
        Command::Submit { application, name, dry_run, options, resume, target } => {
            let mut descriptor = application.load()?;
            descriptor.name = name.unwrap_or(descriptor.name);
            resume.apply(&mut descriptor)?;
            match dry_run {
                true => checkpoints::rehearse(&descriptor, &engine::environment(&descriptor)),
                false => submit(&descriptor, &options, &target),
            }
        }
        Command::Handover { step, application, name } => handover::take(step, &application, name),
        Command::List { pattern, json, target } => {
            target.manager(None)?.list(pattern.as_deref(), json)
        }
        Command::Status(options) => status::show(&options),
        Command::Kill { name, wait, target } => {
            let wait = wait.map(|seconds| ("streaming.storm.killtask.waitseconds", seconds));
            target.manager(wait)?.kill(&name, false)
        }
        Command::Activate { name, target } => target.manager(None)?.activate(&name),
        Command::Deactivate { name, target } => target.manager(None)?.deactivate(&name),
        Command::Rebalance { name, workers, wait, target } => {
            let wait = wait.map(|seconds| ("streaming.storm.rebalance.waitseconds", seconds));
            target.manager(wait)?.rebalance(&name, workers)
        }
        Command::Cluster(options) => cluster::run(options),
        Command::Doctor { target } => doctor::examine(&target),
    }
}

fn say(line: impl std::fmt::Display) -> Result<()> {
    super::compile::print(&(crate::value::printable_lines(line) + "\n"))
}

/// Shows an error that has one of StreamCQL's codes as the compiler shows its own.
fn with_code(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(ShimError { code: Some(code), message }) => {
            Transcript::default().refusal(&Diagnostic::error(*code, None, message)).into()
        }
        _ => error,
    }
}
