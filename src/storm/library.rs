//! The library for Java: the shim and the workers in one jar, and its place in Maven's repository.

use std::fs;
use std::io::{BufWriter, Cursor, Write};
use std::path::Path;

use anyhow::{Context, Result};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::Worker;
use super::jar::{add_workers, check_workers};
use crate::jvm::{maven, shim};
use crate::storage;

/// As Maven and Gradle write them.
pub const COORDINATES: &str = concat!("stormcql:stormcql:", env!("CARGO_PKG_VERSION"));
/// The shim's `JarLayout` knows the same name, and why it is not in `resources/`.
const FOLDER: &str = "META-INF/stormcql";
/// Storm and JUnit are left to the user's project, which has its own versions of them.
const POM: &str = concat!(
    r#"<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>stormcql</groupId>
  <artifactId>stormcql</artifactId>
  <version>"#,
    env!("CARGO_PKG_VERSION"),
    r#"</version>
  <description>Streaming SQL inside Java topologies, and its tests in JUnit.</description>
  <licenses>
    <license>
      <name>Apache-2.0</name>
    </license>
  </licenses>
</project>
"#
);

/// Writes the jar whole or not at all.
pub fn write_library(workers: &[Worker], path: &Path) -> Result<()> {
    check_workers(workers)?;
    let shim = shim::jar()?;
    storage::write_with(path, |file| {
        let mut jar = ZipWriter::new(BufWriter::new(file));
        jar.merge_archive(ZipArchive::new(Cursor::new(shim))?)?;
        jar.start_file("META-INF/maven/stormcql/stormcql/pom.xml", SimpleFileOptions::default())?;
        jar.write_all(POM.as_bytes())?;
        add_workers(&mut jar, FOLDER, workers)?;
        Ok(jar.finish()?.flush()?)
    })
}

/// Puts the library's jar, with sources and Javadoc, in the local repository. Maven does it, since
/// only Maven knows where its settings put that.
pub fn install_library(jar: &Path) -> Result<()> {
    let program = which::which("mvn").ok().context(
        "--install needs Maven, and there is no `mvn` on the PATH. Install it (the package maven), \
         or write the jar with -o",
    )?;
    let project = tempfile::tempdir().context("cannot make a temporary folder")?;
    let project = project.path();
    let mut sources = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in shim::SOURCES {
        let path = project.join(name);
        fs::create_dir_all(path.parent().unwrap_or(project))?;
        fs::write(path, content)?;
        if let Some(name) = name.strip_prefix("src/main/java/") {
            sources.start_file(name, SimpleFileOptions::default())?;
            sources.write_all(content)?;
        }
    }
    fs::write(project.join("sources.jar"), sources.finish()?.into_inner())?;
    fs::write(project.join("library.pom"), POM)?;
    // Maven takes the artifact's extension from the file's.
    std::os::unix::fs::symlink(std::path::absolute(jar)?, project.join("library.jar"))?;
    let arguments = [
        "javadoc:jar",
        "install:install-file",
        "-Dfile=library.jar",
        "-DpomFile=library.pom",
        "-Dsources=sources.jar",
        "-Djavadoc=target/shim-javadoc.jar",
    ];
    maven::run(&program, project, &arguments).context("Maven could not install the library")
}
