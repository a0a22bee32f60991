//! Who may do what. This is the one place that decides it: use cases ask a [`Caller`], and give
//! the store [`Caller::visible`] to filter by.

use std::net::IpAddr;

use crate::app::{Error, Result};
use crate::model::{Action, Cluster, Project, ProjectId, ProjectSet, TokenId, User};
use crate::store::Db;
use crate::store::projects::{self, Reach};
use crate::store::triage::clusters;

#[derive(Clone)]
pub(super) enum Identity {
    Visitor(IpAddr),
    /// `PANICLE_ADMIN_TOKEN`, the command line, or panicle's own work.
    Operator(String),
    User(User),
}

/// What an API token narrows its user's rights to.
#[derive(Clone)]
pub(super) struct TokenGrant {
    pub id: TokenId,
    pub scopes: Vec<Action>,
    pub project: Option<ProjectId>,
}

#[derive(Clone)]
pub struct Caller {
    pub(super) identity: Identity,
    pub(super) token: Option<TokenGrant>,
    pub(super) reach: Vec<Reach>,
}

impl Caller {
    /// A caller with every right, shown in history as `name`.
    pub fn operator(name: &str) -> Self {
        Self {
            identity: Identity::Operator(name.to_owned()),
            token: None,
            reach: Vec::new(),
        }
    }

    pub fn name(&self) -> &str {
        match &self.identity {
            Identity::Visitor(_) => "visitor",
            Identity::Operator(name) => name,
            Identity::User(user) => &user.name,
        }
    }

    pub fn user(&self) -> Option<&User> {
        match &self.identity {
            Identity::User(user) => Some(user),
            _ => None,
        }
    }

    pub fn is_visitor(&self) -> bool {
        matches!(self.identity, Identity::Visitor(_))
    }

    pub fn may(&self, action: Action, project: ProjectId) -> bool {
        let reach = self.reach.iter().find(|reach| reach.project_id == project);
        self.allows(action, project, reach)
    }

    /// The projects in which the caller may do `action`.
    pub fn projects_for(&self, action: Action) -> ProjectSet {
        if self.has_every_role() && self.scopes_allow(action) && self.only_project().is_none() {
            return ProjectSet::ALL;
        }
        let reached = self
            .reach
            .iter()
            .filter(|reach| self.allows(action, reach.project_id, Some(reach)));
        let own = self
            .only_project()
            .filter(|&project| self.may(action, project));
        ProjectSet::of(reached.map(|reach| reach.project_id).chain(own))
    }

    /// The projects that answers to this caller are made from.
    pub fn visible(&self) -> ProjectSet {
        self.projects_for(Action::Read)
    }

    /// The projects whose source the caller may read: as a member, or because the code is public.
    pub fn source_visible(&self) -> ProjectSet {
        let visible = self.visible();
        if self.has_every_role() {
            return visible;
        }
        let open = (self.reach.iter()).filter(|reach| reach.role.is_some() || reach.is_code_public);
        ProjectSet::of(
            open.map(|it| it.project_id)
                .filter(|&id| visible.contains(id)),
        )
    }

    pub fn may_read_source(&self, project: ProjectId) -> bool {
        self.source_visible().contains(project)
    }

    /// Whether the caller runs the whole instance: accounts, new projects, tracker addresses.
    pub fn is_admin(&self) -> bool {
        self.has_every_role() && self.is_unrestricted()
    }

    pub fn may_create_project_by_submitting(&self) -> bool {
        self.has_every_role() && self.scopes_allow(Action::Submit) && self.only_project().is_none()
    }

    /// Requires the right to read every project, as the metrics do: they count all requests.
    pub fn require_sight_of_all(&self) -> Result<()> {
        self.require_scope(Action::Read)?;
        let sees_all = self.has_every_role() && self.only_project().is_none();
        self.check(sees_all, "Only an administrator may see this.")
    }

