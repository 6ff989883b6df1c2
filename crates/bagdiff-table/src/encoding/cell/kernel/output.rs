//! The buffer that kernels write to.

use bagdiff::unicode;
use bagdiff_read::PaddedBytes;

use crate::encoding::cell::MAX_OVERWRITE_BYTES;
use crate::encoding::cell::layout::{FixedCell, Tag};

/// Bytes are copied in windows of this size, because a branch on their length would be mispredicted.
const WINDOW_BYTES: usize = 32;
/// The padding after which any bytes can be copied in two windows.
pub(super) const PADDING_BYTES: usize = 2 * WINDOW_BYTES;
const _: () = assert!(PADDING_BYTES <= MAX_OVERWRITE_BYTES);
/// The bytes that a buffer must have after its last cell.
pub(super) const SLACK_BYTES: usize = PADDING_BYTES + 2;
/// Text is checked for NFC when this much of it is pending.
const PENDING_TEXT_BYTES: usize = 8 << 10;

/// The state that kernels share.
pub(crate) struct KernelScratch {
    /// The concatenation of the texts that have not been checked. If it is in NFC, so is each of them.
    pending_text: Box<[u8; PENDING_TEXT_BYTES + PADDING_BYTES]>,
    pending_len: usize,
    is_rejected: bool,
}

impl Default for KernelScratch {
    fn default() -> Self {
        Self { pending_text: Box::new([0; _]), pending_len: 0, is_rejected: false }
    }
}

impl KernelScratch {
    fn check_pending_text(&mut self) {
        self.is_rejected |= !unicode::is_nfc(&self.pending_text[..std::mem::take(&mut self.pending_len)]);
    }

    /// Returns whether all cells since the last call were encoded correctly.
    pub fn take_success(&mut self) -> bool {
        if self.pending_len > 0 {
            self.check_pending_text();
        }
        !std::mem::take(&mut self.is_rejected)
    }
}

/// A write may overwrite [`MAX_OVERWRITE_BYTES`] after its end. Within [`SLACK_BYTES`] of the end of the
/// buffer, it may write nothing.
/// It returns its end in either case, so the caller can retry with a buffer that is large enough.
pub(crate) struct CellOutput<'a> {
    bytes: &'a mut [u8],
    /// Every offset below this is followed by more than `PADDING_BYTES` of `bytes`.
    window_limit: usize,
    scratch: &'a mut KernelScratch,
}

impl<'a> CellOutput<'a> {
    pub fn new(bytes: &'a mut [u8], scratch: &'a mut KernelScratch) -> Self {
        Self { window_limit: bytes.len().saturating_sub(PADDING_BYTES), bytes, scratch }
    }

    #[inline(always)]
    pub(super) fn reborrow(&mut self) -> CellOutput<'_> {
        CellOutput { bytes: self.bytes, window_limit: self.window_limit, scratch: self.scratch }
    }

    /// Records that a value has no fast path.
    #[inline(always)]
    pub(super) fn reject(&mut self) {
        self.scratch.is_rejected = true;
    }

    #[inline(always)]
    #[allow(unsafe_code, reason = "the two checks of a slice are a quarter of the instructions for a cell")]
    fn write_array<const N: usize>(&mut self, start: usize, array: &[u8; N]) {
        const { assert!(N <= PADDING_BYTES) };
        if start < self.window_limit {
            // SAFETY: `start + N` is below `window_limit + PADDING_BYTES`, which is the length of `bytes`.
            unsafe { self.bytes.get_unchecked_mut(start..start + N) }.copy_from_slice(array);
        }
    }

    /// Writes the first `len` bytes of `window`.
    #[inline(always)]
    pub(super) fn write_window(&mut self, start: usize, window: &[u8; 16], len: usize) -> usize {
        self.write_array(start, window);
        start + len
    }

    #[inline(always)]
    pub(super) fn write_byte(&mut self, start: usize, byte: u8) -> usize {
        self.write_array(start, &[byte]);
        start + 1
    }

    #[inline(always)]
    pub(super) fn write_fixed(&mut self, start: usize, cell: FixedCell) -> usize {
        self.write_window(start, &cell.bits.to_le_bytes(), cell.len)
    }

    /// Copies `bytes`. With `is_wide`, two windows are expected to be needed.
    #[inline(always)]
    pub(super) fn write_bytes(&mut self, start: usize, bytes: PaddedBytes<'_>, is_wide: bool) -> usize {
        match find_window(bytes, is_wide) {
            Window::Single(window) => self.write_array(start, window),
            Window::Double(window) => self.write_array(start, window),
            Window::None => copy_if_it_fits(self.bytes, start, bytes.bytes()),
        }
        start + bytes.len()
    }

    /// Writes the cell of `text`, on the assumption that it is in NFC.
    #[inline(always)]
    pub(super) fn write_text(&mut self, start: usize, text: PaddedBytes<'_>, is_wide: bool) -> usize {
        let pending_len = self.scratch.pending_len;
        match find_window(text, is_wide) {
            Window::Single(window) if pending_len <= PENDING_TEXT_BYTES => {
                self.write_array(start + 1, window);
                self.scratch.pending_text[pending_len..][..window.len()].copy_from_slice(window);
            }
            Window::Double(window) if pending_len <= PENDING_TEXT_BYTES => {
                self.write_array(start + 1, window);
                self.scratch.pending_text[pending_len..][..window.len()].copy_from_slice(window);
            }
            _ => return self.reborrow().write_text_exactly(start, text.bytes()),
        }
        self.scratch.pending_len = pending_len + text.len();
        self.write_byte(start, text.len() as u8) + text.len()
    }

    #[inline(never)]
    fn write_text_exactly(mut self, mut start: usize, text: &[u8]) -> usize {
        if text.len() < Tag::LongText as usize {
            start = self.write_byte(start, text.len() as u8);
        } else {
            start = self.write_byte(start, Tag::LongText as u8);
            start = self.write_fixed(start, FixedCell { bits: text.len() as u128, len: size_of::<u64>() });
        }
        copy_if_it_fits(self.bytes, start, text);
        let scratch = self.scratch;
        if scratch.pending_len + text.len() > PENDING_TEXT_BYTES {
            scratch.check_pending_text();
        }
        if text.len() > PENDING_TEXT_BYTES {
            scratch.is_rejected |= !unicode::is_nfc(text);
        } else {
            scratch.pending_text[scratch.pending_len..][..text.len()].copy_from_slice(text);
            scratch.pending_len += text.len();
        }
        start + text.len()
    }
}

enum Window<'a> {
    Single(&'a [u8; WINDOW_BYTES]),
    Double(&'a [u8; PADDING_BYTES]),
    None,
}

#[inline(always)]
fn find_window(bytes: PaddedBytes<'_>, is_wide: bool) -> Window<'_> {
    match (bytes.window(), bytes.window()) {
        (Some(window), _) if !is_wide && bytes.len() <= WINDOW_BYTES => Window::Single(window),
        (_, Some(window)) if bytes.len() <= PADDING_BYTES => Window::Double(window),
        _ => Window::None,
    }
}

/// Returns whether enough of a sample of `lengths` exceed one window to make a branch on that unpredictable.
pub(super) fn has_wide_values(lengths: impl Iterator<Item = usize>) -> bool {
    lengths.take(32).filter(|&len| len > WINDOW_BYTES).count() > 2
}

#[inline(never)]
fn copy_if_it_fits(buffer: &mut [u8], start: usize, bytes: &[u8]) {
    if let Some(target) = buffer.get_mut(start..start + bytes.len()) {
        target.copy_from_slice(bytes);
    }
}
