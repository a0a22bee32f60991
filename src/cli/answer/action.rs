//! `panicle action`: one run of the GitHub Action. Its log never holds an issue's text, which the
//! runner could take for a command.

use std::path::PathBuf;
use std::process::ExitCode;

use anstream::println;
use anyhow::{Context, ensure};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::engine::{Choices, Fetched, Thread, fetch_files};
use super::index::Index;
use crate::app::issues::answer::Answer;
use crate::app::issues::comment::{self, marker_line};
use crate::app::issues::offline::has_crash;
use crate::cli::terminal::printable;
use crate::formats::read_redacted;
use crate::remote::failure::{Failure, unless_missing};
use crate::remote::http::Http;
use crate::remote::trackers::client::{Client, TrackerCredential};
use crate::remote::trackers::github_app::Tokens;
use crate::remote::trackers::issue::{Comment, Text};

/// A run for an issue cannot save the index, so it spends little on one that is missing or old.
const ISSUE_PAGES: usize = 150;
const COMMENT_PAGES: usize = 20;
/// A run for the index reads so many pages of each listing, as far as the rate limit allows.
const INDEX_PAGES: usize = 1000;

#[derive(clap::Args)]
pub struct ActionArgs {
    /// The file that keeps the repository's issues between runs; it need not exist
    #[arg(long, value_name = "FILE")]
    index: PathBuf,

    /// The workflow's event. Where that is about no issue, the index is brought up to date
    #[arg(long, env = "GITHUB_EVENT_PATH", value_name = "FILE")]
    event: PathBuf,

    /// The repository
    #[arg(long, env = "GITHUB_REPOSITORY", value_name = "OWNER/NAME")]
    repository: String,

    /// GitHub's API
    #[arg(long, env = "GITHUB_API_URL", value_name = "URL")]
    api_url: String,

    /// A token that may write issues; prefer the variable
    #[arg(long, env = "GITHUB_TOKEN", hide_env_values = true)]
    token: String,

    /// The account of that token. Only its comments are edited
    #[arg(long, value_name = "LOGIN", default_value = "github-actions[bot]")]
    author: String,

    #[command(flatten)]
    choices: Choices,
}

