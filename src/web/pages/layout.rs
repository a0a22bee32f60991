//! What `base.html` shows around every page.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::respond::link;
use crate::app::Caller;
use crate::web::assets;
use crate::web::forms::{Draft, Form, PageContext};

/// Each section's name, path and label.
const SECTIONS: [(&str, &str, &str); 5] = [
    ("paste", "/", "Paste"),
    ("overview", "/overview", "Overview"),
    ("clusters", "/clusters", "Clusters"),
    ("dependencies", "/dependencies", "Dependencies"),
    ("reports", "/reports", "Reports"),
];

static IS_DEMO: AtomicBool = AtomicBool::new(false);

/// From now on, every page of this process says that its data is generated.
pub fn mark_as_demo() {
    IS_DEMO.store(true, Ordering::Relaxed);
}

pub struct Section {
    pub path: &'static str,
    pub label: &'static str,
    pub is_current: bool,
}

pub struct Layout {
    /// The signed-in user.
    pub user_name: Option<String>,
    /// False if it could not be found out who is asking.
    pub is_known: bool,
    pub is_visitor: bool,
    pub is_admin: bool,
    /// The first administrator has yet to choose a password.
    pub needs_password: bool,
    pub page: PageContext,
    section: &'static str,
}

impl Layout {
    pub fn new(caller: &Caller) -> Self {
        Self {
            user_name: caller.user().map(|user| user.name.clone()),
            is_known: true,
            is_visitor: caller.is_visitor(),
            is_admin: caller.is_admin(),
            needs_password: caller
                .user()
                .is_some_and(|user| user.password_hash.is_none()),
            ..Self::for_unknown_caller()
        }
    }

    pub fn for_unknown_caller() -> Self {
        Self {
            user_name: None,
            is_known: false,
            is_visitor: false,
            is_admin: false,
            needs_password: false,
            page: PageContext::current(),
            section: "",
        }
    }

    pub fn for_stranger() -> Self {
        Self {
            is_visitor: true,
            ..Self::for_unknown_caller()
        }
    }

    /// Marks the section of this name as the current one.
    pub fn within(self, section: &'static str) -> Self {
        Self { section, ..self }
    }

    pub fn with_draft(mut self, draft: Arc<Draft>) -> Self {
        self.page.draft = Some(draft);
        self
    }

    pub fn form(&self, name: &str) -> Form {
        Form::new(&self.page, name.to_owned())
    }

    /// For a form that the page has once for each of several things.
    pub fn form_for(&self, name: &str, id: impl Display) -> Form {
        Form::new(&self.page, format!("{name} {id}"))
    }

    /// Signing in leads back to this page.
    pub fn sign_in_link(&self) -> String {
        match self.page.address.as_str() {
            "" | "/" => "/sign-in".to_owned(),
            address if address.starts_with("/sign-in") => address.to_owned(),
            address => link("/sign-in", &[("next", address)]),
        }
    }

    pub fn sections(&self) -> [Section; SECTIONS.len()] {
        SECTIONS.map(|(name, path, label)| Section {
            path,
            label,
            is_current: name == self.section,
        })
    }

    /// Whether this page is `path`, or lies below it.
    pub fn is_at(&self, path: &str) -> bool {
        self.page.address.starts_with(path)
    }

    pub fn is_demo(&self) -> bool {
        IS_DEMO.load(Ordering::Relaxed)
    }

    pub fn asset(&self, name: &str) -> String {
        format!("/static/{name}?v={}", *assets::VERSION)
    }
}
