//! Finds the containers in a file. The host's processor does not matter here, and is often not ours.

use addend_syntax::SourceFile;
use bytes::Bytes;
use object::{Object, ObjectSection};

use super::{Container, MAGIC, SECTION, read};
use crate::formats::{ReadError, archive};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// The archive's member that holds it.
    pub member: Option<String>,
    pub container: Container,
}

/// The containers in a bare file, an ELF, COFF or PE file, or an archive of those.
pub fn find(file: &SourceFile) -> Result<Vec<Found>, ReadError> {
    let mut found = Vec::new();
    if !archive::is_archive(&file.text) {
        let unknown =
            || ReadError("it is not an offload container, an object, a program or an archive".into());
        let containers = containers(&file.text)?.ok_or_else(unknown)?;
        found.extend(containers.into_iter().map(|container| Found { member: None, container }));
        return Ok(found);
    }
    for (name, data) in archive::contents(file.id, &file.text)? {
        let containers = containers(&data).map_err(|error| archive::member_error(&name, error))?;
        let member = || Some(name.clone());
        found.extend(containers.into_iter().flatten().map(|container| Found { member: member(), container }));
    }
    Ok(found)
}

/// `None` for a kind of file that holds no containers.
fn containers(data: &Bytes) -> Result<Option<Vec<Container>>, ReadError> {
    let read = |data| read(&data).map_err(|error| ReadError(error.to_string()));
    if data.starts_with(&MAGIC) {
        return read(data.clone()).map(Some);
    }
    if matches!(object::FileKind::parse(&data[..]), Err(_) | Ok(object::FileKind::CoffImport)) {
        return Ok(None);
    }
    let mut containers = Vec::new();
    for section in object::File::parse(&data[..])?.sections().filter(|section| section.name() == Ok(SECTION))
    {
        containers.extend(read(data.slice_ref(section.data()?))?);
    }
    Ok(Some(containers))
}
