//! FileOutput: sharing rows out among parts, and deciding when each is finished.

mod check;
mod content;
mod destination;
mod disk;
mod folder_time;
mod folders;
mod open_part;
mod part;
mod part_log;
mod prepared;
mod staged;
mod store;
mod success;

use std::time::Duration;

use anyhow::{Error, Result};
use hashlink::LinkedHashMap;

use super::OUTPUT;
use super::path::Location;
use super::remote::Remote;
use crate::connector::{Place, Reject, Sink, SinkSpec};
use crate::storage::FOREVER;
use crate::value::{Value, Zone};
pub use check::{check, traits};
use content::Content;
use destination::{Destination, Writer};
use disk::Disk;
use folders::Partitioning;
use open_part::{BUFFER_BYTES, OpenPart};
use part::Stage;
use prepared::Prepared;
use store::{MAX_PART_BYTES, Store};
use success::Success;

pub fn open(spec: &SinkSpec, place: &Place) -> Result<Box<dyn Sink>> {
    let values = OUTPUT.definition.open(&spec.connector)?;
    let location = super::path::of(&values)?;
    let owner = crc32fast::hash(format!("{} {}", place.application, place.component).as_bytes());
    let started = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%3f");
    let writer = Writer {
        owner: format!("{owner:08x}"),
        task: format!("part-{:03}-", place.index),
        process: format!("{started}-{:08x}", fastrand::u32(..)),
    };
    // Only a value from the environment can be wrong by now, and that must not be quoted.
    let mut partitioning = Partitioning::new(values.text("partitionBy"), &spec.columns).map_err(|_| {
        Error::msg("`partitionBy` must name some of the columns, once each, and none that is nested or BYTES")
    })?;
    partitioning.suits(&spec.serde, &spec.columns).map_err(Error::msg)?;
    partitioning.null = values.text("nullFolder").map(String::from);
    let mut success = Success::of(&values, &spec.columns, &partitioning, place.checkpoints)?;
    let columns: Vec<_> = partitioning.kept(&spec.columns).collect();
    let compression = values.choice("compression").filter(|it| *it != "none");
    let rolls = !place.checkpoints || values.is_set("rollSize") || values.is_set("rollInterval");
    let mut content = Content::new(&spec.serde, &columns, &place.zone, compression)?;
    let (destination, root, remote): (Box<dyn Destination>, _, _) = match location {
        Location::Local(path) => {
            let root = std::path::absolute(path)?;
            let shown = root.display().to_string();
            (Box::new(Disk::open(root, &writer, &mut content)?), shown, None)
        }
        Location::Remote(address) => {
            let root = Remote::open(&address, FOREVER)?;
            let store = Store::open(root.clone(), &writer, place, &mut content)?;
            (Box::new(store), root.url(), Some(root))
        }
    };
    if let Some(success) = success.as_mut().filter(|_| !place.checkpoints) {
        success.load(&*destination)?;
    }
    let largest = if remote.is_some() { MAX_PART_BYTES } else { u64::MAX };
    Ok(Box::new(FileOutput {
        content,
        partitioning,
        zone: place.zone.clone(),
        destination,
        root,
        remote,
        writer,
        begun: 0,
        rolls,
        roll_size: values.size("rollSize").filter(|_| rolls).unwrap_or(u64::MAX).min(largest),
        roll_interval: values.duration("rollInterval").filter(|_| rolls),
        max_open: values.int("maxOpenParts").unwrap_or(1) as usize,
        has_warned: false,
        stage: if place.checkpoints { Stage::Staged(0) } else { Stage::Open },
        folder: String::new(),
        current: None,
        others: LinkedHashMap::new(),
        closed: Vec::new(),
        success,
        watermark: i64::MIN,
        is_halted: false,
        next_folder: String::new(),
        kept: Vec::new(),
    }))
}

struct FileOutput {
    content: Content,
    partitioning: Partitioning,
    zone: Zone,
    destination: Box<dyn Destination>,
    /// `path`, as it is shown, and if it is in a store, as it is reached.
    root: String,
    remote: Option<Remote>,
    writer: Writer,
    begun: u64,
    /// Whether parts end by size and age, rather than at each checkpoint.
    rolls: bool,
    roll_size: u64,
    roll_interval: Option<Duration>,
    max_open: usize,
    has_warned: bool,
    stage: Stage,
    /// The latest row's folder within the root, and its part.
    folder: String,
    current: Option<OpenPart>,
    /// The other folders' parts, the longest unused first.
    others: LinkedHashMap<String, OpenPart>,
    /// What the next checkpoint is to publish.
    closed: Vec<Prepared>,
    success: Option<Success>,
    watermark: i64,
    is_halted: bool,
    /// Room for a row's folder, and for the values that go into its part.
    next_folder: String,
    kept: Vec<Value>,
}

