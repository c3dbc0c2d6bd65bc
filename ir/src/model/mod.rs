//! A module as typed values.
//!
//! The text of a module is its [`TopLevel`] with a [`Body`] cut into it for each `define`. A body refers to
//! the top level by index and never the other way, and each of them keeps its parts in its own [`Pool`].
//! Bodies can therefore be read in parallel, and an edit inside one replaces that one alone.

/// Declares an enum of keywords. A keyword's doc comment is what an editor shows for it.
macro_rules! keywords {
    ($(#[$outer:meta])* $name:ident { $($(#[doc = $summary:literal])* $variant:ident = $text:literal,)* }) => {
        $(#[$outer])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name {
            $($(#[doc = $summary])* $variant,)*
        }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $($name::$variant => $text,)*
                }
            }

            pub fn summary(self) -> &'static str {
                match self {
                    $($name::$variant => concat!($($summary),*).trim_start(),)*
                }
            }

            #[allow(non_upper_case_globals)]
            pub fn parse(word: &[u8]) -> Option<$name> {
                $(const $variant: &[u8] = $text.as_bytes();)*
                #[allow(bindings_with_variant_name)]
                match word {
                    $($variant => Some($name::$variant),)*
                    _ => None,
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }
    };
}

mod alias;
mod attribute;
mod body;
mod float;
mod fold;
mod global;
mod instruction;
mod metadata;
mod module;
mod name;
mod opcode;
mod pool;
mod types;
mod value;

pub(crate) use alias::AliasEnd;
pub use attribute::*;
pub use body::*;
pub use float::*;
pub use fold::*;
pub use global::*;
pub use instruction::*;
pub use metadata::*;
pub use module::*;
pub use name::*;
pub use opcode::*;
pub use pool::*;
pub use types::*;
pub use value::*;
