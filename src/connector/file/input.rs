//! FileInput: which files are a task's, and which of them it reads next.

mod finder;
mod follow;
mod warnings;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashSet, VecDeque};
use std::fs::File;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::INPUT;
use super::claim::Claim;
use super::doubles;
use super::foreign::Foreign;
use super::ledger::Ledger;
use super::listing::{self, Inode, Listed};
use super::path::{self, Location};
use super::readers::Readers;
use super::remote::is_away;
use super::resume::{self, Found, Matched};
use super::rotation::Rotations;
use super::tracked::{BLOCK_BYTES, Step, Tracked};
use super::walk::Hidden;
use crate::connector::byte_stream::Piped;
use crate::connector::share::Share;
use crate::connector::{
    PartitionState, Place, Position, Progress, Source, SourceOutput, SourceSpec,
};
use crate::value::{RowKind, printable};
use finder::Finder;
use warnings::{warn_of_absent, warn_of_doubled, warn_of_replaced, warn_of_sealed};

const MOST_OPEN: usize = 64;
/// The partition that holds the watermark while it is not known which files there are.
const STAND_IN: &str = "files to come";

pub fn open(spec: &SourceSpec, place: &Place) -> Result<Box<dyn Source>> {
    let values = INPUT.definition.open(&spec.connector)?;
    let (at, readers) = (path::of(&values)?, Readers::new(spec, &place.zone)?);
    let is_pipe =
        |path: &String| std::fs::metadata(path).is_ok_and(|it| !it.is_file() && !it.is_dir());
    let pipe = match &at {
        Location::Local(path) if is_pipe(path) => Some(path.clone()),
        _ => None,
    };
    if let Some(path) = pipe.clone() {
        if readers.are_of_whole_files() {
            bail!("{path} is a pipe or a device, but {} reads only files", spec.serde.name);
        } else if !spec.metadata.is_empty() {
            bail!("{path} is a pipe or a device, which has no METADATA");
        } else if place.index == 0 {
            let name = path.clone();
            return Ok(Box::new(Piped::new(spec, &place.zone, &name, || {
                Ok(Box::new(File::open(path)?))
            })?));
        }
    }
    let hidden = if readers.are_of_whole_files() { Hidden::Underscored } else { Hidden::Success };
    let reading = (spec, &place.zone, &place.computed, env!("CARGO_PKG_VERSION"));
    let reading = serde_json::to_vec(&reading)?;
    let mut input = FileInput {
        readers,
        any_order: spec.any_order,
        one_by_one: RowKind::ends(&spec.columns),
        place: place.clone(),
        finder: Finder::new(at, &values, hidden, place.index == 0)?,
        follow: values.flag("follow"),
        reading: crc32fast::hash(&reading),
        files: Files::default(),
        is_empty: false,
        is_away: false,
        next_listing: Instant::now(),
    };
    input.seek(&Position::new())?;
    if input.is_empty && pipe.is_none() {
        input.finder.explain_emptiness()?;
    }
    Ok(Box::new(input))
}

struct FileInput {
    readers: Readers,
    any_order: bool,
    /// The files hold changes, so each is read to its end before the next, whatever their times.
    one_by_one: bool,
    place: Place,
    finder: Finder,
    follow: bool,
    /// A checksum of all that decides which records are rejected.
    reading: u32,
    files: Files,
    /// The path has matched no file so far, for any task.
    is_empty: bool,
    /// The store could not be listed when that was last tried.
    is_away: bool,
    next_listing: Instant,
}

/// All that a seek starts afresh.
#[derive(Default)]
struct Files {
    /// By a number that rises in the order in which they were found.
    tracked: BTreeMap<usize, Tracked>,
    added: usize,
    /// Each tracked file's inode and number.
    inodes: BTreeSet<(Inode, usize)>,
    ledger: Ledger,
    /// The names of the tracked files' partitions.
    partitions: HashSet<String>,
    /// The files with more to read: the least watermark first, and then the first found.
    behind: BinaryHeap<Reverse<(Option<i64>, usize)>>,
    /// The open files, the one that was read last at the back.
    opened: VecDeque<usize>,
    /// The files that were found truncated or written over, and have yet to start again.
    replaced: Vec<usize>,
    foreign: Foreign,
    /// The plain names of new files that are there in two forms. The warning waits for the next
    /// read, because a seek may yet show that they are not new.
    doubled: Vec<String>,
    /// Those from this number on are yet to be announced.
    unannounced: Option<usize>,
}

impl FileInput {
    /// Whether a file may be rotated before the task comes back to it.
    fn expects_rotation(&self) -> bool {
        (self.follow || self.place.checkpoints) && !self.finder.is_remote()
    }

