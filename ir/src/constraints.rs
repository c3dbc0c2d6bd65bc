//! The constraint string of inline assembly, such as `=r,r,~{memory}`.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Output,
    Input,
    Label,
    Clobber,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constraint<'a> {
    pub role: Role,
    /// Marked with `*`: the argument is the address of the operand.
    pub indirect: bool,
    /// The choices: `r`, `{x0}`, `Upa`, or the number of the output that an input shares a register with.
    pub codes: Vec<&'a str>,
    /// Within the string.
    pub range: Range<usize>,
}

impl<'a> Constraint<'a> {
    /// On an error, gives the range of the constraint at fault and what is wrong with it.
    pub fn parse_all(text: &'a str) -> Result<Vec<Constraint<'a>>, (Range<usize>, &'static str)> {
        let (mut all, mut start) = (Vec::new(), 0);
        for part in text.split(',').filter(|_| !text.is_empty()) {
            let range = start..start + part.len();
            start = range.end + 1;
            let constraint = Constraint::parse(part, range.clone(), &all).map_err(|why| (range, why))?;
            all.push(constraint);
        }
        Ok(all)
    }

    fn parse(
        text: &'a str,
        range: Range<usize>,
        earlier: &[Constraint<'a>],
    ) -> Result<Constraint<'a>, &'static str> {
        let role = match text.bytes().next() {
            Some(b'=') => Role::Output,
            Some(b'~') if text.starts_with("~{") => Role::Clobber,
            Some(b'~') => return Err("a clobber names a register in braces, such as `~{x0}`"),
            Some(b'!') => Role::Label,
            _ => Role::Input,
        };
        let marked = &text[usize::from(role != Role::Input)..];
        let (indirect, mut rest) = (marked.starts_with('*'), marked.trim_start_matches(['*', '&', '%']));
        if role != Role::Output && marked[..marked.len() - rest.len()].contains('&') {
            return Err("only an output can be marked with `&`");
        }
        let mut codes = Vec::new();
        while let Some(first) = rest.chars().next() {
            let (skipped, len) = match first {
                '{' => (0, rest.find('}').ok_or("this register has no closing brace")? + 1),
                '0'..='9' => (0, rest.bytes().take_while(u8::is_ascii_digit).count()),
                '^' => (1, 2),
                '@' => (
                    2,
                    rest[1..].chars().next().and_then(|len| len.to_digit(10)).ok_or("`@` needs a length")?
                        as usize,
                ),
                _ => (0, first.len_utf8()),
            };
            let code = rest.get(skipped..skipped + len).ok_or("this constraint is cut short")?;
            if let Ok(tied) = code.parse::<usize>()
                && (role != Role::Input || earlier.get(tied).is_none_or(|tied| tied.role != Role::Output))
            {
                return Err("a number ties an input to an earlier output");
            }
            codes.extend((code != "|").then_some(code));
            rest = &rest[skipped + len..];
        }
        let constraint = Constraint { role, indirect, codes, range };
        let follows = |roles: &[Role]| earlier.last().is_some_and(|last| roles.contains(&last.role));
        match role {
            _ if constraint.codes.is_empty() => Err("a constraint cannot be empty"),
            Role::Output if follows(&[Role::Input, Role::Label, Role::Clobber]) => {
                Err("outputs must come first")
            }
            Role::Input | Role::Label if follows(&[Role::Clobber]) => Err("clobbers must come last"),
            _ => Ok(constraint),
        }
    }

    /// Whether the call passes an argument for this.
    pub fn takes_argument(&self) -> bool {
        self.role == Role::Input || self.role == Role::Output && self.indirect
    }
}
