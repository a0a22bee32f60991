//! An event's frames as the calls that Go's runtime would print.

use serde::{Deserialize, Serialize};

use crate::crash::trace::Call;

/// One frame, under the names that the SDK gives its parts.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    #[serde(skip_serializing_if = "Option::is_none")]
    module: Option<String>,
    function: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    abs_path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    filename: Option<String>,
    lineno: Option<u32>,
    /// The line of source, which older SDKs send if they find it.
    #[serde(skip_serializing_if = "Option::is_none")]
    context_line: Option<String>,
}

impl Frame {
    fn file(&self) -> Option<&String> {
        [&self.abs_path, &self.filename]
            .into_iter()
            .flatten()
            .find(|path| !path.is_empty())
    }
}

/// Takes frames oldest first, and gives calls innermost first.
pub fn calls(frames: &[Frame]) -> Vec<Call> {
    let (mut calls, mut caller, mut last_source) = (Vec::new(), String::new(), None);
    for frame in frames {
        let mut name = frame.function.clone().unwrap_or_default();
        // Newer SDKs take a caller's name off the front of its closure's.
        let was_shortened = is_closure_part(&name) && (1..1000).contains(&caller.len());
        if was_shortened {
            name = format!("{caller}.{name}");
        }
        caller.clone_from(&name);
        // The SDK drops its own frames, but not those that were inlined into the program's.
        if frame
            .file()
            .is_some_and(|file| file.contains("getsentry/sentry-go"))
        {
            continue;
        }
        last_source = frame.context_line.as_deref();
        calls.push(Call {
            function: match frame.module.as_deref() {
                _ if name.is_empty() => None,
                None | Some("") => Some(name),
                Some(package) => Some(format!("{package}.{name}")),
            },
            file: frame.file().cloned(),
            line: frame.lineno.filter(|&line| line > 0),
            ..Call::default()
        });
    }
    calls.reverse();
    // The SDK also drops the runtime's frame, which divides a recover handler from the fault.
    if let handlers @ 1.. = handler_count(&calls, last_source) {
        let panic = Call {
            function: Some("panic".into()),
            repaired: true,
            ..Call::default()
        };
        calls.insert(handlers, panic);
    }
    calls
}

/// Such as `func1`, `1` or `func2.1`.
fn is_closure_part(name: &str) -> bool {
    let first = name.split('.').next().unwrap_or_default();
    let number = ["func", "gowrap", "deferwrap"]
        .iter()
        .find_map(|kind| first.strip_prefix(kind));
    number.unwrap_or(first).parse::<u32>().is_ok()
}

/// How many of the innermost calls are the program's own recover handler. Nothing in an event marks
/// them. `source` is the innermost call's line.
fn handler_count(calls: &[Call], source: Option<&str>) -> usize {
    let is_named_so = |call: &&Call| {
        let function = call.function.as_deref().unwrap_or_default();
        let name = function
            .rsplit('.')
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase();
        matches!(&*name, "recover" | "recovery" | "recoverer")
            || name.contains("sentry")
            || name.contains("panic")
                && ["recover", "handle", "report", "capture"]
                    .iter()
                    .any(|it| name.contains(it))
    };
    let named = calls.iter().take_while(is_named_so).count();
    let is_next_handler = match source.filter(|_| named == 0) {
        Some(line) => [".Recover(", ".RecoverWithContext(", ".CaptureException("]
            .iter()
            .any(|it| line.contains(it)),
        None => calls[named..]
            .split_first()
            .is_some_and(|(call, outer)| is_deferred(call, outer)),
    };
    Some(named + usize::from(is_next_handler))
        .filter(|&count| count < calls.len())
        .unwrap_or(0)
}

/// Whether a call is a closure that stands above the line at which its function is now, as a deferred
/// one does. A closure that is passed to the running call stands at that line or below.
fn is_deferred(call: &Call, outer: &[Call]) -> bool {
    let parent = enclosing_function(call).and_then(|name| {
        outer
            .iter()
            .position(|it| it.function.as_deref() == Some(name))
    });
    parent.is_some_and(|at| {
        // Its function may simply have called it. That is the likelier within a callback, since
        // handlers are deferred where a goroutine or a named function starts.
        let is_in_callback = at == 0 && outer.len() > 1 && enclosing_function(&outer[0]).is_some();
        call.line.is_some() && outer[at].line > call.line && !is_in_callback
    })
}

/// None for a call that is no closure.
fn enclosing_function(call: &Call) -> Option<&str> {
    let (parent, last) = call.function.as_deref()?.rsplit_once('.')?;
    is_closure_part(last).then_some(parent)
}
