//! A sufficient test for NFC, for scripts with combining marks, such as Devanagari, Thai and Arabic.
//!
//! Most text stays within one page of 128 code points. SIMD table lookups find the few characters of that page
//! that NFC can reorder, compose or replace, and only those are checked against their predecessors.

use std::sync::OnceLock;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x64};
use icu_normalizer::properties::{CanonicalCombiningClassMapBorrowed, CanonicalCompositionBorrowed};
use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};

const PAGE_LEN: usize = 128;
/// The maximum number of marks between a character and its starter, which keeps the check linear.
const MAX_PRECEDING_MARKS: usize = 4;

/// The pages of the Basic Multilingual Plane, each computed on first use.
static PAGES: [OnceLock<Box<Page>>; 0x1_0000 / PAGE_LEN] = [const { OnceLock::new() }; _];

#[derive(Clone, Copy, Default)]
struct CharProperties {
    combining_class: u8,
    has_decomposition: bool,
    is_nfc: bool,
    /// Bit `index` is set if this character composes with the one at `index` of its page before it.
    composing_predecessors: u128,
}

struct Page {
    properties: [CharProperties; PAGE_LEN],
    /// Bit `index / 16` of byte `index % 16` is set if the character at `index` needs [`check_char`].
    check_bits: [u8; 16],
}

/// Returns whether `character` has combining class 0 and is the second half of some primary composite.
fn is_composing_starter(character: char) -> bool {
    matches!(character, '\u{1161}'..='\u{1175}' | '\u{11a8}'..='\u{11c2}')
        || "\u{9be}\u{9d7}\u{b3e}\u{b56}\u{b57}\u{bbe}\u{bd7}\u{cc2}\u{cd5}\u{cd6}\u{d3e}\u{d57}\u{dcf}\u{ddf}\u{102e}\u{1b35}"
            .contains(character)
}

fn can_compose(first: char, second: char) -> bool {
    CanonicalCompositionBorrowed::new().compose(first, second).is_some()
}

impl Page {
    #[inline(always)]
    fn for_char(character: char) -> Option<&'static Self> {
        let page_index = character as usize / PAGE_LEN;
        Some(PAGES.get(page_index)?.get_or_init(|| Self::compute(page_index)))
    }

    #[cold]
    fn compute(page_index: usize) -> Box<Self> {
        let mut page = Self { properties: [CharProperties::default(); _], check_bits: [0; _] };
        let get_char = |index| char::from_u32((page_index * PAGE_LEN + index) as u32).unwrap_or_default();
        for (index, properties) in page.properties.iter_mut().enumerate() {
            let character = get_char(index);
            let text = &*character.encode_utf8(&mut [0; 4]).to_owned();
            *properties = CharProperties {
                combining_class: CanonicalCombiningClassMapBorrowed::new().get_u8(character),
                has_decomposition: !DecomposingNormalizerBorrowed::new_nfd().is_normalized(text),
                is_nfc: ComposingNormalizerBorrowed::new_nfc().is_normalized(text),
                composing_predecessors: 0,
            };
            let needs_check =
                properties.combining_class != 0 || !properties.is_nfc || is_composing_starter(character);
            page.check_bits[index % 16] |= u8::from(needs_check) << (index / 16);
            for previous in
                (0..PAGE_LEN).filter(|&previous| needs_check && can_compose(get_char(previous), character))
            {
                properties.composing_predecessors |= 1 << previous;
            }
        }
        page.into()
    }
}

#[inline(always)]
fn get_properties(character: char) -> Option<&'static CharProperties> {
    Some(&Page::for_char(character)?.properties[character as usize % PAGE_LEN])
}

/// Decodes the last character of `text`, and returns it with the bytes before it. Fails on one of four bytes.
#[inline(always)]
fn split_last_char(text: &[u8]) -> Option<(&[u8], char)> {
    let get_bits = |byte: u8, mask: u8| u32::from(byte & mask);
    let (rest, code) = match *text {
        [ref rest @ .., lead @ 0xe0..0xf0, middle, last @ 0x80..0xc0] => {
            (rest, get_bits(lead, 0xf) << 12 | get_bits(middle, 0x3f) << 6 | get_bits(last, 0x3f))
        }
        [ref rest @ .., byte @ ..0x80] => (rest, byte.into()),
        [ref rest @ .., lead @ 0xc0..0xe0, last] => (rest, get_bits(lead, 0x1f) << 6 | get_bits(last, 0x3f)),
        _ => return None,
    };
    Some((rest, char::from_u32(code)?))
}

/// Returns `Some` if NFC certainly leaves `character` unchanged and in place after `prefix`, which is in NFC.
#[inline(always)]
fn check_char(mut prefix: &[u8], character: char) -> Option<()> {
    let &CharProperties { combining_class: class, composing_predecessors, .. } =
        get_properties(character).filter(|properties| properties.is_nfc)?;
    for _ in 0..=MAX_PRECEDING_MARKS {
        if prefix.is_empty() {
            return Some(());
        }
        let previous;
        (prefix, previous) = split_last_char(prefix)?;
        let properties = get_properties(previous)?;
        if properties.combining_class == 0 {
            let may_compose = properties.has_decomposition
                || if previous as usize / PAGE_LEN == character as usize / PAGE_LEN {
                    composing_predecessors >> (previous as usize % PAGE_LEN) & 1 == 1
                } else {
                    can_compose(previous, character)
                };
            return (!may_compose).then_some(());
        } else if class == 0 {
            // The mark blocks composition with the starter before it.
            return Some(());
        } else if properties.combining_class > class {
            return None;
        }
    }
    None
}

