//! Brings a project's repository up to date, and makes due the stacks that its news bears on.

use std::path::PathBuf;
use std::sync::Arc;

use ring::digest::{SHA256, digest};
use tokio_util::sync::CancellationToken;

use super::reader::Shelf;
use crate::app::App;
use crate::app::issues::session::{close_session, open_session, unseal};
use crate::model::{Project, Repository};
use crate::remote::failure::{Failure, Result};
use crate::remote::git::{self, Credential, GitReader, IsWanted, Origin};
use crate::source::repository::{ObjectId, Repository as _};
use crate::source::{self, changed_files};
use crate::store::from_json;
use crate::store::issues::trackers;
use crate::store::source::{queue, repositories};

struct News {
    head: String,
    tags_digest: String,
    /// The files that the default branch has changed. `None` where anything may have changed.
    files: Option<Vec<String>>,
}

/// A failure of git or of its server is stored with the repository, for the owners to see.
pub async fn fetch(app: &App, repository: &Repository, folder: PathBuf) -> Result<()> {
    let news = match origin_of(app, repository).await {
        Ok(origin) => {
            let known = repository.head.clone().zip(repository.tags_digest.clone());
            blocking(move |is_wanted| update(folder, origin, known, is_wanted))
                .await?
                .map_err(|it| it.0)
        }
        Err(failure) => Err(failure.to_string()),
    };
    let news = match news {
        Ok(news) => news,
        Err(why) => {
            let db = &mut app.db().await?;
            return Ok(repositories::note_failure(db, &repository.public_id, &why).await?);
        }
    };
    let mut db = app.lock.begin().await?;
    if repositories::note_fetch(
        &mut db,
        &repository.public_id,
        &news.head,
        &news.tags_digest,
    )
    .await?
    {
        match news.files {
            Some(_) if repository.head == Some(news.head) => {}
            Some(files) => queue::renew_in_files(&mut db, repository.project_id, &files).await?,
            None => queue::renew_all(&mut db, repository.project_id).await?,
        }
    }
    db.commit().await?;
    Ok(())
}

/// Where this server reads a project's source.
pub async fn shelf(
    app: &App,
    project: &Project,
    repository: Option<&Repository>,
) -> crate::app::Result<Shelf> {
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

/// Runs git off the runtime's threads. It is stopped when the future is dropped.
pub fn blocking<T: Send + 'static>(
    work: impl FnOnce(IsWanted) -> T + Send + 'static,
) -> impl Future<Output = crate::app::Result<T>> {
    let unwanted = CancellationToken::new();
    let guard = unwanted.clone().drop_guard();
    let running = tokio::task::spawn_blocking(|| work(Arc::new(move || !unwanted.is_cancelled())));
    async move {
        let _guard = guard;
        Ok(running.await?)
    }
}

/// `None` for a repository on this machine.
async fn origin_of(app: &App, repository: &Repository) -> Result<Option<Origin>> {
    if repository.is_local() {
        return Ok(None);
    }
    let Some(tracker) = repository.tracker_id else {
        let opened = (repository
            .credential
            .as_ref()
            .map(|sealed| unseal(app, sealed)))
        .transpose()?;
        return Ok(Some(Origin {
            url: repository.git_url.clone(),
            credential: opened.as_deref().map(from_json).transpose()?,
            is_trusted: true,
        }));
    };
    let tracker = trackers::by_id(&mut app.db().await?, tracker).await?;
    let tracker = tracker.ok_or_else(|| Failure::Missing("Its tracker is gone.".into()))?;
    let client = open_session(app, &tracker).await?;
    let origin = Origin {
        url: tracker.git_url(),
        credential: client.token().map(|it| Credential::of_token(it.to_owned())),
        is_trusted: false,
    };
    close_session(app, client, Ok(Some(origin))).await
}

fn update(
    folder: PathBuf,
    origin: Option<Origin>,
    known: Option<(String, String)>,
    is_wanted: IsWanted,
) -> source::repository::Result<News> {
    if let Some(origin) = origin {
        git::fetch(&folder, &origin, is_wanted.clone())?;
    }
    let reader = GitReader::open(&folder, is_wanted)?;
    let tips = reader.tips()?;
    let tags: String = (tips.tags.iter().map(|(name, id)| format!("{name} {id}\n"))).collect();
    let tags_digest = hex::encode(digest(&SHA256, tags.as_bytes()));
    let old_head = known.filter(|(_, digest)| *digest == tags_digest);
    let old_head = old_head.and_then(|(head, _)| ObjectId::from_hex(&head));
    Ok(News {
        head: tips.default_branch.to_string(),
        files: old_head.and_then(|old| changed_files(&reader, old, tips.default_branch)),
        tags_digest,
    })
}
