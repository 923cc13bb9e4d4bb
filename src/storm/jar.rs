//! Packaging an application: the shim, the descriptor and the workers in one jar.

use std::fs::File;
use std::io::{self, BufWriter, Cursor, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::json;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::Worker;
use super::libraries::Libraries;
use super::merge::merge;
use crate::descriptor::Descriptor;
use crate::jvm::shim;
use crate::settings;

/// Supervisors unpack `resources/`. The shim's `JarLayout` knows the same names.
const FOLDER: &str = "resources/stormcql";

/// Writes the jar whole or not at all.
pub fn write_jar(descriptor: &Descriptor, workers: &[Worker], path: &Path) -> Result<()> {
    crate::descriptor::user::refuse_tuples(descriptor)?;
    check_workers(workers)?;
    let shim = shim::jar()?;
    crate::storage::write_with(path, |file| {
        let mut jar = ZipWriter::new(BufWriter::new(file));
        jar.merge_archive(ZipArchive::new(Cursor::new(shim))?)?;
        add_application(&mut jar, descriptor, workers)?;
        for warning in merge(&mut jar, shim, &descriptor.added.jars)? {
            log::warn!("{warning}");
        }
        Ok(jar.finish()?.flush()?)
    })
}

pub(super) fn check_workers(workers: &[Worker]) -> Result<()> {
    for (index, worker) in workers.iter().enumerate() {
        if let Some(other) = workers[..index].iter().find(|w| w.architecture == worker.architecture)
        {
            bail!(
                "{} and {} are both for {}; a jar holds one worker for each architecture",
                other.path.display(),
                worker.path.display(),
                worker.architecture
            );
        }
    }
    Ok(())
}

fn add_application(
    jar: &mut ZipWriter<impl Write + Seek>,
    descriptor: &Descriptor,
    workers: &[Worker],
) -> Result<()> {
    let options = SimpleFileOptions::default();
    jar.start_file(format!("{FOLDER}/descriptor.json"), options)?;
    jar.write_all(descriptor.to_json().as_bytes())?;
    jar.start_file(format!("{FOLDER}/open-settings.json"), options)?;
    serde_json::to_writer(&mut *jar, &open_settings())?;
    for (path, name) in crate::user::files::list(&descriptor.added)? {
        add_file(jar, &format!("{FOLDER}/files/{name}"), &path, options)?;
    }
    add_workers(jar, FOLDER, workers)
}

/// Adds each worker and its libraries, and the index that the shim's `WorkerBinary` reads.
pub(super) fn add_workers(
    jar: &mut ZipWriter<impl Write + Seek>,
    folder: &str,
    workers: &[Worker],
) -> Result<()> {
    let options = SimpleFileOptions::default();
    // An unoptimised build would take a minute to compress itself.
    let quick = options.compression_method(CompressionMethod::Stored);
    let binary = if cfg!(debug_assertions) { quick } else { options };
    let mut index = serde_json::Map::new();
    for Worker { path, architecture, carried, .. } in workers {
        add_file(jar, &format!("{folder}/workers/{architecture}"), path, binary)?;
        let mut libraries = Vec::new();
        for (name, path) in carried.iter().flat_map(|carried| &carried.files) {
            add_file(jar, &format!("{folder}/libraries/{architecture}/{name}"), path, binary)?;
            libraries.push(name);
        }
        let loaders = carried.as_ref().map(Libraries::loaders).unwrap_or_default();
        index.insert(architecture.to_string(), json!({"libraries": libraries, "loaders": loaders}));
    }
    jar.start_file(format!("{folder}/workers.json"), options)?;
    Ok(serde_json::to_writer(jar, &index)?)
}

fn add_file(
    jar: &mut ZipWriter<impl Write + Seek>,
    name: &str,
    path: &Path,
    options: SimpleFileOptions,
) -> Result<()> {
    let mut file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    jar.start_file(name, options)?;
    io::copy(&mut file, jar)?;
    Ok(())
}

/// The keys that `stormcql.Main --set` accepts: those that do not shape the descriptor.
fn open_settings() -> Vec<String> {
    let keys = settings::KNOWN.iter().map(|known| known.key).chain(["topology."]);
    let open = keys.filter(|key| {
        settings::applies_after_compiling(key) && *key != settings::PARTIAL_AGGREGATION
    });
    open.map(settings::normal_key).collect()
}
