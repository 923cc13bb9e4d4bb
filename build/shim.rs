//! Builds the Java shim into `OUT_DIR/shim.jar`. Without a JDK and Maven that file is empty.
//! `OUT_DIR/shim_sources.rs` lists its sources, for the library's sources and Javadoc.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const MODULE: &str = "topology-java";

pub fn build() {
    println!("cargo::rerun-if-changed={MODULE}/pom.xml");
    println!("cargo::rerun-if-changed={MODULE}/src");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    if let Err(error) = build_jar(&out) {
        panic!("cannot build the Java shim: {error}");
    }
}

fn build_jar(out: &Path) -> io::Result<()> {
    let mut sources = vec![Path::new(MODULE).join("pom.xml")];
    list_files(&Path::new(MODULE).join("src"), &mut sources)?;
    sources.sort();
    write_list(&sources, &out.join("shim_sources.rs"))?;

    // The build script also runs when only the grammar has changed.
    let (jar, stamp) = (out.join("shim.jar"), out.join("shim.stamp"));
    let fingerprint = fingerprint(&sources)?;
    if fs::read_to_string(&stamp).is_ok_and(|built| built == fingerprint) {
        return Ok(());
    }

    let javac = env::var_os("JAVA_HOME")
        .map_or(PathBuf::from("javac"), |home| Path::new(&home).join("bin/javac"));
    if !runs(&javac) || !runs(Path::new("mvn")) {
        println!(
            "cargo::warning=no JDK or no Maven: this stormcql will have only its direct engine"
        );
        // A file that never exists, so that each build looks for the tools again.
        println!("cargo::rerun-if-changed={MODULE}/no-tools");
        fs::write(stamp, "")?;
        return fs::write(jar, "");
    }

    // Maven works on a copy, since a build script may not write among the sources.
    let copy = out.join(MODULE);
    if copy.exists() {
        fs::remove_dir_all(&copy)?;
    }
    for source in &sources {
        fs::create_dir_all(out.join(source.parent().expect("a file has a folder")))?;
        fs::copy(source, out.join(source))?;
    }
    run_maven(&copy)?;
    fs::copy(copy.join("target/shim.jar"), jar)?;
    fs::write(stamp, fingerprint)
}

/// Writes a slice of each file's name within the module, and its content.
fn write_list(sources: &[PathBuf], list: &Path) -> io::Result<()> {
    let mut entries = String::new();
    for source in sources {
        let name = source.strip_prefix(MODULE).expect("it was found there");
        let path = format!("concat!(env!(\"CARGO_MANIFEST_DIR\"), '/', {source:?})");
        entries += &format!("({name:?}, include_bytes!({path})),\n");
    }
    fs::write(list, format!("&[{entries}]"))
}

fn list_files(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            list_files(&path, files)?;
        } else {
            files.push(path);
        }
    }
    Ok(())
}

fn fingerprint(sources: &[PathBuf]) -> io::Result<String> {
    let mut hasher = DefaultHasher::new();
    for source in sources {
        (source, fs::read(source)?).hash(&mut hasher);
    }
    Ok(hasher.finish().to_string())
}

fn runs(program: &Path) -> bool {
    Command::new(program).arg("-version").output().is_ok_and(|output| output.status.success())
}

fn run_maven(module: &Path) -> io::Result<()> {
    // A newer JDK's new warnings should stop a developer, but not someone who installs.
    let strict = env::var("PROFILE").is_ok_and(|profile| profile == "debug");
    let options = env::var("MAVEN_OPTS").unwrap_or_default();
    let output = Command::new("mvn")
        .args(["--batch-mode", "--no-transfer-progress", "-Dmaven.test.skip", "package"])
        .arg(format!("-Dmaven.compiler.failOnWarning={strict}"))
        .env("MAVEN_OPTS", format!("-XX:TieredStopAtLevel=1 {options}"))
        .current_dir(module)
        .output()?;
    if output.status.success() {
        return Ok(());
    }
    let printed = [output.stdout, output.stderr].concat();
    Err(io::Error::other(format!("Maven failed:\n{}", String::from_utf8_lossy(&printed))))
}
