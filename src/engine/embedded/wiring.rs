//! How a bolt sits in its topology: which input each subscription fills, and whether the groupings
//! keep its results right.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::keys::Keys;
use super::shape::{Input, KIND_FIELD, Shape};
use crate::descriptor::{Descriptor, task_name};
use crate::value::Column;

#[derive(Clone, Deserialize)]
pub struct Wiring {
    pub component: String,
    pub tasks: usize,
    pub subscriptions: Vec<Subscription>,
}

#[derive(Clone, Deserialize)]
pub struct Subscription {
    pub component: String,
    pub stream: String,
    pub fields: Vec<String>,
    /// As Java names it: `fields`, `global`, `all`, `shuffle` and so on.
    pub grouping: String,
    pub keys: Vec<String>,
    pub tasks: usize,
}

/// What the shim is to send of one subscription's tuples.
#[derive(Serialize)]
pub struct Feed {
    #[serde(skip)]
    pub input: usize,
    pub columns: Vec<Column>,
    /// For each column, the place of its field, or -1 if no query reads it.
    pub places: Vec<i64>,
    /// The places of the fields that it is grouped on, if the results depend on that.
    pub keys: Vec<usize>,
}

/// What decides which task has a key's state. Checkpoints store this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sharing {
    pub tasks: usize,
    /// By input, the columns that its tuples are grouped on.
    pub keys: BTreeMap<String, Vec<String>>,
}

impl Sharing {
    /// An input may come or go, but those that stay must be grouped as they were.
    pub fn is_like(&self, other: &Sharing) -> bool {
        let agrees = |(input, keys)| other.keys.get(input).is_none_or(|it| it == keys);
        self.tasks == other.tasks && self.keys.iter().all(agrees)
    }
}

impl std::fmt::Display for Sharing {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let each = self.keys.iter().map(|(input, keys)| format!("{input} on {}", keys.join(", ")));
        match self.tasks {
            1 => write!(f, "one task"),
            tasks => write!(f, "{tasks} tasks, with {}", Vec::from_iter(each).join(" and ")),
        }
    }
}

/// Storm heeds the case of a name, and scripts do not.
fn find<'a>(name: &str, mut names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    let exact = names.clone().position(|it| it == name);
    exact.or_else(|| names.position(|it| it.to_lowercase() == name.to_lowercase()))
}

impl Subscription {
    pub fn name(&self) -> String {
        match &*self.stream {
            "default" => self.component.clone(),
            stream => format!("{}/{stream}", self.component),
        }
    }

    /// Each sending task has a watermark of its own.
    pub fn partitions(&self) -> impl Iterator<Item = String> {
        (0..self.tasks).map(|index| task_name(&self.name(), index))
    }

    fn place_of(&self, field: &str) -> Option<usize> {
        find(field, self.fields.iter().map(String::as_str))
    }

    fn feed(&self, inputs: &[Input], declared: &[String]) -> Result<Feed> {
        let names = || inputs.iter().map(|it| it.name.as_str());
        let input = find(&self.component, names()).or_else(|| find(&self.stream, names()));
        let is_unread = |name: &&String| input.is_none() && declared.contains(&name.to_lowercase());
        if let Some(unread) = [&self.component, &self.stream].into_iter().find(is_unread) {
            bail!("it subscribes to {}, but no query reads {unread}", self.name());
        }
        let input = input.or((inputs.len() == 1).then_some(0)).with_context(|| {
            let (name, names) = (self.name(), Vec::from_iter(names()).join(", "));
            format!("it subscribes to {name}, but no input is named after that; they are {names}")
        })?;
        let Input { name, columns, needed, .. } = &inputs[input];
        let place = |(column, is_needed): (&Column, &bool)| {
            let place = self.place_of(&column.name).with_context(|| {
                let (column, from, fields) = (&column.name, self.name(), self.fields.join(", "));
                format!("{name} has the column {column}, but the fields of {from} are {fields}")
            })?;
            Ok(if *is_needed { place as i64 } else { -1 })
        };
        let places = columns.iter().zip(needed).map(place).collect::<Result<_>>()?;
        ensure!(
            self.fields.last().is_none_or(|it| it != KIND_FIELD)
                || columns.iter().any(|it| it.name.eq_ignore_ascii_case(KIND_FIELD)),
            "the tuples of {} are changes, and {name} would take each as a new row. Put both \
             queries in one script, or declare the column {KIND_FIELD} STRING and heed it",
            self.name()
        );
        Ok(Feed { input, columns: columns.clone(), places, keys: Vec::new() })
    }

