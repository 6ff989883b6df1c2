//! A hash table of byte strings with dense ids.

use hashbrown::HashTable;

use super::hash::{CHUNK_BYTES, load_masked_chunk};
use crate::source::append_range;

/// Assigns consecutive ids to distinct byte strings, and stores a `T` for each.
#[derive(Default)]
pub(super) struct Interner<T> {
    table: HashTable<u32>,
    /// The strings, followed by padding so that a whole chunk can be loaded at the start of each.
    bytes: Vec<u8>,
    slots: Vec<Slot<T>>,
}

struct Slot<T> {
    start: u32,
    len: u32,
    hash: u32,
    value: T,
}

impl<T> Slot<T> {
    fn get_bytes<'a>(&self, arena: &'a [u8]) -> &'a [u8] {
        &arena[self.start as usize..][..self.len as usize]
    }

    /// Returns whether its bytes equal `input[..len]`.
    #[inline(always)]
    fn has_bytes(&self, arena: &[u8], input: &[u8], len: usize) -> bool {
        let stored = &arena[self.start as usize..];
        self.len as usize == len
            && match (stored.first_chunk(), input.first_chunk()) {
                (Some(stored), Some(input)) if len < CHUNK_BYTES => {
                    let [stored, input] = [stored, input].map(|window| load_masked_chunk(window, len));
                    (0..4).fold(0, |difference, i| difference | stored[i] ^ input[i]) == 0
                }
                _ => stored[..len] == input[..len],
            }
    }
}

/// Repeats `hash`, because `HashTable` uses bits from both ends of a 64-bit hash.
#[inline]
fn widen_hash(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl<T> Interner<T> {
    /// The limit for [`estimate_memory`](Self::estimate_memory), because offsets have 32 bits.
    pub const MAX_MEMORY: usize = 1 << 31;

    /// Returns the id of `input[..len]`, and whether it is new. `hash` must depend only on those bytes.
    #[inline(always)]
    pub fn intern(
        &mut self,
        hash: u32,
        input: &[u8],
        len: usize,
        create_value: impl FnOnce() -> T,
    ) -> (u32, bool) {
        if let Some(id) = self.find(hash, input, len) {
            return (id, false);
        }
        let Self { table, bytes, slots } = self;
        let id = slots.len() as u32;
        table.insert_unique(widen_hash(hash), id, |&id| widen_hash(slots[id as usize].hash));
        bytes.truncate(bytes.len().saturating_sub(CHUNK_BYTES));
        slots.push(Slot { start: bytes.len() as u32, len: len as u32, hash, value: create_value() });
        append_range(bytes, input, 0..len);
        bytes.extend_from_slice(&[0; CHUNK_BYTES]);
        (id, true)
    }

    /// Returns the id of `input[..len]`, if it has been interned.
    #[inline(always)]
    #[expect(clippy::manual_find, reason = "a loop is always inlined")]
    pub fn find(&self, hash: u32, input: &[u8], len: usize) -> Option<u32> {
        for &id in self.table.iter_hash(widen_hash(hash)) {
            if self.slots[id as usize].has_bytes(&self.bytes, input, len) {
                return Some(id);
            }
        }
        None
    }

    /// Returns whether `id` is that of `input[..len]`, which has this `hash`.
    #[inline(always)]
    pub fn is_id_of(&self, id: u32, hash: u32, input: &[u8], len: usize) -> bool {
        let slot = &self.slots[id as usize];
        slot.hash == hash && slot.has_bytes(&self.bytes, input, len)
    }

    /// Returns the hash and the bytes of `id`.
    pub fn get(&self, id: u32) -> (u32, &[u8]) {
        let slot = &self.slots[id as usize];
        (slot.hash, slot.get_bytes(&self.bytes))
    }

    pub fn ids(&self) -> std::ops::Range<u32> {
        0..self.slots.len() as u32
    }

    /// Returns an upper estimate of the allocated bytes, including the spare capacity after doubling.
    #[inline]
    pub fn estimate_memory(&self) -> usize {
        2 * (self.bytes.len() + self.slots.len() * (size_of::<Slot<T>>() + 6))
    }

    pub fn clear(&mut self) {
        self.table.clear();
        self.bytes.clear();
        self.slots.clear();
    }

    /// Reserves capacity for `string_count` strings with `byte_count` bytes in total.
    pub fn reserve(&mut self, string_count: usize, byte_count: usize) {
        self.table.reserve(string_count, |&id| widen_hash(self.slots[id as usize].hash));
        self.bytes.reserve(byte_count + 2 * CHUNK_BYTES);
        self.slots.reserve(string_count);
    }
}

impl<T> std::ops::Index<u32> for Interner<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: u32) -> &T {
        &self.slots[id as usize].value
    }
}

impl<T> std::ops::IndexMut<u32> for Interner<T> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.slots[id as usize].value
    }
}
