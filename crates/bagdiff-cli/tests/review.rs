//! `--accept`, `--derive` and `--total`.

mod common;

use common::{TestDirectory, compare, create_directory};
use serde_json::json;

fn create_lists(left: &str, right: &str, decisions: &str) -> TestDirectory {
    create_directory(&[("a", left), ("b", right), ("pairs.csv", decisions)])
}

#[test]
fn an_accepted_pair_is_changed_and_leaves_the_final_list() {
    let lists = create_lists(
        "Ingrid Solberg\nAna Roy\nTom\n",
        "Tom\nIngrid Solbreg\n",
        "left,right\nIngrid Solberg,Ingrid Solbreg\n",
    );
    lists.run("a b --accept pairs.csv --only left").assert_status(1).assert_stdout("Ana Roy\n");
    lists
        .run("a b --accept pairs.csv")
        .assert_stdout("- Ana Roy\n~ Ingrid Solberg → Ingrid Solbreg\n")
        .assert_stderr_contains(&[
            "1 matched, 1 changed, 1 only left",
            "pairs.csv: 1 pair accepted, 0 rejected",
        ]);
}

#[test]
fn each_decision_pairs_one_copy_and_a_surplus_one_is_reported() {
    let row = "이서연,이서언,예\n";
    for (row_count, changed, unpaired) in
        [(1, 1, json!([])), (2, 2, json!([])), (3, 2, json!([{"line": 4, "left": "이서연"}]))]
    {
        create_lists(
            &"이서연\n".repeat(3),
            &"이서언\n".repeat(2),
            &format!("left,right,accept\n{}", row.repeat(row_count)),
        )
        .run("a b --accept pairs.csv --format json")
        .assert_json_includes(json!({
            "summary": {"changed": changed, "only_left": 3 - changed, "only_right": 2 - changed},
            "decisions": {"accepted": changed, "unpaired": unpaired},
        }));
    }
}

#[test]
fn spaces_around_an_identity_count_only_if_a_row_has_them() {
    for (right, decisions) in [
        ("Roy, Ana\n", "left, right, accept\nAna, \"Roy, Ana\", yes\n"),
        ("Anna\n", "left, right\nAna, Anna\n"),
        (" Ana\n", "left,right\nAna, Ana\n"),
    ] {
        create_lists("Ana\n", right, decisions).run("a b --accept pairs.csv --only left").assert_stdout("");
    }
}

#[test]
fn a_decision_never_takes_a_matched_row() {
    create_lists("Ana\nLi\n", "Ana\nAnna\n", "left,right\nAna,Anna\n")
        .run("a b --accept pairs.csv")
        .assert_stdout("- Li\n+ Anna\n")
        .assert_stderr_contains(&["pairs.csv, line 2: \"Ana\" and \"Anna\" paired nothing"]);
}

#[test]
fn a_rejected_pair_is_neither_suggested_nor_hinted_and_an_undecided_one_is() {
    for (answer, count) in [("No", 0), ("", 1)] {
        let lists = create_lists(
            "Ingrid Solberg\n",
            "Ingrid Solbreg\n",
            &format!("left,right,accept\nIngrid Solberg,Ingrid Solbreg,{answer}\n"),
        );
        let document = lists.run("a b --suggest --accept pairs.csv --format json").parse_json();
        assert_eq!(
            (document["suggestions"].as_array().unwrap().len(), &document["summary"]["only_left"]),
            (count, &json!(1))
        );
        assert_eq!(lists.run("a b --accept pairs.csv").stderr.matches("--suggest").count(), count);
    }
}

#[test]
fn a_decision_on_a_duplicate_key_takes_the_most_similar_row() {
    let directory = create_directory(&[
        ("a.csv", "name,club\nMaria Silva,North\nMaria Silva,South\n"),
        ("b.csv", "name,club\nMaria Sliva,South\n"),
        ("pairs.csv", "left,right\nMARIA SILVA,maria sliva\n"),
    ]);
    directory
        .run("a.csv b.csv --key name --loose case --accept pairs.csv --only left")
        .assert_stdout("name,club\nMaria Silva,North\n");
}

