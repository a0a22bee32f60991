//! Divides the lines that a stream has so far: the traces that are complete, the lines to hold since
//! more may belong to them, and the rest, which is dropped.

use std::cmp::Reverse;
use std::ops::Range;

use crate::crash::Crash;
use crate::crash::occurrences::{self, Ending, Printing, REPANIC_LINES};
use crate::formats::text::landmarks;

/// Lines that are kept from before a trace.
const LINES_BEFORE: usize = 5;
/// Lines that may lie between a message and its stack.
const MESSAGE_REACH: usize = 50;
/// Lines with no frame that may lie between two goroutines of one dump.
const DUMP_GAP: usize = 10;
/// Words with which a crash starts.
const OPENINGS: [&str; 6] = [
    "panic: ",
    "fatal error: ",
    "panic serving",
    "panic recover",
    "[signal ",
    " [running",
];

/// Whether a text has one of the words that every crash has. Many other texts have them too.
pub fn may_hold_crash(text: &str) -> bool {
    landmarks(text.as_bytes()).next().is_some()
}

/// Whether a crash starts in a text, nearly for certain.
pub fn opens_crash(text: &str) -> bool {
    OPENINGS.iter().any(|words| text.contains(words))
}

/// The complete traces of one distinct crash.
pub struct Repeats {
    /// Its place among the crashes.
    pub crash: usize,
    pub occurrences: Vec<Printing>,
    /// The fullest of them, with a few lines before it.
    pub sample: String,
}

pub struct Division {
    pub complete: Vec<Repeats>,
    /// The first line to hold, counted from 0. Past the end if there is none.
    pub hold_from: usize,
    /// The last of the held lines that surely belongs to a crash.
    pub last_sign: Option<usize>,
}

struct Trace {
    crash: usize,
    printing: Printing,
    /// Counted from 0, and with the other goroutines that follow it.
    lines: Range<usize>,
}

/// `crashes` are those of `text`. Once the stream `has_ended`, nothing is held.
pub fn divide(text: &str, crashes: &[Crash], has_ended: bool) -> Division {
    let lines = Vec::from_iter(text.split_inclusive('\n'));
    let traces = traces(&lines, crashes);
    let open = if has_ended {
        lines.len()
    } else {
        first_open_line(&lines, &traces)
    };
    let mut by_crash = Vec::from_iter(crashes.iter().map(|_| Vec::new()));
    for trace in traces.iter().filter(|it| it.lines.start < open) {
        by_crash[trace.crash].push(trace);
    }
    let repeats = by_crash.iter().enumerate().filter_map(|(crash, own)| {
        // Frames with neither a message nor a panic are the rest of a dump, or a logged error's.
        let Crash {
            message,
            origin_index,
            signal,
            ..
        } = &crashes[crash];
        let is_crash = message.is_some() || *origin_index > 0 || signal.is_some();
        let fullest = own
            .iter()
            .min_by_key(|it| Reverse(it.printing.frame_count))
            .filter(|_| is_crash)?;
        let start = with_lines_before(&lines, &traces, fullest.lines.start);
        Some(Repeats {
            crash,
            occurrences: own.iter().map(|it| it.printing).collect(),
            sample: lines[start..fullest.lines.end].concat(),
        })
    });
    let last_frame = traces
        .iter()
        .filter(|it| it.lines.start >= open)
        .map(|it| it.lines.end - 1)
        .max();
    Division {
        complete: repeats.collect(),
        hold_from: if open < lines.len() {
            with_lines_before(&lines, &traces, open)
        } else {
            open
        },
        last_sign: last_frame.max((open..lines.len()).rfind(|&at| opens_crash(lines[at]))),
    }
}

/// In the order of their first lines.
fn traces(lines: &[&str], crashes: &[Crash]) -> Vec<Trace> {
    let mut traces = Vec::new();
    for (crash, it) in crashes.iter().enumerate() {
        traces.extend(
            occurrences::in_log(&it.printings)
                .into_iter()
                .map(|printing| Trace {
                    crash,
                    printing,
                    lines: printing.lines.first as usize - 1
                        ..lines.len().min(printing.lines.last as usize),
                }),
        );
    }
    traces.sort_by_key(|it| it.lines.start);
    let is_of_dump = |&at: &usize| {
        lines[at].contains("+0x") || lines[at].contains("goroutine ") && lines[at].contains("]:")
    };
    for at in 0..traces.len() {
        let next_start = traces
            .get(at + 1)
            .map_or(lines.len(), |next| next.lines.start);
        let end = &mut traces[at].lines.end;
        while let Some(line) = (*end..next_start.min(*end + DUMP_GAP)).find(is_of_dump) {
            *end = line + 1;
        }
    }
    traces
}

/// The first line whose meaning later lines can still change.
fn first_open_line(lines: &[&str], traces: &[Trace]) -> usize {
    let reach = REPANIC_LINES as usize;
    let stacks = Vec::from_iter(traces.iter().filter(|it| it.printing.frame_count > 0));
    let mut open = match stacks
        .iter()
        .rposition(|it| it.lines.end + reach >= lines.len())
    {
        Some(last) => {
            // The last trace may look like another crash only because it is cut, and turn out to be
            // the one before it, raised again.
            let (before, last) = (stacks[..last].last(), stacks[last]);
            let before = before.filter(|it| {
                it.crash != last.crash
                    && it.printing.ending != Some(Ending::Died)
                    && it.lines.end + reach >= last.lines.start
            });
            before.unwrap_or(&last).lines.start
        }
        None => {
            let done = stacks.iter().map(|it| it.lines.end).max().unwrap_or(0);
            let mut recent = done.max(lines.len().saturating_sub(MESSAGE_REACH))..lines.len();
            recent
                .find(|&at| may_hold_crash(lines[at]))
                .unwrap_or(lines.len())
        }
    };
    // The traces of several writers can be interleaved.
    for trace in traces.iter().rev() {
        if trace.lines.contains(&open) {
            open = trace.lines.start;
        }
    }
    open
}

/// Goes up from the line `start` over a few lines that are no part of a crash.
fn with_lines_before(lines: &[&str], traces: &[Trace], start: usize) -> usize {
    let earlier = &traces[..traces.partition_point(|it| it.lines.start < start)];
    let floor = earlier
        .last()
        .map_or(0, |it| it.lines.end)
        .max(start.saturating_sub(LINES_BEFORE));
    let above = (floor..start)
        .rev()
        .take_while(|&at| !may_hold_crash(lines[at]));
    above.last().unwrap_or(start)
}
