//! Whether two crashes fault in one place, or near each other.

use super::blame::{Blame, Flaw, split_home};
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
/// Two programs seldom choose names of this many words alike, in files of the same names.
const COPIED_WORDS: usize = 6;

/// Where two crashes fault, from the closest down.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// One function, though it may have moved, or be in a fork.
    Function,
    /// One recursion, one file of unsafe code, or one function of Go itself, whoever the culprits.
    Mechanism,
    /// Neighbouring methods that race on a map, or the two sides of one data race.
    SharedData,
    /// Two `init` functions of one package.
    Init,
    /// Two closures of one function.
    Closure,
    /// A function, and a helper in its file that may have been taken out of it.
    Helper,
    /// One file, where a stack has no names.
    File,
    /// Never one bug by itself.
    Near,
    Elsewhere,
}

/// The first sign that fits, with its sentence.
pub fn proximity(a: &Profile, b: &Profile, rarity: &Rarity) -> (Place, String) {
    let (Some(one), Some(other)) = (a.calls.first(), b.calls.first()) else {
        return (Place::Elsewhere, String::new());
    };
    let one_program = a.may_share_program_with(b);
    let places = Places {
        a,
        b,
        one,
        other,
        one_program,
        kinship: one.kinship(other, one_program),
    };
    let shared = match (a.is_cycle, b.is_cycle) {
        (true, true) => places.by_cycle(),
        (false, false) => places.by_mechanism().or_else(|| places.by_name()),
        _ => None,
    };
    let near = || Some((Place::Near, places.near(rarity)?));
    (shared.or_else(near)).unwrap_or((Place::Elsewhere, String::new()))
}

struct Places<'a> {
    a: &'a Profile,
    b: &'a Profile,
    /// The culprits.
    one: &'a Call,
    other: &'a Call,
    kinship: Kinship,
    one_program: bool,
}

