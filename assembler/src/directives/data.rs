//! Numbers, strings and runs of filling.

use addend_isa::Arch;
use addend_syntax::Loc;

use super::{Directive, directive, for_each, values};
use crate::assembler::Assembler;
use crate::expression::{Expr, Modified, Operator, unmodified};
use crate::fixup::FixupKind;
use crate::problem::{Problem, Result};
use crate::sections::{Fill, GapKind};
use crate::text::{Cursor, FloatFormat, show};
use crate::{codes, leb128};

/// How often `.space` may repeat a value that is not known yet, each time with a fixup.
const MOST_UNKNOWN_FILLS: i64 = 1 << 16;

const VALUES: &str = "value, ...";
const STRINGS: &str = "\"string\", ...";

pub const DIRECTIVES: &[Directive] = &[
    values(".byte .dc.b", VALUES, "Stores each value in 1 byte.", |a, c| a.integers(c, 1)),
    values(".hword .short .2byte .value .dc .dc.w", VALUES, "Stores each value in 2 bytes.", |a, c| {
        a.integers(c, 2)
    }),
    values(".word .long .int .4byte .dc.l", VALUES, "Stores each value in 4 bytes.", |a, c| a.integers(c, 4)),
    values(".quad .xword .dword .8byte", VALUES, "Stores each value in 8 bytes.", |a, c| a.integers(c, 8)),
    values(".octa", VALUES, "Stores each value in 16 bytes.", |a, c| a.wide_integers(c)),
    values(".dc.a", VALUES, "Stores each value in the size of an address.", |a, c| {
        a.integers(c, a.target.pointer_size())
    }),
    values(".uleb128", VALUES, "Stores each value as an unsigned LEB128 number.", |a, c| a.leb128s(c, false)),
    values(".sleb128", VALUES, "Stores each value as a signed LEB128 number.", |a, c| a.leb128s(c, true)),
    values(".float16 .hfloat", VALUES, "Stores half-precision numbers.", |a, c| {
        a.floats(c, FloatFormat::HALF)
    }),
    values(".bfloat16", VALUES, "Stores BFloat16 numbers.", |a, c| a.floats(c, FloatFormat::BRAIN)),
    values(".float .single .dc.s", VALUES, "Stores single-precision numbers.", |a, c| {
        a.floats(c, FloatFormat::SINGLE)
    }),
    values(".double .dc.d", VALUES, "Stores double-precision numbers.", |a, c| {
        a.floats(c, FloatFormat::DOUBLE)
    }),
    values(".ascii", STRINGS, "Stores strings, with no zero after them.", |a, c| a.strings(c, 1, false)),
    values(".asciz .string .string8", STRINGS, "Stores strings, each with a zero after it.", |a, c| {
        a.strings(c, 1, true)
    }),
    values(".string16", STRINGS, "As `.asciz`, with 2 bytes a character.", |a, c| a.strings(c, 2, true)),
    values(".string32", STRINGS, "As `.asciz`, with 4 bytes a character.", |a, c| a.strings(c, 4, true)),
    values(".string64", STRINGS, "As `.asciz`, with 8 bytes a character.", |a, c| a.strings(c, 8, true)),
    values(".base64", STRINGS, "Stores the bytes that Base64 text stands for.", |a, c| a.base64(c)),
    values(
        ".space .skip .zero .ds.b .dcb.b",
        "count[, fill]",
        "Stores so many bytes, zero unless given.",
        |a, c| a.space(c, 1),
    ),
    directive(".ds .ds.w .dcb .dcb.w", "count[, fill]", "Stores a 2-byte value so many times.", |a, c| {
        a.space(c, 2)
    }),
    directive(".ds.l .ds.s .dcb.l", "count[, fill]", "Stores a 4-byte value so many times.", |a, c| {
        a.space(c, 4)
    }),
    directive(".ds.d", "count[, fill]", "Stores an 8-byte value so many times.", |a, c| a.space(c, 8)),
    directive(".dcb.s", "count, value", "Stores a single-precision number so many times.", |a, c| {
        a.repeated_float(c, FloatFormat::SINGLE)
    }),
    directive(".dcb.d", "count, value", "Stores a double-precision number so many times.", |a, c| {
        a.repeated_float(c, FloatFormat::DOUBLE)
    }),
    directive(".fill", "count[, size[, value]]", "Stores a value of up to 8 bytes so many times.", |a, c| {
        a.fill(c)
    }),
    directive(
        ".nop .nops",
        "[bytes]",
        "Stores an instruction that does nothing, or enough to take so many bytes.",
        |a, c| a.nops(c),
    ),
    directive(".ds.p .ds.x", "count", "Stores 12 zeros so many times.", |a, c| {
        let count = a.expression(c)?;
        let bytes = a.combine(Operator::Multiply, count, Expr::Number(12));
        a.emit_repeated(bytes, Fill::ZERO, c.statement())
    }),
    directive(".reloc", "place, type[, value]", "Adds a relocation of any type.", |a, c| {
        a.explicit_relocation(c)
    }),
];

