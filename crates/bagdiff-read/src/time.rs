//! Dates, times and durations: their representation, formatting and parsing.

use std::io::Write;

use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::{Pieces, PiecesOffset};
use jiff::tz::Offset;
use jiff::{SignedDuration, Span, Timestamp};

use crate::Value;

/// The seconds in a day.
pub const SECONDS_PER_DAY: i64 = 86_400;
const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// A signed duration with nanosecond precision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timespec {
    /// Whole seconds, rounded down.
    pub seconds: i64,
    /// Nanoseconds to add to `seconds`, less than one second.
    pub nanos: u32,
}

impl Timespec {
    /// Converts a count of `units`, of which `PER_SECOND` make a second.
    #[inline]
    pub fn from_units<const PER_SECOND: i64>(units: i64) -> Self {
        let nanos = units.rem_euclid(PER_SECOND) * (NANOS_PER_SECOND / PER_SECOND);
        Self { seconds: units.div_euclid(PER_SECOND), nanos: nanos as u32 }
    }

    /// Returns the duration from 1970-01-01 to `datetime`.
    #[inline]
    pub fn since_epoch(datetime: DateTime) -> Self {
        datetime.duration_since(Date::constant(1970, 1, 1).into()).into()
    }

    pub(crate) fn write_date(self, with_time: bool, out: &mut Vec<u8>) {
        // The calendar repeats every 400 years, which extends formatting to years outside jiff's range.
        const CYCLE: i64 = 146_097 * SECONDS_PER_DAY;
        let in_cycle = Timestamp::from_second(self.seconds.rem_euclid(CYCLE)).unwrap_or_default();
        let date = Offset::UTC.to_datetime(in_cycle).date();
        let year = i64::from(date.year()) + 400 * self.seconds.div_euclid(CYCLE);
        let _ = write!(out, "{year:04}-{:02}-{:02}", date.month(), date.day());
        if with_time {
            out.push(b' ');
            Self { seconds: self.seconds.rem_euclid(SECONDS_PER_DAY), ..self }.write_clock(out);
        }
    }

    pub(crate) fn write_clock(self, out: &mut Vec<u8>) {
        let duration = SignedDuration::new(self.seconds, self.nanos as i32);
        let (sign, duration) = (if duration.is_negative() { "-" } else { "" }, duration.unsigned_abs());
        let (seconds, nanos) = (duration.as_secs(), duration.subsec_nanos());
        let _ = write!(out, "{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        if nanos > 0 {
            out.extend_from_slice(format!(".{nanos:09}").trim_end_matches('0').as_bytes());
        }
    }
}

impl From<SignedDuration> for Timespec {
    #[inline]
    fn from(duration: SignedDuration) -> Self {
        let fraction = Self::from_units::<NANOS_PER_SECOND>(duration.subsec_nanos().into());
        Self { seconds: duration.as_secs().saturating_add(fraction.seconds), ..fraction }
    }
}

/// A calendar interval. Months and days vary in length, so no component converts to another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub time: Timespec,
}

impl Interval {
    /// Creates an interval from the three components of Arrow's representation.
    pub fn new(months: i32, days: i32, nanoseconds: i64) -> Self {
        Self { months, days, time: Timespec::from_units::<NANOS_PER_SECOND>(nanoseconds) }
    }

    /// Appends the nonzero components, as in `14 months 1 day 04:05:06`.
    pub(crate) fn write_text(self, out: &mut Vec<u8>) {
        for (count, unit) in [(self.months, "month"), (self.days, "day")] {
            if count != 0 {
                let _ = write!(out, "{count} {unit}{} ", if count == 1 { "" } else { "s" });
            }
        }
        if self.time != Timespec::default() || (self.months, self.days) == (0, 0) {
            self.time.write_clock(out);
        } else {
            out.pop();
        }
    }
}

/// Parses 1 to 18 ASCII digits.
#[inline]
pub fn parse_digits(text: &[u8]) -> Option<i64> {
    let digit = |sum: i64, byte: &u8| byte.is_ascii_digit().then(|| sum * 10 + i64::from(byte - b'0'));
    (1..=18).contains(&text.len()).then(|| text.iter().try_fold(0, digit))?
}

/// Returns the date, or `None` if it is not in the Gregorian calendar.
#[inline(always)]
pub fn make_date(year: i64, month: i64, day: i64) -> Option<Value<'static>> {
    let date = Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    Some(Value::Date(date.duration_since(Date::constant(1970, 1, 1)).into()))
}

