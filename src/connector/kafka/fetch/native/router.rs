//! The thread that asks the brokers who leads each partition.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{MetadataRequest, MetadataResponse};

use super::board::{Board, Route};
use super::connection::{Address, Connection, check, topic_name};
use super::{Declined, declined, leader};
use crate::connector::kafka::start::{PartitionId, TopicId};

/// A leader that hangs, or is cut off from the others, does not say that it has been replaced.
const REFRESH: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(10);

pub fn start(board: Arc<Board>) -> Result<()> {
    std::thread::Builder::new().name("kafka leaders".into()).spawn(move || run(&board))?;
    Ok(())
}

fn run(board: &Arc<Board>) {
    let mut bootstrap = board.options.bootstrap.clone();
    fastrand::shuffle(&mut bootstrap);
    let connect = |to: &Address| Connection::new(to.clone(), board.options.clone(), TIMEOUT);
    let mut connection = connect(&bootstrap[0]);
    // Whom to ask next, if this one does not know. Brokers may have left since the script was written.
    let (mut others, mut alive) = (VecDeque::from(bootstrap[1..].to_vec()), Vec::new());
    while let Some(topics) = board.await_lookup(REFRESH) {
        if topics.is_empty() {
            continue;
        }
        let has_all = match connection.ask(&request(&topics)) {
            Ok(answer) => {
                let routes = Routes::new(&answer);
                alive = routes.brokers.values().cloned().collect();
                board.route(&topics, |id, topic_id| routes.find(id, topic_id))
            }
            Err(error) if error.is::<Declined>() => {
                board.route(&topics, |_, _| Err(declined(&error)))
            }
            Err(error) => board.route(&topics, |_, _| Err(anyhow!("{error:#}"))),
        };
        for address in board.enlist_leaders() {
            if let Err(error) = leader::start(board.clone(), address) {
                board.give_up(&error.to_string());
            }
        }
        if !has_all {
            if others.is_empty() {
                others.extend(alive.iter().chain(&bootstrap).cloned());
            }
            connection = others.pop_front().map_or(connection, |next| connect(&next));
        }
    }
}

fn request(topics: &BTreeSet<String>) -> MetadataRequest {
    let named = |name: &String| MetadataRequestTopic::default().with_name(Some(topic_name(name)));
    MetadataRequest::default()
        .with_topics(Some(topics.iter().map(named).collect()))
        .with_allow_auto_topic_creation(false)
}

struct Routes<'a> {
    brokers: HashMap<i32, Address>,
    answer: &'a MetadataResponse,
}

impl Routes<'_> {
    fn new(answer: &MetadataResponse) -> Routes<'_> {
        let brokers = answer.brokers.iter().filter_map(|it| {
            Some((
                *it.node_id,
                Address { host: it.host.to_string(), port: it.port.try_into().ok()? },
            ))
        });
        Routes { brokers: brokers.collect(), answer }
    }

    fn find(&self, id: &PartitionId, topic_id: &TopicId) -> Result<Route> {
        let mut topics = self.answer.topics.iter();
        let topic =
            topics.find(|it| it.name.as_ref().is_some_and(|name| name.as_str() == id.topic));
        let topic = topic.context("its topic is not known")?;
        check(topic.error_code)?;
        // The watcher decides where the new one is read from.
        let is_same = TopicId::new(&BASE64_STANDARD_NO_PAD.encode(topic.topic_id)) == *topic_id;
        ensure!(is_same, "its topic has been made again");
        let partition = topic.partitions.iter().find(|it| it.partition_index == id.number);
        let partition = partition.context("it is not known")?;
        let leader = self.brokers.get(&partition.leader_id).context("there is no leader")?;
        Ok(Route { leader: leader.clone(), epoch: partition.leader_epoch, topic: topic.topic_id })
    }
}
