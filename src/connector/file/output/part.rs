//! The names of FileOutput's parts on a disk, and the steps by which a hidden part comes to be seen.
//!
//! A finished part is `part-TASK-STARTED-PROCESS-NUMBER.csv`. Until then it is
//! `.THAT_NAME.OWNER.STAGE`, where the owner stands for the application and its output stream.
//!
//! A part that needs no change is renamed. Of any other, whoever holds its lock writes a copy whose
//! name ends in `.ready`, and then removes the part. So a copy without its part is whole, and
//! anyone may rename it. Each step can be repeated after a crash, and the last succeeds only once.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::content::{Content, Form};
use super::folders::hidden_files;
use crate::storage::{sync_folder, unless_gone};

const READY: &str = ".ready";

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// Without checkpoints: its whole records count as delivered. Its writer holds a lock on it.
    Open,
    /// With checkpoints: it was written in this generation, and counts only once it is published.
    Staged(u64),
}

impl Stage {
    pub fn parse(text: &str) -> Option<Stage> {
        match text {
            "open" => Some(Stage::Open),
            _ => text.strip_prefix('g')?.parse().ok().map(Stage::Staged),
        }
    }

    pub fn is_before(self, generation: u64) -> bool {
        matches!(self, Stage::Staged(written) if written < generation)
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Stage::Open => write!(out, "open"),
            Stage::Staged(generation) => write!(out, "g{generation}"),
        }
    }
}

pub struct Hidden {
    pub path: PathBuf,
    pub folder: PathBuf,
    finished: String,
    form: Form,
    owner: String,
    pub stage: Stage,
}

impl Hidden {
    pub fn new(folder: &Path, name: &str, owner: &str, stage: Stage) -> Hidden {
        let path = folder.join(format!(".{name}.{owner}.{stage}"));
        let (form, finished) = Form::of(name);
        let (folder, finished, owner) = (folder.into(), finished.into(), owner.into());
        Hidden { path, folder, finished, form, owner, stage }
    }

    /// A copy stands for its part, which may be gone.
    pub fn parse(path: &Path) -> Option<Hidden> {
        let name = path
            .file_name()?
            .to_str()?
            .strip_prefix('.')
            .filter(|name| name.starts_with("part-"))?;
        let (name, suffix) = name.strip_suffix(READY).unwrap_or(name).rsplit_once('.')?;
        let (name, owner) = name.rsplit_once('.')?;
        Some(Hidden::new(path.parent()?, name, owner, Stage::parse(suffix)?))
    }

    /// The owner's hidden parts in a folder and its partitions.
    pub fn all(folder: &Path, owner: &str) -> io::Result<Vec<Hidden>> {
        let parts = hidden_files(folder)?.into_iter().filter_map(|path| Hidden::parse(&path));
        Ok(parts.filter(|part| part.owner == owner).collect())
    }

    /// Whether its finished name starts like this.
    pub fn is_by(&self, task: &str) -> bool {
        self.finished.starts_with(task)
    }

    /// Gives none if the name was lost.
    pub fn create(&self) -> io::Result<Option<File>> {
        let file = File::create_new(&self.path)?;
        if self.stage == Stage::Open {
            file.lock()?;
        }
        // Before it was locked, another task may have removed it as a dead one's empty part.
        Ok((file.metadata()?.nlink() > 0).then_some(file))
    }

    fn ready(&self) -> PathBuf {
        self.path.with_added_extension(&READY[1..])
    }

    fn show(&self, from: &Path) -> io::Result<()> {
        fs::rename(from, self.folder.join(&self.finished))
    }

    pub fn remove(&self) -> io::Result<()> {
        unless_gone(fs::remove_file(self.ready()))?;
        unless_gone(fs::remove_file(&self.path))
    }

    fn open(&self) -> io::Result<Option<File>> {
        unless_gone(File::options().read(true).write(true).open(&self.path).map(Some))
    }

    /// Puts a finished copy in the place of the part, whose lock the caller holds.
    fn replace(&self, file: &File, length: u64, content: &mut Content) -> Result<()> {
        let ready = self.ready();
        let copy = File::create(&ready)?;
        let written = content.convert(self.form, file, length, &copy);
        let written = written.and_then(|()| Ok(copy.sync_data()?));
        written.inspect_err(|_| _ = fs::remove_file(&ready))?;
        sync_folder(&self.folder)?;
        fs::remove_file(&self.path)?;
        // Or else a power cut could leave the part beside the finished file.
        sync_folder(&self.folder)?;
        Ok(unless_gone(self.show(&ready))?)
    }

    /// Finishes a part of this length, which is durable, and whose lock the caller holds.
    pub fn finish(&self, file: &File, length: u64, content: &mut Content) -> Result<()> {
        match self.form {
            Form::Plain => Ok(self.show(&self.path)?),
            _ => self.replace(file, length, content),
        }
    }

    /// Finishes a part that a complete checkpoint names: all of it, or its first `length` bytes.
    /// Those are copied, as a process that has been replaced may still be appending to them.
    /// Whoever reads the folder may have taken a published part away, so gone is done.
    pub fn publish(&self, length: Option<u64>, content: &mut Content) -> Result<()> {
        if self.form == Form::Plain && length.is_none() {
            return Ok(unless_gone(self.show(&self.path))?);
        }
        if let Some(file) = self.open()? {
            file.lock()?;
            if self.path.try_exists()? {
                return self.replace(&file, length.unwrap_or(file.metadata()?.len()), content);
            }
        }
        Ok(unless_gone(self.show(&self.ready()))?)
    }

    /// Finishes an open part whose writer has died, up to its last whole record. Gives false if
    /// the writer still holds it.
    pub fn adopt(&self, content: &mut Content) -> Result<bool> {
        if let Some(file) = self.open()? {
            match file.try_lock() {
                Err(fs::TryLockError::WouldBlock) => return Ok(false),
                locked => locked.map_err(io::Error::from)?,
            }
            if self.path.try_exists()? {
                match content.whole_length(self.form, &file)? {
                    0 => self.remove()?,
                    length => {
                        file.set_len(length)?;
                        file.sync_data()?;
                        self.finish(&file, length, content)?;
                    }
                }
            }
        }
        unless_gone(self.show(&self.ready()))?;
        Ok(true)
    }

    /// Shows a copy of what a stalled writer has written. If it ever finishes the part, that
    /// takes the copy's place, so no row is there twice.
    pub fn show_copy(&self, content: &mut Content) -> Result<()> {
        let Some(file) = self.open()? else { return Ok(()) };
        let length = content.whole_length(self.form, &file)?;
        if length == 0 {
            return Ok(());
        }
        let mut builder = tempfile::Builder::new();
        let copy = builder.permissions(file.metadata()?.permissions()).tempfile_in(&self.folder)?;
        content.convert(self.form, &file, length, copy.as_file())?;
        copy.as_file().sync_data()?;
        match copy.persist_noclobber(self.folder.join(&self.finished)) {
            Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => {
                Err(failure.error.into())
            }
            _ => Ok(()),
        }
    }
}