/// Returns true only if `text` is in NFC, or is not UTF-8. Rare sequences in NFC also return false.
pub(super) fn is_certainly_nfc(text: &[u8]) -> bool {
    dispatch!(Level::new(), simd => check_text(simd, text)).is_some()
}

#[inline(always)]
fn check_text<S: Simd>(simd: S, text: &[u8]) -> Option<()> {
    let single_bits =
        u8x64::block_splat(u8x16::from_slice(simd, &[1, 2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0]));
    let (mut base, mut page_index, mut check_bits) = (0, 0, u8x64::splat(simd, 0));
    'chunks: while base < text.len() {
        let mut padded;
        let window = match text[base..].first_chunk::<66>() {
            Some(window) => window,
            None => {
                padded = [0; 66];
                padded[..text.len() - base].copy_from_slice(&text[base..]);
                &padded
            }
        };
        let (first, second) =
            (u8x64::from_slice(simd, &window[..64]), u8x64::from_slice(simd, &window[1..65]));
        // Latin, basic Cyrillic, Han, Hangul syllables and emoji never change.
        let is_inert = first.simd_lt(0xcc)
            | (first & 0xfe).simd_eq(0xd0)
            | (first - 0xe4).simd_le(0xed - 0xe4) & !(first.simd_eq(0xea) & second.simd_lt(0xb0))
            | first.simd_eq(0xf0) & second.simd_eq(0x9f);
        let (is_in_page, middle, last) = if page_index < 0x800 / PAGE_LEN {
            ((first & 0xfe).simd_eq(0xc0 | (page_index << 1) as u8), first, second)
        } else {
            let is_in_page = first.simd_eq(0xe0 | (page_index >> 5) as u8)
                & (second & 0xfe).simd_eq(0x80 | (page_index << 1 & 0x3f) as u8);
            (is_in_page, second, u8x64::from_slice(simd, &window[2..]))
        };
        let bit = single_bits.swizzle_dyn_within_blocks((middle & 1) << 2 | (last >> 4) & 3);
        let is_stable = is_in_page & (check_bits.swizzle_dyn_within_blocks(last & 15) & bit).simd_eq(0);
        let mut unchecked = !(is_inert | is_stable).to_bitmask();
        while unchecked != 0 {
            let start = base + unchecked.trailing_zeros() as usize;
            let end = start + text[start].leading_ones() as usize;
            let (prefix, character) = split_last_char(text.get(..end)?)?;
            if character as usize / PAGE_LEN != page_index {
                // An overlong encoding would never be in its own page.
                (character.len_utf8() == end - start).then_some(())?;
                (base, page_index) = (start, character as usize / PAGE_LEN);
                check_bits =
                    u8x64::block_splat(u8x16::from_slice(simd, &Page::for_char(character)?.check_bits));
                continue 'chunks;
            }
            check_char(prefix, character)?;
            unchecked &= unchecked - 1;
        }
        base += 64;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use icu_normalizer::properties::{CanonicalDecompositionBorrowed, Decomposed};

    use super::*;

    #[test]
    fn every_decomposed_primary_composite_is_rejected() {
        for composite in '\0'..='\u{ffff}' {
            if let Decomposed::Expansion(first, second) =
                CanonicalDecompositionBorrowed::new().decompose(composite)
                && CanonicalCompositionBorrowed::new().compose(first, second).is_some()
            {
                assert!(!is_certainly_nfc(format!("{first}{second}").as_bytes()), "{composite:?}");
            }
        }
    }

    #[test]
    fn ordinary_text_with_marks_is_accepted() {
        for text in ["ज\u{93c}\u{94d}यादा हिन्दी। ", "বাংলা ভাষায\u{9bc}া ", "தமிழ்நாடு ", "น้ำ ", "عَرَبِي ", "かな😀 "]
        {
            assert!(is_certainly_nfc(text.repeat(9).as_bytes()), "{text}");
        }
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            cases: 4000,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..Default::default()
        })]

        #[test]
        fn accepted_text_is_in_nfc_at_any_offset(
            text in "[कि ]{0,30}([\u{900}-\u{fff}]{0,3}|[नजऩक़\u{93c}\u{94d}\u{951}\u{952}]{0,6}|[েকো\u{9be}\u{9bc}\u{9d7}]{0,4}|[eéαاآ\u{301}\u{323}\u{653}\u{655}\u{64e}か\u{3099}😀\u{11099}\u{110ba}\u{1d165}]{0,4})[क ]{0,30}",
            bytes in proptest::collection::vec(0x7f..=0xffu8, 0..8),
        ) {
            let is_nfc = ComposingNormalizerBorrowed::new_nfc().is_normalized(&text);
            assert!(is_nfc || !is_certainly_nfc(text.as_bytes()));
            assert_eq!(crate::unicode::is_nfc(text.as_bytes()), is_nfc);
            // Text from Arrow is not validated, and must not cause a panic or an endless loop.
            is_certainly_nfc(&[text.as_bytes(), &bytes].concat());
        }
    }
}
