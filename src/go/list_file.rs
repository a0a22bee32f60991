//! The syntax of the lists that are compiled in from `.txt` files.

/// The entries of an embedded list: its lines without comments and blanks.
pub fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}
