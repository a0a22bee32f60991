//! One frame that counts.

use super::lists;
use crate::crash::Role;
use crate::crash::outline::Step;
use crate::go::import_path::{plain_package, repository_of};
use crate::go::name::{Name, file_name};

/// A small edit moves a line no further than this.
pub const CLOSE_LINES: u32 = 10;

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
    /// The package's and the repository's paths; empty where nothing shows them, as often in `main`.
    pub import_path: String,
    pub repository: String,
    /// The program, for a `main` package under `cmd`.
    pub command: Option<String>,
    pub module: Option<String>,
    pub version: Option<String>,
    /// Whether a pointer method ran on nil; None for other functions, and where nothing shows it.
    pub nil_receiver: Option<bool>,
}

impl Call {
    pub fn new(step: Step<'_>) -> Self {
        let Step {
            index,
            frame,
            mut name,
        } = step;
        let printed = frame.function.as_deref().unwrap_or_default();
        let package = frame.package.as_deref();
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
        let import_path = if is_main {
            main_import_path(path, frame.module.as_deref())
        } else {
            name.package.clone()
        };
        let is_pointer_method = printed.contains("(*") && !name.is_closure();
        Self {
            index,
            role: frame.role,
            file: file_name(path).to_owned(),
            folder: folder.split('@').next().unwrap_or_default().to_owned(),
            line: frame.line,
            repository: repository_of(&import_path).to_owned(),
            import_path,
            command: (is_main && folders.next() == Some("cmd")).then(|| folder.to_owned()),
            module: frame.module.clone(),
            version: frame.module_version.clone(),
            nil_receiver: frame.first_argument_zero.filter(|_| is_pointer_method),
            name,
        }
    }

    /// False in a layout that prints only files and lines.
    pub fn is_named(&self) -> bool {
        !self.name.function.is_empty()
    }

    pub fn is_standard(&self) -> bool {
        matches!(self.role, Role::StandardLibrary | Role::Runtime)
    }

    /// Whether this name means the same code in any program. `main.run` and `app/util.Parse` do not.
    pub fn is_global(&self) -> bool {
        let host = self.repository.split('/').next().unwrap_or_default();
        self.is_standard() || host.contains('.')
    }

    pub fn is_in_repository_of(&self, other: &Self) -> bool {
        if self.is_standard() || other.is_standard() {
            return self.is_standard() == other.is_standard();
        }
        // On a private host an import path does not show where the repository's name ends.
        let origin = |call: &Self| (call.role, call.version.is_some());
        let have_files = !self.file.is_empty() && !other.file.is_empty();
        self.repository == other.repository && (!have_files || origin(self) == origin(other))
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

    /// Whether only its own repository can have called this. A closure may have been handed out.
    pub fn is_private(&self) -> bool {
        self.is_named() && !self.is_exported() && !self.name.is_closure()
    }

    pub fn has_file_of(&self, other: &Self) -> bool {
        !self.file.is_empty() && self.file == other.file
    }

    pub fn has_line_of(&self, other: &Self) -> bool {
        self.distance_to(other) == Some(0)
    }

    /// In lines, within files of one name.
    pub fn distance_to(&self, other: &Self) -> Option<u32> {
        (self.has_file_of(other)).then_some(self.line?.abs_diff(other.line?))
    }

    /// Whether all but the package agrees.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        let (a, b) = (&self.name, &other.name);
        self.is_named()
            && self.has_file_of(other)
            && a.receiver == b.receiver
            && a.function == b.function
    }

    pub fn has_receiver_of(&self, other: &Self) -> bool {
        !self.name.receiver.is_empty()
            && self.name.receiver == other.name.receiver
            && self.name.package == other.name.package
    }

    /// Its name for a reason, or its file and line where it has none.
    pub fn label(&self) -> String {
        match self.line {
            Some(line) if !self.is_named() => format!("{}:{line}", self.file),
            _ => self.name.to_string(),
        }
    }

    /// The words of the receiver and the function, in lower case.
    pub fn words(&self) -> Vec<String> {
        let mut all = words(&self.name.receiver);
        all.extend(words(&self.name.function));
        all
    }
}

/// The import path of a `main` package, where a GOPATH, module cache or `-trimpath` path shows it.
fn main_import_path(file: &str, module: Option<&str>) -> String {
    let host = module
        .and_then(|module| module.split('/').next())
        .filter(|host| host.contains('.'));
    let Some(start) = host.and_then(|host| file.find(host)) else {
        return String::new();
    };
    let folder = file[start..]
        .rsplit_once('/')
        .map_or("", |(folder, _)| folder);
    let elements = folder
        .split('/')
        .map(|element| element.split('@').next().unwrap_or_default());
    plain_package(&elements.collect::<Vec<_>>().join("/"))
}

/// Splits `parseHTTPHeader_v2` into `parse`, `http`, `header`, `v2`.
pub fn words(name: &str) -> Vec<String> {
    let words = crate::go::name::words(name);
    words.split_whitespace().map(str::to_owned).collect()
}
