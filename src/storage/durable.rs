//! Files and folders that come through a full disk or a power cut whole.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Makes the names in a folder durable.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(if folder.as_os_str().is_empty() { Path::new(".") } else { folder })?.sync_all()
}

/// Makes a folder, and those that it is in, durably.
pub fn create_folder(folder: &Path) -> io::Result<()> {
    let missing = folder.ancestors().take_while(|it| !it.as_os_str().is_empty() && !it.is_dir());
    let missing = missing.count();
    fs::create_dir_all(folder)?;
    folder.ancestors().skip(1).take(missing).try_for_each(|parent| match sync_folder(parent) {
        // One may be allowed to write in a folder, and not to read it.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        synced => synced,
    })
}

/// As `fs::write`, but after a failure the file is as it was.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    write_with(path, |mut file| Ok(file.write_all(content.as_ref())?))
}

/// Has `fill` write a file, which takes the place of any old one only when it is whole.
pub fn write_with(path: &Path, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    replace(path, fill).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    let old = fs::metadata(path).ok();
    // A device, a pipe or an inherited descriptor cannot be replaced. Nor must a link be whose
    // target is yet to be made.
    let is_descriptor =
        ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|it| path.starts_with(it));
    if is_descriptor || old.as_ref().map_or(path.is_symlink(), |old| !old.is_file()) {
        return fill(&File::create(path)?);
    }
    let target = if old.is_some() {
        // A rename would pay no heed to a file's being read-only.
        File::options().write(true).open(path)?;
        fs::canonicalize(path)?
    } else {
        std::path::absolute(path)?
    };
    let folder = target.parent().context("it is a folder")?;
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    let mode = Permissions::from_mode(0o666);
    let new = match tempfile::Builder::new().permissions(mode).tempfile_in(folder) {
        // The file may be open to writing although its folder is not.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            return fill(&File::create(path)?);
        }
        // The error would name the temporary file.
        new => new.map_err(|error| io::Error::from(error.kind()))?,
    };
    if let Some(old) = old {
        // Only root may give a file away.
        _ = std::os::unix::fs::fchown(new.as_file(), Some(old.uid()), Some(old.gid()));
        new.as_file().set_permissions(old.permissions())?;
    }
    fill(new.as_file())?;
    new.as_file().sync_all()?;
    match new.persist(&target) {
        // A file that is mounted into a container keeps its place.
        Err(failed) if failed.error.kind() == ErrorKind::ResourceBusy => {
            fs::copy(failed.file.path(), &target)?;
        }
        persisted => _ = persisted.map_err(|failed| failed.error)?,
    }
    Ok(())
}
