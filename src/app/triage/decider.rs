//! Logs a decision about one project's part of a cluster, and writes it into the history.

use chrono::{DateTime, SubsecRound, Utc};

use crate::model::alert::IgnoreUntil;
use crate::model::{Decided, DecisionId, EventKind, IssueId, Share, State, Status, new_public_id};
use crate::store::Locked;
use crate::store::triage::decisions::{self, NewDecision};
use crate::store::triage::events::{self, NewEvent};
use crate::store::triage::ignores;
use crate::store::triage::settle::settle;

/// Who decides, and as of when. Only crashes later than that can tell against a fix.
pub struct Decider<'a> {
    pub name: &'a str,
    pub at: DateTime<Utc>,
    /// Set where an issue's closing or reopening decides.
    pub issue: Option<IssueId>,
}

impl<'a> Decider<'a> {
    pub fn now(name: &'a str) -> Self {
        Self {
            name,
            at: Utc::now(),
            issue: None,
        }
    }

    /// Does nothing where the share stands so already. Resolving again, to clear a doubt, keeps the
    /// fix unless another is named.
    pub async fn set_status(
        &self,
        db: &mut Locked,
        state: &State,
        status: Status,
        mut fixed_in: Vec<String>,
        mut is_in_next_release: bool,
    ) -> sqlx::Result<()> {
        if (status, state.status) == (Status::Resolved, Status::Resolved)
            && fixed_in.is_empty()
            && !is_in_next_release
        {
            (fixed_in, is_in_next_release) =
                (state.fixed_in.clone(), state.is_fixed_in_next_release);
        }
        let is_same = (
            state.status,
            &state.fixed_in,
            state.is_fixed_in_next_release,
        ) == (status, &fixed_in, is_in_next_release);
        let claimed_at = state
            .fix()
            .map(|fix| fix.at)
            .filter(|_| is_same && status == Status::Resolved);
        // After a merge, an open cluster can still hold the other side's fix.
        if is_same
            && !state.needs_look
            && (status == Status::Resolved || state.resolved_at.is_none())
        {
            return Ok(());
        }
        let text = match status {
            Status::Resolved if is_in_next_release => {
                "Resolved: fixed in the next release.".to_owned()
            }
            Status::Resolved if fixed_in.is_empty() => "Resolved.".to_owned(),
            Status::Resolved => format!("Resolved: fixed in {}.", fixed_in.join(", ")),
            Status::Open if state.status == Status::Open => "Looked at, and still open.".to_owned(),
            Status::Open => "Reopened.".to_owned(),
            Status::Ignored => "Ignored.".to_owned(),
            Status::Regressed => "Marked as regressed.".to_owned(),
        };
        self.decide(
            db,
            state.share(),
            &Decided::Status {
                status,
                fixed_in,
                is_in_next_release,
                claimed_at,
            },
            &text,
        )
        .await
    }

    pub async fn decide(
        &self,
        db: &mut Locked,
        share: Share,
        decided: &Decided,
        text: &str,
    ) -> sqlx::Result<()> {
        self.log(db, share, decided, text).await.map(drop)
    }

    /// Ignores the share for good, or until something happens.
    pub async fn ignore(
        &self,
        db: &mut Locked,
        state: &State,
        until: IgnoreUntil,
    ) -> sqlx::Result<()> {
        let share = state.share();
        let text = match until.to_string().as_str() {
            "" if ignores::of_share(db, share).await?.is_none() => {
                return self
                    .set_status(db, state, Status::Ignored, Vec::new(), false)
                    .await;
            }
            "" => "Ignored.".to_owned(),
            end => format!("Ignored until {end}."),
        };
        let decision = self
            .log(db, share, &Decided::plainly(Status::Ignored), &text)
            .await?;
        ignores::set(db, decision, share, until).await
    }

    async fn log(
        &self,
        db: &mut Locked,
        share: Share,
        decided: &Decided,
        text: &str,
    ) -> sqlx::Result<DecisionId> {
        let kind = match decided {
            Decided::Status { .. } => EventKind::Status,
            Decided::Assignment(_) => EventKind::Assignment,
            Decided::DependencyFix { .. } => EventKind::DependencyFix,
        };
        self.record(db, share, kind, text).await?;
        // PostgreSQL keeps microseconds.
        let new = NewDecision {
            decided,
            at: self.at.trunc_subsecs(6),
            issue: self.issue,
        };
        let id = decisions::append(db, share, &new).await?;
        settle(db).await?;
        Ok(id)
    }

    pub(super) async fn record(
        &self,
        db: &mut Locked,
        share: Share,
        kind: EventKind,
        text: &str,
    ) -> sqlx::Result<()> {
        let event = NewEvent {
            public_id: &new_public_id(),
            cluster_id: share.cluster_id,
            project_id: share.project_id,
            actor: self.name,
            kind,
            text,
            other_cluster_id: None,
            reversal: None,
            finding_about: None,
        };
        events::record(db, &event).await
    }
}
