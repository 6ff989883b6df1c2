//! The report as a workbook: a summary, and a sheet for each table, whose rows stream into the file.

use std::fs::File;
use std::io::{self, BufWriter};

use bagdiff::{Error, Result, Side};
use bagdiff_table::{Diff, DiffKind};
use rust_xlsxwriter::utility::check_sheet_name;
use rust_xlsxwriter::{DataValidation, IgnoreError, Workbook, Worksheet, XlsxError};
use unicode_width::UnicodeWidthStr;

use super::notes::{format_source_name, list_notes};
use super::overview::Overview;
use super::table::{Cell, Column, DecisionColumns, Item, Table, format_answer};
use super::wording::{format_default_heading, format_kind_heading, get_side_label, localize};
use super::xlsx_cells::{CellWriter, MAX_CELL_UNITS, Number, NumberFormat, Style};
use super::xlsx_summary::write_summary;
use crate::phrases::{format_grouped, truncate_text};

/// The limits of Excel: rows below a header, and columns.
const MAX_SHEET_ROWS: u64 = 1_048_575;
const MAX_SHEET_COLUMNS: usize = 16_384;
/// Widths and types are taken from this many rows. Widths go up to this many characters.
const SAMPLE_ROWS: u64 = 500;
const MAX_COLUMN_WIDTH: usize = 60;
/// A page header holds 255 characters, so each of its three names has at most this many before escaping.
const MAX_HEADER_NAME_CHARACTERS: usize = 36;
/// A sheet of this many cells may pass the 4 GiB that a plain zip archive allows.
const ZIP64_CELL_THRESHOLD: u64 = 10_000_000;

#[derive(Clone, Copy)]
struct ColumnLayout {
    /// The width in characters. Hangul and Han take two each.
    width: usize,
    /// All the sampled text is numbers or dates. Otherwise `102` stays text, like the `007` beside it.
    parses_text: bool,
    /// Some sampled value is a number or a date.
    has_numbers: bool,
}

struct Writer<'a> {
    diff: &'a Diff,
    book: Workbook,
    cells: CellWriter<'a>,
    /// The notes of the summary, which gain one for each of Excel's limits that a table exceeded.
    notes: Vec<String>,
}

pub fn write(diff: &Diff, file: &File) -> Result<()> {
    let (overview, notes) = (Overview::new(diff, DecisionColumns::Workbook)?, list_notes(diff)?);
    diff.resources()
        .progress
        .begin_stage("writing the report", overview.tables.iter().map(Table::count_rows).sum());
    let mut book = Workbook::new();
    let is_huge = |table: &Table<'_>| {
        table.count_rows().min(MAX_SHEET_ROWS) * table.columns.len() as u64 >= ZIP64_CELL_THRESHOLD
    };
    book.use_zip_large_file(overview.tables.iter().any(is_huge));
    book.save_to_writer_start(BufWriter::new(file.try_clone().map_err(Error::Output)?))
        .map_err(convert_error)?;
    // The summary comes first but is filled last, once it is known what did not fit.
    let title = localize!(diff, "Summary", "요약");
    set_page_titles(
        book.add_worksheet().set_name(&title).map_err(convert_error)?.set_active(true),
        diff,
        &title,
    );

    let mut writer = Writer { diff, book, cells: CellWriter::new(diff), notes };
    overview.tables.iter().try_for_each(|table| writer.write_table(table))?;
    writer.finish(&overview).map_err(convert_error)
}

/// Prints `title` and the names of the inputs at the top of each page, and its number at the bottom.
fn set_page_titles(sheet: &mut Worksheet, diff: &Diff, title: &str) {
    let escape = |text: &str| {
        truncate_text(text, MAX_HEADER_NAME_CHARACTERS).replace(char::is_control, " ").replace('&', "&&")
    };
    let [left, right] = Side::BOTH.map(|side| escape(&format_source_name(diff, side)));
    sheet.set_header(format!("&L&B{}&R{left} / {right}", escape(title))).set_footer("&C&P / &N");
}

