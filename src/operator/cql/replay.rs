//! Windows that must hold their rows, because they join or emit them, and run the query on closing.

use anyhow::Result;

use super::Evaluator;
use super::contents::Contents;
use super::window::Previous;
use crate::descriptor::CqlSelect;
use crate::operator::window::{
    Bounds, Closing, Extent, SessionContents, Sessions, Slices, WindowAssigner, read_at,
};
use crate::operator::{Context, Due, Lookup, Time, Waiting};
use crate::state::{Entry, Origin, Slot, Tables};
use crate::value::{Value, Zone};

/// Holds rows, and makes an update of some of them alone.
pub struct Replay {
    contents: Contents,
    previous: Option<Previous>,
}

impl Replay {
    pub fn new(query: &CqlSelect, zone: &Zone, lookup: Option<Box<dyn Lookup>>) -> Result<Replay> {
        let contents = Contents::new(query, zone, lookup)?;
        Ok(Replay { contents, previous: Previous::new(query, zone)? })
    }

    /// Makes an update of the rows that the changes give as entering, in any order.
    fn run(&mut self, window: Bounds, cx: &mut Context) -> Result<()> {
        let Contents { rows, changes, .. } = &mut self.contents;
        for (rows, change) in rows.iter_mut().zip(changes) {
            rows.sort_by_rank(&mut change.entering);
            self.previous.iter().for_each(|previous| previous.fill_batch(&change.entering, rows));
        }
        self.contents.update(&window.context(cx.now.processing_time), i64::MIN, false, cx)?;
        self.contents.changes.iter_mut().for_each(|change| change.clear());
        self.contents.clear_join();
        Ok(())
    }
}

/// A session's members are its rows.
impl SessionContents for Replay {
    fn add(
        &mut self,
        (_, members): (Slot, &mut Vec<Slot>),
        _: Extent,
        row: &[Value],
        origin: &Origin,
    ) {
        members.push(self.contents.rows[0].insert(row, *origin));
    }

    fn merge(&mut self, (_, members): (Slot, &mut Vec<Slot>), others: Vec<Slot>) -> Result<()> {
        members.extend(others);
        Ok(())
    }

    fn close(&mut self, Closing { bounds, members, .. }: Closing, cx: &mut Context) -> Result<()> {
        self.contents.changes[0].entering.extend_from_slice(members);
        self.run(bounds, cx)?;
        members.iter().for_each(|slot| self.contents.rows[0].remove(*slot));
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.contents.bytes()
    }
}

impl Evaluator for Sessions<Replay> {
    const SPILLS: bool = true;

    fn row(&mut self, _: &[usize], row: &[Value], cx: &mut Context) -> Result<()> {
        self.add(row, cx)
    }

    fn due(&self, _: usize, entry: Entry) -> Result<Due> {
        Ok(self.due_after(&Origin::of(entry)?.0))
    }

    fn horizon(&self, now: Time) -> i64 {
        self.passed(now)
    }

    fn run_until(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        self.close_until(time, cx)
    }

    fn waiting(&self) -> Waiting {
        Sessions::waiting(self)
    }

    fn bytes(&self) -> usize {
        Sessions::bytes(self)
    }

    fn tables(&mut self) -> Tables<'_> {
        self.contents.contents.tables()
    }

    fn restored(&mut self) -> Result<()> {
        for slot in self.contents.contents.rows[0].take_restored() {
            let rows = &self.contents.contents.rows[0];
            let (row, origin) = (rows.get(slot).to_vec(), *rows.origin(slot));
            let session = self.reopen_for(&row, &origin)?;
            self.add_member(session, slot);
        }
        Ok(())
    }

    fn dropped_all(&self) -> Option<&'static str> {
        self.contents.contents.select.dropped_all()
    }
}

/// TUMBLE and HOP, on one input or on all inputs of a join.
pub struct ReplayedHops {
    /// Each slice's rows, by input and slot. A row's tag is the first of its windows that is open.
    slices: Slices<Vec<(u32, Slot)>>,
    /// Each input's event time column, and any that has the watermark at which a row was read.
    times: Vec<(usize, Option<usize>)>,
    replay: Replay,
}

impl ReplayedHops {
    pub fn new(
        query: &CqlSelect,
        zone: &Zone,
        lookup: Option<Box<dyn Lookup>>,
    ) -> Result<ReplayedHops> {
        Ok(ReplayedHops {
            slices: Slices::new(WindowAssigner::new(&query.inputs[0].window, zone)?),
            times: query
                .inputs
                .iter()
                .filter_map(|it| Some((it.event_time?, it.read_at)))
                .collect(),
            replay: Replay::new(query, zone, lookup)?,
        })
    }

    fn close_until(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        while let Some(window) = self.slices.next_due(time) {
            while self.slices.admit(window).is_some() {}
            for &(input, slot) in self.slices.current.values().flatten() {
                self.replay.contents.changes[input as usize].entering.push(slot);
                self.replay.contents.rows[input as usize].raise_tag(slot, window + 1);
            }
            self.replay.run(self.slices.assigner.bounds(window), cx)?;
            for (input, slot) in std::iter::from_fn(|| self.slices.retire(window)).flatten() {
                self.replay.contents.rows[input as usize].remove(slot);
            }
        }
        Ok(())
    }
}

impl Evaluator for ReplayedHops {
    const SPILLS: bool = true;
    const ONLY_HOLDS: bool = true;

    fn row(&mut self, inputs: &[usize], row: &[Value], cx: &mut Context) -> Result<()> {
        // Several inputs are one stream, with one event time.
        let (column, watermark) = self.times[inputs[0]];
        let windows =
            match self.slices.assign(&row[column], cx.now.watermark, read_at(row, watermark)) {
                Ok(Some(windows)) => windows,
                Ok(None) => return Ok(()),
                Err(reason) => return cx.reject(reason, row),
            };
        let held = self.slices.waiting.entry(windows).or_default();
        for &input in inputs {
            let rows = &mut self.replay.contents.rows[input];
            let slot = rows.insert(row, cx.origin(row, Some(column)));
            rows.set_tag(slot, windows.0);
            held.push((input as u32, slot));
        }
        Ok(())
    }

    fn due(&self, _: usize, entry: Entry) -> Result<Due> {
        Ok(Due::at(self.slices.assigner.end(Origin::of(entry)?.1), Waiting::ToEmit))
    }

    fn horizon(&self, now: Time) -> i64 {
        now.watermark
    }

    fn run_until(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        self.close_until(time, cx)
    }

    fn waiting(&self) -> Waiting {
        Waiting::of(!self.slices.is_empty(), false)
    }

    fn bytes(&self) -> usize {
        self.replay.contents.bytes()
    }

    fn tables(&mut self) -> Tables<'_> {
        self.replay.contents.tables()
    }

    fn restored(&mut self) -> Result<()> {
        let (tables, mut held) = (&mut self.replay.contents.rows, Vec::new());
        for (input, rows) in (0u32..).zip(&mut *tables) {
            held.extend(rows.take_restored().into_iter().map(|slot| (input, slot)));
        }
        let first = held.iter().map(|(input, slot)| tables[*input as usize].tag(*slot)).min();
        held.extend(self.slices.go_back_to(first.unwrap_or(i64::MAX)).flatten());
        for (input, slot) in held {
            let rows = &tables[input as usize];
            let windows = self.slices.reassign(rows.origin(slot).event_time, rows.tag(slot));
            self.slices.waiting.entry(windows).or_default().push((input, slot));
        }
        Ok(())
    }

    fn dropped_all(&self) -> Option<&'static str> {
        self.replay.contents.select.dropped_all()
    }
}
