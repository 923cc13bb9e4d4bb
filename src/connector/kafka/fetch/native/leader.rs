//! The thread that fetches from one broker all the partitions that it leads.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{FetchRequest, FetchResponse, ListOffsetsRequest};
use uuid::Uuid;

use super::batch::{self, Cursor, Haul};
use super::board::{Board, Outcome, Wanted};
use super::connection::{Address, Connection, check, topic_name};
use super::{Options, declined};

/// In the place of a timestamp, this asks for the oldest offset.
const EARLIEST: i64 = -2;
/// In the place of a replica's id.
const CONSUMER: i32 = -1;

pub fn start(board: Arc<Board>, address: Address) -> std::io::Result<()> {
    let options = board.options.clone();
    let timeout = options.timeout + options.fetch_wait;
    let connection = Connection::new(address.clone(), options.clone(), timeout);
    let run = move || Leader { connection, options }.serve(&board, &address);
    std::thread::Builder::new().name("kafka fetch".into()).spawn(run).map(drop)
}

struct Leader {
    connection: Connection,
    options: Arc<Options>,
}

impl Leader {
    fn serve(mut self, board: &Board, address: &Address) {
        while let Some((all, wait)) = board.await_fetch(address) {
            match self.fetch(&all, wait) {
                Ok(answer) => {
                    let is_throttled = answer.throttle_time_ms > 0;
                    let mut answers = by_partition(answer);
                    for wanted in &all {
                        let outcome = match answers.remove(&(wanted.route.topic, wanted.id.number))
                        {
                            Some(answer) => self.outcome(wanted, answer),
                            None if is_throttled => Ok(Outcome::Throttled),
                            None => Err(anyhow!("its leader does not answer for it")),
                        };
                        match outcome {
                            Ok(outcome) => board.settle(wanted, Ok(outcome)),
                            Err(error) => board.settle(wanted, Err(&error)),
                        }
                    }
                }
                Err(error) => all.iter().for_each(|wanted| board.settle(wanted, Err(&error))),
            }
        }
    }

    fn fetch(&mut self, all: &[Wanted], wait: Duration) -> Result<FetchResponse> {
        let options = &self.options;
        let partition = |wanted: &Wanted| {
            FetchPartition::default()
                .with_partition(wanted.id.number)
                .with_current_leader_epoch(wanted.route.epoch)
                .with_fetch_offset(wanted.cursor.offset)
                .with_last_fetched_epoch(wanted.cursor.last_epoch.unwrap_or(-1))
                .with_partition_max_bytes(options.partition_bytes)
        };
        // A topic is named again wherever the order of the partitions calls for it.
        let topics = all.chunk_by(|a, b| a.route.topic == b.route.topic).map(|run| {
            let partitions = run.iter().map(partition).collect();
            FetchTopic::default().with_topic_id(run[0].route.topic).with_partitions(partitions)
        });
        let request = FetchRequest::default()
            .with_max_wait_ms(wait.as_micros().div_ceil(1000) as i32)
            .with_min_bytes(options.least_bytes)
            .with_max_bytes(options.most_bytes)
            .with_isolation_level(options.reads_committed.into())
            .with_topics(topics.collect());
        let answer = self.connection.ask(&request)?;
        check(answer.error_code)?;
        Ok(answer)
    }

    fn outcome(&mut self, wanted: &Wanted, answer: PartitionData) -> Result<Outcome> {
        let Cursor { offset, last_epoch } = wanted.cursor;
        let without_epoch = || Outcome::Brought(Haul::empty(Cursor::at(offset)));
        if answer.error_code == ResponseError::OffsetOutOfRange.code() {
            let cause = "the partition no longer has that";
            return Ok(match last_epoch {
                // It says the same of an epoch that it cannot place.
                Some(_) => without_epoch(),
                None => Outcome::Lost { cause, instead: self.earliest(wanted)? },
            });
        }
        check(answer.error_code)?;
        match answer.diverging_epoch.end_offset {
            ..0 => {}
            // Its log is of other epochs, as after compaction, but lacks nothing.
            end if end >= offset => return Ok(without_epoch()),
            instead => {
                let cause = "its new leader lacks records that have been read";
                return Ok(Outcome::Lost { cause, instead });
            }
        }
        // A partition that is left waiting must not keep all of the answer in memory.
        let log = Bytes::copy_from_slice(&answer.records.unwrap_or_default());
        let aborted = answer.aborted_transactions.unwrap_or_default();
        let haul = batch::split(log, wanted.cursor, aborted, self.options.checks_crcs);
        haul.map(Outcome::Brought).map_err(declined)
    }

    fn earliest(&mut self, wanted: &Wanted) -> Result<i64> {
        let partition = ListOffsetsPartition::default()
            .with_partition_index(wanted.id.number)
            .with_current_leader_epoch(wanted.route.epoch)
            .with_timestamp(EARLIEST);
        let topic = ListOffsetsTopic::default()
            .with_name(topic_name(&wanted.id.topic))
            .with_partitions(vec![partition]);
        let request = ListOffsetsRequest::default().with_replica_id(CONSUMER.into());
        let answer = self.connection.ask(&request.with_topics(vec![topic]))?;
        let found = answer.topics.first().and_then(|topic| topic.partitions.first());
        let found = found.context("its leader gives no oldest offset")?;
        check(found.error_code)?;
        ensure!(
            found.offset >= 0 && found.offset != wanted.cursor.offset,
            "its leader refuses the offset"
        );
        Ok(found.offset)
    }
}

fn by_partition(answer: FetchResponse) -> HashMap<(Uuid, i32), PartitionData> {
    let answers = answer.responses.into_iter().flat_map(|topic| {
        topic.partitions.into_iter().map(move |it| ((topic.topic_id, it.partition_index), it))
    });
    answers.collect()
}
