//! A way to a store that counts its requests, and spoils chosen ones.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

pub struct Wire {
    pub port: u16,
    state: Arc<State>,
}

#[derive(Clone, Copy)]
pub enum Fault {
    /// The server never hears it, and the connection is cut.
    LoseRequest,
    /// The server carries it out, and the connection is cut in place of its answer.
    LoseAnswer,
    /// The server never hears it, and the client is given this HTTP status.
    Answer(u16),
}

#[derive(Default)]
struct State {
    /// The start of each thing that a client has sent.
    sent: Mutex<Vec<String>>,
    faults: Mutex<Vec<(String, Fault)>>,
    is_dropped: AtomicBool,
}

impl Wire {
    pub fn start(server_port: u16) -> Wire {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let wire = Wire { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = wire.state.clone();
        std::thread::spawn(move || {
            let clients = listener.incoming().flatten();
            for client in clients.take_while(|_| !state.is_dropped.load(SeqCst)) {
                if let Ok(server) = TcpStream::connect(("127.0.0.1", server_port)) {
                    let state = state.clone();
                    std::thread::spawn(move || join(&client, &server, &state));
                }
            }
        });
        wire
    }

    /// How many requests have had this near their start. All of HTTP's have ` HTTP/1.1`.
    pub fn count(&self, text: &str) -> usize {
        self.state.sent.lock().unwrap().iter().filter(|it| it.contains(text)).count()
    }

    /// Spoils the next request that has this text near its start.
    pub fn spoil(&self, text: &str, fault: Fault) {
        self.state.faults.lock().unwrap().push((text.into(), fault));
    }

    /// Whether every fault has met its request.
    pub fn has_spoilt_all(&self) -> bool {
        self.state.faults.lock().unwrap().is_empty()
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.state.is_dropped.store(true, SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn join(mut client: &TcpStream, mut server: &TcpStream, state: &State) {
    let loses_answer = &AtomicBool::new(false);
    let _ = (client.set_nodelay(true), server.set_nodelay(true));
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(count @ 1..) = server.read(&mut buffer) {
                if loses_answer.load(SeqCst) || client.write_all(&buffer[..count]).is_err() {
                    break;
                }
            }
            let _ = client.shutdown(Shutdown::Both);
        });
        let mut buffer = [0; 1 << 16];
        while let Ok(count @ 1..) = client.read(&mut buffer) {
            let start = String::from_utf8_lossy(&buffer[..count.min(1000)]).into_owned();
            let mut faults = state.faults.lock().unwrap();
            let at = faults.iter().position(|(text, _)| start.contains(text));
            let fault = at.map(|at| faults.remove(at).1);
            drop(faults);
            state.sent.lock().unwrap().push(start);
            match fault {
                Some(Fault::LoseRequest) => break,
                Some(Fault::LoseAnswer) => loses_answer.store(true, SeqCst),
                Some(Fault::Answer(status)) => {
                    let head = "Content-Length: 0\r\nETag: \"0\"\r\nConnection: close";
                    let _ = write!(client, "HTTP/1.1 {status} Spoilt\r\n{head}\r\n\r\n");
                    let _ = std::io::copy(&mut client, &mut std::io::sink());
                    break;
                }
                None => {}
            }
            let _ = server.write_all(&buffer[..count]);
        }
        let _ = server.shutdown(Shutdown::Both);
    });
}
