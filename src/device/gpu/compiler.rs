//! The vendor's run-time compiler.

use std::ffi::{CString, c_char, c_int};
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use super::Vendor;
use super::driver::{self, Handle, Rtc, Status};
use crate::base::{Error, Result, bail, ensure};
use crate::device::compiler::{Compiler, options_of};

/// For compilers that take one thread at a time. Like their libraries, it is the whole process's.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// Compiles for one architecture. It needs no GPU.
pub struct RuntimeCompiler {
    rtc: Rtc,
    vendor: &'static Vendor,
    options: Vec<CString>,
    identity: String,
}

impl RuntimeCompiler {
    /// Loads the compiler, for an architecture such as `sm_90`.
    pub fn new(vendor: &'static Vendor, architecture: &str) -> Result<Self> {
        let (rtc, version) = load(vendor)?;
        let target = format!("--gpu-architecture={architecture}");
        let options: Vec<&str> = vendor.compiler_options.iter().copied().chain([target.as_str()]).collect();
        let identity = format!("{} {version} {}\n{}", vendor.name, options.join(" "), vendor.dialect);
        let options = options.into_iter().filter_map(|option| CString::new(option).ok()).collect();
        Ok(Self { rtc, vendor, options, identity })
    }

    /// The version of a vendor's compiler, or what to install.
    pub fn version(vendor: &'static Vendor) -> Result<String> {
        load(vendor).map(|(_, version)| version)
    }
}

/// The compiler's functions and its version.
fn load(vendor: &'static Vendor) -> Result<(Rtc, String)> {
    let Some(library) = driver::open(vendor.compiler_libraries, &vendor.toolkit_folders()) else {
        bail!("cannot load {}, which compiles GPU kernels: {}", vendor.compiler_libraries[0], vendor.compiler_advice);
    };
    let rtc = Rtc::find(library, vendor)?;
    let mut major = 0;
    let mut minor = 0;
    // SAFETY: the call writes two integers.
    unsafe { (rtc.version)(&mut major, &mut minor) };
    if let Some(companion) = vendor.compiler_companion {
        // If it is missing, the compiler's log says so.
        driver::open(&[&format!("{companion}.{major}.{minor}")], &vendor.toolkit_folders());
    }
    Ok((rtc, format!("{major}.{minor}")))
}

impl Compiler for RuntimeCompiler {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn compile(&self, source: &str) -> Result<Vec<u8>> {
        let text =
            CString::new([self.vendor.dialect, source].concat()).map_err(|_| Error::new("a kernel holds a NUL"))?;
        let asked: Vec<CString> =
            options_of(source, self.vendor.unfused).filter_map(|it| CString::new(it).ok()).collect();
        let options: Vec<*const c_char> = self.options.iter().chain(&asked).map(|it| it.as_ptr()).collect();
        let rtc = &self.rtc;
        let mut program = null_mut();
        let _alone = (!self.vendor.compiles_in_parallel).then(|| ONE_AT_A_TIME.lock());
        // SAFETY: the strings outlive the program, which is destroyed after its last use.
        unsafe {
            let status = (rtc.create)(&mut program, text.as_ptr(), c"lop2.cu".as_ptr(), 0, null(), null());
            ensure!(status == 0, "the GPU compiler did not start (error {status})");
            let status = (rtc.compile)(program, options.len() as c_int, options.as_ptr());
            let output = if status == 0 {
                fetch(program, rtc.image_size, rtc.image)
            } else {
                fetch(program, rtc.log_size, rtc.log)
            };
            (rtc.destroy)(&mut program);
            let log = || String::from_utf8_lossy(&output).trim_end_matches(['\0', '\n']).to_owned();
            ensure!(status == 0 && !output.is_empty(), "the GPU compiler failed (error {status}):\n{}", log());
            Ok(output)
        }
    }
}

/// # Safety
/// `program` is live, and `get` writes as many bytes as `size` reports.
unsafe fn fetch(
    program: Handle,
    size: unsafe extern "C" fn(Handle, *mut usize) -> Status,
    get: unsafe extern "C" fn(Handle, *mut u8) -> Status,
) -> Vec<u8> {
    let mut len = 0;
    // SAFETY: the caller vouches for the functions.
    unsafe {
        size(program, &mut len);
        let mut bytes = vec![0; len];
        if len > 0 {
            get(program, bytes.as_mut_ptr());
        }
        bytes
    }
}
