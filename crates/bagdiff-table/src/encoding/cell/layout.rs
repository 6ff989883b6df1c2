//! The byte layout of encoded cells. The first byte determines the type and how the length is found, so the
//! encoding is prefix-free and concatenated cells need no separator.

use bagdiff_read::PaddedBytes;
use bagdiff_read::time::Timespec;

use crate::encoding::normalize::Decimal;

/// The encoding of the empty string, and of null where the two are not distinguished.
pub(super) const EMPTY_TEXT: u8 = 0;

/// The first byte of a cell. A smaller byte is the length of a short text.
#[repr(u8)]
pub(super) enum Tag {
    LongText = 0xe8,
    Null,
    JsonNull,
    Bytes,
    False,
    True,
    SmallDecimal,
    BigDecimal,
    Float,
    DateTime,
    Instant,
    Time,
    Duration,
    Interval,
    Uuid,
    List,
    Map,
    End,
}

/// A cell of at most 16 bytes: the low `len` bytes of `bits`.
#[derive(Clone, Copy)]
pub(super) struct FixedCell {
    pub bits: u128,
    pub len: usize,
}

impl FixedCell {
    #[inline(always)]
    pub fn from_byte(byte: u8) -> Self {
        Self { bits: byte.into(), len: 1 }
    }

    #[inline(always)]
    pub fn from_bool(value: bool) -> Self {
        Self::from_byte(if value { Tag::True } else { Tag::False } as u8)
    }

    /// `units` must have no trailing zero unless `scale` is 0.
    #[inline(always)]
    pub fn from_decimal(units: i64, scale: u8) -> Self {
        Self {
            bits: Tag::SmallDecimal as u128 | u128::from(scale) << 8 | u128::from(units as u64) << 16,
            len: 10,
        }
    }

    #[inline(always)]
    pub fn from_float(value: f64) -> Self {
        // Adding zero turns −0 into 0.
        Self { bits: Tag::Float as u128 | u128::from((value + 0.0).to_bits()) << 8, len: 9 }
    }

    #[inline(always)]
    pub fn from_time(tag: Tag, time: Timespec) -> Self {
        Self {
            bits: tag as u128 | u128::from(time.nanos) << 8 | u128::from(time.seconds as u64) << 40,
            len: 13,
        }
    }

    #[inline(always)]
    pub fn write(self, out: &mut Vec<u8>) {
        // A copy of constant size is inlined.
        out.extend_from_slice(&self.bits.to_le_bytes());
        out.truncate(out.len() - size_of::<u128>() + self.len);
    }
}

#[inline(always)]
pub(super) fn write_text(text: PaddedBytes<'_>, out: &mut Vec<u8>) {
    if text.len() < Tag::LongText as usize {
        out.push(text.len() as u8);
        text.append_to(out);
    } else {
        write_length_prefixed(Tag::LongText, text.bytes(), out);
    }
}

pub(super) fn write_length_prefixed(tag: Tag, bytes: &[u8], out: &mut Vec<u8>) {
    out.push(tag as u8);
    out.extend_from_slice(&(bytes.len() as u64).to_le_bytes());
    out.extend_from_slice(bytes);
}

#[inline]
pub(super) fn write_decimal(number: &Decimal, out: &mut Vec<u8>) {
    match *number {
        Decimal::Small(units, scale) => FixedCell::from_decimal(units, scale).write(out),
        Decimal::Big { .. } => write_length_prefixed(Tag::BigDecimal, number.to_scientific().as_bytes(), out),
    }
}
