//! Finding Storm's jars, or having Maven fetch them.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::java::{Java, OR_DIRECT};

/// The Storm that is fetched when none is installed.
const DEFAULT_VERSION: &str = "2.8.3";
const POM: &str = include_str!("../../storm-conf/storm-pom.xml");

/// A folder laid out as Storm's distribution is: `lib/`, and from Storm 2 on `lib-worker/`. Storm 3
/// keeps the jars that those two share in `lib-common/`.
#[derive(Clone, Debug)]
pub struct Installation {
    pub home: PathBuf,
    pub version: String,
}

impl Installation {
    /// The Storm that the user has, else one from Maven.
    pub fn find_or_fetch() -> Result<Installation> {
        match Installation::find()? {
            Some(installation) => Ok(installation),
            None => Installation::fetch(&wanted_version()),
        }
    }

    /// The Storm in `STORM_HOME`, else the `storm` on the PATH, else one that was fetched before.
    pub fn find() -> Result<Option<Installation>> {
        if let Some(home) = env::var_os("STORM_HOME").filter(|home| !home.is_empty()) {
            return Installation::at(Path::new(&home)).context("STORM_HOME is wrong").map(Some);
        }
        // Other programs are called `storm` too.
        let script = which::which("storm").ok().and_then(|script| script.canonicalize().ok());
        let on_path = script.and_then(|script| Installation::at(script.parent()?.parent()?).ok());
        Ok(on_path.or_else(|| Installation::at(&cached_home(&wanted_version()).ok()?).ok()))
    }

    pub fn at(home: &Path) -> Result<Installation> {
        let lib = home.join("lib");
        let jars = fs::read_dir(&lib).with_context(|| format!("cannot read {}", lib.display()))?;
        let common = fs::read_dir(home.join("lib-common")).into_iter().flatten();
        let version = jars.chain(common).flatten().find_map(|jar| {
            let name = jar.file_name().into_string().ok()?;
            let rest = name.strip_prefix("storm-client-").or(name.strip_prefix("storm-core-"))?;
            rest.strip_suffix(".jar").map(str::to_owned)
        });
        let version = version.with_context(|| format!("{} has no jar of Storm", lib.display()))?;
        Ok(Installation { home: std::path::absolute(home)?, version })
    }

    /// A version of Storm in the user's cache folder, where Maven puts it the first time.
    pub fn fetch(version: &str) -> Result<Installation> {
        let plain = version.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
        ensure!(plain && version.contains('.'), "'{version}' is not a version of Storm");
        let home = cached_home(version)?;
        if home.exists() {
            return Installation::at(&home);
        }
        let Ok(maven) = which::which("mvn") else {
            bail!(
                "Storm was not found. Set STORM_HOME to a Storm installation, or install Maven \
                 (the package maven), which then fetches Storm {version}. {OR_DIRECT}"
            );
        };
        let cache = home.parent().expect("the home is in the cache folder");
        fs::create_dir_all(cache).with_context(|| format!("cannot create {}", cache.display()))?;
        let lock = File::create(cache.join("fetch.lock"))?;
        lock.lock()?;
        if !home.exists() {
            eprintln!("Fetching Storm {version} with Maven into {}, once", home.display());
            let partial = cache.join("partial");
            if partial.exists() {
                fs::remove_dir_all(&partial)?;
            }
            fs::create_dir(&partial)?;
            fs::write(partial.join("pom.xml"), POM)?;
            if version.starts_with("1.") {
                copy_with_dependencies(&maven, &partial, "storm-core", version, "lib")?;
            } else {
                copy_with_dependencies(&maven, &partial, "storm-server", version, "lib")?;
                copy_with_dependencies(&maven, &partial, "storm-client", version, "lib-worker")?;
            }
            fs::rename(&partial, &home)?;
        }
        Installation::at(&home)
    }

    pub fn is_storm_1(&self) -> bool {
        self.version.starts_with("1.")
    }

