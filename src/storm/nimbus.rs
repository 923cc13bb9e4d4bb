//! Calls to a cluster's Nimbus, made by Storm's own client in a JVM.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{env, fs};

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Status, Worker, write_jar};
use crate::descriptor::Descriptor;
use crate::jvm::shim::{self, Shim, property};
use crate::jvm::{self, Installation, Java};

/// Where Nimbus is: `HOST[:PORT],…`. Storm has one port for all the hosts.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    hosts: Vec<String>,
    port: Option<u16>,
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Address, String> {
        let mut address = Address { hosts: Vec::new(), port: None };
        for seed in text.split(',').map(str::trim) {
            let (host, port) = match seed.rsplit_once(':') {
                Some((host, port)) if !seed.ends_with(']') => (host, Some(port)),
                _ => (seed, None),
            };
            if url::Host::parse(host).is_err() {
                return Err(format!("expected HOST[:PORT], not '{seed}'"));
            }
            if let Some(port) = port {
                let number = port.parse().ok().filter(|&number| number > 0);
                let number = number.ok_or(format!("'{port}' is not a port"))?;
                if *address.port.get_or_insert(number) != number {
                    return Err("Storm needs every Nimbus on the same port".into());
                }
            }
            address.hosts.push(host.trim_matches(['[', ']']).into());
        }
        Ok(address)
    }
}

impl Address {
    /// As Storm's script passes `-c` options.
    fn storm_options(&self) -> String {
        let mut options = vec![format!("nimbus.seeds={}", json!(self.hosts))];
        for key in ["nimbus.thrift.port", "nimbus.thrift.tls.port"] {
            options.extend(self.port.map(|port| format!("{key}={port}")));
        }
        let encode =
            |option: &String| url::form_urlencoded::byte_serialize(option.as_bytes()).collect();
        options.iter().map(encode).collect::<Vec<String>>().join(",")
    }
}

/// A Storm client, set up as the `storm` script would set it up.
#[derive(Clone, Debug)]
pub struct Client {
    pub java: Java,
    pub storm: Installation,
    /// The folder of `storm.yaml`, which need not exist.
    pub conf_dir: PathBuf,
    /// Overrides the script's settings and `storm.yaml`.
    pub address: Option<Address>,
    /// Shows Storm's log on stderr.
    pub verbose: bool,
}

impl Client {
    pub fn find(address: Option<Address>, verbose: bool) -> Result<Client> {
        let (java, storm) = jvm::find()?;
        Ok(Client { conf_dir: storm.client_conf_dir()?, java, storm, address, verbose })
    }

    /// Connects on its first call. StreamCQL's `streaming.storm.*` among `settings` apply.
    pub fn nimbus(&self, settings: &BTreeMap<String, String>) -> Result<Nimbus> {
        let dir = private_folder()?;
        let jar = shim::unpack(dir.path())?;
        self.start(dir, &jar, settings)
    }

    /// Packages an application and builds its topology. Nimbus is not asked yet.
    pub fn submission(&self, descriptor: &Descriptor, workers: &[Worker]) -> Result<Submission> {
        let dir = private_folder()?;
        let jar = dir.path().join("application.jar");
        write_jar(descriptor, workers, &jar)?;
        let nimbus = self.start(dir, &jar, &descriptor.settings)?;
        nimbus.call::<()>("build", json!({}))?;
        Ok(Submission { nimbus })
    }

    fn start(
        &self,
        dir: TempDir,
        jar: &Path,
        settings: &BTreeMap<String, String>,
    ) -> Result<Nimbus> {
        let mut class_path = self.storm.client_class_path();
        let extra = env::var_os("STORM_EXT_CLASSPATH").filter(|extra| !extra.is_empty());
        class_path.extend(extra.iter().flat_map(env::split_paths));
        class_path.extend([jar.into(), self.conf_dir.clone()]);
        let options = self.address.as_ref().map(Address::storm_options).unwrap_or_default();
        let user_options = shim::jvm_options("STORM_JAR_JVM_OPTS")?;

        let mut java = self.java.command();
        shim::add_common_options(&mut java, dir.path(), &user_options)?;
        java.arg(property("storm.home", &self.storm.home))
            .arg(property("storm.log.dir", dir.path()))
            .arg(property("java.io.tmpdir", dir.path()))
            .arg(property("storm.jar", jar))
            .args(kerberos_configuration().map(|file| property("java.security.krb5.conf", &file)))
            .arg(format!("-Dstorm.options={options}"))
            .args(self.verbose.then_some("-Dstormcql.log.level=info"))
            .args(user_options)
            .arg("-cp")
            .arg(env::join_paths(class_path)?)
            .arg("stormcql.Admin");
        let shim = Shim::start(java, dir.path().join("client.log"))?;
        let settings = settings.iter().filter(|(key, _)| key.starts_with("streaming."));
        let settings = json!(settings.collect::<BTreeMap<_, _>>());
        Ok(Nimbus { shim, settings, verbose: self.verbose, _dir: dir })
    }
}

