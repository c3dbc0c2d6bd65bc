//! The `target datalayout` string, and the sizes, alignments and offsets that follow from it.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Detail, Instruction, Memo, Pool, Type, TypeKind};

/// Alignments in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Align {
    abi: u64,
    preferred: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct PointerSpec {
    bits: u32,
    align: Align,
    index_bits: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StructLayout {
    pub offsets: Vec<u64>,
    pub size: u64,
    pub align: u64,
}

/// Sizes saturate, and a scalable vector counts as if `vscale` were 1.
#[derive(Clone, Debug, PartialEq)]
pub struct DataLayout {
    pub big_endian: bool,
    pub program_space: u32,
    pub alloca_space: u32,
    pub global_space: u32,
    pointers: BTreeMap<u32, PointerSpec>,
    /// From `p2(name):...`.
    space_names: BTreeMap<String, u32>,
    /// By letter (`i`, `f`, `v` or `a`) and width.
    aligns: BTreeMap<(u8, u64), Align>,
    structs: Memo<Type, Arc<StructLayout>>,
}

const DEFAULTS: &str =
    "p:64:64-i1:8-i8:8-i16:16-i32:32-i64:32:64-f16:16-f32:32-f64:64-f128:128-v64:64-v128:128-a:0:64";

impl Default for DataLayout {
    fn default() -> DataLayout {
        DataLayout::parse("").expect("the defaults are valid")
    }
}

impl DataLayout {
    /// On an error, gives the offending part and what is wrong with it.
    pub fn parse(text: &str) -> Result<DataLayout, (&str, &'static str)> {
        let (big_endian, pointers, space_names, aligns, structs) = Default::default();
        let mut layout = DataLayout {
            big_endian,
            program_space: 0,
            alloca_space: 0,
            global_space: 0,
            pointers,
            space_names,
            aligns,
            structs,
        };
        for part in DEFAULTS.split('-').chain(text.split('-').filter(|_| !text.is_empty())) {
            layout.apply(part).map_err(|why| (part, why))?;
        }
        Ok(layout)
    }

    /// The layout that LLVM assumes for a module that names only its triple.
    pub fn for_triple(triple: &str) -> DataLayout {
        let is = |names: &[&str]| names.iter().any(|name| triple.starts_with(name));
        let text = match () {
            _ if is(&["aarch64_32", "arm64_32"]) => "p:32:32-i64:64-i128:128",
            _ if is(&["aarch64", "arm64"]) && ["apple", "windows"].iter().any(|it| triple.contains(it)) => {
                "i64:64-i128:128"
            }
            _ if is(&["aarch64", "arm64"]) => "i8:8:32-i16:16:32-i64:64-i128:128",
            _ if is(&["arm", "thumb"]) => "p:32:32-i64:64-v128:64:128-a:0:32",
            _ if is(&["x86_64", "amd64"]) && triple.ends_with("x32") => "p:32:32-i64:64-i128:128-f80:128",
            _ if is(&["x86_64", "amd64"]) => "p270:32:32-p271:32:32-i64:64-i128:128-f80:128",
            _ if is(&["i386", "i486", "i586", "i686"]) => "p:32:32-i128:128-f64:32:64-f80:32",
            _ if is(&["amdgcn"]) => {
                "p2:32:32-p3:32:32-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-A5-G1"
            }
            _ if is(&["r600"]) => "p:32:32-i64:64-A5-G1",
            _ if is(&["avr"]) => "P1-p:16:8-i16:8-i32:8-i64:8-f32:8-f64:8-a:8",
            _ if is(&["msp430"]) => "p:16:16-i32:16-i64:16-f32:16-f64:16-a:8",
            _ if triple.contains("64") || is(&["s390x", "sparcv9", "bpf", "ve-", "spirv-"]) => {
                "i64:64-i128:128"
            }
            _ if is(&["riscv", "wasm", "mips", "powerpc", "ppc", "sparc", "hexagon", "nvptx", "spir"]) => {
                "p:32:32-i64:64"
            }
            _ => "",
        };
        DataLayout::parse(text).expect("the layouts above are valid")
    }

    fn apply(&mut self, part: &str) -> Result<(), &'static str> {
        let (&letter, rest) = part.as_bytes().split_first().ok_or("an empty part is not allowed")?;
        let fields: Vec<&str> = str::from_utf8(rest).unwrap_or("?").split(':').collect();
        match (letter, &fields[..]) {
            (b'e' | b'E', [""]) => self.big_endian = letter == b'E',
            (b'm', ["", "e" | "l" | "m" | "o" | "x" | "w" | "a"]) => {}
            (b'P', [space]) => self.program_space = number(space)?,
            (b'A', [space]) => self.alloca_space = number(space)?,
            (b'G', [space]) => self.global_space = number(space)?,
            (b'S', [bits]) => drop(alignment(bits)?),
            (b'F', [spec]) if spec.starts_with(['i', 'n']) => drop(alignment(&spec[1..])?),
            (b'n', ["i", spaces @ ..]) if !spaces.is_empty() => {
                spaces.iter().try_for_each(|space| positive(space).map(drop))?
            }
            (b'n', widths) => widths.iter().try_for_each(|width| positive(width).map(drop))?,
            (b's', _) => {}
            (b'a', ["" | "0", "0", preferred @ ..]) if preferred.len() < 2 => {
                self.aligns.insert((letter, 0), aligns("8", preferred)?);
            }
            (b'a', ["" | "0", abi, preferred @ ..]) if preferred.len() < 2 => {
                self.aligns.insert((letter, 0), aligns(abi, preferred)?);
            }
            (b'i' | b'f' | b'v', [width, abi, preferred @ ..]) if preferred.len() < 2 => {
                let align = aligns(abi, preferred)?;
                if part.starts_with("i8:") && align.abi != 1 {
                    return Err("i8 must be aligned to 8 bits");
                }
                self.aligns.insert((letter, positive(width)?.into()), align);
            }
            (b'p', [space, bits, abi, more @ ..]) if more.len() < 3 => {
                let named = space.strip_suffix(')').and_then(|space| space.split_once('('));
                let space = named.map_or(*space, |(space, _)| space).trim_start_matches(['u', 'e']);
                let bits = positive(bits)?;
                let index_bits = more.get(1).map_or(Ok(bits), |bits| positive(bits))?;
                if index_bits > bits {
                    return Err("the index cannot be wider than the pointer");
                }
                let space = if space.is_empty() { 0 } else { number(space)? };
                if let Some((_, name)) = named {
                    if ["", "A", "G", "P"].contains(&name)
                        || self.space_named(name).is_some_and(|known| known != space)
                    {
                        return Err("an address space needs a name of its own");
                    }
                    self.space_names.insert(name.into(), space);
                }
                self.pointers.insert(space, PointerSpec { bits, align: aligns(abi, more)?, index_bits });
            }
            _ => return Err("this is not a known form"),
        }
        Ok(())
    }

    /// The address space of `addrspace("name")`.
    pub fn space_named(&self, name: &str) -> Option<u32> {
        match name {
            "A" => Some(self.alloca_space),
            "G" => Some(self.global_space),
            "P" => Some(self.program_space),
            _ => self.space_names.get(name).copied(),
        }
    }

    fn pointer(&self, space: u32) -> PointerSpec {
        *self.pointers.get(&space).unwrap_or(&self.pointers[&0])
    }

    pub fn pointer_bits(&self, space: u32) -> u32 {
        self.pointer(space).bits
    }

    /// The width of an address, and of the arithmetic in a `getelementptr`.
    pub fn index_bits(&self, space: u32) -> u32 {
        self.pointer(space).index_bits
    }

    /// How many bits a value has. 0 for a type with no size.
    pub fn bits(&self, ty: Type) -> u64 {
        match ty.kind() {
            TypeKind::Pointer(space) => self.pointer_bits(space).into(),
            TypeKind::Vector { len, element, .. } => self.bits(element) * u64::from(len),
            TypeKind::Array { .. } | TypeKind::Struct { .. } => self.size(ty).saturating_mul(8),
            _ => ty.primitive_bits().unwrap_or(0),
        }
    }

    /// How many bytes a `store` writes.
    pub fn store_size(&self, ty: Type) -> u64 {
        self.bits(ty).div_ceil(8)
    }

    /// The distance between the elements of an array, as C's `sizeof`.
    pub fn size(&self, ty: Type) -> u64 {
        match ty.kind() {
            TypeKind::Array { len, element } => self.size(element).saturating_mul(len),
            TypeKind::Struct { .. } => round_up(self.struct_layout(ty).size, self.align(ty)),
            _ => round_up(self.store_size(ty), self.align(ty)),
        }
    }

    pub fn align(&self, ty: Type) -> u64 {
        self.aligns_of(ty).abi
    }

    /// The alignment of a global or an `alloca` that states none.
    pub fn preferred_align(&self, ty: Type) -> u64 {
        self.aligns_of(ty).preferred
    }

    fn aligns_of(&self, ty: Type) -> Align {
        let listed = |letter: u8| {
            let natural = self.store_size(ty).next_power_of_two();
            self.aligns
                .get(&(letter, self.bits(ty)))
                .copied()
                .unwrap_or(Align { abi: natural, preferred: natural })
        };
        match ty.kind() {
            TypeKind::Int(width) => {
                let mut ints = self.aligns.range((b'i', 0)..(b'j', 0));
                let widest = ints.clone().next_back();
                *ints
                    .find(|((_, bits), _)| *bits >= width.into())
                    .or(widest)
                    .expect("the defaults list integers")
                    .1
            }
            TypeKind::Pointer(space) => self.pointer(space).align,
            TypeKind::Array { element, .. } => self.aligns_of(element),
            TypeKind::Struct { packed, .. } => {
                let (least, own) = (self.aligns[&(b'a', 0)], self.struct_layout(ty).align);
                Align {
                    abi: if packed { 1 } else { own.max(least.abi) },
                    preferred: own.max(least.preferred),
                }
            }
            TypeKind::Vector { .. } => listed(b'v'),
            _ => listed(b'f'),
        }
    }

    /// The offsets of a struct's fields. Any other type has none.
    pub fn struct_layout(&self, ty: Type) -> Arc<StructLayout> {
        self.structs.get_or_make(ty, || Arc::new(self.lay_out(ty)))
    }

    fn lay_out(&self, ty: Type) -> StructLayout {
        let mut layout = StructLayout { offsets: Vec::new(), size: 0, align: 1 };
        if let TypeKind::Struct { fields, packed, .. } = ty.kind() {
            for field in fields {
                let align = if packed { 1 } else { self.align(*field) };
                let offset = round_up(layout.size, align);
                layout.offsets.push(offset);
                layout.size = offset.saturating_add(self.size(*field));
                layout.align = layout.align.max(align);
            }
        }
        layout.size = round_up(layout.size, layout.align);
        layout
    }

    /// What a `getelementptr`, whose operands are in `pool`, adds to its pointer.
    pub fn offset(&self, pool: &Pool, instruction: &Instruction) -> Option<Offset> {
        let Detail::Indexed(indexed) = instruction.detail else { return None };
        let mut offset = Offset::default();
        let mut ty = Type::new(TypeKind::Array { len: 0, element: indexed });
        for (position, index) in pool[instruction.operands].iter().enumerate().skip(1) {
            let constant = pool.uniform_int(index).map(|index| index as i64);
            let step = match ty.kind() {
                TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => {
                    // A vector's lanes have no padding between them.
                    let stride =
                        if ty.is_vector() { self.store_size(element) } else { self.size(element) } as i64;
                    ty = element;
                    offset.scaled.extend(constant.is_none().then_some((position, stride)));
                    constant.unwrap_or(0).wrapping_mul(stride)
                }
                _ => {
                    let (layout, field) = (self.struct_layout(ty), constant? as u64);
                    ty = ty.member(field)?;
                    layout.offsets[field as usize] as i64
                }
            };
            offset.constant = offset.constant.wrapping_add(step);
        }
        Some(offset)
    }
}

