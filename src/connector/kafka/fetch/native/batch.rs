//! Record batches, as a partition's log holds them and a fetch brings them.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes};
use kafka_protocol::messages::fetch_response::AbortedTransaction;

use super::compression;
use crate::connector::kafka::fetch::record::{Clock, Headers, Record, take_bytes, take_number};

/// Places in a batch. What follows its length is counted by that, and likewise its checksum.
const LENGTH: usize = 8;
const AFTER_LENGTH: usize = 12;
const MAGIC: usize = 16;
const AFTER_CHECKSUM: usize = 21;
const RECORDS: usize = 61;

/// Bits of a batch's attributes.
const CODEC: i16 = 7;
const APPEND_TIME: i16 = 1 << 3;
const TRANSACTIONAL: i16 = 1 << 4;
const CONTROL: i16 = 1 << 5;

const MALFORMED: &str = "a batch of records is malformed";

/// Where a partition is fetched from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cursor {
    pub offset: i64,
    /// Of the leader that wrote the batch before. By it, a later leader sees if its log differs.
    pub last_epoch: Option<i32>,
}

impl Cursor {
    pub fn at(offset: i64) -> Cursor {
        Cursor { offset, last_epoch: None }
    }
}

#[derive(Clone)]
pub struct Batch {
    base_offset: i64,
    last_offset: i64,
    /// A fetch brings all of the batch that its offset is in.
    first_wanted: i64,
    leader_epoch: i32,
    attributes: i16,
    base_timestamp: i64,
    max_timestamp: i64,
    producer: i64,
    count: usize,
    records: Bytes,
}

/// What one fetch has brought of a partition.
pub struct Haul {
    /// Those that a reader may see.
    pub batches: Vec<Batch>,
    /// Of all that came, which any one of them keeps in memory.
    pub bytes: usize,
    pub next: Cursor,
}

impl Haul {
    pub fn empty(next: Cursor) -> Haul {
        Haul { batches: Vec::new(), bytes: 0, next }
    }
}

pub fn split(
    mut log: Bytes,
    mut cursor: Cursor,
    aborted: Vec<AbortedTransaction>,
    checks_crcs: bool,
) -> Result<Haul> {
    let (mut batches, mut aborts, bytes) = (Vec::new(), Aborts::new(aborted), log.len());
    while let Some(mut length) = log.get(LENGTH..AFTER_LENGTH) {
        let length = AFTER_LENGTH + usize::try_from(length.get_i32()).context(MALFORMED)?;
        // A fetch ends where its bytes run out, and the next brings that batch again.
        if length > log.len() {
            break;
        }
        let batch = Batch::parse(log.split_to(length), cursor.offset, checks_crcs)?;
        let is_hidden = aborts.hides(&batch)?;
        if batch.last_offset >= cursor.offset {
            let last_epoch = Some(batch.leader_epoch).filter(|epoch| *epoch >= 0);
            cursor = Cursor { offset: batch.last_offset.saturating_add(1), last_epoch };
            batches.extend((!is_hidden && batch.count > 0).then_some(batch));
        }
    }
    Ok(Haul { batches, bytes, next: cursor })
}