impl FileOutput {
    fn secure(&mut self) -> Result<Vec<Prepared>> {
        let mut parts = Vec::from_iter(self.others.values_mut().chain(&mut self.current));
        self.destination.secure(&mut parts, &self.content)
    }

    /// Makes the row's folder the current one.
    fn turn_to(&mut self, row: &[Value]) -> Result<(), String> {
        self.partitioning.name(row, &self.zone, &mut self.next_folder)?;
        if let Some(success) = &mut self.success {
            success.note_folder(&self.next_folder, row)?;
        }
        if self.next_folder != self.folder {
            std::mem::swap(&mut self.folder, &mut self.next_folder);
            if let Some(part) = self.current.take() {
                self.others.insert(self.next_folder.clone(), part);
            }
            self.current = self.others.remove(&self.folder);
        }
        Ok(())
    }

    fn make_room(&mut self) -> Result<()> {
        if self.others.len() < self.max_open {
            return Ok(());
        }
        let Some((_, part)) = self.others.pop_front() else { return Ok(()) };
        // One that has had no row for a while was only waiting for its time.
        let is_young = part.began.elapsed() < Duration::from_secs(1);
        if is_young && !std::mem::replace(&mut self.has_warned, true) {
            log::warn!(
                "rows go to more than {} folders of {} at a time, so parts are finished early, and \
                 may be small; raise `maxOpenParts`, or partition by less",
                self.max_open,
                self.root
            );
        }
        self.close(part)
    }

    fn begin(&mut self) -> Result<OpenPart> {
        self.make_room()?;
        loop {
            let (Writer { task, process, .. }, begun) = (&self.writer, self.begun);
            let name = format!("{task}{process}-{begun:06}.{}", self.content.extension);
            self.begun += 1;
            if let Some(part) = self.destination.begin(&self.folder, name, self.stage)? {
                return Ok(part);
            }
        }
    }

    /// Adds a record to the current folder.
    #[inline]
    fn append(&mut self, row: &[Value]) -> Result<Result<(), String>> {
        let part = match &mut self.current {
            Some(part) => match self.content.append(row, &mut part.buffer) {
                Ok(()) => part,
                Err(why) => return Ok(Err(why)),
            },
            None => {
                let mut buffer = self.content.preamble.clone();
                if let Err(why) = self.content.append(row, &mut buffer) {
                    return Ok(Err(why));
                }
                let mut part = self.begin()?;
                part.buffer = buffer;
                self.current.insert(part)
            }
        };
        if part.length() >= self.roll_size {
            self.current.take().map_or(Ok(()), |part| self.close(part))?;
        } else if part.buffer.len() >= BUFFER_BYTES {
            part.write_out()?;
        }
        Ok(Ok(()))
    }

    /// Without checkpoints the part is then seen. With them, it waits for the next.
    fn close(&mut self, part: OpenPart) -> Result<()> {
        self.closed.extend(self.destination.close(part, &mut self.content)?);
        Ok(())
    }

    fn close_folder(&mut self, folder: &str) -> Result<()> {
        let part =
            if folder == self.folder { self.current.take() } else { self.others.remove(folder) };
        part.map_or(Ok(()), |part| self.close(part))
    }

    fn close_if(&mut self, is_over: impl Fn(&OpenPart) -> bool) -> Result<()> {
        let parts = self.others.iter().chain(self.current.iter().map(|it| (&self.folder, it)));
        let over: Vec<_> = parts.filter(|(_, it)| is_over(it)).map(|it| it.0.clone()).collect();
        over.iter().try_for_each(|folder| self.close_folder(folder))
    }

    /// Closes the parts of the folders whose time has come, and has `_SUCCESS` follow those.
    fn close_due(&mut self) -> Result<()> {
        let Some(success) = &mut self.success else { return Ok(()) };
        for (folder, earliest) in success.take_due(self.watermark, &*self.destination)? {
            self.close_folder(&folder)?;
            match self.stage {
                Stage::Open => self.destination.announce(&folder, earliest)?,
                Stage::Staged(_) => self.closed.push(Prepared::Complete { folder, earliest }),
            }
        }
        Ok(())
    }

