//! Flat storage for the parts of one function body, or of the top level.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Index, Range};
use std::sync::{Arc, PoisonError, RwLock};

use addend_syntax::{Code, Severity};
use rustc_hash::FxHashMap;

use super::{Attachment, Attribute, Bundle, Call, Constant, Extent, Field, Name, Node, Operand};

/// One item of a [`Pool`].
pub struct Id<T>(u32, PhantomData<fn() -> T>);

/// A run of items of a [`Pool`].
pub struct List<T> {
    start: u32,
    end: u32,
    item: PhantomData<fn() -> T>,
}

impl<T> Id<T> {
    pub fn new(index: usize) -> Id<T> {
        Id(index as u32, PhantomData)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl<T> List<T> {
    pub fn new(range: Range<usize>) -> List<T> {
        List { start: range.start as u32, end: range.end as u32, item: PhantomData }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn len(self) -> usize {
        self.range().len()
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    pub fn ids(self) -> impl DoubleEndedIterator<Item = Id<T>> {
        self.range().map(Id::new)
    }
}

impl<T> Default for List<T> {
    fn default() -> List<T> {
        List::new(0..0)
    }
}

/// What `derive` would give, without its bound on `T`.
macro_rules! plain_handle {
    ($name:ident, $key:ident) => {
        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}

        impl<T> PartialEq for $name<T> {
            fn eq(&self, other: &Self) -> bool {
                self.$key() == other.$key()
            }
        }

        impl<T> Eq for $name<T> {}

        impl<T> std::hash::Hash for $name<T> {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.$key().hash(state);
            }
        }

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.$key().fmt(f)
            }
        }
    };
}

plain_handle!(Id, index);
plain_handle!(List, range);

/// Lets ids and lists index the struct that holds their items.
macro_rules! holds {
    ($holder:ty { $($field:ident: $item:ty),* }) => {$(
        impl std::ops::Index<Id<$item>> for $holder {
            type Output = $item;

            fn index(&self, id: Id<$item>) -> &$item {
                &self.$field[id.index()]
            }
        }

        impl std::ops::Index<List<$item>> for $holder {
            type Output = [$item];

            fn index(&self, list: List<$item>) -> &[$item] {
                &self.$field[list.range()]
            }
        }
    )*};
}

pub(super) use holds;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pool {
    /// Every use of a value, those inside constants and metadata included.
    pub operands: Vec<Operand>,
    pub constants: Vec<Constant>,
    pub calls: Vec<Call>,
    pub bundles: Vec<Bundle>,
    pub attributes: Vec<Attribute>,
    pub nodes: Vec<Node>,
    pub fields: Vec<Field>,
    pub attachments: Vec<Attachment>,
    /// Every use of a name that is not a value's, in the order of the text.
    pub mentions: Vec<(Extent, Mention)>,
    pub(crate) problems: Vec<Problem>,
    /// The value of each `uselistorder`, and how many uses it lists.
    pub(crate) use_orders: Vec<(Id<Operand>, u32)>,
    /// The operands that name a global. Linking and navigation go through these after each edit, and are spared a
    /// pass over every operand.
    pub(crate) global_uses: Vec<GlobalUse>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct GlobalUse {
    pub global: Id<super::Global>,
    pub operand: Id<Operand>,
    /// Whether metadata holds the operand, so that compiled code does not depend on it.
    pub is_described: bool,
}

holds!(Pool {
    operands: Operand,
    constants: Constant,
    calls: Call,
    bundles: Bundle,
    attributes: Attribute,
    nodes: Node,
    fields: Field,
    attachments: Attachment
});

impl Index<Option<Id<Operand>>> for Pool {
    type Output = [Operand];

    fn index(&self, id: Option<Id<Operand>>) -> &[Operand] {
        id.map_or(&[], |id| std::slice::from_ref(&self[id]))
    }
}

/// What has been worked out about its holder, and so plays no part in comparing two.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cache<T>(pub T);

impl<T> PartialEq for Cache<T> {
    fn eq(&self, _: &Cache<T>) -> bool {
        true
    }
}

/// Answers that threads share.
pub(crate) type Memo<K, V> = Cache<Arc<RwLock<FxHashMap<K, V>>>>;

impl<K: std::hash::Hash + Eq, V: Clone> Memo<K, V> {
    /// `make` may itself ask for other answers.
    pub fn get_or_make(&self, key: K, make: impl FnOnce() -> V) -> V {
        if let Some(known) = self.0.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return known.clone();
        }
        let made = make();
        self.0.write().unwrap_or_else(PoisonError::into_inner).insert(key, made.clone());
        made
    }
}

/// A name that is not a value's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mention {
    Type(Id<super::TypeDefinition>),
    /// A use of a comdat. Its extent is the word `comdat` where the name is left out.
    Comdat(Id<super::Comdat>),
    Metadata(u32),
    AttributeGroup(u32),
}

/// A diagnostic whose places are extents, so that it can be kept with a body that moves.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Problem {
    pub code: Code,
    pub severity: Severity,
    pub message: String,
    pub at: Extent,
    pub related: Option<(Extent, &'static str)>,
    /// Text to put in place of `at`.
    pub replacement: Option<Box<str>>,
    /// Every function may lack the same name, so the search for a near one waits until all have been read.
    pub missing: Option<Box<Missing>>,
}

/// A name that the top level of the module should have had.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Missing {
    Global(Name),
    Type(Name),
}

impl Problem {
    pub fn error(code: Code, at: Extent, message: impl Into<String>) -> Problem {
        Problem {
            code,
            severity: Severity::Error,
            message: message.into(),
            at,
            related: None,
            replacement: None,
            missing: None,
        }
    }

    pub fn warning(code: Code, at: Extent, message: impl Into<String>) -> Problem {
        Problem { severity: Severity::Warning, ..Problem::error(code, at, message) }
    }

    pub fn see(self, at: Extent, what: &'static str) -> Problem {
        Problem { related: Some((at, what)), ..self }
    }

    /// Suggests the nearest of `known`, if `name` looks like a slip for it.
    pub fn suggest<'a>(self, sigil: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Problem {
        self.with_suggestion(sigil, addend_syntax::nearest_name(name, known))
    }

    pub fn with_suggestion(mut self, sigil: &str, nearest: Option<&str>) -> Problem {
        if let Some(nearest) = nearest {
            let spelled = format!("{sigil}{}", Name::Text(nearest.into()));
            self.message += &format!("; did you mean `{spelled}`?");
            self.replacement = Some(spelled.into());
        }
        self
    }
}
