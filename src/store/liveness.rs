//! Which of a pool's idle connections are still good.
//!
//! Connections tend to break or go silent together. After one has, those that have been idle since
//! before then are dropped untested, so that requests do not fail on each in turn.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{Connection, PgConnection, PgPool};
use tokio::time::timeout;

const PING_TIMEOUT: Duration = Duration::from_secs(1);
/// A connection used more recently than this is trusted without a ping.
const TRUSTED_IDLE: Duration = Duration::from_secs(1);

/// A pool, and the moment at which it last lost a connection.
#[derive(Clone)]
pub struct Connections {
    pub pool: PgPool,
    pub(super) last_loss: LastLoss,
}

impl Connections {
    /// Connects on first use.
    pub fn new(options: PgPoolOptions, address: PgConnectOptions) -> Self {
        let last_loss = LastLoss::default();
        let shared = last_loss.clone();
        let pool = options
            .test_before_acquire(false)
            .before_acquire(move |connection, usage| {
                Box::pin(is_alive(connection, usage.idle_for, shared.clone()))
            })
            .connect_lazy_with(address);
        Self { pool, last_loss }
    }
}

#[derive(Clone, Default)]
pub(super) struct LastLoss(Arc<Mutex<Option<Instant>>>);

impl LastLoss {
    pub fn note(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    fn was_within(&self, span: Duration) -> bool {
        let moment = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        moment.is_some_and(|moment| moment.elapsed() < span)
    }
}

/// Whether the connection broke or the server is going down, as against a refused statement.
pub(super) fn is_connection_lost(error: &sqlx::Error) -> bool {
    use sqlx::Error::{Database, Io, Protocol, Tls};
    match error {
        Io(_) | Tls(_) | Protocol(_) => true,
        // The SQLSTATE classes of a failed connection, and of a server that shuts down.
        Database(refusal) => {
            (refusal.code()).is_some_and(|code| code.starts_with("08") || code.starts_with("57P"))
        }
        _ => false,
    }
}

async fn is_alive(
    connection: &mut PgConnection,
    idle_for: Duration,
    last_loss: LastLoss,
) -> sqlx::Result<bool> {
    if last_loss.was_within(idle_for) {
        return Ok(false);
    }
    if idle_for <= TRUSTED_IDLE {
        return Ok(true);
    }
    let has_answered = matches!(timeout(PING_TIMEOUT, connection.ping()).await, Ok(Ok(())));
    if !has_answered {
        last_loss.note();
    }
    Ok(has_answered)
}
