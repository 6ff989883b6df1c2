//! Compares runs of rows of two Arrow arrays by their buffers.
//!
//! Identical values are equal. The converse does not hold, as for `0.0` and `-0.0`, and is never assumed.

use std::cell::Cell;

use arrow_array::cast::AsArray;
use arrow_array::types::ByteViewType;
use arrow_array::{
    Array, GenericByteArray, GenericByteViewArray, OffsetSizeTrait, downcast_dictionary_array,
};
use arrow_buffer::bit_chunk_iterator::BitChunks;
use arrow_buffer::{ArrowNativeType, BooleanBuffer};
use arrow_schema::{DataType, Field};
use bagdiff::compare::measure_common_prefix;
use bagdiff::{PerSide, Side};
use bagdiff_read::{ScalarVisitor, Value};

/// The number of pairs of dictionary keys that are remembered to have identical values.
const MAX_KNOWN_KEY_PAIRS: usize = 4096;
/// The longest string that a view stores inline.
const MAX_INLINE_BYTES: usize = 12;

/// Takes the first row of each side and a limit, and returns the number of consecutive identical rows.
pub(super) type Comparator<'a> = Box<dyn Fn(PerSide<usize>, usize) -> usize + 'a>;

/// Returns `None` if the types differ, or if their layout is not supported.
pub(super) fn create_comparator<'a>(
    [left, right]: PerSide<&Field>,
    arrays: PerSide<&'a dyn Array>,
) -> Option<Comparator<'a>> {
    let has_same_extension = left.extension_type_name() == right.extension_type_name()
        && left.extension_type_metadata() == right.extension_type_metadata();
    compare_arrays(has_same_extension.then_some(arrays)?)
}

fn compare_arrays<'a>(arrays: PerSide<&'a dyn Array>) -> Option<Comparator<'a>> {
    let compare_values = compare_values(arrays)?;
    let validity =
        arrays.map(|array| array.nulls().filter(|nulls| nulls.null_count() > 0).map(|nulls| nulls.inner()));
    if validity.iter().all(Option::is_none) {
        return Some(compare_values);
    }
    Some(Box::new(move |starts, limit| {
        let (limit, mut count) = (count_identical_bits(validity, starts, limit), 0);
        loop {
            count += compare_values(starts.map(|start| start + count), limit - count);
            // The value of a null row is arbitrary.
            if count == limit || arrays[0].is_valid(starts[0] + count) {
                return count;
            }
            count += 1;
        }
    }))
}

