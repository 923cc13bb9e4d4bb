//! The table that holds each writer's marker, beside the rows that it counts.

use super::database::{ColumnKind, Database, Failure, Statement, Write};
use super::sql::{self, TableName};
use super::url::Product;
use crate::value::{Type, Value};

const DEFAULT_NAME: &str = "stormcql_progress";

pub struct Progress {
    product: Product,
    name: TableName,
}

impl Progress {
    /// Unless it is `named`, it lies in the schema of the table that the rows go to.
    pub fn new(product: Product, named: Option<&str>, rows: &TableName) -> Progress {
        let schema = rows.parts.split_last().map_or(&[][..], |(_, schema)| schema);
        let beside = || TableName::of(product, [schema, &[DEFAULT_NAME.into()]].concat());
        Progress { product, name: named.map_or_else(beside, |it| TableName::new(product, it)) }
    }

    /// Creates the table only if it is missing, since a user may lack the right to.
    pub fn check(&self, database: &mut dyn Database) -> Result<(), Failure> {
        let table = &self.name.sql;
        let layout = match database.layout(&self.name) {
            Err(Failure::Fatal(_) | Failure::Unexplained(_)) => {
                let sql = format!(
                    "CREATE TABLE IF NOT EXISTS {table} \
                     (writer VARCHAR(190) PRIMARY KEY, marker BIGINT NOT NULL DEFAULT 0)"
                );
                let create = [Write { sql, values: Vec::new() }];
                // Of tasks that create it at once, PostgreSQL refuses all but one.
                match (database.write(None, &create), database.layout(&self.name)) {
                    (_, Ok(layout)) => layout,
                    (Err(outage @ Failure::Outage(_)), _)
                    | (_, Err(outage @ Failure::Outage(_))) => return Err(outage),
                    (Err(failure), _) | (_, Err(failure)) => {
                        return Err(Failure::Fatal(format!(
                            "writing exactly once takes a table that cannot be made: {}. Run `{}`, \
                             and grant SELECT, INSERT and UPDATE on it",
                            failure.cause(),
                            create[0].sql
                        )));
                    }
                }
            }
            other => other?,
        };
        let has = |name: &str| layout.columns.iter().any(|it| it.0.eq_ignore_ascii_case(name));
        if !has("writer") || !has("marker") {
            return Err(Failure::Fatal(format!(
                "the progress table {table} needs the columns `writer` and `marker`"
            )));
        }
        check_rolls_back(layout.rolls_back, table)
    }

    /// Ends the session of an earlier process that has the writer's row locked. PostgreSQL has no
    /// timeout for a client that froze in the middle of sending a statement.
    pub fn evict(&self, database: &mut dyn Database, writer: &Value) -> Result<(), Failure> {
        if self.product != Product::Postgres {
            return Ok(());
        }
        let sql = format!(
            "SELECT pg_catalog.pg_terminate_backend(a.pid) FROM {} p \
             JOIN pg_catalog.pg_stat_activity a ON a.backend_xid = p.xmax \
             WHERE p.writer = ? AND a.usename = current_user",
            self.name.sql
        );
        match database.write(None, &[Write { sql, values: vec![(writer, ColumnKind::Other)] }]) {
            Err(outage @ Failure::Outage(_)) => Err(outage),
            // A user who may not do that waits for the lock instead.
            _ => Ok(()),
        }
    }

    /// A new writer gets a row, at 0.
    pub fn read(&self, database: &mut dyn Database, writer: &Value) -> Result<i64, Failure> {
        let table = &self.name.sql;
        let sql = sql::insert(self.product, table, &["writer".into()], &[0], 1);
        database.write(None, &[Write { sql, values: vec![(writer, ColumnKind::Other)] }])?;
        let sql = format!("SELECT marker FROM {table} WHERE writer = ?");
        let query = Statement { sql: &sql, types: &[Type::String] };
        database.describe(&query)?;
        match database.query(&query, std::slice::from_ref(writer))?.concat()[..] {
            [Value::Long(marker @ 0..)] => Ok(marker),
            _ => Err(Failure::Fatal(format!(
                "the progress table {table} must have one row for each `writer`, with a BIGINT `marker`"
            ))),
        }
    }

    /// The statement that moves a marker, if it is still where it was.
    pub fn compare_and_set<'a>(&self, writer: &'a Value, [from, to]: &'a [Value; 2]) -> Write<'a> {
        Write {
            sql: format!("UPDATE {} SET marker = ? WHERE writer = ? AND marker = ?", self.name.sql),
            values: Vec::from([to, writer, from].map(|value| (value, ColumnKind::Other))),
        }
    }
}

pub fn check_rolls_back(rolls_back: bool, table: &str) -> Result<(), Failure> {
    match rolls_back {
        true => Ok(()),
        false => Err(Failure::Fatal(format!(
            "rows cannot be written exactly once with {table}, which is a view or has no \
             transactions; use an InnoDB table"
        ))),
    }
}
