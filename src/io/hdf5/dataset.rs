//! An open dataset, seen as a table.

use std::ffi::{CStr, c_int, c_uint, c_void};
use std::ops::Range;
use std::ptr::{null, null_mut};

use serde::{Deserialize, Serialize};

use super::elsewhere;
use super::library::{DEFAULT, Hdf5, Object, hid_t};
use super::values::Kind;
use crate::base::{Result, bail, ensure};
use crate::mesh::layout;

/// `H5S_MAX_RANK`.
const MOST_AXES: usize = 32;
/// `H5T_OPAQUE`.
const OPAQUE: c_int = 5;
/// How many times their stored size compressed values may be. Deflate reaches about a thousand.
const MOST_COMPRESSION: u64 = 4096;
/// Values that were never written take no space. A mesh's file may imply this many times its size in them.
const MOST_UNWRITTEN: u64 = 64;
/// Any file may imply as much as one of this size.
const SMALL_FILE: u64 = 1 << 18;
/// What files that we cannot find may hold: as much as any file.
const UNKNOWN: u64 = i64::MAX as u64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    /// The length of each axis, of which a scalar has none.
    pub shape: Vec<u64>,
    pub kind: Kind,
    /// Whether the values lie in the file one after another.
    pub contiguous: bool,
    /// Whether no value has been written, so that HDF5 gives the fill value for all.
    pub unwritten: bool,
    /// Whether the values are those of raw files or of other datasets.
    pub is_elsewhere: bool,
    /// The most bytes of values that the file can hold for it.
    most_bytes: u64,
}

impl Header {
    pub fn rows(&self) -> u64 {
        self.shape.first().copied().unwrap_or(1)
    }

    pub fn columns(&self) -> u64 {
        self.shape.iter().skip(1).copied().fold(1, u64::saturating_mul)
    }

    pub fn values(&self) -> u64 {
        self.rows().saturating_mul(self.columns())
    }

    /// Whether this is `rows` rows of `columns`. One column needs no axis, and an empty table no columns.
    pub fn is_table(&self, rows: u64, columns: usize) -> bool {
        self.shape.len() <= 2 && self.rows() == rows && (self.columns() == columns as u64 || rows == 0)
    }

    /// Refuses a shape that the file cannot back, before anyone allocates for it.
    pub fn checked(self) -> Result<Self> {
        let claimed = self.values().saturating_mul(self.kind.bytes() as u64);
        ensure!(claimed <= self.most_bytes, "its shape {} claims more than the file holds", self.shape_text());
        Ok(self)
    }

    pub fn shape_text(&self) -> String {
        format!("({})", self.shape.iter().map(u64::to_string).collect::<Vec<_>>().join(", "))
    }
}

pub struct Dataset<'f> {
    dataset: Object<'f>,
    /// The properties of its transfers, if those are collective.
    collective: Option<&'f Object<'f>>,
}

impl<'f> Dataset<'f> {
    pub fn new(dataset: Object<'f>, collective: Option<&'f Object<'f>>) -> Self {
        Self { dataset, collective }
    }

    pub fn header(&self) -> Result<Header> {
        const CONTIGUOUS: c_int = 1;
        const CHUNKED: c_int = 2;
        const VIRTUAL: c_int = 3;
        let Object { hdf5, id } = self.dataset;
        let api = &hdf5.api;
        let mut file_bytes = 0;
        // SAFETY: HDF5 checks the identifier.
        let (properties, file) =
            unsafe { (hdf5.own((api.H5Dget_create_plist)(id))?, hdf5.own((api.H5Iget_file_id)(id))?) };
        // SAFETY: HDF5 checks the identifiers, and the size is valid for writing.
        let (storage, raw_files, stored, offset) = unsafe {
            hdf5.check((api.H5Fget_filesize)(file.id, &mut file_bytes))?;
            let storage = hdf5.check((api.H5Pget_layout)(properties.id))?;
            let raw_files = hdf5.check((api.H5Pget_external_count)(properties.id))?;
            (storage, raw_files, (api.H5Dget_storage_size)(id), (api.H5Dget_offset)(id))
        };
        let is_elsewhere = storage == VIRTUAL || raw_files > 0;
        let contiguous = storage == CONTIGUOUS && !is_elsewhere && stored > 0;
        let unwritten = stored == 0 && !is_elsewhere;
        let implied = file_bytes.max(SMALL_FILE).saturating_mul(MOST_UNWRITTEN);
        let unpacked = |bytes: u64| bytes.saturating_mul(MOST_COMPRESSION).saturating_add(implied);
        let most_bytes = if storage == VIRTUAL {
            match elsewhere::virtual_bytes(&properties, &file)? {
                Some(0) => 0,
                bytes => bytes.map_or(UNKNOWN, |bytes| unpacked(bytes).min(UNKNOWN)),
            }
        } else if is_elsewhere {
            elsewhere::external_bytes(&properties, raw_files as c_uint)?.unwrap_or(UNKNOWN)
        } else if storage == CHUNKED || unwritten {
            unpacked(stored.min(file_bytes))
        } else if contiguous {
            stored.min(file_bytes.saturating_sub(offset))
        } else {
            stored
        };
        Ok(Header { shape: self.shape()?, kind: self.kind()?, contiguous, unwritten, is_elsewhere, most_bytes })
    }

