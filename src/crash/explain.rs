//! What a crash means and what to look for, in the terms of its own message.
//! Pure: no SQL, HTTP or clock.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Crash, MessageParts};
use crate::go::Class;

/// Addresses below this are a nil pointer plus a field's offset.
const NIL_PAGE_BYTES: u64 = 4096;
const MOST_EXPRESSIONS: usize = 5;

/// Sentences in which code stands between backticks.
#[derive(Debug, Serialize, ToSchema)]
pub struct Explanation {
    pub meaning: String,
    pub look_for: String,
}

/// `expressions` are those on the failing line that can raise this class, where the source is known.
pub fn explain(crash: &Crash, expressions: &[String]) -> Explanation {
    let (meaning, look_for) = in_general(crash.class);
    let parts = &crash.message_parts;
    let (own_meaning, own_look_for) = match crash.class {
        Class::NilDereference => (nil_dereference(crash), None),
        Class::InterfaceConversion => type_assertion(parts).unzip(),
        Class::IndexOutOfRange => index(parts).unzip(),
        Class::SliceBounds => (slice_bounds(parts), None),
        _ => (None, None),
    };
    let meaning = own_meaning.unwrap_or_else(|| meaning.to_owned());
    Explanation {
        meaning: match naming(crash.class, expressions) {
            Some(named) => format!("{named} {meaning}"),
            None => meaning,
        },
        look_for: own_look_for.unwrap_or_else(|| look_for.to_owned()),
    }
}

/// A sentence that names the expression that failed, or the few that may have.
fn naming(class: Class, expressions: &[String]) -> Option<String> {
    let quoted =
        (expressions.iter().take(MOST_EXPRESSIONS)).map(|it| format!("`{}`", it.replace('`', "'")));
    let any = Vec::from_iter(quoted).join(" or ");
    Some(match class {
        _ if any.is_empty() => return None,
        Class::NilDereference | Class::NilMapWrite => format!("{any} is nil."),
        Class::IndexOutOfRange | Class::SliceBounds => format!("{any} is out of range."),
        Class::Custom | Class::Unknown => return None,
        _ => format!("It failed at {any}."),
    })
}

fn nil_dereference(crash: &Crash) -> Option<String> {
    let address = crash.signal.as_ref()?.address.as_ref()?;
    let offset = u64::from_str_radix(address.trim_start_matches("0x"), 16).ok()?;
    Some(match offset {
        0 => "The code used a pointer, interface or function value that is nil.".to_owned(),
        1..NIL_PAGE_BYTES => format!(
            "The code reached through a nil pointer or interface, for a field or method at offset {offset} (`{address}`)."
        ),
        _ => format!(
            "The address `{address}` is far from nil, so the pointer may be corrupt: think of a data race, `unsafe` or cgo."
        ),
    })
}

fn type_assertion(parts: &MessageParts) -> Option<(String, String)> {
    let (have, want) = (parts.have.as_ref()?, parts.want.as_ref()?);
    let safely = format!("Assert with `v, ok := x.({want})` and handle the other case.");
    let is_number = want.starts_with("int") && !want.starts_with("interface");
    Some(if let Some(method) = &parts.missing_method {
        (
            format!(
                "The value is a `{have}`, which lacks the method `{method}` that `{want}` needs."
            ),
            format!(
                "Check whether `{method}` has a pointer receiver, or was added to the interface in a newer version."
            ),
        )
    } else if have == "nil" {
        (
            format!("The code expected a `{want}`, but the interface holds nothing."),
            format!("Look for a missing map key, an unset field or a JSON null. {safely}"),
        )
    } else if have.strip_prefix('*') == Some(want) {
        (
            format!("The value is a pointer, `{have}`, where the code expected a plain `{want}`."),
            format!(
                "Assert `{have}` and dereference it, or store the value itself where it is set."
            ),
        )
    } else if want.strip_prefix('*') == Some(have) {
        (
            format!("The value is a plain `{have}`, where the code expected a pointer, `{want}`."),
            "Look for a missing `&` where the value is stored.".to_owned(),
        )
    } else if have == want {
        (
            format!("Two different types are both named `{have}`."),
            "Look for two versions of one package in the build.".to_owned(),
        )
    } else if have == "float64" && is_number {
        (
            format!("The value is a `float64`, not `{want}`."),
            "`encoding/json` decodes every number into `float64`. Assert that, and convert it."
                .to_owned(),
        )
    } else {
        (
            format!("The value is a `{have}`, but the code asserted that it is a `{want}`."),
            format!("Find where a `{have}` gets in. {safely}"),
        )
    })
}

fn index(parts: &MessageParts) -> Option<(String, String)> {
    let (meaning, look_for) = match (parts.index?, parts.length) {
        (index @ ..0, _) => (
            format!("The index is negative: {index}."),
            "Look for `len(x)-1` on an empty slice, or the -1 of a search that found nothing.",
        ),
        (index, Some(0)) => (
            format!("The code took element {index} of an empty slice or string."),
            "Look for a result that is assumed to have elements, and check its length first.",
        ),
        (index, Some(length)) if index == length => (
            format!("Index {index} is one past the end: the length is {length}."),
            "Look for `<=` in a loop, or a `strings.Split` that gave fewer parts than expected.",
        ),
        (index, length) => (
            format!(
                "The code took element {index}, but the length is {}.",
                length?
            ),
            "Look for an index that comes from input or from another, longer slice.",
        ),
    };
    Some((meaning, look_for.to_owned()))
}

