//! API tokens. A token never has more rights than its user has now.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::secrets::{hash_secret, new_secret};
use crate::app::{App, Caller, Error, InField, Result, validate};
use crate::model::{Action, Project};
use crate::store::access::credentials::{self, Token};
use crate::store::projects;

/// Lets secret scanners, and our own redaction, know one.
const TOKEN_PREFIX: &str = "panicle_";

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    pub name: String,
    pub scopes: Vec<Action>,
    /// A project's name, to limit the token to.
    pub project: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Token)]
pub struct TokenView {
    pub id: String,
    pub name: String,
    pub scopes: Vec<String>,
    pub project: Option<String>,
    pub created_at: DateTime<Utc>,
    /// Given once, when it is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

impl TokenView {
    fn new(token: Token, visible: &[Project]) -> Self {
        let name_of = |id| {
            visible
                .iter()
                .find(|project| project.id == id)
                .map_or("(no longer yours)", |project| &project.name)
                .to_owned()
        };
        Self {
            id: token.public_id,
            name: token.name,
            scopes: token.scopes.iter().map(Action::to_string).collect(),
            project: token.project_id.map(name_of),
            created_at: token.created_at,
            token: None,
        }
    }
}

pub async fn tokens(app: &App, caller: &Caller) -> Result<Vec<TokenView>> {
    let user = caller.require_account()?;
    let db = &mut app.db().await?;
    let visible = projects::list(db, &caller.visible()).await?;
    Ok(credentials::tokens_of(db, user.id)
        .await?
        .into_iter()
        .map(|token| TokenView::new(token, &visible))
        .collect())
}

pub async fn create_token(app: &App, caller: &Caller, new: NewToken) -> Result<TokenView> {
    let user = caller.require_account()?;
    let name = validate::line("token's name", &new.name, 100).in_field("name")?;
    let all_scopes = <Action as strum::IntoEnumIterator>::iter();
    let scopes: Vec<_> = all_scopes
        .filter(|scope| new.scopes.contains(scope))
        .collect();
    if scopes.is_empty() {
        return Err(Error::invalid(
            "Choose at least one scope: submit, read, triage or manage.",
        ))
        .in_field("scope");
    }
    let db = &mut app.db().await?;
    let project = match new.project.filter(|name| !name.is_empty()) {
        Some(name) => Some(caller.project_named(db, &name, Action::Read).await?),
        None => None,
    };
    let secret = format!("{TOKEN_PREFIX}{}", new_secret());
    let project_id = project.as_ref().map(|project| project.id);
    let token = credentials::create_token(
        db,
        &hash_secret(&secret),
        user.id,
        &name,
        &scopes,
        project_id,
    )
    .await?;
    Ok(TokenView {
        token: Some(secret),
        ..TokenView::new(token, project.as_slice())
    })
}

pub async fn revoke_token(app: &App, caller: &Caller, id: &str) -> Result<()> {
    let user = caller.require_account()?;
    let was_there = credentials::revoke_token(&mut app.db().await?, user.id, id).await?;
    if was_there {
        Ok(())
    } else {
        Err(Error::NotFound("token"))
    }
}
