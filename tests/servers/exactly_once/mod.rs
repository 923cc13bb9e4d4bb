//! `delivery = 'exactly-once'` on real brokers, databases and clusters.

mod cluster;
pub mod databases;
mod kafka;
