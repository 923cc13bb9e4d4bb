//! What METADATA columns can read of a file itself.

use std::path::Path;

use super::listing::Listed;
use crate::value::Value;

pub const ITEMS: [&str; 4] = ["file.path", "file.name", "file.size", "file.modification-time"];

/// None if the item is not one of these.
pub fn read(item: &str, file: &Listed) -> Option<Value> {
    let text = |path: &Path| Value::from(&*path.to_string_lossy());
    Some(match ITEMS.iter().position(|known| known.eq_ignore_ascii_case(item))? {
        0 => file.absolute().map_or(Value::Null, |path| text(&path)),
        1 => file.path.file_name().map_or(Value::Null, |name| text(name.as_ref())),
        2 => Value::Long(file.size as i64),
        _ => Value::Timestamp((file.modified / 1_000_000) as i64),
    })
}
