//! The time that a logger puts on a line.

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta};

use super::search::{clip, seek};
use crate::crash::occurrences::Stamp;

/// A prefix's time ends within this many bytes.
const LONGEST_PREFIX: usize = 160;
/// The fields in which structured records keep their time.
const FIELDS: [&str; 6] = [
    "\"time\":",
    "\"ts\":",
    "\"timestamp\":",
    "\"@timestamp\":",
    "\"Time\":",
    "\"date\":",
];
const MONTHS: [&str; 12] = [
    "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
];

/// The time in a line's prefix, or in its field for the time. One inside a panic's message is not
/// the line's.
pub fn of_line(line: &str) -> Option<Stamp> {
    let start = clip(line, LONGEST_PREFIX);
    let record = memchr::memchr(b'{', start.as_bytes());
    let prefix = &start[..record.unwrap_or(start.len())];
    let in_prefix = find(prefix).filter(|&(at, _)| {
        !["panic", "fatal error", "goroutine "].iter().any(|word| {
            // A program may have the word in its name.
            seek(&prefix[..at], word).is_some_and(|from| prefix[from..at].contains(": "))
        })
    });
    in_prefix.map(|(_, stamp)| stamp).or_else(|| {
        let record = &line[record?..];
        FIELDS.iter().find_map(|field| {
            let value = record[seek(record, field)? + field.len()..].trim_start();
            of_value(
                clip(value, 48)
                    .trim_start_matches('"')
                    .split(['"', ',', '}'])
                    .next()?,
            )
        })
    })
}

/// A field's value: a date and time, or seconds, milliseconds, microseconds or nanoseconds since 1970.
pub fn of_value(value: &str) -> Option<Stamp> {
    let (whole, fraction) = value.split_once('.').unwrap_or((value, ""));
    let Ok(number) = whole.trim().parse::<i64>() else {
        return find(value).map(|(_, stamp)| stamp);
    };
    let nanoseconds_each = match number {
        1_000_000_000..4_000_000_000 => 1_000_000_000,
        1_000_000_000_000..4_000_000_000_000 => 1_000_000,
        1_000_000_000_000_000..4_000_000_000_000_000 => 1000,
        1_000_000_000_000_000_000..4_000_000_000_000_000_000 => 1,
        _ => return None,
    };
    let part = i64::from(billionths(fraction.as_bytes()).0) * nanoseconds_each / 1_000_000_000;
    Some(Stamp {
        utc: DateTime::from_timestamp_nanos(number * nanoseconds_each + part).naive_utc(),
        has_year: true,
    })
}

/// The first date and time, and where its time of day starts.
fn find(text: &str) -> Option<(usize, Stamp)> {
    let bytes = text.as_bytes();
    memchr::memchr_iter(b':', bytes).find_map(|colon| {
        let at = colon.checked_sub(2)?;
        let &[h, hh, b':', m, mm, b':', s, ss, ref rest @ ..] = &bytes[at..] else {
            return None;
        };
        let (nanoseconds, rest) = match rest {
            [b'.' | b',', digits @ ..] => billionths(digits),
            _ => (0, rest),
        };
        let (hour, minute, second) = (number(&[h, hh])?, number(&[m, mm])?, number(&[s, ss])?);
        let time = NaiveTime::from_hms_nano_opt(hour, minute, second, nanoseconds)?;
        let (date, has_year) = date_ending(&bytes[..at])?;
        let utc = date.and_time(time) - zone_offset(rest).unwrap_or_default();
        Some((at, Stamp { utc, has_year }))
    })
}

