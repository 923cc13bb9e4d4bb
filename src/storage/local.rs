//! The file systems that this machine has mounted.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::NamedTempFile;

use super::{
    Content, Entry, FileSystem, NewFile, Piece, create_folder, next_chunk, page_cache, replaced,
    split, sync_folder, unless_gone,
};

pub struct Local;

fn entry(name: &str, found: &Metadata) -> Entry {
    Entry {
        name: name.into(),
        is_folder: found.is_dir(),
        size: found.len(),
        modified: found.mtime() * 1000 + found.mtime_nsec() / 1_000_000,
        version: format!(
            "{}-{}-{}.{}",
            found.ino(),
            found.len(),
            found.mtime(),
            found.mtime_nsec()
        ),
    }
}

fn folder_of(path: &str) -> &Path {
    Path::new(split(path).0)
}

impl FileSystem for Local {
    fn url(&self, path: &str) -> String {
        path.into()
    }

    fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for listed in unless_gone(fs::read_dir(folder).map(Some))?.into_iter().flatten() {
            let listed = listed?;
            let found = unless_gone(fs::metadata(listed.path()).map(Some))?;
            entries.extend(found.map(|it| entry(&listed.file_name().to_string_lossy(), &it)));
        }
        Ok(entries)
    }

    fn stat(&self, path: &str) -> io::Result<Option<Entry>> {
        unless_gone(fs::metadata(path).map(|found| Some(entry(split(path).1, &found))))
    }

    fn read(&self, path: &str, wanted: Option<&str>, range: Range<u64>) -> io::Result<Piece> {
        let mut file = File::open(path)?;
        let Entry { size, version, .. } = entry("", &file.metadata()?);
        if wanted.is_some_and(|wanted| wanted != version) {
            return Err(replaced());
        }
        file.seek(SeekFrom::Start(range.start))?;
        Ok(Piece { bytes: next_chunk(&mut file, range.end - range.start)?, size, version })
    }

    fn open(self: Arc<Self>, path: &str) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(File::open(path)?))
    }

    fn put(&self, path: &str, content: &mut dyn Content, replace: bool) -> io::Result<bool> {
        let mut file = Arc::new(Local).create(path)?;
        content.rewind()?;
        io::copy(content, &mut file)?;
        file.finish(replace)
    }

    fn create(self: Arc<Self>, path: &str) -> io::Result<Box<dyn NewFile>> {
        create_folder(folder_of(path))?;
        // The umask decides, as for any file: the submitter and the workers may be different users.
        let mode = fs::Permissions::from_mode(0o666);
        let ending = super::temporary_ending(path);
        let file = tempfile::Builder::new()
            .suffix(&ending)
            .permissions(mode)
            .tempfile_in(folder_of(path))?;
        Ok(Box::new(Unfinished { file, path: path.into() }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        create_folder(folder_of(to))?;
        fs::rename(from, to)?;
        sync_folder(folder_of(to))
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        unless_gone(fs::remove_file(path))
    }

    fn remove_all(&self, path: &str) -> io::Result<()> {
        match Path::new(path).is_dir() {
            true => unless_gone(fs::remove_dir_all(path)),
            false => self.remove(path),
        }
    }
}

struct Unfinished {
    file: NamedTempFile,
    path: PathBuf,
}

impl Write for Unfinished {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for Unfinished {
    fn finish(self: Box<Self>, replace: bool) -> io::Result<bool> {
        let Unfinished { file, path } = *self;
        file.as_file().sync_all()?;
        // A large file of state is seldom read again, so the next one may as well have its pages.
        if file.as_file().metadata()?.len() >= 1 << 20 {
            page_cache::release(file.as_file());
        }
        let named = if replace { file.persist(&path) } else { file.persist_noclobber(&path) };
        match named {
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => return Ok(false),
            other => other?,
        };
        // The file's name, and its folder's, have to survive a power cut too.
        path.ancestors().skip(1).take(2).try_for_each(sync_folder)?;
        Ok(true)
    }
}
