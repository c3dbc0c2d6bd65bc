//! Reads `ar` archives, thin ones too. A member is parsed when a link first needs it, and then kept.

use std::fmt;
use std::sync::{Arc, OnceLock};

use addend_isa::Custom;
use addend_syntax::{Disk, FileId, Files, SourceFile};
use bytes::Bytes;
use object::read::archive::{ArchiveFile, ArchiveMember, ArchiveOffset};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::ReadError;
use crate::input::{Unit, read_unit};
use crate::name::Name;

const THIN: &[u8] = b"!<thin>\n";
const MAGICS: [&[u8]; 2] = [b"!<arch>\n", THIN];

pub struct Archive {
    pub file: FileId,
    data: Bytes,
    custom: Option<Custom>,
    members: Vec<Member>,
    /// Each name that a member defines, in the members' order.
    pub(crate) index: Vec<(Name, u32)>,
}

struct Member {
    /// Where its header starts.
    offset: u64,
    unit: OnceLock<Result<Arc<Unit>, ReadError>>,
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Archive({:?})", self.file)
    }
}

impl Archive {
    pub(crate) fn read(file: FileId, data: Bytes, custom: Option<Custom>) -> Result<Archive, ReadError> {
        let parsed = ArchiveFile::parse(&data[..])?;
        let Some(symbols) = parsed.symbols()? else { return Archive::read_without_index(file, data, custom) };
        let (mut members, mut names, mut owners) = (Vec::new(), Vec::new(), Vec::new());
        let mut by_offset = FxHashMap::default();
        for symbol in symbols {
            let symbol = symbol?;
            let offset = symbol.offset().0;
            if offset >= data.len() as u64 {
                return Err(ReadError::corrupt("its index names a member past its end"));
            }
            let is_same = members.last().is_some_and(|last: &Member| last.offset == offset);
            owners.push(if is_same {
                members.len() as u32 - 1
            } else {
                *by_offset.entry(offset).or_insert_with(|| {
                    members.push(Member { offset, unit: OnceLock::new() });
                    members.len() as u32 - 1
                })
            });
            names.push(symbol.name());
        }
        let index = Name::all(names.into_iter().map(Some)).into_iter().zip(owners).collect();
        Ok(Archive { file, data, custom, members, index })
    }

    fn read_without_index(file: FileId, data: Bytes, custom: Option<Custom>) -> Result<Archive, ReadError> {
        let mut archive = Archive { file, data, custom, members: Vec::new(), index: Vec::new() };
        for unit in archive.all_members()? {
            archive.index.extend(unit.defined_names().map(|name| (name, archive.members.len() as u32)));
            archive.members.push(Member { offset: 0, unit: OnceLock::from(Ok(unit)) });
        }
        Ok(archive)
    }

    pub(crate) fn member_count(&self) -> usize {
        self.members.len()
    }

    /// The names that the members define.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.index.iter().map(|(name, _)| name.as_str())
    }

    /// Its file, unless no member can have `text` in it.
    pub(crate) fn mentioning(&self, text: &str) -> Option<SourceFile> {
        let may_have =
            self.data.starts_with(THIN) || memchr::memmem::find(&self.data, text.as_bytes()).is_some();
        may_have.then(|| SourceFile { id: self.file, text: self.data.clone() })
    }

    pub(crate) fn has_read(&self, index: u32) -> bool {
        self.members[index as usize].unit.get().is_some()
    }

    pub(crate) fn member(&self, index: u32) -> Result<&Arc<Unit>, &ReadError> {
        let member = &self.members[index as usize];
        let read =
            || self.read_member(&ArchiveFile::parse(&self.data[..])?.member(ArchiveOffset(member.offset))?);
        member.unit.get_or_init(read).as_ref()
    }

    /// Every member, whether or not it defines a name.
    pub(crate) fn all_members(&self) -> Result<Vec<Arc<Unit>>, ReadError> {
        let members: Vec<_> = ArchiveFile::parse(&self.data[..])?.members().collect::<Result<_, _>>()?;
        members.par_iter().map(|member| self.read_member(member)).collect::<Vec<_>>().into_iter().collect()
    }

    fn read_member(&self, member: &ArchiveMember<'_>) -> Result<Arc<Unit>, ReadError> {
        let (name, data) = member_contents(self.file, &self.data, member)?;
        let unit =
            read_unit(format!("{}({name})", self.file.path().display()), self.file, &data, self.custom);
        unit.map(Arc::new).map_err(|error| member_error(&name, error))
    }
}

pub(crate) fn is_archive(data: &[u8]) -> bool {
    MAGICS.iter().any(|magic| data.starts_with(magic))
}

/// The name and the bytes of every member.
pub(crate) fn contents(file: FileId, data: &Bytes) -> Result<Vec<(String, Bytes)>, ReadError> {
    ArchiveFile::parse(&data[..])?.members().map(|member| member_contents(file, data, &member?)).collect()
}

fn member_contents(
    file: FileId,
    data: &Bytes,
    member: &ArchiveMember<'_>,
) -> Result<(String, Bytes), ReadError> {
    let name = String::from_utf8_lossy(member.name()).into_owned();
    let contents = if member.is_thin() {
        let outside = Disk.read(&file.path().with_file_name("").join(&name));
        outside.map(|file| file.text).map_err(|error| member_error(&name, error))?
    } else {
        data.slice_ref(member.data(&data[..]).map_err(|error| member_error(&name, ReadError::from(error)))?)
    };
    Ok((name, contents))
}

pub(crate) fn member_error(name: &str, error: impl fmt::Display) -> ReadError {
    ReadError(format!("its member `{name}` cannot be read: {error}"))
}
