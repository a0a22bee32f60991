//! Turns an issue's texts into reports, and counts a trace once however often the issue quotes it.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use super::model::Text;
use crate::store::issue_texts::{self, IssueCrash, StoredText};
use crate::store::issues::{self, Facts};
use crate::store::{counts, crashes, groups, projects};
use crate::triage::announce::{self, Arrived, Audience};
use crate::triage::authenticate::hash_secret;
use crate::triage::filing::{self, Details, Filed, Filing};
use crate::triage::intake::{Room, Upload};
use crate::triage::{Error, Result, Triage, deleting, moving};

pub(super) fn hash(text: &Text) -> Option<Vec<u8>> {
    Some(hash_secret(&text.content).to_vec())
}

impl Triage {
    /// The report to make of a text, if it has a crash. `anchor` is a comment's.
    pub(super) async fn read_text(
        &self,
        project: i64,
        issue: &Facts,
        text: Text,
        anchor: Option<&str>,
        written_at: DateTime<Utc>,
    ) -> Result<Option<Filing>> {
        if text.is_own() || text.content.trim().is_empty() {
            return Ok(None);
        }
        let upload = Upload {
            bytes: text.content.into_bytes(),
            room: Room::default(),
        };
        let mut digest = match self.intake.digest(upload).await {
            Ok(digest) if digest.reading.crashes.is_empty() => return Ok(None),
            Ok(digest) => digest,
            // One text past a limit must not stop a whole import.
            Err(Error::Malformed(why) | Error::Invalid(why) | Error::TooLarge(why)) => {
                tracing::warn!(issue = issue.number, "a text was skipped: {why}");
                return Ok(None);
            }
            Err(other) => return Err(other),
        };
        digest.redactions.splice(0..0, text.redactions);
        let project = projects::by_id(&mut *self.db().await?, project).await?;
        let project = project.ok_or(Error::NotFound("project"))?;
        let details = Details {
            title: Some(issue.title.clone()).filter(|title| !title.is_empty()),
            source_url: issue.url.as_ref().map(|url| match anchor {
                Some(anchor) => format!("{url}#{anchor}"),
                None => url.clone(),
            }),
            occurred_at: Some(written_at),
            ..Details::default()
        };
        let bytes = digest.text.len();
        let make = || Filing {
            is_counted: false,
            ..Filing::new(project, details, digest)
        };
        Ok(Some(self.intake.work(bytes, make).await?))
    }
}

/// Puts `filing` in the place of the text's earlier report, `text.report_id`. Needs the lock.
pub(super) async fn replace(
    db: &mut PgConnection,
    project: i64,
    mut text: StoredText,
    filing: Option<&Filing>,
    audience: Audience,
) -> sqlx::Result<()> {
    // The new report goes in first, so that its clusters never empty and lose their triage.
    let filed = match filing {
        Some(filing) => filing::file(db, &[filing]).await?.pop().flatten(),
        None => None,
    };
    let heir = filed.as_ref().map(|filed| filed.report_id);
    let earlier = std::mem::replace(&mut text.report_id, heir);
    issue_texts::save(db, &text).await?;
    if let Some(earlier) = earlier {
        let lost = crashes::ids_of_reports(db, &[earlier]).await?;
        moving::delete_crashes(db, &lost).await?;
        issue_texts::hand_over(db, earlier, heir).await?;
    }
    if earlier.or(heir).is_some() {
        let crashes = recount(db, project, text.issue_id).await?;
        if let Some(filed) = filed {
            announce_own(db, &filed, &crashes, audience).await?;
        }
    }
    Ok(())
}

async fn announce_own(
    db: &mut PgConnection,
    filed: &Filed,
    crashes: &[IssueCrash],
    audience: Audience,
) -> sqlx::Result<()> {
    let own = crashes
        .iter()
        .filter(|crash| crash.report_id == filed.report_id);
    for (crash, placed) in own.zip(&filed.placed).filter(|(crash, _)| crash.counted) {
        if let Some(group) = crash.group_id
            && let Some(group) = &groups::by_id(db, group).await?
        {
            let arrived = Arrived {
                group,
                is_first_in_project: placed.is_first_in_project,
                release: crash.release.as_deref(),
                occurred_at: crash.occurred_at,
            };
            announce::arrival(db, &arrived, audience).await?;
        }
    }
    Ok(())
}

/// Counts those of an issue's crashes that quote no earlier text, and gives them all.
pub(in crate::triage) async fn recount(
    db: &mut PgConnection,
    project: i64,
    issue: i64,
) -> sqlx::Result<Vec<IssueCrash>> {
    let mut crashes = issue_texts::crashes(db, issue).await?;
    let (mut gained, mut lost, mut clusters) = (Vec::new(), Vec::new(), BTreeSet::new());
    for index in 0..crashes.len() {
        let counts = !(crashes[..index].iter()).any(|earlier| quotes(&crashes[index], earlier));
        let crash = &mut crashes[index];
        if crash.counted != counts {
            crash.counted = counts;
            if counts { &mut gained } else { &mut lost }.push(crash.id);
            clusters.extend(crash.cluster_id);
        }
    }
    if !lost.is_empty() {
        counts::remove(db, &lost).await?;
        issue_texts::set_counted(db, &lost, false).await?;
    }
    if !gained.is_empty() {
        issue_texts::set_counted(db, &gained, true).await?;
        counts::add(db, &gained).await?;
    }
    for cluster in clusters {
        counts::refresh(db, cluster, project).await?;
    }
    Ok(crashes)
}

/// The same bug from another release is news, not a quotation.
fn quotes(crash: &IssueCrash, earlier: &IssueCrash) -> bool {
    crash.report_id != earlier.report_id
        && crash.cluster_id.is_some()
        && crash.cluster_id == earlier.cluster_id
        && (crash.release.is_none() || crash.release == earlier.release)
}

/// Deletes all that was made from an issue. Needs the lock.
pub(super) async fn purge(db: &mut PgConnection, issue: i64) -> sqlx::Result<()> {
    let made = issue_texts::report_ids(db, issue).await?;
    deleting::delete_reports(db, &made).await?;
    issues::blank(db, issue).await
}
