//! A client of a Confluent-style schema registry. It waits through outages.

use std::fmt;
use std::time::Duration;

use anyhow::{Result, anyhow};
use apache_avro::Uuid;
use base64::Engine;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};
use url::Url;

use crate::outage::Outage;
use crate::properties::Values;
use crate::storage::read_authorities;

const CONTENT_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REFERENCES: usize = 200;

pub struct Registry {
    /// Without their logins. The first is the one to ask.
    urls: Vec<String>,
    authorization: Option<String>,
    agent: ureq::Agent,
    outage: Outage,
}

/// How a record names its schema.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Number(u32),
    Guid(Uuid),
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            SchemaId::Number(id) => id.fmt(f),
            SchemaId::Guid(guid) => guid.fmt(f),
        }
    }
}

/// A schema as the registry has it.
pub struct Source {
    kind: Option<String>,
    pub text: String,
    /// The names and texts of all the schemas that it needs.
    pub references: Vec<(String, String)>,
}

impl Source {
    /// `kind` is the registry's word for the format.
    pub fn expect(&self, kind: &str, format: &str) -> Result<(), String> {
        match self.kind.as_deref().unwrap_or("AVRO") {
            found if found == kind => Ok(()),
            "AVRO" => Err(format!("it is an AVRO schema, not {format}")),
            found => Err(format!("it is a {found} schema, not {format}")),
        }
    }
}

#[derive(Deserialize)]
struct Stored {
    schema: String,
    /// With its context. Older registries give none for an id.
    subject: Option<String>,
    #[serde(rename = "schemaType")]
    kind: Option<String>,
    #[serde(default)]
    references: Vec<Reference>,
}

#[derive(Clone, Deserialize, PartialEq)]
struct Reference {
    /// What the schema imports it as.
    #[serde(default)]
    name: String,
    subject: String,
    version: i64,
}

impl Stored {
    /// A reference that names no context is in that of the schema that makes it.
    fn qualified_references(&self, asked_under: Option<&str>) -> Vec<Reference> {
        let context = self.subject.as_deref().or(asked_under).and_then(context_of).unwrap_or("");
        let qualified = |Reference { name, subject, version }: &Reference| {
            let context = if context_of(subject).is_some() { "" } else { context };
            Reference {
                name: name.clone(),
                subject: format!("{context}{subject}"),
                version: *version,
            }
        };
        self.references.iter().map(qualified).collect()
    }
}

/// The `:.name:` at the start of a subject.
pub fn context_of(subject: &str) -> Option<&str> {
    Some(&subject[..subject.strip_prefix(":.")?.find(':')? + 3])
}

#[derive(Deserialize)]
struct Registered {
    id: u32,
    /// Only a look-up gives it.
    version: Option<i64>,
}

/// The registry's answer that it will not do as asked.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Refusal {
    #[serde(skip)]
    status: u16,
    error_code: u32,
    message: String,
}

impl Refusal {
    /// No such subject, version or schema. A bare 404 only says that the URL is no registry's.
    fn is_not_found(&self) -> bool {
        (40401..=40403).contains(&self.error_code)
    }
}

/// Reads a list of URLs. The error quotes none, because one may hold a password.
pub fn parse_urls(list: &str) -> Result<Vec<Url>, String> {
    let parse = |url: &str| {
        Url::parse(url.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()))
    };
    let urls: Option<_> = list.split(',').map(parse).collect();
    urls.ok_or_else(|| "it must be an http or https URL, or several with commas".into())
}

impl Registry {
    /// The one that a SerDe's properties name, if any.
    pub fn of(values: &Values) -> Result<Option<Registry>> {
        let password = values.text("registry.password").unwrap_or("");
        let login = values.text("registry.user").map(|user| (user, password));
        let registry = |urls| Registry::new(urls, login, values.text("registry.caFile"));
        values.text("registry.url").map(registry).transpose()
    }

