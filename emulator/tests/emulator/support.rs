//! Builds small programs and runs them.

use std::io;
use std::process::Command;
use std::sync::{Arc, Mutex};

use addend_emulator::{Config, Console, Engine, Machine, Stop, Stream, library};
use addend_ir::{Module, Purpose};
use addend_isa::{Options, Target};
use addend_linker_core::image::{Image, Segment};
use addend_linker_core::script::Script;
use addend_linker_core::{Input, LinkOptions, Linked, link};
use addend_syntax::{MemoryFiles, SourceFile};

pub const A64: &str = "aarch64-linux-gnu";

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Ir(&'a str),
    Assembly(&'a str),
    Object(&'a [u8]),
}

/// A console that keeps what is printed, and the emulator's notes apart from that.
#[derive(Clone, Default)]
pub struct Printed {
    input: &'static [u8],
    text: Arc<Mutex<Vec<u8>>>,
    notes: Arc<Mutex<Vec<String>>>,
}

impl Printed {
    pub fn with_input(input: &'static str) -> Printed {
        Printed { input: input.as_bytes(), ..Printed::default() }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.text.lock().unwrap()).into_owned()
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.lock().unwrap().clone()
    }
}

impl Console for Printed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        io::Read::read(&mut self.input, buffer)
    }

    fn write(&mut self, _: Stream, bytes: &[u8]) -> io::Result<()> {
        self.text.lock().unwrap().extend(bytes);
        Ok(())
    }

    fn note(&mut self, text: &str) {
        self.notes.lock().unwrap().push(text.to_owned());
    }
}

/// Links the sources with a script, or else with the built-in library.
pub fn link_sources(triple: &str, sources: &[Source], script: Option<&str>) -> (Linked, Vec<Module>) {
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
    let mut options = LinkOptions { target: target.clone(), ..LinkOptions::default() };
    match script.map(|text| SourceFile::new("script.ld", text.to_owned())) {
        Some(file) => options
            .scripts
            .push(Script::parse(file, &Options::for_target(target), &MemoryFiles::default()).into()),
        None => inputs.push(Input::object(library::object(&target, true).into())),
    }
    let linked = link(&inputs, &options);
    assert!(!linked.diagnostics.iter().any(|it| it.is_error()), "{:#?}", linked.diagnostics);
    (linked, modules)
}

/// Links the sources with the built-in library, and loads them.
pub fn load(triple: &str, sources: &[Source], config: Config) -> Machine {
    let (linked, modules) = link_sources(triple, sources, None);
    Machine::new(&linked.image().unwrap(), Config { modules, ..config }).unwrap()
}

/// How a program ends and what it prints, which must be the same with a debugger's frames, and when compiled.
pub fn run(triple: &str, sources: &[Source]) -> (Stop, String) {
    let ways = [(None, Engine::Interpreter), (Some(1 << 24), Engine::Interpreter), (None, Engine::Compiler)];
    let [free, debugged, compiled] = ways.map(|(history_limit, engine)| {
        let printed = Printed::default();
        let config =
            Config { console: Box::new(printed.clone()), history_limit, engine, ..Config::default() };
        let stop = load(triple, sources, config).run(10_000_000);
        (stop, printed.text())
    });
    assert_eq!([&debugged, &compiled], [&free; 2], "{triple}");
    free
}

pub fn segment(address: u64, data: Vec<u8>, execute: bool) -> Segment {
    let size = data.len() as u64;
    Segment { address, load_address: address, size, data: data.into(), read: true, write: !execute, execute }
}

pub fn image(triple: &str, entry: u64, segments: Vec<Segment>) -> Image {
    Image { segments, ..Image::new(triple.parse().unwrap(), entry) }
}

/// Runs a reference tool that has to succeed, and gives what it printed.
pub fn succeed(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
