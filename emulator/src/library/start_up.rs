//! What has to be called before `main` and after it, by the tables of each object format.

use std::ops::Range;

use addend_linker_core::Image;
use addend_linker_core::image::ImageSection;

/// The parts of Microsoft's `.CRT` that are called, in order: for C, for C++, and two at exit. The default script
/// puts them inside `.rdata`, and gives their bounds to whoever asks.
const CRT_CONSTRUCTORS: [&str; 2] = ["xi", "xc"];
const CRT_DESTRUCTORS: [&str; 2] = ["xp", "xt"];

pub(super) struct StartUp {
    /// The addresses of the pointers to constructors, in the order that they are called.
    pub constructors: Vec<u64>,
    /// The same for destructors, but the last is called first.
    pub destructors: Vec<u64>,
    /// For each ifunc: where its address goes, and the resolver that gives it.
    pub resolvers: Vec<(u64, u64)>,
}

impl StartUp {
    pub fn of(image: &Image) -> StartUp {
        let constructors = [
            by_priority(image, ".preinit_array"),
            by_priority(image, ".init_array"),
            by_name(image, |name| name.contains(",__mod_init_func")),
            crt(image, CRT_CONSTRUCTORS),
            reversed(by_name(image, |name| suffix(name, ".ctors").is_some())),
        ];
        let destructors = [
            by_priority(image, ".fini_array"),
            by_name(image, |name| name.contains(",__mod_term_func")),
            reversed(crt(image, CRT_DESTRUCTORS)),
            reversed(by_name(image, |name| suffix(name, ".dtors").is_some())),
        ];
        StartUp {
            constructors: constructors.concat(),
            destructors: destructors.concat(),
            resolvers: resolvers(image),
        }
    }
}

/// Whether there are any, or any destructors.
pub(crate) fn has_constructors(image: &Image) -> bool {
    let StartUp { constructors, destructors, .. } = StartUp::of(image);
    !constructors.is_empty() || !destructors.is_empty()
}

/// The symbols that the library has to ask the script of a Windows program for.
pub(super) fn crt_symbols() -> impl Iterator<Item = String> {
    CRT_CONSTRUCTORS.into_iter().chain(CRT_DESTRUCTORS).flat_map(crt_bounds)
}

fn crt_bounds(part: &str) -> [String; 2] {
    ["start", "end"].map(|side| format!("__crt_{part}_{side}__"))
}

fn crt(image: &Image, parts: [&str; 2]) -> Vec<u64> {
    let table = |part: &str| match crt_bounds(part).map(|name| image.symbol(&name)) {
        [Some(start), Some(end)] => pointers(image, start.address..end.address),
        // Another script leaves them as sections of their own.
        _ => by_name(image, |name| name.starts_with(&format!(".CRT${}", part.to_uppercase()))),
    };
    parts.map(table).concat()
}

/// What follows the name of a table in that of one of its sections.
fn suffix<'a>(name: &'a str, table: &str) -> Option<&'a str> {
    name.strip_prefix(table).filter(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn by_priority(image: &Image, table: &str) -> Vec<u64> {
    let priority = |rest: &str| rest.trim_start_matches('.').parse().unwrap_or(u32::MAX);
    sorted(image, |name| suffix(name, table).map(priority))
}

fn by_name(image: &Image, is_wanted: impl Fn(&str) -> bool) -> Vec<u64> {
    sorted(image, |name| is_wanted(name).then_some(name))
}

/// The pointers in the sections whose names have a key, in the order of that.
fn sorted<'a, K: Ord>(image: &'a Image, key: impl Fn(&'a str) -> Option<K>) -> Vec<u64> {
    let mut sections: Vec<_> = image.sections.iter().filter(|section| key(&section.name).is_some()).collect();
    sections.sort_by_key(|section| key(&section.name));
    let extent = |section: &ImageSection| section.address..section.address + section.data.len() as u64;
    sections.into_iter().flat_map(|section| pointers(image, extent(section))).collect()
}

/// Leaves out 0 and -1, which pad a table or mark its ends.
fn pointers(image: &Image, table: Range<u64>) -> Vec<u64> {
    let size = usize::from(image.target.pointer_size());
    let is_function = |address: &u64| {
        let bytes = image.bytes_at(*address).and_then(|bytes| bytes.get(..size));
        bytes.is_some_and(|bytes| ![0, 0xff].iter().any(|fill| bytes.iter().all(|byte| byte == fill)))
    };
    // A table is counted from its end, since there may be padding before it.
    let start = table.start + table.end.saturating_sub(table.start) % size as u64;
    (start..table.end).step_by(size).filter(is_function).collect()
}

fn reversed(mut pointers: Vec<u64>) -> Vec<u64> {
    pointers.reverse();
    pointers
}

/// Reads the `IRELATIVE` relocations of a static image.
fn resolvers(image: &Image) -> Vec<(u64, u64)> {
    let records = |name| image.section(name).map_or(&[][..], |section| &section.data);
    let wide = records(".rela.dyn")
        .as_chunks::<8>()
        .0
        .as_chunks()
        .0
        .iter()
        .map(|record| record.map(u64::from_le_bytes));
    let narrow = records(".rel.dyn")
        .as_chunks::<4>()
        .0
        .as_chunks()
        .0
        .iter()
        .map(|record| record.map(u32::from_le_bytes));
    let in_place = |place: u32| {
        Some((place.into(), u32::from_le_bytes(*image.bytes_at(place.into())?.first_chunk()?).into()))
    };
    (wide.filter(|[_, kind, _]| *kind == 1032).map(|[place, _, resolver]| (place, resolver)))
        .chain(narrow.filter(|[_, kind]| *kind == 160).filter_map(|[place, _]| in_place(place)))
        .collect()
}
