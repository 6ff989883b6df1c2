//! Changes each component of a value and each type parameter of every Arrow type, at the top level and nested,
//! and requires that the result is different or that the type is refused.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::*;
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, IntervalUnit, Schema, TimeUnit, UnionFields, UnionMode};
use bagdiff::Resources;
use bagdiff_read::{ArrowTable, HeaderMode};
use bagdiff_table::{DataSource, Diff, Options};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

/// An array and the field that holds its extension type.
#[derive(Clone, Debug)]
struct TestColumn(Arc<Field>, ArrayRef);

impl TestColumn {
    fn new(array: impl Array + 'static) -> Self {
        let array = make_array(array.to_data());
        Self(Field::new("v", array.data_type().clone(), true).into(), array)
    }

    fn with_extension(self, name: &str, metadata: &str) -> Self {
        let entries = [("ARROW:extension:name", name), ("ARROW:extension:metadata", metadata)];
        let entries = HashMap::from(entries.map(|(key, value)| (key.to_owned(), value.to_owned())));
        Self((*self.0).clone().with_metadata(entries).into(), self.1)
    }

    fn make_field(&self, name: &str) -> Arc<Field> {
        (*self.0).clone().with_name(name).into()
    }

    /// Returns a table of the given `rows`, each in its own sliced batch.
    fn make_table(&self, rows: impl IntoIterator<Item = usize>) -> bagdiff::Result<DataSource> {
        let schema = Arc::new(Schema::new([self.0.clone()]));
        let batch = RecordBatch::try_new(schema.clone(), vec![self.1.clone()]).unwrap();
        let batches: Vec<_> = rows.into_iter().map(|row| batch.slice(row, 1)).collect();
        Ok(DataSource::Table(Box::new(ArrowTable::new("side", HeaderMode::Named, &schema, &batches)?)))
    }
}

fn count_matches(
    left: bagdiff::Result<DataSource>,
    right: bagdiff::Result<DataSource>,
) -> bagdiff::Result<usize> {
    Ok(Diff::new(left?, right?, &Options::default(), &Resources::default())?.counts().matched as usize)
}

/// Returns a random value, a copy with one bit flipped in each byte in turn, and a null.
fn make_fixed_width(data_type: &DataType) -> TestColumn {
    let width = match data_type {
        DataType::FixedSizeBinary(width) => *width as usize,
        _ => data_type.primitive_width().unwrap(),
    };
    let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    // Bit 6 stays clear, so that no float is NaN, and bit 5 stays set, so that no value is zero.
    let base: Vec<_> = (0..width).map(|_| rng.next_u32() as u8 & 0x1f | 0x20).collect();
    let mut bytes = base.repeat(width + 2);
    (0..width).for_each(|index| bytes[(index + 1) * width + index] ^= 1 << (rng.next_u32() % 5));
    let nulls = NullBuffer::from_iter((0..width + 2).map(|row| row <= width));
    let builder = new_null_array(data_type, width + 2).to_data().into_builder();
    let data = builder.buffers(vec![Buffer::from(&bytes[..])]).nulls(Some(nulls)).build().unwrap();
    TestColumn::new(make_array(data))
}

/// Returns pairwise different values of `data_type`. The match has no wildcard, so a new type must be covered.
fn make_values(data_type: &DataType) -> TestColumn {
    use DataType::*;
    let strings = ["a long string: é", "a long string: e", "A long string: é", "a long string: é ", "a", ""];
    let strings = strings.map(Some).into_iter().chain([None]);
    let binaries =
        [&b"\xc3\xa9"[..], b"e\xcc\x81", b"\xff", b"\xfe", b"\0", b""].map(Some).into_iter().chain([None]);
    let lists = [
        vec![Some(1), Some(2)],
        vec![Some(2), Some(1)],
        vec![Some(1), None],
        vec![Some(1)],
        vec![None],
        vec![],
    ];
    let lists = || lists.clone().map(Some).into_iter().chain([None]);
    match data_type {
        Null => TestColumn::new(NullArray::new(1)),
        Boolean => TestColumn::new(BooleanArray::from(vec![Some(false), Some(true), None])),
        Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | UInt64 | Float16 | Float32 | Float64
        | Date32 | Date64 => make_fixed_width(data_type),
        Timestamp(..) | Time32(_) | Time64(_) | Duration(_) | Interval(_) | FixedSizeBinary(_) => {
            make_fixed_width(data_type)
        }
        Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => make_fixed_width(data_type),
        Utf8 => TestColumn::new(StringArray::from_iter(strings)),
        LargeUtf8 => TestColumn::new(LargeStringArray::from_iter(strings)),
        Utf8View => TestColumn::new(StringViewArray::from_iter(strings)),
        Binary => TestColumn::new(BinaryArray::from_iter(binaries)),
        LargeBinary => TestColumn::new(LargeBinaryArray::from_iter(binaries)),
        BinaryView => TestColumn::new(BinaryViewArray::from_iter(binaries)),
        List(_) => TestColumn::new(ListArray::from_iter_primitive::<types::Int32Type, _, _>(lists())),
        LargeList(_) => {
            TestColumn::new(LargeListArray::from_iter_primitive::<types::Int32Type, _, _>(lists()))
        }
        ListView(_) => TestColumn::new(ListViewArray::from_iter_primitive::<types::Int32Type, _, _>(lists())),
        LargeListView(_) => {
            TestColumn::new(LargeListViewArray::from_iter_primitive::<types::Int32Type, _, _>(lists()))
        }
        FixedSizeList(..) => {
            TestColumn::new(FixedSizeListArray::from_iter_primitive::<types::Int32Type, _, _>(
                lists().take(3).chain([None]),
                2,
            ))
        }
        // `WRAPPERS` applies these to every other type.
        Struct(_) | Map(..) | Dictionary(..) | RunEndEncoded(..) => unreachable!(),
        Union(..) => TestColumn::new(new_null_array(data_type, 1)),
    }
}

