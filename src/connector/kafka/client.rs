//! Turns `kafka.*` properties, in librdkafka's or Java's words, into a client's configuration.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail};
use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;

use super::login::Kerberos;
use super::settings;
use super::start::Reset;
use crate::properties::{Configured, env_references};

pub const PREFIX: &str = "kafka.";

/// Something to say of one `kafka.*` property.
pub struct Remark {
    /// Without the prefix.
    pub key: String,
    /// The client cannot work as asked; otherwise the property is only ignored or changed.
    pub refused: bool,
    pub message: String,
    pub help: Option<String>,
}

impl Remark {
    pub fn refused(key: &str, reason: &str, help: &str) -> Remark {
        let message = format!("{PREFIX}{key}: {reason}");
        Remark { key: key.into(), refused: true, message, help: Some(help.into()) }
    }

    pub fn warning(key: &str, what: &str) -> Remark {
        let message = format!("{PREFIX}{key} {what}");
        Remark { key: key.into(), refused: false, message, help: None }
    }

    fn ignored(key: &str, reason: &str) -> Remark {
        Remark::warning(key, &format!("is ignored: {reason}"))
    }
}

/// The properties as they were written, in lower case and without the prefix.
pub type Written<'a> = BTreeMap<String, &'a str>;

/// The user's client settings, in librdkafka's words.
#[derive(Clone, Default)]
pub struct Client {
    settings: BTreeMap<String, String>,
    /// `auto.offset.reset`, which the source applies itself.
    pub reset: Option<Reset>,
    pub kerberos: Option<Kerberos>,
    /// The login is in a `${env:…}` that has not been filled in.
    pub login_is_unknown: bool,
}

impl Client {
    /// Reads the settings of a task, whose `${env:…}` are filled in.
    pub fn of(connector: &Configured) -> Result<Client> {
        let (mut client, remarks) = Client::translate(connector);
        if let Some(remark) = remarks.into_iter().find(|remark| remark.refused) {
            bail!("{}. {}", remark.message, remark.help.unwrap_or_default());
        }
        if client.brokers().is_empty() {
            bail!(
                "{} has no brokers: add brokers = \"host:9092\" to its PROPERTIES, \
                 or SET \"operator.kafka.brokers\" = \"host:9092\"",
                connector.name
            );
        }
        if let Some(kerberos) = &client.kerberos {
            client.settings.extend(kerberos.prepare()?);
        }
        Ok(client)
    }

    /// Values that still hold `${env:…}` are taken on trust.
    pub fn translate(connector: &Configured) -> (Client, Vec<Remark>) {
        let written = connector.properties.iter();
        let written: Written = written
            .filter_map(|(key, value)| Some((key.strip_prefix(PREFIX)?.to_lowercase(), &**value)))
            .collect();
        let mut client = Client::default();
        let taken = written.iter().map(|(key, value)| client.take(key, value, &written));
        let mut remarks: Vec<_> = taken.filter_map(Result::err).collect();
        for (property, key) in [("brokers", "bootstrap.servers"), ("groupId", "group.id")] {
            if let Some(value) = connector.get(property) {
                let other = client.settings.insert(key.into(), value.trim().into());
                if other.is_some_and(|other| other.trim() != value.trim()) {
                    remarks.push(Remark::ignored(key, &format!("`{property}` goes before it")));
                }
            }
        }
        remarks.extend(client.take_login(&written).err());
        if client.get("ssl.keystore.location").is_some()
            && client.get("ssl.keystore.password").is_none()
        {
            let (reason, help) = ("it has no password", "set kafka.ssl.keystore.password");
            remarks.push(Remark::refused("ssl.keystore.location", reason, help));
        }
        (client, remarks)
    }