/// A number of bytes: a constant, plus each index that is not constant times its stride.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offset {
    pub constant: i64,
    /// The position of the operand, and the stride.
    pub scaled: Vec<(usize, i64)>,
}

fn round_up(size: u64, align: u64) -> u64 {
    size.checked_next_multiple_of(align).unwrap_or(u64::MAX)
}

fn number(text: &str) -> Result<u32, &'static str> {
    text.parse().ok().filter(|number| *number < 1 << 24).ok_or("expected a number below 2^24")
}

fn positive(text: &str) -> Result<u32, &'static str> {
    number(text).and_then(|number| if number == 0 { Err("zero is not allowed here") } else { Ok(number) })
}

fn alignment(bits: &str) -> Result<u64, &'static str> {
    match number(bits)? {
        bits @ 8..=32768 if bits.is_power_of_two() => Ok((bits / 8).into()),
        _ => Err("an alignment is in bits: a power of two from 8 to 32768"),
    }
}

fn aligns(abi: &str, preferred: &[&str]) -> Result<Align, &'static str> {
    let abi = alignment(abi)?;
    match preferred.first().map_or(Ok(abi), |bits| alignment(bits))? {
        preferred if preferred < abi => Err("the preferred alignment cannot be less than the ABI's"),
        preferred => Ok(Align { abi, preferred }),
    }
}
