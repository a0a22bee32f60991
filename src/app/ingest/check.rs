//! "Check": reads and matches a text, and stores nothing.

use chrono::Utc;
use serde::Serialize;
use tokio::time::Instant;
use utoipa::ToSchema;

use super::intake::Upload;
use super::new_report::NewCrash;
use super::search::Search;
use super::stated::doubted;
use super::twins::{Twin, Twins};
use crate::app::browse::related::related;
use crate::app::browse::report_view::{MatchedCrash, Verdict};
use crate::app::source::view::{self as source, PATIENCE, SourceView};
use crate::app::triage::advice::{self, Occurrence};
use crate::app::{App, Caller, InField, Result, validate};
use crate::crash::ReleaseOrigin;
use crate::crash::{Crash, Frame, Note};
use crate::formats::redact::Removal;
use crate::grouping::{self, Placement, Subject};
use crate::model::{Action, ClusterId, Group, Project, ProjectId, ProjectSet};
use crate::store::ingest::groups;
use crate::store::triage::states;
use crate::store::{Db, projects};

#[derive(Serialize, ToSchema)]
pub struct Matches {
    pub crashes: Vec<MatchedCrash>,
    pub notes: Vec<Note>,
    /// The secrets that saving this text would replace.
    pub redactions: Vec<Removal>,
}

/// A project that the caller cannot see is taken as a new one of that name.
pub async fn check(
    app: &App,
    caller: &Caller,
    project: Option<&str>,
    release: Option<&str>,
    upload: Upload,
) -> Result<Matches> {
    caller.require_scope(Action::Read)?;
    let name = validate::optional_line("project name", project, 200).in_field("project")?;
    let release = validate::optional_line("release", release, 100).in_field("release")?;
    let visible = caller.visible();
    let mut named = None;
    if let Some(name) = &name {
        let stored = projects::by_name(&mut app.db().await?, name)
            .await?
            .filter(|project| visible.contains(project.id));
        named = Some(stored.unwrap_or_else(|| Project::unsaved(name)));
    }
    let read = app
        .intake
        .read(upload, named.as_ref().unwrap_or(&Project::default()))
        .await?;
    let deadline = Instant::now() + PATIENCE;
    let (mut crashes, mut search) = (Vec::new(), Search::within(&visible));
    for crash in read.reading.crashes {
        let project = match &named {
            Some(project) => project.clone(),
            None => likely_project(&mut app.db().await?, &crash, &visible)
                .await?
                .unwrap_or_else(|| Project::unsaved("")),
        };
        let mut crash = NewCrash::new(&project, crash, release.as_deref());
        let mut source = source_of(app, caller, &project, &crash, deadline).await?;
        let origin = crash.columns.release_origin;
        if origin.is_some_and(ReleaseOrigin::is_from_prose) && source.reading.doubts_release() {
            crash = doubted(&project, crash.seen);
            source = source_of(app, caller, &project, &crash, deadline).await?;
        }
        crash.line.statement.clone_from(&source.lineage);
        let db = &mut app.db().await?;
        crashes.push(match_crash(db, &mut search, &project, crash, source).await?);
    }
    Ok(Matches {
        crashes,
        notes: read.reading.notes,
        redactions: read.redactions,
    })
}

/// What was stored for the same stack, or else what can be read by the deadline.
async fn source_of(
    app: &App,
    caller: &Caller,
    project: &Project,
    crash: &NewCrash,
    deadline: Instant,
) -> Result<SourceView> {
    let mut db = app.db().await?;
    let twins =
        groups::with_fingerprints(&mut db, &[(project.id, &crash.seen.fingerprint)]).await?;
    let mut fixed_in = Vec::new();
    if let Some(group) = crash.own_group(&twins) {
        let key = crash.columns.packed.key(group.id, crash.release());
        let stored = source::stored(&mut db, caller, project.id, &key).await?;
        if let Some(stored) = stored.filter(|it| !it.is_code_pending) {
            return Ok(stored);
        }
        let state = states::get(&mut db, group.cluster_id, project.id).await?;
        fixed_in = state.unwrap_or_default().fixed_in;
    }
    drop(db);
    source::read_now(
        app,
        caller,
        project,
        (&crash.seen, crash.release()),
        fixed_in,
        deadline,
    )
    .await
}

