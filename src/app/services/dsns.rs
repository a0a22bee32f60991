//! Sentry DSNs. One can send events to one project, and do nothing else.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::access::secrets::hash_secret;
use crate::app::{App, Caller, Error, Result};
use crate::model::Action;
use crate::store::services::dsns::{self, Dsn};

const MOST_PER_PROJECT: usize = 20;

#[derive(Serialize, ToSchema)]
#[schema(as = Dsn)]
pub struct DsnView {
    pub id: String,
    /// The last part of the DSN.
    pub number: i64,
    pub created_at: DateTime<Utc>,
    /// Given once, when it is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dsn: Option<String>,
}

impl From<Dsn> for DsnView {
    fn from(dsn: Dsn) -> Self {
        Self {
            id: dsn.public_id,
            number: dsn.number,
            created_at: dsn.created_at,
            dsn: None,
        }
    }
}

pub async fn dsns(app: &App, caller: &Caller, project: &str) -> Result<Vec<DsnView>> {
    let db = &mut app.db().await?;
    let project = caller.project(db, project, Action::Manage).await?;
    Ok(dsns::of_project(db, project.id)
        .await?
        .into_iter()
        .map(DsnView::from)
        .collect())
}

/// `origin` is where programs reach this server.
pub async fn create_dsn(
    app: &App,
    caller: &Caller,
    project: &str,
    origin: &str,
) -> Result<DsnView> {
    let db = &mut app.db().await?;
    let project = caller.project(db, project, Action::Manage).await?;
    if dsns::of_project(db, project.id).await?.len() >= MOST_PER_PROJECT {
        return Err(Error::conflict(format!(
            "A project has at most {MOST_PER_PROJECT} DSNs. Revoke one first."
        )));
    }
    // Sentry's own keys have this form, and some of its tools insist on it.
    let key = hex::encode(rand::random::<[u8; 16]>());
    let made = dsns::create(db, project.id, &hash_secret(&key)).await?;
    let address = origin.replacen("://", &format!("://{key}@"), 1);
    Ok(DsnView {
        dsn: Some(format!("{address}/{}", made.number)),
        ..made.into()
    })
}

pub async fn revoke_dsn(app: &App, caller: &Caller, project: &str, id: &str) -> Result<()> {
    let db = &mut app.db().await?;
    let project = caller.project(db, project, Action::Manage).await?;
    dsns::delete(db, project.id, id)
        .await?
        .then_some(())
        .ok_or(Error::NotFound("DSN"))
}
