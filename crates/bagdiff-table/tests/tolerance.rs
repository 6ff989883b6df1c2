//! Tolerances against integer arithmetic, and keyless matching against a brute-force maximum matching.

use bagdiff::compare::Counts;
use bagdiff::{PerSide, Resources, Result, Side};
use bagdiff_table::{Diff, DiffKind, Options};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

/// An exact group, and three values in tenths.
type Row = (u8, [i64; 3]);

fn compare_texts(
    texts: PerSide<String>,
    extension: &str,
    options: &Options,
    check: impl FnOnce(&Diff),
) -> Result<Counts> {
    let directory = tempfile::tempdir().unwrap();
    let [left, right] = Side::BOTH.map(|side| {
        let path = directory.path().join(format!("{}.{extension}", side.name()));
        std::fs::write(&path, &texts[side]).unwrap();
        path.into()
    });
    let diff = Diff::new(left, right, options, &Resources::default())?;
    check(&diff);
    Ok(diff.counts())
}

/// Whole values are written as integers.
fn format_rows(rows: &[Row], extension: &str) -> String {
    let format_row = |(group, values): &Row| {
        let [x, y, z] = values.map(|tenths| tenths as f64 / 10.0);
        match extension {
            "csv" => format!("g{group},{x},{y},{z}\n"),
            _ => format!("{{\"g\": \"g{group}\", \"x\": {x}, \"y\": [{y}, {{\"z\": {z}}}]}}\n"),
        }
    };
    rows.iter()
        .map(format_row)
        .fold(if extension == "csv" { "g,x,y,z\n" } else { "" }.to_owned(), |text, row| text + &row)
}

fn count_maximum_matching(left: &[Row], right: &[Row], is_match: &dyn Fn(&Row, &Row) -> bool) -> usize {
    let Some((first, rest)) = left.split_first() else { return 0 };
    let count_with = |index: usize| {
        1 + count_maximum_matching(rest, &[&right[..index], &right[index + 1..]].concat(), is_match)
    };
    let with_first = (0..right.len()).filter(|&index| is_match(first, &right[index])).map(count_with).max();
    with_first.unwrap_or(0).max(count_maximum_matching(rest, right, is_match))
}