    fn take(&mut self, key: &str, value: &str, all: &Written) -> Result<(), Remark> {
        let name = settings::librdkafka_name(key);
        if let Some(reason) = settings::why_ours(name) {
            return Err(Remark::ignored(key, reason));
        }
        if let Some((nearest, same_meaning)) = settings::into_range(name, value) {
            self.set(key, name, &nearest.to_string())?;
            let changed = format!("is taken as {nearest}, the nearest that librdkafka allows");
            return if same_meaning { Ok(()) } else { Err(Remark::warning(key, &changed)) };
        }
        let store = |kind: &str| {
            let by_name = match value.rsplit('.').next().unwrap_or("").to_lowercase().as_str() {
                "pem" | "crt" | "cer" => "PEM",
                "p12" | "pfx" | "pkcs12" => "PKCS12",
                _ => "JKS",
            };
            all.get(&format!("ssl.{kind}.type")).unwrap_or(&by_name).to_uppercase()
        };
        match name {
            "sasl.jaas.config" => Ok(()),
            "sasl.mechanism" if !is_reference(value) => self.set(key, name, &value.to_uppercase()),
            "auto.offset.reset" if is_reference(value) => Ok(()),
            "auto.offset.reset" => {
                let choices = "write earliest, latest, none, or by_duration:PT1H for the last hour";
                let unknown = || Remark::refused(key, "there is no such choice", choices);
                self.reset = Some(Reset::parse(value).ok_or_else(unknown)?);
                Ok(())
            }
            "acks" if value.trim().parse() == Ok(0) => {
                self.set(key, name, "1")?;
                let why = "is taken as 1: with 0, records that the broker refuses would be lost";
                Err(Remark::warning(key, why))
            }
            "acks" if value.trim().parse().is_ok_and(|acks: u32| acks > 1) => {
                Err(Remark::refused(key, "brokers refuse this", "write all or 1"))
            }
            "client.dns.lookup" if value == "default" => Ok(()),
            "ssl.cipher.suites" => match settings::openssl_ciphers(value) {
                Ok(list) if list.is_empty() => {
                    Err(Remark::ignored(key, "librdkafka chooses among the suites of TLS 1.3"))
                }
                Ok(list) => self.set(key, name, &list),
                Err(why) => Err(Remark::refused(key, why, "`openssl ciphers -stdname` lists them")),
            },
            "ssl.truststore.location" if store("truststore") == "PEM" || is_reference(value) => {
                self.set(key, "ssl.ca.location", value)
            }
            "ssl.truststore.location" => Err(Remark::refused(
                key,
                &format!("a {} trust store cannot be read", store("truststore")),
                "run `keytool -list -rfc -keystore STORE > ca.pem`, \
                 and set kafka.ssl.ca.location = \"ca.pem\" instead",
            )),
            "ssl.keystore.location" => match store("keystore").as_str() {
                "PEM" => {
                    self.set(key, "ssl.certificate.location", value)?;
                    self.set(key, "ssl.key.location", value)
                }
                "JKS" if !is_reference(value) => Err(Remark::refused(
                    key,
                    "a JKS key store cannot be read",
                    "run `keytool -importkeystore -srckeystore STORE -destkeystore client.p12 \
                     -deststoretype PKCS12`, and name client.p12 here",
                )),
                _ => self.set(key, name, value),
            },
            "ssl.truststore.type" | "ssl.keystore.type" | "ssl.truststore.password" => Ok(()),
            "ssl.endpoint.identification.algorithm" if value.is_empty() => {
                self.set(key, name, "none")
            }
            _ => self.set(key, name, value),
        }
    }

    /// Keeps a setting if librdkafka accepts it.
    pub(super) fn set(&mut self, key: &str, name: &str, value: &str) -> Result<(), Remark> {
        match ClientConfig::new().set(name, value).create_native_config() {
            Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)) => {
                let help = settings::meant(key).map(|it| format!("did you mean {PREFIX}{it}?"));
                let reason = "the Kafka client, librdkafka, has no such setting";
                Err(Remark { help, ..Remark::ignored(key, reason) })
            }
            // The error's own text would show the value, which may be a secret.
            Err(KafkaError::ClientConfig(_, reason, ..)) if !is_reference(value) => {
                Err(Remark::refused(key, reason.trim(), SEE_THE_MANUAL))
            }
            _ => {
                self.settings.insert(name.into(), value.into());
                Ok(())
            }
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.settings.keys().map(String::as_str)
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        self.get(name)?.trim().parse().ok()
    }

    pub fn brokers(&self) -> &str {
        self.get("bootstrap.servers").unwrap_or("")
    }

    /// The user's settings over `defaults`.
    pub fn config(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("client.id", "stormcql");
        config.set("socket.keepalive.enable", "true");
        for (name, value) in defaults {
            config.set(*name, *value);
        }
        for (name, value) in &self.settings {
            config.set(name, value);
        }
        super::authorities::default_to_the_system(&mut config);
        // Java lets the first pause exceed the longest.
        let longest = self.number("reconnect.backoff.max.ms").unwrap_or(2000);
        let longest = longest.max(self.number("reconnect.backoff.ms").unwrap_or(100));
        config.set("reconnect.backoff.max.ms", longest.to_string());
        let debug = self.get("debug").is_some();
        config.set_log_level(if debug { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Warning });
        config
    }

    /// As `config`, for a consumer that commits only when told to.
    pub fn consumer_config(&self, group: &str, defaults: &[(&str, &str)]) -> ClientConfig {
        let mut config = self.config(defaults);
        config.set("group.id", group).set("enable.auto.commit", "false");
        // librdkafka wants a fetch to hold the largest request, although a consumer writes nothing.
        if self.get("fetch.max.bytes").is_some() {
            config.set("message.max.bytes", "1000");
        }
        config
    }
}

/// Why a client could not be made, without the values of its settings.
pub fn creation_error(error: KafkaError) -> anyhow::Error {
    match error {
        KafkaError::ClientConfig(_, reason, key, _) => anyhow!("{PREFIX}{key}: {reason}"),
        KafkaError::ClientCreation(reason) => anyhow!("cannot set up the Kafka client: {reason}"),
        other => other.into(),
    }
}

pub const SEE_THE_MANUAL: &str = "see librdkafka's CONFIGURATION.md";

pub fn is_reference(value: &str) -> bool {
    !env_references(value).is_empty()
}
