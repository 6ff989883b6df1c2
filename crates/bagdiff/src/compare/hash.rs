//! The keyed record hash: a universal hash (NH), followed by AES-128.
//!
//! Two different records that are chosen without the seed have the same hash with probability at most 2⁻⁶⁴,
//! with AES taken as a random function. AES is a permutation, so only its inputs (the *digests*) can collide:
//!
//! | Records | Digest | Collision probability |
//! |---|---|---|
//! | Both shorter than 32 bytes | NH of 32 bytes: the record, zeros and the length | 2⁻⁶⁴ |
//! | One length, up to 4 KiB | NH of the record, plus `length * length_key` | 2⁻⁶⁴ |
//! | Other pairs up to 4 KiB | As above. Their `length_key` terms differ | 2⁻¹¹⁶ |
//! | Either longer than 4 KiB | CBC-MAC of the length and of two NH sums for each 2 KiB | Below 2⁻⁸⁰ |
//!
//! NH is nearly linear, so a sum of digests would miss values that are swapped between records. AES makes the
//! hashes of different digests independent, and therefore safe to add.
//!
//! Buckets and hash tables only affect the speed, so their hashes are a cheaper function of the digest.

use std::sync::LazyLock;

use aes::cipher::{BlockCipherEncrypt, KeyInit};
use aes::{Aes128Enc, Block};
use fearless_simd::{Level, dispatch};

use crate::{Batch, Error, RecordSpan, Result};

/// The number of bytes that NH consumes in one step. Shorter records are padded to it.
pub(super) const CHUNK_BYTES: usize = 32;
/// The length of the NH key, and so of the longest record that needs no second level.
const NH_KEY_BYTES: usize = 4096;

/// A chunk of a record or of the NH key, as little-endian words.
type Chunk = [u64; 4];

/// The keys of the record hash.
#[derive(Clone)]
pub struct Hasher {
    nh_key: [Chunk; NH_KEY_BYTES / CHUNK_BYTES],
    length_key: u128,
    mac_cipher: Aes128Enc,
    output_cipher: Aes128Enc,
}

/// The hashes of one record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordHash {
    /// The hash of the whole record.
    pub hash: u128,
    /// Selects the bucket: a hash of the key or, if the key is empty, of the record.
    pub bucket_hash: u32,
    /// A hash of the whole record, for hash tables.
    pub(super) table_hash: u32,
}

/// The hashes of the records of one [`Batch`].
#[derive(Default)]
pub struct BatchHashes {
    record_hashes: Vec<Block>,
    /// Each `bucket_hash` in the high half, and each `table_hash` in the low half.
    short_hashes: Vec<u64>,
}

impl BatchHashes {
    /// Iterates over the hashes in the order of the batch.
    #[inline(always)]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = RecordHash> {
        self.record_hashes.iter().zip(&self.short_hashes).map(|(record, &short_hashes)| RecordHash {
            hash: u128::from_le_bytes(record.0),
            bucket_hash: (short_hashes >> 32) as u32,
            table_hash: short_hashes as u32,
        })
    }
}

impl Hasher {
    /// The number of random bytes in a seed.
    pub const SEED_LEN: usize = 16;

    /// Creates a hasher from a new random seed. Fails if the operating system provides no random bytes.
    pub fn from_random_seed() -> Result<Self> {
        let mut seed = [0; Self::SEED_LEN];
        getrandom::fill(&mut seed).map_err(|error| Error::input("the random number generator", error))?;
        Ok(Self::from_seed(seed))
    }

    /// Derives the keys from `seed` by AES in counter mode. Equal seeds give equal hashes on every platform.
    pub fn from_seed(seed: [u8; Self::SEED_LEN]) -> Self {
        let mut blocks: [Block; NH_KEY_BYTES / 16 + 3] = std::array::from_fn(|index| to_block(index as u128));
        Aes128Enc::new(&seed.into()).encrypt_blocks(&mut blocks);
        let [nh_blocks @ .., length_key, mac_key, output_key] = &blocks;
        let nh_chunks = Block::slice_as_flattened(nh_blocks).as_chunks().0;
        Self {
            nh_key: std::array::from_fn(|index| load_chunk(&nh_chunks[index])),
            length_key: u128::from_le_bytes(length_key.0),
            mac_cipher: Aes128Enc::new(mac_key),
            output_cipher: Aes128Enc::new(output_key),
        }
    }

