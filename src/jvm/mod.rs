//! Finding Java and Storm, and starting the embedded shim in a JVM.

pub mod installation;
pub mod java;
pub mod maven;
pub mod process;
pub mod shim;

pub use installation::Installation;
pub use java::Java;
pub use shim::{ShimError, check_shim, unpack as unpack_shim};

/// The Java and the Storm to run the shim on. If no Storm is installed, Maven fetches one.
pub fn find() -> anyhow::Result<(Java, Installation)> {
    check_shim()?;
    let (java, storm) = (Java::find()?, Installation::find_or_fetch()?);
    storm.check_java(&java)?;
    Ok((java, storm))
}
