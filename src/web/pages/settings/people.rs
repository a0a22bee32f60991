//! An administrator's page of all accounts.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use axum::routing::get;
use axum::{Form, Router};
use serde::Deserialize;

use super::outcome::Outcome;
use crate::app::access::accounts::UserView;
use crate::app::access::entry_links::{LinkView, NewInvitation};
use crate::app::{Caller, Result, access};
use crate::web::pages::layout::Layout;
use crate::web::site::Client;
use crate::web::state::WebApp;

pub fn router() -> Router<WebApp> {
    Router::new().route("/people", get(show).post(act))
}

#[derive(Template)]
#[template(path = "settings/people.html")]
struct PeoplePage<'a> {
    layout: Layout,
    outcome: &'a Outcome,
    users: Vec<UserView>,
    invitations: Vec<LinkView>,
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Act {
    Invite,
    Withdraw { id: String },
    Promote { id: String },
    Demote { id: String },
    Reset { id: String },
    Delete { id: String },
}

async fn page(app: &WebApp, caller: &Caller, outcome: Outcome) -> Result<Response> {
    let users = access::users(app, caller).await?;
    let mut invitations = access::invitations(app, caller).await?;
    invitations.retain(|link| link.project_id.is_none());
    outcome.render(&PeoplePage {
        layout: Layout::new(caller),
        outcome: &outcome,
        users,
        invitations,
    })
}

async fn show(State(app): State<WebApp>, caller: Caller) -> Result<Response> {
    page(&app, &caller, Outcome::Nothing).await
}

async fn act(
    State(app): State<WebApp>,
    caller: Caller,
    client: Client,
    Form(act): Form<Act>,
) -> Result<Response> {
    let outcome = match act {
        Act::Invite => {
            let link = access::invite(
                &app,
                &caller,
                NewInvitation {
                    project_id: None,
                    role: None,
                },
            )
            .await;
            link.map(|link| Outcome::link("The invitation, for one person", &client, link))
        }
        Act::Reset { id } => (access::reset_link(&app, &caller, &id).await)
            .map(|link| Outcome::link("The link that sets a new password", &client, link)),
        Act::Withdraw { id } => (access::withdraw_invitation(&app, &caller, &id).await)
            .map(|()| Outcome::Done("The invitation is withdrawn.")),
        Act::Promote { id } => {
            (access::set_admin(&app, &caller, &id, true).await).map(|_| Outcome::Done("Saved."))
        }
        Act::Demote { id } => {
            (access::set_admin(&app, &caller, &id, false).await).map(|_| Outcome::Done("Saved."))
        }
        Act::Delete { id } => (access::delete_user(&app, &caller, &id).await)
            .map(|()| Outcome::Done("The account is deleted.")),
    };
    page(&app, &caller, Outcome::of(outcome)?).await
}
