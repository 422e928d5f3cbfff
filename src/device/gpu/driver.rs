//! The driver's and the run-time compiler's functions, loaded when a program asks for a GPU.
//!
//! Vendors' interfaces differ in little but names, so each function is declared once, and a [`Vendor`] names it.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::PathBuf;

use libloading::Library;

use super::Vendor;
use crate::base::{Error, Result};

pub type Status = c_int;
/// A context, module, function, event, stream or program.
pub type Handle = *mut c_void;

macro_rules! function_table {
    ($table:ident { $($field:ident [$($symbol:literal),+] ($($parameter:ty),*);)* }) => {
        pub struct $table {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> Status,)*
        }

        impl $table {
            /// Looks every function up under the vendor's name for it.
            pub fn find(library: &'static Library, vendor: &Vendor) -> Result<Self> {
                // SAFETY: these are the signatures in the vendors' headers, and the library is never unloaded.
                unsafe { Ok(Self { $($field: function(library, [$($symbol),+][vendor.column])?,)* }) }
            }
        }
    };
}

function_table!(Driver {
    init ["cuInit"] (c_uint);
    error_text ["cuGetErrorString"] (Status, *mut *const c_char);
    device_count ["cuDeviceGetCount"] (*mut c_int);
    device ["cuDeviceGet"] (*mut c_int, c_int);
    device_name ["cuDeviceGetName"] (*mut c_char, c_int, c_int);
    attribute ["cuDeviceGetAttribute"] (*mut c_int, c_int, c_int);
    retain_context ["cuDevicePrimaryCtxRetain"] (*mut Handle, c_int);
    release_context ["cuDevicePrimaryCtxRelease_v2"] (c_int);
    set_context ["cuCtxSetCurrent"] (Handle);
    synchronize ["cuStreamSynchronize"] (Handle);
    allocate ["cuMemAlloc_v2"] (*mut u64, usize);
    free ["cuMemFree_v2"] (u64);
    allocate_host ["cuMemHostAlloc"] (*mut *mut u8, usize, c_uint);
    free_host ["cuMemFreeHost"] (*mut u8);
    mapped_address ["cuMemHostGetDevicePointer_v2"] (*mut u64, *mut u8, c_uint);
    upload ["cuMemcpyHtoD_v2"] (u64, *const u8, usize);
    download ["cuMemcpyDtoH_v2"] (*mut u8, u64, usize);
    fill ["cuMemsetD8_v2"] (u64, u8, usize);
    load_module ["cuModuleLoadData"] (*mut Handle, *const u8);
    unload_module ["cuModuleUnload"] (Handle);
    function ["cuModuleGetFunction"] (*mut Handle, Handle, *const c_char);
    variable ["cuModuleGetGlobal_v2"] (*mut u64, *mut usize, Handle, *const c_char);
    occupancy ["cuOccupancyMaxActiveBlocksPerMultiprocessor"] (*mut c_int, Handle, c_int, usize);
    launch ["cuLaunchKernel"] (Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *const u8, *mut Handle);
    create_event ["cuEventCreate"] (*mut Handle, c_uint);
    destroy_event ["cuEventDestroy_v2"] (Handle);
    record_event ["cuEventRecord"] (Handle, Handle);
    wait_event ["cuEventSynchronize"] (Handle);
    elapsed ["cuEventElapsedTime"] (*mut f32, Handle, Handle);
});

function_table!(Rtc {
    version ["nvrtcVersion"] (*mut c_int, *mut c_int);
    create ["nvrtcCreateProgram"] (*mut Handle, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char);
    destroy ["nvrtcDestroyProgram"] (*mut Handle);
    compile ["nvrtcCompileProgram"] (Handle, c_int, *const *const c_char);
    log_size ["nvrtcGetProgramLogSize"] (Handle, *mut usize);
    log ["nvrtcGetProgramLog"] (Handle, *mut u8);
    image_size ["nvrtcGetCUBINSize"] (Handle, *mut usize);
    image ["nvrtcGetCUBIN"] (Handle, *mut u8);
});

/// # Safety
/// `F` is the function's type.
unsafe fn function<F: Copy>(library: &'static Library, name: &str) -> Result<F> {
    // SAFETY: the caller vouches for the type.
    let symbol = unsafe { library.get::<F>(name) };
    symbol.map(|symbol| *symbol).map_err(|_| Error::new(format!("the GPU software is too old: it lacks {name}")))
}

impl Driver {
    /// Turns a status into an error that says what we were `doing`.
    pub fn check(&self, status: Status, doing: &str) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let mut text = std::ptr::null();
        // SAFETY: the driver leaves `text` null, or points it at a static string.
        let text = unsafe {
            (self.error_text)(status, &mut text);
            if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
        };
        Err(Error::new(format!("{doing}: {} (GPU error {status})", text.to_string_lossy())))
    }
}

/// Opens the first of `names` that the system finds, or that is in one of `folders`. It stays loaded for good, since
/// GPU libraries leave threads and exit handlers behind.
pub fn open(names: &[&str], folders: &[PathBuf]) -> Option<&'static Library> {
    let in_folders = folders.iter().flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    // SAFETY: these are the vendors' own libraries, whose initialisers are fit to run.
    let library = names
        .iter()
        .map(PathBuf::from)
        .chain(in_folders)
        .find_map(|path| unsafe { Library::new(path.as_os_str()) }.ok())?;
    Some(Box::leak(Box::new(library)))
}
