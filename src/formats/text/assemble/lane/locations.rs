//! Pairs each location with the name that it belongs to.

use super::state::Lane;
use crate::formats::text::assemble::lookback::BareName;
use crate::formats::text::assemble::open_stack::{Awaited, Layout, MOST_INTERRUPTIONS};
use crate::formats::text::line::{self, Location, LocationStyle, Name};
use crate::formats::text::logical_line::Line;
use crate::formats::text::prose::{is_log_prefix, is_prose};
use crate::formats::text::source_lines::SourceRange;

impl Lane {
    /// Says whether the location is a frame's. `before` is the text before it on its line.
    pub(super) fn location(&mut self, location: &Location, before: &str, line: &Line) -> bool {
        // Words before a location, where the frames so far had none, are a remark on it.
        let is_remark = self.is_open
            && self.stack.has_locations
            && self.stack.layout == Layout::Runtime
            && !self.stack.has_stray_prefix
            && !location.style.is_sure()
            && before.contains(char::is_alphabetic);
        let is_in_words = is_bare_file_in_words(location, before);
        if self.awaits(location)
            && !(self.stack.is_doubtful
                && (is_remark || is_in_words || location.style == LocationStyle::Trailed))
        {
            self.is_double_spaced = self.after_blank;
            self.lookback.clear();
            self.stack.locate(location, line.repaired, line.source);
        } else if location.style == LocationStyle::Trailed
            || is_remark && (is_prose(before) || self.stack.distance == 1 && self.message.is_none())
        {
            return false;
        } else if let Some(name) = line::name_beside(before) {
            self.make_room(Layout::Named);
            self.lookback.clear();
            self.stack
                .push_name(&name, Layout::Named, false, line.source);
            self.stack.locate(location, line.repaired, line.source);
        } else if let Some(above) = self
            .name_above(location, before, line)
            .filter(|_| !is_in_words)
        {
            self.push_name_above(&above);
            self.stack.locate(location, line.repaired, line.source);
        } else if is_remark && self.message.is_none() || is_in_words {
            return false;
        } else {
            self.location_alone(location, line);
        }
        true
    }

    fn awaits(&self, location: &Location) -> bool {
        let distance = self.stack.distance;
        self.is_open
            && match (self.stack.awaited, location.style) {
                (Awaited::Location, LocationStyle::Offset) => distance <= MOST_INTERRUPTIONS,
                (Awaited::Location, _) => distance <= 3 && self.message.is_none(),
                (Awaited::BetterLocation, LocationStyle::Offset | LocationStyle::Plain) => {
                    distance == 0
                }
                _ => false,
            }
    }

    /// The bare name that a location belongs to. A word with no dot counts only inside a stack.
    fn name_above(&mut self, location: &Location, before: &str, line: &Line) -> Option<BareName> {
        let layout = Some(self.stack.layout).filter(|_| self.is_open);
        if layout == Some(Layout::Runtime)
            && location.style == LocationStyle::Plain
            && before.contains(char::is_alphabetic)
        {
            return None;
        }
        let is_near = |name: &BareName| {
            name.distance == 0 || layout == Some(Layout::Named) && name.distance <= 2
        };
        let is_in_stack =
            layout.is_some_and(|layout| layout != Layout::Located) && self.stack.distance <= 1;
        let is_name = |name: &BareName| {
            name.name.text.contains('.')
                || is_in_stack
                || line.is_listed
                || location.style == LocationStyle::Offset && self.message.is_some()
        };
        self.lookback.name.take().filter(|name| {
            is_near(name) && is_name(name) && location.style != LocationStyle::Address
        })
    }

    /// Adds a frame whose name had passed for ordinary text.
    pub(super) fn push_name_above(&mut self, above: &BareName) {
        self.take_back_last_line();
        self.push_named(&above.name, above.source);
    }

    /// Undoes the effects of a line that had passed for ordinary text.
    pub(super) fn take_back_last_line(&mut self) {
        self.stack.distance = self.stack.distance.saturating_sub(1);
        self.lookback.lines[0] = self.lookback.lines[1].take();
        if let Some(message) = &mut self.message {
            message.forget_last_line();
        }
    }

    pub(super) fn push_named(&mut self, name: &Name, source: SourceRange) {
        self.after_blank = false;
        self.make_room(Layout::Named);
        self.lookback.clear();
        self.stack.push_name(name, Layout::Named, false, source);
    }

    /// A location with no name is a frame only in a run of them, or with an address.
    fn location_alone(&mut self, location: &Location, line: &Line) {
        let is_in_run = self.is_open
            && self.stack.layout == Layout::Located
            && self.stack.continues_with(Layout::Located, false);
        let earlier = self.lookback.location.take();
        if location.style == LocationStyle::Plain
            && !(is_in_run && self.message.is_none())
            && earlier.is_none()
        {
            let owned = Location {
                file: location.file.to_string().into(),
                ..*location
            };
            (
                self.lookback.location,
                self.lookback.name,
                self.lookback.fragment,
            ) = (Some((owned, line.source)), None, None);
            return;
        }
        self.make_room(Layout::Located);
        self.lookback.clear();
        if let Some((earlier, source)) = earlier {
            self.stack.push_location(&earlier, false, source);
        }
        self.stack
            .push_location(location, line.repaired, line.source);
    }
}

/// `in cart.go:12`: a file with no folder, after a word and not after a logger's prefix.
fn is_bare_file_in_words(location: &Location, before: &str) -> bool {
    location.style == LocationStyle::Plain
        && !location.file.contains('/')
        && before.trim_end().ends_with(char::is_lowercase)
        && before.trim() != "at"
        && !is_log_prefix(before)
}
