use std::borrow::Cow;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::finding::{ANONYMOUS_USER, MARK};
use super::patterns::PatternError;
use super::{Patterns, redact, redact_in_place_with, token};

/// In each case `«…»` marks a secret, and `‹…›` a user name.
const SECRETS: &[&str] = &[
    "password=«hunter2»",
    "level=info db_password=«hunter2» user=ann",
    r#"--extra-vars "ansible_sudo_pass=«MY-PASSWORD»" site.yml"#,
    "host=db user=ann password=«p@ss,w;rd&x» sslmode=require",
    "Server=db;Pwd=«hunter»;Database=app",
    "export AWS_SECRET_ACCESS_KEY=«wJalr/K7MDENG+bPxRfiCY»",
    r#"{"password": "«two words»", "user": "ann"}"#,
    r#"{"clientSecret":"«a\"b\\»","next":1}"#,
    r#"{"password":["«hunter»"]}"#,
    "{'api_key': u'«abc»', 'n': 1}",
    "{User:ann Password:«hunter» Host:db}",
    r#"main.Config{Token:"«abc»", Port:1}"#,
    "map[password:[«hunter»] user:[ann]]",
    "db:\n  password: «hunter»\n  port: 1",
    "    token: «abcdefgh»\n",
    "client-key-data: «QUJDREVGRw==»",
    r#"password = "«hunter»""#,
    "password = «hunter»",
    "login failed with password: «hunter2» for ann",
    "panic: bad token: «9f8e7d6c5b4a» was refused",
    "tool --password «hunter» --verbose",
    "tool --api-key=«abc» run",
    "<password>«hunter»</password>",
    "&quot;password&quot;:&quot;«hunter»&quot;",
    "\x1b[36mpassword\x1b[0m=«hunter» \x1b[36muser\x1b[0m=ann",
    "- name: DB_PASSWORD\n  value: «hunter»\n",
    r#"{"name":"API_TOKEN","value":"«abc»"}"#,
    r#"{"auth":"«YW5uOmh1bnRlcjI=»"}"#,
    "GET /v1?access_token=«abc»&page=2 HTTP/1.1",
    "https://example.com/o?X-Amz-Signature=«0a1b2c3d4e5f6a7b»&key=«0a1b2c3d4e5f6a7b»",
    "Authorization: Basic «YW5uOmh1bnRlcg==»\r\nAccept: */*",
    "map[Authorization:[Bearer «abc»] Accept:[*/*]]",
    r#"http.Header{"Authorization":[]string{"token «abc»"}}"#,
    "sent Bearer «0a1b2c3d4e5f6a7b» upstream",
    "Cookie: «sid=abc; theme=dark»\nHost: example.com",
    "dial postgres://ann:«hunter2»@db:5432/app: refused",
    r#"parse "amqp://ann:«p@s#s»@mq/": invalid"#,
    "postgres://ann:«pa/ss»@db/app?mail=a@b",
    "redis://:«hunter»@cache:6379",
    r"https:\/\/ann:«hunter»@example.com\/x",
    "https://«0123456789abcdef0123456789abcdef»@example.com/repo.git",
    "https://«0123456789abcdef0123456789abcdef:x-oauth-basic»@example.com/repo.git",
    "open root:«hunter»@tcp(db:3306)/app",
    "curl -u ann:«hunter» https://example.com",
    "line\n«eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ifQ.c2lnbmF0dXJl». Next",
    "-----BEGIN RSA PRIVATE KEY-----\n«MIIEowIBAAKCAQEAu1SU1LfVLPHCozMxH2Mo4lgOEePzNm0t+RgeLezV6ffAt0/n»\n«bm90IGE=»\n-----END RSA PRIVATE KEY-----\nnext",
    "10:00 app: -----BEGIN PRIVATE KEY-----\n10:00 app: «MIIEowIBAAKCAQEAu1SU1LfVLPHCozMxH2Mo4lgOEePzNm0t»\n10:00 app: «bm90»\n10:00 app: -----END PRIVATE KEY-----",
    r#"{"private_key": "-----BEGIN PRIVATE KEY-----\n«MIIEowIBAAKC»\n-----END PRIVATE KEY-----\n"}"#,
    "-----BEGIN CERTIFICATE----- «MIIEowIBAAKCAQEAu1SU1LfVLPHCozMxH2Mo4lgO» «bm90» -----END CERTIFICATE-----",
    "-----BEGIN EC PRIVATE KEY-----\n«MIIEowIBAAKCAQEAu1SU1LfVLPHCozMxH2Mo4lgO»\n«bm90»\npanic: cut short\n\ngoroutine 1 [running]:",
    "main.main()\n\t/home/‹ann›/app/main.go:12 +0x1d",
    "\t/Users/‹ann.lee›/go/pkg/mod/example.com/home/lib@v1.2.3/lib.go:7",
    "\tC:/Users/‹Ann Lee›/app/main.go:12",
    r"open C:\Users\‹nick›\app.yaml: denied",
    r"\/home\/‹ann›\/app",
    "HOME=/home/‹zoë›\nPATH=/bin:/home/‹ann›/bin, in /home/‹ann›.",
    "--private-key=/home/‹ann›/.ssh/id_rsa --api-key=«/K7MDENG/bPx»",
    "file:///Users/‹ann›/x /mnt/c/Users/‹ann›/x -I/home/‹ann›/include",
    "main.main()#012#011/home/‹ann›/app/main.go:12 password=«x»#012main.run()",
    "password=«hunter»\nmain.main()\n\t/home/‹ann›/main.go:1",
    "PASS=«x» USER=ann",
    "env:\n  PASS: «hunter»\n",
    "password:\t«x»",
    "Password:\t\t«hunter»\tUser:\tann",
    "token\t=\t«abc»",
    "password:#011«hunter»",
    "open user:«x»@/db",
    "dsn=ann:«p@ss»@(db:3306)/app ann:«hunter»@tcp6([::1])/app",
    "mysql://ann:«hunter»@tcp(db)/app",
    r#"{"password":"«,abc»","token":"«}x»","secret":"« a b»"}"#,
    r#"password="«)abc»" user=ann"#,
    "password: '«]abc»'\n",
    r#"{"password":"«<abc»","pwd":"«{a:b»","token":"«$(x9»","secret":"«(*x»"}"#,
    "DB_PASSWORD_PROD=«hunter» API_TOKEN_V2=«abc» DB_PASS_2=«x»",
    "MYSQL_PASSWORD_WORDPRESS: «hunter»\n",
    r#"{"apiKeyStaging":"«abc»","passwordForBilling":"«hunter»"}"#,
    "db.password.prod=«hunter» --client-secret-github=«0a1b2c3d4e5f6a7b»",
    "db:\n  password: |\n    «correct horse»\n\n    «battery \"staple\"»\n  port: 1",
    "api_key: >- # rotated\r\n  «abc»\r\nnext: 1",
    "- token: |2\n    «abc»",
    "10:00 app: secret: |\n10:00 app:   «abc»\n10:00 app: port: 1",
    "db:\n  password:\n    «hunter»\n  port: 1",
    "private_key: |\n  -----BEGIN PRIVATE KEY-----\n  «MIIEowIBAAKC»\n  -----END PRIVATE KEY-----\n",
    "password: |\n  «hunter»\npanic: boom\n\ngoroutine 1 [running]:",
    "«ghs_1234567_eyJhbGciOiJSUzI1NiJ9.eyJpc3MiOiJ4In0.c2ln-bmF0_dXJl». Next",
    "https://panicle.example/welcome/«Zm9v-YmFy_0a1b2c3d4e5f6a7b8c9d0e1f2a3b4c»/join",
    "password&#61;«x» token&#x3D;«abc» secret&equals;«abc»",
    "panic: bad password&amp;#61;«hunter» for ann",
    "password=«ab&#38;cd» user=ann",
    "&#x22;password&#x22;:&#x22;«two words»&#x22;",
    "&lt;password&gt;«hunter»&lt;/password&gt;",
    r"password\u003d«hunter» token\x3d«abc» \u0070wd=«abc»",
    "next=%2Flogin%3Fpassword%3D«hunter»%26user%3Dann",
    "postgres%3A%2F%2Fann%3A«hunter»%40db",
    r"DB\_PASSWORD\_PROD=«hunter» «ghp\_A1b2C3d4A1b2C3d4A1b2C3d4»",
    "**Password:** «hunter2»",
    r#"<span class="k">password</span><span>=</span>«hunter» ok"#,
    "DB_\x1b[01;31m\x1b[KPASS\x1b[m\x1b[KWORD=«hunter»",
    "\x1b[34;1m\"password\"\x1b[0m\x1b[1;39m:\x1b[0m \x1b[0;32m\"«two words»\"\x1b[0m",
    "#033[2mtoken=#033[0m«abc»#033[0m",
    "password:\u{a0}«hunter2» pass\u{200b}word=«x»",
    "&#x2F;home&#x2F;‹ann›&#x2F;app",
    r"C:\Users\‹ann›\_work\x64\app.exe",
    "password=«x»%0Amain.main()",
    r"password\075«x»",
    r#"{"password": "«,;)»"} token="«,abc»"."#,
    "POSTGRES_PASSWORD_USER=«x» TOKEN_SERVICE_A=«x» DBPASSWORDPROD=«x»",
    "password: !!binary |\n  «aHVudGVy»",
    "panic: bad config: password: |\n\t  «hunter»\n\ngoroutine 1 [running]:",
];

