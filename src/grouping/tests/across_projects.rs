use super::Likeness::{Related, Same, Unrelated};
use super::*;

const SHOP: &str = "~/web.pay pay.go:12";
const BLOG: &str = "github.com/other/blog/feed.render feed.go:70";
const DEEP: [&str; 3] = [
    "lib.(*lexer).next lex.go:9",
    "lib.(*parser).value parse.go:40",
    "lib.Parse lib.go:3",
];

fn called_by(message: &str, frames: &[&str], caller: &str) -> String {
    text(message, &[frames, &[caller]].concat())
}

#[track_caller]
fn assert_two_callers(expected: Likeness, message: &str, frames: &[&str]) -> Comparison {
    assert_across(
        expected,
        &called_by(message, frames, SHOP),
        &called_by(message, frames, BLOG),
    )
}

#[test]
fn a_fault_deep_in_a_library_is_one_bug() {
    assert_says(
        &assert_two_callers(Same, NIL, &DEEP),
        "github.com/tools/lib (v1.2.0)",
    );
    let fault = profile("acme/shop", &called_by(NIL, &DEEP, SHOP))
        .library_fault()
        .unwrap();
    assert_eq!(
        (fault.module.as_str(), fault.version.as_deref()),
        ("github.com/tools/lib", Some("v1.2.0"))
    );
}

#[test]
fn a_vendored_library_is_the_same_library() {
    let vendored = DEEP.map(|frame| frame.replacen("lib.", "~/vendor/github.com/tools/lib.", 1));
    let vendored = vendored.each_ref().map(String::as_str);
    assert_across(
        Same,
        &called_by(INDEX, &vendored, SHOP),
        &called_by(INDEX, &DEEP, BLOG),
    );
}

#[test]
fn a_nil_receiver_is_each_callers_own_bug() {
    let methods = [
        "lib.(*Conn).begin conn.go:9",
        "lib.(*Conn).writer conn.go:40",
        "lib.(*Conn).Send conn.go:70",
    ];
    assert_says(
        &assert_two_callers(Related, NIL, &methods),
        "callers differ",
    );
    assert_eq!(
        profile("acme/shop", &called_by(NIL, &methods, SHOP)).library_fault(),
        None
    );
    assert_across(Related, &text(NIL, &methods), &text(NIL, &methods));
}

#[test]
fn a_guard_is_each_callers_own_bug_however_deep() {
    assert_two_callers(
        Related,
        "panic: codec \"gzip\" is already registered",
        &DEEP,
    );
    assert_two_callers(Related, "panic: concurrent write to the stream", &DEEP);
}

#[test]
fn a_misuse_by_one_shared_library_is_one_bug() {
    let frames = [
        "lib.register lib.go:9",
        "github.com/tools/zip.init.0 zip.go:4",
    ];
    let message = "panic: codec \"gzip\" is already registered";
    assert_across(Same, &text(message, &frames), &text(message, &frames));
    let frames = [
        "lib.(*Conn).Send conn.go:70",
        "github.com/tools/chat.greet chat.go:4",
    ];
    assert_two_callers(Same, NIL, &frames);
}

#[test]
fn a_panic_in_a_librarys_init_is_one_bug() {
    let init = |number: u32, program: &str| {
        let frames = [
            "flag.(*FlagSet).Var flag.go:1",
            &format!("lib.init.{number} flags.go:17"),
        ];
        text(
            &format!("panic: /usr/bin/{program} flag redefined: depth"),
            &frames,
        )
    };
    assert_says(
        &assert_across(Same, &init(0, "shop"), &init(1, "blog")),
        "its own init",
    );
}

#[test]
fn a_librarys_own_limit_is_one_bug_if_the_message_matches() {
    let limit = |message: &str, caller| called_by(&format!("panic: {message}"), &DEEP[..2], caller);
    assert_across(
        Same,
        &limit("cannot parse this token: arrow", SHOP),
        &limit("cannot parse this token: tilde", BLOG),
    );
    assert_across(
        Related,
        &limit("cannot parse this token: arrow", SHOP),
        &limit("stack is corrupt", BLOG),
    );
}

