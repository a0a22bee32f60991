//! Opens the database, embedded or outside, and brings its schema up to date.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions, PgSslMode};
use sqlx::{ConnectOptions, Connection, Executor, PgConnection, PgPool};
use url::Url;

use super::embedded::{Embedded, IfInUse, OLDEST_POSTGRES};
use crate::store::Connections;

pub(super) static MIGRATOR: Migrator = sqlx::migrate!();
/// A migration can deadlock with another session, such as autovacuum. It is then rolled back whole.
const MIGRATION_RETRIES: u32 = 3;
const MAX_CONNECTIONS: u32 = 16;
/// Short, so that requests are refused quickly while the database is down.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);
const FIRST_CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// An acknowledged report must survive a crash, whatever the server's default is. Stricter
/// levels than `on` are left alone.
const SESSION_SETUP: &str = "
    SET jit = off;
    SET client_min_messages = warning;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off';
    SELECT set_config(name, 'lz4', false) FROM pg_settings
    WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)";

/// Where the data lives. Not `Debug`, since the URL may hold a password.
#[derive(Clone)]
pub struct DatabaseSettings {
    pub data_dir: PathBuf,
    /// An outside PostgreSQL. Without it, the embedded one in `data_dir` is used.
    pub url: Option<String>,
}

/// An open database. End it with [`Database::stop`], which waits for a clean shutdown.
pub struct Database {
    connections: Connections,
    embedded: Option<Embedded>,
}

impl Database {
    /// Opens the database for a server, which has the embedded one's folder to itself.
    pub async fn start(settings: &DatabaseSettings) -> anyhow::Result<Self> {
        Self::start_unmigrated(settings).await?.migrate().await
    }

    /// Like [`Database::start`], but leaves the schema as it is found.
    pub async fn start_unmigrated(settings: &DatabaseSettings) -> anyhow::Result<Self> {
        Self::open(settings, IfInUse::Refuse).await
    }

    /// Opens the database for a command that may run beside a live server.
    pub async fn attach(settings: &DatabaseSettings) -> anyhow::Result<Self> {
        Self::attach_unmigrated(settings).await?.migrate().await
    }

    /// Like [`Database::attach`], but leaves the schema as it is found.
    pub async fn attach_unmigrated(settings: &DatabaseSettings) -> anyhow::Result<Self> {
        Self::open(settings, IfInUse::Share).await
    }

    pub fn pool(&self) -> &PgPool {
        &self.connections.pool
    }

    pub fn connections(&self) -> Connections {
        self.connections.clone()
    }

    /// Closes the pool, and stops the embedded server if this process started it.
    pub async fn stop(self) {
        // A connection that is never handed back must not hold up the shutdown.
        let _ = tokio::time::timeout(ACQUIRE_TIMEOUT, self.pool().close()).await;
        if let Some(embedded) = self.embedded {
            embedded.stop().await;
        }
    }

    async fn open(settings: &DatabaseSettings, if_in_use: IfInUse) -> anyhow::Result<Self> {
        let (options, embedded) = match &settings.url {
            Some(url) => (parse_url(url)?, None),
            None => {
                let embedded = Embedded::open(&settings.data_dir, if_in_use).await?;
                (embedded.connect_options(), Some(embedded))
            }
        };
        let options = match options.get_application_name() {
            Some(_) => options,
            None => options.application_name("panicle"),
        }
        // PgBouncer refuses this setting, and PostgreSQL's default loses no digits.
        .extra_float_digits(None)
        .disable_statement_logging();
        let database = Self {
            connections: lazy_pool(options.clone()),
            embedded,
        };
        let checked = check_server(&options).await;
        database.keep_if(checked).await
    }

    async fn migrate(self) -> anyhow::Result<Self> {
        let mut outcome = self.run_migrations().await;
        for _ in 0..MIGRATION_RETRIES {
            if outcome.as_ref().is_err_and(is_deadlock) {
                tracing::info!("a migration met a deadlock, and is run again");
                outcome = self.run_migrations().await;
            }
        }
        self.keep_if(outcome.map_err(explain_migration_error)).await
    }

