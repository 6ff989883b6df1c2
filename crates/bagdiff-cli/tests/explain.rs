//! `--summary` finds the causes and segments that are planted in generated tables, and none in random changes.

mod common;

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray, TimestampMillisecondArray};
use bagdiff_read::Value;
use bagdiff_read::time::Timespec;
use common::{CommandOutput, TestDirectory, compare, create_directory};
use serde_json::{Value as Json, json};

const ROW_COUNT: i64 = 3_000;
const MILLIS_PER_HOUR: i64 = 3_600_000;
const MILLIS_PER_DAY: i64 = 24 * MILLIS_PER_HOUR;
/// 2024-03-01.
const FIRST_DAY: i64 = 19_783;

struct Random(u64);

impl Random {
    fn next_below(&mut self, bound: i64) -> i64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((self.0 >> 33) % bound as u64) as i64
    }

    fn choose(&mut self, words: &str) -> String {
        let words: Vec<_> = words.split(' ').collect();
        words[self.next_below(words.len() as i64) as usize].into()
    }
}

#[derive(Clone, PartialEq)]
struct Sale {
    id: i64,
    country: String,
    plan: String,
    town: String,
    title: String,
    items: Option<i64>,
    total: f64,
    ratio: f64,
    paid_at: i64,
}

fn generate_sale(id: i64, random: &mut Random) -> Sale {
    let word_count = 3 + random.next_below(6);
    Sale {
        id,
        country: random.choose("DE FR IT US JP KR"),
        plan: random.choose("free team school"),
        town: random.choose("Zürich Malmö Lyon Oslo Kraków Évora 서울"),
        title: Vec::from_iter((0..word_count).map(|_| random.choose("a an red über green yellow"))).join(" "),
        items: Some(1 + random.next_below(500)),
        total: (500 + random.next_below(100_000)) as f64 / 100.0,
        ratio: (1 + random.next_below(1 << 30)) as f64 / 7_777_777.0,
        paid_at: (FIRST_DAY + random.next_below(30)) * MILLIS_PER_DAY + random.next_below(MILLIS_PER_DAY),
    }
}

fn generate_sales(row_count: i64, seed: u64) -> Vec<Sale> {
    let mut random = Random(seed);
    (1..=row_count).map(|id| generate_sale(id, &mut random)).collect()
}

fn encode_csv(sales: &[Sale]) -> Vec<u8> {
    let rows = sales.iter().map(|Sale { id, country, plan, town, title, items, total, ratio, paid_at }| {
        let items = items.map_or(String::new(), |items| items.to_string());
        let paid_at = Value::DateTime(Timespec::from_units::<1000>(*paid_at)).to_str().unwrap();
        format!("{id},{country},{plan},{town},{title},{items},{total:.2},{ratio},{paid_at}\n")
    });
    ("id,country,plan,town,title,items,total,ratio,paid_at\n".to_owned() + &rows.collect::<String>()).into()
}

