//! What a program is started with: its environment variables, and the options on its command line.

use std::collections::BTreeMap;

use super::Returned::{Int, Word};
use super::{Call, Function, Returned, stubs};
use crate::host::{Errno, Outcome};

pub(super) const FUNCTIONS: &[Function] = &[
    ("getenv secure_getenv", |c| c.string().and_then(|name| find(c, &name)).map(Word)),
    ("setenv", |c| {
        let (name, value, replaces) = (name(c)?, c.string()?, c.int()? != 0);
        if replaces || find(c, &name)? == 0 {
            let copy = c.allocate(value.len() as u64 + 1, 1)?;
            c.write_string(copy, &value)?;
            c.state.environment.changed.insert(name, copy);
        }
        Ok(Int(0))
    }),
    ("unsetenv", |c| name(c).map(|name| c.state.environment.changed.insert(name, 0)).map(|_| Int(0))),
    ("putenv", |c| {
        let start = c.word()?;
        let entry = c.memory().read_string(start, u64::MAX)?;
        let length = entry.iter().take_while(|&&byte| byte != b'=').count();
        let value = if length < entry.len() { start + length as u64 + 1 } else { 0 };
        c.state.environment.changed.insert(entry[..length].to_vec(), value);
        Ok(Int(0))
    }),
    ("getopt __posix_getopt", getopt),
];

#[derive(Clone, Default)]
pub(super) struct Environment {
    /// `argc`, `argv` and `envp`.
    pub main_arguments: [u64; 3],
    /// The address of the value of each variable that the program has set, or zero if it has removed it.
    changed: BTreeMap<Vec<u8>, u64>,
    /// How many letters of the current argument `getopt` has given.
    letters_taken: usize,
    /// How many arguments that are not options `getopt` has passed. They lie just before the next one.
    operands: u64,
}

fn name(call: &mut Call) -> Outcome<Vec<u8>> {
    Ok(Some(call.string()?).filter(|name| !name.is_empty() && !name.contains(&b'=')).ok_or(Errno::INVALID)?)
}

fn find(call: &mut Call, name: &[u8]) -> Outcome<u64> {
    if let Some(&value) = call.state.environment.changed.get(name) {
        return Ok(value);
    }
    let (prefix, word) = ([name, b"="].concat(), call.word_size());
    let mut pointer = call.state.environment.main_arguments[2];
    while pointer != 0
        && let entry @ 1.. = call.memory().load(pointer, word)?
    {
        if call.memory().read_string(entry, prefix.len() as u64)? == prefix {
            return Ok(entry + prefix.len() as u64);
        }
        pointer += word as u64;
    }
    Ok(0)
}

/// A program's `argv`, and the index of the argument that is to be looked at.
struct Options<'a, 'b> {
    call: &'a mut Call<'b>,
    list: u64,
    count: u64,
    index: u64,
}

impl Options<'_, '_> {
    fn place(&self, index: u64) -> u64 {
        self.list.wrapping_add(index * self.call.word_size() as u64)
    }

    /// The address and the text of an argument, if there is one.
    fn argument(&mut self, index: u64) -> Outcome<Option<(u64, Vec<u8>)>> {
        let (place, word) = (self.place(index), self.call.word_size());
        if index >= self.count {
            return Ok(None);
        }
        let address = self.call.memory().load(place, word)?;
        Ok(Some((address, self.call.memory().read_string(address, u64::MAX)?)))
    }

    /// Goes past an argument that belongs to the options, and moves it before the operands that were passed.
    fn take(&mut self) -> Outcome<()> {
        let (operands, word) = (self.call.state.environment.operands.min(self.index), self.call.word_size());
        let start = self.place(self.index - operands);
        if operands != 0 {
            let mut pointers = self.call.memory().read_vec(start, (operands + 1) * word as u64)?;
            pointers.rotate_right(word);
            self.call.memory().write(start, &pointers)?;
        }
        (self.index, self.call.state.environment.letters_taken) = (self.index + 1, 0);
        Ok(())
    }

    /// Finds the next argument with options. With `permutes` it looks past operands, as glibc does.
    fn next_group(&mut self, permutes: bool) -> Outcome<Option<(u64, Vec<u8>)>> {
        while let Some((address, text)) = self.argument(self.index)? {
            match text[..] {
                [b'-', b'-'] => return self.take().map(|()| None),
                [b'-', _, ..] => return Ok(Some((address, text))),
                _ if !permutes => break,
                _ => {
                    (self.index, self.call.state.environment.operands) =
                        (self.index + 1, self.call.state.environment.operands + 1)
                }
            }
        }
        Ok(None)
    }

    /// Gives the next option's letter and the address of its argument, or else the letter and what is wrong.
    fn next(&mut self, known: &[u8]) -> Outcome<Option<(u8, Result<u64, &'static str>)>> {
        let permutes = self.call.library.os != addend_isa::Os::Apple && !known.starts_with(b"+");
        let Some((address, text)) = self.next_group(permutes)? else {
            self.index = self.index.saturating_sub(std::mem::take(&mut self.call.state.environment.operands));
            return Ok(None);
        };
        let after = (self.call.state.environment.letters_taken + 2).min(text.len());
        let (letter, is_last) = (text[after - 1], after == text.len());
        let found = known.iter().position(|&own| own == letter && letter != b':');
        let colons = found.map(|at| known[at + 1..].iter().take_while(|&&byte| byte == b':').count());
        self.call.state.environment.letters_taken += 1;
        if is_last || colons > Some(0) {
            self.take()?;
        }
        let outcome = match colons {
            None => Err(INVALID),
            Some(1..) if !is_last => Ok(address + after as u64),
            Some(1) => match self.argument(self.index)? {
                Some((address, _)) => self.take().map(|()| Ok(address))?,
                None => Err("option requires an argument"),
            },
            _ => Ok(0),
        };
        Ok(Some((letter, outcome)))
    }
}

const INVALID: &str = "invalid option";

fn getopt(call: &mut Call) -> Outcome<Returned> {
    let (count, list, known) = (call.int()?.max(0) as u64, call.word()?, call.string()?);
    let [argument, index, reports, culprit] =
        ["optarg", "optind", "opterr", "optopt"].map(|name| call.library.data + stubs::offset(name));
    let mut options = Options { index: call.memory().load(index, 4)?.max(1), call, list, count };
    let (next, program) = (options.next(&known)?, options.argument(0)?.unwrap_or_default().1);
    let (reached, word) = (options.index, call.word_size());
    call.memory().store(index, 4, reached)?;
    call.memory().store(argument, word, next.and_then(|(_, outcome)| outcome.ok()).unwrap_or(0))?;
    let Some((letter, Err(problem))) = next else {
        return Ok(Int(next.map_or(-1, |(letter, _)| letter.into())));
    };
    call.memory().store(culprit, 4, letter.into())?;
    let is_quiet = known.strip_prefix(b"+").unwrap_or(&known).starts_with(b":");
    if !is_quiet && call.memory().load(reports, 4)? != 0 {
        call.kernel
            .write(2, &[&program[..], b": ", problem.as_bytes(), b" -- '", &[letter], b"'\n"].concat())?;
    }
    Ok(Int(if is_quiet && problem != INVALID { b':' } else { b'?' }.into()))
}
