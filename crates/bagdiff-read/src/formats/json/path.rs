//! Finds the array of records inside a JSON document.

use bagdiff::ErrorHint;
use jiter::{Jiter, JiterError, Peek};

use super::parse::{is_end_of_input, to_parse_error};
use crate::HeaderEvidence;
use crate::text::ParseError;

/// The maximum number of nested objects that are searched for an array to suggest.
const MAX_SEARCH_DEPTH: usize = 8;

/// The start of the array at a path.
pub(super) struct ArrayStart {
    /// The offset after the opening bracket.
    pub offset: usize,
    /// The names of the fields that contain the array, outermost first.
    pub field_names: Vec<String>,
}

/// Finds the array at `path` in the document that starts with `text`. Returns `None` if it needs more text.
pub(super) fn find_array(
    text: &[u8],
    path: &str,
    is_complete: bool,
) -> Result<Option<ArrayStart>, ParseError> {
    let mut jiter = Jiter::new(text).with_allow_inf_nan();
    match follow_path(&mut jiter, path) {
        Ok(Some(field_names)) => Ok(Some(ArrayStart { offset: jiter.current_index() + 1, field_names })),
        Ok(None) => {
            let error = ParseError::new(0, format!("the document has no array at the path {path:?}"));
            Err(error.with_hint(match suggest_array(text) {
                Some((path, _)) => ErrorHint::new("set `json_path={}` if that array has the records", [path]),
                None => "correct or remove `json_path`".into(),
            }))
        }
        Err(error) if !is_complete && (is_end_of_input(&error) || error.index + 4 >= text.len()) => Ok(None),
        Err(error) => Err(to_parse_error(0, &error)),
    }
}

/// Advances `jiter` to the opening bracket of the array at `path`, if there is one. A name may contain dots.
fn follow_path(jiter: &mut Jiter<'_>, mut path: &str) -> Result<Option<Vec<String>>, JiterError> {
    let mut field_names = Vec::new();
    while jiter.peek()? == Peek::Object && !path.is_empty() {
        let mut next_name = jiter.known_object()?.map(str::to_owned);
        loop {
            let Some(name) = next_name else { return Ok(None) };
            let rest = path.strip_prefix(&name).filter(|rest| rest.is_empty() || rest.starts_with('.'));
            match rest {
                Some(rest) if jiter.peek()? == if rest.is_empty() { Peek::Array } else { Peek::Object } => {
                    path = rest.get(1..).unwrap_or_default();
                    field_names.push(name);
                    break;
                }
                _ => jiter.next_skip()?,
            }
            next_name = jiter.next_key()?.map(str::to_owned);
        }
    }
    Ok((path.is_empty() && jiter.peek()? == Peek::Array).then_some(field_names))
}

/// Checks that the text from `start`, which follows the array, closes the objects of `field_names` and has no
/// other records.
pub(super) fn check_document_end(
    text: &[u8],
    start: usize,
    field_names: &[String],
) -> Result<(), ParseError> {
    let mut jiter = Jiter::new(&text[start..]).with_allow_inf_nan();
    let convert_error = |error| to_parse_error(start, &error);
    for field_name in field_names.iter().rev() {
        while let Some(name) = jiter.next_key().map_err(convert_error)? {
            if name == field_name {
                let message = format!("an object has the field {field_name:?} twice");
                return Err(ParseError::new(start + jiter.current_index(), message));
            }
            jiter.next_skip().map_err(convert_error)?;
        }
    }
    jiter.finish().map_err(|error| {
        ParseError::new(start + error.index, "text follows the document")
            .with_hint("`json_path` requires one document in each file")
    })
}

/// Returns the path of the first array of objects in `text` and the names of its first object or, without
/// one, the path of the first non-empty array.
fn suggest_array(text: &[u8]) -> Option<(String, Vec<String>)> {
    let mut arrays = Vec::new();
    // `text` may end anywhere, and the arrays before an error are still candidates.
    let _ = collect_arrays(text, &mut Jiter::new(text).with_allow_inf_nan(), &mut Vec::new(), &mut arrays);
    arrays.into_iter().min_by_key(|(_, names)| names.is_empty())
}

fn collect_arrays(
    text: &[u8],
    jiter: &mut Jiter<'_>,
    path: &mut Vec<String>,
    arrays: &mut Vec<(String, Vec<String>)>,
) -> Result<(), JiterError> {
    let peek = jiter.peek()?;
    if peek == Peek::Object && path.len() < MAX_SEARCH_DEPTH {
        let mut next_name = jiter.known_object()?.map(str::to_owned);
        while let Some(name) = next_name {
            path.push(name);
            collect_arrays(text, jiter, path, arrays)?;
            path.pop();
            next_name = jiter.next_key()?.map(str::to_owned);
        }
        return Ok(());
    }
    if peek == Peek::Array && !path.is_empty() {
        arrays.push((path.join("."), list_field_names(&text[jiter.current_index() + 1..])));
    }
    jiter.known_skip(peek)
}

/// Returns the field names of the object at the start of `text`, as far as it is valid.
fn list_field_names(text: &[u8]) -> Vec<String> {
    let mut jiter = Jiter::new(text).with_allow_inf_nan();
    let first_name = jiter.next_object().ok().flatten().map(str::to_owned);
    let find_next =
        |_: &String| jiter.next_skip().ok().and_then(|()| jiter.next_key().ok()?.map(str::to_owned));
    std::iter::successors(first_name, find_next).collect()
}

/// Fails if `text` starts with an object that wraps the records: it has an array, and either spans several
/// lines or is the only line and has the columns of `evidence` only in that array.
pub(super) fn reject_wrapper(text: &[u8], evidence: &HeaderEvidence) -> Result<(), ParseError> {
    let text = text.trim_ascii();
    let first_line = text[..memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())].trim_ascii_end();
    let is_only_line = first_line.len() == text.len();
    if !text.starts_with(b"{")
        || !is_only_line && Jiter::new(first_line).with_allow_inf_nan().next_skip().is_ok()
    {
        return Ok(());
    }
    let matches_evidence = evidence.create_matcher();
    let has_records = |names: &[String]| {
        if is_only_line {
            matches_evidence(names) && !matches_evidence(&list_field_names(text))
        } else {
            // A truncated line of JSON Lines also lacks its end, but what follows does not continue it.
            Jiter::new(text)
                .with_allow_inf_nan()
                .next_skip()
                .map_or_else(|error| is_end_of_input(&error), |()| true)
        }
    };
    match suggest_array(text) {
        Some((path, names)) if has_records(&names) => {
            let message = format!(
                "expected an array or one record a line, found an object that has the array {path:?}"
            );
            let template =
                "set `json_path={}` if that array has the records, or `input=jsonl` if each line is one";
            Err(ParseError::new(0, message).with_hint(ErrorHint::new(template, [path])))
        }
        _ => Ok(()),
    }
}
