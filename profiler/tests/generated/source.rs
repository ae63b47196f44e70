//! Writes a program as C.

use crate::program::{Call, DEPTH, Place, Program, Statement};

pub struct Source {
    pub lines: Vec<String>,
    /// The line of each site, from 1.
    pub site_lines: Vec<usize>,
    indent: usize,
}

pub fn function_name(index: usize) -> String {
    if index == 0 {
        "main".into()
    } else {
        format!("f{index}")
    }
}

impl Source {
    pub fn of(program: &Program) -> Source {
        let mut source = Source {
            lines: Vec::new(),
            site_lines: vec![0; program.sites],
            indent: 0,
        };
        let signature = |index| format!("FUNCTION node *f{index}(node *v0, node **out, int depth)");
        source.line("#include \"prelude.h\"");
        for index in 1..program.functions.len() {
            source.line(format!("{};", signature(index)));
        }
        for (index, function) in program.functions.iter().enumerate() {
            let head = if index == 0 {
                "int main(void)".into()
            } else {
                signature(index)
            };
            source.braces(&head, |source| {
                if index == 0 {
                    source.line(format!(
                        "node *v0 = NULL, **out = &spare; int depth = {DEPTH};"
                    ));
                }
                source.line("node *v1 = NULL, *v2 = NULL, *v3 = NULL;");
                source.block(program, index, &function.body);
                source.line("USE_ALL();");
                source.line(match function.result {
                    Some(local) => format!("return v{local};"),
                    None if index == 0 => r#"return printf("%lu\n", sum) < 0;"#.into(),
                    None => "return NULL;".into(),
                });
            });
        }
        source
    }

    fn line(&mut self, text: impl AsRef<str>) {
        self.lines.push("    ".repeat(self.indent) + text.as_ref());
    }

    fn braces(&mut self, head: &str, body: impl FnOnce(&mut Self)) {
        self.line(format!("{head} {{").trim_start());
        self.indent += 1;
        body(self);
        self.indent -= 1;
        self.line("}");
    }

    fn block(&mut self, program: &Program, function: usize, block: &[Statement]) {
        for statement in block {
            self.statement(program, function, statement);
        }
    }

    fn statement(&mut self, program: &Program, function: usize, statement: &Statement) {
        match *statement {
            Statement::New { to, site } => {
                let size = format!("sizeof(node) + {}", site % 8 * 8);
                self.line(match site % 2 {
                    0 => format!("v{to} = malloc({size});"),
                    _ => format!("v{to} = calloc(1, {size});"),
                });
                self.site_lines[site] = self.lines.len();
                self.line(format!("BORN(v{to}, {site});"));
            }
            Statement::Copy { to, from } => self.line(format!(
                "{}{}{} = {};",
                guard(to),
                guard(from),
                name(to),
                name(from)
            )),
            Statement::Clear(place) => {
                self.line(format!("{}{} = NULL;", guard(place), name(place)))
            }
            Statement::Free { id, .. } if program.withdrawn[id] => {}
            Statement::Free { local, .. } => self.line(format!("free(v{local}), v{local} = NULL;")),
            Statement::CopyEdges { to, from } => {
                self.line(format!(
                    "if (v{to} && v{from}) memmove(v{to}->edge, v{from}->edge, edges_size);"
                ));
            }
            Statement::Touch(local) => self.line(format!("if (v{local}) sum += v{local}->tag;")),
            Statement::Call(ref call) => self.call(function, call),
            Statement::Jump => self.line("if (handler) longjmp(*handler, 1);"),
            Statement::NativePeek(local) => self.line(format!("sum += native_peek(v{local});")),
            Statement::NativeKeep(local) => self.line(format!("native_keep(v{local});")),
            Statement::NativeTake(local) => self.line(format!("v{local} = native_take();")),
            Statement::Sometimes(ref body) => self.braces("if (COIN())", |source| {
                source.block(program, function, body)
            }),
            Statement::Repeat(times, ref body) => {
                let head = format!("for (int turn = 0; turn < {times}; turn++)");
                self.braces(&head, |source| source.block(program, function, body));
            }
        }
    }

    fn call(&mut self, caller: usize, call: &Call) {
        let Call {
            callee,
            argument,
            result,
            ..
        } = *call;
        let (fuel, depth) = if callee <= caller {
            ("if (depth > 0) ", "depth - 1")
        } else {
            ("", "depth")
        };
        self.braces(format!("{fuel}{}", guard(call.out)).trim_end(), |source| {
            source.line(format!(
                "node **target = &{}, *result = NULL;",
                name(call.out)
            ));
            let argument = match call.moves {
                true => format!("take(&v{argument})"),
                false => format!("v{argument}"),
            };
            let invocation = format!("result = f{callee}({argument}, target, {depth});");
            // The result is assigned last, so that what it overwrites was in use until the return.
            let assignment = format!("USE_ALL(); v{result} = result;");
            if call.catches {
                source.line("jmp_buf here, *outer = handler;");
                source.line("handler = &here;");
                source.line(format!(
                    "if (!setjmp(here)) {{ {invocation} {assignment} }}"
                ));
                source.line("handler = outer;");
            } else {
                source.line(invocation);
                source.line(assignment);
            }
            source.line("USE_ALL();");
        });
    }
}

fn name(place: Place) -> String {
    match place {
        Place::Local(local) => format!("v{local}"),
        Place::Global(index) => format!("g{index}"),
        Place::Edge(local, index) => format!("v{local}->edge[{index}]"),
        Place::Out => "*out".into(),
    }
}

fn guard(place: Place) -> String {
    match place {
        Place::Edge(local, _) => format!("if (v{local}) "),
        _ => String::new(),
    }
}
