//! Reading one file: where to go on, which blocks are this task's, and noticing truncation.

mod stream;
mod whole;

use std::io::{self, ErrorKind, Read};
use std::time::Instant;

use anyhow::{Context, Result};

use super::claim::{Claim, Rowless};
use super::folders::Filler;
use super::listing::Listed;
use super::opened::Opened;
use super::readers::Readers;
use super::remote::{is_caused_by, is_missing};
use super::resume::Found;
use crate::connector::byte_stream::{self, Outcome};
use crate::connector::share::Share;
use crate::connector::{PartitionState, Reject, SourceOutput};
use crate::format::Reader;
use crate::storage;
use crate::value::printable;
use whole::OpenWhole;

/// Tasks that split a file take blocks of this size in turn. A record belongs to the block in
/// which it starts. Checkpoints rely on the size.
pub const BLOCK_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    More,
    /// There is no more for now.
    Done,
    /// The file does not have the bytes that were read from it.
    Replaced,
}

struct Open {
    file: Opened,
    bytes: Box<dyn Read>,
    reader: Reader,
    filler: Option<Filler>,
    /// The bytes read, after any decompression.
    taken: u64,
    /// The offset at which the task left the file before.
    resumed_at: u64,
}

pub struct Tracked {
    pub file: Listed,
    pub is_listed: bool,
    /// How far this task has come.
    pub claim: Claim,
    /// What earlier tasks read beyond that.
    inherited: Vec<Claim>,
    announced: Option<(usize, PartitionState)>,
    /// The file's stamp when this task last came to its end.
    exhausted_at: Option<(u64, u64)>,
    /// When it was last seen to grow, or in the listing.
    pub last_alive: Instant,
    /// It is an archive that stops in the middle, and may still be being written.
    is_cut_short: bool,
    /// Some task left it within a quote, so the place to go on may be in the middle of a record.
    was_in_quotes: bool,
    outcome: Outcome,
    /// At most one of these is there, by the SerDe.
    open: Option<Box<Open>>,
    whole: Option<Box<OpenWhole>>,
}

impl Tracked {
    /// `found` has at least one claim.
    pub fn new(found: Found, share: Share, reading: u32) -> Tracked {
        let Found { file, claims: mut inherited, is_listed } = found;
        inherited.sort_by_key(|claim| std::cmp::Reverse(claim.next));
        let done: Vec<_> = inherited.iter().map(|claim| (claim.share, claim.next)).collect();
        let mut claim = Claim { share, next: share.least_done(&done), ..inherited[0].clone() };
        let has_rejects = inherited.iter().filter_map(|it| it.rowless).any(|it| it.has_rejects);
        let gave_rows = inherited.iter().any(Claim::gave_rows);
        claim.rowless = (!gave_rows).then_some(Rowless { reading, has_rejects });
        let unclosed = inherited.iter().find_map(|other| other.unclosed);
        claim.unclosed = unclosed.filter(|it| share.owns(it.start / BLOCK_BYTES));
        inherited.retain(|other| other.share.overlaps(share));
        let unended = inherited.iter().filter_map(|other| other.unended);
        claim.unended = unended.filter(|it| claim.returns_to(it)).max();
        inherited.retain(|other| other.next > claim.next);
        Tracked {
            file,
            is_listed,
            claim,
            inherited,
            announced: None,
            exhausted_at: None,
            last_alive: Instant::now(),
            is_cut_short: false,
            was_in_quotes: unclosed.is_some(),
            outcome: Outcome::default(),
            open: None,
            whole: None,
        }
    }

    pub fn announce(&mut self, state: PartitionState, out: &mut dyn SourceOutput) -> usize {
        let known = self.announced.filter(|announced| announced.1 == state);
        self.announced
            .insert(known.unwrap_or_else(|| (out.partition(&self.claim.partition, state), state)))
            .0
    }

