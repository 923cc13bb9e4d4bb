//! A client's questions about offsets: those that the group has, and those that partitions have.

use std::sync::Mutex;

use anyhow::Result;
use rdkafka::consumer::{
    BaseConsumer, CommitMode, Consumer, ConsumerContext, ConsumerGroupMetadata,
};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::admin;
use super::client::{Client, creation_error};
use super::health::{Health, SERVING};
use super::start::{Bounds, Found, PartitionId, TopicId};
use super::topic::{self, Layout, REQUEST_TIMEOUT, Trouble};
use crate::outage::Outage;

struct GroupContext {
    health: Health,
    outage: Mutex<Outage>,
}

impl ClientContext for GroupContext {
    fn log(&self, level: rdkafka::config::RDKafkaLogLevel, facility: &str, message: &str) {
        self.health.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.health.error(error, reason);
    }
}

impl ConsumerContext for GroupContext {
    fn commit_callback(&self, result: KafkaResult<()>, _: &TopicPartitionList) {
        let Ok(mut outage) = self.outage.lock() else { return };
        match result.map_err(|error| topic::code(&error)) {
            Ok(()) => outage.over(),
            Err(Code::UnknownMemberId) => {
                outage.failed("other consumers are in the group; give this stream its own groupId");
            }
            Err(code) => drop(outage.failed(code)),
        }
    }
}

pub struct Group {
    consumer: BaseConsumer<GroupContext>,
    pub name: String,
}

impl Group {
    pub fn new(client: &Client, name: &str, health: Health) -> Result<Group> {
        let outage = Mutex::new(Outage::new(format!("a commit to group `{name}`")));
        let config = client.consumer_config(name, &[]);
        let consumer = config.create_with_context(GroupContext { health, outage });
        Ok(Group { consumer: consumer.map_err(creation_error)?, name: name.into() })
    }

    /// Hands the client's reports to its context.
    pub fn serve(&self) {
        while self.consumer.poll(SERVING).is_some() {}
    }

    pub fn describe(&self, topic: &str) -> Result<(Layout, TopicId), Trouble> {
        let layout = Layout::fetch(self.consumer.client(), topic)?;
        let id = admin::topic_id(self.consumer.client(), topic, layout.told_by);
        Ok((layout, id.map_err(|code| Trouble::of(code, topic))?))
    }

    /// The names of all the topics that this user may see.
    pub fn topics(&self) -> Result<Vec<String>, Trouble> {
        let all = self.consumer.client().fetch_metadata(None, REQUEST_TIMEOUT);
        let all = all.map_err(|error| Trouble::Unanswered(super::topic::code(&error)))?;
        Ok(all.topics().iter().map(|topic| topic.name().into()).collect())
    }

    /// Each offset comes with its note.
    pub fn commit<'a>(
        &self,
        offsets: impl Iterator<Item = (&'a PartitionId, i64, &'a str)>,
        mode: CommitMode,
    ) -> KafkaResult<()> {
        let mut list = TopicPartitionList::new();
        for (id, offset, note) in offsets {
            let mut entry = list.add_partition(&id.topic, id.number);
            entry.set_offset(Offset::Offset(offset))?;
            entry.set_metadata(note);
        }
        if list.count() == 0 { Ok(()) } else { self.consumer.commit(&list, mode) }
    }

    /// What a transaction needs to commit an offset for this group.
    pub fn metadata(&self) -> Option<ConsumerGroupMetadata> {
        self.consumer.group_metadata()
    }

    /// What the group has for each of a topic's partitions.
    pub fn committed(&self, topic: &str, count: i32) -> KafkaResult<Vec<Found>> {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(topic, 0, count - 1);
        let mut all = vec![Found::default(); count as usize];
        for entry in self.consumer.committed_offsets(list, REQUEST_TIMEOUT)?.elements() {
            entry.error()?;
            let Some(found) = all.get_mut(entry.partition() as usize) else { continue };
            found.number = entry.partition();
            found.committed = concrete(entry.offset());
            found.note = serde_json::from_str(entry.metadata()).ok();
        }
        Ok(all)
    }

    /// The bounds of partitions of one topic.
    pub fn bounds(&self, ids: &[PartitionId], topic_id: &TopicId) -> KafkaResult<Vec<Bounds>> {
        let (first, end) = (self.edges(ids, Offset::Beginning)?, self.edges(ids, Offset::End)?);
        let high = admin::high_watermarks(self.consumer.client(), &list(ids, Offset::End)?);
        let high = high.map_err(KafkaError::OffsetFetch)?;
        let bounds = |(i, id): (usize, &PartitionId)| {
            let high = high.iter().find(|(number, high)| *number == id.number && *high >= end[i]);
            let (_, high) = *high.ok_or(KafkaError::OffsetFetch(Code::OffsetNotAvailable))?;
            Ok(Bounds { topic_id: topic_id.clone(), first: first[i], end: end[i], high })
        };
        ids.iter().enumerate().map(bounds).collect()
    }

    /// The offsets at the beginning or at the end. One partition without a leader fails them all.
    pub fn edges(&self, ids: &[PartitionId], at: Offset) -> KafkaResult<Vec<i64>> {
        let edges: Option<_> = self.offsets(ids, at)?.into_iter().collect();
        edges.ok_or(KafkaError::OffsetFetch(Code::LeaderNotAvailable))
    }

    /// As `edges`, or for a time given as `Offset::Offset`, which may be after every record.
    pub fn offsets(&self, ids: &[PartitionId], at: Offset) -> KafkaResult<Vec<Option<i64>>> {
        let list = self.consumer.offsets_for_times(list(ids, at)?, REQUEST_TIMEOUT)?;
        let entries = list.elements();
        entries.iter().map(|entry| entry.error().map(|()| concrete(entry.offset()))).collect()
    }

    pub fn trouble(&self, error: &KafkaError, topic: &str) -> Trouble {
        match topic::code(error) {
            Code::GroupAuthorizationFailed => {
                Trouble::Fatal(format!("this user may not use group `{}`; set groupId", self.name))
            }
            // Only the topic's description can say that it is missing, and not just one broker late.
            code @ Code::UnknownTopicOrPartition => Trouble::Unanswered(code),
            code => Trouble::of(code, topic),
        }
    }
}

fn list(ids: &[PartitionId], at: Offset) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    ids.iter().try_for_each(|id| list.add_partition_offset(&id.topic, id.number, at))?;
    Ok(list)
}

fn concrete(offset: Offset) -> Option<i64> {
    offset.to_raw().filter(|&offset| offset >= 0)
}
