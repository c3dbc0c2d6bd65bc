//! Sorts the blocks into output sections: each goes to the first rule that matches it.

use std::cmp::Ordering;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::Program;
use crate::graph::{Block, BlockFlags};
use crate::link::{BlockIndex, Fate, Link};
use crate::script::Sort;
use crate::script::ast::{DISCARD, InputRule, OutputSection, Statement, Wildcard};

/// A script with its patterns replaced by the blocks that they match.
#[derive(Default)]
pub(crate) struct Plan<'a> {
    pub(super) steps: Vec<Step<'a>>,
    pub sections: Vec<Planned<'a>>,
    /// The blocks that no rule matches.
    pub(super) orphans: Vec<BlockIndex>,
}

#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Statement(&'a Statement),
    Section(u32),
}

#[derive(Default)]
pub(crate) struct Planned<'a> {
    pub name: SmolStr,
    /// `None` for a section that is made for orphans.
    pub source: Option<&'a OutputSection>,
    /// The section that an orphan follows, and whether that is of its own sort.
    pub(super) anchor: Option<(u32, bool)>,
    pub items: Vec<Item<'a>>,
}

pub(crate) enum Item<'a> {
    Statement(&'a Statement),
    Blocks(Vec<BlockIndex>),
}

impl Planned<'_> {
    pub fn blocks(&self) -> impl Iterator<Item = BlockIndex> {
        self.items
            .iter()
            .flat_map(|item| if let Item::Blocks(blocks) = item { &blocks[..] } else { &[] })
            .copied()
    }
}

impl Plan<'_> {
    pub(super) fn section_order(&self) -> impl Iterator<Item = u32> {
        self.steps.iter().filter_map(|step| if let Step::Section(index) = step { Some(*index) } else { None })
    }

    /// Whether there is, or may yet be, an output section with this name.
    pub fn mentions(&self, link: &Link, name: &str) -> bool {
        self.sections.iter().any(|section| section.name == name)
            || self.orphans.iter().any(|index| link.block(*index).name == name)
    }
}

/// The patterns of a rule that are sorted alike, and the blocks that they take.
struct Bucket<'a> {
    rule: &'a InputRule,
    patterns: &'a [Wildcard],
    /// The section and the item. `None` discards.
    home: Option<(usize, usize)>,
    blocks: Vec<BlockIndex>,
}