#[test]
fn a_librarys_own_goroutine_is_its_own_fault() {
    let frames = [
        "lib.(*Pool).reap pool.go:9",
        "created by lib.NewPool pool.go:2",
    ];
    assert_across(Same, &text(NIL, &frames), &text(NIL, &frames));
}

#[test]
fn main_means_nothing_unless_the_path_shows_one_module() {
    let unplaced = text(INDEX, &["main.run main.go:9", "main.main main.go:3"]);
    assert_across(Unrelated, &unplaced, &unplaced);
    let placed = text(
        INDEX,
        &[
            "main.run /go/pkg/mod/github.com/tools/gen@v1.0.0/main.go:9",
            "main.main /go/pkg/mod/github.com/tools/gen@v1.0.0/main.go:3",
        ],
    );
    assert_across(Same, &placed, &placed);
    let unhosted = text(
        INDEX,
        &[
            "app/util.Parse /app/util/util.go:9",
            "app/web.Serve /app/web/web.go:3",
        ],
    );
    assert_across(Unrelated, &unhosted, &unhosted);
}

#[test]
fn a_crash_of_an_unknown_project_finds_its_own_main() {
    let known = text(INDEX, &["main.run main.go:9", "main.main main.go:3"]);
    let other = text(INDEX, &["main.run main.go:31", "main.main main.go:7"]);
    assert_profiles(Same, &profile("", &known), &profile("acme/shop", &known));
    assert_profiles(
        Unrelated,
        &profile("", &other),
        &profile("acme/shop", &known),
    );
}

#[test]
fn a_copy_of_a_library_under_another_name_is_only_related() {
    let copy = DEEP.map(|frame| frame.replacen("lib.", "github.com/tools/quick.", 1));
    let copy = copy.each_ref().map(String::as_str);
    assert_across(
        Related,
        &called_by(INDEX, &copy, SHOP),
        &called_by(INDEX, &DEEP, BLOG),
    );
}

#[test]
fn misuses_of_the_standard_library_are_not_one_bug() {
    let misuse = |creator: &str| {
        let frames = [
            "sync.(*WaitGroup).Add waitgroup.go:62",
            &format!("created by {creator}"),
        ];
        text("panic: sync: negative WaitGroup counter", &frames)
    };
    assert_across(Related, &misuse(SHOP), &misuse(BLOG));
    assert_within(Related, &misuse(SHOP), &misuse("~/jobs.refund refund.go:3"));
}

#[test]
fn a_cut_stack_can_still_show_that_the_library_is_at_fault() {
    let unexported = [
        "lib.(*entry).attach entry.go:9",
        "lib.(*registry).flush registry.go:40",
    ];
    assert_across(Same, &text(NIL, &unexported), &text(NIL, &unexported));
    let linked = [
        "reflect.mapnext /usr/local/go/src/runtime/map.go:9",
        "lib.(*Walker).Step walk.go:4",
    ];
    assert_across(
        Same,
        &text("fatal error: fault", &linked),
        &text("fatal error: fault", &linked),
    );
    assert_across(Same, &text(NIL, &DEEP[..1]), &called_by(NIL, &DEEP, BLOG));
}

#[test]
fn a_message_that_admits_a_bug_blames_the_library() {
    let frames = ["lib.Sum sum.go:9"];
    assert_two_callers(
        Same,
        "panic: internal error: the window must be even",
        &frames,
    );
    assert_two_callers(Related, "panic: the window must be even", &frames);
}

#[test]
fn a_callback_is_the_librarys_own_whoever_runs_it() {
    assert_two_callers(
        Same,
        NIL,
        &[
            "lib.(*check).visit check.go:9",
            "lib.(*check).run check.go:2",
        ],
    );
}

#[test]
fn a_map_that_an_encoder_walks_is_the_callers() {
    assert_two_callers(Same, MAP_RACE, &DEEP);
    assert_two_callers(
        Related,
        "fatal error: concurrent map iteration and map write",
        &DEEP,
    );
}

#[test]
fn repositories_of_one_name_are_not_one_program() {
    let handler = |owner: &str, line: u32| {
        text(
            INDEX,
            &[
                &format!("github.com/{owner}/api/web.showUser user.go:{line}"),
                &format!("github.com/{owner}/api/web.route web.go:3"),
            ],
        )
    };
    assert_across(Related, &handler("acme", 10), &handler("other", 31));
}

