//! The tables of `list` and `status`.

use crate::cli::profile;
use crate::cli::table::{self, size};
use crate::storm::{ApplicationSummary, ComponentStatus, Reporting, Status};
use crate::value::{Zone, printable};

/// How many of a component's errors the table shows. The JSON has all that Storm keeps.
const ERRORS_SHOWN: usize = 3;
const PROBLEMS_SHOWN: usize = 4;

type Column = (&'static str, fn(&ComponentStatus) -> Option<String>);

/// Each is shown if any component has its figure.
const FIGURES: &[Column] = &[
    ("IN", |it| it.figures.rows_in.map(number)),
    ("OUT", |it| it.figures.rows_out.map(number)),
    ("REJECTED", |it| it.figures.rejected.map(number)),
    ("RESTARTS", |it| it.figures.restarts.map(number)),
    ("STATE", |it| it.figures.state_bytes.map(size)),
    ("ON DISK", |it| it.figures.state_disk_bytes.map(size)),
    ("SOURCE LAG", |it| it.figures.source_lag.map(number)),
    ("WATERMARK LAG", |it| it.figures.watermark_lag_ms.map(duration)),
    ("HELD BY", |it| it.figures.held_by.as_deref().map(printable)),
    ("CHECKPOINT AGE", |it| it.figures.checkpoint_age_ms.map(duration)),
    ("SIZE", |it| it.figures.checkpoint_bytes.map(size)),
    ("TOOK", |it| it.figures.checkpoint_duration_ms.map(duration)),
];
const RATES: [Column; 2] = [
    ("IN/S", |it| it.rates.map(|rates| rate(rates.rows_in_per_second))),
    ("OUT/S", |it| it.rates.map(|rates| rate(rates.rows_out_per_second))),
];

pub fn applications(applications: &[ApplicationSummary]) -> String {
    let mut rows = vec![["NAME", "STATUS", "WORKERS", "TASKS", "UPTIME"].map(String::from).into()];
    rows.extend(applications.iter().map(|application| {
        vec![
            printable(&application.name),
            application.status.clone(),
            application.workers.to_string(),
            application.tasks.to_string(),
            uptime(application),
        ]
    }));
    table::lay_out(&rows, 2)
}

pub fn status(status: &Status, with_rates: bool) -> String {
    let mut paragraphs = vec![heading(status), figures(&status.components, with_rates)];
    let components = status.components.iter().map(|it| (it.id.as_str(), &it.figures));
    if components.clone().any(|(_, figures)| !figures.operators.is_empty()) {
        paragraphs.push(profile::table(components, profile::STATE_NOW, &Zone::system()));
    }
    paragraphs.push(section("Latest errors", status, |component| {
        let latest = component.errors.iter().take(ERRORS_SHOWN);
        latest.map(|error| format!("{} on {}: {}", error.time, error.slot, error.message)).collect()
    }));
    paragraphs.push(section("Latest rejects", status, |c| c.figures.last_rejects.clone()));
    if !status.console_logs.is_empty() {
        let logs: String = status.console_logs.iter().map(|log| format!("\n  {log}")).collect();
        paragraphs.push(format!(
            "Console output goes to the workers' logs, in Storm's log folder:{logs}"
        ));
    }
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs.join("\n\n")
}

fn heading(status: &Status) -> String {
    let application = &status.application;
    let mut text = format!(
        "{}: {}, submitted {} ago",
        application.name,
        application.status,
        uptime(application)
    );
    if !status.slots.is_empty() {
        let slots = Vec::from_iter(status.slots.iter().map(String::as_str)).join(", ");
        text += &format!(", on {} ({slots})", count(status.slots.len(), "worker"));
    }
    if let Some(scheduler) = application.scheduler.as_ref().filter(|text| !text.is_empty()) {
        text += &format!("\nScheduler: {scheduler}");
    }
    if let Some(time) = &status.figures_time {
        text += &format!("\nFigures as of {time}");
    }
    format!("{text}\n{}", verdict(status))
}

/// One line on whether the application is well, and if not, why.
pub fn verdict(status: &Status) -> String {
    let name = printable(&status.application.name);
    if status.well {
        let limit = match status.reporting {
            Reporting::Nothing => ", as far as Storm knows: it is no stormcql application",
            Reporting::Sums => ", as far as it tells: submit it again to have it report outages",
            Reporting::Tasks => "",
        };
        return format!("{name} is well{limit}.");
    }
    let shown = status.problems.iter().take(PROBLEMS_SHOWN);
    let mut reasons = Vec::from_iter(shown.map(|problem| printable(&problem.message)));
    if status.problems.len() > PROBLEMS_SHOWN {
        reasons.push(format!("and {} more", status.problems.len() - PROBLEMS_SHOWN));
    }
    let state = if status.is_starting() { "starting" } else { "not well" };
    format!("{name} is {state}: {}.", reasons.join("; ").trim_end_matches('.'))
}

fn figures(components: &[ComponentStatus], with_rates: bool) -> String {
    let known = |(_, cell): &&Column| components.iter().any(|c| cell(c).is_some());
    let rates = if with_rates { &RATES[..] } else { &[] };
    let columns: Vec<&Column> = rates.iter().chain(FIGURES).filter(known).collect();
    let titles = ["COMPONENT", "TASKS"].into_iter().chain(columns.iter().map(|column| column.0));
    let mut rows = vec![titles.map(String::from).collect()];
    for component in components {
        let cells = columns.iter().map(|(_, cell)| cell(component).unwrap_or("-".into()));
        rows.push(
            [component.id.clone(), component.tasks.to_string()].into_iter().chain(cells).collect(),
        );
    }
    table::lay_out(&rows, 1)
}

/// Empty if no component has an entry.
fn section(title: &str, status: &Status, entries: fn(&ComponentStatus) -> Vec<String>) -> String {
    let mut text = String::new();
    for component in &status.components {
        for entry in entries(component) {
            // A reject of a query begins with the query's name already.
            let entry = entry.strip_prefix(&format!("{}: ", component.id)).unwrap_or(&entry);
            let lines: Vec<String> = entry.lines().map(printable).collect();
            text += &format!("\n  {}: {}", component.id, lines.join("\n    "));
        }
    }
    if text.is_empty() { text } else { format!("{title}:{text}") }
}

pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn number(number: i64) -> String {
    number.to_string()
}

fn rate(per_second: f64) -> String {
    format!("{per_second:.*}", usize::from(per_second < 10.0))
}

fn uptime(application: &ApplicationSummary) -> String {
    duration(application.uptime_seconds.saturating_mul(1000))
}

fn duration(millis: i64) -> String {
    let sign = if millis < 0 { "-" } else { "" };
    let seconds = millis.unsigned_abs() / 1000;
    match seconds {
        0 => format!("{millis}ms"),
        1..60 => format!("{sign}{seconds}s"),
        60..3600 => format!("{sign}{}m {}s", seconds / 60, seconds % 60),
        3600..86_400 => format!("{sign}{}h {}m", seconds / 3600, seconds / 60 % 60),
        _ => format!("{sign}{}d {}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::task::Figures;

    fn component(id: &str, figures: Figures) -> ComponentStatus {
        let (reports, errors) = Default::default();
        ComponentStatus { id: id.into(), tasks: 2, figures, rates: None, reports, errors }
    }

    #[test]
    fn the_table_has_the_columns_that_some_component_fills() {
        let source = Figures { rows_in: Some(12), ..Figures::default() };
        let window = Figures {
            rows_in: Some(7),
            watermark_lag_ms: Some(61_500),
            held_by: Some("clicks".into()),
            checkpoint_age_ms: Some(4000),
            checkpoint_bytes: Some(1536),
            checkpoint_duration_ms: Some(12),
            ..Figures::default()
        };
        assert_eq!(
            figures(&[component("clicks", source), component("w", window)], true),
            "COMPONENT  TASKS  IN  WATERMARK LAG  HELD BY  CHECKPOINT AGE     SIZE  TOOK\n\
             clicks         2  12              -        -               -        -     -\n\
             w              2   7          1m 1s   clicks              4s  1.5 KiB  12ms"
        );
    }

    #[test]
    fn an_application_is_starting_while_it_is_new_and_nothing_else_is_wrong() {
        let after = |seconds, state: &str, tasks| {
            let mut status = Status::of_tasks(tasks, 0);
            assert!(!status.well);
            status.application.uptime_seconds = seconds;
            status.application.status = state.into();
            verdict(&status)
        };
        let one = || json!([{ "index": 0 }]);
        let why = "there are no figures yet from s[1].";
        assert_eq!(after(20, "ACTIVE", one()), format!("app is starting: {why}"));
        assert_eq!(after(120, "ACTIVE", one()), format!("app is not well: {why}"));

        let paused = || json!([{ "index": 0, "paused": true }]);
        assert!(after(20, "ACTIVE", paused()).starts_with("app is starting: "));
        assert!(after(20, "INACTIVE", paused()).starts_with("app is not well: "));
        let restarted = json!([{ "index": 0, "restart_ages_ms": [3000] }]);
        assert!(after(20, "ACTIVE", restarted).starts_with("app is not well: s[0] was restarted"));
    }

    #[test]
    fn control_characters_are_shown_escaped() {
        assert_eq!(printable("é\u{1b}[2J"), "é\\u{1b}[2J");
    }
}
