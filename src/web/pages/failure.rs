//! The pages for a request that its own page cannot answer.

use std::sync::Arc;

use askama::Template;
use axum::response::Response;

use super::layout::Layout;
use super::respond::render;
use super::settings::SignInPage;
use crate::app::ingest::intake::SMALL_BYTES;
use crate::app::{Credential, Result, access};
use crate::web::forms::{Draft, resume};
use crate::web::problem::Problem;
use crate::web::site::Client;
use crate::web::state::WebApp;

pub struct Failure<'a> {
    pub problem: Problem,
    /// The request's path and query.
    pub address: &'a str,
    /// Whether it only asked for a page.
    pub is_safe: bool,
    /// The form that it sent.
    pub draft: Option<Arc<Draft>>,
}

#[derive(Template)]
#[template(path = "failure.html")]
struct FailurePage<'a> {
    layout: Layout,
    problem: &'a Problem,
    form_page: Option<&'a str>,
    entered: Vec<(&'a str, &'a str)>,
}

impl FailurePage<'_> {
    fn heading(&self) -> &'static str {
        match self.problem.status {
            401 | 403 => "You may not do that",
            404 => "Not found",
            405 => "There is no page here",
            409 => "That cannot be done now",
            413 => "That is too large",
            429 => "Too many requests",
            503 => "Try again in a moment",
            500.. => "Something went wrong",
            _ => "That was not accepted",
        }
    }
}

pub async fn failure(
    app: &WebApp,
    sender: &Credential,
    client: &Client,
    failure: Failure<'_>,
) -> Result<Response> {
    let Failure {
        problem,
        address,
        is_safe,
        draft,
    } = failure;
    let fields = draft.as_ref().map(|draft| &draft.fields);
    let form_page = fields.and_then(|fields| fields.page());
    let return_to = if is_safe {
        address
    } else {
        form_page.unwrap_or("/")
    };
    let mut layout = layout_for(app, sender, client, &problem).await;
    return_to.clone_into(&mut layout.page.address);

    let is_link = address.starts_with("/welcome/");
    if problem.status == 401 && is_link && !(layout.is_visitor && address.ends_with("/join")) {
        let mut page = SignInPage::new("/");
        page.problem = Some(problem.detail);
        return render(&page);
    }
    let entered = fields.map(|fields| fields.entered()).unwrap_or_default();
    // To someone whose session has ended, a private project does not exist.
    let may_be_hidden = problem.status == 404 && layout.is_visitor && form_page.is_some();
    if problem.status == 401 || may_be_hidden {
        let carried = match fields.filter(|_| !entered.is_empty()).cloned() {
            Some(fields) => {
                app.intake
                    .work(SMALL_BYTES + 1, move || resume::carry(&fields))
                    .await?
            }
            None => Some(String::new()),
        };
        if let Some(carried) = carried {
            let mut page = SignInPage::new(return_to);
            page.carried = carried;
            return render(&page);
        }
    }
    render(&FailurePage {
        layout,
        problem: &problem,
        form_page,
        entered,
    })
}

/// Leaves the database alone while it may be the trouble.
async fn layout_for(
    app: &WebApp,
    sender: &Credential,
    client: &Client,
    problem: &Problem,
) -> Layout {
    if matches!(sender, Credential::None) {
        return Layout::for_stranger();
    }
    if problem.status().is_server_error() {
        return Layout::for_unknown_caller();
    }
    let caller = access::identify(app, sender, client.address).await;
    caller.map_or_else(|_| Layout::for_stranger(), |caller| Layout::new(&caller))
}

#[derive(Template)]
#[template(path = "notice.html")]
struct NoticePage {
    layout: Layout,
}

/// For a form that has acted, when the page that it leads to cannot be shown.
pub fn notice_alone() -> Result<Response> {
    render(&NoticePage {
        layout: Layout::for_unknown_caller(),
    })
}
