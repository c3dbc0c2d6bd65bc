//! Masks as data. `~0x80` has ones above a byte, which GNU as drops. `-129` has the same value, and does not fit.

use rustc_hash::FxHashSet;

use super::{Expr, Modified, Node, Operator};
use crate::assembler::Assembler;
use crate::problem::Result;
use crate::symbols::Meaning;
use crate::text::Cursor;

/// `value` without the ones above its `size` bytes, if it has only ones there and would not fit with them.
pub fn narrowed(value: i64, size: u8) -> i64 {
    let bits = 8 * u32::from(size);
    if bits < 64 && value >> (bits - 1) == -2 { value & !(-1 << bits) } else { value }
}

impl Assembler<'_> {
    /// Reads a value for `size` bytes. It `can_wait` if nothing needs it before layout.
    #[inline]
    pub fn datum(&mut self, cursor: &mut Cursor, size: u8, can_wait: bool) -> Result<Modified> {
        let ((expr, modifier), is_mask) = self.simplified(cursor, can_wait)?;
        let expr = match expr {
            _ if !is_mask => expr,
            Expr::Number(number) => Expr::Number(narrowed(number, size)),
            // What makes it one may have been folded into a number, so it gets two `~` that `is_mask` will find.
            _ => {
                let opposite = self.complement(expr);
                self.complement(opposite)
            }
        };
        Ok((expr, modifier))
    }

    /// A subtraction, so that an address in it can still be relocated.
    pub(super) fn complement(&mut self, expr: Expr) -> Expr {
        self.combine(Operator::Subtract, Expr::Number(-1), expr)
    }

    /// Whether a value from [`Self::datum`] that had to wait is a mask, now that its names are defined.
    pub fn is_mask(&self, expr: Expr) -> bool {
        let (mut pending, mut seen) = (vec![expr], FxHashSet::default());
        while let Some(expr) = pending.pop() {
            match expr {
                _ if !seen.insert(expr) => {}
                Expr::Number(_) => {}
                Expr::Symbol(symbol, _) if self.symbols[symbol].is_mask => return true,
                Expr::Symbol(symbol, _) => {
                    if let Meaning::Value(value) = self.symbols[symbol].meaning {
                        pending.push(value);
                    }
                }
                Expr::Node(index) => match self.nodes[index as usize] {
                    Node { operator: Operator::Subtract, left: Expr::Number(-1), .. } => return true,
                    Node { left, right, .. } => pending.extend([left, right]),
                },
            }
        }
        false
    }
}
