//! `stormcql library`: compiles and tests for the Java library. A line of JSON on stdin asks, one
//! on stdout answers, and all ends with stdin. The other side is the shim's `Conversation`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::engine::Engine;
use super::interrupt::Interrupt;
use super::script::{self, Overrides, Refusal};
use super::test::case::{Case, Partitions};
use super::test::fluent::{Call, Tester};
use super::test::{self, run_case};
use crate::descriptor::Descriptor;
use crate::engine::embedded;
use crate::jvm::Java;
use crate::properties::concealed;
use crate::storm::StormJvm;
use crate::syntax::Severity;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Compile(Script),
    CompileBolt(Script),
    CheckBolt(embedded::Setup),
    /// Tests run in local mode from here on, on the caller's Java and Storm.
    UseStorm {
        java_home: PathBuf,
        class_path: Vec<PathBuf>,
    },
    FindCases(PathBuf),
    RunCase {
        path: PathBuf,
        bless: bool,
    },
    /// All later requests are `Call`s of this test.
    StartTest {
        script: Script,
        watched: Vec<String>,
        partitions: Partitions,
    },
}

#[derive(Deserialize)]
struct Script {
    /// What messages call it, and where its text is if that is not given.
    file: PathBuf,
    text: Option<String>,
    settings: BTreeMap<String, String>,
    parameters: BTreeMap<String, String>,
}

impl Script {
    fn text(&self) -> Result<String> {
        self.text.clone().map_or_else(|| script::read_script(&self.file), Ok)
    }

    fn overrides(&self) -> Overrides {
        let pairs = |map: &BTreeMap<String, String>| Vec::from_iter(map.clone());
        Overrides { set: pairs(&self.settings), parameters: pairs(&self.parameters) }
    }
}

pub fn serve() -> Result<()> {
    // Ctrl-C ends the caller too, and the end of stdin then leaves no folder behind.
    let interrupt = Interrupt::catch()?;
    let mut engine = Engine::Direct;
    while let Some(request) = next::<Request>()? {
        let outcome = match request {
            Request::Compile(script) => compile(&script),
            Request::CompileBolt(script) => compile_bolt(script),
            Request::CheckBolt(setup) => embedded::check(&setup).map(|()| Value::Null),
            Request::UseStorm { java_home, class_path } => Java::in_home(&java_home)
                .and_then(|java| Engine::on_storm(StormJvm { java, class_path }))
                .map(|storm| engine = storm)
                .map(|()| Value::Null),
            Request::FindCases(path) => {
                test::find_cases(&path).and_then(|found| Ok(serde_json::to_value(found)?))
            }
            Request::RunCase { path, bless } => {
                let verdict = run_case(&path, &Overrides::default(), bless, &engine, &interrupt);
                Ok(json!(verdict.err().map(|why| test::failed(&path, &format!("{why:#}")))))
            }
            Request::StartTest { script, watched, partitions } => {
                let Err(error) = run_test(&script, watched, partitions, &engine) else { break };
                Err(error)
            }
        };
        answer(outcome)?;
    }
    Ok(())
}

fn next<T: serde::de::DeserializeOwned>() -> Result<Option<T>> {
    let mut line = String::new();
    if std::io::stdin().read_line(&mut line)? == 0 {
        return Ok(None);
    }
    serde_json::from_str(&line).context("the request is not one of this release's library")
}

fn answer(outcome: Result<Value>) -> Result<()> {
    let answer = outcome.map(|value| json!({ "ok": value })).unwrap_or_else(|error| {
        let code = error.downcast_ref().map(|Refusal { code, .. }| format!("{code:05}"));
        json!({ "code": code, "error": concealed(format_args!("{error:#}")) })
    });
    super::print(&format!("{answer}\n"))
}

/// With its warnings.
fn compiled(script: &Script) -> Result<(Descriptor, Vec<String>)> {
    let (descriptor, remarks) =
        script::compile_text(&script.file, &script.text()?, &[], &script.overrides())?;
    ensure!(
        !descriptor.components.is_empty(),
        "{} has no INSERT or SELECT, so there is nothing to run",
        script.file.display()
    );
    let warnings = remarks.into_iter().filter(|remark| remark.severity == Severity::Warning);
    Ok((descriptor, warnings.map(|remark| remark.rendered).collect()))
}

fn compile(script: &Script) -> Result<Value> {
    let (descriptor, warnings) = compiled(script)?;
    crate::descriptor::user::refuse_tuples(&descriptor)?;
    Ok(json!({ "descriptor": descriptor.to_json(), "warnings": warnings }))
}

fn compile_bolt(mut script: Script) -> Result<Value> {
    let forced = embedded::FORCED_SETTINGS.map(|(key, value)| (key.to_lowercase(), value.into()));
    script.settings.extend(forced);
    let (descriptor, mut warnings) = compiled(&script)?;
    warnings.extend(embedded::unmet_settings(&descriptor));
    Ok(json!({ "script": embedded::describe(&descriptor)?, "warnings": warnings }))
}

/// Returns when stdin has ended.
fn run_test(
    script: &Script,
    watched: Vec<String>,
    partitions: Partitions,
    engine: &Engine,
) -> Result<()> {
    let mut case = Case::of(script.text()?);
    case.watched = watched;
    let descriptor = test::compile(&case, &script.file, &script.overrides())??;
    if descriptor.components.is_empty() {
        bail!("{} has no INSERT or SELECT, so there is nothing to test", script.file.display());
    }
    let mut tester = Tester::start(&descriptor, engine, partitions)?;
    answer(Ok(Value::Null))?;
    while let Some(call) = next::<Call>()? {
        answer(tester.call(call))?;
    }
    Ok(())
}
