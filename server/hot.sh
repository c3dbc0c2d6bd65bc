#!/bin/bash
# Writes hot.ld anew from a profile of `addend as`. It needs valgrind, lld as the linker, and the corpus that .ci/run
# lays out. A stale list only costs memory.
set -euo pipefail
cd "$(dirname "$0")/.."
corpus=${CORPUS:-target/corpus}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Valgrind only knows code that is in `.text`.
: > server/hot.ld
cargo rustc --release -p addend --bin addend -- -C "link-arg=-Wl,-Map=$work/map"

# Prints the address of each of our instructions that ran.
profile() {
    valgrind -q --tool=callgrind --dump-instr=yes --compress-pos=no --compress-strings=no \
        --callgrind-out-file="$work/profile" target/release/addend as "$@" -o "$work/a.o"
    awk '/^ob=/ { ours = /addend$/ } ours && /^0x/ { printf "%16s ran\n", substr($1, 3) }' "$work/profile"
}

{
    profile --target=aarch64-linux-gnu "$corpus/gen/lua-a64/lapi.s"
    profile --target=thumbv7em-none-eabi "$corpus/gen/lua-gcc-m4/lapi.s"
    profile --target=aarch64-linux-gnu "-I$corpus/src/rav1e" "$corpus/src/rav1e/src/arm/64/itx.S"
    awk '/:\(\.text/ { printf "%16s is %s\n", $1, $NF }' "$work/map"
} | LC_ALL=C sort -u | awk '$2 == "is" { section = $3 } $2 == "ran" { print section }' |
    # Hashes change with every compiler, so a function is known by its crate and its name.
    sed -En 's/.*\/addend-[0-9a-f]+\.([a-z_]+[-.]).*rcgu\.o:\((.*)\)$/\1 \2/p' |
    sed -E 's/(17h[0-9a-f]{16}E|\.llvm\.).*/*/' | LC_ALL=C sort -u > "$work/functions"

awk '
    $1 != crate {
        text = text (crate ? "        )\n" : "") "        *." $1 "* (\n"
        crate = $1
    }
    # A crate with fewer only lends a shared helper, which reads none of its data.
    ++count[crate] == 5 { data = data "        *." crate "* (.rodata .rodata.*)\n" }
    { text = text "            " $2 "\n" }
    END {
        print "/* The functions that `addend as` runs, side by side. hot.sh writes this file, and build.rs says why. */"
        print "SECTIONS {\n    .text.hot : {\n" text "        )\n    }\n} INSERT BEFORE .text;"
        print "SECTIONS {\n    .rodata.hot : {\n" data "    }\n} INSERT BEFORE .rodata;"
    }' "$work/functions" > server/hot.ld
