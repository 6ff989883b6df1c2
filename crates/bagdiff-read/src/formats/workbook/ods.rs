//! Scans an ODS workbook for the contents that calamine would drop, misread or expand without bound.

use std::io::BufRead;

use bagdiff::{Error, Result};
use foldhash::HashMap;
use quick_xml::events::{BytesStart, Event};

use super::formulas::UNCALCULATED_FORMULA;
use super::limits::{CELL_BYTES, make_expansion_error};
use crate::MAX_COLUMNS;

/// calamine silently drops the rows of a sheet, and the spaces of a cell, beyond these limits.
const MAX_ROWS: u64 = 1 << 20;
const MAX_SPACES: u64 = 32_767;

/// For each sheet that has a cell which cannot be read, the row number of the first and the reason.
pub(super) type UnreadableCells = HashMap<usize, (u64, &'static str)>;

/// A row or cell that ODS stores once, with a repeat count.
#[derive(Clone, Copy, Default)]
struct Run {
    /// The 1-based position of its last repetition.
    end: u64,
    len: u64,
}

impl Run {
    fn advance(&mut self, len: u64) {
        *self = Self { end: self.end + len, len };
    }
}

/// The cell that is being parsed.
#[derive(Default)]
struct Cell {
    xml_offset: u64,
    space_count: u64,
    /// calamine finds a value: a value attribute, or paragraphs of the type `string`.
    has_value: bool,
    has_formula: bool,
    has_paragraph: bool,
    has_text: bool,
    has_invalid_boolean: bool,
}

impl Cell {
    fn new(tag: &BytesStart<'_>, xml_offset: u64) -> Self {
        let mut cell = Self { xml_offset, ..Self::default() };
        for attribute in tag.attributes().flatten() {
            match (attribute.key.as_ref(), &*attribute.value) {
                ("office:boolean-value", "true" | "false" | "TRUE" | "FALSE" | "0")
                | ("office:value-type", "string")
                | ("office:value" | "office:string-value" | "office:date-value" | "office:time-value", _) => {
                    cell.has_value = true;
                }
                ("office:boolean-value", _) => cell.has_invalid_boolean = true,
                ("table:formula", _) => cell.has_formula = true,
                _ => {}
            }
        }
        cell
    }

    /// Returns the reason that the cell cannot be read, if there is one.
    fn find_defect(&self) -> Option<&'static str> {
        if self.has_invalid_boolean {
            Some("a cell has an office:boolean-value other than true or false; save the workbook again")
        } else if self.has_value {
            None
        } else if self.has_text {
            Some("a cell has text but no value type; open the workbook in a spreadsheet and save it")
        } else {
            // LibreOffice saves an empty string result as an empty paragraph.
            (self.has_formula && !self.has_paragraph).then_some(UNCALCULATED_FORMULA)
        }
    }
}

fn read_count(tag: &BytesStart<'_>, attribute_name: &str) -> u64 {
    let attribute = tag.try_get_attribute(attribute_name).ok().flatten();
    attribute.and_then(|attribute| attribute.value.parse::<u32>().ok()).map_or(1, u64::from)
}

/// Scans `content.xml`. Fails if a sheet exceeds calamine's limits, or the cells need more than `max_bytes`.
/// Malformed XML is left for calamine to report.
pub(super) fn scan_content(name: &str, content: impl BufRead, max_bytes: u64) -> Result<UnreadableCells> {
    let (mut xml, mut buffer) = (quick_xml::Reader::from_reader(content), Vec::new());
    xml.config_mut().expand_empty_elements = true;
    xml.config_mut().check_end_names = false;
    let (mut row, mut column, mut cell) = (Run::default(), Run::default(), Cell::default());
    let (mut sheet_count, mut sheet_width, mut sheet_height) = (0usize, 0, 0);
    let (mut previous_sheets_cells, mut text_bytes) = (0u64, 0u64);
    // The depth below the open cell, and whether the open child of that cell is a paragraph.
    let (mut depth, mut is_in_paragraph) = (0usize, false);
    let mut unreadable = UnreadableCells::default();
    loop {
        buffer.clear();
        let offset = xml.buffer_position();
        match xml.read_event_into(&mut buffer) {
            Ok(Event::Start(tag)) => {
                depth += 1;
                match tag.name().as_ref() {
                    "table:table" => {
                        previous_sheets_cells += sheet_width * sheet_height;
                        (sheet_count, sheet_width, sheet_height, row) =
                            (sheet_count + 1, 0, 0, Run::default());
                    }
                    "table:table-row" => {
                        row.advance(read_count(&tag, "table:number-rows-repeated"));
                        column = Run::default();
                    }
                    "table:table-cell" | "table:covered-table-cell" => {
                        column.advance(read_count(&tag, "table:number-columns-repeated"));
                        (cell, depth) = (Cell::new(&tag, offset), 0);
                    }
                    "text:p" if depth == 1 => (cell.has_paragraph, is_in_paragraph) = (true, true),
                    "text:s" => cell.space_count += read_count(&tag, "text:c"),
                    _ => {}
                }
            }
            Ok(Event::Text(_) | Event::GeneralRef(_) | Event::CData(_)) => cell.has_text |= is_in_paragraph,
            Ok(Event::End(tag)) if tag.name().as_ref().ends_with("table-cell") => {
                if let Some(reason) = cell.find_defect() {
                    let line = row.end - row.len + 1;
                    unreadable.entry(sheet_count.saturating_sub(1)).or_insert((line, reason));
                }
                if !cell.has_value && !cell.has_formula {
                    continue;
                }
                if row.end > MAX_ROWS || column.end > MAX_COLUMNS as u64 || cell.space_count > MAX_SPACES {
                    let limits =
                        format!("{MAX_ROWS} rows, {MAX_COLUMNS} columns or {MAX_SPACES} spaces in a cell");
                    return Err(Error::input(name, format!("a sheet exceeds the limit of {limits}")));
                }
                (sheet_width, sheet_height) = (sheet_width.max(column.end), row.end);
                let cell_bytes = offset - cell.xml_offset + cell.space_count;
                text_bytes = text_bytes.saturating_add(cell_bytes.saturating_mul(row.len * column.len));
                if text_bytes.max((previous_sheets_cells + sheet_width * sheet_height) * CELL_BYTES)
                    > max_bytes
                {
                    return Err(make_expansion_error(name));
                }
            }
            Ok(Event::End(_)) => {
                depth = depth.saturating_sub(1);
                is_in_paragraph &= depth > 0;
            }
            Ok(Event::Eof) | Err(_) => return Ok(unreadable),
            Ok(_) => {}
        }
    }
}