/// Returns the title of `table`, without the labels if Excel does not accept them in the name of a sheet.
fn choose_sheet_name(diff: &Diff, table: &Table<'_>) -> String {
    let titles = Side::BOTH.map(|side| format_kind_heading(diff, DiffKind::Only(side)).to_lowercase());
    let is_valid = |title: &String| {
        check_sheet_name(&format!("{title} 99")).and(check_sheet_name(title)).is_ok()
            && !title.contains(char::is_control)
    };
    match table.get_kind() {
        Some(DiffKind::Only(side)) if titles[0] == titles[1] || !titles.iter().all(is_valid) => {
            format_default_heading(diff, side)
        }
        _ => table.title.clone(),
    }
}

impl Writer<'_> {
    /// Writes a table on as many sheets as it takes.
    fn write_table(&mut self, table: &Table<'_>) -> Result<()> {
        let (diff, name, layouts) =
            (self.diff, choose_sheet_name(self.diff, table), choose_layouts(self.diff, table)?);
        if table.count_rows() > MAX_SHEET_ROWS {
            self.notes.push(localize!(
                diff,
                "{name} has more rows than a sheet holds, and continues on \"{name} 2\".",
                "\"{name}\" 시트에 다 들어가지 않은 행은 \"{name} 2\" 시트에 이어집니다."
            ));
        }
        if let count @ 1.. = table.columns.len().saturating_sub(MAX_SHEET_COLUMNS) {
            self.notes.push(localize!(
                diff,
                "{name} has more columns than a sheet holds; the last {count} are left out.",
                "\"{name}\" 시트에 다 들어가지 않아 마지막 {count}개 열은 뺐습니다."
            ));
        }
        self.begin_sheet(table, &name, 0, &layouts).map_err(convert_error)?;
        let (mut row_count, progress) = (0, &diff.resources().progress);
        table.visit_rows(u64::MAX, |cells, item| {
            if row_count > 0 && row_count % MAX_SHEET_ROWS == 0 {
                self.begin_sheet(table, &name, row_count, &layouts).map_err(convert_error)?;
            }
            let convert = |index: usize| convert_number(table, item?, index, layouts[index].parses_text);
            self.write_row((row_count % MAX_SHEET_ROWS + 1) as u32, cells, convert).map_err(convert_error)?;
            row_count += 1;
            progress.advance(1);
            progress.check_cancelled()
        })
    }

    /// Adds the sheet for the rows after the first `row_count`, with its header.
    fn begin_sheet(
        &mut self,
        table: &Table<'_>,
        name: &str,
        row_count: u64,
        layouts: &[ColumnLayout],
    ) -> Result<(), XlsxError> {
        let sheet = self.book.add_worksheet_with_streaming()?;
        match row_count / MAX_SHEET_ROWS {
            0 => sheet.set_name(name)?,
            full => sheet.set_name(format!("{name} {}", full + 1))?,
        };
        let (last_row, last_column) =
            ((table.count_rows() - row_count).min(MAX_SHEET_ROWS) as u32, (layouts.len() - 1) as u16);
        sheet.set_freeze_panes(1, 0)?.autofilter(0, 0, last_row, last_column)?;
        sheet.ignore_error_range(0, 0, last_row, last_column, IgnoreError::NumberStoredAsText)?;
        sheet.set_landscape().set_print_fit_to_pages(1, 0).set_repeat_rows(0, 0)?;
        set_page_titles(sheet, self.diff, &table.title);
        if table.get_kind().is_none() && last_row > 0 {
            let answers = [true, false].map(|is_accepted| format_answer(self.diff, is_accepted));
            sheet.add_data_validation(
                1,
                0,
                last_row,
                0,
                &DataValidation::new().allow_list_strings(&answers)?,
            )?;
        }
        for (index, (layout, column)) in (0..).zip(layouts.iter().zip(&table.columns)) {
            sheet.set_column_width(index, layout.width as f64)?;
            let style =
                if layout.parses_text && layout.has_numbers { Style::FigureHeader } else { Style::Header };
            self.cells.write_text(sheet, (0, index), &format_heading(self.diff, column), style)?;
        }
        Ok(())
    }

    /// Writes `cells`, each as text unless `convert` returns a number for its index.
    fn write_row(
        &mut self,
        row: u32,
        cells: &[Cell<'_>],
        convert: impl Fn(usize) -> Option<Number>,
    ) -> Result<(), XlsxError> {
        let Some(sheet) = self.book.worksheets_mut().last_mut() else { return Ok(()) };
        for (column, cell) in (0..MAX_SHEET_COLUMNS as u16).zip(cells) {
            let (number, style) = match cell {
                Cell::Count(count) => {
                    (Some(Number(*count as f64, NumberFormat::Code("0"))), Style::LineNumber)
                }
                Cell::Changed { side, .. } => {
                    (convert(column.into()), [Style::ChangedLeft, Style::ChangedRight][*side])
                }
                Cell::Answer(_) => (None, Style::Input),
                _ if cell.get_text().is_empty() => continue,
                Cell::Note(_) => (None, Style::Note),
                Cell::Text(_) | Cell::Null => (convert(column.into()), Style::Data),
            };
            match number {
                Some(number) => self.cells.write_number(sheet, (row, column), number, style)?,
                None => self.cells.write_text(sheet, (row, column), cell.get_text(), style)?,
            }
        }
        Ok(())
    }

    fn finish(mut self, overview: &Overview<'_>) -> Result<(), XlsxError> {
        if self.cells.truncated_cell_count > 0 {
            let [limit, count] = [MAX_CELL_UNITS as u64, self.cells.truncated_cell_count].map(format_grouped);
            self.notes.push(localize!(
                self.diff,
                "Cells truncated at the {limit} characters that Excel holds: {count}. Each ends by saying so.",
                "엑셀의 한도인 {limit}자에서 잘린 칸이 {count}개 있습니다."
            ));
        }
        write_summary(self.book.worksheet_from_index(0)?, &mut self.cells, overview, &self.notes)?;
        self.book.save_to_writer_finish()
    }
}

