//! The conversions of `strftime`, in the C locale. They print the fields as they stand, even where those make no date.

const DAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WIDEST: usize = 1024;

/// A `struct tm`: second, minute, hour, day, month, years since 1900, day of the week and day of the year.
pub(super) type Fields = [i64; 8];

enum Value {
    /// With its usual width and padding.
    Number(i64, usize, u8),
    Name(&'static str),
    Format(&'static str),
}

/// Stops once the text is longer than `most`.
pub(super) fn text(fields: &Fields, mut rest: &[u8], most: usize) -> Vec<u8> {
    use super::format::{take, take_number};
    let mut all = Vec::new();
    loop {
        all.extend(take(&mut rest, |byte| *byte != b'%'));
        let start = rest;
        if rest.split_off_first().is_none() || all.len() > most {
            return all;
        }
        let flags = take(&mut rest, |byte| b"-_0^#".contains(byte));
        let width = take_number(&mut rest).min(WIDEST);
        take(&mut rest, |byte| b"EO".contains(byte));
        let padding = flags.iter().copied().rfind(|flag| b"-_0".contains(flag));
        let own = match rest.split_off_first().and_then(|letter| value(fields, *letter)) {
            Some(Value::Number(number, usual, own)) => match (padding.unwrap_or(own), width.max(usual)) {
                (b'0', width) => format!("{number:0width$}").into(),
                (b'_', width) => format!("{number:width$}").into(),
                _ => number.to_string().into(),
            },
            Some(Value::Name(name)) => name.into(),
            Some(Value::Format(format)) => text(fields, format.as_bytes(), most),
            None => start[..start.len() - rest.len()].to_vec(),
        };
        all.extend(std::iter::repeat_n(b' ', width.saturating_sub(own.len())));
        all.extend(if flags.contains(&b'^') { own.to_ascii_uppercase() } else { own });
    }
}

fn value(fields: &Fields, letter: u8) -> Option<Value> {
    use Value::{Format, Name, Number};
    let [second, minute, hour, day, month, year, weekday, day_of_year] = *fields;
    let name = |names: &[&'static str], index: i64| match names.get(index as usize) {
        Some(name) if letter.is_ascii_lowercase() => Name(&name[..3]),
        name => Name(name.unwrap_or(&"?")),
    };
    let (year, since_monday, two) = (year + 1900, (weekday + 6) % 7, |number| Number(number, 2, b'0'));
    let (week_year, week) = iso_week(year, day_of_year - since_monday + 3);
    Some(match letter {
        b'a' | b'A' => name(&DAYS, weekday),
        b'b' | b'B' | b'h' => name(&MONTHS, month),
        b'c' => Format("%a %b %e %T %Y"),
        b'C' => two(year.div_euclid(100)),
        b'd' => two(day),
        b'D' | b'x' => Format("%m/%d/%y"),
        b'e' => Number(day, 2, b'_'),
        b'F' => Format("%Y-%m-%d"),
        b'g' => two(week_year.rem_euclid(100)),
        b'G' => Number(week_year, 1, b'0'),
        b'H' => two(hour),
        b'I' => two((hour + 11) % 12 + 1),
        b'j' => Number(day_of_year + 1, 3, b'0'),
        b'k' => Number(hour, 2, b'_'),
        b'l' => Number((hour + 11) % 12 + 1, 2, b'_'),
        b'm' => two(month + 1),
        b'M' => two(minute),
        b'n' => Name("\n"),
        b'p' => Name(if hour < 12 { "AM" } else { "PM" }),
        b'P' => Name(if hour < 12 { "am" } else { "pm" }),
        b'r' => Format("%I:%M:%S %p"),
        b'R' => Format("%H:%M"),
        b's' => Number(super::calendar::date_of(fields)?.timestamp().as_second(), 1, b'0'),
        b'S' => two(second),
        b't' => Name("\t"),
        b'T' | b'X' => Format("%H:%M:%S"),
        b'u' => Number(since_monday + 1, 1, b'0'),
        b'U' => two((day_of_year + 7 - weekday) / 7),
        b'V' => two(week),
        b'w' => Number(weekday, 1, b'0'),
        b'W' => two((day_of_year + 7 - since_monday) / 7),
        b'y' => two(year.rem_euclid(100)),
        b'Y' => Number(year, 1, b'0'),
        b'z' => Name("+0000"),
        b'Z' => Name("UTC"),
        b'%' => Name("%"),
        _ => return None,
    })
}

/// A week belongs to the year of its Thursday, which is this many days into `year`.
fn iso_week(year: i64, thursday: i64) -> (i64, i64) {
    let days = |year: i64| 365 + i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
    match thursday {
        ..0 => (year - 1, (thursday + days(year - 1)) / 7 + 1),
        _ if thursday >= days(year) => (year + 1, 1),
        _ => (year, thursday / 7 + 1),
    }
}
