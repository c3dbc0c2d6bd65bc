//! The named bits of the status and control registers.

/// A name, its lowest bit and its width.
pub(crate) type Field = (&'static str, u32, u32);

const CONDITION: &[Field] = &[("n", 31, 1), ("z", 30, 1), ("c", 29, 1), ("v", 28, 1)];
const SATURATION: &[Field] = &[("q", 27, 1), ("ge", 16, 4)];
const FLOAT_CONTROL: &[Field] =
    &[("ahp", 26, 1), ("dn", 25, 1), ("fz", 24, 1), ("rmode", 22, 2), ("fz16", 19, 1)];
const FLOAT_STATUS: &[Field] = &[
    ("qc", 27, 1),
    ("idc", 7, 1),
    ("ixc", 4, 1),
    ("ufc", 3, 1),
    ("ofc", 2, 1),
    ("dzc", 1, 1),
    ("ioc", 0, 1),
];

pub(crate) fn fields(register: &str) -> impl Iterator<Item = Field> + use<> {
    let parts: &[&[Field]] = match register {
        "nzcv" => &[CONDITION],
        "apsr" => &[CONDITION, SATURATION],
        "cpsr" => &[CONDITION, SATURATION, &[("t", 5, 1)]],
        "xpsr" => &[CONDITION, SATURATION, &[("t", 24, 1), ("exception", 0, 9)]],
        "fpcr" => &[FLOAT_CONTROL],
        "fpsr" => &[FLOAT_STATUS],
        "fpscr" => &[CONDITION, FLOAT_CONTROL, FLOAT_STATUS],
        "control" => &[&[("fpca", 2, 1), ("spsel", 1, 1), ("npriv", 0, 1)]],
        _ => &[],
    };
    parts.iter().copied().flatten().copied()
}

/// The fields that are not zero, as in `[Z C]` or `[FZ RMODE=3]`. `None` for a register that has no fields.
pub(crate) fn describe_fields(register: &str, value: u128) -> Option<String> {
    let mut fields = fields(register).peekable();
    fields.peek()?;
    let set = fields.filter_map(|(name, from, bits)| match value >> from & ((1 << bits) - 1) {
        0 => None,
        _ if bits == 1 => Some(name.to_uppercase()),
        field => Some(format!("{}={field}", name.to_uppercase())),
    });
    Some(format!("[{}]", set.collect::<Vec<_>>().join(" ")))
}
