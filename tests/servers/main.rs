//! Applications on real clusters, brokers and databases.

mod cdc;
mod chaos;
mod databases;
mod databases_mysql;
mod databases_postgres;
mod exactly_once;
mod file_systems;
mod full_disk;
mod kafka;
mod kafka_avro;
mod kafka_changes;
mod kafka_fetch;
#[cfg(feature = "kerberos")]
mod kafka_kerberos;
mod kafka_offsets;
mod kafka_on_storm;
mod kafka_order;
mod kafka_parts;
mod kafka_tables;
mod kafka_time;
mod landing;
mod library;
mod other_libraries;
mod parquet;
mod portable;
mod stores;
#[path = "../support/mod.rs"]
pub mod support;

mod deploy;
mod released;
mod user;
