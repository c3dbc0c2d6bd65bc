//! Turns the notes of a failed match into one message that says what would fit.

use std::cmp::Reverse;
use std::ops::Range;

use addend_syntax::nearest_name;

use super::line::Line;
use super::matcher::{Fault, Miss, Problem, Trace};
use super::spell::Candidate;
use super::values::{Values, either, fitting, name_phrases, number};
use super::{Rejection, RejectionKind, Request};
use crate::table::Isa;
use crate::table::features::{Clause, FeatureKind};
use crate::table::program::{Op, Style};

/// The most alternatives that a message lists.
const MAX_LISTED: usize = 10;

struct Explainer<'e, 'a> {
    isa: &'e Isa,
    line: &'e Line<'a>,
    mnemonic: &'e str,
    size: usize,
    is_brief: bool,
}

pub fn rejection(
    isa: &Isa,
    candidates: &[Candidate],
    trace: &Trace,
    line: &Line,
    request: &Request,
    is_brief: bool,
) -> Rejection {
    let mnemonic = &line.quote(0..line.mnemonic_length).to_ascii_lowercase();
    let size =
        candidates.first().map_or(isa.order.unit.into(), |first| first.head.size).max(request.min_size);
    let explainer = Explainer { isa, line, mnemonic, size, is_brief };
    let faults = likeliest_faults(trace);
    match (faults.first(), trace.misses.first()) {
        (Some(first), _) => Explainer { size: first.head.size, ..explainer }.faults(first, &faults),
        (_, Some(first)) => explainer.misses(first.at.token, &trace.misses),
        _ if candidates.is_empty() => explainer.unknown_mnemonic(),
        _ => explainer.no_form(),
    }
}

/// The fault to report from the row that came closest, and those like it from rows that came as close.
fn likeliest_faults<'t, 'i>(trace: &'t Trace<'i>) -> Vec<&'t Fault<'i>> {
    let in_operand = |fault: &&&Fault| !matches!(fault.problem, Problem::Feature(_) | Problem::Context(_));
    let ranked = trace.near_misses().filter_map(|faults| {
        let shown = *faults.iter().rev().find(in_operand).or(faults.last())?;
        let vague = matches!(shown.problem, Problem::Condition(None) | Problem::Count(_));
        // A row that fits but for being unpredictable is surely the one that was meant.
        let is_refused = matches!(shown.problem, Problem::Condition(Some(condition)) if condition.refuses);
        let wrong =
            if is_refused && faults.len() == 1 { 0 } else { 1 + faults.iter().filter(in_operand).count() };
        Some(((wrong, faults.len(), vague, Reverse(shown.tokens.start)), shown))
    });
    let ranked: Vec<_> = ranked.collect();
    let best = ranked.iter().map(|(rank, _)| *rank).min();
    ranked.into_iter().filter(|(rank, _)| Some(*rank) == best).map(|(_, fault)| fault).collect()
}

impl Explainer<'_, '_> {
    fn reject(&self, kind: RejectionKind, range: Range<usize>, message: String) -> Rejection {
        Rejection { kind, range, message, size: self.size, replacement: None }
    }

    fn whole(&self) -> Range<usize> {
        0..self.line.token(self.line.last()).end
    }

    fn unknown_mnemonic(&self) -> Rejection {
        let mnemonic = self.mnemonic;
        let nearest = (!self.is_brief).then(|| nearest_name(mnemonic, self.isa.all_mnemonics()));
        let replacement = nearest.flatten().map(str::to_owned);
        let hint = replacement.as_ref().map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
        let message = format!("`{mnemonic}` is not an instruction or a macro{hint}");
        Rejection { replacement, ..self.reject(RejectionKind::UnknownMnemonic, 0..mnemonic.len(), message) }
    }

    fn no_form(&self) -> Rejection {
        self.reject(
            RejectionKind::Operand,
            self.whole(),
            format!("no form of `{}` takes these operands together", self.mnemonic),
        )
    }

