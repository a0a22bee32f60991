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
    /// Whether older rules chose its cluster, and no regrouping has reviewed that.
    pub awaits_review: bool,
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
}

/// The groups that a search found for one crash, compared with it cluster by cluster.
pub struct Neighbours {
    /// The crash that was searched for.
    pub profile: Arc<Profile>,
    pub project: ProjectId,
    /// Oldest first, each with how the crash stands to it.
    pub(super) candidates: Vec<(Candidate, Comparison)>,
    pub rarity: Rarity,
    /// The clusters that are the same bug or related to it, best first.
    pub ranked: Vec<ClusterMatch>,
}

impl Neighbours {
    pub fn new(
        profile: Profile,
        project: ProjectId,
        found: Vec<Candidate>,
        rarity: Rarity,
    ) -> Self {
        let compared = found.into_iter().map(|candidate| {
            let comparison = compare(&profile, &candidate.profile, &rarity);
            (candidate, comparison)
        });
        let candidates: Vec<_> = compared.collect();
        let mut clusters = BTreeMap::<_, Vec<_>>::new();
        for member in &candidates {
            clusters.entry(member.0.cluster).or_default().push(member);
        }
        let mut ranked: Vec<_> = clusters.values().filter_map(|all| vote(all)).collect();
        ranked.sort_by(|a, b| b.comparison.score.total_cmp(&a.comparison.score));
        Self {
            profile: Arc::new(profile),
            project,
            candidates,
            rarity,
            ranked,
        }
    }

    pub(super) fn members(&self, cluster: ClusterId) -> impl Iterator<Item = &Candidate> + Clone {
        (self.candidates.iter().map(|(it, _)| it)).filter(move |it| it.cluster == cluster)
    }

    /// The project's groups with the crash's fingerprint, oldest first.
    pub(super) fn twins(&self) -> impl Iterator<Item = &Candidate> + Clone {
        let all = self.candidates.iter().map(|(it, _)| it);
        all.filter(|it| it.project == self.project && it.fingerprint == self.profile.fingerprint)
    }

    /// The twins to store under today's fingerprint, so that an upgrade needs no regrouping first.
    /// Where today's rules join several main groups, the oldest carries on.
    pub fn outdated_twins(&self) -> Vec<GroupId> {
        let main = self.twins().find(|it| it.site.is_none()).map(|it| it.group);
        let carries_on =
            |it: &&Candidate| it.is_outdated && (it.site.is_some() || Some(it.group) == main);
        self.twins().filter(carries_on).map(|it| it.group).collect()
    }

    /// The projects with a group that is like the crash, not counting `except_groups`.
    pub fn projects_alike(&self, except_groups: &[GroupId]) -> Vec<ProjectId> {
        let mut projects = Vec::new();
        for (it, comparison) in &self.candidates {
            let is_new = !projects.contains(&it.project) && !except_groups.contains(&it.group);
            if is_new && comparison.likeness != Likeness::Unrelated {
                projects.push(it.project);
            }
        }
        projects
    }

    /// The clusters that the crash belongs in, best first: none, one, or several that it shows to
    /// be one bug. They would be one had it come first.
    pub(super) fn homes(&self, is_open: impl Fn(ClusterId) -> bool) -> Vec<ClusterId> {
        let fits =
            |it: &&ClusterMatch| it.comparison.likeness == Likeness::Same && is_open(it.cluster);
        let mut homes: Vec<&ClusterMatch> = Vec::new();
        for next in self.ranked.iter().filter(fits).take(MOST_HOMES) {
            if !homes
                .iter()
                .any(|home| self.are_two_bugs(home.cluster, next.cluster))
            {
                homes.push(next);
            } else if is_partial(&self.profile) && homes[0].comparison.rule == next.comparison.rule
            {
                return Vec::new();
            }
        }
        homes.iter().map(|home| home.cluster).collect()
    }

    /// Whether a stored group belongs with the older members of its cluster: by their vote or, if
    /// none objects, through a chain of younger ones. Younger ones alone do not hold it there.
    pub(super) fn still_fits(&self, group: GroupId, cluster: ClusterId) -> bool {
        let members = self.candidates.iter().filter(|it| it.0.cluster == cluster);
        let (older, younger): (Vec<_>, Vec<_>) = members.partition(|it| it.0.group < group);
        let is_voted_in = vote(&older).is_some_and(|it| it.comparison.likeness == Likeness::Same);
        if is_voted_in || older.iter().any(|it| it.1.is_conflict) {
            return is_voted_in;
        }
        let (mut reached, mut rest): (Vec<_>, Vec<_>) = younger
            .into_iter()
            .partition(|it| it.1.likeness == Likeness::Same);
        while let Some((link, _)) = reached.pop() {
            let is_same = |it: &Candidate| {
                compare(&link.profile, &it.profile, &self.rarity).likeness == Likeness::Same
            };
            if older.iter().any(|it| is_same(&it.0)) {
                return true;
            }
            reached.extend(rest.extract_if(.., |it| is_same(&it.0)));
        }
        false
    }

    fn are_two_bugs(&self, one: ClusterId, other: ClusterId) -> bool {
        let conflict = |a: &Candidate, b: &Candidate| {
            (a.project == b.project && a.fingerprint == b.fingerprint)
                || compare(&a.profile, &b.profile, &self.rarity).is_conflict
        };
        let members = |cluster| self.members(cluster).take(MEMBERS_PER_CLUSTER);
        members(one).any(|a| members(other).any(|b| conflict(a, b)))
    }
}

/// The members vote, so that a cluster cannot grow along a chain of near matches. One at the very
/// line or statement outweighs whatever else people have merged into the cluster.
fn vote(members: &[&(Candidate, Comparison)]) -> Option<ClusterMatch> {
    let by_score = |a: &&&(_, Comparison), b: &&&(_, Comparison)| a.1.score.total_cmp(&b.1.score);
    let (closest, comparison) = members.iter().rev().max_by(by_score)?;
    let same = members.iter().filter(|it| it.1.likeness == Likeness::Same);
    let conflicts = members.iter().filter(|it| it.1.is_conflict).count();
    let is_outvoted = conflicts >= same.filter(|it| !is_partial(&it.0.profile)).count().max(1);
    let mut comparison = comparison.clone();
    if comparison.likeness == Likeness::Same
        && is_outvoted
        && (!comparison.is_exact || is_partial(&closest.profile))
    {
        (comparison.likeness, comparison.score) = (Likeness::Related, 0.64);
        let sentence = "That is not enough to join its cluster as a whole.";
        comparison.reasons.push(sentence.to_owned());
    }
    (comparison.likeness != Likeness::Unrelated).then_some(ClusterMatch {
        cluster: closest.cluster,
        closest_group: closest.group,
        comparison,
    })
}

/// Whether a crash lacks its message or its callers, and so can fit two different bugs.
fn is_partial(profile: &Profile) -> bool {
    let lacks_client = (profile.is_in_library() && profile.client().is_none())
        && !matches!(profile.blame, Blame::Library(_));
    let lacks_caller = profile.calls.len() < 2 && profile.is_cut && !profile.is_cycle;
    profile.wording.class == Class::Unknown || lacks_caller || lacks_client
}
