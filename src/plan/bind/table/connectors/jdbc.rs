//! `jdbc`: RDBInput, RDBOutput and RDBDataSource.

use super::{Connector, GUARANTEE, guarantee};
use crate::code;
use crate::connector::Use;
use crate::plan::bind::table::Takes;
use crate::plan::bind::table::spelling::{Draft, Spelling};
use crate::plan::bind::table::translation::Translation;
use crate::syntax::{Diagnostic, Result};

const CACHE: &str = "lookup.cache";
/// Each with its older name.
const MAX_ROWS: [&str; 2] = ["lookup.partial-cache.max-rows", "lookup.cache.max-rows"];
const TTL: [&str; 2] = ["lookup.partial-cache.expire-after-write", "lookup.cache.ttl"];
const IDLE: &str = "lookup.partial-cache.expire-after-access";
const PARTITION: &str = "scan.partition.column";
const BOUNDS: [&str; 2] = ["scan.partition.lower-bound", "scan.partition.upper-bound"];

const OPTIONS: &[Spelling] = &[
    Spelling::same("url", "url"),
    Spelling::same("table-name", "table"),
    Spelling::same("username", "userName"),
    Spelling::same("password", "password"),
    // The drivers are built in.
    Spelling::read("driver"),
    Spelling::lacking("compatible-mode", "the URL says which database it is"),
    Spelling::tuning("connection.max-retry-timeout"),
    Spelling::read(PARTITION).in_scans(),
    Spelling::read(BOUNDS[0]),
    Spelling::read(BOUNDS[1]),
    Spelling::tuning("scan.partition.num").in_scans(),
    Spelling::tuning("scan.fetch-size").in_scans(),
    Spelling::tuning("scan.auto-commit").in_scans(),
    Spelling::tuning("filter.handling.policy").in_scans(),
    Spelling::read(CACHE),
    Spelling::read(MAX_ROWS[0]),
    Spelling::read(MAX_ROWS[1]),
    Spelling::read(TTL[0]),
    Spelling::read(TTL[1]),
    Spelling::read(IDLE),
    Spelling::same("lookup.partial-cache.cache-missing-key", "cacheMisses").in_lookups(),
    Spelling::same("lookup.partial-cache.caching-missing-key", "cacheMisses").in_lookups(),
    Spelling::same("lookup.cache.caching-missing-key", "cacheMisses").in_lookups(),
    Spelling::tuning("lookup.max-retries").in_lookups(),
    Spelling::tuning("sink.buffer-flush.").in_writing(),
    Spelling::tuning("sink.max-retries").in_writing(),
    Spelling::read(GUARANTEE).in_writing(),
];

pub static JDBC: Connector = Connector {
    source: Some("RDBInput"),
    sink: Some("RDBOutput"),
    lookup: Some("RDBDataSource"),
    options: &[OPTIONS],
    finish,
    takes: |table| if table.key.is_empty() { Takes::Inserts } else { Takes::Upserts },
    ..Connector::named("jdbc")
};

fn finish(translation: &mut Translation, draft: &mut Draft) -> Result<()> {
    translation.require(draft, "url", "url")?;
    translation.require(draft, "table-name", "table")?;
    guarantee(draft, GUARANTEE)?;
    let table = translation.table;
    match translation.used_as {
        Use::Sink if !table.key.is_empty() => draft.set("key", table.list(&table.key)),
        Use::Sink => {}
        Use::Source => {
            if !table.key.is_empty() {
                draft.set("key", table.list(&table.key));
            }
            bound(translation, draft)?
        }
        Use::Lookup => cache(draft)?,
    }
    Ok(())
}

/// A scan by partitions leaves out the rows that are beyond their bounds.
fn bound(translation: &Translation, draft: &mut Draft) -> Result<()> {
    let Some(column) = draft.option(PARTITION) else { return Ok(()) };
    draft.set_from(&column.key, "rangeColumn", column.value.text);
    for (key, ours) in BOUNDS.into_iter().zip(["rangeFrom", "rangeTo"]) {
        let option = draft.option(key).ok_or_else(|| translation.missing(draft, key))?;
        draft.set_from(&option.key, ours, option.value.text);
    }
    Ok(())
}

fn cache(draft: &mut Draft) -> Result<()> {
    // The older option's default, -1, means that there is no cache.
    let has_rows = draft.option(MAX_ROWS[1]).is_some_and(|it| it.value.text.trim() != "-1");
    let is_older = has_rows && draft.option(TTL[1]).is_some();
    let is_partial = draft.choice(CACHE, &["NONE", "PARTIAL"])? == Some("PARTIAL");
    if !is_partial && !is_older {
        return Ok(());
    }
    let either = |keys: [&str; 2]| keys.into_iter().find_map(|key| draft.option(key));
    // An entry that is dropped so long after it was read is never older than Flink's.
    let (rows, ttl) = (either(MAX_ROWS), either(TTL).or(draft.option(IDLE)));
    if let Some(option) = draft.option(CACHE).filter(|_| rows.is_none() && ttl.is_none()) {
        let message = format!("a PARTIAL cache needs `{}` or `{}`", MAX_ROWS[0], TTL[0]);
        return Err(Diagnostic::error(code::PROPERTY_MISSING, option.value.span, message));
    }
    draft.set("cacheTtl", "off");
    for (ours, option) in [("cacheSize", rows), ("cacheTtl", ttl)] {
        option.into_iter().for_each(|it| draft.set_from(&it.key, ours, it.value.text));
    }
    Ok(())
}
