//! A bucket of Amazon S3, or of a server that speaks its protocol.

mod client;
mod crypto;
mod http;

use std::io::{self, ErrorKind, SeekFrom};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use futures_executor::block_on;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::{
    Attribute, Attributes, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode,
    PutMultipartOptions, PutOptions,
};

use super::retries::{Retries, is_away};
use super::variables::Variables;
use super::{
    Content, Entry, FileSystem, Piece, is_replaced, next_chunk, split, temporary_beside, unique,
    unless_gone,
};

/// Anything larger is sent in parts of this size, or in as many larger ones as S3 allows.
const PART_BYTES: u64 = 8 << 20;
const MOST_PARTS: u64 = 10_000;
const REMOVED_AT_ONCE: usize = 1000;

pub struct S3 {
    client: AmazonS3,
    /// Such as `s3://bucket`.
    root: String,
    retries: Retries,
    has_login: AtomicBool,
    keeps_conditions: AtomicBool,
}

/// Tells the object of one upload from any other of its name, even with the same content.
struct Upload(String);

impl Upload {
    const KEY: Attribute = Attribute::Metadata(std::borrow::Cow::Borrowed("stormcql-upload"));

    fn attributes(&self) -> Attributes {
        Attributes::from_iter([(Upload::KEY, self.0.clone())])
    }
}

fn key(path: &str) -> io::Result<Path> {
    Path::parse(path).map_err(|error| io::Error::new(ErrorKind::InvalidInput, error.to_string()))
}

fn version(object: &ObjectMeta) -> String {
    object.e_tag.as_deref().unwrap_or_default().trim_matches('"').into()
}

fn entry(name: &str, object: &ObjectMeta) -> Entry {
    let (modified, version) = (object.last_modified.timestamp_millis(), version(object));
    Entry { name: name.into(), is_folder: false, size: object.size, modified, version }
}

impl S3 {
    pub fn new(
        scheme: &str,
        bucket: &str,
        variables: &Variables,
        patience: Duration,
    ) -> io::Result<S3> {
        let server = client::endpoint(variables)?.map_or("S3".into(), |it| format!("S3 at {it}"));
        Ok(S3 {
            client: client::build(bucket, variables, Retries::timeout(patience))?,
            root: format!("{scheme}://{bucket}"),
            retries: Retries::new(server, patience),
            has_login: client::is_anonymous(variables).into(),
            keeps_conditions: false.into(),
        })
    }

    /// One attempt. The client's futures never wait, as `Http` blocks.
    fn once<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
        // Off the cloud, no role ever answers, so only one that has been had is waited for.
        if !self.has_login.load(Relaxed) {
            block_on(self.client.credentials().get_credential()).map_err(|error| {
                io::Error::other(format!(
                    "AWS_ACCESS_KEY_ID is not set, and this machine was given no role: {}",
                    http::cause(error)
                ))
            })?;
            self.has_login.store(true, Relaxed);
        }
        block_on(request).map_err(http::cause)
    }

    fn ask<T, F>(&self, request: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        self.retries.run(|_| self.once(request()))
    }

    fn entries(&self, folder: &str, delimiter: Option<&'static str>) -> io::Result<Vec<Entry>> {
        let folder = key(folder)?;
        let prefix = if folder.as_ref().is_empty() { String::new() } else { format!("{folder}/") };
        let name = |path: &Path| path.as_ref().strip_prefix(&prefix).map(String::from);
        let delimiter = delimiter.map(Into::into);
        let mut options = PaginatedListOptions { delimiter, ..PaginatedListOptions::default() };
        let mut entries = Vec::new();
        loop {
            let page = self.ask(|| self.client.list_paginated(Some(&prefix), options.clone()))?;
            let folders = page.result.common_prefixes.iter().filter_map(name);
            entries.extend(folders.map(|name| Entry { name, is_folder: true, ..Entry::default() }));
            let files = page.result.objects.iter();
            entries.extend(files.filter_map(|it| Some(entry(&name(&it.location)?, it))));
            options.page_token = page.page_token;
            if options.page_token.is_none() {
                return Ok(entries);
            }
        }
    }

    fn is_from(&self, key: &Path, upload: &Upload) -> io::Result<bool> {
        let head = self.once(self.client.get_opts(key, GetOptions::new().with_head(true)));
        let made_by = head.map(|found| found.attributes.get(&Upload::KEY).cloned());
        Ok(unless_gone(made_by)?.is_some_and(|it| it.as_ref() == upload.0))
    }

    fn put_whole(&self, key: &Path, bytes: Bytes, replace: bool) -> io::Result<bool> {
        let upload = Upload(unique());
        let mode = if replace { PutMode::Overwrite } else { PutMode::Create };
        let options = PutOptions { mode, attributes: upload.attributes(), ..PutOptions::default() };
        self.retries.run(|attempt| {
            match self.once(self.client.put_opts(key, bytes.clone().into(), options.clone())) {
                // The name may have been taken by an earlier attempt, whose answer was lost.
                Err(error) if is_replaced(&error) && !replace => {
                    Ok(attempt.is_repeat && self.is_from(key, &upload)?)
                }
                answer => answer.map(|_| true),
            }
        })
    }

    fn put_in_parts(&self, key: &Path, content: &mut dyn Content, size: u64) -> io::Result<()> {
        let upload = Upload(unique());
        let options = PutMultipartOptions::from(upload.attributes());
        let id = self.ask(|| self.client.create_multipart_opts(key, options.clone()))?;
        let mut send = || {
            let part_bytes = PART_BYTES.max(size.div_ceil(MOST_PARTS));
            let mut parts = Vec::new();
            for index in 0..size.div_ceil(part_bytes) as usize {
                let bytes = next_chunk(content, part_bytes)?;
                parts.push(
                    self.ask(|| self.client.put_part(key, &id, index, bytes.clone().into()))?,
                );
            }
            self.retries.run(|attempt| {
                match self.once(self.client.complete_multipart(key, &id, parts.clone())) {
                    Err(error)
                        if attempt.is_repeat
                            && !is_away(&error)
                            && self.is_from(key, &upload)? =>
                    {
                        Ok(())
                    }
                    answer => answer.map(drop),
                }
            })
        };
        send().inspect_err(|_| _ = self.once(self.client.abort_multipart(key, &id)))
    }

    /// Older servers pass over `If-None-Match`, so that every writer would think it had won.
    fn check_conditions(&self, beside: &str) -> io::Result<()> {
        if self.keeps_conditions.load(Relaxed) {
            return Ok(());
        }
        let probe = temporary_beside(beside);
        self.put_whole(&key(&probe)?, Bytes::new(), true)?;
        let is_overwritten = self.put_whole(&key(&probe)?, Bytes::new(), false)?;
        self.remove(&probe)?;
        if is_overwritten {
            let why = "the server pays no heed to If-None-Match, which keeps two writers apart";
            return Err(io::Error::new(ErrorKind::Unsupported, why));
        }
        self.keeps_conditions.store(true, Relaxed);
        Ok(())
    }

    fn remove_keys(&self, keys: &[Path]) -> io::Result<()> {
        for keys in keys.chunks(REMOVED_AT_ONCE) {
            let each = || stream::iter(keys.to_vec()).map(Ok).boxed();
            let removed = self.ask(|| self.client.delete_stream(each()).try_collect::<Vec<_>>());
            unless_gone(removed)?;
        }
        Ok(())
    }
}

