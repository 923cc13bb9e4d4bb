//! Hadoop's `core-site.xml` and `hdfs-site.xml`, read as Hadoop reads them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::{Captures, Regex};
use roxmltree::{Document, Node, ParsingOptions};

use crate::storage::variables::Variables;

const FILES: [&str; 2] = ["core-site.xml", "hdfs-site.xml"];
/// Of files within files, and of references within references.
const DEEPEST: usize = 20;
const LONGEST_VALUE: usize = 1 << 20;

#[derive(Default)]
pub struct Site {
    pub values: BTreeMap<String, String>,
    finals: Vec<String>,
}

impl Site {
    pub fn load(variables: &Variables) -> Result<Site> {
        let mut site = Site::default();
        // On a cluster, the shim brings the submitter's files as variables of their names.
        if FILES.iter().any(|name| variables.get(name).is_some()) {
            for (name, text) in FILES.iter().filter_map(|it| Some((it, variables.get(it)?))) {
                site.add(text, Path::new(name), 0)?;
            }
        } else if let Some(folder) = variables.get("HADOOP_CONF_DIR") {
            let count = site.add_folder(folder.into())?;
            ensure!(count > 0, "HADOOP_CONF_DIR is {folder}, which has no {}", FILES.join(" or "));
        } else if let Some(home) = variables.get("HADOOP_HOME") {
            site.add_folder(Path::new(home).join("etc/hadoop"))?;
        }
        let expanded =
            site.values.iter().map(|(key, it)| (key.clone(), site.expand(it, variables)));
        site.values = expanded.filter(|(_, value)| !value.is_empty()).collect();
        Ok(site)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    fn add_folder(&mut self, folder: PathBuf) -> Result<usize> {
        let present = FILES.iter().map(|name| folder.join(name)).filter(|path| path.exists());
        present.map(|path| self.add_file(&path, 0).map(|()| 1)).sum()
    }

    fn add_file(&mut self, path: &Path, depth: usize) -> Result<()> {
        ensure!(depth < DEEPEST, "{} includes itself", path.display());
        let text =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        self.add(&String::from_utf8_lossy(&text), path, depth)
    }

    fn add(&mut self, text: &str, path: &Path, depth: usize) -> Result<()> {
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        let document = Document::parse_with_options(text, options);
        let document = document.with_context(|| format!("{} is not XML", path.display()))?;
        for node in document.descendants() {
            match (node.tag_name().name(), node.attribute("href")) {
                ("property", _) => self.add_property(node),
                ("include", Some(other)) => {
                    let other = path.with_file_name("").join(other.trim_start_matches("file:"));
                    if other.exists() || !node.children().any(|it| it.is_element()) {
                        self.add_file(&other, depth + 1)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn add_property(&mut self, property: Node) {
        let part = |name: &str| {
            let child = property.children().find(|it| it.tag_name().name() == name);
            child
                .map(|it| it.text().unwrap_or_default())
                .or(property.attribute(name))
                .map(str::trim)
        };
        let (Some(key), Some(value)) = (part("name"), part("value")) else { return };
        if !self.finals.iter().any(|it| it == key) {
            self.values.insert(key.into(), value.into());
            self.finals.extend((part("final") == Some("true")).then(|| key.to_owned()));
        }
    }

    /// Fills in `${other.key}`, `${env.NAME}` and `${env.NAME:-default}`.
    fn expand(&self, value: &str, variables: &Variables) -> String {
        static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"\$\{(?:env\.(?<env>[^${}:-]+)(?::?-(?<default>[^${}]*))?|(?<key>[^${} ]+))\}",
            )
            .expect("the pattern is valid")
        });
        let fill = |found: &Captures| {
            let part = |name| found.name(name).map(|it| it.as_str());
            let filled = match part("env") {
                Some(name) => variables.get(name).or(part("default")),
                None => part("key").and_then(|key| self.get(key)),
            };
            filled.unwrap_or(&found[0]).to_owned()
        };
        let mut value = value.to_owned();
        for _ in 0..DEEPEST {
            if value.contains("${") && value.len() < LONGEST_VALUE {
                value = REFERENCE.replace_all(&value, &fill).into_owned();
            }
        }
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_included_and_values_trimmed_and_filled_in() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, inside: &str| {
            let start = r#"<configuration xmlns:xi="http://www.w3.org/2001/XInclude">"#;
            std::fs::write(folder.path().join(name), format!("{start}{inside}</configuration>"))
        };
        let load = || {
            let path = folder.path().display().to_string();
            Site::load(&Variables::new([
                ("HADOOP_CONF_DIR".into(), path),
                ("A".into(), "a".into()),
            ]))
        };
        let error = || format!("{:#}", load().err().unwrap());
        assert!(error().ends_with("which has no core-site.xml or hdfs-site.xml"));

        let kept =
            "<property><name> kept </name><value>\n 1\n</value><final>true</final></property>";
        write("core-site.xml", &format!(r#"{kept}<xi:include href="more.xml"/>"#)).unwrap();
        assert!(error().contains("more.xml"));
        write("more.xml", r#"<xi:include href="more.xml"/>"#).unwrap();
        assert!(error().ends_with("more.xml includes itself"));
        write("more.xml", r#"<property name="host" value="${env.A}${env.B:-b}"/>"#).unwrap();
        let more =
            r#"<property name="kept" value="2"/><property name="to" value="${host}:${port}"/>"#;
        write("hdfs-site.xml", more).unwrap();
        let values = load().unwrap().values;
        let values = Vec::from_iter(values.iter().map(|(key, value)| format!("{key}={value}")));
        assert_eq!(values, ["host=ab", "kept=1", "to=ab:${port}"]);
    }
}
