//! Matching a position's claims with the files that there are now. Every task does so with all of
//! them, and comes to the same result.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use super::claim::Claim;
use super::listing::Listed;
use super::rotation::{self, Rotations};
use super::unpack::Packing;
use crate::storage::split;

pub struct Found {
    pub file: Listed,
    pub claims: Vec<Claim>,
    /// `path` matches it. Otherwise it is a log that has been rotated away.
    pub is_listed: bool,
}

pub struct Matched {
    pub files: Vec<Found>,
    /// For each file that is not to be found, its claims.
    pub absent: Vec<Vec<Claim>>,
    /// The paths at which there is another file than the one that was read.
    pub replaced: Vec<String>,
    /// The rotated files that should be read, but are compressed in a way that cannot be.
    pub sealed: Vec<String>,
}

/// The places of files in a list, by each thing that a claim may know them by.
#[derive(Default)]
struct Index {
    inodes: HashMap<u64, Vec<usize>>,
    paths: HashMap<String, usize>,
    names: HashMap<(String, u64), Vec<usize>>,
}

struct Matcher {
    files: Vec<Found>,
    index: Index,
    rotations: Rotations,
    follow: bool,
    /// The places of the files that have had a log's path, and lost it.
    rotated: HashSet<usize>,
    sealed: Vec<String>,
}

pub fn match_up(claims: Vec<Claim>, listed: Vec<Listed>, follow: bool) -> Matched {
    let mut groups = BTreeMap::<_, Vec<Claim>>::new();
    for claim in &claims {
        let file = (claim.path.clone(), claim.inode, claim.born, claim.absent_since);
        groups.entry(file).or_default().push(claim.clone());
    }
    let mut index = Index::default();
    for (at, file) in listed.iter().enumerate().filter(|_| !claims.is_empty()) {
        let path = file.name();
        index.inodes.entry(file.inode.1).or_default().push(at);
        index.names.entry((split(&path).1.into(), file.modified)).or_default().push(at);
        index.paths.insert(path, at);
    }
    let found = |file| Found { file, claims: Vec::new(), is_listed: true };
    let files = listed.into_iter().map(found).collect();
    let (rotations, rotated, sealed) = Default::default();
    let mut matcher = Matcher { files, index, rotations, follow, rotated, sealed };

    let (mut absent, mut replaced, mut logs) = (Vec::new(), Vec::new(), Vec::new());
    for mut group in groups.into_values() {
        group.sort_by_key(|claim| std::cmp::Reverse(claim.next));
        let claim = group[0].clone();
        let at = matcher.find(&claim).or_else(|| {
            // The samples are of the archive's own bytes.
            matcher.unpacked(&claim).inspect(|_| group.iter_mut().for_each(Claim::forget_bytes))
        });
        let is_current = claim.absent_since.is_none();
        match at {
            Some(at) => matcher.give(at, group),
            None if is_current && matcher.at_path(&claim).is_some() => {
                replaced.push(claim.path.clone());
            }
            None => absent.push(group),
        }
        logs.extend(is_current.then_some((claim, at)));
    }
    for (claim, at) in logs {
        matcher.add_later(&claim, at, &claims);
    }
    let Matcher { files, rotated, mut sealed, .. } = matcher;
    let mut files: Vec<_> = files.into_iter().enumerate().collect();
    // By name, `app.log` would come before the older `app.log.1`, and by time it may tie with it.
    files.sort_by_key(|(at, Found { file, claims, is_listed })| match follow {
        _ if rotated.contains(at) || !is_listed => (0, file.modified),
        true if !claims.is_empty() => (1, file.modified),
        true => (2, file.modified),
        false => (2, 0),
    });
    sealed.sort();
    sealed.dedup();
    Matched { files: files.into_iter().map(|(_, found)| found).collect(), absent, replaced, sealed }
}

impl Matcher {
    /// The listed file that the claim's path leads to, however that is spelled.
    fn at_path(&self, claim: &Claim) -> Option<usize> {
        let respelled = || self.place_of(&Listed::at(claim.path.as_str().into()).ok()??);
        let at = self.index.paths.get(&claim.path).copied().or_else(respelled);
        at.filter(|at| self.files[*at].is_listed)
    }

    fn place_of(&self, file: &Listed) -> Option<usize> {
        let mut places = self.index.inodes.get(&file.inode.1)?.iter().copied();
        places.find(|at| self.files[*at].file.inode == file.inode)
    }

    fn add(&mut self, file: Listed, claims: Vec<Claim>) -> usize {
        self.index.inodes.entry(file.inode.1).or_default().push(self.files.len());
        self.files.push(Found { file, claims, is_listed: false });
        self.files.len() - 1
    }