    /// The columns that it is grouped on, if it is grouped on nothing else.
    fn grouped_columns(&self, input: &Input) -> Option<Vec<usize>> {
        let column = |key: &String| {
            let place = self.fields.iter().position(|it| it == key)?;
            input.columns.iter().position(|it| self.place_of(&it.name) == Some(place))
        };
        (self.grouping == "fields").then(|| self.keys.iter().map(column).collect())?
    }

    fn describe_grouping(&self) -> String {
        match &*self.grouping {
            "fields" => format!("{} is grouped on {}", self.name(), self.keys.join(", ")),
            other => format!("{} has a {other} grouping", self.name()),
        }
    }
}

impl Wiring {
    /// Gives a feed for each subscription, unless the bolt's results would be wrong.
    pub fn check(&self, descriptor: &Descriptor, shape: &Shape) -> Result<(Vec<Feed>, Sharing)> {
        let feeds =
            self.subscriptions.iter().map(|it| it.feed(&shape.inputs, &descriptor.declared_inputs));
        let mut feeds = feeds.collect::<Result<Vec<_>>>()?;
        for (number, Input { name, .. }) in shape.inputs.iter().enumerate() {
            ensure!(
                feeds.iter().any(|feed| feed.input == number),
                "nothing fills the input {name}: subscribe to a component or a stream of that name"
            );
        }
        if self.tasks == 1 || self.subscriptions.iter().all(|it| it.grouping == "global") {
            return Ok((feeds, Sharing { tasks: 1, keys: BTreeMap::new() }));
        }
        let grouped = self.check_groupings(descriptor, shape, &feeds)?;
        for (feed, subscription) in feeds.iter_mut().zip(&self.subscriptions) {
            let place = |key: &String| subscription.fields.iter().position(|it| it == key);
            let keys = subscription.keys.iter().filter(|_| super::shape::has_state(descriptor));
            feed.keys = keys.filter_map(place).collect();
        }
        let keys = shape.inputs.iter().zip(grouped).filter_map(|(input, columns)| {
            let names = columns?.into_iter().map(|at| input.columns[at].name.to_lowercase());
            Some((input.name.to_lowercase(), names.collect()))
        });
        Ok((feeds, Sharing { tasks: self.tasks, keys: keys.collect() }))
    }

    /// Gives the columns that all of each input's tuples are grouped on.
    fn check_groupings(
        &self,
        descriptor: &Descriptor,
        shape: &Shape,
        feeds: &[Feed],
    ) -> Result<Vec<Option<Vec<usize>>>> {
        let (keys, tasks) = (Keys::of(descriptor), self.tasks);
        let advice = match keys.advice(shape) {
            Ok(advice) => advice,
            Err(why) => bail!(
                "it has {tasks} tasks, but its results are right only if one task gets all tuples: \
                 {why}. Give it one task, or only global groupings"
            ),
        };
        if let Some(all) = self.subscriptions.iter().find(|it| it.grouping == "all") {
            bail!(
                "each of its {tasks} tasks would get all tuples of {}, and repeat their results",
                all.name()
            );
        }
        let of_input = |input: usize| {
            self.subscriptions
                .iter()
                .zip(feeds)
                .filter(move |it| it.1.input == input)
                .map(|it| it.0)
        };
        let grouped = shape.inputs.iter().enumerate().map(|(number, input)| {
            let each = of_input(number).map(|it| it.grouped_columns(input));
            each.reduce(|a, b| if a == b { a } else { None }).flatten()
        });
        let grouped = Vec::from_iter(grouped);
        let Some((query, key, inputs)) = keys.spoilt(&grouped) else { return Ok(grouped) };
        let (mut now, mut better) = (Vec::new(), Vec::new());
        for &input in inputs {
            for subscription in of_input(input) {
                now.push(subscription.describe_grouping());
                better.push(format!("{} on {}", subscription.name(), advice[input].join(", ")));
            }
        }
        bail!(
            "{query} keeps its state by {key}, but {}, so rows that belong together would reach \
             different ones of its {tasks} tasks. Use a fields grouping: {}",
            now.join(" and "),
            better.join(", and ")
        )
    }
}
