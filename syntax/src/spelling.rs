//! "Did you mean" suggestions.

/// Nobody types a longer name, and comparing two takes time that grows with the square of their length.
const LONGEST: usize = 256;

/// A bit for each byte that is in `name`, in either case. Some bytes share one.
fn letters(name: &str) -> u64 {
    name.bytes().fold(0, |set, byte| set | 1 << (byte.to_ascii_uppercase() % 64))
}

/// The candidate that `name` is most likely a slip of the hand for, if any is close.
pub fn nearest_name<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > LONGEST {
        return None;
    }
    let (limit, own) = ((name.len() / 3).clamp(1, 3).min(name.len().saturating_sub(1)), letters(name));
    let rank = |candidate: &'a str| {
        // One edit changes at most two letters of the set, which rules most candidates out cheaply.
        let other_letters = (letters(candidate) ^ own).count_ones() as usize;
        let distance = match candidate.eq_ignore_ascii_case(name) {
            true => 0,
            false if other_letters > 2 * limit => return None,
            false => strsim::osa_distance(name, candidate),
        };
        (distance <= limit).then_some((
            distance,
            other_letters,
            candidate.len().abs_diff(name.len()),
            candidate,
        ))
    };
    let near = |candidate: &&str| *candidate != name && candidate.len().abs_diff(name.len()) <= limit;
    candidates.into_iter().filter(near).filter_map(rank).min().map(|(.., candidate)| candidate)
}
