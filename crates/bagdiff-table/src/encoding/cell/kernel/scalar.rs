//! The kernels for arrays of scalars, and for constants.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal32Type, Decimal64Type, Decimal128Type, UInt64Type};
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_schema::DataType;
use bagdiff_read::{PaddedBytes, ScalarVisitor, Value};

use super::output::{PADDING_BYTES, has_wide_values};
use super::{BoxedKernel, CellOutput, Kernel, Nulls};
use crate::encoding::cell::coercion::ValueEncoder;
use crate::encoding::cell::fast_path::try_encode_fixed;
use crate::encoding::cell::float::Precision;

pub(super) fn create_kernel<'a>(encoder: &ValueEncoder, array: &'a dyn Array) -> Option<BoxedKernel<'a>> {
    let factory = KernelFactory(encoder);
    match *array.data_type() {
        DataType::UInt64 => factory.create_for_decimals::<UInt64Type>(array, 0),
        DataType::Decimal32(_, scale) => factory.create_for_decimals::<Decimal32Type>(array, scale),
        DataType::Decimal64(_, scale) => factory.create_for_decimals::<Decimal64Type>(array, scale),
        DataType::Decimal128(_, scale) => factory.create_for_decimals::<Decimal128Type>(array, scale),
        _ => factory.visit_scalars(array),
    }
}

struct KernelFactory<'e>(&'e ValueEncoder);

impl KernelFactory<'_> {
    fn create_for_decimals<T>(self, array: &dyn Array, scale: i8) -> Option<BoxedKernel<'_>>
    where
        T: ArrowPrimitiveType<Native: TryInto<i64>>,
    {
        let (units, scale) = (&array.as_primitive::<T>().values()[..], u8::try_from(scale).ok()?);
        Some(self.create(array, move |row| Some(Value::Decimal(units[row].try_into().ok()?, scale))))
    }

    fn create<'a>(
        self,
        array: &'a dyn Array,
        get_value: impl Fn(usize) -> Option<Value<'a>> + 'a,
    ) -> BoxedKernel<'a> {
        let (nulls, &ValueEncoder { null_byte, float_precision, .. }) = (Nulls::find(self.0, array), self.0);
        let get_text_len = |row| match array.is_valid(row).then(|| get_value(row)) {
            Some(Some(Value::Text(text))) => text.len(),
            _ => 0,
        };
        let is_wide = array.data_type().is_string() && has_wide_values((0..array.len()).map(get_text_len));
        Box::new(ScalarKernel { get_value, nulls, null_byte, float_precision, is_wide })
    }
}

impl<'a> ScalarVisitor<'a> for KernelFactory<'_> {
    type Output = BoxedKernel<'a>;

    fn visit(self, array: &'a dyn Array, get_value: impl Fn(usize) -> Value<'a> + 'a) -> BoxedKernel<'a> {
        self.create(
            array,
            #[inline(always)]
            move |row| Some(get_value(row)),
        )
    }
}

/// `get_value` returns one variant of `Value`, so each instance compiles to the code for that variant alone.
struct ScalarKernel<'a, F> {
    get_value: F,
    nulls: Option<Nulls<'a>>,
    null_byte: u8,
    float_precision: Option<Precision>,
    is_wide: bool,
}

impl<'a, F: Fn(usize) -> Option<Value<'a>>> Kernel for ScalarKernel<'a, F> {
    fn get_nulls(&self) -> Option<Nulls<'_>> {
        self.nulls
    }

    #[inline(always)]
    fn write_value(&self, row: usize, start: usize, output: &mut CellOutput<'_>) -> usize {
        match (self.get_value)(row) {
            Some(Value::Text(text)) => output.write_text(start, text, self.is_wide),
            Some(Value::Null) => output.write_byte(start, self.null_byte),
            Some(value) if let Some(cell) = try_encode_fixed(&value, self.float_precision) => {
                output.write_fixed(start, cell)
            }
            _ => {
                output.reject();
                start
            }
        }
    }
}

/// Writes the same bytes for every row.
pub(super) struct ConstantKernel {
    padded: Vec<u8>,
}

impl ConstantKernel {
    pub fn new(mut bytes: Vec<u8>) -> Self {
        bytes.resize(bytes.len() + PADDING_BYTES, 0);
        Self { padded: bytes }
    }
}

impl Kernel for ConstantKernel {
    fn get_nulls(&self) -> Option<Nulls<'_>> {
        None
    }

    #[inline(always)]
    fn write_value(&self, _: usize, start: usize, output: &mut CellOutput<'_>) -> usize {
        output.write_bytes(
            start,
            PaddedBytes::from_range(&self.padded, 0, self.padded.len() - PADDING_BYTES),
            false,
        )
    }

    fn write_values(&self, _: &[usize], ends: &mut [usize], output: &mut CellOutput<'_>) {
        let (output, len) = (&mut output.reborrow(), self.padded.len() - PADDING_BYTES);
        match self.padded.first_chunk::<16>().filter(|window| len <= window.len()) {
            Some(&window) => ends.iter_mut().for_each(|end| *end = output.write_window(*end, &window, len)),
            None => ends.iter_mut().for_each(|end| *end = self.write_value(0, *end, output)),
        }
    }
}
