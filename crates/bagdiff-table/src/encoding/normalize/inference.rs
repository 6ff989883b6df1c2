//! Infers the formats of a column that one cell does not determine: `03/04/1990`, `1,234`, `20240309`, `21:07`,
//! and the currency of an amount that has no symbol.
//!
//! Each parsed cell sets flags in `evidence`. Ambiguous cells are parsed in the default formats; `resolve_pair`
//! reports whether the flags require a second pass.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bagdiff_read::Value;
use bagdiff_read::time::{Timespec, parse_short_clock};

use super::{Decimal, currency, dates, numbers};

const DAY_FIRST: u64 = 1;
const MONTH_FIRST: u64 = 1 << 1;
const AMBIGUOUS_DATE: u64 = 1 << 2;
const DECIMAL_POINT: u64 = 1 << 3;
const DECIMAL_COMMA: u64 = 1 << 4;
const AMBIGUOUS_POINT: u64 = 1 << 5;
const AMBIGUOUS_COMMA: u64 = 1 << 6;
const BASIC_DATE: u64 = 1 << 7;
/// A date that cannot be a number.
const EVIDENT_DATE: u64 = 1 << 8;
/// A clock of two components whose first is below 24, and one whose first is not.
const SHORT_CLOCK: u64 = 1 << 9;
const SHORT_CLOCK_OVER_23: u64 = 1 << 10;
/// Times whose units are evident: with seconds and under an hour, with seconds and longer, and longer without seconds.
const SECONDS_UNDER_HOUR: u64 = 1 << 11;
const SECONDS_OVER_HOUR: u64 = 1 << 12;
const WHOLE_MINUTES_OVER_HOUR: u64 = 1 << 13;
const AMOUNT_WITHOUT_SYMBOL: u64 = 1 << 14;
/// The remaining bits are those of [`currency::SYMBOLS`].
const FIRST_SYMBOL_BIT: usize = u64::BITS as usize - currency::SYMBOLS.len();
const _: () = assert!(AMOUNT_WITHOUT_SYMBOL < 1 << FIRST_SYMBOL_BIT);

/// Whether `20240309` is a date in a pair of columns. As a date it no longer equals the same number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BasicDates {
    Never,
    /// If either column has a date in another format.
    Inferred,
    Always,
}

#[derive(Default)]
pub(crate) struct FormatInference {
    pub month_first: bool,
    /// The decimal mark that an option gives. It disables the inference of `decimal_comma`.
    pub decimal_mark: Option<char>,
    decimal_comma: bool,
    has_basic_dates: bool,
    /// `21:07` is minutes and seconds, not hours and minutes.
    has_minutes_first: bool,
    /// The bits of the currency symbols that are compared. The others are dropped.
    compared_symbols: u64,
    pub evidence: AtomicU64,
}

impl FormatInference {
    #[inline]
    fn add_evidence(&self, flag: u64) {
        if self.evidence.load(Relaxed) & flag == 0 {
            self.evidence.fetch_or(flag, Relaxed);
        }
    }

