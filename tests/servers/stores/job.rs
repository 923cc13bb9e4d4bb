//! A running count of a file's lines, whose output shows any that is lost or counted twice.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::support::app::{App, finished_rows, sorted};
use crate::support::stores::borrowed;

pub struct Job {
    dir: TempDir,
    pub script: String,
    pub lines: usize,
}

impl Job {
    /// `more` may write the stream `counts` to further outputs.
    pub fn new(checkpoints: &str, more: &str) -> Job {
        let dir = TempDir::new().unwrap();
        let folder = dir.path().display();
        fs::write(dir.path().join("in"), "").unwrap();
        let script = format!(
            r#"SET stormcql.checkpoint.uri = "{checkpoints}";
            SET stormcql.checkpoint.interval = "200 ms";
            SET streaming.storm.killtask.waitseconds = 0;
            CREATE INPUT STREAM numbers (n LONG) SOURCE FileInput
                PROPERTIES (path = "{folder}/in", follow = true);
            CREATE OUTPUT STREAM kept SINK FileOutput
                PROPERTIES (path = "{folder}/out", rollInterval = "100 ms");
            INSERT INTO STREAM counts SELECT count(*) AS n FROM numbers[RANGE UNBOUNDED];
            INSERT INTO kept SELECT * FROM counts;
            {more}
            SUBMIT APPLICATION job;"#
        );
        Job { dir, script, lines: 0 }
    }

    pub fn run(&self, variables: &[(String, String)]) -> App {
        App::start(&self.script, &borrowed(variables))
    }

    pub fn feed(&mut self) {
        let mut input = File::options().append(true).open(self.dir.path().join("in")).unwrap();
        input.write_all("7\n".repeat(100).as_bytes()).unwrap();
        self.lines += 100;
    }

    pub fn folder(&self) -> PathBuf {
        self.dir.path().into()
    }

    pub fn expected(&self) -> Vec<String> {
        sorted((1..=self.lines).map(|count| count.to_string()).collect())
    }

    /// Whether as many rows as were fed have been published, which must then be the right ones.
    #[track_caller]
    pub fn is_published(&self) -> bool {
        let rows = finished_rows(&self.dir.path().join("out"));
        assert!(rows.len() < self.lines || rows == self.expected(), "{rows:?}");
        rows.len() >= self.lines
    }

    /// Waits until a complete checkpoint covers all that was fed.
    #[track_caller]
    pub fn await_published(&self, app: &mut App) {
        app.wait_until("the counts to be published", |_| self.is_published());
    }
}

/// The variables, with one more or one changed.
pub fn with(
    mut variables: Vec<(String, String)>,
    name: &str,
    value: &str,
) -> Vec<(String, String)> {
    variables.push((name.into(), value.into()));
    variables
}