#[test]
fn a_row_of_several_columns_is_identified_by_a_csv_record() {
    let directory = create_directory(&[
        ("a.csv", "name,n\n\"Roy, Ana\",1\nLi,2\n"),
        ("b.jsonl", "{\"n\": 7, \"name\": \"Ana Roy\"}\n"),
        ("pairs.csv", "left,right\n\"\"\"Roy, Ana\"\",1\",\"Ana Roy,7\"\n"),
    ]);
    for key in ["", " --key name,n"] {
        directory
            .run(&format!("a.csv b.jsonl --accept pairs.csv --only left{key}"))
            .assert_stdout("name,n\nLi,2\n");
    }
}

#[test]
fn decisions_apply_in_every_split_of_a_large_result() {
    let list = |prefix: &str| (0..150_000).map(|number| format!("{prefix} {number}\n")).collect::<String>();
    let decisions: String = (0..150_000)
        .step_by(1000)
        .map(|number| format!("runner {number},racer {}\n", 149_999 - number))
        .collect();
    let output = create_lists(&list("runner"), &list("racer"), &format!("left,right\n{decisions}"))
        .run("a b --accept pairs.csv --memory 32M");
    let changes: String = output
        .stdout
        .lines()
        .filter_map(|line| Some(line.strip_prefix("~ ")?.replace(" → ", ",") + "\n"))
        .collect();
    assert_eq!(changes, decisions);
    output.assert_stderr_contains(&["150 changed, 149850 only left, 149850 only right"]);
}

/// The samples were saved from an HTML report, and from a workbook report in LibreOffice.
#[test]
fn stored_decisions_stay_readable() {
    let left = "Marta Kowalski\nIngrid Solberg\n=Omar Haddad\nPriya Nair\n";
    let directory = create_directory(&[("a", left), ("b", "Marta Kowalksi\nSolberg Ingrid\n=Omar Hadad\n")])
        .with_file("decisions.csv", include_bytes!("samples/decisions.csv"))
        .with_file("decisions.xlsx", include_bytes!("samples/decisions.xlsx"));
    for name in ["decisions.csv", "decisions.xlsx"] {
        directory
            .run(&format!("a b --suggest --accept {name} --only left"))
            .assert_stdout("Ingrid Solberg\nPriya Nair\n")
            .assert_stderr_contains(&["2 pairs accepted, 1 rejected", "0 suggestions"]);
    }
}

#[test]
fn a_malformed_file_of_decisions_is_an_error() {
    create_lists("x\n", "y\n", "from,to\nx,y\n").run("a b --accept pairs.csv").assert_error(&[
        "pairs.csv",
        "\"left\" and \"right\"",
        "\"from\"",
    ]);
    create_lists("x\n", "y\n", "left,right,accept\nx,y,maybe\n")
        .run("a b --accept pairs.csv")
        .assert_error(&["pairs.csv, line 2", "maybe"]);
    create_lists("x\n", "y\n", "").run("a b --accept absent.csv").assert_error(&["absent.csv"]);
}

#[test]
fn the_distance_of_a_suggestion_is_measured_after_the_loose_rules() {
    compare("INGRID SOLBERG\n", "ingrid solberk\n", "a b --suggest --loose case --format json")
        .assert_json_includes(json!({"suggestions": [{"distance": 1}]}));
}

#[test]
fn concat_replaces_its_operands_and_skips_empty_values() {
    let left = "id,Given,Middle,Family\n1,Ana,,Roy\n2,Li,M,Wei\n3,Tom,,Okafor\n";
    compare(
        left,
        "id,Name\n2,Li M Wei\n1,Ana Roy\n",
        "a.csv b.csv --left-derive Name=concat(Given,Middle,Family) --only left",
    )
    .assert_stdout("id,Name\n3,Tom Okafor\n")
    .assert_stderr_contains(&["2 matched, 1 only left"]);
}

#[test]
fn differences_and_negations_are_exact() {
    let left = "paid-in,paid-out\n0.3,0.1\n,4.10\n99999999999999999999.5,-0.25\n7,7\n";
    compare(
        left,
        "net\n0.2\n-4.1\n99999999999999999999.75\n0\n",
        "a.csv b.csv --left-derive net=paid-in-paid-out",
    )
    .assert_status(0);
    compare(
        "id,x\n1,5\n2,\n3,-0.50\n",
        r#"[{"id":1,"x":-5},{"id":2,"x":null},{"id":3,"x":0.5}]"#,
        "a.csv b.json --right-derive x=-x",
    )
    .assert_status(0);
}

#[test]
fn a_derived_column_infers_the_decimal_mark_of_its_operands() {
    compare("a;b\n1,250;\n2,5;0,5\n", "n\n1.25\n2\n", "a.csv b.csv --left-derive n=a-b --loose numbers")
        .assert_status(0);
}

