//! A query on one stream whose rows never leave, so that none is held.

use anyhow::Result;

use super::Evaluator;
use super::select::Select;
use crate::descriptor::CqlSelect;
use crate::operator::{Context, Lookup};
use crate::state::Tables;
use crate::value::{Value, Zone};

pub struct Plain {
    select: Select,
    event_time: Option<usize>,
    exclude_now: bool,
}

impl Plain {
    pub fn new(query: &CqlSelect, zone: &Zone, lookup: Option<Box<dyn Lookup>>) -> Result<Plain> {
        let input = &query.inputs[0];
        let select = Select::new(query, zone, lookup)?;
        Ok(Plain { select, event_time: input.event_time, exclude_now: input.exclude_now })
    }
}

impl Evaluator for Plain {
    const SPILLS: bool = true;

    fn row(&mut self, _: &[usize], row: &[Value], cx: &mut Context) -> Result<()> {
        let origin = cx.origin(row, self.event_time);
        self.select.begin(&origin.context(), self.exclude_now);
        self.select.add(row, &origin, cx)?;
        self.select.finish(cx)
    }

    fn bytes(&self) -> usize {
        self.select.bytes()
    }

    fn tables(&mut self) -> Tables<'_> {
        self.select.tables()
    }

    fn dropped_all(&self) -> Option<&'static str> {
        self.select.dropped_all()
    }
}
