//! Finding Java and Storm, and starting the embedded shim in a JVM.

pub mod installation;
pub mod java;
pub mod maven;
pub mod process;
pub mod shim;

pub use installation::Installation;
pub use java::Java;
pub use shim::{ShimError, check_shim, unpack as unpack_shim};