    /// Parses a date, or a time whose units are evident.
    pub fn parse_date(&self, text: &str, basic_dates: BasicDates) -> Option<Value<'static>> {
        self.choose_date(dates::parse(text)?, basic_dates)
    }

    /// Parses the three numeric components of a date.
    #[inline(always)]
    pub fn parse_numeric_date(&self, fields: [dates::Field; 3]) -> Option<Value<'static>> {
        self.choose_date(dates::parse_numeric(fields, "")?, BasicDates::Never)
    }

    /// Parses the value of eight `digits` as a date.
    #[inline(always)]
    pub fn parse_basic_date(&self, digits: i64, basic_dates: BasicDates) -> Option<Value<'static>> {
        self.choose_date(dates::parse_basic(digits, "")?, basic_dates)
    }

    #[inline(always)]
    fn choose_date(&self, parsed: dates::ParsedDate, basic_dates: BasicDates) -> Option<Value<'static>> {
        let value = match parsed {
            dates::ParsedDate::Basic(value) if basic_dates == BasicDates::Inferred => {
                self.add_evidence(BASIC_DATE);
                return self.has_basic_dates.then_some(value);
            }
            dates::ParsedDate::Basic(value) => return (basic_dates == BasicDates::Always).then_some(value),
            dates::ParsedDate::Unambiguous(value) => value,
            dates::ParsedDate::OrderDependent([Some(day_first), Some(month_first)]) => {
                self.add_evidence(AMBIGUOUS_DATE);
                if self.month_first { month_first } else { day_first }
            }
            dates::ParsedDate::OrderDependent([day_first, month_first]) => day_first
                .or(month_first)
                .inspect(|_| self.add_evidence(if day_first.is_some() { DAY_FIRST } else { MONTH_FIRST }))?,
        };
        self.add_evidence(EVIDENT_DATE);
        Some(value)
    }

    /// Parses a clock of two components, such as `9:05` or `41:07`.
    #[inline]
    pub fn parse_short_clock(&self, text: &[u8]) -> Option<Timespec> {
        let count = parse_short_clock(text)?;
        self.add_evidence(if count < 24 * 60 { SHORT_CLOCK } else { SHORT_CLOCK_OVER_23 });
        Some(Timespec::from_units::<1>(if self.has_minutes_first { count } else { 60 * count }))
    }

    /// Records a time of day or a duration whose units are evident.
    pub fn add_time(&self, time: Timespec) {
        match (time.seconds % 60 != 0 || time.nanos != 0, time.seconds < 3600) {
            (true, true) => self.add_evidence(SECONDS_UNDER_HOUR),
            (true, false) => self.add_evidence(SECONDS_OVER_HOUR),
            (false, false) => self.add_evidence(WHOLE_MINUTES_OVER_HOUR),
            (false, true) => {}
        }
    }

    /// Records an amount with the currency symbol at `symbol_index`, and returns the symbol if it is compared.
    #[inline(always)]
    pub fn add_amount(&self, symbol_index: Option<usize>) -> Option<&'static str> {
        let flag = symbol_index.map_or(AMOUNT_WITHOUT_SYMBOL, |index| 1 << (FIRST_SYMBOL_BIT + index));
        self.add_evidence(flag);
        symbol_index.filter(|_| self.compared_symbols & flag != 0).map(|index| currency::SYMBOLS[index])
    }

    /// Returns the bits of `evidence` that are currency symbols.
    pub fn select_symbols(evidence: u64) -> u64 {
        evidence >> FIRST_SYMBOL_BIT << FIRST_SYMBOL_BIT
    }

    /// Parses a number, and returns whether it is written as an integer.
    pub fn parse_number(&self, text: &str) -> Option<(Decimal, bool)> {
        if !text.ends_with(|c: char| c.is_ascii_digit() || c == '.') {
            return None;
        } else if !text.contains([',', '.']) {
            return numbers::parse(text, '.');
        } else if let Some(mark) = self.decimal_mark {
            return numbers::parse(text, mark);
        }
        match ['.', ','].map(|mark| numbers::parse(text, mark)) {
            [Some(point), Some(comma)] => {
                self.add_evidence(if text.contains(',') { AMBIGUOUS_COMMA } else { AMBIGUOUS_POINT });
                Some(if self.decimal_comma { comma } else { point })
            }
            [Some(point), None] => Some(point).inspect(|_| self.add_evidence(DECIMAL_POINT)),
            [None, comma] => comma.inspect(|_| self.add_evidence(DECIMAL_COMMA)),
        }
    }

    /// Returns whether a separator of a number, a comma or else a point, is the decimal mark. If it `may_group`
    /// thousands, the column's format decides. Returns `None` if it can be neither under `decimal_mark`.
    #[inline(always)]
    pub fn is_decimal_mark(&self, is_comma: bool, may_group: bool) -> Option<bool> {
        if let Some(mark) = self.decimal_mark {
            return Some(is_comma == (mark == ',')).filter(|&is_mark| is_mark || may_group);
        }
        let flags =
            if may_group { [AMBIGUOUS_POINT, AMBIGUOUS_COMMA] } else { [DECIMAL_POINT, DECIMAL_COMMA] };
        self.add_evidence(flags[usize::from(is_comma)]);
        Some(!may_group || is_comma == self.decimal_comma)
    }

    /// Returns whether both parse every ambiguous cell the same way. The other formats are common to a pair.
    #[inline]
    pub fn has_same_formats(&self, other: &Self) -> bool {
        (self.month_first, self.decimal_comma, self.decimal_mark)
            == (other.month_first, other.decimal_comma, other.decimal_mark)
    }

    /// Sets the formats of two compared columns from the evidence of both. Returns whether an ambiguous
    /// cell now parses differently, and for each side whether its date order remains ambiguous.
    pub fn resolve_pair(pair: [&mut Self; 2]) -> (bool, [bool; 2]) {
        let flags = pair.each_ref().map(|inference| inference.evidence.load(Relaxed));
        let (mut changed, mut is_ambiguous) = (false, [false; 2]);
        let all_flags = flags[0] | flags[1];
        let common_formats = (
            all_flags & BASIC_DATE != 0 && all_flags & EVIDENT_DATE != 0,
            has_minutes_first(all_flags),
            choose_compared_symbols(flags),
        );
        for (side, inference) in pair.into_iter().enumerate() {
            changed |= (inference.has_basic_dates, inference.has_minutes_first, inference.compared_symbols)
                != common_formats;
            (inference.has_basic_dates, inference.has_minutes_first, inference.compared_symbols) =
                common_formats;
            let (own, other) = (flags[side], flags[1 - side]);
            if own & AMBIGUOUS_DATE != 0 {
                let orders = DAY_FIRST | MONTH_FIRST;
                let order = if own & orders != 0 { own } else { other } & orders;
                is_ambiguous[side] = order == 0 || order == orders;
                changed |= std::mem::replace(&mut inference.month_first, order == MONTH_FIRST)
                    != inference.month_first;
            }
            if own & (AMBIGUOUS_POINT | AMBIGUOUS_COMMA) != 0 {
                // A column whose only separators are ambiguous commas follows the other column. Without
                // evidence from their own column, points are decimal separators.
                let separators = DECIMAL_POINT | DECIMAL_COMMA;
                let comma = if own & (separators | AMBIGUOUS_POINT) != 0 { own } else { other } & separators
                    == DECIMAL_COMMA;
                changed |= std::mem::replace(&mut inference.decimal_comma, comma) != comma;
            }
        }
        (changed, is_ambiguous)
    }
}

