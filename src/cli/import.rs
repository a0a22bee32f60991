//! `panicle import`: reads a repository's issues, from its tracker or from a file.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anstream::{eprintln, println};
use anyhow::{Context, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::database_args::DatabaseArgs;
use super::export_file::read_export;
use super::terminal::{print, printable};
use crate::app::issues::mirror::Via;
use crate::app::issues::review::{IssuesOfBug, LikelyFixed};
use crate::app::issues::tracker_settings::{NewTracker, TrackerChange, TrackerSettings};
use crate::app::projects::settings::ProjectChange;
use crate::app::source::SourceCache;
use crate::app::{App, Caller, Error, Settings, issues, jobs, projects};
use crate::model::{Action, Mode, SourceState, TrackerKind};
use crate::remote::trackers::gh_export::{self, Export};
use crate::render::plain;
use crate::store::issues::issue_files::UnreadFile;
use crate::store::jobs::JobState;

const TOKEN_VARIABLE: &str = "PANICLE_TRACKER_TOKEN";
const LOOK_INTERVAL: Duration = Duration::from_millis(250);
/// A server keeps trying for ever. A person at a terminal would rather be told.
const MOST_FAILURES: i32 = 5;

#[derive(clap::Args)]
#[command(after_help = format!(
    "Without a token:\n  {} | panicle import -\n\nWith one:\n  {TOKEN_VARIABLE}=... panicle import --repository owner/name",
    gh_export::COMMAND
))]
pub struct ImportArgs {
    /// The output of `gh issue list --json`, or - for standard input. Without it, the tracker is asked
    file: Option<PathBuf>,

    /// The project to import into, made if missing [default: the repository's name]
    #[arg(long, value_name = "NAME")]
    project: Option<String>,

    /// The repository, which is connected in the mode `read` unless it is connected already
    /// [default: those connected to the project]
    #[arg(long, value_name = "OWNER/NAME")]
    repository: Option<String>,

    /// github, gitlab or gitea
    #[arg(
        long,
        value_name = "KIND",
        default_value = "github",
        conflicts_with = "file"
    )]
    kind: TrackerKind,

    /// The tracker's API [default: that of github.com or gitlab.com]
    #[arg(long, value_name = "URL", conflicts_with = "file")]
    api_url: Option<String>,

    /// A git repository to attach to the project, by its path or address. The open issues that it
    /// shows to be likely fixed are then listed too
    #[arg(long, value_name = "PATH")]
    repo: Option<String>,

    /// Print one line of JSON for each repository
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    database: DatabaseArgs,
}

/// What one repository's import found. This is the command's JSON.
#[derive(Serialize)]
struct Outcome {
    repository: String,
    project: String,
    issue_count: i64,
    report_count: i64,
    duplicates: Vec<IssuesOfBug>,
    likely_fixed: Vec<LikelyFixed>,
    unread_files: Vec<UnreadFile>,
    skipped_count: i32,
    vanished_count: usize,
}

pub async fn run(args: ImportArgs) -> anyhow::Result<ExitCode> {
    let export = args.file.as_deref().map(read_export).transpose()?;
    let repository = export.as_ref().and_then(|export| export.repository.clone());
    let repository = repository.or(args.repository.clone());
    let project = (args.project.clone().or(repository.clone()))
        .context("name a file, a --repository or a --project; see `panicle import --help`")?;
    let caller = Caller::operator("panicle import");
    let work = async |app: App| {
        let imported = match export {
            Some(export) => {
                let repository = repository.as_deref().unwrap_or(&project);
                vec![import_file(&app, &caller, &project, repository, export).await?]
            }
            None => {
                let ids = start_imports(&app, &caller, &project, &args).await?;
                for id in &ids {
                    see_import_through(&app, &caller, id).await?;
                }
                ids
            }
        };
        for id in imported {
            read_source(&app, &caller, &id, args.repo.as_deref()).await?;
            let outcome = outcome(&app, &caller, &id).await?;
            if args.json {
                print(format!("{}\n", serde_json::to_string(&outcome)?).as_bytes())?;
            } else {
                print_outcome(outcome);
            }
        }
        Ok(ExitCode::SUCCESS)
    };
    let needs_key = args.file.is_none() || args.repo.is_some();
    let settings = Settings {
        secret_key: needs_key.then(|| args.database.secret_key()).transpose()?,
        source: SourceCache::within(&args.database.settings()?.data_dir)?,
        ..Settings::default()
    };
    args.database.with_app(settings, work).await
}

