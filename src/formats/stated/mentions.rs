//! Finds the places in a text that state the program's version.

use std::cell::LazyCell;
use std::sync::LazyLock;

use regex::Regex;

use super::patterns::compiled;
use super::program::Program;
use super::words::{Kind, Names, Owner, has, kind_of, words_of};
use crate::crash::Crash;
use crate::formats::text::clip;
use crate::go::release;

const LONGEST_LINE: usize = 1000;
const LONGEST_HEADING: usize = 250;
const LONGEST_VERSION: usize = 100;
const MOST_MENTIONS: usize = 200;
/// A heading or a command speaks for this many lines of text.
const FIELD_LINES: u32 = 12;
/// The command that crashed is looked for in this many lines before the crash.
const COMMAND_LINES: usize = 4;

/// The first group leaves out what does not order a release, such as `-linux-amd64`.
static VERSION: LazyLock<Regex> = LazyLock::new(|| {
    let core = r"v?[0-9]{1,4}\.[0-9]{1,4}(?:\.[0-9]{1,5})?";
    let stage = r"-?(?:alpha|beta|rc|pre|dev|snapshot|nightly)(?:[.-]?[0-9]+)*";
    let commit = r"-[0-9]+-g[0-9a-f]{7,}|-(?:0\.)?[0-9]{14}-[0-9a-f]{12}";
    Regex::new(&format!("(?i-u)({core}(?:{stage})?(?:{commit})?)")).expect("the pattern is valid")
});

/// How surely a version is the program's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// "It crashes on 1.2.3."
    Sentence,
    /// "Version: 1.2.3"
    Field,
    /// "shop version 1.2.3"
    Named,
    /// An owner's pattern found it.
    Pattern,
}

pub struct Mention {
    pub version: String,
    /// From 1.
    pub line: u32,
    pub certainty: Certainty,
}

/// The heading, question or command that the lines being read stand under.
#[derive(Clone, Copy)]
struct Field {
    owner: Owner,
    lines_left: u32,
    is_answered: bool,
}

/// In the text's order. The lines of `crashes` are not prose.
pub fn mentions(text: &str, crashes: &[Crash], program: Program<'_>) -> Vec<Mention> {
    let mut found = by_patterns(text, program.patterns);
    let mut traces = Vec::from_iter(crashes.iter().flat_map(|crash| &crash.source_lines));
    traces.sort_by_key(|span| span.first);
    let mut traces = traces.into_iter().peekable();
    let names = LazyCell::new(|| {
        let mut names = Names::new(program.project, crashes);
        names.add(command_before(text, crashes).unwrap_or_default());
        names
    });
    let mut is_fenced = false;
    let (mut field, mut is_in_comment) = (None::<Field>, false);
    // Headings are read only once a version follows them, since most texts have none.
    let mut unread = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        while traces.next_if(|span| span.last < number).is_some() {}
        if traces.peek().is_some_and(|span| span.first <= number) {
            field = None;
            unread.clear();
            continue;
        }
        let line = without_comment(line, &mut is_in_comment).trim_end();
        let is_fence = line.trim_start().starts_with("```");
        is_fenced ^= is_fence;
        // The output of `uname -a` has the host's name before the kernel's version.
        if !line.contains(char::is_alphanumeric) || is_fence || line.contains(" SMP ") {
            continue;
        }
        let line = clip(line, LONGEST_LINE);
        if !VERSION.is_match(line) {
            unread.push(line);
            continue;
        }
        let near = unread.len().saturating_sub(FIELD_LINES as usize + 1);
        for earlier in unread.drain(..).skip(near) {
            field = heading(earlier, &names).unwrap_or_else(|| aged(field));
        }
        read_line(
            (line, is_fenced),
            &names,
            &mut field,
            |version, certainty| {
                found.push(Mention {
                    version,
                    line: number,
                    certainty,
                });
            },
        );
        field = aged(field);
        if found.len() > MOST_MENTIONS {
            // So many are a list of something else, or a log of many starts.
            found.retain(|it| it.certainty == Certainty::Pattern);
            break;
        }
    }
    found.sort_by_key(|it| it.line);
    found
}