    /// Each file comes with whether it is new.
    fn doubled<'a>(&self, files: impl Iterator<Item = (&'a Listed, bool)>) -> Vec<String> {
        doubles::find(files).into_iter().filter(|path| self.turn(path) == 0).collect()
    }

    /// How many tasks after the one that a path chooses this one comes.
    fn turn(&self, path: &str) -> u64 {
        let tasks = self.place.tasks as u64;
        (self.place.index as u64 + tasks - listing::lot(path, self.follow) % tasks) % tasks
    }

    /// What this task reads of a file, if anything.
    fn share_of(&self, Found { file, claims, is_listed }: &Found) -> Option<Share> {
        let (index, tasks) = (self.turn(&claims[0].path), self.place.tasks as u64);
        // Each task that splits a file scans all of it, which from a store would cost too much.
        let has_blocks =
            !file.is_packed() && !self.readers.are_of_whole_files() && file.object.is_none();
        if self.any_order && !self.follow && has_blocks && *is_listed {
            (index == 0 || file.size > index * BLOCK_BYTES).then_some(Share { index, tasks })
        } else {
            (index == 0).then_some(Share::ALL)
        }
    }

    fn new_claim(&self, path: String, file: &Listed, rotations: &mut Rotations) -> Claim {
        match self.expects_rotation() && self.turn(&path) == 0 {
            true => rotations.claim(path, file, self.follow),
            false => Claim::new(path, file, self.follow),
        }
    }

    fn add(&mut self, found: Found, rotations: &mut Rotations) {
        self.files.added += 1;
        self.add_as(self.files.added - 1, found, rotations);
    }

    fn add_as(&mut self, id: usize, mut found: Found, rotations: &mut Rotations) {
        if found.claims.is_empty() {
            found.claims.push(self.new_claim(found.file.name(), &found.file, rotations));
        }
        let Some(share) = self.share_of(&found) else {
            if self.follow {
                self.files.foreign.add(&found.file);
            }
            return;
        };
        self.files.inodes.insert((found.file.inode, id));
        let mut file = Tracked::new(found, share, self.reading);
        while !self.files.partitions.insert(file.claim.partition.clone()) {
            file.claim.partition.push('\'');
        }
        self.files.tracked.insert(id, file);
        self.files.behind.push(Reverse((None, id)));
        self.files.unannounced.get_or_insert(id);
        self.record(id);
    }

    fn remove(&mut self, id: usize) -> Option<Tracked> {
        let file = self.files.tracked.remove(&id)?;
        self.files.inodes.remove(&(file.file.inode, id));
        self.files.partitions.remove(&file.claim.partition);
        self.files.opened.retain(|open| *open != id);
        self.files.ledger.remove(id);
        Some(file)
    }

    /// Comes after each change to a file's claims.
    fn record(&mut self, id: usize) {
        let Some(file) = self.files.tracked.get(&id) else { return };
        // A log is named even while unread, so that it is found again after a rotation.
        let is_named = self.expects_rotation() || !file.is_listed;
        let claims = file.claims().filter(|it| is_named || it.is_begun());
        self.files.ledger.set(id, claims, file.lag());
    }

    fn announce(&mut self, out: &mut dyn SourceOutput) {
        warn_of_doubled(&std::mem::take(&mut self.files.doubled));
        let Some(first) = self.files.unannounced.take() else { return };
        for (_, file) in self.files.tracked.range_mut(first..) {
            file.announce(PartitionState::Behind, out);
        }
        if self.follow {
            out.partition(
                STAND_IN,
                match self.is_empty {
                    _ if self.is_away => PartitionState::Behind,
                    true => PartitionState::CaughtUp,
                    false => PartitionState::Ended,
                },
            );
        }
    }

    fn read_file(&mut self, id: usize, out: &mut dyn SourceOutput) -> Result<()> {
        let Files { tracked, opened, behind, .. } = &mut self.files;
        opened.retain(|open| *open != id);
        if opened.len() >= MOST_OPEN {
            // A log that has been rotated away may not be there to be opened again.
            let oldest = opened.iter().position(|open| tracked[open].is_listed).unwrap_or(0);
            if let Some(id) = opened.remove(oldest) {
                tracked.entry(id).and_modify(Tracked::close);
            }
        }
        let Some(file) = tracked.get_mut(&id) else { return Ok(()) };
        let step = file.read(self.follow, &self.readers, out)?;
        opened.extend(file.is_open().then_some(id));
        match step {
            Step::More => {
                let partition = file.announce(PartitionState::Behind, out);
                let watermark =
                    out.watermark(partition).filter(|_| !file.owes_progress() && !self.one_by_one);
                behind.push(Reverse((watermark, id)));
            }
            Step::Done if self.follow => _ = file.announce(PartitionState::CaughtUp, out),
            Step::Done if file.is_listed => _ = file.announce(PartitionState::Ended, out),
            Step::Done => self.retire(id, out)?,
            Step::Replaced => self.files.replaced.push(id),
        }
        self.record(id);
        Ok(())
    }

    /// Lets go of a file that `path` does not match, after its last line if that has no line end.
    fn retire(&mut self, id: usize, out: &mut dyn SourceOutput) -> Result<()> {
        let Some(mut file) = self.remove(id) else { return Ok(()) };
        while file.is_open() && file.read(false, &self.readers, out)? == Step::More {}
        if !file.is_read() {
            log::warn!("{} has gone before it was read to its end", printable(&file.claim.path));
        }
        file.announce(PartitionState::Ended, out);
        self.files.ledger.add_absent(file.claims().cloned().collect());
        Ok(())
    }

    /// Logs are truncated many at a time, and one listing of their folder serves them all.
    fn start_replaced_again(&mut self, out: &mut dyn SourceOutput) {
        let mut rotations = Rotations::default();
        for id in std::mem::take(&mut self.files.replaced) {
            self.start_again(id, &mut rotations, out);
        }
    }

    fn start_again(&mut self, id: usize, rotations: &mut Rotations, out: &mut dyn SourceOutput) {
        let Some(old) = self.remove(id) else { return };
        if !(self.follow && self.add_copy(&old, rotations)) {
            warn_of_replaced(std::slice::from_ref(&old.claim.path));
        }
        let path = if old.is_listed { old.file.name() } else { old.claim.path.clone() };
        let claims = vec![self.new_claim(path, &old.file, rotations)];
        self.add(Found { file: old.file, claims, is_listed: old.is_listed }, rotations);
        self.announce(out);
        if !self.files.partitions.contains(&old.claim.partition) {
            out.partition(&old.claim.partition, PartitionState::Ended);
        }
    }
}

