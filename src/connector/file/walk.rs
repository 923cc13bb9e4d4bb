//! Searching folders for a glob's matches. Unlike the `glob` crate's search, it enters a folder
//! once however many links lead there, and it sees names that are not UTF-8.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use glob::{MatchOptions, Pattern};

use super::folders::Folder;

/// Every file has an entry in every position, so their number has to be bounded.
const MOST_FILES: usize = 100_000;

pub enum Step {
    Name(PathBuf),
    Wildcard(Pattern),
    /// `**`.
    Folders,
    /// As that, but only those named `name=value`.
    Partitions,
}

impl Step {
    pub fn any() -> Step {
        Step::Wildcard(Pattern::new("*").expect("the pattern is valid"))
    }

    /// Whether it leads to something of this name. The last two kinds lead only to folders.
    pub fn takes(&self, name: &str, hidden: Hidden) -> bool {
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        match self {
            Step::Name(own) => own.as_os_str() == name,
            _ if hidden.hides(name) => false,
            Step::Wildcard(pattern) => pattern.matches_with(name, options),
            _ if name.starts_with('.') => false,
            Step::Folders => true,
            Step::Partitions => Folder::named(name.as_bytes()).is_some(),
        }
    }
}

/// The names that are no data, beside those that start with a dot. No wildcard matches them.
#[derive(Clone, Copy)]
pub enum Hidden {
    /// The note that a folder is complete.
    Success,
    /// All that Hadoop and Spark keep beside their parts, such as `_metadata` and `_temporary`.
    Underscored,
}

impl Hidden {
    fn hides(self, name: &str) -> bool {
        match self {
            Hidden::Success => name == "_SUCCESS",
            Hidden::Underscored => name.starts_with('_') && !name.contains('='),
        }
    }
}

pub struct Match {
    pub path: PathBuf,
    pub is_link: bool,
}

pub fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

pub fn glob(glob: &str, hidden: Hidden) -> Result<Vec<Match>> {
    walk(glob, &steps(glob, glob)?, hidden)
}

pub fn steps(glob: &str, shown: &str) -> Result<Vec<Step>> {
    let step = |part: Component| {
        Ok(match &*part.as_os_str().to_string_lossy() {
            "**" => Step::Folders,
            text if has_wildcard(text) => Step::Wildcard(Pattern::new(text)?),
            text => Step::Name(text.into()),
        })
    };
    let parts = Path::new(glob).components().filter(|part| *part != Component::CurDir);
    let steps = parts.map(step).collect::<Result<Vec<_>>>();
    steps.with_context(|| format!("`path` is a bad glob: {shown}"))
}

pub fn check_count(shown: &str, files: usize) -> Result<()> {
    ensure!(files <= MOST_FILES, "{shown} has more files than the limit of {MOST_FILES}");
    Ok(())
}

/// What lies directly in a folder.
pub fn folder(folder: &str, hidden: Hidden) -> Result<Vec<Match>> {
    walk(folder, &[Step::Name(folder.into()), Step::any()], hidden)
}

/// What lies in a folder and in its `name=value` folders, at any depth.
pub fn partitions(folder: &str, hidden: Hidden) -> Result<Vec<Match>> {
    let steps = [Step::Name(folder.into()), Step::Partitions, Step::any()];
    walk(folder, &steps, hidden)
}

/// What lies in a folder at any depth.
pub fn tree(folder: &str) -> Result<Vec<Match>> {
    let steps = [Step::Name(folder.into()), Step::Folders, Step::any()];
    walk(folder, &steps, Hidden::Underscored)
}

fn walk(shown: &str, steps: &[Step], hidden: Hidden) -> Result<Vec<Match>> {
    let (mut matches, mut entered) = (Vec::new(), HashSet::new());
    // Each with the index of its next step. Links come last, so that a folder goes by its own name.
    let (mut pending, mut links) = (vec![(PathBuf::new(), 0)], BTreeSet::new());
    while let Some((path, at)) = pending.pop().or_else(|| links.pop_first()) {
        let mut reach = |path: PathBuf, next: usize, is_link: bool| {
            if next == steps.len() {
                matches.push(Match { path, is_link });
            } else if is_link {
                links.insert((path, next));
            } else {
                pending.push((path, next));
            }
        };
        let folder = if path.as_os_str().is_empty() { Path::new(".") } else { &path };
        let Some(found) = fs::metadata(folder).ok().filter(|found| found.is_dir()) else {
            continue;
        };
        if !entered.insert((found.dev(), found.ino(), at)) {
            continue;
        }
        if let Step::Name(name) = &steps[at] {
            let path = path.join(name);
            let is_link = path.is_symlink();
            reach(path, at + 1, is_link);
            continue;
        }
        let failure = || format!("cannot list {}", folder.display());
        let entries = match fs::read_dir(folder) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
            entries => entries.with_context(failure)?,
        };
        for entry in entries {
            let entry = entry.with_context(failure)?;
            let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else { continue };
            let next = match &steps[at] {
                step if !step.takes(&name.to_string_lossy(), hidden) => continue,
                Step::Wildcard(_) => at + 1,
                _ if kind.is_file() => continue,
                _ => at,
            };
            reach(path.join(&name), next, kind.is_symlink());
        }
        if matches!(steps[at], Step::Folders | Step::Partitions) {
            reach(path.clone(), at + 1, false);
        }
        check_count(shown, matches.len())?;
    }
    Ok(matches)
}
