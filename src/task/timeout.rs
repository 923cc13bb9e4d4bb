//! Times a spout's wait for a checkpoint, and tells why the checkpoint does not complete.
//!
//! The spout asks the tasks downstream whether they have stored their parts. Until they say so, a
//! task or the store is only slow, and going back would help nothing. Parts that stay missing after
//! that went to some other folder, and only a new generation has them stored again.

use std::collections::BTreeSet;

use super::{Task, task_name};
use crate::checkpoint::{CheckpointId, Part};

const SETTING: &str = "stormcql.checkpoint.timeout";
/// A longer gap between two looks is a pause.
const MOMENT_MS: i64 = 1000;
/// Each checkpoint that is given up doubles the next one's time, so that a store in which files
/// are slow to show gets there in the end.
const MOST_DOUBLINGS: u32 = 3;
const PARTS_NAMED: usize = 8;

pub(super) struct Timeout {
    limit: i64,
    own: Part,
    /// The components that this spout's marks pass through.
    downstream: BTreeSet<String>,
    sources: BTreeSet<String>,
    given_up: u32,
    wait: Wait,
    /// When the first of the checkpoints that have been declined in a row began.
    declined_since: Option<i64>,
}

/// The time that the spout has waited for a checkpoint, without its pauses.
#[derive(Default)]
struct Wait {
    looked_at: i64,
    total: i64,
    /// The share since the tasks downstream said that they had stored their parts.
    answered: i64,
    judged_at: i64,
}

pub(super) struct Verdict {
    pub message: String,
    pub gives_up: bool,
}

impl Timeout {
    pub fn new(task: Task) -> Timeout {
        let components = &task.descriptor.components;
        let mut downstream = BTreeSet::from([task.component.id.clone()]);
        for component in components {
            if component.inputs.iter().any(|edge| downstream.contains(&edge.from)) {
                downstream.insert(component.id.clone());
            }
        }
        let sources = components.iter().filter(|it| it.is_source());
        Timeout {
            limit: task.descriptor.millis(SETTING).unwrap_or(i64::MAX),
            own: Part { component: task.component.id.clone(), index: task.index },
            downstream,
            sources: sources.map(|source| source.id.clone()).collect(),
            given_up: 0,
            wait: Wait::default(),
            declined_since: None,
        }
    }

    pub fn begin(&mut self, now: i64) {
        self.wait = Wait { looked_at: now, ..Wait::default() };
    }

    pub fn complete(&mut self) {
        (self.given_up, self.declined_since) = (0, None);
    }

    /// Gives a message once none but declined checkpoints have been taken for too long.
    pub fn declined(&mut self, began: i64, now: i64) -> Option<String> {
        (now - *self.declined_since.get_or_insert(began) >= self.limit).then(|| {
            "checkpoints have timed out: tasks decline them, since rows would have to wait. Most \
             likely the store is slow to answer some source, or a task is waiting for a server"
                .into()
        })
    }

    /// Counts the time since the last call. True about once a second after the limit has passed.
    pub fn is_due(&mut self, are_stored: bool, now: i64) -> bool {
        let wait = &mut self.wait;
        let passed = (now - std::mem::replace(&mut wait.looked_at, now)).clamp(0, MOMENT_MS);
        wait.total += passed;
        if are_stored {
            wait.answered += passed;
        }
        let is_due = wait.total >= self.limit && wait.total >= wait.judged_at + MOMENT_MS;
        if is_due {
            wait.judged_at = wait.total;
        }
        is_due
    }

    pub fn judge(&mut self, id: CheckpointId, missing: &[Part], location: &str) -> Verdict {
        let lacks = |ids: &BTreeSet<String>| missing.iter().any(|it| ids.contains(&it.component));
        // A source that has not reached the barrier keeps all that it feeds from storing.
        let lacks_source = lacks(&self.sources) && !missing.contains(&self.own);
        let lacks_downstream = lacks(&self.downstream);
        let cause = if lacks_source {
            "Most likely the supervisors do not share that folder, or a source is still starting"
        } else if lacks_downstream && self.wait.answered > 0 {
            "They have answered, so most likely the supervisors do not share that folder"
        } else {
            "Most likely the store is slow, or a task is far behind or waiting for a server"
        };
        let named = missing.iter().take(PARTS_NAMED).map(|it| task_name(&it.component, it.index));
        let more = missing.len().checked_sub(PARTS_NAMED).filter(|more| *more > 0);
        let names = Vec::from_iter(named.chain(more.map(|more| format!("{more} more")))).join(", ");

        let patience = self.limit.saturating_mul(1 << self.given_up.min(MOST_DOUBLINGS));
        let gives_up = lacks_downstream && !lacks_source && self.wait.answered >= patience;
        self.given_up += u32::from(gives_up);
        let message = format!(
            "checkpoint {id} has timed out: {location} lacks the parts of {names}. {cause}"
        );
        Verdict { message, gives_up }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::script::{Overrides, compile_quietly};

    /// The spout `a` waits. Gives each verdict's time, until one gives the checkpoint up.
    fn wait_for(missing: &str, is_answered: bool, step: usize) -> (Vec<i64>, Verdict) {
        let script = "CREATE INPUT STREAM a (v INT) SOURCE RandomGen;
            CREATE INPUT STREAM b (v INT) SOURCE RandomGen;
            CREATE OUTPUT STREAM x SINK ConsoleOutput; INSERT INTO x SELECT v FROM a;
            CREATE OUTPUT STREAM y SINK ConsoleOutput; INSERT INTO y SELECT v FROM b";
        let descriptor = compile_quietly("test", script, &[], &Overrides::default());
        let descriptor = &descriptor.unwrap_or_else(|why| panic!("{why}"));
        let component = descriptor.component("a").unwrap();
        let mut timeout = Timeout::new(Task { descriptor, component, index: 0, attempt: 0 });
        let missing = missing.split(' ').map(|id| Part { component: id.into(), index: 0 });
        let (missing, id) = (Vec::from_iter(missing), "1-2".parse().unwrap());
        let (mut times, mut last) = (Vec::new(), None::<Verdict>);
        for now in (0..400_000).step_by(step) {
            if timeout.is_due(is_answered, now) {
                times.push(now);
                if last.insert(timeout.judge(id, &missing, "/store")).gives_up {
                    break;
                }
            }
        }
        (times, last.unwrap())
    }

    #[test]
    fn parts_that_were_stored_and_are_missing_are_asked_for_again() {
        let (times, verdict) = wait_for("x", true, 100);
        assert_eq!((times, verdict.gives_up), (vec![30_000], true));
        assert_eq!(
            verdict.message,
            "checkpoint 1-2 has timed out: /store lacks the parts of x[0]. They have answered, so \
             most likely the supervisors do not share that folder"
        );
    }

    #[test]
    fn a_task_that_may_only_be_slow_is_named_and_waited_for() {
        for (missing, is_answered, cause) in [
            ("x", false, "waiting for a server"),
            ("y", true, "waiting for a server"),
            ("b x", true, "do not share"),
        ] {
            let (times, verdict) = wait_for(missing, is_answered, 100);
            assert_eq!((times[0], verdict.gives_up), (30_000, false), "{missing}");
            assert!(verdict.message.contains(cause), "{}", verdict.message);
        }
    }

    #[test]
    fn pauses_do_not_count() {
        assert_eq!(wait_for("x", true, 10_000).0, [300_000]);
    }
}
