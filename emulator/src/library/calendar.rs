//! The dates of `<time.h>`. Local time is UTC, as it is for a real C library that can read no time zone.

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, Zoned, civil};

use super::Returned::{Nothing, Word};
use super::date_text::{Fields, text};
use super::{Call, Function, Returned, stubs};
use crate::host::{Errno, Outcome};

pub(super) const FUNCTIONS: &[Function] = &[
    ("gmtime localtime", |c| {
        from_seconds(c).and_then(|date| give_fields(c, date, c.library.data + stubs::DATE))
    }),
    ("gmtime_r localtime_r", |c| {
        from_seconds(c).and_then(|date| c.word().and_then(|to| give_fields(c, date, to)))
    }),
    ("mktime timegm", |c| {
        let pointer = c.word()?;
        let date = date_of(&read_fields(c, pointer)?).ok_or(Errno::TOO_LARGE)?;
        let seconds = date.timestamp().as_second();
        give_fields(c, Some(date), pointer).map(|_| Word(seconds as u64))
    }),
    ("ctime", |c| from_seconds(c).and_then(|date| give_text(c, date.as_ref().map(fields_of), None))),
    ("ctime_r", |c| {
        let (date, to) = (from_seconds(c)?, c.word()?);
        give_text(c, date.as_ref().map(fields_of), Some(to))
    }),
    ("asctime", |c| from_fields(c).and_then(|fields| give_text(c, Some(fields), None))),
    ("asctime_r", |c| {
        let (fields, to) = (from_fields(c)?, c.word()?);
        give_text(c, Some(fields), Some(to))
    }),
    ("strftime", |c| {
        let ([to, size], format, fields) = (c.words()?, c.string()?, from_fields(c)?);
        let size = size.min(c.memory().limit()) as usize;
        match text(&fields, &format, size) {
            text if text.len() < size => c.write_string(to, &text).map(|()| Word(text.len() as u64)),
            _ => Ok(Word(0)),
        }
    }),
    ("tzset", |_| Ok(Nothing)),
];

/// Takes a pointer to a `time_t`. Here and below, `None` is a year of over four digits.
fn from_seconds(call: &mut Call) -> Outcome<Option<Zoned>> {
    let (pointer, size) = (call.word()?, call.word_size());
    let seconds = addend_isa::uop::sign_extend(call.memory().load(pointer, size)?, size as u32 * 8);
    Ok(Timestamp::from_second(seconds).ok().map(|time| time.to_zoned(TimeZone::UTC)))
}

fn from_fields(call: &mut Call) -> Outcome<Fields> {
    call.word().and_then(|pointer| read_fields(call, pointer))
}

fn read_fields(call: &mut Call, pointer: u64) -> Outcome<Fields> {
    Ok(call.kernel.read_numbers(pointer, 4)?.map(|field| i64::from(field as i32)))
}

/// Any of the fields may be outside its range.
pub(super) fn date_of(&[second, minute, hour, day, month, year, ..]: &Fields) -> Option<Zoned> {
    let seconds = (((day - 1) * 24 + hour) * 60 + minute) * 60 + second;
    let spans = [Span::new().try_months(year * 12 + month), Span::new().try_seconds(seconds)];
    let start = civil::date(1900, 1, 1).at(0, 0, 0, 0);
    let date = spans.into_iter().try_fold(start, |date, span| date.checked_add(span?));
    date.and_then(|date| date.to_zoned(TimeZone::UTC)).ok()
}

fn fields_of(date: &Zoned) -> Fields {
    let small = [date.second(), date.minute(), date.hour(), date.day(), date.month() - 1];
    let [second, minute, hour, day, month] = small.map(i16::from);
    let weekday = date.weekday().to_sunday_zero_offset().into();
    [second, minute, hour, day, month, date.year() - 1900, weekday, date.day_of_year() - 1].map(i64::from)
}

fn give_fields(call: &mut Call, date: Option<Zoned>, to: u64) -> Outcome<Returned> {
    let Some(date) = date else { return call.or_zero(Err(Errno::TOO_LARGE.into())) };
    // The last says that there is no summer time.
    let fields: Vec<u64> = fields_of(&date).into_iter().chain([0]).map(|field| field as u64).collect();
    call.kernel.write_numbers(to, 4, &fields)?;
    // All but Windows and firmware go on with the offset from UTC and the name of the zone.
    if matches!(call.library.os, addend_isa::Os::Linux | addend_isa::Os::Apple) {
        let (zone, word) = (call.library.data + stubs::ZONE, call.word_size());
        call.write_string(zone, b"UTC")?;
        call.kernel.write_numbers(to + 36u64.next_multiple_of(word as u64), word, &[0, zone])?;
    }
    Ok(Word(to))
}

/// With no buffer of the caller's, it goes to the library's own.
fn give_text(call: &mut Call, fields: Option<Fields>, to: Option<u64>) -> Outcome<Returned> {
    const LONGEST: usize = 25;
    let to = to.unwrap_or(call.library.data + stubs::TEXT);
    match fields.map(|fields| text(&fields, b"%c\n", LONGEST)).filter(|text| text.len() <= LONGEST) {
        Some(text) => call.write_string(to, &text).map(|()| Word(to)),
        None => call.or_zero(Err(Errno::TOO_LARGE.into())),
    }
}
