//! Pictures of a descriptor, for people: text, Graphviz and Mermaid.

use super::{Component, Descriptor, Edge, Tap, describe, names_of};
use crate::properties::mask;
use crate::value::printable;

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum Picture {
    #[default]
    Text,
    Dot,
    Mermaid,
}

impl Descriptor {
    /// The topology, with passwords masked.
    pub fn explain(&self, picture: Picture) -> String {
        let lines = match picture {
            Picture::Text => self.text(),
            Picture::Dot => self.dot(),
            Picture::Mermaid => self.mermaid(),
        };
        lines.iter().map(|line| printable(line) + "\n").collect()
    }

    fn text(&self) -> Vec<String> {
        let mut lines = vec![format!("Application {}", self.name)];
        lines.extend(
            self.settings
                .iter()
                .map(|(key, value)| format!("  SET {key} = {:?}", mask(key, value))),
        );
        for component in &self.components {
            lines.extend([String::new(), format!("{} ({})", component.id, component.summary())]);
            lines.extend(self.body(component).iter().map(|line| format!("  {line}")));
        }
        lines
    }

    /// What a component reads and does, with its operators as a tree that its rows run down.
    fn body(&self, component: &Component) -> Vec<String> {
        let from = |edge: &Edge| format!("from {}: {}", edge.from, edge_label(edge).join(", "));
        let mut lines: Vec<String> = component.inputs.iter().map(from).collect();
        lines.extend(describe::details(component));
        lines.extend(component.result.iter().map(|it| format!("its result {it}")));
        let receivers =
            self.outputs(&component.id).map(|(edge, it)| (edge.tap, format!("to {}", it.id)));
        let chained = component
            .chained
            .iter()
            .flat_map(|it| it.inputs.iter().map(move |edge| (edge.tap, it)));
        let chained =
            chained.map(|(tap, it)| (tap, format!("chained in the same tasks: {}", it.id)));
        let exits: Vec<(Tap, String)> = receivers.chain(chained).collect();
        for (tap, exit) in exits.iter().filter(|(tap, _)| !matches!(tap, Tap::Operator(_))) {
            lines.push(format!("-> {exit}{}", rejected(&[*tap])));
        }
        for (index, depth) in component.tree() {
            let (operator, indent) = (&component.operators[index], "   ".repeat(depth));
            let state =
                operator.state.as_ref().map(|it| match it.part.as_ref().filter(|_| it.is_named) {
                    Some(part) => format!(" of {part}, with the state {}", it.uid),
                    None => format!(", with the state {}", it.uid),
                });
            let (name, of) = (operator.kind.name(), rejected(&operator.inputs.concat()));
            lines.push(format!("{indent}-> {name}{of}{}", state.unwrap_or_default()));
            lines
                .extend(component.describe(operator).iter().map(|it| format!("{indent}     {it}")));
            let own = exits.iter().filter(|(tap, _)| *tap == Tap::Operator(index));
            lines.extend(own.map(|(_, exit)| format!("{indent}   -> {exit}")));
        }
        for sink in &component.chained {
            lines.push(format!("{} (sink)", sink.id));
            lines.extend(describe::details(sink).iter().map(|line| format!("  {line}")));
        }
        lines
    }

    fn dot(&self) -> Vec<String> {
        let quoted = |lines: &[String]| {
            let escape = |line: &String| {
                printable(line).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
            };
            format!("\"{}\\l\"", lines.iter().map(escape).collect::<Vec<_>>().join("\\l"))
        };
        let mut lines = vec![
            "digraph {".into(),
            format!("  label={};", quoted(std::slice::from_ref(&self.name))),
        ];
        for component in &self.components {
            let style = if component.is_query() { "solid" } else { "rounded" };
            let (id, label) = (&component.id, quoted(&node_label(component)));
            lines.push(format!("  \"{id}\" [shape=box, style={style}, label={label}];"));
            for edge in &component.inputs {
                let label = quoted(&edge_label(edge));
                lines.push(format!("  \"{}\" -> \"{id}\" [label={label}];", edge.from));
            }
        }
        lines.push("}".into());
        lines
    }

    fn mermaid(&self) -> Vec<String> {
        // Mermaid reads HTML and Markdown in labels, so most signs go by their numbers.
        let escape = |c: char| match c {
            _ if c.is_alphanumeric() || " ,.:=()-+/'".contains(c) => c.to_string(),
            _ => format!("#{};", u32::from(c)),
        };
        let quoted = |lines: &[String]| {
            let lines: Vec<String> =
                lines.iter().map(|it| printable(it).chars().map(escape).collect()).collect();
            format!("\"{}\"", lines.join("<br/>"))
        };
        let mut lines = vec!["flowchart TD".to_string()];
        for (index, component) in self.components.iter().enumerate() {
            let label = quoted(&node_label(component));
            lines.push(match component.is_query() {
                true => format!("  n{index}[{label}]"),
                false => format!("  n{index}({label})"),
            });
            for edge in &component.inputs {
                let from =
                    self.components.iter().position(|it| it.id == edge.from).unwrap_or(index);
                lines.push(format!("  n{from} -->|{}| n{index}", quoted(&edge_label(edge))));
            }
        }
        lines
    }
}

fn rejected(taps: &[Tap]) -> &'static str {
    if taps.contains(&Tap::Rejects) { ", for rejected records" } else { "" }
}

fn edge_label(edge: &Edge) -> Vec<String> {
    let mut columns = names_of(&edge.columns);
    columns.dedup_by(|a, b| a == b && a == "accumulator");
    shortened([describe::grouping(edge), format!("({})", columns.join(", "))].into_iter())
}

fn node_label(component: &Component) -> Vec<String> {
    let title = format!("{} ({})", component.id, component.summary());
    let operators = component.tree().into_iter().map(|(index, _)| {
        let operator = &component.operators[index];
        format!("{}: {}", operator.kind.name(), component.describe(operator).join("; "))
    });
    let chained = component.chained.iter().map(|sink| format!("chained: {}", sink.id));
    shortened(
        [title].into_iter().chain(describe::details(component)).chain(operators).chain(chained),
    )
}

/// A box in a drawing has room for less than a page of text has.
fn shortened(lines: impl Iterator<Item = String>) -> Vec<String> {
    lines.map(|line| describe::shorten(line, 120)).collect()
}
