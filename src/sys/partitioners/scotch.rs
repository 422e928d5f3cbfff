//! PT-Scotch 6 and 7, with integers of either size.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;

use bytemuck::Pod;

use super::loader::{Loaded, Wanted};
use super::{GraphLibrary, MpiHandle, Numbers, SpreadGraph, Width, are_equal};
use crate::base::{Rank, Result, ensure};

const WANTED: Wanted = Wanted {
    prefix_variable: "PTSCOTCH_INSTALL_PATH",
    files: &[
        "libptscotch.so",
        "libptscotch-7.0.so",
        "libptscotch.so.7.0",
        "libptscotch.so.7",
        "libptscotch-6.1.so",
        "libptscotch-6.so",
    ],
    companions: &["libptscotcherr.so", "libscotch.so"],
    symbols: &[
        c"SCOTCH_dgraphInit",
        c"SCOTCH_dgraphBuild",
        c"SCOTCH_dgraphMap",
        c"SCOTCH_dgraphExit",
        c"SCOTCH_archInit",
        c"SCOTCH_archCmplt",
        c"SCOTCH_archCmpltw",
        c"SCOTCH_archExit",
        c"SCOTCH_stratInit",
        c"SCOTCH_stratExit",
        c"SCOTCH_numSizeof",
    ],
    advice: "install PT-Scotch (Debian: libptscotch-dev)",
};

/// Shares are given as whole numbers that add up to about this many for each rank.
const SHARE_UNITS: f64 = 1000.0;

type Handle = *mut c_void;
type Build<N> =
    unsafe extern "C" fn(Handle, N, N, N, *mut N, *mut N, *mut N, *mut N, N, N, *mut N, *mut N, *mut N) -> c_int;

pub struct Scotch {
    library: Loaded,
    width: Width,
}

/// One of Scotch's opaque structures, which the library has set up.
struct Object {
    /// Several times the size of any of them.
    memory: *mut [f64; 256],
    exit: unsafe extern "C" fn(Handle),
}

impl Object {
    fn handle(&self) -> Handle {
        self.memory.cast()
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: `Scotch::object` allocated the memory, set it up, and chose the function that ends it.
        unsafe {
            (self.exit)(self.handle());
            drop(Box::from_raw(self.memory));
        }
    }
}

impl Scotch {
    pub fn load() -> Result<Self> {
        let library = WANTED.load()?;
        // SAFETY: that is the function's type.
        let bytes = unsafe { library.function::<unsafe extern "C" fn() -> c_int>(c"SCOTCH_numSizeof")() };
        Ok(Self { library, width: if bytes == 4 { Width::Narrow } else { Width::Wide } })
    }

    /// # Safety
    /// The function `exit` ends what `init` sets up.
    unsafe fn object(&self, init: impl FnOnce(Handle) -> c_int, exit: &CStr) -> Result<Object> {
        let memory = Box::into_raw(Box::new([0.0; 256]));
        succeeded(init(memory.cast()))?;
        // SAFETY: all such functions have this type.
        Ok(Object { memory, exit: unsafe { self.library.function(exit) } })
    }

    /// # Safety
    /// `init` takes only the structure, and `exit` ends that.
    unsafe fn plain_object(&self, init: &CStr, exit: &CStr) -> Result<Object> {
        // SAFETY: the caller vouches for both.
        unsafe {
            self.object(|memory| self.library.function::<unsafe extern "C" fn(Handle) -> c_int>(init)(memory), exit)
        }
    }

    fn empty_graph(&self, comm: MpiHandle) -> Result<Object> {
        // SAFETY: that is the function's type.
        unsafe {
            let init: unsafe extern "C" fn(Handle, MpiHandle) -> c_int = self.library.function(c"SCOTCH_dgraphInit");
            self.object(|memory| init(memory, comm), c"SCOTCH_dgraphExit")
        }
    }

