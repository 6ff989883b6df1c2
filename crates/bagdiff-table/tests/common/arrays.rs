//! Random Arrow types and arrays.

use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::*;
use arrow_buffer::{ArrowNativeType, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, TimeUnit};
use proptest::prelude::*;
use proptest::test_runner::TestRng;

/// Generates arrays from a seeded stream. Rare values, which kernels reject, occur in some arrays only.
pub struct Generator(pub TestRng);

impl Generator {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0.next_u32() as usize % bound
    }

    pub fn choose<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn generate_type(&mut self, depth: usize) -> DataType {
        use DataType::*;
        let generate_field =
            |generator: &mut Self, name| Arc::new(Field::new(name, generator.generate_type(depth + 1), true));
        match self.below(if depth < 3 { 14 } else { 9 }) {
            0..3 => self.choose(&[Utf8, LargeUtf8, Utf8View]),
            3..9 => self.choose(&[
                Null,
                Boolean,
                Int8,
                Int32,
                Int64,
                UInt32,
                UInt64,
                Float32,
                Float64,
                Decimal64(18, 2),
                Decimal128(38, 3),
                Decimal128(38, -1),
                Date32,
                Timestamp(TimeUnit::Microsecond, None),
                Timestamp(TimeUnit::Nanosecond, Some("UTC".into())),
                Duration(TimeUnit::Second),
                Binary,
            ]),
            9 | 10 => {
                let values =
                    if self.below(3) == 0 { self.generate_type(3) } else { self.choose(&[Utf8, Utf8View]) };
                Dictionary(self.choose(&[UInt8, Int32]).into(), values.into())
            }
            11 | 12 => {
                let element = generate_field(self, "item");
                self.choose(&[List(element.clone()), LargeList(element.clone()), FixedSizeList(element, 3)])
            }
            _ => {
                let names = Vec::from_iter(
                    (0..=self.below(3)).map(|_| self.choose(&["b", "a", "ab", "é", "e\u{301}"])),
                );
                Struct(names.into_iter().map(|name| generate_field(self, name)).collect())
            }
        }
    }

    fn generate_texts(&mut self, len: usize) -> Vec<String> {
        let (max_repeats, has_rare) = (self.choose(&[2, 8, 20, 40, 150]), self.below(4) == 0);
        let generate_text = |_| match self.below(100) {
            0 if has_rare => self
                .choose(&["e\u{301}", "\u{301}", "\u{1100}\u{1161}", "\u{1161}"])
                .repeat(1 + self.below(40)),
            1 if has_rare => self.choose(&["x", "e\u{301}"]).repeat(9000),
            _ => self
                .choose(&["a", "e", " ", "\t", "é", "김", "\u{1100}", "1", "ab\r\n"])
                .repeat(self.below(max_repeats)),
        };
        (0..len).map(generate_text).collect()
    }

    fn generate_primitives<T: ArrowPrimitiveType>(
        &mut self,
        len: usize,
        convert: fn(i64) -> T::Native,
    ) -> ArrayRef {
        let has_rare = self.below(4) == 0;
        let values = (0..len).map(|_| match self.below(20) {
            0 if has_rare => self.choose(&[i64::MIN, i64::MAX, -1]),
            _ => self.choose(&[0, 1, 100, 1_000_003]) * (self.below(50) as i64 - 10),
        });
        Arc::new(PrimitiveArray::<T>::from_iter_values(values.map(convert)))
    }

    fn generate_dictionary<K: ArrowDictionaryKeyType>(
        &mut self,
        value_type: &DataType,
        len: usize,
    ) -> ArrayRef {
        let value_count = 1 + self.below(20);
        let keys = (0..len).map(|_| K::Native::usize_as(self.below(value_count)));
        let keys = PrimitiveArray::<K>::from_iter_values(keys);
        Arc::new(DictionaryArray::new(keys, self.generate_array(value_type, value_count)))
    }

    fn generate_list<O: OffsetSizeTrait>(&mut self, element: &Arc<Field>, len: usize) -> ArrayRef {
        let offsets = OffsetBuffer::<O>::from_lengths((0..len).map(|_| self.below(4)));
        let elements = self.generate_array(element.data_type(), offsets[len].as_usize());
        Arc::new(GenericListArray::new(element.clone(), offsets, elements, None))
    }

    /// Returns a slice of a longer array, whose null rows hold values.
    pub fn generate_array(&mut self, data_type: &DataType, slice_len: usize) -> ArrayRef {
        let offset = self.choose(&[0, 0, 3]);
        let len = offset + slice_len;
        let to_float = |value| match value {
            i64::MIN => f64::NEG_INFINITY,
            i64::MAX => -f64::NAN,
            -1 => -0.0,
            _ => value as f64 / 10.0,
        };
        let array: ArrayRef = match data_type {
            DataType::Null => return Arc::new(NullArray::new(slice_len)),
            DataType::Boolean => {
                Arc::new(BooleanArray::from_iter((0..len).map(|_| Some(self.below(2) == 0))))
            }
            DataType::Int8 => self.generate_primitives::<Int8Type>(len, |value| value as i8),
            DataType::Int32 | DataType::UInt32 | DataType::Date32 => {
                self.generate_primitives::<Int32Type>(len, |value| value as i32)
            }
            DataType::UInt64 => self.generate_primitives::<UInt64Type>(len, i64::unsigned_abs),
            DataType::Decimal128(..) => {
                self.generate_primitives::<Decimal128Type>(len, |value| i128::from(value) * 2)
            }
            DataType::Float32 | DataType::Float64 => {
                let integers = self.generate_primitives::<Int64Type>(len, |value| value);
                let floats =
                    cast::AsArray::as_primitive::<Int64Type>(&integers).unary::<_, Float64Type>(to_float);
                match data_type {
                    DataType::Float32 => Arc::new(floats.unary::<_, Float32Type>(|value| value as f32)),
                    _ => Arc::new(floats),
                }
            }
            DataType::Utf8 | DataType::Binary => Arc::new(StringArray::from(self.generate_texts(len))),
            DataType::LargeUtf8 => Arc::new(LargeStringArray::from(self.generate_texts(len))),
            DataType::Utf8View => Arc::new(StringViewArray::from(self.generate_texts(len))),
            DataType::Dictionary(key, values) if **key == DataType::UInt8 => {
                self.generate_dictionary::<UInt8Type>(values, len)
            }
            DataType::Dictionary(_, values) => self.generate_dictionary::<Int32Type>(values, len),
            DataType::List(element) => self.generate_list::<i32>(element, len),
            DataType::LargeList(element) => self.generate_list::<i64>(element, len),
            DataType::FixedSizeList(element, size) => {
                let elements = self.generate_array(element.data_type(), len * size.as_usize());
                Arc::new(FixedSizeListArray::new(element.clone(), *size, elements, None))
            }
            DataType::Struct(fields) => {
                let columns =
                    fields.iter().map(|field| self.generate_array(field.data_type(), len)).collect();
                Arc::new(StructArray::new(fields.clone(), columns, None))
            }
            _ => self.generate_primitives::<Int64Type>(len, |value| value),
        };
        let null_percent = self.choose(&[0, 0, 10, 90]);
        let nulls = NullBuffer::from_iter((0..len).map(|_| self.below(100) >= null_percent));
        let data = array.to_data().into_builder().data_type(data_type.clone()).nulls(Some(nulls)).build();
        make_array(data.unwrap()).slice(offset, slice_len)
    }
}
