//! Puts the server's answer into a few readable lines.

use anstyle::{AnsiColor, Style};
use serde::Deserialize;

use super::client::Client;
use super::terminal::printable;
use crate::formats::redact::Removal;

const LONGEST_MESSAGE: usize = 200;
const RELATED_SHOWN: usize = 3;

/// The parts of a report or a match that are shown. They are read loosely, since the server may
/// be of another release.
#[derive(Deserialize)]
pub struct Answer {
    id: Option<String>,
    crashes: Vec<Crash>,
    #[serde(default)]
    redactions: Vec<Removal>,
    #[serde(default)]
    notes: Vec<Note>,
}

#[derive(Deserialize)]
struct Crash {
    verdict: String,
    class: String,
    message: Option<String>,
    culprit: Option<Frame>,
    file: Option<String>,
    cluster_id: Option<String>,
    advice: Option<Note>,
    #[serde(default)]
    related: Vec<Related>,
}

#[derive(Deserialize)]
struct Frame {
    function: Option<String>,
    file: Option<String>,
    line: Option<u64>,
}

#[derive(Deserialize)]
struct Related {
    cluster_id: String,
    reasons: Vec<String>,
}

#[derive(Deserialize)]
struct Note {
    text: String,
}

impl Answer {
    pub fn describe(&self, input_name: &str, client: &Client) -> String {
        let found = match self.crashes.len() {
            0 => "no crash found".to_owned(),
            1 => "1 crash".to_owned(),
            count => format!("{count} crashes"),
        };
        let fate = match &self.id {
            Some(id) => format!("saved as {}", client.link(&format!("reports/{id}"))),
            None => "nothing stored".to_owned(),
        };
        let mut text = printable(&format!("{input_name}: {found}, {fate}")) + "\n";
        for crash in &self.crashes {
            text += &crash.describe(client);
        }
        for note in &self.notes {
            text += &field("  ", "note", &note.text);
        }
        if !self.redactions.is_empty() {
            let removals: Vec<String> = (self.redactions.iter())
                .map(|removal| format!("{} ({})", removal.kind.replace('_', " "), removal.count))
                .collect();
            text += &field("  ", "redacted", &removals.join(", "));
        }
        text
    }
}

impl Crash {
    fn describe(&self, client: &Client) -> String {
        let colour = match self.verdict.as_str() {
            "new" => AnsiColor::Red,
            "known" => AnsiColor::Green,
            _ => AnsiColor::Yellow,
        };
        let style = colour.on_default().bold();
        let (verdict, class) = (printable(&self.verdict), printable(&self.class));
        let mut text = format!("  {style}{verdict}{style:#} {class}\n");
        let mut add = |label, value: &str| text += &field("    ", label, value);
        let cluster_link = |id| client.link(&format!("clusters/{id}"));
        if let Some(message) = &self.message {
            add("message", &shortened(message));
        }
        if let Some(culprit) = &self.culprit {
            add("culprit", &culprit.describe());
        }
        if let Some(file) = &self.file {
            add("file", file);
        }
        if let Some(id) = &self.cluster_id {
            add("cluster", &cluster_link(id));
        }
        for related in self.related.iter().take(RELATED_SHOWN) {
            let link = cluster_link(&related.cluster_id);
            add(
                "related",
                &format!("{link} ({})", related.reasons.join("; ")),
            );
        }
        if let Some(advice) = &self.advice {
            add("advice", &advice.text);
        }
        text
    }
}

impl Frame {
    fn describe(&self) -> String {
        let function = self.function.as_deref().unwrap_or("an unnamed function");
        match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{function} at {file}:{line}"),
            (Some(file), None) => format!("{function} in {file}"),
            (None, _) => function.to_owned(),
        }
    }
}

fn field(indent: &str, label: &str, value: &str) -> String {
    let dim = Style::new().dimmed();
    format!("{indent}{dim}{label}:{dim:#} {}\n", printable(value))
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