async fn match_crash(
    db: &mut Db,
    search: &mut Search<'_>,
    project: &Project,
    crash: NewCrash,
    source: SourceView,
) -> Result<MatchedCrash> {
    let mut twins = Twins::default();
    twins.load(db, &[(project.id, &crash)]).await?;
    let own_of = |twins: &Twins| match twins.find(project, &crash) {
        Twin::Own(group) => Some(group),
        Twin::Other(..) | Twin::None => None,
    };
    let own = own_of(&twins);
    let own_id = own.as_ref().map(|group| group.id);
    let neighbours = (search.neighbours(db, project, crash.profile(project), own_id)).await?;
    // Submitting the crash would store these under its fingerprint.
    let outdated = neighbours.outdated_twins();
    if own.is_none() && !outdated.is_empty() {
        for group in groups::by_ids(db, &outdated).await? {
            let fingerprint = crash.seen.fingerprint.clone();
            twins.add(&Group {
                fingerprint,
                ..group
            });
        }
        twins.load(db, &[(project.id, &crash)]).await?;
    }
    // People's decisions only keep clusters from merging, which a check never does.
    let placement = grouping::place(Subject::Crash, &neighbours, &[]);
    let member = match (own.or_else(|| own_of(&twins)), &placement) {
        (Some(group), _) => Some(group),
        (None, &Placement::Cluster { home, .. }) => {
            groups::oldest_of_cluster(db, home, search.scope(), 1)
                .await?
                .pop()
        }
        (None, Placement::NewCluster | Placement::Nowhere) => None,
    };
    let related = related(
        db,
        search,
        &neighbours,
        member.as_ref().map(|group| group.cluster_id),
    )
    .await?;

    let mut advice = None;
    if let Some(group) = member.as_ref().filter(|group| group.has_fix) {
        let occurrence = Occurrence {
            seen: &crash.seen,
            release: crash.release(),
            revisions: source.revisions.as_ref(),
            at: Utc::now(),
        };
        let project = if project.name.is_empty() {
            sole_project(db, group.cluster_id, search.scope()).await?
        } else {
            Some(project.id)
        };
        advice = advice::advise(db, group.cluster_id, project, &occurrence).await?;
    }
    let verdict = match &member {
        Some(_) => Verdict::Known,
        None if placement == Placement::Nowhere => Verdict::Insufficient,
        None if related.is_empty() => Verdict::New,
        None => Verdict::Similar,
    };
    let (release, release_origin) =
        source.release_or_inferred(crash.columns.location.release, crash.columns.release_origin);
    Ok(MatchedCrash {
        crash: crash.seen,
        release,
        release_origin,
        source,
        verdict,
        cluster_id: member.map(|group| group.cluster_public_id),
        related: Some(related),
        advice,
    })
}

/// With no project named, the one project that has this very crash. Names in `main` are anyone's,
/// so there the culprit's file and line must agree too.
async fn likely_project(
    db: &mut Db,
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
        if names_its_code
            || groups::sample(db, twin.id)
                .await?
                .culprit
                .as_ref()
                .map(site)
                == own_site
        {
            return Ok(projects::by_id(db, twin.project_id).await?);
        }
    }
    Ok(None)
}

async fn sole_project(
    db: &mut Db,
    cluster: ClusterId,
    visible: &ProjectSet,
) -> Result<Option<ProjectId>> {
    let states = states::of_cluster(db, cluster, visible).await?;
    Ok((states.len() == 1).then(|| states[0].project_id))
}