fn slice_bounds(parts: &MessageParts) -> Option<String> {
    let bounds = parts.bounds.as_ref()?;
    Some(match (parts.length, parts.capacity) {
        (Some(length), _) => format!("The code sliced `[{bounds}]`, but the length is {length}."),
        (_, Some(size)) => format!("The code sliced `[{bounds}]`, but the capacity is {size}."),
        _ if bounds.contains('-') => format!("A bound of `[{bounds}]` is negative."),
        _ => format!("The slice `[{bounds}]` starts after it ends."),
    })
}

fn in_general(class: Class) -> (&'static str, &'static str) {
    match class {
        Class::NilDereference => (
            "The code used a pointer, interface or function value that is nil.",
            "Look for a result used before its error is checked, an optional field, or a nil receiver passed by the caller.",
        ),
        Class::InterfaceConversion => (
            "A type assertion met a value of another type.",
            "Find where the value is stored, and assert with `v, ok := x.(T)`.",
        ),
        Class::IndexOutOfRange => (
            "An index is outside a slice, array or string.",
            "Look for a length that is assumed and never checked.",
        ),
        Class::SliceBounds => (
            "A slice expression's bounds do not fit its operand.",
            "Look for input that is shorter than expected, or the -1 of a search that found nothing.",
        ),
        Class::NilMapWrite => (
            "The code wrote to a map that was never made.",
            "Look for a struct built without its constructor, or a map left nil by decoding. Call `make` before the first write.",
        ),
        Class::DivideByZero => (
            "An integer was divided by zero, with `/` or `%`.",
            "Look for an empty collection's length, or a setting that defaults to 0.",
        ),
        Class::ChannelMisuse => (
            "A channel was closed twice, closed while nil, or sent to after it was closed.",
            "Look at shutdown paths. Let only the one sender close the channel, or guard the close with `sync.Once`.",
        ),
        Class::ConcurrentMap => (
            "Two goroutines used one map at once, and one of them wrote. `recover` cannot catch this.",
            "The stack shows only one side. Find the other among the goroutines or with `-race`, and guard the map with a lock.",
        ),
        Class::Deadlock => (
            "Every goroutine is waiting, so none can go on.",
            "Look for a channel with nobody on the other end, a lock taken twice, or a missing `Done`.",
        ),
        Class::StackOverflow => (
            "A goroutine's stack passed its limit, nearly always through endless recursion.",
            "Find the frames that repeat. Look for cyclic data, or a `String` or `MarshalJSON` method that calls itself.",
        ),
        Class::OutOfMemory => (
            "The runtime could not get more memory.",
            "The stack is only the last to ask. Unless it asks for a huge block, take a heap profile.",
        ),
        Class::BadSize => (
            "A slice, channel or buffer was to be made with a negative or huge size.",
            "Look for a size that is read from input, or that a subtraction made negative.",
        ),
        Class::Unhashable => (
            "A slice, map or function inside an interface was compared, or used as a map key.",
            "Look for `==` on interfaces, errors among them, and for maps whose key is an interface.",
        ),
        Class::SyncMisuse => (
            "A lock was released that was not held, or a `WaitGroup` was miscounted.",
            "Look for a path that unlocks or calls `Done` twice, or for a lock copied by value.",
        ),
        Class::Reflect => (
            "Package `reflect` was asked for something that the value's kind does not allow.",
            "Look at what was passed in: a nil, a value where a pointer is needed, or an unexported field.",
        ),
        Class::Signal => (
            "The process got a signal that Go cannot turn into a panic.",
            "Look at cgo calls, `unsafe`, memory-mapped files, and instructions that the CPU lacks.",
        ),
        Class::TestTimeout => (
            "The tests ran longer than `go test -timeout` allows.",
            "See what the stuck test's goroutine is waiting for.",
        ),
        Class::DataRace => (
            "Two goroutines touched the same memory with nothing to order them, and one of them wrote.",
            "Compare the two accesses, and put both behind one lock, channel or atomic.",
        ),
        Class::GoroutineDump => (
            "This is a listing of goroutines, as after SIGQUIT. Nothing panicked.",
            "Look for many goroutines with one stack, and for long waits on locks.",
        ),
        Class::RuntimeOther => (
            "The Go runtime stopped the program, for the reason in the message.",
            "If it speaks of the runtime's own state, run with `-race`, and look at `unsafe` and cgo.",
        ),
        Class::Custom => (
            "The code called `panic` itself, with this message.",
            "Read the condition that guards the culprit's line, and then how its caller came to meet it.",
        ),
        Class::Unknown => (
            "The text has a stack, but not the message that came before it.",
            "Ask for the lines above the stack, from `panic:` or `fatal error:` on.",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meaning(class: Class, message_parts: MessageParts) -> String {
        let crash = Crash {
            class,
            message_parts,
            ..Crash::default()
        };
        explain(&crash, &[]).meaning
    }

    #[test]
    fn uses_the_types_of_a_failed_assertion() {
        let parts = |have: &str| MessageParts {
            have: Some(have.into()),
            want: Some("string".into()),
            ..MessageParts::default()
        };
        assert!(meaning(Class::InterfaceConversion, parts("*string")).contains("is a pointer"));
        assert!(meaning(Class::InterfaceConversion, parts("nil")).contains("holds nothing"));
    }

    #[test]
    fn tells_an_empty_slice_from_one_past_the_end() {
        let parts = |index, length| MessageParts {
            index: Some(index),
            length: Some(length),
            ..MessageParts::default()
        };
        assert!(meaning(Class::IndexOutOfRange, parts(0, 0)).contains("empty"));
        assert!(meaning(Class::IndexOutOfRange, parts(3, 3)).contains("one past the end"));
    }
}
