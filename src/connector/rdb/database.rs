//! What lookups and sinks need of any database.

use std::time::Duration;

use super::sql::TableName;
use crate::outage::Outage;
use crate::value::{Type, Value};

/// The most rows that one lookup may give.
const MAX_MATCHES: usize = 1_000_000;

/// How much longer than `timeout` a task waits, so that a server that works gives up first.
pub const GRACE: Duration = Duration::from_secs(1);

/// How long a transaction may idle if there is no `timeout`.
pub const LONGEST_IDLE: Duration = Duration::from_secs(30);

/// What a failure means for the work in hand.
#[derive(Debug)]
pub enum Failure {
    /// The same may succeed later.
    Outage(String),
    /// A value is to blame, and other rows may succeed.
    Refused(String),
    /// The script or the login is wrong.
    Fatal(String),
    /// The server's code does not say whether a value or the script is to blame.
    Unexplained(String),
}

impl Failure {
    pub fn cause(&self) -> &str {
        let (Failure::Outage(cause)
        | Failure::Refused(cause)
        | Failure::Fatal(cause)
        | Failure::Unexplained(cause)) = self;
        cause
    }
}

/// A statement with `?` for its parameters.
pub struct Statement<'a> {
    pub sql: &'a str,
    pub types: &'a [Type],
}

/// A statement that gives no rows.
pub struct Write<'a> {
    pub sql: String,
    /// They go row by row, and none is nested.
    pub values: Vec<(&'a Value, ColumnKind)>,
}

/// What a value's way to the server depends on, in the column that it goes to.
#[derive(Clone, Copy, PartialEq)]
pub enum ColumnKind {
    /// PostgreSQL's integers.
    Integer,
    /// MySQL's TIMESTAMP.
    Instant,
    /// PostgreSQL's arrays.
    Array(Elements),
    Other,
}

/// What the text of an array's elements depends on.
#[derive(Clone, Copy, PartialEq)]
pub enum Elements {
    Integer,
    Text,
    Json,
    Other,
}

/// What a sink has to know of its table.
pub struct Layout {
    pub columns: Vec<(String, ColumnKind)>,
    /// A statement that fails is known to leave none of its rows.
    pub rolls_back: bool,
    /// Given where an upsert cannot name its key, and so goes by all of them.
    pub unique_indexes: Option<Vec<UniqueIndex>>,
}

#[derive(Default)]
pub struct UniqueIndex {
    pub columns: Vec<String>,
    /// It compares only the start of a column.
    pub is_prefix: bool,
}

pub trait Database {
    /// Whether this is a replica, or otherwise takes no writes.
    fn is_read_only(&mut self) -> Result<bool, Failure>;

    /// Checks a query, and gives its number of parameters and the names of its columns.
    fn describe(&mut self, query: &Statement) -> Result<(usize, Vec<String>), Failure>;

    /// Runs the query that was described. Gives each value in the type nearest to the database's.
    fn query(&mut self, query: &Statement, args: &[Value]) -> Result<Vec<Vec<Value>>, Failure>;

    fn layout(&mut self, table: &TableName) -> Result<Layout, Failure>;

    /// Runs statements in one transaction, and commits only once they have answered. So one that
    /// was given up on cannot take effect later. A `guard` goes first, and unless it changes a row,
    /// nothing is done and the answer is false.
    fn write(&mut self, guard: Option<&Write>, statements: &[Write]) -> Result<bool, Failure>;
}

/// Adds a row to those that a lookup has found.
pub fn add_match(found: &mut Vec<Vec<Value>>, row: Vec<Value>) -> Result<(), Failure> {
    if found.len() == MAX_MATCHES {
        return Err(Failure::Refused(format!("the QUERY gives over {MAX_MATCHES} rows")));
    }
    found.push(row);
    Ok(())
}

/// Waits for as long as the connection lives, and warns whenever `answer` gives up. A COMMIT cannot
/// be taken back, so to leave one that waits for a standby would store the rows with each attempt.
pub fn await_commit<T>(server: &str, mut answer: impl FnMut() -> Option<T>) -> T {
    let mut outage = None;
    loop {
        if let Some(answer) = answer() {
            outage.iter_mut().for_each(Outage::over);
            return answer;
        }
        outage.get_or_insert_with(|| Outage::new(server)).failed("it has not answered a COMMIT");
    }
}

/// A file that a TLS setting names.
pub fn read_tls_file(path: &str) -> Result<Vec<u8>, Failure> {
    std::fs::read(path).map_err(|error| Failure::Fatal(format!("cannot read {path}: {error}")))
}

/// A text or binary column's value. Text fits BYTES as well as any other type, so only what is not
/// UTF-8 is given as bytes.
pub fn text_or_bytes(bytes: &[u8]) -> Value {
    std::str::from_utf8(bytes).map_or_else(|_| Value::Bytes(bytes.into()), Value::from)
}