    /// Scotch 7 starts threads of its own, which crash or hang. This gives a view of `graph` that runs on one thread,
    /// and the context that it needs.
    fn on_one_thread(&self, comm: MpiHandle, graph: &Object) -> Result<Option<[Object; 2]>> {
        type Spawn = unsafe extern "C" fn(Handle, c_int, *const c_int) -> c_int;
        type Bind = unsafe extern "C" fn(Handle, Handle, Handle) -> c_int;
        // SAFETY: those are the functions' types, and a version that has them has the other calls on contexts.
        unsafe {
            let spawn = self.library.optional::<Spawn>(c"SCOTCH_contextThreadSpawn");
            let Some((spawn, bind)) = spawn.zip(self.library.optional::<Bind>(c"SCOTCH_contextBindDgraph")) else {
                return Ok(None);
            };
            let context = self.plain_object(c"SCOTCH_contextInit", c"SCOTCH_contextExit")?;
            let view = self.empty_graph(comm)?;
            succeeded(spawn(context.handle(), 1, std::ptr::null()))?;
            succeeded(bind(context.handle(), graph.handle(), view.handle()))?;
            Ok(Some([view, context]))
        }
    }

    /// # Safety
    /// `N` is the library's integer.
    unsafe fn ranks<N: Pod>(&self, shares: &[f64], number: fn(usize) -> N) -> Result<Object> {
        type Equal<N> = unsafe extern "C" fn(Handle, N) -> c_int;
        type Weighted<N> = unsafe extern "C" fn(Handle, N, *const N) -> c_int;
        let unit = shares.iter().sum::<f64>() / shares.len() as f64 / SHARE_UNITS;
        let weights: Vec<N> = shares.iter().map(|share| number((share / unit).ceil() as usize)).collect();
        // SAFETY: those are the functions' types, and there is a weight for each rank.
        unsafe {
            let ranks = self.plain_object(c"SCOTCH_archInit", c"SCOTCH_archExit")?;
            let count = number(shares.len());
            succeeded(if are_equal(shares) {
                self.library.function::<Equal<N>>(c"SCOTCH_archCmplt")(ranks.handle(), count)
            } else {
                self.library.function::<Weighted<N>>(c"SCOTCH_archCmpltw")(ranks.handle(), count, weights.as_ptr())
            })?;
            Ok(ranks)
        }
    }

    /// # Safety
    /// `N` is the library's integer, and the graph's.
    unsafe fn map<N: Pod>(
        &self,
        comm: MpiHandle,
        mut graph: SpreadGraph,
        shares: &[f64],
        number: fn(usize) -> N,
    ) -> Result<Numbers> {
        type Map<N> = unsafe extern "C" fn(Handle, Handle, Handle, *mut N) -> c_int;
        let mut parts = self.width.zeros(graph.vertices());
        let [base, vertices, arcs] = [0, graph.vertices(), graph.neighbours.len()].map(number);
        let [starts, neighbours] = [&mut graph.starts, &mut graph.neighbours].map(Numbers::as_mut_ptr);
        let built = self.empty_graph(comm)?;
        let none = null_mut();
        // SAFETY: those are the functions' types, and the arrays have the sizes given and outlive `built`.
        unsafe {
            let build: Build<N> = self.library.function(c"SCOTCH_dgraphBuild");
            let at = built.handle();
            succeeded(build(
                at, base, vertices, vertices, starts, none, none, none, arcs, arcs, neighbours, none, none,
            ))?;
            let strategy = self.plain_object(c"SCOTCH_stratInit", c"SCOTCH_stratExit")?;
            let ranks = self.ranks(shares, number)?;
            let view = self.on_one_thread(comm, &built)?;
            let graph = view.as_ref().map_or(at, |[view, _]| view.handle());
            let map: Map<N> = self.library.function(c"SCOTCH_dgraphMap");
            succeeded(map(graph, ranks.handle(), strategy.handle(), parts.as_mut_ptr()))?;
        }
        Ok(parts)
    }
}

impl GraphLibrary for Scotch {
    fn path(&self) -> String {
        self.library.path()
    }

    fn width(&self) -> Width {
        self.width
    }

    fn partition(&self, comm: MpiHandle, graph: SpreadGraph, shares: &[f64]) -> Result<Vec<Rank>> {
        assert_eq!(graph.starts.width(), self.width);
        // SAFETY: the library has told us its integer.
        let parts = unsafe {
            match self.width {
                Width::Narrow => self.map(comm, graph, shares, |number| number as i32),
                Width::Wide => self.map(comm, graph, shares, |number| number as i64),
            }
        };
        parts?.into_parts(shares.len())
    }
}

fn succeeded(status: c_int) -> Result<()> {
    ensure!(status == 0, "it failed with status {status}");
    Ok(())
}
