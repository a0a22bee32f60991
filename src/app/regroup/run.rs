//! `panicle regroup`. It works in short transactions beside live servers, and notes in each how far
//! it got.

use super::redact::redact_notes_and_titles;
use super::replace::replace_crashes;
use super::reread::reread_next;
use super::review::{Move, reconsider};
use crate::app::ingest::search::Search;
use crate::app::{App, Result};
use crate::crash::RULES_VERSION;
use crate::model::ProjectSet;
use crate::store::ingest::{groups, reports};
use crate::store::triage::clusters;
use crate::store::{Db, regroup as progress};

const GROUPS_AT_A_TIME: i64 = 20;

/// Told as the work goes on.
pub enum Progress {
    Started {
        reports: u64,
        groups: u64,
        is_resumed: bool,
    },
    ReadReports {
        read: u64,
        changed: u64,
    },
    /// This many reports, notes or titles of issues held something that is now removed.
    Redacted(u64),
    ReviewedGroups(u64),
    Moved(Move),
}

/// A dry run does the very same work on temporary copies of the tables.
pub async fn regroup(app: &App, is_dry: bool, tell: &mut dyn FnMut(Progress)) -> Result<()> {
    let begin = async |db: Db| {
        if is_dry {
            progress::begin_on_copies(db).await
        } else {
            app.lock.begin_on(db).await
        }
    };
    let mut db = if is_dry {
        progress::connect_to_copies(&app.pool).await?
    } else {
        app.db().await?
    };
    let saved = progress::position(&mut db, RULES_VERSION).await?;
    let mut position = saved.unwrap_or_default();
    let remaining = progress::remaining(&mut db, position).await?;
    tell(Progress::Started {
        reports: remaining.reports.unsigned_abs(),
        groups: remaining.groups.unsigned_abs(),
        is_resumed: saved.is_some(),
    });

    while position.last_report_id < remaining.newest_report_id
        && let Some(mut batch) = reread_next(app, &mut db, position.last_report_id).await?
    {
        let changed = batch.changed.len() as u64;
        let mut locked = begin(db).await?;
        let moves = replace_crashes(&mut locked, &mut batch.changed).await?;
        // A dry run has no copy of the reports.
        for it in batch.changed.iter().filter(|_| !is_dry) {
            reports::set_reading(
                &mut locked,
                it.report.id,
                it.crashes.len() as i32,
                &it.notes,
            )
            .await?;
            if it.is_redacted {
                reports::set_redacted(&mut locked, &it.report, it.text.as_deref()).await?;
            }
        }
        position.last_report_id = batch.last_report_id;
        progress::save(&mut locked, RULES_VERSION, position).await?;
        db = locked.commit().await?;
        tell_moves(app, moves, is_dry, tell).await?;
        tell(Progress::Redacted(
            batch.changed.iter().filter(|it| it.is_redacted).count() as u64,
        ));
        tell(Progress::ReadReports {
            read: batch.report_count,
            changed,
        });
    }

    tell(Progress::Redacted(
        redact_notes_and_titles(app, &mut db, is_dry).await?,
    ));

    loop {
        let some = groups::ids_after(&mut db, position.last_group_id, GROUPS_AT_A_TIME).await?;
        let Some(&last) = some.last() else {
            return Ok(progress::finish(&mut db).await?);
        };
        let mut locked = begin(db).await?;
        let (mut moves, mut search) = (Vec::new(), Search::within(&ProjectSet::ALL));
        for &group in &some {
            moves.extend(reconsider(&mut locked, &mut search, group).await?);
        }
        position.last_group_id = last;
        progress::save(&mut locked, RULES_VERSION, position).await?;
        db = locked.commit().await?;
        tell_moves(app, moves, is_dry, tell).await?;
        tell(Progress::ReviewedGroups(some.len() as u64));
    }
}

/// The id of a cluster that only a dry run has made means nothing, so words take its place.
async fn tell_moves(
    app: &App,
    moves: Vec<Move>,
    is_dry: bool,
    tell: &mut dyn FnMut(Progress),
) -> Result<()> {
    for mut moved in moves {
        for id in [&mut moved.from_cluster_id, &mut moved.to_cluster_id] {
            if is_dry
                && clusters::resolve(&mut app.db().await?, id, &ProjectSet::ALL)
                    .await?
                    .is_none()
            {
                "a new cluster".clone_into(id);
            }
        }
        tell(Progress::Moved(moved));
    }
    Ok(())
}
