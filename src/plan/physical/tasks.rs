//! How many tasks each component has, and how rows reach them. This reads nothing but the
//! descriptor, so that it can be done again when a compiled application's settings change.

use std::collections::HashMap;

use crate::descriptor::user::STORM_BOLT;
use crate::descriptor::{Component, ComponentKind, Descriptor, Grouping, OperatorKind};
use crate::settings::{CHAINING, COMMON_PARALLELISM, PARALLELISM_OF, any_is_for, checkpoint_uri};
use crate::value::ROW_KIND;

/// With `stormcql.chaining = true`, moves sinks into the components that feed them.
pub(super) fn chain_sinks(descriptor: &mut Descriptor) {
    if !descriptor.flag(CHAINING) {
        return;
    }
    let has_checkpoints = checkpoint_uri(&descriptor.settings).is_some();
    for component in std::mem::take(&mut descriptor.components) {
        // User code needs a task of its own.
        let is_ours = matches!(&component.kind, ComponentKind::Sink { spec, .. } if spec.connector.name != STORM_BOLT);
        let has_own_tasks = component.pinned
            || component.single_task.is_some()
            || has_checkpoints && descriptor.waits_for_checkpoints(&component)
            || any_is_for(descriptor.settings.keys(), &component.id);
        let sender = match &component.inputs[..] {
            [edge] if is_ours && !has_own_tasks => {
                descriptor.components.iter_mut().find(|it| it.id == edge.from)
            }
            _ => None,
        };
        match sender {
            Some(sender) => sender.chained.push(component),
            None => descriptor.components.push(component),
        }
    }
}

pub fn assign_tasks(descriptor: &mut Descriptor) {
    let number = |key: &str| descriptor.number(key).map(|tasks| tasks as usize);
    let common = number(COMMON_PARALLELISM).unwrap_or(1);
    let count = |it: &Component| match number(&format!("{PARALLELISM_OF}{}", it.id)) {
        _ if it.single_task.is_some() => 1,
        own => own.unwrap_or(if it.pinned { it.parallelism } else { common }),
    };
    let tasks: Vec<usize> = descriptor.components.iter().map(count).collect();
    descriptor.components.iter_mut().zip(&tasks).for_each(|(it, tasks)| it.parallelism = *tasks);

    let order = Order::of(&descriptor.components);
    for (index, component) in descriptor.components.iter_mut().enumerate() {
        let is_sink = matches!(component.kind, ComponentKind::Sink { .. });
        for (edge, &sender) in component.inputs.iter_mut().zip(&order.senders[index]) {
            let in_order = order.feeds_state[index] || order.follows_state[sender];
            edge.grouping = match edge.grouping {
                _ if component.single_task.is_some() => Grouping::Global,
                Grouping::Fields { .. } => continue,
                _ if in_order || is_sink && tasks[index] <= tasks[sender] => Grouping::Sender,
                _ => Grouping::Shuffle,
            };
        }
        if let ComponentKind::Source { spec, watermark, .. } = &mut component.kind {
            // Which rows are late depends on their order within a partition.
            spec.any_order = !order.changes_results[index] && watermark.is_none();
        }
    }
}

/// Where the order of rows matters, by the components' places.
struct Order {
    /// The sender of each input.
    senders: Vec<Vec<usize>>,
    /// It, or something downstream of it, depends on the rows before.
    feeds_state: Vec<bool>,
    /// It, or something upstream of it, gives results whose order has a meaning.
    follows_state: Vec<bool>,
    /// The order of the rows that reach it can change some result.
    changes_results: Vec<bool>,
}

impl Order {
    fn of(components: &[Component]) -> Order {
        let places: HashMap<&str, usize> =
            components.iter().enumerate().map(|(i, it)| (&*it.id, i)).collect();
        let senders_of =
            |it: &Component| it.inputs.iter().map(|edge| places[&*edge.from]).collect();
        let senders: Vec<Vec<usize>> = components.iter().map(senders_of).collect();
        let has_state = |it: &Component| it.states().next().is_some();
        let mut feeds_state: Vec<bool> =
            components.iter().map(|it| has_state(it) || minds_order(it)).collect();

        let mut follows_state = feeds_state.clone();
        for (index, senders) in senders.iter().enumerate() {
            follows_state[index] |= senders.iter().any(|sender| follows_state[*sender]);
        }
        let mut changes_results = feeds_state.clone();
        for (index, component) in components.iter().enumerate().rev() {
            // Its results then come in an order of their own.
            changes_results[index] &= !has_state(component) || minds_order(component);
            for &sender in &senders[index] {
                feeds_state[sender] |= feeds_state[index];
                changes_results[sender] |= changes_results[index];
            }
        }
        Order { senders, feeds_state, follows_state, changes_results }
    }
}

fn minds_order(component: &Component) -> bool {
    let is_keyed = component.inputs.iter().any(|it| matches!(it.grouping, Grouping::Fields { .. }));
    let of_operator = |kind: &OperatorKind| match kind {
        // A user's operator may keep state, by its key or else in its one task.
        OperatorKind::UserOperator(_) => is_keyed || component.parallelism == 1,
        _ => kind.minds_order(),
    };
    // A row's retraction must not overtake it.
    let has_changes = |it: &Component| {
        it.inputs.iter().flat_map(|edge| &edge.columns).any(|it| it.name == ROW_KIND)
    };
    has_changes(component)
        || component.chained.iter().any(has_changes)
        || writes_by_key(component)
        || component.chained.iter().any(writes_by_key)
        || component.operators.iter().any(|it| of_operator(&it.kind))
}

/// In a table or a topic, the last row written under a key is the one that counts.
fn writes_by_key(component: &Component) -> bool {
    let ComponentKind::Sink { spec, .. } = &component.kind else { return false };
    spec.connector.properties.iter().any(|(property, value)| {
        property == "key" || property.starts_with("metadata.") && value.eq_ignore_ascii_case("key")
    })
}