    /// Where the values of a contiguous dataset start in its file, if they are stored as `kind` is in memory.
    pub fn plain_offset(&self, kind: Kind) -> Result<Option<u64>> {
        let Object { hdf5, id } = self.dataset;
        let stored = self.stored_type()?;
        let native = native_type(hdf5, kind)?;
        // SAFETY: HDF5 checks the identifiers.
        unsafe {
            let is_plain =
                matches!(kind, Kind::Opaque(_)) || hdf5.check((hdf5.api.H5Tequal)(stored.id, native.id))? > 0;
            Ok(is_plain.then(|| (hdf5.api.H5Dget_offset)(id)))
        }
    }

    /// Whether a link has led out of `file` to reach it.
    pub fn is_outside(&self, file: &Object<'_>) -> Result<bool> {
        Ok(self.dataset.file_name()? != file.file_name()?)
    }

    fn shape(&self) -> Result<Vec<u64>> {
        const NO_SPACE: c_int = 2;
        let Object { hdf5, id } = &self.dataset;
        let mut shape = [0; MOST_AXES];
        // SAFETY: HDF5 checks the identifiers, and the array is long enough for the most axes that it allows.
        unsafe {
            let space = hdf5.own((hdf5.api.H5Dget_space)(*id))?;
            let axes = hdf5.check((hdf5.api.H5Sget_simple_extent_dims)(space.id, shape.as_mut_ptr(), null_mut()))?;
            let is_null = (hdf5.api.H5Sget_simple_extent_type)(space.id) == NO_SPACE;
            Ok(if is_null { vec![0] } else { shape[..axes as usize].to_vec() })
        }
    }

    fn kind(&self) -> Result<Kind> {
        const INTEGER: c_int = 0;
        const FLOAT: c_int = 1;
        const STRING: c_int = 3;
        const ENUMERATION: c_int = 8;
        let api = &self.dataset.hdf5.api;
        let values = self.stored_type()?;
        // SAFETY: HDF5 checks the identifier.
        let (class, bytes, is_signed) =
            unsafe { ((api.H5Tget_class)(values.id), (api.H5Tget_size)(values.id), (api.H5Tget_sign)(values.id) != 0) };
        Ok(match class {
            // h5py stores booleans as an enumeration.
            INTEGER | ENUMERATION if is_signed => Kind::Signed(bytes),
            INTEGER | ENUMERATION => Kind::Unsigned(bytes),
            FLOAT => Kind::Float(bytes),
            OPAQUE => Kind::Opaque(bytes),
            STRING => bail!("it holds text, not numbers"),
            _ => bail!("it holds records, arrays or references, not plain numbers"),
        })
    }

