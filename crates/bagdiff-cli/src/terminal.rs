//! The standard streams. Color, escaping and the progress bar are for terminals only.

use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use bagdiff::{Error, Resources, Result};
use bagdiff_report::{Out, TerminalMode};
use indicatif::{ProgressBar, ProgressStyle};

/// A run that ends sooner shows no progress bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);
const REFRESH_INTERVAL: Duration = Duration::from_millis(100);
const OUTPUT_BUFFER_BYTES: usize = 64 << 10;

/// Shows a job's progress on standard error until it is dropped.
#[derive(Default)]
pub struct ProgressReporter(Option<(Sender<()>, JoinHandle<()>)>);

impl ProgressReporter {
    /// Starts reporting if `is_enabled` and standard error is a terminal.
    pub fn start(resources: &Resources, is_enabled: bool) -> Self {
        if !is_enabled || !io::stderr().is_terminal() {
            return Self(None);
        }
        let ((stop_sender, stop_receiver), progress) = (mpsc::channel(), resources.progress.clone());
        let report_progress = move || {
            let (bar, mut timeout) = (ProgressBar::new(0), PROGRESS_DELAY);
            while stop_receiver.recv_timeout(std::mem::replace(&mut timeout, REFRESH_INTERVAL))
                == Err(RecvTimeoutError::Timeout)
            {
                let (stage, completed, total) = progress.get_status();
                let template = if total > 0 {
                    "{msg} {bar:30} {percent}% {elapsed}"
                } else {
                    "{msg} {spinner} {elapsed}"
                };
                bar.set_style(
                    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
                );
                bar.update(|state| {
                    state.set_len(total);
                    state.set_pos(completed.min(total));
                });
                bar.set_message(stage);
                bar.tick();
            }
            bar.finish_and_clear();
        };
        Self(std::thread::Builder::new().spawn(report_progress).ok().map(|thread| (stop_sender, thread)))
    }

    fn stop(&mut self) {
        if let Some((stop_sender, thread)) = self.0.take() {
            drop(stop_sender);
            let _ = thread.join();
        }
    }
}

impl Drop for ProgressReporter {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Makes Ctrl-C cancel the job, so that a server is told to stop its query. A second one ends the process.
pub fn cancel_on_interrupt(resources: &Resources) {
    let progress = resources.progress.clone();
    // If this fails, the default action of the signal remains.
    let _ = ctrlc::set_handler(move || match progress.check_cancelled() {
        Ok(()) => progress.cancel(),
        Err(_) => std::process::exit(crate::Status::Interrupted as i32),
    });
}

/// Calls `write` with standard output, and stops `reporter`: beforehand, if both use a terminal.
/// Returns false if the reader closed the pipe, which is not an error.
pub fn print(
    reporter: &mut ProgressReporter,
    write: impl FnOnce(TerminalMode, Out<'_>) -> Result<()>,
) -> Result<bool> {
    let stdout = io::stdout();
    let terminal_mode = match stdout.is_terminal() {
        false => TerminalMode::None,
        // Creating the stream also enables escape codes in a Windows console.
        true if AutoStream::auto(io::stdout()).current_choice() == ColorChoice::AlwaysAnsi => {
            TerminalMode::Color
        }
        true => TerminalMode::Plain,
    };
    if terminal_mode != TerminalMode::None {
        reporter.stop();
    }
    let mut stdout =
        BufWriter::with_capacity(if stdout.is_terminal() { 0 } else { OUTPUT_BUFFER_BYTES }, stdout);
    let result = write(terminal_mode, &mut stdout).and_then(|()| stdout.flush().map_err(Error::Output));
    reporter.stop();
    match result {
        Err(Error::Output(error)) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        result => result.map(|()| true),
    }
}

/// Writes `lines` to standard error. A failure is ignored, since it could not be reported.
pub fn print_stderr(lines: impl IntoIterator<Item = String>) {
    let text: String = lines.into_iter().map(|line| line + "\n").collect();
    let _ = io::stderr().write_all(text.as_bytes());
}

/// The format of standard output.
#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}
