//! The search language: words, and qualifiers such as `class:nil_dereference is:open`.

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;
use utoipa::IntoParams;

use crate::app::{Error, Result};
use crate::go::Class;
use crate::model::labels::{ENVIRONMENT, HOST, PROCESS, TAG};
use crate::model::{ProjectSet, Status};
use crate::store::browse::cluster_search::{Position, Sort};
use crate::store::browse::filter::Filter;
use crate::store::ingest::search_words::{self, without_line};

const LONGEST_QUERY: usize = 1000;
/// In the year 9999, in microseconds. No key of a cursor is larger.
const LARGEST_KEY: i64 = 253_400_000_000_000_000;

/// A search for clusters. Each filter is also a qualifier in `q`, and narrows what `q` finds. A
/// blank one is left out.
#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct ClusterQuery {
    /// Words of a message, function or file, and qualifiers such as `class:nil_dereference is:open`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub q: String,
    /// A project's name. Counts, dates and status are then that project's.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub project: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub class: String,
    /// A status, `unresolved`, `needs_look`, `to_do` (either of those two) or `all` (the default).
    #[serde(skip_serializing_if = "String::is_empty")]
    pub status: String,
    /// The culprit's module.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub module: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub release: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub environment: String,
    /// Seen since a date, or within an age such as `24h`, `7d` or `4w`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub since: String,
    /// `recent` (the default), `new`, `count` (of crashes), `occurrences`, `trend` or `spread`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub sort: String,
    /// The `next` of the page before.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cursor: String,
}

#[derive(Debug, Default)]
pub(super) struct Parsed {
    /// Those that `q` names.
    pub projects: Vec<String>,
    /// The filters leave none of the values that `q` allows.
    pub is_contradictory: bool,
    pub filter: Filter,
    pub sort: Sort,
    pub after: Option<Position>,
}

impl ClusterQuery {
    /// The project that the search is about, if it names just one.
    pub fn only_project(&self) -> Option<String> {
        if !self.project.trim().is_empty() {
            return Some(self.project.trim().to_owned());
        }
        let mut projects = self.parse("", Utc::now()).ok()?.projects;
        projects.dedup();
        projects.pop().filter(|_| projects.is_empty())
    }

    pub fn names_several_projects(&self) -> bool {
        let names_any = |parsed: Parsed| !parsed.projects.is_empty();
        self.only_project().is_none() && self.parse("", Utc::now()).is_ok_and(names_any)
    }

    /// `user` is whom `assignee:me` means.
    pub(super) fn parse(&self, user: &str, now: DateTime<Utc>) -> Result<Parsed> {
        check_length(&self.q)?;
        let mut parsed = Parsed {
            after: parse_cursor(&self.cursor)?,
            ..Parsed::default()
        };
        let mut chosen = Parsed::default();
        for (name, value) in [
            ("class", &self.class),
            ("is", &self.status),
            ("module", &self.module),
            ("release", &self.release),
            (ENVIRONMENT, &self.environment),
        ] {
            if !value.trim().is_empty() {
                chosen.qualify(name, value.trim(), user, now)?;
            }
        }
        for (name, value) in [("since", &self.since), ("sort", &self.sort)] {
            if !value.trim().is_empty() {
                parsed.qualify(name, value.trim(), user, now)?;
            }
        }
        let (mut text, mut is_in_message) = (Vec::new(), false);
        for term in terms(&self.q) {
            let is_qualifier = match term.split_once(':') {
                Some((name, value)) if !value.is_empty() => {
                    match parsed.qualify(name, &value.replace('"', ""), user, now) {
                        // A pasted message may hold `status:500`.
                        Err(_) if is_in_message => false,
                        outcome => outcome?,
                    }
                }
                _ => false,
            };
            is_in_message |= matches!(term, "panic:" | "error:");
            if !is_qualifier {
                text.push(term);
            }
        }
        (parsed.filter.words).extend(search_words::of_query(&text.join(" ")));
        parsed.narrow_to(chosen.filter);
        Ok(parsed)
    }
}

