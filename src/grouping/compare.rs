//! Scores two crashes, and gives the reasons.

use serde::Serialize;
use utoipa::ToSchema;

use super::align::{Link, link};
use super::blame::Blame;
use super::call::Call;
use super::objections::{Objection, Pair};
use super::profile::Profile;
use super::search::{Rarity, SCORED_CALLS};
use super::site::site;
use super::wording::Agreement;
use crate::crash::message::Gist;
use crate::go::Class;

/// The least score of two crashes in one cluster.
const SAME: f64 = 0.65;
/// The least score that is shown at all.
const RELATED: f64 = 0.45;

const SITE_WEIGHT: f64 = 0.45;
const STACK_WEIGHT: f64 = 0.28;
const WORDING_WEIGHT: f64 = 0.22;
const LINE_WEIGHT: f64 = 0.04;
const ADDRESS_WEIGHT: f64 = 0.01;
/// Each call weighs this much of the one above it.
const DECAY: f64 = 0.6;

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
    /// Whether something shows them to be two bugs, beyond a lack of evidence.
    #[serde(skip)]
    pub(super) is_conflict: bool,
}

impl Comparison {
    /// Makes it no more than related, keeping the order among scores.
    pub(super) fn demote(&mut self) {
        if self.likeness == Likeness::Same {
            self.likeness = Likeness::Related;
        }
        if self.score > RELATED {
            self.score =
                RELATED + (self.score - RELATED) * (SAME - RELATED - 0.01) / (1.0 - RELATED);
        }
    }
}

pub fn compare(a: &Profile, b: &Profile, rarity: &Rarity) -> Comparison {
    let one_program = a.may_share_program_with(b);
    let agreement = a.wording.agreement(&b.wording);
    let site = site(a, b, one_program, rarity);
    let (a_calls, b_calls) = (scored(a), scored(b));
    // Without a likeness at the fault, no callers can make two crashes related.
    let links = if site.credit > 0.0 {
        link(a_calls, b_calls, one_program)
    } else {
        Vec::new()
    };
    let same_place = site.is_same;
    let same_line = site.credit > 0.0 && !a.is_cycle && a.calls[0].has_line_of(&b.calls[0]);
    let same_address =
        same_place && a.fault_address.is_some() && a.fault_address == b.fault_address;
    let stack = if a.is_cycle && b.is_cycle {
        site.credit
    } else {
        // Two victims of one race are one site, whatever their names.
        let of_site = if site.is_same {
            site.credit * (1.0 - DECAY)
        } else {
            0.0
        };
        stack_likeness(a_calls, b_calls, &links, rarity).max(of_site)
    };

    let by_stack = SITE_WEIGHT * site.credit
        + STACK_WEIGHT * stack
        + WORDING_WEIGHT * wording_credit(a, agreement)
        + LINE_WEIGHT * f64::from(same_line)
        + ADDRESS_WEIGHT * f64::from(same_address);
    let mut comparison = Comparison {
        likeness: Likeness::Unrelated,
        score: by_stack.max(message_alone(a, b, agreement, rarity)),
        reasons: Vec::new(),
        is_conflict: false,
    };
    let is_twin = a.shares_project_with(b) && a.fingerprint == b.fingerprint && a.is_placeable();
    if comparison.score < RELATED && !is_twin {
        return comparison;
    }

    let reasons = &mut comparison.reasons;
    reasons.extend(site.reason);
    reasons.extend(wording_reason(a, b, agreement));
    if same_line {
        let culprit = &a.calls[0];
        reasons.extend(
            culprit
                .line
                .map(|line| format!("Both fail at {}:{line}.", culprit.file)),
        );
    }
    if !a.is_cycle {
        reasons.extend(callers_reason(a, &links));
    }

    let can_join = same_place && a.is_placeable() && b.is_placeable();
    let pair = Pair {
        a,
        b,
        one_program,
        has_one_culprit: !site.is_indirect,
        agreement,
    };
    let objection = if can_join && !is_twin {
        pair.objection()
    } else {
        None
    };
    comparison.likeness = Likeness::Related;
    match objection {
        None if is_twin || (can_join && comparison.score >= SAME) => {
            comparison.likeness = Likeness::Same;
            comparison.score = comparison.score.max(SAME);
            reasons.extend(library_reason(a, b));
        }
        None => comparison.demote(),
        Some(objection) => {
            comparison.is_conflict = matches!(objection, Objection::Conflict(_));
            let (Objection::Conflict(reason) | Objection::Doubt(reason)) = objection;
            reasons.push(reason);
            comparison.demote();
        }
    }
    comparison
}

