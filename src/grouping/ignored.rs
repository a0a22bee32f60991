//! Why a frame is left out of a comparison.

use crate::crash::outline::is_generated;
use crate::crash::{Crash, Role};

/// Frames further down are only counted.
pub const FRAMES_EXPLAINED: usize = 256;
pub const TOO_FAR: &str = "repeated, or too far from the fault";

/// Why each frame of a crash would be ignored, if it is none of the profile's calls.
#[derive(Debug, Clone)]
pub struct IgnoredFrames {
    pub frame_count: usize,
    pub notes: Vec<&'static str>,
}

impl IgnoredFrames {
    pub fn of(crash: &Crash) -> Self {
        let frames = crash.frames.iter().take(FRAMES_EXPLAINED).enumerate();
        let notes = frames.map(|(index, frame)| match frame.role {
            _ if index < crash.origin_index => "ran after the panic began",
            Role::Runtime => "Go runtime",
            Role::StandardLibrary => "standard library",
            Role::Handler => "helper or ignored frame",
            _ if frame.function.is_none() => "no function name",
            _ if is_generated(frame) => "written by the compiler",
            Role::Own | Role::Dependency => TOO_FAR,
        });
        Self {
            frame_count: crash.frames.len(),
            notes: notes.collect(),
        }
    }
}
