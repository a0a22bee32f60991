//! How alike two crashes are, and why. Pure: no SQL, HTTP or clock.

use serde::Serialize;
use utoipa::ToSchema;

use crate::fingerprint::{Crash, ProjectRules};

/// How many groups a search reads for one key, so also where rarity stops counting.
pub const GROUPS_PER_KEY: usize = 64;
/// How many members of one cluster a crash is compared with.
pub const MEMBERS_PER_CLUSTER: usize = 8;

/// The evidence in one crash. Never stored: it is derived from a group's sample when needed.
pub struct Profile {}

impl Profile {
    /// `crash` already has `rules` applied. An empty `project` is an unknown one.
    pub fn new(_crash: &Crash, _project: &str, _rules: &ProjectRules) -> Self {
        Self {}
    }

    /// False when there is too little evidence to join or start a cluster.
    pub fn is_placeable(&self) -> bool {
        true
    }

    /// The keys (at most 24) under which a group is indexed and searched for. They are stored, so
    /// the way they are hashed never changes.
    pub fn keys(&self) -> Vec<i64> {
        Vec::new()
    }
}

/// A stored group that shares a key with the crash in hand.
#[derive(Debug, Clone, Copy)]
pub struct KeyHit {
    pub key: i64,
    pub group: i64,
}

/// How many groups hold each of a profile's keys.
#[derive(Default)]
pub struct Rarity {}

impl Rarity {
    pub fn count(_hits: &[KeyHit]) -> Self {
        Self {}
    }
}

/// The few groups (at most 40) that are worth loading and comparing, best first.
pub fn shortlist(_profile: &Profile, _hits: &[KeyHit], _rarity: &Rarity) -> Vec<i64> {
    Vec::new()
}

/// A shortlisted group, or another member of its cluster.
pub struct Candidate {
    pub group: i64,
    pub cluster: i64,
    pub profile: Profile,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Likeness {
    Unrelated,
    Related,
    Same,
}

/// How alike two crashes are. The reasons speak of those two alone.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Comparison {
    pub likeness: Likeness,
    /// From 0 to 1.
    pub score: f64,
    pub reasons: Vec<String>,
}

pub fn compare(_a: &Profile, _b: &Profile, _rarity: &Rarity) -> Comparison {
    Comparison {
        likeness: Likeness::Unrelated,
        score: 0.0,
        reasons: Vec::new(),
    }
}

/// How a crash stands to a whole cluster.
#[derive(Debug, Clone)]
pub struct ClusterMatch {
    pub cluster: i64,
    /// The member that the reasons speak of.
    pub closest_group: i64,
    pub comparison: Comparison,
}

/// The clusters that are the same bug or related to it, best first.
pub fn rank(_profile: &Profile, _candidates: &[Candidate], _rarity: &Rarity) -> Vec<ClusterMatch> {
    Vec::new()
}

/// The clusters that a new group belongs in: none, one, or several that it shows to be one bug.
pub fn homes(_ranked: &[ClusterMatch], _candidates: &[Candidate], _rarity: &Rarity) -> Vec<i64> {
    Vec::new()
}

/// One row of two stacks side by side; the sides are places in each crash's `frames`.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct AlignedRow {
    pub left: Option<usize>,
    pub right: Option<usize>,
    pub kind: RowKind,
    /// Why the row counted in part or was ignored.
    pub note: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RowKind {
    Same,
    Similar,
    Different,
    Ignored,
}

/// Lines up every frame of two stacks.
pub fn align(_a: &Profile, _b: &Profile) -> Vec<AlignedRow> {
    Vec::new()
}
