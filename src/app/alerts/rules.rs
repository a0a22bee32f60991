//! Adding and removing alert rules.

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;
use utoipa::ToSchema;

use super::scope;
use crate::app::{App, Caller, Error, InField, Result, validate};
use crate::model::alert::{AlertEvent, Channel, Rule};
use crate::model::{Action, Labels, ProjectId, UserId, new_public_id};
use crate::store::access::users;
use crate::store::alerts::{channels, rules};
use crate::store::{Db, projects};

const MOST_RULES: usize = 200;
const MOST_ENVIRONMENTS: usize = 20;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRule {
    /// A project's name. Without it, the rule is a default for all projects.
    pub project: Option<String>,
    pub channel_id: String,
    pub events: Vec<AlertEvent>,
    /// Empty for every environment.
    #[serde(default)]
    pub environments: Vec<String>,
    /// A user's name, to limit the rule to the clusters that are assigned to them.
    pub assignee: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = AlertRule)]
pub struct RuleView {
    pub id: String,
    pub channel_id: String,
    pub channel_name: String,
    pub events: Vec<AlertEvent>,
    /// Empty for every environment.
    pub environments: Vec<String>,
    /// Whether only the first environment counts, as for a project's webhook.
    pub is_once: bool,
    pub assignee: Option<String>,
    pub is_default: bool,
}

impl RuleView {
    pub(super) async fn new(db: &mut Db, rule: Rule, channel: &Channel) -> Result<Self> {
        Ok(Self {
            id: rule.public_id,
            channel_id: channel.public_id.clone(),
            channel_name: channel.name.clone(),
            events: rule.events,
            environments: rule.environments,
            is_once: rule.is_once,
            assignee: match rule.assignee_id {
                Some(id) => Some(users::by_id(db, id).await?.name),
                None => None,
            },
            is_default: rule.project_id.is_none(),
        })
    }
}

pub async fn add_rule(app: &App, caller: &Caller, new: NewRule) -> Result<RuleView> {
    let db = &mut app.db().await?;
    let project = scope::named(db, caller, new.project.as_deref()).await?;
    let events = Vec::from_iter(AlertEvent::iter().filter(|event| new.events.contains(event)));
    if events.is_empty() {
        return Err(Error::invalid("Choose at least one event.")).in_field("event");
    }
    let channel = (channels::usable_in(db, project).await?.into_iter())
        .find(|channel| channel.public_id == new.channel_id)
        .ok_or_else(|| Error::invalid("There is no such channel here."))
        .in_field("channel_id")?;
    if rules::with_defaults(db, project).await?.len() >= MOST_RULES {
        return Err(Error::invalid(format!(
            "There can be at most {MOST_RULES} rules."
        )));
    }
    let rule = Rule {
        public_id: new_public_id(),
        project_id: project,
        channel_id: channel.id,
        events,
        environments: environments(&new.environments).in_field("environments")?,
        is_once: false,
        assignee_id: match new
            .assignee
            .as_deref()
            .map(str::trim)
            .filter(|it| !it.is_empty())
        {
            Some(name) => Some(assignee(db, project, name).await.in_field("assignee")?),
            None => None,
        },
    };
    rules::insert(db, &rule).await?;
    RuleView::new(db, rule, &channel).await
}

fn environments(names: &[String]) -> Result<Vec<String>> {
    if names.len() > MOST_ENVIRONMENTS {
        return Err(Error::invalid(format!(
            "Give at most {MOST_ENVIRONMENTS} environments."
        )));
    }
    (names.iter())
        .map(|name| validate::line("environment", name, Labels::LONGEST_VALUE))
        .collect()
}

async fn assignee(db: &mut Db, project: Option<ProjectId>, name: &str) -> Result<UserId> {
    let mut user = users::by_name(db, name).await?;
    if let Some(project) = project {
        let members = projects::members(db, project).await?;
        user = user.filter(|user| user.is_admin || members.iter().any(|it| it.user_id == user.id));
    }
    let unknown = || Error::invalid(format!("Nobody called {name} can be assigned here."));
    Ok(user.ok_or_else(unknown)?.id)
}

pub async fn remove_rule(app: &App, caller: &Caller, id: &str) -> Result<()> {
    caller.require_scope(Action::Manage)?;
    let db = &mut app.db().await?;
    let project = rules::project_of(db, id)
        .await?
        .ok_or(Error::NotFound("rule"))?;
    scope::require(caller, project, "rule")?;
    Ok(rules::delete(db, id).await?)
}

/// Turns the rules for all projects on or off in one of them.
pub async fn use_defaults(app: &App, caller: &Caller, project: &str, is_on: bool) -> Result<()> {
    let db = &mut app.db().await?;
    let project = caller.project_named(db, project, Action::Manage).await?;
    Ok(rules::set_uses_defaults(db, project.id, is_on).await?)
}
