//! Tokens to traces. Each writer, such as one container among several, gets a lane of its own.

mod frames;
mod lane;
mod lookback;
mod message;
mod open_stack;
mod open_trace;
mod wording;
mod writer;

use lane::Lane;

use super::line::{LocationStyle, Token, TokenMatch};
use super::logical_line::Line;
use super::source_lines::SourceRange;
use crate::crash::trace::Trace;

/// Writers that may be in the middle of a crash at once.
const MOST_LANES: usize = 16;
/// Landmarks in a row that show a prefix to be steady, so that another prefix is another writer.
const STEADY: u32 = 2;

#[derive(Debug, Default)]
pub struct Assembler {
    /// The most recently used last.
    lanes: Vec<Lane>,
    /// The writer of the line at hand.
    writer: String,
    /// Whether a code fence is open.
    is_in_fence: bool,
    pub traces: Vec<Trace>,
}

impl Assembler {
    pub fn blank(&mut self) {
        if let Some(lane) = self.lanes.last_mut() {
            lane.blank();
        }
    }

    /// Whether a frame would be the next of a stack whose header has been seen.
    pub fn is_in_headed_stack(&self) -> bool {
        self.lanes.iter().any(Lane::expects_frame)
    }

    /// Takes a line of a clean dump, or declines it.
    pub fn take_plain(&mut self, text: &str, source: SourceRange) -> bool {
        let Some(lane) = self.lanes.last_mut() else {
            return false;
        };
        let is_taken = lane.take_plain(text, source);
        collect(lane, &mut self.traces);
        is_taken
    }

    /// Takes any line, and says whether it may belong to a crash.
    pub fn take(&mut self, line: &Line, found: &TokenMatch) -> bool {
        let is_in_fence = self.is_in_fence;
        if memchr::memchr(b'`', line.text.as_bytes()).is_some() {
            self.is_in_fence ^= line.text.matches("```").count() % 2 == 1;
        }
        let at = match &found.token {
            Token::Text | Token::Fence | Token::Elided => self.lane_of_text(line),
            Token::Location(location) if location.style == LocationStyle::Trailed => {
                self.lane_of_text(line)
            }
            Token::Message(message_line) if !message_line.kind.is_printed() => {
                Some(self.lane_of_logged_message(line, found))
            }
            _ => Some(self.lane_of_landmark(line, found)),
        };
        let Some(at) = at else {
            return false;
        };
        let is_foreign = found.token == Token::Text && self.lanes[at].awaits_stack() && {
            self.name_writer(line, line.text.len());
            !self.writer.starts_with(&self.lanes[at].writer)
        };
        let lane = &mut self.lanes[at];
        lane.is_in_fence = is_in_fence;
        let is_used = lane.take(line, found, is_foreign);
        collect(lane, &mut self.traces);
        if is_used {
            self.lanes[at..].rotate_left(1);
        }
        is_used
    }

    fn name_writer(&mut self, line: &Line, prefix_end: usize) {
        self.writer.clear();
        writer::push_words(&mut self.writer, line.context);
        writer::push_words(&mut self.writer, &line.text[..prefix_end]);
    }

    fn add_lane(&mut self) -> usize {
        if self.lanes.len() == MOST_LANES {
            let mut oldest = self.lanes.remove(0);
            oldest.finish();
            collect(&mut oldest, &mut self.traces);
        }
        self.lanes.push(Lane::default());
        self.lanes.len() - 1
    }

    /// `None` for a line of a writer that has no lane.
    fn lane_of_text(&mut self, line: &Line) -> Option<usize> {
        match &self.lanes[..] {
            [] => return Some(self.add_lane()),
            [only] if only.writer.is_empty() => return Some(0),
            _ => self.name_writer(line, line.text.len()),
        }
        let writes = |lane: &Lane| !lane.writer.is_empty() && self.writer.starts_with(&lane.writer);
        let starts_alike =
            |lane: &Lane| lane.writer.split(' ').next() == self.writer.split(' ').next();
        let may_write = |lane: &Lane| !writer::surely_differ(&lane.writer, &self.writer);
        let last = |test: &dyn Fn(&Lane) -> bool| self.lanes.iter().rposition(test);
        last(&writes)
            .or_else(|| {
                last(&|lane| {
                    lane.has_message()
                        && !lane.writer.is_empty()
                        && starts_alike(lane)
                        && may_write(lane)
                })
            })
            .or_else(|| last(&may_write))
    }

