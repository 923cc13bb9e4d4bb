//! A client of HDFS that is made anew after a failure, and whose calls end in time.

use std::io::{self, ErrorKind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};
use tokio::runtime::Runtime;

use super::keytab;
use super::site::Site;
use crate::storage::retries::{away, is_away};
use crate::storage::variables::Variables;

const DEFAULT_PORT: u16 = 8020;

pub struct Connection {
    /// A name service, or a host and port.
    pub authority: String,
    site: Site,
    user: Option<String>,
    /// A principal, and the keytab's path.
    keytab: Option<(String, String)>,
    timeout: Duration,
    state: Mutex<State>,
    /// Its thread carries the traffic, and keeps the leases of open files.
    runtime: Runtime,
}

#[derive(Default)]
struct State {
    client: Option<Client>,
    /// How many clients there have been.
    made: usize,
    has_answered: bool,
}

fn name_nodes_key(service: &str) -> String {
    format!("dfs.ha.namenodes.{service}")
}

fn resolve(authority: &str, site: &Site) -> Result<String> {
    let default = site.get("fs.defaultFS").or(site.get("fs.default.name"));
    let default = default.and_then(|url| url.strip_prefix("hdfs://")?.split('/').next());
    let authority = Some(authority).filter(|it| !it.is_empty()).or(default).context(
        "hdfs:/// names no NameNode, and HADOOP_CONF_DIR gives no fs.defaultFS that is on HDFS",
    )?;
    let has_port = authority.rsplit_once(':').is_some_and(|(_, it)| it.parse::<u16>().is_ok());
    if has_port || site.get(&name_nodes_key(authority)).is_some() {
        return Ok(authority.into());
    }
    let federated = site.get(&format!("dfs.namenode.rpc-address.{authority}"));
    Ok(federated.map_or_else(|| format!("{authority}:{DEFAULT_PORT}"), String::from))
}

impl Connection {
    pub fn new(authority: &str, variables: &Variables, timeout: Duration) -> Result<Connection> {
        let mut site = Site::load(variables)?;
        let login = site.values.entry("hadoop.security.authentication".into()).or_default();
        let is_secure = login.eq_ignore_ascii_case("kerberos");
        *login = if is_secure { "kerberos" } else { "simple" }.into();
        // Each NameNode is asked, and then the waiting is ours, so that it shows.
        site.values.insert("dfs.client.failover.max.attempts".into(), "5".into());
        site.values.insert("dfs.client.failover.sleep.base.millis".into(), "0".into());
        // A read has to leave a silent DataNode for another before the attempt is given up.
        site.values
            .insert("dfs.client.socket-timeout".into(), (timeout / 2).as_millis().to_string());
        let keytab = variables.get("KRB5_CLIENT_KTNAME").filter(|_| is_secure);
        let keytab = keytab.map(|path| keytab::principal(path).map(|name| (name, path.into())));
        let user = variables.get(if is_secure { "HADOOP_PROXY_USER" } else { "HADOOP_USER_NAME" });
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        Ok(Connection {
            authority: resolve(authority, &site)?,
            site,
            user: user.map(String::from),
            keytab: keytab.transpose().context("KRB5_CLIENT_KTNAME")?,
            timeout,
            state: Mutex::default(),
            runtime: runtime.worker_threads(1).thread_name("hdfs").enable_all().build()?,
        })
    }

    /// What Hadoop leaves to the client to choose for a new file. Its permission has the bits of
    /// a folder's.
    pub fn write_options(&self) -> Result<WriteOptions> {
        let umask = self.site.get("fs.permissions.umask-mode").unwrap_or("022");
        let umask = u32::from_str_radix(umask, 8).ok();
        ensure!(umask.is_some(), "fs.permissions.umask-mode has to be in octal, such as 022");
        let mut options = WriteOptions::default().permission(0o777 & !umask.unwrap_or_default());
        options.replication = self.site.get("dfs.replication").and_then(|it| it.parse().ok());
        Ok(options)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn session(&self) -> io::Result<Session<'_>> {
        let mut state = self.state();
        let client = match &state.client {
            Some(client) => client.clone(),
            None => {
                let client = self.new_client(&state)?;
                state.made += 1;
                state.client.insert(client).clone()
            }
        };
        Ok(Session { client, number: state.made, connection: self })
    }

    fn new_client(&self, state: &State) -> io::Result<Client> {
        let mut values = self.site.values.clone();
        // A client starts with the first NameNode, and would never get past one that is frozen.
        if let Some(list) = values.get_mut(&name_nodes_key(&self.authority)) {
            let mut names = Vec::from_iter(list.split(',').map(str::trim));
            let turn = state.made % names.len();
            names.rotate_left(turn);
            *list = names.join(",");
        }
        let mut builder = ClientBuilder::new()
            .with_url(format!("hdfs://{}", self.authority))
            // Or else it reads this machine's files, under those that were chosen.
            .with_config_dir("/dev/null")
            .with_config(values)
            .with_io_runtime(self.runtime.handle().clone());
        if let Some(user) = &self.user {
            builder = builder.with_user(user);
        }
        if let Some((principal, path)) = &self.keytab {
            builder = builder.with_kerberos_principal(principal).with_kerberos_keytab(path);
        }
        builder.build().map_err(|error| judge(error, state.has_answered))
    }
}

