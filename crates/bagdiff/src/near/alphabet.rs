//! Dictionary encoding of symbols, so that the search handles only small integers.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;

use super::segmentation::{Symbol, for_each_symbol, is_single_byte_text};
use super::tasks::{self, WORDS_PER_TASK};
use super::{Unit, Words};
use crate::{Resources, Result};

/// The id of every symbol that is not in the alphabet. One id suffices, because a word that contains it is
/// compared only with words that do not.
const UNKNOWN_SYMBOL: u32 = 128;

/// A word as symbol ids.
#[derive(Clone, Copy, Debug)]
pub(super) struct Word<'a> {
    pub bytes: &'a [u8],
    /// Whether a symbol id takes four bytes instead of one.
    pub is_wide: bool,
}

impl Word<'_> {
    /// Starts to load both ends of the word, which may be in two cache lines.
    #[inline]
    pub fn prefetch(&self) {
        crate::prefetch(self.bytes, 0);
        crate::prefetch(self.bytes, self.bytes.len().saturating_sub(1));
    }

    #[inline]
    pub fn len(self) -> usize {
        if self.is_wide { self.bytes.len() / 4 } else { self.bytes.len() }
    }

    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize)) {
        if self.is_wide {
            for &symbol in self.bytes.as_chunks().0 {
                visit(u32::from_ne_bytes(symbol) as usize);
            }
        } else {
            for &symbol in self.bytes {
                visit(usize::from(symbol));
            }
        }
    }

    /// Sets `sums[n]` to the wrapping sum of `term` over the first `n` symbols.
    #[inline]
    pub fn compute_prefix_sums(self, sums: &mut Vec<u64>, mut term: impl FnMut(usize) -> u64) {
        if sums.len() <= self.len() {
            sums.resize(self.len() + 1, 0);
        }
        let (slots, mut index, mut sum) = (&mut sums[1..=self.len()], 0, 0u64);
        self.for_each(|symbol| {
            sum = sum.wrapping_add(term(symbol));
            slots[index] = sum;
            index += 1;
        });
    }
}

/// The symbol ids of a list. Every ASCII character is included, with its code as its id.
#[derive(Clone, Debug)]
pub(super) struct Alphabet {
    unit: Unit,
    chars: HashMap<char, u32>,
    clusters: HashMap<Box<str>, u32>,
}

impl Alphabet {
    pub fn new(unit: Unit) -> Self {
        Self { unit, chars: HashMap::default(), clusters: HashMap::default() }
    }

    /// The maximum symbol id plus 1.
    pub fn size(&self) -> usize {
        UNKNOWN_SYMBOL as usize + 1 + self.chars.len() + self.clusters.len()
    }

    pub fn is_wide(&self) -> bool {
        self.size() > 256
    }

    /// Assigns an id to each new symbol of `word`.
    pub fn insert_symbols(&mut self, word: &str) {
        if !is_single_byte_text(word.as_bytes()) {
            for_each_symbol(word, self.unit, |symbol| self.insert_symbol(symbol));
        }
    }

    #[inline]
    fn insert_symbol(&mut self, symbol: Symbol<'_>) {
        if self.get_symbol_id(symbol) == UNKNOWN_SYMBOL {
            let next_id = self.size() as u32;
            match symbol {
                Symbol::Char(c) => self.chars.insert(c, next_id),
                Symbol::Cluster(cluster) => self.clusters.insert(cluster.into(), next_id),
            };
        }
    }

    #[inline]
    fn get_symbol_id(&self, symbol: Symbol<'_>) -> u32 {
        match symbol {
            Symbol::Char(c) if c.is_ascii() => c.into(),
            Symbol::Char(c) => self.chars.get(&c).copied().unwrap_or(UNKNOWN_SYMBOL),
            Symbol::Cluster(cluster) => self.clusters.get(cluster).copied().unwrap_or(UNKNOWN_SYMBOL),
        }
    }

    /// Returns `word` as symbol ids, written to `buffer` unless its bytes already are the ids.
    #[inline]
    pub fn encode_word<'a>(&self, word: &'a [u8], buffer: &'a mut Vec<u8>) -> Word<'a> {
        if is_single_byte_text(word) {
            return Word { bytes: word, is_wide: false };
        }
        buffer.clear();
        // On valid UTF-8, `from_utf8` is faster than `from_utf8_lossy`.
        match str::from_utf8(word) {
            Ok(word) => self.append_encoded(word, buffer),
            Err(_) => self.append_encoded(&String::from_utf8_lossy(word), buffer),
        }
        Word { bytes: buffer, is_wide: self.is_wide() }
    }

