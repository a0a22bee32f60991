//! One server's copies of source, and its limit on reading at once. All of it can be deleted.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::Semaphore;

use crate::model::{ProjectId, Repository};
use crate::remote::module_proxy::ModuleProxy;

/// Half of the job workers, so that a long clone holds up no webhook. As many checks may read too.
const READERS_AT_ONCE: usize = 2;

pub struct SourceCache {
    /// `None` for a command, which keeps nothing.
    pub(super) folder: Option<PathBuf>,
    pub(super) proxy: Option<ModuleProxy>,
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
