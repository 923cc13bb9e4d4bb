//! What FileOutput's table of properties cannot check.

use super::folder_time::FolderTime;
use super::folders::Partitioning;
use super::store::MAX_PART_BYTES;
use crate::code;
use crate::connector::file::path;
use crate::connector::file::remote::is_url;
use crate::connector::{Role, Traits};
use crate::format::parquet;
use crate::properties::{Review, Values};

pub fn check(review: &mut Review, role: Role) {
    path::check(review, role);
    let Role::Sink { columns, serde } = role else { return };
    let partitioning = Partitioning::new(review.values().text("partitionBy"), columns);
    let values = review.values();
    if let Ok(partitioning) = &partitioning
        && values.choice("successFrom") == Some("folder")
        && !values.is_deferred("folderTime")
        && let Err(why) = FolderTime::new(&values, columns, partitioning.places())
    {
        review.error(code::PROPERTY_RANGE, "folderTime", why);
    }
    let is_remote = review.values().text("path").is_some_and(is_url);
    if is_remote && review.values().size("rollSize").is_some_and(|size| size > MAX_PART_BYTES) {
        let why = "on S3 and HDFS, `rollSize` can be at most 4 GB";
        review.error(code::PROPERTY_RANGE, "rollSize", why);
    }
    if review.values().text("nullFolder").is_some_and(|name| name.contains('/')) {
        review.error(code::PROPERTY_RANGE, "nullFolder", "`nullFolder` cannot have a slash");
    }
    match partitioning.map(|it| it.suits(serde, columns)) {
        Err(why) => _ = review.error(code::PROPERTY_RANGE, "partitionBy", why),
        Ok(Err(why)) => _ = review.error(code::UNSUPPORTED, "partitionBy", why),
        Ok(Ok(())) => {}
    }
    if review.values().is_set("partitionBy") && serde.name == "BinarySerDe" {
        let why = "`partitionBy` leaves columns out of the records, but BinarySerDe lays out all";
        review.error(code::UNSUPPORTED, "partitionBy", why);
    }
    let has_codec = parquet::is_parquet(serde) && serde.get("codec").is_some();
    if has_codec && review.values().is_set("compression") {
        let why = "give either `compression` or ParquetSerDe's `codec`, which mean the same";
        review.error(code::UNSUPPORTED, "compression", why);
    }
}

/// Only a task that has all of a folder's rows can say that the folder is complete.
pub fn traits(values: &Values) -> Traits {
    let single_task =
        values.is_deferred("successAfter") || values.duration("successAfter").is_some();
    let timed = single_task && values.choice("successFrom") == Some("rows");
    Traits { timed, single_task, ..Traits::default() }
}
