//! An administrator's page of all accounts.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use axum::routing::get;
use axum::{Form, Router};
use serde::Deserialize;

use super::welcome::{INVITATION_MADE, address_of};
use crate::app::access::accounts::UserView;
use crate::app::access::entry_links::{LinkView, NewInvitation};
use crate::app::{Caller, Result, access};
use crate::web::forms::Outcome;
use crate::web::pages::layout::Layout;
use crate::web::pages::respond::render;
use crate::web::site::Client;
use crate::web::state::WebApp;

pub fn router() -> Router<WebApp> {
    Router::new().route("/people", get(show).post(act))
}

#[derive(Template)]
#[template(path = "settings/people.html")]
struct PeoplePage {
    layout: Layout,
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

async fn show(State(app): State<WebApp>, caller: Caller) -> Result<Response> {
    let users = access::users(&app, &caller).await?;
    let mut invitations = access::invitations(&app, &caller).await?;
    invitations.retain(|link| link.project_id.is_none());
    render(&PeoplePage {
        layout: Layout::new(&caller),
        users,
        invitations,
    })
}

async fn act(
    State(app): State<WebApp>,
    caller: Caller,
    client: Client,
    Form(act): Form<Act>,
) -> Result<Outcome> {
    caller.require_admin()?;
    let done = |text| Outcome::done("/people", text);
    Ok(match act {
        Act::Invite => {
            let new = NewInvitation {
                project_id: None,
                role: None,
            };
            let link = access::invite(&app, &caller, new).await?;
            done(INVITATION_MADE).with_secret(address_of(&client, link))
        }
        Act::Reset { id } => {
            let link = access::reset_link(&app, &caller, &id).await?;
            done("The link that sets a new password.").with_secret(address_of(&client, link))
        }
        Act::Withdraw { id } => {
            access::withdraw_invitation(&app, &caller, &id).await?;
            done("The invitation is withdrawn.")
        }
        Act::Promote { id } => {
            access::set_admin(&app, &caller, &id, true).await?;
            done("Saved.")
        }
        Act::Demote { id } => {
            access::set_admin(&app, &caller, &id, false).await?;
            done("Saved.")
        }
        Act::Delete { id } => {
            access::delete_user(&app, &caller, &id).await?;
            done("The account is deleted.")
        }
    })
}
