//! Detects values that Spark 2 and Hive wrote in the hybrid Julian and Gregorian calendar.
//!
//! Parquet specifies the proleptic Gregorian calendar. The two agree on dates from 1582-10-15, and on
//! timestamps from 1900, before which the offset also depends on the time zone rules of the writer's JVM.

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, TimestampMicrosecondType, TimestampMillisecondType};
use arrow_array::{Array, make_array};
use arrow_schema::{DataType, TimeUnit};
use parquet::file::metadata::KeyValue;

use crate::time::SECONDS_PER_DAY;

/// 1582-10-15 and 1900-01-01, in days since 1970-01-01.
const FIRST_GREGORIAN_DAY: i32 = -141_427;
const FIRST_DAY_OF_1900: i64 = -25_567;
const UNIX_EPOCH_JULIAN_DAY: i64 = 2_440_588;

/// The types that a file stores in the hybrid calendar.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct HybridCalendar {
    has_dates_and_timestamps: bool,
    has_int96: bool,
}

pub(super) fn is_from_spark(key_values: &[KeyValue]) -> bool {
    key_values.iter().any(|pair| pair.key.starts_with("org.apache.spark."))
}

impl HybridCalendar {
    pub fn detect(key_values: &[KeyValue]) -> Self {
        let get = |key: &str| {
            key_values.iter().find(|pair| pair.key == key).map(|pair| pair.value.as_deref().unwrap_or(""))
        };
        // Spark has recorded its version since 2.4.1, but other writers copy its remaining keys.
        let parse_version = |text: &str| -> Option<(u32, u32)> {
            let mut numbers = text.split('.').map(|number| number.parse().ok());
            Some((numbers.next()??, numbers.next()??))
        };
        let spark_version = get("org.apache.spark.version").and_then(parse_version);
        let is_spark_before = |version| match spark_version {
            Some(spark_version) => spark_version < version,
            None => is_from_spark(key_values) && get("ARROW:schema").is_none(),
        };
        let is_hive = get("writer.date.proleptic") == Some("false");
        Self {
            has_dates_and_timestamps: is_hive
                || is_spark_before((3, 0))
                || get("org.apache.spark.legacyDateTime").is_some(),
            has_int96: is_hive || is_spark_before((3, 1)) || get("org.apache.spark.legacyINT96").is_some(),
        }
    }

    /// Returns whether `array` has a value, at any depth, that denotes another date in the proleptic calendar.
    pub fn has_shifted_value(self, array: &dyn Array) -> bool {
        let min_seconds = FIRST_DAY_OF_1900 * SECONDS_PER_DAY;
        match array.data_type() {
            _ if self == Self::default() => false,
            DataType::Date32 if self.has_dates_and_timestamps => {
                array.as_primitive::<Date32Type>().iter().flatten().any(|day| day < FIRST_GREGORIAN_DAY)
            }
            DataType::Timestamp(TimeUnit::Millisecond, Some(_)) if self.has_dates_and_timestamps => {
                let values = array.as_primitive::<TimestampMillisecondType>();
                values.iter().flatten().any(|millis| millis < min_seconds * 1_000)
            }
            DataType::Timestamp(TimeUnit::Microsecond, Some(_)) if self.has_dates_and_timestamps => {
                let values = array.as_primitive::<TimestampMicrosecondType>();
                values.iter().flatten().any(|micros| micros < min_seconds * 1_000_000)
            }
            // These writers have no other type that decodes to 12 bytes.
            DataType::FixedSizeBinary(12) if self.has_int96 => {
                let julian_days =
                    array.as_fixed_size_binary().iter().flatten().filter_map(<[u8]>::last_chunk);
                julian_days
                    .map(|bytes| i64::from(i32::from_le_bytes(*bytes)) - UNIX_EPOCH_JULIAN_DAY)
                    .any(|day| day < FIRST_DAY_OF_1900)
            }
            data_type if data_type.is_nested() => array
                .to_data()
                .child_data()
                .iter()
                .any(|child| self.has_shifted_value(&make_array(child.clone()))),
            _ => false,
        }
    }
}
