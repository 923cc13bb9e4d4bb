//! Holds the `crate::` paths in `src/` to the table of layers in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::LazyLock;

use regex::Regex;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/");

/// Each layer, such as `plan/bind`, with those that it may use.
fn layers() -> BTreeMap<String, Vec<String>> {
    let page = include_str!("../../docs/architecture.md");
    let table = page.split("## Layers").nth(1).unwrap().split("\n## ").next().unwrap();
    let name = Regex::new(r"`([\w/]+?)(?:/|\.rs)?`").unwrap();
    let names =
        |cell: &str| name.captures_iter(cell).map(|it| it[1].to_string()).collect::<Vec<_>>();
    let mut layers = BTreeMap::new();
    for row in table.lines().filter(|line| line.starts_with("| `")) {
        let cells: Vec<&str> = row.split('|').collect();
        layers.extend(names(cells[1]).into_iter().map(|layer| (layer, names(cells[3]))));
    }
    layers
}

/// The module paths that a file names outside itself, with `/` between their parts.
fn paths(file: &str, text: &str) -> Vec<String> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u:\b)(crate::|(?:super::)+)((?:(?-u:\w)+::)*)(?:\{([^;]*)\}|((?-u:\w)+))")
            .unwrap()
    });
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u:\w)+").unwrap());
    let module: Vec<&str> =
        file.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect();
    let mut paths = Vec::new();
    for found in PATH.captures_iter(text) {
        let kept = if &found[1] == "crate::" {
            0
        } else {
            module.len().saturating_sub(found[1].matches("super").count())
        };
        let start: String = module[..kept].iter().map(|part| format!("{part}/")).collect();
        let ends = WORD.find_iter(found.get(3).or(found.get(4)).unwrap().as_str());
        paths.extend(
            ends.map(|end| format!("{start}{}{}", found[2].replace("::", "/"), end.as_str())),
        );
    }
    paths
}

fn lies_in(path: &str, layer: &str) -> bool {
    format!("{}/", path.trim_end_matches(".rs")).starts_with(&format!("{layer}/"))
}

/// Which layer uses which, each with a file that does. Tests may use anything.
fn uses(layers: &BTreeMap<String, Vec<String>>) -> BTreeMap<(&str, &str), String> {
    let layer_of =
        |path: &str| layers.keys().rfind(|layer| lies_in(path, layer)).map(String::as_str);
    let mut uses = BTreeMap::new();
    for path in glob::glob(&format!("{}**/*.rs", glob::Pattern::escape(SOURCE))).unwrap().flatten()
    {
        let file = path.to_str().unwrap().strip_prefix(SOURCE).unwrap();
        if ["tests", "testing", "simulator", "lib.rs", "main.rs"].iter().any(|it| file.contains(it))
        {
            continue;
        }
        let own = layer_of(file).unwrap_or_else(|| panic!("the table has no layer for {file}"));
        let text = fs::read_to_string(&path).unwrap();
        let used = paths(file, text.split("#[cfg(test)]\nmod tests {").next().unwrap());
        let others = used.iter().filter_map(|path| layer_of(path)).filter(|layer| *layer != own);
        uses.extend(others.map(|other| ((own, other), file.to_string())));
    }
    uses
}

#[test]
fn each_layer_uses_just_those_that_the_table_gives_it() {
    let layers = layers();
    let (uses, mut faults) = (uses(&layers), Vec::new());
    let is_free = |layer: &str| {
        ["value", "code", "properties", "settings", "storage", "outage"].contains(&layer)
    };
    for ((own, other), file) in &uses {
        let is_allowed =
            layers[*own].iter().any(|it| lies_in(other, it)) || is_free(other) && !is_free(own);
        faults.extend((!is_allowed && *own != "cli").then(|| format!("{file} uses {other}")));
    }
    for (own, allowed) in &layers {
        let is_used =
            |layer: &String| uses.keys().any(|(user, other)| user == own && lies_in(other, layer));
        faults.extend(
            allowed.iter().filter(|it| !is_used(it)).map(|it| format!("{own} has no use for {it}")),
        );
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn no_folders_use_each_other_however_indirectly() {
    let layers = layers();
    let uses = uses(&layers);
    let folder = |layer| str::split(layer, '/').next().unwrap();
    let folders =
        uses.keys().map(|(own, other)| (folder(own), folder(other))).filter(|(a, b)| a != b);
    for mut edges in [uses.keys().copied().collect::<BTreeSet<_>>(), folders.collect()] {
        assert!(edges.len() > 50, "too few uses were found: {edges:?}");
        // Whatever uses nothing that is left lies on no circle.
        while let Some(&leaf) =
            edges.iter().find(|(_, used)| edges.iter().all(|(user, _)| user != used))
        {
            edges.remove(&leaf);
        }
        assert!(edges.is_empty(), "these go round: {edges:?}");
    }
}
