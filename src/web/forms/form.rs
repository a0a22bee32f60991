//! Writes a form's fields in a template.
//!
//! ```html
//! {% let form = layout.form("settings") %}
//! <form method="post" action="/projects/{{ project.id }}">
//!   <label>Name <input {{ form.input("name", project.name) }} required></label>{{ form.error("name") }}
//!   <button>Save</button>
//!   {{ form.end() }}
//! </form>
//! ```
//!
//! Each method takes what is stored, and writes what was typed instead if the form has come back.

use std::borrow::Borrow;
use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::sync::Arc;

use askama::filters::Safe;
use html_escape::encode_double_quoted_attribute as escape;

use super::draft::{Draft, Reason};
use super::fields::{ATTEMPT, FORM_NAME, FORM_PAGE, Fields, WAS};
use super::page_context::PageContext;
use crate::model::new_public_id;

type Markup = Safe<String>;

pub struct Form {
    draft: Option<Arc<Draft>>,
    /// Names and values, for `end` to write.
    hidden: RefCell<Vec<(String, String)>>,
    /// The value of the field that was written last.
    last_value: RefCell<String>,
    is_error_shown: Cell<bool>,
}

impl Form {
    /// `name` tells it from the page's other forms.
    pub fn new(page: &PageContext, name: String) -> Self {
        let draft = (page.draft.clone()).filter(|draft| draft.fields.form_name() == name);
        // A form that comes back keeps its attempt, so it acts once however often Back leads here.
        // After a 409 it gets a new one, since the conflict may be that this attempt was cut short.
        let attempt = (draft.as_deref())
            .filter(|draft| !matches!(&draft.reason, Reason::Refused(it) if it.status == 409))
            .and_then(|draft| draft.fields.attempt());
        let hidden = [
            (ATTEMPT, attempt.map_or_else(new_public_id, str::to_owned)),
            (FORM_NAME, name),
            (FORM_PAGE, page.address.clone()),
        ];
        Self {
            hidden: RefCell::new(hidden.map(|(name, value)| (name.to_owned(), value)).into()),
            last_value: RefCell::default(),
            is_error_shown: Cell::new(false),
            draft,
        }
    }

    /// The attribute that opens a `details` around a form that has come back.
    pub fn open(&self) -> &'static str {
        if self.draft.is_some() { "open" } else { "" }
    }

    /// The attributes of an `input` that holds text.
    pub fn input(&self, name: &str, stored: impl Display) -> Markup {
        let Safe(attributes) = self.field(name, stored);
        Safe(format!(r#"{attributes} value="{}""#, escape(&self.value())))
    }

    /// The attributes of a `textarea` or a `select`. `value` or `option` gives its content.
    pub fn field(&self, name: &str, stored: impl Display) -> Markup {
        let stored = stored.to_string();
        let value = self.edits(name).and_then(|fields| fields.get(name));
        (self.last_value).replace(value.unwrap_or(&stored).to_owned());
        self.remember(name, stored);
        Safe(self.attributes(name))
    }

    pub fn value(&self) -> String {
        RefCell::borrow(&self.last_value).clone()
    }

    pub fn option(&self, value: impl Display) -> Markup {
        let value = value.to_string();
        let selected = if value == self.value() {
            " selected"
        } else {
            ""
        };
        Safe(format!(r#"value="{}"{selected}"#, escape(&value)))
    }

    /// The attributes of a checkbox or a radio button.
    pub fn choice(&self, name: &str, value: impl Display, is_stored: impl Borrow<bool>) -> Markup {
        let (value, is_stored) = (value.to_string(), *is_stored.borrow());
        let is_checked = (self.edits(name)).map_or(is_stored, |fields| {
            fields.all(name).contains(&value.as_str())
        });
        let checked = if is_checked { " checked" } else { "" };
        let attributes = self.attributes(name);
        let attributes = format!(r#"{attributes} value="{}"{checked}"#, escape(&value));
        self.remember(name, if is_stored { value } else { String::new() });
        Safe(attributes)
    }

    /// The attributes of a field whose value is never sent back.
    pub fn secret(&self, name: &str) -> Markup {
        Safe(self.attributes(name))
    }

    /// The field's name and, if it was refused, what marks it so.
    fn attributes(&self, name: &str) -> String {
        let state = if self.is_refused(name) {
            r#" aria-invalid="true" aria-describedby="form-message" autofocus"#
        } else {
            ""
        };
        format!(r#"name="{}"{state}"#, escape(name))
    }

    /// Why this field was refused, if it was.
    pub fn error(&self, name: &str) -> Markup {
        Safe(if self.is_refused(name) {
            self.message("")
        } else {
            String::new()
        })
    }

    /// The hidden fields, and any message that no field has shown. Focus brings that into view.
    pub fn end(&self) -> Markup {
        let mut markup = self.message(r#" tabindex="-1" autofocus"#);
        for (name, value) in self.hidden.take() {
            let (name, value) = (escape(&name), escape(&value));
            markup += &format!(r#"<input type="hidden" name="{name}" value="{value}">"#);
        }
        Safe(markup)
    }

    fn message(&self, attributes: &str) -> String {
        let Some(draft) = (self.draft.as_ref()).filter(|_| !self.is_error_shown.replace(true))
        else {
            return String::new();
        };
        draft.mark_as_shown();
        let (class, role, text) = match &draft.reason {
            Reason::Refused(problem) => ("error", "alert", problem.detail.as_str()),
            Reason::SignedIn => (
                "notice",
                "status",
                "You are signed in. This is not sent yet.",
            ),
            Reason::Previewed => return String::new(),
        };
        let text = escape(text);
        format!(r#"<p class="{class}" id="form-message" role="{role}"{attributes}>{text}</p>"#)
    }

    fn is_refused(&self, name: &str) -> bool {
        (self.draft.as_ref()).is_some_and(|draft| draft.refused_field.as_deref() == Some(name))
    }

    /// What was sent, if the form has come back with this field edited.
    fn edits(&self, name: &str) -> Option<&Fields> {
        let fields = &self.draft.as_ref()?.fields;
        fields.is_edited(name).then_some(fields)
    }

    /// Adds the field's `was.NAME`. An edited field of a form that comes back keeps the one that it
    /// was sent with, so that the edit is still compared with what its author saw.
    fn remember(&self, name: &str, stored: String) {
        let (hidden_name, mut hidden) = (format!("{WAS}{name}"), self.hidden.borrow_mut());
        let place = hidden.iter().filter(|(it, _)| *it == hidden_name).count();
        let seen = (self.edits(name)).and_then(|fields| fields.earlier(name).get(place).copied());
        hidden.push((hidden_name, seen.map_or(stored, str::to_owned)));
    }
}
