//! A real Storm cluster for a test: ZooKeeper, Nimbus and a supervisor, in a private network.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::{Value, json};
use stormcql::jvm::{Installation, Java};
use stormcql::storm::{Client, ClusterSpec, OneMachineCluster};
use tempfile::TempDir;

use super::network::Network;

pub const NEWEST: &str = "2.8.3";
/// Long enough for a loaded machine. Tests wait for a condition, so only a failure takes this long.
const PATIENCE: Duration = Duration::from_secs(150);

/// It ends when it is dropped or the test process dies.
pub struct Cluster {
    daemons: Mutex<OneMachineCluster>,
    pub client: Client,
    pub network: Network,
    dir: TempDir,
}

impl Cluster {
    /// The newest Storm, with four slots.
    pub fn start() -> Cluster {
        Cluster::start_with(NEWEST, 4, json!({}))
    }

    /// `conf` holds entries for `storm.yaml`. Storm 1 runs on the Java 8 in `STORMCQL_JAVA8_HOME`.
    pub fn start_with(version: &str, slots: u16, conf: Value) -> Cluster {
        let storm = Installation::fetch(version).unwrap();
        Cluster::start_on(Network::create(), java_for(&storm), storm, slots, conf)
    }

    pub fn start_on(
        network: Network,
        java: Java,
        storm: Installation,
        slots: u16,
        conf: Value,
    ) -> Cluster {
        let dir = tempfile::Builder::new().prefix("stormcql-test").tempdir().unwrap();
        fs::create_dir(dir.path().join("work")).unwrap();
        let mut entries: BTreeMap<String, Value> = serde_json::from_value(conf).unwrap();
        let quick_start = json!("-Xmx%HEAP-MEM%m -XX:+UseSerialGC -XX:TieredStopAtLevel=1");
        entries.entry("worker.childopts".into()).or_insert(quick_start);

        let _inside = network.enter();
        let home = dir.path().join("storm");
        let spec = ClusterSpec { java, storm, dir: home, slots, conf: entries };
        let daemons = OneMachineCluster::start(spec, &|| Ok(())).unwrap();
        Cluster { client: daemons.client(), daemons: Mutex::new(daemons), network, dir }
    }

    /// The folder that commands run in, for scripts, input and output.
    pub fn work(&self) -> PathBuf {
        self.dir.path().join("work")
    }

    /// Storm's home, with `conf/`, `data/` and `logs/`.
    pub fn home(&self) -> PathBuf {
        self.dir.path().join("storm")
    }

