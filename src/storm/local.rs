//! Storm in local mode, in a JVM of ours.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs};

use anyhow::{Context, Result};
use serde_json::json;

use crate::descriptor::Descriptor;
use crate::jvm::shim::{self, Shim, lock, property};
use crate::jvm::{self, Java};

const CONFIGURATION: &str = include_str!("../../storm-conf/local.yaml");

/// The Java, and the jars of Storm's server, that local mode runs on.
pub struct StormJvm {
    pub java: Java,
    pub class_path: Vec<PathBuf>,
}

impl StormJvm {
    /// Those that the user has installed, or a Storm from Maven.
    pub fn find() -> Result<StormJvm> {
        let (java, storm) = jvm::find()?;
        Ok(StormJvm { java, class_path: storm.server_class_path() })
    }
}

/// A JVM that runs Storm in local mode. It ends, with its workers, when this is dropped or this
/// process dies. Its methods may be called from several threads.
pub struct LocalStorm {
    shim: Shim,
    dir: PathBuf,
    /// The latest run of each application, by name.
    runs: Mutex<HashMap<String, String>>,
}

impl LocalStorm {
    /// Starts Storm with its files, and its log, in the private folder `dir`. It returns while the
    /// JVM is still starting; the first `submit` waits for that.
    pub fn start(dir: &Path, StormJvm { java, mut class_path }: StormJvm) -> Result<LocalStorm> {
        let dir = std::path::absolute(dir)?;
        let temporary = dir.join("tmp");
        fs::create_dir_all(&temporary)?;
        class_path.push(shim::unpack(&dir)?);
        let mut command = java.command();
        let user_options = shim::jvm_options("STORMCQL_JVM_OPTS")?;
        shim::add_common_options(&mut command, &dir, &user_options)?;
        command
            .arg(property("storm.conf.file", &shim::write(dir.join("storm.yaml"), CONFIGURATION)?))
            .arg(property("java.io.tmpdir", &temporary))
            .arg(property("storm.home", &temporary))
            .arg(property("storm.log.dir", &temporary))
            // Batches are short-lived garbage. A fixed young generation keeps the JVM's size level.
            .args(["-Xmn64m", "-Xms192m", "-XX:+ExitOnOutOfMemoryError"])
            .args(["-Dzookeeper.forceSync=no", "-Dzookeeper.preAllocSize=1024"])
            .arg("-Dzookeeper.jmx.log4j.disable=true")
            .args(user_options)
            .arg("-cp")
            .arg(env::join_paths(class_path)?)
            .arg("stormcql.LocalMode");
        let shim = Shim::start(command, dir.join("storm.log"))?;
        Ok(LocalStorm { shim, dir, runs: Mutex::default() })
    }

    /// Starts an application whose workers are this program. They find the socket `hub` in their
    /// configuration, as `stormcql.hub`. `env` holds the values of its `${env:…}` references.
    pub fn submit(
        &self,
        descriptor: &Descriptor,
        hub: &Path,
        env: &BTreeMap<String, String>,
    ) -> Result<()> {
        let folder = tempfile::Builder::new().prefix("application").tempdir_in(&self.dir)?.keep();
        let descriptor_file = shim::write(folder.join("descriptor.json"), descriptor.to_json())?;
        let files = folder.join("files");
        fs::create_dir(&files)?;
        crate::user::files::copy_into(&descriptor.added, &files)?;
        let worker = env::current_exe().context("cannot find this program's own file")?;
        let run = self.shim.call(&json!({
            "command": "submit",
            "descriptor": text(&descriptor_file)?,
            "env": env,
            "conf": {
                "stormcql.descriptor": text(&descriptor_file)?,
                "stormcql.files": text(&files)?,
                "stormcql.worker": text(&worker)?,
                "stormcql.hub": text(hub)?,
            },
        }))?;
        lock(&self.runs).insert(descriptor.name.clone(), run);
        Ok(())
    }

    /// Stops an application, without waiting. Its name can be used again at once.
    pub fn kill(&self, name: &str) -> Result<()> {
        let run =
            lock(&self.runs).remove(name).with_context(|| format!("{name} is not running"))?;
        self.shim.call(&json!({ "command": "kill", "name": run }))
    }

    /// Why the JVM has exited, if it has.
    pub fn failure(&self) -> Option<String> {
        self.shim.failure()
    }

    /// Why a worker of an application has ended, if one has. It is not restarted, and the JVM and
    /// its other applications go on.
    pub fn task_failure(&self, name: &str) -> Option<String> {
        self.shim.task_failure(lock(&self.runs).get(name)?)
    }

    pub fn log_file(&self) -> PathBuf {
        self.shim.log_file.clone()
    }
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("Storm cannot use {}: it is not UTF-8", path.display()))
}