/// Parses `2024-03-09`, with or without a time after a `T` or a space, and a zone after that.
#[inline]
pub fn parse_timestamp(text: &[u8]) -> Option<Value<'static>> {
    let &[_, _, _, _, b'-', _, _, b'-', _, _, ..] = text else { return None };
    if text.len() == 10 {
        return make_date(parse_digits(&text[..4])?, parse_digits(&text[5..7])?, parse_digits(&text[8..])?);
    }
    let (text, utc) =
        text.strip_suffix(b" UTC").map_or((text, None), |text| (text, Some(PiecesOffset::Zulu)));
    let pieces = Pieces::parse(text).ok()?;
    // jiff clamps a leap second to :59, and a zone in brackets has no offset to apply; both remain text.
    if is_leap_second(&text[11.min(text.len())..]) || text.ends_with(b"]") && pieces.offset().is_none() {
        return None;
    }
    let local = Timespec::since_epoch(pieces.date().to_datetime(pieces.time()?));
    Some(match pieces.offset().or(utc) {
        Some(zone) => Value::Instant(Timespec {
            seconds: local.seconds - i64::from(zone.to_numeric_offset().seconds()),
            ..local
        }),
        None => Value::DateTime(local),
    })
}

/// Parses `10:10:10.5`, whose hours may exceed 23, or `PT10H10M10.5S`.
pub fn parse_time(text: &[u8]) -> Option<Value<'static>> {
    let is_clock = text.iter().filter(|&&byte| byte == b':').count() == 2
        && text.iter().all(|byte| byte.is_ascii_digit() || b"-:.".contains(byte))
        // 60 minutes or seconds would carry over, which equates a leap second with the next minute.
        && !text.windows(3).any(|window| matches!(window, [b':', b'6'..=b'9', b'0'..=b'9']));
    if !is_clock && !text.starts_with(b"PT") && !text.starts_with(b"-PT") {
        return None;
    }
    Some(Value::Time(std::str::from_utf8(text).ok()?.parse::<SignedDuration>().ok()?.into()))
}

/// Parses `9:05` or `141:07`, which are hours and minutes or else minutes and seconds, as a count of the smaller unit.
#[inline]
pub fn parse_short_clock(text: &[u8]) -> Option<i64> {
    let [major @ .., b':', tens @ b'0'..=b'5', ones] = text else { return None };
    Some(60 * parse_digits(major).filter(|_| major.len() <= 3)? + parse_digits(&[*tens, *ones])?)
}

/// Returns whether `clock`, in extended (`23:59:60`) or basic (`235960`) format, has 60 seconds.
fn is_leap_second(clock: &[u8]) -> bool {
    matches!(clock, [_, _, b':', _, _, b':', b'6', b'0', ..] | [_, _, b'0'..=b'9', _, b'6', b'0', ..])
}

/// Parses an interval in ISO 8601 format (`P1Y2M3DT4H`), or in that of PostgreSQL and DuckDB
/// (`1 year 2 mons 3 days 04:00:00`).
pub fn parse_interval(text: &[u8]) -> Option<Value<'static>> {
    let text = str::from_utf8(text).ok()?;
    let mut interval = Interval::default();
    if text.trim_start_matches('-').starts_with('P') {
        let span: Span = text.parse().ok()?;
        interval.months = i32::from(span.get_years()) * 12 + span.get_months();
        interval.days = span.get_weeks() * 7 + span.get_days();
        interval.time = SignedDuration::try_from(span.years(0).months(0).weeks(0).days(0)).ok()?.into();
        return Some(Value::Interval(interval));
    }
    let mut tokens = text.split(' ');
    while let Some(token) = tokens.next() {
        let Some(unit) = tokens.next() else {
            let Value::Time(time) = parse_time(token.trim_start_matches('+').as_bytes())? else {
                return None;
            };
            interval.time = time;
            break;
        };
        let (component, factor) = match unit.strip_suffix('s').unwrap_or(unit) {
            "year" => (&mut interval.months, 12),
            "mon" | "month" => (&mut interval.months, 1),
            "day" => (&mut interval.days, 1),
            _ => return None,
        };
        *component = token.parse::<i32>().ok()?.checked_mul(factor)?.checked_add(*component)?;
    }
    Some(Value::Interval(interval))
}
