//! The Alerts page: the channels and rules of one project, or those for all.

use askama::Template;
use axum::extract::{Query, State};
use axum::response::Response;
use axum::routing::get;
use axum::{Form, Router};
use serde::Deserialize;
use strum::IntoEnumIterator;

use crate::app::alerts::channels::{self, ChannelView, NewChannel};
use crate::app::alerts::rules::{self, NewRule, RuleView};
use crate::app::alerts::view::{self, Alerts};
use crate::app::{Caller, Error, Result, browse};
use crate::model::Action;
use crate::model::alert::{AlertEvent, ChannelKind};
use crate::web::forms::{Fields, Outcome};
use crate::web::pages::layout::Layout;
use crate::web::pages::respond::{link, render};
use crate::web::pages::words::TimeWords;
use crate::web::state::WebApp;

pub fn router() -> Router<WebApp> {
    Router::new().route("/alerts", get(show).post(act))
}

#[derive(Deserialize)]
struct Scope {
    /// Empty for all projects.
    #[serde(default)]
    project: String,
}

#[derive(Template)]
#[template(path = "settings/alerts.html")]
struct AlertsPage {
    layout: Layout,
    project: String,
    projects: Vec<String>,
    /// `None` for someone who owns no project.
    alerts: Option<Alerts>,
}

impl AlertsPage {
    fn address(&self) -> String {
        address_for(&self.project)
    }

    fn is_own(&self, channel: &ChannelView) -> bool {
        channel.is_for_all_projects == self.project.is_empty()
    }

    fn events(&self) -> impl Iterator<Item = (AlertEvent, bool)> {
        AlertEvent::iter().map(|event| (event, event != AlertEvent::Assigned))
    }

    fn titles(&self, rule: &RuleView) -> String {
        Vec::from_iter(rule.events.iter().map(|event| event.title())).join(", ")
    }
}

fn has_defaults(alerts: &Alerts) -> bool {
    alerts.rules.iter().any(|rule| rule.is_default)
}

fn address_for(project: &str) -> String {
    link("/alerts", &[("project", project)])
}

async fn show(
    State(app): State<WebApp>,
    caller: Caller,
    Query(Scope { mut project }): Query<Scope>,
) -> Result<Response> {
    caller.require_scope(Action::Manage)?;
    let projects = browse::project_names(&app, &caller, Action::Manage).await?;
    if project.is_empty() && !caller.is_admin() {
        project = projects.first().cloned().unwrap_or_default();
    }
    let alerts = match project.is_empty() && !caller.is_admin() && !caller.is_visitor() {
        true => None,
        false => Some(view::alerts(&app, &caller, Some(&project)).await?),
    };
    render(&AlertsPage {
        layout: Layout::new(&caller),
        project,
        projects,
        alerts,
    })
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Act {
    AddChannel {
        name: String,
        kind: ChannelKind,
        address: String,
    },
    TestChannel {
        id: String,
    },
    RemoveChannel {
        id: String,
    },
    AddRule {
        channel_id: String,
        environments: String,
        assignee: String,
    },
    RemoveRule {
        id: String,
    },
    UseDefaults,
    DropDefaults,
}

async fn act(
    State(app): State<WebApp>,
    caller: Caller,
    Query(Scope { project }): Query<Scope>,
    fields: Fields,
    Form(act): Form<Act>,
) -> Result<Outcome> {
    let page = address_for(&project);
    let text = match act {
        Act::AddChannel {
            name,
            kind,
            address,
        } => {
            let new = NewChannel {
                project: Some(project),
                name,
                kind,
                address,
                secret: None,
            };
            if let Some(secret) = channels::add_channel(&app, &caller, new).await?.secret {
                let text = "Added. It gets alerts once a rule names it. This is the secret that signs each request.";
                return Ok(Outcome::done(&page, text).with_secret(secret));
            }
            "Added. It gets alerts once a rule names it."
        }
        Act::TestChannel { id } => match channels::test_channel(&app, &caller, &id).await?.error {
            Some(error) => return Err(Error::invalid(format!("The test failed. {error}"))),
            None => "The test message was sent.",
        },
        Act::RemoveChannel { id } => {
            channels::remove_channel(&app, &caller, &id).await?;
            "The channel and its rules are removed."
        }
        Act::AddRule {
            channel_id,
            environments,
            assignee,
        } => {
            let environments = environments.split(',').filter(|it| !it.trim().is_empty());
            let new = NewRule {
                project: Some(project),
                channel_id,
                events: fields
                    .all("event")
                    .iter()
                    .flat_map(|it| it.parse())
                    .collect(),
                environments: environments.map(str::to_owned).collect(),
                assignee: Some(assignee),
            };
            rules::add_rule(&app, &caller, new).await?;
            "The rule is added."
        }
        Act::RemoveRule { id } => {
            rules::remove_rule(&app, &caller, &id).await?;
            "The rule is removed."
        }
        Act::UseDefaults | Act::DropDefaults => {
            rules::use_defaults(&app, &caller, &project, matches!(act, Act::UseDefaults)).await?;
            "Saved."
        }
    };
    Ok(Outcome::done(&page, text))
}
