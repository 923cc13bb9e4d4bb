//! Rows that lie one after another, so that one call and one tight loop can serve many.

use super::Value;

#[derive(Clone, Copy)]
pub struct Block<'a> {
    values: &'a [Value],
    width: usize,
    /// Rows can have no columns, so this does not follow from the other two.
    len: usize,
}

impl<'a> Block<'a> {
    /// The first `len` rows of `values`.
    #[inline]
    pub fn new(values: &'a [Value], width: usize, len: usize) -> Block<'a> {
        Block { values: &values[..width * len], width, len }
    }

    #[inline]
    pub fn of_row(row: &'a [Value]) -> Block<'a> {
        Block { values: row, width: row.len(), len: 1 }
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
        &self.values[index * self.width..][..self.width]
    }

    #[inline]
    pub fn value(self, index: usize, column: usize) -> &'a Value {
        &self.values[index * self.width + column]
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
        let (first, rest) = self.values.split_at(count * self.width);
        (
            Block { values: first, len: count, ..self },
            Block { values: rest, len: self.len - count, ..self },
        )
    }
}
