//! Turns the traces of one text into its distinct crashes.

use super::blame::blame;
use super::copies::DistinctCrashes;
use super::occurrences::Printing;
use super::trace::{Call, Certainty, Stack, Trace};
use super::{
    Crash, Frame, GoroutineBucket, LineSpan, ProjectRules, ReleaseHint, ReleaseOrigin, Role,
};
use crate::go::package::Package;
use crate::go::toolchain;

/// Distinct crashes that one text may list, and their frames together.
const MOST_CRASHES: usize = 10_000;
const MOST_FRAMES: usize = 250_000;

/// Takes the traces of one text, in order, and gives its crashes.
#[derive(Default)]
pub struct CrashCollector {
    distinct: DistinctCrashes,
    left_out: u64,
}

impl CrashCollector {
    pub fn add(&mut self, mut trace: Trace) {
        let has_room = self.distinct.len() < MOST_CRASHES && self.distinct.frames < MOST_FRAMES;
        let (certainty, writer) = (trace.certainty, std::mem::take(&mut trace.writer));
        let (dating, digest, ending) = (trace.dating, trace.digest, trace.ending);
        let mut crash = crash_of(trace);
        let spans = crash.source_lines.first().zip(crash.source_lines.last());
        if let Some((first, last)) = spans.filter(|_| certainty != Certainty::Quoted) {
            crash.printings.push(Printing {
                lines: LineSpan {
                    first: first.first,
                    last: last.last,
                },
                dating,
                digest,
                ending,
                frame_count: crash.frames.len().try_into().unwrap_or(u16::MAX),
                handler_frames: crash.origin_index.try_into().unwrap_or(u16::MAX),
            });
        }
        if !self.distinct.add(crash, certainty, writer, has_room) {
            self.left_out += 1;
        }
    }

    /// Whether any trace so far had a frame.
    pub fn has_stack(&self) -> bool {
        self.distinct.has_stack()
    }

    /// How many crashes came after the limits were reached.
    pub fn left_out(&self) -> u64 {
        self.left_out
    }

    /// The distinct crashes in the text's order, complete but for their fingerprints.
    pub fn finish(self) -> Vec<Crash> {
        let mut crashes = self.distinct.finish();
        crashes.iter_mut().for_each(add_toolchain);
        crashes
    }
}

/// A frame with its package and module filled in. Its role is still to be decided.
fn frame_of(call: Call) -> Frame {
    let package = Package::of(call.function.as_deref(), call.file.as_deref());
    Frame {
        function: call.function,
        file: call.file,
        line: call.line,
        package: package.path,
        module: package.module,
        module_version: package.module_version,
        role: Role::default(),
        repaired: call.repaired,
        first_argument_zero: call.first_argument_zero,
    }
}

/// The crash that one trace is, blamed by the built-in rules.
pub fn crash_of(trace: Trace) -> Crash {
    let bucket = |(count, stack): (u32, Stack)| GoroutineBucket {
        count,
        state: stack.state,
        frames: stack.calls.into_iter().map(frame_of).collect(),
        created_by: stack.created_by.map(frame_of),
    };
    let mut crash = Crash {
        class: trace.class,
        message: trace.panics.first().map(|panic| panic.message.clone()),
        frames: trace.stack.calls.into_iter().map(frame_of).collect(),
        culprit: trace.stuck_test.map(frame_of),
        copies: 1,
        occurrences: 1,
        source_lines: trace.source_lines,
        panics: trace.panics,
        signal: trace.signal,
        message_parts: trace.parts,
        cut: trace.stack.cut,
        goroutine_state: Some(trace.stack.state).filter(|state| !state.is_empty()),
        created_by: trace.stack.created_by.map(frame_of),
        other_access: trace.other_access.into_iter().map(frame_of).collect(),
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

fn add_toolchain(crash: &mut Crash) {
    let standard_files = || {
        let others = crash.goroutines.iter().flat_map(|bucket| &bucket.frames);
        (crash.frames.iter().chain(&crash.created_by).chain(others))
            .filter(|frame| matches!(frame.role, Role::Runtime | Role::StandardLibrary))
            .filter_map(|frame| frame.file.as_deref())
    };
    let is_windows = crash
        .signal
        .as_ref()
        .is_some_and(|signal| signal.name.starts_with("0xc0"));
    (crash.go_version, crash.platform) = (
        toolchain::go_version(standard_files()),
        toolchain::platform(standard_files(), is_windows),
    );
}
