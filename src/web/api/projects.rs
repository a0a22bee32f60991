//! Projects, their rules and their members.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::projects::members::{MemberChange, MemberView};
use crate::app::projects::rules::RulesEffect;
use crate::app::projects::settings::{ProjectChange, ProjectView};
use crate::app::{Caller, Result, projects};
use crate::crash::ProjectRules;
use crate::model::Role;
use crate::web::state::WebApp;

pub fn routes() -> OpenApiRouter<WebApp> {
    OpenApiRouter::new()
        .routes(routes!(list_projects, create_project))
        .routes(routes!(get_project, change_project, delete_project))
        .routes(routes!(set_rules))
        .routes(routes!(preview_rules))
        .routes(routes!(list_members, set_member))
}

#[derive(Serialize, ToSchema)]
struct Projects {
    projects: Vec<ProjectView>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewProject {
    name: String,
}

#[derive(Serialize, ToSchema)]
struct Members {
    members: Vec<MemberView>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Membership {
    /// An account's name.
    name: String,
    /// Null removes the member.
    role: Option<Role>,
}

/// List the projects that the caller may see
#[utoipa::path(get, path = "/api/v1/projects", tag = "projects", responses((status = 200, description = "By name", body = Projects)))]
async fn list_projects(State(app): State<WebApp>, caller: Caller) -> Result<Json<Projects>> {
    Ok(Json(Projects {
        projects: projects::projects(&app, &caller).await?,
    }))
}

/// Create a private project
#[utoipa::path(post, path = "/api/v1/projects", tag = "projects",
    request_body = NewProject,
    responses((status = 201, description = "Created", body = ProjectView)))]
async fn create_project(
    State(app): State<WebApp>,
    caller: Caller,
    Json(new): Json<NewProject>,
) -> Result<(StatusCode, Json<ProjectView>)> {
    Ok((
        StatusCode::CREATED,
        Json(projects::create_project(&app, &caller, &new.name).await?),
    ))
}

/// Read a project
#[utoipa::path(get, path = "/api/v1/projects/{id}", tag = "projects", params(("id" = String, Path)),
    responses((status = 200, description = "The project", body = ProjectView)))]
async fn get_project(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<ProjectView>> {
    projects::project(&app, &caller, &id).await.map(Json)
}

/// Rename a project or change its settings
#[utoipa::path(patch, path = "/api/v1/projects/{id}", tag = "projects", params(("id" = String, Path)),
    request_body = ProjectChange,
    responses((status = 200, description = "Changed", body = ProjectView)))]
async fn change_project(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Json(change): Json<ProjectChange>,
) -> Result<Json<ProjectView>> {
    projects::change_project(&app, &caller, &id, change)
        .await
        .map(Json)
}

/// Delete a project and all its reports for good
#[utoipa::path(delete, path = "/api/v1/projects/{id}", tag = "projects", params(("id" = String, Path)),
    responses((status = 204, description = "Deleted")))]
async fn delete_project(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    projects::delete_project(&app, &caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Replace a project's grouping rules, and regroup what they affect
#[utoipa::path(put, path = "/api/v1/projects/{id}/rules", tag = "projects", params(("id" = String, Path)),
    request_body = ProjectRules,
    responses((status = 200, description = "What changed", body = RulesEffect)))]
async fn set_rules(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Json(rules): Json<ProjectRules>,
) -> Result<Json<RulesEffect>> {
    projects::set_rules(&app, &caller, &id, rules.into(), false)
        .await
        .map(Json)
}

/// Show what new grouping rules would change
#[utoipa::path(post, path = "/api/v1/projects/{id}/rules/preview", tag = "projects", params(("id" = String, Path)),
    request_body = ProjectRules,
    responses((status = 200, description = "What would change", body = RulesEffect)))]
async fn preview_rules(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Json(rules): Json<ProjectRules>,
) -> Result<Json<RulesEffect>> {
    projects::set_rules(&app, &caller, &id, rules.into(), true)
        .await
        .map(Json)
}

/// List a project's members
#[utoipa::path(get, path = "/api/v1/projects/{id}/members", tag = "projects", params(("id" = String, Path)),
    responses((status = 200, description = "By name", body = Members)))]
async fn list_members(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<Members>> {
    Ok(Json(Members {
        members: projects::members(&app, &caller, &id).await?,
    }))
}

/// Add, change or remove a member
#[utoipa::path(post, path = "/api/v1/projects/{id}/members", tag = "projects", params(("id" = String, Path)),
    request_body = Membership,
    responses((status = 200, description = "The members now", body = Members)))]
async fn set_member(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Json(member): Json<Membership>,
) -> Result<Json<Members>> {
    let change = member.role.map_or(MemberChange::Remove, MemberChange::Set);
    Ok(Json(Members {
        members: projects::change_member(&app, &caller, &id, &member.name, change).await?,
    }))
}
