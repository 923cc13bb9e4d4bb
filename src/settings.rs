//! The keys that SET and `--set` know, and what their values must be.

use std::collections::BTreeMap;

use crate::properties::{Kind, Property, env_references, holds_secret, mask, parse_duration};
use crate::storage::Address;
use crate::syntax::{DIALECT, Diagnostic, Result, Span};
use crate::value::Zone;

pub const NAME: &str = "stormcql.name";
pub const STATE_TTL: &str = "stormcql.state.ttl";
pub const STATE_MEMORY: &str = "stormcql.state.memory";
pub const STATE_DIRECTORY: &str = "stormcql.state.directory";
pub const IDLE_TIMEOUT: &str = "stormcql.source.idleTimeout";
pub const CHECKPOINT_INTERVAL: &str = "stormcql.checkpoint.interval";
pub const TIMEZONE: &str = "streaming.operator.timezone";
pub const DEFAULT_SERDE: &str = "streaming.serde.default";
pub const COMMON_PARALLELISM: &str = "streaming.common.parallel.number";
/// A component's id follows.
pub const PARALLELISM_OF: &str = "stormcql.parallel.";
pub const CHECKPOINT_URI: &str = "stormcql.checkpoint.uri";
pub const CHECKPOINT_FROM: &str = "stormcql.checkpoint.from";
pub const CHECKPOINT_RETAIN: &str = "stormcql.checkpoint.retain";
pub const DROP_STATE: &str = "stormcql.checkpoint.dropState";
pub const ALLOW_PARTIAL_STATE: &str = "stormcql.checkpoint.allowPartialState";
pub const CHAINING: &str = "stormcql.chaining";
pub const PARTIAL_AGGREGATION: &str = "stormcql.partialAggregation";

/// Each task owns at least one key group.
pub const MAX_TASKS: usize = 256;

const TASKS: Kind = Kind::Int(1, MAX_TASKS as i64);
const RESOURCE: Kind = Kind::Int(1, i32::MAX as i64);
const SECONDS: Kind = Kind::Int(0, 86_400);

/// A key that ends in a dot is followed by a component's id.
pub const KNOWN: &[Property] = &[
    Property::new("streaming.storm.worker.number", Kind::Int(1, 10_000)).default("1"),
    Property::new(COMMON_PARALLELISM, TASKS).default("1"),
    Property::new("streaming.storm.nimbus.host", Kind::Text),
    Property::new("streaming.storm.nimbus.port", Kind::Int(1, 65_535)).default("6627"),
    Property::new("streaming.storm.submit.islocal", Kind::Bool).default("false"),
    Property::new("streaming.localtask.alivetime.ms", Kind::Int(0, i64::MAX)).default("5000"),
    Property::new("streaming.common.istestmodel", Kind::Bool).default("false"),
    Property::new("streaming.storm.killtask.waitseconds", SECONDS).default("3"),
    Property::new("streaming.storm.rebalance.waitseconds", SECONDS).default("10"),
    Property::new("streaming.killapplication.overtime", SECONDS).default("60"),
    Property::new(DEFAULT_SERDE, Kind::Text).default("SimpleSerDe"),
    Property::new(TIMEZONE, Kind::Checked(|name| Zone::named(name).map(drop))),
    Property::new(NAME, Kind::Text).required(),
    Property::new(STATE_TTL, Kind::Duration),
    Property::new(IDLE_TIMEOUT, Kind::Duration),
    Property::new(DIALECT, Kind::Choice(&["cql", "sql"])),
    Property::new(PARALLELISM_OF, TASKS),
    Property::new("stormcql.cpuPercent", RESOURCE),
    Property::new("stormcql.cpuPercent.", RESOURCE),
    Property::new("stormcql.memoryMb", RESOURCE),
    Property::new("stormcql.memoryMb.", RESOURCE),
    Property::new(PARTIAL_AGGREGATION, Kind::Bool).default("true"),
    Property::new(CHAINING, Kind::Bool),
    Property::new("stormcql.batchBytes", Kind::Size(1 << 30)),
    Property::new(STATE_MEMORY, Kind::Size(1 << 50)),
    Property::new(STATE_DIRECTORY, Kind::Checked(local_folder)),
    Property::new("stormcql.state.maxBytes", Kind::Size(1 << 50)),
    Property::new("stormcql.watermark.maxDrift", Kind::Duration).default("2 minutes"),
    Property::new(CHECKPOINT_FROM, Kind::Text),
    Property::new(DROP_STATE, Kind::Text),
    Property::new(ALLOW_PARTIAL_STATE, Kind::Bool).default("false"),
    Property::new(CHECKPOINT_URI, Kind::Text),
    Property::new(CHECKPOINT_INTERVAL, Kind::Checked(positive_duration)).default("10s"),
    Property::new("stormcql.checkpoint.timeout", Kind::Checked(positive_duration)).default("30s"),
    Property::new(CHECKPOINT_RETAIN, Kind::Int(1, 10_000)).default("3"),
];

