//! Iterates over the cells of a sheet in any workbook format, and rejects those whose value is not known.

use std::io::{BufReader, Cursor};
use std::ops::ControlFlow;

use bagdiff::{Error, Result};
use calamine::{CellErrorType, Data, DataRef, Ods, Reader, SheetType, Sheets, Xls, XlsOptions, Xlsb, Xlsx};
use foldhash::HashSet;

use super::formulas::{UNCALCULATED_FORMULA, is_placeholder, is_xls_from_library, requires_recalculation};
use super::limits::{Archive, CELL_BYTES};
use super::ods::{self, UnreadableCells};
use crate::Format;

/// The 0-based row and column of a cell.
pub(super) type CellPosition = (u32, u32);
type CellCallback<'a> = &'a mut dyn FnMut(CellPosition, DataRef<'_>) -> Result<ControlFlow<()>>;

pub(super) struct Workbook<'a> {
    pub name: &'a str,
    sheets: Sheets<Cursor<&'a [u8]>>,
    /// A formula result of 0 or the empty string may never have been calculated.
    has_placeholders: bool,
    /// The workbook has pictures or linked data types in cells, each of which is saved as `#VALUE!`.
    has_rich_values: bool,
    unreadable_cells: UnreadableCells,
}

pub(super) fn make_decode_error(name: &str, error: impl Into<calamine::Error>) -> Error {
    Error::input(name, format!("cannot read the workbook ({})", error.into()))
        .with_hint("if it is in another format, set `input`; otherwise save it again, without a password")
}

impl<'a> Workbook<'a> {
    /// Parses the file in `bytes`, which `archive` also reads if it is a ZIP file.
    pub fn open(
        name: &'a str,
        bytes: &'a [u8],
        mut archive: Option<Archive<'a>>,
        format: Format,
        max_bytes: u64,
    ) -> Result<Self> {
        let unreadable_cells = match archive.as_mut().map(|archive| archive.by_name("content.xml")) {
            Some(Ok(content)) if format == Format::Ods => {
                ods::scan_content(name, BufReader::new(content), max_bytes)?
            }
            _ => UnreadableCells::default(),
        };
        let file = Cursor::new(bytes);
        let sheets = match format {
            Format::Xls => {
                let mut options = XlsOptions::default();
                options.max_cells = (max_bytes / CELL_BYTES) as usize;
                Xls::new_with_options(file, options).map(Sheets::Xls).map_err(calamine::Error::from)
            }
            Format::Xlsb => Xlsb::new(file).map(Sheets::Xlsb).map_err(calamine::Error::from),
            Format::Ods => Ods::new(file).map(Sheets::Ods).map_err(calamine::Error::from),
            _ => Xlsx::new(file).map(Sheets::Xlsx).map_err(calamine::Error::from),
        };
        Ok(Self {
            name,
            sheets: sheets.map_err(|error| make_decode_error(name, error))?,
            has_placeholders: archive
                .as_mut()
                .map_or_else(|| is_xls_from_library(bytes), requires_recalculation),
            has_rich_values: archive
                .is_some_and(|archive| archive.index_for_name("xl/richData/rdrichvalue.xml").is_some()),
            unreadable_cells,
        })
    }

    pub fn list_worksheets(&self) -> Vec<String> {
        let sheets = self.sheets.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        sheets.map(|sheet| sheet.name.clone()).collect()
    }

    /// Calls `on_cell` for the non-empty cells of `sheet` in row-major order, until it breaks.
    pub fn visit_cells(&mut self, sheet: &str, on_cell: CellCallback<'_>) -> Result<()> {
        let Self { name, has_placeholders, has_rich_values, .. } = *self;
        let make_cell_error =
            |line: u64, reason: &str| Error::input_at(name, line, format!("{reason} (sheet {sheet:?})"));
        let sheet_index = self.sheets.sheets_metadata().iter().position(|other| other.name == sheet);
        if let Some(&(line, reason)) = sheet_index.and_then(|index| self.unreadable_cells.get(&index)) {
            return Err(make_cell_error(line, reason));
        }
        let formulas = self.locate_suspect_formulas(sheet).map_err(|error| make_decode_error(name, error))?;
        let mut visit = |position: CellPosition, value: DataRef<'_>, is_formula: bool| {
            let line = u64::from(position.0) + 1;
            match &value {
                _ if is_formula
                    && (value == DataRef::Empty || has_placeholders && is_placeholder(&value)) =>
                {
                    Err(make_cell_error(line, UNCALCULATED_FORMULA))
                }
                DataRef::Error(CellErrorType::Value) if has_rich_values => Err(make_cell_error(
                    line,
                    "a cell may hold a picture or a linked data type, which cannot be compared; clear it or convert it to text",
                )),
                DataRef::Empty | DataRef::SharedString("") => Ok(true),
                DataRef::String(text) if text.is_empty() => Ok(true),
                _ => on_cell(position, value).map(|flow| flow.is_continue()),
            }
        };
        match &mut self.sheets {
            Sheets::Xlsx(workbook) => {
                let mut reader =
                    workbook.worksheet_cells_reader(sheet).map_err(|error| make_decode_error(name, error))?;
                while let Some(cell) = reader
                    .next_cell_with_formula_metadata()
                    .map_err(|error| make_decode_error(name, error))?
                    && visit(cell.pos, cell.value, cell.formula.is_some())?
                {}
            }
            Sheets::Xlsb(workbook) => {
                let mut reader =
                    workbook.worksheet_cells_reader(sheet).map_err(|error| make_decode_error(name, error))?;
                while let Some(cell) = reader.next_cell().map_err(|error| make_decode_error(name, error))?
                    && visit(
                        cell.get_position(),
                        cell.get_value().clone(),
                        formulas.contains(&cell.get_position()),
                    )?
                {}
            }
            workbook => {
                let range =
                    workbook.worksheet_range(sheet).map_err(|error| make_decode_error(name, error))?;
                let (top, left) = range.start().unwrap_or_default();
                for (row, column, value) in range.used_cells() {
                    let position = (top + row as u32, left + column as u32);
                    if !visit(position, borrow_data(value), formulas.contains(&position))? {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    /// Returns the formula cells of an XLS or XLSB sheet whose results may be placeholders.
    fn locate_suspect_formulas(&mut self, sheet: &str) -> Result<HashSet<CellPosition>, calamine::Error> {
        let mut positions = HashSet::default();
        match &mut self.sheets {
            Sheets::Xls(workbook) if self.has_placeholders => {
                let range = workbook.worksheet_formula(sheet)?;
                let (top, left) = range.start().unwrap_or_default();
                positions.extend(
                    range.used_cells().map(|(row, column, _)| (top + row as u32, left + column as u32)),
                );
            }
            Sheets::Xlsb(workbook) if self.has_placeholders => {
                let mut reader = workbook.worksheet_cells_reader(sheet)?;
                while let Some(cell) = reader.next_formula()? {
                    positions.insert(cell.get_position());
                }
            }
            _ => {}
        }
        Ok(positions)
    }
}

fn borrow_data(value: &Data) -> DataRef<'_> {
    match value {
        Data::Int(value) => DataRef::Int(*value),
        Data::Float(value) => DataRef::Float(*value),
        Data::String(text) => DataRef::SharedString(text),
        Data::Bool(value) => DataRef::Bool(*value),
        Data::DateTime(value) => DataRef::DateTime(*value),
        Data::DateTimeIso(text) => DataRef::DateTimeIso(text.clone()),
        Data::DurationIso(text) => DataRef::DurationIso(text.clone()),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::Empty => DataRef::Empty,
    }
}
