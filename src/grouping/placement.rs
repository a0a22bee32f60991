//! Where a crash belongs. Submitting, matching, regrouping and `panicle cluster` all ask here.

use super::clusters::Neighbours;
use super::compare::Likeness;
use crate::model::{ClusterId, Decisions, GroupId};

/// What is to be placed.
#[derive(Clone, Copy)]
pub enum Subject {
    /// A crash that has just arrived, and belongs to none of the groups with its fingerprint.
    Crash,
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
    /// A group of its own in `home`, which takes in the other clusters that it shows to be one bug.
    Cluster {
        home: ClusterId,
        absorbed: Vec<ClusterId>,
    },
    NewCluster,
}

/// The clusters whose [`Decisions`] may bear on [`place`]. Usually none.
pub fn clusters_in_question(subject: Subject, neighbours: &Neighbours) -> Vec<ClusterId> {
    let same = (neighbours.ranked.iter()).filter(|it| it.comparison.likeness == Likeness::Same);
    let mut clusters: Vec<_> = same.map(|found| found.cluster).collect();
    if let Subject::Group(member) = subject
        && !clusters.contains(&member.cluster)
    {
        clusters.push(member.cluster);
    }
    Some(clusters)
        .filter(|all| all.len() > 1)
        .unwrap_or_default()
}

/// A cluster that `decisions` leaves out is taken as one that nobody has worked on.
pub fn place(subject: Subject, neighbours: &Neighbours, decisions: &[Decisions]) -> Placement {
    let decided = |cluster| decisions.iter().find(|it| it.cluster == cluster);
    let are_kept_apart =
        |one, other| decided(one).is_some_and(|it| it.kept_apart_from.contains(&other));
    // A person or a rule has parted the crash from a twin, however alike they are.
    let has_twin = |cluster| {
        neighbours
            .twins()
            .any(|twin| twin.cluster == cluster && !twin.is_outdated)
    };
    match subject {
        Subject::Group(member) => review(member, neighbours, |cluster| {
            let is_triaged_differently =
                decided(cluster).is_some_and(|it| it.is_triaged_differently);
            !(has_twin(cluster)
                || are_kept_apart(member.cluster, cluster)
                || is_triaged_differently)
        }),
        _ if !neighbours.profile.is_placeable() => Placement::Nowhere,
        Subject::Crash => {
            let may_merge = |cluster| {
                !decided(cluster).is_some_and(|it| it.is_worked_on)
                    && !neighbours.members(cluster).any(|it| it.awaits_review)
            };
            let mut joined = Vec::new();
            for cluster in
                neighbours.homes(|cluster| neighbours.twins().all(|twin| twin.cluster != cluster))
            {
                let may_join = |&earlier: &ClusterId| {
                    may_merge(earlier) && may_merge(cluster) && !are_kept_apart(earlier, cluster)
                };
                if joined.iter().all(may_join) {
                    joined.push(cluster);
                }
            }
            joined
                .split_first()
                .map_or(Placement::NewCluster, |(&home, absorbed)| {
                    let absorbed = absorbed.to_vec();
                    Placement::Cluster { home, absorbed }
                })
        }
    }
}

fn review(
    member: Member,
    neighbours: &Neighbours,
    is_open: impl Fn(ClusterId) -> bool,
) -> Placement {
    let own = member.cluster;
    let stays =
        member.anchors_decision || (!member.is_oldest && neighbours.still_fits(member.group, own));
    let is_older = |&cluster: &ClusterId| {
        neighbours
            .members(cluster)
            .any(|it| it.group < member.group)
    };
    let others = neighbours.homes(|cluster| !stays && cluster != own && is_open(cluster));
    let other = others
        .into_iter()
        .find(|it| !member.is_oldest || is_older(it));
    match other.or((stays || member.is_oldest).then_some(own)) {
        Some(home) => Placement::Cluster {
            home,
            absorbed: Vec::new(),
        },
        None => Placement::NewCluster,
    }
}
