//! An open HDF5 file.

use std::ffi::{CString, c_int, c_uint};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;
use std::{fs, io, mem};

use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, fallocate};
use nix::sys::resource::{Resource, getrlimit};

use super::dataset::{Dataset, native_type, space};
use super::library::{DEFAULT, Hdf5, Medium, Object, hid_t, open_through};
use super::values::Kind;
use crate::base::{Error, Result, bail, ensure};
use crate::comm::Comm;
use crate::io::transfer::system_error;
use crate::sys::files::{Overlay, is_same_file};

/// Open MPI 4 copies a file's name, with a suffix, into 256 bytes.
const LONGEST_MPI_PATH: usize = 200;
/// More than HDF5 needs for a file's or a dataset's own records.
const RECORDS: u64 = 16 << 10;

/// What a file is opened for, as HDF5's flags.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Read = 0,
    Write = 1,
}

/// The oldest format of HDF5's that a new file uses, as `H5F_libver_t`. What is added later follows it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Upstream's, which any HDF5 reads.
    Earliest = 0,
    /// That of HDF5 1.8. Its records have checksums, so HDF5 refuses a damaged one instead of following it, and a name
    /// is found or added without reading all the others.
    Checksummed = 1,
}

/// An open file. Its datasets must be dropped before it.
pub struct File<'h> {
    file: Object<'h>,
    /// The properties of its transfers, if those are collective.
    collective: Option<Object<'h>>,
}

impl<'h> File<'h> {
    /// Makes an HDF5 file that holds nothing in an empty `medium`. Here and below, `path` says where links start from.
    pub fn create(hdf5: &'h Hdf5, medium: &Rc<Medium>, path: &Path, format: Format) -> Result<Self> {
        let file = open_through(hdf5, medium, |access| create_with(hdf5, path, format, access))?;
        Ok(Self { file, collective: None })
    }

    pub fn empty_image(hdf5: &'h Hdf5, format: Format) -> Result<Vec<u8>> {
        let medium = Medium::new(Overlay::in_memory().map_err(system_error)?);
        Self::create(hdf5, &medium, Path::new("empty"), format)?.close()?;
        let overlay = medium.overlay.borrow();
        let mut image = vec![0; overlay.size() as usize];
        overlay.read(0, &mut image).map_err(system_error)?;
        Ok(image)
    }

    /// Opens a file for writing, on this rank alone.
    pub fn edit(hdf5: &'h Hdf5, medium: &Rc<Medium>, path: &Path) -> Result<Self> {
        let file = open_through(hdf5, medium, |access| open_with(hdf5, path, Mode::Write, access.id))?;
        Ok(Self { file, collective: None })
    }

    /// Opens a file for reading, on this rank alone.
    pub fn read(hdf5: &'h Hdf5, handle: fs::File, path: &Path) -> Result<Self> {
        let medium = Medium::new(Overlay::keeping(handle).map_err(system_error)?);
        let file = open_through(hdf5, &medium, |access| open_with(hdf5, path, Mode::Read, access.id))?;
        Ok(Self { file, collective: None })
    }

    /// Collective. Opens a file for collective reads; `None` if this HDF5, or MPI with this file, cannot do them.
    pub fn read_together(hdf5: &'h Hdf5, comm: &dyn Comm, path: &Path) -> Option<Self> {
        let on_all_ranks = |holds: bool| comm.sum(usize::from(!holds)) == 0;
        if !on_all_ranks(hdf5.is_parallel() && path.as_os_str().len() <= LONGEST_MPI_PATH) {
            return None;
        }
        let properties = hdf5.collective_properties(comm);
        let all_have_them = on_all_ranks(properties.is_some());
        let [access, transfer] = properties.filter(|_| all_have_them)?;
        let file = open_with(hdf5, path, Mode::Read, access.id).ok();
        if on_all_ranks(file.is_some()) {
            return file.map(|file| Self { file, collective: Some(transfer) });
        }
        // Closing is collective, so it would wait for the ranks that have failed.
        mem::forget(file);
        None
    }

