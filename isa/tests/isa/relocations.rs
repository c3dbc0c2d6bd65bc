//! The short form of a relocation row against the row itself.

use addend_isa::Arch;
use addend_isa::reloc::Terms;

#[test]
fn a_direct_row_fits_and_patches_as_its_row_does() {
    let mut random = fastrand::Rng::with_seed(1);
    let relocs = [Arch::AArch64, Arch::Arm].map(Arch::relocs);
    let rows =
        relocs.iter().flat_map(|all| all.rows().iter().filter_map(|row| Some((row, all.direct(row.kind)?))));
    let mut fitted = 0;
    for (row, direct) in rows {
        for _ in 0..2000 {
            let place = random.u64(..) >> random.u32(..64) & !3;
            let distance = (random.i64(..) >> random.u32(..64) << random.u32(..5)) as u64;
            let target = if random.bool() { distance } else { place.wrapping_add(distance) };
            let bytes = random.u64(..).to_le_bytes();
            let (mut long, mut short) = (bytes, bytes);
            let value = row.formula.evaluate(Terms { operand: target, base: place, ..Terms::default() });
            let fits = row.apply(&mut long, value).is_ok();
            let patched = direct.value(target, place).and_then(|value| direct.patch(&mut short, value));
            assert_eq!(
                (patched.is_some(), short),
                (fits, long),
                "{} for {target:#x} at {place:#x}",
                row.name
            );
            fitted += usize::from(fits);
        }
    }
    assert!(fitted > 20_000);
}
