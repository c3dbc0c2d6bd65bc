//! The macros whose value is computed: `__LINE__`, `__has_include` and their kin.

use std::time::SystemTime;

use rustc_hash::FxHashMap;

use super::codes;
use super::define::Macro;
use super::lexer::{Lexer, Token, spell};
use super::reader::Preprocessor;
use crate::{FileId, LineIndex, Loc, Via};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    Line,
    File,
    FileName,
    BaseFile,
    Counter,
    IncludeLevel,
    Date,
    Time,
    Pragma,
    HasInclude,
    HasIncludeNext,
    /// Answered from [`super::Settings::facts`].
    Question,
}

const BUILTINS: &[(&str, Builtin)] = &[
    ("__LINE__", Builtin::Line),
    ("__FILE__", Builtin::File),
    ("__FILE_NAME__", Builtin::FileName),
    ("__BASE_FILE__", Builtin::BaseFile),
    ("__COUNTER__", Builtin::Counter),
    ("__INCLUDE_LEVEL__", Builtin::IncludeLevel),
    ("__DATE__", Builtin::Date),
    ("__TIME__", Builtin::Time),
    ("_Pragma", Builtin::Pragma),
    ("__has_include", Builtin::HasInclude),
    ("__has_include_next", Builtin::HasIncludeNext),
    ("__has_feature", Builtin::Question),
    ("__has_extension", Builtin::Question),
    ("__has_attribute", Builtin::Question),
    ("__has_c_attribute", Builtin::Question),
    ("__has_declspec_attribute", Builtin::Question),
    ("__has_builtin", Builtin::Question),
    ("__has_warning", Builtin::Question),
    ("__building_module", Builtin::Question),
    ("__is_target_arch", Builtin::Question),
    ("__is_target_vendor", Builtin::Question),
    ("__is_target_os", Builtin::Question),
    ("__is_target_environment", Builtin::Question),
];

#[derive(Default)]
pub struct Builtins {
    counter: u32,
    lines: FxHashMap<FileId, LineIndex>,
}

impl<'a> Preprocessor<'a> {
    pub fn define_builtins(&mut self) {
        for &(name, builtin) in BUILTINS {
            self.macros.define(
                name.as_bytes(),
                Macro { name: name.into(), builtin: Some(builtin), ..Macro::default() },
            );
        }
    }

    /// Makes the value of `name` the next token to read.
    pub fn expand_builtin(&mut self, builtin: Builtin, name: Token<'a>) {
        let quoted =
            |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")).into_bytes();
        let path = |file: FileId| quoted(&file.path().to_string_lossy());
        let number = |value: i64| value.to_string().into_bytes();
        let value = match builtin {
            // Among a macro's arguments, the reader is already past it.
            Builtin::Line if name.typed => number(self.line_of(name.loc()) + self.input.line_shift),
            Builtin::Line => number(self.current_line() + self.input.line_shift),
            Builtin::File => self.input.presumed_name.map_or_else(|| path(self.input.file), <[u8]>::to_vec),
            Builtin::FileName => match self.input.presumed_name {
                Some(path) => {
                    [b"\"", path[1..].rsplit(|byte| *byte == b'/').next().unwrap_or_default()].concat()
                }
                None => quoted(&self.input.file.name()),
            },
            Builtin::BaseFile => path(self.map.root().id),
            Builtin::Counter => {
                self.builtins.counter += 1;
                number(i64::from(self.builtins.counter) - 1)
            }
            Builtin::IncludeLevel => number(self.headers.depth as i64),
            Builtin::Date => quoted(&date(now() / 86_400)),
            Builtin::Time => {
                let now = now();
                quoted(&format!("{:02}:{:02}:{:02}", now / 3600 % 24, now / 60 % 60, now % 60))
            }
            Builtin::Pragma => return drop(self.operand(&name)),
            _ => number(self.answer(builtin, &name).unwrap_or_default().into()),
        };
        self.charge(value.len());
        let base =
            self.map.generate(value.len() + 1, &[], Some((Via::Macro(name.show().into()), name.loc())));
        let token = Lexer::new(self.keep(value), base + 1).next();
        self.expander.pending.push(Token { space: name.space, typed: false, ..token });
    }

    /// The line of the current file that is being read, from 1.
    pub fn current_line(&mut self) -> i64 {
        let lexer = self.input.lexer;
        self.line_of(Loc::at(lexer.base, lexer.position.saturating_sub(1)..lexer.position))
    }

    fn line_of(&mut self, loc: Loc) -> i64 {
        let span = self.map.spelling(loc);
        let index_lines = || {
            let file = self.map.file(span.file);
            LineIndex::new(&file.map(|file| file.text.clone()).unwrap_or_default())
        };
        i64::from(self.builtins.lines.entry(span.file).or_insert_with(index_lines).position(span.start).line)
            + 1
    }

    fn answer(&mut self, builtin: Builtin, name: &Token) -> Option<bool> {
        let operand = self.operand(name)?;
        if builtin == Builtin::Question {
            let subject = spell(&operand);
            let is_asked =
                |(question, fact): &(&str, smol_str::SmolStr)| name.is(question) && *fact == subject;
            return Some(self.settings.facts.iter().any(is_asked));
        }
        let Some(header) = self.header_name(&operand) else {
            self.error(codes::BAD_MACRO_CALL, name.loc(), format!("`{}` needs a file's name", name.show()));
            return None;
        };
        Some(self.has_header(&header, builtin == Builtin::HasIncludeNext))
    }

    /// What stands in the parentheses after `name`.
    fn operand(&mut self, name: &Token) -> Option<Vec<Token<'a>>> {
        if !self.take_open_parenthesis() {
            self.error(
                codes::BAD_MACRO_CALL,
                name.loc(),
                format!("`{}` needs an operand in parentheses", name.show()),
            );
            return None;
        }
        self.read_call(name, 1)?.0.pop()
    }
}

/// Seconds since 1970 in UTC. Reproducible builds fix it with `SOURCE_DATE_EPOCH`.
fn now() -> u32 {
    let fixed = std::env::var("SOURCE_DATE_EPOCH").ok().and_then(|seconds| seconds.parse().ok());
    fixed.unwrap_or_else(|| SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs() as u32))
}

/// A count of days since 1970, as `Jan  1 1970`.
fn date(mut days: u32) -> String {
    const MONTHS: [&str; 12] =
        ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    let (mut year, mut month) = (1970u32, 0);
    loop {
        let len = match month {
            1 => 28 + u32::from(year.is_multiple_of(4) && year != 2100),
            3 | 5 | 8 | 10 => 30,
            _ => 31,
        };
        if days < len {
            return format!("{} {:2} {year}", MONTHS[month], days + 1);
        }
        (days, year, month) = (days - len, year + u32::from(month == 11), (month + 1) % 12);
    }
}
