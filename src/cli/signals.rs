//! The signals that ask a command to stop.

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};

/// Resolves on SIGTERM or Ctrl-C. Signals count from this call on, not from
/// the first poll, and no longer end the process by themselves.
pub fn stop_requested() -> anyhow::Result<impl Future<Output = ()> + Send + Unpin + 'static> {
    let listen = |kind| signal(kind).context("cannot listen for signals");
    let mut terminate = listen(SignalKind::terminate())?;
    let mut interrupt = listen(SignalKind::interrupt())?;
    Ok(Box::pin(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }))
}