#[test]
fn a_private_hosts_library_is_told_from_its_callers() {
    let misuse = |program: &str| {
        text(
            INDEX,
            &[
                "git.corp.example/team/kit.Pick /go/pkg/mod/git.corp.example/team/kit@v1.0.0/kit.go:9",
                &format!("git.corp.example/team/{program}/web.serve /build/web/web.go:3"),
            ],
        )
    };
    assert_across(Related, &misuse("shop"), &misuse("blog"));
    let main = |program: &str| {
        text(
            INDEX,
            &[&format!(
                "main.main git.corp.example/team/{program}/main.go:9"
            )],
        )
    };
    assert_across(Unrelated, &main("shop"), &main("blog"));
}

#[test]
fn a_name_that_a_framework_asks_for_relates_nothing() {
    let reconcile = |program: &str| {
        let own = format!("github.com/{program}/ctl.(*Reconciler).Reconcile controller.go:9");
        text(NIL, &[&own, "lib.(*Worker).run worker.go:1"])
    };
    assert_across(Unrelated, &reconcile("acme/shop"), &reconcile("other/blog"));
}

#[test]
fn an_exported_function_that_panics_by_choice_refuses_its_caller() {
    let message = "panic: this value holds no list of items";
    let frames = [
        "lib.Value.assertList value.go:3",
        "lib.Value.Items value.go:9",
        "lib.Value.AsSlice value.go:40",
    ];
    assert_two_callers(Related, message, &frames);
    let cut = text(message, &frames[1..2]);
    assert_across(Related, &cut, &cut);
    assert_two_callers(Same, message, &[frames[1], "lib.merge merge.go:7"]);
}

#[test]
fn a_bad_index_is_the_librarys_unless_it_was_handed_one() {
    assert_two_callers(Same, INDEX, &["lib.PollInput input.go:9"]);
    assert_two_callers(Related, INDEX, &["lib.(*Table).Row table.go:9"]);
}

#[test]
fn stacks_cut_at_an_unexported_function_are_one_bug() {
    let cut = text(NIL, &["lib.convertEntry entry.go:9"]);
    assert_across(Same, &cut, &cut);
}

#[test]
fn unsafe_code_breaks_as_a_whole_file() {
    let fault = |frame: &str, caller| {
        let linked = "reflect.mapnext /usr/local/go/src/runtime/map.go:9";
        called_by("fatal error: fault", &[linked, frame], caller)
    };
    let start = fault("lib.(*Map).Walk walk.go:4", SHOP);
    let next = fault("lib.(*Cursor).Next walk.go:40", BLOG);
    assert_across(Same, &start, &next);
    let mut index = crate::grouping::MemoryIndex::default();
    let groups = [("acme/shop", &start), ("other/blog", &next)]
        .map(|(project, text)| index.add(&profile(project, text)).unwrap());
    assert_eq!(index.cluster_of(groups[0]), index.cluster_of(groups[1]));
    assert_across(Unrelated, &start, &fault("lib.Copy copy.go:40", BLOG));
}

#[test]
fn a_renamed_fork_is_the_library_while_its_lines_have_not_moved() {
    let write = |library: &str, line: u32, caller| {
        let write = format!("github.com/tools/{library}.(*Page).write page.go:{line}");
        let flush = format!("github.com/tools/{library}.(*File).Flush file.go:30");
        called_by(INDEX, &[&write, &flush], caller)
    };
    let original = write("store", 620, SHOP);
    assert_across(Same, &original, &write("depot", 624, BLOG));
    assert_across(Related, &original, &write("depot", 710, BLOG));
}

#[test]
fn an_unversioned_library_that_passes_a_misuse_on_is_not_the_misuser() {
    let through = |caller| {
        let guard = "github.com/old/flags.Add flags.go:9";
        text("panic: flag redefined", &[guard, caller])
    };
    let library = through("github.com/old/commands.Merge merge.go:4");
    assert_across(Related, &library, &library);
    assert_across(Same, &through(SHOP), &through(SHOP));
}

