//! The files that the options of a comparison ask for.

use std::path::Path;

use bagdiff::Result;
use bagdiff_table::{Diff, Options};

use crate::{Export, Report};

/// The [`Options::report`] and the [`Options::export`], checked and not yet written.
#[derive(Debug)]
pub struct OutputFiles {
    report: Option<Report>,
    export: Option<Export>,
}

impl OutputFiles {
    /// Checks the output paths of `options`. The `inputs` are the sides that are paths, or `-`.
    ///
    /// # Errors
    ///
    /// As for [`Report::new`] and [`Export::new`].
    pub fn new(options: &Options, inputs: &[&Path]) -> Result<Self> {
        Ok(Self {
            report: options.report.as_ref().map(|path| Report::new(path, inputs)).transpose()?,
            export: options.export.as_ref().map(|path| Export::new(path, inputs)).transpose()?,
        })
    }

    /// Returns the report, if there is one.
    pub fn report(&self) -> Option<&Report> {
        self.report.as_ref()
    }

    /// Writes the files, each whole or not at all.
    pub fn write(&self, diff: &Diff) -> Result<()> {
        self.report.iter().try_for_each(|report| report.write(diff))?;
        self.export.iter().try_for_each(|export| export.write(diff))
    }
}
