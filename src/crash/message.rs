//! The parts of a message that are the same each time a bug strikes.

use super::Crash;
use crate::go::Class;
use crate::go::name::composed;

/// Stands for one or more values in a template.
pub const VALUE: &str = "…";

const MAX_WORDS: usize = 40;
const MAX_LINE_BYTES: usize = 2048;
const DATE_WORDS: [&str; 19] = [
    "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun", "Jan", "Feb", "Mar", "Apr", "May", "Jun",
    "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
];

/// What a message says beyond its class.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Gist {
    /// The message is missing, or holds only indexes, sizes and addresses.
    #[default]
    Nothing,
    /// The type that a value has and, in a type assertion, the one that was wanted.
    Types {
        have: String,
        want: String,
    },
    Text(Template),
}

/// A message with its values blanked out.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Template {
    /// A word keeps the colon that follows it.
    pub words: Vec<String>,
    /// The quoted values that were blanked out.
    pub quoted: Vec<String>,
}

impl Gist {
    /// The gist of a crash whose text was redacted before it was read.
    pub fn of_redacted(crash: &Crash) -> Self {
        Self::with_message(crash, crash.message.as_deref())
    }

    /// The gist of a crash with `message` in the place of its own.
    pub(super) fn with_message(crash: &Crash, message: Option<&str>) -> Self {
        let Some(message) = message else {
            return Self::Nothing;
        };
        match crash.class {
            Class::InterfaceConversion => match &crash.message_parts.want {
                Some(want) => Self::Types {
                    have: plain_type(crash.message_parts.have.as_deref().unwrap_or_default()),
                    want: plain_type(want),
                },
                None => Self::Nothing,
            },
            Class::Unhashable => match message.split_once("able type") {
                Some((_, name)) => Self::Types {
                    have: plain_type(name.trim_start_matches(':')),
                    want: String::new(),
                },
                None => Self::Nothing,
            },
            Class::Custom
            | Class::Reflect
            | Class::RuntimeOther
            | Class::SyncMisuse
            | Class::ChannelMisuse
            | Class::BadSize => Self::Text(Template::of(message)),
            _ => Self::Nothing,
        }
    }
}

fn plain_type(name: &str) -> String {
    let name = name.lines().next().unwrap_or_default();
    let name = &name[..name.floor_char_boundary(MAX_LINE_BYTES)];
    name.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Template {
    /// Reads the first line, and the second too after a mere heading. Further lines tend to be
    /// dumps of data.
    fn of(message: &str) -> Self {
        let message = composed(message);
        let message = message.trim_start_matches("runtime error: ");
        // Go 1.21 gave `panic(nil)` a message.
        let message = if message.starts_with("panic called with nil argument") {
            "nil"
        } else {
            message
        };
        let mut template = Self::default();
        for line in message
            .lines()
            .filter(|line| !line.trim().is_empty())
            .take(2)
        {
            template.push_line(&line[..line.floor_char_boundary(MAX_LINE_BYTES)]);
            if !line.trim_end().ends_with(':') {
                break;
            }
        }
        template.words.truncate(MAX_WORDS);
        template
    }

    fn push_line(&mut self, mut line: &str) {
        while let Some((before, quoted, after)) = split_at_quotes(line) {
            self.push_words(before);
            self.push_value();
            self.quoted.push(quoted.to_owned());
            line = after;
        }
        self.push_words(line);
    }

    fn push_words(&mut self, text: &str) {
        let breaks = |letter: char| letter.is_whitespace() || "()[]{}<>,;".contains(letter);
        for token in text.split(breaks) {
            let (word, assigned) = token
                .split_once('=')
                .map_or((token, false), |(key, _)| (key, true));
            let bare = word.trim_matches(|letter: char| !letter.is_alphanumeric());
            if word.contains(['/', '\\']) || is_value(bare) {
                self.push_value();
            } else if !bare.is_empty() {
                let colon = if word.ends_with(':') { ":" } else { "" };
                self.words.push(format!("{bare}{colon}"));
            }
            if assigned {
                self.push_value();
            }
        }
    }

    fn push_value(&mut self) {
        if self.words.last().is_none_or(|word| word != VALUE) {
            self.words.push(VALUE.to_owned());
        }
    }

    pub fn text(&self) -> String {
        self.words.join(" ")
    }
}

/// The text before, inside and after the first pair of quotes. An apostrophe opens nothing.
fn split_at_quotes(line: &str) -> Option<(&str, &str, &str)> {
    line.match_indices(['"', '\'', '`'])
        .find_map(|(start, quote)| {
            let (before, rest) = (&line[..start], &line[start + 1..]);
            if quote == "'" && before.ends_with(char::is_alphanumeric) {
                return None;
            }
            let (end, _) = rest
                .match_indices(quote)
                .find(|&(end, _)| !rest[..end].ends_with('\\'))?;
            Some((before, &rest[..end], &rest[end + 1..]))
        })
}

fn is_value(word: &str) -> bool {
    // Go's qualified names have capitals; hosts and files seldom do.
    let is_host_or_file = word.contains('.') && !word.contains(char::is_uppercase);
    let is_hex = word.len() >= 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    word.contains(|letter: char| letter.is_ascii_digit() || letter == '@')
        || is_host_or_file
        || is_hex
        || word.contains("REDACTED")
        || DATE_WORDS.contains(&word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_blanked_out() {
        for (message, template) in [
            ("shard 7 has no leader", "shard … has no leader"),
            (
                "open /home/kim/a.conf: permission denied",
                "open … permission denied",
            ),
            (
                r"open C:\Users\kim\a.conf: permission denied",
                "open … permission denied",
            ),
            ("can't find \"a \\\" b\" in 'c d'", "can't find … in …"),
            (
                "lookup db.example.com on 10.0.0.1:53: no such host",
                "lookup … on … no such host",
            ),
            (
                "bad state: user=kim id=deadbeefcafe",
                "bad state: user … id …",
            ),
            ("expired on Fri Dec 25 09:23:31 2026", "expired on …"),
            (
                "invalid config:\n\t  port is unset\n  more",
                "invalid config: port is unset",
            ),
            (
                "codec.Header is too old\nSee the manual",
                "codec.Header is too old",
            ),
        ] {
            assert_eq!(Template::of(message).text(), template);
        }
    }

    #[test]
    fn go_versions_print_one_value_alike() {
        for (old, new) in [
            ("(shop.Code) (0x6c1460,0x79ca10)", "shop.Code(\"E42\")"),
            ("+1.500000e+000", "1.5"),
            ("nil", "panic called with nil argument"),
        ] {
            assert_eq!(Template::of(old).words, Template::of(new).words);
        }
    }
}
