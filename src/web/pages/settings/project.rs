//! The list of projects, and one project's settings.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Form, Router};
use serde::Deserialize;

use super::outcome::Outcome;
use crate::app::access::entry_links::{LinkView, NewInvitation};
use crate::app::projects::members::MemberView;
use crate::app::projects::rules::RulesEffect;
use crate::app::projects::settings::{ProjectChange, ProjectView};
use crate::app::regroup::review::MoveKind;
use crate::app::{Caller, Error, Result, access, projects};
use crate::crash::ProjectRules;
use crate::model::Role;
use crate::web::pages::layout::Layout;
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
struct ProjectsPage<'a> {
    layout: Layout,
    outcome: &'a Outcome,
    projects: Vec<ProjectView>,
}

async fn list_page(app: &WebApp, caller: &Caller, outcome: Outcome) -> Result<Response> {
    outcome.render(&ProjectsPage {
        layout: Layout::new(caller),
        outcome: &outcome,
        projects: projects::projects(app, caller).await?,
    })
}

async fn list(State(app): State<WebApp>, caller: Caller) -> Result<Response> {
    list_page(&app, &caller, Outcome::Nothing).await
}

#[derive(Deserialize)]
struct NewProject {
    name: String,
}

async fn create(
    State(app): State<WebApp>,
    caller: Caller,
    Form(new): Form<NewProject>,
) -> Result<Response> {
    match projects::create_project(&app, &caller, &new.name).await {
        Ok(project) => Ok(Redirect::to(&format!("/projects/{}", project.id)).into_response()),
        Err(error) => list_page(&app, &caller, Outcome::of(Err(error))?).await,
    }
}

#[derive(Template)]
#[template(path = "settings/project.html")]
struct ProjectPage<'a> {
    layout: Layout,
    outcome: &'a Outcome,
    project: ProjectView,
    members: Vec<MemberView>,
    invitations: Vec<LinkView>,
    draft: Draft,
}

/// The rules as they were just typed, and what they did or would do.
#[derive(Default)]
struct Draft {
    /// As they were typed.
    patterns: Option<String>,
    rules: Option<ProjectRules>,
    effect: Option<RulesEffect>,
    is_preview: bool,
}

impl ProjectPage<'_> {
    fn rules(&self) -> &ProjectRules {
        self.draft.rules.as_ref().unwrap_or(&self.project.rules)
    }
}

async fn page(
    app: &WebApp,
    caller: &Caller,
    id: &str,
    outcome: Outcome,
    draft: Draft,
) -> Result<Response> {
    let members = projects::members(app, caller, id).await?;
    let project = projects::project(app, caller, id).await?;
    let mut invitations = access::invitations(app, caller).await?;
    invitations.retain(|link| link.project_id.as_deref() == Some(id));
    outcome.render(&ProjectPage {
        layout: Layout::new(caller),
        outcome: &outcome,
        project,
        members,
        invitations,
        draft,
    })
}

async fn show(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Response> {
    page(&app, &caller, &id, Outcome::Nothing, Draft::default()).await
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Act {
    Settings(SettingsForm),
    PreviewRules(RulesForm),
    SaveRules(RulesForm),
    SavePatterns { patterns: String },
    SetMember { name: String, role: Role },
    RemoveMember { name: String },
    Invite { role: Role },
    Withdraw { id: String },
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
    fn change(self) -> Result<ProjectChange> {
        let days = match self.retention_days.trim() {
            "" => 0,
            days => days
                .parse()
                .map_err(|_| Error::invalid("The retention is a number of days, or empty."))?,
        };
        Ok(ProjectChange {
            name: self.name,
            is_public: Some(self.is_public.is_some()),
            visitors_may_submit: Some(self.visitors_may_submit.is_some()),
            repository_url: Some(self.repository_url),
            retention_days: Some(days),
            redaction_patterns: None,
        })
    }
}

#[derive(Deserialize)]
struct RulesForm {
    own_modules: String,
    helper_frames: String,
    ignored_frames: String,
}

impl RulesForm {
    fn rules(&self) -> ProjectRules {
        let lines = |text: &str| text.lines().map(str::to_owned).collect();
        ProjectRules {
            own_modules: lines(&self.own_modules),
            helper_frames: lines(&self.helper_frames),
            ignored_frames: lines(&self.ignored_frames),
        }
    }
}

async fn act(
    State(app): State<WebApp>,
    caller: Caller,
    client: Client,
    Path(id): Path<String>,
    Form(act): Form<Act>,
) -> Result<Response> {
    const SAVED: Outcome = Outcome::Done("Saved.");
    let mut draft = Draft {
        is_preview: matches!(act, Act::PreviewRules(_)),
        ..Draft::default()
    };
    let outcome = match act {
        Act::Settings(form) => {
            async { projects::change_project(&app, &caller, &id, form.change()?).await }
                .await
                .map(|_| SAVED)
        }
        Act::PreviewRules(form) | Act::SaveRules(form) => {
            draft.rules = Some(form.rules());
            (projects::set_rules(&app, &caller, &id, form.rules(), draft.is_preview).await).map(
                |effect| {
                    draft.effect = Some(effect);
                    Outcome::Nothing
                },
            )
        }
        Act::SavePatterns { patterns } => {
            let change = ProjectChange {
                redaction_patterns: Some(patterns.lines().map(str::to_owned).collect()),
                ..ProjectChange::default()
            };
            draft.patterns = Some(patterns);
            projects::change_project(&app, &caller, &id, change)
                .await
                .map(|_| SAVED)
        }
        Act::SetMember { name, role } => {
            (projects::set_member(&app, &caller, &id, &name, Some(role)).await).map(|_| SAVED)
        }
        Act::RemoveMember { name } => {
            (projects::set_member(&app, &caller, &id, &name, None).await).map(|_| SAVED)
        }
        Act::Invite { role } => {
            let link = access::invite(
                &app,
                &caller,
                NewInvitation {
                    project_id: Some(id.clone()),
                    role: Some(role),
                },
            )
            .await;
            link.map(|link| Outcome::link("The invitation, for one person", &client, link))
        }
        Act::Withdraw { id } => (access::withdraw_invitation(&app, &caller, &id).await)
            .map(|()| Outcome::Done("The invitation is withdrawn.")),
        Act::Delete { name }
            if name.trim() == projects::project(&app, &caller, &id).await?.name =>
        {
            projects::delete_project(&app, &caller, &id).await?;
            return Ok(Redirect::to("/projects").into_response());
        }
        Act::Delete { .. } => Err(Error::invalid(
            "That is not the project's name, so nothing was deleted.",
        )),
    };
    page(&app, &caller, &id, Outcome::of(outcome)?, draft).await
}
