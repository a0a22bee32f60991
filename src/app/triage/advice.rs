//! What a recorded fix means for one crash.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::crash::Crash;
use crate::go::release::{self, Standing};
use crate::model::{ClusterId, Fix, ProjectId, Revisions, State, Status};
use crate::store::Db;
use crate::store::triage::{sightings, states};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AdviceKind {
    /// A later release has the fix.
    Upgrade,
    /// A later version of a dependency has the fix.
    UpgradeDependency,
    /// It came from a release that should have the fix.
    Regression,
    /// Its release cannot be set against the fix.
    NeedsLook,
    /// It came before the fix.
    Resolved,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Advice {
    pub kind: AdviceKind,
    pub text: String,
    /// The version to move to.
    pub version: Option<String>,
    pub module: Option<String>,
}

impl Advice {
    /// What a token that may only submit is told: enough to fail a build on a regression.
    pub fn for_submitter(self) -> Option<Self> {
        (self.kind == AdviceKind::Regression).then(|| Self {
            kind: self.kind,
            text: "A regression. This crash is from a release that should have its fix.".to_owned(),
            version: None,
            module: None,
        })
    }
}

pub struct Occurrence<'a> {
    pub seen: &'a Crash,
    pub release: Option<&'a str>,
    pub revisions: Option<&'a Revisions>,
    pub at: DateTime<Utc>,
}

/// The project's own fix comes before a dependency's, unless it leaves the question open.
pub async fn advise(
    db: &mut Db,
    cluster: ClusterId,
    project: Option<ProjectId>,
    crash: &Occurrence<'_>,
) -> sqlx::Result<Option<Advice>> {
    let mut own = None;
    if let Some(project) = project
        && let Some(state) = states::get(db, cluster, project).await?
        && let Some(fix) = state.fix()
    {
        own = own_advice(&state, &standing(db, &state, &fix, crash).await?, crash);
    }
    if own
        .as_ref()
        .is_some_and(|advice| matches!(advice.kind, AdviceKind::Upgrade | AdviceKind::Regression))
    {
        return Ok(own);
    }
    let fixes = states::dependency_fixes(db, cluster).await?;
    Ok(fixes
        .iter()
        .find_map(|(module, versions)| dependency_advice(module, versions, crash.seen))
        .or(own))
}

/// Whether a crash of a cluster that has regressed is itself from a release that should have the fix.
pub async fn is_regression(
    db: &mut Db,
    state: &State,
    release: Option<&str>,
    at: DateTime<Utc>,
) -> sqlx::Result<bool> {
    let Some(fix) = state
        .fix()
        .filter(|fix| state.status == Status::Regressed && at > fix.at)
    else {
        return Ok(false);
    };
    let crash = Occurrence {
        seen: &Crash::default(),
        release,
        revisions: None,
        at,
    };
    Ok(standing(db, state, &fix, &crash).await? == Standing::Regression)
}

async fn standing(
    db: &mut Db,
    state: &State,
    fix: &Fix<'_>,
    crash: &Occurrence<'_>,
) -> sqlx::Result<Standing> {
    if let Some(standing) = fix.standing_by_order(crash.release, crash.revisions) {
        return Ok(standing);
    }
    let Some(release) = crash.release else {
        return Ok(Standing::Unknown);
    };
    let releases: Vec<_> = fix
        .releases
        .iter()
        .map(String::as_str)
        .chain([release])
        .collect();
    let seen = sightings::of_share(db, state.share(), &releases).await?;
    Ok(fix.standing(crash.release, None, crash.at, &seen))
}

fn own_advice(state: &State, standing: &Standing, crash: &Occurrence<'_>) -> Option<Advice> {
    let advice = |kind, text, version| {
        Some(Advice {
            kind,
            text,
            version,
            module: None,
        })
    };
    let fixed = if state.is_fixed_in_next_release {
        "Fixed in the next release".to_owned()
    } else if state.fixed_in.is_empty() {
        "Marked as fixed".to_owned()
    } else {
        format!("Fixed in {}", state.fixed_in.join(", "))
    };
    let came_after = state
        .resolved_at
        .is_some_and(|resolved_at| crash.at > resolved_at);
    let release = crash
        .release
        .unwrap_or("code that has the fix, by its lines");
    match standing {
        Standing::Fixed { upgrade_to } if state.status == Status::Resolved => advice(
            AdviceKind::Upgrade,
            format!("Fixed in {upgrade_to}, upgrade."),
            (!state.is_fixed_in_next_release).then(|| upgrade_to.clone()),
        ),
        Standing::Regression if came_after => advice(
            AdviceKind::Regression,
            format!("A regression. {fixed}, but this crash is from {release}."),
            None,
        ),
        _ if state.status == Status::Regressed => None,
        _ if !came_after => advice(AdviceKind::Resolved, format!("{fixed}."), None),
        _ if crash.release.is_none() => advice(
            AdviceKind::NeedsLook,
            format!("{fixed}, but this crash's release is not known. It needs a look."),
            None,
        ),
        _ => advice(
            AdviceKind::NeedsLook,
            format!("{fixed}, but it is not clear whether {release} has the fix. It needs a look."),
            None,
        ),
    }
}

fn dependency_advice(module: &String, fixed_in: &[String], crash: &Crash) -> Option<Advice> {
    let frame = crash
        .frames
        .iter()
        .find(|frame| frame.module.as_ref() == Some(module))?;
    let versions = fixed_in.join(", ");
    let (kind, text, version) = match release::standing(frame.module_version.as_deref(), fixed_in) {
        Standing::Fixed { upgrade_to } => (
            AdviceKind::UpgradeDependency,
            format!("Fixed in {module} {upgrade_to}, upgrade that dependency."),
            Some(upgrade_to),
        ),
        Standing::Unknown => (
            AdviceKind::UpgradeDependency,
            format!("Fixed in {module} {versions}. Upgrade that dependency if yours is older."),
            fixed_in.last().cloned(),
        ),
        Standing::Regression => (
            AdviceKind::NeedsLook,
            format!(
                "Recorded as fixed in {module} {versions}, which this crash's version should include. It needs a look."
            ),
            None,
        ),
    };
    Some(Advice {
        kind,
        text,
        version,
        module: Some(module.clone()),
    })
}
