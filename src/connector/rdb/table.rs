//! RDBOutput's table: whether the stream fits it, and one transaction's worth of rows.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use hashbrown::HashSet;

use super::database::{ColumnKind, Database, Failure, UniqueIndex, Write};
use super::nested::flatten;
use super::sql::{self, TableName};
use super::url::Product;
use crate::connector::Reject;
use crate::descriptor::types_of;
use crate::format::position_by_name;
use crate::value::{Column, Row, RowKind, Type, Value, Zone};

pub struct Table {
    product: Product,
    /// As the script has it.
    pub written: String,
    pub name: TableName,
    stream_columns: Vec<String>,
    types: Vec<Type>,
    key: Vec<usize>,
    /// The rows end in their kind, which is none of `stream_columns`.
    pub updates: bool,
    zone: Zone,
    /// The TIME columns that have a fraction, which a TIME's usual text would lose.
    fine_times: Vec<(usize, Column)>,
    target: RefCell<Target>,
    has_warned: Cell<bool>,
}

type Change<'a> = (RowKind, Cow<'a, [Value]>);

/// What the last check found for the stream's columns.
#[derive(Default)]
struct Target {
    /// As the table spells them.
    columns: Vec<String>,
    kinds: Vec<ColumnKind>,
    rolls_back: bool,
}

impl Table {
    pub fn new(
        product: Product,
        written: &str,
        columns: &[Column],
        key: Vec<usize>,
        zone: &Zone,
    ) -> Table {
        let updates = RowKind::ends(columns);
        let columns = RowKind::strip(columns, updates);
        let is_fine = |(_, it): &(usize, Column)| it.ty == Type::Time && it.fraction_digits() > 0;
        Table {
            product,
            fine_times: columns.iter().cloned().enumerate().filter(is_fine).collect(),
            written: written.into(),
            name: TableName::new(product, written),
            stream_columns: columns.iter().map(|column| column.name.clone()).collect(),
            types: types_of(columns),
            key,
            updates,
            zone: zone.clone(),
            target: RefCell::default(),
            has_warned: Cell::new(false),
        }
    }

    pub fn check(&self, database: &mut dyn Database) -> Result<(), Failure> {
        let layout = database.layout(&self.name)?;
        let names = layout.columns.iter().map(|(name, _)| name.as_str());
        let mut target = Target { rolls_back: layout.rolls_back, ..Target::default() };
        for column in &self.stream_columns {
            let Some(found) = position_by_name(names.clone(), column) else {
                let (table, actual) = (&self.written, Vec::from_iter(names).join(", "));
                let message = format!("table `{table}` has no column `{column}`; it has {actual}");
                return Err(Failure::Fatal(message));
            };
            target.columns.push(layout.columns[found].0.clone());
            target.kinds.push(layout.columns[found].1);
        }
        if let Some(indexes) = layout.unique_indexes.filter(|_| !self.key.is_empty()) {
            self.check_key(&target.columns, &indexes)?;
        }
        self.target.replace(target);
        Ok(())
    }

    /// Without an index on the key, an upsert would add row after row. With another index, it
    /// changes rows of other keys.
    fn check_key(&self, columns: &[String], indexes: &[UniqueIndex]) -> Result<(), Failure> {
        let (table, key) = (&self.written, Vec::from_iter(self.key.iter().map(|&i| &*columns[i])));
        let covers_key = |index: &UniqueIndex| {
            key.iter().all(|column| index.columns.iter().any(|indexed| indexed == column))
        };
        if !indexes.iter().any(|index| index.columns.len() == key.len() && covers_key(index)) {
            return Err(Failure::Fatal(format!(
                "table `{table}` has no primary key or unique index on ({}), which `key` needs",
                key.join(", ")
            )));
        }
        let is_written = |index: &UniqueIndex| index.columns.iter().any(|it| columns.contains(it));
        let mut rivals = indexes.iter().filter(|index| index.is_prefix || !covers_key(index));
        if let Some(rival) = rivals.find(|index| is_written(index))
            && !self.has_warned.replace(true)
        {
            let part = if rival.is_prefix { "the start of " } else { "" };
            log::warn!(
                "table `{table}` has a unique index on {part}({}), so a row that is equal there \
                 overwrites a row with another key",
                rival.columns.join(", ")
            );
        }
        Ok(())
    }

    /// Whether, as of the last check, a transaction that fails is known to leave none of its rows.
    pub fn rolls_back(&self) -> bool {
        self.target.borrow().rolls_back
    }

