//! What is known of a crash beyond its frames, and whose code each frame is.

use crate::crash::{Crash, LineSpan, MessageParts, ProjectRules, ReleaseOrigin, Role};
use crate::formats::read;

fn only_crash(text: &str) -> Crash {
    let mut crashes = read(text).crashes;
    assert_eq!(crashes.len(), 1, "{crashes:#?}");
    crashes.remove(0)
}

fn with_frames(frames: &[(&str, &str)]) -> Crash {
    let stack: String = frames
        .iter()
        .map(|(function, file)| format!("{function}(0x1)\n\t{file}:12 +0x1c\n"))
        .collect();
    only_crash(&format!(
        "panic: out of stock\n\ngoroutine 1 [running]:\n{stack}"
    ))
}

fn roles(crash: &Crash) -> Vec<Role> {
    crash.frames.iter().map(|frame| frame.role).collect()
}

#[test]
fn a_chain_with_its_signal_creator_and_other_goroutines() {
    let waiter = |id: u32, line: u32| {
        format!(
            "\ngoroutine {id} [chan receive, {id} minutes]:\nmain.wait(0x{id})\n\t/src/main.go:{line} +0x1\n"
        )
    };
    let crash = only_crash(&format!(
        "starting\npanic: commit failed [recovered]\n\tpanic: runtime error: invalid memory address or nil pointer dereference\n\
         [signal SIGSEGV: segmentation violation code=0x1 addr=0x18 pc=0x4a1b2c]\n\n\
         goroutine 7 [running]:\nmain.undo()\n\t/src/main.go:3 +0x1\n\
         panic({{0x1, 0x2}})\n\t/opt/hostedtoolcache/go/1.22.3/x64/src/runtime/panic.go:770 +0x1\n\
         main.commit()\n\t/src/main.go:5 +0x1\n\
         runtime.goexit()\n\t/opt/hostedtoolcache/go/1.22.3/x64/src/runtime/asm_amd64.s:1695 +0x1\n\
         created by main.main in goroutine 1\n\t/src/main.go:8 +0x1\n{}{}{}",
        waiter(2, 30),
        waiter(3, 20),
        waiter(4, 20),
    ));
    let chain: Vec<_> = crash
        .panics
        .iter()
        .map(|panic| (&panic.message[..13], panic.recovered))
        .collect();
    assert_eq!(chain, [("commit failed", true), ("runtime error", false)]);
    let signal = crash.signal.as_ref().unwrap();
    assert_eq!(
        (signal.name.as_str(), signal.address.as_deref()),
        ("SIGSEGV", Some("0x18"))
    );
    assert_eq!(
        roles(&crash),
        [Role::Handler, Role::Runtime, Role::Own, Role::Runtime]
    );
    assert_eq!(
        (crash.origin_index, crash.culprit_index, crash.cut),
        (2, Some(2), false)
    );
    assert_eq!(crash.created_by.unwrap().line, Some(8));
    assert_eq!(
        (crash.go_version.as_deref(), crash.platform.as_deref()),
        (Some("1.22.3"), Some("amd64"))
    );
    let buckets: Vec<_> = crash
        .goroutines
        .iter()
        .map(|bucket| (bucket.count, bucket.state.as_str(), bucket.frames[0].line))
        .collect();
    assert_eq!(
        buckets,
        [(2, "chan receive", Some(20)), (1, "chan receive", Some(30))]
    );
    assert_eq!(crash.source_lines, [LineSpan { first: 2, last: 16 }]);
}

#[test]
fn the_parts_of_a_message() {
    let parts = |message: &str| only_crash(&format!("panic: {message}")).message_parts;
    let text = |text: &str| Some(text.to_owned());
    let none = MessageParts::default;
    assert_eq!(
        parts("runtime error: index out of range [-1] with length 3"),
        MessageParts {
            index: Some(-1),
            length: Some(3),
            ..none()
        }
    );
    assert_eq!(
        parts("runtime error: slice bounds out of range [:5] with capacity 3"),
        MessageParts {
            bounds: text(":5"),
            capacity: Some(3),
            ..none()
        }
    );
    assert_eq!(
        parts("interface conversion: interface {} is *string, not func(int) error"),
        MessageParts {
            have: text("*string"),
            want: text("func(int) error"),
            ..none()
        }
    );
    assert_eq!(
        parts("interface conversion: *cart.Cart is not io.Closer: missing method Close"),
        MessageParts {
            have: text("*cart.Cart"),
            want: text("io.Closer"),
            missing_method: text("Close"),
            ..none()
        }
    );
}

#[test]
fn both_accesses_of_a_race() {
    let crash = only_crash(
        "WARNING: DATA RACE\nWrite at 0x1 by goroutine 7:\n  main.set()\n      /src/main.go:3 +0x1\n\n\
         Previous read at 0x1 by main goroutine:\n  main.get()\n      /src/main.go:5 +0x1\n\n\
         Goroutine 7 (running) created at:\n  main.main()\n      /src/main.go:8 +0x1\n",
    );
    assert_eq!(
        [
            crash.frames[0].line,
            crash.other_access[0].line,
            crash.created_by.unwrap().line
        ],
        [Some(3), Some(5), Some(8)]
    );
}