    fn find(&mut self, claim: &Claim) -> Option<usize> {
        let at_path = self.at_path(claim);
        let renamed = self.index.inodes.get(&claim.inode).into_iter().flatten().copied();
        let is_same = |at: &usize| claim.is_inode_of(&self.files[*at].file);
        if let Some(at) = at_path.into_iter().chain(renamed).find(is_same) {
            return Some(at);
        }
        // An editor or rsync makes a new file of the old bytes. But a followed log's successor may
        // begin as it did, and so may any file, if those bytes are only a header.
        let rewritten = at_path.filter(|at| claim.describes(&self.files[*at].file));
        match (claim.absent_since, self.follow) {
            (Some(_), true) => None,
            (Some(_), false) => rewritten,
            (None, false) if claim.gave_rows() => rewritten.or_else(|| self.rotated(claim)),
            (None, _) => self.rotated(claim).or(rewritten),
        }
        .or_else(|| self.moved(claim))
        .or_else(|| self.finished(claim))
    }

    /// Without `follow`, a file is only read against `path` if a successor shows it to be a log.
    fn is_log(&self, claim: &Claim) -> bool {
        self.follow || self.at_path(claim).is_some()
    }

    fn rotated(&mut self, claim: &Claim) -> Option<usize> {
        let file = self.rotations.find(claim)?;
        let is_log = self.is_log(claim) && (self.follow || rotation::is_rotated(claim, &file));
        self.place_of(&file).or_else(|| is_log.then(|| self.add(file, Vec::new())))
    }

    /// A file that is moved to another disk keeps its name and its time.
    fn moved(&self, claim: &Claim) -> Option<usize> {
        let same = self.index.names.get(&(split(&claim.path).1.into(), claim.modified?))?;
        let is_free = |found: &Found| found.claims.is_empty() && claim.describes(&found.file);
        same.iter().copied().find(|at| is_free(&self.files[*at]))
    }

    fn finished(&self, claim: &Claim) -> Option<usize> {
        let at = *self.index.paths.get(claim.path.rsplit_once('.')?.0)?;
        let Found { file, claims, .. } = &self.files[at];
        (claims.is_empty() && claim.is_finished_as(file)).then_some(at)
    }

    /// A file that is decompressed in its place keeps its time, and the rest of its name.
    fn unpacked(&self, claim: &Claim) -> Option<usize> {
        // A followed file's claim keeps the name that it had before it was compressed.
        let is_packed = Packing::of(Path::new(&claim.path)).is_some();
        let plain = if is_packed { claim.path.rsplit_once('.')?.0 } else { &claim.path };
        let at = *self.index.paths.get(plain).filter(|_| claim.is_of_archive())?;
        let Found { file, claims, .. } = &self.files[at];
        (claims.is_empty() && claim.modified == Some(file.modified)).then_some(at)
    }

    fn give(&mut self, at: usize, claims: Vec<Claim>) {
        let found = &mut self.files[at];
        let path = found.file.name();
        for mut claim in claims {
            claim.move_to(&found.file);
            if found.is_listed {
                // A followed log's rotations are known by its name.
                let is_log = self.follow && rotation::is_rotated(&claim, &found.file);
                let name = split(if is_log { &claim.path } else { &path }).1;
                claim.path = format!("{}{name}", split(&path).0);
            }
            found.claims.push(claim);
        }
    }

    /// Adds the files that have had the claim's path and lost it again, all unseen.
    fn add_later(&mut self, claim: &Claim, at: Option<usize>, all: &[Claim]) {
        let rotated = at.filter(|at| rotation::is_rotated(claim, &self.files[*at].file));
        // A claim with no row may fit a successor as well as its own file.
        let is_in_place = at.is_some() && rotated.is_none() && claim.gave_rows();
        if is_in_place || !self.is_log(claim) {
            return;
        }
        self.rotated.extend(rotated);
        self.sealed.extend(self.rotations.sealed(claim));
        let found = rotated.map(|at| &self.files[at].file);
        let mut later = self.rotations.later(claim, found, all.iter());
        // Where nothing shows that the log was rotated, such a file may be only a backup of it.
        if let (None, Some(log)) = (rotated, self.at_path(claim)) {
            later.retain(|file| !rotation::is_start_of(file, &self.files[log].file));
        }
        for file in later {
            let at = self.place_of(&file).unwrap_or_else(|| {
                let claim = Claim::new(claim.path.clone(), &file, self.follow);
                self.add(file, vec![claim])
            });
            self.rotated.insert(at);
        }
    }
}
