//! LLVM IR in the machine: alone, with machine code, and against LLVM's own tools.

mod against_llc;
mod against_lli;
mod programs;
mod stops;

use std::io;
use std::sync::{Arc, Mutex};

use addend_emulator::{Config, Console, Engine, Machine, Stop, Stream, library};
use addend_ir::Purpose;
use addend_isa::{Options, Target};
use addend_linker_core::{Input, LinkOptions, link};
use addend_syntax::{MemoryFiles, SourceFile};

const A64: &str = "aarch64-linux-gnu";
const ARM: [&str; 3] =
    ["armv7a-unknown-linux-gnueabihf", "thumbv7a-unknown-linux-gnueabihf", "armv7a-unknown-linux-gnueabi"];

#[derive(Clone, Copy)]
enum Source<'a> {
    Ir(&'a str),
    Assembly(&'a str),
    Object(&'a [u8]),
}

#[derive(Clone, Default)]
struct Printed(Arc<Mutex<Vec<u8>>>);

impl Console for Printed {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Ok(0)
    }

    fn write(&mut self, _: Stream, bytes: &[u8]) -> io::Result<()> {
        self.0.lock().unwrap().extend(bytes);
        Ok(())
    }
}

/// Links the sources with the built-in library, and loads them.
fn load(triple: &str, sources: &[Source], config: Config) -> Machine {
    let (target, mut modules): (Target, _) = (triple.parse().unwrap(), Vec::new());
    let input = |(index, source): (usize, &Source)| match *source {
        Source::Ir(text) => {
            let analysis = addend_ir::analyze(SourceFile::new(format!("{index}.ll"), text.to_owned()));
            assert_eq!(analysis.diagnostics, [], "{text}");
            let (object, lacking) = analysis.modules[0].object(&target, Purpose::Run);
            assert_eq!(lacking, []);
            modules.extend(analysis.modules);
            Input::object(object.into())
        }
        Source::Assembly(text) => {
            let (source, options) =
                (SourceFile::new(format!("{index}.s"), text.to_owned()), Options::for_target(target.clone()));
            let assembly = addend_assembler::assemble(source, &options, &MemoryFiles::default());
            assert_eq!(assembly.diagnostics, []);
            Input::object(assembly.object)
        }
        Source::Object(bytes) => Input::read(&SourceFile::new(format!("{index}.o"), bytes.to_vec())).unwrap(),
    };
    let mut inputs: Vec<_> = sources.iter().enumerate().map(input).collect();
    inputs.push(Input::object(library::object(&target, true).into()));
    let linked = link(&inputs, &LinkOptions { target, ..LinkOptions::default() });
    assert!(!linked.diagnostics.iter().any(|it| it.is_error()), "{:#?}", linked.diagnostics);
    Machine::new(&linked.image().unwrap(), Config { modules, ..config }).unwrap()
}

/// How a program ends and what it prints, which must be the same with a debugger's frames, and when compiled.
fn run(triple: &str, sources: &[Source]) -> (Stop, String) {
    let ways = [(None, Engine::Interpreter), (Some(1 << 24), Engine::Interpreter), (None, Engine::Compiler)];
    let [free, debugged, compiled] = ways.map(|(history_limit, engine)| {
        let printed = Printed::default();
        let config =
            Config { console: Box::new(printed.clone()), history_limit, engine, ..Config::default() };
        let stop = load(triple, sources, config).run(10_000_000);
        (stop, String::from_utf8_lossy(&printed.0.lock().unwrap()).into_owned())
    });
    assert_eq!([&debugged, &compiled], [&free; 2], "{triple}");
    free
}

/// What a program that has to exit with 0 prints.
#[track_caller]
fn output(triple: &str, sources: &[Source]) -> String {
    let (stop, printed) = run(triple, sources);
    assert_eq!(stop, Stop::Exited(0), "{triple}, after {printed:?}");
    printed
}

/// Adds `@show`, which prints an `i32` and a space.
fn with_show(text: &str) -> String {
    format!(
        r#"{text}
@show.format = private constant [4 x i8] c"%d \00"
declare i32 @printf(ptr, ...)
define internal void @show(i32 %n) {{
  call i32 (ptr, ...) @printf(ptr @show.format, i32 %n)
  ret void
}}"#
    )
}

/// Checks that a module with no triple prints the same on each target.
#[track_caller]
fn check(text: &str, expected: &str) {
    for triple in ARM.into_iter().chain([A64]) {
        assert_eq!(output(triple, &[Source::Ir(&with_show(text))]).trim_end(), expected, "{triple}");
    }
}
