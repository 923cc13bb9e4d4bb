//! SESSION: runs of rows less than a gap apart. A row that is out of order can join two runs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use anyhow::{Result, ensure};

use super::{Bounds, CLOSED, NO_TIME, clock_time, closing_time, read_at, usable_time};
use crate::descriptor::{Window, check_event_time};
use crate::expr::Expr;
use crate::expr::list::ExprList;
use crate::operator::{Context, Due, Time, Unit, Waiting};
use crate::state::{KeyTable, Origin, Slot, put};
use crate::value::{Type, Value, Zone};

/// Keeps what the sessions hold. A session is given as its slot and its members, whose meaning is
/// up to the contents.
pub trait SessionContents: 'static {
    /// The session has this extent, with the row in it.
    fn add(
        &mut self,
        session: (Slot, &mut Vec<Slot>),
        extent: Extent,
        row: &[Value],
        origin: &Origin,
    );

    /// Moves another session's members into this one.
    fn merge(&mut self, session: (Slot, &mut Vec<Slot>), others: Vec<Slot>) -> Result<()>;

    /// Emits a session's results, and frees its members.
    fn close(&mut self, session: Closing, cx: &mut Context) -> Result<()>;

    fn bytes(&self) -> usize;
}

pub struct Closing<'a> {
    pub partition: &'a [Value],
    pub bounds: Bounds,
    pub members: &'a mut [Slot],
    /// That of its results.
    pub processing_time: i64,
}

#[derive(Clone, Copy)]
pub struct SessionRule {
    pub gap: i64,
    /// Rows that are exactly `gap` apart share a session too.
    pub inclusive: bool,
    /// The column that holds it; none to go by processing time.
    pub event_time: Option<usize>,
    /// The column that holds the watermark at which a row was read, if rows may be late.
    pub read_at: Option<usize>,
}

/// The times, `start..end`, at which a session joins others.
///
/// A late row joins only from the watermark at which it was read. The sessions that ended before
/// that may or may not have closed by now, and no result may depend on which.
#[derive(Clone, Copy)]
pub struct Extent {
    pub start: i64,
    pub end: i64,
    /// The time of its earliest row, which is before `start` if that row was late.
    pub first: i64,
}

pub struct Sessions<C> {
    rule: SessionRule,
    /// How long after a row's time its extent ends.
    reach: i64,
    partition_by: ExprList,
    partitions: KeyTable,
    /// For each partition, its last session, where nearly all rows fall.
    latest: Vec<Slot>,
    /// The open sessions, by partition and start.
    open: BTreeMap<(Slot, i64), Slot>,
    sessions: Vec<Session>,
    free: Vec<Slot>,
    /// One for each session that is not free, at or before its end: it is put off only when due.
    timers: BinaryHeap<Reverse<(i64, Slot)>>,
    pub contents: C,
}

#[derive(Default)]
struct Session {
    partition: Slot,
    start: i64,
    end: i64,
    first: i64,
    members: Vec<Slot>,
    /// It is now part of another, and only waits for its timer.
    merged: bool,
}

impl<C: SessionContents> Sessions<C> {
    pub fn new(
        rule: SessionRule,
        partition_by: &[Expr],
        types: &[Type],
        zone: &Zone,
        contents: C,
    ) -> Result<Sessions<C>> {
        Window::Session { gap: rule.gap, inclusive: rule.inclusive }.check()?;
        check_event_time(rule.event_time, types)?;
        check_event_time(rule.read_at, types)?;
        let (latest, open, sessions, free, timers) = Default::default();
        Ok(Sessions {
            rule,
            reach: rule.gap + i64::from(rule.inclusive && rule.event_time.is_some()),
            partition_by: ExprList::new(partition_by, types, zone)?,
            partitions: KeyTable::new(partition_by.len()),
            latest,
            open,
            sessions,
            free,
            timers,
            contents,
        })
    }