    /// `authorities` is a PEM file to trust in place of the system's.
    fn new(list: &str, login: Option<(&str, &str)>, authorities: Option<&str>) -> Result<Registry> {
        let mut login = login.map(|(user, password)| format!("{user}:{password}"));
        let mut urls = Vec::new();
        for mut url in parse_urls(list).map_err(|why| anyhow!("`registry.url`: {why}"))? {
            if let Some(password) = url.password() {
                let written = format!("{}:{password}", url.username());
                login.get_or_insert(percent_decode_str(&written).decode_utf8_lossy().into());
            }
            let _ = (url.set_username(""), url.set_password(None));
            urls.push(url.as_str().trim_end_matches('/').to_string());
        }
        let roots = authorities.map_or(Ok(RootCerts::PlatformVerifier), read_authorities)?;
        let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(roots).build();
        let config = ureq::Agent::config_builder()
            .tls_config(tls)
            .http_status_as_error(false)
            .timeout_global(Some(TIMEOUT));
        let base64 = |login: String| base64::engine::general_purpose::STANDARD.encode(login);
        Ok(Registry {
            outage: Outage::new(format!("the schema registry at {}", urls.join(", "))),
            urls,
            authorization: login.map(|login| format!("Basic {}", base64(login))),
            agent: config.build().into(),
        })
    }

    /// The error says why the records that name this id can never be read.
    pub fn schema(&mut self, id: SchemaId, subject: Option<&str>) -> Result<Source, String> {
        let stored = match (id, subject) {
            (SchemaId::Guid(guid), _) => self.fetch(&format!("/schemas/guids/{guid}")),
            // The registry's ids are signed, and its answer to a larger one is that of a wrong URL.
            (SchemaId::Number(id), _) if i32::try_from(id).is_err() => None,
            (SchemaId::Number(id), None) => self.fetch(&format!("/schemas/ids/{id}")),
            // Each context of a registry has ids of its own, and the subject says which is meant.
            (SchemaId::Number(id), Some(subject)) => self.fetch_under(id, subject),
        };
        self.source(stored.ok_or("the registry has no such id")?, subject)
    }

    /// A subject that names no context may be only a guess from the topic's name, so the id is
    /// also looked for without it. That must not happen for a refusal that passes.
    fn fetch_under(&mut self, id: u32, subject: &str) -> Option<Stored> {
        let bare = format!("/schemas/ids/{id}");
        let path = format!("{bare}?subject={}", escaped(subject));
        if subject.starts_with(":.") {
            return self.fetch(&path);
        }
        let mut without = None;
        loop {
            match (self.request(&path, None), without.take()) {
                (Ok(stored), _) => return Some(stored),
                (Err(refusal), _) if refusal.is_not_found() => return self.fetch(&bare),
                (Err(refusal), _) if refusal.status == 401 => self.wait(refusal.message),
                (Err(_), None) => without = Some(self.fetch(&bare)),
                // It was refused before and after another request was not, so it will go on.
                (Err(Refusal { message, .. }), Some(stored)) => {
                    self.outage.set_aside();
                    log::warn!(
                        "schema {id} is taken from the registry's default context, since it \
                         cannot be had under subject `{subject}`: {message}"
                    );
                    return stored;
                }
            }
        }
    }

    /// The newest schema of a subject.
    pub fn latest(&mut self, subject: &str) -> Result<Source, String> {
        let stored = self.fetch(&format!("{}/versions/latest", subject_path(subject)));
        self.source(stored.ok_or("the registry has none")?, Some(subject))
    }

    /// The id of a schema under a subject, where it is added unless it is there.
    pub fn register(&mut self, subject: &str, schema: &serde_json::Value) -> Result<u32> {
        Ok(self.find_or_add(subject, schema)?.id)
    }

    /// As `register`, for a schema that another refers to by its version.
    pub fn register_version(&mut self, subject: &str, schema: &serde_json::Value) -> Result<i64> {
        let version = match self.find_or_add(subject, schema)?.version {
            None => self.find_or_add(subject, schema)?.version,
            known => known,
        };
        version.ok_or_else(|| anyhow!("{} gives `{subject}` no version", self.outage.server()))
    }