/// Gives the tracker's id.
async fn import_file(
    app: &App,
    caller: &Caller,
    project: &str,
    repository: &str,
    export: Export,
) -> anyhow::Result<String> {
    let tracker =
        issues::tracker_for_file(app, caller, project, &export.api_url, repository).await?;
    let style = ProgressStyle::with_template("Reading issues {wide_bar} {pos}/{len}")?;
    let bar = ProgressBar::new(export.threads.len() as u64).with_style(style);
    for (issue, comments) in export.threads {
        issues::mirror_issue(app, &tracker, issue, Via::Import).await?;
        for comment in comments {
            issues::mirror_comment(app, &tracker, comment, Via::Import).await?;
        }
        bar.inc(1);
    }
    issues::settle_import(app, &tracker).await?;
    bar.finish_and_clear();
    Ok(tracker.public_id)
}

/// Gives the trackers' ids. An import that was interrupted goes on from where it stopped.
async fn start_imports(
    app: &App,
    caller: &Caller,
    project: &str,
    args: &ImportArgs,
) -> anyhow::Result<Vec<String>> {
    let mut connected = match issues::tracker_views(app, caller, Some(project)).await {
        Err(Error::NotFound(_)) => Vec::new(),
        found => found?,
    };
    connected.retain(|tracker| {
        tracker.is_connected
            && (args.repository.as_ref())
                .is_none_or(|name| name.eq_ignore_ascii_case(&tracker.repository))
            && (args.api_url.as_ref())
                .is_none_or(|url| url.trim_end_matches('/') == tracker.api_url)
    });
    let token = args
        .repository
        .as_ref()
        .and_then(|_| std::env::var(TOKEN_VARIABLE).ok());
    if connected.is_empty() {
        let Some(repository) = args.repository.clone() else {
            bail!("no tracker is connected to a project called {project}; name a --repository");
        };
        let new = NewTracker {
            project: project.to_owned(),
            kind: args.kind,
            api_url: args.api_url.clone(),
            repository,
            settings: TrackerSettings {
                token,
                mode: Some(Mode::Read),
                ..TrackerSettings::default()
            },
        };
        return Ok(vec![
            issues::connect_tracker(app, caller, new).await?.tracker.id,
        ]);
    }
    for tracker in &connected {
        // A tracker that posts keeps the token it posts with.
        if token.is_some() && tracker.mode == Mode::Read {
            let settings = TrackerSettings {
                token: token.clone(),
                ..TrackerSettings::default()
            };
            issues::change_tracker(
                app,
                caller,
                &tracker.id,
                TrackerChange {
                    api_url: None,
                    settings,
                },
            )
            .await?;
        }
        issues::read_tracker_now(app, caller, &tracker.id, true).await?;
    }
    Ok(connected.into_iter().map(|tracker| tracker.id).collect())
}

/// Does the import's steps, or watches while a server does them.
async fn see_import_through(app: &App, caller: &Caller, id: &str) -> anyhow::Result<()> {
    let tracker = issues::find_tracker(app, caller, id, Action::Manage).await?;
    let spinner = ProgressBar::new_spinner();
    let mut last_trouble = None;
    loop {
        let view = issues::tracker_view(app, caller, id).await?;
        let (Some(progress), Some(job)) = (view.import, view.sync) else {
            spinner.finish_and_clear();
            ensure!(view.is_connected, "{} was disconnected", view.repository);
            return Ok(());
        };
        spinner.set_message(format!(
            "{}: {} issues and {} comments read, {} with a crash",
            view.repository, progress.issues_read, progress.comments_read, view.report_count
        ));
        if let Some(trouble) = &job.error {
            if job.state == JobState::Failed || job.failures >= MOST_FAILURES {
                spinner.finish_and_clear();
                bail!(
                    "cannot read {}. {trouble} Run this again to go on from here.",
                    view.repository
                );
            }
            if job.error != last_trouble {
                spinner.suspend(|| {
                    eprintln!("{trouble} Going on at {}.", job.run_at.format("%T UTC"))
                });
            }
        }
        last_trouble = job.error;
        if !jobs::step_import(app, &tracker).await {
            tokio::time::sleep(LOOK_INTERVAL).await;
        }
    }
}

