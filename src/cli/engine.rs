//! Starts an application on this machine, on either engine.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::descriptor::Descriptor;
use crate::engine::direct::Threads;
use crate::engine::host::{self, Application, Event, Hub, Mode, Request, Running, TaskId};
use crate::storm::{LocalStorm, StormJvm};

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
pub enum EngineKind {
    /// Storm in local mode
    Storm,
    /// The same tasks in this process, with no JVM
    Direct,
}

pub enum Engine {
    Direct,
    Storm(Arc<StormEngine>),
}

pub struct StormEngine {
    // The JVM is declared first so that it ends before its folder goes.
    storm: LocalStorm,
    folder: TempDir,
    applications: AtomicUsize,
}

/// The values that are set of the variables that the application refers to. From here on,
/// messages do not show them.
pub fn environment(descriptor: &Descriptor) -> BTreeMap<String, String> {
    let value = |name: &String| Some((name.clone(), std::env::var(name).ok()?));
    let env: BTreeMap<_, _> = descriptor.env.keys().filter_map(value).collect();
    if !env.is_empty() {
        crate::properties::conceal_env(&env, &descriptor.to_json());
    }
    env
}

impl Engine {
    pub fn new(kind: EngineKind) -> Result<Engine> {
        match kind {
            EngineKind::Direct => Ok(Engine::Direct),
            EngineKind::Storm => Engine::on_storm(StormJvm::find()?),
        }
    }

    pub fn on_storm(jvm: StormJvm) -> Result<Engine> {
        use std::os::unix::fs::PermissionsExt;
        let private = std::fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("stormcql-").permissions(private).tempdir();
        let folder = folder.context("cannot make a temporary folder")?;
        let storm = LocalStorm::start(folder.path(), jvm)?;
        Ok(Engine::Storm(Arc::new(StormEngine { storm, folder, applications: 0.into() })))
    }

    pub fn start(&self, descriptor: &Descriptor, mode: Mode) -> Result<Box<dyn Running>> {
        if mode != Mode::Test {
            crate::descriptor::user::refuse_tuples(descriptor)?;
        }
        let (mut descriptor, env) = (descriptor.clone(), environment(descriptor));
        let Engine::Storm(engine) = self else {
            let run = format!("{}-{:08x}", host::now() / 1000, fastrand::u32(..));
            return Ok(Box::new(Threads::start(Application::new(descriptor, run, env, mode)?)?));
        };
        let number = engine.applications.fetch_add(1, Ordering::Relaxed);
        if mode == Mode::Test {
            descriptor.name = format!("test-{number}");
            descriptor.env.retain(|name, _| env.contains_key(name));
        }
        let socket = engine.folder.path().join(format!("{number}.socket"));
        let hub = Hub::listen(&socket, mode)?;
        engine.storm.submit(&descriptor, &socket, &env).map_err(|error| engine.with_log(error))?;
        Ok(Box::new(OnStorm { engine: engine.clone(), name: descriptor.name, hub }))
    }
}

impl StormEngine {
    /// Keeps Storm's log when its folder goes, and names it.
    fn with_log(&self, error: anyhow::Error) -> anyhow::Error {
        let log = self.storm.log_file();
        let kept = tempfile::Builder::new().prefix("stormcql-").suffix(".log").tempfile();
        let kept = kept.and_then(|mut kept| {
            std::io::copy(&mut std::fs::File::open(&log)?, &mut kept)?;
            Ok(kept.keep()?.1)
        });
        let (Ok(kept), text) = (kept, format!("{error:#}")) else { return error };
        let (log, kept) = (log.display().to_string(), kept.display().to_string());
        match text.contains(&log) {
            true => anyhow::anyhow!(text.replace(&log, &kept)),
            false => anyhow::anyhow!("{text}\nStorm's log is {kept}"),
        }
    }
}

struct OnStorm {
    engine: Arc<StormEngine>,
    name: String,
    hub: Hub,
}

impl Running for OnStorm {
    fn tell(&mut self, task: &TaskId, request: Request) -> Result<()> {
        self.hub.tell(task, request);
        Ok(())
    }

    fn event(&mut self, wait: Duration) -> Result<Option<(TaskId, Event)>> {
        let storm = &self.engine.storm;
        let event = self.hub.event(wait);
        if event.is_none()
            && let Some(why) = storm.failure().or_else(|| storm.task_failure(&self.name))
        {
            // A worker's own account is the better one, and may be just behind.
            match self.hub.event(Duration::from_millis(200)) {
                Some(event) => return Ok(Some(event)),
                None => bail!(self.engine.with_log(anyhow::anyhow!(why))),
            }
        }
        Ok(event)
    }
}

impl Drop for OnStorm {
    fn drop(&mut self) {
        // It can only fail if Storm has gone already.
        _ = self.engine.storm.kill(&self.name);
    }
}