/// StreamCQL's keys that no longer apply, by how they start, with what replaces them.
const RETIRED: &[(&str, &str)] = &[
    ("streaming.security.", "Storm's own client authenticates: configure it in storm.yaml"),
    ("streaming.storm.ha.", "list every Nimbus in storm.yaml's `nimbus.seeds`, or in --nimbus"),
    ("streaming.storm.thrift.", "set `storm.thrift.transport` in storm.yaml"),
    ("streaming.adaptor.", "Storm is the only platform, so remove it"),
    ("streaming.template.directory", "temporary files go where TMPDIR says"),
];

/// Flink's keys, with ours for each.
pub const FROM_FLINK: &[(&str, &str)] = &[
    ("pipeline.name", NAME),
    ("table.local-time-zone", TIMEZONE),
    ("parallelism.default", COMMON_PARALLELISM),
    ("table.exec.resource.default-parallelism", COMMON_PARALLELISM),
    ("table.exec.source.idle-timeout", IDLE_TIMEOUT),
    ("table.exec.state.ttl", STATE_TTL),
    ("execution.checkpointing.dir", CHECKPOINT_URI),
    ("state.checkpoints.dir", CHECKPOINT_URI),
    ("execution.checkpointing.interval", CHECKPOINT_INTERVAL),
    ("execution.checkpointing.timeout", "stormcql.checkpoint.timeout"),
    ("execution.checkpointing.num-retained", CHECKPOINT_RETAIN),
    ("state.checkpoints.num-retained", CHECKPOINT_RETAIN),
];

/// The normal key that a setting is stored under, be it spelt as in Flink.
pub fn own_key(key: &str) -> String {
    let found = FROM_FLINK.iter().find(|(theirs, _)| theirs.eq_ignore_ascii_case(key));
    normal_key(found.map_or(key, |(_, ours)| ours))
}

/// The value that is stored for one that was given under `key`.
pub fn own_value(key: &str, value: &str) -> String {
    match (&*key.to_lowercase(), value.trim()) {
        ("table.local-time-zone", "default") => Zone::system().into(),
        ("table.exec.resource.default-parallelism", "-1") => "1".into(),
        ("table.exec.source.idle-timeout", "-1" | "-1 ms" | "-1ms") => "off".into(),
        ("table.exec.source.idle-timeout" | "table.exec.state.ttl", _) => off_if_zero(value),
        // Flink's names are free text, but ours name a topology and its files.
        ("pipeline.name", name) => {
            name.replace(|c: char| !c.is_ascii_alphanumeric() && !" _".contains(c), "-")
        }
        _ => value.into(),
    }
}

/// To Flink, a timeout of zero is none.
pub fn off_if_zero(duration: &str) -> String {
    let is_zero = parse_duration(duration).is_some_and(|it| it.is_zero());
    if is_zero { "off" } else { duration }.into()
}

fn local_folder(text: &str) -> std::result::Result<(), String> {
    match text.starts_with('~') || text.contains("://") {
        true => Err("it must be a path on a local disk, with no ~ and no scheme".into()),
        false => Ok(()),
    }
}

fn positive_duration(text: &str) -> std::result::Result<(), String> {
    let positive = parse_duration(text).is_some_and(|length| !length.is_zero());
    positive.then_some(()).ok_or_else(|| "expected a duration, such as \"10 s\"".into())
}

/// The key as it is stored: in lower case, but for what follows `topology.`, which Storm reads.
pub fn normal_key(key: &str) -> String {
    match key.split_once('.') {
        Some((first, rest)) if first.eq_ignore_ascii_case("topology") => format!("topology.{rest}"),
        _ => key.to_lowercase(),
    }
}

