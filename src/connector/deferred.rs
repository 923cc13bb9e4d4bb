//! Holding a sink's upserts and deletes back until their checkpoint is complete.
//!
//! A replay need not make the changes that were made before the failure: it nets them in other
//! batches, and joins them in another order. So nothing might ever take back one that was written
//! after the last checkpoint.

use anyhow::Result;
use foldhash::HashMap;

use super::transactional::{decode_row, encode_row};
use super::{Place, Reject, Settled, Sink, Transactional};
use crate::value::{Row, RowKind, Value, heap_bytes};

/// Each key's last change.
pub struct LastChanges {
    key: Vec<usize>,
    /// With its number in order of arrival.
    held: HashMap<Vec<Value>, (u64, Row)>,
    arrived: u64,
    bytes: usize,
}

impl LastChanges {
    pub fn new(key: Vec<usize>) -> LastChanges {
        LastChanges { key, held: HashMap::default(), arrived: 0, bytes: 0 }
    }

    pub fn add(&mut self, row: &[Value]) {
        // A key is no larger than its row.
        let size = |row: &[Value]| 2 * (size_of_val(row) + heap_bytes(row));
        let key = Vec::from_iter(self.key.iter().map(|column| row[*column].clone()));
        let row = Row::from(row);
        self.arrived += 1;
        self.bytes += size(&row);
        if let Some((_, replaced)) = self.held.insert(key, (self.arrived, row)) {
            self.bytes -= size(&replaced);
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Deletes go first, to free the values of any other unique index.
    pub fn take(&mut self) -> Vec<Row> {
        self.bytes = 0;
        let mut changes = Vec::from_iter(std::mem::take(&mut self.held).into_values());
        changes.sort_unstable_by_key(|(number, row)| (RowKind::split(row, true).0.adds(), *number));
        changes.into_iter().map(|(_, row)| row).collect()
    }
}

/// A sink that goes by a key. Writing its changes again is harmless, so it keeps no marker.
pub(super) struct Repeatable {
    pub sink: Box<dyn Sink>,
    pub place: Place,
}

impl Transactional for Repeatable {
    fn encode(&mut self, row: &[Value], out: &mut Vec<u8>) -> Result<Result<(), String>> {
        encode_row(row, out).map(Ok)
    }

    fn fence(&mut self, _writer: &str) -> Result<()> {
        Ok(())
    }

    fn marker(&mut self) -> Result<Option<u64>> {
        Ok(Some(0))
    }

    fn commit(&mut self, _first: u64, records: &[&[u8]]) -> Result<Option<Settled>> {
        let mut rejects = Vec::new();
        for record in records {
            let row = decode_row(record)?;
            if let Err(why) = self.sink.write(&row)? {
                rejects.push(Reject::of_row(&self.place.component, &why, &row, &self.place.zone));
            }
        }
        rejects.extend(self.sink.flush()?);
        Ok(Some(Settled { count: records.len(), rejects }))
    }
}
