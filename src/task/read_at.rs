//! Appends to a source's rows the watermark at which each was read, by which it may prove late.

use crate::descriptor::{Component, ComponentKind, Watermark};
use crate::value::{Block, Value};

pub struct ReadAt {
    watermark: Watermark,
    /// The columns that are copied. Nothing reads the others, which stay NULL.
    needed: Vec<usize>,
    /// With the new column.
    width: usize,
    values: Vec<Value>,
    /// The rows move no watermark for now.
    pub is_held: bool,
}

impl ReadAt {
    /// None if the source's rows have no such column.
    pub fn of(source: &Component) -> Option<ReadAt> {
        let ComponentKind::Source { spec, computed, watermark, .. } = &source.kind else {
            return None;
        };
        let (watermark, own) = (watermark.filter(|it| it.read_at)?, spec.columns.len());
        let is_needed = |column: &usize| spec.needed.get(*column).is_none_or(|it| it.any());
        let needed = (0..own + computed.len()).filter(is_needed).collect();
        let width = own + computed.len() + 1;
        Some(ReadAt { watermark, needed, width, values: Vec::new(), is_held: false })
    }

    /// `watermark` is their partition's before the first of the rows.
    pub fn add_to(&mut self, rows: Block, mut watermark: i64) -> Block<'_> {
        if self.values.len() < rows.len() * self.width {
            self.values.resize(rows.len() * self.width, Value::Null);
        }
        let Watermark { column, delay, .. } = self.watermark;
        for (row, place) in rows.rows().zip(self.values.chunks_exact_mut(self.width)) {
            self.needed.iter().for_each(|&column| place[column].clone_from(&row[column]));
            match watermark {
                i64::MIN => place[self.width - 1].set(Value::Null),
                _ => place[self.width - 1].set_long(watermark),
            }
            if let Some(time) = row[column].millis().filter(|_| !self.is_held) {
                watermark = watermark.max(time.saturating_sub(delay));
            }
        }
        Block::new(&self.values, self.width, rows.len())
    }
}