    /// The partition's last session that starts before `time`.
    fn before(&self, partition: Slot, time: i64) -> Option<Slot> {
        self.open.range((partition, i64::MIN)..(partition, time)).next_back().map(|(_, slot)| *slot)
    }

    /// The session that holds an extent, made or grown to do so.
    #[inline]
    fn cover(&mut self, (partition, new): (Slot, bool), extent: Extent) -> Result<Slot> {
        let Extent { start, end, first } = extent;
        if !new {
            let slot = self.latest[partition as usize];
            let latest = &mut self.sessions[slot as usize];
            if (latest.start..latest.end).contains(&start) {
                (latest.end, latest.first) = (latest.end.max(end), latest.first.min(first));
                return Ok(slot);
            }
        }
        let slot = self.merge_overlapping(partition, extent)?;
        if new || self.sessions[self.latest[partition as usize] as usize].start < end {
            put(&mut self.latest, partition, slot);
        }
        Ok(slot)
    }

    fn merge_overlapping(&mut self, partition: Slot, extent: Extent) -> Result<Slot> {
        let Extent { start, end, mut first } = extent;
        let mut kept: Option<Slot> = None;
        let mut bounds = (start, end);
        while let Some(slot) = self.before(partition, end)
            && let session = &self.sessions[slot as usize]
            && session.end > start
        {
            self.open.remove(&(partition, session.start));
            bounds = (bounds.0.min(session.start), bounds.1.max(session.end));
            first = first.min(session.first);
            kept = Some(kept.map_or(Ok(slot), |other| self.merge(slot, other))?);
        }
        let slot = kept.unwrap_or_else(|| {
            let slot = self.free.pop().unwrap_or_else(|| {
                self.sessions.push(Session::default());
                self.sessions.len() as Slot - 1
            });
            self.timers.push(Reverse((end, slot)));
            slot
        });
        let session = &mut self.sessions[slot as usize];
        (session.partition, session.start, session.end) = (partition, bounds.0, bounds.1);
        session.first = first;
        self.open.insert((partition, bounds.0), slot);
        Ok(slot)
    }

    /// Moves the smaller session into the larger, and gives that.
    fn merge(&mut self, a: Slot, b: Slot) -> Result<Slot> {
        let size = |slot: Slot| self.sessions[slot as usize].members.len();
        let (larger, smaller) = if size(a) >= size(b) { (a, b) } else { (b, a) };
        let smaller = &mut self.sessions[smaller as usize];
        smaller.merged = true;
        let others = std::mem::take(&mut smaller.members);
        self.contents.merge((larger, &mut self.sessions[larger as usize].members), others)?;
        Ok(larger)
    }

    pub fn close_due(&mut self, cx: &mut Context) -> Result<()> {
        self.close_until(self.passed(cx.now), cx)
    }

    /// The time by which sessions close.
    pub fn passed(&self, now: Time) -> i64 {
        if self.rule.event_time.is_some() { now.watermark } else { now.processing_time }
    }

    /// When a session with this end is due.
    pub fn due(&self, end: i64) -> Due {
        Due::at(end, Waiting::of(self.rule.event_time.is_some(), false))
    }

    /// When a session is due, if this is its last row.
    pub fn due_after(&self, row: &Origin) -> Due {
        self.due(row.event_time.saturating_add(self.reach))
    }

    /// Names a row's partition.
    pub fn name(&mut self, row: &[Value], processing_time: i64, unit: &mut Unit) {
        let time = self.rule.event_time.and_then(|column| row[column].millis());
        let event_time = time.unwrap_or(processing_time);
        let origin = Origin { processing_time, event_time, ..Origin::default() };
        unit.push(self.partition_by.eval(row, &origin.context()));
    }

