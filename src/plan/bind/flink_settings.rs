//! What to say of those of Flink's settings that have none of ours.

use crate::settings::FROM_FLINK;
use crate::syntax::ast::Name;
use crate::syntax::{Diagnostic, Result, Span, unsupported};

/// What Flink's keys start with.
const FAMILIES: &[&str] = &[
    "akka",
    "classloader",
    "cluster",
    "env",
    "execution",
    "fs",
    "heartbeat",
    "high-availability",
    "jobmanager",
    "kubernetes",
    "metrics",
    "parallelism",
    "pekko",
    "pipeline",
    "python",
    "rest",
    "restart-strategy",
    "security",
    "slotmanager",
    "sql-client",
    "state",
    "table",
    "taskmanager",
    "yarn",
];

const NO_SAVEPOINTS: &str =
    "Flink's savepoints cannot be read; `stormcql.checkpoint.from` names a checkpoint of ours";
const NO_FIRING: &str =
    "a window gives one result, when it closes; for a running one, GROUP BY a rounded time";

/// Those that change results, each with the values that mean what we do, and a remedy for any other.
const FIXED: &[(&str, &[&str], &str)] = &[
    (
        "execution.runtime-mode",
        &["streaming", "automatic"],
        "there is no batch mode, but a stream ends with its input, and the same rows are left",
    ),
    ("execution.type", &["streaming"], "there is no batch mode"),
    ("execution.savepoint.path", &[], NO_SAVEPOINTS),
    ("execution.state-recovery.path", &[], NO_SAVEPOINTS),
    ("table.sql-dialect", &["default"], "there is no Hive dialect"),
    (
        "table.exec.legacy-cast-behaviour",
        &["disabled"],
        "use TRY_CAST where a CAST should give NULL",
    ),
    ("table.exec.sink.not-null-enforcer", &["error", "drop"], "such a row is rejected"),
    ("table.exec.sink.type-length-enforcer", &["ignore"], "CAST the value to its column's type"),
    ("table.exec.emit.early-fire.enabled", &["false"], NO_FIRING),
    ("table.exec.emit.late-fire.enabled", &["false"], NO_FIRING),
    ("table.exec.source.cdc-events-duplicate", &["true", "false"], "repeats never matter here"),
    ("table.dynamic-table-options.enabled", &["true"], "remove the OPTIONS hints instead"),
    ("table.column-expansion-strategy", &[], "list the columns in the place of *"),
    (
        "table.dml-sync",
        &["false"],
        "all of a script's statements run together, so put those that must wait into another",
    ),
];

/// Refuses a setting that would change results, and warns of one that would not.
pub fn check(key: &str, value: &str, span: Option<Span>) -> Result<Option<Diagnostic>> {
    let lower = key.to_lowercase();
    if let Some((_, allowed, remedy)) = FIXED.iter().find(|(fixed, ..)| *fixed == lower) {
        let said =
            Diagnostic::warning(span, format!("`{key}` cannot be '{value}' here")).help(*remedy);
        return match allowed.iter().any(|it| it.eq_ignore_ascii_case(value.trim())) {
            true => Ok(None),
            // Most scripts set it only so that the client waits for their one job.
            false if lower == "table.dml-sync" => {
                Ok(Some(Diagnostic { message: format!("`{key}` is ignored"), ..said }))
            }
            false => Err(unsupported(span, said.message).help(*remedy)),
        };
    }
    if ["s3.", "fs.s3.", "fs.s3a."].iter().any(|it| lower.starts_with(it)) {
        let message = format!("`{key}` is ignored, so S3 may be another server than is meant");
        let remedy = "set AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and the like in the environment";
        return Ok(Some(Diagnostic::warning(span, message).help(remedy)));
    }
    let mapped = || FROM_FLINK.iter().map(|(theirs, _)| *theirs);
    let is_flinks = FAMILIES.contains(&lower.split('.').next().unwrap_or_default());
    let warning =
        || Diagnostic::warning(span, format!("`{key}` only tunes Flink, so it is ignored"));
    Ok((is_flinks && mapped().all(|it| it != lower)).then(|| {
        match crate::syntax::nearest(key, mapped()) {
            Some(_) => Diagnostic::warning(span, format!("there is no setting `{key}`"))
                .suggest(key, mapped()),
            None => warning(),
        }
    }))
}

/// Flink can keep checkpoints in memory, so there an interval alone turns them on.
pub fn lacks_folder(key: &Name) -> Option<Diagnostic> {
    (key.key() == "execution.checkpointing.interval").then(|| {
        Diagnostic::warning(key.span, "no checkpoints are taken, since they have no folder")
            .help("SET 'execution.checkpointing.dir' to one that every supervisor has mounted")
    })
}
