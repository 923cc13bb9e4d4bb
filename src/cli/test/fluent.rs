//! A test whose steps come one by one, from the Java library's `CqlTester`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::case::{Action, PARTITION, Partitions};
use super::outcome::{Outcome, Rejection};
use super::session::{self, Session};
use super::watch;
use crate::cli::engine::Engine;
use crate::descriptor::{ComponentKind, Descriptor};
use crate::engine::host::{Answer, Mode, Record};
use crate::value::{Row, Value, printable_lines};

/// Values are text or NULL, and are read as their columns' types.
type Texts = Vec<Option<String>>;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    /// Gives the reason if the record is to be rejected.
    Feed {
        stream: String,
        record: String,
        metadata: BTreeMap<String, String>,
        rejected: bool,
    },
    Wait(u64),
    End {},
    Answer {
        lookup: String,
        arguments: Texts,
        rows: Vec<Texts>,
    },
    Take(String),
    Expect {
        stream: String,
        records: Vec<String>,
    },
}

pub struct Tester<'a> {
    descriptor: &'a Descriptor,
    session: Session<'a>,
    partitions: Partitions,
    /// The records of each output that have not been taken, by its name in lower case.
    outputs: BTreeMap<String, Vec<String>>,
    steps: usize,
    /// As a case's file would have it.
    last_step: String,
    has_ended: bool,
}

impl<'a> Tester<'a> {
    pub fn start(
        descriptor: &'a Descriptor,
        engine: &Engine,
        named: Partitions,
    ) -> Result<Tester<'a>> {
        let mut partitions = Partitions::new();
        for (stream, names) in named {
            let key = stream.to_lowercase();
            let is_input = descriptor.components.iter().any(|component| {
                matches!(&component.kind, ComponentKind::Source { stream, .. } if stream.to_lowercase() == key)
            });
            ensure!(is_input, "{stream} is no input stream or table, so it has no partitions");
            partitions.entry(key).or_default().extend(names);
        }
        let name = |sink: &str| sink.strip_prefix(watch::PREFIX).unwrap_or(sink).to_lowercase();
        let outputs = descriptor.sinks().map(|(sink, _)| (name(sink), Vec::new())).collect();
        let running = engine.start(descriptor, Mode::Test)?;
        let session = Session::start(descriptor, running, session::START, partitions.clone())?;
        let last_step = "(none yet)".into();
        Ok(Tester {
            descriptor,
            session,
            partitions,
            outputs,
            steps: 0,
            last_step,
            has_ended: false,
        })
    }

    pub fn call(&mut self, call: Call) -> Result<Json> {
        self.carry_out(call).map_err(|error| {
            let failure = format!("step {}: {}{error:#}", self.steps, self.last_step);
            anyhow!("FAILED {}: {}", self.descriptor.name, printable_lines(failure))
        })
    }

    /// An error is what follows the step in the failure's message.
    fn carry_out(&mut self, call: Call) -> Result<Json> {
        let (text, action, rejects) = match call {
            Call::Take(stream) => return Ok(json!(self.take(&stream)?)),
            Call::Expect { stream, records } => {
                let outcome = |records: Vec<String>| Outcome {
                    records: records.into_iter().map(|record| (stream.clone(), record)).collect(),
                    rejected: None,
                };
                let (actual, expected) = (outcome(self.take(&stream)?), outcome(records));
                ensure!(actual.is_like(&expected, false), "\n{}", actual.beside(&expected));
                return Ok(Json::Null);
            }
            Call::Feed { stream, record, metadata, rejected } => {
                let items =
                    if metadata.is_empty() { "".into() } else { json!(metadata).to_string() };
                let text = format!("> {stream}{items} {record}");
                let rejects =
                    rejected.then(|| Rejection { stream: stream.clone(), reason: "".into() });
                (text, Action::Feed { stream, record: record_of(record, metadata) }, rejects)
            }
            Call::Wait(millis) => {
                (format!("+ {millis}"), Action::Wait(millis.try_into().unwrap_or(i64::MAX)), None)
            }
            Call::End {} => ("end".into(), Action::End, None),
            Call::Answer { lookup, arguments, rows } => {
                let text = format!("= {lookup} {} -> {}", json!(arguments), json!(rows));
                let rows = rows.into_iter().map(row_of).collect();
                let answer = Answer { datasource: lookup, args: row_of(arguments), rows };
                (text, Action::Answer(answer), None)
            }
        };
        (self.steps, self.last_step) = (self.steps + 1, text);
        let rejected = self.step(&action).map_err(|error| anyhow!(": {error:#}"))?;
        let [actual, expected] =
            [rejected, rejects].map(|rejected| Outcome { records: Vec::new(), rejected });
        ensure!(actual.is_like(&expected, false), "\n{}", actual.beside(&expected));
        Ok(json!(actual.rejected.map(|rejection| rejection.reason)))
    }

    fn step(&mut self, action: &Action) -> Result<Option<Rejection>> {
        if let Action::Feed { stream, record } = action {
            ensure!(!self.has_ended, "no record can follow `end`");
            // The source would pass over a record of a partition that it does not have.
            let known = self.partitions.get(&stream.to_lowercase());
            if !known.map_or(record.partition.is_empty(), |it| it.contains(&record.partition)) {
                bail!("{stream} has no partition '{}': give partitions() all", record.partition);
            }
        }
        self.has_ended |= matches!(action, Action::End);
        let outcome = self.session.take(action)?;
        for (stream, record) in outcome.records {
            self.outputs.entry(stream.to_lowercase()).or_default().push(record);
        }
        Ok(outcome.rejected)
    }

    fn take(&mut self, stream: &str) -> Result<Vec<String>> {
        let taken = self.outputs.get_mut(&stream.to_lowercase()).map(std::mem::take);
        taken.with_context(|| {
            let names: Vec<&str> = self.outputs.keys().map(String::as_str).collect();
            format!(": {stream} is no output or watched stream; those are: {}", names.join(", "))
        })
    }
}

fn record_of(text: String, items: BTreeMap<String, String>) -> Record {
    let partition = items.iter().find(|(name, _)| name.eq_ignore_ascii_case(PARTITION));
    let partition = partition.map(|(_, name)| name.clone()).unwrap_or_default();
    let metadata = items.into_iter().map(|(name, text)| (name, text.as_str().into())).collect();
    Record { text, partition, metadata }
}

fn row_of(texts: Texts) -> Row {
    texts.into_iter().map(|text| text.map_or(Value::Null, |text| text.as_str().into())).collect()
}
