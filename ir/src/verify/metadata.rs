//! Attachments and named metadata have the shapes that LLVM expects of them.

use rustc_hash::FxHashSet;

use super::Verifier;
use crate::model::*;

/// A line of alias-analysis types that is this long goes in a circle.
const MOST_PARENTS: usize = 4096;

impl<'a> Verifier<'a> {
    pub(super) fn attachments(&mut self, it: &Instruction) {
        for Attachment { kind, node: written, at } in
            self.pool[it.attachments].iter().filter(|it| it.kind != "dbg")
        {
            let Some(node) = self.top.node(self.pool, written) else { continue };
            let verdict = || self.attachment(it, kind, node);
            let verdict = match *written {
                Metadata::Numbered(number) => {
                    let key = (kind.clone(), number, it.opcode, it.ty, self.body.labels(it).count());
                    self.top.verdicts.get_or_make(key, verdict)
                }
                _ => verdict(),
            };
            if let Err(rule) = verdict {
                check!(self, false, METADATA, *at, "`!{kind}` {rule}");
            }
        }
    }

    fn attachment(&self, it: &Instruction, kind: &str, node: NodeRef<'a>) -> Result<(), &'static str> {
        let rule = |holds: bool, rule| if holds { Ok(()) } else { Err(rule) };
        let (len, is_load, is_call) =
            (node.fields.len(), it.opcode == Opcode::Load, matches!(it.detail, Detail::Call(_)));
        let children = || node.elements().iter().map(|element| node.follow(element));
        let pointer_load = is_load && it.ty.is_pointer() || it.ty.is_broken();
        let one_i64 =
            || len == 1 && node.operand(&node.elements()[0]).is_some_and(|value| value.ty == Type::I64);
        let touches_memory = is_call || matches!(it.detail, Detail::Access(_)) && it.opcode != Opcode::Alloca;
        match kind {
            "tbaa" => {
                rule(
                    touches_memory || it.opcode == Opcode::VaArg,
                    "is only for instructions that access memory",
                )?;
                access_tag(node)
            }
            "llvm.loop" => Ok(()),
            _ if children().flatten().any(|child| child.kind == "DILocation") => {
                Err("cannot hold a `!DILocation`")
            }
            "range" => rule(is_load || is_call, "is only for loads and calls")
                .and_then(|()| ranges(node, it.ty.scalar())),
            "nonnull" => rule(pointer_load && len == 0, "is an empty node on a load of a pointer"),
            "align" => rule(
                pointer_load && one_i64() && node.int(0).is_some_and(|align| align.count_ones() == 1),
                "is one `i64` power of two on a load of a pointer",
            ),
            "dereferenceable" | "dereferenceable_or_null" => rule(
                (pointer_load || it.opcode == Opcode::IntToPtr) && one_i64(),
                "is one `i64` on a load of a pointer or an `inttoptr`",
            ),
            "invariant.group" => rule(is_load || it.opcode == Opcode::Store, "is only for loads and stores"),
            "fpmath" => rule(
                super::instructions::holds_floats(it.ty) && len == 1,
                "is one `float` on a floating-point result",
            ),
            "alias.scope" | "noalias" => rule(
                children().all(|scope| scope.is_some_and(is_alias_scope)),
                "is a list of scopes, each with a name and a domain",
            ),
            "llvm.access.group" => {
                let is_group = |node: NodeRef<'_>| node.distinct && node.fields.is_empty();
                rule(
                    children().all(|group| group.is_some_and(is_group)),
                    "is a distinct empty node, or a list of them",
                )
            }
            "captures" => rule(
                it.opcode == Opcode::Store && node.string(0).is_some(),
                "is a list of strings on a store",
            ),
            "nofree" => rule(it.opcode == Opcode::IntToPtr && len == 0, "is an empty node on an `inttoptr`"),
            "mmra" => rule(touches_memory, "is only for instructions that access memory"),
            "noalias.addrspace" => rule(touches_memory, "is only for instructions that access memory")
                .and_then(|()| ranges(node, Type::I32)),
            "callee_type" => rule(
                is_call && children().all(|ty| ty.is_some_and(|ty| ty.string(1).is_some())),
                "is a list of types on a call",
            ),
            "annotation" => rule(len > 0, "needs at least one string"),
            "callsite" => rule(is_call && is_call_stack(node), "is a list of integers on a call"),
            "memprof" => {
                let is_block = |block: NodeRef<'_>| {
                    block.string(1).is_some()
                        && block.follow(&block.elements()[0]).is_some_and(is_call_stack)
                        && block.elements()[2..].iter().all(|more| block.follow(more).is_some())
                };
                rule(
                    is_call && len > 0 && children().all(|block| block.is_some_and(is_block)),
                    "is a list, on a call, of call stacks with their kinds",
                )
            }
            "prof" if node.string(0) == Some("VP") => rule(
                len % 2 == 1 && matches!((node.int(1), is_call), (Some(0 | 1), true) | (Some(2), _)),
                "as a value profile has a kind (2, or on a call 0 or 1), a total, and values with their counts",
            ),
            "prof" => rule(node.string(0).is_some(), "starts with a string")
                .and_then(|()| self.branch_weights(it, node)),
            _ => Ok(()),
        }
    }