    async fn run_migrations(&self) -> Result<(), MigrateError> {
        // Detached, so that a failure cannot leave the migration lock on a pooled connection.
        let mut connection = self.pool().acquire().await?.detach();
        let outcome = MIGRATOR.run_direct(None, &mut connection, false).await;
        let _ = connection.close().await;
        outcome
    }

    async fn keep_if(self, outcome: anyhow::Result<()>) -> anyhow::Result<Self> {
        match outcome {
            Ok(()) => Ok(self),
            Err(error) => {
                self.stop().await;
                Err(error)
            }
        }
    }
}

fn is_deadlock(error: &MigrateError) -> bool {
    matches!(error, MigrateError::ExecuteMigration(sqlx::Error::Database(refusal), _)
        if refusal.code().as_deref() == Some("40P01"))
}

fn parse_url(url: &str) -> anyhow::Result<PgConnectOptions> {
    const FORM: &str = "the database URL must look like postgres://USER:PASSWORD@HOST/DATABASE";
    ensure!(
        url.starts_with("postgres://") || url.starts_with("postgresql://"),
        FORM
    );
    let url = Url::parse(url).map_err(|error| anyhow!("{FORM} ({error})"))?;
    let options = PgConnectOptions::from_url(&url).map_err(|error| anyhow!("{FORM} ({error})"))?;
    // This is libpq's way to ask for the system's CA store. sqlx would look for a file of that name.
    if (url.query_pairs()).any(|(name, value)| name == "sslrootcert" && value == "system") {
        let options = options.ssl_root_cert_from_pem(Vec::new());
        return Ok(options.ssl_mode(PgSslMode::VerifyFull));
    }
    Ok(options)
}

fn lazy_pool(address: PgConnectOptions) -> Connections {
    let options = PgPoolOptions::new()
        .max_connections(MAX_CONNECTIONS)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .after_connect(|connection, _| {
            Box::pin(async move { connection.execute(SESSION_SETUP).await.map(drop) })
        });
    Connections::new(options, address)
}

/// Connects outside the pool, which would report any failure as a timeout.
async fn check_server(options: &PgConnectOptions) -> anyhow::Result<()> {
    let place = match options.get_socket() {
        Some(socket) => socket.display().to_string(),
        None => format!("{}:{}", options.get_host(), options.get_port()),
    };
    let mut connection =
        tokio::time::timeout(FIRST_CONNECT_TIMEOUT, PgConnection::connect_with(options))
            .await
            .map_err(|_| anyhow!("PostgreSQL at {place} did not answer in time"))?
            .map_err(|error| explain_connection_error(&place, &error))?;
    let (major, encoding): (i32, String) = sqlx::query_as(
        "SELECT current_setting('server_version_num')::int / 10000,
                current_setting('server_encoding')",
    )
    .fetch_one(&mut connection)
    .await
    .with_context(|| format!("cannot query PostgreSQL at {place}"))?;
    let _ = connection.close().await;
    if major.unsigned_abs() < OLDEST_POSTGRES {
        bail!("{place} runs PostgreSQL {major}, and panicle needs {OLDEST_POSTGRES} or later");
    }
    ensure!(
        encoding == "UTF8",
        "the database's encoding is {encoding}; create one with `createdb --encoding=UTF8 --template=template0`"
    );
    Ok(())
}

fn explain_connection_error(place: &str, error: &sqlx::Error) -> anyhow::Error {
    let remedy = if error.to_string().contains("UnknownIssuer") {
        "; add its CA to the system's store, or name the CA's file with sslrootcert=FILE in the URL"
    } else {
        ""
    };
    anyhow!("cannot connect to PostgreSQL at {place}: {error}{remedy}")
}

pub(super) fn explain_migration_error(error: MigrateError) -> anyhow::Error {
    match error {
        MigrateError::VersionMissing(version) => anyhow!(
            "the database has schema version {version}, which this panicle does not know; \
             use the newer panicle that wrote it"
        ),
        other => anyhow!("cannot bring the database's schema up to date: {other}"),
    }
}
