//! OVER: gives each row the aggregates of the rows that precede it, and its lags.

mod frames;

use anyhow::Result;

use super::window::{NO_TIME, clock_time, usable_time};
use super::{Context, Due, Operator, Time, Unit, Units, Waiting};
use crate::descriptor::{self, Frame, check_event_time};
use crate::state::{Entry, Origin, Slot, Tables};
use crate::value::{Append, Block, Type, Value, Zone};
use frames::Frames;

pub struct Over {
    event_time: Option<usize>,
    frames: Frames,
    /// Rows of one time are in each other's frames. By processing time, each row has a moment of
    /// its own, or results would depend on how rows are batched.
    has_peers: bool,
    /// The time of the latest row.
    time: i64,
    /// The keys of that time's rows that wait for their peers. None is left after a `flush`.
    peers: Vec<Slot>,
    /// Each of those rows, followed by its lags.
    peer_values: Vec<Value>,
    width: usize,
    lags: Vec<Value>,
}

impl Over {
    pub fn new(spec: &descriptor::Over, types: &[Type], zone: &Zone) -> Result<Over> {
        check_event_time(spec.event_time, types)?;
        let is_range = matches!(spec.frame, Frame::Range(_));
        Ok(Over {
            event_time: spec.event_time,
            frames: Frames::new(spec, types, zone)?,
            has_peers: is_range && spec.event_time.is_some() && !spec.aggregates.is_empty(),
            time: i64::MIN,
            peers: Vec::new(),
            peer_values: Vec::new(),
            width: types.len(),
            lags: vec![Value::Null; spec.lags.len()],
        })
    }

    #[inline]
    fn add(&mut self, row: &[Value], cx: &mut Context) -> Result<()> {
        let time = match self.event_time {
            Some(column) => usable_time(&row[column]),
            None => Some(clock_time(cx)),
        };
        let Some(time) = time else { return cx.reject(NO_TIME, row) };
        if std::mem::replace(&mut self.time, time) != time {
            self.flush(cx)?;
            // One watermark can release very many rows, and only by event time are they in order.
            self.frames.pass(if self.event_time.is_some() { time } else { cx.now.processing_time });
        }
        let origin = Origin { event_time: time, ..cx.origin(row, None) };
        let key = self.frames.add(row, origin, &mut self.lags);
        if !self.has_peers {
            return emit(&mut self.frames, key, (row, &self.lags), cx);
        }
        self.peers.push(key);
        self.peer_values.append_all(row);
        self.peer_values.append_all(&self.lags);
        Ok(())
    }
}

#[inline]
fn emit(
    frames: &mut Frames,
    key: Slot,
    (row, lags): (&[Value], &[Value]),
    cx: &mut Context,
) -> Result<()> {
    cx.emit(cx.processing_time, |place| {
        let (own, rest) = place.split_at_mut(row.len());
        own.clone_from_slice(row);
        frames.results(key, rest).clone_from_slice(lags);
    })
}

impl Operator for Over {
    fn process(&mut self, _: usize, rows: Block, cx: &mut Context) -> Result<()> {
        rows.rows().try_for_each(|row| self.add(row, cx))
    }

    /// The Sort before it has by now given all the rows of its latest time.
    #[inline]
    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        let stride = self.width + self.lags.len();
        for (index, key) in self.peers.drain(..).enumerate() {
            let values = self.peer_values[index * stride..][..stride].split_at(self.width);
            emit(&mut self.frames, key, values, cx)?;
        }
        self.peer_values.clear();
        Ok(())
    }

    fn advance(&mut self, cx: &mut Context) -> Result<()> {
        self.flush(cx)?;
        self.frames.pass(self.horizon(cx.now));
        self.frames.expire(cx.now.processing_time);
        Ok(())
    }

    fn waiting(&self) -> Waiting {
        Waiting::of(false, self.event_time.is_some() && self.frames.has_passing_rows())
    }

    fn state_bytes(&self) -> usize {
        self.frames.bytes()
    }

    fn tables(&mut self) -> Tables<'_> {
        self.frames.tables()
    }

    fn restored(&mut self) -> Result<()> {
        self.frames.restored();
        Ok(())
    }

    fn units(&mut self) -> Option<&mut dyn Units> {
        Some(self)
    }
}

impl Units for Over {
    fn unit_of_row(&mut self, _: usize, row: &[Value], _: i64, unit: &mut Unit) {
        self.frames.name(row, unit);
    }

    fn place(&mut self, table: usize, entry: Entry, unit: &mut Unit) -> Result<Due> {
        self.frames.place(table, entry, Waiting::of(false, self.event_time.is_some()), unit)
    }

    fn horizon(&self, now: Time) -> i64 {
        if self.event_time.is_some() { now.watermark } else { now.processing_time }
    }

    fn run_until(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        self.flush(cx)?;
        self.frames.pass(time);
        Ok(())
    }

    fn can_pause_before(&self, row: &[Value]) -> bool {
        let time = self.event_time.and_then(|column| usable_time(&row[column]));
        self.peers.is_empty() || time.is_some_and(|time| time != self.time)
    }
}
