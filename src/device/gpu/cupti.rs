//! An NVIDIA GPU's counters, through CUPTI's range profiler, which is loaded when they are asked for.
//!
//! A launch is one range, whatever kernels it has. CUPTI says how many passes its metrics take, and we replay it.

use std::cell::OnceCell;
use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::{null, null_mut};
use std::rc::Rc;

use libloading::Library;

use super::context::Context;
use super::driver::{self, Handle, Status};
use super::vendor::CUDA;
use crate::base::{Error, Result, bail, ensure, sorted_distinct};
use crate::sys::counters::{Event, Meter, Source, Threads, spelled};

const LIBRARIES: [&str; 3] = ["libcupti.so", "libcupti.so.13", "libcupti.so.12"];
/// They follow `PORTABLE`. An instruction is a warp's, as on a CPU it is a vector's.
const METRICS: [&str; 7] = [
    "smsp__inst_executed.sum",
    "smsp__cycles_active.sum",
    "smsp__inst_executed_op_branch.sum",
    "smsp__inst_executed_op_global_ld.sum",
    "smsp__inst_executed_op_global_st.sum + smsp__inst_executed_op_global_red.sum",
    "lts__t_sectors_lookup_miss.sum",
    "smsp__cycles_active.sum - smsp__issue_active.sum",
];

const RANGE_PROFILER: usize = 0;
const USER_RANGE: c_int = 2;
const USER_REPLAY: c_int = 3;
const METRIC_TYPES: usize = 3;
const HARDWARE_BUSY: Status = 26;
const INSUFFICIENT_PRIVILEGES: [Status; 2] = [35, 40];

/// Each call takes one structure, which starts like this.
#[repr(C)]
struct Parameters<T> {
    size: usize,
    reserved: Handle,
    fields: T,
}

/// The fields of `CUpti_RangeProfiler_SetConfig_Params`. Those of other calls are all a word long.
#[repr(C, packed(2))]
struct SetConfig {
    profiler: usize,
    config: [usize; 2],
    data: [usize; 2],
    range: c_int,
    replay: c_int,
    ranges_a_pass: usize,
    levels: u16,
    least_level: u16,
    padding: u32,
    pass: usize,
    target_level: u16,
}

fn address<T>(items: &[T]) -> usize {
    items.as_ptr().expose_provenance()
}

/// The address of words that a call fills in.
fn output_address(words: &mut [u64]) -> usize {
    words.as_mut_ptr().expose_provenance()
}

