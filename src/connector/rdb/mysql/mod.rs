//! The statements of MySQL and MariaDB.

mod comparands;
mod errors;
mod session;
mod values;

use std::collections::BTreeMap;
use std::time::Duration;

use mysql::prelude::Queryable;
use mysql::{Conn, Value as Stored};

use self::comparands::{Comparand, Conditions};
use self::values::Codec;
use super::database::{
    ColumnKind, Database, Failure, GRACE, LONGEST_IDLE, Layout, Statement, UniqueIndex, Write,
    add_match,
};
use super::nested::flatten;
use super::sql::TableName;
use super::url::Address;
use crate::value::{Type, Value, Zone};

pub struct MySql {
    connection: Conn,
    /// As warnings name it.
    server: String,
    codec: Codec,
    /// For each parameter of the query that was described, if any is a time.
    comparands: Vec<Comparand>,
    /// The server's `max_allowed_packet`. It drops the connection of one who sends more.
    max_bytes: usize,
    /// How long a guarded transaction may idle.
    longest_idle: Duration,
}

pub fn connect(
    address: &Address,
    host: &(String, u16),
    timeout: Option<Duration>,
    zone: &Zone,
    token: u128,
) -> Result<MySql, Failure> {
    let mut connection = session::open(address, host, timeout, token)?;
    let max_bytes = connection.query_first("SELECT @@max_allowed_packet")?.unwrap_or(usize::MAX);
    let longest_idle = timeout.unwrap_or(LONGEST_IDLE).min(LONGEST_IDLE) + GRACE;
    let codec = Codec { zone: zone.clone(), offset: 0 };
    Ok(MySql {
        connection,
        server: address.to_string(),
        codec,
        comparands: Vec::new(),
        max_bytes,
        longest_idle,
    })
}

impl MySql {
    /// Gives the session the offset that the zone has at an instant, or else has now.
    fn set_offset(&mut self, instant: Option<i64>) -> Result<(), Failure> {
        let instant = instant.unwrap_or_else(|| jiff::Timestamp::now().as_millisecond());
        let minutes = self.codec.zone.offset_at(instant) / 60;
        // MariaDB takes only offsets from -12:59 to +13:00.
        let minutes = if (-779..=780).contains(&minutes) { minutes } else { 0 };
        if minutes * 60 != self.codec.offset {
            let (sign, size) = (if minutes < 0 { '-' } else { '+' }, minutes.abs());
            let sql = format!("SET time_zone = '{sign}{:02}:{:02}'", size / 60, size % 60);
            self.connection.query_drop(sql)?;
            self.codec.offset = minutes * 60;
        }
        Ok(())
    }

    fn bind(&self, values: &[(&Value, ColumnKind)]) -> Result<Vec<Stored>, Failure> {
        let bound = values.iter().map(|&(value, kind)| self.codec.bind(value, kind));
        let bound = bound.collect::<Result<Vec<_>, _>>()?;
        let bytes: usize = bound.iter().map(|stored| 3 + stored.bin_len() as usize).sum();
        if bytes + 1024 > self.max_bytes {
            let limit = self.max_bytes;
            return Err(Failure::Refused(format!("it is over max_allowed_packet, {limit} bytes")));
        }
        Ok(bound)
    }

    /// At a time's own offset, its local time is right for either kind of column. So the session
    /// takes the offset of the first that may meet a TIMESTAMP, and only the others are shifted.
    fn bind_arguments(&mut self, args: &[Value]) -> Result<Vec<Stored>, Failure> {
        let instant = |at: usize| {
            let comparand = *self.comparands.get(at).filter(|it| **it != Comparand::Local)?;
            Some((self.codec.instant(&args[at])?, comparand))
        };
        let instants: Vec<_> = (0..args.len()).map(instant).collect();
        self.set_offset(instants.iter().flatten().next().map(|(instant, _)| *instant))?;
        let mut values = Vec::new();
        for (value, instant) in args.iter().zip(instants) {
            let shifted =
                instant.filter(|(at, _)| self.codec.zone.offset_at(*at) != self.codec.offset);
            values.push(match shifted {
                Some((_, Comparand::Timestamp)) => (value, ColumnKind::Instant),
                Some((_, Comparand::Mixed)) => {
                    return Err(Failure::Refused(
                        "its times lie on both sides of a change of the clocks, and the QUERY may \
                         compare them with a TIMESTAMP or a DATETIME; name one column in each condition"
                            .into(),
                    ));
                }
                _ => (value, ColumnKind::Other),
            });
        }
        self.bind(&values)
    }

    fn find_comparands(&mut self, sql: &str) -> Result<Vec<Comparand>, Failure> {
        let conditions = Conditions::of(sql);
        let words: Vec<_> = conditions.words().collect();
        let list = vec!["?"; words.len()].join(",");
        let sql = format!(
            "SELECT column_name, data_type = 'timestamp' FROM information_schema.columns \
             WHERE data_type IN ('timestamp', 'datetime', 'date') AND lower(table_name) IN ({list}) \
             AND (table_schema = database() OR lower(table_schema) IN ({list}))"
        );
        Ok(conditions.comparands(&self.connection.exec(sql, words.repeat(2))?))
    }

