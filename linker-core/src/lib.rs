//! The link graph, the linker and the binary formats of addend.
#![allow(dead_code)]

mod formats;
pub mod graph;
pub mod image;
mod input;
pub mod inspect;
mod name;
pub mod offload;

pub use formats::coff::relocation_type as coff_relocation_type;
pub use formats::{ReadError, WriteError, write_object};
pub use image::Image;
pub use input::Input;