impl Parsed {
    fn narrow_to(&mut self, chosen: Filter) {
        let filter = &mut self.filter;
        let have_values = [
            intersect(&mut filter.classes, chosen.classes),
            intersect(&mut filter.statuses, chosen.statuses),
            intersect(&mut filter.modules, chosen.modules),
            intersect(&mut filter.releases, chosen.releases),
            (chosen.labels.into_iter())
                .all(|(key, values)| intersect(filter.labels.entry(key).or_default(), values)),
        ];
        let is_assigned = [filter.is_assigned, chosen.is_assigned];
        self.is_contradictory = have_values.contains(&false)
            || (is_assigned.contains(&Some(true)) && is_assigned.contains(&Some(false)));
        filter.is_assigned = filter.is_assigned.or(chosen.is_assigned);
        filter.is_to_do |= chosen.is_to_do;
        filter.needs_look |= chosen.needs_look;
        filter.is_shared |= chosen.is_shared;
        filter.likely_fixed_in = filter.likely_fixed_in.take().or(chosen.likely_fixed_in);
    }

    /// False if `name` is no qualifier, as in a pasted `error:EOF`.
    fn qualify(&mut self, name: &str, value: &str, user: &str, now: DateTime<Utc>) -> Result<bool> {
        let filter = &mut self.filter;
        match name {
            "project" => self.projects.push(value.to_owned()),
            "class" => filter.classes.push(one_of::<Class>("class", value)?),
            "module" => filter.modules.push(value.to_owned()),
            "release" => {
                let bare = value.strip_prefix('v').unwrap_or(value);
                (filter.releases).extend([bare.to_owned(), format!("v{bare}")]);
            }
            "function" => {
                filter.words.extend(search_words::in_function(value));
                filter.function = Some(value.to_owned());
            }
            "file" => {
                let file = without_line(value);
                filter.words.extend(search_words::in_file(file));
                filter.file = Some(file.to_owned());
            }
            "assignee" => filter.assignee = Some(if value == "me" { user } else { value }.to_owned()),
            "since" => filter.since = filter.since.max(Some(moment(value, now)?)),
            "until" => filter.until = Some(moment(value, now)?.date_naive()),
            "new" => filter.new_since = filter.new_since.max(Some(moment(value, now)?)),
            "sort" => self.sort = one_of("order", value)?,
            "is" | "status" => match value {
                "unresolved" => filter.statuses.extend([Status::Open, Status::Regressed]),
                "all" => {}
                "to_do" => filter.is_to_do = true,
                "needs_look" => filter.needs_look = true,
                "shared" => filter.is_shared = true,
                "likely_fixed" => filter.likely_fixed_in = Some(ProjectSet::of([])),
                "assigned" | "unassigned" => filter.is_assigned = Some(value == "assigned"),
                _ => filter.statuses.push(value.parse().map_err(|_| {
                    Error::invalid(format!(
                        "`{value}` is no state. Use open, resolved, ignored, regressed, unresolved, \
                         needs_look, to_do, likely_fixed, shared, assigned or unassigned."
                    ))
                })?),
            },
            PROCESS if !["died", "recovered"].contains(&value) => return Ok(false),
            _ if [ENVIRONMENT, HOST, PROCESS].contains(&name) || name.starts_with(TAG) => {
                filter.labels.entry(name.to_owned()).or_default().push(value.to_owned());
            }
            _ if is_negated_qualifier(name, value, now) => {
                return Err(Error::invalid(format!(
                    "A qualifier cannot be negated, as in `{name}:{value}`. Name the values that you want instead."
                )));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn is_negated_qualifier(name: &str, value: &str, now: DateTime<Utc>) -> bool {
    let is_qualifier = |name| matches!(Parsed::default().qualify(name, value, "", now), Ok(true));
    (name.strip_prefix('-')).is_some_and(|name| !name.starts_with('-') && is_qualifier(name))
}

pub(super) fn check_length(query: &str) -> Result<()> {
    if query.chars().count() > LONGEST_QUERY {
        return Err(Error::invalid(format!(
            "A search has at most {LONGEST_QUERY} characters. To look up a whole crash, paste it and press Check."
        )));
    }
    Ok(())
}

pub(super) fn cursor(key: i64, id: &str) -> String {
    format!("{key}_{id}")
}

pub(super) fn parse_cursor(cursor: &str) -> Result<Option<Position>> {
    if cursor.is_empty() {
        return Ok(None);
    }
    let position = cursor.split_once('_').and_then(|(key, id)| {
        let key = key.parse().ok()?;
        (i64::from(i32::MIN)..=LARGEST_KEY)
            .contains(&key)
            .then(|| Position {
                key,
                id: id.to_owned(),
            })
    });
    position
        .map(Some)
        .ok_or_else(|| Error::invalid("The cursor is not one that a page gave as `next`."))
}

/// Splits at spaces outside double quotes.
fn terms(query: &str) -> Vec<&str> {
    let mut is_quoted = false;
    let is_break = |c: char| {
        is_quoted ^= c == '"';
        c.is_whitespace() && !is_quoted
    };
    query.split(is_break).collect()
}

/// Keeps the values that both lists allow, where an empty list allows all. False if none is left.
fn intersect<T: PartialEq>(allowed: &mut Vec<T>, chosen: Vec<T>) -> bool {
    if allowed.is_empty() {
        *allowed = chosen;
        return true;
    }
    allowed.retain(|value| chosen.is_empty() || chosen.contains(value));
    !allowed.is_empty()
}

fn one_of<T: IntoEnumIterator + ToString>(what: &str, value: &str) -> Result<T> {
    T::iter()
        .find(|choice| choice.to_string() == value)
        .ok_or_else(|| {
            let choices: Vec<_> = T::iter().map(|choice| choice.to_string()).collect();
            Error::invalid(format!(
                "`{value}` is no {what}. Use one of: {}.",
                choices.join(", ")
            ))
        })
}

fn moment(value: &str, now: DateTime<Utc>) -> Result<DateTime<Utc>> {
    let date = value.parse::<NaiveDate>().ok();
    let ago = [('h', 1), ('d', 24), ('w', 7 * 24)]
        .into_iter()
        .find_map(|(unit, hours)| {
            let count: u16 = value.strip_suffix(unit)?.parse().ok()?;
            Some(now - TimeDelta::hours(i64::from(count) * hours))
        });
    date.map(|date| date.and_time(NaiveTime::MIN).and_utc())
        .or(ago)
        .filter(|moment| (1..=9999).contains(&moment.year()))
        .ok_or_else(|| {
            Error::invalid(format!(
                "`{value}` is no time. Use a date such as 2026-01-31, or an age such as 24h, 7d or 4w."
            ))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(q: &str) -> Result<Parsed> {
        let query = ClusterQuery {
            q: q.to_owned(),
            ..ClusterQuery::default()
        };
        query.parse("ada", "2026-03-10T12:00:00Z".parse().unwrap())
    }

    #[test]
    fn qualifiers_and_words_mix() {
        let parsed =
            parse(r#"class:deadlock project:"my app" is:unresolved assignee:me since:2d loadUser"#)
                .unwrap();
        assert_eq!(parsed.projects, ["my app"]);
        let expected = Filter {
            classes: vec![Class::Deadlock],
            statuses: vec![Status::Open, Status::Regressed],
            assignee: Some("ada".into()),
            since: "2026-03-08T12:00:00Z".parse().ok(),
            words: vec!["loaduser".into()],
            ..Filter::default()
        };
        assert_eq!(parsed.filter, expected);
    }

    #[test]
    fn pasted_text_with_colons_is_searched_as_words() {
        let words = parse("error:EOF file: store/cart.go:42")
            .unwrap()
            .filter
            .words;
        assert_eq!(words, ["error", "eof", "file", "store", "cart", "go"]);
    }

    #[test]
    fn a_negated_qualifier_is_refused_unless_it_is_part_of_a_message() {
        let refusal = parse("coupon -is:open").unwrap_err().to_string();
        assert!(refusal.contains("cannot be negated, as in `-is:open`"));
        let words = parse("panic: bad flag -file:x").unwrap().filter.words;
        assert_eq!(words, ["bad", "flag", "file", "x"]);
    }

    #[test]
    fn a_bad_value_is_named() {
        for query in ["class:oops", "is:oops", "since:oops", "sort:oops"] {
            assert!(parse(query).unwrap_err().to_string().contains("`oops`"));
        }
    }
}
