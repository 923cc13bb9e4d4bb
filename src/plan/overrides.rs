//! `--set` on an application that has been compiled already.

use std::collections::BTreeMap;

use super::{bind, physical};
use crate::code;
use crate::descriptor::Descriptor;
use crate::settings::{self, PARALLELISM_OF};
use crate::syntax::{Diagnostic, Result, Span};

/// Applies `--set` to a descriptor, and counts its tasks again.
pub fn reconfigure(
    descriptor: &mut Descriptor,
    overrides: &[(String, String)],
    remarks: &mut Vec<Diagnostic>,
) -> Result<()> {
    if !overrides.is_empty() {
        override_settings(&mut descriptor.settings, overrides, remarks)?;
        descriptor.list_env_references();
        physical::assign_tasks(descriptor);
        warn_of_unmet_settings(descriptor, remarks);
        check_delivery(descriptor, |_| None)?;
    }
    Ok(())
}

/// Changes settings, but for those that compiling has fixed.
pub fn override_settings(
    compiled: &mut BTreeMap<String, String>,
    overrides: &[(String, String)],
    remarks: &mut Vec<Diagnostic>,
) -> Result<()> {
    for (written, value) in overrides {
        let (key, value) = bind::own_setting(written, value, None, remarks)?;
        if !settings::applies_after_compiling(&key) && compiled.get(&key) != Some(&value) {
            let message =
                format!("`{written}` is fixed when a script is compiled, and this is a descriptor");
            let help =
                "compile the script again with this --set, or have it read the value from ${env:…}";
            return Err(Diagnostic::error(code::UNSUPPORTED, None, message).help(help));
        }
        compiled.insert(key, value);
    }
    Ok(())
}

/// Refuses an output that is to write exactly once, unless there are checkpoints.
pub(super) fn check_delivery(
    descriptor: &Descriptor,
    span_of: impl Fn(&str) -> Option<Span>,
) -> Result<()> {
    let Some(output) = descriptor.output_that_lacks_checkpoints() else { return Ok(()) };
    let message = format!("`{}` cannot write exactly once without checkpoints", output.id);
    let help = format!("SET {} to a folder or a bucket", settings::CHECKPOINT_URI);
    Err(Diagnostic::error(code::PROPERTY_MISSING, span_of(&output.id), message).help(help))
}

/// Warns of each setting for one component that has no effect.
pub(super) fn warn_of_unmet_settings(descriptor: &Descriptor, remarks: &mut Vec<Diagnostic>) {
    let ids = || descriptor.components.iter().map(|component| component.id.as_str());
    for key in descriptor.settings.keys() {
        let Some(id) = settings::component_of(key) else { continue };
        let warn = |message| Diagnostic::warning(None, message);
        let asks_for_tasks = key.starts_with(PARALLELISM_OF) && descriptor.number(key) > Some(1);
        remarks.push(match descriptor.component(id).map(|it| &it.single_task) {
            Some(Some(why)) if asks_for_tasks => {
                warn(format!("`{id}` runs as one task, because {why}"))
            }
            Some(_) => continue,
            None if descriptor.chained_ids().any(|chained| chained == id) => {
                warn(format!("`{id}` runs in its neighbour's tasks, so `{key}` has no effect"))
                    .help("compile the script with this setting, to give it tasks of its own")
            }
            None => warn(format!("`{key}` names no component"))
                .help("`stormcql explain` shows their ids")
                .suggest(id, ids()),
        });
    }
}
