//! A network between the server and PostgreSQL that can lose its connections without a word.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::io::{copy, copy_bidirectional, sink};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;
use url::Url;

pub struct Proxy {
    /// The same database, through the proxy.
    pub database_url: String,
    /// Shared by the connections that work now.
    silence: Arc<Mutex<CancellationToken>>,
    task: JoinHandle<()>,
}

impl Proxy {
    /// `database_url` is that of a test's database, on a Unix socket.
    pub async fn start(database_url: &str) -> Self {
        let url = Url::parse(database_url).unwrap();
        let query: HashMap<_, _> = url.query_pairs().collect();
        let socket = format!("{}/.s.PGSQL.{}", query["host"], query["port"]);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (user, address) = (&query["user"], listener.local_addr().unwrap());
        let silence = Arc::new(Mutex::new(CancellationToken::new()));
        let current = silence.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let (client, _) = listener.accept().await.unwrap();
                let database = UnixStream::connect(&socket).await.unwrap();
                connections.spawn(relay(client, database, current.lock().unwrap().clone()));
            }
        });
        Self {
            database_url: format!("postgres://{user}@{address}{}?sslmode=disable", url.path()),
            silence,
            task,
        }
    }

    /// From now on the open connections swallow every byte. Later ones work.
    pub fn silence_open_connections(&self) {
        std::mem::take(&mut *self.silence.lock().unwrap()).cancel();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn relay(mut client: TcpStream, mut database: UnixStream, silence: CancellationToken) {
    client.set_nodelay(true).unwrap();
    tokio::select! {
        biased;
        () = silence.cancelled() => {}
        _ = copy_bidirectional(&mut client, &mut database) => return,
    }
    // Neither side learns that the other has closed.
    let _ = tokio::join!(async { copy(&mut client, &mut sink()).await }, async {
        copy(&mut database, &mut sink()).await
    },);
}
