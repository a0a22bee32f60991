//! The middleware around all pages: it lets a form act once, and answers it with its own page.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{ConnectInfo, FromRequest, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tower::Service;

use super::draft::{Draft, Reason};
use super::fields::Fields;
use super::once::once;
use super::outcome::Outcome;
use super::page_context::PageContext;
use super::resume;
use crate::app::receipts::Receipt;
use crate::app::{Error, Result};
use crate::web::caller::credential;
use crate::web::pages;
use crate::web::problem::Problem;
use crate::web::state::WebApp;

const FORM_TYPE: &[u8] = b"application/x-www-form-urlencoded";

#[derive(Clone)]
pub struct Pages {
    pub app: WebApp,
    /// Without this middleware.
    pub router: Router,
}

pub async fn handle(State(pages): State<Pages>, request: Request, next: Next) -> Result<Response> {
    let address = request.uri().path_and_query();
    let address = address.map_or("/", |it| it.as_str()).to_owned();
    if request.method() == Method::POST {
        return receive(pages, address, request, next).await;
    }
    let Some((page, key)) = resume::split(&address) else {
        return Ok(PageContext::at(&address).around(next.run(request)).await);
    };
    let (sender, session) = (Sender::of(&request), credential(request.headers()));
    let Some(fields) = resume::recall(&pages.app, &session, key).await? else {
        return Ok(PageContext::at(page).around(next.run(request)).await);
    };
    let draft = Draft::new(fields, Reason::SignedIn);
    let shown = pages.show_draft(&sender, page, &draft).await;
    Ok(shown.unwrap_or_else(|| {
        let why = "You are signed in, but this account is not offered that form.";
        with_draft(Error::Forbidden(why.into()).into_response(), draft)
    }))
}

async fn receive(pages: Pages, address: String, request: Request, next: Next) -> Result<Response> {
    let content_type = request.headers().get(header::CONTENT_TYPE);
    // The paste form is too large to hold here. Its attempt is its report's idempotency key.
    if !content_type.is_some_and(|value| value.as_bytes().starts_with(FORM_TYPE)) {
        return Ok(PageContext::at(&address).around(next.run(request)).await);
    }
    let sender = Sender::of(&request);
    let (mut parts, body) = request.into_parts();
    let body = match Bytes::from_request(Request::new(body), &()).await {
        Ok(body) => body,
        Err(rejection) => return Ok(rejection.into_response()),
    };
    let fields = Fields::parse(&body);
    let page = fields.page().unwrap_or(&address).to_owned();
    let sent = [address.as_bytes(), &body[..]];
    let receipt = (fields.attempt()).map(|_| Receipt::new(&credential(&parts.headers), &sent));
    parts.extensions.insert(fields.clone());
    let handler = PageContext::at(&page).around(next.run(Request::from_parts(parts, body.into())));
    let response = match receipt {
        Some(receipt) => once(&pages.app, receipt?, handler).await.into_response(),
        None => handler.await,
    };

    // The handler wrote a whole page. An outcome or a refusal has no body yet.
    if response.headers().contains_key(header::CONTENT_TYPE) {
        return Ok(response);
    }
    if let Some(outcome) = response.extensions().get::<Outcome>().cloned() {
        return pages.show_outcome(&sender, outcome).await;
    }
    let Some(problem) = response.extensions().get::<Problem>().cloned() else {
        return Ok(response);
    };
    // Show the form again only after a refusal. After a 401 or a 5xx, its page would fail too.
    let is_mendable = problem.status().is_client_error() && problem.status != 401;
    let draft = Draft::new(fields, Reason::Refused(problem));
    if is_mendable && let Some(shown) = pages.show_draft(&sender, &page, &draft).await {
        return Ok((response.status(), response.headers().clone(), shown).into_response());
    }
    Ok(with_draft(response, draft))
}

/// Leaves it to the failure page to show what was typed.
fn with_draft(mut failure: Response, draft: Arc<Draft>) -> Response {
    failure.extensions_mut().insert(draft);
    failure
}

/// A request's headers and address, with which another page is fetched as the same caller.
struct Sender {
    headers: HeaderMap,
    peer: Option<ConnectInfo<SocketAddr>>,
}

impl Sender {
    fn of(request: &Request) -> Self {
        Self {
            headers: request.headers().clone(),
            peer: request.extensions().get().copied(),
        }
    }

    fn request(&self, address: &str) -> Option<Request> {
        let mut request = Request::get(address).body(Body::empty()).ok()?;
        request.headers_mut().clone_from(&self.headers);
        if let Some(peer) = self.peer {
            request.extensions_mut().insert(peer);
        }
        Some(request)
    }
}

impl Pages {
    async fn show_outcome(&self, sender: &Sender, outcome: Outcome) -> Result<Response> {
        let has_secret = outcome.notice.secret.is_some();
        let context = PageContext {
            notice: Some(outcome.notice),
            ..PageContext::at(&outcome.page)
        };
        let page = self.show(sender, context.clone()).await?;
        // Where the page is refused, a notice with a secret is dropped with it.
        if page.status() == StatusCode::OK || has_secret {
            return Ok(page);
        }
        // The sender may no longer see the page, as after leaving the project.
        context.around(async { pages::notice_alone() }).await
    }

    /// None if the sender is not shown that form there.
    async fn show_draft(
        &self,
        sender: &Sender,
        page: &str,
        draft: &Arc<Draft>,
    ) -> Option<Response> {
        let context = PageContext {
            draft: Some(draft.clone()),
            ..PageContext::at(page)
        };
        let page = self.show(sender, context).await.ok()?;
        draft.was_shown().then_some(page)
    }

    /// Follows one redirect, as from a cluster that was merged meanwhile.
    async fn show(&self, sender: &Sender, mut context: PageContext) -> Result<Response> {
        let response = self.get(sender, context.clone()).await?;
        let location = response.headers().get(header::LOCATION);
        let Some(address) = location.and_then(|value| value.to_str().ok()) else {
            return Ok(response);
        };
        context.address = address.to_owned();
        self.get(sender, context).await
    }

    async fn get(&self, sender: &Sender, context: PageContext) -> Result<Response> {
        let request = sender.request(&context.address);
        let answer = self
            .router
            .clone()
            .call(request.ok_or(Error::NotFound("page"))?);
        let Ok(response) = context.around(answer).await;
        Ok(response)
    }
}
