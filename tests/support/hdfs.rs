//! A real HDFS: one DataNode, and one NameNode or a pair of them.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use stormcql::jvm::Java;
use stormcql::storage::{Address, FileSystem};
use tempfile::TempDir;

use super::daemon::{Daemon, succeed, unused_port};
use super::kdc::{Kdc, REALM};
use super::maven;

const NAME_NODE: &str = "hdfs.server.namenode.NameNode";
const LOGGING: &str = "log4j.rootLogger=INFO,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.Target=System.err
log4j.appender.out.layout=org.apache.log4j.SimpleLayout
";

pub struct Hdfs {
    name_nodes: Vec<Option<Daemon>>,
    data_node: Option<Daemon>,
    dir: TempDir,
    /// The NameNodes'.
    pub ports: Vec<u16>,
    /// `hdfs://localhost:PORT`, or `hdfs://tests` for a pair.
    pub root: String,
    /// With Kerberos, the realm's krb5.conf and the superuser's tickets.
    login: Option<(PathBuf, PathBuf)>,
}

/// Hadoop's jars. The first call downloads them, so it must come before a private network.
pub fn class_path() -> PathBuf {
    maven::class_path("hadoop", "3.4.2", include_str!("hadoop-pom.xml"))
}

fn properties(pairs: &[(String, String)]) -> String {
    let property = |(name, value): &(String, String)| {
        format!("  <property><name>{name}</name><value>{value}</value></property>\n")
    };
    pairs.iter().map(property).collect()
}

impl Hdfs {
    /// Listens on loopback, in the network that this thread is in. Whoever runs the tests is its
    /// superuser.
    pub fn start() -> Hdfs {
        Hdfs::start_with(1, None)
    }

    /// A pair of NameNodes, of which the first is active, that ask for Kerberos and encrypt all
    /// traffic.
    pub fn start_secure_pair(kdc: &Kdc) -> Hdfs {
        Hdfs::start_with(2, Some(kdc))
    }

    fn start_with(name_nodes: usize, kdc: Option<&Kdc>) -> Hdfs {
        let ports = Vec::from_iter((0..name_nodes).map(|_| unused_port()));
        let is_pair = name_nodes > 1;
        let root = if is_pair { "tests".into() } else { format!("localhost:{}", ports[0]) };
        let mut hdfs = Hdfs {
            name_nodes: ports.iter().map(|_| None).collect(),
            data_node: None,
            dir: TempDir::new().unwrap(),
            ports,
            root: format!("hdfs://{root}"),
            login: kdc.map(|kdc| (kdc.config.clone(), kdc.ticket_cache("hdfs/localhost"))),
        };
        hdfs.configure();
        succeed(hdfs.java(NAME_NODE).args(["-Ddfs.ha.namenode.id=nn0", "-format", "-force"]));
        if is_pair {
            succeed(Command::new("cp").args(["-r", "nn0", "nn1"]).current_dir(&hdfs.dir));
        }
        hdfs.start_data_node();
        (0..name_nodes).for_each(|index| hdfs.start_name_node(index));
        if is_pair {
            hdfs.make_active(0);
        }
        hdfs
    }

    fn configure(&self) {
        let dir = self.dir.path().display();
        let (mut core, mut site) = (vec![("fs.defaultFS".into(), self.root.clone())], Vec::new());
        let mut set = |name: &str, value: &str| site.push((name.to_owned(), value.to_owned()));
        let is_pair = self.ports.len() > 1;
        for (index, port) in self.ports.iter().enumerate() {
            let of = if is_pair { format!(".tests.nn{index}") } else { String::new() };
            set(&format!("dfs.namenode.rpc-address{of}"), &format!("localhost:{port}"));
            set(&format!("dfs.namenode.http-address{of}"), &format!("localhost:{}", unused_port()));
            set(&format!("dfs.namenode.name.dir{of}"), &format!("file://{dir}/nn{index}"));
        }
        if is_pair {
            let provider =
                "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider";
            set("dfs.nameservices", "tests");
            set("dfs.ha.namenodes.tests", "nn0, nn1");
            set("dfs.namenode.shared.edits.dir", &format!("file://{dir}/edits"));
            set("dfs.client.failover.proxy.provider.tests", provider);
        }
        if let Some((_, tickets)) = &self.login {
            core.push(("hadoop.security.authentication".into(), "kerberos".into()));
            core.push(("hadoop.rpc.protection".into(), "privacy".into()));
            set("dfs.block.access.token.enable", "true");
            set("dfs.data.transfer.protection", "privacy");
            set("ignore.secure.ports.for.testing", "true");
            let keytab = tickets.with_extension("keytab");
            for daemon in ["namenode", "datanode"] {
                set(
                    &format!("dfs.{daemon}.kerberos.principal"),
                    &format!("hdfs/localhost@{REALM}"),
                );
                set(&format!("dfs.{daemon}.keytab.file"), keytab.to_str().unwrap());
            }
        }
        // The jars lack the daemons' web pages, whose folders have to be on the class path.
        for pages in ["hdfs", "datanode", "static"] {
            fs::create_dir_all(self.conf_dir().join("webapps").join(pages)).unwrap();
        }
        let write = |name: &str, text: &str| fs::write(self.conf_dir().join(name), text).unwrap();
        let template = include_str!("hdfs-site.xml").replace("{dir}", &dir.to_string());
        write("hdfs-site.xml", &template.replace("{more}", &properties(&site)));
        write(
            "core-site.xml",
            &format!("<configuration>\n{}</configuration>\n", properties(&core)),
        );
        write("log4j.properties", LOGGING);
    }

