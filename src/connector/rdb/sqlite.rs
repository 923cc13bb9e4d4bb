//! SQLite: its values and its errors.

use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use rusqlite::types::{Value as Stored, ValueRef};
use rusqlite::{Connection, Error, ErrorCode, OpenFlags, params_from_iter};

use super::database::{
    ColumnKind, Database, Failure, Layout, Statement, Write, add_match, text_or_bytes,
};
use super::nested::flatten;
use super::sql::TableName;
use super::url::Address;
use crate::value::{Value, Zone};

pub struct Sqlite {
    connection: Connection,
    zone: Zone,
    path: String,
    /// The file that is open, which goes on being read when another takes its name.
    file: Option<(u64, u64)>,
}

fn file_at(path: &str) -> Option<(u64, u64)> {
    std::fs::metadata(path).ok().map(|found| (found.dev(), found.ino()))
}

pub fn connect(
    address: &Address,
    timeout: Option<Duration>,
    zone: &Zone,
) -> Result<Sqlite, Failure> {
    // A misspelt path must not become a new, empty database.
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let file = file_at(&address.database);
    let connection = Connection::open_with_flags(&address.database, flags)?;
    // After this long behind another's lock, the task says that it is waiting.
    let patience = Duration::from_secs(3);
    connection.busy_timeout(timeout.map_or(patience, |timeout| timeout.min(patience)))?;
    Ok(Sqlite { connection, zone: zone.clone(), path: address.database.clone(), file })
}

impl Sqlite {
    fn check_file(&self) -> Result<(), Failure> {
        match file_at(&self.path) == self.file {
            true => Ok(()),
            false => Err(Failure::Outage("the file was replaced".into())),
        }
    }

    /// SQLite has one code for a wrong statement and for a function that dislikes a value, as
    /// `json` may. Only the first keeps the statement from being prepared.
    fn blame(&self, sql: &str, failure: Failure) -> Failure {
        match failure {
            Failure::Unexplained(cause) => {
                match self.connection.prepare(sql).map_err(Failure::from) {
                    Ok(_) => Failure::Refused(cause),
                    Err(outage @ Failure::Outage(_)) => outage,
                    Err(_) => Failure::Fatal(cause),
                }
            }
            other => other,
        }
    }

    fn find(&self, sql: &str, args: Vec<Stored>) -> Result<Vec<Vec<Value>>, Failure> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(params_from_iter(args))?;
        let mut found = Vec::new();
        while let Some(row) = rows.next()? {
            let values = (0..row.as_ref().column_count()).map(|i| row.get_ref(i).map(read));
            add_match(&mut found, values.collect::<Result<_, _>>()?)?;
        }
        Ok(found)
    }

    fn store(&self, guard: Option<&Write>, statements: &[Write]) -> Result<bool, Failure> {
        // A table declared ON CONFLICT FAIL would keep the rows before a refused one.
        let transaction = self.connection.unchecked_transaction()?;
        let run = |Write { sql, values }: &Write| {
            let values = values.iter().map(|(value, _)| self.bind(value));
            let values = params_from_iter(values.collect::<Result<Vec<_>, _>>()?);
            let done = transaction.prepare_cached(sql).and_then(|mut it| it.execute(values));
            done.map_err(|error| self.blame(sql, error.into()))
        };
        if guard.map(run).transpose()? == Some(0) {
            return Ok(false);
        }
        statements.iter().try_for_each(|statement| run(statement).map(drop))?;
        transaction.commit()?;
        Ok(true)
    }

    fn bind(&self, value: &Value) -> Result<Stored, Failure> {
        let real = |x: f64| match x.is_nan() {
            true => Err(Failure::Refused("SQLite would store NaN as NULL".into())),
            false => Ok(Stored::Real(x)),
        };
        Ok(match value {
            Value::Null => Stored::Null,
            Value::Int(n) => Stored::Integer((*n).into()),
            Value::Long(n) => Stored::Integer(*n),
            Value::Boolean(truth) => Stored::Integer((*truth).into()),
            // By its digits, so that 0.1 stays 0.1.
            Value::Float(x) => real(x.to_string().parse().unwrap_or(f64::NAN))?,
            Value::Double(x) => real(*x)?,
            // SQLite's date functions read an offset only as `+08:00`.
            Value::Timestamp(_) => {
                let mut text = value.to_text(&self.zone);
                text.insert(text.len() - 2, ':');
                Stored::Text(text.replace(" +", "+").replace(" -", "-"))
            }
            Value::Bytes(bytes) => Stored::Blob(bytes.to_vec()),
            _ => Stored::Text(value.to_text(&self.zone)),
        })
    }
}

fn read(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(n) => Value::Long(n),
        ValueRef::Real(x) => Value::Double(x),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => text_or_bytes(bytes),
    }
}

impl Database for Sqlite {
    fn is_read_only(&mut self) -> Result<bool, Failure> {
        Ok(self.connection.is_readonly(rusqlite::MAIN_DB)?)
    }

    fn describe(&mut self, query: &Statement) -> Result<(usize, Vec<String>), Failure> {
        let statement = self.connection.prepare(query.sql)?;
        let names = statement.column_names().map(String::from).collect();
        Ok((statement.parameter_count(), names))
    }

    fn query(&mut self, query: &Statement, args: &[Value]) -> Result<Vec<Vec<Value>>, Failure> {
        self.check_file()?;
        let args = flatten(args, query.types, |_| ColumnKind::Other, &self.zone)?;
        let args = args.iter().map(|arg| self.bind(arg)).collect::<Result<_, _>>()?;
        self.find(query.sql, args).map_err(|failure| self.blame(query.sql, failure))
    }

    fn layout(&mut self, table: &TableName) -> Result<Layout, Failure> {
        self.check_file()?;
        let sql = format!("SELECT * FROM {}", table.sql);
        let (_, names) = self.describe(&Statement { sql: &sql, types: &[] })?;
        let columns = names.into_iter().map(|name| (name, ColumnKind::Other)).collect();
        Ok(Layout { columns, rolls_back: true, unique_indexes: None })
    }

    fn write(&mut self, guard: Option<&Write>, statements: &[Write]) -> Result<bool, Failure> {
        let stored = self.store(guard, statements);
        // Rows in a file that has lost its name are lost with it.
        self.check_file()?;
        stored
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        use ErrorCode::*;
        let cause = match &error {
            // Its own text would repeat the whole statement.
            Error::SqlInputError { msg, .. } => msg.clone(),
            other => other.to_string(),
        };
        match error.sqlite_error_code() {
            Some(DatabaseBusy | DatabaseLocked | DiskFull | SystemIoFailure) => {
                Failure::Outage(cause)
            }
            Some(ConstraintViolation | TypeMismatch | TooBig) => Failure::Refused(cause),
            Some(Unknown) => Failure::Unexplained(cause),
            _ => Failure::Fatal(cause),
        }
    }
}
