//! One application's records and checkpoints, as files.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::{ErrorKind, Read};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::plan::Stored;
use super::{
    CheckpointId, Counters, Files, Fit, Folder, Head, Manifest, Part, Plan, RECORD_VERSION, Record,
    Saved, Succession, VERSION, runs,
};
use crate::compat::v1;
use crate::descriptor::Descriptor;
use crate::settings::{self, CHECKPOINT_URI};
use crate::state::StateSchema;

pub(super) const RECORDS: &str = "records";
pub(super) const CHECKPOINTS: &str = "checkpoints";
/// In a checkpoint's folder, it says that some part will never come.
const DECLINED: &str = "declined";
/// A reader that lists the records while they are pruned still finds a recent one.
const RECORDS_KEPT: u64 = 16;

/// What every file but a part's entries is wrapped in.
#[derive(Serialize, Deserialize)]
struct Envelope {
    version: u32,
    crc32: u32,
    body: Box<RawValue>,
}

/// The saved state that an operator takes over, and the parts that hold it.
pub struct Inheritance {
    pub saved: Saved,
    pub fit: Fit,
    pub heads: Vec<(Part, Head)>,
}

impl Inheritance {
    /// Those of each task that saved the state.
    pub fn counters(&self) -> Result<Vec<Counters>> {
        let heads = self.heads.iter().map(|(_, head)| head);
        let old = heads.clone().flat_map(|head| &head.shared).map(|bytes| {
            v1::Entries::counters(bytes)
                .map(|(number, processing_time)| Counters { number, processing_time })
        });
        heads
            .filter_map(|head| head.counters.get(self.saved.index).copied().map(Ok))
            .chain(old)
            .collect()
    }
}

/// How far a checkpoint has come.
pub enum Sealing {
    Incomplete,
    Declined,
    /// It has a manifest. With its size, and what each task says of itself.
    Sealed {
        bytes: u64,
        abouts: Vec<serde_json::Value>,
    },
}

/// Says of an error that it lies in what the store holds, so that trying again will not help.
#[derive(Debug)]
pub(super) struct Damaged(pub String);

impl std::fmt::Display for Damaged {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone)]
pub struct Store {
    pub(super) files: Arc<dyn Files>,
}

impl Store {
    pub fn new(files: Arc<dyn Files>) -> Store {
        Store { files }
    }

    /// The application's store, if it takes checkpoints: a folder of its name under the setting's.
    /// It is for a command, which gives up on a server that stays away.
    pub fn of(descriptor: &Descriptor, env: &BTreeMap<String, String>) -> Result<Option<Store>> {
        Store::with_patience(descriptor, env, Duration::from_secs(20))
    }

    pub fn with_patience(
        descriptor: &Descriptor,
        env: &BTreeMap<String, String>,
        patience: Duration,
    ) -> Result<Option<Store>> {
        let Some(uri) = settings::checkpoint_uri(&descriptor.settings) else {
            return Ok(None);
        };
        let uri = crate::properties::fill_env(uri, env)?;
        let folder = settings::checkpoint_folder(&uri).map_err(anyhow::Error::msg)?;
        // Whatever the application is called, this is one folder's name.
        let name: String =
            url::form_urlencoded::byte_serialize(descriptor.name.as_bytes()).collect();
        let path = crate::storage::join(&folder.path, &name.replace('.', "%2E"));
        let files = folder.file_system(patience).context(CHECKPOINT_URI)?;
        Ok(Some(Store::new(Arc::new(Folder { files, path }))))
    }

    pub fn location(&self) -> String {
        self.files.location()
    }

    /// Whether a server holds it, so that each request costs.
    pub fn is_remote(&self) -> bool {
        self.location().contains("://")
    }

    /// The newest record and its number. An empty store has the default one, numbered 0.
    pub fn newest(&self) -> Result<(u64, Record)> {
        Ok(self.newest_unless(None)?.unwrap_or_default())
    }

    /// As `newest`, but None if that has the number which is `known`. That takes one request.
    pub fn newest_unless(&self, known: Option<u64>) -> Result<Option<(u64, Record)>> {
        let listed = self.highest_record()?;
        if known.is_some() && listed == known {
            return Ok(None);
        }
        self.find_newest(listed).map(Some).map_err(|error| self.records_lost(error))
    }

    fn highest_record(&self) -> Result<Option<u64>> {
        Ok(self.numbered::<u64>(RECORDS)?.into_iter().max())
    }

    fn find_newest(&self, mut listed: Option<u64>) -> Result<(u64, Record)> {
        loop {
            let missing = match listed {
                Some(number) => match self.record(number)? {
                    Some(record) => return Ok((number, record)),
                    None => format!("{RECORDS}/{number} is missing"),
                },
                None if self.sealed()?.is_empty() => return Ok((0, Record::default())),
                None => format!("{RECORDS} is missing or empty"),
            };
            // That is in order if a newer one has been written meanwhile.
            if std::mem::replace(&mut listed, self.highest_record()?) == listed {
                bail!(Damaged(format!("{}/{missing}", self.location())));
            }
        }
    }

