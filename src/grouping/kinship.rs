//! Whether two calls are the same code, though paths and names drift.

use super::call::{CLOSE_LINES, Call, words};
use crate::crash::Role;
use crate::go::name::file_name;

/// Folders that say where a package is kept, not what it is.
const LAYOUT_FOLDERS: [&str; 5] = ["pkg", "internal", "src", "lib", "experimental"];
/// Names at least this alike may be one function, renamed.
const RENAMED: f64 = 0.7;
/// Words at least this alike are one, such as `params` and `parameters`.
const SAME_WORD: f64 = 0.85;
/// Nearer the top of a file, unrelated code shares lines by chance.
const LEAST_TELLING_LINE: u32 = 100;

/// How two calls stand to each other.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kinship {
    Same,
    /// One closure, named differently by two builds.
    Closure,
    /// One function in two packages: moved, forked or copied to a sibling module.
    Moved,
    /// One line of one file, where a stack has no names.
    Nameless,
    /// Two closures of one function, one closure renumbered, or two `init`s of one package.
    Nested,
    /// One name in two packages that may well exist side by side.
    Namesake,
    /// Alike names in one package.
    Renamed,
    SameFile,
    None,
}

impl Kinship {
    pub fn is_same_code(self) -> bool {
        matches!(
            self,
            Self::Same | Self::Closure | Self::Moved | Self::Nameless
        )
    }

    pub fn credit(self) -> f64 {
        match self {
            Self::Same => 1.0,
            Self::Closure | Self::Moved | Self::Nameless => 0.9,
            Self::Nested => 0.8,
            Self::Namesake | Self::Renamed => 0.6,
            Self::SameFile => 0.3,
            Self::None => 0.0,
        }
    }
}

impl Call {
    /// `one_program` says whether both calls may come from one project.
    pub fn kinship(&self, other: &Self, one_program: bool) -> Kinship {
        let comparable = one_program || (self.is_global() && other.is_global());
        let two_commands =
            self.command.is_some() && other.command.is_some() && self.command != other.command;
        if !comparable || two_commands || self.is_standard() != other.is_standard() {
            return Kinship::None;
        }
        let (a, b) = (&self.name, &other.name);
        let kin = self.is_kin_of(other);
        let same_package =
            a.package == b.package && (one_program || self.import_path == other.import_path);
        let same_file = self.has_file_of(other);
        let two_files = !same_file && !self.file.is_empty() && !other.file.is_empty();
        let same_function = a.receiver == b.receiver && a.function == b.function;

        if !self.is_named() || !other.is_named() {
            // The folder of a `main` package is wherever it was built.
            let is_main = one_program && (a.package == "main" || b.package == "main");
            let one_folder = self.folder == other.folder && (one_program || kin);
            return match self
                .distance_to(other)
                .filter(|_| one_folder || same_package || is_main)
            {
                Some(0) => Kinship::Nameless,
                Some(_) => Kinship::SameFile,
                None => Kinship::None,
            };
        }
        let is_unqualified = a.package.is_empty() || b.package.is_empty();
        let same_name = same_function && a.closure == b.closure;
        // A package has any number of `init` functions, and a project of `main` functions.
        match a.function.as_str() {
            _ if is_unqualified && same_name && !two_files => return Kinship::Same,
            _ if is_unqualified => return Kinship::None,
            _ if !same_package || !same_function => {}
            "init" if two_files && a.is_init() && b.is_init() => return Kinship::Nested,
            "init" | "main" if two_files => return Kinship::None,
            _ if same_name => return Kinship::Same,
            _ => {}
        }
        if same_file && (same_package || self.folder == other.folder) && (one_program || kin) {
            let inlined =
                a.is_closure() && b.is_closure() && !same_function && a.maker() == b.maker();
            if inlined || ((a.is_closure() || b.is_closure()) && self.has_line_of(other)) {
                return Kinship::Closure;
            }
        }
        if same_package {
            let others = [a.receiver != b.receiver, !same_file].map(i32::from);
            let likeness =
                || name_likeness(&a.function, &b.function) * 0.75_f64.powi(others[0] + others[1]);
            return match same_file {
                _ if same_function => Kinship::Nested,
                _ if self.is_standard() => Kinship::None,
                _ if likeness() >= RENAMED => Kinship::Renamed,
                true => Kinship::SameFile,
                false => Kinship::None,
            };
        }
        let unplaced = self.repository.is_empty() || other.repository.is_empty();
        let both_own = one_program && self.role == Role::Own && other.role == Role::Own;
        let may_have_moved = kin || both_own || (one_program && unplaced);
        let has_moved = may_have_moved && self.has_moved_to(other);
        if a.is_closure() == b.is_closure()
            && (has_moved || (same_function && self.is_in_copy_of(other)))
        {
            Kinship::Moved
        } else if same_function && (may_have_moved || same_file) && self.words().len() > 1 {
            Kinship::Namesake
        } else {
            Kinship::None
        }
    }

