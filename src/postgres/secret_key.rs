//! The key that encrypts credentials which panicle has to read back, such as tracker tokens.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::digest::{SHA256, digest};
use tempfile::NamedTempFile;

use super::embedded::create_data_dir;

pub const VARIABLE: &str = "PANICLE_SECRET_KEY";
const SHORTEST_KEY: usize = 32;

#[derive(Clone)]
pub struct SecretKey {
    key: LessSafeKey,
}

impl SecretKey {
    /// Reads `PANICLE_SECRET_KEY`, else the data folder's key file, which is made if missing.
    pub fn load_or_create(data_dir: &Path) -> anyhow::Result<Self> {
        if let Some(text) = from_environment() {
            return Self::from_text(&text).context(VARIABLE);
        }
        if read_file(data_dir)?.is_none() {
            let fresh = hex::encode(rand::random::<[u8; 32]>());
            create_file(data_dir, &fresh)?;
        }
        keep_private(&file_path(data_dir));
        let text = read_file(data_dir)?.unwrap_or_default();
        Self::from_text(&text).with_context(|| file_path(data_dir).display().to_string())
    }

    pub fn from_text(text: &str) -> anyhow::Result<Self> {
        ensure!(
            text.len() >= SHORTEST_KEY,
            "a secret key needs at least {SHORTEST_KEY} random characters; \
             `openssl rand -hex 32` makes one"
        );
        let bytes = digest(&SHA256, text.as_bytes());
        let key = UnboundKey::new(&CHACHA20_POLY1305, bytes.as_ref())
            .expect("a SHA-256 digest is as long as a ChaCha20 key");
        Ok(Self {
            key: LessSafeKey::new(key),
        })
    }

    /// Encrypts and authenticates `secret`, differently each time.
    pub fn seal(&self, secret: &str) -> Vec<u8> {
        let nonce: [u8; NONCE_LEN] = rand::random();
        let mut body = secret.as_bytes().to_vec();
        self.key
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut body)
            .expect("a credential is far below the cipher's size limit");
        [nonce.as_slice(), &body].concat()
    }

    /// Decrypts what [`SecretKey::seal`] made with the same key.
    pub fn open(&self, sealed: &[u8]) -> anyhow::Result<String> {
        let decrypt = || {
            let (nonce, body) = sealed.split_first_chunk()?;
            let nonce = Nonce::assume_unique_for_key(*nonce);
            let mut body = body.to_vec();
            let secret = self.key.open_in_place(nonce, Aad::empty(), &mut body);
            String::from_utf8(secret.ok()?.to_vec()).ok()
        };
        decrypt().ok_or_else(|| {
            anyhow!(
                "a stored credential was encrypted with another secret key; every server on a \
                 database needs the same {VARIABLE} or secret.key"
            )
        })
    }
}

pub(super) fn from_environment() -> Option<String> {
    let text = std::env::var(VARIABLE).ok()?;
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

pub(super) fn file_path(data_dir: &Path) -> PathBuf {
    data_dir.join("secret.key")
}

pub(super) fn read_file(data_dir: &Path) -> anyhow::Result<Option<String>> {
    let path = file_path(data_dir);
    match fs::read_to_string(&path) {
        Ok(text) => Ok(Some(text.trim().to_owned())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// A key that is mounted read-only cannot be changed, and is used as it is.
fn keep_private(path: &Path) {
    let is_open = fs::metadata(path).is_ok_and(|file| file.permissions().mode() & 0o007 != 0);
    if is_open && fs::set_permissions(path, Permissions::from_mode(0o600)).is_ok() {
        tracing::warn!(
            "{} was open to other users; its mode is 0600 again",
            path.display()
        );
    }
}

/// Writes the key file, whole and private. A file that is already there wins.
pub(super) fn create_file(data_dir: &Path, text: &str) -> anyhow::Result<()> {
    create_data_dir(data_dir)?;
    let path = file_path(data_dir);
    let write = || -> io::Result<()> {
        let mut draft = NamedTempFile::new_in(data_dir)?;
        writeln!(draft, "{text}")?;
        draft.as_file().sync_all()?;
        match draft.persist_noclobber(&path) {
            Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
            _ => File::open(data_dir)?.sync_all(),
        }
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_key_opens_an_unchanged_secret() {
        let key = SecretKey::from_text(&"a".repeat(32)).unwrap();
        let other = SecretKey::from_text(&"b".repeat(32)).unwrap();
        let mut sealed = key.seal("hunter2");
        assert_ne!(sealed, key.seal("hunter2"));
        assert_eq!(key.open(&sealed).unwrap(), "hunter2");
        assert!(other.open(&sealed).is_err());
        assert!(key.open(&sealed[..5]).is_err());
        sealed[NONCE_LEN] ^= 1;
        assert!(key.open(&sealed).is_err());
        assert!(SecretKey::from_text("short").is_err());
    }

    #[test]
    fn the_key_file_is_private_and_never_replaced() {
        let dir = tempfile::tempdir().unwrap();
        create_file(dir.path(), "first").unwrap();
        create_file(dir.path(), "second").unwrap();
        assert_eq!(read_file(dir.path()).unwrap().as_deref(), Some("first"));
        let file = fs::metadata(file_path(dir.path())).unwrap();
        assert_eq!(file.permissions().mode() & 0o777, 0o600);
    }
}
