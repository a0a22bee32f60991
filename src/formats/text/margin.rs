//! What a logger puts around each line, learnt from where a trace's own landmarks start and end.

const LONGEST: usize = 512;

/// The text before and after one landmark. It matches other lines that differ only in digits
/// and spacing.
#[derive(Debug, Clone, Default)]
pub struct Margin {
    prefix: String,
    suffix: String,
}

impl Margin {
    pub fn learn(&mut self, prefix: &str, suffix: &str) {
        for (known, seen) in [(&mut self.prefix, prefix), (&mut self.suffix, suffix)] {
            known.clear();
            if seen.len() <= LONGEST {
                known.push_str(seen);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.prefix.is_empty() && self.suffix.is_empty()
    }

    /// Whether a logger wrote the prefix, as opposed to indentation or a quote mark.
    pub fn is_stamp(&self) -> bool {
        self.prefix.contains(char::is_alphanumeric)
    }

    /// Where the line's own text starts, if it has this prefix.
    pub fn body_start(&self, line: &str) -> Option<usize> {
        matched_length(self.prefix.chars(), line.chars())
    }

    /// Whether `prefix` is this margin's, but for its spacing.
    pub fn has_prefix(&self, prefix: &str) -> bool {
        self.body_start(prefix)
            .is_some_and(|end| prefix[end..].trim().is_empty())
    }

    /// Whether two margins have one prefix, but for its digits and spacing.
    pub fn is_like(&self, other: &Self) -> bool {
        self.has_prefix(&other.prefix)
    }

    /// The line without this suffix, if it has it.
    pub fn without_suffix<'a>(&self, line: &'a str) -> &'a str {
        let length = matched_length(self.suffix.chars().rev(), line.chars().rev());
        line[..line.len() - length.unwrap_or(0)].trim_end()
    }
}

/// How many bytes of `line` have the shape of `margin`.
fn matched_length(
    margin: impl Iterator<Item = char>,
    line: impl Iterator<Item = char>,
) -> Option<usize> {
    let (mut margin, mut line) = (margin.peekable(), line.peekable());
    let mut length = 0;
    let mut take = |wanted: &dyn Fn(&char) -> bool, most: usize| {
        let taken = std::iter::from_fn(|| line.next_if(wanted)).take(most);
        let bytes: usize = taken.map(char::len_utf8).sum();
        length += bytes;
        bytes > 0
    };
    while let Some(c) = margin.next() {
        let mut run =
            |same: fn(&char) -> bool| 1 + std::iter::from_fn(|| margin.next_if(same)).count();
        let is_space = |c: &char| c.is_whitespace();
        if c.is_whitespace() {
            let count = run(is_space);
            // Past the margin's last space, white space is the line's own indentation.
            take(
                &is_space,
                if margin.peek().is_some() {
                    usize::MAX
                } else {
                    count
                },
            );
        } else if c.is_ascii_digit() {
            run(char::is_ascii_digit);
            if !take(&char::is_ascii_digit, usize::MAX) {
                return None;
            }
        } else if !take(&|seen| *seen == c, 1) {
            return None;
        }
    }
    Some(length)
}

/// The width of the white space that ends a prefix.
pub fn indentation(prefix: &str) -> usize {
    (prefix.chars().rev())
        .take_while(|c| c.is_whitespace())
        .map(|c| if c == '\t' { 4 } else { 1 })
        .sum()
}
