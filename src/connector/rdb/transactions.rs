//! RDBOutput with `delivery = 'exactly-once'`: each transaction compares and sets its writer's
//! marker before it writes rows. So of several that write the same rows, only one can commit.

use anyhow::{Error, Result};

use super::connection::Connection;
use super::database::{Database, Failure};
use super::progress::{Progress, check_rolls_back};
use super::sink::{Batch, MAX_ROWS, target};
use super::table::Table;
use crate::connector::transactional::{decode_row, encode_row};
use crate::connector::{Place, Settled, SinkSpec, Transactional};
use crate::descriptor::PROGRESS_TABLE;
use crate::value::Value;

pub struct DatabaseTransactions {
    connection: Connection,
    table: Table,
    progress: Progress,
    writer: Value,
    /// As it was last read or set.
    marker: i64,
    /// The most rows of the next transaction. It halves until a row that is refused stands alone.
    most: usize,
}

fn check(table: &Table, database: &mut dyn Database) -> Result<(), Failure> {
    table.check(database)?;
    check_rolls_back(table.rolls_back(), &table.name.sql)
}

impl DatabaseTransactions {
    pub fn open(spec: &SinkSpec, place: &Place) -> Result<DatabaseTransactions> {
        let (mut connection, table) = target(spec, place)?;
        let named = spec.connector.get(PROGRESS_TABLE).filter(|it| !it.trim().is_empty());
        let progress = Progress::new(connection.address.product, named, &table.name);
        connection.try_first(&mut |it| check(&table, it).and_then(|()| progress.check(it)))?;
        let (writer, marker, most) = (Value::Null, 0, MAX_ROWS);
        Ok(DatabaseTransactions { connection, table, progress, writer, marker, most })
    }
}

impl Transactional for DatabaseTransactions {
    fn encode(&mut self, row: &[Value], out: &mut Vec<u8>) -> Result<Result<(), String>> {
        match self.table.check_row(row) {
            Ok(()) => encode_row(row, out).map(Ok),
            refused => Ok(refused),
        }
    }

    fn fence(&mut self, writer: &str) -> Result<()> {
        self.writer = Value::from(writer);
        Ok(())
    }

    fn marker(&mut self) -> Result<Option<u64>> {
        let DatabaseTransactions { connection, table, progress, writer, .. } = self;
        let read = connection.persist(&mut |database| check(table, database), |database| {
            progress.check(database)?;
            progress.evict(database, writer)?;
            progress.read(database, writer)
        });
        self.marker = read?.map_err(Error::msg)?;
        Ok(Some(self.marker as u64))
    }

    fn commit(&mut self, first: u64, records: &[&[u8]]) -> Result<Option<Settled>> {
        let DatabaseTransactions { connection, table, progress, writer, .. } = self;
        let mut batch = Batch::default();
        for record in records.iter().take(self.most) {
            let row = decode_row(record)?;
            if !batch.has_room_for(&row) {
                break;
            }
            batch.push(table.prepare(row));
        }
        connection.doubt();
        let (mut rows, mut count, mut rejects) = (&batch.rows[..], batch.rows.len(), Vec::new());
        loop {
            let next = first as i64 + count as i64;
            let markers = [self.marker, next].map(Value::Long);
            let guard = progress.compare_and_set(writer, &markers);
            // If the answer to a COMMIT is lost, the next attempt finds that the marker has moved.
            let outcome = connection.persist(&mut |database| check(table, database), |database| {
                table.write(database, Some(&guard), rows)
            });
            match (outcome?, rows) {
                (Ok(false), _) => return Ok(None),
                (Ok(true), _) => {
                    (self.marker, self.most) = (next, MAX_ROWS.min(2 * count));
                    return Ok(Some(Settled { count, rejects }));
                }
                (Err(reason), []) => return Err(Error::msg(reason).context("cannot set a marker")),
                (Err(reason), [row]) => {
                    rejects.push(table.reject(reason, row));
                    rows = &[];
                }
                (Err(_), _) => {
                    count /= 2;
                    rows = &rows[..count];
                }
            }
        }
    }
}
