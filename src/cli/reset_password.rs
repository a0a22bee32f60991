//! `panicle reset-password`: prints a link that sets a new password.

use std::process::ExitCode;

use anstream::println;
use anyhow::Context;

use super::database_args::DatabaseArgs;
use crate::app::{Caller, Settings, access};

#[derive(clap::Args)]
pub struct ResetPasswordArgs {
    /// The account's name
    name: String,

    /// The server's address, for the link
    #[arg(
        long,
        env = "PANICLE_PUBLIC_URL",
        value_name = "URL",
        default_value = "http://127.0.0.1:8080"
    )]
    public_url: String,

    #[command(flatten)]
    database: DatabaseArgs,
}

pub async fn run(args: ResetPasswordArgs) -> anyhow::Result<ExitCode> {
    let operator = Caller::operator("command line");
    let link = args.database.with_app(Settings::default(), async |app| {
        let users = access::users(&app, &operator).await?;
        let user = users
            .iter()
            .find(|user| user.name.to_lowercase() == args.name.to_lowercase());
        let user = user.with_context(|| {
            let administrators: Vec<_> = users
                .iter()
                .filter(|user| user.is_admin)
                .map(|user| user.name.as_str())
                .collect();
            format!(
                "no account is called {}; the administrators are: {}",
                args.name,
                administrators.join(", ")
            )
        })?;
        Ok(access::reset_link(&app, &operator, &user.id).await?)
    });
    let path = link.await?.path.unwrap_or_default();
    println!(
        "Open this link within a day to set a new password:\n{}{path}",
        args.public_url.trim_end_matches('/')
    );
    Ok(ExitCode::SUCCESS)
}