    /// Whether the program's own HDF5 code has a file open for writing.
    pub fn is_written_by_program(hdf5: &Hdf5, path: &Path) -> bool {
        const ALL_FILES: hid_t = 0x1f;
        /// An open dataset, group or attribute keeps its file open, even if the program has closed that.
        const ALL_BUT_TYPES: c_uint = 0x17;
        let api = &hdf5.api;
        // SAFETY: the array has the length that it is passed with.
        let objects = unsafe {
            let mut objects = vec![0; (api.H5Fget_obj_count)(ALL_FILES, ALL_BUT_TYPES).max(0) as usize];
            if !objects.is_empty() {
                (api.H5Fget_obj_ids)(ALL_FILES, ALL_BUT_TYPES, objects.len(), objects.as_mut_ptr());
            }
            objects
        };
        let written_file = |object| {
            let mut intent = 0;
            // SAFETY: HDF5 checks the identifiers, and the intent is valid for writing.
            let file = unsafe {
                let file = hdf5.own((api.H5Iget_file_id)(object)).ok()?;
                hdf5.check((api.H5Fget_intent)(file.id, &mut intent)).ok()?;
                file
            };
            fs::metadata(file.file_name().ok()?).ok().filter(|_| intent & Mode::Write as c_uint != 0)
        };
        let Ok(wanted) = fs::metadata(path) else { return false };
        objects.into_iter().filter_map(written_file).any(|file| is_same_file(&file, &wanted))
    }

    /// Opens a file that the program has open, as HDF5 holds it for the program.
    pub fn share_with_program(hdf5: &'h Hdf5, path: &Path, mode: Mode) -> Result<Self> {
        Ok(Self { file: open_with(hdf5, path, mode, DEFAULT)?, collective: None })
    }

    pub fn object(&self) -> &Object<'h> {
        &self.file
    }

    /// The dataset at a path within the file, if anything is there.
    pub fn dataset(&self, name: &str) -> Result<Option<Dataset<'_>>> {
        let Object { hdf5, id } = self.file;
        ensure!(!name.is_empty(), "the dataset's name is empty");
        // HDF5 takes a missing group for an error, so each is asked for in turn.
        let groups = name.match_indices('/').map(|(end, _)| &name[..end]);
        for link in groups.filter(|group| !matches!(group.rsplit('/').next(), Some("" | "."))).chain([name]) {
            // SAFETY: the name is a string.
            if hdf5.check(unsafe { (hdf5.api.H5Lexists)(id, c_string(link)?.as_ptr(), DEFAULT) })? == 0 {
                return Ok(None);
            }
        }
        // SAFETY: the name is a string.
        let dataset = hdf5.own(unsafe { (hdf5.api.H5Dopen2)(id, c_string(name)?.as_ptr(), DEFAULT) })?;
        Ok(Some(Dataset::new(dataset, self.collective.as_ref())))
    }

    /// The dataset at a path, which the root has seen there.
    pub fn known_dataset(&self, name: &str) -> Result<Dataset<'_>> {
        self.dataset(name)?.ok_or_else(|| Error::new("the file has changed, or is not the same on all ranks"))
    }

    /// Adds a dataset, with the groups on its path, and allocates its space, so that writing rows changes no record.
    pub fn add_dataset(&self, name: &str, kind: Kind, shape: &[u64]) -> Result<Dataset<'_>> {
        const ALLOCATE_EARLY: c_int = 1;
        const FILL_NEVER: c_int = 1;
        let hdf5 = self.file.hdf5;
        let storage = hdf5.properties(hdf5.ids.H5P_CLS_DATASET_CREATE_ID_g)?;
        // SAFETY: HDF5 checks the identifier.
        unsafe {
            hdf5.check((hdf5.api.H5Pset_alloc_time)(storage.id, ALLOCATE_EARLY))?;
            hdf5.check((hdf5.api.H5Pset_fill_time)(storage.id, FILL_NEVER))?;
        }
        self.add_stored_as(name, kind, shape, &storage)
    }

    /// Adds a table whose chunks, of the shape `chunk`, are compressed with zlib.
    pub fn add_compressed(&self, name: &str, kind: Kind, shape: [u64; 2], chunk: [u64; 2]) -> Result<Dataset<'_>> {
        let hdf5 = self.file.hdf5;
        let storage = hdf5.properties(hdf5.ids.H5P_CLS_DATASET_CREATE_ID_g)?;
        // SAFETY: the array has an entry for each axis, and HDF5 checks the identifier.
        unsafe {
            hdf5.check((hdf5.api.H5Pset_chunk)(storage.id, 2, chunk.as_ptr()))?;
            hdf5.check((hdf5.api.H5Pset_deflate)(storage.id, 1))?;
        }
        self.add_stored_as(name, kind, &shape, &storage)
    }

    fn add_stored_as(&self, name: &str, kind: Kind, shape: &[u64], storage: &Object<'_>) -> Result<Dataset<'_>> {
        let Object { hdf5, id } = self.file;
        let api = &hdf5.api;
        let name = c_string(name)?;
        let values = native_type(hdf5, kind)?;
        let space = space(hdf5, shape)?;
        let link = hdf5.properties(hdf5.ids.H5P_CLS_LINK_CREATE_ID_g)?;
        // SAFETY: the name is a string, and HDF5 checks the identifiers.
        let dataset = unsafe {
            hdf5.check((api.H5Pset_create_intermediate_group)(link.id, 1))?;
            hdf5.own((api.H5Dcreate2)(id, name.as_ptr(), values.id, space.id, link.id, storage.id, DEFAULT))?
        };
        Ok(Dataset::new(dataset, None))
    }

    /// Closes a file that has been written, which is when HDF5 does the last of that.
    pub fn close(self) -> Result<()> {
        let Object { hdf5, id } = self.file;
        // Closing does not flush a file that the program has open too.
        let flushed = self.file.flush();
        mem::forget(self.file);
        // SAFETY: the identifier is ours, and is not used again.
        flushed.and(hdf5.check_close(unsafe { (hdf5.api.H5Fclose)(id) }))
    }
}

