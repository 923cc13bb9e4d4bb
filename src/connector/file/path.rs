//! The `path` property, which names something on a disk that the task has mounted, or in a store.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use anyhow::{Error, Result};

use super::opened::Opened;
use super::remote::{Object, Remote};
use super::{INPUT, LOOKUP, OUTPUT};
use crate::code;
use crate::connector::Role;
use crate::properties::{Configured, Review, Values};
use crate::storage::Address;

pub enum Location {
    Local(String),
    Remote(Address),
}

/// The error does not quote it.
fn locate(written: &str) -> Result<Location, String> {
    match Address::remote(written) {
        Some(address) => address.map(Location::Remote),
        None => local(written).map(Location::Local),
    }
}

/// A path as it was written, or that of a `file:` URL.
fn local(written: &str) -> Result<String, String> {
    if written == "~" || written.starts_with("~/") {
        return Err(
            "`path` cannot start with ~, which only a shell knows: write ${env:HOME}".into()
        );
    }
    let is_scheme = |text: &str| {
        text.len() > 1 && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let Some((scheme, rest)) = written.split_once(":/").filter(|(start, _)| is_scheme(start))
    else {
        return Ok(written.into());
    };
    // A URL's parser would take a glob's `?` for the start of a query.
    let path = rest.strip_prefix("//").or(rest.strip_prefix("/localhost/")).unwrap_or(rest);
    if !scheme.eq_ignore_ascii_case("file") || path.starts_with('/') {
        return Err(format!(
            "`path` is a URL ({scheme}://…), but only s3://, s3a://, hdfs:// and local files can be \
             read and written: mount the store on every supervisor, and give its path there"
        ));
    }
    Ok(format!("/{}", percent_encoding::percent_decode_str(path).decode_utf8_lossy()))
}

pub fn check(review: &mut Review, _: Role) {
    if let Some(Err(why)) = review.values().text("path").map(locate) {
        review.error(code::UNSUPPORTED, "path", why);
    }
}

pub fn of(values: &Values) -> Result<Location> {
    locate(values.text("path").unwrap_or_default()).map_err(Error::msg)
}

/// Opens what a command names. Gives none if that is not a file.
pub fn open_sample(path: &Path) -> Result<Option<Opened>> {
    let Some(address) = path.to_str().and_then(Address::remote) else {
        return Ok(path
            .metadata()?
            .is_file()
            .then(|| File::open(path))
            .transpose()?
            .map(Opened::Local));
    };
    let at = Remote::open(&address.map_err(Error::msg)?, Duration::from_secs(10))?;
    Ok(Object::now_at(&at)?.as_ref().map(Opened::of).transpose()?)
}

/// Whether it is a connector of files whose `path` depends on the current folder.
pub fn has_relative_path(connector: &Configured) -> bool {
    let is_file = [&INPUT, &LOOKUP, &OUTPUT].iter().any(|it| it.definition.name == connector.name);
    let path = connector.get("path").filter(|_| is_file).and_then(|path| locate(path).ok());
    matches!(path, Some(Location::Local(path)) if !path.starts_with('/'))
}
