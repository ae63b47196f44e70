//! Debian's own programs with generated inputs. Each is one process, works from any folder, exits
//! with status 0 and prints the same on every run.

mod log;
mod scripts;

use log::Event;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A program and the way to make its input.
pub struct Workload {
    /// What the command line calls it.
    pub name: &'static str,
    /// Whether it calls `malloc` over a million times a second when alone.
    pub is_heavy: bool,
    /// How the file name of the module that holds its logic starts.
    pub module: &'static str,
    variables: &'static [(&'static str, &'static str)],
    events: usize,
    write_inputs: fn(&Inputs) -> Vec<String>,
}

/// Every workload.
pub static WORKLOADS: [Workload; 10] = [
    heavy("jq", "libjq.so", 18_000, |inputs| {
        words(
            "/usr/bin/jq -n -S -c -f",
            [
                inputs.file("report.jq", scripts::JQ),
                inputs.log(Event::json),
            ],
        )
    }),
    heavy("lua", "lua5.4", 85_000, |inputs| {
        words(
            "/usr/bin/lua5.4",
            [
                inputs.file("report.lua", scripts::LUA),
                inputs.log(Event::text),
            ],
        )
    }),
    heavy("sqlite", "libsqlite3.so", 45_000, sqlite),
    heavy("gawk", "gawk", 100_000, |inputs| {
        words(
            "/usr/bin/gawk -f",
            [
                inputs.file("report.awk", scripts::GAWK),
                inputs.log(Event::text),
            ],
        )
    }),
    Workload {
        variables: &[("PYTHONMALLOC", "malloc"), ("PYTHONHASHSEED", "0")],
        ..heavy("python", "python3", 70_000, |inputs| {
            words(
                "/usr/bin/python3 -S -B",
                [
                    inputs.file("report.py", scripts::PYTHON),
                    inputs.log(Event::json),
                ],
            )
        })
    },
    heavy("cmake", "cmake", 16_000, |inputs| {
        inputs.log(Event::text);
        words(
            "/usr/bin/cmake -P",
            [inputs.file("report.cmake", scripts::CMAKE)],
        )
    }),
    heavy("ripgrep", "rg", 8_000, ripgrep),
    Workload {
        is_heavy: false,
        ..heavy("xz", "liblzma.so", 14_000, |inputs| {
            words(
                "/usr/bin/xz --threads=2 --block-size=512KiB -6 --stdout",
                [inputs.log(Event::text)],
            )
        })
    },
    Workload {
        is_heavy: false,
        ..heavy("w3m", "w3m", 7_000, w3m)
    },
    Workload {
        is_heavy: false,
        variables: &[("GC_MARKERS", "1")],
        ..heavy("guile", "libguile-3.0.so", 36_000, |inputs| {
            let files = [
                inputs.file("report.scm", scripts::GUILE),
                inputs.log(Event::text),
            ];
            words("/usr/bin/guile-3.0 --no-auto-compile -s", files)
        })
    },
];

const fn heavy(
    name: &'static str,
    module: &'static str,
    events: usize,
    write_inputs: fn(&Inputs) -> Vec<String>,
) -> Workload {
    Workload {
        name,
        is_heavy: true,
        module,
        variables: &[],
        events,
        write_inputs,
    }
}

/// A workload whose inputs are written.
pub struct Prepared<'a> {
    workload: &'a Workload,
    folder: PathBuf,
    words: Vec<String>,
}

impl Workload {
    /// Writes inputs of `scale` times the usual size into `folder`.
    pub fn prepare(&self, folder: &Path, scale: f64) -> Prepared<'_> {
        let events = log::events((self.events as f64 * scale).ceil() as usize);
        let words = (self.write_inputs)(&Inputs {
            folder,
            events,
            scale,
        });
        Prepared {
            workload: self,
            folder: folder.to_owned(),
            words,
        }
    }
}

