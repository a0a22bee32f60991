//! The list of projects, and one project's settings.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Extension, Form, Router};
use serde::Deserialize;

use super::welcome::{INVITATION_MADE, address_of};
use crate::app::access::entry_links::{LinkView, NewInvitation};
use crate::app::projects::members::{MemberChange, MemberView};
use crate::app::projects::rules::{RulesEdit, RulesEffect};
use crate::app::projects::settings::{ProjectChange, ProjectView};
use crate::app::regroup::review::MoveKind;
use crate::app::services::drops::{DropView, drops};
use crate::app::services::dsns::{self, DsnView};
use crate::app::{Caller, Error, InField, Result, access, issues, projects};
use crate::model::{Role, SourceState};
use crate::web::forms::{Draft, Fields, Outcome, Reason};
use crate::web::pages::layout::Layout;
use crate::web::pages::respond::{link, render};
use crate::web::pages::words::{CountWords, TextWords, TimeWords};
use crate::web::site::Client;
use crate::web::state::WebApp;

const ROLES: [Role; 3] = [Role::Viewer, Role::Triager, Role::Owner];

pub fn router() -> Router<WebApp> {
    Router::new()
        .route("/projects", get(list).post(create))
        .route("/projects/{id}", get(show).post(act))
}

#[derive(Template)]
#[template(path = "settings/projects.html")]
struct ProjectsPage {
    layout: Layout,
    projects: Vec<ProjectView>,
    /// For an administrator, the shipped logs that reached no project.
    drops: Vec<DropView>,
}

async fn list(State(app): State<WebApp>, caller: Caller) -> Result<Response> {
    let mut refused = Vec::new();
    if caller.is_admin() {
        refused = drops(&app, &caller, None).await?;
        refused.retain(|it| it.project.is_none());
    }
    render(&ProjectsPage {
        drops: refused,
        layout: Layout::new(&caller),
        projects: projects::projects(&app, &caller).await?,
    })
}

#[derive(Deserialize)]
struct NewProject {
    name: String,
}

async fn create(
    State(app): State<WebApp>,
    caller: Caller,
    Form(new): Form<NewProject>,
) -> Result<Redirect> {
    let project = projects::create_project(&app, &caller, &new.name).await;
    Ok(Redirect::to(&link(
        "/connect",
        &[("project", project.in_field("name")?.name)],
    )))
}

#[derive(Template)]
#[template(path = "settings/project.html")]
struct ProjectPage {
    layout: Layout,
    project: ProjectView,
    members: Vec<MemberView>,
    invitations: Vec<LinkView>,
    dsns: Vec<DsnView>,
    drops: Vec<DropView>,
    /// The repositories of its connected trackers.
    offered: Vec<String>,
    /// What the rules that were just sent did, or would do.
    effect: Option<RulesEffect>,
    is_preview: bool,
}

impl ProjectPage {
    async fn new(app: &WebApp, caller: &Caller, id: &str) -> Result<Self> {
        let members = projects::members(app, caller, id).await?;
        let mut invitations = access::invitations(app, caller).await?;
        invitations.retain(|link| link.project_id.as_deref() == Some(id));
        let project = projects::project(app, caller, id).await?;
        let trackers = issues::tracker_views(app, caller, Some(&project.name)).await?;
        Ok(Self {
            layout: Layout::new(caller),
            project,
            offered: trackers.into_iter().filter_map(|it| it.git_url).collect(),
            members,
            invitations,
            dsns: dsns::dsns(app, caller, id).await?,
            drops: drops(app, caller, Some(id)).await?,
            effect: None,
            is_preview: false,
        })
    }

    fn retention_days(&self) -> String {
        (self.project.retention_days).map_or_else(String::new, |days| days.to_string())
    }
}

