//! Parts on S3 and HDFS. Each is written to a temporary file, and uploaded when it is finished.
//!
//! All that is hidden lies in the folder `.stormcql-OWNER` of the root, so that a task which starts
//! need not list the partitions:
//!
//! - `.parts.gGENERATION/` holds the finished parts that wait for a checkpoint, which renames them.
//!   It is removed whole, with whatever an upload that was killed has left in it.
//! - `.log-….STAGE/` is a task's log of its open parts.
//! - `.earliest.MILLISECONDS.HASH` holds the name of a folder that waits for its `_SUCCESS`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Cursor};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, bail, ensure};
use twox_hash::XxHash64;

use super::content::{Content, Form};
use super::destination::{Destination, Writer};
use super::open_part::{OpenPart, failure};
use super::part::Stage;
use super::part_log::{self, Log, Replayed};
use super::prepared::Prepared;
use super::success::{NOTE, SUCCESS};
use crate::connector::Place;
use crate::connector::file::remote::Remote;
use crate::storage::{Address, Entry, FOREVER, unless_gone};

/// S3 copies no more than 5 GiB, and a part's last row may take it past this.
pub const MAX_PART_BYTES: u64 = 4_000_000_000;
const LOG: &str = ".log-";
/// A process that has been replaced may write for a while, so its log is looked for again.
const SECOND_LOOK: Duration = Duration::from_secs(60);

pub struct Store {
    root: Remote,
    hidden: Remote,
    /// The start of the names of this task's logs in this run, and of those of this process.
    task_logs: String,
    own_logs: String,
    logs_begun: u64,
    log: Option<Log>,
    /// The earlier logs that a checkpoint may still need, the oldest first.
    retired: Vec<Remote>,
    /// That of the latest part.
    stage: Stage,
    second_look: Option<Instant>,
}

pub(super) fn spooling() -> String {
    failure(&tempfile::env::temp_dir())
}

pub(super) fn spool() -> Result<File> {
    tempfile::tempfile().with_context(spooling)
}

/// The finished file of a part, with its name.
fn convert<'a>(part: File, name: &'a str, content: &mut Content) -> Result<(File, &'a str)> {
    let (form, name) = Form::of(name);
    if form == Form::Plain {
        return Ok((part, name));
    }
    let finished = spool()?;
    content.convert(form, &part, part.metadata()?.len(), &finished).with_context(spooling)?;
    Ok((finished, name))
}

/// Shows a part out of the log of a task without checkpoints. If that task is alive after all, it
/// will put the whole part in the place of this, so no row is there twice.
fn adopt(root: &Remote, part: Replayed, content: &mut Content) -> Result<()> {
    let Replayed { folder, name, bytes, file } = part;
    let is_plain = Form::of(&name).0 == Form::Plain;
    let ((mut file, name), folder) = (convert(file, &name, content)?, root.join(&folder));
    let finished = folder.join(name);
    if bytes.start == 0 {
        let has_all = |found: Entry| is_plain && found.size >= bytes.end;
        if finished.put_if_absent(&mut file)? || finished.stat()?.is_some_and(has_all) {
            return Ok(());
        }
    }
    // What has the name may be an earlier copy, which lacks some of these rows.
    let (stem, ending) = name.split_once('.').unwrap_or((name, ""));
    folder.join(&format!("{stem}-{}-{}.{ending}", bytes.start, bytes.end)).put(&mut file)
}

fn stage_of(name: &str) -> Option<Stage> {
    Stage::parse(name.rsplit_once('.')?.1)
}

impl Store {
    pub fn open(
        root: Remote,
        writer: &Writer,
        place: &Place,
        content: &mut Content,
    ) -> Result<Store> {
        let is_file = root.stat()?.is_some_and(|it| !it.is_folder && it.size > 0);
        ensure!(!is_file, "{} is a file, but FileOutput's `path` is a folder of parts", root.url());
        let task_logs =
            format!("{LOG}{:08x}-{}", crc32fast::hash(place.run.as_bytes()), writer.task);
        let store = Store {
            hidden: root.join(&format!(".stormcql-{}", writer.owner)),
            root,
            own_logs: format!("{task_logs}{}-", writer.process),
            task_logs,
            logs_begun: 0,
            log: None,
            retired: Vec::new(),
            stage: Stage::Open,
            second_look: Some(Instant::now() + SECOND_LOOK),
        };
        // No lock tells the dead from the living. The logs of this run's other tasks are their
        // successors' to finish, and those of other runs the first task's.
        let (run, task) = store.task_logs.split_at(store.task_logs.len() - writer.task.len());
        let is_first = place.index == 0;
        let is_left =
            |name: &str| name.strip_prefix(run).map_or(is_first, |it| it.starts_with(task));
        store.adopt_logs(is_left, content)?;
        Ok(store)
    }

