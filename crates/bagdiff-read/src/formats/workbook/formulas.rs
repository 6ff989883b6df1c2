//! Detects workbooks whose formulas were never calculated.
//!
//! Libraries such as XlsxWriter, xlwt and Apache POI have no calculation engine, and save 0 or the empty
//! string as the result of every formula. If those were compared, any two formulas would be equal.

use std::io::{BufReader, Read};

use calamine::DataRef;
use quick_xml::events::Event;

use super::limits::Archive;

pub(super) const UNCALCULATED_FORMULA: &str =
    "a formula has no saved result; open the workbook in a spreadsheet, recalculate it and save it";

/// Returns whether `value` is one that libraries save in place of the result of a formula.
pub(super) fn is_placeholder(value: &DataRef<'_>) -> bool {
    match value {
        DataRef::Empty | DataRef::Int(0) | DataRef::Float(0.0) | DataRef::SharedString("") => true,
        DataRef::String(text) => text.is_empty(),
        DataRef::DateTime(serial) => serial.as_f64() == 0.0,
        _ => false,
    }
}

/// Returns whether an XLS file lacks the summary information stream, which Excel and LibreOffice always write.
/// The recalculation flag of its formula records is no evidence: LibreOffice sets it, and xlwt does not.
pub(super) fn is_xls_from_library(file: &[u8]) -> bool {
    let stream_name: Vec<u8> = "\u{5}SummaryInformation".encode_utf16().flat_map(u16::to_le_bytes).collect();
    memchr::memmem::find(file, &stream_name).is_none()
}

/// Returns whether the calculation properties of an XLSX or XLSB workbook mark its saved results as invalid.
pub(super) fn requires_recalculation(archive: &mut Archive<'_>) -> bool {
    (0..archive.len()).any(|index| {
        let Ok(entry) = archive.by_index(index) else { return false };
        let Ok(path) = entry.name().map(|name| name.to_ascii_lowercase()) else { return false };
        if path.ends_with("workbook.xml") {
            has_xlsx_recalculation_flag(entry)
        } else {
            path.ends_with("workbook.bin") && has_xlsb_recalculation_flag(entry).is_some_and(|is_set| is_set)
        }
    })
}

fn has_xlsx_recalculation_flag(part: impl Read) -> bool {
    let (mut xml, mut buffer) = (quick_xml::Reader::from_reader(BufReader::new(part)), Vec::new());
    loop {
        buffer.clear();
        match xml.read_event_into(&mut buffer) {
            Ok(Event::Start(tag) | Event::Empty(tag)) if tag.local_name().as_ref() == "calcPr" => {
                let has = |name: &str, values: &[&str]| {
                    tag.try_get_attribute(name)
                        .ok()
                        .flatten()
                        .is_some_and(|found| values.contains(&&*found.value))
                };
                // In manual mode, XlsxWriter omits `fullCalcOnLoad` but keeps its constant `calcId`.
                return has("fullCalcOnLoad", &["1", "true"])
                    || has("calcId", &["124519"]) && has("calcOnSave", &["0", "false"]);
            }
            Ok(Event::Eof) | Err(_) => return false,
            Ok(_) => {}
        }
    }
}

/// Returns `fFullCalcOnLoad` of the `BrtCalcProp` record, or `None` if there is no such record.
fn has_xlsb_recalculation_flag(mut part: impl Read) -> Option<bool> {
    const BRT_CALC_PROP: usize = 157;
    const FLAGS_OFFSET: usize = 24;
    let mut bytes = Vec::new();
    part.read_to_end(&mut bytes).ok()?;
    let read_varint = |bytes: &mut &[u8]| {
        let digits = bytes.split_off(..=bytes.iter().take(4).position(|&byte| byte < 0x80)?)?;
        Some(digits.iter().rfold(0, |value, byte| value << 7 | usize::from(byte & 0x7f)))
    };
    let mut records = &bytes[..];
    loop {
        let (record_type, len) = (read_varint(&mut records)?, read_varint(&mut records)?);
        let record = records.split_off(..len)?;
        if record_type == BRT_CALC_PROP {
            return Some(record.get(FLAGS_OFFSET)? & 1 != 0);
        }
    }
}
