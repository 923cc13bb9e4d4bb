//! Decides whether an application is well, and words each reason why it is not.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde::{Serialize, Serializer};

use super::{ComponentStatus, Reporting, Status, TaskReport};
use crate::descriptor::task_name;

/// A task is in doubt for so long after a restart.
const PROBATION_MS: i64 = 30_000;
/// It keeps dying if it was restarted so often within this time.
const DYING: (usize, i64) = (3, 15 * 60_000);
/// A shorter outage is only a retry.
const OUTAGE_MS: i64 = 1000;
/// An error may be why a task has gone if it came at most so long before.
const EXPLAINS_MS: i64 = 60_000;
const STALL_MS: i64 = 60_000;
/// A start that takes longer has gone wrong.
const START_SECONDS: i64 = 120;
const TASKS_NAMED: usize = 4;

#[derive(Debug, Serialize)]
pub struct Problem {
    pub kind: Kind,
    pub message: String,
}

/// In the order in which one explains another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Paused,
    Failing,
    Silent,
    Restarted,
    Starting,
    Outage,
    Checkpoint,
    Stalled,
}

impl Kind {
    pub const ALL: [Kind; 8] = {
        use Kind::*;
        [Paused, Failing, Silent, Restarted, Starting, Outage, Checkpoint, Stalled]
    };

    pub fn name(self) -> &'static str {
        match self {
            Kind::Paused => "paused",
            Kind::Failing => "failing",
            Kind::Silent => "silent",
            Kind::Restarted => "restarted",
            Kind::Starting => "starting",
            Kind::Outage => "outage",
            Kind::Checkpoint => "checkpoint",
            Kind::Stalled => "stalled",
        }
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl Status {
    /// Whether it is not well only because it has just been submitted. Its sources count as paused
    /// until Storm first activates them.
    pub fn is_starting(&self) -> bool {
        let is_of_start = |problem: &Problem| matches!(problem.kind, Kind::Starting | Kind::Paused);
        !self.well
            && self.application.status == "ACTIVE"
            && self.application.uptime_seconds < START_SECONDS
            && self.problems.iter().all(is_of_start)
    }
}

/// A task's name, and its report.
type Task<'a> = (String, &'a TaskReport);

pub(super) fn problems(status: &Status) -> Vec<Problem> {
    let application = &status.application;
    let mut found = Vec::from_iter(match application.status.as_str() {
        "ACTIVE" => None,
        "INACTIVE" => Some((Kind::Paused, "it is paused; `stormcql activate` resumes it".into())),
        "KILLED" => Some((Kind::Paused, "it is being killed".into())),
        "REBALANCING" => Some((Kind::Paused, "it is being rebalanced".into())),
        other => Some((Kind::Paused, format!("Nimbus says that it is {other}"))),
    });
    if status.slots.is_empty() {
        let why = "it is not scheduled: Nimbus has found no free slot with enough resources yet";
        found.push((Kind::Starting, why.into()));
    } else if status.reporting != Reporting::Nothing {
        found.extend(of_tasks(status, found.is_empty()));
    }
    found.sort_by_key(|(kind, _)| *kind);
    found.into_iter().map(|(kind, message)| Problem { kind, message }).collect()
}

fn of_tasks(status: &Status, is_active: bool) -> Vec<(Kind, String)> {
    let tasks = status.components.iter().flat_map(|component| {
        let name = |index| task_name(&component.id, index);
        component.reports.iter().map(move |it| (it.index.map_or(component.id.clone(), name), it))
    });
    let (silent, heard): (Vec<Task>, Vec<Task>) = tasks.partition(|(_, it)| it.is_silent());
    let mut found = Vec::from_iter(status.components.iter().filter_map(|it| failure(it, status)));
    // The first release has nothing to post while it is paused.
    if is_active || status.reporting == Reporting::Tasks {
        found.extend(unreported(status));
        found.extend(silences(&silent, status.board_slot.as_deref().filter(|_| heard.is_empty())));
    }
    found.extend(restarts(&heard));

    let running = Vec::from_iter(heard.iter().filter(|(_, it)| !it.paused).cloned());
    if is_active && running.len() < heard.len() {
        found.push((Kind::Paused, "its sources have not resumed yet".into()));
    }
    found.extend(outages(&running));
    // Every source waits for the same checkpoint.
    let timeout = running.iter().find_map(|(_, it)| it.figures.checkpoint_timeout.as_deref());
    found.extend(timeout.map(|message| (Kind::Checkpoint, message.into())));
    if is_active && found.is_empty() {
        found.extend(stall(&running));
    }
    found
}

/// The component's newest error, if some task has not been heard from since.
fn failure(component: &ComponentStatus, status: &Status) -> Option<(Kind, String)> {
    let error = component.errors.first()?;
    // Both times are in UTC and to the second, so their texts sort as they do.
    let is_later = status.figures_time.as_ref().is_none_or(|time| error.time >= *time);
    let is_missing = component.reports.len() < component.tasks as usize;
    let silences = component.reports.iter().filter_map(|report| report.silence_ms);
    let gone_for = silences.chain(is_missing.then_some(0)).max();
    // A user's own code may report errors all day, and go on.
    let explains = gone_for.is_some_and(|gone_for| error.age_ms <= gone_for + EXPLAINS_MS);
    let counts = if status.reporting == Reporting::Sums { is_later } else { explains };
    let (id, message) = (&component.id, first_line(&error.message));
    counts.then(|| (Kind::Failing, format!("{id} failed at {}: {message}", error.time)))
}

