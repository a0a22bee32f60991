//! The syntax of the lists that are compiled in from `.txt` files.

/// The entries of an embedded list: its lines without comments and blanks.
pub fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The entries between the line `[name]` and the next such line.
pub fn section<'a>(list: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    let title = |line: &'a str| line.strip_prefix('[')?.strip_suffix(']');
    entries(list)
        .skip_while(move |&line| title(line) != Some(name))
        .skip(1)
        .take_while(move |&line| title(line).is_none())
}
