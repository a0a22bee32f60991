//! Keeps the cache of source small, and what is known of dependencies fresh.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::app::{App, Result};
use crate::store::source::{queue, repositories};

const KEEP_PACKAGES: Duration = Duration::from_secs(30 * 24 * 3600);
const DEPENDENCIES_AT_A_TIME: i64 = 500;

/// Tells the database whether this server has a module proxy. Call it before serving.
pub async fn announce_proxy(app: &App) -> Result<()> {
    let has_proxy = app.source.has_proxy();
    if queue::has_proxy(&mut app.db().await?).await? != has_proxy {
        let mut db = app.lock.begin().await?;
        queue::set_has_proxy(&mut db, has_proxy).await?;
        db.commit().await?;
    }
    Ok(())
}

/// Deletes the mirrors that no project has, and old packages. Has dependencies read again.
pub async fn tidy(app: &App) -> Result<()> {
    let Some(folder) = app.source.folder.clone() else {
        return Ok(());
    };
    let paths_in = |name| {
        let entries = std::fs::read_dir(folder.join(name)).into_iter().flatten();
        Vec::from_iter(entries.flatten().map(|entry| entry.path()))
    };
    // Listed first, so that a mirror that is just being made is not taken for a stray one.
    let (mirrors, packages) = (paths_in("repositories"), paths_in("packages"));
    let wanted = repositories::public_ids(&mut app.db().await?).await?;
    tokio::task::spawn_blocking(move || {
        let is_stray = |path: &&PathBuf| {
            !wanted
                .iter()
                .any(|id| path.file_stem() == Some(id.as_ref()))
        };
        (mirrors.iter().filter(is_stray)).for_each(|path| drop(std::fs::remove_dir_all(path)));
        let age = |path: &Path| path.metadata().ok()?.modified().ok()?.elapsed().ok();
        let old = packages
            .iter()
            .filter(|path| age(path) > Some(KEEP_PACKAGES));
        old.for_each(|path| drop(std::fs::remove_file(path)));
    })
    .await?;
    if app.source.has_proxy() {
        let mut db = app.lock.begin().await?;
        queue::renew_dependencies(&mut db, DEPENDENCIES_AT_A_TIME).await?;
        db.commit().await?;
    }
    Ok(())
}
