//! Whether two crashes fault in one place, or near each other.

use super::blame::{Blame, UNSAFE_CODE};
use super::call::Call;
use super::kinship::Kinship;
use super::profile::Profile;
use super::search::Rarity;
use crate::crash::Role;
use crate::go::Class;

/// How many of the first calls are near enough to the fault to be its cause.
const NEAR_CALLS: usize = 3;
/// Methods of one type that are this close in their file work on the same data.
const NEIGHBOURING_LINES: u32 = 150;
/// The share of their functions that makes two cycles one.
const SAME_CYCLE: f64 = 0.6;

#[derive(Default)]
pub struct Site {
    /// Without this, two crashes are never one bug.
    pub is_same: bool,
    /// Whether that holds although the culprits are different functions.
    pub is_indirect: bool,
    /// From 0 to 1.
    pub credit: f64,
    pub reason: Option<String>,
}

impl Site {
    fn same(credit: f64, reason: String) -> Self {
        Self {
            is_same: true,
            ..Self::near(credit, reason)
        }
    }

    fn indirect(reason: String) -> Self {
        Self {
            is_indirect: true,
            ..Self::same(0.95, reason)
        }
    }

    fn near(credit: f64, reason: String) -> Self {
        Self {
            is_same: false,
            is_indirect: false,
            credit,
            reason: Some(reason),
        }
    }
}

/// The best of the ways in which the two places are alike.
pub fn site(a: &Profile, b: &Profile, one_program: bool, rarity: &Rarity) -> Site {
    let (Some(one), Some(other)) = (a.calls.first(), b.calls.first()) else {
        return Site::default();
    };
    let places = Places {
        a,
        b,
        one,
        other,
        one_program,
        name_rarity: rarity.of_culprit_name(a),
        kinship: one.kinship(other, one_program),
    };
    if a.is_cycle && b.is_cycle {
        return places.by_cycle().unwrap_or_default();
    }
    let signs = [
        Places::by_name,
        Places::by_position,
        Places::by_race,
        Places::by_unsafe_code,
        Places::by_standard_path,
        Places::by_client,
        Places::by_call,
        Places::by_receiver,
    ];
    let sites = signs.iter().filter_map(|sign| sign(&places));
    let mut best = sites
        .reduce(|best, next| {
            if next.credit > best.credit {
                next
            } else {
                best
            }
        })
        .unwrap_or_default();
    // A cycle has no culprit: its first function is only the first by name.
    best.is_same &= !a.is_cycle && !b.is_cycle;
    best
}

struct Places<'a> {
    a: &'a Profile,
    b: &'a Profile,
    /// The culprits.
    one: &'a Call,
    other: &'a Call,
    kinship: Kinship,
    one_program: bool,
    name_rarity: f64,
}

