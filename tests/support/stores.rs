//! Short ways to fill a store and to look into it.

use std::io::{Cursor, Read};
use std::sync::Arc;

use stormcql::storage::FileSystem;

pub fn put(files: &Arc<dyn FileSystem>, path: &str, content: impl AsRef<[u8]>) {
    files.put(path, &mut Cursor::new(content.as_ref()), true).unwrap();
}

pub fn get(files: &Arc<dyn FileSystem>, path: &str) -> Vec<u8> {
    let mut content = Vec::new();
    files.clone().open(path).unwrap().read_to_end(&mut content).unwrap();
    content
}

/// The sorted paths of the files below a folder, from there.
pub fn names(files: &Arc<dyn FileSystem>, folder: &str) -> Vec<String> {
    super::app::sorted(files.list_all(folder).unwrap().into_iter().map(|it| it.name).collect())
}

/// Variables as `App::start` takes them.
pub fn borrowed(variables: &[(String, String)]) -> Vec<(&str, &str)> {
    variables.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect()
}