/// Ignores the validity of `arrays`, but not that of their children.
fn compare_values<'a>(arrays @ [left, right]: PerSide<&'a dyn Array>) -> Option<Comparator<'a>> {
    use DataType::*;
    Some(match (left.data_type(), right.data_type()) {
        (Dictionary(..), _) | (_, Dictionary(..)) => compare_dictionaries(arrays)?,
        (Null, Null) => Box::new(|_, limit| limit),
        (Boolean, Boolean) => {
            let bits = arrays.map(|array| Some(array.as_boolean().values()));
            Box::new(move |starts, limit| count_identical_bits(bits, starts, limit))
        }
        (Utf8View, Utf8View) => compare_views(arrays.map(|array| array.as_string_view())),
        (BinaryView, BinaryView) => compare_views(arrays.map(|array| array.as_binary_view())),
        (Utf8, Utf8) => compare_strings(arrays.map(|array| array.as_string::<i32>())),
        (LargeUtf8, LargeUtf8) => compare_strings(arrays.map(|array| array.as_string::<i64>())),
        (Binary, Binary) => compare_strings(arrays.map(|array| array.as_binary::<i32>())),
        (LargeBinary, LargeBinary) => compare_strings(arrays.map(|array| array.as_binary::<i64>())),
        (left_type, right_type) if left_type.is_string() && right_type.is_string() => {
            let (get_left, get_right) =
                (ValueAccessor.visit_scalars(left)?, ValueAccessor.visit_scalars(right)?);
            compare_each_row(move |[left, right]| get_left(left).is_identical_to(&get_right(right)))
        }
        (List(left), List(right)) => compare_lists::<i32>([left, right], arrays)?,
        (LargeList(left), LargeList(right)) => compare_lists::<i64>([left, right], arrays)?,
        (FixedSizeList(left, len), FixedSizeList(right, right_len)) if len == right_len => {
            let elements = arrays.map(|array| &**array.as_fixed_size_list().values());
            compare_fixed_ranges(len.as_usize(), create_comparator([left, right], elements)?)
        }
        (Map(left, _), Map(right, _)) => {
            let entries =
                create_comparator([left, right], arrays.map(|array| array.as_map().entries() as _))?;
            compare_ranges(arrays.map(|array| array.as_map().value_offsets()), entries)
        }
        (Struct(left), Struct(right))
            if left.iter().map(|field| field.name()).eq(right.iter().map(|field| field.name())) =>
        {
            let compare_field = |index: usize| {
                create_comparator(
                    [&left[index], &right[index]],
                    arrays.map(|array| &**array.as_struct().column(index)),
                )
            };
            let fields: Vec<_> = (0..left.len()).map(compare_field).collect::<Option<_>>()?;
            Box::new(move |starts, limit| fields.iter().fold(limit, |limit, compare| compare(starts, limit)))
        }
        (left_type, right_type) if left_type != right_type => return None,
        (&FixedSizeBinary(len), _) => {
            let bytes = arrays.map(|array| array.as_fixed_size_binary().value_data());
            compare_fixed_ranges(len.as_usize(), move |starts, limit| {
                count_identical_bytes(bytes, starts, limit)
            })
        }
        (data_type, _) => {
            let width = data_type.primitive_width()?;
            let buffers =
                arrays.map(Array::to_data).map(|data| data.buffers()[0].slice(data.offset() * width));
            compare_fixed_ranges(width, move |starts, limit| {
                count_identical_bytes(buffers.each_ref().map(|buffer| buffer.as_slice()), starts, limit)
            })
        }
    })
}

/// A bitmap that is `None` has only ones.
fn count_identical_bits(
    bitmaps: PerSide<Option<&BooleanBuffer>>,
    starts: PerSide<usize>,
    limit: usize,
) -> usize {
    let find_difference = |count: usize| {
        let [left, right] = Side::BOTH.map(|side| {
            bitmaps[side].map_or(u64::MAX, |bitmap| {
                let start = bitmap.offset() + starts[side] + count;
                BitChunks::new(bitmap.values(), start, (limit - count).min(64))
                    .iter_padded()
                    .next()
                    .unwrap_or(0)
            })
        });
        (left != right).then(|| count + (left ^ right).trailing_zeros() as usize)
    };
    (0..limit).step_by(64).find_map(find_difference).unwrap_or(limit).min(limit)
}

#[inline]
fn count_identical_bytes(bytes: PerSide<&[u8]>, starts: PerSide<usize>, limit: usize) -> usize {
    measure_common_prefix(Side::BOTH.map(|side| &bytes[side][starts[side]..][..limit]))
}

fn compare_each_row<'a>(is_identical: impl Fn(PerSide<usize>) -> bool + 'a) -> Comparator<'a> {
    Box::new(move |[left, right], limit| {
        (0..limit).find(|offset| !is_identical([left + offset, right + offset])).unwrap_or(limit)
    })
}

/// Compares rows that each have `len` elements.
fn compare_fixed_ranges<'a>(
    len: usize,
    compare_elements: impl Fn(PerSide<usize>, usize) -> usize + 'a,
) -> Comparator<'a> {
    Box::new(move |starts, limit| match compare_elements(starts.map(|start| start * len), limit * len) {
        count if count == limit * len => limit,
        count => count / len,
    })
}

/// Compares rows whose elements are between consecutive `offsets`.
fn compare_ranges<'a, O: OffsetSizeTrait>(
    offsets: PerSide<&'a [O]>,
    compare_elements: impl Fn(PerSide<usize>, usize) -> usize + 'a,
) -> Comparator<'a> {
    Box::new(move |starts, limit| {
        let [left, right] = Side::BOTH.map(|side| &offsets[side][starts[side]..][..=limit]);
        let shift = right[0] - left[0];
        let count =
            left[1..].iter().zip(&right[1..]).take_while(|&(&left, &right)| right - left == shift).count();
        let element_starts = [left[0].as_usize(), right[0].as_usize()];
        let end = element_starts[0] + compare_elements(element_starts, (left[count] - left[0]).as_usize());
        left[1..=count].partition_point(|offset| offset.as_usize() <= end)
    })
}

