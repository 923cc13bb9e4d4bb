//! The steps of a submission that a jar's `stormcql.Main` leaves to the jar's worker.

use std::io::{self, ErrorKind};

use anyhow::Result;
use serde_json::json;

use super::say;
use crate::checkpoint::{CheckpointId, Store};
use crate::cli::script::{Application, Refusal};
use crate::cli::{checkpoints, engine, progress};
use crate::properties::concealed;
use crate::settings::CHECKPOINT_FROM;

/// In the order of `submit`.
#[derive(clap::ValueEnum, Clone, Copy)]
pub enum Step {
    /// Check the values of the settings
    Settings,
    /// Check that the saved state fits
    Fit,
    /// Have the running application take a last checkpoint
    Stop,
    /// Check the state again, and say where the new application starts
    Start,
    /// Let the old application read on
    Cancel,
}

/// Warnings and progress go to the user, on stderr. A refusal goes to the shim, as JSON on stdout.
pub fn take(step: Step, application: &Application, name: String) -> Result<()> {
    let outcome = run(step, application, name);
    progress::clear();
    let Err(error) = outcome else { return Ok(()) };
    if is_forbidden(&error) {
        // `storm jar` is often run by another user than the workers', which is no reason to refuse.
        match step {
            Step::Fit => log::warn!("the saved state is not checked: {error:#}"),
            Step::Stop => log::warn!("no last checkpoint is taken: {error:#}"),
            Step::Settings | Step::Start | Step::Cancel => {}
        }
        return Ok(());
    }
    say(match error.downcast_ref() {
        Some(Refusal { code, rendered }) => {
            let message = rendered.split_once("]: ").map_or(&rendered[..], |(_, message)| message);
            json!({ "code": format!("{code:05}"), "message": message.replace("\n  = help: ", "; ") })
        }
        None => json!({ "message": concealed(format_args!("{error:#}")) }),
    })
}

fn run(step: Step, application: &Application, name: String) -> Result<()> {
    let act = match step {
        Step::Settings => return application.load().map(drop),
        Step::Fit => checkpoints::check_fit,
        Step::Stop => checkpoints::take_last,
        Step::Start => checkpoints::check_start,
        Step::Cancel => checkpoints::read_on,
    };
    let (mut descriptor, _) = application.read()?;
    descriptor.name = name;
    let env = engine::environment(&descriptor);
    // The folder need only be mounted on the supervisors, whose tasks check the choice again.
    if let Some(store) = Store::of(&descriptor, &env)?
        && store.newest().is_ok_and(|(number, _)| number == 0)
        && let Some(id) = descriptor.settings.remove(CHECKPOINT_FROM)
        && matches!(step, Step::Fit)
        && !id.parse().is_ok_and(CheckpointId::is_none)
    {
        log::warn!(
            "this machine sees no checkpoints in {}, so it is not checked that {id} is there and fits",
            store.location()
        );
    }
    act(&descriptor, &env)
}

fn is_forbidden(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref().map(io::Error::kind);
    matches!(kind, Some(ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem))
}
