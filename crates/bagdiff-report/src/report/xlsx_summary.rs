//! The first sheet of a workbook: the findings, the figures that tie out, and how the inputs were compared.

use bagdiff::Side;
use rust_xlsxwriter::{Worksheet, XlsxError};
use unicode_width::UnicodeWidthStr;

use super::notes::list_options;
use super::overview::{Overview, Reconciliation};
use super::wording::{format_side_heading, localize};
use super::xlsx_cells::{CellWriter, Number, NumberFormat, Style};

/// The widths of the column of labels and of the three columns of figures, in characters.
const COLUMN_WIDTHS: [usize; 4] = [30, 21, 21, 21];
const LAST_COLUMN: u16 = 3;
const MAX_PROSE_LINES: usize = 20;

struct SummaryWriter<'a, 'b> {
    sheet: &'a mut Worksheet,
    cells: &'a mut CellWriter<'b>,
    row: u32,
}

pub fn write_summary(
    sheet: &mut Worksheet,
    cells: &mut CellWriter<'_>,
    overview: &Overview<'_>,
    notes: &[String],
) -> Result<(), XlsxError> {
    let diff = overview.diff;
    sheet.set_screen_gridlines(false).set_print_fit_to_pages(1, 0);
    for (column, width) in (0..).zip(COLUMN_WIDTHS) {
        sheet.set_column_width(column, width as f64)?;
    }
    cells.write_text(sheet, (0, 0), &overview.format_status(), Style::Title)?;
    let mut writer = SummaryWriter { sheet, cells, row: 1 };
    writer.write_sentences(&localize!(diff, "Findings", "주요 내용"), &overview.findings)?;
    let [left, right] = Side::BOTH.map(|side| format_side_heading(diff, side));
    let difference = localize!(diff, "Difference", "차이");
    for table in [overview.reconcile_counts()].into_iter().chain(overview.reconcile_totals()) {
        writer.write_header([&table.title, &left, &right, &difference])?;
        writer.write_figures(&table)?;
    }
    writer.write_header([&localize!(diff, "Compared", "비교 기준"), "", "", ""])?;
    let sides = [left, right].into_iter().zip(Side::BOTH.map(|side| diff.schema(side).name.clone()));
    for (label, text) in sides.chain(list_options(diff)) {
        writer.cells.write_text(writer.sheet, (writer.row, 0), &label, Style::Label)?;
        writer.write_prose(1, &text)?;
    }
    writer.write_sentences(&localize!(diff, "Notes", "참고"), notes)?;
    if !overview.changes.is_empty() {
        writer.write_header([
            &localize!(diff, "Changes by column", "열별 변경"),
            &localize!(diff, "Rows", "건수"),
            "",
            "",
        ])?;
    }
    for (row, (name, count)) in (writer.row..).zip(&overview.changes) {
        writer.cells.write_text(writer.sheet, (row, 0), name, Style::Data)?;
        writer.cells.write_number(
            writer.sheet,
            (row, 1),
            Number(*count as f64, NumberFormat::Grouped(0)),
            Style::Data,
        )?;
    }
    Ok(())
}

impl SummaryWriter<'_, '_> {
    fn write_header(&mut self, headings: [&str; 4]) -> Result<(), XlsxError> {
        self.row += 2;
        (0..).zip(headings).try_for_each(|(column, heading)| {
            let style = if column == 0 { Style::Header } else { Style::FigureHeader };
            self.cells.write_text(self.sheet, (self.row - 1, column), heading, style)
        })
    }

    fn write_figures(&mut self, table: &Reconciliation) -> Result<(), XlsxError> {
        for (index, (label, figures)) in table.rows.iter().enumerate() {
            let style = if index + 1 == table.rows.len() { Style::Sum } else { Style::Data };
            self.cells.write_text(self.sheet, (self.row, 0), label, style)?;
            for (column, figure) in (1..).zip(table.add_difference(*figures)) {
                match figure.map(|figure| (figure, Number::from_fixed_point(figure))) {
                    Some((_, Some(number))) => {
                        self.cells.write_number(self.sheet, (self.row, column), number, style)?
                    }
                    Some((figure, None)) => {
                        self.cells.write_text(self.sheet, (self.row, column), &figure.to_string(), style)?
                    }
                    None => {}
                }
            }
            self.row += 1;
        }
        Ok(())
    }

    fn write_sentences(&mut self, heading: &str, sentences: &[String]) -> Result<(), XlsxError> {
        if !sentences.is_empty() {
            self.write_header([heading, "", "", ""])?;
        }
        sentences.iter().try_for_each(|sentence| self.write_prose(0, sentence))
    }

    /// Writes `text` across the columns from `first_column`. Excel does not fit the height of merged cells.
    fn write_prose(&mut self, first_column: u16, text: &str) -> Result<(), XlsxError> {
        let format = self.cells.get_format(Style::Prose, NumberFormat::Code("@"));
        self.sheet.merge_range(self.row, first_column, self.row, LAST_COLUMN, "", format)?;
        self.cells.write_text(self.sheet, (self.row, first_column), text, Style::Prose)?;
        let line_count = 1 + text.width() / COLUMN_WIDTHS[first_column.into()..].iter().sum::<usize>();
        self.sheet.set_row_height(self.row, 16.0 * line_count.min(MAX_PROSE_LINES) as f64)?;
        self.row += 1;
        Ok(())
    }
}
