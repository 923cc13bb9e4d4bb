//! A `.cqltest` file: a script, a line `----`, then a step or an expectation on each line.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::value::RawValue;

use super::outcome::{Outcome, Rejection};
use crate::cli::script::key_and_value;
use crate::engine::host::{Answer, Record};
use crate::value::{Row, Value};

/// The item that names a record's partition, whether or not a METADATA column reads it.
pub const PARTITION: &str = "partition";

pub struct Case {
    pub script: String,
    pub ordered: bool,
    pub parameters: Vec<(String, String)>,
    /// The inner streams whose rows count even if no step expects one.
    pub watched: Vec<String>,
    /// The code that the script is to be refused with.
    pub refusal: Option<u16>,
    pub steps: Vec<Step>,
    /// The number of the line that gives that code.
    refusal_line: usize,
}

pub struct Step {
    pub line: usize,
    pub text: String,
    pub action: Action,
    pub expected: Outcome,
    /// The numbers of the lines that say what is expected.
    pub expected_lines: Vec<usize>,
}

pub enum Action {
    Feed { stream: String, record: Record },
    Wait(i64),
    End,
    Answer(Answer),
}

impl Case {
    /// A case that has no steps yet.
    pub fn of(script: String) -> Case {
        Case {
            script,
            ordered: false,
            parameters: Vec::new(),
            watched: Vec::new(),
            refusal: None,
            steps: Vec::new(),
            refusal_line: 0,
        }
    }

    pub fn parse(text: &str) -> Result<Case> {
        let lines: Vec<&str> = text.lines().collect();
        let separator = lines.iter().position(|line| line.trim() == "----");
        let separator =
            separator.context("there is no line ---- between the script and the steps")?;
        let mut case = Case::of(lines[..separator].join("\n"));
        for (number, line) in (1..).zip(&lines).skip(separator + 1) {
            case.add_line(number, line.trim_start()).with_context(|| format!("line {number}"))?;
        }
        Ok(case)
    }

    /// The file that the script is in, if the case only says `use PATH`.
    pub fn used_path(&self) -> Option<&str> {
        let mut lines = self.script.lines().map(str::trim).filter(|line| !is_blank(line));
        let (word, path) = lines.next()?.split_once(char::is_whitespace)?;
        (word.eq_ignore_ascii_case("use") && lines.next().is_none()).then_some(path.trim())
    }

