//! The shape of ld's command line: response files, and the ways of spelling an option and its value.

use std::ffi::OsString;

use addend_syntax::{Disk, Files};

use super::CommandError;

const MAX_RESPONSE_FILES: usize = 1000;

/// Replaces each `@FILE` with the arguments in that file.
pub fn expand(arguments: Vec<OsString>) -> Result<Vec<String>, CommandError> {
    let text = |argument: OsString| {
        argument
            .into_string()
            .map_err(|argument| CommandError(format!("`{}` is not valid UTF-8", argument.display())))
    };
    let mut pending = arguments.into_iter().rev().map(text).collect::<Result<Vec<_>, _>>()?;
    let (mut expanded, mut files) = (Vec::new(), 0);
    while let Some(argument) = pending.pop() {
        let Some(path) = argument.strip_prefix('@') else {
            expanded.push(argument);
            continue;
        };
        files += 1;
        if files > MAX_RESPONSE_FILES {
            return Err(CommandError(format!(
                "`{argument}` is past the limit of {MAX_RESPONSE_FILES} response files; does it name itself?"
            )));
        }
        let file = Disk.read(path.as_ref());
        let file =
            file.map_err(|error| CommandError(format!("cannot read the response file `{path}`: {error}")))?;
        pending.extend(split(&String::from_utf8_lossy(&file.text[file.start()..])).into_iter().rev());
    }
    Ok(expanded)
}

/// Splits at white space. Quotes group, and a backslash protects the next character even within them.
fn split(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.get_or_insert_default().extend(characters.next()),
            _ if quote == Some(character) => quote = None,
            '"' | '\'' if quote.is_none() => {
                (quote, word) = (Some(character), Some(word.unwrap_or_default()))
            }
            _ if character.is_whitespace() && quote.is_none() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    words
}

/// An option's name, without its dashes, and the value that is joined to it. A long name may follow one
/// dash or two, and wins over a letter with a joined value.
pub(super) fn spellings(argument: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let body = argument.strip_prefix("--").unwrap_or(&argument[1..]);
    let long = body.split_once('=').map_or((body, None), |(name, value)| (name, Some(value)));
    let letter = body.split_at_checked(1).filter(|(_, rest)| !rest.is_empty() && !argument.starts_with("--"));
    // `-omagic` writes the file `magic`.
    let is_long = !argument.starts_with("-o") && long.0.len() > 1 || body.len() == 1;
    is_long.then_some(long).into_iter().chain(letter.map(|(name, value)| (name, Some(value))))
}