#[test]
fn packages_modules_and_roles() {
    let cases = [
        (
            "net/http.(*conn).serve",
            "/usr/local/go/src/net/http/server.go",
            "net/http - - StandardLibrary",
        ),
        (
            "internal/runtime/maps.fatal",
            "runtime/panic.go",
            "internal/runtime/maps - - Runtime",
        ),
        (
            "vendor/golang.org/x/net/idna.f",
            "/usr/lib/go/src/vendor/golang.org/x/net/idna/idna.go",
            "golang.org/x/net/idna - - StandardLibrary",
        ),
        (
            "database/models.Load",
            "/go/src/database/models/load.go",
            "database/models database - Own",
        ),
        (
            "github.com/Acme/shelf/v2/plan.At[...]",
            "/go/pkg/mod/github.com/!acme/shelf/v2@v2.1.0/plan/at.go",
            "github.com/Acme/shelf/v2/plan github.com/Acme/shelf/v2 v2.1.0 Dependency",
        ),
        (
            "gopkg.in/tax%2ev3.Rate",
            "gopkg.in/tax.v3@v3.0.1/rate.go",
            "gopkg.in/tax.v3 gopkg.in/tax.v3 v3.0.1 Dependency",
        ),
        (
            "shop/vendor/github.com/acme/shelf.Put",
            "/go/src/shop/vendor/github.com/acme/shelf/put.go",
            "github.com/acme/shelf github.com/acme/shelf - Dependency",
        ),
        (
            "github.com/acme/shop/cart.Add",
            "/app/cart/cart.go",
            "github.com/acme/shop/cart github.com/acme/shop - Own",
        ),
        (
            "main.main",
            "k8s.example/shop/cmd/shop/main.go",
            "main k8s.example/shop - Own",
        ),
    ];
    for (function, file, wanted) in cases {
        let frame = with_frames(&[(function, file)]).frames.remove(0);
        let [package, module, version] = [frame.package, frame.module, frame.module_version]
            .map(|part| part.unwrap_or("-".to_owned()));
        assert_eq!(
            format!("{package} {module} {version} {:?}", frame.role),
            wanted
        );
    }
}

#[test]
fn a_project_knows_its_own_module_and_so_its_release() {
    let mut crash = with_frames(&[
        (
            "github.com/acme/shelf.Put",
            "github.com/acme/shelf@v0.3.0/put.go",
        ),
        (
            "github.com/acme/shop/cart.Add",
            "github.com/acme/shop@v1.2.3/cart/cart.go",
        ),
    ]);
    assert_eq!(
        (roles(&crash), &crash.release_hint),
        (vec![Role::Dependency; 2], &None)
    );
    ProjectRules::default().apply("acme/shop", &mut crash);
    assert_eq!(roles(&crash), [Role::Dependency, Role::Own]);
    let hint = crash.release_hint.clone().unwrap();
    assert_eq!(
        (hint.version.as_str(), hint.origin),
        ("v1.2.3", ReleaseOrigin::ModulePath)
    );

    let rules = ProjectRules {
        own_modules: vec!["github.com/acme/shelf".to_owned()],
        ..ProjectRules::default()
    };
    rules.apply("other", &mut crash);
    assert_eq!(roles(&crash), [Role::Own, Role::Dependency]);
}

#[test]
fn a_projects_helpers_and_ignored_frames_move_the_blame_and_not_the_fingerprint() {
    let original = with_frames(&[
        ("shop.example/util.(*Guard).Insist", "/src/util/guard.go"),
        ("shop.example/trace.Span.func1", "/src/trace/span.go"),
        ("shop.example/cart.Add", "/src/cart/cart.go"),
        ("shop.example/util.(*Guard).Insist", "/src/util/guard.go"),
    ]);
    let rules = ProjectRules {
        helper_frames: vec!["util.(*Guard).Insist".to_owned()],
        ignored_frames: vec!["shop.example/trace.*".to_owned()],
        ..ProjectRules::default()
    };
    let mut crash = original.clone();
    rules.apply("shop", &mut crash);
    assert_eq!(
        roles(&crash),
        [Role::Handler, Role::Handler, Role::Own, Role::Own]
    );
    assert_eq!(
        (crash.culprit_index, &crash.fingerprint),
        (Some(2), &original.fingerprint)
    );
    ProjectRules::default().apply("shop", &mut crash);
    assert_eq!(crash, original);
}

#[test]
fn a_cut_copy_folds_into_the_fullest_and_another_line_does_not() {
    let crash = |line: u32, rest: &str| {
        format!(
            "panic: order 0x{line}{} is lost\n\ngoroutine 1 [running]:\nmain.add()\n\t/src/main.go:{line} +0x1\n{rest}\n",
            rest.len()
        )
    };
    let text = [
        crash(3, ""),
        crash(4, ""),
        crash(3, "main.main()\n\t/src/main.go:9 +0x1\n"),
    ]
    .concat();
    let found: Vec<_> = read(&text)
        .crashes
        .iter()
        .map(|crash| {
            (
                crash.frames[0].line,
                crash.frames.len(),
                crash.copies,
                crash.cut,
            )
        })
        .collect();
    assert_eq!(found, [(Some(3), 2, 2, false), (Some(4), 1, 1, true)]);
}