fn remove_rows(rows: &[Row], removed: &[Row]) -> Vec<Row> {
    let mut removed = removed.to_vec();
    let is_kept = |row: &&Row| {
        removed.iter().position(|other| other == *row).map(|index| removed.remove(index)).is_none()
    };
    rows.iter().filter(is_kept).copied().collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn the_matching_is_as_large_as_a_brute_force_one(
        mut sides in [(); 2].map(|()| vec((prop_oneof![5 => Just(0u8), 1 => Just(1u8)], [-6..16i64, 5..12i64, 9..12i64]), 1..7)),
        (dimension_count, abs_tenths, rel_percent) in (select(&[1, 1, 2, 3]), select(&[0, 1, 3, 5, 10]), select(&[0, 0, 25, 50, 150])),
        (extension, is_named, has_key) in (select(&["csv", "jsonl"]), any::<bool>(), any::<bool>()),
    ) {
        sides.iter_mut().flatten().for_each(|row| row.1[dimension_count..].fill(10));
        let is_match = |left: &Row, right: &Row| left.0 == right.0 && left.1.iter().zip(right.1).all(|(&a, b)| {
            let is_exact = !is_named && a % 10 == 0 && b % 10 == 0;
            a == b || !is_exact && 100 * (a - b).abs() <= (100 * abs_tenths).max(rel_percent * a.abs().max(b.abs()))
        });
        let prefixes: &[&str] = if !is_named { &[""] } else if extension == "csv" { &["x=", "y=", "z="] } else { &["x=", "y="] };
        let assign = |amount: String| prefixes.iter().map(|prefix| format!("{prefix}{amount}").as_str().into()).collect();
        let options = Options { abs_tol: assign(format!("{abs_tenths}e-1")), rel_tol: assign(format!("{rel_percent}e-2")), ..Options::default() };

        let [left, right] = [remove_rows(&sides[0], &sides[1]), remove_rows(&sides[1], &sides[0])];
        let expected = count_maximum_matching(&left, &right, &is_match);
        let texts = sides.each_ref().map(|rows| format_rows(rows, extension));
        let counts = compare_texts(texts, extension, &options.with_key(has_key.then_some("g")), |diff| {
            // The rows that are not reported must match each other.
            let mut reported = PerSide::<Vec<Row>>::default();
            let get_row = |side: Side, line: u64| sides[side][line as usize - 1 - usize::from(extension == "csv")];
            for kind in DiffKind::DIFFERENCES {
                diff.visit_rows(kind, u64::MAX, |row| {
                    reported[kind.side()].push(get_row(kind.side(), row.row.line));
                    reported[Side::Right].extend(row.right_row.map(|right| get_row(Side::Right, right.line)));
                    assert_eq!(row.changed_columns.is_empty(), row.right_row.is_none());
                    Ok(())
                }).unwrap();
            }
            let matched = [remove_rows(&left, &reported[0]), remove_rows(&right, &reported[1])];
            assert_eq!(count_maximum_matching(&matched[0], &matched[1], &is_match), expected);
        }).unwrap();
        prop_assert_eq!((counts.within_tolerance, counts.matched), (expected as u64, (sides[0].len() - left.len() + expected) as u64));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn decimal_text_of_any_length_is_compared_exactly(
        scale in 1..24usize,
        tolerance_digits in 0..20u32,
        rows in vec((any::<i128>(), 1..24u32, -2..3i128, any::<bool>()), 200),
    ) {
        let tolerance = 3 * 10i128.pow(tolerance_digits);
        let format_units = |units: i128| {
            let digits = format!("{:01$}", units.abs(), scale + 1);
            let (whole, fraction) = digits.split_at(digits.len() - scale);
            format!("{}{whole}.{fraction}", if units < 0 { "-" } else { "" })
        };
        let get_units = |side: usize, index: usize| {
            let (seed, digit_count, step, is_near) = rows[index];
            seed % 10i128.pow(digit_count) + side as i128 * (tolerance + step * if is_near { 1 } else { tolerance / 3 })
        };
        let format_row = |side, index| format!("{index},{},a", format_units(get_units(side, index)));
        let counts = compare_columns(rows.len(), format_row, &format_units(tolerance)).unwrap();
        prop_assert_eq!(counts.matched as usize, rows.iter().filter(|row| row.2 <= 0).count());
    }
}

fn compare_columns(
    row_count: usize,
    format_row: impl Fn(usize, usize) -> String,
    abs_tol: &str,
) -> Result<Counts> {
    let texts = [0, 1].map(|side| {
        (0..row_count).fold("id,x,y\n".to_owned(), |text, index| text + &format_row(side, index) + "\n")
    });
    compare_texts(texts, "csv", &Options { abs_tol: vec![abs_tol.into()], ..Options::default() }, |_| {})
}

#[test]
fn a_column_whose_first_fraction_is_late_still_has_the_tolerance() {
    let format_row = |side, index| {
        format!("{index},{index}.5{side},{}", if index == 2_900 && side == 1 { "7.01" } else { "7" })
    };
    assert_eq!(compare_columns(3_000, format_row, "0.01").unwrap().within_tolerance, 3_000);
}

#[test]
fn thousands_of_rows_that_are_all_close_match() {
    let format_row = |side, index| format!("a,1.{index:04}{side},2.{:04}{side}", index * 7 % 3_000);
    assert_eq!(compare_columns(3_000, format_row, "1").unwrap().within_tolerance, 3_000);
}

#[test]
fn the_boundary_is_exact_at_any_magnitude() {
    for (left, right, abs_tol, is_match) in [
        ("123456789012345678901234567890.10", "123456789012345678901234567890.11", "0.01", true),
        ("123456789012345678901234567890.10", "123456789012345678901234567890.110000000001", "0.01", false),
        ("9007199254740992", "9007199254740993", "x=0.5", false),
        ("9007199254740992", "9007199254740993", "x=1", true),
        ("1.0e-999999999", "0.01", "0.01", true),
        ("-1.0e-999999999", "0.01", "0.01", false),
        ("1.0e999999999", "1.1e999999999", "1e300", false),
        ("2024-03-09T10:00:00.000000001", "2024-03-09 10:00:00.500000001", "500ms", true),
        ("2024-03-09T10:00:00.000000001", "2024-03-09 10:00:00.500000002", "500ms", false),
        ("2024-03-09T10:00:00Z", "2024-03-09T12:00:01+02:00", "1s", true),
        ("2024-03-09T10:00:00Z", "2024-03-09T10:00:01", "1d", false),
        ("2024-03-09", "2024-03-10T12:00:00", "1.5d", true),
        ("09:00:00", "11:00:00", "2h", true),
        ("2024-03-09", "2024-03-10", "100000", false),
        ("1.5", "2.5", "3d", false),
        ("007", "7.0", "1", false),
        ("12e345", "12.0e345", "1", false),
        ("inf", "1e308", "1e308", false),
        ("NaN", "0.0", "1", false),
    ] {
        let counts = compare_columns(1, |side, _| format!("a,{},b", [left, right][side]), abs_tol).unwrap();
        assert_eq!(counts.equal(), is_match, "{left} and {right} at {abs_tol}");
    }
}
