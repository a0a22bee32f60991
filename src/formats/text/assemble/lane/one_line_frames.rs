//! Stacks whose frames have no argument list to know them by.

use super::state::{Body, Lane};
use crate::formats::text::assemble::open_stack::Awaited;
use crate::formats::text::line::{self, LocationStyle, MessageKind, OneLineFrame, Token};

impl Lane {
    /// Says whether the line was such a frame, or completed one.
    pub(super) fn take_one_line_frame(&mut self, body: &Body, token: &Token) -> bool {
        let may_be_frame = match token {
            Token::Text => true,
            Token::Location(location) => {
                location.style == LocationStyle::Trailed
                    || location.style == LocationStyle::Plain
                        && (self.is_in_one_line_frames() || self.awaits_stack())
            }
            Token::Call(_) => body.text.contains(".go"),
            Token::Message(message) => message.kind == MessageKind::Mention,
            _ => false,
        };
        may_be_frame
            && (self.take_name_after_location(body)
                || self.take_frame(body)
                || self.take_lone_name(body))
    }

    fn is_in_one_line_frames(&self) -> bool {
        self.is_open && self.stack.has_one_line_frames && self.stack.distance == 0
    }

    fn take_frame(&mut self, body: &Body) -> bool {
        let interrupts = self.is_open
            && self.stack.frames.depth() > 0
            && !self.stack.has_one_line_frames
            && !self.stack.is_only_doubtful()
            && (self.message.is_none() || self.stack.awaited == Awaited::Location);
        if interrupts && self.stack.distance <= 3 && !self.stack.is_ended {
            return false;
        }
        let frame = line::one_line_frame(body.text).filter(|frame| {
            frame.is_sure
                || self.is_in_one_line_frames()
                || self.is_below_message() && frame.file.contains('/')
        });
        let Some(OneLineFrame {
            name, file, line, ..
        }) = frame
        else {
            return false;
        };
        self.push_named(&name, body.line.source);
        self.stack.locate_beside(file, line);
        true
    }

    /// gocheck prints a location, and then `in Name`.
    fn take_name_after_location(&mut self, body: &Body) -> bool {
        if self.lookback.location.is_none() {
            return false;
        }
        let Some(name) = line::name_after_in(body.text) else {
            return false;
        };
        if let Some((location, source)) = self.lookback.location.take() {
            self.push_named(&name, source);
            self.stack.locate(&location, false, body.line.source);
        }
        true
    }

    /// Names with nothing else are frames only in a run, right below a message or a header.
    fn take_lone_name(&mut self, body: &Body) -> bool {
        let is_next = self.is_in_one_line_frames() && !self.after_blank;
        let is_second = self.lookback.lines[0].is_some()
            && (self.awaits_stack() && self.lookback.lines[1].is_none()
                || self.is_open && self.stack.frames.depth() == 0 && self.stack.distance == 1);
        let Some(name) = (is_next || is_second)
            .then(|| line::lone_name(body.text))
            .flatten()
        else {
            return false;
        };
        if !is_next {
            let Some((above, source)) =
                self.lookback.lines[0].take_if(|(above, _)| line::lone_name(above).is_some())
            else {
                return false;
            };
            self.take_back_last_line();
            if let Some(first) = line::lone_name(&above) {
                self.push_named(&first, source);
            }
        }
        self.push_named(&name, body.line.source);
        self.stack.has_one_line_frames = true;
        true
    }
}
