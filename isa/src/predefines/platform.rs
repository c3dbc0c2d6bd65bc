//! The macros that describe the compiler, the operating system and the sizes of C's types.

use super::Macros;
use crate::{Arch, Format, Options, Os, PositionIndependence};

pub fn define(macros: &mut Macros, options: &Options) {
    let triple = options.target.to_string();
    let is_msvc = options.target.os == Os::Windows && !triple.contains("gnu") && !triple.contains("mingw");
    macros.add("__ASSEMBLER__ __llvm__ __clang__ __clang_major__=22 __clang_minor__=1");
    macros.add("__STDC_HOSTED__ __STDC_VERSION__=201710L");
    macros.add_if(!is_msvc, "__STDC__ __GNUC__=4 __GNUC_MINOR__=2 __GNUC_PATCHLEVEL__");
    macros.add("__ORDER_LITTLE_ENDIAN__=1234 __ORDER_BIG_ENDIAN__=4321 __ORDER_PDP_ENDIAN__=3412");
    macros.add("__BYTE_ORDER__=__ORDER_LITTLE_ENDIAN__ __LITTLE_ENDIAN__");
    macros.add_if(options.target.format() == Format::Elf, "__ELF__");
    macros.set("__USER_LABEL_PREFIX__", if options.target.os == Os::Apple { "_" } else { "" });
    system(macros, options, &triple, is_msvc);
    sizes(macros, options);
    position_independence(macros, options);
}

fn system(macros: &mut Macros, options: &Options, triple: &str, is_msvc: bool) {
    const UNIX: &str = "unix __unix __unix__";
    let is_64_bit = options.target.arch == Arch::AArch64;
    match options.target.os {
        Os::Linux => {
            macros.add(UNIX);
            macros.add("linux __linux __linux__");
            macros.add(if triple.contains("android") { "__ANDROID__" } else { "__gnu_linux__" });
            macros.add_if(is_64_bit, "__GCC_HAVE_DWARF2_CFI_ASM");
        }
        Os::Windows => {
            macros.add(if is_64_bit { "_WIN32 _WIN64" } else { "_WIN32" });
            if is_msvc {
                macros.add("_MSC_VER=1933 _MSC_FULL_VER=193300000 _MSC_EXTENSIONS");
                macros.add(if is_64_bit {
                    "_M_ARM64"
                } else {
                    "_M_ARM=7 _M_ARMT=_M_ARM _M_THUMB=_M_ARM _M_ARM_NT"
                });
            } else {
                macros.add("WIN32 __WIN32 __WIN32__ WINNT __WINNT __WINNT__ __MINGW32__ __MSVCRT__ __SEH__");
                macros.add_if(is_64_bit, "WIN64 __WIN64 __WIN64__ __MINGW64__");
            }
        }
        Os::Apple => {
            let is_phone = triple.contains("ios");
            macros.add("__APPLE__ __APPLE_CC__=6000 __MACH__ __DYNAMIC__ TARGET_OS_MAC");
            macros.set("TARGET_OS_OSX", u8::from(!is_phone));
            macros.set("TARGET_OS_IOS", u8::from(is_phone));
            macros.set("TARGET_OS_IPHONE", u8::from(is_phone));
            macros.add_if(is_64_bit, "__arm64 __arm64__ __ARM64_ARCH_8__ __ARM_NEON__ __AARCH64_SIMD__");
            macros.add_if(is_64_bit, "__REGISTER_PREFIX__= __GCC_HAVE_DWARF2_CFI_ASM");
            macros.add_if(options.target.arch_name() == "arm64e", "__arm64e__ __PTRAUTH__");
        }
        Os::None => {
            let systems =
                [("freebsd", "__FreeBSD__=8"), ("netbsd", "__NetBSD__"), ("openbsd", "__OpenBSD__")];
            if let Some((name, list)) = systems.iter().find(|(name, _)| triple.contains(name)) {
                macros.add(list);
                macros.add(if *name == "netbsd" { "__unix__" } else { UNIX });
                macros.add_if(is_64_bit, "__GCC_HAVE_DWARF2_CFI_ASM");
            }
            macros.add_if(triple.contains("fuchsia"), "__Fuchsia__");
        }
    }
}

fn sizes(macros: &mut Macros, options: &Options) {
    let (os, pointer) = (options.target.os, options.target.pointer_size());
    let long = if os == Os::Windows { 4 } else { pointer };
    let is_elf = options.target.format() == Format::Elf;
    macros.add("__CHAR_BIT__=8 __SIZEOF_SHORT__=2 __SIZEOF_INT__=4 __SIZEOF_LONG_LONG__=8");
    macros.add("__SIZEOF_FLOAT__=4 __SIZEOF_DOUBLE__=8 __SCHAR_MAX__=127 __SHRT_MAX__=32767");
    macros.add("__INT_MAX__=2147483647 __LONG_LONG_MAX__=9223372036854775807LL __INT_WIDTH__=32");
    macros.add_if(long == 8, "_LP64 __LP64__");
    macros.add(if pointer == 4 { "_ILP32 __ILP32__" } else { "__SIZEOF_INT128__=16" });
    macros.add_if(is_elf, "__CHAR_UNSIGNED__");
    for name in ["__SIZEOF_POINTER__", "__SIZEOF_SIZE_T__", "__SIZEOF_PTRDIFF_T__"] {
        macros.set(name, pointer);
    }
    macros.set("__POINTER_WIDTH__", pointer * 8);
    macros.set("__SIZEOF_LONG__", long);
    macros.set("__LONG_WIDTH__", long * 8);
    macros.set("__LONG_MAX__", if long == 8 { "9223372036854775807L" } else { "2147483647L" });
    macros.set("__SIZEOF_LONG_DOUBLE__", if is_elf { pointer * 2 } else { 8 });
    macros.set("__SIZEOF_WCHAR_T__", if os == Os::Windows { 2 } else { 4 });
    macros.set("__BIGGEST_ALIGNMENT__", if os == Os::Apple { pointer } else { pointer * 2 });
}

fn position_independence(macros: &mut Macros, options: &Options) {
    let level = |level, executable| PositionIndependence { level, executable };
    let chosen = match (options.target.os, options.target.arch) {
        (Os::Apple | Os::Windows, Arch::AArch64) => level(2, false),
        (Os::Apple, _) => options.position_independence.unwrap_or(level(2, false)),
        (Os::Linux, _) => options.position_independence.unwrap_or(level(2, true)),
        _ => options.position_independence.unwrap_or(level(0, false)),
    };
    let names = ["__PIC__", "__pic__", "__PIE__", "__pie__"];
    for name in names.iter().take(if chosen.executable { 4 } else { 2 }).filter(|_| chosen.level > 0) {
        macros.set(name, chosen.level);
    }
}
