//! Pairs names with locations, in whichever layout a stack has.

use super::frames::Frames;
use crate::formats::text::line::{self, Location, LocationStyle, Name, StackKind};
use crate::formats::text::source_lines::{LineSet, SourceRange};

/// Lines of other writers that may interrupt a stack.
pub const MOST_INTERRUPTIONS: u32 = 30;

/// How a stack prints its frames.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Layout {
    #[default]
    Undecided,
    /// `name(arguments)`, then the location.
    Runtime,
    /// A bare name, then the location: zap, `pkg/errors`, chi, Delve, gccgo, Lambda.
    Named,
    /// The location, then perhaps the name: gin, beego, Gitea, old Kubernetes.
    Located,
}

/// What the next line may add to the last frame.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Awaited {
    #[default]
    Nothing,
    Location,
    /// A surer location than the one that it has.
    BetterLocation,
    SourceLine,
}

#[derive(Debug, Default)]
pub struct OpenStack {
    pub kind: StackKind,
    pub id: Option<u64>,
    pub layout: Layout,
    pub frames: Frames,
    pub lines: LineSet,
    pub awaited: Awaited,
    /// Lines since the last frame.
    pub distance: u32,
    pub has_locations: bool,
    /// Whether any location has the runtime's `+0x1d`.
    pub has_offsets: bool,
    /// Whether any location has the ` (0x42a6e9)` that only recover handlers print.
    pub has_addresses: bool,
    /// How many goroutines share it, in a profile.
    pub count: u32,
    /// The indentation of its header, or else of its first name.
    pub indent: Option<usize>,
    /// Whether its locations have kept their indentation.
    pub is_indented: bool,
    /// Whether a name has had other words before it, which the margin does not explain.
    pub has_stray_prefix: bool,
    /// Whether its frames take one line each.
    pub has_one_line_frames: bool,
    /// The `Line::field` that holds it.
    pub field: u32,
    /// Whether a sentence, or the end of its field, has come since the last frame.
    pub is_ended: bool,
    /// Whether the last name came after an interruption, and so needs a location to count.
    pub is_doubtful: bool,
    /// The line of the last name, which joins `lines` once the name is sure.
    name_line: Option<SourceRange>,
}

impl OpenStack {
    pub fn restart(&mut self, kind: StackKind, id: Option<u64>, state: &str) {
        self.frames.restart(state);
        self.lines.clear();
        *self = Self {
            kind,
            id,
            count: 1,
            frames: std::mem::take(&mut self.frames),
            lines: std::mem::take(&mut self.lines),
            ..Self::default()
        };
    }

    /// Whether it is nothing but one name that may be source code.
    pub fn is_only_doubtful(&self) -> bool {
        self.is_doubtful && self.frames.depth() == 1 && !self.has_header()
    }

    pub fn has_header(&self) -> bool {
        self.id.is_some()
    }

    pub fn is_runtime_layout(&self) -> bool {
        self.has_header() || self.has_offsets && self.layout == Layout::Runtime
    }

    /// Whether a frame in `layout` would be this stack's next.
    pub fn continues_with(&self, layout: Layout, after_blank: bool) -> bool {
        let is_over = self.is_ended
            || self.frames.has_creator()
            || match self.frames.last_function() {
                Some("runtime.goexit") => true,
                Some("main.main") => self.distance > 0 || after_blank,
                _ => false,
            };
        let reach = match (self.layout, layout) {
            (Layout::Undecided | Layout::Runtime, Layout::Runtime) => MOST_INTERRUPTIONS,
            (Layout::Named, Layout::Runtime) if self.has_offsets => MOST_INTERRUPTIONS,
            (Layout::Undecided, _) => 3,
            (Layout::Named, Layout::Named) | (Layout::Located, Layout::Located) => 3,
            (Layout::Runtime, Layout::Named) if self.frames.is_complete() || after_blank => {
                return false;
            }
            (Layout::Runtime, Layout::Named) | (Layout::Named, Layout::Runtime) => 1,
            (Layout::Runtime | Layout::Named, _) => {
                return self.distance <= 1 && self.has_offsets && !is_over;
            }
            (Layout::Located, _) => return false,
        };
        !is_over && self.distance <= reach
    }

