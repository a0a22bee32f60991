//! Projects and their settings.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::edits::{ListEdit, lock_unless_changed};
use super::rules::queue_change;
use crate::app::issues::texts::withdraw_confidential;
use crate::app::jobs::waiting::wait_for_job;
use crate::app::source::settings::{self as source, SourceStatus};
use crate::app::{App, Caller, Error, InField, Result, validate};
use crate::crash::ProjectRules;
use crate::formats::redact::Patterns;
use crate::model::{Action, GroupId, Project};
use crate::store::source::queue;
use crate::store::{Db, Locked, project_names, projects};

#[derive(Serialize, ToSchema)]
#[schema(as = Project)]
pub struct ProjectView {
    pub id: String,
    pub name: String,
    pub is_public: bool,
    /// Only counts in a public project.
    pub visitors_may_submit: bool,
    /// Whether all who may read its reports may read its source.
    pub is_code_public: bool,
    pub repository_url: Option<String>,
    /// Null unless the caller may read its source.
    pub source: Option<SourceStatus>,
    pub retention_days: Option<i32>,
    pub rules: ProjectRules,
    /// Null unless the caller may change them, since a pattern can spell out what it hides.
    pub redaction_patterns: Option<Vec<String>>,
    /// What the caller may do in it.
    pub rights: Vec<Action>,
}

impl ProjectView {
    async fn new(db: &mut Db, caller: &Caller, project: Project) -> Result<Self> {
        Ok(Self {
            source: source::status(db, caller, project.id).await?,
            is_code_public: project.is_code_public,
            rights: <Action as strum::IntoEnumIterator>::iter()
                .filter(|&action| caller.may(action, project.id))
                .collect(),
            id: project.public_id,
            name: project.name,
            is_public: project.is_public,
            visitors_may_submit: project.visitors_may_submit,
            repository_url: project.repository_url,
            retention_days: project.retention_days,
            rules: project.rules.0,
            redaction_patterns: caller
                .may(Action::Manage, project.id)
                .then_some(project.redaction_patterns),
        })
    }

    pub fn may_triage(&self) -> bool {
        self.rights.contains(&Action::Triage)
    }

    pub fn may_manage(&self) -> bool {
        self.rights.contains(&Action::Manage)
    }
}

/// A part that is left out stays as it is.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ProjectChange {
    /// The old name goes on leading to the project.
    pub name: Option<String>,
    pub is_public: Option<bool>,
    pub visitors_may_submit: Option<bool>,
    /// Empty for none.
    pub repository_url: Option<String>,
    /// The repository to read crashes against; empty for none. An owner may give that of a connected
    /// tracker, and an administrator any address, or a path on the server.
    pub git_url: Option<String>,
    /// A token for an HTTP `git_url`. It is kept until the address changes, and never shown.
    pub git_token: Option<String>,
    pub is_code_public: Option<bool>,
    /// 0 for the server's setting.
    pub retention_days: Option<u16>,
    /// Regular expressions for what to remove from reports, beside the built-in rules.
    #[schema(value_type = Option<Vec<String>>)]
    pub redaction_patterns: Option<ListEdit>,
}

pub async fn projects(app: &App, caller: &Caller) -> Result<Vec<ProjectView>> {
    caller.require_scope(Action::Read)?;
    let (db, mut views) = (&mut app.db().await?, Vec::new());
    for project in projects::list(db, &caller.visible()).await? {
        views.push(ProjectView::new(db, caller, project).await?);
    }
    Ok(views)
}

pub async fn project(app: &App, caller: &Caller, id: &str) -> Result<ProjectView> {
    let db = &mut app.db().await?;
    let project = caller.project(db, id, Action::Read).await?;
    ProjectView::new(db, caller, project).await
}

/// It starts private.
pub async fn create_project(app: &App, caller: &Caller, name: &str) -> Result<ProjectView> {
    caller.require_admin()?;
    let db = &mut app.db().await?;
    let created = projects::create(db, &validate::project_name(name)?).await?;
    let created = created.ok_or_else(|| Error::conflict("That name is taken."))?;
    ProjectView::new(db, caller, created).await
}

pub async fn change_project(
    app: &App,
    caller: &Caller,
    id: &str,
    change: ProjectChange,
) -> Result<ProjectView> {
    // Its name and its privacy bear on its crashes, so the change takes the lock.
    let (mut db, before, patterns) = loop {
        let before = caller
            .project(&mut app.db().await?, id, Action::Manage)
            .await?;
        let patterns = (change.redaction_patterns.as_ref())
            .map(|edit| valid_patterns(edit.apply(&before.redaction_patterns)))
            .transpose()
            .in_field("patterns")?;
        if let Some(db) = lock_unless_changed(app, &before).await? {
            break (db, before, patterns);
        }
    };
    let mut project = before.clone();
    if let Some(name) = change.name.filter(|name| name.trim() != project.name) {
        project.name = rename(&mut db, caller, &before, &name)
            .await
            .in_field("name")?;
    }
    if let Some(url) = change.repository_url {
        project.repository_url = validate::optional_web_address("repository URL", Some(&url))
            .in_field("repository_url")?;
    }
    if let Some(days) = change.retention_days {
        project.retention_days = (days > 0).then_some(days.into());
    }
    if let Some(patterns) = patterns {
        project.redaction_patterns = patterns;
    }
    project.is_public = change.is_public.unwrap_or(project.is_public);
    project.visitors_may_submit = change
        .visitors_may_submit
        .unwrap_or(project.visitors_may_submit);
    project.is_code_public = change.is_code_public.unwrap_or(project.is_code_public);
    if change.git_url.is_some() || change.git_token.is_some() {
        let (address, token) = (change.git_url.as_deref(), change.git_token.as_deref());
        source::change(app, &mut db, caller, &mut project, address, token).await?;
    }
    if project.redaction_patterns != before.redaction_patterns {
        queue::renew_all(&mut db, project.id).await?;
    }
    projects::save_settings(&mut db, &project).await?;
    if project.is_public {
        withdraw_confidential(&mut db, project.id).await?;
    }
    // A project's name hints at which code is its own. Renaming moves no group.
    let mut job = None;
    if project.name != before.name {
        job = Some(queue_change(&mut db, &before, GroupId::default(), false).await?);
    }
    db.commit().await?;
    if let Some(job) = job {
        wait_for_job(app, &job).await?;
    }
    app.has_work.notify_one();
    ProjectView::new(&mut app.db().await?, caller, project).await
}

/// Gives the name as it is stored. Only an administrator may take over another project's former
/// name, since reports that still use it would come here.
async fn rename(db: &mut Locked, caller: &Caller, project: &Project, name: &str) -> Result<String> {
    let name = validate::project_name(name)?;
    let similar = project_names::matches(db, &name).await?;
    let mut others = similar.iter().filter(|it| it.project_id != project.id);
    if others.any(|other| !other.is_former || !caller.is_admin()) {
        return Err(Error::conflict("That name is taken."));
    }
    project_names::rename(db, project, &name).await?;
    Ok(name)
}

fn valid_patterns(mut patterns: Vec<String>) -> Result<Vec<String>> {
    patterns.retain(|pattern| !pattern.trim().is_empty());
    match Patterns::new(&patterns) {
        Ok(_) => Ok(patterns),
        Err(error) => Err(Error::invalid(format!(
            "The patterns cannot be used: {error}."
        ))),
    }
}
