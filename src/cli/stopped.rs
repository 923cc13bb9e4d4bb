//! Says where the rows stopped, for a run that read some and wrote none.

use std::collections::HashMap;

use super::progress::count;
use crate::descriptor::{Component, ComponentKind, Descriptor, OperatorKind, OperatorSpec, Tap};
use crate::task::{Figures, OperatorFigures};
use crate::value::{RowKind, Value};

pub struct Run<'a> {
    pub descriptor: &'a Descriptor,
    /// By component.
    pub figures: &'a HashMap<String, Figures>,
    /// What holds each task's watermark back, by the task's name: another task, or a partition.
    pub held_by: HashMap<String, &'a str>,
}

impl Run<'_> {
    /// A sentence for each operator that took rows and let none out.
    pub fn reasons(&self) -> Vec<String> {
        let mut reasons = Vec::new();
        for component in self.descriptor.with_chained() {
            let Some(figures) = self.figures.get(&component.id) else { continue };
            if figures.rows_in > Some(0)
                && figures.rows_out == Some(0)
                && figures.rejected >= figures.rows_in
            {
                reasons.push(format!("{} rejected every row that it took", component.id));
                continue;
            }
            for (spec, own) in component.operators.iter().zip(&figures.operators) {
                if own.rows_out == 0 && own.rows_in.iter().any(|rows| *rows > 0) {
                    reasons.push(format!(
                        "in {}, {}",
                        component.id,
                        self.why(component, spec, own)
                    ));
                }
            }
        }
        reasons
    }

    fn why(&self, component: &Component, spec: &OperatorSpec, own: &OperatorFigures) -> String {
        let (clauses, taken) = (component.describe(spec), rows(own.rows_in.iter().sum()));
        let whole = clauses.join("; ");
        if let Some(clause) = &own.dropped_all {
            let text = clauses.iter().find(|line| line.starts_with(&**clause)).unwrap_or(&whole);
            return format!(
                "a filter let nothing pass, of {taken}: {}",
                text.trim_start_matches("filter: ")
            );
        }
        if own.awaits_watermark {
            return format!("a window is still open, {}: {whole}", self.watermark(component, own));
        }
        if let Some(lookup) = spec.kind.lookup() {
            return format!("the lookup in {} found nothing for {taken}", lookup.name);
        }
        if spec.kind.joins() {
            let of = |(taps, taken): (&Vec<Tap>, &u64)| {
                format!("{} from {}", rows(*taken), self.origin(component, taps[0]))
            };
            let inputs: Vec<String> = spec.inputs.iter().zip(&own.rows_in).map(of).collect();
            return format!("a join matched nothing, among {}: {whole}", inputs.join(" and "));
        }
        // Results that update wait for nothing, and what a pattern holds is no window.
        let is_pattern = matches!(spec.kind, OperatorKind::Match(_));
        if own.state_bytes + own.disk_bytes == 0 || RowKind::ends(&spec.columns) || is_pattern {
            return format!("{} gave nothing for {taken}: {whole}", own.name);
        }
        format!("a window has not closed yet: {whole}")
    }

    /// How far the watermark has come, and what keeps it there.
    fn watermark(&self, component: &Component, own: &OperatorFigures) -> String {
        let at = |time| {
            format!("as the watermark is at {}", Value::Timestamp(time).to_text(&component.zone))
        };
        let how_far = own.watermark.map_or("as there is no watermark yet".into(), at);
        let Some(mut task) = self.figures[&component.id].held_by.as_deref() else { return how_far };
        // Each step goes upstream, and ends at a source.
        loop {
            let id = task.rsplit_once('[').map_or(task, |(id, _)| id);
            match (
                self.held_by.get(task),
                self.descriptor.component(id).is_none_or(Component::is_source),
            ) {
                (Some(next), false) => task = next,
                (Some(partition), true) => {
                    return format!("{how_far}, held back by the partition {partition} of {id}");
                }
                (None, _) => return format!("{how_far}, held back by {id}"),
            }
        }
    }

    /// The stream or the query whose rows are at a tap.
    fn origin(&self, component: &Component, mut tap: Tap) -> String {
        while let Tap::Operator(index) = tap {
            tap = component.operators[index].inputs[0][0];
        }
        let Tap::Input(edge) = tap else { return component.id.clone() };
        let from = &component.inputs[edge].from;
        match self.descriptor.component(from).map(|it| &it.kind) {
            Some(ComponentKind::Source { stream, .. }) => stream.clone(),
            _ => from.clone(),
        }
    }
}

fn rows(number: u64) -> String {
    format!("{} row{}", count(number), if number == 1 { "" } else { "s" })
}
