//! The `path.COLUMN` properties, arranged so that one walk of a record serves all columns.

use crate::format::names::Names;
use crate::format::position_by_name;
use crate::format::unfilled::{LONGEST_KEY, MOST_KEYS};
use crate::properties::Values;
use crate::value::Column;
use crate::value::json::path::{MAX_STEPS, Step, Strictness, parse};
use crate::value::json::scanner::{Fault, Scanner, Span, unquote};

/// What is wanted from a value and from those within it.
#[derive(Default)]
pub struct Node {
    /// Where the walk notes this value's span.
    slot: usize,
    /// The columns that are this value.
    columns: Vec<usize>,
    keys: Vec<(String, Node)>,
    /// The places in `keys`.
    names: Names,
    indexes: Vec<(usize, Node)>,
    each: Option<Box<Node>>,
}

/// The value at the top of a record, or each element of the array that `[*]` spreads.
#[derive(Default)]
pub struct Level {
    pub root: Node,
    /// Each column that this level fills, and the slot of its value.
    pub columns: Vec<(usize, usize)>,
    /// The slot of the array whose elements are the next level.
    pub array: Option<usize>,
    pub slots: Span,
}

/// The error is the key of the property at fault, and why.
pub fn levels(values: &Values, columns: &[Column]) -> Result<Vec<Level>, (String, String)> {
    let mut paths: Vec<_> =
        columns.iter().map(|column| vec![Step::Key(column.name.clone())]).collect();
    for (name, path) in values.family("path.") {
        let fault = |why: &str| (format!("path.{name}"), format!("`path.{name}` {why}"));
        let column = position_by_name(columns.iter().map(|column| column.name.as_str()), name);
        paths[column.ok_or_else(|| fault("names no column of this stream"))?] =
            parse(path, Strictness::Loose).filter(|steps| steps.len() <= MAX_STEPS).ok_or_else(
                || fault("must be a path of up to 64 steps, such as a.b[0] or readings[*].x"),
            )?;
    }
    let mut root = Node::default();
    for (column, path) in paths.into_iter().enumerate() {
        path.into_iter().fold(&mut root, Node::child).columns.push(column);
    }
    let (mut levels, mut next, mut slots) = (Vec::new(), vec![root], 0);
    while let Some(mut root) = next.pop() {
        let mut level = Level { slots: slots..slots, ..Level::default() };
        root.number(&mut level, &mut next);
        if next.len() > 1 {
            return Err((String::new(), "paths spread two different arrays with [*], but a stream can have a row for each element of only one".into()));
        }
        slots = level.slots.end;
        levels.push(Level { root, ..level });
    }
    Ok(levels)
}

/// Each column's path, as it is written.
pub fn texts(values: &Values, columns: &[Column]) -> Vec<String> {
    let mut texts: Vec<_> = columns.iter().map(|column| column.name.clone()).collect();
    for (name, path) in values.family("path.") {
        if let Some(column) = position_by_name(columns.iter().map(|it| it.name.as_str()), name) {
            texts[column] = path.trim().trim_start_matches("$.").into();
        }
    }
    texts
}

/// The paths of a record's keys, from the top down, with the first element for each array.
pub fn all_in(record: &str) -> Vec<String> {
    const DEEPEST: usize = 5;
    let (mut paths, mut level) = (Vec::new(), vec![(String::new(), 0)]);
    for _ in 0..DEEPEST {
        for (path, start) in std::mem::take(&mut level) {
            let mut scanner = Scanner::new(record.as_bytes(), start);
            if record[start..].starts_with('[') {
                let mut first = None;
                _ = scanner.array(|element| _ = first.get_or_insert(element.start));
                level.extend(first.map(|start| (format!("{path}[*]"), start)));
                continue;
            }
            _ = scanner.object(|scanner| {
                let (key, value) = (unquote(&record[scanner.key()?]), scanner.value()?);
                if paths.len() < MOST_KEYS && path.len() + key.len() <= LONGEST_KEY {
                    let path = match () {
                        _ if key.contains(['.', '[']) => format!("{path}['{key}']"),
                        _ if path.is_empty() => key.into(),
                        _ => format!("{path}.{key}"),
                    };
                    paths.push(path.clone());
                    level.push((path, value.start));
                }
                Ok(())
            });
        }
    }
    paths
}

/// A value that the walk has found.
#[derive(Clone, Default)]
pub struct Found {
    /// Empty if the value is missing.
    pub span: Span,
    /// Its key had the very letter case that was asked for.
    exact: bool,
}

