//! The result of a SELECT that updates, as a table on the terminal that is redrawn in place.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::progress::count;
use crate::descriptor::{ComponentKind, Descriptor};
use crate::format::{self, Encoder};
use crate::value::{Column, Row, RowKind, Value, Zone, printable};

const PERIOD: Duration = Duration::from_millis(100);
/// A warning may have been written over the table.
const PERIOD_AT_REST: Duration = Duration::from_secs(1);

/// While it runs, so that one long value does not push the other columns off the screen.
const WIDEST_CELL: usize = 40;

pub struct LiveTable {
    columns: Vec<Column>,
    /// For each column, so that a value reads as it would in a line of output.
    encoders: Vec<Box<dyn Encoder>>,
    /// Each row, and how many times the table has it.
    rows: BTreeMap<Row, usize>,
    len: usize,
    has_changed: bool,
    drawn_at: Instant,
}

impl LiveTable {
    /// Its columns and zone, if all that the application prints is one such result, to a terminal. With
    /// checkpoints, a run may see only some of the changes, or see them twice.
    pub fn shown_sink(descriptor: &Descriptor) -> Option<(&[Column], &Zone)> {
        let mut printing = descriptor.with_chained().filter_map(|it| match &it.kind {
            ComponentKind::Sink { spec, .. } if spec.connector.name == "ConsoleOutput" => {
                Some((spec, &it.zone))
            }
            _ => None,
        });
        let (spec, zone) = printing.next().filter(|_| printing.next().is_none())?;
        let is_shown = RowKind::ends(&spec.columns)
            && spec.serde == format::shown()
            && crate::settings::checkpoint_uri(&descriptor.settings).is_none()
            && std::io::stdout().is_terminal()
            && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
        is_shown.then_some((RowKind::strip(&spec.columns, true), zone))
    }

    pub fn new((columns, zone): (&[Column], &Zone)) -> Result<LiveTable> {
        let encoder =
            |column| format::encoder(&format::shown(), std::slice::from_ref(column), zone);
        Ok(LiveTable {
            columns: columns.into(),
            encoders: columns.iter().map(encoder).collect::<Result<_>>()?,
            rows: BTreeMap::new(),
            len: 0,
            has_changed: true,
            drawn_at: Instant::now(),
        })
    }

    pub fn apply(&mut self, changes: &[Row]) {
        self.has_changed = true;
        for change in changes {
            let (kind, row) = RowKind::split(change, true);
            match self.rows.entry(row.into()) {
                entry if kind.adds() => {
                    *entry.or_default() += 1;
                    self.len += 1;
                }
                Entry::Occupied(mut entry) => {
                    *entry.get_mut() -= 1;
                    self.len -= 1;
                    if *entry.get() == 0 {
                        entry.remove();
                    }
                }
                Entry::Vacant(_) => {}
            }
        }
    }

    /// Draws what fits on the screen, if that is due. The cursor stays at the table's start, so that
    /// other output writes over it, and the next drawing comes after that.
    pub fn refresh(&mut self) {
        if self.drawn_at.elapsed() < if self.has_changed { PERIOD } else { PERIOD_AT_REST } {
            return;
        }
        let (height, width) = screen_size();
        // The header, the count and the cursor take a line each.
        let lines = self.lines(height.saturating_sub(3), WIDEST_CELL);
        let text = String::from_iter(lines.iter().map(|line| cut(line, width) + "\n"));
        show(&format!("{text}\x1b[{}A", lines.len()));
        (self.has_changed, self.drawn_at) = (false, Instant::now());
    }

    /// A header, the first rows in order of their columns, and a count.
    fn lines(&mut self, most_rows: usize, widest: usize) -> Vec<String> {
        let mut table = vec![Vec::from_iter(self.columns.iter().map(|it| printable(&it.name)))];
        let rows = self.rows.iter().flat_map(|(row, copies)| std::iter::repeat_n(row, *copies));
        let cells = |row: &Row| row.iter().zip(&mut self.encoders).map(cell).collect();
        table.extend(rows.take(most_rows).map(cells));
        table.iter_mut().flatten().for_each(|text| *text = cut(text, widest));

        let width = |at: usize| table.iter().map(|row| row[at].width()).max().unwrap_or(0);
        let widths = Vec::from_iter((0..self.columns.len()).map(width));
        let line = |row: &Vec<String>| {
            let cells =
                row.iter().zip(&widths).zip(&self.columns).map(|((text, width), column)| {
                    let space = " ".repeat(width - text.width());
                    if column.ty.is_number() { space + text } else { format!("{text}{space}") }
                });
            Vec::from_iter(cells).join("  ").trim_end().to_owned()
        };
        let (all, noun) = (count(self.len as u64), if self.len == 1 { "row" } else { "rows" });
        let total = match self.len > most_rows {
            true => format!("(the first {most_rows} of {all} {noun})"),
            false => format!("({all} {noun})"),
        };
        table.iter().map(line).chain([total]).collect()
    }
}

/// Leaves the whole table on the terminal.
impl Drop for LiveTable {
    fn drop(&mut self) {
        show(&(self.lines(usize::MAX, usize::MAX).join("\n") + "\n"));
    }
}

fn cell((value, encoder): (&Value, &mut Box<dyn Encoder>)) -> String {
    let mut text = Vec::new();
    match value {
        Value::Null => "NULL".into(),
        Value::String(text) => printable(text),
        _ => match encoder.encode(std::slice::from_ref(value), &mut text) {
            Ok(()) => printable(String::from_utf8_lossy(&text)),
            Err(why) => printable(why),
        },
    }
}

/// Clears the screen from the cursor's line on, and writes there. The terminal may have gone.
fn show(text: &str) {
    let mut stdout = std::io::stdout().lock();
    _ = write!(stdout, "\r\x1b[J{text}").and_then(|()| stdout.flush());
}

fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let mut used = 0;
    let fits = |letter: &char| {
        used += letter.width().unwrap_or(0);
        used < width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// In lines and columns.
fn screen_size() -> (usize, usize) {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the call writes one `winsize`, or nothing.
    unsafe { libc::ioctl(libc::STDOUT_FILENO, libc::TIOCGWINSZ, &mut size) };
    if size.ws_row == 0 || size.ws_col == 0 {
        (24, 80)
    } else {
        (size.ws_row.into(), size.ws_col.into())
    }
}
