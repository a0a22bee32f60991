//! Lets crashes find the groups that older rules made, before anyone has run `panicle regroup`.

use super::search::{profile_of, renew};
use crate::app::{App, Result};
use crate::crash::RULES_VERSION;
use crate::store::ingest::groups;
use crate::store::projects;

/// Adds today's search keys to the groups of older goroutine dumps. Other crashes keep some of their
/// keys under any rules, but a dump that is blamed on another goroutine keeps none.
pub async fn index_older_dumps(app: &App) -> Result<()> {
    let dumps = groups::older_dumps(&mut app.db().await?, RULES_VERSION).await?;
    for (group, project) in dumps {
        let mut db = app.lock.begin().await?;
        let sample = groups::samples(&mut db, &[group]).await?.pop();
        if let (Some((_, sample)), Some(project)) =
            (sample, projects::by_id(&mut db, project).await?)
        {
            let seen = project.view(renew(&mut db, group, sample).await?);
            groups::add_keys(&mut db, group, &profile_of(&project, &seen).keys()).await?;
        }
        db.commit().await?;
    }
    Ok(())
}