fn scored(profile: &Profile) -> &[Call] {
    &profile.calls[..profile.calls.len().min(SCORED_CALLS)]
}

/// The share of the calls' weight that is linked. Calls weigh more near the fault, and a common
/// call hardly counts. Below the end of the shorter stack nothing counts either way.
fn stack_likeness(a: &[Call], b: &[Call], links: &[Link], rarity: &Rarity) -> f64 {
    let nearness = |place: usize| DECAY.powi(place as i32);
    let (mut shared, mut total) = (0.0, 0.0);
    for link in links {
        let commonness = if link.left == 0 {
            1.0
        } else {
            rarity.of_call(&a[link.left])
        };
        let weight = (nearness(link.left) + nearness(link.right)) * commonness;
        shared += weight * link.kinship.credit();
        total += weight;
    }
    for place in 0..a.len().min(b.len()) {
        let left_alone = links.iter().all(|link| link.left != place);
        let right_alone = links.iter().all(|link| link.right != place);
        total += nearness(place) * (f64::from(left_alone) + f64::from(right_alone));
    }
    if total > 0.0 { shared / total } else { 0.0 }
}

fn wording_credit(a: &Profile, agreement: Agreement) -> f64 {
    match agreement {
        Agreement::Equal if a.wording.is_distinctive => 1.0,
        Agreement::Alike if a.wording.is_distinctive => 0.85,
        Agreement::Equal => 0.75,
        Agreement::Alike | Agreement::SameClass => 0.7,
        Agreement::Absent => 0.6,
        Agreement::OtherMessage => 0.15,
        Agreement::OtherClass => 0.0,
    }
}

/// A distinctive message relates two crashes whatever their stacks, and even with none.
fn message_alone(a: &Profile, b: &Profile, agreement: Agreement, rarity: &Rarity) -> f64 {
    if !a.wording.is_distinctive || !b.wording.is_distinctive || rarity.is_common_message(a) {
        return 0.0;
    }
    let own_types = matches!(&a.wording.gist, Gist::Types { have, want } if have.contains("main.") || want.contains("main."));
    if own_types && !a.project.is_empty() && !a.shares_project_with(b) {
        return 0.0;
    }
    let same_values = a.wording.quoted_values() == b.wording.quoted_values();
    match agreement {
        Agreement::Equal => RELATED + 0.1 + 0.05 * f64::from(same_values),
        Agreement::Alike if a.wording.class == Class::Custom => RELATED + 0.02,
        _ => 0.0,
    }
}

fn wording_reason(a: &Profile, b: &Profile, agreement: Agreement) -> Option<String> {
    let (one, other) = (&a.wording, &b.wording);
    let are_types = matches!(one.gist, Gist::Types { .. });
    match agreement {
        Agreement::Equal if are_types => Some(format!("The types are the same: {}.", one.quote())),
        Agreement::Equal => Some(format!("Both say {}.", one.quote())),
        Agreement::Alike if !are_types => Some(format!(
            "The messages are alike: {} and {}.",
            one.quote(),
            other.quote()
        )),
        Agreement::Alike | Agreement::SameClass if one.class == other.class => {
            Some(format!("The kind is the same: {}.", one.class.title()))
        }
        _ => None,
    }
}

fn callers_reason(a: &Profile, links: &[Link]) -> Option<String> {
    let is_shared_caller =
        |link: &&Link| link.left > 0 && link.right > 0 && link.kinship.is_same_code();
    let callers = links.iter().filter(is_shared_caller).take(2);
    let names: Vec<_> = callers
        .map(|link| a.calls[link.left].name.to_string())
        .collect();
    (!names.is_empty()).then(|| format!("Both are reached through {}.", names.join(" and ")))
}

fn library_reason(a: &Profile, b: &Profile) -> Option<String> {
    let fault = a.library_fault().or_else(|| b.library_fault())?;
    if [a, b]
        .iter()
        .any(|profile| matches!(profile.blame, Blame::Guard | Blame::Caller))
    {
        return None;
    }
    let mut versions: Vec<_> = [a, b]
        .iter()
        .filter_map(|profile| profile.calls[0].version.as_deref())
        .collect();
    versions.dedup();
    let seen = if versions.is_empty() {
        String::new()
    } else {
        format!(" ({})", versions.join(", "))
    };
    Some(format!(
        "The bug is in the library {}{seen}: {}.",
        fault.module, fault.reason
    ))
}
