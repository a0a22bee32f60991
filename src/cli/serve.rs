//! `panicle serve`: runs the service until it is told to stop.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::Context;
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use sqlx::PgPool;
use tokio::net::TcpListener;
use tracing_subscriber::EnvFilter;

use super::database_args::DatabaseArgs;
use super::signals::stop_requested;
use crate::store::database::{self, Database};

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
}

pub async fn run(args: ServeArgs) -> anyhow::Result<ExitCode> {
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_env("PANICLE_LOG").unwrap_or_else(|_| "info".into()))
        .with_ansi(std::io::stderr().is_terminal())
        .with_writer(std::io::stderr)
        .init();
    let mut stop = stop_requested()?;
    let settings = args.database.settings()?;
    let database = tokio::select! {
        database = Database::start(&settings) => database?,
        () = &mut stop => return Ok(ExitCode::SUCCESS),
    };
    let served = serve(&args, database.pool(), stop).await;
    database.stop().await;
    served.map(|()| ExitCode::SUCCESS)
}

async fn serve(
    args: &ServeArgs,
    pool: &PgPool,
    stop: impl Future<Output = ()> + Send + 'static,
) -> anyhow::Result<()> {
    let listener = TcpListener::bind(&args.listen)
        .await
        .with_context(|| format!("cannot listen on {}; choose another --listen", args.listen))?;
    let router = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .with_state(pool.clone());
    println!("Listening on http://{}", listener.local_addr()?);
    axum::serve(listener, router)
        .with_graceful_shutdown(stop)
        .await?;
    Ok(())
}

async fn readiness(State(pool): State<PgPool>) -> (StatusCode, &'static str) {
    if database::is_ready(&pool).await {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the database is down\n")
    }
}
