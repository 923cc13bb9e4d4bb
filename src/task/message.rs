//! What tasks say to each other, and its JSON.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::checkpoint::CheckpointId;

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    /// Batches and marks count up on their link. The others name a number that was used before.
    pub number: u64,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Batch(Batch),
    Mark(Mark),
    /// A sender that waits for credit asks for it again, in case it was lost.
    Repeat,
    /// Asks whether the watermark downstream has come this far. An ack is a yes.
    Probe(i64),
    /// Asks whether every table downstream is loaded. An ack is a yes.
    Loaded,
    /// Asks whether every task downstream has stored its part of the checkpoint of this number, or
    /// that it declines it. An ack is a yes.
    Stored(u64),
    /// Asks whether no sink downstream has anything for a checkpoint to publish. An ack is a yes.
    Unchanged,
    /// Goes upstream: everything up to the number has been consumed or discarded.
    Credit,
}

impl Body {
    /// Whether it takes the link's next number, so that its loss shows as a gap.
    pub fn is_numbered(&self) -> bool {
        matches!(self, Body::Batch(_) | Body::Mark(_))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    /// That of all its rows.
    pub processing_time: i64,
    /// No row from here on has an earlier processing time.
    pub floor: i64,
    /// The sender's watermark after these rows.
    pub watermark: i64,
    /// JSON arrays with commas between them.
    pub rows: Vec<u8>,
}

impl Batch {
    /// What it counts for in flow control. Storm's own objects make a small batch cost too.
    pub fn cost(&self) -> usize {
        self.rows.len() + 512
    }
}

/// Where a sender stands, after all that it sent before.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub clock: i64,
    #[serde(flatten)]
    pub event_time: EventTime,
    pub activity: Activity,
    /// It has sent all that follows from what its sources had when they started, or last went back.
    pub caught_up: bool,
    pub generation: u64,
    /// The last that the sender has passed in this generation. It lies at the first mark to name it.
    pub barrier: Barrier,
    /// The start of the period in which the spouts sent this, by their clocks: the least of them.
    pub instant: i64,
    /// When the next barrier is due, once that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due: Option<i64>,
    /// The last checkpoint that the sender knows to be complete.
    pub complete: CheckpointId,
}

/// Divides the rows that a checkpoint covers from those that it does not.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Barrier {
    pub number: u64,
    /// A link whose mark of this instant or a later one lacks the barrier is too late for it.
    pub instant: i64,
    /// The sender, or a task before it, stores no part of this checkpoint.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub declined: bool,
}

impl Barrier {
    pub const NONE: Barrier = Barrier { number: 0, instant: 0, declined: false };
}

/// In order, so that a bolt's is the least of its inputs', once none of them is opening.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// It has started or rewound, and waits to hear that all downstream are there. Such a mark
    /// says nothing of time.
    Opening,
    Running,
    /// It was told to read no more, for now or for good.
    Stopped,
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventTime {
    pub watermark: i64,
    /// The sender does not hold the watermark back. Once none does, the watermark gains the time
    /// that has passed since the latest of these.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_since: Option<i64>,
}

impl EventTime {
    pub const UNKNOWN: EventTime = EventTime { watermark: i64::MIN, idle_since: None };
}

/// A message as JSON, but for a batch's rows, which come last and are copied as they are.
#[derive(Default, Serialize, Deserialize)]
struct Head {
    n: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    clock: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    floor: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    watermark: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mark: Option<Mark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    probe: Option<i64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    credit: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    loaded: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stored: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unchanged: bool,
}

const ROWS: &[u8] = br#","rows":["#;

impl Message {
    pub fn write(&self, out: &mut Vec<u8>) {
        let mut head = Head { n: self.number, ..Head::default() };
        match &self.body {
            Body::Batch(batch) => {
                head.clock = Some(batch.processing_time);
                head.floor = Some(batch.floor).filter(|floor| *floor != batch.processing_time);
                head.watermark = Some(batch.watermark).filter(|time| *time != i64::MIN);
            }
            Body::Mark(mark) => head.mark = Some(*mark),
            Body::Probe(watermark) => head.probe = Some(*watermark),
            Body::Credit => head.credit = true,
            Body::Loaded => head.loaded = true,
            Body::Stored(number) => head.stored = Some(*number),
            Body::Unchanged => head.unchanged = true,
            Body::Repeat => {}
        }
        serde_json::to_writer(&mut *out, &head).expect("a message is plain data");
        if let Body::Batch(batch) = &self.body {
            out.pop();
            out.extend_from_slice(ROWS);
            out.extend_from_slice(&batch.rows);
            out.extend_from_slice(b"]}");
        }
    }

    pub fn read(json: &[u8]) -> Result<Message> {
        let Some(at) = memchr::memmem::find(json, ROWS) else {
            let head: Head = serde_json::from_slice(json)?;
            ensure!(head.clock.is_none(), "a batch has no rows");
            let body = match (head.mark, head.probe, head.stored) {
                (Some(mark), ..) => Body::Mark(mark),
                (_, Some(watermark), _) => Body::Probe(watermark),
                (.., Some(number)) => Body::Stored(number),
                _ if head.unchanged => Body::Unchanged,
                _ if head.credit => Body::Credit,
                _ if head.loaded => Body::Loaded,
                _ => Body::Repeat,
            };
            return Ok(Message { number: head.n, body });
        };
        let head: Head = serde_json::from_slice(&[&json[..at], b"}"].concat())?;
        let rows = json[at + ROWS.len()..].strip_suffix(b"]}").context("a batch is cut short")?;
        let processing_time = head.clock.context("a batch has no clock")?;
        let batch = Batch {
            processing_time,
            floor: head.floor.unwrap_or(processing_time),
            watermark: head.watermark.unwrap_or(i64::MIN),
            rows: rows.to_vec(),
        };
        Ok(Message { number: head.n, body: Body::Batch(batch) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_plain_json() {
        let rows = br#"[7,"a",2],[9,"b",2]"#.to_vec();
        let batch = Batch { processing_time: 120, floor: 120, watermark: i64::MIN, rows };
        let mut json = Vec::new();
        Message { number: 412, body: Body::Batch(batch) }.write(&mut json);
        assert_eq!(json, br#"{"n":412,"clock":120,"rows":[[7,"a",2],[9,"b",2]]}"#);
    }

    #[test]
    fn every_message_reads_back() {
        let mark = Mark {
            clock: 5,
            event_time: EventTime { watermark: i64::MIN, idle_since: Some(i64::MAX) },
            activity: Activity::Stopped,
            caught_up: true,
            generation: 2,
            barrier: Barrier { number: 3, instant: i64::MAX, declined: true },
            instant: 200,
            due: Some(900),
            complete: CheckpointId { generation: 1, number: 2 },
        };
        let rows = br#"[",\"rows\":["]"#.to_vec();
        let batch = Batch { processing_time: 9, floor: 4, watermark: -1, rows };
        let bodies =
            [Body::Batch(batch), Body::Mark(mark), Body::Repeat, Body::Probe(-3), Body::Credit];
        for body in bodies.into_iter().chain([Body::Loaded, Body::Stored(4), Body::Unchanged]) {
            let (message, mut json) = (Message { number: 1 << 50, body }, Vec::new());
            message.write(&mut json);
            assert_eq!(Message::read(&json).unwrap(), message);
        }
    }
}
