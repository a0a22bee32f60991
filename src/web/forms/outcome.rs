//! How a form that has acted answers, when it has something to say.

use axum::Extension;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Notice {
    pub text: String,
    /// A token or a link, which cannot be looked up later.
    pub secret: Option<String>,
}

/// A page, with a notice at its top. A repeat of the form gets the page as it is by then, with the
/// same notice.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub page: String,
    pub notice: Notice,
}

impl Outcome {
    pub fn done(page: &str, text: &str) -> Self {
        Self {
            page: page.to_owned(),
            notice: Notice {
                text: text.to_owned(),
                secret: None,
            },
        }
    }

    pub fn with_secret(mut self, secret: String) -> Self {
        self.notice.secret = Some(secret);
        self
    }
}

impl IntoResponse for Outcome {
    /// Has no body until `layer` gives it one.
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}
