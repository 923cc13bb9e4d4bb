//! A script under `stormcql run`, with its output at hand while it runs.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// Long enough for a loaded machine. Tests wait for a condition, so only a failure takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// The command is killed when this is dropped.
pub struct App {
    child: Child,
    dir: TempDir,
}

/// What a command that has ended left behind.
pub struct Ended {
    pub code: Option<i32>,
    pub rows: Vec<String>,
    pub messages: String,
}

impl App {
    /// Runs a script on the direct engine.
    pub fn start(script: &str, variables: &[(&str, &str)]) -> App {
        App::start_with(script, variables, &[])
    }

    pub fn start_with(script: &str, variables: &[(&str, &str)], arguments: &[&str]) -> App {
        let dir = TempDir::new().unwrap();
        fs::write(dir.path().join("app.cql"), script).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_stormcql"));
        command.args(["run", "app.cql", "--engine", "direct"]).args(arguments).current_dir(&dir);
        command.env("TZ", "UTC").envs(variables.iter().copied());
        App::watch(command, dir)
    }

    /// Starts any command of ours, in the folder that it names.
    pub fn spawn(command: Command) -> App {
        App::watch(command, TempDir::new().unwrap())
    }

    fn watch(mut command: Command, dir: TempDir) -> App {
        let file = |name| File::create(dir.path().join(name)).unwrap();
        command.stdin(Stdio::piped()).stdout(file("out")).stderr(file("err"));
        App { child: command.spawn().unwrap(), dir }
    }

    /// Gives a ConsoleInput some text.
    pub fn feed(&mut self, text: &str) -> &mut App {
        // A command that has already failed says why in its messages.
        let _ = self.child.stdin.as_mut().unwrap().write_all(text.as_bytes());
        self
    }

    pub fn close_input(&mut self) {
        self.child.stdin = None;
    }

    /// The whole lines printed so far.
    pub fn rows(&self) -> Vec<String> {
        let text =
            String::from_utf8_lossy(&fs::read(self.dir.path().join("out")).unwrap()).into_owned();
        text.split_inclusive('\n')
            .filter_map(|line| Some(line.strip_suffix('\n')?.into()))
            .collect()
    }

    pub fn messages(&self) -> String {
        fs::read_to_string(self.dir.path().join("err")).unwrap()
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut holds: impl FnMut(&App) -> bool) {
        let began = Instant::now();
        loop {
            let over = self.child.try_wait().unwrap().is_some() || began.elapsed() > PATIENCE;
            if holds(self) {
                return;
            }
            let last: Vec<_> = self.rows().into_iter().rev().take(20).rev().collect();
            assert!(!over, "waited in vain for {what}; last rows: {last:?}\n{}", self.messages());
            std::thread::sleep(Duration::from_millis(25));
        }
    }

    /// Waits for at least so many rows, and gives all of them.
    #[track_caller]
    pub fn await_rows(&mut self, count: usize) -> Vec<String> {
        self.wait_until(&format!("{count} rows"), |app| app.rows().len() >= count);
        self.rows()
    }

    #[track_caller]
    pub fn await_message(&mut self, part: &str) {
        self.wait_until(&format!("the message `{part}`"), |app| app.messages().contains(part));
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: kill takes no pointers.
        unsafe { libc::kill(self.child.id() as i32, signal) };
    }

    /// Closes its input, and waits for it to end.
    #[track_caller]
    pub fn end(&mut self) -> Ended {
        self.close_input();
        let began = Instant::now();
        while self.child.try_wait().unwrap().is_none() {
            assert!(began.elapsed() < PATIENCE, "it did not end:\n{}", self.messages());
            std::thread::sleep(Duration::from_millis(10));
        }
        let code = self.child.wait().unwrap().code();
        Ended { code, rows: self.rows(), messages: self.messages() }
    }
}

impl Drop for App {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Ended {
    /// The rows of a run that succeeded, sorted.
    #[track_caller]
    pub fn sorted_rows(&self) -> Vec<String> {
        assert_eq!(self.code, Some(0), "{}", self.messages);
        sorted(self.rows.clone())
    }

    /// The sorted rows that the printed changes add up to.
    #[track_caller]
    pub fn table(&self) -> Vec<String> {
        assert_eq!(self.code, Some(0), "{}", self.messages);
        let mut rows = Vec::new();
        for (kind, row) in self.rows.iter().map(|line| line.split_once(',').unwrap()) {
            match kind {
                "+I" | "+U" => rows.push(row.to_owned()),
                _ => _ = rows.swap_remove(rows.iter().position(|held| held == row).unwrap()),
            }
        }
        sorted(rows)
    }

    /// Asserts that the run failed with a message that has these parts, and no marker password.
    #[track_caller]
    pub fn failed_with(&self, parts: &[&str]) {
        assert_eq!(self.code, Some(1), "{}", self.messages);
        assert!(parts.iter().all(|part| self.messages.contains(part)), "{}", self.messages);
        assert!(!self.messages.contains("marker-"), "{}", self.messages);
    }
}

/// Where the files lie, or lay, that a process has open.
pub fn open_files(process: u32) -> Vec<std::path::PathBuf> {
    let links = fs::read_dir(format!("/proc/{process}/fd")).unwrap();
    links.filter_map(|link| fs::read_link(link.ok()?.path()).ok()).collect()
}

/// The sorted lines of a FileOutput's finished parts.
pub fn finished_rows(folder: &Path) -> Vec<String> {
    let parts = glob::glob(folder.join("part-*").to_str().unwrap()).unwrap().flatten();
    let text: String = parts.map(|part| fs::read_to_string(part).unwrap()).collect();
    sorted(text.lines().map(String::from).collect())
}

pub fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

/// Runs named checks side by side, so that they can share a server and a failure names its own.
#[macro_export]
macro_rules! side_by_side {
    ($shared:expr => $($check:ident),+ $(,)?) => {
        std::thread::scope(|scope| {$(
            let thread = std::thread::Builder::new().name(stringify!($check).into());
            thread.spawn_scoped(scope, || $check($shared)).unwrap();
        )+})
    };
}
