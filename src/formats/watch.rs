//! Picks the crashes out of output that never ends, in bounded memory.

use std::ops::Range;

use memchr::{memchr_iter, memmem, memrchr, memrchr_iter};

use super::read_redacted;
use super::redact::redact;
use super::text::{Scanner, landmarks};
use crate::crash::trace::Trace;

/// Lines that are kept from before a crash.
const LINES_BEFORE: usize = 10;
/// Lines that are held in case a landmark follows, since a message can come well before its stack.
const LOOK_BACK: usize = 40;
const LOOK_BACK_BYTES: usize = 256 * 1024;
/// So many lines with no landmark end a crash.
const QUIET_LINES: usize = 200;
/// A trace that reaches so near to the last line may still be growing.
const OPEN_LINES: usize = 10;
/// Each time that so much has come, the traces that are complete are given out.
const BATCH_BYTES: usize = 512 * 1024;
/// Of a longer trace, the end is dropped.
const LONGEST_TRACE: usize = 4 * 1024 * 1024;

/// Gives out excerpts: redacted texts of whole traces, each with a few lines before it.
#[derive(Default)]
pub struct Watcher {
    held: Vec<u8>,
    /// How much of `held` was searched. The rest is an unfinished line.
    searched: usize,
    /// Lines since the last landmark, while a crash may be under way.
    quiet_lines: Option<usize>,
    /// How much was left of `held` when traces were last given out.
    kept: usize,
    is_past_limit: bool,
    excerpts: Vec<String>,
}

impl Watcher {
    /// Takes any piece of the output, and says whether it had a sign of a crash.
    pub fn push(&mut self, piece: &[u8]) -> bool {
        let start = self.held.len();
        self.held.extend_from_slice(piece);
        let end = match memrchr(b'\n', piece) {
            Some(newline) => start + newline + 1,
            None if self.held.len() - self.searched > LONGEST_TRACE => self.held.len(),
            None => return false,
        };
        let fresh = &self.held[self.searched..end];
        let landmark = landmarks(fresh).last();
        let lines_after = |at: usize| memchr_iter(b'\n', &fresh[at..]).count();
        self.quiet_lines =
            (landmark.map(lines_after)).or(self.quiet_lines.map(|lines| lines + lines_after(0)));
        if self.is_past_limit {
            let starts =
                ["panic: ", "fatal error: "].map(|words| memmem::find(fresh, words.as_bytes()));
            let next = starts.into_iter().flatten().min();
            self.is_past_limit = next.is_none();
            let dropped = next.map_or(fresh.len(), |at| last_lines(&fresh[..at], 0));
            let dropped = self.searched + dropped;
            self.searched = end;
            self.forget(dropped);
        } else {
            self.searched = end;
        }
        match self.quiet_lines {
            None => self.keep_look_back(0),
            Some(lines) if lines > QUIET_LINES => self.end_crash(),
            Some(_) if self.searched > self.kept + BATCH_BYTES => self.take_complete_traces(),
            Some(_) => {}
        }
        landmark.is_some()
    }

    /// Gives out all but the traces that may still be growing.
    pub fn take_complete_traces(&mut self) {
        let text = String::from_utf8_lossy(&self.held[..self.searched]);
        let (traces, line_count) = (trace_lines(&text), text.lines().count());
        let mut open_from = line_count.saturating_sub(OPEN_LINES);
        while let Some(open) = (traces.iter()).find(|it| it.start < open_from && it.end > open_from)
        {
            open_from = open.start;
        }
        let complete = traces.iter().filter(|it| it.end <= open_from);
        self.excerpts.extend(excerpt(&text, complete.clone()));
        let given = complete.map(|it| it.end).max().unwrap_or(0);
        let done = given.max(open_from.saturating_sub(LOOK_BACK));
        let done_bytes =
            (done.checked_sub(1)).and_then(|last| memchr_iter(b'\n', &self.held).nth(last));
        self.forget(done_bytes.map_or(0, |newline| newline + 1));
        self.kept = self.searched;
        if self.kept > LONGEST_TRACE {
            self.end_crash();
            (self.quiet_lines, self.is_past_limit) = (Some(0), true);
        }
    }

    /// Gives out the crash that is under way: the output has been quiet for long enough.
    pub fn end_crash(&mut self) {
        if self.quiet_lines.take().is_none() {
            return;
        }
        let text = String::from_utf8_lossy(&self.held[..self.searched]);
        let traces = trace_lines(&text);
        self.excerpts.extend(excerpt(&text, traces.iter()));
        let given = traces.iter().map(|it| it.end).max().unwrap_or(0);
        let unused = text.lines().count().saturating_sub(given);
        self.keep_look_back(last_lines(&self.held[..self.searched], unused));
        (self.kept, self.is_past_limit) = (0, false);
    }

    /// The output has ended, perhaps in the middle of a line.
    pub fn finish(&mut self) {
        if self.searched < self.held.len() {
            self.push(b"\n");
        }
        self.end_crash();
    }

    /// What comes before these last bytes is done with.
    pub fn held_bytes(&self) -> usize {
        self.held.len()
    }

    pub fn take_excerpts(&mut self) -> Vec<String> {
        std::mem::take(&mut self.excerpts)
    }

