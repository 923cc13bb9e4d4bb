//! What the tests on real servers share.

pub mod answers;
pub mod app;
pub mod cluster;
pub mod daemon;
pub mod database_checks;
pub mod databases;
pub mod formats;
pub mod hdfs;
pub mod kafka;
pub mod kdc;
pub mod maven;
pub mod minio;
pub mod network;
pub mod once;
pub mod query_bolts;
pub mod recorded;
pub mod registry;
pub mod relay;
pub mod released;
pub mod stores;
pub mod table_checks;
pub mod user;
pub mod wire;
