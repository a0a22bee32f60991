//! Who is asking, what they may do, and their accounts.

pub mod accounts;
pub(super) mod allowances;
pub(super) mod authenticate;
pub(super) mod caller;
pub mod entry_links;
mod origin;
mod passwords;
pub(super) mod rates;
pub(super) mod recent;
pub(super) mod secrets;
pub mod sessions;
pub mod tokens;

pub use accounts::{change_account, delete_user, set_admin, users};
pub use authenticate::{authenticate, authenticate_submitter, identify};
pub use entry_links::{
    accept_link, invitations, invite, join, open_link, reset_link, setup_link, withdraw_invitation,
};
pub use origin::{record_origin, recorded_origin};
pub use sessions::{sign_in, sign_out};
pub use tokens::{create_token, revoke_token, tokens};
