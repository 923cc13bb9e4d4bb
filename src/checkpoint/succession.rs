//! Which saved state each of an application's operators takes over, after any edit.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

use super::kinship::{are_twins, is_near, is_same, keeps_conditions, owns_uid};
use super::{Fit, Manifest, Plan};
use crate::compat::v1;
use crate::state::{OwnedEntry, StateSchema};

/// One operator's state in a checkpoint.
pub struct Saved {
    pub component: String,
    /// Its place among its component's states.
    pub index: usize,
    pub schema: StateSchema,
    /// How to read its entries, if they are of version 1.
    pub old_entries: Option<v1::Entries>,
}

impl Saved {
    /// Gives each entry that one of its component's stands for, with its table's place in `schema`.
    pub fn read(
        &mut self,
        bytes: &[u8],
        each: &mut dyn FnMut(usize, OwnedEntry) -> Result<()>,
    ) -> Result<()> {
        if let Some(old) = &mut self.old_entries {
            return old
                .convert(bytes)?
                .into_iter()
                .try_for_each(|(table, entry)| each(table, entry));
        }
        let unreadable = "a saved entry cannot be read";
        let (state, rest) = postcard::take_from_bytes::<usize>(bytes).context(unreadable)?;
        if state != self.index {
            return Ok(());
        }
        let (table, entry) = postcard::from_bytes(rest).context(unreadable)?;
        each(table, entry)
    }
}

/// What becomes of one of the application's states.
pub enum Outcome {
    Kept(Box<Saved>, Fit),
    New,
    /// `--drop-state` names it.
    Dropped,
    /// It starts empty, although it is like all of these.
    Ambiguous(Vec<String>),
    Refused(String),
}

pub struct Succession<'a> {
    /// By uid, with its component.
    pub states: BTreeMap<&'a str, (&'a str, &'a StateSchema, Outcome)>,
    /// What nothing takes over.
    pub left: Vec<Saved>,
    pub plan: &'a Plan,
}

/// Which pairs of a saved state and a new one are tried.
#[derive(Clone, Copy, PartialEq)]
enum Among {
    Namesakes,
    All,
}

