//! `panicle serve`: runs the service until it is told to stop.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use anstream::println;
use anyhow::Context;
use futures_util::FutureExt;
use tokio::net::TcpListener;
use tracing_subscriber::EnvFilter;

use super::database_args::DatabaseArgs;
use super::signals::{stop_requested, with_drain_limit};
use crate::app::ingest::renewal;
use crate::app::source::{SourceCache, announce_proxy};
use crate::app::{App, Limits, Polling, Settings, access, jobs};
use crate::postgres::database::Database;
use crate::remote::mail::MailArgs;
use crate::web::{self, Site};

#[derive(clap::Args)]
pub struct ServeArgs {
    /// The address to listen on; port 0 picks a free port
    #[arg(
        long,
        env = "PANICLE_LISTEN",
        value_name = "ADDRESS",
        default_value = "127.0.0.1:8080"
    )]
    listen: String,

    #[command(flatten)]
    database: DatabaseArgs,

    /// How to write the log, on standard error
    #[arg(
        long,
        env = "PANICLE_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text"
    )]
    log_format: LogFormat,

    #[command(flatten)]
    site: Site,

    #[command(flatten)]
    limits: Limits,

    #[command(flatten)]
    polling: Polling,

    #[command(flatten)]
    mail: MailArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub async fn run(args: ServeArgs) -> anyhow::Result<ExitCode> {
    start_log(args.log_format);
    let mailer = args.mail.mailer()?;
    let mut stop = stop_requested()?;
    let settings = args.database.settings()?;
    let database = tokio::select! {
        database = Database::start(&settings) => database?,
        () = &mut stop => return Ok(ExitCode::SUCCESS),
    };
    let admin_token = std::env::var("PANICLE_ADMIN_TOKEN").ok();
    let admin_token = admin_token
        .map(|token| token.trim().to_owned())
        .filter(|token| !token.is_empty());
    let drain_limit = Duration::from_secs(args.limits.request_timeout);
    let served = with_drain_limit(drain_limit, async {
        let settings = Settings {
            admin_token,
            secret_key: Some(args.database.secret_key()?),
            origin: args.site.public_origin(),
            polling: args.polling,
            mailer,
            source: SourceCache::within(&settings.data_dir)?,
        };
        let app = App::new(database.connections(), args.limits, settings);
        serve(app, &args.listen, args.site, stop).await
    })
    .await;
    database.stop().await;
    served.map(|()| ExitCode::SUCCESS)
}

pub(super) async fn serve(
    app: App,
    listen: &str,
    site: Site,
    stop: impl Future<Output = ()> + Send + 'static,
) -> anyhow::Result<()> {
    let listener = TcpListener::bind(listen)
        .await
        .with_context(|| format!("cannot listen on {listen}; choose another --listen"))?;
    renewal::index_older_dumps(&app).await?;
    announce_proxy(&app).await?;
    announce(&app, &site, listener.local_addr()?).await?;
    let stop = stop.shared();
    let server = web::serve(app.clone(), site, listener, stop.clone());
    tokio::select! {
        _ = async { tokio::join!(server, jobs::work(&app, stop)) } => {}
        () = jobs::run_upkeep(&app) => {}
    }
    Ok(())
}

async fn announce(app: &App, site: &Site, address: SocketAddr) -> anyhow::Result<()> {
    let link = access::setup_link(app).await?.and_then(|link| link.path);
    let own_origin = if address.ip().is_unspecified() {
        format!("http://localhost:{}", address.port())
    } else {
        format!("http://{address}")
    };
    let origin = site.public_origin().unwrap_or(own_origin);
    if let Err(error) = access::record_origin(app, &origin).await {
        tracing::warn!("cannot record this server's address: {error}");
    }
    let invitation = link.map(|path| {
        format!("\nOpen this link to sign in as the administrator:\n\n    {origin}{path}\n")
    });
    println!(
        "Listening on http://{address}{}",
        invitation.unwrap_or_default()
    );
    Ok(())
}

fn start_log(format: LogFormat) {
    let log = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_env("PANICLE_LOG").unwrap_or_else(|_| "info".into()))
        .with_target(false)
        // Reporting a closed standard error on standard error would panic.
        .log_internal_errors(false)
        .with_writer(std::io::stderr);
    match format {
        LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).with_span_list(false).init(),
    }
    // A panic's message may quote the text that caused it, so only its place is logged.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(at = panic.location().map(ToString::to_string), "panicked");
    }));
}