    fn keep_look_back(&mut self, not_before: usize) {
        let start = last_lines(&self.held[..self.searched], LOOK_BACK).max(not_before);
        self.forget(start.max(self.searched.saturating_sub(LOOK_BACK_BYTES)));
    }

    fn forget(&mut self, bytes: usize) {
        self.held.drain(..bytes);
        self.searched -= bytes;
    }
}

/// Where the last `count` finished lines start.
fn last_lines(text: &[u8], count: usize) -> usize {
    (memrchr_iter(b'\n', text).nth(count)).map_or(0, |newline| newline + 1)
}

/// Each trace's lines, counted from 0.
fn trace_lines(text: &str) -> Vec<Range<usize>> {
    let (mut scanner, mut traces) = (Scanner::default(), Vec::new());
    let mut add = |trace: Trace| {
        let ends = trace.source_lines.first().zip(trace.source_lines.last());
        traces.extend(ends.map(|(from, to)| from.first as usize - 1..to.last as usize));
    };
    scanner.push(text, &mut add);
    scanner.finish(&mut add);
    traces.sort_by_key(|it| it.start);
    // A trace's own lines leave out most of the other goroutines that were printed with it.
    let lines = Vec::from_iter(text.lines());
    let has_landmark = |&at: &usize| landmarks(lines[at].as_bytes()).next().is_some();
    for at in 0..traces.len() {
        let next_start = traces.get(at + 1).map_or(lines.len(), |next| next.start);
        let end = &mut traces[at].end;
        while let Some(line) = (*end..next_start.min(*end + OPEN_LINES)).find(has_landmark) {
            *end = line + 1;
        }
    }
    traces
}

/// `None` where the traces hold no crash.
fn excerpt<'a>(text: &str, traces: impl Iterator<Item = &'a Range<usize>>) -> Option<String> {
    let mut is_kept = Vec::new();
    for trace in traces {
        is_kept.resize(is_kept.len().max(trace.end), false);
        is_kept[trace.start.saturating_sub(LINES_BEFORE)..trace.end].fill(true);
    }
    if is_kept.is_empty() {
        return None;
    }
    // A secret of several lines is known by its first, which may not be among those kept.
    let text = redact(text).text;
    let lines = text.split_inclusive('\n').zip(is_kept);
    let excerpt: String = lines
        .filter_map(|(line, is_kept)| is_kept.then_some(line))
        .collect();
    (!read_redacted(&excerpt).crashes.is_empty()).then_some(excerpt)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn crash(number: usize) -> String {
        format!(
            "panic: order {number} is lost\n\ngoroutine 1 [running]:\nmain.ship{number}()\n\
             \t/src/shop/main.go:{number}1 +0x1d\nmain.main()\n\t/src/shop/main.go:9 +0x25\n"
        )
    }

    fn watch(output: &str, piece: usize, takes_every: usize) -> Vec<String> {
        let mut watcher = Watcher::default();
        for (at, piece) in output.as_bytes().chunks(piece).enumerate() {
            watcher.push(piece);
            if at % takes_every == takes_every - 1 {
                watcher.take_complete_traces();
            }
            assert!(watcher.held.len() < 2 * LONGEST_TRACE);
        }
        watcher.finish();
        watcher.take_excerpts()
    }

    fn culprits(excerpts: &[String]) -> Vec<(String, usize)> {
        let crashes = excerpts.iter().flat_map(|it| read_redacted(it).crashes);
        (crashes.map(|it| (it.culprit.unwrap().function.unwrap(), it.frames.len()))).collect()
    }

    proptest! {
        #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn each_crash_is_given_once_and_whole_however_the_output_is_cut(
            gaps in prop::collection::vec(prop_oneof![0..15usize, 190..260usize], 1..6),
            piece in 20..3000usize,
            takes_every in 2..30usize,
        ) {
            let parts = gaps.iter().enumerate().map(|(at, &gap)| crash(at) + &"INFO served\n".repeat(gap));
            let expected = (0..gaps.len()).map(|at| (format!("main.ship{at}"), 2));
            let excerpts = watch(&parts.collect::<String>(), piece, takes_every);
            prop_assert_eq!(culprits(&excerpts), Vec::from_iter(expected));
        }
    }

    #[test]
    fn keeps_only_a_few_redacted_lines_before_a_crash() {
        let before = "served\n".repeat(500) + "password=hunter2\n";
        let output = format!("{before}{}", crash(1).trim_end());
        let expected = "served\n".repeat(9) + "password=[REDACTED]\n" + &crash(1);
        assert_eq!(watch(&output, 100, usize::MAX), [expected]);
        assert!(watch(&"panic_total=0 goroutines=4\n".repeat(99), 100, 5).is_empty());
    }

    #[test]
    fn the_rest_of_a_huge_dump_is_no_crash_of_its_own() {
        let path = "deep/".repeat(100);
        let idle = format!("\ngoroutine 7 [chan receive]:\nmain.wait()\n\t/{path}wait.go:3 +0x1\n");
        let output = crash(1) + &idle.repeat(9000) + &crash(2);
        let found = culprits(&watch(&output, 64 * 1024, usize::MAX));
        assert_eq!(found, [("main.ship1".into(), 2), ("main.ship2".into(), 2)]);
    }
}