impl<'a> Succession<'a> {
    pub fn of(plan: &'a Plan, manifest: &Manifest) -> Result<Succession<'a>> {
        let mut succession =
            Succession { states: BTreeMap::new(), left: saved_states(plan, manifest)?, plan };
        let is_new_run = manifest.run != plan.run;
        for (component, stored) in &plan.components {
            for state in &stored.states {
                let is_dropped = plan.drops(component, state);
                let outcome =
                    if is_new_run && is_dropped { Outcome::Dropped } else { Outcome::New };
                succession.states.insert(&state.uid, (component, state, outcome));
            }
        }
        succession.pair(
            |saved, now, fit| {
                let is_unchanged = is_same(saved, now, fit) && !fit.rebuilds_others;
                !is_new_run || saved.is_named || owns_uid(now, plan) || is_unchanged
            },
            Among::Namesakes,
        );
        succession.refuse_misfits(|saved, now| saved.is_named || now.is_named);
        let is_exact = |saved: &StateSchema, now: &StateSchema, fit: &Fit| {
            is_same(saved, now, fit) && fit.dropped.is_empty() && !fit.rebuilds_others
        };
        // Only among twins does what is just the same go before what has the same name.
        succession
            .pair(|saved, now, fit| are_twins(saved, now) && is_exact(saved, now, fit), Among::All);
        succession.refuse_contested();
        succession.pair(|_, _, _| true, Among::Namesakes);

        // What is left would change its uid, which takes better evidence.
        let may_move = |saved: &StateSchema, now: &StateSchema, fit: &Fit| {
            let is_named_apart = saved.is_named && now.is_named;
            is_near(saved, now)
                && keeps_conditions(saved, now)
                && fit.redefined.is_empty()
                && !is_named_apart
        };
        succession.pair(
            |saved, now, fit| may_move(saved, now, fit) && is_exact(saved, now, fit),
            Among::All,
        );
        succession.refuse_misfits(|_, _| true);
        // An edit of a later twin changes its digest.
        succession.pair(|saved, now, fit| are_twins(saved, now) && fit.keeps_any, Among::All);
        succession
            .pair(|saved, now, fit| may_move(saved, now, fit) && fit.added.is_empty(), Among::All);
        succession.pair(|saved, now, fit| may_move(saved, now, fit) && fit.keeps_any, Among::All);

        for (uid, (_, now, outcome)) in &mut succession.states {
            match outcome {
                Outcome::Kept(saved, fit)
                    if !fit.added.is_empty() && !plan.allows_partial_state =>
                {
                    *outcome = Outcome::Refused(format!(
                        "{uid} needs what the saved state of {} lacks: {}. To start only that \
                         empty, add --allow-partial-state; to start all of it empty, add \
                         --drop-state {uid}",
                        saved.schema.uid,
                        fit.added.join(", ")
                    ));
                }
                Outcome::New => {
                    let fits = |it: &&Saved| {
                        (it.schema.place.is_empty() || is_near(&it.schema, now))
                            && Fit::of(&it.schema, now).is_ok_and(|it| it.keeps_any)
                    };
                    let alike: Vec<_> = succession
                        .left
                        .iter()
                        .filter(fits)
                        .map(|it| it.schema.uid.clone())
                        .collect();
                    *outcome =
                        if alike.is_empty() { Outcome::New } else { Outcome::Ambiguous(alike) };
                }
                _ => {}
            }
        }
        Ok(succession)
    }

    /// Pairs each state that is still new with the one saved state that passes the test, if it
    /// passes with no other.
    fn pair(&mut self, test: impl Fn(&StateSchema, &StateSchema, &Fit) -> bool, among: Among) {
        let (mut pairs, by_uid) = (Vec::new(), among == Among::Namesakes);
        for (place, saved) in self.left.iter().enumerate() {
            let own = self.states.get_key_value(&*saved.schema.uid);
            if matches!(own, Some((_, (.., Outcome::Dropped)))) && !by_uid {
                continue;
            }
            let others = (!by_uid).then(|| self.states.iter()).into_iter().flatten();
            for (uid, (_, now, outcome)) in others.chain(own.filter(|_| by_uid)) {
                let fit = matches!(outcome, Outcome::New)
                    .then(|| Fit::of(&saved.schema, now).ok())
                    .flatten();
                pairs.extend(
                    fit.filter(|fit| test(&saved.schema, now, fit)).map(|fit| (place, *uid, fit)),
                );
            }
        }
        let rivals = |place: usize, uid: &str| {
            pairs.iter().filter(|it| it.0 == place || it.1 == uid).count()
        };
        let is_sure: Vec<bool> = pairs.iter().map(|it| by_uid || rivals(it.0, it.1) == 1).collect();
        for ((place, uid, fit), _) in pairs.into_iter().zip(is_sure).rev().filter(|it| it.1) {
            let saved = Box::new(self.left.remove(place));
            self.states.entry(uid).and_modify(|state| state.2 = Outcome::Kept(saved, fit));
        }
    }

    /// When twins come or go and one is edited too, the plain id may have passed to another query.
    fn refuse_contested(&mut self) {
        let is_new = |outcome: &Outcome| matches!(outcome, Outcome::New);
        let news: Vec<&StateSchema> =
            self.states.values().filter(|it| is_new(&it.2)).map(|it| it.1).collect();
        let mut contested = Vec::new();
        for now in &news {
            let Some(own) = self.left.iter().map(|it| &it.schema).find(|it| it.uid == now.uid)
            else {
                continue;
            };
            let Ok(fit) = Fit::of(own, now) else { continue };
            let olds = self.left.iter().map(|it| &it.schema).filter(|it| are_twins(it, now));
            let olds: Vec<&StateSchema> = olds.collect();
            let twins: Vec<&StateSchema> =
                news.iter().copied().filter(|it| are_twins(own, it)).collect();
            let fits = |saved, now| Fit::of(saved, now).is_ok_and(|it| it.keeps_any);
            let has_rival = olds.iter().any(|it| it.uid != now.uid && fits(it, now))
                || twins.iter().any(|it| it.uid != now.uid && fits(own, it));
            if has_rival && olds.len() != twins.len() && !is_same(own, now, &fit) {
                contested.push((
                    &*now.uid,
                    olds.iter().map(|it| &*it.uid).collect::<Vec<_>>().join(" or "),
                ));
            }
        }
        for (uid, olds) in contested {
            let why = format!(
                "queries that read and write the same streams as {uid} have both changed and come \
                 or gone, so it is not sure whose the saved state of {olds} is. Write \
                 /*+ STATE('name') */ after the SELECT of each, with the name of its saved state or \
                 a new one, or add --drop-state {uid}"
            );
            self.states.entry(uid).and_modify(|state| state.2 = Outcome::Refused(why));
        }
    }

    /// Refuses each operator that passes the test with the saved state of its name, and does not
    /// fit that.
    fn refuse_misfits(&mut self, test: impl Fn(&StateSchema, &StateSchema) -> bool) {
        self.left.retain(|saved| {
            let own = self.states.get_mut(&*saved.schema.uid);
            let Some((_, now, outcome)) = own.filter(|it| test(&saved.schema, it.1)) else {
                return true;
            };
            if let (Outcome::New, Err(changed)) = (&*outcome, Fit::of(&saved.schema, now)) {
                let uid = &now.uid;
                *outcome = Outcome::Refused(format!(
                    "the saved state of {uid} no longer fits it (changed: {changed}). To start it \
                     empty, and keep the rest, add --drop-state {uid}"
                ));
            }
            !matches!(outcome, Outcome::Refused(_) | Outcome::Dropped)
        });
    }

    pub fn is_refused(&self) -> bool {
        self.states.values().any(|(.., outcome)| matches!(outcome, Outcome::Refused(_)))
    }

    /// Takes out what one of the application's states inherits, unless it starts empty.
    pub fn take(&mut self, uid: &str) -> Result<Option<(Saved, Fit)>> {
        match self.states.remove(uid) {
            Some((.., Outcome::Kept(saved, fit))) => Ok(Some((*saved, fit))),
            Some((.., Outcome::Refused(why))) => bail!(why),
            _ => Ok(None),
        }
    }
}

fn saved_states(plan: &Plan, manifest: &Manifest) -> Result<Vec<Saved>> {
    let mut all = Vec::new();
    for (component, stored) in &manifest.components {
        if plan.chained.contains(component) && stored.is_empty_sink() {
            continue;
        }
        let mut old = v1::read_state(component, &stored.shape, plan.shaped_in_part.get(component))?;
        if let Some((schema, Some(entries))) = &mut old
            && entries.input_count() == 1
        {
            let shapes = manifest.components.iter().map(|(id, it)| (id, &it.shape));
            schema.place.extend(v1::direct_source(component, shapes));
        }
        let states = stored.states.iter().map(|schema| (schema.clone(), None)).chain(old);
        all.extend(states.enumerate().map(|(index, (schema, old_entries))| Saved {
            component: component.clone(),
            index,
            schema,
            old_entries,
        }));
    }
    Ok(all)
}
