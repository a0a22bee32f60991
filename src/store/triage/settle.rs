//! Works out again the status of each share whose crashes, groups or decisions have changed. No
//! transaction under the lock commits without it.

use super::events::{self, NewEvent};
use super::{decisions, sightings, states};
use crate::model::{
    Decided, EventKind, LoggedDecision, Outcome, Share, Sightings, State, Status, new_public_id,
    work_out,
};
use crate::store::source::queue;
use crate::store::{Db, Locked};

impl Locked {
    /// Commits and frees the lock. The connection comes back, for a caller that has more to do.
    pub async fn commit(mut self) -> sqlx::Result<Db> {
        settle(&mut self).await?;
        self.commit_as_is().await
    }
}

/// Works out and stores each status whose inputs have changed, and gives those that have regressed.
/// `commit` calls it; call it earlier to read such a status within the transaction.
pub async fn settle(db: &mut Locked) -> sqlx::Result<Vec<State>> {
    let mut regressed = Vec::new();
    while let Some(share) = db.unsettled.pop_first() {
        let (before, others) = states::with_others_fixes(db, share).await?;
        let Some(before) = before else {
            // The share is gone, and its fixes in dependencies with it. Other projects' crashes may
            // have needed a look only because of those.
            let doubtful = states::shares_needing_look(db, share.cluster_id).await?;
            db.unsettled.extend(doubtful);
            continue;
        };
        if !before.is_decided && !before.needs_look && others.is_empty() {
            continue;
        }
        let (logs, seen) = inputs(db, &[share]).await?;
        let outcome = work_out(share, &logs, &seen, &others);
        let after = &outcome.state;
        if *after == before {
            continue;
        }
        states::save(db, after).await?;
        if after.fixed_in != before.fixed_in && !after.fixed_in.is_empty() {
            queue::renew_share(db, share).await?;
        }
        if after.dependency_fixes != before.dependency_fixes {
            let all = states::shares_of(db, share.cluster_id).await?;
            db.unsettled
                .extend(all.into_iter().filter(|&other| other != share));
        }
        if (&after.came_back_in, after.needs_look) != (&before.came_back_in, before.needs_look) {
            explain(db, &outcome).await?;
        }
        if after.came_back_in.is_some() && before.status != Status::Regressed {
            regressed.push(outcome.state);
        }
    }
    Ok(regressed)
}

/// The logs and crashes of shares of one project, as if they were one share.
pub async fn inputs(
    db: &mut Db,
    shares: &[Share],
) -> sqlx::Result<(Vec<Vec<LoggedDecision>>, Sightings)> {
    let mut logs = Vec::new();
    for &share in shares {
        logs.extend(decisions::logs(db, share).await?);
    }
    let fixes = logs
        .iter()
        .flatten()
        .flat_map(|decision| match &decision.decided {
            Decided::Status { fixed_in, .. } => &fixed_in[..],
            _ => &[],
        });
    let fixes: Vec<_> = fixes.map(String::as_str).collect();
    let mut seen = Sightings::default();
    for &share in shares {
        let more = sightings::of_share(db, share, &fixes).await?;
        seen.all.extend(more.all);
        seen.first_seen.extend(more.first_seen);
    }
    Ok((logs, seen))
}

/// Replaces panicle's own "Came back" or "Seen again" entry in the history, or removes one that no
/// longer holds.
async fn explain(
    db: &mut Locked,
    Outcome {
        state,
        fixes,
        questioned,
    }: &Outcome,
) -> sqlx::Result<()> {
    events::delete_findings(db, state.share(), fixes).await?;
    let (kind, text) = match (&state.came_back_in, questioned) {
        (_, None) => return Ok(()),
        (Some(release), _) => (EventKind::Regression, format!("Came back in {release}.")),
        _ => (EventKind::Status, "Seen again, from a version that cannot be set against the fix or should have it. It needs a look.".into()),
    };
    let event = NewEvent {
        public_id: &new_public_id(),
        cluster_id: state.cluster_id,
        project_id: state.project_id,
        actor: "panicle",
        kind,
        text: &text,
        other_cluster_id: None,
        reversal: None,
        finding_about: *questioned,
    };
    events::record(db, &event).await
}
