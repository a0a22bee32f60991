//! Two string operations that every layer of the parser uses.

/// `str::find` for words that are seldom there: `contains` needs no set-up, and `find` does.
pub fn seek(text: &str, words: &str) -> Option<usize> {
    if text.contains(words) {
        text.find(words)
    } else {
        None
    }
}

/// At most `limit` bytes of a text, ending on a whole character.
pub fn clip(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}
