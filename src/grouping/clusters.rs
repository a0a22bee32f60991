//! From pairs of crashes to whole clusters.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::blame::Blame;
use super::compare::{Comparison, Likeness, compare};
use super::profile::Profile;
use super::search::Rarity;
use crate::go::Class;
use crate::model::{ClusterId, GroupId, ProjectId, Site};

/// How many members of one cluster a crash is compared with.
pub const MEMBERS_PER_CLUSTER: usize = 8;
/// A match this close to one member holds whatever else people have merged into the cluster.
const DECISIVE: f64 = 0.9;
/// By how much a crash with missing parts must prefer one of two clusters that exclude each other.
const CLEAR_LEAD: f64 = 0.03;
const MOST_HOMES: usize = 4;

/// A shortlisted group, or another member of its cluster.
pub struct Candidate {
    pub group: GroupId,
    pub project: ProjectId,
    pub cluster: ClusterId,
    /// By today's rules.
    pub fingerprint: String,
    /// Whether the group is still stored under a fingerprint of older rules.
    pub is_outdated: bool,
    pub site: Option<Site>,
    pub profile: Arc<Profile>,
}

/// How a crash stands to a whole cluster.
#[derive(Debug, Clone)]
pub struct ClusterMatch {
    pub cluster: ClusterId,
    /// The member that the reasons speak of.
    pub closest_group: GroupId,
    pub comparison: Comparison,
    /// Whether the crash lacks its message or its callers, and so can fit two different bugs.
    is_partial: bool,
}

/// The clusters that are the same bug or related to it, best first.
pub fn rank(profile: &Profile, candidates: &[Candidate], rarity: &Rarity) -> Vec<ClusterMatch> {
    let mut clusters: BTreeMap<ClusterId, Vec<&Candidate>> = BTreeMap::new();
    for candidate in candidates {
        let members = clusters.entry(candidate.cluster).or_default();
        if members.iter().all(|member| member.group != candidate.group) {
            members.push(candidate);
        }
    }
    let mut ranked: Vec<_> = clusters
        .values()
        .filter_map(|members| match_cluster(profile, members, rarity))
        .collect();
    ranked.sort_by(|a, b| b.comparison.score.total_cmp(&a.comparison.score));
    ranked
}

/// The members vote, so that a cluster cannot grow along a chain of near matches.
fn match_cluster(
    profile: &Profile,
    members: &[&Candidate],
    rarity: &Rarity,
) -> Option<ClusterMatch> {
    let comparisons: Vec<_> = members
        .iter()
        .map(|member| (*member, compare(profile, &member.profile, rarity)))
        .collect();
    let count =
        |test: fn(&Comparison) -> bool| comparisons.iter().filter(|(_, one)| test(one)).count();
    let same = count(|one| one.likeness == Likeness::Same);
    let conflicts = count(|one| one.is_conflict);
    let unrelated = count(|one| one.likeness == Likeness::Unrelated);
    let (closest, mut comparison) = comparisons.into_iter().max_by(|(one, a), (other, b)| {
        a.score
            .total_cmp(&b.score)
            .then(other.group.cmp(&one.group))
    })?;

    let is_decisive = comparison.score >= DECISIVE && !is_partial(&closest.profile);
    let is_outvoted = conflicts >= same || unrelated > same;
    if comparison.likeness == Likeness::Same && is_outvoted && !is_decisive {
        comparison.demote();
        comparison
            .reasons
            .push("That is not enough to join its cluster as a whole.".to_owned());
    }
    (comparison.likeness != Likeness::Unrelated).then_some(ClusterMatch {
        cluster: closest.cluster,
        closest_group: closest.group,
        comparison,
        is_partial: is_partial(profile),
    })
}

fn is_partial(profile: &Profile) -> bool {
    let lacks_client = profile.is_in_library()
        && profile.client().is_none()
        && !matches!(profile.blame, Blame::Library(_));
    profile.wording.class == Class::Unknown
        || (profile.calls.len() < 2 && !profile.is_cycle)
        || lacks_client
}

/// The clusters that a new group belongs in: none, one, or several that it shows to be one bug.
pub fn homes(
    ranked: &[&ClusterMatch],
    candidates: &[Candidate],
    rarity: &Rarity,
) -> Vec<ClusterId> {
    let members = |cluster: ClusterId| {
        let members = candidates
            .iter()
            .filter(move |candidate| candidate.cluster == cluster);
        members.take(MEMBERS_PER_CLUSTER)
    };
    let exclude_each_other = |one: ClusterId, other: ClusterId| {
        members(one)
            .any(|a| members(other).any(|b| compare(&a.profile, &b.profile, rarity).is_conflict))
    };
    let mut fitting = ranked
        .iter()
        .filter(|one| one.comparison.likeness == Likeness::Same)
        .take(MOST_HOMES);
    let Some(best) = fitting.next() else {
        return Vec::new();
    };
    let mut homes = vec![best.cluster];
    for next in fitting {
        let is_excluded = homes
            .iter()
            .any(|&home| exclude_each_other(home, next.cluster));
        let is_tie = best.comparison.score - next.comparison.score < CLEAR_LEAD;
        if is_excluded && is_tie && best.is_partial {
            return Vec::new();
        }
        let are_all_related = || {
            let likeness =
                |a: &Candidate, b: &Candidate| compare(&a.profile, &b.profile, rarity).likeness;
            members(best.cluster)
                .all(|a| members(next.cluster).all(|b| likeness(a, b) != Likeness::Unrelated))
        };
        if !is_excluded && !best.is_partial && are_all_related() {
            homes.push(next.cluster);
        }
    }
    homes
}
