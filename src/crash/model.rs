//! A crash with its frames placed and blamed.
//!
//! This is the JSON of `panicle parse`, of the API and of stored crashes, so fields are only ever
//! added, each with a default.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::occurrences::{self, Printing};
use super::{LineSpan, MessageParts, Note, Panic, Signal};
use crate::go::Class;

/// All that one text holds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, ToSchema)]
pub struct Reading {
    pub crashes: Vec<Crash>,
    pub notes: Vec<Note>,
}

/// One distinct failure.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Crash {
    pub class: Class,
    pub message: Option<String>,
    /// The crashing goroutine's calls, innermost first. In a dump, those of a stuck goroutine.
    pub frames: Vec<Frame>,
    /// The frame to blame. Null with no stack, and where the stack was cut above that frame.
    pub culprit: Option<Frame>,
    /// The culprit's place in `frames`.
    pub culprit_index: Option<usize>,
    /// The place in `frames` where the original panic began: below any recover handlers.
    pub origin_index: usize,
    pub fingerprint: String,
    /// How many times the text prints this crash.
    pub copies: u32,
    /// How many times the text shows that it happened.
    #[serde(default = "once")]
    pub occurrences: u32,
    /// Each copy that the program printed, as opposed to a quotation. They are not stored.
    #[serde(skip)]
    pub printings: Vec<Printing>,
    /// The lines that the fullest copy came from. Read alone, they give this crash again.
    pub source_lines: Vec<LineSpan>,
    /// The file of an archive, or of several uploads, that the fullest copy came from.
    pub file: Option<String>,
    /// The chain of panics, oldest first.
    pub panics: Vec<Panic>,
    pub signal: Option<Signal>,
    pub message_parts: MessageParts,
    /// Whether frames are known to be missing.
    pub cut: bool,
    /// The state of the goroutine in `frames`, such as `running` or `chan send`.
    pub goroutine_state: Option<String>,
    /// The `go` statement that started the goroutine.
    pub created_by: Option<Frame>,
    /// In a data race, the stack of the earlier access.
    pub other_access: Vec<Frame>,
    /// The other goroutines, those with one stack counted together, most common first.
    pub goroutines: Vec<GoroutineBucket>,
    /// How many other goroutines the text shows; `goroutines` keeps only the commonest stacks.
    pub goroutine_count: u32,
    /// Such as `1.22.3`.
    pub go_version: Option<String>,
    /// Such as `linux/amd64`, or just `windows` or `arm64`.
    pub platform: Option<String>,
    /// The program's release, where the text shows it.
    pub release_hint: Option<ReleaseHint>,
}

fn once() -> u32 {
    1
}

impl Crash {
    /// `printings` stops here, so that an endless log takes little memory.
    pub const MOST_PRINTINGS: usize = 200_000;

    /// Sets `occurrences` from `printings`. Each copy that those leave out is one more.
    pub(super) fn count_occurrences(&mut self) {
        let listed = self.printings.len();
        let unlisted = match listed {
            Self::MOST_PRINTINGS => (self.copies as usize).saturating_sub(listed),
            _ => 0,
        };
        let count = occurrences::in_text(&self.printings).len() + unlisted;
        self.occurrences = u32::try_from(count.max(1)).unwrap_or(u32::MAX);
    }
}

/// One call. A part that the text lacks is null.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Frame {
    /// The name as the text gives it, without arguments.
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The import path, without any vendor prefix.
    pub package: Option<String>,
    pub module: Option<String>,
    pub module_version: Option<String>,
    pub role: Role,
    /// Whether paste damage had to be undone to read this frame.
    pub repaired: bool,
    /// Whether the first word of the arguments is zero, as that of a nil receiver is. Null where it
    /// is not printed, or is marked as unreliable.
    pub first_argument_zero: Option<bool>,
}

/// Whose code a frame is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = FrameRole)]
pub enum Role {
    Runtime,
    StandardLibrary,
    Dependency,
    #[default]
    Own,
    /// A recover handler, or a helper that only raises the panic.
    Handler,
}

impl Role {
    /// Whether this is the program's or a dependency's code, and not a helper or Go's own.
    pub fn is_program(self) -> bool {
        matches!(self, Self::Own | Self::Dependency)
    }
}

/// Goroutines in one state with one stack.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct GoroutineBucket {
    pub count: u32,
    pub state: String,
    pub frames: Vec<Frame>,
    pub created_by: Option<Frame>,
}

/// A release that the text itself shows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ReleaseHint {
    pub version: String,
    pub origin: ReleaseOrigin,
}

/// Where a crash's release was learnt.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReleaseOrigin {
    Submitter,
    ModulePath,
    PluginBanner,
    /// The prose around the crash states it.
    Stated,
    /// The issue states it, in its title or in the text that the crash's file is attached to.
    Issue,
    /// The prose or the issue states it, but the source does not bear it out, so it is not used.
    Doubted,
    /// The oldest release whose source fits the stack. Later ones may fit too.
    Inferred,
}

impl ReleaseOrigin {
    /// Whether it was read from a person's words, and so stands only if the source agrees.
    pub fn is_from_prose(self) -> bool {
        matches!(self, Self::Stated | Self::Issue)
    }
}
