//! The names in the CPU vendors' manuals, such as `INST_RETIRED.ANY_P`. libpfm knows them, where it is installed.

use std::ffi::{CString, c_char, c_int};
use std::ptr::null_mut;
use std::sync::LazyLock;

use libloading::Library;
use perf_event_open_sys::bindings::perf_event_attr;

use crate::base::{Error, Result, bail, ensure};

const USER_LEVEL: c_int = 8;
const FOR_PERF_EVENTS: c_int = 1;

/// libpfm fills in as much as its own version of the structure has, which may be more than ours.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    known: perf_event_attr,
    _later_fields: [u64; 16],
}

/// `pfm_perf_encode_arg_t`.
#[repr(C)]
struct Request<'a> {
    attributes: &'a mut Attributes,
    full_name: *mut *mut c_char,
    size: usize,
    answers: [c_int; 4],
}

type Encode = unsafe extern "C" fn(*const c_char, c_int, c_int, &mut Request<'_>) -> c_int;

/// Like its library, it is the whole process's.
static ENCODE: LazyLock<Option<Encode>> = LazyLock::new(load);

fn load() -> Option<Encode> {
    // SAFETY: the signatures are those in `pfmlib.h`, and the library is never unloaded.
    unsafe {
        let library = Box::leak(Box::new(Library::new("libpfm.so.4").ok()?));
        let start = library.get::<unsafe extern "C" fn() -> c_int>("pfm_initialize").ok()?;
        library.get("pfm_get_os_event_encoding").ok().filter(|_| start() == 0).map(|encode| *encode)
    }
}

pub fn is_installed() -> bool {
    ENCODE.is_some()
}

pub fn encode(name: &str) -> Result<perf_event_attr> {
    let Some(encode) = *ENCODE else { bail!("perf has no such event, and the CPU vendor's own names need libpfm4") };
    let name = CString::new(name).map_err(|_| Error::new("its name holds a NUL"))?;
    let mut attributes = Attributes::default();
    let mut request =
        Request { attributes: &mut attributes, full_name: null_mut(), size: size_of::<Request<'_>>(), answers: [0; _] };
    // SAFETY: the name is a string, and the attributes are large enough for those of any kernel.
    let status = unsafe { encode(name.as_ptr(), USER_LEVEL, FOR_PERF_EVENTS, &mut request) };
    ensure!(status == 0, "neither perf nor libpfm knows such an event on this CPU");
    Ok(attributes.known)
}