    /// Finds the lane of a handler's message. The logger adds its own words, such as the level, to
    /// that one line, so its prefix is longer than that of its stack.
    fn lane_of_logged_message(&mut self, line: &Line, found: &TokenMatch) -> usize {
        let at = self.lane_of_text(line).unwrap_or_else(|| self.add_lane());
        let prefix_end = if found.start == 0 {
            line.text.len()
        } else {
            found.start
        };
        self.name_writer(line, prefix_end);
        let lane = &mut self.lanes[at];
        let names_more = writer::instance(&lane.writer).is_empty()
            && !writer::instance(&self.writer).is_empty()
            && (lane.writer.is_empty() || !self.writer.starts_with(&lane.writer));
        if !lane.expects_frame() && (names_more || lane.writer.is_empty() && !lane.awaits_stack()) {
            lane.writer.clone_from(&self.writer);
            lane.agreements = 0;
        }
        at
    }

    /// Finds the lane of a line that is surely part of a trace: the one with the same prefix, else
    /// the likeliest one that no other writer is using, else a new one.
    fn lane_of_landmark(&mut self, line: &Line, found: &TokenMatch) -> usize {
        self.name_writer(line, found.start);
        let writer = &self.writer;
        if let Some(at) = self.lanes.iter().rposition(|lane| lane.writer == *writer) {
            // A message printed with no prefix still belongs to a stack that has one.
            let is_overtaken = matches!(found.token, Token::Header(_) | Token::Signal(_))
                && !self.lanes[at].awaits_stack()
                && self.lanes[at + 1..]
                    .iter()
                    .any(|lane| lane.awaits_stack() && !writer::may_differ(&lane.writer, writer));
            if !is_overtaken {
                self.lanes[at].agreements = self.lanes[at].agreements.saturating_add(1);
                return at;
            }
        }
        let is_message = matches!(found.token, Token::Message(_));
        let is_opening = matches!(found.token, Token::Header(_) | Token::Signal(_));
        let is_taken = |lane: &Lane| {
            let is_busy = lane.awaits_stack() || lane.is_in_stack();
            writer::surely_differ(&lane.writer, writer)
                || writer::may_differ(&lane.writer, writer)
                    && (lane.agreements >= STEADY || is_message && is_busy)
        };
        let likeness = |lane: &Lane| {
            lane.writer
                .bytes()
                .zip(writer.bytes())
                .take_while(|(a, b)| a == b)
                .count()
        };
        let free = self
            .lanes
            .iter()
            .enumerate()
            .filter(|(_, lane)| !is_taken(lane));
        let best = free.max_by_key(|(_, lane)| {
            (
                is_opening && lane.has_message(),
                if lane.has_message() {
                    likeness(lane)
                } else {
                    0
                },
            )
        });
        let at = best.map(|(at, _)| at).unwrap_or_else(|| self.add_lane());
        let lane = &mut self.lanes[at];
        // A line with no prefix among prefixed ones is the same writer's, wrapped or unstamped.
        if is_opening
            || is_message
            || !self.writer.is_empty()
                && !lane.writer.starts_with(&self.writer)
                && !self.writer.starts_with(&lane.writer)
        {
            lane.writer.clone_from(&self.writer);
            lane.agreements = 1;
        }
        at
    }

    /// Ends every crash that is still open.
    pub fn finish(&mut self) {
        self.is_in_fence = false;
        for mut lane in self.lanes.drain(..) {
            lane.finish();
            collect(&mut lane, &mut self.traces);
        }
    }
}

/// Takes the traces that a lane has completed.
fn collect(lane: &mut Lane, traces: &mut Vec<Trace>) {
    if lane.traces.is_empty() {
        return;
    }
    let writer = writer::instance(&lane.writer);
    traces.extend(lane.traces.drain(..).map(|trace| Trace {
        writer: writer.clone(),
        ..trace
    }));
}
