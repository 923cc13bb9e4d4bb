//! Random changes to a task's entries, against a plain map.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::*;
use crate::state::Ticket;

const FILE_BYTES: usize = 2000;

struct Saving {
    folder: tempfile::TempDir,
    store: Store,
    writer: PartWriter,
    entries: BTreeMap<u32, (Ticket, Vec<u8>)>,
    number: u64,
}

fn part() -> Part {
    Part { component: "totals".into(), index: 0 }
}

impl Saving {
    fn new() -> Saving {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(Arc::new(Folder::local(folder.path())));
        let names = FileNames::new(&part(), 7, CheckpointId { generation: 1, number: 1 });
        let writer = PartWriter::new(store.clone(), Background::default(), names, FILE_BYTES);
        Saving { folder, store, writer, entries: BTreeMap::new(), number: 0 }
    }

    /// An entry of no bytes is none.
    fn set(&mut self, key: u32, bytes: usize) {
        if let Some((old, _)) = self.entries.remove(&key) {
            self.writer.release(old);
        }
        if bytes > 0 {
            let entry = format!("{key} {:<bytes$}", self.number).into_bytes();
            self.writer.add(key as usize % 256, &entry);
            self.entries.insert(key, (self.writer.end_run().unwrap().unwrap(), entry));
        }
    }

    fn live_bytes(&self) -> u64 {
        self.entries.values().map(|it| it.1.len() as u64 + 7).sum()
    }

    /// Takes a checkpoint, sees that it holds the entries, and gives its files.
    fn checkpoint(&mut self) -> (CheckpointId, Vec<StateFile>) {
        self.number += 1;
        let id = CheckpointId { generation: 1, number: self.number };
        self.writer.finish(id, part(), Head::default()).unwrap();
        let path = self.folder.path().join(format!("checkpoints/{id}/totals.0.head"));
        let head: serde_json::Value =
            serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let head: Head = serde_json::from_value(head["body"].clone()).unwrap();
        let mut found = Vec::new();
        let mut add = |_, entry: &[u8]| {
            found.push(entry.to_vec());
            Ok(())
        };
        self.store.read_entries(id, &part(), &head, &mut add).unwrap();
        let mut expected = Vec::from_iter(self.entries.values().map(|it| it.1.clone()));
        found.sort();
        expected.sort();
        assert!(found == expected, "checkpoint {id} holds other entries");
        (id, head.files)
    }
}

fn bytes<'a>(files: impl IntoIterator<Item = &'a StateFile>) -> u64 {
    files.into_iter().map(|file| file.bytes).sum()
}

#[test]
fn a_checkpoint_writes_little_more_than_what_changed() {
    let (mut saving, mut random) = (Saving::new(), fastrand::Rng::with_seed(1));
    (0..2000).for_each(|key| saving.set(key, 90));
    saving.checkpoint();
    for _ in 0..200 {
        (0..20).for_each(|_| saving.set(random.u32(0..2000), 90));
        let (id, files) = saving.checkpoint();
        let written = bytes(files.iter().filter(|file| file.is_new_in(id)));
        assert!(written < saving.live_bytes() / 20, "{id} wrote {written} bytes");
        assert!(bytes(&files) < saving.live_bytes() * 5 / 2, "{id} has {} bytes", bytes(&files));
    }
}

#[test]
fn files_stay_in_proportion_to_the_state() {
    for seed in 0..4 {
        let (mut saving, mut random) = (Saving::new(), fastrand::Rng::with_seed(seed));
        for round in 0..60 {
            // One large entry that always changes, among small ones that come to stay, or go.
            saving.set(0, 20_000 * (seed as usize % 2));
            for _ in 0..random.u32(0..30) {
                let stays = round < 40 && random.u8(..4) > 0;
                saving.set(random.u32(1..400), if stays { random.usize(1..200) } else { 0 });
            }
            let (id, files) = saving.checkpoint();
            let most = 4 * saving.live_bytes() + 2 * FILE_BYTES as u64;
            assert!(bytes(&files) < most, "seed {seed}: {id} has {} bytes", bytes(&files));
            assert!(files.len() < 50, "seed {seed}: {id} has {} files", files.len());
        }
    }
}

#[test]
fn what_a_killed_writer_left_is_pruned_two_generations_later() {
    let saving = Saving::new();
    let files = Folder::local(saving.folder.path());
    std::mem::forget(files.create("state/1-1.totals.0.7.1").unwrap());
    for (generation, left) in [(2, 1), (3, 0)] {
        saving.store.amend(|record| record.generation = generation).unwrap();
        saving.store.prune().unwrap();
        assert_eq!(files.list("state").unwrap().len(), left);
    }
}