/// Makes sure that a file can grow from `len` by a dataset of `bytes`, so that a full disk shows before any work is done.
pub fn reserve(file: &fs::File, len: u64, bytes: u64) -> Result<()> {
    let wanted = bytes.saturating_add(RECORDS);
    let allowed = getrlimit(Resource::RLIMIT_FSIZE).map_or(u64::MAX, |(soft, _)| soft);
    ensure!(len.saturating_add(wanted) <= allowed, "the file would pass the {allowed} bytes that `ulimit -f` allows");
    // Some file systems cannot reserve at all, which is no reason to stop.
    if let Err(error @ (Errno::ENOSPC | Errno::EDQUOT | Errno::EFBIG)) =
        fallocate(file, FallocateFlags::FALLOC_FL_KEEP_SIZE, len as i64, wanted as i64)
    {
        // This gives back the part that was reserved.
        _ = file.metadata().and_then(|found| file.set_len(found.len()));
        bail!("there is no space for {wanted} more bytes: {}", io::Error::from(error));
    }
    Ok(())
}

fn create_with<'h>(hdf5: &'h Hdf5, path: &Path, format: Format, access: &Object<'_>) -> Result<Object<'h>> {
    const TRUNCATE: c_uint = 2;
    let name = c_string(path.as_os_str().as_bytes())?;
    // SAFETY: the name is a string, and HDF5 checks the identifier.
    unsafe {
        hdf5.check((hdf5.api.H5Pset_libver_bounds)(access.id, format as c_int, Format::Checksummed as c_int))?;
        hdf5.own((hdf5.api.H5Fcreate)(name.as_ptr(), TRUNCATE, DEFAULT, access.id))
    }
}

fn open_with<'h>(hdf5: &'h Hdf5, path: &Path, mode: Mode, access: hid_t) -> Result<Object<'h>> {
    let name = c_string(path.as_os_str().as_bytes())?;
    // SAFETY: the name is a string, and HDF5 checks the identifier.
    let file = hdf5.own(unsafe { (hdf5.api.H5Fopen)(name.as_ptr(), mode as c_uint, access) });
    file.map_err(|error| error.within("cannot open the file"))
}

pub fn c_string(text: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(text).map_err(|_| Error::new("the name has a NUL in it"))
}