fn encode_parquet(sales: &[Sale]) -> Vec<u8> {
    let collect_text =
        |get: fn(&Sale) -> &String| Arc::new(StringArray::from_iter_values(sales.iter().map(get)));
    let collect_floats =
        |get: fn(&Sale) -> f64| Arc::new(Float64Array::from_iter_values(sales.iter().map(get)));
    let columns: [(_, ArrayRef); _] = [
        ("id", Arc::new(Int64Array::from_iter_values(sales.iter().map(|sale| sale.id)))),
        ("country", collect_text(|sale| &sale.country)),
        ("plan", collect_text(|sale| &sale.plan)),
        ("town", collect_text(|sale| &sale.town)),
        ("title", collect_text(|sale| &sale.title)),
        ("items", Arc::new(Int64Array::from_iter(sales.iter().map(|sale| sale.items)))),
        ("total", collect_floats(|sale| sale.total)),
        ("ratio", collect_floats(|sale| sale.ratio)),
        (
            "paid_at",
            Arc::new(TimestampMillisecondArray::from_iter_values(sales.iter().map(|sale| sale.paid_at))),
        ),
    ];
    let (batch, mut bytes) = (RecordBatch::try_from_iter(columns).unwrap(), Vec::new());
    let mut writer = parquet::arrow::ArrowWriter::try_new(&mut bytes, batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
    bytes
}

fn write_csv_pair(left: &[Sale], right: &[Sale]) -> TestDirectory {
    create_directory(&[]).with_file("a.csv", encode_csv(left)).with_file("b.csv", encode_csv(right))
}

/// Returns the JSON summaries of the tables as CSV and as Parquet.
fn summarize(left: &[Sale], right: &[Sale], options: &str) -> [CommandOutput; 2] {
    let directory = write_csv_pair(left, right)
        .with_file("a.parquet", encode_parquet(left))
        .with_file("b.parquet", encode_parquet(right));
    ["csv", "parquet"].map(|format| {
        directory.run(&format!("a.{format} b.{format} --summary --format json {options}")).assert_status(1)
    })
}

fn apply_change(sales: &[Sale], mut change: impl FnMut(&mut Sale)) -> Vec<Sale> {
    let mut changed = sales.to_vec();
    changed.iter_mut().for_each(&mut change);
    changed
}

fn count_sales(sales: &[Sale], predicate: impl Fn(&Sale) -> bool) -> usize {
    sales.iter().filter(|sale| predicate(sale)).count()
}

fn round_to_cents(amount: f64) -> f64 {
    (amount * 100.0).round() / 100.0
}

fn get_day(sale: &Sale) -> i64 {
    sale.paid_at / MILLIS_PER_DAY - FIRST_DAY + 1
}

#[test]
fn each_kind_of_cause_is_found_with_its_exact_count() {
    type Change = fn(&mut Sale);
    let cases: [(&str, Json, Change); _] = [
        ("items", json!({"kind": "offset", "value": "1"}), |sale| {
            sale.items = sale.items.map(|items| items + 1)
        }),
        ("total", json!({"kind": "offset", "value": "-2.35"}), |sale| {
            sale.total = round_to_cents(sale.total - 2.35)
        }),
        ("paid_at", json!({"kind": "offset", "value": "5.5h"}), |sale| {
            sale.paid_at += 11 * MILLIS_PER_HOUR / 2
        }),
        ("total", json!({"kind": "scale", "value": "0.81"}), |sale| {
            sale.total = round_to_cents(sale.total * 0.81)
        }),
        ("total", json!({"kind": "scale", "value": "1.08437"}), |sale| {
            sale.total = round_to_cents(sale.total * 1.08437)
        }),
        ("ratio", json!({"kind": "scale", "value": "-100"}), |sale| sale.ratio *= -100.0),
        ("ratio", json!({"kind": "noise"}), |sale| sale.ratio *= 1.0 + 1e-13 * (sale.id % 7) as f64),
        ("ratio", json!({"kind": "noise"}), |sale| sale.ratio = f64::from(sale.ratio as f32)),
        ("ratio", json!({"kind": "rounded", "value": "2", "side": "right"}), |sale| {
            sale.ratio = round_to_cents(sale.ratio)
        }),
        ("total", json!({"kind": "rounded", "value": "0"}), |sale| sale.total = sale.total.floor()),
        ("paid_at", json!({"kind": "rounded", "value": "1s"}), |sale| sale.paid_at -= sale.paid_at % 1000),
        ("title", json!({"kind": "truncated", "value": "20", "unit": "characters"}), |sale| {
            sale.title = sale.title.chars().take(20).collect::<String>().trim_end().into();
        }),
        ("title", json!({"kind": "truncated", "value": "16", "unit": "bytes"}), |sale| {
            sale.title.truncate(sale.title.floor_char_boundary(16));
        }),
        ("town", json!({"kind": "mojibake", "side": "right"}), |sale| {
            sale.town = sale.town.bytes().map(char::from).collect()
        }),
        ("items", json!({"kind": "to_null"}), |sale| sale.items = None),
        ("plan", json!({"kind": "replaced", "from": "team", "value": "business"}), |sale| {
            sale.plan = sale.plan.replace("team", "business");
        }),
        ("items", json!({"kind": "replaced", "from": null, "value": "0"}), |sale| sale.items = Some(0)),
    ];
    for (seed, (column, mut cause, change)) in (1..).zip(cases) {
        let (left, mut random) = (generate_sales(1_000, seed), Random(seed + 100));
        let right = apply_change(&left, |sale| {
            if random.next_below(3) == 0 {
                change(sale)
            }
        });
        cause["rows"] = left.iter().zip(&right).filter(|(left, right)| left != right).count().into();
        for output in summarize(&left, &right, "--key id") {
            output.assert_json_includes(
                json!({"column_changes": [{"column": column, "rows": cause["rows"], "causes": [cause]}]}),
            );
        }
    }
}

#[test]
fn a_cause_on_the_left_names_that_side() {
    let right = generate_sales(200, 1);
    let left = apply_change(&right, |sale| {
        (sale.items, sale.ratio) = (None, round_to_cents(sale.ratio));
        sale.town = sale.town.replace("É", "Ã‰");
    });
    for output in summarize(&left, &right, "--key id") {
        output.assert_json_includes(json!({"column_changes": [
            {"column": "items", "causes": [{"kind": "from_null", "rows": 200}]},
            {"column": "ratio", "causes": [{"kind": "rounded", "side": "left", "rows": 200}]},
            {"column": "town", "causes": [{"kind": "mojibake", "side": "left", "rows": count_sales(&right, |sale| sale.town == "Évora")}]},
        ]}));
    }
}

#[test]
fn a_cause_that_starts_after_the_first_rows_is_counted_in_all() {
    let left = generate_sales(12_000, 2);
    let right =
        apply_change(&left, |sale| sale.paid_at -= if sale.id <= 8_000 { 5 } else { 4 } * MILLIS_PER_HOUR);
    for output in summarize(&left, &right, "--key id") {
        output.assert_stderr_contains(&["paid_at: 12,000 rows, shifted by −5 h or −4 h\n"]).assert_json_includes(json!({
            "column_changes": [{"max_difference": "5h", "causes": [{"value": "-5h", "rows": 8_000}, {"value": "-4h", "rows": 4_000}]}],
            "segments": [],
        }));
    }
}

#[test]
fn a_fault_in_one_column_is_located_among_noise_in_all_rows() {
    let left = generate_sales(ROW_COUNT, 3);
    let is_faulty = |sale: &Sale| sale.plan == "school" && sale.country == "DE";
    let right = apply_change(&left, |sale| {
        sale.ratio *= 1.0 + 1e-14;
        sale.total = if is_faulty(sale) { round_to_cents(sale.total * 0.81) } else { sale.total };
    });
    let count = count_sales(&left, is_faulty);
    for output in summarize(&left, &right, "--key id") {
        let segment =
            json!({"where": {"country": "DE", "plan": "school"}, "rows": count, "segment_rows": count});
        output.assert_json_includes(json!({
            "column_changes": [{"column": "ratio", "segments": []}, {"column": "total", "segments": [segment]}],
            "segments": [],
        }));
    }
    let expected =
        format!("total: {count} rows, × 0.81, all where country = DE and plan = school; largest difference");
    let directory = write_csv_pair(&left, &right);
    let summary = directory.run("a.csv b.csv --key id --summary");
    assert!(summary.stdout.lines().nth(1).unwrap().starts_with(&expected), "{}", summary.stdout);
    assert!(summary.stdout.lines().count() < 10);
    directory.run("a.csv b.csv --key id").assert_stderr_contains(&[&expected]);
}

#[test]
fn each_kind_of_segment_is_found_with_its_exact_counts() {
    let sales = generate_sales(ROW_COUNT, 4);
    type Predicate = fn(&Sale) -> bool;
    let cases: [(Json, Predicate); _] = [
        (json!({"country": "JP"}), |sale| sale.country == "JP"),
        (json!({"plan": "free", "town": "Lyon"}), |sale| sale.plan == "free" && sale.town == "Lyon"),
        (json!({"paid_at": "2024-03-10"}), |sale| get_day(sale) == 10),
        (json!({"paid_at": {"min": "2024-03-21", "max": "2024-03-27"}}), |sale| {
            (21..=27).contains(&get_day(sale))
        }),
        (json!({"id": {"min": "951", "max": "1200"}}), |sale| (951..=1200).contains(&sale.id)),
    ];
    for (conditions, is_inside) in cases {
        let count = count_sales(&sales, is_inside);
        let rest: Vec<_> = sales.iter().filter(|sale| !is_inside(sale)).cloned().collect();
        let changed = apply_change(&sales, |sale| sale.items = sale.items.filter(|_| !is_inside(sale)));
        for (status, left, right) in
            [("only_left", &sales, &rest), ("only_right", &rest, &sales), ("changed", &sales, &changed)]
        {
            for output in summarize(left, right, "--key id") {
                let segment =
                    json!({"status": status, "where": conditions, "rows": count, "segment_rows": count});
                assert_eq!(output.parse_json()["segments"], json!([segment]));
            }
        }
    }
}

#[test]
fn partial_segments_are_found_among_random_differences_and_respect_filters() {
    let (left, mut random) = (generate_sales(ROW_COUNT, 5), Random(6));
    let mut is_dropped = |sale: &Sale| {
        random.next_below(100)
            < if sale.country == "KR" {
                70
            } else if get_day(sale) == 3 {
                100
            } else {
                1
            }
    };
    let (dropped, right): (Vec<_>, Vec<_>) = left.iter().cloned().partition(|sale| is_dropped(sale));
    let create_segment = |conditions: Json, is_inside: fn(&Sale) -> bool| {
        let [rows, segment_rows] =
            [&dropped, &left].map(|sales| count_sales(sales, |sale| is_inside(sale) && sale.plan != "free"));
        json!({"status": "only_left", "where": conditions, "rows": rows, "segment_rows": segment_rows})
    };
    let expected = json!([
        create_segment(json!({"country": "KR"}), |sale| sale.country == "KR"),
        create_segment(json!({"paid_at": "2024-03-03"}), |sale| get_day(sale) == 3),
    ]);
    for output in summarize(&left, &right, "--where plan!=free") {
        assert_eq!(output.parse_json()["segments"], expected);
    }
}

#[test]
fn a_range_larger_than_the_sample_has_exact_bounds() {
    let format_lines = |numbers: &mut dyn Iterator<Item = u32>| {
        numbers.map(|number| format!("{number}\n")).collect::<String>()
    };
    let (left, right) =
        (format_lines(&mut (1..=250_000)), format_lines(&mut (1..=100_000).chain(130_001..=250_000)));
    let output = compare(&left, &right, "a.txt b.txt --summary");
    assert_eq!(output.stdout.lines().nth(1), Some("only left: all 30,000 rows of value = 100001 to 130000"));
}

#[test]
fn random_differences_get_no_cause_and_no_segment() {
    for seed in 0..24 {
        let (left, mut random) = (generate_sales([60, 400, 2_000][seed as usize % 3], seed), Random(!seed));
        let one_in = [3, 10, 40, 5][seed as usize % 4];
        let mut right = apply_change(&left, |sale| {
            let (other, is_small) = (generate_sale(sale.id, &mut random), seed % 2 == 0);
            let step = random.next_below(11) - 5;
            match random.next_below(7 * one_in) {
                0 => sale.country = other.country,
                1 => sale.plan = other.plan,
                2 => sale.title = other.title,
                3 => sale.items = if is_small { sale.items.map(|items| items + step) } else { other.items },
                4 => {
                    sale.total =
                        if is_small { round_to_cents(sale.total + step as f64 / 100.0) } else { other.total }
                }
                5 => sale.ratio = if is_small { sale.ratio * (1.0 + other.ratio / 1e4) } else { other.ratio },
                6 => sale.paid_at = if is_small { sale.paid_at + 1000 * step } else { other.paid_at },
                _ => {}
            }
        });
        right.retain(|sale| sale.id > 1 && random.next_below(one_in) > 0);
        for output in summarize(&left, &right, "--key id") {
            let json = output.parse_json();
            assert_eq!(json["segments"], json!([]), "seed {seed}");
            for change in json["column_changes"].as_array().unwrap() {
                assert_eq!(
                    [&change["causes"], &change["segments"]],
                    [&json!([]); 2],
                    "seed {seed}: {change}"
                );
            }
        }
    }
}

#[test]
fn rows_that_were_loaded_twice_are_extra_copies() {
    let left = generate_sales(500, 7);
    let mut right = [&left[..], &left[100..140]].concat();
    // Neither a new row nor a different row with an existing key is a copy.
    right.extend([Sale { id: 9_000, ..left[0].clone() }, Sale { items: None, ..left[1].clone() }]);
    for output in
        ["--key id", "--ignore title"].into_iter().flat_map(|options| summarize(&left, &right, options))
    {
        output
            .assert_json_includes(
                json!({"summary": {"only_right": 42}, "extra_copies": {"left": 0, "right": 40}}),
            )
            .assert_stderr_contains(&["only right: 40 rows are extra copies of matched rows"]);
    }
}

#[test]
fn a_plain_run_on_large_inputs_says_that_its_findings_are_from_a_sample() {
    let format_table = |factor: u32| {
        "id,v\n".to_owned() + &String::from_iter((1..=60_000).map(|id| format!("{id},{}\n", id * factor)))
    };
    compare(&format_table(1), &format_table(3), "a.csv b.csv --key id --limit 0").assert_stderr_contains(&[
        "in the first 2,000 changed rows (--summary explains all):\n  v: 2,000 rows, × 3",
    ]);
}
