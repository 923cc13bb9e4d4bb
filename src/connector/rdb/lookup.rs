//! RDBDataSource: runs a prepared query for each row, behind a cache.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hashlink::LruCache;

use super::connection::Connection;
use super::database::{Database, Failure, Statement};
use super::nested::fit_found;
use super::properties::LOOKUP;
use super::sql::{self, TableName};
use super::url::Product;
use crate::connector::Place;
use crate::descriptor::LookupSpec;
use crate::format::Input;
use crate::operator::Lookup;
use crate::value::{Column, Row, Type, Value, Zone};

pub struct DatabaseLookup {
    connection: Connection,
    query: Query,
    /// The last arguments that found a row.
    proven: Option<Row>,
    cache: LruCache<Row, (Instant, Arc<[Row]>)>,
    /// None if entries never expire.
    ttl: Option<Duration>,
    caches_misses: bool,
    /// Keeps the warnings about the values found, apart from those of any source on this thread.
    input: Rc<Input>,
}

struct Query {
    name: String,
    sql: RefCell<String>,
    /// The table and the columns that `sql` is made of, as each connection spells them.
    table: Option<(Product, TableName, Vec<usize>)>,
    types: Vec<Type>,
    columns: Vec<Column>,
    zone: Zone,
}

impl Query {
    fn ask(&self, database: &mut dyn Database, args: &[Value]) -> Result<Vec<Vec<Value>>, Failure> {
        database.query(&Statement { sql: &self.sql.borrow(), types: &self.types }, args)
    }

    fn check(&self, database: &mut dyn Database) -> Result<(), Failure> {
        if let Some((product, table, keys)) = &self.table {
            let names = sql::column_names(*product, database, table, &self.columns)?;
            self.sql.replace(sql::select(
                table,
                &names,
                keys.iter().map(|key| format!("{} = ?", names[*key])),
            ));
        }
        let (parameters, columns) =
            database.describe(&Statement { sql: &self.sql.borrow(), types: &self.types })?;
        let (args, declared) = (self.types.len(), self.columns.len());
        if parameters != args {
            let message = format!("the QUERY has {parameters} `?`, but {args} arguments");
            return Err(Failure::Fatal(message));
        }
        if columns.len() != declared {
            let columns = columns.join(", ");
            let message = format!("the QUERY gives ({columns}), but SCHEMA has {declared} columns");
            return Err(Failure::Fatal(message));
        }
        Ok(())
    }

    fn run(
        &self,
        database: &mut dyn Database,
        args: &[Value],
        proven: Option<&[Value]>,
    ) -> Result<Arc<[Row]>, Failure> {
        let rows = match self.ask(database, args) {
            Err(Failure::Unexplained(cause)) => {
                self.works_for_others(database, proven, cause)?;
                // The fault may have passed meanwhile. Only one that comes again is the row's.
                self.ask(database, args).map_err(|failure| match failure {
                    Failure::Unexplained(cause) => Failure::Refused(cause),
                    other => other,
                })
            }
            found => found,
        }?;
        // `select *` follows a table that was altered or replaced.
        if let Some(row) = rows.first().filter(|row| row.len() != self.columns.len()) {
            let (given, declared) = (row.len(), self.columns.len());
            let message = format!("the QUERY gives {given} columns, but SCHEMA has {declared}");
            return Err(Failure::Fatal(message));
        }
        let fit = |row: Vec<Value>| -> Result<Row, Failure> {
            let values = row.into_iter().zip(&self.columns);
            values.map(|(value, column)| fit_found(value, column, &self.zone)).collect()
        };
        rows.into_iter().map(fit).collect()
    }

    /// Tries the query without a row's values. NULLs are the weaker test, since a server need not
    /// read a table to know that they match nothing.
    fn works_for_others(
        &self,
        database: &mut dyn Database,
        proven: Option<&[Value]>,
        cause: String,
    ) -> Result<(), Failure> {
        let nulls = vec![Value::Null; self.types.len()];
        match self.ask(database, proven.unwrap_or(&nulls)) {
            Ok(_) | Err(Failure::Refused(_)) => Ok(()),
            Err(outage @ Failure::Outage(_)) => Err(outage),
            Err(Failure::Unexplained(_)) if proven.is_some() => Err(Failure::Outage(cause)),
            Err(Failure::Fatal(_) | Failure::Unexplained(_)) => Err(Failure::Fatal(cause)),
        }
    }
}

impl DatabaseLookup {
    pub fn open(spec: &LookupSpec, place: &Place) -> Result<DatabaseLookup> {
        let values = LOOKUP.definition.open(&spec.source)?;
        let name = format!(
            "{} `{}`",
            if spec.table.is_some() { "table" } else { "DATASOURCE" },
            spec.name
        );
        let zone = Column::zone_of_all(&spec.columns, &place.zone);
        let mut connection = Connection::new(&values, zone).context(name.clone())?;
        let (product, table) =
            (connection.address.product, values.text("table").unwrap_or_default());
        let query = Query {
            name,
            sql: spec.query.clone().into(),
            table: spec
                .table
                .as_ref()
                .map(|it| (product, TableName::new(product, table), it.keys.clone())),
            types: spec.args.iter().map(|arg| arg.ty()).collect(),
            columns: spec.columns.clone(),
            zone: zone.clone(),
        };
        connection.try_first(&mut |database| query.check(database)).context(query.name.clone())?;
        let size =
            values.int("cacheSize").unwrap_or(if values.is_set("cacheTtl") { 10_000 } else { 0 });
        let cache = LruCache::new(size as usize);
        Ok(DatabaseLookup {
            connection,
            query,
            proven: None,
            cache,
            ttl: values.duration("cacheTtl"),
            caches_misses: values.flag("cacheMisses"),
            input: Rc::default(),
        })
    }
}

impl Lookup for DatabaseLookup {
    fn find(&mut self, args: &[Value]) -> Result<Result<Arc<[Row]>, String>> {
        if let Some((read, rows)) = self.cache.get(args)
            && self.ttl.is_none_or(|ttl| read.elapsed() < ttl)
        {
            return Ok(Ok(rows.clone()));
        }
        let (query, proven) = (&self.query, self.proven.as_deref());
        let found = self
            .connection
            .persist(&mut |database| query.check(database), |database| {
                self.input.run(|| query.run(database, args, proven))
            })
            .with_context(|| query.name.clone())?;
        for warning in self.input.warnings(false) {
            log::warn!("{}: {warning}", query.name);
        }
        if found.as_ref().is_ok_and(|rows| !rows.is_empty()) {
            self.proven = Some(args.into());
        }
        if let (Ok(rows), 1..) = (&found, self.cache.capacity())
            && (self.caches_misses || !rows.is_empty())
        {
            self.cache.insert(args.into(), (Instant::now(), rows.clone()));
        }
        Ok(found.map_err(|reason| format!("{}: {reason}", query.name)))
    }
}