fn compare_strings<T: arrow_array::types::ByteArrayType>(
    arrays: PerSide<&GenericByteArray<T>>,
) -> Comparator<'_> {
    let bytes = arrays.map(GenericByteArray::value_data);
    compare_ranges(arrays.map(GenericByteArray::value_offsets), move |starts, limit| {
        count_identical_bytes(bytes, starts, limit)
    })
}

fn compare_lists<'a, O: OffsetSizeTrait>(
    fields: PerSide<&Field>,
    arrays: PerSide<&'a dyn Array>,
) -> Option<Comparator<'a>> {
    let lists = arrays.map(|array| array.as_list::<O>());
    let elements = create_comparator(fields, lists.map(|list| &**list.values()))?;
    Some(compare_ranges(lists.map(|list| list.value_offsets()), elements))
}

/// A view is a 32-bit length and 12 bytes: a short string, or the prefix, buffer and offset of a long one.
fn compare_views<T: ByteViewType>(arrays: PerSide<&GenericByteViewArray<T>>) -> Comparator<'_> {
    let (views, buffers) = (arrays.map(|array| &array.views()[..]), arrays.map(|array| array.data_buffers()));
    compare_each_row(move |rows| {
        let views @ [left, right] = Side::BOTH.map(|side| views[side][rows[side]]);
        let len = left as u32 as usize;
        if len <= MAX_INLINE_BYTES || left as u64 != right as u64 {
            return left == right;
        }
        let [left, right] = Side::BOTH.map(|side| {
            let start = (views[side] >> 96) as usize;
            buffers[side].get((views[side] >> 64) as u32 as usize)?.get(start..start + len)
        });
        left.is_some() && left == right
    })
}

/// Returns the keys and the values of a dictionary array. Any other array is its own dictionary.
fn split_dictionary(array: &dyn Array) -> (Vec<u32>, &dyn Array) {
    downcast_dictionary_array!(
        array => (array.keys().values().iter().map(|key| key.as_usize() as u32).collect(), &**array.values()),
        _ => ((0..array.len() as u32).collect(), array)
    )
}

fn compare_dictionaries(arrays: PerSide<&dyn Array>) -> Option<Comparator<'_>> {
    let [(left_keys, left_values), (right_keys, right_values)] = arrays.map(split_dictionary);
    let lengths = [left_values.len(), right_values.len()];
    let compare_values = compare_arrays(
        lengths.iter().all(|&len| len < u32::MAX as usize).then_some([left_values, right_values])?,
    )?;
    let known_pairs = vec![Cell::new([u32::MAX; 2]); lengths[0].next_power_of_two().min(MAX_KNOWN_KEY_PAIRS)];
    Some(Box::new(move |[left, right], limit| {
        let (known_pairs, mask) = (&known_pairs[..], known_pairs.len() - 1);
        let is_different = |(&left, &right): (&u32, &u32)| {
            let (known_pair, keys) = (&known_pairs[left as usize & mask], [left as usize, right as usize]);
            if known_pair.get() == [left, right] {
                return false;
            }
            // The key of a null row may be out of bounds.
            let is_identical = keys[0] < lengths[0] && keys[1] < lengths[1] && compare_values(keys, 1) == 1;
            if is_identical {
                known_pair.set([left, right]);
            }
            !is_identical
        };
        left_keys[left..][..limit]
            .iter()
            .zip(&right_keys[right..][..limit])
            .position(is_different)
            .unwrap_or(limit)
    }))
}

struct ValueAccessor;

impl<'a> ScalarVisitor<'a> for ValueAccessor {
    type Output = Box<dyn Fn(usize) -> Value<'a> + 'a>;

    fn visit(self, array: &'a dyn Array, get_value: impl Fn(usize) -> Value<'a> + 'a) -> Self::Output {
        // The view of a null row may be out of bounds.
        Box::new(move |row| if array.is_null(row) { Value::text("") } else { get_value(row) })
    }
}
