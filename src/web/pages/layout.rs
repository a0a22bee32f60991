//! What `base.html` shows around every page.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::app::Caller;
use crate::web::assets;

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

#[derive(Default)]
pub struct Layout {
    /// The signed-in user.
    pub user_name: Option<String>,
    pub is_visitor: bool,
    pub is_admin: bool,
    /// The first administrator has yet to choose a password.
    pub needs_password: bool,
    section: &'static str,
}

impl Layout {
    pub fn new(caller: &Caller) -> Self {
        Self {
            user_name: caller.user().map(|user| user.name.clone()),
            is_visitor: caller.is_visitor(),
            is_admin: caller.is_admin(),
            needs_password: caller
                .user()
                .is_some_and(|user| user.password_hash.is_none()),
            section: "",
        }
    }

    pub fn for_unknown_caller() -> Self {
        Self::default()
    }

    pub fn for_stranger() -> Self {
        Self {
            is_visitor: true,
            ..Self::default()
        }
    }

    /// Marks the section of this name as the current one.
    pub fn within(self, section: &'static str) -> Self {
        Self { section, ..self }
    }

    pub fn sections(&self) -> [Section; SECTIONS.len()] {
        SECTIONS.map(|(name, path, label)| Section {
            path,
            label,
            is_current: name == self.section,
        })
    }

    pub fn is_demo(&self) -> bool {
        IS_DEMO.load(Ordering::Relaxed)
    }

    pub fn asset(&self, name: &str) -> String {
        format!("/static/{name}?v={}", *assets::VERSION)
    }
}