const HARMLESS: &[&str] = &[
    "go/token.(*File).Pos(0xc000010000, 0x5)\n\t/usr/local/go/src/go/token/position.go:12 +0x1d",
    "example.com/auth.checkPassword({0xc0000a2000, 0x7})\n\t/src/auth/token.go:12 +0x1d",
    "example.com/app/home/pages.Secret.Token(...)\n\t/src/app/home/pages/secret.go:3",
    "created by example.com/oauth2.refreshToken in goroutine 1",
    "\t/go/pkg/mod/example.com/api-key@v0.0.0-20200101000000-0a1b2c3d4e5f/key.go:9",
    "example.com/sk-learn-bindings-for-the-go-language/model.Fit()",
    "\t/home/main.go:12 +0x1d",
    "main.login (password=..., token=0xc000010000) at /src/main.go:3",
    "main.getToken: /src/main.go:12",
    "\t(*Client).GetToken: return c.token",
    "token := parse(input)",
    "if password == other {",
    "panic: invalid token: unexpected end of input",
    "panic: unexpected token: identifier",
    "panic: failed to read secret: open config: denied",
    "Password: panic: runtime error: index out of range",
    "Password: fatal error: concurrent map writes",
    "panic: interface conversion: interface {} is token.Token, not *auth.Secret",
    "panic: duplicate key: users_pkey1",
    "--- PASS: TestLogin2 (0.00s)",
    "flag --password is required",
    "password= user=ann",
    r#"{"msg":"enter password:","password":"","token":null,"secret":true}"#,
    "password=${DB_PASSWORD} token=<nil> secret=**** Token:(*string)(0xc000010000)",
    "password_file=/run/db max_tokens=100 secretName: tls bypass=always PWD=/src auth=basic",
    "https://proxy.example.com:8443/example.com/lib/@v/list ssh://git@example.com:22/x",
    "docker://app:v1@sha256:0a1b http://[::1]:80/a@b file://C:/go/pkg/mod/lib@v1.0.0/a.go",
    "postgres://ann:xxxxx@db/app docker run -u 1000:1000 app",
    "https://example.com/home/news /api/Users/42 /Users/Shared/app /homework/x",
    "expected a Bearer authentication header",
    "no -----BEGIN CERTIFICATE----- line found\n\ngoroutine 1 [running]:",
    "PASS: cart_test.go:12: CartSuite.TestAdd\t0.001s",
    "PASS: TestLogin\nPASS\nok",
    r#"msg="enter password:" user="ann" note="" x="token:", "y""#,
    "PASSWORD_MIN_LENGTH=8 token_expires_at=2024-01-02T10:00:00Z SECRET_NAME_PROD=db",
    "dial token-broker:8080: open secret.yaml: denied, TokenKind=ident pass_through=on",
    "\t/src/token_store.go:12 +0x1d\n\t/src/password_linux.s:3",
    "secret:\n  secretName: tls\ntoken:\n  - a\npassword:\nnext",
    "Password:\n\t/src/main.go:12\nPassword:\tpanic: boom",
    "dial unix:@/tmp/socket",
    "GET /welcome/getting-started-with-the-new-dashboard-and-more",
    "password: **** user: ann token=&#42;&#42;&#42;",
];