pub fn known(key: &str) -> Option<&'static Property> {
    KNOWN.iter().find(|known| match key.split_at_checked(known.key.len()) {
        Some((start, rest)) => {
            start.eq_ignore_ascii_case(known.key) && rest.is_empty() != known.key.ends_with('.')
        }
        None => false,
    })
}

/// The id of the one component that the key is for, if it is such a key.
pub fn component_of(key: &str) -> Option<&str> {
    key.get(known(key)?.key.len()..).filter(|id| !id.is_empty())
}

/// Whether any of these keys is for this one component.
pub fn any_is_for<'a>(keys: impl IntoIterator<Item = &'a String>, id: &str) -> bool {
    keys.into_iter().any(|key| component_of(key) == Some(id))
}

pub fn default(key: &str) -> Option<&'static str> {
    known(key)?.default
}

/// Whether the key is read when an application is deployed or run, rather than compiled into it.
pub fn applies_after_compiling(key: &str) -> bool {
    let ours = ["topology.", "streaming.", "stormcql."].iter().any(|start| key.starts_with(start));
    let compiled = [TIMEZONE, DEFAULT_SERDE, CHAINING, DIALECT, NAME, STATE_TTL, IDLE_TIMEOUT];
    ours && !compiled.iter().any(|it| it.eq_ignore_ascii_case(key))
}

/// Where checkpoints go, unless none are taken. An empty value turns them off.
pub fn checkpoint_uri(settings: &BTreeMap<String, String>) -> Option<&str> {
    settings.get(CHECKPOINT_URI).map(String::as_str).filter(|uri| !uri.is_empty())
}

/// The folder that a value of `stormcql.checkpoint.uri` names, once its `${env:…}` are filled in.
pub fn checkpoint_folder(uri: &str) -> std::result::Result<Address, String> {
    if uri.starts_with('~') {
        return Err(format!(
            "{CHECKPOINT_URI} cannot start with ~, which only a shell knows: write ${{env:HOME}}"
        ));
    }
    if let Some(remote) = Address::remote(uri) {
        return remote.map_err(|why| format!("{CHECKPOINT_URI} is wrong: {why}"));
    }
    let folder = match url::Url::parse(uri) {
        Ok(url) if uri.contains(":/") => url.to_file_path().ok().filter(|_| url.scheme() == "file"),
        _ => Some(uri.into()),
    };
    folder.and_then(|it| it.to_str().map(Address::local)).ok_or_else(|| {
        format!(
            "{CHECKPOINT_URI} has to be a folder that every supervisor has mounted, \
             given as a path or as file:///path, or one on s3:// or hdfs://"
        )
    })
}

/// Checks one setting, by its normal key. Gives the warning that it deserves, if any.
pub fn check(key: &str, value: &str, span: Option<Span>) -> Result<Option<Diagnostic>> {
    if let Some(known) = known(key) {
        known.check(value).map_err(|(code, message)| {
            let message = message.replacen(&format!("{}`", known.key), &format!("{key}`"), 1);
            let error = Diagnostic::error(code, span, message);
            if env_references(value).is_empty() {
                error.help(format!("it is set to \"{}\"", mask(key, value)))
            } else {
                error.help("`${env:…}` is not filled in here: give the value with --set")
            }
        })?;
        // Only a warning, since `--set` may give another when the application starts.
        let is_folder = key == CHECKPOINT_URI && env_references(value).is_empty();
        let fault = is_folder.then(|| checkpoint_folder(value).err()).flatten();
        return Ok(fault.map(|message| Diagnostic::warning(span, message)));
    }
    let warn = |message: String| Diagnostic::warning(span, message);
    if let Some((_, instead)) = RETIRED.iter().find(|(start, _)| key.starts_with(start)) {
        return Ok(Some(warn(format!("`{key}` no longer applies")).help(*instead)));
    }
    if holds_secret(key, value) {
        let message =
            format!("`{key}` holds a password, which will show in the descriptor and the jar");
        return Ok(Some(
            warn(message).help("write ${env:NAME} in its place, and set that variable"),
        ));
    }
    Ok(None)
}