    fn adopt_logs(&self, is_left: impl Fn(&str) -> bool, content: &mut Content) -> Result<()> {
        let is_open = |name: &str| name.starts_with(LOG) && stage_of(name) == Some(Stage::Open);
        let mut logs = BTreeMap::<String, BTreeSet<u64>>::new();
        for file in self.hidden.list_all()? {
            if let Some((log, number)) = file.name.split_once("/.")
                && let Ok(number) = number.parse()
                && is_open(log)
                && is_left(log)
            {
                logs.entry(log.into()).or_default().insert(number);
            }
        }
        // A process's newer log has all of each part that is still open.
        logs.iter().rev().try_for_each(|(log, numbers)| self.adopt_log(log, numbers, content))
    }

    fn adopt_log(&self, name: &str, numbers: &BTreeSet<u64>, content: &mut Content) -> Result<()> {
        let log = self.hidden.join(name);
        let end = numbers.last().map_or(0, |last| last + 1);
        // Entries are only removed once what they hold is seen.
        let start = (0..end).rev().take_while(|it| numbers.contains(it)).last().unwrap_or(end);
        let Some(parts) = part_log::replay(&log, start..end)? else { return Ok(()) };
        parts.into_iter().try_for_each(|part| adopt(&self.root, part, content))?;
        // Its writer may be alive and adding to it, so only what was read is removed.
        numbers.iter().rev().try_for_each(|number| part_log::entry(&log, *number).remove())?;
        // HDFS keeps the folder, and refuses to remove it if there is something in it again.
        _ = log.remove();
        Ok(())
    }

    fn new_log(&mut self) -> Log {
        self.logs_begun += 1;
        let name = format!("{}{:08}.{}", self.own_logs, self.logs_begun, self.stage);
        Log::new(self.hidden.join(&name))
    }

    fn note(&self, folder: &str, earliest: i64) -> Remote {
        let hash = XxHash64::oneshot(0, folder.as_bytes());
        self.hidden.join(&format!("{NOTE}{earliest}.{hash:016x}"))
    }
}

impl Destination for Store {
    fn begin(&mut self, folder: &str, name: String, stage: Stage) -> Result<Option<OpenPart>> {
        self.stage = stage;
        Ok(Some(OpenPart::new(folder, name, stage, spool()?, tempfile::env::temp_dir())))
    }

    fn secure(&mut self, parts: &mut [&mut OpenPart], content: &Content) -> Result<Vec<Prepared>> {
        let mut log = match self.log.take() {
            None if parts.is_empty() => return Ok(Vec::new()),
            None => self.new_log(),
            Some(old) if old.is_behind(parts) && old.is_wasteful(parts) => {
                self.retired.push(old.folder);
                self.new_log()
            }
            Some(log) => log,
        };
        if log.is_behind(parts) {
            log.append(parts, &content.preamble)?;
        }
        if self.stage == Stage::Open {
            self.retired.drain(..).try_for_each(|log| log.remove_all())?;
        }
        // Even an empty log is named, since of a checkpoint's logs only the last counts.
        let (entries, root) = (log.entries, self.root.path().into());
        Ok(vec![Prepared::Logged { log: self.log.insert(log).folder.url(), entries, root }])
    }

    fn close(&mut self, mut part: OpenPart, content: &mut Content) -> Result<Option<Prepared>> {
        part.write_out()?;
        let (mut file, name) = convert(part.file, &part.name, content)?;
        let finished = self.root.join(&part.folder).join(name);
        if part.stage == Stage::Open {
            return finished.put(&mut file).map(|()| None);
        }
        let hidden = self.hidden.join(&format!(".parts.{}/.{name}.hidden", part.stage));
        hidden.put(&mut file)?;
        Ok(Some(Prepared::Uploaded { hidden: hidden.url(), finished: finished.path().into() }))
    }

