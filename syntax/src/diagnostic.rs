//! A diagnostic is a plain value. The terminal, the language server and the tests each render it.

use std::fmt;

use crate::Span;

/// A stable, documented kind of problem. Each crate declares its own with [`crate::codes!`].
#[derive(Clone, Copy)]
pub struct Code {
    pub name: &'static str,
    /// What `addend explain` prints: Markdown, each line after one space.
    pub help: &'static str,
}

impl PartialEq for Code {
    fn eq(&self, other: &Code) -> bool {
        self.name == other.name
    }
}

impl Eq for Code {}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// Declares diagnostic codes and `ALL`, the list of them. A code's doc comment is its help text.
#[macro_export]
macro_rules! codes {
    ($($(#[doc = $help:literal])+ $constant:ident = $name:literal;)*) => {
        $(
            $(#[doc = $help])+
            pub const $constant: $crate::Code = $crate::Code { name: $name, help: concat!($($help, "\n"),+) };
        )*
        pub const ALL: &[$crate::Code] = &[$($constant),*];
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    Error,
    Warning,
    Info,
    Hint,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Info => "info",
            Severity::Hint => "hint",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub code: Code,
    pub severity: Severity,
    /// The cause with its numbers, in the user's terms.
    pub message: String,
    pub span: Span,
    /// The other places that take part: a definition, a macro call, an include.
    pub related: Vec<(Span, String)>,
    pub fixes: Vec<Fix>,
}

/// A change that an editor can offer for a diagnostic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    pub title: String,
    pub edits: Vec<Edit>,
}

/// Replaces `span` with `text`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub span: Span,
    pub text: String,
}

impl Diagnostic {
    pub fn error(code: Code, span: Span, message: impl Into<String>) -> Diagnostic {
        let (related, fixes) = Default::default();
        Diagnostic { code, severity: Severity::Error, message: message.into(), span, related, fixes }
    }

    pub fn warning(code: Code, span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(code, span, message).with_severity(Severity::Warning)
    }

    pub fn with_severity(self, severity: Severity) -> Diagnostic {
        Diagnostic { severity, ..self }
    }

    pub fn with_related(mut self, span: Span, message: impl Into<String>) -> Diagnostic {
        self.related.push((span, message.into()));
        self
    }

    /// Offers a fix that makes one edit.
    pub fn with_fix(mut self, title: impl Into<String>, span: Span, text: impl Into<String>) -> Diagnostic {
        self.fixes.push(Fix { title: title.into(), edits: vec![Edit { span, text: text.into() }] });
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}
