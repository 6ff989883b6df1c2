//! Workbooks that are built from raw XML, so that they can hold contents that no spreadsheet would save.

use bagdiff_read::ReadOptions;

use crate::support::*;

/// Returns the archive entries of an XLSX workbook whose sheets, `S1` and `S2`, have these `<row>` elements.
pub fn build_xlsx_entries(sheets: &[&str]) -> Vec<(&'static str, String)> {
    const TYPES: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let format_sheets =
        |format_sheet: &dyn Fn(usize) -> String| (1..=sheets.len()).map(format_sheet).collect::<String>();
    let format_relationship = |id: &str, kind: &str, target: &str| {
        format!(r#"<Relationship Id="{id}" Type="{TYPES}/{kind}" Target="{target}"/>"#)
    };
    let names = format_sheets(&|n| format!(r#"<sheet name="S{n}" sheetId="{n}" r:id="r{n}"/>"#));
    let relationships = format_sheets(&|n| {
        format_relationship(&format!("r{n}"), "worksheet", &format!("worksheets/{n}.xml"))
    });
    let formats = r#"<xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="46"/>"#;
    let mut parts = vec![
        (
            "_rels/.rels",
            format!(
                "<Relationships>{}</Relationships>",
                format_relationship("r", "officeDocument", "xl/workbook.xml")
            ),
        ),
        ("xl/workbook.xml", format!(r#"<workbook xmlns:r="{TYPES}"><sheets>{names}</sheets></workbook>"#)),
        ("xl/_rels/workbook.xml.rels", format!("<Relationships>{relationships}</Relationships>")),
        ("xl/styles.xml", format!("<styleSheet><cellXfs>{formats}</cellXfs></styleSheet>")),
        ("xl/sharedStrings.xml", "<sst><si><t>a</t></si><si><t>b</t></si></sst>".into()),
    ];
    let sheets = sheets.iter().map(|rows| format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"));
    parts.extend(["xl/worksheets/1.xml", "xl/worksheets/2.xml"].into_iter().zip(sheets));
    parts
}

pub const XLSX_ROWS: &str = r#"
    <row r="2"><c r="B2" t="s"><v>0</v></c><c r="C2" t="s"><v>1</v></c></row>
    <row r="3"><c r="B3"><v>1.5</v></c><c r="C3" s="1"><v>45360</v></c></row>
    <row r="5"><c r="B5" t="b"><v>1</v></c><c r="C5" s="1"><v>45360.99999999999</v></c></row>
    <row r="6"><c r="B6" t="e"><v>#N/A</v></c><c r="C6" s="2"><v>1.5</v></c></row>
    <row r="7"><c r="B7"><f>1+1</f><v>2</v></c><c r="C7" t="str"><f>""</f><v></v></c></row>
    <row r="8"><c r="B8" t="inlineStr"><is><t>007</t></is></c><c r="C8" t="str"><f>""</f><v/></c></row>"#;

/// Returns the archive entries of an ODS workbook. Each row and each cell has a repeat count.
pub fn build_ods_entries(rows: &[(u32, &[(u32, &str)])]) -> Vec<(&'static str, String)> {
    let format_cell = |&(repeat_count, text): &(u32, &str)| {
        let start = format!(r#"<table:table-cell table:number-columns-repeated="{repeat_count}""#);
        match text {
            "" => start + "/>",
            _ => format!(r#"{start} office:value-type="string"><text:p>{text}</text:p></table:table-cell>"#),
        }
    };
    let format_row = |&(repeat_count, cells): &(u32, &[_])| {
        let cells: String = cells.iter().map(format_cell).collect();
        format!(r#"<table:table-row table:number-rows-repeated="{repeat_count}">{cells}</table:table-row>"#)
    };
    let table = format!(
        r#"<table:table table:name="S">{}</table:table>"#,
        rows.iter().map(format_row).collect::<String>()
    );
    vec![
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet".into()),
        ("META-INF/manifest.xml", "<manifest:manifest/>".into()),
        ("content.xml", format!("<office:document-content>{table}</office:document-content>")),
    ]
}

fn read_xlsx(sheets: &[&str], sheet: Option<&str>) -> bagdiff::Result<Contents> {
    read_bytes(
        "a.xlsx",
        make_zip(&build_xlsx_entries(sheets)),
        &ReadOptions { sheet: sheet.map(String::from), ..ReadOptions::default() },
    )
}

fn read_ods(rows: &[(u32, &[(u32, &str)])]) -> bagdiff::Result<Contents> {
    read_bytes("a.ods", make_zip(&build_ods_entries(rows)), &make_headerless_options())
}

#[test]
fn cells_keep_their_types_and_rows() {
    let contents = read_xlsx(&[XLSX_ROWS], None).unwrap();
    assert_eq!(contents.columns, ["a", "b"]);
    assert_eq!(
        contents.join_values(),
        ["1.5|2024-03-09", "true|2024-03-10", "#N/A|36:00:00", "2|∅", "007|∅"]
    );
    assert_eq!(contents.lines(), [3, 5, 6, 7, 8]);
}

#[test]
fn a_formula_with_no_saved_result_is_rejected() {
    assert_refused(
        read_xlsx(&["<row><c><f>1+1</f><v/></c></row>"], None),
        "line 1: a formula has no saved result",
    );
}

#[test]
fn several_non_empty_sheets_require_the_sheet_option() {
    let other = "<row><c><v>1</v></c></row><row><c><v>2</v></c></row>";
    assert_refused(read_xlsx(&[XLSX_ROWS, other], None), r#"["S1", "S2"] all hold data"#);
    assert_refused(read_xlsx(&[XLSX_ROWS, other], Some("S3")), r#"the sheets are ["S1", "S2"]"#);
    for contents in [
        read_xlsx(&[XLSX_ROWS, other], Some("s2")),
        read_xlsx(&[XLSX_ROWS, other], Some("2")),
        read_xlsx(&["", other], None),
    ] {
        assert_eq!(contents.unwrap().join_values(), ["2"]);
    }
}

#[test]
fn empty_ranges_are_not_materialized() {
    let distant_rows =
        r#"<row r="1"><c r="A1"><v>1</v></c></row><row r="1048576"><c r="A1048576"><v>2</v></c></row>"#;
    assert_eq!(read_xlsx(&[distant_rows], None).unwrap().lines(), [1 << 20]);
    let padded = read_ods(&[(2, &[(2, "a"), (16_382, "")]), (1_048_574, &[(16_384, "")])]);
    assert_eq!(padded.unwrap().join_values(), ["a|a", "a|a"]);
}

#[test]
fn repeat_counts_above_the_sheet_limits_are_rejected() {
    assert_refused(read_ods(&[(2_000_000, &[(1, "a")])]), "1048576 rows");
    assert_refused(read_ods(&[(1, &[(1, "a"), (16_383, ""), (1, "b")])]), "16384 columns");
    assert_refused(read_ods(&[(1, &[(1, r#"a<text:s text:c="40000"/>b"#)])]), "32767 spaces");
}

#[test]
fn a_workbook_above_the_expansion_limit_is_rejected() {
    assert_refused(read_ods(&[(9_000, &[(9_000, "a")])]), "expands past the limit");
    assert_refused(read_ods(&[(1_000_000, &[(1, &"a".repeat(9_000))])]), "expands past the limit");
    let mut parts = build_xlsx_entries(&[&r#"<row><c t="s"><v>0</v></c></row>"#.repeat(400)]);
    parts[4].1 = format!("<sst><si><t>{}</t></si></sst>", "a".repeat(2 << 20));
    assert_refused(read_bytes("a.xlsx", make_zip(&parts), &ReadOptions::default()), "expands past the limit");
}

#[test]
fn a_duplicate_cell_is_rejected() {
    let rows = r#"<row r="1"><c r="A1"><v>1</v></c><c r="A1"><v>2</v></c></row>"#;
    assert_refused(read_xlsx(&[rows], None), "line 1: the cell in column 1 is a duplicate");
}

#[test]
fn a_serial_number_is_whole_seconds_only_within_its_rounding_error() {
    for (style, serial, expected) in [
        // 15, 16 and 17 significant digits, as LibreOffice, openpyxl and Excel write.
        (1, "45360.4166666667", "2024-03-09 10:00:00"),
        (1, "45360.41666666666", "2024-03-09 10:00:00"),
        (1, "45360.416666666664", "2024-03-09 10:00:00"),
        (1, "45360.416666666686", "2024-03-09 10:00:00.000002"),
        (1, "45360.4166666668", "2024-03-09 10:00:00.000012"),
        // The difference of two serial numbers.
        (2, "0.35416666667151731", "08:30:00"),
        (1, "-18109", "1850-06-01"),
        (1, "-0.25", "-06:00:00"),
    ] {
        let rows =
            format!(r#"<row><c t="s"><v>0</v></c></row><row><c s="{style}"><v>{serial}</v></c></row>"#);
        assert_eq!(read_xlsx(&[&rows], None).unwrap().join_values(), [expected], "{serial}");
    }
}
