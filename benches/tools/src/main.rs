//! The parts of the benchmark that have to be fast. `benches/run` calls them.

mod digest;
mod events;
mod generate;
mod loops;
mod parse;

use std::error::Error;
use std::path::{Path, PathBuf};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["generate", events, folder] => generate::run(events.parse()?, Path::new(folder)),
        ["events", events, folder] => events::run(events.parse()?, Path::new(folder)),
        ["loop", query, bids, out] => loops::run(query, Path::new(bids), Path::new(out)),
        ["digest", folder] => digest::run(Path::new(folder)),
        ["parse", parser, folder] => parse::run(parser, Path::new(folder)),
        _ => Err("usage: generate|events EVENTS FOLDER | loop QUERY BIDS OUT | digest FOLDER \
            | parse CRATE FOLDER"
            .into()),
    }
}

/// The files under a folder, but for unfinished ones, whose names start with a dot.
fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            files.extend(self::files(&entry.path())?);
        } else if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}
