//! Loads the released version's data, and starts today's server on it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::digest::{SHA256, digest};
use serde::Deserialize;
use serde_json::Value;

use crate::harness::sql::Sql;
use crate::harness::{Server, new_database, panicle, run, scratch_dir};
use crate::trackers::fake::{Fake, Flavour};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/released/format-1")
        .join(name)
}

pub fn read(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap()
}

/// What the released version answered, by path.
pub fn answers() -> BTreeMap<String, Value> {
    let file = File::open(path("answers.json.gz")).unwrap();
    serde_json::from_reader(std::io::BufReader::new(GzDecoder::new(file))).unwrap()
}

#[derive(Deserialize)]
pub struct Credentials {
    /// Of the users `owner`, `triager` and `viewer`.
    pub password: String,
    /// Of `triager`.
    pub session_cookie: String,
    /// May submit to `shop` and read it.
    pub api_token: String,
    pub invitation_path: String,
    /// Signs what the tracker sends to panicle.
    pub webhook_secret: String,
    /// Signs what panicle sends to the project's webhook.
    pub signing_secret: String,
}

pub fn credentials() -> Credentials {
    serde_json::from_str(&read("credentials.json")).unwrap()
}

/// The released data in a new database, with its secret key in a new data folder.
pub struct Installation {
    pub database_url: String,
    data_dir: PathBuf,
}

impl Installation {
    pub async fn from_backup() -> Self {
        let installation = Self::empty().await;
        let backup = path("panicle.backup");
        installation
            .run(&["restore", backup.to_str().unwrap()])
            .await;
        installation
    }

    /// Its schema is still that of the released version.
    pub async fn from_dump() -> Self {
        let installation = Self::empty().await;
        fs::copy(path("secret.key"), installation.data_dir.join("secret.key")).unwrap();
        let mut sql = Sql::connect(&installation.database_url).await;
        sql.execute(&read("dump.sql")).await;
        installation
    }

    async fn empty() -> Self {
        Self {
            database_url: new_database().await,
            data_dir: scratch_dir(),
        }
    }

    /// Runs a command on the data. It must succeed.
    pub async fn run(&self, arguments: &[&str]) {
        let finished = run(panicle()
            .args(arguments)
            .env("PANICLE_DATA_DIR", &self.data_dir)
            .env("PANICLE_DATABASE_URL", &self.database_url))
        .await;
        assert_eq!(finished.code, Some(0), "{finished:?}");
    }

    /// Starts a server. The stored addresses name a port that anything may have by now, so they
    /// are first pointed at a fake tracker, which must outlive the server.
    pub async fn serve(&self) -> (Fake, Server) {
        let fake = Fake::start(Flavour::Github).await;
        let api_url = fake.world().api_url();
        let receiver = hex::encode(seal(&format!("{}/receiver", fake.url)));
        let redirect = format!(
            "UPDATE trackers SET api_url = '{api_url}';
             DO $$ BEGIN
                 UPDATE project_webhooks SET url = decode('{receiver}', 'hex');
             EXCEPTION WHEN undefined_table THEN
                 UPDATE alert_channels SET address = decode('{receiver}', 'hex');
             END $$"
        );
        let mut sql = Sql::connect(&self.database_url).await;
        sql.execute(&redirect).await;
        let server = Server::builder()
            .database_url(&self.database_url)
            .data_dir(&self.data_dir)
            .env("PANICLE_POLL_SECONDS", "3600")
            .env("PANICLE_PUBLIC_URL", "http://panicle.test")
            .start()
            .await;
        (fake, server)
    }
}

/// Encrypts a credential as the released version did.
fn seal(secret: &str) -> Vec<u8> {
    let key = digest(&SHA256, read("secret.key").trim().as_bytes());
    let key = LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, key.as_ref()).unwrap());
    let nonce: [u8; NONCE_LEN] = rand::random();
    let mut body = secret.as_bytes().to_vec();
    key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut body)
        .unwrap();
    [&nonce[..], &body].concat()
}
