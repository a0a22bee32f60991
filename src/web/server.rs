//! Accepts connections. `axum::serve` would wait for a request's head without a time limit.

use std::pin::pin;
use std::time::Duration;

use axum::extract::ConnectInfo;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;

use super::connection_limit::ConnectionLimit;
use super::routes::router;
use super::site::Site;
use crate::app::App;

/// How long a client may take over a request's head, or send nothing of its body.
const IDLE_LIMIT: Duration = Duration::from_secs(30);

/// Serves until `stop`, and then finishes the requests in flight.
pub async fn serve(
    app: App,
    site: Site,
    mut listener: TcpListener,
    stop: impl Future<Output = ()>,
) {
    let head_limit = IDLE_LIMIT.min(Duration::from_secs(app.limits.request_timeout));
    let routes = TowerToHyperService::new(router(app, site, IDLE_LIMIT));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(head_limit);
    let (limit, mut stop) = (ConnectionLimit::within_open_files(), pin!(stop));
    loop {
        let admit = async { (Listener::accept(&mut listener).await, limit.permit().await) };
        let ((stream, peer), permit) = tokio::select! {
            admitted = admit => admitted,
            () = &mut stop => break,
        };
        let _ = stream.set_nodelay(true);
        let routes = routes.clone();
        let service = service_fn(move |mut request: hyper::Request<_>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            routes.call(request)
        });
        let connection = http.serve_connection(TokioIo::new(stream), service);
        tokio::spawn(async move {
            let mut connection = pin!(connection);
            tokio::select! {
                biased;
                _ = connection.as_mut() => return,
                () = permit.recalled() => {}
            }
            // An idle connection closes at once, and a busy one after its answer.
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        });
    }
    drop(listener);
    limit.recall_all().await;
}
