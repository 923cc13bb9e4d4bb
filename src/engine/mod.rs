//! What runs tasks: threads in this process, multilang processes under Storm, or a process for a
//! bolt in a Java topology.

pub mod direct;
pub mod embedded;
pub mod host;
pub mod multilang;
