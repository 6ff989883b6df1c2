//! The kernels for lists and structs.

use std::ops::Range;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;
use bagdiff_read::Value;

use super::scalar::ConstantKernel;
use super::{BoxedKernel, CellOutput, Kernel, Nulls, create_array_kernel};
use crate::encoding::cell::coercion::ValueEncoder;
use crate::encoding::cell::layout::Tag;
use crate::encoding::normalize::FormatInference;

pub(super) fn create_kernel<'a>(encoder: &ValueEncoder, array: &'a dyn Array) -> Option<BoxedKernel<'a>> {
    fn get_range<O: ArrowNativeType>(offsets: &[O]) -> impl Fn(usize) -> Range<usize> {
        |row| offsets[row].as_usize()..offsets[row + 1].as_usize()
    }
    match *array.data_type() {
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            create_list_kernel(encoder, array, list.values(), get_range(list.offsets()))
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            create_list_kernel(encoder, array, list.values(), get_range(list.offsets()))
        }
        DataType::FixedSizeList(_, len) => {
            let get_range = move |row: usize| row * len.as_usize()..(row + 1) * len.as_usize();
            create_list_kernel(encoder, array, array.as_fixed_size_list().values(), get_range)
        }
        DataType::Struct(_) => create_struct_kernel(encoder, array),
        _ => None,
    }
}

fn create_list_kernel<'a>(
    encoder: &ValueEncoder,
    array: &'a dyn Array,
    elements: &'a dyn Array,
    get_range: impl Fn(usize) -> Range<usize> + 'a,
) -> Option<BoxedKernel<'a>> {
    let elements = create_array_kernel(&encoder.children.as_ref()?.element, elements)?;
    Some(Box::new(ListKernel { nulls: Nulls::find(encoder, array), elements, get_range }))
}

struct ListKernel<'a, F> {
    nulls: Option<Nulls<'a>>,
    elements: BoxedKernel<'a>,
    get_range: F,
}

impl<F: Fn(usize) -> Range<usize>> Kernel for ListKernel<'_, F> {
    fn get_nulls(&self) -> Option<Nulls<'_>> {
        self.nulls
    }

    #[inline(always)]
    fn write_value(&self, row: usize, start: usize, output: &mut CellOutput<'_>) -> usize {
        let start = output.write_byte(start, Tag::List as u8);
        let end = self.elements.write_range((self.get_range)(row), start, output);
        output.write_byte(end, Tag::End as u8)
    }
}

/// The keys of a struct are the same in every row, so they are encoded and sorted once.
fn create_struct_kernel<'a>(encoder: &ValueEncoder, array: &'a dyn Array) -> Option<BoxedKernel<'a>> {
    let (children, mut fields) = (encoder.children.as_ref()?, Vec::new());
    for (field, column) in array.as_struct().fields().iter().zip(array.as_struct().columns()) {
        let mut key = Vec::new();
        children.key.encode(&Value::text(field.name()), &FormatInference::default(), &mut key);
        let field_encoder = children.fields.get(&key).filter(|field| !field.omits_null)?;
        fields.push((key, create_array_kernel(&field_encoder.encoder, column)?));
    }
    fields.sort_by(|(left, _), (right, _)| left.cmp(right));
    let (mut parts, mut prefix) = (Vec::<BoxedKernel<'_>>::new(), vec![Tag::Map as u8]);
    for (key, kernel) in fields {
        prefix.extend(key);
        parts.extend([Box::new(ConstantKernel::new(std::mem::take(&mut prefix))), kernel]);
    }
    prefix.push(Tag::End as u8);
    parts.push(Box::new(ConstantKernel::new(prefix)));
    Some(Box::new(StructKernel { nulls: Nulls::find(encoder, array), parts }))
}

struct StructKernel<'a> {
    nulls: Option<Nulls<'a>>,
    /// The tags, keys and values, in the order of the encoding.
    parts: Vec<BoxedKernel<'a>>,
}

impl Kernel for StructKernel<'_> {
    fn get_nulls(&self) -> Option<Nulls<'_>> {
        self.nulls
    }

    fn write_value(&self, row: usize, start: usize, output: &mut CellOutput<'_>) -> usize {
        self.parts.iter().fold(start, |end, part| part.write_cell(row, end, output))
    }

    fn write_values(&self, rows: &[usize], ends: &mut [usize], output: &mut CellOutput<'_>) {
        self.parts.iter().for_each(|part| part.write_column(rows, ends, output));
    }
}