    fn append_encoded(&self, word: &str, bytes: &mut Vec<u8>) {
        if self.is_wide() {
            for_each_symbol(word, self.unit, |symbol| bytes.extend(self.get_symbol_id(symbol).to_ne_bytes()));
        } else if is_single_byte_text(word.as_bytes()) {
            bytes.extend_from_slice(word.as_bytes());
        } else {
            for_each_symbol(word, self.unit, |symbol| bytes.push(self.get_symbol_id(symbol) as u8));
        }
    }
}

/// A list as symbol ids of one width. An ASCII list is borrowed.
pub(super) struct EncodedWords<'a> {
    pub alphabet: Alphabet,
    bytes: Cow<'a, [u8]>,
    bounds: Cow<'a, [usize]>,
}

impl<'a> EncodedWords<'a> {
    pub fn new(words: &'a Words, unit: Unit, resources: &Resources) -> Result<Self> {
        words.check_size()?;
        let mut alphabet = Alphabet::new(unit);
        let (text, bounds) = words.as_buffers();
        if is_single_byte_text(text.as_bytes()) {
            return Ok(Self { alphabet, bytes: text.as_bytes().into(), bounds: bounds.into() });
        }

        let ranges: Vec<Range<usize>> = tasks::split_range(0..words.len(), WORDS_PER_TASK).collect();
        resources.progress.begin_stage("building the alphabet", ranges.len() as u64);
        let collect_symbols = |task_alphabet: &mut Alphabet, task: usize| {
            ranges[task].clone().for_each(|index| task_alphabet.insert_symbols(&words[index]));
            Ok(())
        };
        for task_alphabet in resources.run_tasks(ranges.len(), || Alphabet::new(unit), collect_symbols)? {
            task_alphabet.chars.keys().for_each(|&c| alphabet.insert_symbol(Symbol::Char(c)));
            task_alphabet
                .clusters
                .keys()
                .for_each(|cluster| alphabet.insert_symbol(Symbol::Cluster(cluster)));
        }

        let (mut bytes, mut bounds) = (Vec::new(), Vec::with_capacity(words.len() + 1));
        bounds.push(0);
        resources.progress.begin_stage("encoding words", ranges.len() as u64);
        resources.map_ordered(
            ranges.len(),
            || (),
            |(), task, emit| {
                let mut symbols = Vec::new();
                let ends = ranges[task].clone().map(|index| {
                    alphabet.append_encoded(&words[index], &mut symbols);
                    symbols.len()
                });
                let ends: Vec<usize> = ends.collect();
                emit((symbols, ends))
            },
            |(symbols, ends)| {
                bounds.extend(ends.iter().map(|end| bytes.len() + end));
                bytes.extend_from_slice(&symbols);
                Ok(())
            },
        )?;
        Ok(Self { alphabet, bytes: bytes.into(), bounds: bounds.into() })
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    #[inline]
    pub fn get_word(&self, index: usize) -> Word<'_> {
        self.get_concatenation(index..index + 1)
    }

    /// Returns the consecutive `words` as one word.
    #[inline]
    pub fn get_concatenation(&self, words: Range<usize>) -> Word<'_> {
        let bytes = &self.bytes[self.bounds[words.start]..self.bounds[words.end]];
        Word { bytes, is_wide: self.alphabet.is_wide() }
    }
}

/// The SplitMix64 mixing function.
#[inline]
pub(super) const fn mix_bits(value: u64) -> u64 {
    let mut x = value.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// The pseudo-random hash of a symbol id. Signatures are sums of these, and only select candidates.
#[inline(always)]
pub(super) fn hash_symbol(symbol: usize) -> u64 {
    static BYTE_HASHES: [u64; 256] = {
        let (mut hashes, mut symbol) = ([0; 256], 0);
        while symbol < 256 {
            hashes[symbol] = mix_bits(symbol as u64);
            symbol += 1;
        }
        hashes
    };
    BYTE_HASHES.get(symbol).copied().unwrap_or_else(|| mix_bits(symbol as u64))
}
