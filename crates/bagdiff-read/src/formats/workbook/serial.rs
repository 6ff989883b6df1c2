//! Converts serial numbers, which count days in a float, to dates, times and durations.

use calamine::{ExcelDateTime, ExcelDateTimeType};

use crate::Value;
use crate::time::{SECONDS_PER_DAY, Timespec};

const MICROS_PER_DAY: i64 = SECONDS_PER_DAY * 1_000_000;
/// The serial number of 10000-01-01.
const END_SERIAL: f64 = 2_958_466.0;
/// The serial numbers of 1970-01-01 in the two date systems.
const UNIX_EPOCH_1900: i64 = 25_569;
const UNIX_EPOCH_1904: i64 = 24_107;
/// The error of the difference of two serial numbers before the year 2079, in microseconds.
const MIN_TOLERANCE_MICROS: f64 = 0.7;

/// Converts a cell that has a date, time or duration format. A number that is no date remains a number.
pub(super) fn convert_serial(serial: &ExcelDateTime) -> Value<'static> {
    let days = serial.as_f64();
    if !(0.0..END_SERIAL).contains(&days.abs()) {
        return Value::Float64(days);
    }
    let micros = round_to_micros(days);
    let to_timespec = Timespec::from_units::<1_000_000>;
    // calamine does not distinguish date formats from time formats, so the magnitude decides.
    if serial.is_duration() || (-MICROS_PER_DAY + 1..0).contains(&micros) {
        return Value::Duration(to_timespec(micros));
    } else if (0..MICROS_PER_DAY).contains(&micros) {
        return Value::Time(to_timespec(micros));
    }
    let is_1904 = *serial == ExcelDateTime::new(days, ExcelDateTimeType::DateTime, true);
    let unix_epoch = match micros.div_euclid(MICROS_PER_DAY) {
        _ if is_1904 => UNIX_EPOCH_1904,
        // Excel counts a 1900-02-29, which did not exist. Negative numbers are LibreOffice's, which does not.
        1..60 => UNIX_EPOCH_1900 - 1,
        60 => return Value::Float64(days),
        _ => UNIX_EPOCH_1900,
    };
    let timestamp = to_timespec(micros - unix_epoch * MICROS_PER_DAY);
    if micros % MICROS_PER_DAY == 0 { Value::Date(timestamp) } else { Value::DateTime(timestamp) }
}

/// Returns `days` in microseconds, or in whole milliseconds if it is within its rounding error of those.
///
/// That error is the spacing of floats, plus half a unit in the last digit that was written. LibreOffice
/// writes 15 significant digits (9 microseconds for a present-day date), openpyxl 16 and Excel 17.
fn round_to_micros(days: f64) -> i64 {
    let whole_micros = days.trunc() as i64 * MICROS_PER_DAY;
    let micros = days.fract() * MICROS_PER_DAY as f64;
    let nearest_milli = (micros / 1000.0).round() * 1000.0;
    let error = (micros - nearest_milli).abs();
    let is_whole_milli = error <= MIN_TOLERANCE_MICROS || {
        let magnitude = days.abs();
        let digit_count = format!("{magnitude:e}")
            .bytes()
            .take_while(|&byte| byte != b'e')
            .filter(u8::is_ascii_digit)
            .count();
        let last_digit = 10f64.powi(magnitude.log10().floor() as i32 + 1 - digit_count.max(15) as i32);
        error <= (last_digit / 2.0 + (magnitude.next_up() - magnitude)) * MICROS_PER_DAY as f64
    };
    whole_micros + if is_whole_milli { nearest_milli } else { micros.round() } as i64
}
