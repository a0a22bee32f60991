//! Crashes as a terminal shows them.

use std::io::{self, Write};

use super::code_text::write_source;
use super::terminal::{ALARM, BOLD, CULPRIT, DEPENDENCY, DIM, PLAIN, printable_lines, write_fact};
use crate::crash::{Crash, Frame, Reading, Role};
use crate::go::import_path::readable;
use crate::model::code::SourceReading;

/// Frames shown from each end of a deep stack, and the goroutine buckets shown.
const FRAMES_FROM_TOP: usize = 30;
const FRAMES_FROM_BOTTOM: usize = 5;
const BUCKETS: usize = 5;

/// Writes every crash of one input, which is named when there are several. `sources` has one entry
/// for each crash, or none.
pub fn write_reading(
    out: &mut impl Write,
    reading: &Reading,
    sources: &[SourceReading],
    name: Option<&str>,
) -> io::Result<()> {
    if let Some(name) = name {
        writeln!(out, "{BOLD}==> {} <=={BOLD:#}", printable_lines(name))?;
    }
    if reading.crashes.is_empty() {
        writeln!(out, "No Go crash found.")?;
    }
    for (at, crash) in reading.crashes.iter().enumerate() {
        match reading.crashes.len() {
            1 => {}
            count if at == 0 => write!(out, "{DIM}1 of {count}:{DIM:#} ")?,
            count => write!(out, "\n{DIM}{} of {count}:{DIM:#} ", at + 1)?,
        }
        write_crash(out, crash, sources.get(at))?;
    }
    for note in &reading.notes {
        let place = note
            .line
            .map(|line| format!("Line {line}: "))
            .unwrap_or_default();
        writeln!(out, "{place}{}", printable_lines(&note.text))?;
    }
    if name.is_some() {
        writeln!(out)
    } else {
        Ok(())
    }
}

fn write_crash(
    out: &mut impl Write,
    crash: &Crash,
    source: Option<&SourceReading>,
) -> io::Result<()> {
    write!(out, "{ALARM}{}{ALARM:#}", crash.class.title())?;
    if let Some(culprit) = &crash.culprit {
        write!(out, " in {BOLD}{}{BOLD:#}", name(culprit))?;
    }
    writeln!(out)?;
    for (at, panic) in crash.panics.iter().enumerate() {
        let recovered = if panic.recovered { " (recovered)" } else { "" };
        let message = printable_lines(&panic.message).replace('\n', "\n    ");
        writeln!(
            out,
            "  {}{message}{recovered}",
            if at == 0 { "" } else { "then: " }
        )?;
    }
    writeln!(out)?;
    if let Some(source) = source {
        write_source(out, crash, source)?;
    }
    for (label, value) in facts(crash) {
        write_fact(out, label, &value)?;
    }
    if !crash.frames.is_empty() {
        writeln!(out)?;
        write_frames(out, &crash.frames, crash.culprit_index)?;
    }
    if crash.cut {
        writeln!(out, "    {DIM}(the stack is incomplete){DIM:#}")?;
    }
    if let Some(creator) = &crash.created_by {
        writeln!(
            out,
            "    {DIM}created by {}  {}{DIM:#}",
            name(creator),
            place(creator)
        )?;
    }
    if !crash.other_access.is_empty() {
        writeln!(out, "\n  The earlier access:")?;
        write_frames(out, &crash.other_access, None)?;
    }
    write_goroutines(out, crash)
}

