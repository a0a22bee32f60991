//! A stack as pages show it: the culprit first, and the noise folded.

use askama::Template;

use super::code::SourceLines;
use super::words::{CountWords, TextWords, role_name};
use crate::crash::{Crash, Frame, Role};
use crate::model::code::{Excerpt, SourceReading};
use crate::source::links::{SourceLink, Sources};

/// The culprit's nearest callers are shown, whoever's they are.
const SHOWN_CALLERS: usize = 2;
const SHORTEST_FOLD: usize = 3;

#[derive(Template)]
#[template(path = "parts/stack.html")]
pub struct Stack<'a> {
    runs: Vec<Run<'a>>,
    left_out: usize,
    created_by: Option<Row<'a>>,
}

struct Run<'a> {
    /// What stands for the rows while they are folded.
    fold: Option<String>,
    rows: Vec<Row<'a>>,
}

struct Row<'a> {
    frame: &'a Frame,
    is_culprit: bool,
    link: Option<SourceLink>,
    excerpt: Option<&'a Excerpt>,
}

impl<'a> Stack<'a> {
    /// Shows at most `most` frames, the culprit among them.
    pub fn of_crash(
        crash: &'a Crash,
        reading: &'a SourceReading,
        sources: &Sources,
        most: usize,
    ) -> Self {
        let excerpt_of = |place| reading.excerpts().find(|it| it.frame == place);
        let culprit = crash.culprit_index.unwrap_or(0);
        let is_noise = |place: usize, frame: &Frame| {
            let is_near = place <= culprit + SHOWN_CALLERS && frame.role != Role::Runtime;
            place < culprit || (place > culprit && !is_near && frame.role != Role::Own)
        };
        let shown = crash.frames.iter().enumerate();
        let shown: Vec<_> = shown
            .skip(culprit.saturating_sub(most / 2))
            .take(most)
            .collect();
        let runs = shown.chunk_by(|a, b| is_noise(a.0, a.1) == is_noise(b.0, b.1));
        let run_of = |frames: &[(usize, &'a Frame)]| {
            let (first, last) = (frames[0], frames[frames.len() - 1]);
            let count = frames.len().of("frame");
            let fold = if first.0 < culprit && frames.len() > 1 {
                let callee = last.1.name().split_path().1.clip(80);
                Some(format!("{count} above the culprit, from {callee}"))
            } else {
                (is_noise(first.0, first.1) && frames.len() >= SHORTEST_FOLD)
                    .then(|| format!("{count} in {}", owners(frames)))
            };
            let rows = frames.iter().map(|&(place, frame)| Row {
                is_culprit: Some(place) == crash.culprit_index,
                excerpt: excerpt_of(place),
                ..Row::new(frame, sources)
            });
            Run {
                fold,
                rows: rows.collect(),
            }
        };
        Self {
            runs: runs.map(run_of).collect(),
            left_out: crash.frames.len() - shown.len(),
            created_by: crash.created_by.as_ref().map(|frame| Row {
                excerpt: excerpt_of(crash.frames.len()),
                ..Row::new(frame, sources)
            }),
        }
    }

    /// A stack with no culprit and nothing folded.
    pub fn plain(
        frames: &'a [Frame],
        created_by: Option<&'a Frame>,
        sources: &Sources,
        most: usize,
    ) -> Self {
        let rows = frames.iter().take(most);
        Self {
            runs: vec![Run {
                fold: None,
                rows: rows.map(|frame| Row::new(frame, sources)).collect(),
            }],
            left_out: frames.len().saturating_sub(most),
            created_by: created_by.map(|frame| Row::new(frame, sources)),
        }
    }
}

impl<'a> Row<'a> {
    fn new(frame: &'a Frame, sources: &Sources) -> Self {
        const LONGEST_URL: usize = 600;
        Self {
            frame,
            is_culprit: false,
            excerpt: None,
            link: (sources.link(frame)).filter(|link| link.url.len() <= LONGEST_URL),
        }
    }

    fn class(&self) -> &'static str {
        match self.frame.role {
            _ if self.is_culprit => "culprit",
            Role::Own => "own",
            Role::Dependency => "dependency",
            Role::Runtime | Role::StandardLibrary | Role::Handler => "dim",
        }
    }

    /// A pseudo-version is too long to show beside the role.
    fn tag(&self) -> String {
        let role = role_name(self.frame.role);
        match &self.frame.module_version {
            Some(version) if version.len() <= 16 => format!("{role} {version}"),
            _ => role.to_owned(),
        }
    }
}

fn owners(frames: &[(usize, &Frame)]) -> String {
    const MOST_NAMED: usize = 3;
    let mut names = Vec::new();
    for (_, frame) in frames {
        let name = (frame.module.as_deref())
            .filter(|_| frame.role == Role::Dependency)
            .or(frame.package.as_deref())
            .unwrap_or(role_name(frame.role));
        let name = name.clip(80);
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let more = if names.len() > MOST_NAMED {
        ", …"
    } else {
        ""
    };
    names.truncate(MOST_NAMED);
    names.join(", ") + more
}