#[test]
fn another_wording_by_another_route_is_another_bug_of_the_library() {
    let fault = |token: &str, route, caller| {
        let message = format!("panic: cannot parse this token: {token}");
        called_by(&message, &[DEEP[0], route], caller)
    };
    let (arrow, header) = (fault("arrow", DEEP[1], SHOP), "lib.header header.go:5");
    assert_across(Same, &arrow, &fault("arrow", header, BLOG));
    assert_across(Related, &arrow, &fault("tilde", header, BLOG));
}

#[test]
fn a_bad_index_in_a_much_rewritten_file_may_be_a_new_one() {
    let at = |line: u32, caller| {
        called_by(
            INDEX,
            &[&format!("lib.readRows /app/vendor/lib/rows.go:{line}")],
            caller,
        )
    };
    assert_across(Related, &at(300, SHOP), &at(600, BLOG));
    assert_across(Same, &at(300, SHOP), &at(380, BLOG));
    assert_across(Same, &at(1800, SHOP), &at(2100, BLOG));
}

#[test]
fn a_whole_trace_of_one_server_is_one_bug_in_two_projects() {
    let server = [
        "net/http.HandlerFunc.ServeHTTP server.go:2166",
        "net/http.(*conn).serve server.go:2039",
        "created by net/http.(*Server).Serve server.go:3285",
    ];
    for (message, top) in [
        (NIL, "~/web.Show show.go:9"),
        (NIL, "~/web.(*Page).ServeHTTP(0x0) page.go:9"),
        (
            "panic: the basket must not be empty",
            "~/web.Show show.go:9",
        ),
        (NIL, "lib.Metrics metrics.go:9"),
        (NIL, "net/http.(*response).finish server.go:1700"),
    ] {
        let whole = text(message, &[&[top], &server[..]].concat());
        assert_across(Same, &whole, &whole);
    }
}

#[test]
fn a_main_package_built_beside_the_culprit_is_of_its_program() {
    let built_in = |root: &str| {
        let open = format!("~/books.Open {root}/books/open.go:9");
        text(
            NIL,
            &[&open, &format!("main.main {root}/cmd/shop/main.go:30")],
        )
    };
    assert_across(Same, &built_in("/app"), &built_in("/home/ci/shop"));
}

#[test]
fn forks_of_one_program_share_its_bugs() {
    let fork = |module: &str, line: u32| {
        let frame =
            |name: &str, line: u32| format!("{module}/chain.(*Syncer).{name} sync.go:{line}");
        text(
            INDEX,
            &[
                &frame("fetchHeaders", line),
                &frame("syncWithPeer", line - 300),
            ],
        )
    };
    let original = fork("github.com/acme/shop", 820);
    assert_says(
        &assert_across(Same, &original, &fork("github.com/other/blog", 871)),
        "forks",
    );
}

#[test]
fn a_fault_in_go_itself_is_one_bug_under_any_caller() {
    let signal = "fatal error: unexpected signal during runtime execution";
    let in_c = |stub| ["runtime.cgocall cgocall.go:9", stub];
    let lookup = in_c("net._C2func_getaddrinfo _cgo_gotypes.go:9");
    assert_two_callers(Same, signal, &lookup);
    assert_two_callers(Same, signal, &["runtime.unlock lock_sema.go:9"]);
    let throw = ["runtime.throw panic.go:9"];
    assert_two_callers(Same, "fatal error: stopm holding locks", &throw);

    // These are each program's own doing.
    assert_two_callers(Unrelated, signal, &lookup[..1]);
    assert_two_callers(Unrelated, signal, &["runtime.memmove memmove.s:9"]);
    assert_two_callers(
        Unrelated,
        "SIGABRT: abort",
        &["runtime.notesleep lock.go:9"],
    );
    assert_two_callers(
        Unrelated,
        "fatal error: found bad pointer in Go heap",
        &throw,
    );
    assert_two_callers(
        Unrelated,
        "fatal error: checkptr: misaligned pointer",
        &throw,
    );
}

#[test]
fn a_librarys_init_is_one_bug_in_any_file_and_with_any_detail() {
    let failing = |init, detail| {
        text(
            &format!("panic: cannot load the embedded rules: {detail}"),
            &[init],
        )
    };
    assert_across(
        Same,
        &failing("lib.init.3 rules.go:46", "no package fmt"),
        &failing(
            "lib.init.9 checks.go:58",
            "the type checker gave up on this file",
        ),
    );
}
