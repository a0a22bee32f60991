//! `panicle import`: reads a repository's issues, from its tracker or from a file.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anstream::{eprintln, println};
use anyhow::{Context, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::database_args::DatabaseArgs;
use crate::app::issues::mirror::Source;
use crate::app::issues::tracker_settings::{NewTracker, TrackerSettings};
use crate::app::{App, Caller, Error, Settings, issues, jobs};
use crate::model::{Action, Mode, TrackerKind};
use crate::remote::trackers::gh_export::{self, Export};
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

    #[command(flatten)]
    database: DatabaseArgs,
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
            print_outcome(&app, &caller, &id).await?;
        }
        Ok(ExitCode::SUCCESS)
    };
    let secret_key = args
        .file
        .is_none()
        .then(|| args.database.secret_key())
        .transpose()?;
    let settings = Settings {
        secret_key,
        ..Settings::default()
    };
    args.database.with_app(settings, work).await
}

fn read_export(file: &Path) -> anyhow::Result<Export> {
    let mut json = Vec::new();
    if file == Path::new("-") {
        std::io::stdin()
            .read_to_end(&mut json)
            .context("cannot read standard input")?;
    } else {
        json = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    }
    let export = gh_export::read(&json)?;
    ensure!(!export.threads.is_empty(), "the list holds no issue");
    Ok(export)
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
        issues::mirror_issue(app, &tracker, issue, Source::Import).await?;
        for comment in comments {
            issues::mirror_comment(app, &tracker, comment, Source::Import).await?;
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
            issues::change_tracker(app, caller, &tracker.id, settings).await?;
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

async fn print_outcome(app: &App, caller: &Caller, id: &str) -> anyhow::Result<()> {
    let view = issues::tracker_view(app, caller, id).await?;
    println!(
        "Imported {} into the project {}. Issues: {}. Texts with a crash: {}.",
        view.repository, view.project, view.issue_count, view.report_count
    );
    let duplicates = issues::duplicate_issues(app, caller, id).await?;
    if duplicates.is_empty() {
        println!("No open issue duplicates another.");
    } else {
        println!(
            "Bugs with an open issue that duplicates another: {}.",
            duplicates.len()
        );
    }
    for cluster in duplicates {
        let place =
            (cluster.culprit_function.iter()).map(|name| format!(" in {}", name.escape_debug()));
        println!(
            "\n{}{} (cluster {})",
            cluster.class.title(),
            place.collect::<String>(),
            cluster.cluster_id
        );
        for issue in cluster.issues {
            println!(
                "  #{:<6} {:<22} {}",
                issue.number,
                issue.state.title(),
                issue.title
            );
        }
    }
    Ok(())
}
