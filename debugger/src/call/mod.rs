//! Runs one function, with arguments and buffers that are written as a call: `sum(i32{1, 2, 3}, 3)`.

mod passing;
mod results;
mod signature;

use std::path::Path;

use addend_emulator::{Machine, Stop};
use addend_isa::Mode;
use addend_syntax::{Disk, Files};
use smol_str::{SmolStr, format_smolstr};

pub use self::results::StartedCall;
use self::signature::Signature;
use crate::expression::{Parser, Scope, State, Token, Type, Value};
use crate::program::Data;
use crate::{Program, Result, error};

const LARGEST_BUFFER: u64 = 1 << 28;
/// How many instructions a C library may take to reach `main`.
const LONGEST_START: u64 = 10_000_000;

/// A call that has been read, and not yet made.
pub struct Call {
    name: String,
    /// Odd for Thumb code.
    address: u64,
    arguments: Vec<Argument>,
}

enum Argument {
    Number(Value),
    Buffer { name: SmolStr, element: Type, is_text: bool, bytes: Vec<u8> },
}

impl Call {
    /// Reads a call, gives it its buffers and arguments, and leaves the machine at its first instruction.
    /// The buffers become labels of the program.
    pub fn start(text: &str, program: &mut Program, machine: &mut Machine) -> Result<StartedCall> {
        if machine.processor().convention().pushes_return_address || machine.processor().bits() < 32 {
            return Err(error!(
                "one function can be called only on a processor with a link register of 32 bits or more"
            ));
        }
        let within = |error| error!("in the call `{text}`: {error}");
        let call = Call::parse(text, program, machine).map_err(within)?;
        copy_data(program, machine)?;
        prepare_library(program, machine)?;
        let mut values = Vec::new();
        for argument in call.arguments {
            values.push(match argument {
                Argument::Number(value) => value,
                Argument::Buffer { name, element, is_text, bytes } => {
                    let (address, size) = (place(machine, &bytes)?, bytes.len() as u64);
                    program.buffers.push(Data { name, address, size, element: Some(element), is_text });
                    Value::Int(address.into(), None)
                }
            });
        }
        let signature = Signature::of(&call.name, program).filter(|_| machine.is_ir(call.address & !1));
        if let Some(signature) = &signature {
            signature.convert(&mut values, Scope::at(program, machine, 0).word()).map_err(within)?;
        }
        passing::pass(&values, program, machine)?;
        machine.call(call.address);
        Ok(StartedCall::new(call.name, signature, machine))
    }

    fn parse(text: &str, program: &Program, machine: &Machine) -> Result<Call> {
        let name = text.split('(').next().unwrap_or(text).trim();
        let Some(&function) = program.functions_named(name).iter().min_by_key(|symbol| !symbol.global) else {
            Scope::at(program, machine, 0).number(name)?;
            return Err(error!("`{name}` is not a function"));
        };
        let mut parser = Parser::new(Scope::at(program, machine, function.address), text)?;
        parser.skip(1);
        let mut arguments = Vec::new();
        if parser.eat("(") {
            while !parser.eat(")") {
                if !arguments.is_empty() && !parser.eat(",") {
                    return Err(parser.unexpected("`,` or `)`"));
                }
                arguments.push(argument(&mut parser, arguments.len(), State::of(machine), &program.folder)?);
            }
        }
        parser.finish()?;
        let is_thumb = function.thumb || program.mode_at(function.address) == Some(Mode::T32);
        Ok(Call { name: name.to_owned(), address: function.address | u64::from(is_thumb), arguments })
    }
}

fn argument(parser: &mut Parser, index: usize, state: State, folder: &Path) -> Result<Argument> {
    let mut name = format_smolstr!("arg{index}");
    if let (Some(&Token::Name(given)), Some(Token::Mark("="))) = (parser.peek(0), parser.peek(1)) {
        name = given.into();
        parser.skip(2);
    }
    let (element, is_text, bytes) = match [0, 1, 2].map(|ahead| parser.peek(ahead).cloned()) {
        [Some(Token::Text(text)), ..] => {
            parser.skip(1);
            (Type::BYTE, true, [text, vec![0]].concat())
        }
        [Some(Token::Name("file")), Some(Token::Mark("(")), Some(Token::Text(path))] => {
            parser.skip(3);
            parser.expect(")")?;
            let path = folder.join(&*String::from_utf8_lossy(&path));
            let file = Disk.read(&path).map_err(|error| error!("cannot read {}: {error}", path.display()))?;
            (Type::BYTE, false, file.text.to_vec())
        }
        [Some(Token::Name(element)), Some(Token::Mark("{")), _] => {
            let element =
                Type::named(element).ok_or_else(|| parser.unexpected("a type such as `u8` or `f32`"))?;
            parser.skip(2);
            (element, false, elements(parser, element, state)?)
        }
        _ => return Ok(Argument::Number(parser.number()?.evaluate(state)?)),
    };
    Ok(Argument::Buffer { name, element, is_text, bytes })
}

/// The rest of `{1, 2, 3}`, or of `{1, 2; 64}`, which repeats its values until there are 64.
fn elements(parser: &mut Parser, element: Type, state: State) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.is_empty() || parser.eat(",") {
        bytes.extend(state.bytes_of(parser.number()?.evaluate(state)?, element)?);
    }
    if parser.eat(";") {
        let size = parser.count()? * element.size();
        if size > LARGEST_BUFFER {
            return Err(error!("a buffer may have at most {} MiB", LARGEST_BUFFER >> 20));
        }
        bytes = bytes.into_iter().cycle().take(size as usize).collect();
    }
    parser.expect("}").map(|()| bytes)
}

/// A buffer ends as near to unmapped memory as its alignment allows, so that running past it faults.
fn place(machine: &mut Machine, bytes: &[u8]) -> Result<u64> {
    let size = (bytes.len() as u64).next_multiple_of(16);
    let start =
        machine.allocate(size).ok_or_else(|| error!("there is no room for a buffer of {size} bytes"))?;
    let end = machine
        .regions()
        .find(|region| region.range.contains(&start))
        .map_or(start + size, |it| it.range.end);
    machine.write_memory(end - size, bytes).map_err(|fault| error!("{fault}"))?;
    Ok(end - size)
}

/// Does what firmware's start-up code would have done.
fn copy_data(program: &Program, machine: &mut Machine) -> Result<()> {
    let mut stored_elsewhere = program.image.segments.iter().filter(|it| it.address != it.load_address);
    stored_elsewhere
        .try_for_each(|it| machine.write_memory(it.address, &it.data))
        .map_err(|fault| error!("{fault}"))
}

/// A real C library works only once its start-up code has run.
fn prepare_library(program: &Program, machine: &mut Machine) -> Result<()> {
    let (Some(main), Some(_)) = (program.image.symbol("main"), program.image.symbol("__libc_start_main"))
    else {
        return Ok(());
    };
    machine.set_breakpoints([main.address]);
    let stop = machine.run(LONGEST_START);
    machine.set_breakpoints([]);
    if stop == Stop::Breakpoint { Ok(()) } else { Err(error!("the C library did not get as far as `main`")) }
}
