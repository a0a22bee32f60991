//! Keeps clients from using up the open files, which the database and git need too.
//!
//! At the limit, the oldest connections are asked to close, so idle ones shut nobody out.

use std::sync::Arc;
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

const MOST_CONNECTIONS: u32 = 4096;
/// For the database, git and outgoing requests.
const RESERVED_FILES: u32 = 256;
/// A younger connection is not recalled, since its first request may be on its way.
const GRACE: Duration = Duration::from_secs(1);
/// How long to wait for one recalled connection, which may be busy, before recalling the next.
const RECALL_INTERVAL: Duration = Duration::from_millis(5);

pub struct ConnectionLimit {
    most: u32,
    permits: Arc<Semaphore>,
    recall_oldest: Arc<Notify>,
    stopping: CancellationToken,
}

/// The right to keep one connection open.
pub struct Permit {
    _held: OwnedSemaphorePermit,
    recall_oldest: Arc<Notify>,
    stopping: CancellationToken,
}

impl ConnectionLimit {
    /// Raises this process's limit on open files as far as is needed and allowed.
    pub fn within_open_files() -> Self {
        let wanted = MOST_CONNECTIONS + RESERVED_FILES;
        let files = raise_open_files(wanted).unwrap_or(wanted);
        let most = files - RESERVED_FILES.min(files / 2);
        if most < MOST_CONNECTIONS {
            tracing::info!("the limit of {files} open files leaves room for {most} connections");
        }
        Self {
            most,
            permits: Arc::new(Semaphore::new(most as usize)),
            recall_oldest: Arc::default(),
            stopping: CancellationToken::new(),
        }
    }

    /// Waits until there is room for one more connection, and makes room if there is none.
    pub async fn permit(&self) -> Permit {
        loop {
            if self.permits.available_permits() == 0 {
                self.recall_oldest.notify_one();
            }
            let acquire = self.permits.clone().acquire_owned();
            if let Ok(Ok(held)) = timeout(RECALL_INTERVAL, acquire).await {
                return Permit {
                    _held: held,
                    recall_oldest: self.recall_oldest.clone(),
                    // A token of its own, so that connections do not contend for one lock.
                    stopping: self.stopping.child_token(),
                };
            }
        }
    }

    /// Asks every connection to close, and waits until all have.
    pub async fn recall_all(self) {
        self.stopping.cancel();
        let _ = self.permits.acquire_many(self.most).await;
    }
}

impl Permit {
    /// Resolves when the connection should close as soon as it has answered.
    pub async fn recalled(&self) {
        let for_room = async {
            sleep(GRACE).await;
            self.recall_oldest.notified().await;
        };
        self.stopping.run_until_cancelled(for_room).await;
    }
}

/// Gives how many of the `wanted` files this process may now have open.
fn raise_open_files(wanted: u32) -> nix::Result<u32> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let raised = hard.min(wanted.into()).max(soft);
    let files = setrlimit(Resource::RLIMIT_NOFILE, raised, hard).map_or(soft, |()| raised);
    Ok(u32::try_from(files).map_or(wanted, |files| files.min(wanted)))
}
