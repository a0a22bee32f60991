//! A form's fields as they were sent, and which of them their sender edited.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use crate::app::projects::edits::ListEdit;

pub(super) const ATTEMPT: &str = "attempt";
pub(super) const FORM_NAME: &str = "form_name";
pub(super) const FORM_PAGE: &str = "form_page";
/// Before a field's name: what it held when the page was made.
pub(super) const WAS: &str = "was.";
/// More than any form has. It bounds the work on a made-up one.
const MOST_SHOWN_FIELDS: usize = 200;

/// Line breaks are `\n`, whatever the browser sent.
#[derive(Clone, Default)]
pub struct Fields(Arc<[(String, String)]>);

impl Fields {
    pub fn parse(body: &[u8]) -> Self {
        let pairs = url::form_urlencoded::parse(body);
        let pairs = pairs.map(|(name, value)| (name.into_owned(), value.replace("\r\n", "\n")));
        Self(pairs.collect())
    }

    /// As if `typed` had been entered in the empty form `form`.
    pub fn typed_into(form: &str, attempt: String, typed: Vec<(&str, String)>) -> Self {
        let mut pairs = vec![
            (FORM_NAME.to_owned(), form.to_owned()),
            (ATTEMPT.to_owned(), attempt),
        ];
        for (name, value) in typed {
            pairs.push((format!("{WAS}{name}"), String::new()));
            pairs.push((name.to_owned(), value));
        }
        Self(pairs.into())
    }

    pub fn all<'a>(&'a self, name: &str) -> Vec<&'a str> {
        let named = self.0.iter().filter(|(own, _)| own == name);
        named.map(|(_, value)| value.as_str()).collect()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).first().copied()
    }

    pub(super) fn attempt(&self) -> Option<&str> {
        self.get(ATTEMPT).filter(|attempt| !attempt.is_empty())
    }

    pub(super) fn form_name(&self) -> &str {
        let name = self.get(FORM_NAME).or_else(|| self.get("action"));
        name.unwrap_or_default()
    }

    /// The address of the page that showed the form.
    pub fn page(&self) -> Option<&str> {
        self.get(FORM_PAGE).filter(|page| is_local(page))
    }

    pub(super) fn earlier(&self, name: &str) -> Vec<&str> {
        self.all(&format!("{WAS}{name}"))
    }

    /// Whether the field differs from its `was.NAME`. With no `was.NAME`, as from a script, it does.
    pub fn is_edited(&self, name: &str) -> bool {
        let (earlier, now) = (self.earlier(name), self.all(name));
        let is_filled = |value: &&&str| !value.is_empty();
        earlier.is_empty() || !(earlier.iter().filter(is_filled)).eq(now.iter().filter(is_filled))
    }

    pub fn if_edited<T>(&self, name: &str, value: T) -> Option<T> {
        self.is_edited(name).then_some(value)
    }

    /// What the sender did to a field that holds a list, with an item on each line.
    pub fn list_edit(&self, name: &str) -> ListEdit {
        let lines = |text: &str| text.lines().map(str::to_owned).collect();
        match (self.earlier(name).first(), self.get(name)) {
            (_, None) => ListEdit::Keep,
            (None, Some(typed)) => ListEdit::Replace(lines(typed)),
            (Some(seen), Some(typed)) => ListEdit::Change {
                seen: lines(seen),
                wanted: lines(typed),
            },
        }
    }

    /// The names of the fields that a `Form` wrote. Passwords and other secrets are not among them.
    fn shown_names(&self) -> HashSet<&str> {
        (self.0.iter())
            .filter_map(|(name, _)| name.strip_prefix(WAS))
            .take(MOST_SHOWN_FIELDS)
            .collect()
    }

    /// Each name and value that its sender entered, but for secrets.
    pub fn entered(&self) -> Vec<(&str, &str)> {
        let mut names = self.shown_names();
        names.retain(|name| self.is_edited(name));
        (self.0.iter())
            .filter(|(name, value)| names.contains(name.as_str()) && !value.is_empty())
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .collect()
    }

    /// All that it takes to fill the form in again, as a request's body.
    pub(super) fn encode_without_secrets(&self) -> String {
        let shown = self.shown_names();
        let is_kept = |name: &str| {
            [ATTEMPT, FORM_NAME].contains(&name) || name.starts_with(WAS) || shown.contains(name)
        };
        url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(self.0.iter().filter(|(name, _)| is_kept(name)))
            .finish()
    }
}

/// Whether a browser that is sent there stays on this site. It reads `//host` and `/\host` as others.
pub fn is_local(address: &str) -> bool {
    let is_plain = (address.bytes()).all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    is_plain && address.starts_with('/') && !address.starts_with("//")
}

impl<State: Sync> FromRequestParts<State> for Fields {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &State) -> Result<Self, Infallible> {
        Ok(parts.extensions.get().cloned().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_edited_unless_it_is_known_to_be_as_it_was() {
        for (body, is_edited) in [
            ("a=1&was.a=1", false),
            ("a=1%0D%0A2&was.a=1%0A2", false),
            ("was.a=", false),
            ("a=2&was.a=&was.a=2", false),
            ("a=2&was.a=1", true),
            ("was.a=on", true),
            ("a=on&was.a=", true),
            ("a=1", true),
            ("", true),
        ] {
            let fields = Fields::parse(body.as_bytes());
            assert_eq!(fields.is_edited("a"), is_edited, "{body}");
        }
    }

    #[test]
    fn edits_to_a_list_keep_what_others_did_to_it() {
        let stored = ["kept", "mine-removed", "theirs"].map(str::to_owned);
        let fields =
            Fields::parse(b"was.a=kept%0Amine-removed%0Agone&a=kept%0D%0Agone%0D%0Amine&b=only");
        let edited = |name| fields.list_edit(name).apply(&stored);
        assert_eq!(edited("a"), ["kept", "mine", "theirs"]);
        assert_eq!(edited("b"), ["only"]);
        assert_eq!(edited("unsent"), stored);
    }

    #[test]
    fn secrets_are_not_carried_on() {
        let fields = Fields::parse(b"form_name=f&name=ada&was.name=&password=hunter2");
        assert_eq!(fields.entered(), [("name", "ada")]);
        assert_eq!(
            fields.encode_without_secrets(),
            "form_name=f&name=ada&was.name="
        );
    }
}
