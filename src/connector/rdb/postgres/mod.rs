//! PostgreSQL's statements.
//!
//! A pooler such as PgBouncer may give each transaction another session, which other applications
//! use too. So nothing here outlives its transaction: no setting, and no prepared statement.

mod arrays;
mod errors;
mod link;
mod parameters;
mod values;

use std::pin::pin;
use std::time::Duration;

use futures_util::TryStreamExt;
use futures_util::future::{TryFutureExt, try_join, try_join3};
use tokio_postgres::types::Type as SqlType;

pub use self::arrays::array_literal;
use self::link::Link;
use self::parameters::{Description, Prepared, choose_types};
use self::values::{Parameter, Raw, elements_of, kind_of};
use super::database::{
    ColumnKind, Database, Elements, Failure, GRACE, LONGEST_IDLE, Layout, Statement, Write,
    add_match,
};
use super::nested::flatten;
use super::sql::{TableName, number_parameters};
use super::url::Address;
use crate::value::{Value, Zone};

pub struct Postgres {
    link: Link,
    zone: Zone,
    /// Starts a transaction, and gives it its settings.
    begin: String,
    lookup: Lookup,
}

/// The query that was described.
#[derive(Default)]
struct Lookup {
    sql: String,
    /// What the server is told of each parameter, and what it then wants.
    parameters: Vec<(SqlType, ColumnKind)>,
}

pub fn connect(
    address: &Address,
    host: &(String, u16),
    timeout: Option<Duration>,
    zone: &Zone,
) -> Result<Postgres, Failure> {
    let mut begin = "BEGIN".to_string();
    if let Some(timeout) = timeout {
        let millis = timeout.as_millis().min(i32::MAX as u128);
        begin += &format!("; SET LOCAL statement_timeout = {millis}");
    }
    // If the answer to an INSERT is lost, the server keeps its locks, for which the retry waits.
    let idle = (timeout.unwrap_or(LONGEST_IDLE) + GRACE).as_millis().min(i32::MAX as u128);
    begin += &format!("; SET LOCAL idle_in_transaction_session_timeout = {idle}");
    if let Some(schema) = &address.schema {
        begin += &setting("search_path", schema);
    }
    let link = Link::connect(address, host, timeout)?;
    // A zone that the URL gives the session stands.
    if !address.options.as_ref().is_some_and(|it| it.to_lowercase().contains("timezone")) {
        begin += &setting("TimeZone", &zone_name(&link, zone)?);
    }
    Ok(Postgres { link, zone: zone.clone(), begin, lookup: Lookup::default() })
}

/// The zone by a name that means the same to the server, which reads `GMT+8` as west.
fn zone_name(link: &Link, zone: &Zone) -> Result<String, Failure> {
    let now = jiff::Timestamp::now().as_millisecond();
    let hours = (f64::from(zone.offset_at(now)) / 3600.0).to_string();
    let Some(name) = zone.rules().iana_name() else { return Ok(hours) };
    let sql = "SELECT set_config('TimeZone', $1, true)";
    match link.wait(link.client.query_typed(sql, &[(&name, SqlType::TEXT)])) {
        Ok(_) => Ok(name.into()),
        Err(Failure::Refused(_)) => {
            log::warn!("PostgreSQL knows no zone `{name}`, so its SQL goes by the present offset");
            Ok(hours)
        }
        Err(failure) => Err(failure),
    }
}

fn setting(name: &str, value: &str) -> String {
    let value = value.replace('\\', r"\\").replace('\'', "''");
    format!("; SELECT set_config('{name}', E'{value}', true)")
}

impl Postgres {
    /// Does work that changes nothing in a transaction of its own, with one trip to the server.
    fn read<T, E: Into<Failure>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Failure> {
        let run = |sql| self.link.client.batch_execute(sql).map_err(Failure::from);
        let all = try_join3(run(&self.begin), work.map_err(E::into), run("COMMIT"));
        Ok(self.link.wait(all)?.1)
    }

    fn prepare(&self, sql: &str, types: &[SqlType]) -> Prepared {
        let client = &self.link.client;
        self.link.wait(async {
            client.batch_execute(&self.begin).await?;
            let described = client.prepare_typed(sql, types).await.map(|prepared| Description {
                parameters: prepared.params().into(),
                columns: prepared.columns().iter().map(|column| column.name().into()).collect(),
            });
            if described.is_ok() {
                // The driver keeps the statements with which it asks about types such as enums.
                let own = "SELECT name FROM pg_catalog.pg_prepared_statements \
                           WHERE prepare_time >= now() AND name ~ '^s[0-9]+$'";
                for row in client.query_typed(own, &[]).await? {
                    let name: &str = row.try_get(0)?;
                    client.batch_execute(&format!("DEALLOCATE {name}")).await?;
                }
            }
            client.batch_execute("ROLLBACK").await.map(|()| described)
        })
    }
}