impl Places<'_> {
    fn same(&self, a: &Call, b: &Call) -> bool {
        a.kinship(b, self.one_program).is_same_code()
    }

    fn both(&self, test: impl Fn(&Profile) -> bool) -> bool {
        test(self.a) && test(self.b)
    }

    fn callers(&self) -> Option<(&Call, &Call)> {
        self.a.calls.get(1).zip(self.b.calls.get(1))
    }

    /// A framework calls everything, and so says nothing.
    fn share_caller(&self) -> bool {
        (self.callers()).is_some_and(|(a, b)| self.same(a, b) && a.role == self.one.role)
    }

    fn share_file(&self) -> bool {
        self.one.has_file_of(self.other) && self.one.has_package_of(self.other, self.one_program)
    }

    fn share_receiver(&self) -> bool {
        let (x, y) = (&self.one.name, &self.other.name);
        let may_have_moved =
            self.one_program && x.package_name() == y.package_name() && x.function != y.function;
        (!x.receiver.is_empty() && x.receiver == y.receiver && !self.one.is_standard())
            && (may_have_moved || self.one.has_package_of(self.other, self.one_program))
    }

    fn share_standard_path(&self) -> bool {
        let pairs = self.a.inner.iter().zip(&self.b.inner);
        pairs.take_while(|(x, y)| x.name == y.name).count() >= NEAR_CALLS
    }

    /// Whether two programs' own calls agree for longer than chance or a template explains. A line
    /// in common counts as two words.
    fn are_forks(&self) -> bool {
        let [a, b] = [self.a, self.b].map(|profile| split_home(&profile.calls).0);
        let copies = a.iter().zip(b).take_while(|(x, y)| x.is_copy_of(y));
        let words = copies.map(|(x, y)| x.words().len() + 2 * usize::from(x.has_line_of(y)));
        let is_program = |it: &Profile| it.calls[0].role == Role::Own && it.calls[0].is_global();
        !self.one_program && self.both(is_program) && words.sum::<usize>() >= COPIED_WORDS
    }

    fn by_cycle(&self) -> Option<(Place, String)> {
        let (a, b) = (&self.a.calls, &self.b.calls);
        let shared = a.iter().filter(|x| b.iter().any(|y| self.same(x, y)));
        let names: Vec<_> = shared.map(|call| call.name.to_string()).collect();
        let is_most = names.len() * 5 > a.len().max(b.len()) * 3;
        let first = names.chunks(NEAR_CALLS).next()?.join(", ");
        let place = if is_most {
            Place::Mechanism
        } else {
            Place::Near
        };
        Some((place, format!("Both recurse without end through {first}.")))
    }

    fn by_mechanism(&self) -> Option<(Place, String)> {
        let Self { a, b, one, .. } = self;
        // A nil that arose this deep in the standard library is none that the program handed in.
        let is_inner_nil = |it: &&Profile| {
            (it.wording.class == Class::NilDereference && matches!(it.blame, Blame::Library(_)))
                && (it.calls[0].is_standard() && it.client().is_none())
        };
        let sentence = if a.toolchain_fault.is_some() && a.toolchain_fault == b.toolchain_fault {
            format!("Both fault inside Go, in {}.", a.toolchain_fault.as_ref()?)
        } else if self.kinship.is_same_code() {
            return None;
        } else if self.both(|it| it.blame == Blame::Library(Flaw::UnsafeCode)) && self.share_file()
        {
            format!("Both fault in the unsafe code of {}.", one.file)
        } else {
            let cut = [*a, *b].into_iter().find(is_inner_nil);
            let name = &cut.filter(|_| self.share_standard_path())?.calls[0].name;
            format!("Both fail in {name}, reached the same way.")
        };
        Some((Place::Mechanism, sentence))
    }

    fn by_name(&self) -> Option<(Place, String)> {
        let Self { one, other, .. } = self;
        let (x, y, file) = (&one.name, &other.name, &one.file);
        let function = |sentence| Some((Place::Function, sentence));
        // Two projects can each have an `api/handlers.GetUser`.
        let is_one_code = (self.one_program || one.import_path == other.import_path)
            || one.has_line_of(other)
            || (one.has_file_of(other) && (self.a.is_in_library() || self.b.is_in_library()));
        let packages = || format!("{}, in {} and in {}", x.function, x.package, y.package);
        match self.kinship {
            Kinship::Same => function(format!("Both fail in {x}.")),
            Kinship::Nameless | Kinship::SameFile if !one.is_named() || !other.is_named() => {
                Some((Place::File, format!("Both fail in {file}.")))
            }
            Kinship::Closure => function(format!(
                "{x} and {y} are one closure, named differently by two builds."
            )),
            Kinship::Moved if is_one_code => function(format!("Both fail in {}.", packages())),
            Kinship::Nested if x.is_init() && y.is_init() => {
                let sentence = format!("Both fail while {} starts.", x.package_name());
                Some((Place::Init, sentence))
            }
            // Closures at the top of a package are named after `init`, but lie in no function.
            Kinship::Nested if x.function != "init" => {
                Some((Place::Closure, format!("Both fail within {}.", x.function)))
            }
            _ if self.are_forks() => function(format!(
                "Both fail in {}, which are forks of one program.",
                packages()
            )),
            _ if self.share_file() && one.has_line_of(other) && self.share_caller() => function(
                format!("{x} and {y} have the same line and caller: one function, renamed."),
            ),
            _ if self.share_data() => {
                Some((Place::SharedData, format!("Both race, in {x} and in {y}.")))
            }
            _ => [(self.a, other), (self.b, one)]
                .into_iter()
                .find_map(|(inner, outer)| {
                    let [helper, caller, ..] = &inner.calls[..] else {
                        return None;
                    };
                    let (x, y) = (&outer.name, &helper.name);
                    (helper.is_private()
                        && self.share_file()
                        && self.same(caller, outer)
                        && x.function != "main")
                        .then(|| {
                            (
                                Place::Helper,
                                format!("One fails in {x}, the other in its helper {y}."),
                            )
                        })
                }),
        }
    }

    /// The stack of a race shows one victim; the next may be any other user of the data.
    fn share_data(&self) -> bool {
        let Self { one, other, .. } = self;
        let earlier = (self.a.other_access.as_ref()).zip(self.b.other_access.as_ref());
        // A closure's map is most often a local one.
        let in_method = |it: &Profile| {
            it.wording.class == Class::ConcurrentMap && !it.calls[0].name.is_closure()
        };
        let is_close = one
            .distance_to(other)
            .is_some_and(|lines| lines <= NEIGHBOURING_LINES);
        earlier.is_some_and(|(a, b)| self.same(one, b) && self.same(a, other))
            || (self.both(in_method) && self.share_receiver() && self.share_file() && is_close)
    }

    fn near(&self, rarity: &Rarity) -> Option<String> {
        let Self {
            a, b, one, other, ..
        } = *self;
        let (x, y) = (&one.name, &other.name);
        let are_races = self.both(|it| it.wording.is_race());
        // Every operator has a `Reconcile`. A copied library also has the callers' names in common.
        let may_be_copies = (self.one_program || one.is_kin_of(other))
            || self
                .callers()
                .is_some_and(|(a, b)| a.is_copy_of(b) && !self.same(a, b));
        let is_namesake = self.kinship == Kinship::Namesake && may_be_copies;
        let is_close = one.has_line_of(other) || self.share_caller() || are_races;
        let calls = |inner: &Profile, outer: &Call| {
            let reach = if inner.is_cycle {
                usize::MAX
            } else {
                NEAR_CALLS
            };
            let mut callers = inner.calls.iter().take(reach).skip(1);
            outer.name.function != "main" && callers.any(|call| self.same(outer, call))
        };
        let one_call = (a.client().zip(b.client())).filter(|(x, y)| {
            let is_shallow = |it: &Profile| it.is_in_library() && it.blame == Blame::Caller;
            self.both(is_shallow) && x.role == Role::Own && x.has_line_of(y) && self.same(x, y)
        });
        Some(match self.kinship {
            kinship if kinship.is_same_code() || (is_namesake && rarity.has_rare_culprit(a)) => {
                let (name, here, there) = (&x.function, &x.package, &y.package);
                format!("They fail in functions named {name}, in {here} and in {there}.")
            }
            Kinship::Renamed => format!("They fail in functions with similar names: {x} and {y}."),
            _ if self.share_receiver() && (one.has_file_of(other) || are_races) => {
                let (receiver, x, y) = (&x.receiver, &x.function, &y.function);
                format!("Both fail in methods of {receiver}: {x} and {y}.")
            }
            Kinship::SameFile if is_close => format!("Both fail in {}.", one.file),
            Kinship::Nested if one.has_file_of(other) => format!("Both fail in {}.", one.file),
            _ if self.share_standard_path() && (one.is_standard() || other.is_standard()) => {
                format!("Both fail in {}, reached the same way.", a.inner[0].name)
            }
            _ if calls(b, one) => format!("One fails in {x}, the other in {y}, which it calls."),
            _ if calls(a, other) => format!("One fails in {y}, the other in {x}, which it calls."),
            _ => {
                let (call, _) = one_call?;
                format!(
                    "Both fail in a library call at {}:{}.",
                    call.file, call.line?
                )
            }
        })
    }
}