    /// Returns the hasher of the process, for work that compares every record by its bytes. No result depends
    /// on its seed, so small jobs avoid the key setup.
    pub(super) fn get_shared() -> &'static Self {
        static SHARED: LazyLock<Hasher> = LazyLock::new(|| {
            Hasher::from_random_seed().unwrap_or_else(|_| Hasher::from_seed([0; Hasher::SEED_LEN]))
        });
        &SHARED
    }

    /// Replaces the content of `hashes` with the hashes of `batch`.
    pub fn hash_batch(&self, batch: Batch<'_>, hashes: &mut BatchHashes) {
        self.digest_batch(batch, hashes);
        self.encrypt_digests(hashes);
    }

    /// Like [`hash_batch`](Self::hash_batch), but each [`RecordHash::hash`] is only a digest, so their sum proves
    /// nothing.
    pub(super) fn digest_batch(&self, batch: Batch<'_>, hashes: &mut BatchHashes) {
        self.digest_batch_with(batch, hashes, |_, _| {});
    }

    /// Like [`digest_batch`](Self::digest_batch), and passes each row index and its bucket hash to `on_record`.
    #[inline(always)]
    pub(super) fn digest_batch_with(
        &self,
        Batch { bytes, spans }: Batch<'_>,
        BatchHashes { record_hashes, short_hashes }: &mut BatchHashes,
        mut on_record: impl FnMut(u32, u32),
    ) {
        record_hashes.resize(spans.len(), Block::default());
        short_hashes.resize(spans.len(), 0);
        dispatch!(Level::new(), _ => {
            for ((span, block), short_hash) in spans.iter().zip(record_hashes.iter_mut()).zip(short_hashes.iter_mut()) {
                let digest = self.compute_digest(&bytes[span.start as usize..], (span.end - span.start) as usize);
                let mut folded = fold_digest(digest);
                if span.key_len > 0 {
                    folded = u64::from(self.compute_bucket_hash(bytes, span)) << 32 | u64::from(folded as u32);
                }
                (*block, *short_hash) = (to_block(digest), folded);
                on_record(span.row_index, (folded >> 32) as u32);
            }
        });
    }

    /// Turns the digests in `hashes` into hashes that are safe to add.
    pub(super) fn encrypt_digests(&self, hashes: &mut BatchHashes) {
        self.output_cipher.encrypt_blocks(&mut hashes.record_hashes);
    }

    /// Stores only the [`RecordHash::bucket_hash`] of each record, at its row index in `bucket_hashes`.
    pub(super) fn hash_buckets(&self, Batch { bytes, spans }: Batch<'_>, bucket_hashes: &mut [u32]) {
        dispatch!(Level::new(), _ => for span in spans {
            bucket_hashes[span.row_index as usize] = self.compute_bucket_hash(bytes, span);
        });
    }

    #[inline(always)]
    fn compute_bucket_hash(&self, bytes: &[u8], span: &RecordSpan) -> u32 {
        let len = if span.key_len > 0 { span.key_len } else { span.end - span.start };
        (fold_digest(self.compute_digest(&bytes[span.start as usize..], len as usize)) >> 32) as u32
    }

    /// Computes the digest of `bytes[..len]`. Short records are padded to one chunk, because a mispredicted
    /// branch on `len` costs more than the multiplications.
    #[inline(always)]
    fn compute_digest(&self, bytes: &[u8], len: usize) -> u128 {
        if len < CHUNK_BYTES {
            let window = bytes.first_chunk().copied().unwrap_or_else(|| pad_to_chunk(bytes));
            let mut chunk = load_masked_chunk(&window, len);
            chunk[3] |= (len as u64) << 56;
            compute_chunk_nh(chunk, &self.nh_key[0])
        } else if len <= NH_KEY_BYTES {
            compute_nh(&bytes[..len], &self.nh_key).wrapping_add(self.length_key.wrapping_mul(len as u128))
        } else {
            self.compute_long_digest(&bytes[..len])
        }
    }

    /// Hashes each segment under both halves of the NH key, so that two segments collide with probability
    /// 2⁻¹²⁸, and chains the sums by CBC-MAC. The leading length makes the MAC's input prefix-free.
    #[inline(never)]
    fn compute_long_digest(&self, record: &[u8]) -> u128 {
        const SEGMENT_BYTES: usize = NH_KEY_BYTES / 2;
        let encrypt = |value: u128| {
            let mut block = to_block(value);
            self.mac_cipher.encrypt_block(&mut block);
            u128::from_le_bytes(block.0)
        };
        let mut state = encrypt(record.len() as u128);
        for start in (0..record.len()).step_by(SEGMENT_BYTES) {
            // The last segment overlaps its predecessor if it would be shorter than a chunk.
            let segment =
                &record[start.min(record.len() - CHUNK_BYTES)..record.len().min(start + SEGMENT_BYTES)];
            for key in self.nh_key.chunks(SEGMENT_BYTES / CHUNK_BYTES) {
                state = encrypt(state ^ compute_nh(segment, key));
            }
        }
        state
    }
}