impl Node {
    fn child(&mut self, step: Step) -> &mut Node {
        match step {
            Step::Key(key) => {
                let known =
                    self.names.like(&key).iter().copied().find(|at| self.keys[*at].0 == key);
                let at = known.unwrap_or_else(|| {
                    self.names.add(&key, self.keys.len());
                    self.keys.push((key, Node::default()));
                    self.keys.len() - 1
                });
                &mut self.keys[at].1
            }
            Step::Index(index) => match self.indexes.iter().position(|child| child.0 == index) {
                Some(at) => &mut self.indexes[at].1,
                None => &mut self.indexes.push_mut((index, Node::default())).1,
            },
            Step::Each => self.each.get_or_insert_default(),
        }
    }

    /// Gives out slots, and moves what lies under `[*]` to `next`.
    fn number(&mut self, level: &mut Level, next: &mut Vec<Node>) {
        self.slot = level.slots.end;
        level.slots.end += 1;
        level.columns.extend(self.columns.iter().map(|column| (*column, self.slot)));
        if let Some(each) = self.each.take() {
            level.array = Some(self.slot);
            next.push(*each);
        }
        self.keys.iter_mut().for_each(|child| child.1.number(level, next));
        self.indexes.iter_mut().for_each(|child| child.1.number(level, next));
    }

    pub fn wants_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    /// Whether all paths are of keys alone, and none is another or the start of one.
    pub fn is_simple(&self) -> bool {
        let is_end = self.columns.len() == 1 && self.keys.is_empty();
        let goes_on = self.columns.is_empty() && self.keys.iter().all(|it| it.1.is_simple());
        self.indexes.is_empty() && (is_end || goes_on)
    }

    pub fn column(&self) -> Option<usize> {
        self.columns.first().copied()
    }

    /// The child with that very key, or else those with it in another letter case.
    pub fn children_for(&self, key: &str) -> Vec<&Node> {
        let alike = self.names.like(key).iter().map(|at| &self.keys[*at]);
        match alike.clone().find(|child| child.0 == key) {
            Some(child) => vec![&child.1],
            None => alike.map(|child| &child.1).collect(),
        }
    }

    /// Passes over the value at `start`, noting the wanted values in it. Gives the scanner, which
    /// stands after the value.
    pub fn walk<'a>(
        &self,
        text: &'a str,
        start: usize,
        found: &mut [Found],
    ) -> Result<Scanner<'a>, String> {
        let mut scanner = Scanner::new(text.as_bytes(), start);
        let walked = match scanner.peek() {
            Some(b'{') if self.wants_keys() => self.walk_object(text, &mut scanner, found),
            Some(b'[') if !self.indexes.is_empty() => self.walk_array(&mut scanner, found),
            _ => scanner.value().map(drop),
        };
        walked.map_err(|fault| scanner.explain(fault))?;
        found[self.slot].span = start..scanner.offset();
        let children =
            self.keys.iter().map(|child| &child.1).chain(self.indexes.iter().map(|child| &child.1));
        for child in children.filter(|child| child.wants_keys() || !child.indexes.is_empty()) {
            if !found[child.slot].span.is_empty() {
                child.walk(text, found[child.slot].span.start, found)?;
            }
        }
        Ok(scanner)
    }

    fn walk_array(&self, scanner: &mut Scanner, found: &mut [Found]) -> Result<(), Fault> {
        let mut index = 0;
        scanner.array(|span| {
            if let Some((_, child)) = self.indexes.iter().find(|child| child.0 == index) {
                found[child.slot].span = span;
            }
            index += 1;
        })
    }

    #[inline]
    fn walk_object(
        &self,
        text: &str,
        scanner: &mut Scanner,
        found: &mut [Found],
    ) -> Result<(), Fault> {
        // Keys mostly come in the columns' order, so the one after the last match is tried first.
        let mut expected = 0;
        scanner.object(|scanner| {
            let (key, span) = (scanner.key()?, scanner.value()?);
            let key = unquote(&text[key]);
            let is_it = |index: &usize| self.keys.get(*index).is_some_and(|child| child.0 == key);
            let alike = if is_it(&expected) { &[expected] } else { self.names.like(&key) };
            if let Some(index) = alike.iter().copied().find(is_it) {
                found[self.keys[index].1.slot] = Found { span, exact: true };
                expected = index + 1;
            } else {
                for slot in alike.iter().map(|index| self.keys[*index].1.slot) {
                    if !found[slot].exact {
                        found[slot].span = span.clone();
                    }
                }
            }
            Ok(())
        })
    }
}
