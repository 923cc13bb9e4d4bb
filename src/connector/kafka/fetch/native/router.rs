//! The thread that asks the brokers who leads each partition.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{MetadataRequest, MetadataResponse};

use super::board::{Board, Lookup, Route};
use super::connection::{Address, Connection, check, topic_name};
use super::{Declined, Options, declined, leader};
use crate::connector::kafka::start::{PartitionId, TopicId};

/// A leader that hangs, or is cut off from the others, does not say that it has been replaced.
const REFRESH: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(5);
/// A broker that is cut off goes on giving old answers, so after so many another is asked.
const RETRIES_PER_BROKER: u32 = 5;

pub fn start(board: Arc<Board>) -> Result<()> {
    std::thread::Builder::new().name("kafka leaders".into()).spawn(move || run(&board))?;
    Ok(())
}

fn run(board: &Arc<Board>) {
    let (mut brokers, mut retries) = (Brokers::new(board.options.clone()), 0);
    let mut retry_at = Instant::now();
    while let Some(Lookup { topics, is_retry }) =
        board.await_lookup(retry_at, Instant::now() + REFRESH)
    {
        retries = if is_retry { retries + 1 } else { 0 };
        if is_retry && retries % RETRIES_PER_BROKER == 0 {
            brokers.turn_to_another();
        }
        let answer = brokers.ask(&topics);
        board.route(&topics, |id, topic_id| match &answer {
            Ok(routes) => routes.find(id, topic_id),
            Err(error) if error.is::<Declined>() => Err(declined(error)),
            Err(error) => Err(anyhow!("{error:#}")),
        });
        for address in board.enlist_leaders() {
            // The source then finds its partitions stuck.
            if let Err(error) = leader::start(board.clone(), address) {
                log::warn!("cannot start a thread to fetch from Kafka: {error}");
            }
        }
        retry_at = Instant::now() + board.options.backoff(retries);
    }
}

/// The brokers that can be asked, one at a time.
struct Brokers {
    options: Arc<Options>,
    current: Option<Connection>,
    untried: Vec<Address>,
    /// As last told. Those that the script names may have left.
    alive: Vec<Address>,
}

impl Brokers {
    fn new(options: Arc<Options>) -> Brokers {
        Brokers { options, current: None, untried: Vec::new(), alive: Vec::new() }
    }

    fn turn_to_another(&mut self) {
        self.current = None;
    }

    fn ask(&mut self, topics: &BTreeSet<String>) -> Result<Routes> {
        let mut connection = self.current.take().map_or_else(|| self.next(), Ok)?;
        let routes = Routes::new(connection.ask(&request(topics))?);
        (self.current, self.alive) = (Some(connection), routes.brokers.values().cloned().collect());
        Ok(routes)
    }

    fn next(&mut self) -> Result<Connection> {
        if self.untried.is_empty() {
            self.untried = [&self.alive[..], &self.options.bootstrap].concat();
            fastrand::shuffle(&mut self.untried);
        }
        let address = self.untried.pop().context("no broker is known")?;
        Ok(Connection::new(address, self.options.clone(), TIMEOUT))
    }
}

fn request(topics: &BTreeSet<String>) -> MetadataRequest {
    let named = |name: &String| MetadataRequestTopic::default().with_name(Some(topic_name(name)));
    MetadataRequest::default()
        .with_topics(Some(topics.iter().map(named).collect()))
        .with_allow_auto_topic_creation(false)
}

struct Routes {
    brokers: HashMap<i32, Address>,
    answer: MetadataResponse,
}

impl Routes {
    fn new(answer: MetadataResponse) -> Routes {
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
