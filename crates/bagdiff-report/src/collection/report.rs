//! The report of two collections: the list of tables and, in a web page, the differences of each.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use askama::Template;
use bagdiff::{Error, Result};
use rust_xlsxwriter::{Format, FormatAlign, Workbook, XlsxError};

use super::CollectionSummary;
use crate::report::{Format as ReportFormat, Report};

/// Excel's limit of 32,767 UTF-16 units in a cell allows this many characters of any kind.
const MAX_CELL_CHARACTERS: usize = 16_000;

#[derive(Template)]
#[template(path = "collection.html")]
struct Page<'a> {
    title: &'static str,
    summary: &'a CollectionSummary,
}

impl CollectionSummary {
    /// Writes the whole `report` or, on any failure, leaves its path as it was.
    pub fn write_report(&self, report: &Report) -> Result<()> {
        report.destination.replace(|file| {
            let result = match report.format {
                ReportFormat::Html => self.write_html(file),
                ReportFormat::Xlsx => self.write_xlsx(file).map_err(io::Error::other),
            };
            result.map_err(Error::Output)
        })
    }

    fn write_html(&self, file: &File) -> io::Result<()> {
        let (mut out, title) =
            (BufWriter::new(file), if self.equal() { "All tables are equal" } else { "The tables differ" });
        Page { title, summary: self }.write_into(&mut out).and_then(|()| out.flush())
    }

    fn write_xlsx(&self, file: &File) -> Result<(), XlsxError> {
        let (mut workbook, text) =
            (Workbook::new(), Format::new().set_num_format("@").set_text_wrap().set_align(FormatAlign::Top));
        let sheet = workbook.add_worksheet().set_name("Tables")?;
        sheet.write_row_with_format(
            0,
            0,
            ["Table", "Status", "Result", "Details"],
            &text.clone().set_bold(),
        )?;
        sheet
            .set_freeze_panes(1, 0)?
            .autofilter(0, 0, self.tables.len() as u32, 3)?
            .set_landscape()
            .set_print_fit_to_pages(1, 0);
        for (column, width) in (0..).zip([30, 12, 60, 90]) {
            sheet.set_column_width(column, width)?;
        }
        for (row, table) in (1..).zip(&self.tables) {
            let cells =
                [&table.name, &table.status.replace('_', " "), &table.description, &table.details.join("\n")];
            sheet.write_row_with_format(
                row,
                0,
                cells.map(|cell| String::from_iter(cell.chars().take(MAX_CELL_CHARACTERS))),
                &text,
            )?;
        }
        workbook.save_to_writer(file)
    }
}
