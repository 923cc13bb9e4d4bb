//! Parts on a disk, where each is written in its own folder, under a hidden name.
//!
//! A folder that waits for its `_SUCCESS` holds an empty file, `.earliest.MILLISECONDS.OWNER`,
//! which is renamed to that.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};

use super::content::Content;
use super::destination::{Destination, Writer};
use super::folders::hidden_files;
use super::open_part::{OpenPart, failure};
use super::part::{Hidden, Stage};
use super::prepared::Prepared;
use super::success::{NOTE, SUCCESS};
use crate::storage::{create_folder, sync_folder, unless_gone};

pub struct Disk {
    root: PathBuf,
    owner: String,
    /// The open parts of predecessors that are still alive.
    held: Vec<Hidden>,
}

fn unfinished(part: &Hidden) -> String {
    format!("cannot finish {}", part.path.display())
}

impl Disk {
    pub fn open(root: PathBuf, writer: &Writer, content: &mut Content) -> Result<Disk> {
        let shown = root.display();
        ensure!(!root.is_file(), "{shown} is a file, but FileOutput's `path` is a folder of parts");
        create_folder(&root).with_context(|| format!("cannot make the folder {shown}"))?;
        let left = Hidden::all(&root, &writer.owner).with_context(|| failure(&root))?;
        let held = left.into_iter().filter(|part| part.stage == Stage::Open).collect();
        let mut disk = Disk { root, owner: writer.owner.clone(), held };
        disk.adopt(content, false)?;
        // Those of other tasks are theirs to finish.
        disk.held.retain(|part| part.is_by(&writer.task));
        Ok(disk)
    }

    fn hidden(&self, part: &OpenPart) -> Hidden {
        Hidden::new(&part.place, &part.name, &self.owner, part.stage)
    }

    fn note(&self, folder: &str, earliest: i64) -> PathBuf {
        self.root.join(folder).join(format!("{NOTE}{earliest}.{}", self.owner))
    }

    fn parse_note(&self, path: &Path) -> Option<(String, i64)> {
        let (time, owner) = path.file_name()?.to_str()?.strip_prefix(NOTE)?.split_once('.')?;
        let folder = path.parent()?.strip_prefix(&self.root).ok()?.to_str()?;
        Some((folder.into(), time.parse().ok().filter(|_| owner == self.owner)?))
    }
}

impl Destination for Disk {
    fn begin(&mut self, folder: &str, name: String, stage: Stage) -> Result<Option<OpenPart>> {
        let place: PathBuf = self.root.join(folder).components().collect();
        if !folder.is_empty() {
            create_folder(&place).with_context(|| failure(&place))?;
        }
        let file = Hidden::new(&place, &name, &self.owner, stage).create();
        let file = file.with_context(|| failure(&place))?;
        Ok(file.map(|file| OpenPart::new(folder, name, stage, file, place)))
    }

    fn secure(&mut self, parts: &mut [&mut OpenPart], _: &Content) -> Result<Vec<Prepared>> {
        let mut prepared = Vec::new();
        for part in parts {
            part.sync()?;
            let path = self.hidden(part).path.to_string_lossy().into_owned();
            prepared.push(Prepared::Spanning { path, length: part.length() });
        }
        Ok(prepared)
    }

    fn close(&mut self, mut part: OpenPart, content: &mut Content) -> Result<Option<Prepared>> {
        part.sync()?;
        let hidden = self.hidden(&part);
        if part.stage != Stage::Open {
            return Ok(Some(Prepared::Closed(hidden.path.to_string_lossy().into_owned())));
        }
        let finished = hidden.finish(&part.file, part.length(), content);
        finished
            .and_then(|()| Ok(sync_folder(&part.place)?))
            .with_context(|| failure(&part.place))?;
        Ok(None)
    }

