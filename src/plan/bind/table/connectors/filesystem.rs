//! `filesystem`: FileInput, FileOutput, and a lookup in what FileInput reads.

use super::{Connector, Metadata};
use crate::connector::{FOLDER_ITEM, Use};
use crate::plan::bind::table::formats;
use crate::plan::bind::table::spelling::{Draft, Spelling, must_be};
use crate::plan::bind::table::translation::Translation;
use crate::properties::parse_size;
use crate::syntax::{Result, unsupported};
use crate::value::{Column, Type};

const POLICY: &str = "sink.partition-commit.policy.kind";
const TRIGGER: &str = "sink.partition-commit.trigger";
const DELAY: &str = "sink.partition-commit.delay";
const ZONE: &str = "sink.partition-commit.watermark-time-zone";
const PATTERN: &str = "partition.time-extractor.timestamp-pattern";
const FORMATTER: &str = "partition.time-extractor.timestamp-formatter";
const NO_CLASS: &str = "no Java class can run here";

const OPTIONS: &[Spelling] = &[
    Spelling::same("path", "path"),
    Spelling::read("format"),
    Spelling::same("partition.default-name", "nullFolder"),
    Spelling::same("source.monitor-interval", "listInterval").in_scans(),
    Spelling::same("source.path.regex-pattern", "pathPattern").in_reading(),
    Spelling::tuning("source.report-statistics").in_reading(),
    Spelling::converted("sink.rolling-policy.file-size", "rollSize", memory_size).in_writing(),
    Spelling::same("sink.rolling-policy.rollover-interval", "rollInterval").in_writing(),
    // A part's age is looked at ten times a second.
    Spelling::read("sink.rolling-policy.check-interval"),
    Spelling::tuning("sink.rolling-policy.inactivity-interval").in_writing(),
    Spelling::tuning("sink.shuffle-by-partition.enable").in_writing(),
    Spelling::tuning("auto-compaction").in_writing(),
    Spelling::tuning("compaction.").in_writing(),
    Spelling::read(POLICY).in_writing(),
    Spelling::read(TRIGGER),
    Spelling::read(DELAY),
    Spelling::read(ZONE),
    Spelling::read(PATTERN),
    Spelling::read(FORMATTER),
    Spelling::only(
        "sink.partition-commit.success-file.name",
        "_SUCCESS",
        "have the readers wait for that",
    )
    .in_writing(),
    Spelling::lacking("sink.partition-commit.policy.class", NO_CLASS).in_writing(),
    Spelling::lacking("sink.partition-commit.policy.class.parameters", NO_CLASS).in_writing(),
    Spelling::only("partition.time-extractor.kind", "default", NO_CLASS).in_writing(),
    Spelling::lacking("partition.time-extractor.class", NO_CLASS).in_writing(),
    Spelling::same("lookup.join.cache.ttl", "cacheTtl").in_lookups(),
];

pub static FILESYSTEM: Connector = Connector {
    source: Some("FileInput"),
    sink: Some("FileOutput"),
    lookup: Some("FileDataSource"),
    options: &[OPTIONS],
    metadata: &[
        Metadata::new("file.path", || Type::String.into()),
        Metadata::new("file.name", || Type::String.into()),
        Metadata::new("file.size", || Type::Long.into()),
        Metadata::new("file.modification-time", || Column::instant(3)),
    ],
    finish,
    takes: |table| formats::takes(table.option("format")),
    ..Connector::named("filesystem")
};

fn finish(translation: &mut Translation, draft: &mut Draft) -> Result<()> {
    translation.require(draft, "path", "path")?;
    let format = draft.option("format").ok_or_else(|| translation.missing(draft, "format"))?;
    translation.serde = Some(translation.format(&format.value, "")?);
    partition(translation, draft);
    match translation.used_as {
        Use::Sink => commit(translation, draft),
        _ => {
            if draft.get("listInterval").is_some() {
                draft.set("follow", "true");
            }
            draft.set("recursive", "true");
            Ok(())
        }
    }
}

/// The columns of PARTITIONED BY are in the folders' names, and not in the files.
pub fn partition(translation: &mut Translation, draft: &mut Draft) {
    let table = translation.table;
    if table.partitioned_by.is_empty() {
        return;
    }
    if draft.get("nullFolder").is_none() {
        draft.set("nullFolder", "__DEFAULT_PARTITION__");
    }
    if translation.used_as == Use::Sink {
        let origin =
            crate::syntax::ast::Name { text: "PARTITIONED BY".into(), span: table.name.span };
        return draft.set_from(&origin, "partitionBy", table.list(&table.partitioned_by));
    }
    for carried in &mut translation.carried {
        if carried.field.is_some_and(|field| table.partitioned_by.contains(&field)) {
            carried.item = Some(format!("{FOLDER_ITEM}{}", carried.column.name));
        }
    }
}

/// When a partition gets its `_SUCCESS`.
fn commit(translation: &Translation, draft: &mut Draft) -> Result<()> {
    let table = translation.table;
    let Some(policy) = draft.option(POLICY) else { return Ok(()) };
    if !policy.value.text.trim().eq_ignore_ascii_case("success-file") {
        return Err(must_be(&policy, "success-file")
            .help("there is no metastore, and no Java class can run here"));
    }
    // As in Flink, a table without partitions commits none.
    let Some(first) = table.partitioned_by.first() else { return Ok(()) };
    match draft.option(DELAY) {
        Some(delay) => draft.set_from(&delay.key, "successAfter", delay.value.text),
        None => draft.set("successAfter", "0 s"),
    }
    if draft.choice(TRIGGER, &["process-time", "partition-time"])? != Some("partition-time") {
        draft.set("successFrom", "clock");
        return Ok(());
    }
    draft.set("successFrom", "folder");
    draft.set("folderTime", format!("${}", table.fields[*first].name));
    for (key, ours) in
        [(PATTERN, "folderTime"), (FORMATTER, "folderTimeFormat"), (ZONE, "folderTimeZone")]
    {
        if let Some(option) = draft.option(key) {
            draft.set_from(&option.key, ours, option.value.text);
        }
    }
    if table.wants_time() {
        let message = format!("give either `{POLICY}` or `successAfter`");
        return Err(unsupported(policy.key.span, message));
    }
    Ok(())
}

/// Flink's MB is our MiB.
fn memory_size(size: &str) -> std::result::Result<String, &'static str> {
    let size = size.trim().to_lowercase();
    let unit = size.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ');
    let binary =
        format!("{}{}", &size[..size.len() - unit.len()], unit.get(..1).unwrap_or_default());
    let is_unit =
        ["", "b", "bytes", "k", "kb", "kibibytes", "m", "mb", "mebibytes", "g", "gb", "gibibytes"]
            .contains(&unit);
    parse_size(&binary)
        .filter(|_| is_unit)
        .map(|bytes| bytes.to_string())
        .ok_or("a size, such as '128MB'")
}
