//! From statements to a descriptor: `bind` makes a `logical` plan, `optimize` rewrites it, and
//! `physical` lays it out as components.

pub mod bind;
pub mod logical;
pub mod optimize;
mod overrides;
pub mod physical;
#[cfg(test)]
pub mod tests;

use crate::code;
use crate::descriptor::{Component, Descriptor};
use crate::operator;
use crate::syntax::{Diagnostic, Result};
use bind::Bound;

pub use overrides::{override_settings, reconfigure};

/// Makes the descriptor of a bound application. Warnings go to `remarks`.
pub fn finish(
    Bound { mut plan, places }: Bound,
    remarks: &mut Vec<Diagnostic>,
) -> Result<Descriptor> {
    optimize::optimize(&mut plan).map_err(|error| {
        let message = format!("a fault in stormcql broke this application's plan: {error:#}");
        Diagnostic::error(code::UNSUPPORTED, None, message)
    })?;
    let descriptor = physical::lower(plan);
    overrides::warn_of_unmet_settings(&descriptor, remarks);
    overrides::check_delivery(&descriptor, |id| places.get(id).map(|it| it.span))?;
    let is_state = |uid: &String| {
        descriptor.components.iter().flat_map(Component::states).any(|it| it.uid == *uid)
    };
    for name in
        places.values().filter_map(|it| it.state_name.as_ref()).filter(|it| !is_state(&it.text))
    {
        remarks
            .push(Diagnostic::warning(name.span, "this query keeps no state for the hint to name"));
    }
    for component in descriptor.with_chained() {
        let place = places.get(&component.id);
        let asked = place.and_then(|place| place.parallel).filter(|count| count.value > 1);
        if let Some((why, asked)) = component.single_task.as_ref().zip(asked) {
            let message = format!("this runs as one task, because {why}");
            remarks.push(Diagnostic::warning(asked.span, message));
        }
        // An operator may have limits of its own, which are better met now than on a cluster.
        operator::check(component).map_err(|error| {
            Diagnostic::error(code::UNSUPPORTED, place.map(|it| it.span), format!("{error:#}"))
        })?;
    }
    Ok(descriptor)
}
