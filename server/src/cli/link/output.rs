//! Writes the linker's files and reports.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use addend_linker_core::Linked;

pub fn write_file(path: &Path, bytes: &[u8], executable: bool) -> io::Result<()> {
    replace_file(path, executable, |mut file| file.write_all(bytes))
}

/// Makes a new file beside the old, so that nobody sees half of it and a program that is running is left alone.
pub fn replace_file(
    path: &Path,
    executable: bool,
    write: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<()> {
    // Renaming would replace a device such as /dev/null, or a link to an open file such as /dev/stdout.
    let names_open_file = path.is_symlink() && (path.starts_with("/dev") || path.starts_with("/proc"));
    if names_open_file || path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return write(&File::create(path)?);
    }
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(if executable { 0o777 } else { 0o666 }));
    #[cfg(not(unix))]
    let _ = executable;
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let file = builder.tempfile_in(folder).map_err(|error| io::Error::from(error.kind()))?;
    write(file.as_file())?;
    // Renaming over a file makes ext4 start writing to the disk at once. What stops this stops the renaming too.
    let _ = std::fs::remove_file(path);
    file.persist(path).map(drop).map_err(|error| error.error)
}

/// A rule for `make`, and an empty one for each input so that its removal is no error.
pub fn dependencies(output: &Path, inputs: &[PathBuf]) -> String {
    let escape =
        |path: &Path| path.to_string_lossy().replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$");
    let (needed, rules): (String, String) = inputs
        .iter()
        .map(|path| escape(path))
        .map(|path| (format!(" \\\n  {path}"), format!("\n{path}:\n")))
        .unzip();
    format!("{}:{needed}\n{rules}", escape(output))
}

/// In GNU ld's layout, which build tools read.
pub fn memory_use(linked: &Linked) -> String {
    let size = |bytes: u64| {
        let (shift, unit) = [(30, "GB"), (20, "MB"), (10, "KB")]
            .into_iter()
            .find(|(shift, _)| bytes.trailing_zeros() >= *shift)
            .unwrap_or((0, " B"));
        format!("{:>10} {unit}", bytes >> shift)
    };
    let rows = linked.regions().into_iter().map(|region| {
        let share = 100.0 * region.used as f64 / region.length.max(1) as f64;
        format!("{:>16}: {}{}    {share:6.2}%\n", region.name, size(region.used), size(region.length))
    });
    ["Memory region         Used Size  Region Size  %age Used\n".to_owned()].into_iter().chain(rows).collect()
}