pub fn run(args: &ActionArgs) -> anyhow::Result<ExitCode> {
    let event = std::fs::read(&args.event).context("cannot read the workflow's event")?;
    let event: Value =
        serde_json::from_slice(&event).context("the workflow's event is not JSON")?;
    let mut tracker = args.choices.tracker(&args.api_url, Some(&args.repository));
    ensure!(
        tracker.web_url.is_some(),
        "give the repository as owner/name"
    );
    tracker.is_private = event["repository"]["private"] == true;
    let (runtime, mut client) = (Runtime::new()?, Client::new(Http::default(), tracker));
    runtime.block_on(client.sign_in(
        TrackerCredential::Token(args.token.clone()),
        &Tokens::default(),
    ))?;
    let mut index = Index::load(&args.index)?;
    let Some(number) = event["issue"]["number"].as_i64() else {
        runtime.block_on(update_index(&mut client, &mut index))?;
        index.save(&args.index)?;
        return Ok(ExitCode::SUCCESS);
    };
    let gathering = gather(args, &mut client, &mut index, &event, number);
    if let Some((own, files)) = runtime.block_on(gathering)? {
        let posted = args.own_comment(&own.1, "answer").cloned();
        let answer =
            args.choices
                .answer(&client.tracker, &index.into_threads(own), number, &files)?;
        runtime.block_on(post(args, &mut client, number, &answer, posted))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// What was read before a passing failure is kept, and the next run goes on from there.
async fn update_index(client: &mut Client, index: &mut Index) -> anyhow::Result<()> {
    index.forget_listing();
    let updating = async {
        Ok(index.update_issues(client, INDEX_PAGES).await?
            && index.update_comments(client, INDEX_PAGES).await?)
    };
    match updating.await {
        Ok(true) => println!("The index is up to date. Issues: {}.", index.issue_count()),
        Ok(false) => println!(
            "::notice::The index is not whole yet, for the rate limit. The next run goes on."
        ),
        Err(failure @ (Failure::Transient { .. } | Failure::Limited { .. })) => {
            println!(
                "::warning::{} The next run goes on.",
                printable(&failure.to_string())
            );
        }
        Err(failure) => return Err(failure.into()),
    }
    Ok(())
}

/// The issue and its files, with the index brought up to date. `None` if no answer is due.
async fn gather(
    args: &ActionArgs,
    client: &mut Client,
    index: &mut Index,
    event: &Value,
    number: i64,
) -> anyhow::Result<Option<(Thread, Fetched)>> {
    let is_wanted = event["issue"]["pull_request"].is_null() && event["issue"]["state"] != "closed";
    let issue = if is_wanted {
        client.issue(number).await?
    } else {
        None
    };
    let Some(issue) = issue.filter(|it| it.facts.state.is_open()) else {
        println!("#{number} is no open issue.");
        return Ok(None);
    };
    let own = (issue, client.thread(number).await?);
    let is_answered = args.own_comment(&own.1, "answer").is_some();
    // Talk under an old issue is no reason to answer it.
    let texts: Vec<&Text> = match event["comment"]["id"].as_i64() {
        Some(id) => own
            .1
            .iter()
            .filter(|it| it.id == id)
            .map(|it| &it.text)
            .collect(),
        None => own
            .1
            .iter()
            .map(|it| &it.text)
            .chain([&own.0.body])
            .collect(),
    };
    let has_own_crash = texts.iter().any(|text| has_crash(text));
    let mut files = Fetched::default();
    if is_answered || has_own_crash || texts.iter().any(|text| !text.files.is_empty()) {
        files = fetch_files(&client.files(), &own).await?;
    }
    let is_in_file = files
        .texts
        .iter()
        .any(|(_, text)| !read_redacted(text).crashes.is_empty());
    if !(is_answered || has_own_crash || is_in_file) {
        println!("There is no new crash in #{number}.");
        return Ok(None);
    }
    if !index.update_issues(client, ISSUE_PAGES).await? {
        println!(
            "::warning::#{number} is not answered, since the rate limit does not allow reading all issues. \
             Run this workflow by hand to build the index, and then edit the issue."
        );
        return Ok(None);
    }
    if !index.update_comments(client, COMMENT_PAGES).await? {
        println!(
            "::notice::Not all comments are in the index yet. A run by hand or on the schedule adds more."
        );
    }
    Ok(Some((own, files)))
}

async fn post(
    args: &ActionArgs,
    client: &mut Client,
    number: i64,
    answer: &Answer,
    posted: Option<Comment>,
) -> anyhow::Result<()> {
    let tracker = client.tracker.clone();
    let body = format!(
        "{}\n\n{}",
        marker_line("answer"),
        comment::for_answer(&tracker, answer)
    );
    match posted {
        Some(own) if own.text.content == body => {
            println!("The comment on #{number} is up to date.")
        }
        Some(own) => {
            client.edit_comment(number, own.id, &body).await?;
            println!("Edited the comment on #{number}.");
        }
        None if answer.adds_something() => {
            client.post_comment(number, &body).await?;
            println!("Commented on #{number}.");
        }
        None => println!("There is nothing to add to #{number}."),
    }
    for (bug, fixed) in answer.regressions_in(&tracker) {
        let Some(mut thread) = unless_missing(client.thread(fixed.number).await)? else {
            continue;
        };
        thread.retain(|it| Some(it.created_at) >= fixed.closed_at);
        if args.own_comment(&thread, "regression").is_none() {
            let body = format!(
                "{}\n\n{}",
                marker_line("regression"),
                comment::regression_notice(number, bug)
            );
            match client.post_comment(fixed.number, &body).await {
                // Many projects lock their closed issues.
                Err(Failure::Refused(why)) => println!(
                    "::warning::#{} was not told. {}",
                    fixed.number,
                    printable(&why)
                ),
                other => println!(
                    "Told #{} of the regression, in the comment {}.",
                    fixed.number, other?
                ),
            }
        }
    }
    Ok(())
}

impl ActionArgs {
    /// Anyone can copy the marker, so the author must be ours too.
    fn own_comment<'a>(&self, comments: &'a [Comment], marker: &str) -> Option<&'a Comment> {
        let (marker, author) = (marker_line(marker), Some(self.author.as_str()));
        (comments.iter())
            .find(|it| it.text.content.starts_with(&marker) && it.text.author.as_deref() == author)
    }
}