fn make_map(keys: &TestColumn, values: &TestColumn) -> TestColumn {
    let key_field = Arc::new((*keys.0).clone().with_name("key").with_nullable(false));
    let entries =
        StructArray::from(vec![(key_field, keys.1.clone()), (values.make_field("value"), values.1.clone())]);
    let field = Field::new("entries", entries.data_type().clone(), false);
    TestColumn::new(MapArray::new(
        field.into(),
        OffsetBuffer::from_repeated_length(1, entries.len()),
        entries,
        None,
        false,
    ))
}

fn make_list(column: &TestColumn) -> TestColumn {
    TestColumn::new(ListArray::new(
        column.0.clone(),
        OffsetBuffer::from_repeated_length(1, column.1.len()),
        column.1.clone(),
        None,
    ))
}

fn make_struct(name: &str, column: &TestColumn) -> TestColumn {
    TestColumn::new(StructArray::from(vec![(column.make_field(name), column.1.clone())]))
}

/// Each puts the value of every row in another position.
const WRAPPERS: [fn(&TestColumn) -> TestColumn; 8] = [
    TestColumn::clone,
    make_list,
    |column| make_struct("field", column),
    |column| make_list(&make_struct("field", &make_list(column))),
    |column| make_map(&TestColumn::new(StringArray::from(vec!["key"; column.1.len()])), column),
    |column| {
        // Keys cannot be null, and only the last row may be.
        let len = column.1.len() - column.1.logical_null_count();
        make_map(
            &TestColumn(column.0.clone(), column.1.slice(0, len)),
            &TestColumn::new(Int8Array::from(vec![0; len])),
        )
    },
    |column| {
        let array =
            DictionaryArray::new(Int8Array::from_iter_values(0..column.1.len() as i8), column.1.clone());
        TestColumn((*column.0).clone().with_data_type(array.data_type().clone()).into(), Arc::new(array))
    },
    |column| {
        let array =
            RunArray::try_new(&Int32Array::from_iter_values(1..=column.1.len() as i32), &column.1).unwrap();
        let DataType::RunEndEncoded(run_ends, _) = array.data_type() else { unreachable!() };
        let data_type = DataType::RunEndEncoded(run_ends.clone(), column.make_field("values"));
        TestColumn::new(make_array(array.to_data().into_builder().data_type(data_type).build().unwrap()))
    },
];

/// Returns variants: `{"a": 1}`, then with another value, type, key and container, and the variant null.
fn make_variants() -> TestColumn {
    let values: [&[u8]; 7] = [
        b"\x02\x01\x00\x00\x02\x0c\x01",
        b"\x02\x01\x00\x00\x02\x0c\x02",
        b"\x02\x01\x00\x00\x02\x051",
        b"\x02\x01\x01\x00\x02\x0c\x01",
        b"\x03\x01\x00\x02\x0c\x01",
        b"\x00",
        b"\x00",
    ];
    make_variant_column(&values, Some(NullBuffer::from_iter((0..7).map(|row| row < 6))))
}

/// The metadata of each value is the dictionary `["a", "b"]`.
fn make_variant_column(values: &[&[u8]], nulls: Option<NullBuffer>) -> TestColumn {
    let fields = ["metadata", "value"].map(|name| Field::new(name, DataType::Binary, false));
    let columns = [vec![&b"\x01\x02\x00\x01\x02ab"[..]; values.len()], values.to_vec()];
    let columns = columns.map(|column| Arc::new(BinaryArray::from_vec(column)) as ArrayRef);
    TestColumn::new(StructArray::new(fields.to_vec().into(), columns.into(), nulls))
        .with_extension("arrow.parquet.variant", "")
}

