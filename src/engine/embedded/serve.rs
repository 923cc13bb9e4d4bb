//! The process of one task of a bolt: frames on stdin and stdout, and its log on stderr.

use std::io::{BufReader, BufWriter, Write};

use anyhow::{Context, Result, bail, ensure};

use super::open::Setup;
use super::session::Session;
use super::shape::Shape;
use super::wire;
use crate::engine::host;
use crate::properties::concealed;
use crate::task::Replaced;
use crate::value::printable;

/// Fails if a bolt that is wired so would give wrong results.
pub fn check(setup: &Setup) -> Result<()> {
    let descriptor = setup.descriptor()?;
    let checked = setup.wiring.check(&descriptor, &Shape::of(&descriptor)?);
    checked.map(drop).with_context(|| format!("the bolt {} cannot run", setup.wiring.component))
}

/// Serves the shim until it closes stdin.
pub fn serve() -> Result<()> {
    let mut logger = host::log_settings("stormcql=info");
    logger.format(|out, it| writeln!(out, "{} {}", it.level(), printable(concealed(it.args()))));
    logger.init();

    // The shim bounds the batches that are under way.
    let (sender, frames) = crossbeam_channel::unbounded::<(u8, Vec<u8>)>();
    let work = move || {
        let Ok((wire::SETUP, setup)) = frames.recv() else { bail!("it got no setup") };
        let out = BufWriter::with_capacity(128 << 10, std::io::stdout());
        let mut session = Session::start(&serde_json::from_slice(&setup)?, host::now(), out)?;
        frames.iter().try_for_each(|(kind, body)| {
            ensure!(kind == wire::BATCH, "a frame has the unknown kind {kind}");
            session.on_batch(&body)
        })
    };
    host::spawn("bolt".into(), work, end)?;
    // This thread only reads, so that the process ends with its JVM even while the store hangs.
    let mut stdin = BufReader::with_capacity(128 << 10, std::io::stdin());
    while let Some(frame) = wire::read_frame(&mut stdin)? {
        _ = sender.send(frame);
    }
    std::process::exit(0)
}

fn end(outcome: Result<()>) {
    if let Err(error) = &outcome {
        let message = concealed(format_args!("{error:#}"));
        let why = serde_json::json!({ "message": message, "is_final": error.is::<Replaced>() });
        let mut out = std::io::stdout();
        _ = wire::write_frame(&mut out, wire::FAILED, why.to_string().as_bytes());
        _ = out.flush();
    }
    std::process::exit(outcome.is_err().into())
}
