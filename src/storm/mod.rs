//! Building the jar, calling the shim, and judging an application's health.

mod board;
mod cluster;
mod health;
mod jar;
mod libraries;
mod library;
mod local;
mod merge;
mod nimbus;
mod status;
mod worker;

pub use board::TaskReport;
pub use cluster::{ClusterSpec, OneMachineCluster};
pub use health::{Kind as ProblemKind, Problem};
pub use jar::write_jar;
pub use library::{COORDINATES, install_library, write_library};
pub use local::{LocalStorm, StormJvm};
pub use nimbus::{Address, ApplicationSummary, Client, Nimbus};
pub use status::{ComponentStatus, Reporting, Status};
pub use worker::Worker;
