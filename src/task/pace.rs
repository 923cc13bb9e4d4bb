//! How often a spout asks the store, and so how much notice all spouts need of a barrier.

/// The time between two looks at a folder: the least, the most while news is expected, and else.
const FOLDER_MS: (i64, i64, i64) = (2, 25, 200);
/// A server's requests cost. All spouts together look less than once a second, unless one would then
/// keep `submit --force` waiting for too long.
const SERVER_LEAST_MS: i64 = 40;
const SERVER_MS_PER_SPOUT: i64 = 1250;
const SERVER_MOST_MS: i64 = 10_000;

/// One spout reads and writes a record, and another, which has just looked, lists and reads it.
const REQUESTS_TO_HEAR: i64 = 6;
/// A longer request was an outage, and says nothing of the next.
const LONGEST_REQUEST_MS: i64 = 5000;
const MOST_DOUBLINGS: u64 = 5;

pub struct Pace {
    least: i64,
    most: i64,
    at_rest: i64,
    is_alone: bool,
    /// How long the last two requests took.
    requests: [i64; 2],
}

impl Pace {
    pub fn new(is_remote: bool, spouts: usize) -> Pace {
        let most = (SERVER_MS_PER_SPOUT * spouts as i64).min(SERVER_MOST_MS);
        let (least, most, at_rest) =
            if is_remote { (SERVER_LEAST_MS, most, most) } else { FOLDER_MS };
        Pace { least, most, at_rest, is_alone: spouts == 1, requests: [0; 2] }
    }

    pub fn request_took(&mut self, millis: i64) {
        self.requests = [self.requests[1], millis.clamp(0, LONGEST_REQUEST_MS)];
    }

    /// When to look again. Looks get rarer from the time `since` which news has been expected.
    pub fn next_look(&self, looked_at: i64, since: Option<i64>) -> i64 {
        looked_at.saturating_add(self.pause(looked_at, since))
    }

    fn pause(&self, now: i64, since: Option<i64>) -> i64 {
        let waited = since.map(|since| now.saturating_sub(since));
        waited.map_or(self.at_rest, |waited| (waited / 3).clamp(self.least, self.most))
    }

    /// The time by which the other spouts, who have expected news `since` then, should have read a
    /// record that is written now. It doubles with each checkpoint in a row that was `declined`.
    pub fn heard_by(&self, now: i64, since: Option<i64>, declined: u64) -> i64 {
        let request = self.requests[0].min(self.requests[1]);
        let notice = self.pause(now, since) + REQUESTS_TO_HEAR * request;
        if self.is_alone { now } else { now + (notice << declined.min(MOST_DOUBLINGS)) }
    }
}
