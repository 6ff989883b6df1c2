//! The equivalence classes of a list, grouped by word length.

use std::ops::Range;

use super::alphabet::{Alphabet, EncodedWords, Word};
use super::classes::{ClassMembers, find_representatives};
use super::histogram::SymbolHistogram;
use super::sketch::Sketcher;
use super::tasks::{self, WORDS_PER_TASK};
use super::{Options, Words};
use crate::{Resources, Result};

const SKETCH_SAMPLE_SIZE: usize = 2048;

/// The classes of one length. Their ids are in the order of their *last* members, so the classes with a
/// member after any given index are a suffix of the group.
#[derive(Clone, Debug)]
pub(super) struct LengthGroup {
    pub length: usize,
    pub classes: Range<usize>,
    /// The offset of the group's first word in `Dictionary::symbols`, and the byte length of each word.
    offset: usize,
    stride: usize,
}

/// One word of each class, with its sketch and its members.
#[derive(Debug)]
pub(super) struct Dictionary {
    pub alphabet: Alphabet,
    pub sketcher: Sketcher,
    /// In ascending order of length.
    pub groups: Vec<LengthGroup>,
    pub sketches: Vec<u64>,
    pub members: ClassMembers,
    symbols: Vec<u8>,
    is_wide: bool,
}

impl Dictionary {
    pub fn new(words: &Words, options: Options, resources: &Resources) -> Result<Self> {
        let words = EncodedWords::new(words, options.unit, resources)?;
        let (groups, members) =
            assign_class_ids(&words, find_representatives(&words, options.metric, resources)?);
        let is_wide = words.alphabet.is_wide();
        let make_histogram = || SymbolHistogram::new(words.alphabet.size());
        let get_class_word = |class| words.get_word(members.get_members(class)[0] as usize);
        let sample = tasks::sample_range(0..members.class_count(), SKETCH_SAMPLE_SIZE);
        let sketcher = Sketcher::new(sample.map(get_class_word), &mut make_histogram());

        let mut symbols = vec![0; groups.iter().map(|group| group.classes.len() * group.stride).sum()];
        let mut sketches = vec![0; members.class_count()];
        let (mut remaining_symbols, mut remaining_sketches) = (&mut symbols[..], &mut sketches[..]);
        // A small list is one task, regardless of its word lengths, so that it starts no thread.
        let ranges = tasks::split_range(0..members.class_count(), WORDS_PER_TASK).map(|classes| {
            let bytes = get_offset(&groups, classes.end) - get_offset(&groups, classes.start);
            let (symbols, sketches) =
                (remaining_symbols.split_off_mut(..bytes), remaining_sketches.split_off_mut(..classes.len()));
            let (symbols, sketches) = symbols.zip(sketches).expect("the buffers hold every class");
            (classes, symbols, sketches)
        });
        tasks::map(
            resources,
            "sketching",
            ranges,
            make_histogram,
            |histogram, (classes, symbols, sketches)| {
                // Copying in a separate loop overlaps the cache misses of these random loads.
                let mut remaining = &mut symbols[..];
                for word in classes.clone().map(get_class_word) {
                    let target;
                    (target, remaining) = remaining.split_at_mut(word.bytes.len());
                    target.copy_from_slice(word.bytes);
                }
                let mut remaining = &symbols[..];
                for ((_, group), sketch) in iter_class_groups(&groups, classes).zip(sketches) {
                    let bytes;
                    (bytes, remaining) = remaining.split_at(groups[group].stride);
                    *sketch = sketcher.compute_sketch(Word { bytes, is_wide }, histogram);
                }
                Ok(())
            },
        )?;
        Ok(Self { alphabet: words.alphabet, sketcher, groups, sketches, members, symbols, is_wide })
    }

    /// Returns the word of `class`, which belongs to `group`.
    #[inline]
    pub fn get_word(&self, group: &LengthGroup, class: usize) -> Word<'_> {
        let start = group.offset + (class - group.classes.start) * group.stride;
        Word { bytes: &self.symbols[start..start + group.stride], is_wide: self.is_wide }
    }

    /// Iterates over `classes`, each with its group index and its word.
    pub fn iter_words(&self, classes: Range<usize>) -> impl Iterator<Item = (usize, usize, Word<'_>)> {
        iter_class_groups(&self.groups, classes)
            .map(|(class, group)| (class, group, self.get_word(&self.groups[group], class)))
    }

    /// Returns the indices of the groups whose length is within `max_distance` of `length`.
    #[inline]
    pub fn find_groups_in_range(&self, length: usize, max_distance: usize) -> Range<usize> {
        self.groups.partition_point(|group| group.length < length.saturating_sub(max_distance))
            ..self.groups.partition_point(|group| group.length <= length.saturating_add(max_distance))
    }
}

/// Iterates over `classes`, each with its group index.
fn iter_class_groups(groups: &[LengthGroup], classes: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    let mut group = groups.partition_point(|group| group.classes.end <= classes.start);
    // No group is empty.
    classes.map(move |class| {
        group += usize::from(class == groups[group].classes.end);
        (class, group)
    })
}

/// Returns the offset of the word of `class` in `Dictionary::symbols`; for the class count, the end offset.
fn get_offset(groups: &[LengthGroup], class: usize) -> usize {
    let group = &groups[groups.partition_point(|group| group.classes.end < class)];
    group.offset + (class - group.classes.start) * group.stride
}

/// Assigns class ids in order of length, and then of last member.
fn assign_class_ids(
    words: &EncodedWords<'_>,
    mut representatives: Vec<u32>,
) -> (Vec<LengthGroup>, ClassMembers) {
    let mut counts_by_length: Vec<u32> = Vec::new();
    for (index, &representative) in representatives.iter().enumerate() {
        let length = words.get_word(index).len();
        if length >= counts_by_length.len() {
            counts_by_length.resize(length + 1, 0);
        }
        counts_by_length[length] += u32::from(representative as usize == index);
    }
    let width = if words.alphabet.is_wide() { 4 } else { 1 };
    let (mut groups, mut classes, mut offset) = (Vec::new(), 0, 0);
    for (length, count) in counts_by_length.iter_mut().enumerate().filter(|(_, count)| **count > 0) {
        let size = *count as usize;
        groups.push(LengthGroup { length, classes: classes..classes + size, offset, stride: length * width });
        offset += size * length * width;
        classes += size;
        *count = classes as u32;
    }

    // In reverse order, a class first occurs at its last member, and each group is filled from its end.
    let mut class_by_representative = vec![u32::MAX; representatives.len()];
    for (index, representative) in representatives.iter_mut().enumerate().rev() {
        let class = &mut class_by_representative[*representative as usize];
        if *class == u32::MAX {
            let end = &mut counts_by_length[words.get_word(index).len()];
            *end -= 1;
            *class = *end;
        }
        *representative = *class;
    }
    drop(class_by_representative);
    (groups, ClassMembers::new(classes, &representatives))
}
