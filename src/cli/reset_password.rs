//! `panicle reset-password`: prints a link that sets a new password.

use std::process::ExitCode;

use anstream::println;
use anyhow::Context;

use super::database_args::DatabaseArgs;
use crate::app::{Caller, Settings, access};

const DEFAULT_ORIGIN: &str = "http://127.0.0.1:8080";

#[derive(clap::Args)]
pub struct ResetPasswordArgs {
    /// The account's name
    name: String,

    /// The server's address, for the link [default: that of the server that started last]
    #[arg(long, env = "PANICLE_PUBLIC_URL", value_name = "URL")]
    public_url: Option<String>,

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
        let link = access::reset_link(&app, &operator, &user.id).await?;
        Ok((
            link.path.unwrap_or_default(),
            access::recorded_origin(&app).await?,
        ))
    });
    let (path, recorded) = link.await?;
    let origin = args.public_url.or(recorded);
    println!(
        "Open this link within a day to set a new password:\n{}{path}",
        origin
            .as_deref()
            .unwrap_or(DEFAULT_ORIGIN)
            .trim_end_matches('/')
    );
    Ok(ExitCode::SUCCESS)
}
