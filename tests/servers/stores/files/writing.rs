//! Parts, through kills and failed requests.

use std::time::Duration;

use super::{Store, ids, input};
use crate::support::minio::Minio;
use crate::support::stores::get;
use crate::support::wire::{Fault, Wire};

fn lines(ids: std::ops::Range<u64>) -> String {
    ids.map(|id| format!("{id},{}\n", ["a", "b/c", "d e"][id as usize % 3])).collect()
}

/// The ids in a folder's finished files.
fn landed(store: &Store, folder: &str, serde: &str) -> Vec<u64> {
    let script =
        input(&format!("path = 'STORE/{folder}', recursive = true")).replace("CsvSerDe", serde);
    ids(store.rows(&(script + "SELECT id FROM s WHERE text IS NOT NULL")))
}

pub(super) fn the_examples_land_files_and_query_them(store: &Store) {
    for _ in 0..2 {
        store.stormcql(&["run", "examples/landing.cql", "--engine=direct"]).sorted_rows();
    }
    let names = store.names("landing/products");
    let successes = names.iter().filter(|name| name.ends_with("/_SUCCESS")).count();
    let parts =
        names.iter().filter(|it| it.starts_with("day=") && it.ends_with(".parquet")).count();
    assert!(parts > 1 && parts == successes && names.len() == 2 * parts, "{names:?}");
    let rows = store.stormcql(&["run", "examples/lake.sql", "--engine=direct"]).sorted_rows();
    assert_eq!(rows, ["2024-02-09,22,fig,3,2", "2024-02-09,23,tea,2,2"]);
}

/// One output finishes its parts at each checkpoint, and the other's span them.
pub(super) fn each_row_is_written_once_through_kills(store: &Store) {
    let kills = std::env::var("STORMCQL_KILLS").map_or(3, |it| it.parse().unwrap());
    let script = |tasks: u64, follow: bool| {
        format!(
            "SET stormcql.checkpoint.uri = 'STORE/killed/checkpoints';
             SET stormcql.checkpoint.interval = '200 ms';
             {}
             CREATE OUTPUT STREAM short SERDE CsvSerDe SINK FileOutput
                PROPERTIES (path = 'STORE/killed/short', compression = gzip) PARALLEL {tasks};
             CREATE OUTPUT STREAM spanning SERDE ParquetSerDe SINK FileOutput
                PROPERTIES (path = 'STORE/killed/spanning', partitionBy = text, rollInterval = '1 h')
                PARALLEL {tasks};
             INSERT INTO short SELECT * FROM s;
             INSERT INTO spanning SELECT * FROM s;",
            input(&format!("path = 'STORE/killed/in', follow = {follow}, listInterval = '50 ms'"))
        )
    };
    let (mut rng, mut fed) = (fastrand::Rng::with_seed(1), 0);
    let mut feed = || {
        store.put(&format!("killed/in/{fed}.csv"), lines(fed..fed + 50));
        fed += 50;
    };
    let parts = || store.names("killed/short").iter().filter(|it| it.starts_with("part-")).count();
    for kill in 0..kills {
        let mut app = store.start(&script(1 + kill % 2, true));
        let enough = parts() + 3;
        app.wait_until("more parts are published", |_| {
            feed();
            std::thread::sleep(Duration::from_millis(100));
            parts() >= enough
        });
        feed();
        std::thread::sleep(Duration::from_millis(rng.u64(..300)));
    }
    store.rows(&script(1, false));
    assert_eq!(landed(store, "killed/short", "CsvSerDe"), Vec::from_iter(0..fed));
    assert_eq!(landed(store, "killed/spanning", "ParquetSerDe"), Vec::from_iter(0..fed));
    let names = [store.names("killed/short"), store.names("killed/spanning")].concat();
    assert!(!names.iter().any(|name| name.starts_with(".stormcql")), "{names:?}");
}

pub(super) fn an_open_part_outlives_a_task_without_checkpoints(store: &Store) {
    let script = "CREATE INPUT STREAM s (id LONG, text STRING) SOURCE ConsoleInput;
        CREATE OUTPUT STREAM o SERDE ParquetSerDe SINK FileOutput
            PROPERTIES (path = 'STORE/adopted', partitionBy = text);
        INSERT INTO o SELECT * FROM s";
    let mut app = store.start(script);
    app.feed("0,a\n");
    app.wait_until("the row is logged", |_| {
        store.names("adopted").iter().any(|it| it.ends_with("/.0"))
    });
    drop(app);
    store.start(script).feed("1,b\n").end().sorted_rows();
    assert_eq!(
        (landed(store, "adopted", "ParquetSerDe"), store.names("adopted").len()),
        (vec![0, 1], 2)
    );
}

/// The file takes several requests to read, and its copy several to write.
pub(super) fn failed_requests_change_no_row(minio: &Minio) {
    let wire = Wire::start(minio.port);
    let store = Store { files: minio.files(), env: minio.env() };
    let text = String::from_iter((0..10_000).map(|id| format!("{id},{}\n", "x".repeat(1000))));
    store.put("spoilt/in.csv", &text);
    // They last longer than a source waits at a time.
    (0..9).for_each(|_| wire.spoil("bytes=1048576-", Fault::Answer(503)));
    wire.spoil("GET /tests/files/spoilt/in.csv", Fault::LoseAnswer);
    wire.spoil("partNumber=2", Fault::LoseRequest);
    wire.spoil("x-amz-copy-source", Fault::LoseAnswer);
    let script = input("path = 'STORE/spoilt/in.csv'")
        + "SET stormcql.checkpoint.uri = 'STORE/spoilt/checkpoints';
           SET stormcql.checkpoint.interval = '1 h';
           CREATE OUTPUT STREAM o SINK FileOutput PROPERTIES (path = 'STORE/spoilt/out');
           INSERT INTO o SELECT * FROM s";
    let ended =
        Store { files: minio.files(), env: minio.env_through(wire.port) }.start(&script).end();
    ended.sorted_rows();
    assert!(
        wire.has_spoilt_all() && ended.messages.contains("waiting for S3"),
        "{}",
        ended.messages
    );
    let [part] = &store.names("spoilt/out")[..] else { panic!("{:?}", store.names("spoilt/out")) };
    assert!(get(&store.files, &format!("/files/spoilt/out/{part}")) == text.as_bytes());
}