    pub(super) fn record(&self, number: u64) -> Result<Option<Record>> {
        self.read(&format!("{RECORDS}/{number}"))
    }

    /// Creates a record, unless somebody else has created that number.
    pub fn append(&self, number: u64, record: &Record) -> Result<bool> {
        self.write(&format!("{RECORDS}/{number}"), record, false)
    }

    /// Changes the newest record, trying again if somebody else was quicker.
    pub fn amend(&self, change: impl Fn(&mut Record)) -> Result<()> {
        loop {
            let (number, mut record) = self.newest()?;
            change(&mut record);
            if self.append(number + 1, &record)? {
                return Ok(());
            }
        }
    }

    pub fn write_head(&self, id: CheckpointId, part: &Part, head: &Head) -> Result<()> {
        self.write(&part_path(id, part, "head"), head, true).map(drop)
    }

    pub fn decline(&self, id: CheckpointId) -> Result<()> {
        self.write(&format!("{CHECKPOINTS}/{id}/{DECLINED}"), &(), true).map(drop)
    }

    /// If every task's part is there, writes the checkpoint's manifest.
    pub fn seal(
        &self,
        id: CheckpointId,
        plan: &Plan,
        started_at: i64,
        now: i64,
    ) -> Result<Sealing> {
        let names = self.list(&format!("{CHECKPOINTS}/{id}"))?;
        if names.iter().any(|name| name == DECLINED) {
            return Ok(Sealing::Declined);
        }
        let tasks: usize = plan.components.values().map(|stored| stored.tasks).sum();
        if names.iter().filter(|name| name.ends_with(".head")).count() < tasks {
            return Ok(Sealing::Incomplete);
        }
        let (mut bytes, mut shared_bytes, mut files) = (0, 0, BTreeSet::new());
        let mut abouts = Vec::new();
        for (component, stored) in &plan.components {
            for index in 0..stored.tasks {
                let part = Part { component: component.clone(), index };
                // It is pruned if the generation has moved on.
                let Some(head) = self.read::<Head>(&part_path(id, &part, "head"))? else {
                    return Ok(Sealing::Incomplete);
                };
                bytes += serde_json::to_vec(&head)?.len() as u64;
                abouts.push(head.about);
                for file in head.files {
                    bytes += file.bytes;
                    shared_bytes += if file.is_new_in(id) { 0 } else { file.bytes };
                    files.insert(file.name);
                }
            }
        }
        if !self.has_state_files(id, &files)? {
            return Ok(Sealing::Incomplete);
        }
        let (run, components) = (plan.run.clone(), plan.components.clone());
        let manifest =
            Manifest { run, started_at, completed_at: now, bytes, shared_bytes, components, files };
        self.write(&format!("{CHECKPOINTS}/{id}/manifest"), &manifest, true)?;
        Ok(Sealing::Sealed { bytes, abouts })
    }

    /// The tasks whose parts of a checkpoint are not there.
    pub fn missing_parts(&self, id: CheckpointId, plan: &Plan) -> Result<Vec<Part>> {
        let folder = format!("{CHECKPOINTS}/{id}");
        let names = self.list(&folder)?.into_iter();
        let paths: HashSet<String> = names.map(|name| format!("{folder}/{name}")).collect();
        let parts = plan.components.iter().flat_map(|(component, stored)| {
            (0..stored.tasks).map(|index| Part { component: component.clone(), index })
        });
        Ok(parts.filter(|part| !paths.contains(&part_path(id, part, "head"))).collect())
    }

    pub fn manifest(&self, id: CheckpointId) -> Result<Manifest> {
        self.read_needed(&format!("{CHECKPOINTS}/{id}/manifest"))
    }

    /// What each of a component's states takes over from a checkpoint, unless it starts empty.
    pub fn inherit(
        &self,
        id: CheckpointId,
        component: &str,
        plan: &Plan,
    ) -> Result<Vec<Option<Inheritance>>> {
        let states = plan.components.get(component).map_or(&[][..], |it| &it.states);
        if id.is_none() || states.is_empty() {
            return Ok(states.iter().map(|_| None).collect());
        }
        let manifest = self.manifest(id)?;
        let mut succession = Succession::of(plan, &manifest)?;
        let inherit = |state: &StateSchema| {
            let Some((saved, fit)) = succession.take(&state.uid)? else { return Ok(None) };
            Ok(Some(Inheritance {
                heads: self.heads_in(id, &saved.component, &manifest)?,
                saved,
                fit,
            }))
        };
        states.iter().map(inherit).collect()
    }

    /// The parts that a source or a sink is to restore, in the order of their tasks.
    pub fn heads(
        &self,
        id: CheckpointId,
        component: &str,
        plan: &Plan,
    ) -> Result<Vec<(Part, Head)>> {
        Ok(self
            .inherit(id, component, plan)?
            .into_iter()
            .flatten()
            .flat_map(|it| it.heads)
            .collect())
    }

