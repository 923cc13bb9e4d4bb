//! Finding what has become of a log: the file itself under another name, a copy of it, compressed
//! or not, and the files that have had its name since.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::claim::Claim;
use super::listing::{self, Listed};
use super::opened::Opened;
use super::remote::is_url;
use crate::storage::split;

const SECOND: u64 = 1_000_000_000;
/// A program may still write to one of its last few logs.
const RECENT: usize = 16;
/// The extensions of archives that cannot be read.
const SEALED: [&str; 9] = ["xz", "bz2", "lz4", "lzma", "lzo", "br", "zip", "7z", "Z"];

/// A number or a date at the end of a name, and one before its extension.
static SUFFIX: LazyLock<Regex> = LazyLock::new(|| pattern(r"[._-][0-9][0-9._T:-]*$"));
static INFIX: LazyLock<Regex> = LazyLock::new(|| pattern(r"[._-][0-9][0-9._T:-]*(\.[A-Za-z]+)$"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// A file's last name, without any `.gz` or `.zst`.
fn plain_name(file: &Listed) -> String {
    split(&file.plain_path()).1.into()
}

/// The names that a file may have had: `app.log`, for `app.log.2.gz` and `app-2024-02-09.log`.
fn earlier_names(name: String) -> Vec<String> {
    let mut names = vec![SUFFIX.replace(&name, "").into(), INFIX.replace(&name, "$1").into(), name];
    names.sort();
    names.dedup();
    names
}

/// What the names of one log's rotated files have in common.
fn shape(file: &Listed) -> String {
    plain_name(file).replace(|c: char| c.is_ascii_digit(), "")
}

/// Whether a file is named as the claim's would be after a rotation.
pub fn is_rotated(claim: &Claim, file: &Listed) -> bool {
    let name = split(&claim.path).1;
    let was = |earlier: &String| *earlier == name || *earlier == SUFFIX.replace(name, "");
    split(&file.name()).1 != name && earlier_names(plain_name(file)).iter().any(was)
}

/// Whether a log starts with all of a file's bytes, as far as samples show.
pub fn is_start_of(file: &Listed, log: &Listed) -> bool {
    let mut whole = Claim::new(file.name(), file, false);
    let sampled = Opened::of(file).and_then(|it| whole.sample_to(&it, file, file.size));
    sampled.is_ok() && !whole.is_blank() && whole.describes(log)
}

#[derive(Default)]
struct Folder {
    by_inode: HashMap<u64, Vec<Listed>>,
    /// The oldest first.
    by_earlier_name: HashMap<String, Vec<Listed>>,
    /// As that, for the archives that cannot be read.
    sealed: HashMap<String, Vec<Listed>>,
}

impl Folder {
    fn list(path: &Path) -> Folder {
        let entries = listing::entries(path).unwrap_or_default().into_iter();
        let mut files: Vec<Listed> = entries.filter_map(|path| Listed::at(path).ok()?).collect();
        files.sort_by(|a, b| (a.modified, &b.path).cmp(&(b.modified, &a.path)));
        let mut folder = Folder::default();
        for file in files {
            let name = plain_name(&file);
            let (kin, name) = match name.rsplit_once('.') {
                Some((plain, kind)) if SEALED.contains(&kind) => (&mut folder.sealed, plain.into()),
                _ => (&mut folder.by_earlier_name, name),
            };
            for name in earlier_names(name) {
                kin.entry(name).or_default().push(file.clone());
            }
            folder.by_inode.entry(file.inode.1).or_default().push(file);
        }
        folder
    }
}

/// Lists each folder once, so it is for one moment's questions.
#[derive(Default)]
pub struct Rotations(HashMap<PathBuf, Folder>);

impl Rotations {
    /// The folder that the claim's log is rotated in, and its name there.
    fn place(&mut self, claim: &Claim) -> (&Folder, String) {
        if is_url(&claim.path) {
            // Logs are not rotated in a store.
            return (self.0.entry(PathBuf::new()).or_default(), String::new());
        }
        let path = Path::new(&claim.path);
        let target = path.is_symlink().then(|| fs::canonicalize(path).ok()).flatten();
        let path = target.as_deref().unwrap_or(path);
        let folder = self.0.entry(listing::folder_of(path).into());
        let name = path.file_name().unwrap_or_default().to_string_lossy().into();
        (folder.or_insert_with_key(|path| Folder::list(path)), name)
    }

    /// A claim to nothing of a log, which knows the rotations that are there before it.
    pub fn claim(&mut self, path: String, log: &Listed, follow: bool) -> Claim {
        let mut claim = Claim::new(path, log, follow);
        let (folder, name) = self.place(&claim);
        let kin = folder.by_earlier_name.get(&name).into_iter().flatten().rev();
        let recent = kin.take_while(|file| file.modified >= log.modified).take(RECENT);
        claim.earlier = recent.filter(|it| it.inode != log.inode).map(|it| it.modified).collect();
        claim
    }

    /// The file that holds what was read, if one in the claim's folder does.
    pub fn find(&mut self, claim: &Claim) -> Option<Listed> {
        let (folder, name) = self.place(claim);
        let mut same = folder.by_inode.get(&claim.inode).into_iter().flatten();
        if let Some(file) = same.find(|file| claim.is_inode_of(file)) {
            return Some(file.clone());
        }
        // Some tools keep only the whole seconds of a file's time.
        let since = claim.modified.unwrap_or(0) / SECOND * SECOND;
        let named = |name: &str| folder.by_earlier_name.get(name).into_iter().flatten();
        // `app.log.1` becomes `app.log.2.gz`.
        let stem = SUFFIX.replace(&name, "");
        let renumbered = named(&stem).filter(|file| file.is_packed() && stem != name);
        let mut copies = named(&name).chain(renumbered).filter(|file| {
            !claim.is_blank() && file.modified >= since && !file.path.ends_with(&name)
        });
        copies.find(|file| claim.describes(file) || claim.is_packed_in(file)).cloned()
    }

    /// The paths of the log's archives that cannot be read, and were written since it was seen.
    pub fn sealed(&mut self, claim: &Claim) -> Vec<String> {
        let (folder, name) = self.place(claim);
        let is_later = |file: &&Listed| claim.modified.is_some_and(|since| file.modified > since);
        folder.sealed.get(&name).into_iter().flatten().filter(is_later).map(Listed::name).collect()
    }

    /// The rotated files that were written after the claim's, which is `found`, oldest first.
    /// Those that `others` claim are left out.
    pub fn later<'a>(
        &mut self,
        claim: &Claim,
        found: Option<&Listed>,
        others: impl Iterator<Item = &'a Claim>,
    ) -> Vec<Listed> {
        let Some(since) = claim.modified.or(found.map(|found| found.modified)) else {
            return Vec::new();
        };
        let (folder, name) = self.place(claim);
        let kin = folder.by_earlier_name.get(&name).map_or(&[][..], Vec::as_slice);
        let is_rotation = |file: &Listed| match found {
            // No log is compressed before an older one.
            Some(found) => {
                file.inode != found.inode
                    && shape(file) == shape(found)
                    && (found.is_packed() || !file.is_packed())
            }
            // `app-2.log` may as well be another program's.
            None => plain_name(file).starts_with(&name),
        };
        // An unread file that has been compressed can be known only by its time.
        let is_unknown = claim.is_blank() && found.is_none();
        // While a log is empty, its program may well be writing to the one before.
        let is_earlier = |file: &Listed| {
            let is_older = file.born.zip(claim.born).is_some_and(|(its, own)| its < own);
            let has_time = |time: &u64| [*time, time / SECOND * SECOND].contains(&file.modified);
            is_older && !claim.gave_rows() || claim.earlier.iter().any(has_time)
        };
        let is_later = |file: &&Listed| {
            (file.modified > since || file.modified == since && is_unknown && file.is_packed())
                && !file.path.ends_with(&name)
                && is_rotation(file)
                && !is_earlier(file)
                // It is still being compressed.
                && !(file.is_packed() && file.path.with_extension("").exists())
        };
        let mut later: Vec<Listed> = kin.iter().filter(is_later).cloned().collect();
        if !later.is_empty() {
            let mut others: Vec<_> = others.filter(|other| other.path == claim.path).collect();
            others.sort_by_key(|other| other.modified);
            for known in others.iter().rev().take(RECENT).filter_map(|other| self.find(other)) {
                later.retain(|file| file.inode != known.inode);
            }
        }
        later
    }
}
