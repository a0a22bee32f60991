//! What the source says about a crash, as a terminal shows it.

use std::io::{self, Write};

use super::terminal::{
    ALARM, BOLD, CULPRIT, DIM, GOOD, PLAIN, printable, printable_lines, write_fact,
};
use crate::crash::Crash;
use crate::model::code::{Excerpt, SourceReading};
use crate::render::code::{self, Tone};
use crate::render::{Line, plain};

/// It ends in an empty line, if it writes anything.
pub fn write_source(out: &mut impl Write, crash: &Crash, source: &SourceReading) -> io::Result<()> {
    if *source == SourceReading::default() {
        return Ok(());
    }
    let text = |line: &Line| printable(&plain::line(line));
    let no_url = &|_: &str| None;
    if let Some(excerpt) = source.failing_excerpt() {
        write_excerpt(out, excerpt)?;
        let meaning = code::explanation(crash, source).meaning;
        writeln!(out, "\n  {}", printable(&meaning))?;
    }
    for finding in code::findings(source, no_url) {
        let style = match finding.tone {
            Tone::Plain => PLAIN,
            Tone::Fixed => GOOD,
            Tone::Doubt => CULPRIT,
        };
        writeln!(out, "  {style}{}{style:#}", text(&finding.line))?;
    }
    if let Some(theirs) = source
        .dependency_code
        .as_ref()
        .filter(|it| it.likely_fixed_in().is_some())
    {
        write_reasons(out, &theirs.reasons, &theirs.diff)?;
    }
    let Some(own) = &source.code else {
        return writeln!(out);
    };
    if let Some(fix) = own.likely_fix() {
        write_reasons(out, &fix.reasons, &fix.diff)?;
    }
    writeln!(out)?;
    for fix in &own.fix.candidates {
        write_fact(out, "candidate", &text(&code::candidate(fix, no_url)))?;
    }
    for (label, line) in code::people(own, no_url) {
        write_fact(out, &label.to_lowercase(), &text(&line))?;
    }
    Ok(())
}

fn write_excerpt(out: &mut impl Write, excerpt: &Excerpt) -> io::Result<()> {
    // Tabs would stop at other columns after a line's number.
    let shown = |text: &str| printable(&text.replace('\t', "    "));
    writeln!(
        out,
        "  {BOLD}{}:{}{BOLD:#}",
        printable(&excerpt.file),
        excerpt.line
    )?;
    for (number, text) in excerpt.numbered_lines() {
        if number != excerpt.line {
            writeln!(out, "    {DIM}{number:>5}{DIM:#}  {}", shown(text))?;
            continue;
        }
        write!(out, "  {CULPRIT}> {number:>5}{CULPRIT:#}  ")?;
        for (piece, is_marked) in excerpt.pieces() {
            let style = if is_marked { ALARM.underline() } else { BOLD };
            write!(out, "{style}{}{style:#}", shown(piece))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn write_reasons(out: &mut impl Write, reasons: &[String], diff: &str) -> io::Result<()> {
    for reason in reasons {
        writeln!(out, "    {}", printable(reason))?;
    }
    writeln!(out)?;
    for line in printable_lines(diff).lines() {
        let style = match line.bytes().next() {
            Some(b'+') => GOOD,
            Some(b'-') => ALARM,
            _ => DIM,
        };
        writeln!(out, "    {style}{}{style:#}", line.replace('\t', "    "))?;
    }
    Ok(())
}