    /// The parts of a component that has no state, which say only how far its time had come.
    pub fn stateless_heads(&self, id: CheckpointId, component: &str) -> Result<Vec<(Part, Head)>> {
        let manifest = (!id.is_none()).then(|| self.manifest(id)).transpose()?;
        let was_stateless = |it: &Stored| it.states.is_empty() && it.shape.is_null();
        match manifest.filter(|it| it.components.get(component).is_some_and(was_stateless)) {
            Some(manifest) => self.heads_in(id, component, &manifest),
            None => Ok(Vec::new()),
        }
    }

    pub(super) fn heads_in(
        &self,
        id: CheckpointId,
        component: &str,
        manifest: &Manifest,
    ) -> Result<Vec<(Part, Head)>> {
        let with_head = |index| {
            let part = Part { component: component.into(), index };
            self.read_needed(&part_path(id, &part, "head")).map(|head| (part, head))
        };
        (0..manifest.components.get(component).map_or(0, |it| it.tasks)).map(with_head).collect()
    }

    /// Gives each entry of a part, with its key group.
    pub fn read_entries(
        &self,
        id: CheckpointId,
        part: &Part,
        head: &Head,
        each: &mut dyn FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        for file in &head.files {
            let bytes = self.read_state_file(file)?;
            runs::read_entries(&bytes, &head.live, each)
                .with_context(|| self.damaged(&file.path()))?;
        }
        if head.entry_bytes == 0 {
            return Ok(());
        }
        let path = part_path(id, part, "state");
        let file = self.files.open(&path).with_context(|| self.failure("read", &path))?;
        v1::read_blocks(file, head.entry_bytes, each).with_context(|| self.damaged(&path))
    }

    /// Removes what the newest record has no more use for. What stays is tried again next time.
    pub fn prune(&self) -> Result<()> {
        let (newest, record) = self.newest()?;
        let records = self.numbered::<u64>(RECORDS)?.into_iter();
        let records = records.filter(|number| number + RECORDS_KEPT < newest);
        let checkpoints = self.numbered::<CheckpointId>(CHECKPOINTS)?.into_iter();
        let checkpoints = checkpoints.filter(|id| record.is_obsolete(*id));
        let records = records.map(|number| format!("{RECORDS}/{number}"));
        let checkpoints = checkpoints.map(|id| format!("{CHECKPOINTS}/{id}"));
        for path in records.chain(checkpoints).chain(self.unused_state_files(&record)?) {
            if let Err(error) = self.files.remove(&path) {
                log::warn!("{}: {error}", self.failure("remove", &path));
            }
        }
        Ok(())
    }

    pub(super) fn failure(&self, verb: &str, path: &str) -> String {
        format!("cannot {verb} {}/{path}", self.location())
    }

    pub(super) fn damaged(&self, path: &str) -> Damaged {
        let advice =
            if path.starts_with(RECORDS) { "" } else { " (--from chooses another checkpoint)" };
        Damaged(format!("{}/{path} is damaged{advice}", self.location()))
    }

    pub(super) fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.files.list(folder).with_context(|| self.failure("list", folder))
    }

    /// The names in a folder that are numbers or ids, which unfinished files' are not.
    pub(super) fn numbered<T: std::str::FromStr>(&self, folder: &str) -> Result<Vec<T>> {
        Ok(self.list(folder)?.iter().filter_map(|name| name.parse().ok()).collect())
    }

    fn read_needed<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.read(path)?.context("it is missing").with_context(|| self.damaged(path))
    }

    pub(super) fn read<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let mut bytes = Vec::new();
        match self.files.open(path).and_then(|mut file| file.read_to_end(&mut bytes)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other.with_context(|| self.failure("read", path))?,
        };
        let envelope: Envelope =
            serde_json::from_slice(&bytes).with_context(|| self.damaged(path))?;
        if !(1..=VERSION).contains(&envelope.version) {
            bail!(
                "{}/{path} has version {} of the checkpoint format, and this stormcql reads versions up to {VERSION}",
                self.location(),
                envelope.version
            );
        }
        let open = || {
            let body = envelope.body.get();
            ensure!(crc32fast::hash(body.as_bytes()) == envelope.crc32, "its checksum is wrong");
            Ok(serde_json::from_str(body)?)
        };
        open().map(Some).with_context(|| self.damaged(path))
    }

    pub(super) fn write(
        &self,
        path: &str,
        content: &impl Serialize,
        replace: bool,
    ) -> Result<bool> {
        let body = serde_json::value::to_raw_value(content)?;
        let version = if path.starts_with(RECORDS) { RECORD_VERSION } else { VERSION };
        let envelope = Envelope { version, crc32: crc32fast::hash(body.get().as_bytes()), body };
        let bytes = serde_json::to_vec(&envelope)?;
        let written = self.files.create(path).and_then(|mut file| {
            file.write_all(&bytes)?;
            file.finish(replace)
        });
        written.with_context(|| self.failure("write", path))
    }
}

pub(super) fn part_path(id: CheckpointId, part: &Part, ending: &str) -> String {
    format!("{CHECKPOINTS}/{id}/{}.{}.{ending}", part.component, part.index)
}
