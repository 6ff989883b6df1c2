//! Converts the text of a PostgreSQL array, such as `{1,NULL}` or `{{"a b",c},{d,e}}`, to JSON.

use bagdiff_read::{LogicalType, MAX_DEPTH};

use super::Decimal;

/// Returns `text` as a JSON array, or `None` if it is not an array literal. An unquoted element is a number or
/// a boolean if it spells one and `element_type` allows that.
pub(crate) fn convert_to_json(mut text: &[u8], element_type: LogicalType) -> Option<Vec<u8>> {
    let mut json = Vec::with_capacity(2 * text.len());
    convert_array(&mut text, element_type, 0, &mut json)?;
    text.is_empty().then_some(json)
}

fn convert_array(
    text: &mut &[u8],
    element_type: LogicalType,
    depth: usize,
    json: &mut Vec<u8>,
) -> Option<()> {
    *text = text.strip_prefix(b"{").filter(|_| depth < MAX_DEPTH)?;
    json.push(b'[');
    let mut has_next = !text.starts_with(b"}");
    while has_next {
        match text.first()? {
            b'{' => convert_array(text, element_type, depth + 1, json)?,
            b'"' => convert_quoted_element(text, json)?,
            _ => {
                let element = text.split_off(..text.iter().position(|byte| b",{}\"\\ ".contains(byte))?)?;
                convert_unquoted_element(element, element_type, json)?
            }
        }
        has_next = text.starts_with(b",");
        if has_next {
            json.push(*text.split_off_first()?);
        }
    }
    json.push(b']');
    *text = text.strip_prefix(b"}")?;
    Some(())
}

fn convert_quoted_element(text: &mut &[u8], json: &mut Vec<u8>) -> Option<()> {
    json.push(*text.split_off_first()?);
    loop {
        match *text.split_off_first()? {
            b'"' => break json.push(b'"'),
            b'\\' => push_string_byte(*text.split_off_first()?, json),
            byte => push_string_byte(byte, json),
        }
    }
    Some(())
}

fn convert_unquoted_element(element: &[u8], element_type: LogicalType, json: &mut Vec<u8>) -> Option<()> {
    use LogicalType::{Bool, Float16, Float32, Float64, Mixed, Number};
    let is_number =
        || Decimal::parse(element).is_some() || matches!(element, b"NaN" | b"Infinity" | b"-Infinity");
    match (element, element_type) {
        (b"", _) => return None,
        (b"NULL", _) => json.extend_from_slice(b"null"),
        (b"t", Bool) => json.extend_from_slice(b"true"),
        (b"f", Bool) => json.extend_from_slice(b"false"),
        (_, Number | Float16 | Float32 | Float64 | Mixed) if is_number() => json.extend_from_slice(element),
        _ => {
            json.push(b'"');
            element.iter().for_each(|&byte| push_string_byte(byte, json));
            json.push(b'"');
        }
    }
    Some(())
}

fn push_string_byte(byte: u8, json: &mut Vec<u8>) {
    match byte {
        ..b' ' | b'"' | b'\\' => json.extend_from_slice(format!("\\u{byte:04x}").as_bytes()),
        _ => json.push(byte),
    }
}
