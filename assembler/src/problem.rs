//! A diagnostic before its place is traced back through macros and includes.

use addend_syntax::{Code, Diagnostic, Loc, Severity, SourceMap, Span};
use rustc_hash::FxHashSet;

use crate::text::is_space;
use crate::{codes, limits};

pub type Result<T = ()> = std::result::Result<T, Problem>;

/// Boxed, so that a `Result` stays small on the path that has no error.
#[derive(Clone, Debug)]
pub struct Problem(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    code: Code,
    severity: Severity,
    loc: Loc,
    message: String,
    related: Option<(Loc, &'static str)>,
    fixes: Vec<Fix>,
    /// Whether it only says that something else was expected here.
    is_expectation: bool,
}

#[derive(Clone, Debug)]
enum Fix {
    Replace {
        loc: Loc,
        text: String,
        title: String,
    },
    /// A statement on a line of its own, above the one that holds `loc`.
    LineBefore {
        loc: Loc,
        text: String,
    },
}

impl Problem {
    #[cold]
    pub fn error(code: Code, loc: Loc, message: impl Into<String>) -> Problem {
        let (severity, message) = (Severity::Error, message.into());
        Problem(Box::new(Details {
            code,
            severity,
            loc,
            message,
            related: None,
            fixes: Vec::new(),
            is_expectation: false,
        }))
    }

    pub fn warning(code: Code, loc: Loc, message: impl Into<String>) -> Problem {
        Problem::error(code, loc, message).with_severity(Severity::Warning)
    }

    pub fn with_severity(mut self, severity: Severity) -> Problem {
        self.0.severity = severity;
        self
    }

    pub fn with_related(mut self, loc: Loc, message: &'static str) -> Problem {
        self.0.related = Some((loc, message));
        self
    }

    /// Offers to put `text` in the problem's place.
    pub fn with_replacement(self, text: Option<String>) -> Problem {
        let Some(text) = text else { return self };
        let (loc, title) = (self.0.loc, format!("Change to `{text}`"));
        self.with_fix(title, loc, text)
    }

    /// Offers to put `text` in the place of `loc`. Each line of it after the first is indented as that one is.
    pub fn with_fix(mut self, title: String, loc: Loc, text: String) -> Problem {
        self.0.fixes.push(Fix::Replace { loc, text, title });
        self
    }

    /// Offers to add a statement above the line that holds `loc`.
    pub fn with_line_before(mut self, loc: Loc, text: String) -> Problem {
        self.0.fixes.push(Fix::LineBefore { loc, text });
        self
    }

    pub fn without_fixes(mut self) -> Problem {
        self.0.fixes.clear();
        self
    }

    pub fn into_expectation(mut self) -> Problem {
        self.0.is_expectation = true;
        self
    }

    /// Asks whether `name` was meant, and offers it as a fix.
    pub fn suggesting(mut self, name: Option<&str>) -> Problem {
        if let Some(name) = name {
            self.0.message += &format!("; did you mean `{name}`?");
        }
        self.with_replacement(name.map(str::to_owned))
    }

    pub fn code(&self) -> Code {
        self.0.code
    }

    pub fn loc(&self) -> Loc {
        self.0.loc
    }

    pub fn locs_mut(&mut self) -> impl Iterator<Item = &mut Loc> {
        let Details { loc, related, fixes, .. } = &mut *self.0;
        let fixes = fixes.iter_mut().map(|(Fix::Replace { loc, .. } | Fix::LineBefore { loc, .. })| loc);
        related.iter_mut().map(|related| &mut related.0).chain([loc]).chain(fixes)
    }

    pub fn has_fixes(&self) -> bool {
        !self.0.fixes.is_empty()
    }

    pub fn is_error(&self) -> bool {
        self.0.severity == Severity::Error
    }

    pub fn is_expectation(&self) -> bool {
        self.0.is_expectation
    }

    fn into_diagnostic(self, sources: &SourceMap) -> Diagnostic {
        let Details { code, severity, loc, message, related, fixes, .. } = *self.0;
        let mut diagnostic = sources.error(code, loc, message).with_severity(severity);
        for (title, span, text) in fixes.into_iter().filter_map(|fix| fix.into_edit(sources)) {
            diagnostic = diagnostic.with_fix(title, span, text);
        }
        match related {
            Some((loc, message)) => diagnostic.with_related(sources.site(loc), message),
            None => diagnostic,
        }
    }
}

impl Fix {
    fn into_edit(self, sources: &SourceMap) -> Option<(String, Span, String)> {
        let (Fix::Replace { loc, .. } | Fix::LineBefore { loc, .. }) = self;
        let (span, file) = (sources.site(loc), sources.root());
        let before = file.text.get(file.start()..span.start as usize).unwrap_or_default();
        let line = &before[memchr::memrchr2(b'\n', b'\r', before).map_or(0, |newline| newline + 1)..];
        // A label at the margin takes the indentation of the first line that has some.
        let mut lines = [line].into_iter().chain(file.text.split(|&byte| byte == b'\n').take(200));
        let indent = lines.find_map(|line| {
            Some(&line[..line.iter().take_while(|&&byte| is_space(byte)).count()]).filter(|it| !it.is_empty())
        });
        let indent = String::from_utf8_lossy(indent.unwrap_or_default());
        let is_crlf = memchr::memchr(b'\n', &file.text).is_some_and(|at| file.text[..at].ends_with(b"\r"));
        let newline = if is_crlf { "\r\n" } else { "\n" };
        match self {
            // In an expansion the text on show is the call, which the replacement does not stand for.
            Fix::Replace { .. } if span != sources.spelling(loc) || span.end - span.start != loc.len() => {
                None
            }
            Fix::Replace { text, title, .. } => {
                Some((title, span, text.replace('\n', &format!("{newline}{indent}"))))
            }
            Fix::LineBefore { text, .. } => {
                let start = span.start - line.len() as u32;
                Some((
                    format!("Add `{text}`"),
                    Span { start, end: start, ..span },
                    format!("{indent}{text}{newline}"),
                ))
            }
        }
    }
}

/// Traces each problem, in the order of the file. A line that is repeated reports each kind of problem once.
pub fn into_diagnostics(problems: Vec<Problem>, sources: &SourceMap) -> Vec<Diagnostic> {
    let is_cut_short = problems.len() >= limits::PROBLEMS;
    let mut diagnostics: Vec<_> = problems.into_iter().map(|it| it.into_diagnostic(sources)).collect();
    let mut seen = FxHashSet::default();
    diagnostics.retain(|it| {
        let written_at = it.related.last().filter(|_| it.code != codes::LIMIT).map(|(span, _)| *span);
        seen.insert((it.span, it.code.name, it.severity, written_at))
    });
    diagnostics.sort_by_key(|it| it.span.start);
    if let Some(last) = diagnostics.last().filter(|_| is_cut_short) {
        let message = format!("only the first {} problems of a file are shown", limits::PROBLEMS);
        diagnostics.push(Diagnostic::warning(codes::LIMIT, last.span, message));
    }
    diagnostics
}