    pub fn conf_dir(&self) -> PathBuf {
        self.dir.path().join("conf")
    }

    fn java(&self, class: &str) -> Command {
        let mut java = Command::new(Java::find().unwrap().program);
        java.args(["-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp"]);
        java.arg(std::env::join_paths([self.conf_dir(), class_path()]).unwrap());
        if let Some((config, tickets)) = &self.login {
            java.arg(format!("-Djava.security.krb5.conf={}", config.display()));
            java.env("KRB5CCNAME", tickets);
        }
        java.arg(format!("org.apache.hadoop.{class}")).current_dir(&self.dir);
        java
    }

    /// Gives it once its log has these words once more.
    fn daemon(&self, command: Command, name: &str, words: &str) -> Daemon {
        let log = self.dir.path().join(format!("{name}.log"));
        let count = || fs::read_to_string(&log).unwrap_or_default().matches(words).count();
        let before = count();
        Daemon::start(command, &log, libc::SIGKILL, || count() > before)
    }

    /// Waits until it has heard from the DataNode, and is out of safe mode.
    pub fn start_name_node(&mut self, index: usize) {
        let mut java = self.java(NAME_NODE);
        java.arg(format!("-Ddfs.ha.namenode.id=nn{index}"));
        let name = format!("nn{index}");
        self.name_nodes[index] = Some(self.daemon(java, &name, "Leaving safe mode"));
    }

    pub fn stop_name_node(&mut self, index: usize) {
        self.name_nodes[index] = None;
    }

    /// Such as SIGSTOP and SIGCONT.
    pub fn signal_name_node(&self, index: usize, signal: i32) {
        self.name_nodes[index].as_ref().unwrap().signal(signal);
    }

    /// The other one must be stopped or on standby.
    pub fn make_active(&self, index: usize) {
        let mut admin = self.java("hdfs.tools.DFSHAAdmin");
        succeed(admin.args(["-transitionToActive", "--forceactive", &format!("nn{index}")]));
    }

    pub fn start_data_node(&mut self) {
        let java = self.java("hdfs.server.datanode.DataNode");
        self.data_node = Some(self.daemon(java, "dn", "Opened streaming server"));
    }

    pub fn stop_data_node(&mut self) {
        self.data_node = None;
    }

    /// Runs `hdfs dfs` as the superuser, and gives what it prints.
    pub fn dfs(&self, arguments: &[&str]) -> Vec<u8> {
        super::cluster::succeed(self.shell().args(arguments)).stdout
    }

    pub fn shell(&self) -> Command {
        self.java("fs.FsShell")
    }

    /// What a client needs, but for a login.
    pub fn env(&self) -> Vec<(String, String)> {
        let config = self.login.iter().map(|(config, _)| ("KRB5_CONFIG", config.clone()));
        let all = config.chain([("HADOOP_CONF_DIR", self.conf_dir())]);
        all.map(|(name, path)| (name.into(), path.display().to_string())).collect()
    }

    /// Its paths are like `/in/a.csv`. This process cannot log in with Kerberos.
    pub fn files(&self) -> Arc<dyn FileSystem> {
        let root = Address::remote(&self.root).unwrap().unwrap();
        root.file_system_with(self.env(), Duration::from_secs(60)).unwrap()
    }
}
