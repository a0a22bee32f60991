//! A version that was read from prose stands only while the source agrees with it.

use super::new_report::NewCrash;
use crate::crash::{Crash, ReleaseOrigin};
use crate::formats::stated::{Program, add_stated_releases};
use crate::model::{IssueId, Project};
use crate::store::Locked;
use crate::store::ingest::crashes::{self, StoredCrash};
use crate::store::ingest::stacks::StackKey;
use crate::store::ingest::stated;
use crate::store::issues::issue_texts;

/// Takes the release from those crashes of a stack that have it from prose. Gives their issues, or
/// `None` if there is no such crash.
pub async fn withdraw_release(
    db: &mut Locked,
    project: &Project,
    stack: &StackKey,
) -> sqlx::Result<Option<Vec<IssueId>>> {
    let (ids, reports): (Vec<_>, Vec<_>) = stated::crashes_of(db, stack).await?.into_iter().unzip();
    let mut issues = Vec::new();
    for stored in crashes::of_reports(db, &reports).await? {
        if ids.contains(&stored.id) {
            let crash = doubted(project, stored.packed.unpack()?);
            stated::set_detail(db, stored.id, &crash.columns.packed).await?;
            crashes::set_versions(db, &[stored.id], &crash.columns).await?;
            issues.extend(issue_texts::issue_of_report(db, stored.report_id).await?);
        }
    }
    Ok((!ids.is_empty()).then_some(issues))
}

/// The crash without the release that its prose states.
pub fn doubted(project: &Project, mut crash: Crash) -> NewCrash {
    if let Some(hint) = &mut crash.release_hint {
        hint.origin = ReleaseOrigin::Doubted;
    }
    NewCrash::new(project, crash, None)
}

/// Gives releases to the crashes of a stored text that was read again. What its issue stated stays,
/// and so does a doubt.
pub fn state_again(
    project: &Project,
    text: &str,
    crashes: &mut [Crash],
    old: &[StoredCrash],
) -> sqlx::Result<()> {
    let program = Program::new(&project.name, &project.rules.release_patterns);
    add_stated_releases(crashes, text, program);
    for stored in old {
        let before = stored.packed.unpack()?;
        let Some(hint) = before.release_hint else {
            continue;
        };
        for crash in crashes.iter_mut() {
            let stands = match (hint.origin, &crash.release_hint) {
                (ReleaseOrigin::Issue, now) => now.is_none(),
                (ReleaseOrigin::Doubted, now) => {
                    crash.frames == before.frames
                        && now.as_ref().is_none_or(|now| now.version == hint.version)
                }
                _ => false,
            };
            if stands {
                crash.release_hint = Some(hint.clone());
            }
        }
    }
    Ok(())
}
