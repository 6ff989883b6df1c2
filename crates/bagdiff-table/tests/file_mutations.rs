//! Changes, drops and duplicates each line of generated text files. The result must be "different" or an error,
//! except for the mutations in [`may_be_equal`].

use bagdiff::Resources;
use bagdiff_table::{Diff, Options};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    SepLine,
    Title,
    Metadata,
    Blank,
    Header,
    Data,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mutation {
    Drop,
    Duplicate,
    ReplaceCharacter,
    InsertCharacter,
    ChangeCase,
}

type Lines = Vec<(Role, String)>;

/// The complete list of mutations that can leave a file equal to the original.
fn may_be_equal(role: Role, mutation: Mutation) -> bool {
    use Mutation::{ChangeCase, Drop, Duplicate};
    matches!((role, mutation), (Role::Title, _) | (Role::Blank, Drop | Duplicate) | (Role::Header, ChangeCase))
        // A changed `sep=` line is a title.
        || role == Role::SepLine
}

fn choose<T: Copy>(rng: &mut TestRng, items: &[T]) -> T {
    items[rng.random_range(0..items.len())]
}

fn generate_value(rng: &mut TestRng, kind: usize) -> String {
    let (word, number) = (choose(rng, &["Ana", "Li Wei", "Omar", "Eve"]), rng.random_range(1..99));
    match (kind, rng.random_bool(0.5)) {
        (0, _) | (1, true) => number.to_string(),
        (1, false) => format!("-{number},5"),
        (2, _) | (3, true) => word.into(),
        (3, false) => format!("{word}{}x", choose(rng, &[",", ";", "|", ", "])),
        _ => format!("a{number}@example.org{}", choose(rng, &["", ";b@example.org"])),
    }
}

fn generate_delimited(rng: &mut TestRng) -> (&'static str, Lines) {
    let (extension, delimiter) =
        choose(rng, &[("csv", ","), ("csv", ";"), ("csv", "|"), ("tsv", "\t"), ("csv", "\t")]);
    let column_kinds: Vec<usize> = (0..rng.random_range(1..5)).map(|_| rng.random_range(0..5)).collect();
    let quotes_all = rng.random_bool(0.3);
    let format_row = |fields: &[String]| {
        let quote_field = |field: &String| {
            if quotes_all || field.contains(delimiter) { format!("\"{field}\"") } else { field.clone() }
        };
        fields.iter().map(quote_field).collect::<Vec<_>>().join(delimiter)
    };
    let mut lines = Lines::new();
    if rng.random_bool(0.15) {
        lines.push((Role::SepLine, format!("sep={delimiter}")));
    }
    let is_padded = rng.random_bool(0.5);
    let preamble_len = if column_kinds.len() > 1 { rng.random_range(0..3) } else { 0 };
    for _ in 0..preamble_len {
        let (role, mut fields) = match rng.random_bool(0.6) {
            true => (Role::Title, vec![choose(rng, &["Results", "Spring race"]).to_owned()]),
            false => (Role::Metadata, vec!["Balance".to_owned(), generate_value(rng, 1)]),
        };
        fields.resize(if is_padded { column_kinds.len() } else { fields.len() }, String::new());
        lines.push((role, format_row(&fields)));
    }
    if preamble_len > 0 && rng.random_bool(0.5) {
        lines.push((Role::Blank, String::new()));
    }
    lines.push((
        Role::Header,
        format_row(&["id", "name", "amount", "note"].map(String::from)[..column_kinds.len()]),
    ));
    for _ in 0..rng.random_range(1..5) {
        let fields: Vec<_> = column_kinds.iter().map(|&kind| generate_value(rng, kind)).collect();
        lines.push((Role::Data, format_row(&fields)));
    }
    (extension, lines)
}

fn generate_json_or_lines(rng: &mut TestRng) -> (&'static str, Lines) {
    const JSON_VALUES: [&str; 9] = [
        "null",
        "true",
        "\"text\"",
        "1.25",
        "123456789012345678901234567890.5",
        "[1,\"x\",9007199254740993]",
        r#"{"k":1,"k":2}"#,
        r#"{"p":{"q":"r"}}"#,
        r#"["\"x"]"#,
    ];
    let (extension, is_object) = (choose(rng, &["json", "jsonl", "txt"]), rng.random_bool(0.7));
    let (record_count, mut lines) = (rng.random_range(1..5), Lines::new());
    for index in 0..record_count {
        let [first, second] = [(); 2].map(|()| choose(rng, &JSON_VALUES));
        // The field names have no letters, because columns pair regardless of case.
        let record =
            if is_object { format!("{{\"1\": {first}, \"2\": {second}}}") } else { format!("[{first}]") };
        let separator = if extension == "json" && index + 1 < record_count { "," } else { "" };
        lines.push((Role::Data, record + separator));
        lines.extend(rng.random_bool(0.2).then(|| (Role::Blank, String::new())));
    }
    if extension == "json" {
        lines.insert(0, (Role::Data, "[".into()));
        lines.push((Role::Data, "]".into()));
    }
    (extension, lines)
}