/// The file that `kinit` reads, if it is not the system's. Java does not look at this variable.
fn kerberos_configuration() -> Option<PathBuf> {
    env::split_paths(&env::var_os("KRB5_CONFIG")?).find(|file| file.is_file())
}

fn private_folder() -> Result<TempDir> {
    let mut folder = tempfile::Builder::new();
    Ok(folder.prefix("stormcql").permissions(fs::Permissions::from_mode(0o700)).tempdir()?)
}

/// The cluster as a whole.
#[derive(Debug, Deserialize)]
pub struct Overview {
    /// The address that answered.
    pub nimbus: String,
    pub version: String,
    pub supervisors: u32,
    pub slots: u32,
    pub free_slots: i32,
    /// Every topology, whether or not it is ours.
    pub applications: Vec<ApplicationSummary>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ApplicationSummary {
    pub name: String,
    pub id: String,
    /// `ACTIVE`, `INACTIVE`, `REBALANCING` or `KILLED`.
    pub status: String,
    pub workers: u32,
    /// With Storm's own, such as ackers.
    pub tasks: u32,
    pub uptime_seconds: i64,
    /// What the scheduler last said of it.
    pub scheduler: Option<String>,
}

/// A JVM that calls Nimbus. A refusal is a [`ShimError`](crate::jvm::ShimError).
pub struct Nimbus {
    shim: Shim,
    settings: Value,
    verbose: bool,
    _dir: TempDir,
}

impl Nimbus {
    fn call<T: DeserializeOwned>(&self, command: &str, mut request: Value) -> Result<T> {
        request["command"] = command.into();
        request["settings"] = self.settings.clone();
        let answer = self.shim.call(&request);
        if self.verbose {
            eprint!("{}", String::from_utf8_lossy(&fs::read(&self.shim.log_file)?));
            fs::write(&self.shim.log_file, "")?;
        }
        answer
    }

    pub fn overview(&self) -> Result<Overview> {
        self.call("overview", json!({}))
    }

    pub fn status(&self, name: &str) -> Result<Status> {
        let known = self.call("status", json!({ "name": name }))?;
        Ok(Status::from_nimbus(known, jiff::Timestamp::now()))
    }

    /// Stops the sources, lets the rest drain, and returns when the name is free.
    pub fn kill(&self, name: &str) -> Result<()> {
        self.call("kill", json!({ "name": name }))
    }

    pub fn activate(&self, name: &str) -> Result<()> {
        self.call("activate", json!({ "name": name }))
    }

    pub fn deactivate(&self, name: &str) -> Result<()> {
        self.call("deactivate", json!({ "name": name }))
    }

    pub fn rebalance(&self, name: &str, workers: u16) -> Result<()> {
        self.call("rebalance", json!({ "name": name, "workers": workers }))
    }
}

/// An application that is packaged, and ready for its cluster.
pub struct Submission {
    pub nimbus: Nimbus,
}

/// What a submission would do.
#[derive(Debug, Deserialize)]
pub struct Plan {
    /// An application of that name runs, and has to be killed first.
    pub replaces: bool,
    /// That one has workers, and is not paused.
    pub replaced_is_active: bool,
    pub warnings: Vec<String>,
}

impl Submission {
    /// Checks the environment, the name, Nimbus's limits and the free slots. Changes nothing.
    pub fn check(&self, force: bool) -> Result<Plan> {
        self.nimbus.call("check", json!({ "force": force }))
    }

    /// Copies the running application of this name from the cluster. Gives a warning if it could
    /// not be put back just as it is.
    pub fn copy_old(&self) -> Result<Option<String>> {
        self.nimbus.call("copy_old", json!({}))
    }

    /// Submits that copy, unless something of its name runs. Says in a sentence what runs.
    pub fn put_back(&self) -> Result<String> {
        self.nimbus.call("put_back", json!({}))
    }

    pub fn submit(&self) -> Result<()> {
        self.nimbus.call("submit", json!({}))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_have_hosts_and_one_port() {
        let address: Address = "a, b.example:7000,[::1]".parse().unwrap();
        assert_eq!(address.hosts, ["a", "b.example", "::1"]);
        assert_eq!(address.port, Some(7000));
        for wrong in ["", "a,", "a:", "a:0", "a:70000", "a:1,b:2", "a b", "thrift://a:1"] {
            assert!(wrong.parse::<Address>().is_err(), "{wrong}");
        }
    }
}
