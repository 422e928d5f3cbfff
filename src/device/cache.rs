//! Compiled kernels on disk, shared by runs and by ranks that run at the same time.
//!
//! An entry is named by a hash of its source and compiler. It holds `MAGIC`, a checksum and the image. One that is
//! damaged, or of another version, is compiled again; so is everything if the folder cannot be used. Entries appear and
//! vanish whole, so any process may remove any of them at any time.

use std::fs::{self, DirBuilder, File, Metadata, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use xxhash_rust::xxh3::xxh3_128;

use crate::base::{Options, Result};
use crate::sys::console;
use crate::sys::files::{self, NewFile};

/// The format's name and version.
const MAGIC: &[u8] = b"lop2 kernel 1\n";
/// How long another process's compilation is waited for. That process may have been suspended.
const PATIENCE: Duration = Duration::from_secs(60);
/// An entry's time of modification is that of its last use, to within this: many ranks read each entry at once.
const USE_RESOLUTION: Duration = Duration::from_secs(3600);
/// A lock file of this age has been left by a process that was killed.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);
/// A file takes whole blocks.
const BLOCK_BYTES: usize = 4096;

/// Where compiled kernels are kept, and how much of them.
#[derive(Clone, Debug)]
pub struct CacheSettings {
    /// `None` keeps none.
    pub folder: Option<PathBuf>,
    /// The most that all entries may take.
    pub bytes: usize,
}

impl CacheSettings {
    /// The user's.
    pub fn of(options: &Options) -> Self {
        Self { folder: options.cache_dir.clone(), bytes: options.cache_bytes }
    }
}

pub struct DiskCache {
    folder: Option<PathBuf>,
    most_bytes: usize,
    /// What this process may still write before it looks at the whole folder again.
    allowance: AtomicUsize,
    /// Whether the user has been told that entries cannot be written.
    has_warned: AtomicBool,
}

impl DiskCache {
    pub fn new(settings: &CacheSettings) -> Self {
        Self {
            folder: settings.folder.as_deref().and_then(private_folder),
            most_bytes: settings.bytes,
            allowance: AtomicUsize::new(0),
            has_warned: AtomicBool::new(false),
        }
    }

    pub fn has(&self, key: u128) -> bool {
        self.folder.as_deref().is_some_and(|folder| entry(folder, key).exists())
    }

    /// The entry for `key`, from the disk or else from `compile`. Of processes that ask at once, one compiles.
    pub fn get_or_compile(&self, key: u128, compile: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        let Some(folder) = &self.folder else { return compile() };
        let path = entry(folder, key);
        if let Some(image) = read(&path) {
            return Ok(image);
        }
        let _lock = Lock::wait_for(path.with_extension("lock"));
        if let Some(image) = read(&path) {
            return Ok(image);
        }
        let image = compile()?;
        match write(&path, &image) {
            Ok(bytes) => self.count(folder, bytes),
            // The next run can make it again, so this one goes on.
            Err(error) if !self.has_warned.swap(true, Relaxed) => {
                console::notice(format_args!("{}; the next run will compile again", files::cannot_write(&path, &error)))
            }
            Err(_) => {}
        }
        Ok(image)
    }

    /// Notes a new entry. Listing a folder is slow on a cluster, so each trim leaves space for many more.
    fn count(&self, folder: &Path, bytes: usize) {
        let spend = |allowance: usize| allowance.checked_sub(bytes.next_multiple_of(BLOCK_BYTES));
        if self.allowance.fetch_update(Relaxed, Relaxed, spend).is_err() {
            trim(folder, self.most_bytes - self.most_bytes / 8);
            self.allowance.store(self.most_bytes / 64, Relaxed);
        }
    }
}

fn entry(folder: &Path, key: u128) -> PathBuf {
    folder.join(format!("{key:032x}.kernel"))
}

/// Removes the entries that were used longest ago, until the rest fit in `capacity`. Other files are left alone.
fn trim(folder: &Path, mut capacity: usize) {
    let mut entries = Vec::new();
    for item in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = item.file_name();
        let Some((key, kind)) = name.to_str().and_then(|name| name.split_once('.')) else { continue };
        if key.len() != 32 || u128::from_str_radix(key, 16).is_err() {
            continue;
        }
        match (kind, item.metadata()) {
            ("kernel", Ok(file)) => entries.push((file.modified().ok(), file.len() as usize, item.path())),
            ("lock", Ok(file)) if is_older(&file, ABANDONED) => _ = fs::remove_file(item.path()),
            _ => {}
        }
    }
    entries.sort_unstable();
    for (_, bytes, path) in entries.into_iter().rev() {
        let left = capacity.checked_sub(bytes.next_multiple_of(BLOCK_BYTES));
        if left.is_none() {
            _ = fs::remove_file(path);
        }
        capacity = left.unwrap_or(0);
    }
}