    fn add_line(&mut self, number: usize, line: &str) -> Result<()> {
        if is_blank(line) {
            return Ok(());
        }
        ensure!(self.refusal.is_none(), "nothing can follow `error`");
        let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
        let (stream, record) = rest.trim_start().split_once(' ').unwrap_or((rest.trim(), ""));
        let action = match (word.trim().to_lowercase().as_str(), stream) {
            ("ordered", "") if self.steps.is_empty() => {
                self.ordered = true;
                return Ok(());
            }
            ("param", _) if self.steps.is_empty() => {
                self.parameters.push(key_and_value(rest).map_err(|why| anyhow!(why))?);
                return Ok(());
            }
            ("watch", _) if self.steps.is_empty() && !stream.is_empty() => {
                self.watched
                    .extend(rest.split([' ', ',']).filter(|it| !it.is_empty()).map(String::from));
                return Ok(());
            }
            ("error", code) if self.steps.is_empty() => {
                let code =
                    code.to_uppercase().strip_prefix("CQL-").and_then(|code| code.parse().ok());
                self.refusal = Some(code.context("expected a code, as in `error CQL-04012`")?);
                self.refusal_line = number;
                return Ok(());
            }
            (">" | "<" | "!" | "=", "") => bail!("expected a name after `{word}`"),
            ("<", _) => {
                self.expecting(number)?.expected.records.push((stream.into(), record.into()));
                return Ok(());
            }
            ("!", _) => return self.expect_rejection(number, stream, record),
            (">", _) if stream.contains('{') => feed_with_metadata(rest.trim_start())
                .context(r#"expected `> STREAM{"item": value, …} RECORD`"#)?,
            (">", _) => Action::Feed {
                stream: stream.into(),
                record: Record {
                    text: record.into(),
                    partition: String::new(),
                    metadata: Vec::new(),
                },
            },
            ("+", _) => {
                Action::Wait(milliseconds(rest).context("expected milliseconds, as in `+ 1500`")?)
            }
            ("end", "") => Action::End,
            ("=", _) => Action::Answer(
                answer(stream, record).context(r#"expected `= NAME ["arg"] -> [["column"]]`"#)?,
            ),
            _ => bail!(
                "`{line}` is no step: expected >, <, !, +, = or end, or first of all ordered, param, watch or error"
            ),
        };
        let has_ended = self.steps.iter().any(|step| matches!(step.action, Action::End));
        ensure!(!has_ended || !matches!(action, Action::Feed { .. }), "no record can follow `end`");
        let (text, expected) = (line.into(), Outcome::default());
        self.steps.push(Step { line: number, text, action, expected, expected_lines: Vec::new() });
        Ok(())
    }

    /// The step that this line says something about.
    fn expecting(&mut self, number: usize) -> Result<&mut Step> {
        let step = self.steps.last_mut().context("there is no step above it")?;
        step.expected_lines.push(number);
        Ok(step)
    }

    /// Only after a colon is the rest of the line a reason.
    fn expect_rejection(&mut self, number: usize, stream: &str, rest: &str) -> Result<()> {
        let (stream, reason) =
            stream.strip_suffix(':').map_or((stream, ""), |it| (it, rest.trim()));
        let step = self.expecting(number)?;
        if let Action::Feed { stream: fed, .. } = &step.action {
            ensure!(fed.eq_ignore_ascii_case(stream), "the step above feeds {fed}, not {stream}");
        }
        step.expected.rejected = Some(Rejection { stream: stream.into(), reason: reason.into() });
        Ok(())
    }

    /// The partitions that the steps feed, by the lower-case names of their streams.
    pub fn partitions(&self) -> Partitions {
        let mut all = Partitions::new();
        for step in &self.steps {
            if let Action::Feed { stream, record } = &step.action {
                all.entry(stream.to_lowercase()).or_default().insert(record.partition.clone());
            }
        }
        all
    }
}

pub type Partitions = BTreeMap<String, BTreeSet<String>>;

fn is_blank(line: &str) -> bool {
    line.trim().is_empty() || line.starts_with('#') || line.starts_with("--")
}

fn milliseconds(text: &str) -> Option<i64> {
    text.trim().parse().ok().filter(|millis| *millis >= 0)
}

/// Numbers keep their digits, to be read as their column's type.
fn text_of(json: &RawValue) -> Value {
    match serde_json::from_str::<Option<String>>(json.get()) {
        Ok(text) => text.map_or(Value::Null, |text| text.as_str().into()),
        Err(_) => json.get().into(),
    }
}

fn feed_with_metadata(line: &str) -> Result<Action> {
    let (stream, rest) = line.split_at(line.find('{').unwrap_or_default());
    let mut objects = serde_json::Deserializer::from_str(rest).into_iter();
    let items: BTreeMap<String, &RawValue> = objects.next().context("there are no items")??;
    let rest = &rest[objects.byte_offset()..];
    let text = rest
        .strip_prefix(' ')
        .or(rest.is_empty().then_some(""))
        .context("no space follows the }")?;
    let metadata: Vec<_> = items.into_iter().map(|(name, json)| (name, text_of(json))).collect();
    let partition = metadata.iter().find(|(name, _)| name.eq_ignore_ascii_case(PARTITION));
    let partition = partition.and_then(|(_, name)| name.as_str()).unwrap_or_default().into();
    Ok(Action::Feed {
        stream: stream.into(),
        record: Record { text: text.into(), partition, metadata },
    })
}

fn answer(datasource: &str, text: &str) -> Result<Answer> {
    let row = |values: Vec<&RawValue>| values.into_iter().map(text_of).collect::<Row>();
    let mut first = serde_json::Deserializer::from_str(text).into_iter();
    let args = row(first.next().context("there are no arguments")??);
    let rows = text[first.byte_offset()..].trim().strip_prefix("->").context("there is no ->")?;
    let rows = serde_json::from_str::<Vec<_>>(rows)?.into_iter().map(row).collect();
    Ok(Answer { datasource: datasource.into(), args, rows })
}

/// The file with other expectations for some of its steps, and all else as it was.
pub fn blessed(text: &str, changes: &[(&Step, Outcome)]) -> String {
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut lines: Vec<Vec<String>> = text.lines().map(|line| vec![line.into()]).collect();
    for (step, outcome) in changes {
        step.expected_lines.iter().for_each(|number| lines[number - 1].clear());
        lines[step.line - 1].extend(outcome.lines());
    }
    lines.concat().join(line_end) + line_end
}

/// The file with another code after `error`.
pub fn refused(text: &str, case: &Case, code: u16) -> String {
    let lines: Vec<&str> = text.split_inclusive('\n').take(case.refusal_line - 1).collect();
    let before = lines.concat();
    let line_end = if before.ends_with("\r\n") { "\r\n" } else { "\n" };
    format!("{before}error CQL-{code:05}{line_end}")
}
