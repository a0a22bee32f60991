//! What an alert says: as JSON for a program, and as a document for people.

use serde_json::{Value, json};

use crate::app::jobs::task::Notice;
use crate::crash::Crash;
use crate::model::code::Code;
use crate::render::{Document, Line, details_link, plain};

pub struct Message {
    /// The same on every attempt, so that the receiver can drop a repeat.
    pub id: String,
    pub event: String,
    pub json: Value,
    pub subject: String,
    pub document: Document,
}

impl Message {
    pub fn test(id: String) -> Self {
        const TEXT: &str = "A test from panicle: alerts will arrive here.";
        let mut document = Document::default();
        document.paragraph(Line::new(TEXT));
        let json = json!({"id": id, "event": "test", "message": TEXT});
        Self {
            id,
            event: "test".into(),
            json,
            subject: "A test from panicle".into(),
            document,
        }
    }
}

pub struct Facts<'a> {
    pub notice: &'a Notice,
    pub project: &'a str,
    pub cluster_id: &'a str,
    pub page: Option<String>,
    pub crash: &'a Crash,
    pub code: Option<&'a Code>,
    pub release: Option<&'a str>,
    pub assignee: Option<&'a str>,
}

impl Facts<'_> {
    pub fn message(&self, id: &str) -> Message {
        let (notice, crash) = (self.notice, self.crash);
        let (event, (file, line)) = (format!("cluster.{}", notice.news), self.place().unzip());
        let json = json!({
            "id": id,
            "event": event,
            "project": self.project,
            "cluster_id": self.cluster_id,
            "url": self.page,
            "class": crash.class,
            "message": crash.message,
            "culprit": crash.culprit,
            "release": self.release,
            "occurred_at": notice.occurred_at,
            "environment": notice.environment,
            "occurrence_count": notice.occurrence_count,
            "file": file,
            "line": line,
            "statement": self.statement(),
            "owners": self.owners(),
            "assignee": self.assignee,
            "detail": notice.detail,
        });
        Message {
            id: id.to_owned(),
            event,
            json,
            subject: plain::line(&self.headline()),
            document: self.document(),
        }
    }

    fn headline(&self) -> Line {
        let function = (self.crash.culprit.as_ref()).and_then(|frame| frame.function.as_deref());
        Line::strong(self.notice.news.title())
            .text(" in ")
            .code(self.project)
            .code_after(" ", self.release)
            .code_after(", on ", self.notice.environment.as_deref())
            .text(": ")
            .text(self.crash.class.title())
            .code_after(" in ", function)
    }

    fn document(&self) -> Document {
        let mut document = Document::default();
        document.paragraph(self.headline());
        document.paragraphs(
            self.crash
                .message
                .as_deref()
                .map(|it| Line::default().code(it)),
        );
        document.paragraphs(self.notice.detail.as_deref().map(Line::prose));
        let as_code = |text: &String| Line::default().code(text);
        let facts = [
            self.place().map(|(file, line)| {
                Line::new("At ")
                    .code(&format!("{file}:{line}"))
                    .code_after(": ", self.statement())
            }),
            self.notice
                .occurrence_count
                .map(|count| Line::new(format!("Occurrences so far: {count}"))),
            (!self.owners().is_empty())
                .then(|| Line::new("Owners: ").series(self.owners().iter().map(as_code))),
            self.assignee.map(|name| Line::new("Assignee: ").code(name)),
        ];
        document.list(facts.into_iter().flatten().collect());
        document.paragraphs(self.page.clone().map(details_link));
        document
    }

    /// In the repository if that is known, and else as the trace gives it.
    fn place(&self) -> Option<(&str, u32)> {
        let traced = || {
            self.crash
                .culprit
                .as_ref()
                .and_then(|it| it.file.as_deref().zip(it.line))
        };
        (self.code.map(|code| (code.file.as_str(), code.line))).or_else(traced)
    }

    fn statement(&self) -> Option<&str> {
        self.code?.statement.as_deref()
    }

    fn owners(&self) -> &[String] {
        self.code.map_or(&[], |code| &code.owners)
    }
}
