//! Lines that were wrapped or chopped. Two lines are joined only where the grammar then expects
//! what they make.

use super::state::{Body, Lane};
use crate::formats::text::assemble::lookback::{Fragment, is_path};
use crate::formats::text::assemble::open_stack::{Awaited, Layout};
use crate::formats::text::line::{self, Token};
use crate::formats::text::logical_line::Line;
use crate::formats::text::search::clip;

impl Lane {
    /// Says whether the line was the rest of the one before.
    pub(super) fn mend_wrap(&mut self, body: &Body, token: &Token) -> bool {
        // A line is stamped before it is wrapped, so its rest has no stamp.
        let is_stamped = body.start.is_some() && self.margin.is_stamp();
        let may_continue = !is_stamped
            && !body.text.starts_with(char::is_whitespace)
            && !matches!(token, Token::Header(_) | Token::Fence);
        if let Some(fragment) = self.lookback.fragment.take() {
            if may_continue && self.join(&fragment, body) {
                return true;
            }
            let may_grow = may_continue && *token == Token::Text;
            if self.awaits_location() && fragment.is_path() && !may_grow {
                self.stack.locate_chopped(&fragment.text, fragment.source);
                self.lookback.clear();
            } else if may_continue {
                self.lookback.fragment = Some(fragment);
            }
        } else if self.is_open
            && self.stack.distance == 0
            && *token == Token::Text
            && self.take_rest(body, may_continue)
        {
            return true;
        }
        if *token == Token::Text {
            self.take_chopped_name(body);
        }
        false
    }

    fn awaits_location(&self) -> bool {
        self.is_open && self.stack.awaited == Awaited::Location
    }

    fn join(&mut self, fragment: &Fragment, body: &Body) -> bool {
        let text = format!("{}{}", fragment.text, clip(body.text, 4096));
        let source = fragment.source.joined(body.line.source);
        let line = Line {
            text: &text,
            source,
            repaired: true,
            ..*body.line
        };
        let found = line::read(&text);
        match found.token {
            _ if found.start >= fragment.text.len() => false,
            Token::Call(name)
                if !(self.awaits_location() && fragment.is_path())
                    && (self.is_open || self.message.is_some()) =>
            {
                self.stack.distance = self.stack.distance.saturating_sub(1);
                self.name(&name, &line, false);
                true
            }
            Token::Location(location)
                if fragment.is_path() || self.awaits_location() && fragment.text.contains('/') =>
            {
                self.lookback.name = fragment.name_above.clone();
                self.stack.distance = self.stack.distance.saturating_sub(1);
                self.location(&location, "", &line)
            }
            _ => false,
        }
    }

    /// Takes the end of a line whose start was a whole token already.
    fn take_rest(&mut self, body: &Body, may_continue: bool) -> bool {
        let (text, source) = (body.text, body.line.source);
        let digits = text.split_once(" +").map_or("", |(digits, _)| digits);
        let is_line_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        let word = text
            .split_once(" in goroutine")
            .map_or(text, |(word, _)| word);
        let is_name_end =
            word.contains('.') && !word.contains(['@', ':', ' ']) && !word.starts_with('/');
        if may_continue && is_line_number && self.stack.awaited == Awaited::Nothing {
            self.stack.frames.extend_last_line(digits);
            self.stack.took(source);
        } else if is_leftover(text) && self.stack.frames.depth() > 0 {
            self.stack.took(source);
        } else if may_continue
            && is_name_end
            && self.awaits_location()
            && self.stack.frames.has_creator()
        {
            self.stack.extend_name(word, source);
        } else {
            return false;
        }
        true
    }

    /// An indented path under a name makes a frame, though both have lost their ends.
    fn take_chopped_name(&mut self, body: &Body) {
        let is_indented_path =
            body.text.starts_with(char::is_whitespace) && is_path(body.text.trim_start());
        if is_indented_path
            && self.is_open
            && self.stack.has_header()
            && self.stack.continues_with(Layout::Named, false)
            && let Some(mut above) = self
                .lookback
                .name
                .take_if(|above| above.distance == 0 && above.name.text.contains('/'))
        {
            above.name.repaired = true;
            self.push_name_above(&above);
        }
    }
}

/// Whether a line is only the end of an argument list or of a location's offsets.
fn is_leftover(text: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_hexdigit() || "xps=+, \t{}?._)".contains(c))
        && text.contains(|c: char| c.is_ascii_digit() || c == ')')
}
