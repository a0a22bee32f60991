//! `panicle regroup`: applies today's rules to the stored reports.

use std::process::ExitCode;

use anstream::{eprintln, println};
use indicatif::{ProgressBar, ProgressStyle};

use super::database_args::DatabaseArgs;
use crate::app::regroup::review::{Move, MoveKind};
use crate::app::regroup::run::Progress;
use crate::app::{Settings, regroup};

#[derive(clap::Args)]
pub struct RegroupArgs {
    /// List the merges and splits, and change nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    database: DatabaseArgs,
}

#[derive(Default)]
struct Tally {
    reports: u64,
    changed: u64,
    redacted: u64,
    groups: u64,
    merges: u64,
    splits: u64,
}

pub async fn run(args: RegroupArgs) -> anyhow::Result<ExitCode> {
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template(
        "{msg} {wide_bar} {pos}/{len}, {eta} left",
    )?);
    let mut tally = Tally::default();
    let mut all_groups = 0;
    let mut tell = |progress| match progress {
        Progress::Started {
            reports,
            groups,
            is_resumed,
        } => {
            if is_resumed {
                eprintln!("Going on from where the last run stopped.");
            }
            all_groups = groups;
            start_phase(&bar, "Reading reports", reports);
        }
        Progress::ReadReports { read, changed } => {
            tally.reports += read;
            tally.changed += changed;
            bar.inc(read);
        }
        Progress::Redacted(count) => tally.redacted += count,
        Progress::ReviewedGroups(reviewed) => {
            if tally.groups == 0 {
                start_phase(&bar, "Reviewing groups", all_groups);
            }
            tally.groups += reviewed;
            bar.inc(reviewed);
        }
        Progress::Moved(moved) => {
            *if moved.kind == MoveKind::Merge {
                &mut tally.merges
            } else {
                &mut tally.splits
            } += 1;
            bar.suspend(|| println!("{}", describe(&moved)));
        }
    };
    let done = args
        .database
        .with_app(Settings::default(), async |app| {
            Ok(regroup::regroup(&app, args.dry_run, &mut tell).await?)
        })
        .await;
    bar.finish_and_clear();
    done?;
    let Tally {
        reports,
        changed,
        redacted,
        groups,
        merges,
        splits,
    } = tally;
    println!(
        "Reports read: {reports} ({changed} differently). Groups reviewed: {groups}. Merges: {merges}. Splits: {splits}."
    );
    if redacted > 0 {
        println!("Texts with secrets that earlier rules had left: {redacted}.");
    }
    if args.dry_run {
        println!("This was a dry run: nothing has changed.");
    }
    Ok(ExitCode::SUCCESS)
}

fn start_phase(bar: &ProgressBar, name: &'static str, length: u64) {
    bar.reset();
    bar.set_message(name);
    bar.set_length(length);
}

fn describe(moved: &Move) -> String {
    let culprit = moved
        .culprit
        .as_deref()
        .unwrap_or("no stack")
        .escape_debug();
    format!(
        "{}  {}  {culprit}  {} -> {}",
        moved.kind, moved.project, moved.from_cluster_id, moved.to_cluster_id
    )
}
