//! Adds veneers: short stubs that carry a branch to a target that it cannot reach, or whose state it cannot enter.
//!
//! Veneers stand in pools between blocks. They take room, which can push another branch out of range, so
//! the layout is repeated until a round adds none. None is ever removed, so that the rounds end.

use addend_isa::Mode;
use addend_isa::reloc::{Misfit, Reloc};
use rustc_hash::FxHashMap;

use super::layout::{Item, Plan};
use super::reference::{Key, Reference, Route, Target};
use super::stubs::{self, Journey, Stub};
use super::{BlockIndex, Link, SymbolRef, align_up};
use crate::graph::{BlockFlags, Edge};

/// How far a Thumb `bl` reaches before Thumb-2.
const OLD_THUMB_REACH: i64 = 1 << 22;
/// How far AArch64's `b` reaches.
const A64_REACH: i64 = 1 << 27;

/// A pool, and an offset in it.
pub(crate) type Berth = (u32, u64);

#[derive(Default)]
pub(crate) struct Veneers {
    pub pools: Vec<Pool>,
    pool_at: FxHashMap<Spot, u32>,
    by_edge: FxHashMap<(BlockIndex, u32), Berth>,
    /// By target and addend, and the branch's section if that is in an overlay.
    by_goal: FxHashMap<(Key, i64, Journey, Option<u32>), Vec<Berth>>,
    pub(super) landing_pads: FxHashMap<(Key, i64), Berth>,
    /// Some veneer's target needs a landing pad, and none could be placed.
    pub lacks_landing_pad: bool,
    /// The instructions that are moved into a pool to avoid an erratum.
    pub(super) moved: rustc_hash::FxHashSet<(BlockIndex, u32)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Spot {
    Before(BlockIndex),
    After(BlockIndex),
}

#[derive(Default)]
pub(crate) struct Pool {
    pub address: u64,
    pub size: u64,
    pub veneers: Vec<Veneer>,
}

pub(crate) struct Veneer {
    pub offset: u64,
    pub stub: Stub,
    /// The block that first needed it.
    pub block: BlockIndex,
    pub purpose: Purpose,
}

pub(crate) enum Purpose {
    /// It carries this branch, by way of a landing pad if there is one.
    Branch(Edge, Option<Berth>),
    /// It takes the veneer of this branch on to the target.
    LandingPad(Edge),
    /// It stands in for the instruction at this offset.
    Detour(u32),
}

impl Veneers {
    #[inline]
    pub fn pool_at(&self, spot: Spot) -> Option<u32> {
        if self.pools.is_empty() { None } else { self.pool_at.get(&spot).copied() }
    }

    #[inline]
    pub fn address_for(&self, block: BlockIndex, offset: u32) -> Option<u64> {
        if self.by_edge.is_empty() {
            None
        } else {
            self.by_edge.get(&(block, offset)).map(|place| self.address(*place))
        }
    }

    pub fn address(&self, (pool, offset): Berth) -> u64 {
        self.pools[pool as usize].address.wrapping_add(offset)
    }

    pub fn carries_branches(&self) -> bool {
        !self.by_edge.is_empty()
    }
}

/// The last block of the run that each block is in. A pool there splits nothing that belongs together.
pub(super) fn run_ends(link: &Link, plan: &Plan<'_>) -> Vec<BlockIndex> {
    let mut ends: Vec<BlockIndex> = (0..link.blocks.len() as u32).collect();
    for item in plan.sections.iter().flat_map(|section| &section.items) {
        if let Item::Blocks(blocks) = item
            && let Some(last) = blocks.iter().rfind(|index| link.placed(**index).is_kept())
        {
            blocks.iter().for_each(|index| ends[*index as usize] = *last);
        }
    }
    ends
}

impl Link {
    /// Whether a reference fits its field, on the processor that will run it.
    #[inline]
    pub(super) fn fits(&self, reference: &Reference) -> Result<(), Misfit> {
        let is_old_call = !self.platform.has_long_bl
            && reference.row.branch.is_some_and(|branch| branch.call && branch.mode == Mode::T32);
        if is_old_call && !(-OLD_THUMB_REACH..OLD_THUMB_REACH).contains(&reference.value) {
            return Err(Misfit::OutOfRange {
                value: reference.value,
                min: -OLD_THUMB_REACH,
                max: OLD_THUMB_REACH - 2,
            });
        }
        reference.check()
    }

    /// The ABI allows a veneer only where the code expects to lose a scratch register.
    pub(super) fn may_use_veneer(&self, index: BlockIndex, row: &Reloc, target: &Target) -> bool {
        row.branch.is_some_and(|branch| branch.veneer || self.options.is_windows())
            && (target.is_function() || target.block() != Some(index))
    }

    /// Returns whether anything changed.
    pub(super) fn add_veneers(&mut self, plan: &Plan<'_>, far: &[(BlockIndex, Edge)]) -> bool {
        if far.is_empty() {
            return false;
        }
        let ends = run_ends(self, plan);
        far.iter().filter_map(|(index, edge)| self.add_veneer(*index, edge, &ends)).count() > 0
    }

