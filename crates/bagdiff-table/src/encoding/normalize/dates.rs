//! Parses dates in locale-specific formats: `9/3/2024`, `09-Mar-24`, `March 9, 2024 5:30 PM`, `2024년 3월 9일`.

use bagdiff_read::Value;
use bagdiff_read::time::{make_date, parse_digits, parse_time, parse_timestamp};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
/// Two-digit years below this are in the 2000s, and the others in the 1900s.
const CENTURY_PIVOT: i64 = 50;

/// The value of a date component, and its number of digits.
pub(super) type Field = (i64, usize);

pub(super) enum ParsedDate {
    Unambiguous(Value<'static>),
    /// A date in the basic format of ISO 8601, `20240309`, which may also be a number.
    Basic(Value<'static>),
    /// The values with the day first and with the month first, where those are valid.
    OrderDependent([Option<Value<'static>>; 2]),
}

/// Parses a date with an optional time, or a time whose units are evident.
pub(super) fn parse(text: &str) -> Option<ParsedDate> {
    if !(6..=64).contains(&text.len()) || !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    if let Some(value) = parse_timestamp(text.as_bytes()).or_else(|| parse_time(text.as_bytes())) {
        return Some(ParsedDate::Unambiguous(value));
    }
    let (date, time) = match text.find(':') {
        Some(colon) => split_time(text, colon)?,
        // The basic format of a time follows that of a date.
        None => match text.split_at_checked(8) {
            Some((date, time)) if time.starts_with('T') && parse_field(date).is_some() => (date, time.into()),
            _ => (text, String::new()),
        },
    };
    if date.is_empty() {
        return parse_clock(text, &time).map(ParsedDate::Unambiguous);
    }
    let mut fields = date
        .split([' ', ',', '.', '/', '-', '년', '월', '일', '年', '月', '日'])
        .filter(|field| !field.is_empty());
    let make_unambiguous = |year, month, day| {
        make_datetime(parse_field(year)?, month, parse_field(day)?, &time).map(ParsedDate::Unambiguous)
    };
    match [fields.next()?, fields.next().unwrap_or_default(), fields.next().unwrap_or_default()] {
        _ if fields.next().is_some() || !date.starts_with(char::is_alphanumeric) => None,
        [digits, "", ""] if digits == date && digits.len() == 8 => parse_basic(parse_field(digits)?.0, &time),
        [_, _, ""] => None,
        [year, month, day] if matches!(parse_field(year), Some((_, 4))) || date.contains(['년', '年']) => {
            make_unambiguous(year, parse_field(month).or_else(|| parse_month_name(month))?, day)
        }
        [month, day, year] if let Some(month) = parse_month_name(month) => {
            make_unambiguous(year, month, strip_ordinal_suffix(day))
        }
        [day, month, year] if let Some(month) = parse_month_name(month) => {
            make_unambiguous(year, month, strip_ordinal_suffix(day))
        }
        _ if !date.contains(['/', '.', '-']) => None,
        [first, second, third] => {
            parse_numeric([parse_field(first)?, parse_field(second)?, parse_field(third)?], &time)
        }
    }
}

/// Parses `text`, a time of day with AM or PM, or minutes and seconds with a fraction. `time` is its ISO 8601 suffix.
fn parse_clock(text: &str, time: &str) -> Option<Value<'static>> {
    let has_seconds = time.matches(':').count() > 1;
    let clock = match time.get(1..)? {
        clock if text.contains(char::is_alphabetic) && !text.starts_with('T') => {
            format!("{clock}{}", if has_seconds { "" } else { ":00" })
        }
        clock if clock.contains('.') && !has_seconds => format!("00:{clock}"),
        _ => return None,
    };
    parse_time(clock.as_bytes())
}

/// Parses the eight `digits` of a date in the basic format.
#[inline(always)]
pub(super) fn parse_basic(digits: i64, time: &str) -> Option<ParsedDate> {
    let value = make_datetime((digits / 10_000, 4), (digits / 100 % 100, 2), (digits % 100, 2), time)?;
    Some(if time.is_empty() { ParsedDate::Basic(value) } else { ParsedDate::Unambiguous(value) })
}

/// Parses three numeric components. `time` is empty or an ISO 8601 suffix such as `T17:30Z`.
#[inline(always)]
pub(super) fn parse_numeric([first, second, third]: [Field; 3], time: &str) -> Option<ParsedDate> {
    if first.1 == 4 {
        make_datetime(first, second, third, time).map(ParsedDate::Unambiguous)
    } else if first.0 == second.0 {
        make_datetime(third, second, first, time).map(ParsedDate::Unambiguous)
    } else {
        Some(ParsedDate::OrderDependent([
            make_datetime(third, second, first, time),
            make_datetime(third, first, second, time),
        ]))
    }
}

#[inline(always)]
fn make_datetime(year: Field, month: Field, day: Field, time: &str) -> Option<Value<'static>> {
    let year = match year {
        (year, 4) => year,
        (year, 2) => year + if year < CENTURY_PIVOT { 2000 } else { 1900 },
        _ => return None,
    };
    let ((month, ..=2), (day, ..=2)) = (month, day) else { return None };
    if time.is_empty() {
        return make_date(year, month, day);
    }
    // Every format is rewritten as ISO 8601, so that one parser validates all of them.
    parse_timestamp(format!("{year:04}-{month:02}-{day:02}{time}").as_bytes())
}

/// Splits `text` into the date and an ISO 8601 time suffix. `colon` is the index of the first colon.
fn split_time(text: &str, colon: usize) -> Option<(&str, String)> {
    let date = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    let (mut hour, ..=2) = parse_field(&text[date.len()..colon])? else { return None };
    let date = date.trim_end_matches([' ', 'T']);
    let rest = text[colon..].trim_start_matches(|c: char| c.is_ascii_digit() || c == ':' || c == '.');
    let (clock, mut zone) = (&text[colon..text.len() - rest.len()], rest.trim_start());
    let mut bare_date = date;
    for (english_suffix, korean_prefix, hours) in [("am", "오전", 0), ("pm", "오후", 12)] {
        if let Some(date) = date.strip_suffix(korean_prefix) {
            bare_date = date;
        } else if let Some((_, rest)) =
            zone.split_at_checked(2).filter(|(meridiem, _)| meridiem.eq_ignore_ascii_case(english_suffix))
        {
            zone = rest.trim_start();
        } else {
            continue;
        }
        hour = (hour <= 12).then_some(hour % 12 + hours)?;
    }
    Some((bare_date, format!("T{hour:02}{clock}{}", if matches!(zone, "UTC" | "GMT") { "Z" } else { zone })))
}

fn parse_field(text: &str) -> Option<Field> {
    Some((parse_digits(text.as_bytes())?, text.len()))
}

fn parse_month_name(name: &str) -> Option<Field> {
    let has_prefix =
        |month: &&str| month.get(..name.len().max(3)).is_some_and(|start| start.eq_ignore_ascii_case(name));
    MONTHS.iter().position(has_prefix).map(|month| (month as i64 + 1, 2))
}

fn strip_ordinal_suffix(day: &str) -> &str {
    ["st", "nd", "rd", "th"].iter().find_map(|suffix| day.strip_suffix(suffix)).unwrap_or(day)
}
