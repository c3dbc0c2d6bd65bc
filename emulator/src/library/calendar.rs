//! The dates of `<time.h>`. Local time is UTC, as it is for a real C library that can read no time zone.

use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, Zoned, civil};

use super::Returned::{Nothing, Word};
use super::{Call, Function, Returned, stubs};
use crate::host::{Errno, Outcome};

const ASCTIME: &[u8] = b"%a %b %e %H:%M:%S %Y\n";

pub(super) const FUNCTIONS: &[Function] = &[
    ("gmtime localtime", |c| {
        from_seconds(c).and_then(|date| give_fields(c, date, c.library.data + stubs::DATE))
    }),
    ("gmtime_r localtime_r", |c| {
        from_seconds(c).and_then(|date| c.word().and_then(|to| give_fields(c, date, to)))
    }),
    ("mktime timegm", |c| {
        let pointer = c.word()?;
        let date = read_fields(c, pointer)?.ok_or(Errno::TOO_LARGE)?;
        let seconds = date.timestamp().as_second();
        give_fields(c, Some(date), pointer).map(|_| Word(seconds as u64))
    }),
    ("ctime", |c| from_seconds(c).and_then(|date| give_text(c, date, c.library.data + stubs::TEXT))),
    ("ctime_r", |c| from_seconds(c).and_then(|date| c.word().and_then(|to| give_text(c, date, to)))),
    ("asctime", |c| from_fields(c).and_then(|date| give_text(c, date, c.library.data + stubs::TEXT))),
    ("asctime_r", |c| from_fields(c).and_then(|date| c.word().and_then(|to| give_text(c, date, to)))),
    ("strftime", |c| {
        let ([to, size], format, date) = (c.words()?, c.string()?, from_fields(c)?);
        match date.and_then(|date| text(&date, &format)).filter(|text| (text.len() as u64) < size) {
            Some(text) => c.write_string(to, text.as_bytes()).map(|()| Word(text.len() as u64)),
            None => Ok(Word(0)),
        }
    }),
    ("tzset", |_| Ok(Nothing)),
];

fn text(date: &Zoned, format: &[u8]) -> Option<String> {
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    BrokenDownTime::from(date).to_string_with_config(&config, format).ok()
}

/// Takes a pointer to a `time_t`. Here and below, `None` is a year of over four digits.
fn from_seconds(call: &mut Call) -> Outcome<Option<Zoned>> {
    let (pointer, size) = (call.word()?, call.word_size());
    let seconds = addend_isa::uop::sign_extend(call.memory().load(pointer, size)?, size as u32 * 8);
    Ok(Timestamp::from_second(seconds).ok().map(|time| time.to_zoned(TimeZone::UTC)))
}

fn from_fields(call: &mut Call) -> Outcome<Option<Zoned>> {
    call.word().and_then(|pointer| read_fields(call, pointer))
}

/// Reads a `struct tm`, any of whose fields may be outside its range.
fn read_fields(call: &mut Call, pointer: u64) -> Outcome<Option<Zoned>> {
    let [second, minute, hour, day, month, year] =
        call.kernel.read_numbers(pointer, 4)?.map(|field| i64::from(field as i32));
    let seconds = (((day - 1) * 24 + hour) * 60 + minute) * 60 + second;
    let spans = [Span::new().try_months(year * 12 + month), Span::new().try_seconds(seconds)];
    let start = civil::date(1900, 1, 1).at(0, 0, 0, 0);
    let date = spans.into_iter().try_fold(start, |date, span| date.checked_add(span?));
    Ok(date.and_then(|date| date.to_zoned(TimeZone::UTC)).ok())
}

fn give_fields(call: &mut Call, date: Option<Zoned>, to: u64) -> Outcome<Returned> {
    let Some(date) = date else { return call.or_zero(Err(Errno::TOO_LARGE.into())) };
    let small = [date.second(), date.minute(), date.hour(), date.day(), date.month() - 1].map(i16::from);
    let large =
        [date.year() - 1900, date.weekday().to_sunday_zero_offset().into(), date.day_of_year() - 1, 0];
    let fields: Vec<u64> = small.into_iter().chain(large).map(|field| field as u64).collect();
    call.kernel.write_numbers(to, 4, &fields)?;
    // All but Windows and firmware go on with the offset from UTC and the name of the zone.
    if matches!(call.library.os, addend_isa::Os::Linux | addend_isa::Os::Apple) {
        let (zone, word) = (call.library.data + stubs::ZONE, call.word_size());
        call.write_string(zone, b"UTC")?;
        call.kernel.write_numbers(to + 36u64.next_multiple_of(word as u64), word, &[0, zone])?;
    }
    Ok(Word(to))
}

fn give_text(call: &mut Call, date: Option<Zoned>, to: u64) -> Outcome<Returned> {
    match date.and_then(|date| text(&date, ASCTIME)) {
        Some(text) => call.write_string(to, text.as_bytes()).map(|()| Word(to)),
        None => call.or_zero(Err(Errno::TOO_LARGE.into())),
    }
}