/// Returns whether the short clocks of two columns with these `flags` are minutes and seconds, as in race results.
fn has_minutes_first(flags: u64) -> bool {
    // A timetable has whole minutes, apart from a changed value.
    let is_timetable = flags & (WHOLE_MINUTES_OVER_HOUR | SECONDS_OVER_HOUR | SHORT_CLOCK_OVER_23)
        == WHOLE_MINUTES_OVER_HOUR;
    flags & (SHORT_CLOCK | SHORT_CLOCK_OVER_23) != 0 && flags & SECONDS_UNDER_HOUR != 0 && !is_timetable
}

/// Returns the bits of the currency symbols that two columns must compare, so that no two different ones are equal.
fn choose_compared_symbols(flags: [u64; 2]) -> u64 {
    let symbols = flags.map(FormatInference::select_symbols);
    let all_symbols = symbols[0] | symbols[1];
    if symbols.contains(&0) || all_symbols.is_power_of_two() {
        return 0;
    }
    // An amount without a symbol has the only symbol of the other column.
    let implies_symbol =
        [0, 1].map(|side| symbols[side].is_power_of_two() && flags[1 - side] & AMOUNT_WITHOUT_SYMBOL != 0);
    match implies_symbol {
        [true, false] => all_symbols & !symbols[0],
        [false, true] => all_symbols & !symbols[1],
        _ => all_symbols,
    }
}
