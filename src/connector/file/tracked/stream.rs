//! Reading a file whose records follow one another. Its claim's offset counts bytes.

use std::io::{Seek, SeekFrom};
use std::time::Instant;

use anyhow::Result;

use super::{BLOCK_BYTES, Open, Step, Tracked};
use crate::connector::byte_stream::Delivery;
use crate::connector::file::folders::filling;
use crate::connector::file::listing::Listed;
use crate::connector::file::opened::Opened;
use crate::connector::file::readers::{Readers, Start};
use crate::connector::file::unpack::{self, Packing};
use crate::connector::{PartitionState, SourceOutput};
use crate::format::{Reader, is_damage};
use crate::value::printable;

const READ_BYTES: usize = 128 << 10;
/// A file's first read is short, as it may serve only to learn its event time.
const FIRST_READ_BYTES: usize = 8 << 10;

impl Tracked {
    /// The first read of a stream of records that has just been opened.
    pub(super) fn start(
        &mut self,
        (file, listed): (Opened, Listed),
        follow: bool,
        readers: &Readers,
        out: &mut dyn SourceOutput,
    ) -> Result<Step> {
        let (mut reader, filler) = match readers.stream(&file, &listed, follow)? {
            Start::Ready(reader, filler) => (*reader, filler),
            Start::TooSoon => return Ok(Step::Done),
            Start::Unreadable(why) => {
                if self.claim.share.index == 0 {
                    self.give_up(&why, self.claim.next.line, &[], out);
                }
                return Ok(Step::Done);
            }
        };
        let bytes = unpack::unpacked(file.try_clone()?, &self.file.path)?;
        reader.take_over(self.claim.unended, self.claim.unclosed);
        let resumed_at = self.claim.next.offset;
        let open = Open { file, bytes, reader, filler, taken: 0, resumed_at };
        self.read_open(Box::new(open), follow, out)
    }

    /// From `offset` on: where the stretch ends that is all to be read, or all to be passed over.
    fn stretch(&self, offset: u64) -> (u64, bool) {
        let block = offset / BLOCK_BYTES;
        let end = (block + 1) * BLOCK_BYTES;
        let claims =
            self.inherited.iter().chain([&self.claim]).filter(|claim| claim.share.owns(block));
        match claims.map(|claim| claim.next.offset).max() {
            _ if !self.claim.share.owns(block) => (end, false),
            Some(done) if done > offset => (done.min(end), false),
            _ => (end, true),
        }
    }

    pub(super) fn read_open(
        &mut self,
        mut open: Box<Open>,
        follow: bool,
        out: &mut dyn SourceOutput,
    ) -> Result<Step> {
        let packing = Packing::of(&self.file.path);
        let is_packed = packing.is_some();
        let can_jump = !is_packed && !self.was_in_quotes && open.reader.can_jump();
        let jumps = can_jump && open.taken < self.claim.next.offset;
        if jumps {
            open.taken = open.file.seek(SeekFrom::Start(self.claim.next.offset))?;
            open.reader.jump(self.claim.next);
        }
        if (follow || jumps || open.taken == 0) && !self.check(&open)? {
            return Ok(Step::Replaced);
        }
        if self.claim.finished.take().is_some()
            && !is_packed
            && self.file.size == self.claim.next.offset
        {
            log::warn!(
                "{} was written anew with the same size, start and end, so it is not read again",
                printable(self.file.name())
            );
        }
        let most = if open.taken == 0 { FIRST_READ_BYTES } else { READ_BYTES };
        let filled = open.reader.fill(&mut open.bytes, most);
        let follow = follow && open.file.may_grow();
        // A followed archive may still be being written. It is opened again when it grows.
        self.is_cut_short = follow && filled.as_ref().is_err_and(unpack::is_cut_short);
        let count = match filled {
            Err(error) if let Some(packing) = packing.filter(|_| is_damage(&error)) => {
                if !self.is_cut_short {
                    let (line, record) = (open.reader.cursor().line, open.reader.unfinished());
                    self.give_up(&packing.complaint(&error), line, record, out);
                }
                return Ok(Step::Done);
            }
            count => count?,
        };
        open.taken += count as u64;
        if count > 0 {
            self.last_alive = Instant::now();
        } else if !follow && open.taken == 0 && open.reader.awaits_header() {
            self.give_up("is empty, and so lacks its header", 1, &[], out);
        } else if !follow || is_packed {
            open.reader.finish();
        }
        filling(&mut open.filler, out, |out| self.deliver(&mut open.reader, out))?;
        self.claim.sample(&open.file, &self.file)?;
        // What is added to a file in a store is not in the version that is open.
        if count > 0 || follow && !is_packed && self.file.object.is_none() {
            self.open = Some(open);
        } else if !follow || is_packed {
            if is_packed && self.file.object.is_some() {
                // An archive ends in a checksum, which shows if its successor differs anywhere.
                self.claim.sample_to(&open.file, &self.file, self.file.size)?;
            }
            self.note_end();
            self.report_if_all_rejected(out);
        }
        Ok(if count > 0 { Step::More } else { Step::Done })
    }

    fn deliver(&mut self, reader: &mut Reader, out: &mut dyn SourceOutput) -> Result<()> {
        let partition = self.announce(PartitionState::Behind, out);
        loop {
            let (until, wanted) = self.stretch(reader.cursor().offset);
            let (name, outcome) = (&self.claim.path, &mut self.outcome);
            reader.read(until, wanted, &mut Delivery { name, partition, outcome, out })?;
            self.claim.next = self.claim.next.max(reader.cursor());
            if reader.cursor().offset < until {
                break;
            }
        }
        if let Some(why) = reader.take_damage() {
            out.unreadable(&format!("{}: {why}", printable(&self.claim.path)));
        }
        self.claim.unclosed = reader.unclosed();
        self.claim.unended = reader.unended().filter(|it| self.claim.returns_to(it));
        self.note_outcome();
        Ok(())
    }
}
