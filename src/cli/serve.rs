//! `panicle serve`: runs the service until it is told to stop.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use axum::serve::ListenerExt;
use futures_util::FutureExt;
use tokio::net::TcpListener;
use tracing_subscriber::EnvFilter;

use super::database_args::DatabaseArgs;
use super::signals::{stop_requested, with_drain_limit};
use crate::store::database::Database;
use crate::tracker::{Polling, Trackers};
use crate::triage::{Limits, Triage};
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
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub async fn run(args: ServeArgs) -> anyhow::Result<ExitCode> {
    start_log(args.log_format);
    let mut stop = stop_requested()?;
    let settings = args.database.settings()?;
    let database = tokio::select! {
        database = Database::start(&settings) => database?,
        () = &mut stop => return Ok(ExitCode::SUCCESS),
    };
    let admin_token = std::env::var("PANICLE_ADMIN_TOKEN").ok();
    let admin_token = admin_token
        .as_deref()
        .map(str::trim)
        .filter(|token| !token.is_empty());
    let drain_limit = Duration::from_secs(args.limits.request_timeout);
    let triage = Triage::new(database.pool().clone(), args.limits, admin_token);
    let served = with_drain_limit(drain_limit, async {
        let (key, origin) = (args.database.secret_key()?, args.site.public_origin());
        let trackers = Trackers::new(triage.clone(), key, origin, &args.polling);
        serve(triage, trackers, &args.listen, args.site, stop).await
    })
    .await;
    database.stop().await;
    served.map(|()| ExitCode::SUCCESS)
}

pub(super) async fn serve(
    triage: Triage,
    trackers: Trackers,
    listen: &str,
    site: Site,
    stop: impl Future<Output = ()> + Send + 'static,
) -> anyhow::Result<()> {
    let listener = TcpListener::bind(listen)
        .await
        .with_context(|| format!("cannot listen on {listen}; choose another --listen"))?;
    announce(&triage, &site, listener.local_addr()?).await?;
    tokio::spawn(triage.clone().keep_house());
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let service = web::router(triage, trackers.clone(), site)
        .into_make_service_with_connect_info::<SocketAddr>();
    let stop = stop.shared();
    let server = axum::serve(listener, service).with_graceful_shutdown(stop.clone());
    let (served, ()) = tokio::join!(server.into_future(), trackers.work(stop));
    Ok(served?)
}

async fn announce(triage: &Triage, site: &Site, address: SocketAddr) -> anyhow::Result<()> {
    let link = triage.setup_link().await?.and_then(|link| link.path);
    let own_origin = if address.ip().is_unspecified() {
        format!("http://localhost:{}", address.port())
    } else {
        format!("http://{address}")
    };
    let invitation = link.map(|path| {
        format!(
            "\nOpen this link to sign in as the administrator:\n\n    {}{path}\n",
            site.public_origin().unwrap_or(own_origin)
        )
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
