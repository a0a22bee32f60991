//! Puts the server's answer into the words of `panicle parse`, with what to do about it first.

use std::io::{self, Write};

use anstyle::AnsiColor;
use serde::Deserialize;

use super::args::FailOn;
use crate::cli::client::Client;
use crate::cli::crash_text::write_reading;
use crate::cli::terminal::{BOLD, printable, write_fact};
use crate::crash::{Crash, Frame, MessageParts, Note, Panic, Reading, Signal};
use crate::formats::redact::Removal;
use crate::model::code::SourceReading;

const LONGEST_MESSAGE: usize = 200;
const RELATED_SHOWN: usize = 3;

/// The parts of a report or a match that are shown. They are read loosely, since the server may
/// be of another release.
#[derive(Deserialize)]
pub struct Answer {
    id: Option<String>,
    crashes: Vec<Matched>,
    #[serde(default)]
    redactions: Vec<Removal>,
    #[serde(default)]
    notes: Vec<Note>,
}

#[derive(Deserialize)]
struct Matched {
    verdict: String,
    class: String,
    #[serde(default)]
    panics: Vec<Panic>,
    culprit: Option<Frame>,
    signal: Option<Signal>,
    file: Option<String>,
    #[serde(default)]
    fingerprint: String,
    release: Option<String>,
    cluster_id: Option<String>,
    advice: Option<Advice>,
    #[serde(default)]
    related: Vec<Related>,
    #[serde(flatten)]
    source: SourceReading,
    #[serde(default)]
    message_parts: MessageParts,
}

#[derive(Deserialize)]
struct Related {
    cluster_id: String,
    reasons: Vec<String>,
}

#[derive(Deserialize)]
struct Advice {
    #[serde(default)]
    kind: String,
    text: String,
}

impl Answer {
    pub fn has_crash(&self, which: FailOn) -> bool {
        self.crashes.iter().any(|crash| {
            let is_regression = crash
                .advice
                .as_ref()
                .is_some_and(|it| it.kind == "regression");
            which == FailOn::Any || crash.verdict != "known" || is_regression
        })
    }

    pub fn write(&self, out: &mut impl Write, input_name: &str, client: &Client) -> io::Result<()> {
        let found = match self.crashes.len() {
            0 => String::new(),
            1 => "1 crash, ".to_owned(),
            count => format!("{count} crashes, "),
        };
        let fate = match &self.id {
            Some(id) => format!("saved as {}", client.link(&format!("reports/{id}"))),
            None => "nothing stored".to_owned(),
        };
        let heading = printable(&format!("{input_name}: {found}{fate}"));
        writeln!(out, "{heading}")?;
        if self.crashes.is_empty() {
            write_reading(out, &Reading::default(), &[], None)?;
        }
        for crash in &self.crashes {
            writeln!(out)?;
            crash.write(out, client)?;
        }
        for note in &self.notes {
            let place = note.line.map(|line| format!("Line {line}: "));
            let (place, text) = (place.unwrap_or_default(), printable(&note.text));
            writeln!(out, "{place}{text}")?;
        }
        if !self.redactions.is_empty() {
            let removals: Vec<String> = (self.redactions.iter())
                .map(|removal| format!("{} ({})", removal.kind.replace('_', " "), removal.count))
                .collect();
            writeln!(out, "Redacted: {}.", printable(&removals.join(", ")))?;
        }
        writeln!(out)
    }
}

impl Matched {
    fn write(&self, out: &mut impl Write, client: &Client) -> io::Result<()> {
        if let Some(advice) = &self.advice {
            writeln!(out, "{BOLD}{}{BOLD:#}", printable(&advice.text))?;
        }
        let (colour, verdict) = match self.verdict.as_str() {
            "new" => (AnsiColor::Red, "New: nothing like it was seen before."),
            "known" => (AnsiColor::Green, "Known: this crash was seen before."),
            "similar" => (
                AnsiColor::Yellow,
                "Similar: not seen before, but others are like it.",
            ),
            "insufficient" => (
                AnsiColor::Yellow,
                "Too little to tell: placing it takes a stack.",
            ),
            other => (AnsiColor::Yellow, other),
        };
        let style = colour.on_default();
        writeln!(out, "{style}{}{style:#}", printable(verdict))?;
        let reading = Reading {
            crashes: vec![self.without_stack()],
            ..Reading::default()
        };
        write_reading(out, &reading, std::slice::from_ref(&self.source), None)?;

        let mut fact = |label: &str, value: &str| write_fact(out, label, value);
        let cluster_link = |id| client.link(&format!("clusters/{id}"));
        if let Some(release) = &self.release {
            fact("release", release)?;
        }
        if let Some(id) = &self.cluster_id {
            fact("cluster", &cluster_link(id))?;
        }
        for related in self.related.iter().take(RELATED_SHOWN) {
            let link = cluster_link(&related.cluster_id);
            fact(
                "related",
                &format!("{link} ({})", related.reasons.join(" ")),
            )?;
        }
        Ok(())
    }

    fn without_stack(&self) -> Crash {
        let shorten = |panic: &Panic| Panic {
            message: shortened(&panic.message),
            ..panic.clone()
        };
        Crash {
            class: self.class.parse().unwrap_or_default(),
            panics: self.panics.iter().map(shorten).collect(),
            culprit: self.culprit.clone(),
            signal: self.signal.clone(),
            message_parts: self.message_parts.clone(),
            file: self.file.clone(),
            fingerprint: printable(&self.fingerprint),
            ..Crash::default()
        }
    }
}

fn shortened(message: &str) -> String {
    let first_line = message.lines().next().unwrap_or_default();
    let shown = &first_line[..first_line.floor_char_boundary(LONGEST_MESSAGE)];
    let ellipsis = if shown.len() < message.len() {
        "…"
    } else {
        ""
    };
    format!("{shown}{ellipsis}")
}
