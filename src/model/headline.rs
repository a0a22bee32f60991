//! What a row of a list tells of a crash.

use serde::Serialize;
use utoipa::ToSchema;

use crate::crash::Crash;
use crate::go::Class;

/// A crash in brief, under its project's rules.
#[derive(Debug, Clone, Default, Serialize, ToSchema)]
pub struct Headline {
    pub class: Class,
    pub culprit_function: Option<String>,
    pub culprit_file: Option<String>,
    pub culprit_line: Option<u32>,
    /// The function that called the culprit.
    pub caller: Option<String>,
}

impl Headline {
    pub fn of(crash: &Crash) -> Self {
        let clipped = |text: &Option<String>| Some(text.as_ref()?.chars().take(1000).collect());
        let culprit = crash.culprit.as_ref();
        let caller = (crash.culprit_index).and_then(|index| crash.frames.get(index + 1));
        Self {
            class: crash.class,
            culprit_function: culprit.and_then(|frame| clipped(&frame.function)),
            culprit_file: culprit.and_then(|frame| clipped(&frame.file)),
            culprit_line: culprit.and_then(|frame| frame.line),
            caller: caller.and_then(|frame| clipped(&frame.function)),
        }
    }
}