    fn stored_type(&self) -> Result<Object<'f>> {
        let Object { hdf5, id } = self.dataset;
        // SAFETY: HDF5 checks the identifier.
        hdf5.own(unsafe { (hdf5.api.H5Dget_type)(id) })
    }

    /// Reads some rows as values of `kind`, which fill `out`.
    pub fn read(&self, rows: Range<u64>, kind: Kind, out: &mut [u8]) -> Result<()> {
        type Unused = *mut c_void;
        // HDF5 would clip a value that is wider than any of ours.
        extern "C" fn refuse_overflow(event: c_int, _: hid_t, _: hid_t, _: Unused, _: Unused, _: Unused) -> c_int {
            const TOO_HIGH_OR_LOW: [c_int; 2] = [0, 1];
            if TOO_HIGH_OR_LOW.contains(&event) { -1 } else { 0 }
        }
        let Object { hdf5, id } = self.dataset;
        let [values, in_memory, in_file] = self.select(rows, kind, out.len())?;
        let alone = hdf5.properties(hdf5.ids.H5P_CLS_DATASET_XFER_ID_g)?;
        let transfer = self.collective.unwrap_or(&alone).id;
        // SAFETY: `select` has checked that the selection is the size of `out`.
        unsafe {
            hdf5.check((hdf5.api.H5Pset_type_conv_cb)(alone.id, refuse_overflow, null_mut()))?;
            let read = (hdf5.api.H5Dread)(id, values.id, in_memory.id, in_file.id, transfer, out.as_mut_ptr().cast());
            hdf5.check(read).map(drop).map_err(|error| error.within("cannot read its values"))
        }
    }

    /// Writes some rows, from values of `kind`.
    pub fn write(&self, rows: Range<u64>, kind: Kind, bytes: &[u8]) -> Result<()> {
        let Object { hdf5, id } = self.dataset;
        let [values, in_memory, in_file] = self.select(rows, kind, bytes.len())?;
        // SAFETY: `select` has checked that the selection is the size of `bytes`.
        let written =
            unsafe { (hdf5.api.H5Dwrite)(id, values.id, in_memory.id, in_file.id, DEFAULT, bytes.as_ptr().cast()) };
        hdf5.check(written).map(drop).map_err(|error| error.within("cannot write its values"))
    }

    /// Writes out the small writes that HDF5 would keep until the dataset is dropped, when nobody could hear of a failure.
    pub fn flush(&self) -> Result<()> {
        self.dataset.flush()
    }

    /// The type in memory, and the selections in memory and in the file, for rows that take `bytes` in memory.
    fn select(&self, rows: Range<u64>, kind: Kind, bytes: usize) -> Result<[Object<'f>; 3]> {
        const REPLACE_SELECTION: c_int = 0;
        let Object { hdf5, id } = &self.dataset;
        let mut count = self.shape()?;
        let mut start = [0; MOST_AXES];
        let values = if matches!(kind, Kind::Opaque(_)) { self.stored_type()? } else { native_type(hdf5, kind)? };
        if let Some(first) = count.first_mut() {
            start[0] = rows.start;
            *first = rows.end - rows.start;
        }
        // The same shape on both sides spares HDF5 a search for each value's chunk.
        let in_memory = space(hdf5, &count)?;
        // SAFETY: HDF5 checks the identifiers, and `start` and `count` have an entry for each axis.
        unsafe {
            let selected =
                count.iter().fold((hdf5.api.H5Tget_size)(values.id), |len, &n| layout::extent(len, n as usize));
            ensure!(rows.is_empty() || selected == bytes, "the file has changed, or is not the same on all ranks");
            let in_file = hdf5.own((hdf5.api.H5Dget_space)(*id))?;
            if rows.is_empty() {
                hdf5.check((hdf5.api.H5Sselect_none)(in_memory.id))?;
                hdf5.check((hdf5.api.H5Sselect_none)(in_file.id))?;
            } else if !count.is_empty() {
                let select = hdf5.api.H5Sselect_hyperslab;
                hdf5.check(select(in_file.id, REPLACE_SELECTION, start.as_ptr(), null(), count.as_ptr(), null()))?;
            }
            Ok([values, in_memory, in_file])
        }
    }

    /// Writes the chunk of a table that starts at `row`, from bytes that are compressed already.
    pub fn write_chunk(&self, row: u64, compressed: &[u8]) -> Result<()> {
        let Object { hdf5, id } = self.dataset;
        let Some(write) = hdf5.chunk_writer() else { bail!("this HDF5 cannot take compressed chunks") };
        ensure!(self.shape()?.len() == 2, "it is not a table");
        // SAFETY: the offset has an entry for each axis, and the bytes have the given length.
        hdf5.check(unsafe { write(id, DEFAULT, 0, [row, 0].as_ptr(), compressed.len(), compressed.as_ptr().cast()) })
            .map(drop)
    }

    /// The value of an attribute, if there is one and it is one number.
    pub fn count(&self, name: &CStr) -> Option<u64> {
        let Object { hdf5, id } = &self.dataset;
        let mut count = 0u64;
        // SAFETY: the name is a string, and the attribute is read only if it has the one value that `count` holds.
        unsafe {
            let attribute = hdf5.own((hdf5.api.H5Aopen)(*id, name.as_ptr(), DEFAULT)).ok()?;
            let space = hdf5.own((hdf5.api.H5Aget_space)(attribute.id)).ok()?;
            let is_read = (hdf5.api.H5Sget_simple_extent_npoints)(space.id) == 1
                && (hdf5.api.H5Aread)(attribute.id, hdf5.ids.H5T_NATIVE_UINT64_g, (&raw mut count).cast()) >= 0;
            is_read.then_some(count)
        }
    }

    /// Adds an attribute that is an array of one integer, of 32 bits unless it needs more.
    pub fn add_count(&self, name: &CStr, count: u64) -> Result<()> {
        let (kind, bytes) = narrowest(count);
        self.add_attribute(name, &native_type(self.dataset.hdf5, kind)?, &[1], &bytes)
    }

    /// Adds an attribute that is a string of `width` bytes, or of the text's if that is more.
    pub fn add_text(&self, name: &CStr, text: &str, width: usize) -> Result<()> {
        let hdf5 = self.dataset.hdf5;
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize(text.len().max(width).max(1), 0);
        // SAFETY: HDF5 checks the identifiers.
        let string = unsafe {
            let string = hdf5.own((hdf5.api.H5Tcopy)(hdf5.ids.H5T_C_S1_g))?;
            hdf5.check((hdf5.api.H5Tset_size)(string.id, bytes.len()))?;
            string
        };
        self.add_attribute(name, &string, &[], &bytes)
    }

    /// `shape` holds one value, of the type `value`, which has the size of `bytes`.
    fn add_attribute(&self, name: &CStr, value: &Object<'_>, shape: &[u64], bytes: &[u8]) -> Result<()> {
        let Object { hdf5, id } = self.dataset;
        let space = space(hdf5, shape)?;
        // SAFETY: the name is a string, and both callers pass one whole value.
        unsafe {
            let attribute = hdf5.own((hdf5.api.H5Acreate2)(id, name.as_ptr(), value.id, space.id, DEFAULT, DEFAULT))?;
            hdf5.check((hdf5.api.H5Awrite)(attribute.id, value.id, bytes.as_ptr().cast())).map(drop)
        }
    }
}

