//! What Storm and the shim tell a worker as it starts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::output::Output;
use crate::connector::has_relative_path;
use crate::descriptor::{ComponentKind, Descriptor};
use crate::engine::host::TaskId;
use crate::properties::{conceal_env, fill_env};
use crate::settings::{CHECKPOINT_URI, checkpoint_folder, checkpoint_uri};
use crate::user::OnStorm;

#[derive(Deserialize)]
pub struct Handshake {
    conf: Conf,
    #[serde(rename = "pidDir")]
    pid_dir: PathBuf,
    context: TopologyContext,
}

#[derive(Deserialize)]
struct Conf {
    #[serde(rename = "stormcql.descriptor")]
    descriptor: PathBuf,
    #[serde(rename = "stormcql.run")]
    run: String,
    /// The submitter's folder, where relative paths start.
    #[serde(rename = "stormcql.cwd")]
    cwd: Option<PathBuf>,
    /// In local mode, the command's socket.
    #[serde(rename = "stormcql.hub")]
    hub: Option<PathBuf>,
    /// The name that it was submitted under.
    #[serde(rename = "stormcql.name")]
    name: Option<String>,
    /// What `--set` said when the jar was submitted.
    #[serde(rename = "stormcql.settings", default)]
    settings: BTreeMap<String, String>,
    #[serde(rename = "stormcql.env", default)]
    env: BTreeMap<String, String>,
    #[serde(rename = "stormcql.user")]
    user: Option<OnStorm>,
}

#[derive(Deserialize)]
struct TopologyContext {
    taskid: u32,
    componentid: String,
    #[serde(rename = "task->component")]
    components: BTreeMap<u32, String>,
}

impl Handshake {
    /// The supervisor ends the processes that it finds in `pidDir`.
    pub fn answer(&self, output: &Output) -> Result<()> {
        let pid = std::process::id();
        let file = self.pid_dir.join(pid.to_string());
        std::fs::write(&file, "").with_context(|| format!("cannot create {}", file.display()))?;
        output.json(&serde_json::json!({ "pid": pid }))
    }

    pub fn hub(&self) -> Option<&Path> {
        self.conf.hub.as_deref()
    }

    pub fn for_user_code(&self) -> Option<OnStorm> {
        self.conf.user.clone()
    }

    /// Storm's ids for each component's tasks, in order.
    pub fn tasks(&self) -> BTreeMap<&str, Vec<u32>> {
        let mut tasks = BTreeMap::<&str, Vec<u32>>::new();
        for (id, component) in &self.context.components {
            tasks.entry(component).or_default().push(*id);
        }
        tasks
    }

    pub fn task(&self) -> TaskId {
        let TopologyContext { taskid, componentid, components } = &self.context;
        let before = components.range(..taskid).filter(|(_, component)| *component == componentid);
        TaskId { component: componentid.clone(), index: before.count() }
    }

    /// The descriptor as it was submitted, the run's name, and the `${env:…}` values.
    pub fn application(&self) -> Result<(Descriptor, String, BTreeMap<String, String>)> {
        let path = &self.conf.descriptor;
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let mut env = self.conf.env.clone();
        crate::storage::take_submitted_variables(&mut env);
        conceal_env(&env, &text);
        let mut descriptor =
            Descriptor::from_json(&text).context("this worker does not fit the descriptor")?;
        descriptor.name = self.conf.name.clone().unwrap_or(descriptor.name);
        for (key, value) in &self.conf.settings {
            if let Err(refusal) = crate::settings::check(key, value, None) {
                anyhow::bail!("the jar's --set is wrong: {}", refusal.message);
            }
            descriptor.settings.insert(key.clone(), value.clone());
        }
        // Storm may have been told to run other numbers of tasks, and has the last word.
        let tasks = self.tasks();
        for component in &mut descriptor.components {
            let ids = tasks.get(component.id.as_str());
            component.parallelism =
                ids.with_context(|| format!("{} has no task", component.id))?.len();
            if let (Some(why), 2..) = (&component.single_task, component.parallelism) {
                anyhow::bail!(
                    "{} was given several tasks, but can have only one: {why}",
                    component.id
                );
            }
        }
        if self.conf.hub.is_none() {
            // Storm keeps this folder for each worker, under `storm.local.dir`.
            let folder = std::path::absolute(self.pid_dir.with_file_name("tmp"))?;
            crate::spill::settle_on_cluster(&mut descriptor, &self.context.componentid, &folder);
        }
        match &self.conf.cwd {
            Some(folder) if folder.is_dir() => std::env::set_current_dir(folder)
                .with_context(|| format!("cannot enter {}", folder.display()))?,
            Some(folder) => self.refuse_relative_paths(&descriptor, folder)?,
            None => {}
        }
        Ok((descriptor, self.conf.run.clone(), env))
    }

    /// They would lead into the Storm worker's own folder, which is deleted with the application.
    fn refuse_relative_paths(&self, descriptor: &Descriptor, missing: &Path) -> Result<()> {
        let env = &self.conf.env;
        let own = descriptor.component(&self.context.componentid).into_iter();
        let mut with_chained = own.flat_map(|own| std::iter::once(own).chain(&own.chained));
        let component = with_chained.find(|component| {
            let connector = match &component.kind {
                ComponentKind::Source { spec, .. } => &spec.connector,
                ComponentKind::Sink { spec, .. } => &spec.connector,
                _ => return false,
            };
            connector.with_env(env).is_ok_and(|filled| has_relative_path(&filled))
        });
        let store = checkpoint_uri(&descriptor.settings);
        let store = store.and_then(|uri| checkpoint_folder(&fill_env(uri, env).ok()?).ok());
        let what = match component {
            Some(component) => format!("the `path` of {}", component.id),
            None if store.is_some_and(|folder| folder.is_relative()) => CHECKPOINT_URI.into(),
            None => return Ok(()),
        };
        anyhow::bail!(
            "{what} is relative to {}, where the application was submitted, but this supervisor \
             has no such folder; give an absolute path",
            missing.display()
        )
    }
}