    fn complete(&mut self, prepared: &[Prepared]) -> Result<()> {
        let Some((needed, ..)) = last_log(prepared) else { return Ok(()) };
        let count = self.retired.iter().take_while(|log| *log.url() < *needed).count();
        self.retired.drain(..count).try_for_each(|log| log.remove_all())
    }

    fn adopt(&mut self, content: &mut Content, is_last: bool) -> Result<()> {
        if self.second_look.take_if(|time| is_last || *time <= Instant::now()).is_none() {
            return Ok(());
        }
        let is_left = |name: &str| name.starts_with(&self.task_logs) && *name < *self.own_logs;
        self.adopt_logs(is_left, content)
    }

    fn discard(&mut self, _: Vec<OpenPart>, generation: u64) -> Result<()> {
        (self.log, self.retired) = (None, Vec::new());
        let is_stale = |name: &str| stage_of(name).is_some_and(|it| it.is_before(generation));
        let mut stale = self.hidden.list()?.into_iter().filter(|it| is_stale(&it.name));
        stale.try_for_each(|it| self.hidden.join(&it.name).remove_all())
    }

    fn notes(&self) -> Result<Vec<(String, i64)>> {
        let mut notes = Vec::new();
        for file in self.hidden.list()? {
            let time = file.name.strip_prefix(NOTE).and_then(|rest| rest.split_once('.'));
            let Some(Ok(earliest)) = time.map(|(time, _)| time.parse()) else { continue };
            let note = self.hidden.join(&file.name);
            if let Some(folder) = note.read()?.map(io::read_to_string) {
                notes.push((
                    folder.with_context(|| format!("cannot read {}", note.url()))?,
                    earliest,
                ));
            }
        }
        Ok(notes)
    }

    fn add_note(&self, folder: &str, earliest: i64) -> Result<()> {
        self.note(folder, earliest).put(&mut Cursor::new(folder))
    }

    fn remove_note(&self, folder: &str, earliest: i64) -> Result<()> {
        self.note(folder, earliest).remove()
    }

    fn announce(&self, folder: &str, earliest: i64) -> Result<()> {
        let note = self.note(folder, earliest);
        if note.stat()?.is_none() {
            return Ok(());
        }
        self.root.join(folder).join(SUCCESS).put(&mut io::empty())?;
        note.remove()
    }
}

fn last_log(prepared: &[Prepared]) -> Option<(&str, u64, &str)> {
    prepared.iter().rev().find_map(|entry| match entry {
        Prepared::Logged { log, entries, root } => Some((&**log, *entries, &**root)),
        _ => None,
    })
}

/// As `disk::publish`. `own` is the root that the task writes to, if that is in a store.
pub fn publish(
    prepared: &[Prepared],
    cuts_back: bool,
    own: Option<&Remote>,
    content: &mut Content,
) -> Result<()> {
    let find = |url: &str| {
        let address = Address::remote(url).context("a checkpoint names a part that has no URL")?;
        let address = address.map_err(Error::msg)?;
        match own.map(|root| root.at(&address.path)).filter(|it| it.url() == url) {
            Some(found) => Ok(found),
            None => Remote::open(&address, FOREVER),
        }
    };
    for entry in prepared {
        if let Prepared::Uploaded { hidden, finished } = entry {
            let part = find(hidden)?;
            // Whoever reads the folder may have taken a published part away, so gone is done.
            unless_gone(part.rename(&part.at(finished)))
                .with_context(|| format!("cannot publish {hidden}"))?;
        }
    }
    match last_log(prepared).filter(|_| cuts_back) {
        Some((log, entries @ 1.., root)) => recover(&find(log)?, entries, root, content),
        _ => Ok(()),
    }
}

/// Every task does this, perhaps at once. A log loses its first entry only when its parts are seen.
fn recover(log: &Remote, entries: u64, root: &str, content: &mut Content) -> Result<()> {
    let first = part_log::entry(log, 0);
    let Some(parts) = part_log::replay(log, 0..entries)? else {
        if first.stat()?.is_some() {
            bail!("cannot publish {}: some of its {entries} entries are gone", log.url());
        }
        return Ok(());
    };
    for Replayed { folder, name, file, .. } in parts {
        let finished = log.at(root).join(&folder).join(Form::of(&name).1);
        if finished.stat()?.is_none() {
            finished.put_if_absent(&mut convert(file, &name, content)?.0)?;
        }
    }
    first.remove()
}
