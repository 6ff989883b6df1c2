//! One sheet of an XLSX, XLS, XLSB or ODS workbook.

mod cells;
mod formulas;
mod limits;
mod ods;
mod serial;
mod sheet;

use std::io::Cursor;
use std::ops::ControlFlow;

use bagdiff::{Error, Resources, Result};
use zip::ZipArchive;

use crate::storage::InputFile;
use crate::{Format, MemoryTable, ReadOptions, catch_decoder_panic};
use cells::{Workbook, make_decode_error};
use sheet::SheetBuilder;

/// Reads the selected sheet. Fails if the workbook is malformed or too large, if the sheet is ambiguous,
/// or if the value of a cell is not known.
pub(crate) fn open(
    file: &InputFile,
    format: Format,
    options: &ReadOptions,
    resources: &Resources,
) -> Result<MemoryTable> {
    read_workbook(file, format, resources, |workbook, max_bytes| {
        read_sheet(workbook, max_bytes, options, resources)
    })
}

/// Returns the names of the worksheets that are not empty. Fails as [`open`] does.
pub(crate) fn list_filled_sheets(
    file: &InputFile,
    format: Format,
    resources: &Resources,
) -> Result<Vec<String>> {
    read_workbook(file, format, resources, |mut workbook, _| find_filled_sheets(&mut workbook))
}

/// Verifies the workbook, and passes it to `read_contents` with the limit of its expanded size in bytes.
fn read_workbook<T>(
    file: &InputFile,
    format: Format,
    resources: &Resources,
    read_contents: impl Fn(Workbook<'_>, u64) -> Result<T>,
) -> Result<T> {
    let (name, reader) = (&file.name, file.open_ranges(resources)?);
    let bytes = reader.read_range(0..reader.len()).map_err(|error| file.make_read_error(error))?;
    // Many web applications export these under a workbook's extension.
    if bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii_start().starts_with(b"<") {
        let message = "cannot read the workbook: it is an HTML or XML document; open it in a spreadsheet and save it as XLSX or CSV";
        return Err(Error::input(name, message));
    }
    let max_bytes = limits::compute_expansion_limit(reader.len());
    catch_decoder_panic(name, || {
        // calamine reports a file that is not the archive that its format requires.
        let mut archive = ZipArchive::new(Cursor::new(&bytes[..])).ok().filter(|_| format != Format::Xls);
        if archive.as_mut().is_some_and(|archive| limits::sum_entry_sizes(archive) > max_bytes) {
            return Err(limits::make_expansion_error(name));
        }
        let read = || {
            let workbook = Workbook::open(name, &bytes, archive.clone(), format, max_bytes)?;
            read_contents(workbook, max_bytes)
        };
        let Some(archive) = &archive else { return read() };
        let verify =
            || limits::verify_checksums(archive.clone()).map_err(|error| make_decode_error(name, error));
        if resources.threads == 1 {
            return verify().and_then(|()| read());
        }
        std::thread::scope(|scope| {
            let verifier = std::thread::Builder::new().spawn_scoped(scope, verify);
            let table = read();
            verifier.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(verify).and(table)
        })
    })
}

fn read_sheet(
    mut workbook: Workbook<'_>,
    max_bytes: u64,
    options: &ReadOptions,
    resources: &Resources,
) -> Result<MemoryTable> {
    let mut builder = SheetBuilder::new(workbook.name, options, max_bytes as usize);
    if let Some(sheet) = select_sheet(&mut workbook, options)? {
        workbook.visit_cells(&sheet, &mut |position, value| {
            resources.progress.check_cancelled()?;
            builder.push_cell(position, value).map(ControlFlow::Continue)
        })?;
    }
    builder.finish()
}

/// Returns the sheet that `options` names or numbers, or else the only one that is not empty.
fn select_sheet(workbook: &mut Workbook<'_>, options: &ReadOptions) -> Result<Option<String>> {
    let mut sheets = workbook.list_worksheets();
    if let Some(requested) = &options.sheet {
        let normalize = |name: &str| bagdiff::unicode::fold_case(name.trim());
        let found = (sheets.iter().find(|sheet| *sheet == requested))
            .or_else(|| sheets.iter().find(|sheet| normalize(sheet) == normalize(requested)))
            .or_else(|| sheets.get(requested.parse::<usize>().ok()?.checked_sub(1)?));
        return found.cloned().map(Some).ok_or_else(|| {
            Error::input(workbook.name, format!("there is no sheet {requested:?}; the sheets are {sheets:?}"))
                .with_hint("set `sheet` to one of them")
        });
    }
    if sheets.len() == 1 {
        return Ok(sheets.pop());
    }
    let mut non_empty = find_filled_sheets(workbook)?;
    if non_empty.len() > 1 {
        let message = format!("the sheets {non_empty:?} all hold data");
        return Err(Error::input(workbook.name, message).with_hint("choose one with `sheet`"));
    }
    Ok(non_empty.pop())
}

fn find_filled_sheets(workbook: &mut Workbook<'_>) -> Result<Vec<String>> {
    let mut filled_sheets = Vec::new();
    for sheet in workbook.list_worksheets() {
        workbook.visit_cells(&sheet, &mut |_, _| {
            filled_sheets.push(sheet.clone());
            Ok(ControlFlow::Break(()))
        })?;
    }
    Ok(filled_sheets)
}
