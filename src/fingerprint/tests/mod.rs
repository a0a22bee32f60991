//! Tests of reading, from text to crashes.

mod forms;
mod properties;
mod wrappers;

use super::{Crash, read};

/// What a crash must keep however it is wrapped.
fn identity(crash: &Crash) -> impl PartialEq + std::fmt::Debug + use<> {
    let frames = crash
        .frames
        .iter()
        .map(|frame| (frame.function.clone(), frame.file.clone(), frame.line));
    (
        crash.class,
        frames.collect::<Vec<_>>(),
        crash.fingerprint.clone(),
    )
}

/// Whether the lines that outlast a report's text give the same crash again.
fn survives_retention(text: &str, crash: &Crash) -> bool {
    let lines: Vec<_> = text.split('\n').collect();
    let kept = crash
        .source_lines
        .iter()
        .flat_map(|span| &lines[span.first as usize - 1..span.last as usize]);
    let excerpt = kept.copied().collect::<Vec<_>>().join("\n");
    matches!(&read(&excerpt).crashes[..], [again] if identity(again) == identity(crash))
}
