//! Reports for people: a web page or a workbook. Both show the same overview and the same tables.

pub(crate) mod destination;
mod html;
mod inline_diff;
mod korean;
mod notes;
mod overview;
mod review_data;
mod table;
mod wording;
mod xlsx;
mod xlsx_cells;
mod xlsx_summary;

use std::path::Path;

use bagdiff::{Error, Result};
use bagdiff_table::Diff;
use destination::Destination;
pub use html::render_html_fragment;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Format {
    Html,
    Xlsx,
}

/// A report that has not been written yet. Create it before comparing, so that an invalid path fails early.
///
/// ```
/// use bagdiff::Resources;
/// use bagdiff_report::Report;
/// use bagdiff_table::{Diff, Options};
///
/// # let directory = tempfile::tempdir()?;
/// # let [started, finished, page] = ["started", "finished", "race.html"].map(|name| directory.path().join(name));
/// # std::fs::write(&started, "ana\nmislav\n")?;
/// # std::fs::write(&finished, "ana\n")?;
/// let report = Report::new(&page, [&started, &finished])?;
/// report.write(&Diff::new(started.into(), finished.into(), &Options::default(), &Resources::default())?)?;
/// assert!(std::fs::read_to_string(page)?.contains("mislav"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Report {
    pub(crate) format: Format,
    pub(crate) destination: Destination,
}

impl Report {
    /// Checks that a report can go to `path`. The `inputs` are the sides that are paths, or `-`.
    ///
    /// # Errors
    ///
    /// If `path` does not end in `.html` or `.xlsx`, cannot be written, is an input or a link to one, or lies
    /// inside an input directory.
    pub fn new(path: impl AsRef<Path>, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let path = path.as_ref();
        let format = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("html" | "htm") => Format::Html,
            Some("xlsx") => Format::Xlsx,
            _ => {
                return Err(Error::usage(format!(
                    "the report {} must end in .html or .xlsx",
                    path.display()
                )));
            }
        };
        let destination = Destination::new(path)?;
        inputs.into_iter().try_for_each(|input| destination.check_distinct_from(input.as_ref()))?;
        Ok(Self { format, destination })
    }

    /// Writes the whole report or, on any failure, leaves the path as it was.
    pub fn write(&self, diff: &Diff) -> Result<()> {
        self.destination.replace(|file| match self.format {
            Format::Html => html::write(diff, file),
            Format::Xlsx => xlsx::write(diff, file),
        })
    }
}
