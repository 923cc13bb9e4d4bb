//! FileInput, FileOutput and the `filesystem` table, on either store.

mod reading;
mod writing;

use std::process::Command;
use std::sync::Arc;

use stormcql::storage::FileSystem;

use crate::side_by_side;
use crate::support::app::{App, Ended};
use crate::support::hdfs::{self, Hdfs};
use crate::support::minio::Minio;
use crate::support::network::Network;
use crate::support::stores::{borrowed, names, put};
use reading::*;
use writing::*;

struct Store {
    files: Arc<dyn FileSystem>,
    env: Vec<(String, String)>,
}

#[test]
#[ignore = "needs MinIO"]
fn on_s3() {
    let minio = &Minio::start();
    check(&Store { files: minio.files(), env: minio.env() });
    side_by_side!(minio => failed_requests_change_no_row, an_idle_application_only_lists);
}

#[test]
#[ignore = "starts HDFS"]
fn on_hdfs() {
    hdfs::class_path();
    let network = Network::create();
    let _inside = network.enter();
    let hdfs = &Hdfs::start();
    let store = Store { files: hdfs.files(), env: hdfs.env() };
    check(&store);
    what_hadoop_appends_is_followed(&store, hdfs);
}

fn check(store: &Store) {
    side_by_side!(store =>
        folders_globs_and_tables_are_read,
        replaced_files_are_followed_and_resumed,
        the_examples_land_files_and_query_them,
        each_row_is_written_once_through_kills,
        an_open_part_outlives_a_task_without_checkpoints,
    );
}

impl Store {
    /// Scripts name the store as `STORE`.
    fn start(&self, script: &str) -> App {
        App::start(&script.replace("STORE/", &self.files.url("/files/")), &borrowed(&self.env))
    }

    fn rows(&self, script: &str) -> Vec<String> {
        self.start(script).end().sorted_rows()
    }

    fn stormcql(&self, arguments: &[&str]) -> Ended {
        let mut command = Command::new(env!("CARGO_BIN_EXE_stormcql"));
        command.args(arguments).current_dir(env!("CARGO_MANIFEST_DIR")).envs(self.env.clone());
        command.env("LANDING", self.files.url("/files/landing")).env("TZ", "UTC");
        App::spawn(command).end()
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        put(&self.files, &format!("/files/{name}"), content);
    }

    fn names(&self, folder: &str) -> Vec<String> {
        names(&self.files, &format!("/files/{folder}"))
    }
}

/// A stream `s` of `id` and `text`.
fn input(properties: &str) -> String {
    format!(
        "CREATE INPUT STREAM s (id LONG, text STRING) SERDE CsvSerDe
            SOURCE FileInput PROPERTIES ({properties});"
    )
}

fn ids(rows: Vec<String>) -> Vec<u64> {
    let mut ids = Vec::from_iter(rows.iter().map(|row| row.parse::<u64>().unwrap()));
    ids.sort();
    ids
}