/// Returns the lines that replace `line`, or `None` if it has no character to mutate.
fn mutate_line(rng: &mut TestRng, line: &str, mutation: Mutation) -> Option<Vec<String>> {
    let is_eligible =
        |byte: u8| byte.is_ascii_alphabetic() || mutation != Mutation::ChangeCase && byte.is_ascii_digit();
    let mut bytes = line.as_bytes().to_vec();
    let offsets: Vec<_> = (0..bytes.len()).filter(|&offset| is_eligible(bytes[offset])).collect();
    match (mutation, (!offsets.is_empty()).then(|| choose(rng, &offsets))) {
        (Mutation::Drop, _) => return Some(Vec::new()),
        (Mutation::Duplicate, _) => return Some(vec![line.into(); 2]),
        (_, None) => return None,
        (Mutation::ReplaceCharacter, Some(offset)) => {
            bytes[offset] = if bytes[offset] == b'7' { b'8' } else { b'7' }
        }
        (Mutation::InsertCharacter, Some(offset)) => bytes.insert(offset + 1, b'7'),
        (Mutation::ChangeCase, Some(offset)) => bytes[offset] ^= 0x20,
    }
    Some(vec![String::from_utf8(bytes).unwrap()])
}

/// Checks every mutation of `file_count` generated files, and returns how many of the files were readable.
fn check_mutations(
    file_count: usize,
    generate_file: fn(&mut TestRng) -> (&'static str, Lines),
    options: &Options,
) -> usize {
    use Mutation::*;
    let (mut rng, directory) =
        (TestRng::from_seed(RngAlgorithm::ChaCha, &[26; 32]), tempfile::tempdir().unwrap());
    let (resources, mut readable_count) = (Resources::default().with_max_threads(1), 0);
    for _ in 0..file_count {
        let ((extension, lines), terminator) = (generate_file(&mut rng), choose(&mut rng, &["\n", "\r\n"]));
        let original: Vec<_> = lines.iter().map(|(_, line)| line.clone()).collect();
        let is_equal_to_original = |other: &[String]| {
            let [left, right] = [("left", &original[..]), ("right", other)].map(|(name, lines)| {
                let path = directory.path().join(name).with_extension(extension);
                std::fs::write(&path, lines.join(terminator) + terminator).unwrap();
                path
            });
            Diff::new(left.into(), right.into(), options, &resources).is_ok_and(|diff| diff.equal())
        };
        if !is_equal_to_original(&original) {
            continue;
        }
        readable_count += 1;
        for (index, (role, line)) in lines.iter().enumerate() {
            // The first metadata row is the header when it is as wide as the table.
            let is_first = |role| lines[..index].iter().all(|line| line.0 != role);
            let is_header = *role == Role::Metadata && is_first(Role::Metadata);
            for mutation in [Drop, Duplicate, ReplaceCharacter, InsertCharacter, ChangeCase] {
                let Some(replacement) = mutate_line(&mut rng, line, mutation) else { continue };
                let mutated = [&original[..index], &replacement, &original[index + 1..]].concat();
                assert!(
                    may_be_equal(*role, mutation) || is_header && may_be_equal(Role::Header, mutation)
                        // Metadata rows on only one side are skipped, and reported.
                        || (*role, mutation) == (Role::Metadata, Drop) && lines.iter().filter(|line| line.0 == Role::Metadata).count() == 1
                        || !is_equal_to_original(&mutated),
                    "{extension}: {original:#?} equals {mutated:#?}"
                );
            }
        }
    }
    readable_count
}

#[test]
fn no_mutation_of_a_csv_or_tsv_line_is_hidden() {
    assert!(check_mutations(120, generate_delimited, &Options::default()) >= 80);
}

#[test]
fn no_mutation_is_hidden_when_the_key_shows_the_header() {
    assert!(check_mutations(60, generate_delimited, &Options::default().with_key(["id"])) >= 40);
}

#[test]
fn no_mutation_of_a_json_or_text_line_is_hidden() {
    assert_eq!(check_mutations(60, generate_json_or_lines, &Options::default()), 60);
}
