//! The lines that open a stack.

use nom::branch::alt;
use nom::bytes::complete::{tag, take_till, take_while_m_n};
use nom::character::complete::{char, digit1, space0, u64 as number};
use nom::combinator::{opt, value};
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};

use super::token::{Header, StackKind, Token, TokenMatch};
use crate::formats::text::prose::is_sentence;
use crate::formats::text::search::{clip, seek};

/// Parses `goroutine 1 gp=0x1 m=0 [running, 2 minutes]:` at the start of the input.
pub fn goroutine_header(input: &str) -> Option<(&str, Header<'_>)> {
    let scheduling = take_while_m_n(0, 96, |c: char| {
        c.is_ascii_alphanumeric() || c == '=' || c == ' '
    });
    let state = take_while_m_n(0, 64, |c| !matches!(c, ',' | ']' | '{' | '"' | '\t'));
    // Copying often loses the first letter.
    let parsed: IResult<_, _> = (
        preceded(opt(char('g')), tag("oroutine")),
        space0,
        number,
        scheduling,
        char('['),
        state,
    )
        .parse(input);
    let (rest, (_, _, id, scheduling, _, state)) = parsed.ok()?;
    let is_state =
        state.starts_with(|c: char| c.is_ascii_alphabetic() || c == '?') && state.len() < 64;
    if !is_state || !(scheduling.trim().is_empty() || scheduling.contains("gp=")) {
        return None;
    }
    let rest = clip(rest, 256).find(']').map_or("", |at| &rest[at + 1..]);
    let header = Header {
        kind: if id == 0 {
            StackKind::System
        } else {
            StackKind::Goroutine
        },
        id,
        count: 1,
        state: state.trim_end_matches("labels:").trim_end(),
    };
    Some((rest.strip_prefix(':').unwrap_or(rest), header))
}

/// The header at `start`, unless a sentence only quotes it: `goroutine 7 [running] is the one`.
pub fn header_at(line: &str, start: usize) -> Option<(&str, Header<'_>)> {
    let (rest, header) = goroutine_header(&line[start..])?;
    let next = clip(rest, 64)
        .strip_prefix(' ')
        .and_then(|rest| rest.split([' ', ',']).next());
    let goes_on = next.is_some_and(|word| !word.is_empty() && word.chars().all(char::is_lowercase));
    let has_colon = line[..line.len() - rest.len()].ends_with(':');
    let is_quoted = goes_on && (!has_colon || is_sentence(clip(rest, 256)));
    (!is_quoted).then_some((rest, header))
}

pub fn find(line: &str) -> Option<TokenMatch<'_>> {
    let found = |start: usize, rest: &str, header| {
        Some(TokenMatch::new(
            Token::Header(header),
            start,
            line.len() - rest.len(),
        ))
    };
    for (start, _) in seek(line, "goroutine")
        .into_iter()
        .flat_map(|_| line.match_indices("goroutine"))
    {
        if let Some((rest, header)) = header_at(line, start) {
            return found(start, rest, header);
        }
    }
    let unfenced = line.trim_start_matches(['`', ' ']);
    if unfenced.starts_with("oroutine ")
        && let Some((rest, header)) = goroutine_header(unfenced)
    {
        return found(line.len() - unfenced.len(), rest, header);
    }
    let opening = |kind| Header {
        kind,
        id: 0,
        count: 1,
        state: "",
    };
    // `11 @ 0x43a000 0x43b000`, in a goroutine profile
    if let Some(end) = seek(line, " @ 0x")
        && let Ok(count) = line[..end].trim_start().parse()
    {
        return found(
            0,
            "",
            Header {
                count,
                ..opening(StackKind::Goroutine)
            },
        );
    }
    if line.contains("oroutine") {
        for word in [
            "Previous ",
            "Read at",
            "Write at",
            "Atomic ",
            "Goroutine ",
            "[originating",
        ] {
            if let Some(start) = seek(line, word)
                && let Ok((rest, kind)) = race_or_ancestor(&line[start..])
            {
                return found(start, rest, opening(kind));
            }
        }
    }
    // Reports before Go 1.6 give no address.
    if let Some(start) = ["Read by goroutine", "Write by goroutine"]
        .iter()
        .find_map(|words| seek(line, words))
    {
        return found(start, "", opening(StackKind::Access));
    }
    let labels = [
        ("runtime stack:", StackKind::System),
        ("Full Stack Trace", StackKind::Label),
    ];
    labels.into_iter().find_map(|(label, kind)| {
        let start = seek(line, label)?;
        found(start, &line[start + label.len()..], opening(kind))
    })
}

fn race_or_ancestor(input: &str) -> IResult<&str, StackKind> {
    let access = || {
        (
            opt(alt((tag("Atomic "), tag("atomic ")))),
            alt((tag("Read"), tag("Write"), tag("read"), tag("write"))),
            opt(preceded(tag(" at "), take_till(|c| c == ' '))),
            tag(" by "),
            alt((preceded(tag("goroutine "), digit1), tag("main goroutine"))),
            opt(char(':')),
        )
    };
    let state = delimited(tag(" ("), take_till(|c| c == ')'), tag(") created at:"));
    alt((
        value(StackKind::PreviousAccess, (tag("Previous "), access())),
        value(StackKind::Access, access()),
        value(StackKind::Creation, (tag("Goroutine "), digit1, state)),
        value(
            StackKind::Context,
            (tag("[originating from goroutine "), digit1, tag("]:")),
        ),
    ))
    .parse(input)
}