/// The program that was started at a shell's prompt just before the first crash. Its name may not be
/// its repository's.
fn command_before<'a>(text: &'a str, crashes: &[Crash]) -> Option<&'a str> {
    static PROMPT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^(?:\S+[$#>%]|\s?[$%❯➜]) (?:sudo )?(?:\S*[/\\])?([\w-]+)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let start = crashes.first()?.source_lines.first()?.first as usize;
    let near = text
        .lines()
        .take(start.saturating_sub(1))
        .skip(start.saturating_sub(COMMAND_LINES + 1));
    let command = near
        .filter_map(|line| PROMPT.captures(line)?.get(1))
        .last()?;
    Some(command.as_str()).filter(|name| kind_of(&name.to_lowercase()).is_none())
}

/// The version that stands alone in brackets, as in "It crashes (v1.2.3)", unless another
/// program's name comes before it.
pub fn in_brackets(text: &str) -> Option<&str> {
    let found = VERSION.find_iter(text).find(|it| {
        text[..it.start()].ends_with(['(', '[']) && text[it.end()..].starts_with([')', ']'])
    })?;
    let is_alone = VERSION.find_iter(text).count() == 1 && !has(&words_of(text), Kind::Other);
    (is_alone && found.as_str().starts_with('v')).then_some(found.as_str())
}

pub fn without_versions(text: &str) -> String {
    VERSION.replace_all(text, " ").into_owned()
}

fn by_patterns(text: &str, sources: &[String]) -> Vec<Mention> {
    let mut found = Vec::new();
    for pattern in sources.iter().filter_map(|source| compiled(source)) {
        let groups = pattern.captures_iter(text).take(MOST_MENTIONS / 2);
        for group in groups.filter_map(|groups| groups.get(1)) {
            let version = group.as_str().trim();
            if (1..=LONGEST_VERSION).contains(&version.len()) && !version.contains(char::is_control)
            {
                found.push(Mention {
                    version: version.to_owned(),
                    line: text[..group.start()].matches('\n').count() as u32 + 1,
                    certainty: Certainty::Pattern,
                });
            }
        }
    }
    found
}

/// Templates give examples in HTML comments. The longer side of a line with one is kept.
fn without_comment<'a>(line: &'a str, is_in_comment: &mut bool) -> &'a str {
    let opening = if *is_in_comment {
        Some(0)
    } else {
        line.find("<!--")
    };
    let Some((before, rest)) = opening.map(|at| line.split_at(at)) else {
        return line;
    };
    let after = rest.rsplit_once("-->").map(|(_, after)| after);
    *is_in_comment = after.is_none();
    let after = after.unwrap_or_default();
    if VERSION.is_match(after) {
        after
    } else {
        before
    }
}

fn aged(field: Option<Field>) -> Option<Field> {
    let field = field?;
    let lines_left = field.lines_left.checked_sub(1)?;
    Some(Field {
        lines_left,
        ..field
    })
}

/// The field that a line opens: `Some(None)` for a heading that is about no version, and `None` for
/// a line that is no heading.
fn heading(line: &str, names: &Names) -> Option<Option<Field>> {
    let (line, words) = (line.trim(), words_of(line));
    let is_marked = line.starts_with(['#', '$', '❯', '➜', '%']) || line.starts_with("**");
    let is_marked = is_marked || line.trim_end_matches('*').ends_with([':', '?']);
    let is_short = words.len() <= 5;
    if line.len() > LONGEST_HEADING || !(is_marked || is_short || line.contains('?')) {
        return None;
    }
    let owner = match owner_of_question(&words, names) {
        // A sentence that merely ends in "version:" asks for none.
        Some(Owner::Unknown) if !is_short && !line.contains('?') => return Some(None),
        Some(owner) => owner,
        // As in "Client:", which docker prints under the command.
        None if names.owner_before(&words) == Owner::Unnamed => return None,
        None if is_short && names.is_among(&words) => return None,
        None if is_marked && has(&words, Kind::Other) && is_short => Owner::Other,
        None => return is_marked.then_some(None),
    };
    Some(Some(Field {
        owner,
        lines_left: FIELD_LINES,
        is_answered: false,
    }))
}

