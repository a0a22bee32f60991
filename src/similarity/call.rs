//! One frame that counts, and whether two of them are the same code.

use crate::fingerprint::Role;
use crate::fingerprint::name::{Name, file_name};
use crate::fingerprint::outline::Step;

use super::lists;

/// Hosts whose import paths name an owner before the repository.
const FORGES: [&str; 7] = [
    "github.com",
    "gitlab.com",
    "bitbucket.org",
    "codeberg.org",
    "gitee.com",
    "git.sr.ht",
    "golang.org",
];
/// Folders that say where a package is kept, not what it is.
const LAYOUT_FOLDERS: [&str; 5] = ["pkg", "internal", "src", "lib", "experimental"];
/// Names at least this alike may be one function, renamed.
const RENAMED: f64 = 0.6;

#[derive(Debug, Clone)]
pub struct Call {
    /// The place in the crash's `frames`.
    pub index: Option<usize>,
    pub name: Name,
    pub role: Role,
    /// The file's name, and its folder's; empty where unknown.
    pub file: String,
    pub folder: String,
    pub line: Option<u32>,
    /// The repository's import path; empty where nothing shows it, as often in package `main`.
    pub repository: String,
    /// The program, for a `main` package under `cmd`.
    pub command: Option<String>,
    pub module: Option<String>,
    pub version: Option<String>,
}

/// How two calls stand to each other.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kinship {
    Same,
    /// One closure, named differently by two builds.
    Closure,
    /// One function in two packages: moved, forked or copied to a sibling module.
    Moved,
    /// Two closures of one function, or one closure renumbered.
    Nested,
    /// One name in two packages that may well exist side by side.
    Namesake,
    /// Alike names, by this much, in one package.
    Renamed(f64),
    SameFile,
    None,
}

impl Kinship {
    pub fn is_same_code(self) -> bool {
        matches!(self, Self::Same | Self::Closure | Self::Moved)
    }

    pub fn credit(self) -> f64 {
        match self {
            Self::Same => 1.0,
            Self::Closure | Self::Moved => 0.9,
            Self::Nested => 0.8,
            Self::Namesake => 0.55,
            Self::Renamed(likeness) => 0.75 * likeness,
            Self::SameFile => 0.3,
            Self::None => 0.0,
        }
    }
}

impl Call {
    pub fn new(step: Step<'_>) -> Self {
        let Step {
            index,
            frame,
            mut name,
        } = step;
        let (printed, package) = (
            frame.function.as_deref().unwrap_or_default(),
            frame.package.as_deref(),
        );
        // Some recover handlers print no package; the file's path may have shown it.
        let lacks_package =
            !printed.contains('/') && !package.is_some_and(|package| printed.starts_with(package));
        if lacks_package {
            name = Name::parse_in(package.unwrap_or_default(), printed);
        }
        let path = frame.file.as_deref().unwrap_or_default();
        let mut folders = path.rsplit(['/', '\\']).skip(1);
        let folder = folders.next().unwrap_or_default();
        let is_main = name.package == "main";
        let repository = if is_main {
            repository_in_path(frame.module.as_deref().unwrap_or(path))
        } else {
            repository_of(&name.package).to_owned()
        };
        Self {
            index,
            role: frame.role,
            file: file_name(path).to_owned(),
            folder: folder.split('@').next().unwrap_or_default().to_owned(),
            line: frame.line,
            repository,
            command: (is_main && folders.next() == Some("cmd")).then(|| folder.to_owned()),
            module: frame.module.clone(),
            version: frame.module_version.clone(),
            name,
        }
    }

    pub fn is_standard(&self) -> bool {
        matches!(self.role, Role::StandardLibrary | Role::Runtime)
    }

    /// Whether this name means the same code in any program. `main.run` and `app/util.Parse` do not.
    pub fn is_global(&self) -> bool {
        self.is_standard()
            || self
                .repository
                .split('/')
                .next()
                .is_some_and(|host| host.contains('.'))
    }

    pub fn is_in_repository_of(&self, other: &Self) -> bool {
        (self.is_standard() && other.is_standard()) || self.repository == other.repository
    }

    pub fn is_accessor(&self) -> bool {
        let is_generated = self.file.ends_with(".pb.go") || self.file.starts_with("zz_generated");
        !self.name.is_closure()
            && (is_generated
                || lists::is_accessor(&words(&self.name.function), !self.name.receiver.is_empty()))
    }

    /// Whether code outside the repository can call this by name.
    pub fn is_exported(&self) -> bool {
        self.name.function.starts_with(char::is_uppercase)
            && !self.name.package.split('/').any(|part| part == "internal")
    }

    pub fn has_file_of(&self, other: &Self) -> bool {
        !self.file.is_empty() && self.file == other.file
    }

    pub fn has_line_of(&self, other: &Self) -> bool {
        self.has_file_of(other) && self.line.is_some() && self.line == other.line
    }

    pub fn has_receiver_of(&self, other: &Self) -> bool {
        !self.name.receiver.is_empty()
            && self.name.receiver == other.name.receiver
            && self.name.package == other.name.package
    }

    /// Whether the packages are one, in the same repository or in a fork.
    pub fn has_package_of(&self, other: &Self, one_program: bool) -> bool {
        let is_kin = self.is_global() && other.is_global() && self.is_kin_of(other);
        (one_program && self.name.package == other.name.package)
            || (is_kin && self.place() == other.place())
    }

