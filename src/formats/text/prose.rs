//! Tells what a person wrote from what a program printed.

/// Whether the words before a message are a person's sentence and not a logger's prefix.
pub fn is_prose(prefix: &str) -> bool {
    let is_word = |word: &str| {
        let word = word.trim_matches([':', ',', '"', '`', '\'', '(']);
        !word.is_empty()
            && word
                .chars()
                .enumerate()
                .all(|(at, c)| c.is_lowercase() || c == '\'' || (at == 0 && c.is_uppercase()))
    };
    let words = prefix
        .split(' ')
        .rev()
        .skip_while(|word| !word.contains(char::is_alphanumeric));
    let run = words.take(3).take_while(|word| is_word(word)).count();
    let ends_in_word = prefix
        .strip_suffix(' ')
        .is_some_and(|before| before.ends_with(char::is_lowercase));
    let is_long = prefix
        .split_whitespace()
        .rev()
        .take(5)
        .filter(|word| word.split('-').all(is_word))
        .count()
        == 5;
    is_long
        || run == 3
        || (run == 2
            && !prefix.ends_with('\t')
            && (ends_in_word || prefix.ends_with(['"', '`', '\''])))
}

/// Whether a whole line is a person's sentence: mostly plain words, with no time or field.
pub fn is_sentence(line: &str) -> bool {
    let is_plain = |word: &&str| {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_alphabetic() || matches!(c, '\'' | '’' | '-'))
    };
    let words = || line.split_whitespace().take(64);
    let (plain, all) = (words().filter(is_plain).count(), words().count());
    plain >= 3
        && plain * 3 >= all * 2
        && !line.contains('=')
        && !line
            .trim_start()
            .starts_with(|c: char| c.is_ascii_digit() || c == '[' || c == '.')
}

/// Whether the words before a message have a logger's marks: a time, a date or a writer's name.
pub fn is_log_prefix(prefix: &str) -> bool {
    let has_time = (prefix.as_bytes().windows(4)).any(|four| {
        matches!(
            four,
            [b'0'..=b'9', b':' | b'/' | b'-', b'0'..=b'9', b'0'..=b'9']
        )
    });
    has_time
        || prefix.contains("| ")
        || prefix.contains("]: ")
        || prefix.starts_with('[') && prefix.contains('/')
}