    /// Writes a file into the work folder.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.work().join(name);
        fs::write(&path, content).unwrap();
        path
    }

    /// The `stormcql` command, set up for this cluster.
    pub fn stormcql(&self, arguments: &[&str]) -> Command {
        self.command(Path::new(env!("CARGO_BIN_EXE_stormcql")), arguments)
    }

    /// Another build of `stormcql`, set up for this cluster.
    pub fn command(&self, program: &Path, arguments: &[&str]) -> Command {
        let mut command = self.network.command(program);
        command.args(arguments).current_dir(self.work());
        // Another home, since a ~/.storm would come before STORM_CONF_DIR.
        command.env("HOME", self.dir.path()).env("STORM_CONF_DIR", &self.client.conf_dir);
        command.env("STORM_HOME", &self.client.storm.home);
        command.env("JAVA_HOME", self.client.java.home().unwrap());
        command
    }

    /// Runs `stormcql`, which must succeed, and gives its stdout.
    pub fn run(&self, arguments: &[&str]) -> String {
        String::from_utf8(succeed(&mut self.stormcql(arguments)).stdout).unwrap()
    }

    /// The `java` command that `storm jar JAR stormcql.Main` runs.
    pub fn storm_jar(&self, jar: &Path) -> Command {
        self.storm_jar_with(jar, &[])
    }

    /// As `storm_jar`, with a `-c` for each of the options.
    pub fn storm_jar_with(&self, jar: &Path, options: &[&str]) -> Command {
        let mut java = self.storm(jar, options);
        java.arg("stormcql.Main");
        java
    }

    /// A client's `java` command, as Storm's script makes it, up to its main class.
    pub fn storm(&self, jar: &Path, options: &[&str]) -> Command {
        let (home, logs) = (&self.client.storm.home, self.home().join("logs"));
        let lib = if self.client.storm.is_storm_1() { "lib/*" } else { "lib-worker/*" };
        let mut class_path = Vec::from(["*", lib, "extlib/*"].map(|jars| home.join(jars)));
        class_path.extend([jar.into(), self.client.conf_dir.clone(), home.join("bin")]);
        let encode = |it: &&str| url::form_urlencoded::byte_serialize(it.as_bytes()).collect();
        let options: Vec<String> = options.iter().map(encode).collect();
        let mut java = self.network.command(&self.client.java.program);
        java.current_dir(self.work())
            .args(["-client", "-XX:TieredStopAtLevel=1", "-Ddaemon.name="])
            .arg(format!("-Dstorm.options={}", options.join(",")))
            .arg(format!("-Dstorm.home={}", home.display()))
            .arg(format!("-Dstorm.log.dir={}", logs.display()))
            .arg("-Djava.library.path=/usr/local/lib:/opt/local/lib:/usr/lib:/usr/lib64")
            .args(["-Dstorm.conf.file=", "-cp"])
            .arg(env::join_paths(class_path).unwrap())
            .arg(format!("-Dstorm.jar={}", jar.display()))
            .args(["-Dstorm.dependency.jars=", "-Dstorm.dependency.artifacts={}"]);
        java
    }

    /// What `status --json` prints.
    pub fn status(&self, name: &str) -> Value {
        serde_json::from_str(&self.run(&["status", name, "--json"])).unwrap()
    }

    /// Kills an application, and waits until its processes are gone.
    pub fn kill(&self, name: &str) {
        self.run(&["kill", name, "--wait", "0"]);
        self.wait_until("the workers are gone", || self.storm_workers(name).is_empty());
    }

    /// The process ids of an application's worker JVMs.
    pub fn storm_workers(&self, name: &str) -> Vec<u32> {
        let home = format!("-Dstorm.home={}", self.home().display());
        let id = format!("-Dstorm.id={name}-");
        let is_worker = |process: &Process| {
            let has = |start: &str| process.arguments.iter().any(|word| word.starts_with(start));
            has(&home) && has(&id) && !has("org.apache.storm.LogWriter")
        };
        processes().into_iter().filter(is_worker).map(|process| process.id).collect()
    }

    /// The process ids of an application's `stormcql worker` processes, one for each task.
    pub fn task_processes(&self, name: &str) -> Vec<u32> {
        let jvms = self.storm_workers(name);
        let is_task =
            |process: &Process| jvms.contains(&process.parent) && process.task().is_some();
        processes().into_iter().filter(is_task).map(|process| process.id).collect()
    }

    pub fn stop_nimbus(&self) {
        self.daemons.lock().unwrap().stop_nimbus();
    }

    pub fn start_nimbus(&self) {
        let _inside = self.network.enter();
        self.daemons.lock().unwrap().start_nimbus(&|| Ok(())).unwrap();
    }

    /// The text of all the workers' logs.
    pub fn worker_logs(&self) -> String {
        let pattern = self.home().join("logs/workers-artifacts/*/*/worker.log");
        let logs = glob::glob(pattern.to_str().unwrap()).unwrap().flatten();
        logs.map(|log| String::from_utf8_lossy(&fs::read(log).unwrap()).into_owned()).collect()
    }

    /// Waits for a condition. If it never holds, fails with what the workers complained of.
    pub fn wait_until(&self, what: &str, mut holds: impl FnMut() -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !holds() {
            let logs = self.worker_logs();
            if Instant::now() > deadline || logs.contains("stormcql has a bug") {
                let signs = [" WARN ", " ERROR ", "Caused by", "Exception: ", "stormcql has a bug"];
                let telling = |line: &&str| {
                    signs.iter().any(|sign| line.contains(sign)) && !line.contains("Netty-Client")
                };
                let complaints: Vec<&str> = logs.lines().filter(telling).collect();
                let latest = &complaints[complaints.len().saturating_sub(40)..];
                panic!("{}\nwaited in vain until {what}", latest.join("\n"));
            }
            thread::sleep(Duration::from_millis(500));
        }
    }
}

pub fn java_for(storm: &Installation) -> Java {
    match env::var_os("STORMCQL_JAVA8_HOME") {
        Some(home) if storm.is_storm_1() => Java::in_home(Path::new(&home)).unwrap(),
        _ => Java::find().unwrap(),
    }
}

/// Runs a command that must succeed.
pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output
}

/// Sends SIGKILL to a process that the cluster started.
pub fn kill_process(id: u32) {
    // SAFETY: kill takes no pointers.
    assert_eq!(unsafe { libc::kill(id as libc::pid_t, libc::SIGKILL) }, 0);
}

pub struct Process {
    pub id: u32,
    pub parent: u32,
    pub arguments: Vec<String>,
}

impl Process {
    /// For a `stormcql worker`, its application and its task, such as `clicks[0]`.
    pub fn task(&self) -> Option<(&str, &str)> {
        match &self.arguments[..] {
            [.., command, dashes, application, task] if command == "worker" && dashes == "--" => {
                Some((application, task))
            }
            _ => None,
        }
    }
}

/// Every process of this machine. A zombie has no arguments.
pub fn processes() -> Vec<Process> {
    let read = |entry: fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let parent = stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()?;
        let line = fs::read(entry.path().join("cmdline")).ok()?;
        let arguments =
            String::from_utf8_lossy(&line).split_terminator('\0').map(String::from).collect();
        Some(Process { id, parent, arguments })
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(read).collect()
}