/// The client of one attempt.
pub struct Session<'a> {
    pub client: Client,
    number: usize,
    connection: &'a Connection,
}

impl Session<'_> {
    /// Waits for one call, which has to be short on a server that is well.
    pub fn wait<T>(&self, call: impl Future<Output = hdfs_native::Result<T>>) -> io::Result<T> {
        let Connection { runtime, timeout, .. } = self.connection;
        let answer = runtime.block_on(async { tokio::time::timeout(*timeout, call).await });
        let mut state = self.connection.state();
        let answer = match answer {
            Ok(answer) => answer.map_err(|error| judge(error, state.has_answered)),
            Err(_) => Err(away("it has not answered")),
        };
        match &answer {
            // Another thread may have a newer client, which has found the active NameNode.
            Err(error) if is_away(error) && state.made == self.number => state.client = None,
            Err(error) if is_away(error) || error.kind() == ErrorKind::PermissionDenied => {}
            _ => state.has_answered = true,
        }
        answer
    }
}

/// A login that has worked may work again, when the KDC is back or the ticket has been renewed.
fn judge(error: HdfsError, has_answered: bool) -> io::Error {
    use HdfsError::*;
    let kind = match &error {
        RPCError(class, message) | FatalRPCError(class, message) => {
            return judge_exception(class, message, has_answered);
        }
        GSSAPIError(_, _, cause) | SASLError(cause) => return no_login(cause, has_answered),
        NoSASLMechanism => return no_login("HDFS offers no way that is open", has_answered),
        // The library keeps to itself what the NameNode said before it hung up.
        IOError(cause) if cause.kind() == ErrorKind::ConnectionAborted => {
            let hint = " (it does if it asks for Kerberos, and HADOOP_CONF_DIR does not say so)";
            let hint = if has_answered { "" } else { hint };
            return away(format_args!("the NameNode has closed the connection{hint}"));
        }
        IOError(cause) => return away(cause),
        OperationFailed(cause) if cause.contains("gssapi") || cause.contains("GSSAPI") => {
            return no_login(cause, false);
        }
        DataTransferError(_) | ChecksumError | BlocksNotFound(_) | OperationFailed(_) => {
            return away(error);
        }
        FileNotFound(_) => return io::Error::new(ErrorKind::NotFound, "there is no such file"),
        AlreadyExists(message) => {
            return io::Error::new(ErrorKind::AlreadyExists, first_line(message));
        }
        UnsupportedFeature(cause) if cause.contains("encryption zone") => {
            let why = "it is in an encryption zone, and those are not supported";
            return io::Error::new(ErrorKind::Unsupported, why);
        }
        _ => ErrorKind::Other,
    };
    io::Error::new(kind, error.to_string())
}

fn no_login(cause: &str, may_pass: bool) -> io::Error {
    let said = format!(
        "cannot log in with Kerberos (run kinit, or name a keytab in KRB5_CLIENT_KTNAME): {}",
        cause.trim()
    );
    match may_pass || cause.contains("Cannot contact any KDC") {
        true => away(said),
        false => io::Error::new(ErrorKind::PermissionDenied, said),
    }
}

/// The rest is Java's stack.
fn first_line(message: &str) -> &str {
    message.lines().next().unwrap_or_default()
}

fn judge_exception(class: &str, message: &str, has_answered: bool) -> io::Error {
    let (class, said) = (class.rsplit(['.', '$']).next().unwrap_or(class), first_line(message));
    let kind = match class {
        "StandbyException" => return away("no NameNode is active"),
        "RetriableException"
        | "SafeModeException"
        | "NotReplicatedYetException"
        | "ObserverRetryOnActiveException"
        | "LeaseExpiredException"
        | "RecoveryInProgressException" => return away(said),
        // There are too few DataNodes.
        "IOException" if said.contains("could only be") => return away(said),
        "SaslException" | "GSSException" => return no_login(said, has_answered),
        "AccessControlException" | "AuthorizationException" => ErrorKind::PermissionDenied,
        "FileNotFoundException" => ErrorKind::NotFound,
        "DSQuotaExceededException" | "NSQuotaExceededException" => ErrorKind::QuotaExceeded,
        _ => ErrorKind::Other,
    };
    io::Error::new(kind, if said.is_empty() { class } else { said })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_authority_is_a_name_service_or_has_a_port() {
        let mut site = Site::default();
        assert!(resolve("", &site).unwrap_err().to_string().contains("fs.defaultFS"));
        let values = [
            ("fs.defaultFS", "hdfs://ha/"),
            ("dfs.ha.namenodes.ha", "a,b"),
            ("dfs.namenode.rpc-address.logs", "nn3:9000"),
        ];
        site.values.extend(values.map(|(key, value)| (key.to_owned(), value.to_owned())));
        for (written, meant) in
            [("", "ha"), ("ha", "ha"), ("logs", "nn3:9000"), ("nn", "nn:8020"), ("nn:1", "nn:1")]
        {
            assert_eq!(resolve(written, &site).unwrap(), meant);
        }
    }
}