/// The library.
#[derive(Clone, Copy)]
struct Cupti(&'static Library);

impl Cupti {
    fn load() -> Result<Self> {
        let mut folders = CUDA.toolkit_folders();
        folders.extend(folders.clone().iter().map(|folder| folder.with_file_name("extras/CUPTI/lib64")));
        let advice =
            "install the CUDA toolkit or `pip install nvidia-cuda-cupti`, and set CUDA_HOME or LD_LIBRARY_PATH";
        driver::open(&LIBRARIES, &folders)
            .map(Self)
            .ok_or_else(|| Error::new(format!("cannot load libcupti.so: {advice}")))
    }

    /// Makes a call, whose structure ends `unused` bytes before `fields` do, and returns the fields as it leaves them.
    ///
    /// # Safety
    /// The fields are those of the call's structure, and all addresses in them are valid for it.
    unsafe fn call_with<T>(self, name: &str, fields: T, unused: usize) -> Result<T> {
        let size = size_of::<Parameters<()>>() + size_of::<T>() - unused;
        let mut parameters = Parameters { size, reserved: null_mut(), fields };
        // SAFETY: every call of these interfaces has this signature, and the caller vouches for the fields.
        let status = unsafe {
            let function = self.0.get::<unsafe extern "C" fn(&mut Parameters<T>) -> Status>(name);
            function.map_err(|_| Error::new(format!("CUPTI lacks {name}: it must be from CUDA 12.6 or later")))?(
                &mut parameters,
            )
        };
        match status {
            0 => Ok(parameters.fields),
            HARDWARE_BUSY => bail!("another process, such as another rank or a monitor, holds this GPU's counters"),
            _ if INSUFFICIENT_PRIVILEGES.contains(&status) => {
                bail!(
                    "the driver lets only administrators read the GPU's counters (NVreg_RestrictProfilingToAdminUsers)"
                )
            }
            _ => bail!("{name} failed: {}", self.describe(status)),
        }
    }

    /// # Safety
    /// As for [`Self::call_with`].
    unsafe fn call<const N: usize>(self, name: &str, words: [usize; N]) -> Result<[usize; N]> {
        // SAFETY: the caller vouches for the fields.
        unsafe { self.call_with(name, words, 0) }
    }

    fn describe(self, status: Status) -> String {
        let mut text = null();
        // SAFETY: that is the signature in `cupti_result.h`, and it gives a static string or nothing.
        unsafe {
            let describe =
                self.0.get::<unsafe extern "C" fn(Status, &mut *const c_char) -> Status>("cuptiGetResultString");
            if let Ok(describe) = describe {
                describe(status, &mut text);
            }
            if text.is_null() { format!("error {status}") } else { CStr::from_ptr(text).to_string_lossy().into_owned() }
        }
    }
}

/// A context on which counting is enabled.
struct Session {
    cupti: Cupti,
    context: Rc<Context>,
    profiler: usize,
    /// A static string of CUPTI's.
    chip: usize,
    availability: Vec<u64>,
}

impl Session {
    fn enter(&self) -> Result<()> {
        self.context.call("", |_| 0)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: the profiler is enabled, and nothing uses it again.
        _ = self.enter().and_then(|()| unsafe { self.cupti.call("cuptiRangeProfilerDisable", [self.profiler]) });
    }
}

/// CUPTI's knowledge of the chip, with the metrics that have been added to it.
struct Host(Cupti, usize);

impl Host {
    fn new(Session { cupti, chip, availability, .. }: &Session) -> Result<Self> {
        // SAFETY: the name and the image are CUPTI's own.
        let [.., host] =
            unsafe { cupti.call("cuptiProfilerHostInitialize", [RANGE_PROFILER, *chip, address(availability), 0]) }?;
        Ok(Self(*cupti, host))
    }

    fn add(&self, metrics: &Names) -> Result<()> {
        let [names, count] = metrics.span();
        // SAFETY: the names outlive the call.
        unsafe { self.0.call("cuptiProfilerHostConfigAddMetrics", [self.1, names, count]) }.map(drop)
    }

    /// The image that configures the GPU for the metrics, and its passes.
    fn config(&self) -> Result<(Vec<u64>, usize, usize)> {
        // SAFETY: the image has the size that CUPTI asks for.
        unsafe {
            let [_, bytes] = self.0.call("cuptiProfilerHostGetConfigImageSize", [self.1, 0])?;
            let mut image = vec![0; bytes.div_ceil(size_of::<u64>())];
            let start = output_address(&mut image);
            self.0.call("cuptiProfilerHostGetConfigImage", [self.1, bytes, start])?;
            let [.., passes] = self.0.call("cuptiProfilerHostGetNumOfPasses", [bytes, start, 0])?;
            Ok((image, bytes, passes))
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // SAFETY: the object is ours, and nothing uses it again.
        _ = unsafe { self.0.call("cuptiProfilerHostDeinitialize", [self.1]) };
    }
}

/// Metrics' names, as C takes a list of them.
struct Names {
    owned: Vec<CString>,
    addresses: Vec<usize>,
}

impl Names {
    fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let owned = sorted_distinct(names.map(|name| CString::new(name).unwrap_or_default()));
        Self { addresses: owned.iter().map(|name| address(name.as_bytes_with_nul())).collect(), owned }
    }

    fn span(&self) -> [usize; 2] {
        [address(&self.addresses), self.addresses.len()]
    }

    fn place(&self, name: &str) -> usize {
        self.owned.partition_point(|known| known.as_bytes() < name.as_bytes())
    }
}

/// The metrics that an event adds up, with their signs.
fn terms(event: &str) -> impl Iterator<Item = (f64, &str)> {
    let mut words = std::iter::once("+").chain(event.split(' '));
    std::iter::from_fn(move || Some((if words.next()? == "-" { -1.0 } else { 1.0 }, words.next()?)))
}

pub struct Counters {
    /// For checking names.
    host: OnceCell<Result<Host>>,
    session: Rc<Session>,
}

impl Counters {
    pub(super) fn open(context: &Rc<Context>) -> Result<Self> {
        let cupti = Cupti::load()?;
        let handle = context.handle.expose_provenance();
        context.call("", |_| 0)?;
        // SAFETY: the context is retained, and the image has the size that CUPTI asks for.
        let session = unsafe {
            cupti.call("cuptiProfilerInitialize", [])?;
            let [_, chip] = cupti.call("cuptiDeviceGetChipName", [context.device as usize, 0])?;
            let [_, bytes, _] = cupti.call("cuptiProfilerGetCounterAvailability", [handle, 0, 0])?;
            let mut availability = vec![0; bytes.div_ceil(size_of::<u64>())];
            cupti.call("cuptiProfilerGetCounterAvailability", [handle, bytes, output_address(&mut availability)])?;
            let [_, profiler] = cupti.call("cuptiRangeProfilerEnable", [handle, 0])?;
            Session { cupti, context: Rc::clone(context), profiler, chip, availability }
        };
        Ok(Self { host: OnceCell::new(), session: Rc::new(session) })
    }

    fn host(&self) -> Result<&Host> {
        self.host.get_or_init(|| Host::new(&self.session)).as_ref().map_err(Error::clone)
    }
}

impl Source for Counters {
    fn spell(&self, name: &str) -> String {
        let name = spelled(name, METRICS);
        // A metric of NVIDIA's needs to be told how its units' values combine.
        if name.contains("__") && !name.contains('.') { name + ".sum" } else { name }
    }

    fn find(&self, name: &str) -> Result<Event> {
        let added = self.host()?.add(&Names::new(terms(name).map(|(_, metric)| metric)));
        ensure!(added.is_ok(), "CUPTI has no such metric for this GPU");
        Ok(Event { name: name.to_owned(), is_rate: !name.ends_with(".sum") })
    }

    fn own_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn further_names(&self) -> Option<String> {
        let Host(cupti, host) = self.host().ok()?;
        // SAFETY: the call fills in the last two fields.
        let of_type = |kind| unsafe { cupti.call("cuptiProfilerHostGetBaseMetrics", [*host, kind, 0, 0]) };
        let count: usize = (0..METRIC_TYPES).map(|kind| of_type(kind).map_or(0, |[.., count]| count)).sum();
        Some(format!("NVIDIA's {count} metrics, such as dram__bytes_read.sum, which `ncu --query-metrics` lists"))
    }

    fn meter(&self, events: &[Event]) -> Result<Box<dyn Meter>> {
        let session = Rc::clone(&self.session);
        let host = Host::new(&self.session)?;
        let metrics = Names::new(events.iter().flat_map(|event| terms(&event.name)).map(|(_, metric)| metric));
        host.add(&metrics)?;
        let (config, config_bytes, passes) = host.config()?;
        let placed = |event: &Event| terms(&event.name).map(|(sign, metric)| (sign, metrics.place(metric))).collect();
        let events = events.iter().map(placed).collect();
        let data = Vec::new();
        let data_bytes = 0;
        Ok(Box::new(RangeMeter { events, metrics, config, config_bytes, passes, data, data_bytes, host, session }))
    }
}

struct RangeMeter {
    /// For each, its terms' signs and places among the metrics.
    events: Vec<Vec<(f64, usize)>>,
    metrics: Names,
    config: Vec<u64>,
    config_bytes: usize,
    passes: usize,
    /// Where CUPTI leaves one launch's counts.
    data: Vec<u64>,
    data_bytes: usize,
    host: Host,
    session: Rc<Session>,
}

impl RangeMeter {
    /// Readies the profiler for a launch. It remembers only the metrics whose size it was last asked for.
    fn configure(&mut self) -> Result<()> {
        let Session { cupti, profiler, .. } = *self.session;
        let [names, count] = self.metrics.span();
        let ranges = 1;
        let nodes = 1;
        // SAFETY: the names outlive the call.
        [.., self.data_bytes] =
            unsafe { cupti.call("cuptiRangeProfilerGetCounterDataSize", [profiler, names, count, ranges, nodes, 0]) }?;
        self.data.resize(self.data_bytes.div_ceil(size_of::<u64>()), 0);
        let data = [self.data_bytes, output_address(&mut self.data)];
        let config = SetConfig {
            profiler,
            config: [self.config_bytes, address(&self.config)],
            data,
            range: USER_RANGE,
            replay: USER_REPLAY,
            ranges_a_pass: ranges,
            levels: 1,
            least_level: 1,
            padding: 0,
            pass: 0,
            target_level: 1,
        };
        // SAFETY: the images have these sizes, and stay where they are until the next launch.
        unsafe {
            cupti.call("cuptiRangeProfilerCounterDataImageInitialize", [profiler, data[0], data[1]])?;
            cupti.call_with("cuptiRangeProfilerSetConfig", config, 0).map(drop)
        }
    }
}

impl Meter for RangeMeter {
    fn passes(&self) -> usize {
        self.passes
    }

    fn start(&mut self, pass: usize, _: Threads) -> Result<()> {
        let Session { cupti, profiler, .. } = *self.session;
        self.session.enter()?;
        if pass == 0 {
            self.configure()?;
        }
        // SAFETY: the profiler is configured, and the name is a string.
        unsafe {
            cupti.call("cuptiRangeProfilerStart", [profiler])?;
            cupti.call("cuptiRangeProfilerPushRange", [profiler, address(b"loop\0")]).map(drop)
        }
    }

    fn stop(&mut self) -> Result<()> {
        let Session { cupti, profiler, .. } = *self.session;
        // SAFETY: a range is open, and the second call fills in its last three fields, of which the last is a byte.
        unsafe {
            cupti.call("cuptiRangeProfilerPopRange", [profiler])?;
            cupti.call_with("cuptiRangeProfilerStop", [profiler, 0, 0, 0], size_of::<usize>() - 1).map(drop)
        }
    }

    fn take(&mut self) -> Result<Vec<Option<f64>>> {
        let Session { cupti, profiler, .. } = *self.session;
        let [names, count] = self.metrics.span();
        let data = address(&self.data);
        let bytes = self.data_bytes;
        let mut values = vec![0u64; count];
        // SAFETY: the image is the one that was configured, and there is a double for each metric.
        unsafe {
            let [_, dropped] = cupti.call("cuptiRangeProfilerDecodeData", [profiler, 0])?;
            let [.., ranges] = cupti.call("cuptiRangeProfilerGetCounterDataInfo", [data, bytes, 0])?;
            if dropped > 0 || ranges != 1 {
                return Ok(vec![None; self.events.len()]);
            }
            let fields = [self.host.1, data, bytes, 0, names, count, output_address(&mut values)];
            cupti.call("cuptiProfilerHostEvaluateToGpuValues", fields)?;
        }
        let sum = |terms: &Vec<(f64, usize)>| terms.iter().map(|&(sign, at)| sign * f64::from_bits(values[at])).sum();
        Ok(self.events.iter().map(|terms| Some(sum(terms))).collect())
    }
}
