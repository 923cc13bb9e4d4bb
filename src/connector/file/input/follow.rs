//! Following a task's files as they grow, come, are rotated and go.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::FileInput;
use super::warnings::warn_of_sealed;
use crate::connector::file::claim::Claim;
use crate::connector::file::listing::Listed;
use crate::connector::file::remote::is_away;
use crate::connector::file::resume::Found;
use crate::connector::file::rotation::{self, Rotations};
use crate::connector::file::tracked::Tracked;
use crate::connector::{PartitionState, SourceOutput};
use crate::value::printable;

/// How often open files are looked at.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A program goes on writing to its log for a moment after that was moved away.
const ROTATION_GRACE: Duration = Duration::from_secs(5);

impl FileInput {
    /// Returns once a file has more to read, or after `wait`.
    pub(super) fn await_change(
        &mut self,
        wait: Duration,
        out: &mut dyn SourceOutput,
    ) -> Result<()> {
        let deadline = Instant::now() + wait;
        while self.files.behind.is_empty() || Instant::now() >= self.next_listing {
            if Instant::now() >= self.next_listing {
                self.relist(out)?;
            }
            self.files.opened.clone().into_iter().for_each(|id| self.wake_if_changed(id, out));
            let left = deadline.saturating_duration_since(Instant::now());
            if !self.files.behind.is_empty() || left.is_zero() {
                break;
            }
            std::thread::sleep(left.min(POLL_INTERVAL));
        }
        Ok(())
    }

    fn wake_if_changed(&mut self, id: usize, out: &mut dyn SourceOutput) {
        let Some(file) = self.files.tracked.get_mut(&id) else { return };
        if file.state() == Some(PartitionState::CaughtUp) && file.has_changed() {
            let partition = file.announce(PartitionState::Behind, out);
            self.files
                .behind
                .push(Reverse((out.watermark(partition).filter(|_| !self.one_by_one), id)));
        }
    }

    /// Finds new files, and where the known ones are now.
    fn relist(&mut self, out: &mut dyn SourceOutput) -> Result<()> {
        let began = Instant::now();
        self.start_replaced_again(out);
        let listed = self.finder.list();
        if self.is_away != listed.as_ref().is_err_and(is_away) {
            self.is_away = !self.is_away;
            self.files.unannounced.get_or_insert(self.files.added);
        }
        if self.is_away {
            self.announce(out);
            self.next_listing = Instant::now() + self.finder.pause(Duration::ZERO, true);
            return Ok(());
        }
        let listed = listed?;
        if self.is_empty && !listed.is_empty() {
            self.is_empty = false;
            self.files.unannounced.get_or_insert(self.files.added);
        }
        let has_files = !listed.is_empty();
        let mut unseen: BTreeSet<usize> = self.files.tracked.keys().copied().collect();
        let mut new = Vec::new();
        for file in listed {
            // If two have had an inode, the later one has it.
            let known = self.with_inode_of(&file).next_back();
            let same = known.and_then(|id| Some((id, self.files.tracked.get_mut(&id)?)));
            let Some((id, tracked)) = same.filter(|(_, tracked)| tracked.is(&file)) else {
                new.push(file);
                continue;
            };
            let has_grown = tracked.file.size != file.size;
            (tracked.file, tracked.last_alive, tracked.is_listed) = (file, began, true);
            unseen.remove(&id);
            self.wake_if_changed(id, out);
            if has_grown {
                self.record(id);
            }
        }
        let mut rotations = Rotations::default();
        let mut spent = Vec::new();
        for id in unseen {
            spent.extend(self.pursue(id, &mut new, &mut rotations, out).then_some(id));
        }
        self.add_new(new, &mut rotations);
        self.announce(out);
        // Until it has a successor, a file holds the watermark.
        spent.into_iter().filter(|_| has_files).try_for_each(|id| self.retire(id, out))?;
        let has_news = !self.files.behind.is_empty();
        self.next_listing = Instant::now() + self.finder.pause(began.elapsed(), has_news);
        Ok(())
    }

