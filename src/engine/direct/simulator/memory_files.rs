//! A store's files in memory. Every call takes simulated time, and may fail.

use std::collections::BTreeMap;
use std::io::{self, Cursor, ErrorKind, Read, Write};
use std::sync::{Arc, Mutex};

use super::faults::Sabotage;
use super::world::{World, sleep, world};
use crate::checkpoint::{CheckpointId, Files, NewFile, Record};

pub const OUTAGE: &str = "the store is down";

#[derive(Clone, Default)]
pub struct MemoryFiles(pub Arc<Mutex<BTreeMap<String, Vec<u8>>>>);

#[derive(Default)]
pub struct StoreCondition {
    /// The spouts take it for a server, and so ask it less often.
    pub is_remote: bool,
    /// Now and then a request takes seconds.
    pub has_moods: bool,
    pub fails_until: i64,
    pub is_slow_until: i64,
    pub parts_go_astray_until: i64,
    pub requests: u64,
}

fn delay(world: &mut World) -> i64 {
    if world.now < world.store.is_slow_until {
        world.rng.i64(0..400)
    } else if world.store.has_moods && world.now / 10_000 % 2 == 1 && world.rng.usize(..4) == 0 {
        world.rng.i64(0..4000)
    } else {
        world.lag() / 4
    }
}

fn wait() -> io::Result<()> {
    let until = world(|world| {
        assert!(!world.processes[world.running].is_spout, "a spout waits for the store");
        world.store.requests += 1;
        world.now + delay(world)
    });
    sleep(until, false);
    let fails = world(|world| world.now < world.store.fails_until && world.rng.bool());
    if fails { Err(io::Error::other(OUTAGE)) } else { Ok(()) }
}

impl MemoryFiles {
    /// For a test, outside any process.
    pub fn newest_record(&self) -> Record {
        let files = self.0.lock().unwrap();
        let number = |path: &str| path.strip_prefix("records/")?.parse::<u64>().ok();
        let (_, bytes) = files.iter().max_by_key(|(path, _)| number(path)).unwrap();
        let envelope: serde_json::Value = serde_json::from_slice(bytes).unwrap();
        serde_json::from_value(envelope["body"].clone()).unwrap()
    }

    /// Gives a checkpoint the heads of the one before, where it lacks its own.
    fn fill_in(&self, folder: &str) -> Option<()> {
        let id: CheckpointId = folder.strip_prefix("checkpoints/")?.parse().ok()?;
        let before = format!("checkpoints/{}/", CheckpointId { number: id.number - 1, ..id });
        let mut files = self.0.lock().unwrap();
        for (path, bytes) in files.clone() {
            if let Some(name) = path.strip_prefix(&before).filter(|it| it.ends_with(".head")) {
                files.entry(format!("{folder}/{name}")).or_insert(bytes);
            }
        }
        Some(())
    }
}

impl Files for MemoryFiles {
    fn location(&self) -> String {
        if world(|world| world.store.is_remote) { "s3://memory" } else { "memory" }.into()
    }

    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        wait()?;
        if world(|world| world.sabotage == Some(Sabotage::CompleteEarly)) {
            self.fill_in(folder);
        }
        let (files, folder) = (self.0.lock().unwrap(), format!("{folder}/"));
        let inside =
            files.range(folder.clone()..).map_while(|(path, _)| path.strip_prefix(&folder));
        let mut names: Vec<String> =
            inside.filter_map(|path| Some(path.split('/').next()?.into())).collect();
        names.dedup();
        Ok(names)
    }

    fn open(&self, path: &str) -> io::Result<Box<dyn Read>> {
        wait()?;
        let bytes = self.0.lock().unwrap().get(path).cloned().ok_or(ErrorKind::NotFound)?;
        Ok(Box::new(Cursor::new(bytes)))
    }

    fn create(&self, path: &str) -> io::Result<Box<dyn NewFile>> {
        Ok(Box::new(Unfinished { files: self.clone(), path: path.into(), bytes: Vec::new() }))
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        wait()?;
        let inside = format!("{path}/");
        self.0.lock().unwrap().retain(|file, _| file != path && !file.starts_with(&inside));
        Ok(())
    }
}

struct Unfinished {
    files: MemoryFiles,
    path: String,
    bytes: Vec<u8>,
}

impl Write for Unfinished {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for Unfinished {
    fn finish(self: Box<Self>, replace: bool) -> io::Result<bool> {
        wait()?;
        let strays =
            || world(|world| world.now < world.store.parts_go_astray_until && world.rng.bool());
        let is_hidden = world(|world| world.sabotage == Some(Sabotage::HideDeclines));
        let is_refusal = self.path.ends_with("/declined");
        if (is_refusal || self.path.ends_with(".head")) && strays() || is_refusal && is_hidden {
            return Ok(true);
        }
        let is_free = replace || !self.files.0.lock().unwrap().contains_key(&self.path);
        if is_free {
            self.files.0.lock().unwrap().insert(self.path, self.bytes);
        }
        // The file may be there although the caller is told of a failure.
        wait().map(|()| is_free)
    }
}
