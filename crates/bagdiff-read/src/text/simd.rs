//! Searches 64 bytes at a time, as one bit for each byte, with the widest SIMD instructions available.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

/// Up to 64 bytes of a text.
#[derive(Clone, Copy)]
pub(crate) struct Chunk<S: Simd> {
    bytes: u8x64<S>,
    /// One bit for each byte that is not padding.
    pub valid_mask: u64,
}

impl<S: Simd> Chunk<S> {
    /// Loads the bytes from offset `base`, padded with zeros.
    #[inline(always)]
    pub fn load(simd: S, text: &[u8], base: usize) -> Self {
        match text[base..].first_chunk::<64>() {
            Some(bytes) => Self { bytes: u8x64::from_slice(simd, bytes), valid_mask: u64::MAX },
            None => {
                let (mut padded, len) = ([0; 64], text.len() - base);
                padded[..len].copy_from_slice(&text[base..]);
                Self { bytes: u8x64::from_slice(simd, &padded), valid_mask: (1 << len) - 1 }
            }
        }
    }

    /// Passes each chunk of `text` to `on_chunk`, after its offset. Only the last call has to mask padding.
    #[inline(always)]
    pub fn visit_all(simd: S, text: &[u8], mut on_chunk: impl FnMut(usize, Self)) {
        let (chunks, rest) = text.as_chunks::<64>();
        for (index, bytes) in chunks.iter().enumerate() {
            on_chunk(64 * index, Self { bytes: u8x64::from_slice(simd, bytes), valid_mask: u64::MAX });
        }
        if !rest.is_empty() {
            on_chunk(64 * chunks.len(), Self::load(simd, text, 64 * chunks.len()));
        }
    }

    /// Returns the mask of the bytes that equal `byte`.
    #[inline(always)]
    pub fn find_byte(&self, byte: u8) -> u64 {
        self.bytes.simd_eq(byte).to_bitmask() & self.valid_mask
    }

    /// Returns the mask of the line ends, where a CRLF ends at its CR, and the mask of every CR and LF.
    /// `cr_carry` is 1 if the previous chunk ended with CR, and is updated for the next.
    #[inline(always)]
    pub fn find_line_ends(&self, cr_carry: &mut u64) -> (u64, u64) {
        let (cr, lf) = (self.find_byte(b'\r'), self.find_byte(b'\n'));
        let ends = cr | lf & !(cr << 1 | std::mem::replace(cr_carry, cr >> 63));
        (ends, cr | lf)
    }
}

/// Returns a mask whose bit `i` is the XOR of bits `0..=i` of `mask`.
#[inline(always)]
pub(crate) fn prefix_xor(mask: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(mask, |parity, shift| parity ^ parity << shift)
}

/// An item for each set bit of a sequence of masks.
#[derive(Default)]
pub(crate) struct MaskSlots<T> {
    slots: Vec<T>,
    len: usize,
}

/// Ascending byte offsets into a text.
pub(crate) type Offsets = MaskSlots<u32>;

impl<T: Clone + Default> MaskSlots<T> {
    /// Appends an item for each set bit of `mask`, which is the lowest in the argument of `make_item`. It makes
    /// `STEP` items at a time, even past the last bit, because a branch on the number of bits is unpredictable.
    #[inline(always)]
    pub fn push_with<const STEP: usize>(&mut self, mut mask: u64, make_item: impl Fn(u64) -> T) {
        let mut start = self.len;
        self.len += mask.count_ones() as usize;
        loop {
            let Some(step) = self.slots.get_mut(start..start + STEP) else {
                self.slots = grow_slots(std::mem::take(&mut self.slots));
                continue;
            };
            for slot in step {
                *slot = make_item(mask);
                mask &= mask.wrapping_sub(1);
            }
            if mask == 0 {
                break;
            }
            start += STEP;
        }
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }
}

/// Takes `slots` by value, so that their owner can stay in registers.
#[cold]
fn grow_slots<T: Clone + Default>(mut slots: Vec<T>) -> Vec<T> {
    slots.resize(2 * slots.len() + 128, T::default());
    slots
}

