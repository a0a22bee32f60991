//! Whether a release should have a project's fix.
//!
//! Versions are ordered as Go orders them, and commits by ancestry where there is a repository.
//! Other names, such as dates, are ordered by when the project first saw a crash from each.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::DecisionId;
use crate::go::release::{self, Standing};

/// A share's crashes from one release, with one version of the culprit's module.
#[derive(Debug, Clone, Default)]
pub struct Sighting {
    pub release: Option<String>,
    /// Set where the culprit is in a dependency.
    pub module: Option<String>,
    pub module_version: Option<String>,
    pub first: DateTime<Utc>,
    pub last: DateTime<Utc>,
    pub revisions: Option<Revisions>,
}

impl Sighting {
    /// Its release or, where the source places it, words for that.
    pub fn name(&self) -> Option<String> {
        let inferred = |revisions: &Revisions| match revisions.tags.first() {
            Some(tag) => format!("about {tag}"),
            None => "an untagged commit".to_owned(),
        };
        (self.release.clone()).or(self.revisions.as_ref().map(inferred))
    }
}

/// What a repository says of the revisions that a crash can be from. Stored as JSON.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Revisions {
    /// The tags that fit a crash that came with no release.
    pub tags: Vec<String>,
    /// For a fix that the repository knows: whether all of the revisions have it, or none has.
    pub has_fix: BTreeMap<String, bool>,
}

/// All that a status needs to know of a share's crashes.
#[derive(Debug, Default)]
pub struct Sightings {
    pub all: Vec<Sighting>,
    /// When the project first saw any crash from a release. It has those of `all` and of the fixes.
    pub first_seen: HashMap<String, DateTime<Utc>>,
}

/// A decision to resolve.
pub struct Fix<'a> {
    /// When the fix was claimed. Resolving again, to clear a doubt, does not move this.
    pub at: DateTime<Utc>,
    pub releases: &'a [String],
    pub is_in_next_release: bool,
}

impl Fix<'_> {
    /// The answer where both sides are versions, which takes no other crash into account.
    fn standing_by_version(&self, crashed: &str) -> Option<Standing> {
        let is_same_program = |fix: &&String| match (program_of(fix), program_of(crashed)) {
            (Some(one), Some(other)) => one == other,
            _ => true,
        };
        let fixes: Vec<_> = self.releases.iter().filter(is_same_program).collect();
        let versions: Vec<_> = fixes.iter().map(|fix| version_in(fix).to_owned()).collect();
        match release::standing(Some(version_in(crashed)), &versions) {
            Standing::Unknown => None,
            Standing::Regression => Some(Standing::Regression),
            Standing::Fixed { upgrade_to } => {
                let named = fixes.into_iter().find(|fix| version_in(fix) == upgrade_to);
                Some(Standing::Fixed {
                    upgrade_to: named?.clone(),
                })
            }
        }
    }

    /// The answer where versions or a repository give one. A crash with no release has one only if
    /// all the revisions that fit it are on one side of the fix.
    pub fn standing_by_order(
        &self,
        crashed: Option<&str>,
        revisions: Option<&Revisions>,
    ) -> Option<Standing> {
        if let Some(standing) = crashed.and_then(|it| self.standing_by_version(it)) {
            return Some(standing);
        }
        let revisions = revisions?;
        let by_tag = revisions
            .tags
            .iter()
            .map(|tag| self.standing_by_version(tag));
        if let Some(mut standings) = by_tag.collect::<Option<Vec<_>>>()
            && let Some(latest) = standings.pop()
        {
            let is_regression = |standing: &Standing| *standing == Standing::Regression;
            let agrees = |standing| is_regression(standing) == is_regression(&latest);
            return standings.iter().all(agrees).then_some(latest);
        }
        let has = || self.releases.iter().map(|fix| revisions.has_fix.get(fix));
        if has().any(|has| has == Some(&true)) {
            return Some(Standing::Regression);
        }
        let upgrade_to = self.releases.last()?.clone();
        (has().all(|has| has == Some(&false))).then_some(Standing::Fixed { upgrade_to })
    }

    /// Whether the release `crashed` should have the fix. `moment` is when the crash came, and stands
    /// for the release's first sight if `seen` lacks that.
    pub fn standing(
        &self,
        crashed: Option<&str>,
        revisions: Option<&Revisions>,
        moment: DateTime<Utc>,
        seen: &Sightings,
    ) -> Standing {
        if let Some(standing) = self.standing_by_order(crashed, revisions) {
            return standing;
        }
        let Some(crashed) = crashed else {
            return Standing::Unknown;
        };
        let first_seen = seen.first_seen.get(crashed).copied().unwrap_or(moment);
        let Some(last_fix) = self.releases.last() else {
            return self.standing_with_no_release(crashed, first_seen, seen);
        };
        let fix_first_seen = self
            .releases
            .iter()
            .filter_map(|fix| seen.first_seen.get(fix))
            .min();
        if self.releases.iter().any(|fix| fix == crashed)
            || first_seen > *fix_first_seen.unwrap_or(&self.at)
        {
            Standing::Regression
        } else if is_version(last_fix) {
            // Among versions, an old name such as `main` may stand for ever newer code.
            Standing::Unknown
        } else {
            Standing::Fixed {
                upgrade_to: last_fix.clone(),
            }
        }
    }

    fn standing_with_no_release(
        &self,
        crashed: &str,
        first_seen: DateTime<Utc>,
        seen: &Sightings,
    ) -> Standing {
        let before = seen
            .all
            .iter()
            .filter(|it| it.first <= self.at)
            .filter_map(|it| it.release.as_deref());
        let orders: Vec<_> = before
            .map(|other| release::compare(version_in(crashed), version_in(other)))
            .collect();
        let is_later = if self.is_in_next_release {
            first_seen > self.at && orders.iter().flatten().all(|order| order.is_gt())
        } else if is_version(crashed) {
            !orders.is_empty() && orders.iter().all(|order| *order == Some(Ordering::Greater))
        } else {
            first_seen > self.at
        };
        match (is_later, self.is_in_next_release) {
            (true, _) => Standing::Regression,
            (false, true) => Standing::Fixed {
                upgrade_to: "the next release".into(),
            },
            (false, false) => Standing::Unknown,
        }
    }
}

/// The `shop` of `shop@1.2.3`.
fn program_of(name: &str) -> Option<&str> {
    Some(name.rsplit_once(['@', '/'])?.0)
}

/// The `1.2.3` of `shop@1.2.3`, or of a nested module's tag, `sdk/v1.2.3`.
fn version_in(name: &str) -> &str {
    name.rsplit(['@', '/']).next().unwrap_or(name)
}

fn is_version(name: &str) -> bool {
    release::is_version(version_in(name))
}

/// Sorts lowest first, so that v1.9.1 comes before v1.10.0.
pub fn sort_versions(versions: &mut [String]) {
    versions.sort_by(|a, b| release::compare(a, b).unwrap_or_else(|| a.cmp(b)));
}

/// A dependency's versions that fix a cluster. Stored as JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DependencyFix {
    pub decision: DecisionId,
    pub at: DateTime<Utc>,
    pub module: String,
    pub versions: Vec<String>,
}