impl Assembler<'_> {
    /// Calls `store` for each operand. As in GNU as, one that is left out is `size` bytes of zero.
    #[inline]
    fn each_value(
        &mut self,
        cursor: &mut Cursor,
        size: usize,
        mut store: impl FnMut(&mut Self, &mut Cursor) -> Result,
    ) -> Result {
        self.begin(None, cursor.statement());
        let mut has_more = !cursor.at_end();
        while has_more {
            if cursor.at_end() || cursor.byte(0) == b',' {
                let comma = cursor.at.min(cursor.text.len() - 1);
                let message = "a value is missing beside this comma, so a zero is stored";
                self.report(Problem::warning(codes::SYNTAX, cursor.loc(comma..comma + 1), message));
                self.emit(&[0; 16][..size]);
            } else {
                store(self, cursor)?;
            }
            has_more = cursor.eat(b',');
        }
        Ok(())
    }

    pub fn integers(&mut self, cursor: &mut Cursor, size: u8) -> Result {
        self.each_value(cursor, size.into(), |this, cursor| {
            let before = this.sections.here();
            let outcome = this.integer(cursor, size);
            if outcome.is_err() {
                // The rest of the list keeps its room, so that later labels stay where they would be.
                let rest = cursor.rest().iter().filter(|&&byte| byte == b',').count();
                for _ in 0..rest + usize::from(before == this.sections.here()) {
                    this.emit_integer(0, size);
                }
            }
            outcome
        })
    }

    #[inline]
    fn integer(&mut self, cursor: &mut Cursor, size: u8) -> Result {
        let start = cursor.token_start();
        if let Some(number) = cursor.lone_decimal() {
            return self.emit_value(Expr::Number(number), size, cursor.loc(start..cursor.at));
        }
        if cursor.byte(0) == b'"' && size == 1 && cursor.byte(2) == b'"' {
            let character = cursor.string()?;
            self.emit(&character);
            return Ok(());
        }
        match self.data_operand(cursor, size)? {
            (address, Some((name, _)))
                if name == "auth" && size == 8 && self.target.arch == Arch::AArch64 =>
            {
                self.signed_pointer(address, cursor, start)
            }
            value => self.emit_modified(value, size, cursor.since(start)),
        }
    }

    /// Emits a value that may have a relocation modifier.
    #[inline]
    pub fn emit_modified(&mut self, (expr, modifier): Modified, size: u8, loc: Loc) -> Result {
        let Some((name, at)) = modifier else { return self.emit_value(expr, size, loc) };
        let kind = crate::relocations::for_modifier(&self.target, &name, size).ok_or_else(|| {
            Problem::error(
                codes::BAD_OPERAND,
                at,
                format!("`{name}` is not a modifier of a {size}-byte value"),
            )
        })?;
        self.emit_fixed_up(FixupKind::Relocation(kind), expr, size, loc);
        Ok(())
    }

    /// An expression, with a modifier either after a symbol or around the whole: `%pltpcrel(f)`.
    fn data_operand(&mut self, cursor: &mut Cursor, size: u8) -> Result<Modified> {
        if !cursor.eat(b'%') {
            return self.datum(cursor, size, true);
        }
        let (name, loc) = cursor.word();
        Ok((self.expression(cursor)?, Some((show(name).to_ascii_lowercase().into(), loc))))
    }

    fn wide_integers(&mut self, cursor: &mut Cursor) -> Result {
        self.each_value(cursor, 16, |this, cursor| {
            let start = cursor.at;
            let is_negative = cursor.eat(b'-');
            let value = match cursor.integer() {
                Ok(value) if matches!(cursor.peek(), b',' | 0) && is_negative => value.wrapping_neg(),
                Ok(value) if matches!(cursor.peek(), b',' | 0) => value,
                _ => {
                    cursor.at = start;
                    i128::from(this.number(cursor)?) as u128
                }
            };
            this.emit(&if this.target.is_big_endian() { value.to_be_bytes() } else { value.to_le_bytes() });
            Ok(())
        })
    }

    fn leb128s(&mut self, cursor: &mut Cursor, is_signed: bool) -> Result {
        // A compiler's tables measure all of the code, and nothing needs their size before layout.
        let section = &self.sections.section().key.name;
        let is_table = section.starts_with(".debug_") || section.starts_with(".gcc_except_table");
        self.each_value(cursor, 1, |this, cursor| {
            let start = cursor.token_start();
            if let Some(number) = cursor.wide_integer() {
                if is_signed && (cursor.text[start] == b'-') != ((number as i128) < 0) {
                    let message = "with its sign, this needs more than 128 bits";
                    return Err(Problem::error(codes::OUT_OF_RANGE, cursor.since(start), message));
                }
                this.emit(&leb128::encode_wide(number, is_signed, 0));
                return Ok(());
            }
            let value = if is_table {
                this.stored_expression(cursor).and_then(unmodified)?
            } else {
                this.expression(cursor)?
            };
            this.emit_leb128(value, is_signed, cursor.since(start));
            Ok(())
        })
    }

    fn floats(&mut self, cursor: &mut Cursor, format: FloatFormat) -> Result {
        self.each_value(cursor, format.size(), |this, cursor| {
            let bits = cursor.float(format);
            this.emit_integer(*bits.as_ref().unwrap_or(&0), format.size() as u8);
            bits.map(drop)
        })
    }

    fn strings(&mut self, cursor: &mut Cursor, width: u8, is_terminated: bool) -> Result {
        self.begin(None, cursor.statement());
        if let Some(line_end) = memchr::memchr2(b'\n', b'\r', cursor.text) {
            let message = "this string goes on past its line: write `\\n`, and close the string on each line";
            self.report(Problem::warning(codes::SYNTAX, cursor.loc(cursor.at..line_end), message));
        }
        let mut bytes = Vec::new();
        for_each(cursor, |cursor| {
            bytes.clear();
            let mut outcome = cursor.append_string(&mut bytes);
            while outcome.is_ok() && cursor.peek() == b'"' {
                outcome = cursor.append_string(&mut bytes);
            }
            bytes.extend(is_terminated.then_some(0));
            match width {
                1 => self.emit(&bytes),
                _ => bytes.iter().for_each(|&byte| self.emit_integer(byte.into(), width)),
            }
            outcome
        })
    }

    fn base64(&mut self, cursor: &mut Cursor) -> Result {
        use base64::prelude::{BASE64_STANDARD, Engine};
        self.begin(None, cursor.statement());
        for_each(cursor, |cursor| {
            let start = cursor.token_start();
            let bytes = BASE64_STANDARD.decode(cursor.string()?).map_err(|error| {
                Problem::error(
                    codes::BAD_OPERAND,
                    cursor.since(start),
                    format!("this is not Base64: {error}"),
                )
            })?;
            self.emit(&bytes);
            Ok(())
        })
    }

    fn space(&mut self, cursor: &mut Cursor, size: u8) -> Result {
        let count = self.expression(cursor)?;
        let mut ahead = cursor.clone();
        if let (Expr::Number(count @ 0..=MOST_UNKNOWN_FILLS), true) = (count, ahead.optional_operand())
            && let value @ (Expr::Symbol(..) | Expr::Node(_)) = self.expression(&mut ahead)?
        {
            *cursor = ahead;
            self.spend(64 * count as u64, cursor.statement())?;
            self.begin(None, cursor.statement());
            return (0..count).try_for_each(|_| self.emit_value(value, size, cursor.statement()));
        }
        self.mentions.retain(|(_, loc)| loc.start < cursor.base + cursor.at as u32);
        let fill = self.optional_fill(cursor, size)?.unwrap_or(Fill::new(0, size));
        self.emit_repeated(count, fill, cursor.statement())
    }

    fn repeated_float(&mut self, cursor: &mut Cursor, format: FloatFormat) -> Result {
        let count = self.expression(cursor)?;
        let bits = if cursor.optional_operand() { cursor.float(format)? } else { 0 };
        self.emit_repeated(count, self.fill_with(bits, format.size() as u8), cursor.statement())
    }

    fn fill(&mut self, cursor: &mut Cursor) -> Result {
        let count = self.expression(cursor)?;
        let size =
            if cursor.optional_operand() { self.number_in(cursor, "the size", 0..=8)? as u8 } else { 1 };
        // Only the low four bytes of the value count, in GNU as and LLVM alike.
        let pattern = self.optional_fill(cursor, size.clamp(1, 4))?.map_or(0, |fill| fill.pattern);
        self.emit_repeated(count, self.fill_with(pattern, size), cursor.statement())
    }

    fn nops(&mut self, cursor: &mut Cursor) -> Result {
        let nop = self.nop();
        let bytes =
            if cursor.at_end() { 1 } else { self.number_in(cursor, "the size", 0..=i64::MAX)? as u64 };
        self.begin(Some(self.environment.mode), cursor.statement());
        self.emit_fill(nop, bytes.max(1).next_multiple_of(nop.size.into()), cursor.statement())
    }

    fn emit_repeated(&mut self, count: Expr, fill: Fill, loc: Loc) -> Result {
        self.begin(None, loc);
        match count {
            Expr::Number(_) => self.emit_fill(fill, self.repeat_size(count, fill.size, loc)?, loc)?,
            _ => self.emit_gap(GapKind::Repeat { count, fill }, 0, loc),
        }
        Ok(())
    }
}
