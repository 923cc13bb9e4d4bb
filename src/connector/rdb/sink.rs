//! RDBOutput: inserts, upserts or deletes rows in batches, and rejects only those that are refused.

use anyhow::{Result, ensure};

use super::connection::Connection;
use super::properties::{OUTPUT, key_columns};
use super::table::Table;
use crate::connector::{Place, Reject, Sink, SinkSpec};
use crate::value::{Column, Row, RowKind, Value};

pub const MAX_ROWS: usize = 1000;
/// Under the least that any of them allows in a statement, SQLite's 32,766.
const MAX_PARAMETERS: usize = 30_000;
/// Under the 4 MiB of MySQL 5.7's `max_allowed_packet`.
const MAX_BYTES: usize = 1 << 20;

/// The rows of one transaction.
#[derive(Default)]
pub struct Batch {
    pub rows: Vec<Row>,
    bytes: usize,
}

impl Batch {
    fn size(row: &[Value]) -> usize {
        let size = |value: &Value| match value {
            Value::String(text) => text.len(),
            Value::Decimal(_) => 0,
            other => other.heap_bytes(),
        };
        row.iter().map(size).sum()
    }

    /// An empty one has room for any row.
    pub fn has_room_for(&self, row: &[Value]) -> bool {
        let rows = self.rows.len() + 1;
        rows == 1
            || rows <= MAX_ROWS
                && rows * row.len() <= MAX_PARAMETERS
                && self.bytes + Batch::size(row) <= MAX_BYTES
    }

    pub fn push(&mut self, row: Row) {
        self.bytes += Batch::size(&row);
        self.rows.push(row);
    }
}

/// An output's connection and table, neither of which has been tried.
pub fn target(spec: &SinkSpec, place: &Place) -> Result<(Connection, Table)> {
    let values = OUTPUT.definition.open(&spec.connector)?;
    let zone = Column::zone_of_all(&spec.columns, &place.zone);
    let connection = Connection::new(&values, zone)?.for_writing();
    let name = values.text("table").unwrap_or("");
    let key = key_columns(values.text("key").unwrap_or(""), &spec.columns);
    let key = key.map_err(anyhow::Error::msg)?;
    ensure!(!key.is_empty() || !RowKind::ends(&spec.columns), "rows that update need a `key`");
    let table = Table::new(connection.address.product, name, &spec.columns, key, zone);
    Ok((connection, table))
}

pub struct DatabaseSink {
    connection: Connection,
    table: Table,
    batch: Batch,
    rejects: Vec<Reject>,
}

impl DatabaseSink {
    pub fn open(spec: &SinkSpec, place: &Place) -> Result<DatabaseSink> {
        let (mut connection, table) = target(spec, place)?;
        connection.try_first(&mut |database| table.check(database))?;
        Ok(DatabaseSink { connection, table, batch: Batch::default(), rejects: Vec::new() })
    }

    fn send_batch(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.batch).rows;
        self.connection.doubt();
        if rows.is_empty() { Ok(()) } else { self.send(&rows) }
    }

    /// Halves a refused batch until the rows to blame stand alone. The others keep their order.
    fn send(&mut self, rows: &[Row]) -> Result<()> {
        let table = &self.table;
        let outcome = self.connection.persist(&mut |database| table.check(database), |database| {
            table.write(database, None, rows)
        });
        match (outcome?, rows) {
            (Ok(_), _) => {}
            (Err(reason), [row]) => self.rejects.push(table.reject(reason, row)),
            (Err(_), _) => {
                let (first, second) = rows.split_at(rows.len() / 2);
                self.send(first)?;
                self.send(second)?;
            }
        }
        Ok(())
    }
}

impl Sink for DatabaseSink {
    fn write(&mut self, row: &[Value]) -> Result<Result<(), String>> {
        if let Err(reason) = self.table.check_row(row) {
            return Ok(Err(reason));
        }
        if !self.batch.has_room_for(row) {
            self.send_batch()?;
        }
        self.batch.push(self.table.prepare(row.into()));
        Ok(Ok(()))
    }

    fn flush(&mut self) -> Result<Vec<Reject>> {
        self.send_batch()?;
        Ok(std::mem::take(&mut self.rejects))
    }
}
