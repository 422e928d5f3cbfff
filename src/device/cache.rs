//! Compiled kernels on disk, shared by runs and by ranks that run at the same time.
//!
//! An entry is named by a hash of its source and compiler. It holds `MAGIC`, a checksum and the image. One that is
//! damaged, or of another version, is compiled again; so is everything if the folder cannot be used.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_128;

use crate::base::Result;
use crate::sys::files;

/// The format's name and version.
const MAGIC: &[u8] = b"lop2 kernel 1\n";

pub struct DiskCache {
    folder: Option<PathBuf>,
}

impl DiskCache {
    pub fn new(folder: Option<&Path>) -> Self {
        let usable = |folder: &&Path| DirBuilder::new().recursive(true).mode(0o700).create(folder).is_ok();
        Self { folder: folder.filter(usable).map(Path::to_owned) }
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
        let _lock = File::create(&lock_path).inspect(|file| _ = file.lock());
        let image = read(&path).map_or_else(|| compile().inspect(|image| _ = write(folder, &path, image)), Ok);
        _ = fs::remove_file(lock_path);
        image
    }
}

fn read(path: &Path) -> Option<Vec<u8>> {
    // An entry is code that we will run, so it must be the user's own.
    fs::metadata(path).ok().filter(|entry| entry.uid() == files::user_id())?;
    decode(&fs::read(path).ok()?).map(<[u8]>::to_vec)
}

fn decode(entry: &[u8]) -> Option<&[u8]> {
    let (checksum, image) = entry.strip_prefix(MAGIC)?.split_first_chunk()?;
    (u128::from_le_bytes(*checksum) == xxh3_128(image)).then_some(image)
}

fn write(folder: &Path, path: &Path, image: &[u8]) -> std::io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(&[MAGIC, &xxh3_128(image).to_le_bytes(), image].concat())?;
    draft.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn concurrent_users_compile_once_and_damage_is_repaired() {
        let folder = tempfile::tempdir().unwrap();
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
    fn version_1_entries_open() {
        assert_eq!(decode(include_bytes!("../../tests/formats/cache-1.kernel")), Some(&b"image"[..]));
    }

    #[test]
    fn an_unusable_folder_only_costs_time() {
        let cache = DiskCache::new(Some(Path::new("/dev/null/cache")));
        assert_eq!(cache.get_or_compile(1, || Ok(vec![9])).unwrap(), [9]);
    }
}