impl Source for FileInput {
    fn read(&mut self, wait: Duration, out: &mut dyn SourceOutput) -> Result<Progress> {
        self.announce(out);
        if self.follow {
            self.await_change(wait, out)?;
        }
        if let Some(Reverse((_, id))) = self.files.behind.pop() {
            match self.read_file(id, out) {
                // The file is opened again, and read on from its claim.
                Err(error) if is_away(&error) => {
                    self.files.behind.push(Reverse((None, id)));
                    self.record(id);
                    return Ok(Progress::Waiting);
                }
                read => read?,
            }
        }
        if !self.follow || self.files.behind.is_empty() {
            self.start_replaced_again(out);
        }
        Ok(match (self.files.behind.is_empty(), self.follow) {
            (false, _) => Progress::More,
            (true, true) => Progress::Waiting,
            (true, false) => Progress::Ended,
        })
    }

    fn position(&self) -> Position {
        self.files.ledger.position.clone()
    }

    fn seek(&mut self, position: &Position) -> Result<()> {
        let listed = loop {
            match self.finder.list() {
                Err(error) if is_away(&error) => {}
                listed => break listed?,
            }
        };
        self.is_away = false;
        let claims = position.values().map(|entry| Claim::load(entry, self.reading, self.follow));
        self.is_empty = listed.is_empty();
        let Matched { files, mut absent, mut replaced, mut sealed } =
            resume::match_up(claims.collect::<Result<_>>()?, listed, self.follow);
        self.files = Files { added: files.len(), unannounced: Some(0), ..Files::default() };
        self.files.doubled = self.doubled(files.iter().map(|it| (&it.file, it.claims.is_empty())));
        // Files that have a claim go first, so that they keep their partitions' names.
        let mut files: Vec<_> = files.into_iter().enumerate().collect();
        files.sort_by_key(|(_, found)| found.claims.is_empty());
        let mut rotations = Rotations::default();
        files.into_iter().for_each(|(id, found)| self.add_as(id, found, &mut rotations));

        replaced.retain(|path| self.turn(path) == 0);
        warn_of_replaced(&replaced);
        sealed.retain(|path| self.turn(path) == 0);
        warn_of_sealed(&sealed);
        absent.retain(|claims| self.turn(&claims[0].path) == 0);
        absent.sort_by_key(|claims| claims[0].absent_since.unwrap_or(i64::MAX));
        let newly = absent.iter().filter(|claims| claims[0].absent_since.is_none());
        warn_of_absent(&Vec::from_iter(newly.map(|claims| claims[0].path.clone())));
        absent.into_iter().for_each(|claims| self.files.ledger.add_absent(claims));
        Ok(())
    }

    fn lag(&self) -> Option<u64> {
        Some(self.files.ledger.lag)
    }
}
