use super::*;
use crate::formats::read_redacted;

fn trace(function: &str) -> String {
    format!(
        "```\npanic: boom in {function}\n\ngoroutine 1 [running]:\nexample.com/shop/cart.{function}()\n\
         \t/src/cart/cart.go:42 +0x1d\nmain.main()\n\t/src/cmd/till/main.go:12 +0x45\n```\n"
    )
}

/// `CRASH` and `OTHER` stand for two traces.
fn releases(text: &str, patterns: &[String]) -> Vec<Option<String>> {
    let text = (text.replace("CRASH", &trace("Add"))).replace("OTHER", &trace("Remove"));
    let mut crashes = read_redacted(&text).crashes;
    let project = "acme/shop";
    add_stated_releases(&mut crashes, &text, Program { project, patterns });
    let version = |crash: Crash| Some(crash.release_hint?.version);
    crashes.into_iter().map(version).collect()
}

fn assert_release(prose: &str, expected: Option<&str>) {
    for text in [
        format!("{prose}\n\nCRASH"),
        format!("CRASH\n{prose}\n"),
        format!("{prose}\n\nCRASH").replace('\n', "\r\n"),
    ] {
        assert_eq!(releases(&text, &[])[0].as_deref(), expected, "{text}");
    }
}

#[test]
fn the_programs_version_is_found_among_others() {
    for (prose, version) in [
        ("### Version\n\n1.4.2\n\n### Go version\n\n1.22.1", "1.4.2"),
        (
            "### OS version\n\n14.2.1\n\n### Shop version\n\nv1.4",
            "v1.4",
        ),
        (
            "$ shop version\nClient: v1.4.2\nAPI version: 1.41",
            "v1.4.2",
        ),
        ("till version 1.4.2 linux/amd64, go1.22.1", "1.4.2"),
        ("What version of shop is it? Client version: 1.4.2", "1.4.2"),
        (
            "- Shop: 1.4.2\n- Kubernetes: 1.30.2\n- Ubuntu 22.04.3",
            "1.4.2",
        ),
        ("| shop | v1.4.2-rc.1 |\n| go | 1.22.1 |", "v1.4.2-rc.1"),
        ("After upgrading from 1.3.0 to 1.4.2 it crashes.", "1.4.2"),
        ("It crashes on v1.4.2. It works with v1.3.0.", "v1.4.2"),
        ("I use 1.4.2 of shop with 3.1.0 of the gadget.", "1.4.2"),
        ("image: registry.test/acme/shop:v1.4.2", "v1.4.2"),
        ("shop-v1.4.2-linux-amd64 crashes", "v1.4.2"),
        ("### Version\n<!-- e.g.\n1.0.0 -->\n1.4.2rc1", "1.4.2-rc1"),
        ("version: 1.4.2", "1.4.2"),
        (
            "It broke with the newest version:\nVersion: v1.4.2",
            "v1.4.2",
        ),
        ("### Version\n\nsp version 1.4.2", "1.4.2"),
        ("Version: v1.4.2-3-g1a2b3c4", "v1.4.2-3-g1a2b3c4"),
        (
            r#"BuildInfo{Version:"v1.4.2", GoVersion:"go1.22.1"}"#,
            "v1.4.2",
        ),
    ] {
        assert_release(prose, Some(version));
    }
}

#[test]
fn a_doubtful_version_is_not_given() {
    for prose in [
        "$ kubectl version\nClient Version: v1.30.2",
        "### Operating system\n\nVersion: 22.04.3",
        "go version go1.22.1 linux/amd64",
        "We run shop on Kubernetes 1.30.2 with gadget 2.0.1.",
        "$ shop version\nClient: v1.4.2\nServer: v1.3.0",
        "shop listens on 10.0.0.1 and took 1.5s, at 2.5% of the memory",
        "This was fixed in shop 1.4.2.",
        "It has crashed since 1.2.0.",
        "shop >= 1.4.2, shop 1.4.x, shop 1.4+",
        "```\nversion: 3.8.0\nservices: {}\n```",
        "Linux shop 6.1.0-4-amd64 #1 SMP x86_64 GNU/Linux",
        "Kubernetes: client v1.29.1 server v1.30.2",
        "Version: 0.0.0-dev",
        "### Version\n\n./sp -t 1.30.2",
        "### Version\n\n- git.test/acme/gadget v0.3.1",
        "See https://example.com/shop/v1.4.2 for more.",
    ] {
        assert_release(prose, None);
    }
}

