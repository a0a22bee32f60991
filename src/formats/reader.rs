//! A text, whole or in pieces, to its distinct crashes.

use super::text::{self, Scanner, Stack, Trace};
use crate::crash::blame::blame;
use crate::crash::fold::Folder;
use crate::crash::place::place;
use crate::crash::{
    Crash, GoroutineBucket, Note, ProjectRules, Reading, ReleaseHint, ReleaseOrigin, fingerprint,
    toolchain,
};
use crate::go::Class;

/// Distinct crashes that one text may list, and their frames together.
const MOST_CRASHES: usize = 10_000;
const MOST_FRAMES: usize = 250_000;
/// Bytes at the start of a text that are searched for signs of what else it is.
const SAMPLE: usize = 1024 * 1024;

/// Finds every distinct crash in a decoded text.
pub fn read(text: &str) -> Reading {
    let mut reader = Reader::default();
    reader.scan(text);
    reader.conclude(text::clip(text, SAMPLE))
}

/// Reads a text that is too big to hold.
#[derive(Default)]
pub struct Reader {
    scanner: Scanner,
    found: Found,
    sample: String,
}

#[derive(Default)]
struct Found {
    folder: Folder,
    unlisted: u64,
}

impl Reader {
    /// Reads the next whole lines.
    pub fn push(&mut self, lines: &str) {
        self.scan(lines);
        if !self.found.folder.has_stack() {
            self.sample
                .push_str(text::clip(lines, SAMPLE.saturating_sub(self.sample.len())));
        }
    }

    pub fn finish(mut self) -> Reading {
        let sample = std::mem::take(&mut self.sample);
        self.conclude(&sample)
    }

    fn scan(&mut self, lines: &str) {
        self.scanner.push(lines, &mut |trace| self.found.add(trace));
    }

    fn conclude(self, sample: &str) -> Reading {
        let Self {
            scanner, mut found, ..
        } = self;
        scanner.finish(&mut |trace| found.add(trace));
        let has_stack = found.folder.has_stack();
        let mut crashes = found.folder.finish();
        let is_doubtful = |crash: &Crash| {
            matches!(
                crash.class,
                Class::Custom | Class::OutOfMemory | Class::StackOverflow
            )
        };
        if !has_stack && crashes.iter().any(is_doubtful) && text::speaks_of_other_runtime(sample) {
            crashes.retain(|crash| !is_doubtful(crash));
        }
        for crash in &mut crashes {
            complete(crash);
        }
        let mut notes = if crashes.is_empty() {
            text::notes(sample)
        } else {
            Vec::new()
        };
        if found.unlisted > 0 {
            let text = format!(
                "The text holds more crashes than can be listed; {} are left out.",
                found.unlisted
            );
            notes.push(Note {
                kind: "too_many_crashes".to_owned(),
                text,
                line: None,
            });
        }
        Reading { crashes, notes }
    }
}

impl Found {
    fn add(&mut self, trace: Trace) {
        let has_room = self.folder.len() < MOST_CRASHES && self.folder.frames < MOST_FRAMES;
        let standing = trace.standing;
        self.unlisted += u64::from(!self.folder.add(crash_of(trace), standing, has_room));
    }
}

fn crash_of(trace: Trace) -> Crash {
    let bucket = |(count, stack): (u32, Stack)| GoroutineBucket {
        count,
        state: stack.state,
        frames: stack.calls.into_iter().map(place).collect(),
        created_by: stack.created_by.map(place),
    };
    let mut crash = Crash {
        class: trace.class,
        message: trace.panics.first().map(|panic| panic.message.clone()),
        frames: trace.stack.calls.into_iter().map(place).collect(),
        culprit: trace.stuck_test.map(place),
        copies: 1,
        source_lines: trace.lines.into_spans(),
        panics: trace.panics,
        signal: trace.signal,
        message_parts: trace.parts,
        cut: trace.stack.cut,
        created_by: trace.stack.created_by.map(place),
        other_access: trace.other_access.into_iter().map(place).collect(),
        goroutines: trace.others.into_iter().map(bucket).collect(),
        goroutine_count: trace.other_count,
        release_hint: trace.plugin_version.map(|version| ReleaseHint {
            version,
            origin: ReleaseOrigin::PluginBanner,
        }),
        ..Crash::default()
    };
    blame(&mut crash, &ProjectRules::default(), "");
    crash
}

/// Adds what is only worth working out for the copy that is kept.
fn complete(crash: &mut Crash) {
    let frames = || {
        crash
            .frames
            .iter()
            .chain(&crash.created_by)
            .chain(crash.goroutines.iter().flat_map(|bucket| &bucket.frames))
    };
    let is_windows = crash
        .signal
        .as_ref()
        .is_some_and(|signal| signal.name.starts_with("0xc0"));
    (crash.go_version, crash.platform) = (
        toolchain::go_version(frames()),
        toolchain::platform(frames(), is_windows),
    );
    crash.fingerprint = crate::crash::fingerprint(crash);
}
