//! Gives two runs the same input, and keeps what they write. Only the first one's is shown.

use crate::failure::Failure;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, IsTerminal, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

enum Input {
    /// Each run reads what is typed for it.
    Terminal,
    /// Stdin, and where the first run found it.
    File(File, u64),
    /// A copy of all that the first run was sent.
    Copy(PathBuf),
}

pub struct Replay {
    input: Input,
    outputs: [PathBuf; 2],
}

impl Replay {
    /// Sets up the first run, with files in `folder`.
    pub fn capture(command: &mut Command, folder: &Path) -> io::Result<Replay> {
        let mut stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let input = if stdin.is_terminal() {
            Input::Terminal
        } else if stdin.metadata()?.is_file() {
            let position = stdin.stream_position()?;
            Input::File(stdin, position)
        } else {
            // Reading ahead would hang on a pipe that never ends, and that the program ignores.
            let (path, (reader, writer)) = (folder.join("input"), io::pipe()?);
            let copy = File::create(&path)?;
            command.stdin(reader);
            thread::spawn(move || io::copy(&mut stdin, &mut Both(copy, writer)));
            Input::Copy(path)
        };
        let outputs = ["first", "second"].map(|name| folder.join(name));
        command.stdout(File::create(&outputs[0])?);
        Ok(Replay { input, outputs })
    }

    /// Passes on what the first run wrote.
    pub fn show(&self) -> Result<(), Failure> {
        let copied =
            File::open(&self.outputs[0]).and_then(|mut it| io::copy(&mut it, &mut io::stdout()));
        match copied.and_then(|_| io::stdout().flush()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::new(format!(
                "cannot pass on the program's output: {error}"
            ))),
            _ => Ok(()),
        }
    }

    /// Sets up the second run.
    pub fn repeat(&self, command: &mut Command) -> io::Result<()> {
        match &self.input {
            Input::Terminal => {}
            Input::File(file, position) => _ = (&*file).seek(SeekFrom::Start(*position))?,
            Input::Copy(path) => _ = command.stdin(File::open(path)?),
        }
        command
            .stdout(File::create(&self.outputs[1])?)
            .stderr(Stdio::null());
        Ok(())
    }

    pub fn wrote_the_same(&self) -> io::Result<bool> {
        let open = |number: usize| File::open(&self.outputs[number]).map(BufReader::new);
        let (mut first, mut second, mut other) = (open(0)?, open(1)?, Vec::new());
        loop {
            let piece = first.fill_buf()?;
            let length = piece.len();
            other.clear();
            second
                .by_ref()
                .take(length.max(1) as u64)
                .read_to_end(&mut other)?;
            if piece != other || length == 0 {
                return Ok(piece == other);
            }
            first.consume(length);
        }
    }
}

struct Both(File, io::PipeWriter);

impl Write for Both {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(bytes)?;
        self.1.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