impl Database for Postgres {
    fn is_read_only(&mut self) -> Result<bool, Failure> {
        let sql = "SELECT current_setting('transaction_read_only')::bool";
        Ok(self.link.wait(self.link.client.query_typed_one(sql, &[]))?.try_get(0)?)
    }

    fn describe(&mut self, query: &Statement) -> Result<(usize, Vec<String>), Failure> {
        let sql = number_parameters(query.sql);
        let (types, description) = choose_types(query.types, |types| self.prepare(&sql, types))?;
        let kinds = description.parameters.iter().map(kind_of);
        self.lookup = Lookup { sql, parameters: types.into_iter().zip(kinds).collect() };
        Ok((description.parameters.len(), description.columns))
    }

    fn query(&mut self, query: &Statement, args: &[Value]) -> Result<Vec<Vec<Value>>, Failure> {
        let (zone, parameters) = (&self.zone, &self.lookup.parameters);
        let args = flatten(args, query.types, |at| parameters[at].1, zone)?;
        let args = args.iter().zip(parameters).map(|(value, (ty, kind))| {
            (Parameter { value, is_integer: *kind == ColumnKind::Integer, zone }, ty.clone())
        });
        self.read(async {
            let mut rows = pin!(self.link.client.query_typed_raw(&self.lookup.sql, args).await?);
            let mut found = Vec::new();
            while let Some(row) = rows.try_next().await? {
                let columns = row.columns().iter().enumerate();
                let values =
                    columns.map(|(i, column)| row.try_get::<_, Raw>(i)?.read(column, zone));
                add_match(&mut found, values.collect::<Result<_, _>>()?)?;
            }
            Ok::<_, Failure>(found)
        })
    }

    fn layout(&mut self, table: &TableName) -> Result<Layout, Failure> {
        // The driver knows only the built-in types. An array may be of an enum, or behind a domain.
        let sql = "SELECT attname::text, atttypid, own.typcategory = 'A', \
                   coalesce(base.typelem, own.typelem) FROM pg_catalog.pg_attribute \
                   JOIN pg_catalog.pg_type own ON own.oid = atttypid \
                   LEFT JOIN pg_catalog.pg_type base ON base.oid = own.typbasetype \
                   WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
        let rows = self.read(self.link.client.query_typed(sql, &[(&table.sql, SqlType::TEXT)]))?;
        let mut columns = Vec::new();
        for row in rows {
            let (own, element) =
                (SqlType::from_oid(row.try_get(1)?), SqlType::from_oid(row.try_get(3)?));
            let kind = match row.try_get::<_, bool>(2)? {
                true => ColumnKind::Array(element.as_ref().map_or(Elements::Other, elements_of)),
                false => own.as_ref().map_or(ColumnKind::Other, kind_of),
            };
            columns.push((row.try_get(0)?, kind));
        }
        Ok(Layout { columns, rolls_back: true, unique_indexes: None })
    }

    fn write(&mut self, guard: Option<&Write>, statements: &[Write]) -> Result<bool, Failure> {
        let (client, zone) = (&self.link.client, &self.zone);
        let write = async {
            for (index, Write { sql, values }) in guard.into_iter().chain(statements).enumerate() {
                let values = values.iter().map(|&(value, kind)| {
                    let is_integer = kind == ColumnKind::Integer;
                    (Parameter { value, is_integer, zone }, SqlType::UNKNOWN)
                });
                let mut answer =
                    pin!(client.query_typed_raw(&number_parameters(sql), values).await?);
                while answer.try_next().await?.is_some() {}
                if index == 0 && guard.is_some() && answer.rows_affected() != Some(1) {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        match self.link.wait(try_join(client.batch_execute(&self.begin), write)) {
            Ok(((), true)) => self.link.commit().map(|()| true),
            Ok(((), false)) => self.link.wait(client.batch_execute("ROLLBACK")).map(|()| false),
            Err(outage @ Failure::Outage(_)) => Err(outage),
            Err(failure) => self.link.wait(client.batch_execute("ROLLBACK")).and(Err(failure)),
        }
    }
}