fn is_older(file: &Metadata, age: Duration) -> bool {
    file.modified().is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age))
}

/// The lock for compiling one entry. It only saves work, so a process that cannot have it goes on without.
struct Lock {
    path: PathBuf,
    file: File,
}

impl Lock {
    fn wait_for(path: PathBuf) -> Option<Self> {
        let file = File::options().append(true).create(true).mode(0o600).open(&path).ok()?;
        let started = Instant::now();
        while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && started.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(10));
        }
        Some(Self { path, file })
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
        // Closing would not do, if a process that was forked meanwhile has the file open too.
        _ = self.file.unlock();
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
    let found = file.metadata().ok().filter(|found| found.is_file() && is_ours_alone(found))?;
    if is_older(&found, USE_RESOLUTION) {
        _ = file.set_modified(SystemTime::now());
    }
    let mut entry = Vec::new();
    file.read_to_end(&mut entry).ok()?;
    decode(&entry).map(<[u8]>::to_vec)
}

fn decode(entry: &[u8]) -> Option<&[u8]> {
    let (checksum, image) = entry.strip_prefix(MAGIC)?.split_first_chunk()?;
    (u128::from_le_bytes(*checksum) == xxh3_128(image)).then_some(image)
}

/// Returns the entry's size.
fn write(path: &Path, image: &[u8]) -> io::Result<usize> {
    let entry = [MAGIC, &xxh3_128(image).to_le_bytes(), image].concat();
    let mut file = NewFile::create_private(path)?;
    file.write_all(&entry)?;
    file.finish().map(|()| entry.len())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::sync::atomic::Ordering;

    use super::*;

    const ENTRIES: usize = 16;

    fn cache_in(folder: &Path) -> DiskCache {
        DiskCache::new(&CacheSettings { folder: Some(folder.to_owned()), bytes: ENTRIES * BLOCK_BYTES })
    }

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
            let image = cache_in(folder.path()).get_or_compile(7, || {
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
        let get = |image: u8| cache_in(shared.path()).get_or_compile(7, || Ok(vec![image])).unwrap();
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
    fn the_entries_that_were_used_longest_ago_go() {
        let folder = folder_with_mode(0o700);
        let cache = cache_in(folder.path());
        let file = |key: u128, kind: &str| folder.path().join(format!("{key:032x}.{kind}"));
        let age = |path: &Path, days: u32| {
            let file = File::options().append(true).create(true).open(path).unwrap();
            file.set_modified(SystemTime::now() - days * ABANDONED).unwrap();
        };
        let bystanders = [folder.path().join("mine.kernel"), file(1, "txt")];
        for path in bystanders.iter().chain([&file(99, "lock")]) {
            age(path, 200);
        }
        for key in 0..40 {
            cache.get_or_compile(key, || Ok(vec![1])).unwrap();
            age(&file(key, "kernel"), 100 - key as u32);
            assert_eq!(cache.get_or_compile(0, || Ok(vec![2])).unwrap(), [1], "an entry in use stays");
        }
        let kept: Vec<u128> = (0..40).filter(|&key| file(key, "kernel").exists()).collect();
        assert_eq!(kept, [0].into_iter().chain(27..40).collect::<Vec<_>>());
        assert!(bystanders.iter().all(|path| path.exists()) && !file(99, "lock").exists());
    }

    #[test]
    fn users_that_remove_each_others_entries_get_whole_images() {
        let folder = folder_with_mode(0o700);
        let user = |stride: u128| {
            let cache = cache_in(folder.path());
            for key in (0..60).map(|step| step * stride % 41) {
                let image = vec![key as u8; 1000];
                assert_eq!(cache.get_or_compile(key, || Ok(image.clone())).unwrap(), image);
            }
        };
        std::thread::scope(|scope| (1..5).for_each(|stride| _ = scope.spawn(move || user(stride))));
        assert!(fs::read_dir(folder.path()).unwrap().count() <= ENTRIES);
    }

    #[test]
    fn version_1_entries_open() {
        assert_eq!(decode(include_bytes!("../../tests/formats/cache-1.kernel")), Some(&b"image"[..]));
    }

    #[test]
    fn an_unusable_folder_only_costs_time() {
        let cache = cache_in(Path::new("/dev/null/cache"));
        assert_eq!(cache.get_or_compile(1, || Ok(vec![9])).unwrap(), [9]);
    }
}