/// Whose version the words ask for, if they ask for one.
fn owner_of_question(words: &[String], names: &Names) -> Option<Owner> {
    let asked = (0..words.len()).filter(|&at| kind_of(&words[at]) == Some(Kind::Version));
    let mut owners = asked.map(|at| match names.owner_after(&words[at + 1..]) {
        Owner::Unnamed => names.owner_before(&words[..at]),
        named => named,
    });
    let first = owners.next()?;
    let is_ours = first != Owner::Other && owners.any(|it| it == Owner::Program);
    Some(if is_ours { Owner::Program } else { first })
}

fn read_line(
    (line, is_fenced): (&str, bool),
    names: &Names,
    field: &mut Option<Field>,
    mut take: impl FnMut(String, Certainty),
) {
    let (mut done, mut is_of_another) = (0, false);
    for found in VERSION.find_iter(line) {
        let (before, after) = (&line[..found.start()], &line[found.end()..]);
        let Some(version) = standalone(before, found.as_str(), after) else {
            continue;
        };
        let lead = &line[std::mem::replace(&mut done, found.end())..found.start()];
        // A form's question and its answer may share a line.
        let (question, lead) = lead.rsplit_once('?').unwrap_or(("", lead));
        if !question.is_empty() {
            *field = heading(&format!("{question}?"), names).unwrap_or(*field);
        }
        let sentence_start = last_sentence(before);
        let sentence_end = after.split([',', ';']).next().unwrap_or_default();
        let sentence_end = sentence_end.split(". ").next().unwrap_or_default();
        let place = Place {
            label: words_of(last_sentence(lead)),
            tail: words_of(sentence_end),
            is_config: is_config_key(lead)
                && !version.starts_with('v')
                && (is_fenced || line.starts_with(' ')),
            has_patch: version.matches('.').count() > 1,
        };
        // As in "Kubernetes: client 1.29.1, server 1.30.2".
        let owner = names.owner_before(&place.label);
        let is_module = lead
            .split_whitespace()
            .next_back()
            .is_some_and(|it| it.contains('/'));
        is_of_another = owner == Owner::Other
            || is_module && owner == Owner::Unknown
            || is_of_another && owner == Owner::Unnamed;
        let is_denied = is_of_another && names.owner_after(&place.tail) != Owner::Program
            || has(&words_of(sentence_start), Kind::Denial)
            || has(&place.tail, Kind::Denial)
            || sentence_start.contains("e.g")
            || place.is_upgraded_from();
        if let Some(certainty) = place.certainty(names, field).filter(|_| !is_denied) {
            take(version, certainty);
        }
    }
}

fn last_sentence(text: &str) -> &str {
    let start = text
        .rmatch_indices(". ")
        .find(|(at, _)| !text[..*at].ends_with("e.g"));
    start.map_or(text, |(at, _)| &text[at + 2..])
}

/// As in a chart or a compose file.
fn is_config_key(lead: &str) -> bool {
    let key = lead.trim_matches([' ', '\t', '"', '\'', ':', '=']);
    lead.contains([':', '=']) && (key == "version" || key == "tag")
}