    pub fn state(&self) -> Option<PartitionState> {
        self.announced.map(|announced| announced.1)
    }

    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.inherited.iter().filter(|claim| claim.next > self.claim.next).chain([&self.claim])
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some() || self.whole.is_some()
    }

    /// Opening it again costs a pass over what was read, so it should not be left until as much
    /// again has been read. That keeps the total cost in proportion to its size.
    pub fn owes_progress(&self) -> bool {
        let slow = self.open.as_ref().filter(|it| self.file.is_packed() || !it.reader.can_jump());
        let resumed_at =
            slow.map(|it| it.resumed_at).or(self.whole.as_ref().map(|it| it.resumed_at));
        resumed_at.is_some_and(|offset| self.claim.next.offset < offset.saturating_mul(2))
    }

    pub fn close(&mut self) {
        (self.open, self.whole) = (None, None);
    }

    /// The bytes of the file that this task has yet to read.
    pub fn lag(&self) -> u64 {
        let read = match (&self.open, self.exhausted_at) {
            (_, Some((size, _))) => size,
            (Some(open), _) => open.file.offset().unwrap_or(0),
            _ if let Some(whole) = &self.whole => whole.bytes_of(self.claim.next.offset),
            _ if self.file.is_packed() => 0,
            _ => self.claim.next.offset,
        };
        self.file.size.saturating_sub(read) / self.claim.share.tasks
    }

    /// Whether the last that was seen of the file was all read.
    pub fn is_read(&self) -> bool {
        let is_exhausted = self.exhausted_at.is_some_and(|(size, _)| size == self.file.size);
        is_exhausted && !self.is_cut_short
    }

    /// Whether a file that has this one's inode is this one.
    pub fn is(&self, file: &Listed) -> bool {
        self.is_open()
            || self.file.born == file.born
                && (self.file.path == file.path || self.claim.describes(file))
    }

    /// What was read of a closed file is in this one now.
    pub fn move_to(&mut self, file: Listed) {
        self.inherited.iter_mut().chain([&mut self.claim]).for_each(|claim| claim.move_to(&file));
        self.file = file;
    }

    /// Whether a followed file that was read to its end has changed since. One that is closed is
    /// taken to be as it was last listed.
    pub fn has_changed(&mut self) -> bool {
        !self.refresh() || self.exhausted_at != Some(self.file.stamp())
    }

    /// Looks at the file, if it is open. Gives whether it still seems to be the one that was read.
    pub fn refresh(&mut self) -> bool {
        let Some(open) = self.open.take() else { return true };
        let is_same = self.check(&open).unwrap_or(false);
        self.open = Some(open);
        is_same
    }

    fn check(&mut self, open: &Open) -> io::Result<bool> {
        self.file = open.file.listed(self.file.path.clone())?;
        let is_whole = self.file.is_packed() || self.file.size >= open.taken;
        let is_same = is_whole && self.claim.fits(&open.file)?;
        if is_same {
            self.claim.sample(&open.file, &self.file)?;
        }
        Ok(is_same)
    }

    /// Gives none if a followed file is no longer where it was listed.
    fn open_file(&self, follow: bool) -> io::Result<Option<(Opened, Listed)>> {
        let file = match Opened::of(&self.file) {
            Err(error) if follow && error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let found = file.listed(self.file.path.clone())?;
        let is_same = (found.inode, found.born) == (self.file.inode, self.file.born);
        Ok((is_same || !follow).then_some((file, found)))
    }

    /// Reads once. With `follow`, the file's end is not taken for the end of a record.
    pub fn read(
        &mut self,
        follow: bool,
        readers: &Readers,
        out: &mut dyn SourceOutput,
    ) -> Result<Step> {
        let path = self.file.path.clone();
        let failure = || format!("cannot read {}", printable(path.display()));
        // A listing may have told of a newer version than the one that is open.
        let open = self.open.as_ref().map(|it| &it.file).or(self.whole.as_ref().map(|it| &it.file));
        let version = open.map_or(self.file.version(), Opened::version);
        let step = if let Some(open) = self.open.take() {
            self.read_open(open, follow, out)
        } else if let Some(open) = self.whole.take() {
            self.read_whole(open, follow, readers, out)
        } else if self.claim.finished.is_some() && self.claim.finished == self.file.version() {
            Ok(Step::Done)
        } else {
            let Some((file, found)) = self.open_file(follow).with_context(failure)? else {
                return Ok(Step::Done);
            };
            match readers.are_of_whole_files() {
                true => self.start_whole(file, found, follow, readers, out),
                false => self.start((file, found), follow, readers, out),
            }
        };
        let step = match (step, &self.file.object) {
            (Err(error), Some(_)) if follow && is_missing(&error) => return Ok(Step::Done),
            // Its samples will show whether the new one goes on from what was read.
            (Err(error), Some(object)) if is_caused_by(&error, storage::is_replaced) => {
                self.file = match object.successor()? {
                    Some(new) if new.version() != version => new,
                    None if follow => return Ok(Step::Done),
                    _ => return Err(error.context(failure())),
                };
                Step::More
            }
            (step, _) => step.with_context(failure)?,
        };
        self.exhausted_at = (step == Step::Done).then(|| self.file.stamp());
        Ok(step)
    }

    /// All of the file has been read. One that gave no row is read again after a restart, to say so.
    fn note_end(&mut self) {
        self.claim.finished = self.file.version().filter(|_| self.claim.gave_rows());
    }

    fn report_if_all_rejected(&self, out: &mut dyn SourceOutput) {
        if self.claim.share.index == 0 && self.claim.rowless.is_some_and(|it| it.has_rejects) {
            let when = if self.outcome.rejects { "" } else { " in an earlier run" };
            out.unreadable(&(byte_stream::all_rejected(&self.claim.path) + when));
        }
    }

    /// The rest of a damaged file is one reject, and the other files are still read. `why` follows
    /// "it".
    fn give_up(&self, why: &str, line: u64, record: &[u8], out: &mut dyn SourceOutput) {
        let name = self.file.name();
        let reason = format!("it {why}, so no more of it is read");
        out.reject(Reject::new(reason, format!("{name}:{line}"), record));
        out.unreadable(&format!("{} {why}", printable(name)));
    }

    fn note_outcome(&mut self) {
        self.claim.rowless.take_if(|rowless| {
            rowless.has_rejects |= self.outcome.rejects;
            self.outcome.rows
        });
    }
}