fn unreported(status: &Status) -> Option<(Kind, String)> {
    if status.figures_time.is_none() {
        return Some((Kind::Starting, "no task has sent its figures yet".into()));
    }
    let ours = status.components.iter().filter(|component| !component.id.starts_with("__"));
    let missing = ours.flat_map(|component| {
        let covers = |report: &TaskReport, index| match report.index {
            Some(own) => own == index && (report.age_ms.is_some() || report.paused),
            None => true,
        };
        (0..component.tasks as usize)
            .filter(move |index| !component.reports.iter().any(|report| covers(report, *index)))
            .map(|index| task_name(&component.id, index))
    });
    let missing: Vec<String> = missing.collect();
    let message = format!("there are no figures yet from {}", names(&missing));
    (!missing.is_empty()).then_some((Kind::Starting, message))
}

fn silences(silent: &[Task], board_slot: Option<&str>) -> Vec<(Kind, String)> {
    let mut by_slot = group(silent, |it| vec![(it.slot.as_str(), it.silence_ms.unwrap_or(0))]);
    // The other workers are heard only through the board's.
    if let Some(board) = board_slot.filter(|it| by_slot.contains_key(it)) {
        by_slot.retain(|slot, _| *slot == board);
    }
    let describe = |(slot, (tasks, silence)): (&str, (Vec<String>, i64))| {
        let place = if slot.is_empty() { String::new() } else { format!(" on {slot}") };
        let (tasks, time) = (names(&tasks), duration(silence));
        let cause = "a worker has died, hangs or is cut off";
        (Kind::Silent, format!("nothing has come from {tasks}{place} for {time}, so {cause}"))
    };
    by_slot.into_iter().map(describe).collect()
}

fn restarts(heard: &[Task]) -> Vec<(Kind, String)> {
    let by_cause = group(heard, |report| {
        let ages = &report.restart_ages_ms;
        let Some(&age) = ages.last() else { return Vec::new() };
        let is_dying = ages.iter().filter(|age| **age < DYING.1).count() >= DYING.0;
        // One that keeps dying has to outlive its last process by far.
        let last_life = if is_dying { ages[ages.len() - 2] - age } else { 0 };
        let cause = first_line(report.failure.as_deref().unwrap_or_default());
        Vec::from_iter((age < PROBATION_MS.max(2 * last_life)).then_some(((is_dying, cause), age)))
    });
    let describe = |((is_dying, cause), (tasks, age)): ((bool, &str), (Vec<String>, i64))| {
        let (one, tasks, age) = (tasks.len() == 1, names(&tasks), duration(age));
        let (keeps, was) = if one { ("keeps", "was") } else { ("keep", "were") };
        match is_dying {
            true => (Kind::Failing, format!("{tasks} {keeps} dying, last {age} ago: {cause}")),
            false => (Kind::Restarted, format!("{tasks} {was} restarted {age} ago: {cause}")),
        }
    };
    by_cause.into_iter().map(describe).collect()
}

fn outages(running: &[Task]) -> Vec<(Kind, String)> {
    let by_server = group(running, |report| {
        let lasting = report.figures.outages.iter().filter(|it| it.waited_ms >= OUTAGE_MS);
        lasting.map(|it| (it.server.as_str(), (it.waited_ms, it.cause.as_str()))).collect()
    });
    let describe = |(server, (tasks, (waited, cause))): (&str, (Vec<String>, (i64, &str)))| {
        let has = if tasks.len() == 1 { "has" } else { "have" };
        let (tasks, waited, cause) = (names(&tasks), duration(waited), first_line(cause));
        (Kind::Outage, format!("{tasks} {has} waited {waited} for {server}: {cause}"))
    };
    by_server.into_iter().map(describe).collect()
}

fn stall(running: &[Task]) -> Option<(Kind, String)> {
    let stalled = group(running, |report| {
        let age = report.figures.acked_age_ms.filter(|age| *age >= STALL_MS);
        Vec::from_iter(age.map(|age| ((), age)))
    });
    let (tasks, age) = stalled.get(&())?;
    let (tasks, age) = (names(tasks), duration(*age));
    let cause = "a task or a server hangs, or is far too slow";
    Some((
        Kind::Stalled,
        format!("nothing from {tasks} has passed the sinks for {age}, so {cause}"),
    ))
}

/// For each key that some reports give: their tasks' names, and the greatest value given with it.
fn group<'a, K: Ord, V: Ord + Copy>(
    tasks: &[Task<'a>],
    entries: impl Fn(&'a TaskReport) -> Vec<(K, V)>,
) -> BTreeMap<K, (Vec<String>, V)> {
    let mut groups = BTreeMap::new();
    for (name, report) in tasks {
        for (key, value) in entries(report) {
            let (names, greatest) = groups.entry(key).or_insert((Vec::new(), value));
            *greatest = value.max(*greatest);
            names.push(name.clone());
            names.dedup();
        }
    }
    groups
}

fn names(tasks: &[String]) -> String {
    match tasks.split_at_checked(TASKS_NAMED) {
        Some((named, rest @ [_, ..])) => format!("{} and {} more", named.join(", "), rest.len()),
        _ => tasks.join(", "),
    }
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

fn duration(millis: i64) -> String {
    format!("{:#}", SignedDuration::from_secs(millis / 1000))
}

#[cfg(test)]
mod tests;