/// The version, unless it is part of an address, a path, a measure or a range, or a flag's value.
fn standalone(before: &str, found: &str, after: &str) -> Option<String> {
    let word_before = before
        .rsplit(char::is_whitespace)
        .next()
        .unwrap_or_default();
    let word_after = after.split(char::is_whitespace).next().unwrap_or_default();
    let mut next = after.chars();
    let goes_on = match next.next() {
        Some('.') => next.next().is_some_and(char::is_alphanumeric),
        Some('+') => !next.next().is_some_and(char::is_alphanumeric),
        Some(letter) => letter.is_alphanumeric() || "%/\\".contains(letter),
        None => false,
    };
    let is_range = [">=", "<=", "~>", "<", "^", "~", "!="]
        .iter()
        .any(|sign| before.trim_end().ends_with(sign));
    let is_inside = before.ends_with(|it: char| it.is_alphanumeric() || it == '.')
        || word_before.contains("://")
        || word_after.contains(".go");
    let last_word = before.split_whitespace().next_back().unwrap_or_default();
    let is_flags_value = last_word.len() == 2
        && last_word.starts_with('-')
        && last_word != "-v"
        && last_word.ends_with(char::is_alphabetic);
    if goes_on || is_range || is_inside || is_flags_value {
        return None;
    }
    let mut version = found.to_ascii_lowercase();
    // `1.2.3rc1` is ordered as `1.2.3-rc1`.
    if let Some(at) = version[1..].find(|it: char| it.is_ascii_alphabetic() || it == '-')
        && !version[at + 1..].starts_with('-')
    {
        version.insert(at + 1, '-');
    }
    let is_unset = version.trim_start_matches('v').starts_with("0.0.0");
    (release::is_version(&version) && !is_unset).then_some(version)
}

/// The words around a version.
struct Place {
    label: Vec<String>,
    tail: Vec<String>,
    is_config: bool,
    has_patch: bool,
}

impl Place {
    fn is_upgraded_from(&self) -> bool {
        let near = &self.label[self.label.len().saturating_sub(3)..];
        let has_word = |words: &[String], word: &str| words.iter().any(|it| it == word);
        has_word(near, "since")
            || self.tail.first().is_some_and(|it| it == "to")
            || has_word(near, "from") && self.label.iter().any(|it| it.starts_with("up"))
    }

    fn certainty(&self, names: &Names, field: &mut Option<Field>) -> Option<Certainty> {
        let owner = match names.owner_after(&self.tail) {
            Owner::Unnamed => names.owner_before(&self.label),
            Owner::Unknown => return None,
            named => named,
        };
        let says_version = has(&self.label, Kind::Version);
        match (owner, field) {
            (Owner::Other, _) => None,
            (Owner::Program, field) => {
                field.iter_mut().for_each(|it| it.is_answered = true);
                (self.has_patch || says_version || self.is_right_after_name(names))
                    .then_some(Certainty::Named)
            }
            (_, Some(field)) if matches!(field.owner, Owner::Program | Owner::Unnamed) => {
                // A server's version counts beside its client's, since either may have crashed.
                let is_server = self.label.iter().any(|it| it == "server");
                let is_first = !std::mem::replace(&mut field.is_answered, true);
                match (owner, field.owner) {
                    _ if !is_first && !is_server => None,
                    (Owner::Unnamed, Owner::Program) => Some(Certainty::Named),
                    _ => Some(Certainty::Field),
                }
            }
            (_, Some(_)) => None,
            _ if self.is_config || !self.has_patch && !says_version => None,
            (Owner::Unnamed, None) if says_version => Some(Certainty::Field),
            (_, None) => self.has_cue().then_some(Certainty::Sentence),
        }
    }

    fn is_right_after_name(&self, names: &Names) -> bool {
        let last = self.label.last().and_then(|word| kind_of(word));
        names.is_among(&self.label) && last.is_none_or(|it| it == Kind::Other)
    }

    /// Whether a word such as "on" or "using" leads up to it, with no name after that word, and no
    /// other product in the sentence.
    fn has_cue(&self) -> bool {
        let is_plain = |word: &&String| matches!(kind_of(word), Some(Kind::Version | Kind::Filler));
        let leading = self.label.iter().rev().find(|word| !is_plain(word));
        leading.map_or(!self.label.is_empty(), |word| {
            kind_of(word) == Some(Kind::Cue)
        }) && !has(&self.label, Kind::Other)
    }
}