/// Computes NH of `bytes`, which has at least one chunk and is no longer than `key`. The last chunk may overlap
/// its predecessor, which is injective for a given length.
#[inline(always)]
fn compute_nh(bytes: &[u8], key: &[Chunk]) -> u128 {
    let leading_chunks = bytes[..bytes.len() - 1].as_chunks().0;
    let last_chunk = load_chunk(&bytes[bytes.len() - CHUNK_BYTES..].as_chunks().0[0]);
    let mut sum = compute_chunk_nh(last_chunk, &key[leading_chunks.len()]);
    for (chunk, key) in leading_chunks.iter().zip(key) {
        sum = sum.wrapping_add(compute_chunk_nh(load_chunk(chunk), key));
    }
    sum
}

#[inline(always)]
fn compute_chunk_nh(chunk: Chunk, key: &Chunk) -> u128 {
    let factor = |index: usize| u128::from(chunk[index].wrapping_add(key[index]));
    (factor(0) * factor(1)).wrapping_add(factor(2) * factor(3))
}

/// Reduces a digest to 64 bits. Neither half of a product alone has bits that all depend on the whole record.
#[inline(always)]
fn fold_digest(digest: u128) -> u64 {
    (digest >> 64) as u64 ^ digest as u64
}

#[inline(always)]
fn to_block(value: u128) -> Block {
    value.to_le_bytes().into()
}

#[inline(always)]
fn load_chunk(bytes: &[u8; CHUNK_BYTES]) -> Chunk {
    let words = bytes.as_chunks().0;
    let load_word = |index: usize| u64::from_le_bytes(words[index]);
    [load_word(0), load_word(1), load_word(2), load_word(3)]
}

/// Loads the first `len` bytes of `window`, followed by zeros.
#[inline(always)]
pub(super) fn load_masked_chunk(window: &[u8; CHUNK_BYTES], len: usize) -> Chunk {
    let (chunk, mask) = (load_chunk(window), &PREFIX_MASKS[len]);
    [chunk[0] & mask[0], chunk[1] & mask[1], chunk[2] & mask[2], chunk[3] & mask[3]]
}

#[cold]
fn pad_to_chunk(bytes: &[u8]) -> [u8; CHUNK_BYTES] {
    let mut window = [0; CHUNK_BYTES];
    window[..bytes.len()].copy_from_slice(bytes);
    window
}