/// The date just before a time of day, and whether it has a year.
fn date_ending(text: &[u8]) -> Option<(NaiveDate, bool)> {
    // gin writes `2026/01/31 - 09:30:00`.
    let text = [&b" - "[..], b" ", b"T"]
        .iter()
        .find_map(|gap| text.strip_suffix(*gap))?;
    let (year, month, day) = match *text {
        [.., a, b, c, d, b'-' | b'/', m, mm, b'-' | b'/', day, dd] => (
            Some(number(&[a, b, c, d])?),
            number(&[m, mm])?,
            number(&[day, dd])?,
        ),
        // klog writes `E0131`.
        [.., b'I' | b'W' | b'E' | b'F', m, mm, day, dd] if m.is_ascii_digit() => {
            (None, number(&[m, mm])?, number(&[day, dd])?)
        }
        // syslog writes `Jan 31` and `Feb  1`.
        [.., a, b, c, b' ', day, dd] => {
            let month = (1..)
                .zip(MONTHS)
                .find(|(_, name)| name.as_bytes() == [a, b, c])?;
            (None, month.0, number([day, dd].trim_ascii_start())?)
        }
        _ => return None,
    };
    let year_or_any = year.map_or(Stamp::ANY_YEAR, u32::cast_signed);
    let date = NaiveDate::from_ymd_opt(year_or_any, month, day).filter(|_| year_or_any >= 2000)?;
    Some((date, year.is_some()))
}

/// Such as `+02:00` or ` -0700`.
fn zone_offset(text: &[u8]) -> Option<TimeDelta> {
    let (sign, hours, minutes) = match *text.strip_prefix(b" ").unwrap_or(text) {
        [sign @ (b'+' | b'-'), h, hh, b':', m, mm, ..]
        | [sign @ (b'+' | b'-'), h, hh, m, mm, ..] => (sign, number(&[h, hh])?, number(&[m, mm])?),
        _ => return None,
    };
    let offset = TimeDelta::minutes((hours * 60 + minutes).into());
    (hours <= 14).then_some(if sign == b'-' { -offset } else { offset })
}

fn number(digits: &[u8]) -> Option<u32> {
    let add = |sum: u32, digit: &u8| {
        digit
            .is_ascii_digit()
            .then(|| sum * 10 + u32::from(digit - b'0'))
    };
    digits.iter().try_fold(0, add)
}

/// The digits after a decimal point, and what follows them.
fn billionths(text: &[u8]) -> (u32, &[u8]) {
    let (digits, rest) = text.split_at(text.iter().take_while(|it| it.is_ascii_digit()).count());
    let kept = &digits[..digits.len().min(9)];
    (
        number(kept).unwrap_or(0) * 10_u32.pow(9 - kept.len() as u32),
        rest,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_loggers_times_are_read() {
        let now = "2026-03-10T12:00:00Z".parse().unwrap();
        for (line, expected) in [
            (
                "2026/01/31 09:30:00 http: panic serving",
                "2026-01-31 09:30:00",
            ),
            (
                "web-1  | 2026-01-31T09:30:00.25+02:00 panic: x",
                "2026-01-31 07:30:00.250",
            ),
            (
                "2026-01-31 09:30:00,5 -0700 stderr F panic: x",
                "2026-01-31 16:30:00.500",
            ),
            (
                "[Recovery] 2026/01/31 - 09:30:00 panic recovered:",
                "2026-01-31 09:30:00",
            ),
            (
                "E0131 09:30:00.000001  1 run.go:7] Observed a panic",
                "2026-01-31 09:30:00.000001",
            ),
            (
                "Dec  1 09:30:00 box shop[7]: panic: x",
                "2025-12-01 09:30:00",
            ),
            (
                r#"{"log":"panic: 2020-01-01 00:00:00\n","time":"2026-01-31T09:30:00Z"}"#,
                "2026-01-31 09:30:00",
            ),
            (
                r#"{"level":"error","ts":1769851800.5,"msg":"x"}"#,
                "2026-01-31 09:30:00.500",
            ),
            (r#"{"timestamp": 1769851800123}"#, "2026-01-31 09:30:00.123"),
            (
                r#"time="2026-01-31T09:30:00Z" level=error"#,
                "2026-01-31 09:30:00",
            ),
            ("panic: parsing time 2026-01-31T09:30:00Z", ""),
            ("09:30:00 panic: x", ""),
            ("2026-02-31 09:30:00 panic: x", ""),
            (r#"{"ts":12}"#, ""),
        ] {
            let moment = of_line(line).and_then(|stamp| stamp.moment(now));
            let found = moment.map(|it| it.naive_utc().to_string());
            assert_eq!(found.unwrap_or_default(), expected, "{line}");
        }
    }
}