fn format_heading(diff: &Diff, column: &Column) -> String {
    column.side.map_or_else(
        || column.name.clone(),
        |side| format!("{} ({})", column.name, get_side_label(diff, side)),
    )
}

/// Returns the number or date in the column at `index`, unless the other value of a change would look the same.
fn convert_number(table: &Table<'_>, item: &Item<'_>, index: usize, parses_text: bool) -> Option<Number> {
    let [value, other] = table.get_typed_values(item, index, parses_text);
    Number::from_value(&value?).filter(|number| {
        other.and_then(|other| Number::from_value(&other)).is_none_or(|other| other.0 != number.0)
    })
}

/// Returns the layout of each column that fits a sheet.
fn choose_layouts(diff: &Diff, table: &Table<'_>) -> Result<Vec<ColumnLayout>> {
    // A header needs space for its filter button.
    let create_layout = |column| ColumnLayout {
        width: format_heading(diff, column).width() + 3,
        parses_text: true,
        has_numbers: false,
    };
    let mut layouts: Vec<_> = table.columns.iter().take(MAX_SHEET_COLUMNS).map(create_layout).collect();
    table.visit_rows(SAMPLE_ROWS, |cells, item| {
        for (index, (layout, cell)) in layouts.iter_mut().zip(cells).enumerate() {
            let value = item.and_then(|item| table.get_typed_values(item, index, true)[0]);
            let number_width = value.as_ref().and_then(Number::from_value).map_or(0, Number::estimate_width);
            layout.width = layout.width.max(cell.get_text().width()).max(number_width);
            layout.has_numbers |= number_width > 0 || matches!(cell, Cell::Count(_));
            layout.parses_text &= value.is_some() || cell.get_text().trim().is_empty();
        }
        Ok(())
    })?;
    layouts.iter_mut().for_each(|layout| layout.width = (layout.width + 2).clamp(9, MAX_COLUMN_WIDTH));
    Ok(layouts)
}

fn convert_error(error: XlsxError) -> Error {
    match error {
        XlsxError::IoError(error) => Error::Output(error),
        other => Error::Output(io::Error::other(other.to_string())),
    }
}
