//! What a worker tells the shim, with the test in Storm's place.

use std::collections::VecDeque;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::daemon::{succeed, unused_port};

const STORMCQL: &str = env!("CARGO_BIN_EXE_stormcql");
/// Long enough for a loaded machine. Tests wait for a condition, so only a failure takes this long.
const PATIENCE: Duration = Duration::from_secs(60);
const OPEN_FILES: usize = 40;

/// The one task of an application that copies `s` to `o`, with the sink chained to the source.
struct Spout {
    process: Child,
    output: BufReader<ChildStdout>,
    folder: TempDir,
    /// Every message so far, but for `sync`.
    told: String,
}

impl Spout {
    fn start(source: &str, sink: &str, env: Value) -> Spout {
        Spout::start_with("", source, sink, env)
    }

    fn start_with(settings: &str, source: &str, sink: &str, env: Value) -> Spout {
        let folder = TempDir::new().unwrap();
        let script = format!(
            "SET stormcql.chaining = true; {settings}
             CREATE INPUT STREAM s (n INT) SOURCE {source}; CREATE OUTPUT STREAM o SINK {sink};
             INSERT INTO o SELECT n FROM s"
        );
        fs::write(folder.path().join("app.cql"), script).unwrap();
        fs::write(folder.path().join("in.csv"), "").unwrap();
        let compile = ["compile", "app.cql", "-o", "app.json"];
        succeed(Command::new(STORMCQL).args(compile).current_dir(&folder));

        let mut worker = Command::new("sh");
        worker.args(["-c", &format!(r#"ulimit -n {OPEN_FILES}; exec "$0" worker"#), STORMCQL]);
        worker.current_dir(&folder).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = worker.spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let mut spout = Spout { process, output, folder, told: String::new() };
        spout.send(json!({
            "conf": {"stormcql.descriptor": "app.json", "stormcql.run": "1", "stormcql.env": env},
            "pidDir": ".",
            "context": {"taskid": 1, "componentid": "s", "task->component": {"1": "s", "2": "o"}},
        }));
        spout.send(json!({ "command": "activate" }));
        spout
    }

    fn send(&mut self, message: Value) {
        // A worker that has ended has said why.
        _ = write!(self.process.stdin.as_ref().unwrap(), "{message}\nend\n");
    }

    fn feed(&self, text: &str) {
        fs::write(self.folder.path().join("in.csv"), text).unwrap();
    }

    /// Asks for tuples until the worker says what is wanted.
    #[track_caller]
    fn await_message(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        let began = Instant::now();
        loop {
            let mut line = String::new();
            let ended = self.output.read_line(&mut line).unwrap() == 0;
            assert!(!ended && began.elapsed() < PATIENCE, "waited in vain:\n{}", self.told);
            let Ok(message) = serde_json::from_str::<Value>(&line) else { continue };
            if message["command"] == "sync" {
                self.send(json!({ "command": "next" }));
                continue;
            }
            self.told += &line;
            if wanted(&message) {
                return message;
            }
        }
    }

    #[track_caller]
    fn await_figures(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        self.await_message(|it| it["command"] == "metrics" && wanted(&it["params"]))["params"]
            .take()
    }

    #[track_caller]
    fn await_outage(&mut self) -> Value {
        self.await_figures(|it| it["outages"] != json!([]))["outages"][0].take()
    }

    /// An outage that nothing ends is also forgotten, but with no such words.
    #[track_caller]
    fn await_end_of_outage(&mut self) {
        self.await_message(|it| it["msg"].as_str().is_some_and(|it| it.contains("answers again")));
        self.await_figures(|it| it["outages"] == json!([]));
    }
}

impl Drop for Spout {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

const FILE: &str = "FileInput PROPERTIES (path = 'in.csv', follow = true)";

fn tcp(connector: &str, port: u16) -> String {
    format!("{connector} PROPERTIES (server = '127.0.0.1', port = {port})")
}

fn listen(port: u16) -> TcpListener {
    TcpListener::bind(("127.0.0.1", port)).unwrap()
}

#[test]
fn a_chained_sink_that_hangs_is_a_stall_and_an_idle_source_is_none() {
    let port = unused_port();
    let mut spout = Spout::start(FILE, &tcp("TCPClientOutput", port), json!({}));
    let stall = |figures: &Value| figures["acked_age_ms"].as_i64().unwrap();
    spout.feed("1\n");
    spout.await_figures(|it| stall(it) > 2000);
    let _server = listen(port);
    spout.await_figures(|it| stall(it) < 500);
    (0..3).for_each(|_| _ = spout.await_figures(|_| true));
    spout.await_figures(|it| stall(it) < 500);
}

#[test]
fn a_deactivated_spout_takes_a_last_checkpoint_although_it_gets_only_answers() {
    let settings =
        "SET stormcql.checkpoint.uri = '${env:STORE}'; SET stormcql.checkpoint.interval = '1 h';";
    // That sink has a task of its own, which nobody runs.
    let sink = "FileOutput PROPERTIES (path = 'out')";
    let store = TempDir::new().unwrap();
    let mut spout = Spout::start_with(settings, FILE, sink, json!({ "STORE": store.path() }));
    let head = |id| store.path().join(format!("app/checkpoints/1-1/{id}.0.head"));
    let (mut unacked, mut is_active, began) = (VecDeque::new(), true, Instant::now());
    let mut mark = Value::Null;
    while mark["complete"]["number"] != 1 {
        let mut line = String::new();
        let ended = spout.output.read_line(&mut line).unwrap() == 0;
        assert!(!ended && began.elapsed() < PATIENCE, "waited in vain:\n{}", spout.told);
        let Ok(mut message) = serde_json::from_str::<Value>(&line) else { continue };
        if message["command"] == "emit" {
            unacked.push_back(message["id"].take());
            if message["stream"] == "o" {
                mark = message["tuple"][1]["mark"].take();
            }
        } else if message["command"] != "sync" {
            spout.told += &line;
        } else if let Some(id) = unacked.pop_front() {
            spout.send(json!({ "command": "ack", "id": id }));
        } else {
            assert!(is_active, "it waits for a command that Storm would not send");
            is_active = mark["activity"] != "running";
            spout.send(json!({ "command": if is_active { "next" } else { "deactivate" } }));
        }
        // Any head will do for the sink's.
        if head("s").exists() && !head("o").exists() {
            fs::hard_link(head("s"), head("o")).unwrap();
        }
    }
    assert_eq!((is_active, &mark["activity"]), (false, &json!("stopped")));
}

#[test]
fn a_tcp_sink_waits_for_its_server_only_from_its_first_row() {
    let mut spout = Spout::start(FILE, &tcp("TCPClientOutput", unused_port()), json!({}));
    spout.await_message(|it| it["msg"].as_str().is_some_and(|it| it.contains("waiting for")));
    for _ in 0..2 {
        assert_eq!(spout.await_figures(|_| true)["outages"], json!([]));
    }
    let fed_at = Instant::now();
    spout.feed("1\n");
    let waited = spout.await_outage()["waited_ms"].as_u64().unwrap();
    assert!(u128::from(waited) <= fed_at.elapsed().as_millis(), "{}", spout.told);
}

#[test]
fn a_tcp_server_that_is_back_need_not_send_anything() {
    let port = unused_port();
    let mut spout = Spout::start(&tcp("TCPClientInput", port), "ConsoleOutput", json!({}));
    spout.await_outage();
    let _server = listen(port);
    spout.await_end_of_outage();
}

#[test]
fn a_lack_of_room_for_clients_ends_when_they_leave() {
    let port = unused_port();
    let source = format!("TCPServerInput PROPERTIES (bind = '127.0.0.1', port = {port})");
    let mut spout = Spout::start(&source, "ConsoleOutput", json!({}));
    let connect = || TcpStream::connect(("127.0.0.1", port));
    spout.await_figures(|_| connect().is_ok());
    let clients = Vec::from_iter((0..OPEN_FILES).map(|_| connect().unwrap()));
    assert!(spout.await_outage()["server"].as_str().unwrap().starts_with("room for another"));
    drop(clients);
    spout.await_end_of_outage();
}

#[test]
fn logs_figures_and_errors_name_a_variable_and_not_its_value() {
    let port = unused_port();
    let source = tcp("TCPClientInput", port).replace("127.0.0.1", "${env:HOST}");
    let mut spout = Spout::start(&source, "ConsoleOutput", json!({ "HOST": "127.0.0.1" }));
    let server = format!("the TCP server at ${{env:HOST}}:{port}");
    assert_eq!(spout.await_outage()["server"], server);
    assert!(spout.told.contains(&format!("waiting for {server}")), "{}", spout.told);
    assert!(!spout.told.contains("127.0.0.1"), "{}", spout.told);

    let source = "FileInput PROPERTIES (path = '${env:IN}')";
    let mut spout = Spout::start(source, "ConsoleOutput", json!({ "IN": "marker.csv" }));
    spout.await_message(|it| it["command"] == "error");
    assert!(spout.told.contains("${env:IN}") && !spout.told.contains("marker"), "{}", spout.told);
}
