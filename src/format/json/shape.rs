//! A record's shape: all of its text but the values, and where each of those goes.

use std::ops::Range;

use foldhash::HashSet;

use super::path::Node;
use crate::format::field::{Fields, Shortcut};
use crate::value::json::scanner::{Fault, Scanner, unquote};
use crate::value::{Column, Needed, Type, field_index};

/// A place for one value: a column, or a field of a ROW.
pub struct Cell {
    pub column: Column,
    pub needed: Needed,
    pub shortcut: Shortcut,
    /// It is a TIMESTAMP in the standard text.
    pub is_time: bool,
    /// The cells of its fields, if it is a ROW that is read field by field.
    fields: Option<Range<usize>>,
}

/// The stream's columns, and then their fields.
pub fn cells(of: &Fields) -> Vec<Cell> {
    let cell = |column: &Column, needed: &Needed| Cell {
        shortcut: Shortcut::choose(&of.dialect, column, needed.any()),
        is_time: of.dialect.reads_standard_time(column.ty),
        column: column.clone(),
        needed: needed.clone(),
        fields: None,
    };
    let columns = of.columns.iter().enumerate();
    let mut cells = Vec::from_iter(columns.map(|(index, it)| cell(it, of.needed(index))));
    let mut at = 0;
    while let Some(Cell { column, needed, .. }) = cells.get(at) {
        // The census of fields must see every value that has ROWs in an array or a map.
        let is_plain = !lists_rows(column.ty, false) && !of.dialect.has_object_for_null();
        if matches!(column.ty, Type::Row(_)) && is_plain {
            let parts = column.ty.parts().iter().enumerate();
            let fields = Vec::from_iter(parts.map(|(index, it)| cell(it, needed.part(index))));
            cells[at].fields = Some(cells.len()..cells.len() + fields.len());
            cells.extend(fields);
        }
        at += 1;
    }
    cells
}

fn lists_rows(ty: Type, is_listed: bool) -> bool {
    let is_row = matches!(ty, Type::Row(_));
    is_row && is_listed || ty.parts().iter().any(|it| lists_rows(it.ty, is_listed || !is_row))
}

/// What completes a row, once its record's values are in their cells.
#[derive(Default)]
pub struct Ending {
    /// The cells that the record has no value for.
    pub nulls: Vec<usize>,
    /// Each ROW's cell and those of its fields, from the inside out.
    pub rows: Vec<(usize, Range<usize>)>,
}

pub struct Shape<'a> {
    /// The text before each value, and the value's cell, if it has one.
    pub values: Vec<(&'a str, Option<usize>)>,
    /// The text after the last value.
    pub tail: &'a str,
    pub ending: Ending,
}

impl<'a> Shape<'a> {
    /// None if the record has a key twice, or a key that fills several columns.
    pub fn of(record: &'a str, root: &Node, cells: &[Cell], width: usize) -> Option<Shape<'a>> {
        let shape = Shape { values: Vec::new(), tail: record, ending: Ending::default() };
        let (filled, entered) = (vec![false; cells.len()], HashSet::default());
        let mut walk = Walk { record, cells, filled, entered, shape };
        walk.object(&mut Scanner::new(record.as_bytes(), 0), root).ok()?;
        walk.note_nulls(0..width);
        Some(walk.shape)
    }
}

struct Walk<'a, 'b> {
    record: &'a str,
    cells: &'b [Cell],
    filled: Vec<bool>,
    /// The steps of paths that have been taken.
    entered: HashSet<*const Node>,
    /// So far. Its tail is all after the last value.
    shape: Shape<'a>,
}

impl Walk<'_, '_> {
    /// Stops the walk at what only the general way can read.
    const UNUSUAL: Result<(), Fault> = Err(Fault::Syntax);

    fn object(&mut self, at: &mut Scanner, node: &Node) -> Result<(), Fault> {
        at.object(|at| match node.children_for(&unquote(&self.record[at.key()?]))[..] {
            [] => self.value(at, None),
            [child] if !self.entered.insert(child) => Self::UNUSUAL,
            [child] => match child.column() {
                Some(column) => self.cell(at, column),
                None if at.peek() == Some(b'n') => at.value().map(drop),
                None => self.object(at, child),
            },
            _ => Self::UNUSUAL,
        })
    }

    fn cell(&mut self, at: &mut Scanner, index: usize) -> Result<(), Fault> {
        let cell = &self.cells[index];
        if std::mem::replace(&mut self.filled[index], true) {
            return Self::UNUSUAL;
        }
        let Some(fields) = cell.fields.clone() else { return self.value(at, Some(index)) };
        let is_null = at.peek() == Some(b'n');
        if is_null {
            at.value()?;
        } else {
            at.object(|at| {
                match field_index(cell.column.ty.parts(), &unquote(&self.record[at.key()?])) {
                    Some(field) => self.cell(at, fields.start + field),
                    None => self.value(at, None),
                }
            })?;
        }
        if is_null || !cell.needed.any() {
            self.shape.ending.nulls.push(index);
        } else {
            self.note_nulls(fields.clone());
            self.shape.ending.rows.push((index, fields));
        }
        Ok(())
    }

    fn value(&mut self, at: &mut Scanner, cell: Option<usize>) -> Result<(), Fault> {
        let (span, from) = (at.value()?, self.record.len() - self.shape.tail.len());
        self.shape.values.push((&self.record[from..span.start], cell));
        self.shape.tail = &self.record[span.end..];
        Ok(())
    }

    fn note_nulls(&mut self, among: Range<usize>) {
        self.shape.ending.nulls.extend(among.filter(|cell| !self.filled[*cell]));
    }
}