    /// Goes after a file that is not in the listing, though one of the `new` ones may be a copy of
    /// it. Gives whether it is time to let it go.
    fn pursue(
        &mut self,
        id: usize,
        new: &mut Vec<Listed>,
        rotations: &mut Rotations,
        out: &mut dyn SourceOutput,
    ) -> bool {
        let Some(gone) = self.files.tracked.get_mut(&id) else { return false };
        let has_just_left = std::mem::take(&mut gone.is_listed);
        let mut is_there = gone.is_open();
        if has_just_left || !is_there {
            gone.refresh();
            let claim = gone.claim.clone();
            let finished = || new.iter().find(|file| claim.is_finished_as(file)).cloned();
            let found = rotations.find(&claim).or_else(finished);
            // A copy that `path` matches would otherwise be read from its start.
            let is_new = |file: &Listed| new.iter().any(|other| other.inode == file.inode);
            if let Some(file) = found.clone().filter(|file| !is_there || is_new(file)) {
                gone.close();
                new.retain(|other| other.inode != file.inode);
                self.files.inodes.remove(&(gone.file.inode, id));
                self.files.inodes.insert((file.inode, id));
                gone.move_to(file);
                is_there = true;
            }
            self.record(id);
            if has_just_left {
                self.add_later(&claim, found.as_ref(), new, rotations);
            }
        }
        if is_there {
            self.wake_if_changed(id, out);
        }
        let gone = &self.files.tracked[&id];
        gone.state() == Some(PartitionState::CaughtUp) && gone.last_alive.elapsed() > ROTATION_GRACE
    }

    fn add_new(&mut self, new: Vec<Listed>, rotations: &mut Rotations) {
        if new.iter().any(|file| !self.files.foreign.has(file)) {
            let known = self.files.tracked.values().map(|it| (&it.file, false));
            self.files.doubled = self.doubled(known.chain(new.iter().map(|file| (file, true))));
        }
        let foreign = std::mem::take(&mut self.files.foreign);
        for file in new {
            let was_foreign = foreign.has(&file);
            if was_foreign && self.turn(&file.name()) == 0 {
                log::warn!(
                    "{} had a name that another task reads, so its rows may come twice; \
                     let `path` match only one of the two names",
                    printable(file.name())
                );
            }
            let claims = if was_foreign { Vec::new() } else { self.files.ledger.take_back(&file) };
            self.add(Found { file, claims, is_listed: true }, rotations);
        }
    }

    fn with_inode_of(&self, file: &Listed) -> impl DoubleEndedIterator<Item = usize> {
        self.files.inodes.range((file.inode, 0)..=(file.inode, usize::MAX)).map(|(_, id)| *id)
    }

    fn is_tracked(&self, file: &Listed) -> bool {
        self.with_inode_of(file).any(|id| self.files.tracked[&id].is(file))
    }

    /// Adds the files that have had a log's path and lost it again since the last listing.
    fn add_later(
        &mut self,
        claim: &Claim,
        found: Option<&Listed>,
        new: &[Listed],
        rotations: &mut Rotations,
    ) {
        if found.is_some_and(|file| !rotation::is_rotated(claim, file)) {
            return;
        }
        let others = self.files.tracked.values().map(|file| &file.claim);
        for file in rotations.later(claim, found, others.chain(self.files.ledger.absent())) {
            let is_listed = new.iter().any(|other| other.inode == file.inode);
            if !is_listed && !self.is_tracked(&file) {
                let claims = vec![Claim::new(claim.path.clone(), &file, true)];
                self.add(Found { file, claims, is_listed: false }, rotations);
            }
        }
    }

    /// Goes on in the copy that was made of a log before it was truncated, if there is one.
    pub(super) fn add_copy(&mut self, old: &Tracked, rotations: &mut Rotations) -> bool {
        let copy = rotations.find(&old.claim).filter(|copy| copy.inode != old.file.inode);
        let Some(copy) = copy else {
            warn_of_sealed(&rotations.sealed(&old.claim));
            self.add_later(&old.claim, None, &[], rotations);
            return false;
        };
        if self.is_tracked(&copy) {
            return false;
        }
        let mut claims: Vec<Claim> = old.claims().cloned().collect();
        claims.iter_mut().for_each(|claim| claim.move_to(&copy));
        self.add(Found { file: copy.clone(), claims, is_listed: false }, rotations);
        self.add_later(&old.claim, Some(&copy), &[], rotations);
        true
    }
}