    fn faults(&self, first: &Fault, all: &[&Fault]) -> Rejection {
        let (mnemonic, range) = (self.mnemonic, self.line.range(first.tokens.clone()));
        let (kind, takes) = match &first.problem {
            Problem::Number(_, value, is_distance) => return self.number(range, *value, *is_distance, all),
            Problem::Feature(clause) => return self.feature(*clause),
            Problem::Context(wanted) => {
                let message = format!("`{mnemonic}` does not fit the block that it stands in");
                return self.reject(RejectionKind::Context(*wanted), 0..mnemonic.len(), message);
            }
            Problem::Condition(condition) => {
                let Some((message, refuses)) =
                    condition.and_then(|found| Some((found.message.as_ref()?, found.refuses)))
                else {
                    return self.no_form();
                };
                let kind = if refuses { RejectionKind::Unpredictable } else { RejectionKind::Operand };
                return self.reject(kind, self.whole(), message.to_string());
            }
            Problem::Backwards => {
                return self.reject(RejectionKind::Operand, range, "this range runs backwards".into());
            }
            Problem::Modifier(..) => {
                (RejectionKind::Modifier, listed(all.iter().flat_map(|fault| takes(fault))))
            }
            Problem::Float(_) => {
                (RejectionKind::Immediate, listed(all.iter().flat_map(|fault| takes(fault))))
            }
            _ => (RejectionKind::Operand, listed(all.iter().flat_map(|fault| takes(fault)))),
        };
        match (&*self.line.quote(range.clone()), &*takes) {
            (_, "") if kind != RejectionKind::Modifier => self.no_form(),
            (found, "") => self.reject(
                kind,
                range,
                format!("`{found}` does not fit: `{mnemonic}` takes no modifier here"),
            ),
            ("", _) => self.reject(kind, range, format!("`{mnemonic}` needs {takes} here")),
            (found, _) => {
                self.reject(kind, range, format!("`{found}` does not fit: here `{mnemonic}` takes {takes}"))
            }
        }
    }

    fn number(&self, range: Range<usize>, value: i64, is_distance: bool, faults: &[&Fault]) -> Rejection {
        let sets: Vec<Values> = faults
            .iter()
            .filter(|_| !self.is_brief)
            .filter_map(|fault| match fault.problem {
                Problem::Number(number, value, _) => Some(Values::of(number, fault.head, fault.bits, value)),
                _ => None,
            })
            .filter(|set| !set.known.is_empty())
            .collect();
        let below = sets.iter().filter_map(|set| set.known.range(..value).next_back()).max();
        let above =
            sets.iter().filter_map(|set| set.known.range(value..).find(|known| **known != value)).min();
        let phrases =
            sets.iter().map(Values::phrase).collect::<Option<Vec<String>>>().filter(|all| !all.is_empty());
        let is_spelled_out = sets.iter().all(|set| set.known.len() <= 4);
        let mut message = match is_distance {
            true => format!("the target is {} bytes away", number(value)),
            false => format!("{} cannot be encoded", number(value)),
        };
        match phrases {
            Some(phrases) => message += &format!(": here `{}` takes {}", self.mnemonic, listed(phrases)),
            None => message += &format!(" in `{}`", self.mnemonic),
        }
        if let (Some(below), Some(above), false) = (below, above, is_distance || is_spelled_out) {
            message +=
                &format!("; the nearest values that fit are {} and {}", number(*below), number(*above));
        }
        self.reject(if is_distance { RejectionKind::Reach } else { RejectionKind::Immediate }, range, message)
    }

    fn feature(&self, clause: Clause) -> Rejection {
        let (mnemonic, members) = (self.mnemonic, || self.isa.features.members(clause.any_of));
        let names = either(members().map(|(kind, name)| match kind {
            FeatureKind::Extension => format!("the `{name}` extension"),
            _ => format!("`{name}`"),
        }));
        let (kind, message) = match members().next().filter(|_| !clause.negated) {
            Some((_, name)) => (
                RejectionKind::Feature(name.into()),
                format!("`{mnemonic}` with these operands needs {names}"),
            ),
            None => (
                RejectionKind::Operand,
                format!("`{mnemonic}` with these operands does not exist with {names}"),
            ),
        };
        self.reject(kind, 0..mnemonic.len(), message)
    }