impl Prepared<'_> {
    /// The program after the words of a tool, in a fixed environment.
    pub fn command(&self, tool: &[&str]) -> Command {
        let mut words = tool
            .iter()
            .copied()
            .chain(self.words.iter().map(String::as_str));
        let mut command = Command::new(words.next().expect("a workload has a program"));
        command.args(words).env_clear().env("HOME", &self.folder);
        command.envs([
            ("PATH", "/usr/bin:/bin"),
            ("LC_ALL", "C.UTF-8"),
            ("TZ", "UTC"),
        ]);
        command.envs(self.workload.variables.iter().copied());
        command
    }

    /// Runs the program with `stackable run --trace`, and returns the profile's path.
    pub fn trace(&self, stackable: &str) -> io::Result<PathBuf> {
        let mut command = self.command(&[stackable, "run", "--trace", "-o", "traced", "--"]);
        let output = command.current_dir(&self.folder).output()?;
        match output.status.success() {
            true => Ok(self.folder.join("traced")),
            false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr))),
        }
    }
}

struct Inputs<'a> {
    folder: &'a Path,
    events: Vec<Event>,
    scale: f64,
}

impl Inputs<'_> {
    fn file(&self, name: &str, text: &str) -> String {
        let path = self.folder.join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(self.folder))
            .and_then(|()| fs::write(&path, text));
        written.unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
        path.display().to_string()
    }

    fn log(&self, line: fn(&Event) -> String) -> String {
        self.file("log.txt", &self.events.iter().map(line).collect::<String>())
    }
}

fn words(fixed: &str, more: impl IntoIterator<Item = String>) -> Vec<String> {
    fixed.split(' ').map(String::from).chain(more).collect()
}

fn sqlite(inputs: &Inputs) -> Vec<String> {
    let schema = "CREATE TABLE event(id INTEGER PRIMARY KEY,method,path,status,ms,user,msg,tags);";
    let rows: String = inputs.events.iter().map(Event::sql).collect();
    let script = inputs.file(
        "load.sql",
        &format!("{schema}\nBEGIN;\n{rows}COMMIT;{}", scripts::SQLITE),
    );
    words(
        "/usr/bin/sqlite3 -batch -bail :memory:",
        [format!(".read '{script}'")],
    )
}

/// Only one file matches, so that the output does not depend on the threads' timing.
fn ripgrep(inputs: &Inputs) -> Vec<String> {
    const FILES: usize = 2_000;
    // The searches grow with the scale. If the files did too, the work would go with its square.
    const MOST_LINES: usize = 4;
    for number in 0..FILES {
        let suffix = if number % 8 == 0 {
            "log"
        } else {
            ["tmp", "bak", "old"][number % 3]
        };
        let lines: String = inputs
            .events
            .iter()
            .skip(number)
            .step_by(FILES)
            .take(MOST_LINES)
            .map(Event::text)
            .collect();
        inputs.file(
            &format!("tree/{:03}/{number}.{suffix}", number % 200),
            &lines,
        );
    }
    inputs.file("tree/.ignore", "*.tmp\n*.bak\n**/[0-9]*.old\n");
    inputs.file("tree/crash.log", "fatal: worker 7 timed out\n");
    let trees = vec![
        inputs.folder.join("tree").display().to_string();
        (120.0 * inputs.scale).ceil() as usize
    ];
    let pattern = r"worker \d+ timed".to_owned();
    words(
        "/usr/bin/rg --no-config --threads=2 --no-filename --no-ignore-parent",
        [vec![pattern], trees].concat(),
    )
}

fn w3m(inputs: &Inputs) -> Vec<String> {
    const ROWS: usize = 25;
    let table = |(page, rows): (usize, &[Event])| {
        let rows: String = rows.iter().map(Event::html).collect();
        format!(
            "<h2>Page {}</h2><table border=1>\n{rows}</table>\n",
            page * ROWS
        )
    };
    let tables: String = inputs.events.chunks(ROWS).enumerate().map(table).collect();
    let page = inputs.file(
        "log.html",
        &format!("<html><body>\n{tables}</body></html>\n"),
    );
    words("/usr/bin/w3m -dump -cols 100 -T text/html", [page])
}