#[test]
fn a_bad_derivation_is_an_error() {
    let run =
        |options: &str| compare("a,b,c\n1,2,x\n\"1,200\",1,y\n", "n\n1\n", &format!("a.csv b.csv {options}"));
    run("--left-derive n=a*b").assert_error(&["--derive must be NAME=concat", "n=a*b"]);
    run("--left-derive a-b").assert_error(&["--derive must be"]);
    run("--left-derive n=a-z").assert_error(&["a.csv", "no column \"z\""]);
    run("--derive n=concat(a,b)").assert_error(&["b.csv", "--left-derive"]);
    run("--left-derive c=a-b").assert_error(&["\"c\" has the name of another column"]);
    run("--left-derive n=b-c").assert_error(&["a.csv, line 2", "\"c\"", "\"x\""]);
    run("--left-derive n=a-b").assert_error(&["a.csv, line 3", "--loose numbers"]);
}

#[test]
fn totals_tie_out_at_the_largest_scale() {
    let (left, right) = ("id,fee\n1,0.1\n2,0.2\n3,5\n4,\n", "id,fee\n1,0.1\n2,0.250\n5,-1\n");
    compare(left, right, "a.csv b.csv --key id --total FEE --format json")
        .assert_json_includes(json!({"totals": {"fee": {
            "left": "5.300", "matched_left": "0.100", "changed_left": "0.200", "only_left": "5.000",
            "right": "-0.650", "matched_right": "0.100", "changed_right": "0.250", "only_right": "-1.000",
        }}}))
        .assert_stderr_contains(&["total fee: 5.300 left, -0.650 right: 0.100 matched, 0.200 → 0.250 changed, 5.000 only left, -1.000 only right"]);
}

#[test]
fn totals_count_only_the_compared_rows_and_may_be_of_one_side() {
    let (left, right) = ("id,fee\n1,10\n1,20\n2,5\n3,7\n", "id,tax\n1,1.5\n1,2.5\n");
    compare(
        left,
        right,
        "a.csv b.csv --key id --columns id --unique --left-where id!=3 --total fee,tax --format json",
    )
    .assert_json_includes(
        json!({"totals": {"fee": {"left": "15", "only_left": "5"}, "tax": {"right": "1.5"}}}),
    );
}

#[test]
fn a_total_of_text_or_of_an_unknown_column_is_an_error() {
    compare("fee\n1\nfree\n", "fee\n1\n", "a.csv b.csv --total fee")
        .assert_error(&["a.csv, line 3", "\"free\""]);
    compare("fee\n1\n", "fee\n1\n", "a.csv b.csv --total fees").assert_error(&["no column \"fees\""]);
    compare("fee\n9e37\n9e37\n", "fee\n1\n", "a.csv b.csv --total fee").assert_error(&["exceeds 38 digits"]);
}

#[test]
fn a_statement_reconciles_with_a_ledger() {
    let statement = "Day,Sum\n2024-05-06,($7.50)\n2024-05-07,\"$3,000.00\"\n2024-05-31,($1.10)\n";
    let ledger = "Day,In,Out\n2024-05-07,3000,\n2024-05-03,,7.5\n";
    let options = "--right-derive Sum=In-Out --abs-tol Day=3d --total Sum --format json";
    compare(statement, ledger, &format!("a.csv b.csv --loose currency {options}")).assert_json_includes(json!({
        "summary": {"matched": 2, "only_left": 1, "only_right": 0},
        "totals": {"Sum": {"left": "2991.40", "right": "2992.50", "only_left": "-1.10", "only_right": "0.00"}},
    }));
    compare(statement, ledger, &format!("a.csv b.csv {options}"))
        .assert_error(&["a.csv, line 2", "--loose currency"]);
}

#[test]
fn sums_keep_currencies_apart() {
    let options = "a.csv b.csv --loose currency --left-derive n=a-b";
    compare("a,b\n$5.00,$7\n", "n\n($2)\n", options).assert_status(0);
    compare("a,b\n$5.00,$7\n", "n\n(€2)\n", options).assert_status(1);
    compare("a,b\n$5.00,€7\n", "n\n1\n", options).assert_error(&["line 2", "would subtract € from $"]);
    compare("n\n$1\n€1\n", "n\n1\n", "a.csv b.csv --loose currency --total n")
        .assert_error(&["line 3", "would add € to $"]);
}