    fn add_veneer(&mut self, index: BlockIndex, edge: &Edge, run_ends: &[BlockIndex]) -> Option<()> {
        let row = self.relocs.get(edge.kind)?;
        let mode = row.branch?.mode;
        let target =
            self.target(SymbolRef { file: self.placed(index).file, symbol: edge.symbol }, edge.addend);
        let place = self.address_in(index, edge.offset.into());
        let destination = self.veneer_goal(index, edge)?;
        let is_pure = self.block(index).flags.contains(BlockFlags::EXECUTE_ONLY);
        let journey = Journey { from: mode, to_thumb: destination & 1 == 1, is_pure };
        // A veneer in an overlay is there only while its own section is.
        let is_overlaid =
            |at: &u32| self.layout.sections.get(*at as usize).is_some_and(|it| it.overlay.is_some());
        let goal = (target.key, edge.addend, journey, Some(self.placed(index).section).filter(is_overlaid));
        let (least, most) = if mode == Mode::T32 && !self.platform.has_long_bl {
            (-OLD_THUMB_REACH, OLD_THUMB_REACH - 2)
        } else {
            (i64::MIN, i64::MAX)
        };
        let (min, max) = row.field.range().map(|(min, max)| (min.max(least), max.min(most)))?;
        let distance = |address: u64| address.wrapping_sub(place.wrapping_add(row.bias.into())) as i64;
        let mut known = self.veneers.by_goal.get(&goal).into_iter().flatten().copied();
        let veneer = match known.find(|known| (min..=max).contains(&distance(self.veneers.address(*known)))) {
            Some(known) => known,
            None => {
                let stub = stubs::veneer(self, journey)?;
                let pad = self.landing_pad((index, edge), &target, destination, run_ends);
                let veneer = Veneer { offset: 0, stub, block: index, purpose: Purpose::Branch(*edge, pad) };
                let added = self.add_to_pool(veneer, index, run_ends, distance, (min, max))?;
                self.veneers.by_goal.entry(goal).or_default().push(added);
                added
            }
        };
        (self.veneers.by_edge.insert((index, edge.offset), veneer) != Some(veneer)).then_some(())
    }

    /// Puts a veneer where AArch64's `b` reaches between it and `address`, which is in `home`.
    pub(super) fn add_near(
        &mut self,
        veneer: Veneer,
        (home, address): (BlockIndex, u64),
        run_ends: &[BlockIndex],
    ) -> Option<Berth> {
        let distance = |own: u64| own.wrapping_sub(address) as i64;
        self.add_to_pool(veneer, home, run_ends, distance, (-A64_REACH, A64_REACH))
    }

    /// Puts a veneer at the end of `home`'s run if that is well within reach, or else beside `home`.
    fn add_to_pool(
        &mut self,
        mut veneer: Veneer,
        home: BlockIndex,
        run_ends: &[BlockIndex],
        distance: impl Fn(u64) -> i64,
        (min, max): (i64, i64),
    ) -> Option<Berth> {
        let start = |spot| match (self.veneers.pool_at(spot), spot) {
            (Some(pool), _) => self.veneers.address((pool, self.veneers.pools[pool as usize].size)),
            (None, Spot::Before(block)) => self.placed(block).address,
            (None, Spot::After(block)) => self.placed(block).end(),
        };
        let choices = [
            (Spot::After(run_ends[home as usize]), max / 8),
            (Spot::After(home), 32),
            (Spot::Before(home), 32),
        ];
        let (spot, _) = choices
            .into_iter()
            .find(|(spot, margin)| (min + margin..=max - margin).contains(&distance(start(*spot))))?;
        let (address, veneers) = (start(spot), &mut self.veneers);
        let index = *veneers.pool_at.entry(spot).or_insert_with(|| {
            veneers.pools.push(Pool { address, ..Pool::default() });
            veneers.pools.len() as u32 - 1
        });
        let pool = &mut veneers.pools[index as usize];
        let offset = align_up(pool.size, veneer.stub.align());
        (veneer.offset, pool.size) = (offset, offset + veneer.stub.size());
        pool.veneers.push(veneer);
        Some((index, offset))
    }

    /// Where the veneer of a branch goes on to, odd for Thumb state.
    pub fn veneer_goal(&self, index: BlockIndex, edge: &Edge) -> Option<u64> {
        let row = self.relocs.get(edge.kind)?;
        let target =
            self.target(SymbolRef { file: self.placed(index).file, symbol: edge.symbol }, edge.addend);
        let direct = self.unveneered(index, edge, row, &target, self.address_in(index, edge.offset.into()));
        let is_typed = target.is_function() || direct.route == Route::Plt;
        let thumb = self.platform.m_profile
            || if is_typed { direct.terms.thumb } else { (row.branch?.mode == Mode::T32) != direct.exchange };
        Some(
            direct.terms.operand.wrapping_add_signed(edge.addend.wrapping_add(row.bias.into()))
                | u64::from(thumb),
        )
    }
}
