//! Compiled kernels on disk, shared by runs and by ranks that run at the same time.
//!
//! An entry is named by a hash of its source and compiler. It holds `MAGIC`, a checksum and the image. One that is
//! damaged, or of another version, is compiled again; so is everything if the folder cannot be used.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use xxhash_rust::xxh3::xxh3_128;

use crate::base::Result;
use crate::sys::console;
use crate::sys::files::{self, NewFile};

/// The format's name and version.
const MAGIC: &[u8] = b"lop2 kernel 1\n";

pub struct DiskCache {
    folder: Option<PathBuf>,
    /// Whether the user has been told that entries cannot be written.
    has_warned: AtomicBool,
}

impl DiskCache {
    pub fn new(folder: Option<&Path>) -> Self {
        Self { folder: folder.and_then(private_folder), has_warned: AtomicBool::new(false) }
    }

    /// The entry for `key`, from the disk or else from `compile`. Of processes that ask at once, one compiles.
    pub fn get_or_compile(&self, key: u128, compile: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        let Some(folder) = &self.folder else { return compile() };
        let path = folder.join(format!("{key:032x}.kernel"));
        if let Some(image) = read(&path) {
            return Ok(image);
        }
        // The lock only saves work, so a file system without locks does no harm.
        let lock_path = path.with_extension("lock");
        let lock = File::options().append(true).create(true).mode(0o600).open(&lock_path);
        let _lock = lock.inspect(|file| _ = file.lock());
        let image = read(&path).map_or_else(|| compile().inspect(|image| self.keep(&path, image)), Ok);
        _ = fs::remove_file(lock_path);
        image
    }

    /// A failure loses nothing that the next run cannot make again, so it does not stop this one.
    fn keep(&self, path: &Path, image: &[u8]) {
        let Err(error) = write(path, image) else { return };
        if !self.has_warned.swap(true, Ordering::Relaxed) {
            console::notice(format_args!("{}; the next run will compile again", files::cannot_write(path, &error)));
        }
    }
}

/// An entry is code that we will run, so nobody else may be able to change it.
fn is_ours_alone(file: &Metadata) -> bool {
    file.uid() == files::user_id() && file.mode() & 0o022 == 0
}

/// The folder, or if others can write to that, one of the user's own inside it.
fn private_folder(folder: &Path) -> Option<PathBuf> {
    let make = |folder: &Path| DirBuilder::new().recursive(true).mode(0o700).create(folder).ok();
    make(folder)?;
    if is_ours_alone(&folder.metadata().ok()?) {
        return Some(folder.to_owned());
    }
    let own = folder.join(format!("lop2-{}", files::user_id()));
    make(&own)?;
    own.symlink_metadata().is_ok_and(|found| found.is_dir() && is_ours_alone(&found)).then_some(own)
}

fn read(path: &Path) -> Option<Vec<u8>> {
    let mut file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok()?;
    file.metadata().ok().filter(|found| found.is_file() && is_ours_alone(found))?;
    let mut entry = Vec::new();
    file.read_to_end(&mut entry).ok()?;
    decode(&entry).map(<[u8]>::to_vec)
}

fn decode(entry: &[u8]) -> Option<&[u8]> {
    let (checksum, image) = entry.strip_prefix(MAGIC)?.split_first_chunk()?;
    (u128::from_le_bytes(*checksum) == xxh3_128(image)).then_some(image)
}

fn write(path: &Path, image: &[u8]) -> io::Result<()> {
    let mut file = NewFile::create_private(path)?;
    file.write_all(&[MAGIC, &xxh3_128(image).to_le_bytes(), image].concat())?;
    file.finish()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::sync::atomic::AtomicUsize;

    use super::*;

    fn folder_with_mode(mode: u32) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(mode)).unwrap();
        folder
    }

    #[test]
    fn concurrent_users_compile_once_and_damage_is_repaired() {
        let folder = folder_with_mode(0o755);
        let compilations = AtomicUsize::new(0);
        let get = || {
            let image = DiskCache::new(Some(folder.path())).get_or_compile(7, || {
                compilations.fetch_add(1, Ordering::SeqCst);
                std::thread::sleep(std::time::Duration::from_millis(30));
                Ok(b"image".to_vec())
            });
            assert_eq!(image.unwrap(), b"image");
        };
        std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(get)));
        assert_eq!(compilations.load(Ordering::SeqCst), 1);

        let entry = folder.path().join(format!("{:032x}.kernel", 7));
        let whole = fs::read(&entry).unwrap();
        fs::write(&entry, &whole[..whole.len() - 1]).unwrap();
        get();
        assert_eq!((compilations.load(Ordering::SeqCst), fs::read(&entry).unwrap()), (2, whole));
    }

    #[test]
    fn what_others_could_have_changed_is_not_used() {
        let shared = folder_with_mode(0o777);
        let get = |image: u8| DiskCache::new(Some(shared.path())).get_or_compile(7, || Ok(vec![image])).unwrap();
        let name = format!("{:032x}.kernel", 7);
        write(&shared.path().join(&name), &[0]).unwrap();
        assert_eq!([get(1), get(2)], [[1], [1]]);

        let own = shared.path().join(format!("lop2-{}", files::user_id()));
        let entry = own.join(name);
        assert_eq!([&own, &entry].map(|path| path.metadata().unwrap().mode() & 0o777), [0o700, 0o600]);
        fs::set_permissions(&entry, fs::Permissions::from_mode(0o666)).unwrap();
        assert_eq!([get(3), get(4)], [[3], [3]]);
    }

    #[test]
    fn version_1_entries_open() {
        assert_eq!(decode(include_bytes!("../../tests/formats/cache-1.kernel")), Some(&b"image"[..]));
    }

    #[test]
    fn an_unusable_folder_only_costs_time() {
        let cache = DiskCache::new(Some(Path::new("/dev/null/cache")));
        assert_eq!(cache.get_or_compile(1, || Ok(vec![9])).unwrap(), [9]);
    }
}
