//! Lines up two stacks: their calls for the score, and all their frames for people.

use std::ops::Range;

use serde::Serialize;
use utoipa::ToSchema;

use super::call::Call;
use super::ignored::{IgnoredFrames, TOO_FAR};
use super::kinship::Kinship;
use super::profile::Profile;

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

/// Two calls that correspond, by their places in two lists.
pub struct Link {
    pub left: usize,
    pub right: usize,
    pub kinship: Kinship,
}

/// The links of the most credit that keep both orders; of equals, those nearest the fault.
pub fn link(a: &[Call], b: &[Call], one_program: bool) -> Vec<Link> {
    let width = b.len() + 1;
    let mut best = vec![(0.0_f64, Kinship::None); (a.len() + 1) * width];
    for left in (0..a.len()).rev() {
        for right in (0..b.len()).rev() {
            let kinship = a[left].kinship(&b[right], one_program);
            let credit = kinship.credit() / (1.0 + 0.05 * (left + right) as f64);
            let linked = credit + best[(left + 1) * width + right + 1].0;
            let unlinked = best[(left + 1) * width + right]
                .0
                .max(best[left * width + right + 1].0);
            best[left * width + right] = if credit > 0.0 && linked >= unlinked {
                (linked, kinship)
            } else {
                (unlinked, Kinship::None)
            };
        }
    }
    let (mut links, mut left, mut right) = (Vec::new(), 0, 0);
    while left < a.len() && right < b.len() {
        let kinship = best[left * width + right].1;
        if kinship != Kinship::None {
            links.push(Link {
                left,
                right,
                kinship,
            });
            (left, right) = (left + 1, right + 1);
        } else if best[(left + 1) * width + right].0 >= best[left * width + right + 1].0 {
            left += 1;
        } else {
            right += 1;
        }
    }
    links
}

/// Lines up every frame of two stacks.
pub fn align(a: &Profile, b: &Profile) -> Vec<AlignedRow> {
    let (left, right) = (Side::of(a), Side::of(b));
    let mut rows = Vec::new();
    let mut next = (0, 0);
    for link in link(&left.calls, &right.calls, a.may_share_program_with(b)) {
        let places = (left.calls[link.left].index, right.calls[link.right].index);
        let (Some(left_place), Some(right_place)) = places else {
            continue;
        };
        let gaps = [(&left, next.0..left_place), (&right, next.1..right_place)];
        fill(&mut rows, gaps, false);
        let note = match link.kinship {
            Kinship::Same | Kinship::None => None,
            Kinship::Closure => Some("one closure, named differently by two builds"),
            Kinship::Moved => Some("one function in two packages"),
            Kinship::Nested => Some("parts of one function"),
            Kinship::Namesake => Some("the same name in another package"),
            Kinship::Nameless => Some("the same line; a stack has no names"),
            Kinship::Renamed => Some("similar names"),
            Kinship::SameFile => Some("the same file"),
        };
        let kind = if note.is_some() {
            RowKind::Similar
        } else {
            RowKind::Same
        };
        rows.push(row(places.0, places.1, kind, note));
        next = (left_place + 1, right_place + 1);
    }
    let ends = (a.ignored.frame_count, b.ignored.frame_count);
    let gaps = [(&left, next.0..ends.0), (&right, next.1..ends.1)];
    fill(&mut rows, gaps, true);
    rows
}

struct Side<'a> {
    /// The frames that count, in the stack's order.
    calls: Vec<Call>,
    ignored: &'a IgnoredFrames,
}

impl<'a> Side<'a> {
    fn of(profile: &'a Profile) -> Self {
        let counted = profile.callee.iter().chain(&profile.calls);
        let mut calls: Vec<_> = counted
            .filter(|call| call.index.is_some())
            .cloned()
            .collect();
        calls.sort_by_key(|call| call.index);
        Self {
            calls,
            ignored: &profile.ignored,
        }
    }

    fn why_ignored(&self, place: usize) -> Option<&'static str> {
        let counts = self.calls.iter().any(|call| call.index == Some(place));
        (!counts).then(|| self.ignored.notes.get(place).copied().unwrap_or(TOO_FAR))
    }
}

type Gap<'a> = (&'a Side<'a>, Range<usize>);

/// Adds the frames between two links, side by side where they are of one kind.
fn fill(rows: &mut Vec<AlignedRow>, [(a, mut left), (b, mut right)]: [Gap<'_>; 2], is_last: bool) {
    while !left.is_empty() || !right.is_empty() {
        let peek = |side: &Side<'_>, gap: &Range<usize>| {
            gap.clone().next().map(|place| side.why_ignored(place))
        };
        let (kind, note, take_left, take_right) = match (peek(a, &left), peek(b, &right)) {
            (Some(Some(one)), other) => {
                (RowKind::Ignored, Some(one), true, other == Some(Some(one)))
            }
            (_, Some(Some(note))) => (RowKind::Ignored, Some(note), false, true),
            (Some(None), Some(None)) => (RowKind::Different, None, true, true),
            (one, other) if is_last => (
                RowKind::Ignored,
                Some("below the end of the other stack"),
                one.is_some(),
                other.is_some(),
            ),
            (one, other) => (RowKind::Different, None, one.is_some(), other.is_some()),
        };
        let left_place = if take_left { left.next() } else { None };
        let right_place = if take_right { right.next() } else { None };
        rows.push(row(left_place, right_place, kind, note));
    }
}

fn row(left: Option<usize>, right: Option<usize>, kind: RowKind, note: Option<&str>) -> AlignedRow {
    AlignedRow {
        left,
        right,
        kind,
        note: note.map(str::to_owned),
    }
}