    /// Publishes a complete checkpoint's closed parts, and with `cuts_back` its open ones too. It
    /// goes by the checkpoint alone, since rows have come since that was prepared.
    fn show(&mut self, prepared: &[String], cuts_back: bool) -> Result<Vec<Prepared>> {
        let mut prepared = Vec::from_iter(prepared.iter().map(|text| Prepared::parse(text)));
        if cuts_back {
            self.destination.find_moved(&mut prepared)?;
        }
        disk::publish(&prepared, cuts_back, &mut self.content)?;
        store::publish(&prepared, cuts_back, self.remote.as_ref(), &mut self.content)?;
        for entry in &prepared {
            if let Prepared::Complete { folder, earliest } = entry {
                self.destination.announce(folder, *earliest)?;
            }
        }
        Ok(prepared)
    }
}

impl Sink for FileOutput {
    fn write(&mut self, row: &[Value]) -> Result<Result<(), String>> {
        if let Err(why) = self.turn_to(row) {
            return Ok(Err(why));
        } else if self.partitioning.is_flat() {
            return self.append(row);
        }
        let mut kept = std::mem::take(&mut self.kept);
        kept.extend(self.partitioning.kept(row));
        let written = self.append(&kept);
        kept.clear();
        self.kept = kept;
        written
    }

    fn write_timed(&mut self, row: &[Value], time: i64) -> Result<Result<(), String>> {
        let written = self.write(row)?;
        if let (Ok(()), Some(success)) = (&written, &mut self.success) {
            success.note(&self.folder, time);
        }
        Ok(written)
    }

    fn advance(&mut self, watermark: i64, is_halted: bool) {
        (self.watermark, self.is_halted) = (watermark, is_halted);
    }

    fn flush(&mut self) -> Result<Vec<Reject>> {
        // With checkpoints, nothing counts as delivered before `prepare`.
        if self.stage == Stage::Open {
            self.secure()?;
            if let Some(success) = &mut self.success {
                success.store(&*self.destination)?;
            }
            // A predecessor's part may belong in a folder that is due.
            if !self.destination.has_predecessor() {
                self.close_due()?;
            }
        }
        self.hand_over()
    }

    fn hand_over(&mut self) -> Result<Vec<Reject>> {
        let mut parts = self.others.values_mut().chain(&mut self.current);
        parts.try_for_each(OpenPart::write_out)?;
        if let Some(interval) = self.roll_interval {
            self.close_if(|part| part.began.elapsed() >= interval)?;
        }
        self.destination.adopt(&mut self.content, false).map(|()| Vec::new())
    }

    fn finish(&mut self) -> Result<()> {
        self.destination.adopt(&mut self.content, true)?;
        if self.stage == Stage::Open {
            self.close_if(|_| true)?;
            self.secure()?;
            self.close_due()?;
        }
        Ok(())
    }

    fn prepare(&mut self) -> Result<Vec<String>> {
        // Once the sources have halted, this checkpoint may be the last.
        if !self.rolls || self.is_halted {
            self.close_if(|_| true)?;
        }
        self.close_due()?;
        let open = self.secure()?;
        self.closed.drain(..).chain(open).map(Prepared::into_text).collect()
    }

    fn awaits_checkpoint(&self) -> bool {
        !self.closed.is_empty() || self.success.as_ref().is_some_and(|it| it.is_due(self.watermark))
    }

    fn publish(&mut self, prepared: &[String]) -> Result<()> {
        let prepared = self.show(prepared, false)?;
        self.destination.complete(&prepared)
    }

    /// No part is taken up again, so it does not matter which tasks there now are.
    fn recover(&mut self, prepared: &[String]) -> Result<()> {
        self.show(prepared, true).map(drop)
    }

    /// Only earlier generations are dropped, so a process that has been replaced, and does not
    /// know it yet, cannot harm what its replacement writes.
    fn discard(&mut self, generation: u64) -> Result<()> {
        (self.stage, self.watermark, self.is_halted) = (Stage::Staged(generation), i64::MIN, false);
        self.closed.clear();
        let own = std::mem::take(&mut self.others).into_iter().map(|(_, part)| part);
        self.destination.discard(own.chain(self.current.take()).collect(), generation)?;
        self.success.as_mut().map_or(Ok(()), |success| success.load(&*self.destination))
    }
}