    /// Whether the repositories are one, a fork of one, or siblings such as `cloud` and `cloud-beta`.
    pub fn is_kin_of(&self, other: &Self) -> bool {
        let (a, b) = (file_name(&self.repository), file_name(&other.repository));
        !a.is_empty() && (a == b || extends(a, b) || extends(b, a))
    }

    /// Whether namesakes are in a library and a fork of it that has a new name but few changes.
    fn is_in_copy_of(&self, other: &Self) -> bool {
        self.distance_to(other)
            .is_some_and(|lines| lines <= CLOSE_LINES)
            && self.line.min(other.line) >= Some(LEAST_TELLING_LINE)
            && self.repository != other.repository
            && (self.role == Role::Dependency || other.role == Role::Dependency)
    }

    /// Whether two functions in different packages of related repositories are one.
    fn has_moved_to(&self, other: &Self) -> bool {
        let last_letter = |call: &Self| call.name.function.bytes().next_back();
        if last_letter(self) != last_letter(other) {
            return false;
        }
        let (here, there) = (self.place(), other.place());
        let same_name = self.words() == other.words();
        let alike = |a: &&str, b: &&str| {
            a == b || (self.repository != other.repository && (extends(a, b) || extends(b, a)))
        };
        let changes = here
            .iter()
            .zip(&there)
            .filter(|(a, b)| !alike(a, b))
            .count();
        if here.len() == there.len() && changes == 0 {
            return same_name && (self.has_file_of(other) || self.words().len() > 1);
        }
        // Backends, API versions and services keep like-named functions in folders side by side.
        let side_by_side =
            here.len() == there.len() && (changes == 1 || here.last() == there.last());
        let one_release = self.version.is_some() && self.version == other.version;
        if side_by_side || one_release {
            return false;
        }
        if same_name {
            let length = self.words().len();
            let same_package_name = self.name.package_name() == other.name.package_name();
            return match (self.has_file_of(other), same_package_name) {
                (true, true) => true,
                (true, false) => length >= 3,
                (false, _) => length >= 3 && self.has_file_like(other),
            };
        }
        // A function that moves into package `ecs` drops the `Ecs` from its name.
        let paths = words(&format!("{}/{}", self.name.package, other.name.package));
        let essence = |call: &Self| {
            let mut words = call.words();
            words.retain(|word| !paths.contains(word));
            words
        };
        let core = essence(self);
        core.len() >= 3 && core == essence(other) && self.has_file_like(other)
    }

    /// The package's path within its repository.
    fn place(&self) -> Vec<&str> {
        let package = if self.import_path.is_empty() {
            &self.name.package
        } else {
            &self.import_path
        };
        let inside = package
            .strip_prefix(self.repository.as_str())
            .unwrap_or(package);
        inside
            .split('/')
            .filter(|part| !part.is_empty() && !LAYOUT_FOLDERS.contains(part))
            .collect()
    }

    /// Whether the file names share a word, or one is unknown.
    fn has_file_like(&self, other: &Self) -> bool {
        let stem = |call: &Self| words(call.file.trim_end_matches(".go"));
        let (a, b) = (stem(self), stem(other));
        a.is_empty() || b.is_empty() || a.iter().any(|word| b.contains(word))
    }

    /// Whether the packages are one, in the same repository or in a fork.
    pub fn has_package_of(&self, other: &Self, one_program: bool) -> bool {
        let is_kin = self.is_global() && other.is_global() && self.is_kin_of(other);
        (one_program && self.name.package == other.name.package)
            || (is_kin && self.place() == other.place())
    }
}

/// The share of two names' words that have a like word in the other.
fn name_likeness(a: &str, b: &str) -> f64 {
    let (a, b) = (words(a), words(b));
    let shared = |these: &[String], those: &[String]| {
        let is_like = |word: &String, other: &String| {
            word == other
                || (word.get(..1) == other.get(..1)
                    && strsim::jaro_winkler(word, other) >= SAME_WORD)
        };
        these
            .iter()
            .filter(|word| those.iter().any(|other| is_like(word, other)))
            .count()
    };
    (shared(&a, &b) + shared(&b, &a)) as f64 / (a.len() + b.len()).max(1) as f64
}

fn extends(longer: &str, shorter: &str) -> bool {
    longer
        .strip_prefix(shorter)
        .is_some_and(|rest| rest.starts_with('-'))
}
