//! Rows that lie one after another, so that one call and one tight loop can serve many.

use std::ops::Range;

use super::Value;

#[derive(Clone, Copy)]
pub struct Block<'a> {
    values: &'a [Value],
    width: usize,
    /// From the start of one row to that of the next.
    stride: usize,
    len: usize,
}

impl<'a> Block<'a> {
    /// The first `len` rows of `values`.
    #[inline]
    pub fn new(values: &'a [Value], width: usize, len: usize) -> Block<'a> {
        Block { values: &values[..width * len], width, stride: width, len }
    }

    #[inline]
    pub fn of_row(row: &'a [Value]) -> Block<'a> {
        Block { values: row, width: row.len(), stride: row.len(), len: 1 }
    }

    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn row(self, index: usize) -> &'a [Value] {
        &self.values[index * self.stride..][..self.width]
    }

    #[inline]
    pub fn value(self, index: usize, column: usize) -> &'a Value {
        &self.values[index * self.stride + column]
    }

    #[inline]
    pub fn rows(self) -> impl Iterator<Item = &'a [Value]> {
        (0..self.len).map(move |index| self.row(index))
    }

    #[inline]
    pub fn column(self, column: usize) -> impl Iterator<Item = &'a Value> {
        (0..self.len).map(move |index| self.value(index, column))
    }

    /// The first `count` rows, and the rest.
    #[inline]
    pub fn split_at(self, count: usize) -> (Block<'a>, Block<'a>) {
        let rest = self.values.get(count * self.stride..).unwrap_or_default();
        (Block { len: count, ..self }, Block { values: rest, len: self.len - count, ..self })
    }

    /// The same rows, with only these columns.
    #[inline]
    pub fn columns(self, run: Range<usize>) -> Block<'a> {
        Block { values: self.values.get(run.start..).unwrap_or_default(), width: run.len(), ..self }
    }
}

/// Room for a block, whose values are written over those of the one before.
pub struct RowBuffer {
    values: Vec<Value>,
    width: usize,
    len: usize,
    capacity: usize,
}

impl RowBuffer {
    pub const MOST_ROWS: usize = 64;

    pub fn new(width: usize) -> RowBuffer {
        // Enough rows to share a call's cost, and few enough values to stay in the nearest cache.
        let capacity = (512 / width.max(1)).clamp(1, RowBuffer::MOST_ROWS);
        RowBuffer { values: Vec::new(), width, len: 0, capacity }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.len >= self.capacity
    }

    /// Adds a row, for the caller to overwrite.
    #[inline(always)]
    pub fn next_row(&mut self) -> &mut [Value] {
        let start = self.len * self.width;
        if self.values.len() < start + self.width {
            self.values.resize(start + self.width, Value::Null);
        }
        self.len += 1;
        &mut self.values[start..][..self.width]
    }

    /// The rows so far. The next will be the first again.
    #[inline]
    pub fn take(&mut self) -> Block<'_> {
        Block::new(&self.values, self.width, std::mem::take(&mut self.len))
    }
}
