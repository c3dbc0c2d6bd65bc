//! The link graph, the linker and the binary formats of addend.
//!
//! [`link`] takes [`Input`]s, which are prepared once, and gives a [`Linked`]: diagnostics and addresses at
//! once, and an [`Image`] or a file on request.

pub mod codes;
pub mod command;
mod formats;
pub mod graph;
pub mod image;
mod input;
pub mod inspect;
mod link;
mod linked;
mod name;
pub mod offload;
pub mod options;
mod output;
pub mod script;
mod wording;

pub use formats::coff::relocation_type as coff_relocation_type;
pub use formats::described::{load_executable, write_executable};
pub use formats::{ReadError, WriteError, write_object};
pub use image::Image;
pub use input::Input;
pub use link::reference::{Reference, Route};
pub use linked::{Linked, LinkedBlock, LinkedSection, ObjectId, RegionUse, Resolved, link, warm_up};
pub use options::{LinkOptions, OutputKind};
pub use output::{OutputError, OutputFormat};
pub use wording::display_name;
use wording::{byte_count, suggest};
