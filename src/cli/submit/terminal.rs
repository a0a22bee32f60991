//! Text that is safe to print.

/// Text from a report must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
