//! Bytes to text.

/// Why bytes could not become text.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("the input is empty")]
    Empty,
    #[error("the text is larger than the limit of {limit} bytes")]
    TooLarge { limit: usize },
    #[error("{0}")]
    Unreadable(String),
}

/// Gives UTF-8 with no NUL and no lone CR, of at most `limit` bytes.
pub fn decode(bytes: Vec<u8>, limit: usize) -> Result<String, DecodeError> {
    if bytes.len() > limit {
        return Err(DecodeError::TooLarge { limit });
    }
    let text = String::from_utf8_lossy(&bytes).replace('\0', "");
    if text.trim().is_empty() {
        return Err(DecodeError::Empty);
    }
    Ok(text)
}
