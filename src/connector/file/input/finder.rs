//! Listing the files that FileInput's properties name, and how often to do so again.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Error, Result, bail};

use super::warnings::warn_of_unread;
use crate::connector::file::listing::{self, Listed, Listing};
use crate::connector::file::path::Location;
use crate::connector::file::remote::{Remote, Search};
use crate::connector::file::walk::Hidden;
use crate::properties::{Values, whole_match};

/// A source comes back to its orders after so long, and tries the store again later.
const PATIENCE: Duration = Duration::from_secs(3);
const DISK_INTERVAL: Duration = Duration::from_millis(250);
/// A store is listed less often the longer nothing changes in it.
const LEAST_STORE_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_STORE_INTERVAL: Duration = Duration::from_secs(5);

pub struct Finder {
    path: String,
    search: Option<Search>,
    follow: bool,
    is_recursive: bool,
    hidden: Hidden,
    pattern: Option<regex::Regex>,
    /// Whether a folder that is left out is yet to be named in a warning.
    warns: bool,
    /// `listInterval`.
    interval: Option<Duration>,
    quiet_interval: Duration,
}

impl Finder {
    pub fn new(at: Location, values: &Values, hidden: Hidden, warns: bool) -> Result<Finder> {
        let (path, search) = match at {
            Location::Local(path) => (path, None),
            Location::Remote(address) => {
                let at = Remote::open(&address, PATIENCE)?;
                (at.url(), Some(Search::new(at)))
            }
        };
        Ok(Finder {
            path,
            search,
            follow: values.flag("follow"),
            is_recursive: values.flag("recursive"),
            hidden,
            pattern: values.text("pathPattern").map(whole_match).transpose().map_err(Error::msg)?,
            warns,
            interval: values.duration("listInterval"),
            quiet_interval: LEAST_STORE_INTERVAL,
        })
    }

    pub fn is_remote(&self) -> bool {
        self.search.is_some()
    }

    pub fn list(&mut self) -> Result<Vec<Listed>> {
        let Listing { mut files, unread_folder } = match &mut self.search {
            Some(search) => search.list(self.is_recursive, self.hidden)?,
            None if self.is_recursive => listing::list_all(&self.path, self.follow)?,
            None => listing::list(&self.path, self.follow, self.hidden)?,
        };
        if let Some(pattern) = &self.pattern {
            let is_match = |path: PathBuf| pattern.is_match(&path.to_string_lossy());
            files.retain(|file| file.absolute().is_ok_and(is_match));
        }
        if let Some(folder) = unread_folder
            && std::mem::take(&mut self.warns)
        {
            warn_of_unread(&folder, &self.path);
        }
        Ok(files)
    }

    /// The time until the next listing, after one that took so long.
    pub fn pause(&mut self, took: Duration, had_news: bool) -> Duration {
        // A folder that is slow to list is listed less often.
        let least = took * 20;
        if !self.is_remote() {
            return DISK_INTERVAL.max(least);
        }
        self.quiet_interval = match had_news {
            true => LEAST_STORE_INTERVAL,
            false => LONGEST_STORE_INTERVAL.min(self.quiet_interval * 2),
        };
        self.interval.unwrap_or(self.quiet_interval.max(least.min(Duration::from_secs(60))))
    }

    /// No file was found, which is an error unless one may yet come, or none need be there.
    pub fn explain_emptiness(&self) -> Result<()> {
        let path = Path::new(&self.path);
        let (shown, may_come, is_folder, is_glob) = match &self.search {
            // S3 has no folder until a file is in it.
            Some(search) => (path.into(), true, search.is_folder(), search.is_glob()),
            None => (
                std::path::absolute(path).unwrap_or(path.into()),
                listing::folder_of(path).is_dir(),
                path.is_dir(),
                listing::is_glob(&self.path),
            ),
        };
        let shown = shown.display();
        if self.follow && may_come {
            log::warn!("no file matches {shown} yet; waiting for one");
            Ok(())
        } else if is_folder && self.is_recursive {
            log::warn!("the folder {shown} has no files to read");
            Ok(())
        } else if is_folder {
            bail!(
                "the folder {shown} has no files; a glob such as {shown}/**/*.csv also looks in its folders"
            )
        } else if is_glob {
            bail!("no file matches {shown}")
        } else {
            bail!("there is no file or folder {shown}")
        }
    }
}