    fn adopt(&mut self, content: &mut Content, is_last: bool) -> Result<()> {
        for part in std::mem::take(&mut self.held) {
            if !part.adopt(content).with_context(|| unfinished(&part))? {
                if is_last {
                    part.show_copy(content).with_context(|| unfinished(&part))?;
                }
                self.held.push(part);
            }
        }
        Ok(())
    }

    fn has_predecessor(&self) -> bool {
        !self.held.is_empty()
    }

    fn discard(&mut self, own: Vec<OpenPart>, generation: u64) -> Result<()> {
        let parts = Hidden::all(&self.root, &self.owner).with_context(|| failure(&self.root))?;
        let stale = parts.into_iter().filter(|part| part.stage.is_before(generation));
        let mut dropped = stale.chain(own.iter().map(|part| self.hidden(part)));
        dropped.try_for_each(|part| part.remove()).with_context(|| failure(&self.root))
    }

    fn find_moved(&self, prepared: &mut [Prepared]) -> Result<()> {
        let paths = prepared.iter_mut().filter_map(|entry| match entry {
            Prepared::Closed(path) | Prepared::Spanning { path, .. } => Some(path),
            _ => None,
        });
        let elsewhere = Vec::from_iter(paths.filter(|it| !Path::new(it).starts_with(&self.root)));
        if elsewhere.is_empty() {
            return Ok(());
        }
        let parts = Hidden::all(&self.root, &self.owner).with_context(|| failure(&self.root))?;
        let here = BTreeMap::from_iter(parts.iter().map(|it| (it.path.file_name(), &it.path)));
        for path in elsewhere {
            if let Some(found) = here.get(&Path::new(path).file_name()) {
                *path = found.to_string_lossy().into_owned();
            }
        }
        Ok(())
    }

    fn notes(&self) -> Result<Vec<(String, i64)>> {
        let files = hidden_files(&self.root).with_context(|| failure(&self.root))?;
        Ok(files.iter().filter_map(|path| self.parse_note(path)).collect())
    }

    fn add_note(&self, folder: &str, earliest: i64) -> Result<()> {
        let created = File::create(self.note(folder, earliest));
        // A reader may have taken the folder away.
        unless_gone(created.and_then(|_| sync_folder(&self.root.join(folder))))
            .with_context(|| failure(&self.root))
    }

    fn remove_note(&self, folder: &str, earliest: i64) -> Result<()> {
        unless_gone(fs::remove_file(self.note(folder, earliest)))
            .with_context(|| failure(&self.root))
    }

    fn announce(&self, folder: &str, earliest: i64) -> Result<()> {
        let path = self.note(folder, earliest);
        let renamed = File::options().write(true).open(&path).and_then(|file| {
            // Only a file's owner may do this, and the time is just a courtesy.
            _ = file.set_modified(SystemTime::now());
            fs::rename(&path, path.with_file_name(SUCCESS))?;
            path.parent().map_or(Ok(()), sync_folder)
        });
        unless_gone(renamed).with_context(|| failure(&self.root))
    }
}

/// Publishes a complete checkpoint's closed parts, and with `cuts_back` its open ones too.
pub fn publish(prepared: &[Prepared], cuts_back: bool, content: &mut Content) -> Result<()> {
    let parts = prepared.iter().filter_map(|entry| match entry {
        Prepared::Closed(path) => Some((path, None)),
        Prepared::Spanning { path, length } if cuts_back => Some((path, Some(*length))),
        _ => None,
    });
    let mut folders = BTreeSet::new();
    // After a declined checkpoint a part may be named twice, and the last time counts.
    for (path, length) in parts.collect::<BTreeMap<_, _>>() {
        let part = Hidden::parse(Path::new(path))
            .with_context(|| format!("{path} is not a part of FileOutput's"))?;
        part.publish(length, content).with_context(|| format!("cannot publish {path}"))?;
        folders.insert(part.folder);
    }
    folders.iter().try_for_each(|it| unless_gone(sync_folder(it)).with_context(|| failure(it)))
}
