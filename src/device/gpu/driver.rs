//! The driver's and the run-time compiler's functions, loaded when a program asks for a GPU.
//!
//! Vendors' interfaces differ in little but names, so each function is declared once, and a [`Vendor`] names it.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::PathBuf;

use libloading::Library;
use libloading::os::unix;

use super::Vendor;
use crate::base::{Error, Result, bail};

pub type Status = c_int;
/// A context, module, function, event, stream or program.
pub type Handle = *mut c_void;

pub const DEFAULT_STREAM: Handle = std::ptr::null_mut();

const COMPUTE_CAPABILITY: [c_int; 2] = [75, 76];
/// HIP's properties start with a name of this size.
const DEVICE_NAME_BYTES: usize = 256;

/// The first NVIDIA architecture on which one kernel can start during another.
const OVERLAPS_FROM: c_int = 9;

/// `CUlaunchConfig`.
#[repr(C)]
pub struct LaunchConfig<'a> {
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub stream: Handle,
    pub attributes: &'a LaunchAttribute,
    pub attribute_count: c_uint,
}

/// `CUlaunchAttribute`, with a value that is an `int`.
#[repr(C, align(8))]
pub struct LaunchAttribute {
    id: c_int,
    padding: c_int,
    value: c_int,
    rest: [c_int; 15],
}

/// Turns `CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION` on.
pub const START_EARLY: LaunchAttribute = LaunchAttribute { id: 6, padding: 0, value: 1, rest: [0; _] };

/// `cuLaunchKernelEx`.
pub type LaunchWithAttributes =
    unsafe extern "C" fn(&LaunchConfig<'_>, Handle, *mut *mut c_void, *mut Handle) -> Status;

/// `CUgraphEdgeData`, whose port and type say that the second kernel may start when the first lets it.
pub const PROGRAMMATIC_EDGE: [u8; 8] = [1, 0, 1, 0, 0, 0, 0, 0];

/// `cuGraphAddDependencies_v2`.
pub type AddEdges = unsafe extern "C" fn(Handle, *const Handle, *const Handle, *const [u8; 8], usize) -> Status;

macro_rules! function_table {
    ($table:ident { $($field:ident [$($symbol:literal),+] ($($parameter:ty),*);)* }) => {
        pub struct $table {
            #[allow(dead_code, reason = "only the driver has functions beside the table's")]
            library: &'static Library,
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> Status,)*
        }

        impl $table {
            /// Looks every function up under the vendor's name for it.
            pub fn find(library: &'static Library, vendor: &Vendor) -> Result<Self> {
                // SAFETY: these are the signatures in the vendors' headers, and the library is never unloaded.
                unsafe { Ok(Self { library, $($field: function(library, [$($symbol),+][vendor.column])?,)* }) }
            }
        }
    };
}

