//! A spout hears nothing from downstream but acks and fails, so that is how its questions are
//! answered: a yes needs the ack of every task, and any task's fail is a no.

use std::ops::Range;

/// A question, or its answer, may be lost.
const PATIENCE_MS: i64 = 2000;

/// One question, which is asked again and again.
pub struct Question {
    /// Between an answer and the next asking.
    pause: i64,
    /// The ids that it is out under, and how many of them are unanswered.
    asked: Option<(Range<u64>, u64)>,
    unanswered_since: Option<i64>,
    ask_at: i64,
    last_answer: Option<bool>,
}

impl Question {
    pub fn new(pause: i64, ask_at: i64) -> Question {
        Question { pause, asked: None, unanswered_since: None, ask_at, last_answer: None }
    }

    pub fn due_at(&self) -> i64 {
        self.ask_at
    }

    pub fn is_out(&self) -> bool {
        self.asked.is_some()
    }

    pub fn last_answer(&self) -> Option<bool> {
        self.last_answer
    }

    /// Notes that it goes out under these ids.
    pub fn ask(&mut self, ids: Range<u64>, now: i64) {
        // Ever rarer, so that few pile up behind a stalled task.
        let waited = now - *self.unanswered_since.get_or_insert(now);
        self.ask_at = now + PATIENCE_MS.max(waited);
        match ids.end - ids.start {
            0 => self.decide(true, now),
            count => self.asked = Some((ids, count)),
        }
    }

    /// Whether the id was this question's.
    pub fn answer(&mut self, id: u64, ok: bool, now: i64) -> bool {
        let Some((_, unanswered)) = self.asked.as_mut().filter(|it| it.0.contains(&id)) else {
            return false;
        };
        *unanswered = unanswered.saturating_sub(1);
        if !ok || *unanswered == 0 {
            self.decide(ok, now);
        }
        true
    }

    fn decide(&mut self, ok: bool, now: i64) {
        *self = Question { last_answer: Some(ok), ..Question::new(self.pause, now + self.pause) };
    }
}