/// A count as upstream's `int`, or as a 64-bit integer if it needs that.
pub fn narrowest(count: u64) -> (Kind, Vec<u8>) {
    let bytes =
        i32::try_from(count).map_or_else(|_| count.to_ne_bytes().to_vec(), |count| count.to_ne_bytes().to_vec());
    (Kind::Signed(bytes.len()), bytes)
}

/// A dataspace; a scalar if `shape` is empty.
pub fn space<'h>(hdf5: &'h Hdf5, shape: &[u64]) -> Result<Object<'h>> {
    // SAFETY: the array has an entry for each axis.
    hdf5.own(unsafe { (hdf5.api.H5Screate_simple)(shape.len() as c_int, shape.as_ptr(), null()) })
}

/// HDF5's type for values of `kind` in this machine's memory.
pub fn native_type(hdf5: &Hdf5, kind: Kind) -> Result<Object<'_>> {
    let ids = &hdf5.ids;
    let predefined = match kind.stored() {
        Kind::Float(4) => ids.H5T_NATIVE_FLOAT_g,
        Kind::Float(8) => ids.H5T_NATIVE_DOUBLE_g,
        Kind::Signed(1) => ids.H5T_NATIVE_INT8_g,
        Kind::Signed(2) => ids.H5T_NATIVE_INT16_g,
        Kind::Signed(4) => ids.H5T_NATIVE_INT32_g,
        Kind::Signed(8) => ids.H5T_NATIVE_INT64_g,
        Kind::Unsigned(1) => ids.H5T_NATIVE_UINT8_g,
        Kind::Unsigned(2) => ids.H5T_NATIVE_UINT16_g,
        Kind::Unsigned(4) => ids.H5T_NATIVE_UINT32_g,
        Kind::Unsigned(8) => ids.H5T_NATIVE_UINT64_g,
        // SAFETY: HDF5 checks the class and the size.
        other => return hdf5.own(unsafe { (hdf5.api.H5Tcreate)(OPAQUE, other.bytes()) }),
    };
    // SAFETY: HDF5 checks the identifier.
    hdf5.own(unsafe { (hdf5.api.H5Tcopy)(predefined) })
}
