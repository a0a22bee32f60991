//! Checks on the short values that people type.

use super::{Error, Result};
use crate::model::{Labels, web_address};

/// A trimmed value of one line, 1 to `longest` characters.
pub fn line(what: &str, value: &str, longest: usize) -> Result<String> {
    let value = value.trim();
    if value.is_empty() {
        return Err(Error::invalid(format!("The {what} is empty.")));
    }
    if value.chars().count() > longest {
        return Err(Error::invalid(format!(
            "The {what} is longer than {longest} characters."
        )));
    }
    if value.contains(char::is_control) {
        return Err(Error::invalid(format!(
            "The {what} holds a line break or a control character."
        )));
    }
    Ok(value.to_owned())
}

/// Like [`line`], but a blank value is none.
pub fn optional_line(what: &str, value: Option<&str>, longest: usize) -> Result<Option<String>> {
    value
        .filter(|value| !value.trim().is_empty())
        .map(|value| line(what, value, longest))
        .transpose()
}

pub fn project_name(name: &str) -> Result<String> {
    line("project name", name, 200)
}

/// An address that is safe to link to.
pub fn optional_web_address(what: &str, value: Option<&str>) -> Result<Option<String>> {
    let Some(value) = optional_line(what, value, 2000)? else {
        return Ok(None);
    };
    match web_address(&value) {
        Some(url) => Ok(Some(url)),
        None => Err(Error::invalid(format!(
            "The {what} must start with https:// or http:// and hold no user name or password."
        ))),
    }
}

/// Releases of any name, without repeats.
pub fn releases(values: &[String]) -> Result<Vec<String>> {
    const MOST: usize = 20;
    if values.len() > MOST {
        return Err(Error::invalid(format!("Give at most {MOST} versions.")));
    }
    let mut releases = Vec::new();
    for value in values {
        let release = line("version", value, 100)?;
        if !releases.contains(&release) {
            releases.push(release);
        }
    }
    Ok(releases)
}

/// The same for a module, whose releases are all versions.
pub fn versions(values: &[String]) -> Result<Vec<String>> {
    let versions = releases(values)?;
    match versions
        .iter()
        .find(|version| !crate::go::release::is_version(version))
    {
        Some(other) => Err(Error::invalid(format!(
            "`{other}` is not a version such as v1.2.3."
        ))),
        None => Ok(versions),
    }
}

pub fn labels(given: Labels) -> Result<Labels> {
    if given.tags.len() > Labels::MOST_TAGS {
        return Err(Error::invalid(format!(
            "Give at most {} tags.",
            Labels::MOST_TAGS
        )));
    }
    let value = |what: &str, value: Option<&str>| optional_line(what, value, Labels::LONGEST_VALUE);
    let mut labels = Labels {
        environment: value("environment", given.environment.as_deref())?,
        host: value("host", given.host.as_deref())?,
        ..Labels::default()
    };
    for (key, text) in given.tags {
        if !Labels::is_key(&key) {
            return Err(Error::invalid(format!(
                "A tag's name is 1 to {} letters, digits and the marks `_.-/`.",
                Labels::LONGEST_KEY
            )));
        }
        let text = value(&format!("tag `{key}`"), Some(&text))?;
        labels.tags.extend(text.map(|text| (key, text)));
    }
    Ok(labels)
}
