//! `stormcql checkpoints`, and what `run` and `submit` do about checkpoints before they start.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::script::Application;
use super::{edits, engine, progress};
use crate::checkpoint::{CheckpointId, Plan, Store, Succession};
use crate::descriptor::Descriptor;
use crate::engine::host;
use crate::settings::{
    ALLOW_PARTIAL_STATE, CHECKPOINT_FROM, CHECKPOINT_URI, DROP_STATE, checkpoint_uri,
};
use crate::value::{Value, Zone, printable, printable_lines};

/// How long an application gets to take its last checkpoint.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long it gets to publish a checkpoint.
const PUBLISHING: Duration = Duration::from_secs(20);
/// It reads again after this, in case whoever meant to replace it has failed to.
const STOP_MS: i64 = 180_000;

#[derive(clap::Args, Clone, Default)]
pub struct Resume {
    /// The checkpoint to start from, or none [default: the last complete one]
    #[arg(long, value_name = "ID|none")]
    from: Option<CheckpointId>,
    /// Start this query, input or output empty, although the checkpoint has state for it
    #[arg(long, value_name = "ID")]
    drop_state: Vec<String>,
    /// Keep a query's state although it lacks a new aggregate or column, and start only that empty
    #[arg(long)]
    allow_partial_state: bool,
}

impl Resume {
    pub fn is_asked(&self) -> bool {
        self.from.is_some() || !self.drop_state.is_empty() || self.allow_partial_state
    }

    pub fn apply(&self, descriptor: &mut Descriptor) -> Result<()> {
        let from = self.from.map(|id| (CHECKPOINT_FROM, id.to_string()));
        let dropped = Some(&self.drop_state).filter(|ids| !ids.is_empty());
        let dropped = dropped.map(|ids| (DROP_STATE, ids.join(",")));
        let partial = self.allow_partial_state.then(|| (ALLOW_PARTIAL_STATE, "true".into()));
        for (key, value) in from.into_iter().chain(dropped).chain(partial) {
            ensure!(
                descriptor.setting(CHECKPOINT_URI).is_some(),
                "--from, --drop-state and --allow-partial-state need checkpoints: SET stormcql.checkpoint.uri"
            );
            if checkpoint_uri(&descriptor.settings).is_none() {
                log::warn!("{key} has no effect, since {CHECKPOINT_URI} is empty");
            }
            descriptor.settings.insert(key.to_lowercase(), value);
        }
        Ok(())
    }
}

/// Refuses an application that cannot start from its checkpoint, and says which one that is.
pub fn check_start(descriptor: &Descriptor, env: &BTreeMap<String, String>) -> Result<()> {
    let Some(store) = Store::of(descriptor, env)? else { return Ok(()) };
    let plan = plan_of(descriptor, &store)?;
    let id = fitting_start(&store, &plan)?;
    if id.is_none() {
        return Ok(());
    }
    store.refuse_stranded(id, &plan)?;
    edits::remark(&Succession::of(&plan, &store.manifest(id)?)?);
    progress::say(format!("resuming from checkpoint {id} in {}", store.location()));
    Ok(())
}

/// As `check_start`, but silent: a running application may yet take another checkpoint,
/// or publish what it has staged.
pub fn check_fit(descriptor: &Descriptor, env: &BTreeMap<String, String>) -> Result<()> {
    let Some(store) = Store::of(descriptor, env)? else { return Ok(()) };
    let plan = plan_of(descriptor, &store)?;
    let (mut id, began) = (fitting_start(&store, &plan)?, Instant::now());
    while !store.stranded(id, &plan)?.is_empty() && began.elapsed() < PUBLISHING {
        std::thread::sleep(Duration::from_millis(100));
        id = store.newest()?.1.start_of(&plan)?;
    }
    store.refuse_stranded(id, &plan)
}

/// For `submit --dry-run`. It writes nothing, and fails where the submission would.
pub fn rehearse(descriptor: &Descriptor, env: &BTreeMap<String, String>) -> Result<()> {
    let Some(store) = Store::of(descriptor, env)? else {
        return super::print(
            "The application takes no checkpoints, so all of it would start empty.\n",
        );
    };
    let (plan, location) = (plan_of(descriptor, &store)?, printable(store.location()));
    let id = match store.newest() {
        Ok((_, record)) => record.start_of(&plan)?,
        Err(lost) => plan.from.ok_or(lost)?,
    };
    if id.is_none() {
        return super::print(&format!(
            "All of it would start empty, from no checkpoint in {location}.\n"
        ));
    }
    let succession = Succession::of(&plan, &store.manifest(id)?)?;
    let account = printable_lines(edits::account(&succession));
    super::print(&format!("It would resume from checkpoint {id} in {location}.\n{account}"))?;
    ensure!(
        !succession.is_refused(),
        "the saved state does not fit, so the submission would be refused"
    );
    store.refuse_stranded(id, &plan)
}

