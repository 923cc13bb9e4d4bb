//! Reading a file that describes itself, such as Parquet's. Its claim's offset counts records.

use std::cell::Cell;
use std::time::Instant;

use anyhow::Result;

use super::{Step, Tracked};
use crate::connector::file::folders::filling;
use crate::connector::file::listing::Listed;
use crate::connector::file::opened::Opened;
use crate::connector::file::readers::{Readers, WholeFile};
use crate::connector::{PartitionState, Reject, SourceOutput};
use crate::format::{Cursor, Record, Stop};
use crate::value::{Block, Value, Zone, printable};

/// One read gives so many records or bytes. A file's first may serve only to learn its event time.
const READ_RECORDS: usize = 1024;
const FIRST_READ_RECORDS: usize = 64;
const READ_BYTES: usize = 256 << 10;

pub struct OpenWhole {
    pub file: Opened,
    /// The file as it was when it was opened, which is all that the reader may know of.
    listed: Listed,
    whole: WholeFile,
    /// The record at which the task left the file before.
    pub resumed_at: u64,
    rows: Vec<Value>,
}

impl OpenWhole {
    /// About how many of the file's bytes so many records take.
    pub fn bytes_of(&self, records: u64) -> u64 {
        let all = self.whole.reader.records().unwrap_or(u64::MAX).max(1);
        (u128::from(self.listed.size) * u128::from(records.min(all)) / u128::from(all)) as u64
    }
}

fn reject_row(reason: String, path: &str, number: u64, row: &[Value], zone: &Zone) -> Reject {
    let fields = Vec::from_iter(row.iter().map(|value| value.to_text(zone)));
    Reject::new(reason, format!("{path}:{number}"), fields.join(",").as_bytes())
}

impl Tracked {
    /// The first read of a file that has just been opened.
    pub(super) fn start_whole(
        &mut self,
        file: Opened,
        listed: Listed,
        follow: bool,
        readers: &Readers,
        out: &mut dyn SourceOutput,
    ) -> Result<Step> {
        self.file = listed.clone();
        if !self.claim.fits(&file)? {
            return Ok(Step::Replaced);
        }
        let resumed_at = self.claim.next.offset;
        let whole = readers.whole_file(file.try_clone()?, &listed);
        let whole = match whole.and_then(|mut it| it.reader.skip(resumed_at).map(|()| it)) {
            Ok(whole) => whole,
            Err(stop) => return self.stop(stop, follow, out),
        };
        // Its end is sampled, because that is where a file that is written anew will differ.
        self.claim.sample_to(&file, &listed, if listed.is_packed() { 0 } else { listed.size })?;
        let open = OpenWhole { file, listed, whole, resumed_at, rows: Vec::new() };
        self.read_whole(Box::new(open), follow, readers, out)
    }

    pub(super) fn read_whole(
        &mut self,
        mut open: Box<OpenWhole>,
        follow: bool,
        readers: &Readers,
        out: &mut dyn SourceOutput,
    ) -> Result<Step> {
        if follow && !self.claim.fits(&open.file)? {
            return Ok(Step::Replaced);
        }
        let has_more = self.give_records(&mut open, &readers.zone, out);
        self.note_outcome();
        if let Ok(true) = has_more {
            (self.last_alive, self.whole) = (Instant::now(), Some(open));
            return Ok(Step::More);
        }
        (self.file.size, self.file.modified) = (open.listed.size, open.listed.modified);
        self.file.object = open.listed.object;
        if let Err(stop) = has_more {
            return self.stop(stop, follow, out);
        }
        self.is_cut_short = false;
        self.note_end();
        self.report_if_all_rejected(out);
        Ok(Step::Done)
    }

    fn stop(&mut self, stop: Stop, follow: bool, out: &mut dyn SourceOutput) -> Result<Step> {
        match stop {
            Stop::Io(error) => return Err(error.into()),
            // It is opened again when it grows.
            Stop::CutShort(why) if follow => {
                if !std::mem::replace(&mut self.is_cut_short, true) {
                    log::warn!("{} {why}; waiting for the rest", printable(self.file.name()));
                }
            }
            Stop::CutShort(why) | Stop::Unreadable(why) => {
                self.give_up(&why, self.claim.next.line, &[], out);
            }
        }
        Ok(Step::Done)
    }

    /// Gives a block of rows, and then any reject that ended it. Returns whether there may be more.
    fn give_records(
        &mut self,
        open: &mut OpenWhole,
        zone: &Zone,
        out: &mut dyn SourceOutput,
    ) -> Result<bool, Stop> {
        let partition = self.announce(PartitionState::Behind, out);
        let OpenWhole { whole: WholeFile { reader, width, filler }, rows, .. } = open;
        let (path, width, first) = (&self.claim.path, *width, self.claim.next.line);
        let most = if self.claim.is_begun() { READ_RECORDS } else { FIRST_READ_RECORDS };
        let (mut count, mut bytes) = (0, 0);
        rows.clear();
        let last = loop {
            rows.resize((count + 1) * width, Value::Null);
            let record = reader.next(&mut rows[count * width..]);
            let Ok(Record::Read(size)) = record else { break record };
            (count, bytes) = (count + 1, bytes + size);
            if count == most || bytes >= READ_BYTES {
                break record;
            }
        };
        let (rows, unfinished) = rows.split_at(count * width);
        let (block, refused) = (Block::new(rows, width, count), Cell::new(0));
        let origin = |index: usize, reason| {
            refused.set(refused.get() + 1);
            reject_row(reason, path, first + index as u64, block.row(index), zone)
        };
        if count > 0 {
            filling(filler, out, |out| out.rows(partition, block, &origin));
        }
        self.outcome.rows |= refused.get() < count;
        self.outcome.rejects |= refused.get() > 0;
        let mut line = first + count as u64;
        if let Ok(Record::Rejected(reason)) = &last {
            out.reject(reject_row(reason.clone(), path, line, unfinished, zone));
            (self.outcome.rejects, line) = (true, line + 1);
        }
        self.claim.next = Cursor { offset: line.saturating_sub(1), line };
        Ok(!matches!(last?, Record::End))
    }
}
