//! Whose version some words speak of.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use foldhash::HashMap;

use crate::crash::{Crash, ProjectRules, Role};
use crate::go::import_path::is_major_version;
use crate::go::list_file::section;

/// A name such as `argo-cd` may be written in this many words.
const LONGEST_NAME: usize = 4;
/// Names are taken from this many crashes of a text.
const MOST_CRASHES: usize = 4;
const PREFIXES: [&str; 4] = ["go-", "terraform-provider-", "packer-plugin-", "pulumi-"];
const SUFFIXES: [&str; 3] = ["-go", "-cli", "-server"];
/// Reporters call `shop-operator` "the operator".
const ROLES: [&str; 6] = [
    "agent",
    "controller",
    "driver",
    "exporter",
    "operator",
    "proxy",
];

/// The sections of `words.txt`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Version,
    Filler,
    Cue,
    Denial,
    Other,
}

pub fn kind_of(word: &str) -> Option<Kind> {
    static KINDS: LazyLock<HashMap<&str, Kind>> = LazyLock::new(|| {
        let sections = [
            ("version", Kind::Version),
            ("filler", Kind::Filler),
            ("cue", Kind::Cue),
            ("denial", Kind::Denial),
            ("other", Kind::Other),
        ];
        let words = |(name, kind): (&'static str, Kind)| {
            let lines = section(include_str!("words.txt"), name);
            lines
                .flat_map(str::split_whitespace)
                .map(move |it| (it, kind))
        };
        sections.into_iter().flat_map(words).collect()
    });
    KINDS.get(word).copied()
}

pub fn has(words: &[String], kind: Kind) -> bool {
    words.iter().any(|word| kind_of(word) == Some(kind))
}

/// In lower case, with `GitVersion` as two words, and without numbers.
pub fn words_of(text: &str) -> Vec<String> {
    let text = text.replace("Version", " version").replace("Info", " info");
    // A panic's message does not speak of a container runtime.
    let text = text.replace("runtime error", "panic");
    let words = text.split(|letter: char| !letter.is_alphanumeric());
    (words.filter(|word| word.starts_with(char::is_alphabetic)))
        .map(str::to_lowercase)
        .collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Program,
    /// No name is given, as in "Client version".
    Unnamed,
    /// A name that may be the program's binary.
    Unknown,
    /// Go, the system or the like.
    Other,
}

/// What the program is called, in lower case and without punctuation.
pub struct Names(BTreeSet<String>);

impl Names {
    pub fn new(project: &str, crashes: &[Crash]) -> Self {
        let mut names = Self(BTreeSet::new());
        names.add_path(project);
        for crash in crashes.iter().take(MOST_CRASHES) {
            let mut crash = crash.clone();
            ProjectRules::default().apply(project, &mut crash);
            for frame in crash.frames.iter().filter(|it| it.role == Role::Own) {
                names.add_path(frame.module.as_deref().unwrap_or_default());
                let is_main = frame.package.as_deref() == Some("main");
                let file = frame.file.as_deref().filter(|_| is_main);
                let below = file.and_then(|file| file.rsplit_once("cmd/")?.1.split_once('/'));
                let folder = file.and_then(|file| file.rsplit('/').nth(1));
                names.add(
                    below
                        .map(|(binary, _)| binary)
                        .or(folder)
                        .unwrap_or_default(),
                );
            }
        }
        names
    }

    /// A repository called `cli` or `server` goes by its owner's name.
    fn add_path(&mut self, path: &str) {
        let path = path.to_lowercase();
        let is_telling = |part: &&str| {
            !is_major_version(part) && !part.contains('.') && kind_of(part) != Some(Kind::Filler)
        };
        let name = path.rsplit('/').find(is_telling).unwrap_or_default();
        self.add(name);
        let short = PREFIXES.iter().filter_map(|it| name.strip_prefix(it));
        let short = short.chain(SUFFIXES.iter().filter_map(|it| name.strip_suffix(it)));
        let role = name
            .rsplit(['-', '_'])
            .next()
            .filter(|it| ROLES.contains(it));
        // As `shop2` goes by "shop".
        let unnumbered = name.trim_end_matches(|it: char| it.is_ascii_digit());
        (short.chain(role).chain([unnumbered])).for_each(|name| self.add(name));
    }

    pub fn add(&mut self, name: &str) {
        let name = words_of(name).concat();
        if name.len() > 1 && name != "main" && kind_of(&name).is_none_or(|it| it == Kind::Other) {
            self.0.insert(name);
        }
    }

    fn ends(&self, words: &[String]) -> bool {
        (1..=LONGEST_NAME.min(words.len()))
            .any(|count| self.0.contains(&words[words.len() - count..].concat()))
    }

    pub fn is_among(&self, words: &[String]) -> bool {
        (1..=words.len()).any(|end| self.ends(&words[..end]))
    }

    /// `Unknown` if the words name anything but the program.
    pub fn sole_owner(&self, words: &[String]) -> Owner {
        let is_plain = |word: &&String| {
            matches!(
                kind_of(word),
                Some(Kind::Version | Kind::Filler | Kind::Cue)
            )
        };
        let name: String = words.iter().filter(|it| !is_plain(it)).cloned().collect();
        match name.as_str() {
            "" => Owner::Unnamed,
            name if self.0.contains(name) => Owner::Program,
            _ => Owner::Unknown,
        }
    }

    /// The last name in the words that lead up to a version.
    pub fn owner_before(&self, words: &[String]) -> Owner {
        for end in (1..=words.len()).rev() {
            match kind_of(&words[end - 1]) {
                _ if self.ends(&words[..end]) => return Owner::Program,
                Some(Kind::Version | Kind::Filler | Kind::Cue) => {}
                Some(Kind::Other) => return Owner::Other,
                Some(Kind::Denial) | None => return Owner::Unknown,
            }
        }
        Owner::Unnamed
    }

    /// The first name in the words after "version" or after a version, as in "1.2 of shop".
    pub fn owner_after(&self, words: &[String]) -> Owner {
        let Some((_, rest)) = words.split_first().filter(|(first, _)| *first == "of") else {
            return Owner::Unnamed;
        };
        let name = rest.iter().position(|it| kind_of(it) != Some(Kind::Filler));
        match name.filter(|&at| kind_of(&rest[at]) != Some(Kind::Cue)) {
            None => Owner::Unnamed,
            Some(at) if self.is_among(&rest[..rest.len().min(at + 2)]) => Owner::Program,
            Some(at) if kind_of(&rest[at]) == Some(Kind::Other) => Owner::Other,
            Some(_) => Owner::Unknown,
        }
    }
}