/// Attaches `repository`, if there is one, and reads the project's crashes against its source.
async fn read_source(
    app: &App,
    caller: &Caller,
    id: &str,
    repository: Option<&str>,
) -> anyhow::Result<()> {
    let tracker = issues::find_tracker(app, caller, id, Action::Manage).await?;
    let project = issues::tracker_view(app, caller, id).await?.project_id;
    if let Some(address) = repository {
        let folder = std::fs::canonicalize(address).map(|it| it.to_string_lossy().into_owned());
        let change = ProjectChange {
            git_url: Some(folder.unwrap_or_else(|_| address.to_owned())),
            ..ProjectChange::default()
        };
        projects::change_project(app, caller, &project, change).await?;
    }
    let spinner = ProgressBar::new_spinner();
    loop {
        let source = projects::project(app, caller, &project)
            .await?
            .source
            .unwrap_or_default();
        if source.state == SourceState::None || !source.is_at_work() {
            spinner.finish_and_clear();
            if let Some(why) = source.error {
                eprintln!("The repository cannot be read. {}", printable(&why));
            }
            return Ok(());
        }
        spinner.set_message(format!(
            "Stacks to read against the source: {}",
            source.pending
        ));
        if !jobs::step_source(app, tracker.project_id).await {
            tokio::time::sleep(LOOK_INTERVAL).await;
        }
    }
}

async fn outcome(app: &App, caller: &Caller, id: &str) -> anyhow::Result<Outcome> {
    let view = issues::tracker_view(app, caller, id).await?;
    if !view.can_read_comments {
        eprintln!(
            "Comments were not read: GitLab gives them only to a token. Set {TOKEN_VARIABLE}."
        );
    }
    Ok(Outcome {
        repository: view.repository,
        project: view.project,
        issue_count: view.issue_count,
        report_count: view.report_count,
        duplicates: issues::duplicate_issues(app, caller, id).await?,
        likely_fixed: issues::likely_fixed_issues(app, caller, id).await?,
        unread_files: view.unread_files,
        skipped_count: view.skipped_count,
        vanished_count: view.vanished_count,
    })
}

fn print_outcome(outcome: Outcome) {
    let Outcome {
        duplicates,
        likely_fixed,
        ..
    } = &outcome;
    println!(
        "Imported {} into the project {}. Issues: {}. Texts with a crash: {}.",
        outcome.repository, outcome.project, outcome.issue_count, outcome.report_count
    );
    for file in &outcome.unread_files {
        eprintln!(
            "{} in #{} was not read. {}",
            printable(&file.name),
            file.number,
            printable(&file.error)
        );
    }
    if outcome.skipped_count > 0 {
        eprintln!(
            "Issues and comments that the server failed to list: {}.",
            outcome.skipped_count
        );
    }
    if outcome.vanished_count > 0 {
        eprintln!(
            "Issues that are no longer listed: {}. Their reports stay until an owner deletes them, on the tracker's page.",
            outcome.vanished_count
        );
    }
    match duplicates.len() {
        0 => println!("No open issue duplicates another."),
        count => println!("Bugs with an open issue that duplicates another: {count}."),
    }
    duplicates.iter().for_each(print_bug);
    if !likely_fixed.is_empty() {
        println!(
            "
Bugs with an open issue that are likely fixed already: {}.",
            likely_fixed.len()
        );
    }
    for bug in likely_fixed {
        print_bug(&bug.cluster);
        println!("  {}", printable(&plain::line(&bug.fix_line())));
    }
}

fn print_bug(bug: &IssuesOfBug) {
    let place = (bug.culprit_function.as_ref()).map(|name| format!(" in {}", printable(name)));
    let (class, place) = (bug.class.title(), place.unwrap_or_default());
    println!(
        "
{class}{place} (cluster {})",
        bug.cluster_id
    );
    for issue in &bug.issues {
        let (number, state) = (issue.number, issue.state.title());
        println!("  #{number:<6} {state:<22} {}", printable(&issue.title));
    }
}
