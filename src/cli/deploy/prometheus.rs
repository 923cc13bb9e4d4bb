//! An application's status in Prometheus's text format. What is not known has no sample.

use crate::storm::{ProblemKind, Status};
use crate::task::Figures;

type TaskMetric = (&'static str, &'static str, fn(&Figures) -> Option<f64>);

/// Each task has its own series, since a sum that one task's restart lowers would read as a reset.
const OF_TASKS: &[TaskMetric] = &[
    ("rows_in_total", "Rows that the task took in", |it| plain(it.rows_in)),
    ("rows_out_total", "Rows that the task gave out", |it| plain(it.rows_out)),
    ("rejected_total", "Rows that the task rejected", |it| plain(it.rejected)),
    ("restarts_total", "Times that the task's process was started again", |it| plain(it.restarts)),
    ("state_bytes", "Memory that windows, groups and joins hold", |it| plain(it.state_bytes)),
    ("state_disk_bytes", "Local disk that the rest of them take", |it| plain(it.state_disk_bytes)),
    ("source_lag", "Left to read: records for Kafka, bytes for files", |it| plain(it.source_lag)),
    ("watermark_lag_seconds", "How far the watermark is behind the clock", |it| {
        seconds(it.watermark_lag_ms)
    }),
    ("checkpoint_age_seconds", "Age of the last checkpoint", |it| seconds(it.checkpoint_age_ms)),
    ("checkpoint_bytes", "Size of the last checkpoint", |it| plain(it.checkpoint_bytes)),
    ("checkpoint_duration_seconds", "Time that the last checkpoint took", |it| {
        seconds(it.checkpoint_duration_ms)
    }),
];

fn plain(figure: Option<i64>) -> Option<f64> {
    figure.map(|figure| figure as f64)
}

fn seconds(millis: Option<i64>) -> Option<f64> {
    plain(millis).map(|millis| millis / 1000.0)
}

pub fn metrics(status: &Status) -> String {
    let mut lines = Vec::new();
    let application = label("application", &status.application.name);
    // A sample is its further labels, each after a comma, and its value.
    let mut family = |name: &str, help: &str, samples: Vec<(String, f64)>| {
        if !samples.is_empty() {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            lines.push(format!("# HELP stormcql_{name} {help}\n# TYPE stormcql_{name} {kind}"));
        }
        for (labels, value) in samples {
            lines.push(format!("stormcql_{name}{{{application}{labels}}} {value}"));
        }
    };
    let only = |value: f64| vec![(String::new(), value)];
    family("well", "1 if the application is well, and 0 if not", only(status.well.into()));
    let of_kind = |kind: ProblemKind| {
        let count = status.problems.iter().filter(|problem| problem.kind == kind).count();
        (format!(",{}", label("kind", kind.name())), count as f64)
    };
    family("problems", "Reasons why it is not well", ProblemKind::ALL.map(of_kind).into());
    let uptime = status.application.uptime_seconds as f64;
    family("uptime_seconds", "Time since it was submitted", only(uptime));

    let mut tasks = Vec::new();
    for component in &status.components {
        for report in component.reports.iter().filter(|report| !report.is_silent()) {
            let task = report.index.map(|index| format!(",{}", label("task", &index.to_string())));
            let labels = label("component", &component.id) + &task.unwrap_or_default();
            tasks.push((format!(",{labels}"), &report.figures));
        }
    }
    for (name, help, value) in OF_TASKS {
        let samples = tasks.iter().filter_map(|(labels, it)| Some((labels.clone(), value(it)?)));
        family(name, help, samples.collect());
    }
    lines.join("\n")
}

fn label(name: &str, value: &str) -> String {
    let escaped = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!("{name}=\"{escaped}\"")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_not_known_has_no_sample() {
        let tasks = json!([
            {"component": "s", "index": 0, "rows_in": 12, "checkpoint_duration_ms": 1500},
            {"component": "s", "index": 1, "rows_in": 7, "silent_ms": 60_000},
        ]);
        let text = metrics(&Status::of_tasks(tasks, 0));
        let samples: Vec<&str> =
            text.lines().filter(|line| !line.starts_with('#') && !line.ends_with("} 0")).collect();
        assert_eq!(
            samples,
            [
                r#"stormcql_problems{application="app",kind="silent"} 1"#,
                r#"stormcql_uptime_seconds{application="app"} 600"#,
                r#"stormcql_rows_in_total{application="app",component="s",task="0"} 12"#,
                r#"stormcql_checkpoint_duration_seconds{application="app",component="s",task="0"} 1.5"#,
            ]
        );
        assert!(text.contains("# TYPE stormcql_well gauge\nstormcql_well{application=\"app\"} 0"));
        assert!(!text.contains("lag") && !text.contains("task=\"1\""), "{text}");
    }

    #[test]
    fn labels_are_escaped() {
        assert_eq!(label("a", "\"\\\n"), r#"a="\"\\\n""#);
    }
}
