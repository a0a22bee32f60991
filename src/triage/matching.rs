//! "Check": reads and matches a text, and stores nothing.

use chrono::Utc;
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::advice::{self, Occurrence};
use super::intake::Upload;
use super::neighbours::{self, profile_of};
use super::placing::{self, Incoming};
use super::report_view::{MatchedCrash, Verdict};
use super::{Action, Caller, Result, Triage, validate};
use crate::crash::{Crash, Frame, Note};
use crate::formats::redact::Removal;
use crate::store::projects::{self, Project};
use crate::store::{ProjectSet, groups};

#[derive(Serialize, ToSchema)]
pub struct Matches {
    pub crashes: Vec<MatchedCrash>,
    pub notes: Vec<Note>,
    /// The secrets that saving this text would replace.
    pub redactions: Vec<Removal>,
}

impl Triage {
    /// A project that the caller cannot see is taken as a new one of that name.
    pub async fn check(
        &self,
        caller: &Caller,
        project: Option<&str>,
        release: Option<&str>,
        upload: Upload,
    ) -> Result<Matches> {
        caller.require_scope(Action::Read)?;
        let name = validate::optional_line("project name", project, 200)?;
        let release = validate::optional_line("release", release, 100)?;
        let digest = self.intake.digest(upload).await?;
        let visible = caller.visible();
        let db = &mut *self.db().await?;
        let mut named = None;
        if let Some(name) = &name {
            let stored = projects::by_name(db, name)
                .await?
                .filter(|project| visible.contains(project.id));
            named = Some(stored.unwrap_or_else(|| Project::unsaved(name)));
        }
        let mut crashes = Vec::new();
        for crash in digest.reading.crashes {
            let project = match &named {
                Some(project) => project.clone(),
                None => likely_project(db, &crash, &visible)
                    .await?
                    .unwrap_or_else(|| Project::unsaved("")),
            };
            crashes.push(
                match_crash(
                    db,
                    &project,
                    Incoming::new(&project, crash, release.as_deref()),
                    &visible,
                )
                .await?,
            );
        }
        Ok(Matches {
            crashes,
            notes: digest.reading.notes,
            redactions: digest.redactions,
        })
    }
}

async fn match_crash(
    db: &mut PgConnection,
    project: &Project,
    crash: Incoming,
    visible: &ProjectSet,
) -> Result<MatchedCrash> {
    let profile = profile_of(project, &crash.seen);
    let stored = groups::with_fingerprints(db, &[(project.id, &crash.seen.fingerprint)]).await?;
    let own = crash.own_group(project.id, &stored).cloned();
    let mut found = neighbours::search(
        db,
        &profile,
        Some(project.id),
        visible,
        own.as_ref().map(|group| group.id),
    )
    .await?;
    let mut member = own.or_else(|| {
        crash
            .own_group(
                project.id,
                &placing::outdated_twins(&found, project.id, &crash.seen),
            )
            .cloned()
    });
    if member.is_none() && profile.is_placeable() {
        found.leave_out(&placing::clusters_of_other_sites(
            &found,
            project.id,
            &crash.seen,
        ));
        member = found
            .homes()
            .first()
            .and_then(|&home| found.members_of(home).next().cloned());
    }
    let related = found
        .related(db, member.as_ref().map(|group| group.cluster_id), visible)
        .await?;
    let mut advice = None;
    if let Some(group) = member.as_ref().filter(|group| group.has_fix) {
        let occurrence = Occurrence {
            seen: &crash.seen,
            release: crash.columns.release.as_deref(),
            at: Utc::now(),
        };
        let project = if project.name.is_empty() {
            sole_project(db, group.cluster_id, visible).await?
        } else {
            Some(project.id)
        };
        advice = advice::advise(db, group.cluster_id, project, &occurrence).await?;
    }
    let verdict = match &member {
        Some(_) => Verdict::Known,
        None if !profile.is_placeable() => Verdict::Insufficient,
        None if related.is_empty() => Verdict::New,
        None => Verdict::Similar,
    };
    Ok(MatchedCrash {
        crash: crash.seen,
        release: crash.columns.release,
        release_origin: crash
            .columns
            .release_origin
            .and_then(|origin| origin.parse().ok()),
        verdict,
        cluster_id: member.map(|group| group.cluster_public_id),
        related: Some(related),
        advice,
    })
}

/// With no project named, the one project that has this very crash. Names in `main` are anyone's,
/// so there the culprit's file and line must agree too.
async fn likely_project(
    db: &mut PgConnection,
    crash: &Crash,
    visible: &ProjectSet,
) -> Result<Option<Project>> {
    let names_its_code = crash.culprit.as_ref().is_some_and(|frame| {
        frame
            .package
            .as_deref()
            .is_some_and(|package| package != "main")
    });
    let site = |frame: &Frame| {
        Some((
            frame
                .file
                .as_deref()?
                .rsplit(['/', '\\'])
                .next()?
                .to_owned(),
            frame.line,
        ))
    };
    let own_site = crash.culprit.as_ref().map(site);
    for twin in groups::with_fingerprint_in(db, &crash.fingerprint, visible).await? {
        if names_its_code || twin.sample()?.culprit.as_ref().map(site) == own_site {
            return Ok(projects::by_id(db, twin.group.project_id).await?);
        }
    }
    Ok(None)
}

async fn sole_project(
    db: &mut PgConnection,
    cluster: i64,
    visible: &ProjectSet,
) -> Result<Option<i64>> {
    let states = crate::store::states::of_cluster(db, cluster, visible).await?;
    Ok((states.len() == 1).then(|| states[0].project_id))
}
