//! Kafka topics, in and out.

mod admin;
mod authorities;
mod client;
mod fetch;
mod group;
mod health;
#[cfg(feature = "kerberos")]
mod kerberos;
mod key;
mod login;
mod message;
mod partition;
mod position;
mod producer;
pub mod properties;
mod records;
mod rows;
mod sender;
mod settings;
mod sink;
mod source;
mod start;
#[cfg(test)]
mod tests;
mod topic;
mod transactions;
mod trial;
mod watcher;

pub use message::{METADATA, has_metadata, has_typed_parts, key_columns};
pub use sink::KafkaSink;
pub use source::KafkaSource;
pub use transactions::KafkaTransactions;
