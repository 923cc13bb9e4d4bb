//! A store in a temporary folder, which counts its requests and fails when it is told to.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

use crate::storage::{Content, Entry, FileSystem, Local, Piece};

static STORES: Mutex<Vec<Weak<TestStore>>> = Mutex::new(Vec::new());

pub struct TestStore {
    folder: tempfile::TempDir,
    faults: Mutex<Faults>,
}

#[derive(Default)]
struct Faults {
    requests: u64,
    /// Says by a request's number whether it fails.
    fails: Option<Box<dyn FnMut(u64) -> bool + Send>>,
    marks_folders: bool,
}

pub fn holding(path: &str) -> Option<Arc<dyn FileSystem>> {
    let stores = STORES.lock().unwrap();
    let mut stores = stores.iter().filter_map(Weak::upgrade);
    Some(stores.find(|store| Path::new(path).starts_with(store.path()))?)
}

impl TestStore {
    pub fn new() -> Arc<TestStore> {
        let folder = tempfile::Builder::new().prefix("store").tempdir().unwrap();
        let store = Arc::new(TestStore { folder, faults: Mutex::default() });
        STORES.lock().unwrap().push(Arc::downgrade(&store));
        store
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn url_of(&self, name: &str) -> String {
        self.url(self.path().join(name).to_str().unwrap())
    }

    pub fn upload(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        Local.put(path.to_str().unwrap(), &mut io::Cursor::new(bytes.as_ref()), true).unwrap();
    }

    pub fn requests(&self) -> u64 {
        self.faults.lock().unwrap().requests
    }

    pub fn fail(&self, fails: impl FnMut(u64) -> bool + Send + 'static) {
        self.faults.lock().unwrap().fails = Some(Box::new(fails));
    }

    /// From now on, each folder's name is also that of an empty file, as it can be on S3.
    pub fn mark_folders(&self) {
        self.faults.lock().unwrap().marks_folders = true;
    }

    fn request(&self) -> io::Result<()> {
        let Faults { requests, fails, .. } = &mut *self.faults.lock().unwrap();
        *requests += 1;
        match fails.as_mut().is_some_and(|fails| fails(*requests)) {
            true => Err(io::Error::new(ErrorKind::TimedOut, "the store is away")),
            false => Ok(()),
        }
    }
}

impl FileSystem for TestStore {
    fn url(&self, path: &str) -> String {
        format!("s3://test{path}")
    }

    fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        self.request()?;
        if Path::new(folder).is_file() { Ok(Vec::new()) } else { Local.list(folder) }
    }

    fn list_all(&self, folder: &str) -> io::Result<Vec<Entry>> {
        self.request().and_then(|()| Local.list_all(folder))
    }

    fn stat(&self, path: &str) -> io::Result<Option<Entry>> {
        self.request()?;
        Ok(Local.stat(path)?.map(|entry| {
            let is_marked = entry.is_folder && self.faults.lock().unwrap().marks_folders;
            if is_marked { Entry { is_folder: false, size: 0, ..entry } } else { entry }
        }))
    }

    fn read(&self, path: &str, version: Option<&str>, range: Range<u64>) -> io::Result<Piece> {
        self.request().and_then(|()| Local.read(path, version, range))
    }

    fn put(&self, path: &str, content: &mut dyn Content, replace: bool) -> io::Result<bool> {
        self.request().and_then(|()| Local.put(path, content, replace))
    }

    /// In two steps, as on S3.
    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.put(to, &mut std::fs::File::open(from)?, true)?;
        self.remove(from)
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.request().and_then(|()| Local.remove(path))
    }

    fn remove_all(&self, path: &str) -> io::Result<()> {
        self.request().and_then(|()| Local.remove_all(path))
    }
}
