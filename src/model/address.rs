//! Web addresses that came from outside.

const LONGEST_ADDRESS: usize = 2000;

/// The address in its normal form, if it is safe to link to: HTTP or HTTPS, with no credentials.
pub fn web_address(text: &str) -> Option<String> {
    let is_one_line =
        text.chars().count() <= LONGEST_ADDRESS && !text.trim().contains(char::is_control);
    let url = url::Url::parse(text).ok().filter(|_| is_one_line)?;
    (matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && url.password().is_none())
    .then(|| url.into())
}