impl Places<'_> {
    fn same(&self, a: &Call, b: &Call) -> bool {
        a.kinship(b, self.one_program).is_same_code()
    }

    fn share_file(&self) -> bool {
        matches!(self.kinship, Kinship::Renamed(_) | Kinship::SameFile)
            && self.one.has_file_of(self.other)
    }

    fn share_receiver(&self) -> bool {
        let (one, other) = (self.one, self.other);
        !one.name.receiver.is_empty()
            && one.name.receiver == other.name.receiver
            && !one.is_standard()
            && one.has_package_of(other, self.one_program)
    }

    /// Every operator has a `Reconcile`. A copied library also has the callers' names in common.
    fn may_be_copies(&self) -> bool {
        let callers = self.a.calls.get(1).zip(self.b.calls.get(1));
        self.one_program
            || self.one.is_kin_of(self.other)
            || callers.is_some_and(|(a, b)| a.kinship(b, false) == Kinship::Namesake)
    }

    fn by_name(&self) -> Option<Site> {
        let (x, y, credit) = (&self.one.name, &self.other.name, self.kinship.credit());
        let packages = || format!("{}, in {} and in {}", x.function, x.package, y.package);
        Some(match self.kinship {
            Kinship::Same => Site::same(credit, format!("Both fail in {x}.")),
            Kinship::Closure => Site::same(
                credit,
                format!("{x} and {y} are one closure, named differently by two builds."),
            ),
            Kinship::Moved => Site::same(credit, format!("Both fail in {}.", packages())),
            Kinship::Nested => Site::same(credit, format!("Both fail within {}.", x.function)),
            Kinship::Namesake if !self.may_be_copies() => return None,
            Kinship::Namesake => Site::near(
                credit * self.name_rarity,
                format!("They fail in functions named {}.", packages()),
            ),
            Kinship::Renamed(_) => Site::near(
                credit,
                format!("They fail in functions with similar names: {x} and {y}."),
            ),
            Kinship::SameFile => Site::near(credit, format!("Both fail in {}.", self.one.file)),
            Kinship::None => return None,
        })
    }

    /// Different names in one file, with the line or the caller in common.
    fn by_position(&self) -> Option<Site> {
        if !self.share_file() {
            return None;
        }
        let (x, y, file) = (&self.one.name, &self.other.name, &self.one.file);
        let callers = self.a.calls.get(1).zip(self.b.calls.get(1));
        // A framework calls everything, and so says nothing.
        let same_caller = callers.is_some_and(|(a, b)| self.same(a, b) && a.role == self.one.role);
        match (self.one.has_line_of(self.other), same_caller) {
            (true, true) => Some(Site::same(
                0.9,
                format!("{x} and {y} have the same line and caller: one function, renamed."),
            )),
            (true, false) => Some(Site::near(0.7, format!("Both fail in {file}."))),
            (false, true) => Some(Site::near(
                0.5,
                format!("Both fail in {file}, in functions with one caller."),
            )),
            (false, false) => None,
        }
    }

    /// The stack of a race shows one victim; the next may be any other user of the data.
    fn by_race(&self) -> Option<Site> {
        if !self.a.wording.is_race() || !self.b.wording.is_race() {
            return None;
        }
        let (one, other) = (self.one, self.other);
        let (x, y) = (&one.name, &other.name);
        let earlier = self
            .a
            .other_access
            .as_ref()
            .zip(self.b.other_access.as_ref());
        if earlier.is_some_and(|(a, b)| self.same(one, b) && self.same(a, other)) {
            return Some(Site::same(
                1.0,
                format!("Both are a race between {x} and {y}."),
            ));
        }
        let is_close = one
            .line
            .zip(other.line)
            .is_some_and(|(a, b)| a.abs_diff(b) <= NEIGHBOURING_LINES);
        // A closure's map is most often a local one.
        let are_methods = !x.is_closure() && !y.is_closure();
        let are_maps = [self.a, self.b]
            .iter()
            .all(|profile| profile.wording.class == Class::ConcurrentMap);
        let methods = || {
            format!(
                "methods of {}: {} and {}",
                x.receiver, x.function, y.function
            )
        };
        match (self.share_receiver(), one.has_file_of(other)) {
            _ if self.kinship.is_same_code() => None,
            (true, true) if is_close && are_methods && are_maps => Some(Site::same(
                0.95,
                format!("Both race on a map in neighbouring {}.", methods()),
            )),
            (true, _) => Some(Site::near(0.7, format!("Both race in {}.", methods()))),
            (false, _) => self
                .share_file()
                .then(|| Site::near(0.7, format!("Both race in {}.", one.file))),
        }
    }

    /// Unsafe code that a toolchain or a platform breaks faults wherever it is first used.
    fn by_unsafe_code(&self) -> Option<Site> {
        let are_unsafe = [self.a, self.b]
            .iter()
            .all(|profile| profile.blame == Blame::Library(UNSAFE_CODE));
        let is_one_file = self.one.has_file_of(self.other)
            && self.one.has_package_of(self.other, self.one_program);
        (are_unsafe && is_one_file && !self.kinship.is_same_code()).then(|| {
            Site::indirect(format!(
                "Both fault in the unsafe code of {}.",
                self.one.file
            ))
        })
    }

    /// One stack ends inside the standard library, and the other goes the same way.
    fn by_standard_path(&self) -> Option<Site> {
        let shared = self
            .a
            .inner
            .iter()
            .zip(&self.b.inner)
            .take_while(|(x, y)| x.name == y.name)
            .count();
        let cut = [self.a, self.b]
            .into_iter()
            .find(|profile| profile.calls[0].is_standard())
            .filter(|_| shared >= NEAR_CALLS)?;
        let reason = format!("Both fail in {}, reached the same way.", cut.calls[0].name);
        // A nil that arose this deep is none that the program handed in.
        let is_inner_nil = matches!(cut.blame, Blame::Library(_))
            && cut.wording.class == Class::NilDereference
            && cut.client().is_none();
        Some(if is_inner_nil && !self.kinship.is_same_code() {
            Site::indirect(reason)
        } else {
            Site::near(0.8, reason)
        })
    }

    /// One line of the program hands a bad value to a library, which faults in different places.
    fn by_client(&self) -> Option<Site> {
        let (a, b) = self.a.client().zip(self.b.client())?;
        let is_shallow =
            |profile: &Profile| profile.is_in_library() && profile.blame == Blame::Caller;
        let line = a
            .line
            .filter(|_| is_shallow(self.a) && is_shallow(self.b) && a.has_line_of(b))?;
        (a.role == Role::Own && self.same(a, b)).then(|| {
            Site::near(
                0.7,
                format!("Both fail in a library call at {}:{line}.", a.file),
            )
        })
    }

    /// One culprit is a near caller of the other: a bad value can fault before or after it is passed.
    fn by_call(&self) -> Option<Site> {
        [(self.a, self.b), (self.b, self.a)]
            .into_iter()
            .find_map(|(outer, inner)| {
                let (caller, callee) = (&outer.calls[0], &inner.calls[0].name);
                let reach = if inner.is_cycle {
                    inner.calls.len()
                } else {
                    NEAR_CALLS
                };
                let is_caller = inner
                    .calls
                    .iter()
                    .take(reach)
                    .skip(1)
                    .any(|call| self.same(caller, call));
                (is_caller && caller.name.function != "main").then(|| {
                    Site::near(
                        0.6,
                        format!(
                            "One fails in {}, the other in {callee}, which it calls.",
                            caller.name
                        ),
                    )
                })
            })
    }

    fn by_receiver(&self) -> Option<Site> {
        let (x, y) = (&self.one.name, &self.other.name);
        (self.share_receiver() && self.share_file()).then(|| {
            Site::near(
                0.5,
                format!(
                    "Both fail in methods of {}: {} and {}.",
                    x.receiver, x.function, y.function
                ),
            )
        })
    }

    fn by_cycle(&self) -> Option<Site> {
        let (a, b) = (&self.a.calls, &self.b.calls);
        let shared: Vec<_> = a
            .iter()
            .filter(|call| b.iter().any(|other| self.same(call, other)))
            .collect();
        let share = shared.len() as f64 / a.len().max(b.len()) as f64;
        let names: Vec<_> = shared
            .iter()
            .take(NEAR_CALLS)
            .map(|call| call.name.to_string())
            .collect();
        (!shared.is_empty()).then(|| Site {
            is_same: share > SAME_CYCLE,
            is_indirect: false,
            credit: share.max(0.5),
            reason: Some(format!(
                "Both recurse without end through {}.",
                names.join(", ")
            )),
        })
    }
}
