//! `bagdiff status`.

mod common;

use std::collections::HashMap;

use common::create_directory;

#[test]
fn each_record_has_a_row_in_order_of_first_appearance() {
    create_directory(&[
        ("entered.txt", "tom\nRoy, Ana\ntom\nli\n"),
        ("started.txt", "li\ntom\ntom\n"),
        ("finished.txt", "zoe\nli\ntom\n"),
    ])
    .run("status entered.txt started.txt finished.txt")
    .assert_status(1)
    .assert_stdout("value,entered,started,finished\ntom,2,2,1\n\"Roy, Ana\",1,0,0\nli,1,1,1\nzoe,0,0,1\n")
    .assert_stderr_contains(&[
        "4 entered, 3 started, 3 finished: the counts differ for 3 of 4 distinct records",
    ]);
}

#[test]
fn equal_counts_exit_with_zero() {
    let directory = create_directory(&[("a", "Ana\nli\nli\n"), ("b", "li\nANA\n")]);
    directory.run("status a b --loose case -q").assert_status(1).assert_stdout("");
    directory
        .run("status a b --loose case --unique --labels x,y")
        .assert_status(0)
        .assert_stdout("value,x,y\nAna,1,1\nli,1,1\n");
    directory.run_with_input("status a -", "li\nAna\nli\n").assert_status(0);
}

#[test]
fn a_key_is_compared_by_value_across_formats() {
    create_directory(&[
        ("chips.txt", "7\n8\n"),
        ("a.csv", "name,Bib\nAna,7.0\nLi,9\n"),
        ("b.jsonl", "{\"bib\": 9, \"time\": 61}\n{\"bib\": 7, \"time\": 58}\n"),
        ("empty.csv", ""),
    ])
    .run("status chips.txt a.csv b.jsonl empty.csv --key bib")
    .assert_stdout("Bib,chips,a,b,empty\n7,1,1,1,0\n8,1,0,0,0\n9,0,1,1,0\n");
}

#[test]
fn whole_rows_are_counted_by_column_name() {
    let directory = create_directory(&[
        ("a.csv", "x,y\n1,2\n3,4\n"),
        ("b.tsv", "y\tx\n2\t1\n3\t4\n"),
        ("c.csv", "x,y,z\n1,2,0\n"),
    ]);
    directory.run("status a.csv b.tsv c.csv").assert_error(&["c.csv", "\"z\"", "--key"]);
    directory.run("status a.csv b.tsv").assert_stdout("x,y,a,b\n1,2,1,1\n3,4,1,0\n4,3,0,1\n");
    directory
        .run("status a.csv b.tsv c.csv --ignore z --where x=1")
        .assert_status(0)
        .assert_stdout("x,y,a,b,c\n1,2,1,1,1\n");
}

#[test]
fn date_orders_are_inferred_for_each_list() {
    create_directory(&[
        ("a", "03/04/2024\n03/25/2024\n"),
        ("b", "04/03/2024\n25/03/2024\n"),
        ("c", "2024-03-25\n2024-03-04\n"),
    ])
    .run("status a b c --loose dates")
    .assert_status(0);
}

#[test]
fn bad_arguments_are_errors() {
    let directory = create_directory(&[("a", "x\n"), ("b.csv", "id\n1\n")]);
    directory.run("status a").assert_status(2);
    directory.run("status a absent").assert_error(&["absent"]);
    directory.run("status - -").assert_error(&["standard input"]);
    directory.run("status a a --labels x,y,z").assert_error(&["--labels", "2 lists"]);
    directory.run("status a b.csv --key bib").assert_error(&["no column \"bib\""]);
}

/// Under the memory limit, the long records overflow the hash table and spill.
#[test]
fn a_reading_option_must_apply_to_some_list() {
    let lists = create_directory(&[("a", "ana\n"), ("b", "ana\n"), ("c.csv", "ana\n")]);
    lists.run("status a b c.csv --no-header").assert_status(0);
    lists.run("status a b c.csv --sheet 1").assert_error(&["--sheet applies only to workbooks"]);
}

#[test]
fn counts_equal_those_of_a_hash_map_with_any_resources() {
    let mut state = 1u64;
    let mut generate_record = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let number = (state >> 33) % if state >> 62 == 0 { 5 } else { 40_000 };
        format!("{number:x>width$}", width = number as usize % 700)
    };
    let lists: [Vec<_>; 3] =
        [30_000, 20_000, 25_000].map(|count| (0..count).map(|_| generate_record()).collect());
    let (mut order, mut counts) = (Vec::new(), HashMap::<_, [u32; 3]>::new());
    for (index, list) in lists.iter().enumerate() {
        for record in list {
            order.extend((!counts.contains_key(record)).then_some(record));
            counts.entry(record).or_default()[index] += 1;
        }
    }
    let rows = order
        .iter()
        .map(|record| format!("{record},{}\n", counts[record].map(|count| count.to_string()).join(",")));
    let expected = rows.fold("value,a,b,c\n".to_owned(), |text, row| text + &row);
    let [a, b, c] = lists.each_ref().map(|list| list.join("\n"));
    let directory = create_directory(&[("a", &a), ("b", &b), ("c", &c)]);
    for resources in ["--threads 1", "--memory 32M"] {
        assert!(
            directory.run(&format!("status a b c {resources}")).assert_status(1).stdout == expected,
            "{resources}"
        );
    }
}
