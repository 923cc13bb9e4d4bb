//! `package`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::submit::Workers;
use crate::cli::script::{Application, Overrides};
use crate::cli::{progress, table};
use crate::storm::{COORDINATES, install_library, write_jar, write_library};

#[derive(clap::Args)]
pub struct Options {
    /// A script, in CQL or SQL, or a compiled descriptor, or - for standard input
    #[arg(value_name = "APP", required_unless_present = "library")]
    path: Option<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    /// The jar to write
    #[arg(short, long, value_name = "JAR", required_unless_present = "install")]
    output: Option<PathBuf>,
    /// Make the library for Java topologies and JUnit tests, which holds no application
    #[arg(long, conflicts_with_all = ["path", "set", "parameters"])]
    library: bool,
    /// Put the library in the local Maven repository, with its sources and Javadoc
    #[arg(long, requires = "library", conflicts_with = "path")]
    install: bool,
    #[command(flatten)]
    workers: Workers,
}

pub fn execute(options: Options) -> Result<()> {
    let Options { path, overrides, output, install, workers, .. } = options;
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    if let Some(output) = output.as_deref().and_then(identity) {
        for input in workers.paths.iter().chain(&path) {
            ensure!(identity(input) != Some(output), "the jar would overwrite {}", input.display());
        }
    }
    let descriptor = path.map(|path| Application { path, overrides }.load()).transpose()?;
    let workers = workers.inspect()?;
    let temporary;
    let jar = match &output {
        Some(output) => output.clone(),
        None => {
            temporary = tempfile::tempdir().context("cannot make a temporary folder")?;
            temporary.path().join("stormcql.jar")
        }
    };
    match &descriptor {
        Some(descriptor) => write_jar(descriptor, &workers, &jar)?,
        None => write_library(&workers, &jar)?,
    }

    let (name, size) = (jar.to_string_lossy(), table::size(fs::metadata(&jar)?.len() as i64));
    if descriptor.is_some() {
        progress::say(format!(
            "Wrote {name} ({size}). Submit it with: storm jar {} stormcql.Main",
            shell_words::quote(&name)
        ));
    } else if output.is_some() {
        progress::say(format!("Wrote {name} ({size})"));
    }
    if install {
        progress::show("installing with Maven…");
        let installed = install_library(&jar);
        progress::clear();
        installed?;
        progress::say(format!("Installed {COORDINATES} in the local Maven repository"));
    }
    for worker in &workers {
        eprintln!("Its worker runs on {}", worker.requirements());
    }
    Ok(())
}