/// The plan of a run that is about to start.
fn plan_of(descriptor: &Descriptor, store: &Store) -> Result<Plan> {
    let plan = Plan::new(descriptor, "")?;
    let states: BTreeSet<&str> =
        plan.components.values().flat_map(|it| &it.states).map(|it| &*it.uid).collect();
    // An output that has been removed may have staged rows to give up.
    let was_staging = |id: &String| {
        let manifest = store.newest().and_then(|(_, it)| store.manifest(it.start_of(&plan)?));
        manifest.is_ok_and(|it| it.components.get(id).is_some_and(|it| it.staging_target.is_some()))
    };
    for id in &plan.dropped {
        let is_known = states.contains(&**id) || plan.has(id) || was_staging(id);
        ensure!(
            is_known,
            "--drop-state {id}: those with state are {}",
            Vec::from_iter(states).join(", ")
        );
    }
    Ok(plan)
}

fn fitting_start(store: &Store, plan: &Plan) -> Result<CheckpointId> {
    store.repair(plan)?;
    let id = store.newest()?.1.start_of(plan)?;
    plan.components.keys().try_for_each(|component| store.heads(id, component, plan).map(drop))?;
    Ok(id)
}

/// Has the running application of this one's name stop reading and take a last checkpoint. If this
/// one cannot start after all, that one reads on.
pub fn take_last(descriptor: &Descriptor, env: &BTreeMap<String, String>) -> Result<()> {
    let Some(store) = Store::of(descriptor, env)? else { return Ok(()) };
    if store.newest()?.1.run.is_empty() {
        log::warn!(
            "this machine sees no checkpoints of the running application in {}, so it takes no \
             last one",
            store.location()
        );
        return Ok(());
    }
    progress::show("taking a last checkpoint…");
    let plan = plan_of(descriptor, &store)?;
    let (until, wanted) = (host::now() + STOP_MS, plan.from);
    store.amend(|record| (record.stop_until, record.wanted) = (until, wanted))?;
    let last = await_settled(&store, &plan)?;
    // This may be its first checkpoint, and so the first sight of its state.
    if let Err(refusal) =
        fitting_start(&store, &plan).and_then(|id| store.refuse_stranded(id, &plan))
    {
        read_on(descriptor, env)?;
        return Err(refusal);
    }
    match last {
        Some(id) => progress::say(format!("took a last checkpoint, {id}")),
        None => log::warn!(
            "the running application took no last checkpoint within {} s, so the new one starts \
             from an earlier one, and may send some rows to Kafka or a database again",
            PATIENCE.as_secs()
        ),
    }
    Ok(())
}

/// Undoes `take_last`, for an application that is not replaced after all.
pub fn read_on(descriptor: &Descriptor, env: &BTreeMap<String, String>) -> Result<()> {
    let Some(store) = Store::of(descriptor, env)? else { return Ok(()) };
    if store.newest()?.1.run.is_empty() {
        return Ok(());
    }
    store.amend(|record| (record.stop_until, record.wanted) = (0, None))
}

/// Also waits for the outputs that the new plan lacks to publish their last rows.
fn await_settled(store: &Store, plan: &Plan) -> Result<Option<CheckpointId>> {
    let asked_at = Instant::now();
    while asked_at.elapsed() < PATIENCE {
        let (_, record) = store.newest()?;
        if record.settled && store.stranded(record.complete, plan)?.is_empty() {
            return Ok(Some(record.complete));
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(None)
}

pub fn list(application: Application, name: Option<String>) -> Result<()> {
    let mut descriptor = application.load()?;
    descriptor.name = name.unwrap_or(descriptor.name);
    let store = Store::of(&descriptor, &engine::environment(&descriptor))?;
    let store =
        store.context("the application takes no checkpoints: SET stormcql.checkpoint.uri")?;
    let (_, record) = store.newest()?;
    if record.kept.is_empty() {
        progress::say(format!("there are no checkpoints in {}", store.location()));
        return Ok(());
    }
    let mut table =
        format!("{:<10} {:<29} {:>15} {:>15} {:>10}\n", "ID", "TAKEN", "BYTES", "NEW", "TOOK");
    for id in record.kept {
        let line = store.manifest(id).map(|manifest| {
            let taken = Value::Timestamp(manifest.started_at).to_text(&Zone::system());
            let took = format!("{} ms", manifest.completed_at - manifest.started_at);
            let next = if id == record.complete { "  (the next run starts here)" } else { "" };
            let [bytes, new] =
                [manifest.bytes, manifest.bytes.saturating_sub(manifest.shared_bytes)]
                    .map(progress::count);
            format!("{taken:<29} {bytes:>15} {new:>15} {took:>10}{next}")
        });
        table += &format!(
            "{:<10} {}\n",
            id.to_string(),
            line.unwrap_or_else(|error| printable(format!("{error:#}")))
        );
    }
    super::print(&table)
}
