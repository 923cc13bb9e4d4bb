//! Makes a client that has no brokers, because only then does librdkafka compare its settings.

use rdkafka::ClientContext;
use rdkafka::client::Client as Native;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaType::{RD_KAFKA_CONSUMER, RD_KAFKA_PRODUCER};

use super::client::{Client, is_reference};
use super::{fetch, producer};

struct Silent;

impl ClientContext for Silent {}

/// Gives the reason why a task could not make its client. It opens no connection, and none of the
/// files that the settings name, which only the supervisors may have.
pub fn run(client: &Client, writes: bool) -> Result<(), String> {
    let (kind, mut config) = match writes {
        true => (RD_KAFKA_PRODUCER, producer::config(client)),
        false => (RD_KAFKA_CONSUMER, fetch::config(client, "")),
    };
    let settings = config.config_map();
    let is_left_out = |name: &str, value: &str| match name {
        "bootstrap.servers" | "group.id" | "debug" => true,
        "sasl.username" | "sasl.password" => false,
        "ssl.cipher.suites" | "ssl.curves.list" | "ssl.sigalgs.list" => is_reference(value),
        _ => name.starts_with("ssl.") || is_reference(value),
    };
    let left_out = settings.iter().filter(|(name, value)| is_left_out(name, value));
    let left_out: Vec<_> = left_out.map(|(name, _)| name.to_string()).collect();
    for name in left_out {
        config.remove(&name);
    }
    if client.login_is_unknown {
        config.set("sasl.username", "unknown").set("sasl.password", "unknown");
    }
    // Without the login, only the rest can be tried.
    if config.get("sasl.mechanism").is_none_or(|mechanism| mechanism == "GSSAPI") {
        let protocol = config.get("security.protocol").unwrap_or("").to_lowercase();
        config
            .set("security.protocol", if protocol.ends_with("ssl") { "ssl" } else { "plaintext" });
    }
    config.set("log_level", "0").set_log_level(RDKafkaLogLevel::Emerg);
    let native = config.create_native_config();
    match native.and_then(|native| Native::new(&config, native, kind, Silent)) {
        Err(KafkaError::ClientCreation(reason) | KafkaError::ClientConfig(_, reason, ..)) => {
            Err(reason)
        }
        _ => Ok(()),
    }
}
