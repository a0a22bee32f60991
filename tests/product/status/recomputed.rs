//! Works out every status in the plainest way, from each single crash and decision.
//!
//! It knows only the releases that the random play uses: `v1.0.N`, and names that are no versions.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use sqlx::{FromRow, PgPool};

type Time = DateTime<Utc>;

#[derive(Debug, PartialEq, FromRow)]
pub struct State {
    cluster_id: i64,
    project_id: i64,
    pub status: String,
    fixed_in: Vec<String>,
    pub needs_look: bool,
    assignee_id: Option<i64>,
}

#[derive(FromRow)]
struct Crash {
    cluster_id: i64,
    project_id: i64,
    group_id: i64,
    release: Option<String>,
    module_version: Option<String>,
    occurred_at: Time,
}

/// The latest decision of one kind on one group.
#[derive(FromRow)]
struct Decision {
    id: i64,
    cluster_id: i64,
    project_id: i64,
    group_id: i64,
    at: Time,
    claimed_at: Option<Time>,
    status: Option<String>,
    versions: Vec<String>,
    assignee_id: Option<i64>,
    module: Option<String>,
}

/// Gives the stored states, once each has been found right.
pub async fn assert_states_are_right(pool: &PgPool, steps: &[String]) -> Vec<State> {
    let crashes = "SELECT cluster_id, project_id, group_id, release, module_version, occurred_at
        FROM crashes JOIN groups g ON g.id = group_id WHERE counted";
    let crashes: Vec<Crash> = sqlx::query_as(crashes).fetch_all(pool).await.unwrap();
    let decisions = "SELECT DISTINCT ON (group_id, kind, module) d.*, group_id, g.cluster_id
        FROM decisions d JOIN group_decisions ON decision_id = d.id JOIN groups g ON g.id = group_id
        ORDER BY group_id, kind, module, d.id DESC";
    let decisions: Vec<Decision> = sqlx::query_as(decisions).fetch_all(pool).await.unwrap();
    let stored = "SELECT * FROM cluster_projects ORDER BY cluster_id, project_id";
    let stored: Vec<State> = sqlx::query_as(stored).fetch_all(pool).await.unwrap();

    let shares: BTreeSet<_> = crashes
        .iter()
        .map(|it| (it.cluster_id, it.project_id))
        .collect();
    let fresh = shares
        .into_iter()
        .map(|share| recompute(share, &crashes, &decisions));
    assert_eq!(stored, fresh.collect::<Vec<_>>(), "after {steps:#?}");
    stored
}

fn recompute(share: (i64, i64), all: &[Crash], decisions: &[Decision]) -> State {
    let crashes: Vec<_> = all
        .iter()
        .filter(|it| (it.cluster_id, it.project_id) == share)
        .collect();
    let mut has_doubt = false;
    let mut outcomes = Vec::new();
    for group in crashes.iter().map(|it| it.group_id) {
        let decision = decisions
            .iter()
            .find(|it| it.group_id == group && it.status.is_some());
        let mut status = decision
            .and_then(|it| it.status.as_deref())
            .unwrap_or("open");
        if let Some(fix) = decision.filter(|_| status == "resolved") {
            for crash in crashes.iter().filter(|it| it.occurred_at > fix.at) {
                match should_have_fix(crash, fix, all) {
                    Some(true) => status = "regressed",
                    Some(false) => {}
                    None => has_doubt = true,
                }
            }
        }
        outcomes.push((status, decision));
    }
    let urgency = |status| {
        ["ignored", "resolved", "open", "regressed"]
            .iter()
            .position(|&it| it == status)
    };
    let (status, decision) = (outcomes.into_iter())
        .max_by_key(|&(status, decision)| (urgency(status), decision.map(|it| it.id)))
        .unwrap();

    let library_fixes = decisions
        .iter()
        .filter(|it| it.cluster_id == share.0 && it.module.is_some());
    let has_fixed_library = |fix: &Decision| {
        let since = decision.map_or(fix.at, |it| it.at.max(fix.at));
        let mut later = crashes.iter().filter(|it| it.occurred_at > since);
        later.any(|it| {
            fix.versions
                .first()
                .is_some_and(|fixed| it.module_version.as_ref() >= Some(fixed))
        })
    };
    let doubts_library = library_fixes.into_iter().any(has_fixed_library);
    let own = decisions
        .iter()
        .filter(|it| (it.cluster_id, it.project_id) == share);
    let assignment = own
        .filter(|it| it.assignee_id.is_some())
        .max_by_key(|it| it.id);
    State {
        cluster_id: share.0,
        project_id: share.1,
        status: status.to_owned(),
        fixed_in: decision.map(|it| it.versions.clone()).unwrap_or_default(),
        needs_look: match status {
            "resolved" => has_doubt || doubts_library,
            "open" => doubts_library,
            _ => false,
        },
        assignee_id: assignment.and_then(|it| it.assignee_id),
    }
}

/// None where nobody can tell.
fn should_have_fix(crash: &Crash, fix: &Decision, all: &[Crash]) -> Option<bool> {
    let (release, fixed_in) = (crash.release.as_ref()?, &fix.versions[0]);
    let is_version = |name: &str| name.starts_with("v1.0.");
    if is_version(release) && is_version(fixed_in) {
        return Some(release >= fixed_in);
    }
    let first_seen = |name| {
        let own = all.iter().filter(|it| it.project_id == crash.project_id);
        own.filter(|it| it.release.as_ref() == Some(name))
            .map(|it| it.occurred_at)
            .min()
    };
    if release == fixed_in
        || first_seen(release)? > first_seen(fixed_in).or(fix.claimed_at).unwrap_or(fix.at)
    {
        return Some(true);
    }
    (!is_version(fixed_in)).then_some(false)
}