fn facts(crash: &Crash) -> Vec<(&'static str, String)> {
    let owner = crash.culprit.as_ref().map(|culprit| {
        let role = match culprit.role {
            Role::Own => "own code",
            Role::Dependency => "dependency",
            Role::StandardLibrary => "standard library",
            Role::Runtime => "runtime",
            Role::Handler => "handler",
        };
        let module = [&culprit.module, &culprit.module_version]
            .into_iter()
            .flatten()
            .map(|part| format!(" {}", printable_lines(part)));
        format!("{} ({role}{})", place(culprit), module.collect::<String>())
    });
    let signal = crash.signal.as_ref().map(|signal| match &signal.address {
        Some(address) => printable_lines(&format!("{} at address {address}", signal.name)),
        None => printable_lines(&signal.name),
    });
    let spans = crash.source_lines.first().zip(crash.source_lines.last());
    let lines = spans.map(
        |(start, end)| match (end.last - start.first, crash.copies) {
            (0, 1) => start.first.to_string(),
            (_, 1) => format!("{}-{}", start.first, end.last),
            (_, copies) => format!("{}-{} (printed {copies} times)", start.first, end.last),
        },
    );
    let facts = [
        ("culprit", owner),
        ("file", crash.file.as_deref().map(printable_lines)),
        ("signal", signal),
        (
            "release",
            crash
                .release_hint
                .as_ref()
                .map(|hint| printable_lines(&hint.version)),
        ),
        ("Go", crash.go_version.clone()),
        ("platform", crash.platform.clone()),
        ("lines", lines),
        ("fingerprint", Some(crash.fingerprint.clone())),
    ];
    facts
        .into_iter()
        .filter_map(|(label, value)| Some((label, value?)))
        .collect()
}

fn write_frames(out: &mut impl Write, frames: &[Frame], culprit: Option<usize>) -> io::Result<()> {
    let hidden = FRAMES_FROM_TOP..frames.len().saturating_sub(FRAMES_FROM_BOTTOM);
    for (at, frame) in frames.iter().enumerate() {
        if hidden.len() > 1 && hidden.contains(&at) {
            if at == hidden.start {
                writeln!(out, "    {DIM}... {} more frames{DIM:#}", hidden.len())?;
            }
            continue;
        }
        let (mark, style) = match frame.role {
            _ if Some(at) == culprit => ('>', CULPRIT),
            Role::Own => (' ', PLAIN),
            Role::Dependency => (' ', DEPENDENCY),
            Role::Runtime | Role::StandardLibrary | Role::Handler => (' ', DIM),
        };
        let repaired = if frame.repaired { " (repaired)" } else { "" };
        let place = if frame.function.is_some() {
            place(frame)
        } else {
            String::new()
        };
        writeln!(
            out,
            "  {style}{mark} {}{style:#}  {DIM}{place}{repaired}{DIM:#}",
            name(frame)
        )?;
    }
    Ok(())
}

fn write_goroutines(out: &mut impl Write, crash: &Crash) -> io::Result<()> {
    if crash.goroutines.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n  Other goroutines: {}", crash.goroutine_count)?;
    for bucket in crash.goroutines.iter().take(BUCKETS) {
        let program = bucket
            .frames
            .iter()
            .find(|frame| matches!(frame.role, Role::Own | Role::Dependency));
        let frame = program
            .or_else(|| {
                bucket
                    .frames
                    .iter()
                    .find(|frame| frame.role != Role::Runtime)
            })
            .or(bucket.frames.first());
        let function = frame.map(name).unwrap_or_default();
        writeln!(
            out,
            "  {:>6}  {function} {DIM}[{}]{DIM:#}",
            bucket.count,
            printable_lines(&bucket.state)
        )?;
    }
    let shown: u32 = crash
        .goroutines
        .iter()
        .take(BUCKETS)
        .map(|bucket| bucket.count)
        .sum();
    match crash.goroutine_count.saturating_sub(shown) {
        0 => Ok(()),
        rest => writeln!(out, "  {DIM}{rest:>6}  with other stacks{DIM:#}"),
    }
}

/// The function, or the location where a layout has no names.
fn name(frame: &Frame) -> String {
    frame.function.as_deref().map_or_else(
        || place(frame),
        |function| printable_lines(&readable(function)),
    )
}

/// The file with its last folder, and the line.
fn place(frame: &Frame) -> String {
    let file = frame.file.as_deref().unwrap_or("unknown file");
    let short = file
        .rmatch_indices('/')
        .nth(1)
        .map_or(file, |(slash, _)| &file[slash + 1..]);
    printable_lines(short)
        + &frame
            .line
            .map(|line| format!(":{line}"))
            .unwrap_or_default()
}