impl FileSystem for S3 {
    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.root)
    }

    fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        self.entries(folder, Some("/"))
    }

    fn list_all(&self, folder: &str) -> io::Result<Vec<Entry>> {
        self.entries(folder, None)
    }

    fn stat(&self, path: &str) -> io::Result<Option<Entry>> {
        let key = key(path)?;
        if key.as_ref().is_empty() {
            return Ok(None);
        }
        let found = self.ask(|| self.client.head(&key));
        unless_gone(found.map(|object| Some(entry(split(path).1, &object))))
    }

    fn read(&self, path: &str, wanted: Option<&str>, range: Range<u64>) -> io::Result<Piece> {
        let key = key(path)?;
        let tag = wanted.filter(|it| !it.is_empty()).map(|it| format!("\"{it}\""));
        let options = GetOptions::new().with_if_match(tag).with_range(Some(range));
        let read = self.ask(|| async {
            let found = self.client.get_opts(&key, options.clone()).await?;
            let (size, version) = (found.meta.size, version(&found.meta));
            Ok(Piece { bytes: found.bytes().await?, size, version })
        });
        match read {
            // S3 refuses a range that starts at the end, as every range of an empty file does.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                let Entry { size, version, .. } = self.stat(path)?.ok_or(ErrorKind::NotFound)?;
                match wanted.is_some_and(|wanted| wanted != version) {
                    true => Err(super::replaced()),
                    false => Ok(Piece { bytes: Bytes::new(), size, version }),
                }
            }
            read => read,
        }
    }

    fn put(&self, path: &str, content: &mut dyn Content, replace: bool) -> io::Result<bool> {
        let size = content.seek(SeekFrom::End(0))?;
        content.rewind()?;
        if !replace {
            self.check_conditions(path)?;
        } else if size > PART_BYTES {
            return self.put_in_parts(&key(path)?, content, size).map(|()| true);
        }
        self.put_whole(&key(path)?, next_chunk(content, size)?, replace)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let (source, target) = (key(from)?, key(to)?);
        self.ask(|| self.client.copy(&source, &target))?;
        self.remove(from)
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.remove_keys(&[key(path)?])
    }

    fn remove_all(&self, path: &str) -> io::Result<()> {
        let within = self.list_all(path)?.into_iter().map(|it| super::join(path, &it.name));
        let keys = within.chain([path.into()]).map(|path| key(&path));
        self.remove_keys(&keys.collect::<io::Result<Vec<_>>>()?)
    }
}