impl Link {
    pub(in crate::link) fn match_sections<'a>(&mut self, program: &Program<'a>) -> Plan<'a> {
        let (mut plan, mut buckets) = (Plan::default(), Vec::new());
        for &statement in &program.statements {
            match statement {
                Statement::Section(section) if self.meets_constraint(section) => {
                    add_section(section, &mut plan, &mut buckets)
                }
                Statement::Section(_) => {}
                _ => plan.steps.push(Step::Statement(statement)),
            }
        }
        plan.orphans = self.fill_buckets(&mut buckets);
        for mut bucket in buckets {
            let Some((section, item)) = bucket.home else {
                bucket.blocks.iter().for_each(|index| self.placed_mut(*index).fate = Fate::Discarded);
                continue;
            };
            bucket.blocks.iter().for_each(|index| self.placed_mut(*index).keep = bucket.rule.keep);
            self.sort_bucket(&mut bucket);
            if let Item::Blocks(blocks) = &mut plan.sections[section].items[item] {
                blocks.append(&mut bucket.blocks);
            }
        }
        let is_discarded = |index| self.placed(index).fate == Fate::Discarded;
        let followers: Vec<BlockIndex> = (0..self.blocks.len() as u32)
            .filter(|index| self.leader(*index).is_some_and(is_discarded))
            .collect();
        followers.into_iter().for_each(|index| self.placed_mut(index).fate = Fate::Discarded);
        plan
    }

    /// Puts blocks with `SHF_LINK_ORDER` in the order of those that they describe, in the places that they have.
    pub(super) fn follow_leaders(&self, plan: &mut Plan<'_>) {
        let follows = |index: &BlockIndex| self.leader(*index).is_some();
        if self.options.is_windows() || !plan.sections.iter().flat_map(Planned::blocks).any(|it| follows(&it))
        {
            return;
        }
        let in_order = plan.section_order().flat_map(|section| plan.sections[section as usize].blocks());
        let ranks: FxHashMap<BlockIndex, usize> = in_order.zip(0..).collect();
        for item in plan.sections.iter_mut().flat_map(|section| &mut section.items) {
            let Item::Blocks(blocks) = item else { continue };
            let mut sorted: Vec<BlockIndex> = blocks.iter().copied().filter(follows).collect();
            sorted.sort_by_key(|index| self.leader(*index).and_then(|leader| ranks.get(&leader)));
            blocks
                .iter_mut()
                .filter(|index| follows(index))
                .zip(sorted)
                .for_each(|(slot, index)| *slot = index);
        }
    }

    /// Returns the blocks that are left over.
    fn fill_buckets(&self, buckets: &mut [Bucket<'_>]) -> Vec<BlockIndex> {
        let patterns: Vec<(usize, &Wildcard)> = buckets
            .iter()
            .enumerate()
            .flat_map(|(at, bucket)| bucket.patterns.iter().map(move |pattern| (at, pattern)))
            .collect();
        // Most blocks share a few names, so the first pattern for each name is found once.
        let mut first_match = FxHashMap::<&str, usize>::default();
        let mut orphans = Vec::new();
        for (index, block) in self.kept_blocks() {
            let named = |(_, pattern): &(usize, &Wildcard)| pattern.glob.matches(&block.name);
            let first = *first_match
                .entry(&block.name)
                .or_insert_with(|| patterns.iter().position(named).unwrap_or(patterns.len()));
            let found = patterns[first..]
                .iter()
                .find(|entry| named(entry) && self.takes(buckets[entry.0].rule, entry.1, index, block));
            found.map_or(&mut orphans, |(at, _)| &mut buckets[*at].blocks).push(index);
        }
        orphans
    }

    /// Whether a block, whose name matches `pattern`, meets the rest of the rule.
    fn takes(&self, rule: &InputRule, pattern: &Wildcard, index: BlockIndex, block: &Block) -> bool {
        let file = &self.object(self.placed(index).file).name;
        let implied =
            if block.linked_to.is_some() { 0x80 } else { 0 } | if block.group.is_some() { 0x200 } else { 0 };
        let flags = block.flags.bits() | implied;
        flags & rule.with_flags == rule.with_flags
            && flags & rule.without_flags == 0
            && rule.file.glob.matches_file(file)
            && !rule
                .file
                .excluded_files
                .iter()
                .chain(&pattern.excluded_files)
                .any(|glob| glob.matches_file(file))
    }

    fn meets_constraint(&self, section: &OutputSection) -> bool {
        let Some(wanted) = section.placement.only_if_writable else { return true };
        let rules = || {
            section.body.iter().filter_map(|statement| {
                if let Statement::Input(rule) = statement { Some(rule) } else { None }
            })
        };
        let is_taken = |index, block: &Block| {
            rules().any(|rule| {
                rule.sections.iter().any(|pattern| {
                    pattern.glob.matches(&block.name) && self.takes(rule, pattern, index, block)
                })
            })
        };
        wanted
            == self
                .kept_blocks()
                .any(|(index, block)| block.flags.contains(BlockFlags::WRITE) && is_taken(index, block))
    }

    fn sort_bucket(&self, bucket: &mut Bucket<'_>) {
        let mut sorts = bucket.patterns[0].sorts.clone();
        let is_fixed =
            sorts.contains(&Sort::None) || bucket.patterns.iter().all(|pattern| pattern.glob.is_exact());
        sorts.extend(self.options.layout.sort.filter(|_| !is_fixed));
        let by_file = &bucket.rule.file.sorts;
        if sorts.is_empty() && by_file.is_empty() {
            return;
        }
        let file = |index: BlockIndex| &self.object(self.placed(index).file).name;
        bucket.blocks.sort_by(|&left, &right| {
            let (one, other) = (self.block(left), self.block(right));
            let files = compare(by_file, |_| file(left).cmp(file(right)));
            files.then_with(|| {
                compare(&sorts, |sort| match sort {
                    Sort::Alignment => other.align.max(1).cmp(&one.align.max(1)),
                    Sort::InitPriority => priority(&one.name).cmp(&priority(&other.name)),
                    _ => one.name.cmp(&other.name),
                })
            })
        });
    }
}

fn add_section<'a>(section: &'a OutputSection, plan: &mut Plan<'a>, buckets: &mut Vec<Bucket<'a>>) {
    let discards = section.name.text == DISCARD;
    let mut items = Vec::new();
    for statement in &section.body {
        let Statement::Input(rule) = statement else {
            items.push(Item::Statement(statement));
            continue;
        };
        let home = (!discards).then_some((plan.sections.len(), items.len()));
        let groups = rule.sections.chunk_by(|left, right| left.sorts == right.sorts);
        buckets.extend(groups.map(|patterns| Bucket { rule, patterns, home, blocks: Vec::new() }));
        items.push(Item::Blocks(Vec::new()));
    }
    if !discards {
        plan.steps.push(Step::Section(plan.sections.len() as u32));
        plan.sections.push(Planned {
            name: section.name.text.clone(),
            source: Some(section),
            anchor: None,
            items,
        });
    }
}

/// Compares by each key in turn. `REVERSE` alone sorts by name.
fn compare(sorts: &[Sort], by: impl Fn(Sort) -> Ordering) -> Ordering {
    let keys = if sorts == [Sort::Reverse] { &[Sort::Name] } else { sorts };
    let keys = keys.iter().filter(|sort| !matches!(sort, Sort::None | Sort::Reverse));
    let order = keys.fold(Ordering::Equal, |order, sort| order.then_with(|| by(*sort)));
    if sorts.contains(&Sort::Reverse) { order.reverse() } else { order }
}

/// The number at the end of a name such as `.init_array.101`. The older tables run backwards.
fn priority(name: &str) -> u32 {
    let Some(number) = name.rsplit('.').next().and_then(|digits| digits.parse::<u16>().ok()) else {
        return u32::MAX;
    };
    u32::from(if name.starts_with(".ctors.") || name.starts_with(".dtors.") {
        u16::MAX - number
    } else {
        number
    })
}
