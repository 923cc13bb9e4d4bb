//! Each operator's rows, state and watermark, on the plan's tree.

use super::progress::count;
use super::table::{self, size};
use crate::descriptor::tree;
use crate::task::{Figures, OperatorFigures};
use crate::value::{Value, Zone, printable};

/// Which size of an operator's state to show, in memory and on disk, under which title.
pub type State = (&'static str, fn(&OperatorFigures) -> (u64, u64));

pub const STATE_NOW: State = ("STATE", |it| (it.state_bytes, it.disk_bytes));
pub const PEAK_STATE: State = ("PEAK STATE", |it| (it.peak_state_bytes, it.peak_disk_bytes));

/// Deeper operators are indented no further, or a long chain's table would be mostly spaces.
const MAX_INDENT: usize = 12;

pub fn table<'a>(
    components: impl Iterator<Item = (&'a str, &'a Figures)>,
    (title, state): State,
    zone: &Zone,
) -> String {
    let mut rows = vec![["OPERATOR", "IN", "OUT", title, "WATERMARK"].map(String::from).into()];
    let cells = |cells: [Option<String>; 5]| cells.map(|it| it.unwrap_or("-".into())).into();
    let time = |time: Option<i64>| time.map(|it| Value::Timestamp(it).to_text(zone));
    for (id, figures) in components {
        let [rows_in, rows_out] =
            [figures.rows_in, figures.rows_out].map(|it| it.map(|it| count(it as u64)));
        rows.push(cells([Some(id.into()), rows_in, rows_out, None, time(figures.watermark)]));
        let parents: Vec<_> = figures.operators.iter().map(|it| it.parent).collect();
        for (index, depth) in tree(&parents) {
            let (it, indent) = (&figures.operators[index], "  ".repeat(depth.min(MAX_INDENT) + 1));
            let rows_in: Vec<String> = it.rows_in.iter().copied().map(count).collect();
            rows.push(cells([
                Some(printable(format!("{indent}{} {}", it.name, it.summary))),
                Some(rows_in.join(" + ")),
                Some(count(it.rows_out)),
                (it.peak_state_bytes + it.peak_disk_bytes > 0).then(|| match state(it) {
                    (memory, 0) => size(memory as i64),
                    (memory, disk) => {
                        format!("{} + {} on disk", size(memory as i64), size(disk as i64))
                    }
                }),
                time(it.watermark),
            ]));
        }
    }
    table::lay_out(&rows, 1)
}