/// For each length, the mask that selects that many leading bytes of a chunk.
static PREFIX_MASKS: [Chunk; CHUNK_BYTES] = {
    let mut masks = [[0; 4]; CHUNK_BYTES];
    let mut len = 1;
    while len < CHUNK_BYTES {
        masks[len] = masks[len - 1];
        masks[len][(len - 1) / 8] |= 0xff << ((len - 1) % 8 * 8);
        len += 1;
    }
    masks
};

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    const SEED: [u8; 16] = *b"0123456789abcdef";

    fn hash_prefix(hasher: &Hasher, bytes: &[u8], len: usize, key_len: usize) -> RecordHash {
        let spans = &[RecordSpan { start: 0, end: len as u32, key_len: key_len as u32, row_index: 0 }];
        let mut hashes = BatchHashes::default();
        hasher.hash_batch(Batch { bytes, spans }, &mut hashes);
        hashes.iter().next().unwrap()
    }

    fn generate_bytes(len: usize) -> Vec<u8> {
        (1..=len as u32).map(|index| (index.wrapping_mul(2_654_435_761) >> 24) as u8).collect()
    }

    /// The construction of the module's documentation, one word at a time.
    fn compute_reference_hash(record: &[u8]) -> u128 {
        let encrypt = |key: u128, value: u128| {
            let mut block = to_block(value);
            Aes128Enc::new(&to_block(key)).encrypt_block(&mut block);
            u128::from_le_bytes(block.0)
        };
        let keys: Vec<u128> = (0..259).map(|counter| encrypt(u128::from_le_bytes(SEED), counter)).collect();
        let nh = |bytes: &[u8], keys: &[u128]| {
            let message = [&bytes[..(bytes.len() - 1) / 32 * 32], &bytes[bytes.len() - 32..]].concat();
            message.as_chunks().0.iter().zip(keys).fold(0u128, |sum, (&pair, &key)| {
                let pair = u128::from_le_bytes(pair);
                let [low, high] =
                    [0, 64].map(|shift| ((pair >> shift) as u64).wrapping_add((key >> shift) as u64));
                sum.wrapping_add(u128::from(low) * u128::from(high))
            })
        };
        let len = record.len();
        let digest = match len {
            ..32 => nh(&[record, &[0; 31][len..], &[len as u8]].concat(), &keys),
            32..=4096 => nh(record, &keys).wrapping_add(keys[256].wrapping_mul(len as u128)),
            _ => record
                .chunks(2048)
                .map(|segment| if segment.len() < 32 { &record[len - 32..] } else { segment })
                .flat_map(|segment| [nh(segment, &keys), nh(segment, &keys[128..])])
                .fold(encrypt(keys[257], len as u128), |state, sum| encrypt(keys[257], state ^ sum)),
        };
        encrypt(keys[258], digest)
    }

    #[test]
    fn hashes_match_the_reference_and_ignore_the_following_bytes() {
        let (hasher, bytes) = (Hasher::from_seed(SEED), generate_bytes(9_000));
        for len in (0..=66).chain([300, 4_095, 4_096, 4_097, 4_127, 4_128, 6_144, 8_193]) {
            let expected = compute_reference_hash(&bytes[..len]);
            assert_eq!(hash_prefix(&hasher, &bytes, len, 0).hash, expected, "length {len}");
            assert_eq!(hash_prefix(&hasher, &bytes[..len], len, 0).hash, expected, "length {len}");
            let keyed = hash_prefix(&hasher, &bytes, bytes.len(), len.max(1));
            let key_alone = hash_prefix(&hasher, &bytes[..len], len, 0);
            assert!(len == 0 || keyed.bucket_hash == key_alone.bucket_hash, "key length {len}");
        }
    }

    #[test]
    fn every_byte_the_length_and_the_seed_change_the_hash() {
        let (hasher, mut hashes) = (Hasher::from_seed(SEED), HashSet::new());
        for len in (0..100).chain(4_090..4_130) {
            assert!(hashes.insert(hash_prefix(&hasher, &[0; 5_000], len, 0).hash), "length {len}");
        }
        for len in [1, 31, 32, 33, 300, 4_100] {
            for index in 0..len {
                let mut record = vec![0; len];
                record[index] = 0x80;
                assert!(hashes.insert(hash_prefix(&hasher, &record, len, 0).hash), "byte {index} of {len}");
            }
        }
        for _ in 0..2 {
            assert!(hashes.insert(hash_prefix(&Hasher::from_random_seed().unwrap(), &[], 0, 0).hash));
        }
    }

    #[test]
    fn swapping_two_segments_of_a_long_record_changes_the_hash() {
        let (hasher, mut record) = (Hasher::from_seed(SEED), generate_bytes(8_192));
        let original = hash_prefix(&hasher, &record, 8_192, 0);
        record[..4_096].rotate_left(2_048);
        assert_ne!(hash_prefix(&hasher, &record, 8_192, 0).hash, original.hash);
    }
}
