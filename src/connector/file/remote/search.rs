//! Which files of a store a `path` means. The rules are those for a disk, but each listing is a
//! request, so all that lies below a folder is asked for at once.

use std::path::PathBuf;

use anyhow::Result;

use super::{Object, Remote};
use crate::connector::file::listing::{self, Listed, Listing};
use crate::connector::file::walk::{self, Hidden, Step};
use crate::storage::{Entry, split};

/// What `hdfs dfs -put` calls a file until it is whole.
const COPYING: &str = "._COPYING_";

pub struct Search {
    at: Remote,
    /// What `path` has turned out to be, where that can no longer change.
    kind: Option<Kind>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Folder,
    Glob,
}

/// An empty file has no rows, and on S3 it may stand for a folder.
fn is_data(entry: &Entry) -> bool {
    !entry.is_folder && entry.size > 0 && !entry.name.ends_with(COPYING)
}

impl Search {
    pub fn new(at: Remote) -> Search {
        Search { at, kind: None }
    }

    pub fn is_folder(&self) -> bool {
        self.kind == Some(Kind::Folder)
    }

    pub fn is_glob(&self) -> bool {
        self.kind == Some(Kind::Glob)
    }

    pub fn list(&mut self, is_recursive: bool, hidden: Hidden) -> Result<Listing> {
        let hidden = if is_recursive { Hidden::Underscored } else { hidden };
        let mut listing = Listing { files: Vec::new(), unread_folder: None };
        if self.kind.is_none() {
            match self.at.stat()? {
                Some(entry) if entry.is_folder => self.kind = Some(Kind::Folder),
                // On S3 an empty file may have the name of a folder, and stand for it.
                Some(entry) if entry.size == 0 && !self.at.list()?.is_empty() => {
                    self.kind = Some(Kind::Folder)
                }
                Some(entry) => {
                    listing.files.push(Object::listed(self.at.clone(), &entry));
                    return Ok(listing);
                }
                None if walk::has_wildcard(self.at.path()) => {
                    self.kind =
                        Some(if self.at.list()?.is_empty() { Kind::Glob } else { Kind::Folder })
                }
                None => {}
            }
        }
        if self.is_glob() {
            let steps = walk::steps(&self.at.path()[1..], &self.at.url())?;
            self.walk(self.at.at("/"), &steps, hidden, &mut listing.files)?;
        } else {
            self.list_folder(is_recursive, hidden, &mut listing)?;
        }
        walk::check_count(&self.at.url(), listing.files.len())?;
        listing.files.sort_by_cached_key(|file| listing::natural_key(&file.path));
        Ok(listing)
    }

    fn list_folder(
        &mut self,
        is_recursive: bool,
        hidden: Hidden,
        into: &mut Listing,
    ) -> Result<()> {
        let entries = if is_recursive { self.at.list_all()? } else { self.at.list()? };
        if entries.is_empty() {
            return Ok(());
        }
        self.kind = Some(Kind::Folder);
        let (at, any) = (&self.at, Step::any());
        if is_recursive {
            into.files.extend(matches(at, &entries, &[Step::Folders, any], hidden));
            return Ok(());
        }
        into.files.extend(matches(at, &entries, std::slice::from_ref(&any), hidden));
        let folders = entries.iter().filter(|it| it.is_folder).map(|it| &*it.name);
        let partition = folders.filter(|name| Step::Partitions.takes(name, hidden)).min();
        let url = |name: &str| PathBuf::from(at.join(name).url());
        if !into.files.is_empty() {
            into.unread_folder = partition.map(url);
        } else if partition.is_some() {
            let entries = at.list_all()?;
            into.files.extend(matches(at, &entries, &[Step::Partitions, any], hidden));
            into.unread_folder = entries.iter().filter_map(|it| stray(&it.name)).min().map(url);
        }
        Ok(())
    }

    fn walk(
        &self,
        at: Remote,
        steps: &[Step],
        hidden: Hidden,
        into: &mut Vec<Listed>,
    ) -> Result<()> {
        match steps {
            [] => into.extend(Object::now_at(&at)?),
            [Step::Name(name), rest @ ..] => {
                self.walk(at.join(&name.to_string_lossy()), rest, hidden, into)?
            }
            [Step::Wildcard(_)] => into.extend(matches(&at, &at.list()?, steps, hidden)),
            [step @ Step::Wildcard(_), rest @ ..] => {
                for entry in at.list()? {
                    if entry.is_folder && step.takes(&entry.name, hidden) {
                        self.walk(at.join(&entry.name), rest, hidden, into)?;
                    }
                }
            }
            _ => into.extend(matches(&at, &at.list_all()?, steps, hidden)),
        }
        walk::check_count(&self.at.url(), into.len())
    }
}

/// Those of a folder's entries that the steps lead to.
fn matches(folder: &Remote, entries: &[Entry], steps: &[Step], hidden: Hidden) -> Vec<Listed> {
    let found = entries.iter().filter(|it| is_data(it) && leads_to(steps, &it.name, hidden));
    found.map(|entry| Object::listed(folder.join(&entry.name), entry)).collect()
}

fn leads_to(steps: &[Step], path: &str, hidden: Hidden) -> bool {
    let repeats = |step: &Step| matches!(step, Step::Folders | Step::Partitions);
    // For each step, whether the names so far lead up to it.
    let mut reached = Vec::from_iter((0..=steps.len()).map(|at| at == 0));
    for name in path.split('/') {
        let mut next = vec![false; reached.len()];
        for (at, step) in steps.iter().enumerate() {
            reached[at + 1] |= reached[at] && repeats(step);
            next[at + usize::from(!repeats(step))] |= reached[at] && step.takes(name, hidden);
        }
        reached = next;
    }
    reached[steps.len()]
}

/// The folder with a plain name that a file lies in, if that is within a partition.
fn stray(path: &str) -> Option<&str> {
    let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
    let first = folders.find(|it| !listing::is_partition(it.as_ref()))?;
    let is_plain = !split(first).1.starts_with(['.', '_']);
    (is_plain && first.contains('/')).then_some(first)
}
