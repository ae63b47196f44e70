//! A line on the terminal that says what a slow command is doing.

use crate::output;
use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// Work that ends sooner shows nothing.
const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// Shows on stderr, if that is a terminal, until it is dropped. Nothing else may be printed
/// meanwhile.
pub struct Progress(Option<(Sender<String>, JoinHandle<()>)>);

impl Progress {
    /// `task` is a phrase such as "reading symbols".
    pub fn start(task: &str) -> Progress {
        if !io::stderr().is_terminal() {
            return Progress(None);
        }
        let (sender, tasks) = mpsc::channel();
        let (mut task, started) = (task.to_owned(), Instant::now());
        let mut line = Line::new(output::screen(&io::stderr()).width);
        let draw = move || {
            let mut due = PATIENCE;
            loop {
                match tasks.recv_timeout(due.saturating_sub(started.elapsed())) {
                    Ok(next) => task = next,
                    Err(RecvTimeoutError::Disconnected) => break,
                    Err(RecvTimeoutError::Timeout) => {}
                }
                let elapsed = started.elapsed();
                if elapsed >= due {
                    let text = format!("stackable: {task} ({} s)", elapsed.as_secs());
                    let _ = io::stderr().write_all(line.show(&text).as_bytes());
                    due = elapsed + TICK;
                }
            }
            let _ = io::stderr().write_all(line.show("").as_bytes());
        };
        Progress(
            thread::Builder::new()
                .spawn(draw)
                .ok()
                .map(|thread| (sender, thread)),
        )
    }

    /// Moves on to another task.
    pub fn set(&self, task: String) {
        if let Some((sender, _)) = &self.0 {
            let _ = sender.send(task);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

/// A line that is rewritten in place, with no escape sequence, so that any terminal will do.
struct Line {
    room: usize,
    shown: usize,
}

impl Line {
    fn new(columns: usize) -> Line {
        // Filling the last column would wrap.
        Line {
            room: columns.saturating_sub(1),
            shown: 0,
        }
    }

    /// What to write to replace the line with `text`, which is ASCII.
    fn show(&mut self, text: &str) -> String {
        let text = &text[..text.len().min(self.room)];
        let before = std::mem::replace(&mut self.shown, text.len());
        match (before, text) {
            (0, "") => String::new(),
            // The program's last line may lack its end, and must not be overwritten.
            (0, _) => format!("{:room$} \r{text}\r", "", room = self.room),
            _ => format!("{text:before$}\r"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_fits_and_leaves_nothing_behind() {
        let mut line = Line::new(6);
        let writes = ["", "reading", "ab", ""].map(|text| line.show(text));
        assert_eq!(writes, ["", "      \rreadi\r", "ab   \r", "  \r"]);
    }
}
