//! HDFS, by its own protocol and without Java.

mod connection;
mod keytab;
mod site;

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::time::Duration;

use connection::Connection;
use futures_util::TryStreamExt;
use hdfs_native::client::FileStatus;
use hdfs_native::{Client, WriteOptions};

use super::retries::{Attempt, Retries, is_away};
use super::variables::Variables;
use super::{
    Content, Entry, FileSystem, Piece, is_replaced, next_chunk, replaced, split, temporary_beside,
    unless_gone,
};

const CHUNK_BYTES: u64 = 1 << 20;

pub struct Hdfs {
    connection: Connection,
    /// Such as `hdfs://namenode:8020`.
    root: String,
    options: WriteOptions,
    retries: Retries,
}

fn entry(status: FileStatus) -> Entry {
    Entry {
        name: split(&status.path).1.into(),
        is_folder: status.isdir,
        size: status.length as u64,
        modified: status.modification_time as i64,
        version: format!("{}-{}", status.length, status.modification_time),
    }
}

impl Hdfs {
    pub fn new(authority: &str, variables: &Variables, patience: Duration) -> io::Result<Hdfs> {
        let wrong = |error: anyhow::Error| io::Error::other(format!("{error:#}"));
        let connection =
            Connection::new(authority, variables, Retries::timeout(patience)).map_err(wrong)?;
        Ok(Hdfs {
            root: format!("hdfs://{authority}"),
            options: connection.write_options().map_err(wrong)?,
            retries: Retries::new(format!("HDFS at {}", connection.authority), patience),
            connection,
        })
    }

    fn call<T>(&self, call: impl AsyncFnOnce(&Client) -> hdfs_native::Result<T>) -> io::Result<T> {
        let session = self.connection.session()?;
        session.wait(call(&session.client))
    }

    fn stat_once(&self, path: &str) -> io::Result<Option<Entry>> {
        let found = self.call(async |client| client.get_file_info(path).await);
        unless_gone(found.map(entry).map(Some))
    }

    fn read_once(&self, path: &str, version: &str, range: Range<u64>) -> io::Result<Piece> {
        let session = self.connection.session()?;
        let file = session.wait(session.client.read(path))?;
        // It had this version before its blocks were found, so they are its own if it still has.
        if self.stat_once(path)?.ok_or(ErrorKind::NotFound)?.version != version {
            return Err(replaced());
        }
        let size = file.file_length() as u64;
        let count = range.end.min(size).saturating_sub(range.start) as usize;
        let mut bytes = Vec::with_capacity(count);
        if count > 0 {
            let mut packets = std::pin::pin!(file.read_range_stream(range.start as usize, count));
            while let Some(packet) = session.wait(packets.try_next())? {
                bytes.extend_from_slice(&packet);
            }
        }
        Ok(Piece { bytes: bytes.into(), size, version: version.into() })
    }

    fn write_once(
        &self,
        path: &str,
        content: &mut dyn Content,
        attempt: &mut Attempt,
    ) -> io::Result<()> {
        let options = self.options.clone().permission(self.options.permission & 0o666);
        let session = self.connection.session()?;
        let mut file = session.wait(session.client.create(path, options))?;
        content.rewind()?;
        loop {
            let chunk = next_chunk(content, CHUNK_BYTES)?;
            if chunk.is_empty() {
                return session.wait(file.close());
            }
            session.wait(file.write_bytes(chunk))?;
            attempt.progress();
        }
    }

    /// Gives the file's temporary name. Each attempt has its own, as the last may still be open.
    fn write_beside(&self, path: &str, content: &mut dyn Content) -> io::Result<String> {
        let mut unfinished: Option<String> = None;
        let written = self.retries.run(|attempt| {
            if let Some(earlier) = &unfinished {
                self.remove_once(earlier, false)?;
            }
            let temporary = unfinished.insert(temporary_beside(path));
            self.write_once(temporary, content, attempt).map(|()| temporary.clone())
        });
        if let (Err(error), Some(temporary)) = (&written, &unfinished)
            && !is_away(error)
        {
            _ = self.remove_once(temporary, false);
        }
        written
    }

    fn move_file(&self, from: &str, to: &str, replace: bool) -> io::Result<()> {
        self.retries.run(|attempt| {
            match self.call(async |client| client.rename(from, to, replace).await) {
                // An earlier attempt has moved it, and its answer was lost.
                Err(error)
                    if attempt.is_repeat
                        && error.kind() == ErrorKind::NotFound
                        && self.stat_once(to)?.is_some() =>
                {
                    Ok(())
                }
                answer => answer,
            }
        })
    }

    fn remove_once(&self, path: &str, is_recursive: bool) -> io::Result<()> {
        self.call(async |client| client.delete(path, is_recursive).await).map(drop)
    }
}

impl FileSystem for Hdfs {
    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.root)
    }

    fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        let itself = Some(folder.trim_end_matches('/')).filter(|it| !it.is_empty()).unwrap_or("/");
        let listed = self.retries.run(|attempt| {
            let (session, mut entries) = (self.connection.session()?, Vec::new());
            let listing = session.client.list_status_iter(itself, false);
            while let Some(status) = session.wait(async { listing.next().await.transpose() })? {
                // A file's listing is the file.
                entries.extend((status.path != itself).then(|| entry(status)));
                attempt.progress();
            }
            Ok(entries)
        });
        unless_gone(listed)
    }

    fn stat(&self, path: &str) -> io::Result<Option<Entry>> {
        self.retries.run(|_| self.stat_once(path))
    }

    fn read(&self, path: &str, wanted: Option<&str>, range: Range<u64>) -> io::Result<Piece> {
        if let Some(version) = wanted {
            return self.retries.run(|_| self.read_once(path, version, range.clone()));
        }
        loop {
            let version = self.stat(path)?.ok_or(ErrorKind::NotFound)?.version;
            match self.read(path, Some(&version), range.clone()) {
                Err(error) if is_replaced(&error) => {}
                read => return read,
            }
        }
    }

    fn put(&self, path: &str, content: &mut dyn Content, replace: bool) -> io::Result<bool> {
        let temporary = self.write_beside(path, content)?;
        let Err(error) = self.move_file(&temporary, path, replace) else { return Ok(true) };
        if !is_away(&error) {
            _ = self.remove_once(&temporary, false);
        }
        if error.kind() == ErrorKind::AlreadyExists && !replace { Ok(false) } else { Err(error) }
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let folder = split(to).0.trim_end_matches('/');
        if split(from).0 == split(to).0 || folder.is_empty() {
            return self.move_file(from, to, true);
        }
        let mode = self.options.permission;
        loop {
            self.retries
                .run(|_| self.call(async |client| client.mkdirs(folder, mode, true).await))?;
            match self.move_file(from, to, true) {
                // HDFS says the same if the new folder has been taken away meanwhile.
                Err(error) if error.kind() == ErrorKind::NotFound && self.stat(from)?.is_some() => {
                }
                moved => return moved,
            }
        }
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.retries.run(|_| self.remove_once(path, false))
    }

    fn remove_all(&self, path: &str) -> io::Result<()> {
        self.retries.run(|_| self.remove_once(path, true))
    }
}
