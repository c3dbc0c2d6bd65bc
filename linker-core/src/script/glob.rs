//! The shell-like patterns that scripts match files, sections and symbols with.

use smol_str::SmolStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Glob {
    pub text: SmolStr,
    /// How many bytes at the start stand for themselves.
    literal: usize,
}

impl Glob {
    pub fn new(text: &str) -> Glob {
        Glob { text: text.into(), literal: text.find(['*', '?', '[', '\\']).unwrap_or(text.len()) }
    }

    pub fn exact(text: &str) -> Glob {
        Glob { text: text.into(), literal: text.len() }
    }

    pub fn is_exact(&self) -> bool {
        self.literal == self.text.len()
    }

    pub fn matches_all(&self) -> bool {
        self.literal == 0 && self.text == "*"
    }

    pub fn matches(&self, name: &str) -> bool {
        let (start, rest) = self.text.as_bytes().split_at(self.literal);
        name.as_bytes().strip_prefix(start).is_some_and(|name| rest == b"*" || matches(rest, name))
    }

    /// Matches an input's name, which for a member is `ARCHIVE(MEMBER)`. The pattern may be `ARCHIVE:MEMBER`
    /// with either side left out, and a name with no folder stands for that file in any folder.
    pub fn matches_file(&self, name: &str) -> bool {
        if self.matches_all() {
            return true;
        }
        let path = |pattern: &str, path: &str| {
            let base = path.rsplit(['/', '\\']).next().unwrap_or(path);
            let pattern = pattern.as_bytes();
            // Sources are linked without object files, but scripts name the objects.
            let stem = [".s", ".S", ".sx", ".ll"].iter().find_map(|extension| path.strip_suffix(extension));
            let objects = stem.into_iter().flat_map(|stem| [format!("{stem}.o"), format!("{path}.o")]);
            let folder = path.len() - base.len();
            let either = |path: &str| {
                matches(pattern, path.as_bytes()) || matches(pattern, &path.as_bytes()[folder..])
            };
            either(path) || objects.into_iter().any(|object| either(&object))
        };
        let member = name.strip_suffix(')').and_then(|name| name.rsplit_once('('));
        match (self.text.split_once(':'), member) {
            (Some(("", file)), _) => member.is_none() && path(file, name),
            (Some((archive, file)), Some((outer, inner))) => {
                path(archive, outer) && (file.is_empty() || path(file, inner))
            }
            (None, Some((outer, inner))) => path(&self.text, inner) || path(&self.text, outer),
            (_, None) => path(&self.text, name),
        }
    }
}

/// Only the latest `*` is ever retried, so the time is at most the product of the lengths.
fn matches(pattern: &[u8], name: &[u8]) -> bool {
    let (mut at, mut taken, mut star) = (0, 0, None);
    while taken < name.len() {
        if pattern.get(at) == Some(&b'*') {
            at += 1;
            star = Some((at, taken));
        } else if let Some(length) = match_one(&pattern[at..], name[taken]) {
            (at, taken) = (at + length, taken + 1);
        } else if let Some((after, from)) = star {
            (at, taken, star) = (after, from + 1, Some((after, from + 1)));
        } else {
            return false;
        }
    }
    pattern[at..].iter().all(|byte| *byte == b'*')
}

/// The length of the pattern's first element, if that accepts `byte`.
fn match_one(pattern: &[u8], byte: u8) -> Option<usize> {
    match pattern {
        [b'?', ..] => Some(1),
        [b'\\', escaped, ..] => (*escaped == byte).then_some(2),
        [b'[', first, rest @ ..] if rest.contains(&b']') => {
            let negated = matches!(first, b'!' | b'^');
            let start = 1 + usize::from(negated);
            let end = start + 1 + pattern.get(start + 1..)?.iter().position(|byte| *byte == b']')?;
            let (mut class, mut found) = (&pattern[start..end], false);
            while let [low, rest @ ..] = class {
                let (high, rest) =
                    if let [b'-', high, rest @ ..] = rest { (high, rest) } else { (low, rest) };
                (class, found) = (rest, found || (*low..=*high).contains(&byte));
            }
            (found != negated).then_some(end + 1)
        }
        _ => (*pattern.first()? == byte).then_some(1),
    }
}
