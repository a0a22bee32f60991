//! What `base.html` shows around every page.

use crate::triage::Caller;
use crate::web::assets;

#[derive(Default)]
pub struct Layout {
    /// The signed-in user.
    pub user_name: Option<String>,
    pub is_visitor: bool,
    pub is_admin: bool,
    /// The first administrator has yet to choose a password.
    pub needs_password: bool,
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

    pub fn asset(&self, name: &str) -> String {
        format!("/static/{name}?v={}", *assets::VERSION)
    }
}
