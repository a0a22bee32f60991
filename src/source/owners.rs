//! A file's owners by CODEOWNERS, as GitHub, GitLab and Gitea each read it.

use std::collections::BTreeMap;

use glob::{MatchOptions, Pattern};

use crate::model::TrackerKind;

const MOST_OWNERS: usize = 20;

/// Where the file may be, first choice first, and whose rules each place implies.
pub fn places(forge: Option<TrackerKind>) -> Vec<(&'static str, TrackerKind)> {
    let usual = forge.unwrap_or(TrackerKind::Github);
    let all = [
        (".github/CODEOWNERS", TrackerKind::Github),
        ("CODEOWNERS", usual),
        ("docs/CODEOWNERS", usual),
        (".gitlab/CODEOWNERS", TrackerKind::Gitlab),
        (".gitea/CODEOWNERS", TrackerKind::Gitea),
    ];
    let mut all = all.to_vec();
    // A mirror on another forge keeps the file where its home wants it.
    all.sort_by_key(|(_, kind)| *kind != usual);
    all
}

pub fn owners(rules: &str, forge: TrackerKind, path: &str) -> Vec<String> {
    let lines = rules.trim_start_matches('\u{feff}').lines().map(words);
    let found = match forge {
        TrackerKind::Gitea => by_expressions(lines, path),
        TrackerKind::Github | TrackerKind::Gitlab => by_globs(lines, forge, path),
    };
    let mut owners = Vec::new();
    for owner in found.into_iter().filter(|owner| owner.contains('@')) {
        if !owners.contains(&owner) && owners.len() < MOST_OWNERS {
            owners.push(owner);
        }
    }
    owners
}

/// A line's words up to a comment. `\ ` is a space within a word.
fn words(line: &str) -> Vec<String> {
    let line = line.replace("\\ ", "\0");
    let words = line
        .split_whitespace()
        .take_while(|it| !it.starts_with('#'));
    words.map(|word| word.replace('\0', " ")).collect()
}

/// Every rule that matches counts.
fn by_expressions(lines: impl Iterator<Item = Vec<String>>, path: &str) -> Vec<String> {
    let matches = |pattern: &String| {
        let expression = pattern.trim_start_matches('!').replace("\\\\", "\\");
        let mut expression = regex::RegexBuilder::new(&format!("^(?:{expression})$"));
        let expression = expression.size_limit(1 << 18).build();
        expression.is_ok_and(|it| it.is_match(path) != pattern.starts_with('!'))
    };
    let matching = lines.filter(|words| words.first().is_some_and(matches));
    matching
        .flat_map(|words| words.into_iter().skip(1))
        .collect()
}

/// The last rule that matches counts, in each of GitLab's sections.
fn by_globs(
    lines: impl Iterator<Item = Vec<String>>,
    forge: TrackerKind,
    path: &str,
) -> Vec<String> {
    // A section's owners, or `None` once it has excluded the file.
    let mut sections = BTreeMap::<String, Option<Vec<String>>>::new();
    let (mut section, mut defaults) = (String::new(), Vec::new());
    for mut words in lines.filter(|words| !words.is_empty()) {
        let line = words.join(" ");
        if let Some((name, rest)) =
            (line.trim_start_matches('^').strip_prefix('[')).and_then(|it| it.split_once(']'))
        {
            section = name.to_lowercase();
            defaults = rest.split(' ').map(str::to_owned).collect();
            continue;
        }
        let pattern = words.remove(0);
        if is_match(pattern.trim_start_matches('!'), forge, path) {
            let owners = sections.entry(section.clone()).or_insert(Some(Vec::new()));
            let named = if words.is_empty() {
                defaults.clone()
            } else {
                words
            };
            *owners = Some(named).filter(|_| owners.is_some() && !pattern.starts_with('!'));
        }
    }
    sections.into_values().flatten().flatten().collect()
}

fn is_match(pattern: &str, forge: TrackerKind, path: &str) -> bool {
    let name = pattern.trim_matches('/');
    let is_anchored =
        pattern.starts_with('/') || forge == TrackerKind::Github && name.contains('/');
    let whole = format!("{}{name}", if is_anchored { "" } else { "**/" });
    let options = MatchOptions {
        require_literal_separator: true,
        ..MatchOptions::new()
    };
    let matches = |glob: &str| Pattern::new(glob).is_ok_and(|it| it.matches_with(path, options));
    // A folder's name covers all below it, but `docs/*` only one level.
    name.is_empty()
        || !pattern.ends_with('/') && matches(&whole)
        || !pattern.ends_with("/*") && matches(&format!("{whole}/**"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_github_the_last_match_wins() {
        let rules = "\u{feff}* @all\r\n*.go @gophers ann@shop.example # Go\n/cart/ @cart\ndocs/* @writers\n\
                     store @storage\n/cart/old.go\nmy\\ app/ @spaced\n";
        for (path, expected) in [
            ("README.md", "@all"),
            ("pay/card.go", "@gophers ann@shop.example"),
            ("cart/tax/rate.go", "@cart"),
            ("pay/cart/rate.go", "@gophers ann@shop.example"),
            ("docs/a.md", "@writers"),
            ("docs/deep/a.md", "@all"),
            ("pay/store/sql.go", "@storage"),
            ("cart/old.go", ""),
            ("my app/main.go", "@spaced"),
        ] {
            assert_eq!(
                owners(rules, TrackerKind::Github, path).join(" "),
                expected,
                "{path}"
            );
        }
    }

    #[test]
    fn on_gitlab_each_section_has_its_say() {
        let rules = "* @all\n[Back end][2] @backend\n*.go\n!*_gen.go\ncart/ @cart\n^[Audit]\ntax/*.go @audit\n";
        for (path, expected) in [
            ("pay/card.go", "@all @backend"),
            ("cart/tax/rate.go", "@all @audit @cart"),
            ("cart/rate_gen.go", "@all"),
        ] {
            assert_eq!(
                owners(rules, TrackerKind::Gitlab, path).join(" "),
                expected,
                "{path}"
            );
        }
    }

    #[test]
    fn on_gitea_every_expression_counts() {
        let rules = ".*\\\\.go @gophers\ncart/.* @shop/cart\n!cart/.* @others\n( @broken\n";
        let of = |path| owners(rules, TrackerKind::Gitea, path).join(" ");
        assert_eq!(of("cart/rate.go"), "@gophers @shop/cart");
        assert_eq!(of("pay/cart/notes.md"), "@others");
    }
}
