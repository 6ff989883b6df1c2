//! A list of words in one contiguous buffer.

use std::ops::Index;

use crate::{Error, Result};

/// A list of words in one allocation. Results refer to its entries by index, from 0.
///
/// ```
/// use bagdiff::near::Words;
///
/// let mut words = Words::from_iter(["dog", "god"]);
/// words.push("good");
/// assert_eq!((words.len(), &words[2]), (3, "good"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Words {
    text: String,
    /// Word `i` is `text[bounds[i]..bounds[i + 1]]`.
    bounds: Vec<usize>,
}

impl Words {
    /// An empty list.
    pub fn new() -> Self {
        Self { text: String::new(), bounds: vec![0] }
    }

    /// Creates an empty list with capacity for `word_count` words and `byte_count` bytes in total.
    pub fn with_capacity(word_count: usize, byte_count: usize) -> Self {
        let mut bounds = Vec::with_capacity(word_count + 1);
        bounds.push(0);
        Self { text: String::with_capacity(byte_count), bounds }
    }

    /// The inverse of [`as_buffers`](Self::as_buffers). Returns `None` unless `bounds` ascends from 0 to
    /// `text.len()` and each word is valid UTF-8. One validation of the buffer is faster than one per word.
    pub fn from_buffers(text: Vec<u8>, bounds: Vec<usize>) -> Option<Self> {
        let text = String::from_utf8(text).ok()?;
        let spans_text =
            (bounds.first(), bounds.last()) == (Some(&0), Some(&text.len())) && bounds.is_sorted();
        let is_valid =
            spans_text && (text.is_ascii() || bounds.iter().all(|&index| text.is_char_boundary(index)));
        is_valid.then_some(Self { text, bounds })
    }

    /// Adds a word at the end.
    #[inline]
    pub fn push(&mut self, word: &str) {
        self.text.push_str(word);
        self.bounds.push(self.text.len());
    }

    /// Adds all the words of `other` at the end.
    pub fn append(&mut self, other: &Self) {
        let offset = self.text.len();
        self.text.push_str(&other.text);
        self.bounds.extend(other.bounds[1..].iter().map(|end| offset + end));
    }

    /// Returns the number of words.
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// Returns whether there are no words.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The words, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.bounds.windows(2).map(|word| &self.text[word[0]..word[1]])
    }

    /// Returns the concatenated words and their `len() + 1` boundary offsets.
    pub fn as_buffers(&self) -> (&str, &[usize]) {
        (&self.text, &self.bounds)
    }

    /// Fails unless every index and every distance fits in a `u32`.
    pub(super) fn check_size(&self) -> Result<()> {
        const MAX_SIZE: usize = u32::MAX as usize;
        if self.len() >= MAX_SIZE
            || (self.text.len() >= MAX_SIZE && self.iter().any(|word| word.len() >= MAX_SIZE))
        {
            return Err(Error::usage(format!(
                "a list must have fewer than 2^32 words, each under 4 GiB, got {} words of {} bytes in total",
                self.len(),
                self.text.len()
            )));
        }
        Ok(())
    }
}

impl Default for Words {
    fn default() -> Self {
        Self::new()
    }
}

impl Index<usize> for Words {
    type Output = str;

    #[inline]
    fn index(&self, index: usize) -> &str {
        &self.text[self.bounds[index]..self.bounds[index + 1]]
    }
}

impl<S: AsRef<str>> Extend<S> for Words {
    fn extend<I: IntoIterator<Item = S>>(&mut self, words: I) {
        let words = words.into_iter();
        self.bounds.reserve(words.size_hint().0);
        words.for_each(|word| self.push(word.as_ref()));
    }
}

impl<S: AsRef<str>> FromIterator<S> for Words {
    fn from_iter<I: IntoIterator<Item = S>>(words: I) -> Self {
        let mut list = Self::new();
        list.extend(words);
        list
    }
}