function_table!(Driver {
    init ["cuInit", "hipInit"] (c_uint);
    device_count ["cuDeviceGetCount", "hipGetDeviceCount"] (*mut c_int);
    device ["cuDeviceGet", "hipDeviceGet"] (*mut c_int, c_int);
    device_name ["cuDeviceGetName", "hipDeviceGetName"] (*mut c_char, c_int, c_int);
    attribute ["cuDeviceGetAttribute", "hipDeviceGetAttribute"] (*mut c_int, c_int, c_int);
    retain_context ["cuDevicePrimaryCtxRetain", "hipDevicePrimaryCtxRetain"] (*mut Handle, c_int);
    release_context ["cuDevicePrimaryCtxRelease_v2", "hipDevicePrimaryCtxRelease"] (c_int);
    set_context ["cuCtxSetCurrent", "hipCtxSetCurrent"] (Handle);
    synchronize ["cuStreamSynchronize", "hipStreamSynchronize"] (Handle);
    allocate ["cuMemAlloc_v2", "hipMalloc"] (*mut u64, usize);
    free ["cuMemFree_v2", "hipFree"] (u64);
    memory_sizes ["cuMemGetInfo_v2", "hipMemGetInfo"] (*mut usize, *mut usize);
    allocate_host ["cuMemHostAlloc", "hipHostMalloc"] (*mut *mut u8, usize, c_uint);
    free_host ["cuMemFreeHost", "hipHostFree"] (*mut u8);
    mapped_address ["cuMemHostGetDevicePointer_v2", "hipHostGetDevicePointer"] (*mut u64, *mut u8, c_uint);
    upload ["cuMemcpyHtoD_v2", "hipMemcpyHtoD"] (u64, *const u8, usize);
    queue_upload ["cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync"] (u64, *const u8, usize, Handle);
    download ["cuMemcpyDtoH_v2", "hipMemcpyDtoH"] (*mut u8, u64, usize);
    queue_copy ["cuMemcpyDtoDAsync_v2", "hipMemcpyDtoDAsync"] (u64, u64, usize, Handle);
    fill ["cuMemsetD8_v2", "hipMemsetD8"] (u64, u8, usize);
    load_module ["cuModuleLoadData", "hipModuleLoadData"] (*mut Handle, *const u8);
    unload_module ["cuModuleUnload", "hipModuleUnload"] (Handle);
    function ["cuModuleGetFunction", "hipModuleGetFunction"] (*mut Handle, Handle, *const c_char);
    variable ["cuModuleGetGlobal_v2", "hipModuleGetGlobal"] (*mut u64, *mut usize, Handle, *const c_char);
    occupancy ["cuOccupancyMaxActiveBlocksPerMultiprocessor", "hipModuleOccupancyMaxActiveBlocksPerMultiprocessor"] (*mut c_int, Handle, c_int, usize);
    launch ["cuLaunchKernel", "hipModuleLaunchKernel"] (Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut Handle);
    create_event ["cuEventCreate", "hipEventCreateWithFlags"] (*mut Handle, c_uint);
    destroy_event ["cuEventDestroy_v2", "hipEventDestroy"] (Handle);
    record_event ["cuEventRecord", "hipEventRecord"] (Handle, Handle);
    wait_event ["cuEventSynchronize", "hipEventSynchronize"] (Handle);
    elapsed ["cuEventElapsedTime", "hipEventElapsedTime"] (*mut f32, Handle, Handle);
});

// An old driver lacks these, and does without.
function_table!(GraphCalls {
    create ["cuGraphCreate", "hipGraphCreate"] (*mut Handle, c_uint);
    destroy ["cuGraphDestroy", "hipGraphDestroy"] (Handle);
    add_kernel ["cuGraphAddKernelNode", "hipGraphAddKernelNode"] (*mut Handle, Handle, *const Handle, usize, *const c_void);
    instantiate ["cuGraphInstantiateWithFlags", "hipGraphInstantiateWithFlags"] (*mut Handle, Handle, u64);
    destroy_executable ["cuGraphExecDestroy", "hipGraphExecDestroy"] (Handle);
    update_kernel ["cuGraphExecKernelNodeSetParams", "hipGraphExecKernelNodeSetParams"] (Handle, Handle, *const c_void);
    launch ["cuGraphLaunch", "hipGraphLaunch"] (Handle, Handle);
});

