//! Adds what an earlier release stored to the search index, a little at a time.

use std::time::Instant;

use crate::app::{App, Result};
use crate::store::ingest::{messages, search_index};
use crate::store::projects;

/// Few enough that arriving reports do not wait long for the lock.
const GROUPS_AT_A_TIME: i64 = 30;
const CRASHES_AT_A_TIME: i64 = 300;
const REPORTS_AT_A_TIME: i64 = 30;

/// Returns when nothing is left. Several servers may do it at once.
pub async fn index_backlog(app: &App) -> Result<()> {
    while search_index::has_backlog(&mut app.db().await?).await? {
        let mut db = app.lock.begin().await?;
        let began = Instant::now();
        let groups = search_index::unindexed_groups(&mut db, GROUPS_AT_A_TIME).await?;
        let owners: Vec<_> = groups.iter().map(|&(_, project, _)| project).collect();
        let owners = projects::by_ids(&mut db, &owners).await?;
        for (group, project, sample) in groups {
            let owner = owners.iter().find(|owner| owner.id == project);
            let seen = owner.ok_or(sqlx::Error::RowNotFound)?.view(sample);
            messages::set_sample_words(&mut db, group, &seen).await?;
        }
        search_index::index_next_crashes(&mut db, CRASHES_AT_A_TIME).await?;
        search_index::index_next_reports(&mut db, REPORTS_AT_A_TIME).await?;
        db.commit().await?;
        // Others get the lock for half of the time.
        tokio::time::sleep(began.elapsed()).await;
    }
    Ok(())
}
