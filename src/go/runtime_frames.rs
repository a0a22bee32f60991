//! Frames that mean something special in the runtime's tracebacks.

/// What the runtime prints for a C frame that it cannot name.
pub const FOREIGN_FUNCTION: &str = "non-Go function";

/// Whether a frame is the runtime starting a panic. Whatever lies above it ran afterwards.
pub fn starts_panic(function: Option<&str>, file: Option<&str>) -> bool {
    let is_in_runtime = file.is_some_and(|file| {
        file.ends_with("runtime/panic.go") || file.ends_with("runtime/panic.c")
    });
    let Some(function) = function else {
        return is_in_runtime;
    };
    // gin and Lambda leave the package out; gccgo writes the runtime in C.
    let qualified = ["runtime.", "runtime_", "__go_"]
        .iter()
        .find_map(|package| function.strip_prefix(package));
    let name = qualified.unwrap_or(function);
    matches!(
        name,
        "panic" | "gopanic" | "sigpanic" | "panicmem" | "panicmemAddr"
    ) || (qualified.is_some() || is_in_runtime)
        && (name.starts_with("goPanic")
            || name.starts_with("panic") && !name.starts_with("panicCheck"))
}