function_table!(Rtc {
    version ["nvrtcVersion", "hiprtcVersion"] (*mut c_int, *mut c_int);
    create ["nvrtcCreateProgram", "hiprtcCreateProgram"] (*mut Handle, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char);
    destroy ["nvrtcDestroyProgram", "hiprtcDestroyProgram"] (*mut Handle);
    compile ["nvrtcCompileProgram", "hiprtcCompileProgram"] (Handle, c_int, *const *const c_char);
    log_size ["nvrtcGetProgramLogSize", "hiprtcGetProgramLogSize"] (Handle, *mut usize);
    log ["nvrtcGetProgramLog", "hiprtcGetProgramLog"] (Handle, *mut u8);
    image_size ["nvrtcGetCUBINSize", "hiprtcGetCodeSize"] (Handle, *mut usize);
    image ["nvrtcGetCUBIN", "hiprtcGetCode"] (Handle, *mut u8);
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
        let text = self.error_text(status).unwrap_or(c"unknown error");
        Err(Error::new(format!("{doing}: {} (GPU error {status})", text.to_string_lossy())))
    }

    /// The vendors return this in different ways.
    fn error_text(&self, status: Status) -> Option<&'static CStr> {
        type Cuda = unsafe extern "C" fn(Status, *mut *const c_char) -> Status;
        type Hip = unsafe extern "C" fn(Status) -> *const c_char;
        let mut text = std::ptr::null();
        // SAFETY: these are the signatures in the vendors' headers. Each gives null or a static string.
        unsafe {
            match function::<Cuda>(self.library, "cuGetErrorString") {
                Ok(describe) => _ = describe(status, &mut text),
                Err(_) => text = function::<Hip>(self.library, "hipGetErrorString").ok()?(status),
            }
            (!text.is_null()).then(|| CStr::from_ptr(text))
        }
    }

    /// The call that takes [`START_EARLY`], if the driver has it and the device can do that.
    pub fn early_launch(&self, device: c_int) -> Option<LaunchWithAttributes> {
        let mut major = 0;
        // SAFETY: that is the signature in NVIDIA's header, and the query writes one integer.
        unsafe {
            let launch = function(self.library, "cuLaunchKernelEx").ok()?;
            (self.attribute)(&mut major, COMPUTE_CAPABILITY[0], device);
            (major >= OVERLAPS_FROM).then_some(launch)
        }
    }

    pub fn add_edges(&self) -> Option<AddEdges> {
        // SAFETY: that is the signature in NVIDIA's header.
        unsafe { function(self.library, "cuGraphAddDependencies_v2").ok() }
    }

    pub fn graph_calls(&self, vendor: &Vendor) -> Option<GraphCalls> {
        GraphCalls::find(self.library, vendor).ok()
    }

    /// The architecture of an NVIDIA GPU, such as `sm_90`.
    pub fn compute_capability(&self, device: c_int) -> Result<String> {
        let [major, minor] = COMPUTE_CAPABILITY.map(|attribute| {
            let mut value = 0;
            // SAFETY: the call writes one integer.
            self.check(unsafe { (self.attribute)(&mut value, attribute, device) }, "querying the GPU").map(|()| value)
        });
        Ok(format!("sm_{}{}", major?, minor?))
    }

    /// The architecture of an AMD GPU, such as `gfx90a:xnack-`. Its place among the properties differs between releases.
    pub fn gfx_name(&self, device: c_int) -> Result<String> {
        let mut properties = [0u64; 1024];
        // SAFETY: that is the function's signature, and no release's struct is near this size.
        let status = unsafe {
            function::<unsafe extern "C" fn(*mut u64, c_int) -> Status>(self.library, "hipGetDeviceProperties")?(
                properties.as_mut_ptr(),
                device,
            )
        };
        self.check(status, "querying the GPU")?;
        let after_name = &bytemuck::bytes_of(&properties)[DEVICE_NAME_BYTES..];
        let start = after_name.windows(3).position(|window| window == b"gfx");
        match start.and_then(|start| CStr::from_bytes_until_nul(&after_name[start..]).ok()) {
            Some(name) => Ok(name.to_string_lossy().into_owned()),
            None => bail!("the HIP driver does not name the GPU's architecture"),
        }
    }
}

/// Opens the first of `names` that the program has loaded, else that the system finds or is in one of `folders`. It stays
/// loaded for good, since GPU libraries leave threads and exit handlers behind.
pub fn open(names: &[&str], folders: &[PathBuf]) -> Option<&'static Library> {
    let in_folders = folders.iter().flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    let plain = || names.iter().map(PathBuf::from);
    let mut attempts =
        plain().map(|name| (name, libc::RTLD_NOLOAD)).chain(plain().chain(in_folders).map(|path| (path, 0)));
    // SAFETY: these are the vendors' own libraries, whose initialisers are fit to run.
    let load = |(path, flags): (PathBuf, c_int)| unsafe {
        unix::Library::open(Some(path.as_os_str()), flags | unix::RTLD_LAZY)
    };
    Some(Box::leak(Box::new(attempts.find_map(|attempt| load(attempt).ok())?.into())))
}