    fn misses(&self, token: usize, misses: &[Miss]) -> Rejection {
        let (line, mnemonic) = (self.line, self.mnemonic);
        let sound = misses.iter().any(|miss| miss.at.fault.is_none());
        let misses = || misses.iter().filter(|miss| miss.at.fault.is_none() || !sound);
        let wanted = listed(misses().flat_map(|miss| self.wanted(miss)));
        let (operand, number) = line.operand_around(token);
        let (range, message) = if token == line.last() && wanted == "`,`" {
            (self.whole(), format!("`{mnemonic}` needs another operand"))
        } else if token == line.last() {
            (self.whole(), format!("`{mnemonic}` is cut short: it goes on with {wanted}"))
        } else if wanted.is_empty() {
            let range = line.range(token..line.last());
            (
                range.clone(),
                format!("`{mnemonic}` takes nothing more here, but `{}` follows", line.quote(range)),
            )
        } else {
            let starts_number = line.is(token, b'#') && token + 1 < operand.end;
            let range = line.range(token..token + 1 + usize::from(starts_number));
            (
                range.clone(),
                format!("in operand {number}, `{mnemonic}` takes {wanted}, not `{}`", line.quote(range)),
            )
        };
        let names = misses()
            .filter_map(|miss| if let Op::Name(names, _) = miss.op { Some(&names.all) } else { None });
        let word = line.quote(range.clone());
        let replacement = (word.len() > 4 && !self.is_brief)
            .then(|| nearest_name(&word, names.flatten().map(|name| name.text.as_str())))
            .flatten();
        let message =
            message + &replacement.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
        Rejection {
            replacement: replacement.map(str::to_owned),
            ..self.reject(RejectionKind::Operand, range, message)
        }
    }

    fn wanted(&self, miss: &Miss) -> Vec<String> {
        let phrase = match miss.op {
            Op::Text(_, text) => format!("`{text}`"),
            Op::Name(names, slot) => match &names.description {
                Some(description) => description.to_string(),
                None => return name_phrases(names, fitting(names, slot, miss.head, miss.at.bits)),
            },
            Op::Number(number) if matches!(number.style, Style::Label(_)) => "a label".into(),
            Op::Number(_) => "an immediate".into(),
            Op::Float(_) | Op::ExactFloat(_) => "a floating-point number".into(),
            Op::Numbered(pattern, _) => format!("a name like `{}`", pattern.replace('#', "0")),
            Op::List(list) => self.wanted_in_list(list.names.description.as_deref(), miss.at.token),
            Op::Set(names, _) => self.wanted_in_list(names.description.as_deref(), miss.at.token),
            _ => return Vec::new(),
        };
        vec![phrase]
    }

    fn wanted_in_list(&self, register: Option<&str>, token: usize) -> String {
        let is_open =
            (0..token).rev().take_while(|&at| !self.line.is(at, b'}')).any(|at| self.line.is(at, b'{'));
        match token.checked_sub(1).filter(|_| is_open).map(|before| self.line.word(before)) {
            None => "a list of registers in braces",
            Some(b"{" | b"," | b"-") => register.unwrap_or("a register"),
            Some(_) => "`}`",
        }
        .into()
    }
}

/// What the row would have taken in place of the operand at fault.
fn takes(fault: &Fault) -> Vec<String> {
    match &fault.problem {
        Problem::Name(names, slot) => name_phrases(names, fitting(names, slot, fault.head, fault.bits)),
        Problem::Set(names, slot) => {
            let fits = |value: u64| value < 64 && slot.put_some(1 << value, 1 << value, fault.bits).is_some();
            vec![format!(
                "a list drawn from {}",
                either(name_phrases(names, names.all.iter().filter(|name| fits(name.value))))
            )]
        }
        Problem::Count(count) => {
            let counts = count.few_settlings(fault.bits).filter_map(|bits| count.evaluate(bits.value));
            counts.map(|count| format!("{count} register{}", if count == 1 { "" } else { "s" })).collect()
        }
        Problem::Spacing(1) => vec!["consecutive registers".into()],
        Problem::Spacing(stride) => vec![format!("registers {stride} apart")],
        Problem::Float(Some(value)) => vec![format!("{value:?}")],
        Problem::Float(None) => vec!["±n/16 × 2^e, with n from 16 to 31 and e from -3 to 4".into()],
        Problem::Modifier(relocations) => {
            let names =
                relocations.iter().flat_map(|relocations| &relocations.0).flat_map(|names| &names.all);
            names
                .map(|name| {
                    if name.text.is_empty() { "a plain symbol".into() } else { format!("`:{}:`", name.text) }
                })
                .collect()
        }
        _ => Vec::new(),
    }
}

fn listed(phrases: impl IntoIterator<Item = String>) -> String {
    let mut distinct: Vec<String> = Vec::new();
    for phrase in phrases {
        if distinct.len() == MAX_LISTED {
            return distinct.join(", ") + " and others";
        }
        if !distinct.contains(&phrase) {
            distinct.push(phrase);
        }
    }
    either(distinct)
}
