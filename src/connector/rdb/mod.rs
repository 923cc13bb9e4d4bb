//! Relational databases: lookups and output.

mod connection;
mod database;
mod lookup;
mod mysql;
mod nested;
mod postgres;
mod progress;
pub mod properties;
mod scan;
mod sink;
mod sql;
mod sqlite;
mod table;
#[cfg(test)]
mod tests;
mod transactions;
mod url;

pub use lookup::DatabaseLookup;
pub use scan::DatabaseScan;
pub use sink::DatabaseSink;
pub use transactions::DatabaseTransactions;
