//! What tells one row of a list from the next.

use super::words::{TextWords, short_file};
use crate::app::browse::cluster_list::ClusterSummary;
use crate::app::browse::report_list::ReportSummary;
use crate::go::Class;

/// The same for every nil dereference, so it says no more than the class does.
const STOCK_MESSAGE: &str = "invalid memory address or nil pointer dereference";

/// The line under a row's title.
#[derive(Default)]
pub struct Subtitle {
    /// The culprit's file and line.
    pub place: Option<String>,
    /// The message, or the culprit's caller where the message tells nothing.
    pub text: Option<String>,
    /// The failing line.
    pub statement: Option<String>,
}

impl Subtitle {
    fn new(
        file: Option<&str>,
        line: Option<u32>,
        message: Option<&str>,
        caller: Option<&str>,
        statement: Option<&str>,
    ) -> Self {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        let is_stock =
            |message: &str| message.trim_start_matches("runtime error: ") == STOCK_MESSAGE;
        let message = message.filter(|message| !is_stock(message));
        let caller =
            caller.map(|name| format!("called by {}", name.split_path().1.readable().clip(160)));
        Self {
            place: file.map(|file| format!("{}{line}", short_file(file).clip(100))),
            text: message
                .map(|message| message.clip(200).into_owned())
                .or(caller.filter(|_| statement.is_none())),
            statement: statement.map(|it| it.clip(200).into_owned()),
        }
    }
}

impl ClusterSummary {
    pub(super) fn subtitle(&self) -> Subtitle {
        Subtitle::new(
            self.culprit_file.as_deref(),
            self.culprit_line,
            self.message.as_deref(),
            self.caller.as_deref(),
            self.statement.as_deref(),
        )
    }
}

impl ReportSummary {
    pub(super) fn subtitle(&self) -> Subtitle {
        // With no message, the excerpt is the start of the text.
        let crash = self.first_crash.as_ref();
        crash.map_or_else(Subtitle::default, |crash| {
            Subtitle::new(
                crash.culprit_file.as_deref(),
                crash.culprit_line,
                (self.excerpt.as_deref()).filter(|_| crash.class != Class::Unknown),
                crash.caller.as_deref(),
                self.statement.as_deref(),
            )
        })
    }
}
