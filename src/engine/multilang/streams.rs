//! A task's links, as Storm's streams, routes and task ids.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use crate::descriptor::Edge;
use crate::task::{Peer, Task, Wire};

#[derive(Clone, Copy)]
pub struct Address<'a> {
    /// As JSON.
    pub quoted_stream: &'a str,
    pub route: usize,
}

/// A spout's stream that nothing reads, so that Storm acks its tuples at once. The shim declares it.
pub const ECHO: Address = Address { quoted_stream: r#""..echo""#, route: 0 };

/// A stream that this task sends on, and how many tasks listen.
struct Outgoing {
    quoted: String,
    tasks: usize,
}

pub struct Streams {
    rows: Vec<Outgoing>,
    credit: Vec<Outgoing>,
    /// The other end of each link, by the stream that it sends on and its task id.
    peers: HashMap<(String, u32), Peer>,
}

fn credit_stream(edge: &Edge) -> String {
    format!("credit.{}.{}", edge.from, edge.stream)
}

impl Streams {
    /// `ids` has Storm's task ids for each component, in order.
    pub fn new(task: Task, ids: &BTreeMap<&str, Vec<u32>>) -> Result<Streams> {
        let mut peers = HashMap::new();
        let mut connect = |wires: Vec<Wire>,
                           sends: fn(&Edge) -> String,
                           hears: fn(&Edge) -> String| {
            let outgoing = |(edge, wire): (usize, Wire)| {
                let tasks = ids.get(wire.other.id.as_str()).into_iter().flatten().enumerate();
                peers
                    .extend(tasks.map(|(task, id)| ((hears(wire.edge), *id), Peer { edge, task })));
                let quoted = serde_json::Value::from(sends(wire.edge)).to_string();
                Outgoing { quoted, tasks: wire.other.parallelism }
            };
            wires.into_iter().enumerate().map(outgoing).collect()
        };
        let row_stream = |edge: &Edge| edge.stream.clone();
        let rows =
            connect(Wire::outputs(task.descriptor, task.component), row_stream, credit_stream);
        let credit =
            connect(Wire::inputs(task.descriptor, task.component)?, credit_stream, row_stream);
        Ok(Streams { rows, credit, peers })
    }

    pub fn receiver(&self, peer: Peer) -> Address<'_> {
        self.rows[peer.edge].to(peer.task)
    }

    pub fn sender(&self, peer: Peer) -> Address<'_> {
        self.credit[peer.edge].to(peer.task)
    }

    pub fn peer(&self, stream: String, task: u32) -> Option<Peer> {
        self.peers.get(&(stream, task)).copied()
    }
}

impl Outgoing {
    /// Storm's fields grouping sends route r to the task with index (31 + r) mod n.
    fn to(&self, index: usize) -> Address<'_> {
        let route = (index + self.tasks - 31 % self.tasks) % self.tasks;
        Address { quoted_stream: &self.quoted, route }
    }
}
