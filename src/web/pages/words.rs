//! Numbers, times and names as pages write them.

use std::borrow::Cow;

use chrono::{DateTime, Utc};

use crate::crash::{Frame, ReleaseOrigin, Role};
use crate::go::import_path::readable;

pub trait CountWords {
    /// Such as `12,345`.
    fn grouped(&self) -> String;

    /// Such as `1 crash` or `2 crashes`.
    fn of(&self, noun: &str) -> String {
        let number = self.grouped();
        let ending = match noun {
            _ if number == "1" => "",
            "crash" => "es",
            _ => "s",
        };
        format!("{number} {noun}{ending}")
    }
}

macro_rules! count_words {
    ($($number:ty),*) => {$(
        impl CountWords for $number {
            fn grouped(&self) -> String {
                with_commas(self.to_string())
            }
        }
    )*};
}
count_words!(i32, i64, u32, usize);

fn with_commas(mut number: String) -> String {
    let first_digit = usize::from(number.starts_with('-'));
    let mut end = number.len();
    while end > first_digit + 3 {
        end -= 3;
        number.insert(end, ',');
    }
    number
}

pub trait TimeWords {
    /// Such as `3h ago`.
    fn ago(&self) -> String;
    fn in_full(&self) -> String;
}

impl TimeWords for DateTime<Utc> {
    fn ago(&self) -> String {
        let age = Utc::now() - self;
        match (age.num_minutes(), age.num_hours(), age.num_days()) {
            (..1, ..) => "just now".to_owned(),
            (minutes, 0, _) => format!("{minutes}m ago"),
            (_, hours, 0) => format!("{hours}h ago"),
            (.., days @ ..100) => format!("{days}d ago"),
            _ => self.format("%b %Y").to_string(),
        }
    }

    fn in_full(&self) -> String {
        self.format("%Y-%m-%d %H:%M UTC").to_string()
    }
}

pub trait TextWords {
    /// At most `length` characters, and an ellipsis if there were more.
    fn clip(&self, length: usize) -> Cow<'_, str>;
    /// A function's name as its source spells it.
    fn readable(&self) -> Cow<'_, str>;
    /// A function's name as its import path's folders, and the rest.
    fn split_path(&self) -> (&str, &str);
    /// Each piece between backticks, and whether it is code.
    fn pieces(&self) -> Vec<(&str, bool)>;
}

impl TextWords for str {
    fn clip(&self, length: usize) -> Cow<'_, str> {
        match self.char_indices().nth(length) {
            Some((end, _)) => format!("{}…", &self[..end]).into(),
            None => self.into(),
        }
    }

    fn readable(&self) -> Cow<'_, str> {
        readable(self)
    }

    fn split_path(&self) -> (&str, &str) {
        // Type arguments hold paths of their own.
        let name = self.split(['[', '(']).next().unwrap_or_default();
        self.split_at(name.rfind('/').map_or(0, |slash| slash + 1))
    }

    fn pieces(&self) -> Vec<(&str, bool)> {
        let is_code = [false, true].into_iter().cycle();
        self.split('`').zip(is_code).collect()
    }
}

impl Frame {
    pub(super) fn name(&self) -> &str {
        self.function.as_deref().unwrap_or("(unnamed function)")
    }

    /// Its file and line, with the path cut to the last folder.
    pub(super) fn short_place(&self) -> String {
        self.with_line(&short_file(self.file.as_deref().unwrap_or_default()))
    }

    pub(super) fn place(&self) -> String {
        self.with_line(self.file.as_deref().unwrap_or_default())
    }

    fn with_line(&self, file: &str) -> String {
        let line = self.line.map(|line| format!(":{line}"));
        format!("{}{}", file.clip(300), line.unwrap_or_default())
    }

    /// Whose code it is.
    pub(super) fn owner(&self) -> String {
        match (self.role, &self.module, &self.module_version) {
            (Role::Dependency, Some(module), Some(version)) => {
                format!("{} {}", module.clip(200), version.clip(100))
            }
            (Role::Dependency, Some(module), None) => module.clip(200).into_owned(),
            (role, ..) => role_name(role).to_owned(),
        }
    }
}

/// A path cut to its last folder, unless that is a module's version.
pub fn short_file(path: &str) -> String {
    let mut parts = path.rsplit(['/', '\\']);
    let name = parts.next().unwrap_or_default();
    match parts.next().filter(|folder| !folder.contains('@')) {
        Some(folder) => format!("{folder}/{name}"),
        None => name.to_owned(),
    }
}

pub fn role_name(role: Role) -> &'static str {
    match role {
        Role::Runtime => "runtime",
        Role::StandardLibrary => "standard library",
        Role::Dependency => "dependency",
        Role::Own => "own code",
        Role::Handler => "handler",
    }
}

impl ReleaseOrigin {
    pub(super) fn phrase(self) -> &'static str {
        match self {
            Self::Submitter => "as submitted",
            Self::ModulePath => "from the module's path",
            Self::PluginBanner => "from the plugin's banner",
            Self::Stated => "as the text states",
            Self::Doubted => "as stated, though the source does not fit",
            Self::Issue => "as the issue states",
            Self::Inferred => "inferred from the source",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_grouped_and_agree_with_their_noun() {
        assert_eq!((-123_456_i64).grouped(), "-123,456");
        assert_eq!(1_234_567_i64.of("crash"), "1,234,567 crashes");
        assert_eq!(1_usize.of("frame"), "1 frame");
    }

    #[test]
    fn a_path_in_type_arguments_is_not_the_functions() {
        assert_eq!(
            "a.io/b/c.Map[d.io/e.T]".split_path(),
            ("a.io/b/", "c.Map[d.io/e.T]")
        );
    }
}
