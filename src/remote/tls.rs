//! The cryptography behind outgoing TLS.

/// Must run before the first HTTP client is built. Later calls do nothing.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is quick to build"
)]
pub fn install_provider() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}