async fn show(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Response> {
    render(&ProjectPage::new(&app, &caller, &id).await?)
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Act {
    Settings(SettingsForm),
    Source(SourceForm),
    PreviewRules,
    SaveRules,
    SavePatterns,
    SetMember { name: String, role: Role },
    AddMember { name: String, role: Role },
    ChangeRole { name: String, role: Role },
    RemoveMember { name: String },
    Invite { role: Role },
    Withdraw { id: String },
    CreateDsn,
    RevokeDsn { id: String },
    Delete { name: String },
}

#[derive(Deserialize)]
struct SettingsForm {
    name: Option<String>,
    is_public: Option<String>,
    visitors_may_submit: Option<String>,
    repository_url: String,
    retention_days: String,
}

impl SettingsForm {
    fn change(self, fields: &Fields) -> Result<ProjectChange> {
        let days = match self.retention_days.trim() {
            "" => 0,
            days => (days.parse())
                .map_err(|_| Error::invalid("The retention is a number of days, or empty."))
                .in_field("retention_days")?,
        };
        Ok(ProjectChange {
            name: self.name.filter(|_| fields.is_edited("name")),
            is_public: fields.if_edited("is_public", self.is_public.is_some()),
            visitors_may_submit: fields
                .if_edited("visitors_may_submit", self.visitors_may_submit.is_some()),
            repository_url: fields.if_edited("repository_url", self.repository_url),
            retention_days: fields.if_edited("retention_days", days),
            ..ProjectChange::default()
        })
    }
}

#[derive(Deserialize)]
struct SourceForm {
    git_url: Option<String>,
    git_token: Option<String>,
    is_code_public: Option<String>,
}

impl SourceForm {
    fn change(self, fields: &Fields) -> ProjectChange {
        ProjectChange {
            git_url: self.git_url.filter(|_| fields.is_edited("git_url")),
            git_token: self.git_token.filter(|token| !token.is_empty()),
            is_code_public: fields.if_edited("is_code_public", self.is_code_public.is_some()),
            ..ProjectChange::default()
        }
    }
}

async fn act(
    State(app): State<WebApp>,
    caller: Caller,
    client: Client,
    Path(id): Path<String>,
    fields: Fields,
    Form(act): Form<Act>,
) -> Result<Response> {
    let project = projects::project(&app, &caller, &id).await?;
    let page = format!("/projects/{}", project.id);
    let saved = Outcome::done(&page, "Saved.");
    let change_member = |name: String, change| {
        let (app, caller, id) = (&app, &caller, &id);
        async move {
            projects::change_member(app, caller, id, &name, change)
                .await
                .map(drop)
        }
    };
    match act {
        Act::Settings(form) => {
            projects::change_project(&app, &caller, &id, form.change(&fields)?).await?;
        }
        Act::Source(form) => {
            projects::change_project(&app, &caller, &id, form.change(&fields)).await?;
        }
        Act::PreviewRules => return set_rules(&app, &caller, &project, fields, true).await,
        Act::SaveRules => {
            let shown = set_rules(&app, &caller, &project, fields, false).await?;
            return Ok((Extension(saved), shown).into_response());
        }
        Act::SavePatterns => {
            let change = ProjectChange {
                redaction_patterns: Some(fields.list_edit("patterns")),
                ..ProjectChange::default()
            };
            projects::change_project(&app, &caller, &id, change).await?;
        }
        Act::SetMember { name, role } => change_member(name, MemberChange::Set(role)).await?,
        Act::AddMember { name, role } => change_member(name, MemberChange::Add(role)).await?,
        Act::ChangeRole { .. } if !fields.is_edited("role") => {}
        Act::ChangeRole { name, role } => change_member(name, MemberChange::Change(role)).await?,
        Act::RemoveMember { name } => change_member(name, MemberChange::Remove).await?,
        Act::Invite { role } => {
            let new = NewInvitation {
                project_id: Some(project.id),
                role: Some(role),
            };
            let link = address_of(&client, access::invite(&app, &caller, new).await?);
            return Ok(Outcome::done(&page, INVITATION_MADE)
                .with_secret(link)
                .into_response());
        }
        Act::Withdraw { id } => {
            access::withdraw_invitation(&app, &caller, &id).await?;
            return Ok(Outcome::done(&page, "The invitation is withdrawn.").into_response());
        }
        Act::CreateDsn => {
            let made = dsns::create_dsn(&app, &caller, &id, &client.origin).await?;
            let outcome = Outcome::done(
                &page,
                "Give this DSN to your program, for example as SENTRY_DSN.",
            );
            return Ok(outcome
                .with_secret(made.dsn.unwrap_or_default())
                .into_response());
        }
        Act::RevokeDsn { id } => {
            dsns::revoke_dsn(&app, &caller, &project.id, &id).await?;
            return Ok(Outcome::done(&page, "The DSN is revoked.").into_response());
        }
        Act::Delete { name } if name.trim() == project.name => {
            projects::delete_project(&app, &caller, &id).await?;
            return Ok(Redirect::to("/projects").into_response());
        }
        Act::Delete { .. } => {
            let why = "That is not the project's name, so nothing was deleted.";
            return Err(Error::invalid(why)).in_field("name");
        }
    }
    Ok(saved.into_response())
}

async fn set_rules(
    app: &WebApp,
    caller: &Caller,
    project: &ProjectView,
    fields: Fields,
    is_preview: bool,
) -> Result<Response> {
    let edit = RulesEdit {
        own_modules: fields.list_edit("own_modules"),
        helper_frames: fields.list_edit("helper_frames"),
        ignored_frames: fields.list_edit("ignored_frames"),
        release_patterns: fields.list_edit("release_patterns"),
    };
    let effect = projects::set_rules(app, caller, &project.id, edit, is_preview).await?;
    let mut page = ProjectPage::new(app, caller, &project.id).await?;
    (page.effect, page.is_preview) = (Some(effect), is_preview);
    if is_preview {
        page.layout = page
            .layout
            .with_draft(Draft::new(fields, Reason::Previewed));
    }
    render(&page)
}
