//! Where a crash belongs. Submitting, matching, regrouping and `panicle cluster` all ask here.

use super::clusters::homes;
use super::compare::Likeness;
use super::neighbours::Neighbours;
use crate::model::{ClusterId, CulpritLocation, Decisions, GroupId, Site};

/// What is to be placed.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// A crash that has just arrived.
    Crash(&'a CulpritLocation),
    /// A stored group that is under review, and that no person has placed.
    Group(Member),
}

#[derive(Clone, Copy)]
pub struct Member {
    pub group: GroupId,
    pub cluster: ClusterId,
    /// The oldest group keeps its cluster's id, and leaves only for an older cluster.
    pub is_oldest: bool,
    /// It is the oldest in a cluster that a person has put other groups into, so it stays.
    pub anchors_decision: bool,
}

#[derive(Debug, PartialEq)]
pub enum Placement {
    /// There is too little evidence.
    Nowhere,
    Group(GroupId),
    /// A group of its own in `home`, which takes in the other clusters that it shows to be one bug.
    Cluster {
        home: ClusterId,
        absorbed: Vec<ClusterId>,
    },
    NewCluster,
}

/// A crash's group among those of its project and fingerprint: the newest site that holds it, else
/// the main group. Asking this first saves a known crash the search.
pub fn own_group<'a>(
    twins: impl Iterator<Item = (GroupId, Option<&'a Site>)> + Clone,
    location: &CulpritLocation,
) -> Option<GroupId> {
    let at_site = twins
        .clone()
        .filter(|(_, site)| site.is_some_and(|site| site.holds(location)));
    let main = twins.filter(|(_, site)| site.is_none());
    (at_site.map(|(group, _)| group).max()).or_else(|| main.map(|(group, _)| group).min())
}

/// The clusters whose [`Decisions`] may bear on [`place`]. Usually none.
pub fn clusters_in_question(subject: Subject<'_>, neighbours: &Neighbours) -> Vec<ClusterId> {
    let same = neighbours
        .ranked
        .iter()
        .filter(|found| found.comparison.likeness == Likeness::Same);
    let mut clusters: Vec<_> = same.map(|found| found.cluster).collect();
    if let Subject::Group(member) = subject
        && !clusters.contains(&member.cluster)
    {
        clusters.push(member.cluster);
    }
    if clusters.len() < 2 {
        Vec::new()
    } else {
        clusters
    }
}

/// A cluster that `decisions` leaves out is taken as one that nobody has worked on.
pub fn place(subject: Subject<'_>, neighbours: &Neighbours, decisions: &[Decisions]) -> Placement {
    let question = Question {
        neighbours,
        decisions,
    };
    match subject {
        Subject::Crash(location) => question.place_crash(location),
        Subject::Group(member) => question.review_group(member),
    }
}

struct Question<'a> {
    neighbours: &'a Neighbours,
    decisions: &'a [Decisions],
}

impl Question<'_> {
    fn place_crash(&self, location: &CulpritLocation) -> Placement {
        if !self.neighbours.profile.is_placeable() {
            return Placement::Nowhere;
        }
        let twins = self
            .neighbours
            .twins()
            .map(|twin| (twin.group, twin.site.as_ref()));
        if let Some(group) = own_group(twins, location) {
            return Placement::Group(group);
        }
        let mut joined = Vec::new();
        for cluster in self.homes_among(|_| true) {
            let is_worked_on = |cluster| self.is(cluster, |decided| decided.is_worked_on);
            let may_join = |&earlier: &ClusterId| {
                !is_worked_on(earlier)
                    && !is_worked_on(cluster)
                    && !self.are_kept_apart(earlier, cluster)
            };
            if joined.iter().all(may_join) {
                joined.push(cluster);
            }
        }
        match joined.split_first() {
            Some((&home, absorbed)) => Placement::Cluster {
                home,
                absorbed: absorbed.to_vec(),
            },
            None => Placement::NewCluster,
        }
    }

    fn review_group(&self, member: Member) -> Placement {
        let only = |home| Placement::Cluster {
            home,
            absorbed: Vec::new(),
        };
        let stays = if member.is_oldest {
            member.anchors_decision
        } else {
            self.still_fits(member)
        };
        if stays {
            return only(member.cluster);
        }
        let is_open =
            |cluster| cluster != member.cluster && !self.are_kept_apart(member.cluster, cluster);
        let home = self.homes_among(is_open).into_iter().find(|&cluster| {
            let mut members = self
                .neighbours
                .candidates
                .iter()
                .filter(|it| it.cluster == cluster);
            (!member.is_oldest || members.any(|it| it.group < member.group))
                && !self.is(cluster, |decided| decided.is_triaged_differently)
        });
        match home {
            Some(home) => only(home),
            None if member.is_oldest => only(member.cluster),
            None => Placement::NewCluster,
        }
    }

    /// Whether the group is the same bug as its cluster as a whole, or as an older member.
    fn still_fits(&self, member: Member) -> bool {
        let Neighbours {
            ranked, candidates, ..
        } = self.neighbours;
        let mut older = candidates
            .iter()
            .filter(|it| it.cluster == member.cluster && it.group < member.group);
        ranked.iter().any(|found| {
            found.cluster == member.cluster && found.comparison.likeness == Likeness::Same
        }) || older.any(|it| self.neighbours.likeness_to(it) == Likeness::Same)
    }

    /// The clusters that the crash belongs in, best first. A cluster that a person split off from
    /// this very fingerprint is none of them, however alike it is.
    fn homes_among(&self, is_open: impl Fn(ClusterId) -> bool) -> Vec<ClusterId> {
        let Neighbours {
            ranked,
            candidates,
            rarity,
            ..
        } = self.neighbours;
        let is_other_site = |cluster| {
            self.neighbours
                .twins()
                .any(|twin| twin.site.is_some() && twin.cluster == cluster)
        };
        let open: Vec<_> = (ranked.iter())
            .filter(|found| is_open(found.cluster) && !is_other_site(found.cluster))
            .collect();
        homes(&open, candidates, rarity)
    }

    fn are_kept_apart(&self, one: ClusterId, other: ClusterId) -> bool {
        self.is(one, |decided| decided.kept_apart_from.contains(&other))
    }

    fn is(&self, cluster: ClusterId, test: impl Fn(&Decisions) -> bool) -> bool {
        self.decisions
            .iter()
            .any(|decided| decided.cluster == cluster && test(decided))
    }
}