    /// Closes sessions in order of their ends, and then of their partitions' keys.
    pub fn close_until(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        let mut due = Vec::new();
        while let Some(&Reverse((instant, slot))) = self.timers.peek()
            && instant <= time
        {
            self.timers.pop();
            match &mut self.sessions[slot as usize] {
                session if session.merged => {
                    session.merged = false;
                    self.free.push(slot);
                }
                session if session.end > time => self.timers.push(Reverse((session.end, slot))),
                session => due.push((session.end, session.partition, slot)),
            }
        }
        let keys = &self.partitions;
        due.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| keys.key(a.1).cmp(keys.key(b.1))));
        for (end, partition, slot) in due {
            let Session { start, first, members, .. } = &mut self.sessions[slot as usize];
            let key = self.partitions.key(partition);
            let bounds = Bounds::new(*first, end - (self.reach - self.rule.gap));
            let processing_time = closing_time(end, self.rule.event_time.is_none(), cx);
            self.contents
                .close(Closing { partition: key, bounds, members, processing_time }, cx)?;
            members.clear();
            members.shrink_to(4);
            self.open.remove(&(partition, *start));
            self.free.push(slot);
            if self.latest[partition as usize] == slot {
                self.partitions.remove(partition);
            }
        }
        Ok(())
    }

    #[inline]
    pub fn add(&mut self, row: &[Value], cx: &mut Context) -> Result<()> {
        let (time, watermark) = match self.rule.event_time {
            Some(column) => (usable_time(&row[column]), cx.now.watermark),
            None => (Some(clock_time(cx)), i64::MIN),
        };
        let Some(time) = time else { return cx.reject(NO_TIME, row) };
        let read_at = read_at(row, self.rule.read_at);
        let start = read_at.map_or(time, |read_at| time.max(read_at).max(watermark));
        if start >= time + self.rule.gap {
            return cx.reject(CLOSED, row);
        }
        let origin = Origin { event_time: time, ..cx.origin(row, None) };
        let key = self.partition_by.eval(row, &origin.context());
        let (partition, new) = self.partitions.intern(key);
        // Behind the watermark, only a time inside an open session is sure to touch no closed one.
        if start < watermark && self.before(partition, start + 1).is_none() {
            if new {
                self.partitions.remove(partition);
            }
            return cx.reject(CLOSED, row);
        }
        let extent = Extent { start, end: time + self.reach, first: time };
        let slot = self.cover((partition, new), extent)?;
        let Session { start, end, first, ref mut members, .. } = self.sessions[slot as usize];
        self.contents.add((slot, members), Extent { start, end, first }, row, &origin);
        Ok(())
    }

    pub fn waiting(&self) -> Waiting {
        Waiting::of(self.rule.event_time.is_some() && !self.open.is_empty(), false)
    }

    pub fn bytes(&self) -> usize {
        let sessions = self.timers.len() * (size_of::<Session>() + 64);
        self.partitions.bytes() + sessions + self.contents.bytes()
    }

    pub fn partition_of(&self, session: Slot) -> &[Value] {
        self.partitions.key(self.sessions[session as usize].partition)
    }

    pub fn extent_of(&self, session: Slot) -> Extent {
        let Session { start, end, first, .. } = self.sessions[session as usize];
        Extent { start, end, first }
    }

    /// Opens a restored session, or finds it, and gives its slot.
    pub fn reopen(&mut self, partition: &[Value], extent: Extent) -> Result<Slot> {
        ensure!(extent.start < extent.end, "a saved session ends before it starts");
        self.partitions.check(partition)?;
        let partition = self.partitions.intern(partition);
        self.cover(partition, extent)
    }

    /// As `reopen`, for the session of a restored row.
    pub fn reopen_for(&mut self, row: &[Value], origin: &Origin) -> Result<Slot> {
        let (partition, first) =
            (self.partition_by.eval(row, &origin.context()).to_vec(), origin.event_time);
        let start = read_at(row, self.rule.read_at).map_or(first, |read_at| read_at.max(first));
        self.reopen(&partition, Extent { start, end: first.saturating_add(self.reach), first })
    }

    pub fn add_member(&mut self, session: Slot, member: Slot) {
        self.sessions[session as usize].members.push(member);
    }
}
