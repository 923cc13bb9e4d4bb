//! A way to a server on which one connection goes silent, as it does when a network drops packets.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

pub struct Relay {
    pub port: u16,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    is_triggered: AtomicBool,
    is_released: AtomicBool,
    is_dropped: AtomicBool,
    /// If given, the trigger counts only after this, and the client's connection is then broken.
    cuts_after: Option<&'static str>,
}

impl Relay {
    /// The first client to send `trigger` hears no more until `release`, and the server does not
    /// hear that it has left.
    pub fn start(server_port: u16, trigger: &'static str) -> Relay {
        Relay::start_with(server_port, trigger, State::default())
    }

    /// The first client to send `earlier` and then `trigger` loses its connection, and the answer.
    pub fn cutting(server_port: u16, earlier: &'static str, trigger: &'static str) -> Relay {
        Relay::start_with(
            server_port,
            trigger,
            State { cuts_after: Some(earlier), ..State::default() },
        )
    }

    pub fn is_triggered(&self) -> bool {
        self.state.is_triggered.load(SeqCst)
    }

    fn start_with(server_port: u16, trigger: &'static str, state: State) -> Relay {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Relay { port: listener.local_addr().unwrap().port(), state: Arc::new(state) };
        let state = relay.state.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if state.is_dropped.load(SeqCst) {
                    return;
                }
                let server = TcpStream::connect(("127.0.0.1", server_port)).unwrap();
                let state = state.clone();
                std::thread::spawn(move || join(&client, &server, trigger, &state));
            }
        });
        relay
    }

    pub fn release(&self) {
        self.state.is_released.store(true, SeqCst);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.release();
        self.state.is_dropped.store(true, SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn join(client: &TcpStream, server: &TcpStream, trigger: &str, state: &State) {
    let is_silent = AtomicBool::new(false);
    let hold = || {
        while is_silent.load(SeqCst) && !state.is_released.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(10));
        }
    };
    let copy = |mut from: &TcpStream, mut to: &TcpStream| {
        let (mut buffer, mut is_armed) = ([0; 1 << 16], false);
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            hold();
            let text = String::from_utf8_lossy(&buffer[..count]);
            is_armed |= state.cuts_after.is_none_or(|earlier| text.contains(earlier));
            if is_armed && text.contains(trigger) && !state.is_triggered.swap(true, SeqCst) {
                is_silent.store(true, SeqCst);
                state.cuts_after.inspect(|_| _ = client.shutdown(Shutdown::Both));
            }
            let _ = to.write_all(&buffer[..count]);
        }
        hold();
        let _ = to.shutdown(Shutdown::Both);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| copy(client, server));
        copy(server, client);
    });
}