impl Batch {
    fn parse(whole: Bytes, first_wanted: i64, checks_crcs: bool) -> Result<Batch> {
        let is_current = whole.get(MAGIC).context(MALFORMED)? == &2;
        ensure!(is_current, "its records are in a format from before Kafka 0.11");
        let mut head = whole.get(..RECORDS).context(MALFORMED)?;
        let (base_offset, _length, leader_epoch) = (head.get_i64(), head.get_i32(), head.get_i32());
        let (_magic, checksum, attributes) = (head.get_u8(), head.get_u32(), head.get_i16());
        let is_intact = || crc_fast::crc32_iscsi(&whole[AFTER_CHECKSUM..]) == checksum;
        ensure!(!checks_crcs || is_intact(), "the batch at offset {base_offset} is damaged");
        let last_offset = base_offset.checked_add(head.get_i32().into()).context(MALFORMED)?;
        let (base_timestamp, max_timestamp) = (head.get_i64(), head.get_i64());
        let (producer, _epoch, _sequence) = (head.get_i64(), head.get_i16(), head.get_i32());
        Ok(Batch {
            base_offset,
            last_offset,
            first_wanted,
            leader_epoch,
            attributes,
            base_timestamp,
            max_timestamp,
            producer,
            count: head.get_i32().try_into().context(MALFORMED)?,
            records: whole.slice(RECORDS..),
        })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn bytes(&self) -> usize {
        RECORDS + self.records.len()
    }

    /// Expands it, and parts its first wanted records from any that follow.
    pub fn cut(mut self, count: usize) -> Result<(Batch, Option<Batch>)> {
        if self.attributes & CODEC != 0 {
            self.records = compression::expand(self.attributes & CODEC, &self.records)?.into();
            self.attributes &= !CODEC;
        }
        self.drop_unwanted()?;
        if self.count <= count {
            return Ok((self, None));
        }
        let mut rest = &self.records[..];
        (0..count).try_for_each(|_| take_bytes(&mut rest).map(drop)).context(MALFORMED)?;
        let length = self.records.len() - rest.len();
        let records = self.records.split_to(length);
        self.count -= count;
        Ok((Batch { count, records, ..self }, Some(self)))
    }

    fn drop_unwanted(&mut self) -> Result<()> {
        while self.count > 0 {
            let mut rest = &self.records[..];
            if self.take_record(&mut rest).context(MALFORMED)?.offset >= self.first_wanted {
                break;
            }
            self.records.advance(self.records.len() - rest.len());
            self.count -= 1;
        }
        Ok(())
    }

    /// It must have been expanded.
    pub fn each_record<'a>(&'a self, mut visit: impl FnMut(Record<'a>)) -> Result<()> {
        let mut rest = &self.records[..];
        for _ in 0..self.count {
            visit(self.take_record(&mut rest).context(MALFORMED)?);
        }
        ensure!(rest.is_empty(), MALFORMED);
        Ok(())
    }

    #[inline(always)]
    fn take_record<'a>(&self, rest: &mut &'a [u8]) -> Option<Record<'a>> {
        let (_attributes, mut body) = take_bytes(rest)??.split_first()?;
        let created = self.base_timestamp.wrapping_add(take_number(&mut body)?);
        let offset = self.base_offset.checked_add(take_number(&mut body)?)?;
        let (key, value) = (take_bytes(&mut body)?, take_bytes(&mut body)?);
        let (millis, clock) = match self.attributes & APPEND_TIME {
            0 => (created, Clock::Producer),
            _ => (self.max_timestamp, Clock::Broker),
        };
        let (leader_epoch, headers) = (self.leader_epoch, Headers::Encoded(body));
        Some(Record { offset, key, value, millis, clock, leader_epoch, headers })
    }

    /// For a control batch, whose one record has a version and a type as its key. Compaction may
    /// have emptied it.
    fn is_abort(&self) -> Result<bool> {
        let mut is_abort = false;
        self.each_record(|record| is_abort = matches!(record.key, Some([_, _, 0, 0, ..])))?;
        Ok(is_abort)
    }
}

/// A broker sends aborted records like any others, and says where their transactions begin.
struct Aborts {
    /// The latest first.
    ahead: Vec<AbortedTransaction>,
    /// The producers of those that have begun, and whose markers have not come.
    open: HashSet<i64>,
}

impl Aborts {
    fn new(mut ahead: Vec<AbortedTransaction>) -> Aborts {
        ahead.sort_by_key(|it| std::cmp::Reverse(it.first_offset));
        Aborts { ahead, open: HashSet::new() }
    }

    /// It must be asked of every batch, in order.
    fn hides(&mut self, batch: &Batch) -> Result<bool> {
        while let Some(begun) = self.ahead.pop_if(|it| it.first_offset <= batch.last_offset) {
            self.open.insert(*begun.producer_id);
        }
        if batch.attributes & CONTROL == 0 {
            return Ok(batch.attributes & TRANSACTIONAL != 0 && self.open.contains(&batch.producer));
        }
        if batch.is_abort()? {
            self.open.remove(&batch.producer);
        }
        Ok(true)
    }
}
