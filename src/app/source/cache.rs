//! One server's copies of source, and its limit on reading at once. All of it can be deleted.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;

use super::reader::Shelf;
use crate::app::{App, Result};
use crate::model::{Project, ProjectId, Repository};
use crate::remote::module_proxy::ModuleProxy;
use crate::store::issues::trackers;
use crate::store::source::{queue, repositories};

/// Half of the job workers, so that a long clone holds up no webhook. As many checks may read too.
const READERS_AT_ONCE: usize = 2;
const KEEP_PACKAGES: Duration = Duration::from_secs(30 * 24 * 3600);
const DEPENDENCIES_AT_A_TIME: i64 = 500;

pub struct SourceCache {
    /// `None` for a command, which keeps nothing.
    folder: Option<PathBuf>,
    proxy: Option<ModuleProxy>,
    /// For each project, the repository as this server last fetched it.
    fetched: Mutex<HashMap<ProjectId, [Option<String>; 3]>>,
    pub(super) jobs: Arc<Semaphore>,
    pub(super) checks: Arc<Semaphore>,
}

impl Default for SourceCache {
    fn default() -> Self {
        Self {
            folder: None,
            proxy: None,
            fetched: Mutex::default(),
            jobs: Arc::new(Semaphore::new(READERS_AT_ONCE)),
            checks: Arc::new(Semaphore::new(READERS_AT_ONCE)),
        }
    }
}

impl SourceCache {
    pub fn within(data_dir: &Path) -> anyhow::Result<Self> {
        let folder = std::path::absolute(data_dir)?.join("cache");
        let runtime = || Ok(tokio::runtime::Handle::current());
        Ok(Self {
            proxy: ModuleProxy::from_environment(Some(folder.join("packages")), runtime)?,
            folder: Some(folder),
            ..Self::default()
        })
    }

    pub(super) fn has_proxy(&self) -> bool {
        self.proxy.is_some()
    }

    pub(super) fn note_fetched(&self, repository: &Repository) {
        let mut fetched = self.fetched.lock().unwrap_or_else(PoisonError::into_inner);
        fetched.insert(repository.project_id, state_of(repository));
    }

    /// Whether this server's mirror has what the last fetch of any server brought.
    pub(super) fn has_fetched(&self, repository: &Repository) -> bool {
        let fetched = self.fetched.lock().unwrap_or_else(PoisonError::into_inner);
        fetched.get(&repository.project_id) == Some(&state_of(repository))
    }

    /// Where a repository is read on this server.
    pub(super) fn folder_of(&self, repository: &Repository) -> Option<PathBuf> {
        if repository.is_local() {
            return Some(repository.git_url.clone().into());
        }
        Some(
            self.folder
                .as_ref()?
                .join("repositories")
                .join(&repository.public_id),
        )
    }
}

fn state_of(repository: &Repository) -> [Option<String>; 3] {
    let id = Some(repository.public_id.clone());
    [id, repository.head.clone(), repository.tags_digest.clone()]
}

pub(super) async fn shelf(
    app: &App,
    project: &Project,
    repository: Option<&Repository>,
) -> Result<Shelf> {
    let tracker = match repository.and_then(|it| it.tracker_id) {
        Some(id) => trackers::by_id(&mut app.db().await?, id).await?,
        None => None,
    };
    Ok(Shelf {
        repository: repository.and_then(|it| app.source.folder_of(it)),
        forge: tracker.map(|tracker| tracker.kind),
        proxy: app.source.proxy.clone(),
        patterns: app.intake.patterns.of(project)?,
    })
}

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
