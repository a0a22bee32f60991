//! What both commands share: their choices, the fetching of an issue's files, and the answer itself.

use std::cell::RefCell;
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::eprintln;
use anyhow::{bail, ensure};
use sqlx::types::Json;

use crate::app::Limits;
use crate::app::issues::answer::Answer;
use crate::app::issues::offline::{self, Question};
use crate::cli::local_source::with_reader;
use crate::cli::stated::StatedArgs;
use crate::cli::terminal::printable;
use crate::crash::ProjectRules;
use crate::formats::decode_files;
use crate::formats::redact::redact_in_place;
use crate::model::{FileLink, Project, Tracker};
use crate::remote::trackers::files::Files;
use crate::remote::trackers::issue::{Comment, Issue};
use crate::store::issues::issue_texts::BODY;

pub type Thread = (Issue, Vec<Comment>);

#[derive(clap::Args)]
pub struct Choices {
    /// A git repository with all its tags. It checks the stated version, and shows likely fixes
    #[arg(long, value_name = "PATH")]
    repo: Option<PathBuf>,

    /// Never say that the source shows a likely fix
    #[arg(long)]
    no_likely_fixed: bool,

    /// Ask for the whole trace when the issue has only a panic's message
    #[arg(long)]
    ask_for_trace: bool,

    #[command(flatten)]
    stated: StatedArgs,
}

/// The redacted texts of an issue's files, each with the id of the comment that carries it.
#[derive(Default)]
pub struct Fetched {
    pub texts: Vec<(i64, String)>,
    pub has_unread: bool,
}

impl Choices {
    /// A GitHub repository that no database knows.
    pub fn tracker(&self, api_url: &str, repository: Option<&str>) -> Tracker {
        let tracker = Tracker {
            api_url: api_url.trim_end_matches('/').to_owned(),
            repository: repository.unwrap_or_default().to_owned(),
            says_likely_fixed: !self.no_likely_fixed,
            asks_for_trace: self.ask_for_trace,
            ..Tracker::default()
        };
        let is_name = |name: &&str| tracker.kind.is_repository_name(name);
        Tracker {
            web_url: repository
                .filter(is_name)
                .map(|name| format!("{}/{name}", tracker.site_url())),
            ..tracker
        }
    }

    /// Fails if the source cannot be read, since the answer might be another with it.
    pub fn answer(
        &self,
        tracker: &Tracker,
        threads: &[Thread],
        number: i64,
        files: &Fetched,
    ) -> anyhow::Result<Answer> {
        let project = Project {
            rules: Json(ProjectRules {
                release_patterns: self.stated.release_patterns.clone(),
                ..ProjectRules::default()
            }),
            ..Project::unsaved(tracker.name())
        };
        let question = Question {
            tracker,
            project: &project,
            threads,
            number,
            files: &files.texts,
            has_unread_file: files.has_unread,
        };
        let found = RefCell::default();
        with_reader(self.repo.as_deref(), |reader| {
            ensure!(
                reader.is_some() || self.repo.is_none(),
                "there is no answer without the source"
            );
            let (answer, failures) = offline::answer(&question, reader);
            if let Some(why) = failures.first() {
                bail!("cannot read the source: {}", printable(why));
            }
            found.replace(answer);
            Ok(ExitCode::SUCCESS)
        })?;
        Ok(found.into_inner())
    }
}

/// Each file of a thread, with the id of the comment that carries it.
pub fn links((issue, comments): &Thread) -> impl Iterator<Item = (i64, &FileLink)> {
    let texts = [(BODY, &issue.body)]
        .into_iter()
        .chain(comments.iter().map(|it| (it.id, &it.text)));
    texts.flat_map(|(id, text)| text.files.iter().map(move |link| (id, link)))
}

/// All files together stay within the limit on one report. One that cannot be read is named on
/// standard error by its place, since its name is a stranger's text.
pub async fn fetch_files(files: &Files<'_>, thread: &Thread) -> anyhow::Result<Fetched> {
    let (mut fetched, mut room) = (
        Fetched::default(),
        Limits::from_environment()?.max_report_bytes(),
    );
    for (place, (comment, link)) in (1..).zip(links(thread)) {
        match fetch(files, link, room).await {
            Ok(text) => {
                room = room.saturating_sub(text.len());
                fetched.texts.push((comment, text));
            }
            Err(why) => {
                fetched.has_unread = true;
                eprintln!(
                    "panicle: the issue's file number {place} was not read: {}",
                    printable(&why.to_string())
                );
            }
        }
    }
    Ok(fetched)
}

async fn fetch(files: &Files<'_>, link: &FileLink, limit: usize) -> anyhow::Result<String> {
    let (mut parts, mut room) = (Vec::new(), limit);
    for part in files.parts(link).await? {
        let mut download = files.open(&part, room).await?;
        while download.read_on().await? {}
        room -= download.bytes.len();
        parts.push((part.name, download.bytes));
    }
    let mut text = decode_files(parts, limit)?;
    redact_in_place(&mut text);
    Ok(text)
}
