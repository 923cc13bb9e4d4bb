//! A client's settings, as librdkafka understands them, for a fetcher that does without it.

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use kafka_protocol::protocol::StrBytes;
use rdkafka::ClientConfig;
use rdkafka::config::NativeClientConfig;

use super::connection::Address;
use super::sasl::Login;
use super::tls::{self, Tls};
use crate::connector::kafka::client::{Client, PREFIX, creation_error};
use crate::connector::kafka::start::Reset;

/// How the settings begin that choose whom to talk to, and how. Only librdkafka follows these.
const LIBRARY_ONLY: &[&str] =
    &["api.version.", "broker.", "client.dns.lookup", "client.rack", "debug", "topic.blacklist"];

const SHORTEST_BACKOFF: Duration = Duration::from_millis(50);

pub struct Options {
    pub(super) bootstrap: Vec<Address>,
    pub(super) client_id: StrBytes,
    pub(super) tls: Option<Tls>,
    pub(super) login: Option<Login>,
    pub(super) timeout: Duration,
    pub(super) connect_timeout: Duration,
    pub(super) keeps_alive: bool,
    /// 0 leaves it to the system.
    pub(super) receive_buffer: usize,
    pub(super) longest_answer: usize,
    pub(super) fetch_wait: Duration,
    pub(super) least_bytes: i32,
    pub(super) most_bytes: i32,
    pub(super) partition_bytes: i32,
    pub(super) queue_bytes: usize,
    pub(super) reads_committed: bool,
    pub(super) checks_crcs: bool,
    /// A record that is gone is an error.
    pub(super) is_strict: bool,
    backoff: [Duration; 2],
}

/// What the user has set, over our defaults and librdkafka's.
pub struct Settings<'a> {
    written: &'a ClientConfig,
    understood: NativeClientConfig,
}

impl<'a> Settings<'a> {
    /// A setting that has no default.
    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.written.get(name)
    }

    pub fn get<T: FromStr>(&self, name: &str) -> Result<T> {
        let text = self.understood.get(name).map_err(creation_error)?;
        text.parse().ok().with_context(|| format!("{PREFIX}{name} cannot be read"))
    }

    fn millis(&self, name: &str) -> Result<Duration> {
        self.get(name).map(Duration::from_millis)
    }
}

impl Options {
    /// Fails with the reason why these settings take librdkafka.
    pub fn of(config: &ClientConfig, client: &Client) -> Result<Options> {
        let is_library_only = |name: &&str| match name.starts_with("ssl.") {
            true => !tls::SETTINGS.contains(name),
            // Configurations of Java's clients often spell out this default.
            false if client.get(name) == Some("use_all_dns_ips") => false,
            false => LIBRARY_ONLY.iter().any(|start| name.starts_with(start)),
        };
        if let Some(name) = client.names().find(is_library_only) {
            bail!("{PREFIX}{name} is set");
        }
        let understood = config.create_native_config().map_err(creation_error)?;
        let settings = Settings { written: config, understood };
        let listed = client.brokers().split([',', ' ']).filter(|it| !it.is_empty());
        let bootstrap = Vec::from_iter(listed.filter_map(Address::parse));
        ensure!(!bootstrap.is_empty(), "the brokers' addresses cannot be read");
        let protocol: String = settings.get("security.protocol")?;
        let login = || Login::of(&settings, client.kerberos.as_ref());
        let queue_bytes = settings.get::<usize>("queued.max.messages.kbytes")? << 10;
        let mut most_bytes: i32 = settings.get("fetch.max.bytes")?;
        if settings.text("fetch.max.bytes").is_none() {
            most_bytes = most_bytes.min(queue_bytes.try_into().unwrap_or(i32::MAX));
        }
        let longest_answer: usize = settings.get("receive.message.max.bytes")?;
        Ok(Options {
            bootstrap,
            client_id: StrBytes::from_string(settings.get("client.id")?),
            tls: protocol.ends_with("ssl").then(|| Tls::new(&settings)).transpose()?,
            login: protocol.starts_with("sasl").then(login).transpose()?,
            timeout: settings.millis("socket.timeout.ms")?,
            connect_timeout: settings.millis("socket.connection.setup.timeout.ms")?,
            keeps_alive: settings.get("socket.keepalive.enable")?,
            receive_buffer: settings.get("socket.receive.buffer.bytes")?,
            longest_answer: longest_answer.max(most_bytes as usize + 512),
            fetch_wait: settings.millis("fetch.wait.max.ms")?,
            least_bytes: settings.get("fetch.min.bytes")?,
            most_bytes,
            partition_bytes: settings.get("fetch.message.max.bytes")?,
            queue_bytes,
            reads_committed: settings.get::<String>("isolation.level")? == "read_committed",
            checks_crcs: settings.get("check.crcs")?,
            is_strict: client.reset == Some(Reset::Fail),
            backoff: [
                settings.millis("reconnect.backoff.ms")?,
                settings.millis("reconnect.backoff.max.ms")?,
            ],
        })
    }

    /// How long to wait after a failure that follows so many others.
    pub(super) fn backoff(&self, failures: u32) -> Duration {
        let [first, longest] = self.backoff;
        let delay = (first * (1 << failures.min(16))).min(longest).max(SHORTEST_BACKOFF);
        // Tasks that lost a broker together should not all return to it at the same instant.
        delay.mul_f64(0.75 + fastrand::f64() / 4.0)
    }
}