/// The case as submitted and as stored.
fn both_forms(case: &str) -> (String, String) {
    let marked = regex::Regex::new("(«[^»]*»)|‹[^›]*›").unwrap();
    let stored = marked.replace_all(case, |found: &regex::Captures| match found.get(1) {
        Some(_) => MARK,
        None => ANONYMOUS_USER,
    });
    (case.replace(['«', '»', '‹', '›'], ""), stored.into_owned())
}

#[test]
fn replaces_secrets_and_nothing_else_at_any_depth_of_escaping() {
    let mut wrong = Vec::new();
    for case in SECRETS.iter().chain(HARMLESS) {
        let (mut submitted, mut stored) = both_forms(case);
        for _ in 0..3 {
            let redacted = redact(&submitted).text;
            if redacted != stored || !redact(&stored).removed.is_empty() {
                wrong.push(format!("{submitted}\n  became {redacted}"));
                break;
            }
            submitted = serde_json::to_string(&submitted).unwrap();
            stored = serde_json::to_string(&stored).unwrap();
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn knows_tokens_by_their_prefix() {
    // Put together here, so that secret scanners do not take this file for a leak.
    let body = "A1b2C3d4".repeat(8);
    for shape in &*token::SHAPES {
        let text = format!(r"got\n{}{body}, twice", shape.prefix);
        let kept = if shape.keeps_prefix { shape.prefix } else { "" };
        assert_eq!(redact(&text).text, format!(r"got\n{kept}[REDACTED], twice"));
    }
}

#[test]
fn follows_a_secret_across_a_wrap() {
    let token = format!("ghp_{}", "A1b2C3d4".repeat(16));
    for indent in [10, 50, 70] {
        let line = format!("{} {token} was refused", "-".repeat(indent));
        let rows: Vec<_> = line.as_bytes().chunks(80).collect();
        let text = String::from_utf8(rows.join(&b'\n')).unwrap();
        let redacted = redact(&text);
        let marks = vec![MARK; rows.len()].join("\n");
        assert_eq!(
            redacted.text,
            format!("{} {marks} was refused", "-".repeat(indent))
        );
        assert_eq!(redacted.removed[0].count, 1);
    }
}

#[test]
fn a_line_after_a_secret_is_not_taken_for_its_rest() {
    for next in [
        "goroutine 1 [running]:",
        "main.F1()",
        "k8s.io/api/v1.Get2",
        "main.s3V2",
        "E0102 10:00 failed",
    ] {
        let line = format!("{:<71}password=", "I0102 10:00 start");
        let text = format!("{}x\n{next}", &line.replacen("  ", " ", 1));
        assert_eq!(redact(&text).text, text.replace("=x", "=[REDACTED]"));
    }
}

#[test]
fn finds_escaped_secrets_all_along_a_long_line() {
    let text = "password&#61;hunter ".repeat(30_000);
    assert!(redact(&text).text == text.replace("hunter", MARK));
}

const EMAIL: &str = r"[\w.+-]+@[\w-]+\.[\w.]+";

#[test]
fn a_projects_patterns_remove_their_match_or_their_groups() {
    let patterns = Patterns::new(&[EMAIL, r"customer (\d+)|order-(\d+)", "^card.*"]).unwrap();
    for case in [
        "mail «ann@example.com», customer «42», order-«7»",
        "«card 1234»\r\nno card\r\n",
        r#"{"log":"to\n«ann@example.com»\n"}"#,
        "«ann&#64;example.com»",
        "\t/go/pkg/mod/example.com/lib@v1.2.3/lib.go:7",
        "customer\n42",
    ] {
        let (mut text, stored) = both_forms(case);
        let removed = redact_in_place_with(&mut text, &patterns);
        assert_eq!(text, stored);
        assert!(removed.iter().all(|removal| removal.kind == "custom"));
        let count: u32 = removed.iter().map(|removal| removal.count).sum();
        assert_eq!(count as usize, case.matches('«').count());
        assert_eq!(redact_in_place_with(&mut text, &patterns), []);
    }
    let mut long_line = "to ann@example.com, ".repeat(1000);
    redact_in_place_with(&mut long_line, &patterns);
    assert!(long_line == "to [REDACTED], ".repeat(1000));
}

#[test]
fn bad_patterns_are_refused_with_their_number() {
    let refusal = |source: &str| Patterns::new(&["ok", source]).unwrap_err();
    assert_eq!(
        refusal("(a").to_string(),
        "pattern 2 is not a valid regular expression: unclosed group"
    );
    assert_eq!(refusal("a*"), PatternError::MatchesEmpty(2));
    assert_eq!(refusal(r"\w{900}"), PatternError::TooComplex(2));
    assert_eq!(refusal(&"a".repeat(501)), PatternError::TooLong(2));
    assert_eq!(
        Patterns::new(&["a"; 21]).unwrap_err(),
        PatternError::TooMany(21)
    );
}

#[test]
fn reads_the_doubled_quotes_of_csv() {
    let (submitted, stored) = both_forms(
        r#"1,"{""password"":""«two words»"",""token"":"""",""n"":1}","pwd=""«x»"" a=1",ok"#,
    );
    assert_eq!(redact(&submitted).text, stored);
}

#[test]
fn a_passphrase_goes_to_the_end_of_its_line() {
    let redacted = redact("db:\n  password: correct horse battery\n  port: 1");
    assert_eq!(redacted.text, "db:\n  password: [REDACTED]\n  port: 1");
}

#[test]
fn counts_by_kind() {
    let text = "password=a pwd=b /home/ann/x\n-----BEGIN PRIVATE KEY-----\nAAAA\nBBBB\n-----END";
    let removed = redact(text).removed;
    let counts: Vec<_> = removed.iter().map(|r| (r.kind.as_str(), r.count)).collect();
    assert_eq!(
        counts,
        [("password", 2), ("private_key", 1), ("user_name", 1)]
    );
}

#[test]
fn clean_text_is_not_copied() {
    assert!(matches!(redact(HARMLESS[0]).text, Cow::Borrowed(_)));
}

fn jumble() -> impl Strategy<Value = String> {
    let pieces = [
        "password",
        "token",
        "Cookie",
        "Authorization",
        "Bearer ",
        "--secret",
        "=",
        ":",
        ": ",
        " ",
        "\n",
        "\r\n",
        r"\n",
        "\\",
        "\"",
        "\\\"",
        "'",
        "://",
        "@",
        "@tcp(",
        " -u ",
        "/",
        "/home/",
        r"C:\Users\",
        "ann",
        "é",
        "a1b2c3d4e5f6a7b8c9d0a1b2c3d4e5f6",
        "eyJ",
        "ghp_",
        "[",
        "]",
        ",",
        ";",
        "&",
        ".",
        "(",
        "x.go:1",
        "-----BEGIN KEY-----",
        "-----END",
        "_PROD",
        "\t",
        " |\n  ",
        "&#61;",
        "%3D",
        r"\u0022",
        "<b>",
        "**",
        "\x1b[0m",
        "@/",
        MARK,
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..14).prop_map(|p| p.concat())
}

proptest! {
    #![proptest_config(Config {
        cases: 5000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn keeps_lines_and_is_idempotent(text in jumble()) {
        let once = redact(&text).text;
        prop_assert_eq!(once.matches('\n').count(), text.matches('\n').count());
        prop_assert_eq!(&redact(&once).text, &once);
    }

    #[test]
    fn so_do_any_patterns(text in jumble(), index in 0..6_usize) {
        static PATTERNS: std::sync::LazyLock<[Patterns; 6]> = std::sync::LazyLock::new(|| {
            [EMAIL, "^.{12}", r"\S+", r"(?s)=(.).", "[A-Z]", r"\].|user"].map(|it| Patterns::new(&[it]).unwrap())
        });
        let mut once = text.clone();
        redact_in_place_with(&mut once, &PATTERNS[index]);
        prop_assert_eq!(once.matches('\n').count(), text.matches('\n').count());
        let mut twice = once.clone();
        prop_assert_eq!(redact_in_place_with(&mut twice, &PATTERNS[index]), [], "{:?}", once);
    }
}