/// Returns groups of columns that have the same storage, but a different type or type parameter.
fn make_groups() -> Vec<Vec<TestColumn>> {
    use DataType::*;
    use TimeUnit::*;
    let element = || Arc::new(Field::new_list_field(Int32, true));
    let units = [Second, Millisecond, Microsecond, Nanosecond];
    let timestamps =
        units.into_iter().flat_map(|unit| [Timestamp(unit, None), Timestamp(unit, Some("UTC".into()))]);
    let mut groups = vec![
        timestamps.collect(),
        [
            &units.map(Duration)[..],
            &[Time64(Microsecond), Time64(Nanosecond), Interval(IntervalUnit::DayTime)],
        ]
        .concat(),
        vec![
            Int64,
            Float64,
            Date64,
            Duration(Second),
            Timestamp(Second, None),
            Decimal64(18, 2),
            Decimal64(18, -2),
        ],
        vec![
            Int32,
            Float32,
            Date32,
            Time32(Second),
            Time32(Millisecond),
            Interval(IntervalUnit::YearMonth),
            Decimal32(9, 1),
        ],
        vec![Int16, Float16],
        vec![Decimal128(38, 0), Decimal128(38, 1), Interval(IntervalUnit::MonthDayNano), FixedSizeBinary(16)],
        vec![Decimal256(76, 0), Decimal256(76, 70)],
    ];
    let strings = [Utf8, LargeUtf8, Utf8View, Binary, LargeBinary, BinaryView];
    let lists = [List(element()), LargeList(element()), ListView(element()), LargeListView(element())];
    groups.extend(
        [Boolean, Int8, UInt8, UInt16, UInt32, UInt64]
            .into_iter()
            .chain(strings)
            .chain(lists)
            .map(|data_type| vec![data_type]),
    );
    let mut groups: Vec<Vec<_>> =
        groups.iter().map(|group| group.iter().map(make_values).collect()).collect();

    let extend = |storage: TestColumn, extensions: &[(&str, &str)]| {
        let columns =
            extensions.iter().map(|(name, metadata)| storage.clone().with_extension(name, metadata));
        columns.chain([storage.clone()]).collect()
    };
    let (tensor, bounds) = ("arrow.fixed_shape_tensor", make_struct("left", &make_values(&Int64)));
    let documents = [
        r#"{"a":1}"#,
        r#"{"a":"1"}"#,
        r#"{"A":1}"#,
        r#"{"a":1,"b":null}"#,
        "[1]",
        "1",
        r#""1""#,
        r#""x""#,
        "x",
        "null",
    ];
    groups.extend([
        extend(make_values(&FixedSizeBinary(16)), &[("arrow.uuid", "")]),
        extend(TestColumn::new(Int8Array::from(vec![Some(1), Some(0), None])), &[("arrow.bool8", "")]),
        extend(
            make_values(&FixedSizeBinary(12)),
            &[("parquet.int96", ""), ("parquet.int96", "UTC"), ("parquet.interval", "")],
        ),
        extend(
            make_values(&Int64),
            &[("pandas.period", r#"{"freq":"M"}"#), ("pandas.period", r#"{"freq":"D"}"#)],
        ),
        extend(
            bounds.clone(),
            &[("pandas.interval", r#"{"closed":"left"}"#), ("pandas.interval", r#"{"closed":"both"}"#)],
        ),
        extend(
            make_values(&FixedSizeList(element(), 2)),
            &[
                (tensor, r#"{"shape":[1,2]}"#),
                (tensor, r#"{"shape":[2,1]}"#),
                (tensor, r#"{"shape":[1,2],"permutation":[1,0]}"#),
                (tensor, r#"{"shape":[1,2],"dim_names":["x","y"]}"#),
            ],
        ),
        extend(
            bounds,
            &[
                ("arrow.variable_shape_tensor", ""),
                ("arrow.variable_shape_tensor", r#"{"permutation":[1,0]}"#),
            ],
        ),
        vec![
            TestColumn::new(StringArray::from_iter(documents.map(Some).into_iter().chain([None])))
                .with_extension("arrow.json", ""),
        ],
        vec![make_variants()],
        vec![
            make_struct("a", &make_values(&Int8)),
            make_struct("A", &make_values(&Int8)),
            make_list(&make_values(&Int8)),
        ],
    ]);
    groups
}

#[test]
fn each_value_matches_itself_and_no_mutation() {
    for column in make_groups().into_iter().flatten().chain([make_values(&DataType::Null)]) {
        for (index, wrap) in WRAPPERS.iter().enumerate() {
            let column = wrap(&column);
            let rows = || 0..column.1.len();
            let matched = count_matches(column.make_table(rows()), column.make_table(rows().rev())).unwrap();
            assert_eq!(matched, rows().len(), "wrapper {index}: {column:?}");
            // Any two rows differ in some bit of their index, and are on opposite sides for that bit.
            for bit in (0..6).map(|bit| 1 << bit).filter(|&bit| bit < rows().len()) {
                let [left, right] =
                    [0, bit].map(|side| column.make_table(rows().filter(|row| row & bit == side)));
                assert_eq!(count_matches(left, right).unwrap(), 0, "wrapper {index}: {column:?}");
            }
        }
    }
}

#[test]
fn the_same_storage_differs_under_another_type_parameter() {
    for group in make_groups() {
        for (index, left) in group.iter().enumerate() {
            for (right, wrap) in group[..index].iter().flat_map(|right| WRAPPERS.map(|wrap| (right, wrap))) {
                let (left, right) = (wrap(left), wrap(right));
                let matched = count_matches(left.make_table([0]), right.make_table([0])).unwrap();
                assert_eq!(matched, 0, "{:?} and {:?}", left.0, right.0);
            }
        }
    }
}

#[test]
fn unsupported_types_are_refused_by_name_in_every_position() {
    let union =
        DataType::Union(UnionFields::from_fields([Field::new("a", DataType::Int8, true)]), UnionMode::Sparse);
    let bytes = || make_values(&DataType::Binary);
    let shredded = make_struct("typed_value", &bytes()).with_extension("arrow.parquet.variant", "");
    let mut cases = vec![(make_values(&union), "Union"), (shredded, "shredded VARIANT")];
    cases.extend(
        ["arrow.opaque", "vendor.money", "arrow.uuid"].map(|name| (bytes().with_extension(name, ""), name)),
    );
    for (column, name) in cases {
        for wrap in WRAPPERS {
            let error = wrap(&column).make_table([]).err().expect(name).to_string();
            assert!(error.contains(name) && error.contains("\"v\""), "{error}");
        }
    }
}

#[test]
fn variants_are_compared_by_value_and_validated() {
    let compare = |left: &[u8], right: &[u8]| {
        let [left, right] = [left, right].map(|value| make_variant_column(&[value], None).make_table([0]));
        count_matches(left, right)
    };
    // `{"a": 1, "b": true}` with an int8, and `{"b": true, "a": 1}` with an int16.
    let object = b"\x02\x02\x00\x01\x00\x02\x03\x0c\x01\x04";
    assert_eq!(compare(object, b"\x02\x02\x01\x00\x00\x01\x04\x04\x10\x01\x00").unwrap(), 1);
    for len in 0..object.len() {
        let error = compare(&object[..len], &object[..len]).unwrap_err().to_string();
        assert!(error.contains("VARIANT value that is malformed"), "{error}");
    }
}

#[test]
fn null_dictionary_keys_are_null() {
    let strings = [None, Some("a"), None, Some("b"), Some("a"), None];
    let make_table = |column: TestColumn| {
        let schema = Arc::new(Schema::new([column.0, Field::new("id", DataType::Int8, false).into()]));
        let batch =
            RecordBatch::try_new(schema.clone(), vec![column.1, Arc::new(Int8Array::from_iter_values(0..6))]);
        Ok(DataSource::Table(Box::new(ArrowTable::new(
            "side",
            HeaderMode::Named,
            &schema,
            &[batch.unwrap()],
        )?)))
    };
    let dictionary = TestColumn::new(DictionaryArray::<types::Int8Type>::from_iter(strings));
    assert_eq!(
        count_matches(make_table(dictionary), make_table(TestColumn::new(StringArray::from_iter(strings))))
            .unwrap(),
        6
    );
}

#[test]
fn columns_keep_their_type_parameters() {
    let timestamp = make_values(&DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())));
    let cases = [
        (make_values(&DataType::Decimal128(12, 2)), "decimal(12,2)"),
        (make_values(&DataType::UInt16), "uint16"),
        (make_list(&make_values(&DataType::Float32)), "list<float32>"),
        (make_struct("at", &timestamp), "struct<at: timestamp[us, UTC]>"),
        (
            make_values(&DataType::Int64).with_extension("pandas.period", r#"{"freq":"M"}"#),
            "pandas.period[freq=M]",
        ),
    ];
    for (column, expected) in cases {
        let Ok(DataSource::Table(table)) = column.make_table([]) else { panic!("{expected} was refused") };
        assert_eq!(table.schema().columns[0].format_type(), expected);
    }
}