    pub fn push_name(
        &mut self,
        name: &Name,
        layout: Layout,
        is_creator: bool,
        source: SourceRange,
    ) {
        self.drop_doubtful();
        self.frames.push(name, is_creator);
        if self.layout == Layout::Undecided {
            self.layout = layout;
        }
        self.is_doubtful = self.distance > 0 && self.frames.depth() > 1;
        self.awaited = Awaited::Location;
        (self.name_line, self.distance) = (Some(source), 0);
    }

    /// Gives the last name its location.
    pub fn locate(&mut self, location: &Location, repaired: bool, source: SourceRange) {
        self.frames
            .locate_last(&location.file, Some(location.line), repaired);
        self.has_locations = true;
        self.has_offsets |= location.style == LocationStyle::Offset;
        self.is_doubtful = false;
        self.awaited = if location.style == LocationStyle::Trailed {
            Awaited::BetterLocation
        } else {
            Awaited::Nothing
        };
        self.took(source);
    }

    /// Adds a frame that has only a location.
    pub fn push_location(&mut self, location: &Location, repaired: bool, source: SourceRange) {
        self.drop_doubtful();
        self.frames.push(&Name::plain(""), false);
        self.locate(location, repaired, source);
        if self.layout == Layout::Undecided && location.style != LocationStyle::Offset {
            self.layout = Layout::Located;
        }
        if location.style == LocationStyle::Address {
            (self.awaited, self.has_addresses) = (Awaited::SourceLine, true);
        }
    }

    /// Takes `name: source code` or `name()` after a location with an address.
    pub fn take_source_line(&mut self, body: &str, source: SourceRange) -> bool {
        let is_indented = body.starts_with(char::is_whitespace);
        let whole_name = || {
            line::bare_name(body)
                .filter(|(start, _)| is_indented && body[..*start].trim().is_empty())
                .map(|(_, name)| name)
        };
        let name = line::source_line_name(body).or_else(whole_name);
        // The next crash may follow at once, where a stack has no source lines.
        let Some(name) =
            name.filter(|name| is_indented || !name.text.eq_ignore_ascii_case("panic"))
        else {
            return false;
        };
        self.frames.name_last(&name.text, name.repaired);
        self.awaited = Awaited::Nothing;
        self.took(source);
        true
    }

    /// Takes what is left of a location whose end was chopped off.
    pub fn locate_chopped(&mut self, path: &str, source: SourceRange) {
        let path = path.trim_end_matches(':');
        self.frames
            .locate_last(if path.ends_with(".go") { path } else { "" }, None, true);
        self.is_doubtful = false;
        self.awaited = Awaited::Nothing;
        self.took(source);
    }

    /// Gives the last name the place that stood beside it.
    pub fn locate_beside(&mut self, file: &str, line: Option<u32>) {
        self.frames.locate_last(file, line, false);
        (self.is_doubtful, self.has_one_line_frames) = (false, true);
        self.awaited = Awaited::Nothing;
    }

    /// Appends the rest of a name that a wrap broke after `created by`.
    pub fn extend_name(&mut self, rest: &str, source: SourceRange) {
        let name = format!("{}{rest}", self.frames.last_function().unwrap_or(""));
        if name.len() <= line::LONGEST_NAME {
            self.frames.name_last(&name, true);
        }
        self.took(source);
    }

    pub fn drop_doubtful(&mut self) {
        let name_line = self.name_line.take();
        if std::mem::take(&mut self.is_doubtful) {
            self.frames.pop();
        } else if let Some(source) = name_line {
            self.lines.add(source);
        }
    }

    pub fn pass_line(&mut self) {
        self.distance = self.distance.saturating_add(1);
    }

    pub fn took(&mut self, source: SourceRange) {
        if let Some(name_line) = self.name_line.take() {
            self.lines.add(name_line);
        }
        self.lines.add(source);
        self.distance = 0;
    }
}
