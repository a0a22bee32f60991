//! Tokens to traces. Each writer, such as one container among several, gets a lane of its own.

mod frames;
mod lane;
mod lookback;
mod message;
mod open_stack;
mod open_trace;
mod wording;

use lane::Lane;

use super::line::{LocationStyle, MessageKind, Token, TokenMatch};
use super::logical_line::Line;
use super::margin;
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
    writer: String,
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
        if !lane.traces.is_empty() {
            self.traces.append(&mut lane.traces);
        }
        is_taken
    }

    /// Takes any line, and says whether it may belong to a crash.
    pub fn take(&mut self, line: &Line, found: &TokenMatch) -> bool {
        let at = match &found.token {
            Token::Text | Token::Fence | Token::Elided => self.lane_of_text(line),
            Token::Location(location) if location.style == LocationStyle::Trailed => {
                self.lane_of_text(line)
            }
            Token::Message(message_line) if message_line.kind > MessageKind::Race => {
                self.lane_of_text(line)
            }
            _ => self.lane_of_landmark(line, found),
        };
        let is_foreign = found.token == Token::Text && self.lanes[at].awaits_stack() && {
            self.name_writer(line, line.text.len());
            !self.writer.starts_with(&self.lanes[at].writer)
        };
        let lane = &mut self.lanes[at];
        let is_used = lane.take(line, found, is_foreign);
        self.traces.append(&mut lane.traces);
        if is_used {
            self.lanes[at..].rotate_left(1);
        }
        is_used
    }

    fn name_writer(&mut self, line: &Line, prefix_end: usize) {
        self.writer.clear();
        margin::push_writer(&mut self.writer, line.context);
        margin::push_writer(&mut self.writer, &line.text[..prefix_end]);
    }

    fn lane_of_text(&mut self, line: &Line) -> usize {
        if self.lanes.len() > 1 {
            self.name_writer(line, line.text.len());
            let writes =
                |lane: &Lane| !lane.writer.is_empty() && self.writer.starts_with(&lane.writer);
            if let Some(at) = self.lanes.iter().rposition(writes) {
                return at;
            }
        } else if self.lanes.is_empty() {
            self.lanes.push(Lane::default());
        }
        self.lanes.len() - 1
    }

    fn lane_of_landmark(&mut self, line: &Line, found: &TokenMatch) -> usize {
        self.name_writer(line, found.start);
        let writer = &self.writer;
        if let Some(at) = self.lanes.iter().rposition(|lane| lane.writer == *writer) {
            // A message printed with no prefix still belongs to a stack that has one.
            let is_overtaken = matches!(found.token, Token::Header(_) | Token::Signal(_))
                && !self.lanes[at].awaits_stack()
                && self.lanes[at + 1..]
                    .iter()
                    .any(|lane| lane.awaits_stack() && !are_rivals(&lane.writer, writer));
            if !is_overtaken {
                self.lanes[at].agreements = self.lanes[at].agreements.saturating_add(1);
                return at;
            }
        }
        let is_message = matches!(found.token, Token::Message(_));
        let is_opening = matches!(found.token, Token::Header(_) | Token::Signal(_));
        let is_taken = |lane: &Lane| {
            let is_busy = lane.awaits_stack() || lane.is_in_stack();
            are_rivals(&lane.writer, writer) && (lane.agreements >= STEADY || is_message && is_busy)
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
                is_opening && lane.awaits_stack(),
                if lane.awaits_stack() {
                    likeness(lane)
                } else {
                    0
                },
            )
        });
        let at = best.map(|(at, _)| at).unwrap_or_else(|| {
            if self.lanes.len() == MOST_LANES {
                let mut oldest = self.lanes.remove(0);
                oldest.finish();
                self.traces.append(&mut oldest.traces);
            }
            self.lanes.push(Lane::default());
            self.lanes.len() - 1
        });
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
        for mut lane in self.lanes.drain(..) {
            lane.finish();
            self.traces.append(&mut lane.traces);
        }
    }
}

/// Whether two prefixes have one form and name different writers.
fn are_rivals(one: &str, other: &str) -> bool {
    let (short, long) = if one.len() < other.len() {
        (one, other)
    } else {
        (other, one)
    };
    let words = |writer: &str| writer.matches(' ').count();
    !long.starts_with(short) && words(one) == words(other)
}
