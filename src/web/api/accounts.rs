//! Accounts, tokens and invitations.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::access::accounts::{AccountChange, UserView};
use crate::app::access::entry_links::{LinkView, NewInvitation};
use crate::app::access::tokens::{NewToken, TokenView};
use crate::app::{Caller, Result, access};
use crate::web::state::WebApp;

type Created<T> = (StatusCode, Json<T>);

pub fn routes() -> OpenApiRouter<WebApp> {
    OpenApiRouter::new()
        .routes(routes!(get_account, change_account))
        .routes(routes!(list_tokens, create_token))
        .routes(routes!(revoke_token))
        .routes(routes!(list_users))
        .routes(routes!(change_user, delete_user))
        .routes(routes!(create_reset_link))
        .routes(routes!(list_invitations, create_invitation))
        .routes(routes!(withdraw_invitation))
}

#[derive(Serialize, ToSchema)]
struct Tokens {
    tokens: Vec<TokenView>,
}

#[derive(Serialize, ToSchema)]
struct Users {
    users: Vec<UserView>,
}

#[derive(Serialize, ToSchema)]
struct Invitations {
    invitations: Vec<LinkView>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct UserChange {
    is_admin: bool,
}

/// Read the caller's account
#[utoipa::path(get, path = "/api/v1/account", tag = "accounts", responses((status = 200, description = "The account", body = UserView)))]
async fn get_account(caller: Caller) -> Result<Json<UserView>> {
    Ok(Json(caller.require_account()?.into()))
}

/// Change the caller's name or password
#[utoipa::path(patch, path = "/api/v1/account", tag = "accounts",
    request_body = AccountChange,
    responses((status = 200, description = "Changed", body = UserView)))]
async fn change_account(
    State(app): State<WebApp>,
    caller: Caller,
    Json(change): Json<AccountChange>,
) -> Result<Json<UserView>> {
    Ok(Json(access::change_account(&app, &caller, change).await?.0))
}

/// List the caller's tokens
#[utoipa::path(get, path = "/api/v1/tokens", tag = "accounts", responses((status = 200, description = "Oldest first", body = Tokens)))]
async fn list_tokens(State(app): State<WebApp>, caller: Caller) -> Result<Json<Tokens>> {
    Ok(Json(Tokens {
        tokens: access::tokens(&app, &caller).await?,
    }))
}

/// Create a token
#[utoipa::path(post, path = "/api/v1/tokens", tag = "accounts",
    request_body = NewToken,
    responses((status = 201, description = "With its secret", body = TokenView)))]
async fn create_token(
    State(app): State<WebApp>,
    caller: Caller,
    Json(new): Json<NewToken>,
) -> Result<Created<TokenView>> {
    Ok((
        StatusCode::CREATED,
        Json(access::create_token(&app, &caller, new).await?),
    ))
}

/// Revoke a token
#[utoipa::path(delete, path = "/api/v1/tokens/{id}", tag = "accounts", params(("id" = String, Path)), responses((status = 204, description = "Revoked")))]
async fn revoke_token(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    access::revoke_token(&app, &caller, &id)
        .await
        .map(|()| StatusCode::NO_CONTENT)
}

/// List all accounts
#[utoipa::path(get, path = "/api/v1/users", tag = "accounts", responses((status = 200, description = "By name", body = Users)))]
async fn list_users(State(app): State<WebApp>, caller: Caller) -> Result<Json<Users>> {
    Ok(Json(Users {
        users: access::users(&app, &caller).await?,
    }))
}

/// Make or unmake an administrator
#[utoipa::path(patch, path = "/api/v1/users/{id}", tag = "accounts", params(("id" = String, Path)),
    request_body = UserChange,
    responses((status = 200, description = "Changed", body = UserView)))]
async fn change_user(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Json(change): Json<UserChange>,
) -> Result<Json<UserView>> {
    access::set_admin(&app, &caller, &id, change.is_admin)
        .await
        .map(Json)
}

/// Delete an account
#[utoipa::path(delete, path = "/api/v1/users/{id}", tag = "accounts", params(("id" = String, Path)), responses((status = 204, description = "Deleted")))]
async fn delete_user(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    access::delete_user(&app, &caller, &id)
        .await
        .map(|()| StatusCode::NO_CONTENT)
}

/// Make a link that sets a new password for an account
#[utoipa::path(post, path = "/api/v1/users/{id}/reset-link", tag = "accounts", params(("id" = String, Path)),
    responses((status = 201, description = "The link", body = LinkView)))]
async fn create_reset_link(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Created<LinkView>> {
    Ok((
        StatusCode::CREATED,
        Json(access::reset_link(&app, &caller, &id).await?),
    ))
}

/// List the open invitations to the caller's projects
#[utoipa::path(get, path = "/api/v1/invitations", tag = "accounts", responses((status = 200, description = "Oldest first", body = Invitations)))]
async fn list_invitations(State(app): State<WebApp>, caller: Caller) -> Result<Json<Invitations>> {
    Ok(Json(Invitations {
        invitations: access::invitations(&app, &caller).await?,
    }))
}

/// Make an invitation link for one person
#[utoipa::path(post, path = "/api/v1/invitations", tag = "accounts",
    request_body = NewInvitation,
    responses((status = 201, description = "The link", body = LinkView)))]
async fn create_invitation(
    State(app): State<WebApp>,
    caller: Caller,
    Json(new): Json<NewInvitation>,
) -> Result<Created<LinkView>> {
    Ok((
        StatusCode::CREATED,
        Json(access::invite(&app, &caller, new).await?),
    ))
}

/// Withdraw an invitation
#[utoipa::path(delete, path = "/api/v1/invitations/{id}", tag = "accounts", params(("id" = String, Path)), responses((status = 204, description = "Withdrawn")))]
async fn withdraw_invitation(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    access::withdraw_invitation(&app, &caller, &id)
        .await
        .map(|()| StatusCode::NO_CONTENT)
}
