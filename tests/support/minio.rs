//! A real S3 server, MinIO, with one bucket.

use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use stormcql::storage::{Address, FileSystem};
use tempfile::TempDir;

use super::daemon::{Daemon, make_certificate, unused_port};

/// The bucket.
pub const ROOT: &str = "s3://tests";
pub const SECRET: &str = "marker-secret-key";

pub struct Minio {
    daemon: Option<Daemon>,
    dir: TempDir,
    pub port: u16,
    /// With TLS, the server's certificate.
    certificate: Option<PathBuf>,
}

impl Minio {
    /// Listens on loopback, in the network that this thread is in.
    pub fn start() -> Minio {
        Minio::start_in(TempDir::new().unwrap(), None)
    }

    pub fn start_with_tls() -> Minio {
        let dir = TempDir::new().unwrap();
        let (certificate, key) = make_certificate(dir.path(), "minio");
        fs::copy(&certificate, dir.path().join("public.crt")).unwrap();
        fs::copy(key, dir.path().join("private.key")).unwrap();
        Minio::start_in(dir, Some(certificate))
    }

    fn start_in(dir: TempDir, certificate: Option<PathBuf>) -> Minio {
        fs::create_dir_all(dir.path().join("data/tests")).unwrap();
        let mut minio = Minio { daemon: None, dir, port: unused_port(), certificate };
        minio.start_again();
        minio
    }

    pub fn stop(&mut self) {
        self.daemon = None;
    }

    pub fn start_again(&mut self) {
        let program = env::var_os("STORMCQL_MINIO_HOME").map(|it| Path::new(&it).join("bin/minio"));
        let mut server = Command::new(program.unwrap_or("minio".into()));
        server.args(["server", "data", "--certs-dir", ".", "--address"]);
        server.arg(format!("127.0.0.1:{}", self.port)).current_dir(&self.dir);
        server.envs([("MINIO_ROOT_USER", "tester"), ("MINIO_ROOT_PASSWORD", SECRET)]);
        server.envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off"), ("MINIO_CI_CD", "on")]);
        let answers = || {
            TcpStream::connect(("127.0.0.1", self.port)).is_ok() && self.files().list("/").is_ok()
        };
        let log = self.dir.path().join("log");
        self.daemon = Some(Daemon::start(server, &log, libc::SIGKILL, answers));
    }

    /// Such as SIGSTOP and SIGCONT.
    pub fn signal(&self, signal: i32) {
        self.daemon.as_ref().unwrap().signal(signal);
    }

    /// What a client needs. With these, it asks nothing of any other server.
    pub fn env(&self) -> Vec<(String, String)> {
        self.env_through(self.port)
    }

    /// As `env`, by way of a `Wire` or a `Relay`.
    pub fn env_through(&self, port: u16) -> Vec<(String, String)> {
        let scheme = if self.certificate.is_some() { "https" } else { "http" };
        let variables = [
            ("AWS_ENDPOINT_URL", &*format!("{scheme}://127.0.0.1:{port}")),
            ("AWS_ACCESS_KEY_ID", "tester"),
            ("AWS_SECRET_ACCESS_KEY", SECRET),
            ("AWS_CA_BUNDLE", self.certificate.as_ref().map_or("", |it| it.to_str().unwrap())),
            // Whatever the tests were started with.
            ("AWS_ENDPOINT_URL_S3", ""),
            ("AWS_SESSION_TOKEN", ""),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
        variables.into()
    }

    /// The bucket, whose paths are like `/in/a.csv`.
    pub fn files(&self) -> Arc<dyn FileSystem> {
        let bucket = Address::remote(ROOT).unwrap().unwrap();
        bucket.file_system_with(self.env(), Duration::from_secs(60)).unwrap()
    }
}