    /// Why a row could be neither found again nor deleted.
    pub fn check_row(&self, row: &[Value]) -> Result<(), String> {
        match self.key.iter().find(|column| self.updates && row[**column].is_null()) {
            Some(&column) => Err(format!("its key `{}` is NULL", self.stream_columns[column])),
            None => Ok(()),
        }
    }

    /// A row as `write` takes it.
    pub fn prepare(&self, mut row: Row) -> Row {
        for (place, column) in &self.fine_times {
            if let Some(time) = row.get_mut(*place).filter(|time| !time.is_null()) {
                let mut text = Vec::new();
                time.write_for(column, &self.zone, &mut text);
                *time = Value::from(&*String::from_utf8_lossy(&text));
            }
        }
        row
    }

    pub fn reject(&self, reason: String, row: &[Value]) -> Reject {
        let (kind, row) = RowKind::split(row, self.updates);
        let mut values = Vec::from_iter(self.updates.then(|| kind.symbol().to_owned()));
        values.extend(row.iter().map(|value| value.to_text(&self.zone)));
        Reject::new(reason, self.written.clone(), values.join(",").as_bytes())
    }

    /// Makes all of the changes, or none. Making them again leaves the same table, if it has a key.
    /// `guard` and the answer are those of `Database::write`.
    pub fn write(
        &self,
        database: &mut dyn Database,
        guard: Option<&Write>,
        rows: &[Row],
    ) -> Result<bool, Failure> {
        let target = self.target.borrow();
        if rows.len() > 1 && !target.rolls_back {
            return Err(Failure::Refused("this table takes one row at a time".into()));
        }
        let flat = |row| {
            let (kind, row) = RowKind::split(row, self.updates);
            Ok((kind, flatten(row, &self.types, |at| target.kinds[at], &self.zone)?))
        };
        let mut rows = rows.iter().map(|row| flat(row)).collect::<Result<Vec<_>, Failure>>()?;
        if self.updates || self.product == Product::Postgres && !self.key.is_empty() {
            rows = self.last_of_each_key(rows);
        }
        let (stored, deleted): (Vec<_>, Vec<_>) = rows.iter().partition(|(kind, _)| kind.adds());

        // Deletes go first, to free the values of any other unique index. SQLite limits the length
        // of a condition, and its statements cost no trip.
        let key = Vec::from_iter(self.key.iter().map(|&column| &*target.columns[column]));
        let at_once = if self.product == Product::Sqlite { 1 } else { usize::MAX };
        let mut statements = Vec::new();
        for rows in deleted.chunks(at_once) {
            let values = rows
                .iter()
                .flat_map(|(_, row)| self.key.iter().map(|&at| (&row[at], target.kinds[at])));
            let sql = sql::delete(self.product, &self.name.sql, &key, rows.len());
            statements.push(Write { sql, values: values.collect() });
        }
        if !stored.is_empty() {
            let values =
                stored.iter().flat_map(|(_, row)| row.iter().zip(target.kinds.iter().copied()));
            let sql =
                sql::insert(self.product, &self.name.sql, &target.columns, &self.key, stored.len());
            statements.push(Write { sql, values: values.collect() });
        }
        database.write(guard, &statements).map_err(|failure| match failure {
            Failure::Fatal(cause) | Failure::Unexplained(cause) => {
                let lack = match cause.contains("ON CONFLICT") {
                    true => " has no primary key or unique index on the columns of `key`",
                    false => "",
                };
                Failure::Fatal(format!("table `{}`{lack}: {cause}", self.written))
            }
            other => other,
        })
    }

    /// Deletes and upserts can then go apart. Nor will PostgreSQL change one row twice in a
    /// statement. Only keys that are spelt alike are sure to be equal there. If others are, it
    /// refuses the statement, which is then halved.
    fn last_of_each_key<'a>(&self, rows: Vec<Change<'a>>) -> Vec<Change<'a>> {
        let mut seen = HashSet::with_capacity(rows.len());
        let is_last = |(_, row): &Change| {
            let key = self.key.iter().map(|&column| &row[column]);
            // A NULL equals no key.
            key.clone().any(|value| value.is_null())
                || seen.insert(Vec::from_iter(key.map(|value| value.to_text(&self.zone))))
        };
        let mut last: Vec<_> = rows.into_iter().rev().filter(is_last).collect();
        last.reverse();
        last
    }
}