    fn branch_weights(&self, it: &Instruction, node: NodeRef<'_>) -> Result<(), &'static str> {
        if !matches!(node.string(0), Some("branch_weights" | "unknown")) {
            return Err("on an instruction is `branch_weights`, `unknown` or `VP`");
        }
        let first = 1 + usize::from(node.string(1).is_some());
        let weights = node.fields.len() - first;
        let suits = match it.opcode {
            Opcode::Select => weights == 2,
            Opcode::Call => weights == 1,
            Opcode::Invoke => weights == 1 || weights == 2,
            Opcode::Br | Opcode::Switch | Opcode::IndirectBr | Opcode::CallBr => {
                weights == self.body.labels(it).count()
            }
            _ => return Err("cannot put branch weights on this instruction"),
        };
        if node.string(0) == Some("unknown") {
            return if names_pass(node) { Ok(()) } else { Err("has the name of a pass after `unknown`") };
        }
        let are_numbers = (first..first + weights).all(|index| node.int(index).is_some());
        if suits && are_numbers { Ok(()) } else { Err("needs one integer weight for each way to go") }
    }

    pub(super) fn global_attachments(&mut self, global: &'a Global) {
        for Attachment { kind, node, at } in &self.pool[global.attachments] {
            let Some(node) = self.top.node(self.pool, node) else { continue };
            let only = node
                .elements()
                .first()
                .filter(|_| node.fields.len() == 1)
                .and_then(|only| node.operand(only));
            let (suits, rule) = match kind.as_str() {
                "associated" => {
                    let is_other = |other: &Operand| {
                        other.ty.is_pointer()
                            && self.global(other).is_none_or(|other| other.name != global.name)
                    };
                    (only.is_some_and(is_other), "is one pointer, to another global")
                }
                "absolute_symbol" => {
                    (node.int(0).is_some() && node.int(1).is_some(), "is a range of addresses")
                }
                "implicit.ref" => (only.is_some_and(|other| other.ty.is_pointer()), "is one pointer"),
                "kcfi_type" => (only.is_some_and(|id| id.ty == Type::I32), "is one `i32`"),
                "prof" if global.function().is_some() => (
                    !global.is_declaration()
                        && node.string(0).is_some_and(|kind| kind != "unknown" || names_pass(node)),
                    "is an entry count, on a function with a body",
                ),
                _ => continue,
            };
            check!(self, suits, METADATA, *at, "`!{kind}` {rule}");
        }
        self.subprogram_attachment(global);
    }

    pub(super) fn named_metadata(&mut self) {
        let top = self.top;
        let nodes = |name| top.named(name).filter_map(|element| top.node(&top.pool, &element.value));
        for name in ["llvm.ident", "llvm.commandline"] {
            for node in nodes(name) {
                check!(
                    self,
                    node.fields.len() == 1 && node.string(0).is_some(),
                    METADATA,
                    node.at,
                    "an entry of `!{name}` is one string"
                );
            }
        }
        for named in top.named_metadata.iter().filter(|named| named.name == "llvm.errno.tbaa") {
            check!(
                self,
                !named.nodes.is_empty(),
                METADATA,
                named.name_at,
                "this needs at least one access tag"
            );
        }
        for tag in nodes("llvm.errno.tbaa") {
            if let Err(rule) = access_tag(tag) {
                check!(self, false, METADATA, tag.at, "an access tag {rule}");
            }
        }
        let mut seen = FxHashSet::default();
        for flag in nodes("llvm.module.flags") {
            let (Some(behavior @ 1..=8), Some(name), [.., value], 3) =
                (flag.int(0), flag.string(1), flag.elements(), flag.fields.len())
            else {
                check!(
                    self,
                    false,
                    METADATA,
                    flag.at,
                    "a module flag has a behavior from 1 to 8, a name and a value"
                );
                continue;
            };
            let needs_number = ["wchar_size", "SemanticInterposition"].contains(&name);
            let (suits, wanted) = match behavior {
                3 => (
                    flag.follow(value).is_some_and(|pair| pair.fields.len() == 2 && pair.string(0).is_some()),
                    "a name and a value",
                ),
                _ if name == "CG Profile" => (
                    flag.follow(value).is_some_and(|list| {
                        let is_edge = |edge: NodeRef<'_>| edge.fields.len() == 3 && edge.int(2).is_some();
                        list.elements().iter().all(|edge| list.follow(edge).is_some_and(is_edge))
                    }),
                    "a list of nodes, each with a caller, a callee and a count",
                ),
                5 | 6 => (flag.follow(value).is_some(), "a node"),
                _ => (flag.int(2).is_some() || behavior < 7 && !needs_number, "an integer"),
            };
            check!(self, suits, METADATA, value.at, "the value of this flag must be {wanted}");
            check!(
                self,
                behavior == 3 || seen.insert(name),
                METADATA,
                flag.at,
                "the flag `{name}` is given twice"
            );
        }
        let pair = ["aarch64-elf-pauthabi-platform", "aarch64-elf-pauthabi-version"];
        let find = |name| nodes("llvm.module.flags").find(|flag| flag.string(1) == Some(name));
        if let [Some(flag), None] | [None, Some(flag)] = pair.map(find) {
            check!(self, false, METADATA, flag.at, "the flags `{}` go together", pair.join("` and `"));
        }
    }
}

/// A tag that does not start with a node is of the old kind, which LLVM rewrites.
fn access_tag(tag: NodeRef<'_>) -> Result<(), &'static str> {
    let [base, access, _, ..] = tag.elements() else { return Ok(()) };
    let (Some(_), access) = (tag.follow(base), tag.follow(access)) else { return Ok(()) };
    let Some(access) = access.filter(|_| tag.int(2).is_some()) else {
        return Err("needs a base type, an access type and an offset");
    };
    let parents = std::iter::successors(Some(access), |ty| ty.follow(ty.elements().get(1)?));
    if parents.take(MOST_PARENTS).count() < MOST_PARENTS {
        Ok(())
    } else {
        Err("has a type that is its own parent")
    }
}

/// A profile that is `unknown` says which pass lost it.
fn names_pass(profile: NodeRef<'_>) -> bool {
    profile.fields.len() == 2 && profile.string(1).is_some_and(|name| !name.is_empty())
}

fn is_alias_scope(scope: NodeRef<'_>) -> bool {
    matches!(scope.elements(), [_, domain] | [_, domain, _] if scope.follow(domain).is_some())
}

fn is_call_stack(node: NodeRef<'_>) -> bool {
    !node.fields.is_empty() && (0..node.fields.len()).all(|index| node.int(index).is_some())
}

fn ranges(node: NodeRef<'_>, ty: Type) -> Result<(), &'static str> {
    let bound = |element| {
        node.operand(element)
            .filter(|value| value.ty.agrees_with(ty))
            .and_then(|value| node.pool.big_int(value))
    };
    let bounds: Option<Vec<_>> = node.elements().iter().map(bound).collect();
    let Some(bounds) = bounds.filter(|bounds| !bounds.is_empty() && bounds.len() % 2 == 0) else {
        return Err("needs pairs of integers of the result's type");
    };
    let pairs = bounds.as_chunks::<2>().0;
    let is_apart =
        |pair: &[[_; 2]]| pair[0][0] < pair[1][0] && (pair[0][1] < pair[0][0] || pair[0][1] < pair[1][0]);
    match pairs.iter().all(|[low, high]| low != high) && pairs.windows(2).all(is_apart) {
        true => Ok(()),
        false => Err("needs rising ranges that are not empty and do not touch"),
    }
}