    pub fn require_admin(&self) -> Result<()> {
        self.check(
            self.is_admin(),
            "Only an administrator may do this, with no token or one that has the scope `manage`.",
        )
    }

    /// The user whose own account the caller may change.
    pub fn require_account(&self) -> Result<&User> {
        self.check(
            self.is_unrestricted(),
            "This needs a token with the scope `manage` and no project limit.",
        )?;
        self.user()
            .ok_or_else(|| self.refusal("This needs an account; the administrator token has none."))
    }

    pub fn require_scope(&self, action: Action) -> Result<()> {
        self.check(
            self.scopes_allow(action),
            &format!("This token lacks the scope `{action}`."),
        )
    }

    /// Refuses as if the project did not exist, unless the caller may see it.
    pub fn require(&self, action: Action, project: ProjectId) -> Result<()> {
        self.require_scope(action)?;
        if self.may(action, project) {
            Ok(())
        } else if self.may(Action::Read, project) {
            Err(self.refusal(&format!(
                "This needs the role {} in the project.",
                action.least_role()
            )))
        } else {
            Err(Error::NotFound("project"))
        }
    }

    /// The project with this id, if the caller may do `action` in it.
    pub async fn project(&self, db: &mut Db, id: &str, action: Action) -> Result<Project> {
        self.require_scope(action)?;
        self.admit(projects::by_public_id(db, id).await?, action)
    }

    pub async fn project_named(&self, db: &mut Db, name: &str, action: Action) -> Result<Project> {
        self.require_scope(action)?;
        self.admit(projects::by_name(db, name).await?, action)
    }

    /// The cluster that this id leads the caller to, following merges.
    pub async fn cluster(&self, db: &mut Db, id: &str) -> Result<Cluster> {
        self.require_scope(Action::Read)?;
        clusters::resolve(db, id, &self.visible())
            .await?
            .ok_or(Error::NotFound("cluster"))
    }

    /// A 401 for a visitor, who can still sign in, and else a 403.
    pub fn refusal(&self, why: &str) -> Error {
        if self.is_visitor() {
            Error::Unauthenticated("Sign in, or send a token, to do this.".into())
        } else {
            Error::Forbidden(why.to_owned())
        }
    }

    fn admit(&self, project: Option<Project>, action: Action) -> Result<Project> {
        let project = project.ok_or(Error::NotFound("project"))?;
        self.require(action, project.id)?;
        Ok(project)
    }

    fn check(&self, allowed: bool, why_not: &str) -> Result<()> {
        if allowed {
            Ok(())
        } else {
            Err(self.refusal(why_not))
        }
    }

    fn allows(&self, action: Action, project: ProjectId, reach: Option<&Reach>) -> bool {
        let open_to_all = reach.is_some_and(|reach| {
            reach.is_public
                && (action == Action::Read
                    || (action == Action::Submit && reach.visitors_may_submit))
        });
        let role = reach.and_then(|reach| reach.role);
        let by_role = self.has_every_role() || role >= Some(action.least_role());
        self.scopes_allow(action)
            && self.only_project().is_none_or(|only| only == project)
            && (open_to_all || by_role)
    }

    pub(super) fn has_every_role(&self) -> bool {
        match &self.identity {
            Identity::Visitor(_) => false,
            Identity::Operator(_) => true,
            Identity::User(user) => user.is_admin,
        }
    }

    fn scopes_allow(&self, action: Action) -> bool {
        (self.token.as_ref()).is_none_or(|token| {
            token
                .scopes
                .iter()
                .any(|scope| scope.as_scope_allows(action))
        })
    }

    /// The project that the caller's token is limited to.
    pub(in crate::app) fn only_project(&self) -> Option<ProjectId> {
        self.token.as_ref()?.project
    }

    fn is_unrestricted(&self) -> bool {
        self.scopes_allow(Action::Manage) && self.only_project().is_none()
    }
}