    /// Refuses a Java that this Storm cannot run on, which would fail with a stack trace.
    pub fn check_java(&self, java: &Java) -> Result<()> {
        let mut numbers = self.version.split('.').map(|number| number.parse::<u32>().unwrap_or(0));
        let (least, most) = match (numbers.next(), numbers.next()) {
            (Some(1), _) => (8, 15),
            (Some(2), Some(..=5)) => (8, u32::MAX),
            (Some(2), Some(6..=7)) => (11, u32::MAX),
            _ => (17, u32::MAX),
        };
        let release = java.release()?;
        ensure!(
            (least..=most).contains(&release),
            "Storm {} cannot run on Java {release} ({}). Install Java {least} and set JAVA_HOME to \
             it. {OR_DIRECT}",
            self.version,
            java.program.display()
        );
        Ok(())
    }

    /// The folder whose `storm.yaml` a client reads, chosen as Storm's script chooses it.
    pub fn client_conf_dir(&self) -> Result<PathBuf> {
        let own = dirs::home_dir().map(|home| home.join(".storm"));
        if let Some(own) = own.filter(|own| own.join("storm.yaml").is_file()) {
            return Ok(own);
        }
        let Some(named) = env::var_os("STORM_CONF_DIR").filter(|dir| !dir.is_empty()) else {
            return Ok(self.home.join("conf"));
        };
        // Going on with Storm's defaults could reach another cluster than the one that was meant.
        let found = Path::new(&named).join("storm.yaml").is_file();
        ensure!(found, "STORM_CONF_DIR is {}, which has no storm.yaml", named.display());
        Ok(std::path::absolute(named)?)
    }

    /// The class path of Nimbus, supervisors and local mode.
    pub fn server_class_path(&self) -> Vec<PathBuf> {
        ["*", "lib-common/*", "lib/*", "extlib/*"].map(|jars| self.home.join(jars)).into()
    }

    /// The class path that `storm jar` gives a client, before its jar and configuration.
    pub fn client_class_path(&self) -> Vec<PathBuf> {
        let lib = if self.home.join("lib-worker").is_dir() { "lib-worker/*" } else { "lib/*" };
        ["*", "lib-common/*", lib, "extlib/*"].map(|jars| self.home.join(jars)).into()
    }
}

fn wanted_version() -> String {
    let chosen = env::var("STORMCQL_STORM_VERSION").ok().filter(|version| !version.is_empty());
    chosen.unwrap_or_else(|| DEFAULT_VERSION.into())
}

fn cached_home(version: &str) -> Result<PathBuf> {
    let cache = dirs::cache_dir().context("there is no cache folder; set HOME or STORM_HOME")?;
    Ok(cache.join("stormcql").join(format!("storm-{version}")))
}

fn copy_with_dependencies(
    maven: &Path,
    project: &Path,
    artifact: &str,
    version: &str,
    folder: &str,
) -> Result<()> {
    let arguments = [
        "dependency:copy-dependencies",
        &format!("-Dstormcql.artifact={artifact}"),
        &format!("-Dstormcql.version={version}"),
        &format!("-Dstormcql.folder={folder}"),
    ];
    super::maven::run(maven, project, &arguments).map_err(|reason| {
        anyhow!(
            "Maven could not fetch Storm {version}: {reason:#}\n\
             Set STORM_HOME to a Storm installation instead. {OR_DIRECT}"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn storm_3_has_its_client_among_the_common_jars() {
        let home = tempfile::tempdir().unwrap();
        for folder in ["lib", "lib-common", "lib-worker"] {
            fs::create_dir(home.path().join(folder)).unwrap();
        }
        fs::write(home.path().join("lib-common/storm-client-3.0.0.jar"), "").unwrap();
        let storm = Installation::at(home.path()).unwrap();
        assert_eq!(storm.version, "3.0.0");
        for class_path in [storm.client_class_path(), storm.server_class_path()] {
            assert!(class_path.contains(&home.path().join("lib-common/*")));
        }
    }
}
