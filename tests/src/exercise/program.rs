//! Links, writes and briefly runs whatever was read.

use std::io;

use addend_emulator::{Config, Console, Engine, Machine, Stream};
use addend_ir::Module;
use addend_linker_core::{Image, Input, LinkOptions, OutputFormat};

/// A valid but enormous program is no fault, so one with a section of this size is not written.
pub const LARGE: u64 = 1 << 20;
const STEPS: u64 = 500;

pub fn link_and_run(inputs: &[Input], options: &LinkOptions, modules: Vec<Module>) -> bool {
    let linked = addend_linker_core::link(inputs, options);
    if linked.sections().iter().any(|section| section.size >= LARGE) {
        return false;
    }
    for format in [OutputFormat::Map, OutputFormat::IntelHex] {
        let _ = linked.write(format);
    }
    let is_written = linked.write(OutputFormat::Native).is_ok();
    if let Ok(image) = linked.image() {
        if let Some(format) = image.target.custom().and_then(|custom| custom.design().format.as_ref()) {
            let _ = addend_linker_core::write_executable(format, &image);
        }
        run(&image, modules, Engine::Interpreter);
    }
    is_written
}

/// Runs forwards and then part of the way back, with no folder to use. Says whether any instruction ran.
pub fn run(image: &Image, modules: Vec<Module>, engine: Engine) -> bool {
    let config = Config {
        console: Box::new(Silence),
        memory_limit: 16 << 20,
        history_limit: Some(16 << 20),
        modules,
        engine,
        ..Config::default()
    };
    let Ok(mut machine) = Machine::new(image, config) else { return false };
    machine.run(STEPS);
    let time = machine.time();
    machine.travel_to(time / 2);
    time > 0
}

struct Silence;

impl Console for Silence {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Ok(0)
    }

    fn write(&mut self, _: Stream, _: &[u8]) -> io::Result<()> {
        Ok(())
    }
}