#[test]
fn each_crash_gets_the_version_beside_it() {
    let both = |first: &str, second: &str| [first, second].map(|it| Some(it.to_owned()));
    for (text, expected) in [
        ("On 1.2.0:\nCRASH\nOn 1.3.0:\nOTHER", both("1.2.0", "1.3.0")),
        (
            "CRASH\nshop 1.2.0\nOTHER\nshop 1.3.0",
            both("1.2.0", "1.3.0"),
        ),
        ("Version: 1.2.0\nCRASH\nand\nOTHER", both("1.2.0", "1.2.0")),
    ] {
        assert_eq!(releases(text, &[]), expected, "{text}");
    }
    let thread = "Version: 1.2.0\nCRASH\nMe too.\nVersion: 1.3.0";
    assert_eq!(releases(thread, &[]), [Some("1.2.0".into())]);
}

#[test]
fn an_owners_pattern_comes_first() {
    let patterns = [r"^Edition (\S+)$".to_owned()];
    let text = "shop 1.2.0\r\nEdition 2024w17\r\nCRASH";
    assert_eq!(releases(text, &patterns), [Some("2024w17".into())]);
    assert!(
        release_pattern(r"Edition \S+")
            .unwrap_err()
            .contains("group")
    );
    assert_eq!(release_pattern("(").unwrap_err(), "unclosed group");
}

#[test]
fn a_banner_does_not_speak_for_a_crash_far_down_a_log() {
    let filler = "a line of the log\n".repeat(PROSE_BYTES / 10);
    let text = format!("shop 1.2.0\nCRASH{filler}OTHER");
    assert_eq!(releases(&text, &[]), [Some("1.2.0".into()), None]);
}

#[test]
fn a_title_may_open_with_its_version() {
    let read = |title| release_in_title(title, Program::new("acme/shop", &[]));
    for title in [
        "[1.4.2] It crashes",
        "1.4.2: panic at start",
        "panic: runtime error: index out of range on 1.4.2",
        "Panic in shop 1.4.2",
    ] {
        assert_eq!(read(title).as_deref(), Some("1.4.2"), "{title}");
    }
    assert_eq!(read("It crashes (v1.4.2)").as_deref(), Some("v1.4.2"));
    for title in [
        "It crashes on Kubernetes (v1.30.2)",
        "Panic on Ubuntu 22.04.3",
        "2.5 GB file crashes it",
        "Panic since 1.4.2",
    ] {
        assert_eq!(read(title), None, "{title}");
    }
}

#[test]
fn only_a_bare_reply_states_a_version() {
    let read = |reply| replied_release(reply, Program::new("acme/shop", &[]));
    for reply in ["v1.4.2", "I'm on `v1.4.2`.", "shop version v1.4.2"] {
        assert_eq!(read(reply).as_deref(), Some("v1.4.2"), "{reply}");
    }
    for reply in [
        "Upgraded to 1.4.2, thanks!",
        "Now on 1.4.2",
        "Go 1.22.1",
        "1.4.2 works",
    ] {
        assert_eq!(read(reply), None, "{reply}");
    }
}

#[test]
fn the_command_that_crashed_names_the_program() {
    let text = |command| format!("sp version: 1.4.2\n\n$ {command} add\nCRASH");
    assert_eq!(releases(&text("sudo ./sp"), &[]), [Some("1.4.2".into())]);
    assert_eq!(releases(&text("make"), &[]), [None]);
}