    fn transact(
        &mut self,
        is_guarded: bool,
        bound: Vec<(&String, Vec<Stored>)>,
    ) -> Result<bool, Failure> {
        self.connection.query_drop("START TRANSACTION")?;
        let run = || {
            for (index, (sql, values)) in bound.into_iter().enumerate() {
                self.connection.exec_drop(sql, values)?;
                if index == 0 && is_guarded && self.connection.affected_rows() != 1 {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        match run() {
            Ok(true) => session::commit(&mut self.connection, &self.server).map(|()| true),
            Err(outage @ Failure::Outage(_)) => Err(outage),
            undone => {
                self.connection.query_drop("ROLLBACK")?;
                undone
            }
        }
    }

    /// The given fields of each row that a SHOW statement gives.
    fn show<const N: usize>(
        &mut self,
        sql: &str,
        fields: [&str; N],
    ) -> Result<Vec<[String; N]>, Failure> {
        let field =
            |row: &mysql::Row, name| row.get_opt(name).and_then(Result::ok).unwrap_or_default();
        Ok(self.connection.query_map(sql, |row| fields.map(|name| field(&row, name)))?)
    }

    /// MyISAM keeps the rows before one that it refuses, and a view does not show its engine.
    fn rolls_back(&mut self, table: &TableName) -> Result<bool, Failure> {
        let sql = "SELECT e.transactions = 'YES' FROM information_schema.tables t \
                   LEFT JOIN information_schema.engines e ON e.engine = t.engine \
                   WHERE t.table_name = ? AND t.table_schema = ";
        let sql = [sql, if table.parts.len() > 1 { "?" } else { "database()" }].concat();
        let names: Vec<_> = table.parts.iter().rev().take(2).collect();
        let found: Vec<Option<bool>> = self.connection.exec(sql, names)?;
        Ok(!found.is_empty() && found.iter().all(|it| *it == Some(true)))
    }
}

impl Database for MySql {
    fn is_read_only(&mut self) -> Result<bool, Failure> {
        let sql = "SELECT concat(@@read_only) NOT IN ('0', 'OFF') \
                   OR concat(@@innodb_read_only) NOT IN ('0', 'OFF')";
        Ok(self.connection.query_first(sql)? == Some(true))
    }

    fn describe(&mut self, query: &Statement) -> Result<(usize, Vec<String>), Failure> {
        let prepared = self.connection.prep(query.sql)?;
        if query.types.iter().any(|ty| matches!(ty, Type::Timestamp | Type::Date)) {
            self.comparands = self.find_comparands(query.sql)?;
        }
        let names = prepared.columns().iter().map(|column| column.name_str().into()).collect();
        Ok((prepared.num_params().into(), names))
    }

    fn query(&mut self, query: &Statement, args: &[Value]) -> Result<Vec<Vec<Value>>, Failure> {
        let args = flatten(args, query.types, |_| ColumnKind::Other, &self.codec.zone)?;
        let args = self.bind_arguments(&args)?;
        let mut found = Vec::new();
        for row in self.connection.exec_iter(query.sql, args)? {
            let row = row?;
            let columns = row.columns();
            let values = row.unwrap().into_iter().zip(columns.iter());
            let values = values.map(|(stored, column)| self.codec.read(stored, column));
            add_match(&mut found, values.collect::<Result<_, _>>()?)?;
        }
        Ok(found)
    }

    /// A SELECT would need a privilege that a user who only inserts does not have.
    fn layout(&mut self, table: &TableName) -> Result<Layout, Failure> {
        let column = |[name, ty]: [String; 2]| {
            (
                name,
                if ty.starts_with("timestamp") { ColumnKind::Instant } else { ColumnKind::Other },
            )
        };
        let columns = self.show(&format!("SHOW COLUMNS FROM {}", table.sql), ["Field", "Type"])?;
        let sql = format!("SHOW INDEX FROM {} WHERE Non_unique = 0", table.sql);
        let mut indexes = BTreeMap::<String, UniqueIndex>::new();
        for [name, column, length] in self.show(&sql, ["Key_name", "Column_name", "Sub_part"])? {
            let index = indexes.entry(name).or_default();
            index.columns.push(column);
            index.is_prefix |= !length.is_empty();
        }
        Ok(Layout {
            columns: columns.into_iter().map(column).collect(),
            rolls_back: self.rolls_back(table)?,
            unique_indexes: Some(indexes.into_values().collect()),
        })
    }

    fn write(&mut self, guard: Option<&Write>, statements: &[Write]) -> Result<bool, Failure> {
        self.set_offset(None)?;
        let bound = guard.into_iter().chain(statements);
        let bound = bound.map(|it| Ok((&it.sql, self.bind(&it.values)?)));
        let bound = bound.collect::<Result<Vec<_>, Failure>>()?;
        if guard.is_none() {
            return self.transact(false, bound);
        }
        // A process that freezes would keep the guard's lock from its successor for hours.
        self.connection
            .query_drop(format!("SET wait_timeout = {}", self.longest_idle.as_secs()))?;
        let outcome = self.transact(true, bound);
        if !matches!(outcome, Err(Failure::Outage(_))) {
            // If this fails, so does the next statement. The transaction's outcome stands.
            let _ = self.connection.query_drop("SET wait_timeout = DEFAULT");
        }
        outcome
    }
}