impl Offsets {
    /// Appends `base + i` for each set bit `i` of `mask`.
    #[inline(always)]
    pub fn push_mask<const STEP: usize>(&mut self, base: usize, mask: u64) {
        self.push_with::<STEP>(
            mask,
            #[inline(always)]
            |rest| base as u32 + rest.trailing_zeros(),
        );
    }

    pub fn push(&mut self, offset: usize) {
        self.push_mask::<1>(offset, 1);
    }
}

impl<T> std::ops::Deref for MaskSlots<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.slots[..self.len]
    }
}

/// Returns the offset after the first `line_count` LFs of `text`, or its length if it has fewer.
#[inline(always)]
pub(crate) fn skip_lines<S: Simd>(simd: S, text: &[u8], mut line_count: u32) -> usize {
    if line_count == 0 {
        return 0;
    }
    for base in (0..text.len()).step_by(64) {
        let mask = Chunk::load(simd, text, base).find_byte(b'\n');
        if mask.count_ones() >= line_count {
            return base
                + (1..line_count).fold(mask, |rest, _| rest & (rest - 1)).trailing_zeros() as usize
                + 1;
        }
        line_count -= mask.count_ones();
    }
    text.len()
}

/// Returns the offset after the line terminator that starts at `end`.
#[inline(always)]
pub(crate) fn skip_line_terminator(text: &[u8], end: usize) -> usize {
    end + 1 + usize::from(text.get(end..end + 2) == Some(b"\r\n"))
}

/// Sets `ends` to the offset of each `raw_terminator` or, without one, of each CR, LF or CRLF. A last line
/// with no terminator ends at `text.len()`.
pub(crate) fn find_line_ends(text: &[u8], raw_terminator: Option<u8>, ends: &mut Offsets) {
    ends.clear();
    dispatch!(Level::new(), simd => {
        let mut cr_carry = 0;
        Chunk::visit_all(simd, text, #[inline(always)] |base, chunk| {
            let mask = match raw_terminator {
                Some(terminator) => chunk.find_byte(terminator),
                None => chunk.find_line_ends(&mut cr_carry).0,
            };
            ends.push_mask::<8>(base, mask);
        });
    });
    let is_terminator = |byte| raw_terminator.map_or(matches!(byte, b'\n' | b'\r'), |raw| byte == raw);
    if text.last().is_some_and(|&last| !is_terminator(last)) {
        ends.push(text.len());
    }
}

/// The result of [`scan_text_stats`].
#[derive(Clone, Copy)]
pub(crate) struct TextStats {
    pub line_end_count: u64,
    /// Some line ends with a CR that no LF follows.
    pub has_lone_cr: bool,
    /// Every byte is ASCII, and none is NUL.
    pub is_ascii: bool,
}

pub(crate) fn scan_text_stats(text: &[u8]) -> TextStats {
    dispatch!(Level::new(), simd => {
        // Most texts have no CR, and then need only one mask for each chunk.
        let (chunks, mut rest) = if text.ends_with(b"\r\n") { (&[][..], text) } else { text.as_chunks::<64>() };
        let (mut lf_count, mut max_predecessors, mut min_cr_differences) = (0, u8x64::splat(simd, 0), u8x64::splat(simd, 1));
        for bytes in chunks {
            let bytes = u8x64::from_slice(simd, bytes);
            lf_count += u64::from(bytes.simd_eq(b'\n').to_bitmask().count_ones());
            max_predecessors = max_predecessors.max(bytes - 1);
            min_cr_differences = min_cr_differences.min(bytes ^ b'\r');
        }
        if min_cr_differences.simd_eq(0).any_true() {
            (lf_count, rest) = (0, text);
        }
        let (mut line_end_count, mut cr_carry) = (lf_count, 0);
        let mut non_ascii_mask = max_predecessors.simd_ge(0x7f).to_bitmask();
        Chunk::visit_all(simd, rest, #[inline(always)] |_, chunk| {
            line_end_count += u64::from(chunk.find_line_ends(&mut cr_carry).0.count_ones());
            lf_count += u64::from(chunk.find_byte(b'\n').count_ones());
            non_ascii_mask |= (chunk.bytes - 1).simd_ge(0x7f).to_bitmask() & chunk.valid_mask;
        });
        TextStats { line_end_count, has_lone_cr: lf_count < line_end_count, is_ascii: non_ascii_mask == 0 }
    })
}