    fn find_or_add(&mut self, subject: &str, schema: &serde_json::Value) -> Result<Registered> {
        let (path, body) = (subject_path(subject), schema.to_string());
        // Looking it up needs no right to write, which producers often lack.
        let answer = match self.request(&path, Some(&body)) {
            Err(refusal) if refusal.is_not_found() => {
                self.request(&format!("{path}/versions"), Some(&body))
            }
            answer => answer,
        };
        answer.map_err(|Refusal { message, .. }| {
            anyhow!(
                "{} refuses the schema for subject `{subject}`: {message}",
                self.outage.server()
            )
        })
    }

    fn source(&mut self, stored: Stored, subject: Option<&str>) -> Result<Source, String> {
        let (mut references, mut texts) = (stored.qualified_references(subject), Vec::new());
        while let Some(Reference { name, subject, version }) = references.get(texts.len()) {
            if texts.len() >= MAX_REFERENCES {
                return Err(format!("it refers to over {MAX_REFERENCES} other schemas"));
            }
            let path = format!("{}/versions/{version}?deleted=true", subject_path(subject));
            let other = self.fetch(&path).ok_or(format!("the registry lacks `{subject}`"))?;
            let name = name.clone();
            for reference in other.qualified_references(Some(subject)) {
                if !references.contains(&reference) {
                    references.push(reference);
                }
            }
            texts.push((name, other.schema));
        }
        Ok(Source { kind: stored.kind, text: stored.schema, references: texts })
    }

    /// None if the registry has no such schema. A wrong login or URL is waited out like an outage,
    /// since it is no reason to reject records.
    fn fetch(&mut self, path: &str) -> Option<Stored> {
        loop {
            match self.request(path, None) {
                Ok(stored) => return Some(stored),
                Err(refusal) if refusal.is_not_found() => return None,
                Err(refusal) => self.wait(refusal.message),
            }
        }
    }

    /// A POST if there is a body. Tries again until the answer is one that would not change.
    fn request<T: DeserializeOwned>(
        &mut self,
        path: &str,
        body: Option<&str>,
    ) -> Result<T, Refusal> {
        loop {
            self.outage.attempt();
            let cause = match self.send(path, body) {
                Ok((200, text)) => match serde_json::from_str(&text) {
                    Ok(answer) => {
                        self.outage.over();
                        return Ok(answer);
                    }
                    Err(_) => "its answer is not a schema registry's".to_string(),
                },
                Ok((status, text)) => {
                    let mut refusal: Refusal = serde_json::from_str(&text).unwrap_or_default();
                    let advice = match status {
                        401 | 403 => "; check registry.user and registry.password",
                        404 if !refusal.is_not_found() => "; check registry.url",
                        _ => "",
                    };
                    refusal.message = format!("HTTP {status} {}{advice}", refusal.message);
                    refusal.status = status;
                    if refusal.is_not_found() {
                        self.outage.over();
                    }
                    if !matches!(status, 408 | 429 | 500..) {
                        return Err(refusal);
                    }
                    refusal.message
                }
                Err(error) => error.to_string(),
            };
            self.wait(cause);
        }
    }

    /// Waits until the next URL is to be tried.
    fn wait(&mut self, cause: String) {
        self.urls.rotate_left(1);
        self.outage.wait(cause);
    }

    fn send(&self, path: &str, body: Option<&str>) -> Result<(u16, String), ureq::Error> {
        let mut request = ureq::http::Request::builder()
            .method(if body.is_some() { "POST" } else { "GET" })
            .uri(format!("{}{path}", self.urls[0]))
            .header("Accept", CONTENT_TYPE)
            .header("Content-Type", CONTENT_TYPE);
        if let Some(authorization) = &self.authorization {
            request = request.header("Authorization", authorization);
        }
        let mut response = match body {
            Some(body) => self.agent.run(request.body(body)?)?,
            None => self.agent.run(request.body(())?)?,
        };
        Ok((response.status().as_u16(), response.body_mut().read_to_string()?))
    }
}

fn subject_path(subject: &str) -> String {
    format!("/subjects/{}", escaped(subject))
}

fn escaped(subject: &str) -> impl fmt::Display {
    const ESCAPED: &percent_encoding::AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(subject, ESCAPED)
}