    /// The words of the receiver and the function, in lower case.
    pub fn words(&self) -> Vec<String> {
        let mut all = words(&self.name.receiver);
        all.extend(words(&self.name.function));
        all
    }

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
        let same_package = a.package == b.package && (one_program || kin);
        let same_file = self.has_file_of(other);
        let two_files = !same_file && !self.file.is_empty() && !other.file.is_empty();
        let same_function = a.receiver == b.receiver && a.function == b.function;

        if a.function.is_empty() || b.function.is_empty() {
            return if same_file {
                Kinship::SameFile
            } else {
                Kinship::None
            };
        }
        if a.package.is_empty() || b.package.is_empty() {
            let is_same = same_function && a.closure == b.closure && !two_files;
            return if is_same {
                Kinship::Same
            } else {
                Kinship::None
            };
        }
        // A package has any number of `init` functions, and a project of `main` functions.
        if same_package
            && same_function
            && two_files
            && matches!(a.function.as_str(), "init" | "main")
        {
            return Kinship::None;
        }
        if same_package && same_function && a.closure == b.closure {
            return Kinship::Same;
        }
        if same_file && (same_package || self.folder == other.folder) && (one_program || kin) {
            let inlined =
                a.is_closure() && b.is_closure() && !same_function && a.maker() == b.maker();
            if inlined || ((a.is_closure() || b.is_closure()) && self.has_line_of(other)) {
                return Kinship::Closure;
            }
        }
        if same_package {
            return if same_function {
                Kinship::Nested
            } else {
                self.kinship_in_package(other)
            };
        }
        let unplaced = self.repository.is_empty() || other.repository.is_empty();
        let both_own = one_program && self.role == Role::Own && other.role == Role::Own;
        let may_have_moved = kin || both_own || (one_program && unplaced);
        if may_have_moved && a.is_closure() == b.is_closure() && self.has_moved_to(other) {
            Kinship::Moved
        } else if same_function && (may_have_moved || same_file) && self.words().len() > 1 {
            Kinship::Namesake
        } else {
            Kinship::None
        }
    }

    fn kinship_in_package(&self, other: &Self) -> Kinship {
        if self.is_standard() {
            return Kinship::None;
        }
        let same_file = self.has_file_of(other);
        let (a, b) = (
            self.name.function.to_lowercase(),
            other.name.function.to_lowercase(),
        );
        let mut likeness =
            strsim::sorensen_dice(&a, &b).max(strsim::normalized_levenshtein(&a, &b));
        if self.name.receiver != other.name.receiver {
            likeness *= 0.75;
        }
        if !same_file {
            likeness *= 0.75;
        }
        match (likeness >= RENAMED, same_file) {
            (true, _) => Kinship::Renamed(likeness),
            (false, true) => Kinship::SameFile,
            (false, false) => Kinship::None,
        }
    }

    /// Whether the repositories are one, a fork of one, or siblings such as `cloud` and `cloud-beta`.
    fn is_kin_of(&self, other: &Self) -> bool {
        let (a, b) = (file_name(&self.repository), file_name(&other.repository));
        !a.is_empty() && (a == b || extends(a, b) || extends(b, a))
    }

    /// Whether two functions in different packages of related repositories are one.
    fn has_moved_to(&self, other: &Self) -> bool {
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
        let package = &self.name.package;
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
}

fn extends(longer: &str, shorter: &str) -> bool {
    longer
        .strip_prefix(shorter)
        .is_some_and(|rest| rest.starts_with('-'))
}

fn repository_of(import_path: &str) -> &str {
    let host = import_path.split('/').next().unwrap_or_default();
    let elements = match (FORGES.contains(&host), host.contains('.')) {
        (true, _) => 3,
        (false, true) => 2,
        (false, false) => 1,
    };
    let end = import_path.match_indices('/').nth(elements - 1);
    end.map_or(import_path, |(slash, _)| &import_path[..slash])
}

/// The repository in a GOPATH, module cache or `-trimpath` path.
fn repository_in_path(path: &str) -> String {
    let inside = ["/pkg/mod/", "/src/"]
        .iter()
        .find_map(|root| path.split_once(root));
    let import_path = inside.map_or(path, |(_, inside)| inside);
    let repository = repository_of(import_path.split('@').next().unwrap_or_default());
    let is_hosted = repository.split_once('/').is_some_and(|(host, _)| {
        host.contains('.')
            && host.starts_with(char::is_alphanumeric)
            && !repository.ends_with(".go")
    });
    if is_hosted {
        repository.to_owned()
    } else {
        String::new()
    }
}

/// Splits `parseHTTPHeader_v2` into `parse`, `http`, `header`, `v2`.
pub fn words(name: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut letters = name.chars().peekable();
    let mut previous = ' ';
    while let Some(letter) = letters.next() {
        if letter.is_alphanumeric() {
            let ends_acronym = letters.peek().is_some_and(|next| next.is_lowercase());
            let starts_word = !previous.is_alphanumeric()
                || (letter.is_uppercase() && (!previous.is_uppercase() || ends_acronym));
            match words.last_mut() {
                Some(word) if !starts_word => word.extend(letter.to_lowercase()),
                _ => words.push(letter.to_lowercase().collect()),
            }
        }
        previous = letter;
    }
    words
}
