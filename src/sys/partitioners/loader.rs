//! Finds a shared library that was built for the MPI in use.

use std::ffi::{CStr, c_void};
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};

use crate::base::{Error, Result, ensure};
use crate::sys::loader;

pub struct Wanted {
    /// The variable that names its prefix, as in upstream's build. If it is set, nowhere else is searched.
    pub prefix_variable: &'static str,
    /// The names that its file may have.
    pub files: &'static [&'static str],
    /// Libraries that some builds need but do not name.
    pub companions: &'static [&'static str],
    /// What it must define. The first is its own, and not a companion's.
    pub symbols: &'static [&'static CStr],
    /// How to get it.
    pub advice: &'static str,
}

/// A library, which stays loaded for good: it may have left handlers with MPI or the C library.
pub struct Loaded {
    /// Searched before the process's global symbols.
    handle: *mut c_void,
    own_symbol: &'static CStr,
}

impl Wanted {
    /// Takes the copy that the program has linked, if there is one.
    pub fn load(&self) -> Result<Loaded> {
        let linked = Loaded { handle: libc::RTLD_DEFAULT, own_symbol: self.symbols[0] };
        if self.check(&linked).is_ok() {
            return Ok(linked);
        }
        let Self { prefix_variable, advice, .. } = self;
        let prefix = std::env::var_os(prefix_variable).filter(|prefix| !prefix.is_empty()).map(PathBuf::from);
        let folders =
            prefix.as_ref().map_or(vec![PathBuf::new()], |prefix| vec![prefix.join("lib"), prefix.join("lib64")]);
        let mut problem = None;
        for (folder, file) in folders.iter().flat_map(|folder| self.files.iter().map(move |file| (folder, file))) {
            match self.open(folder, file) {
                Ok(Some(loaded)) => return Ok(loaded),
                Ok(None) => {}
                Err(error) => problem = problem.or(Some(error)),
            }
        }
        let missing = self.files[0];
        Err(problem.unwrap_or_else(|| match prefix {
            Some(prefix) => Error::new(format!("{prefix_variable} is {prefix:?}, which has no lib/{missing}")),
            None => Error::new(format!("{missing} was not found; {advice}, and set {prefix_variable} to its prefix")),
        }))
    }

    /// `None` if there is no such file.
    fn open(&self, folder: &Path, file: &str) -> Result<Option<Loaded>> {
        // SAFETY: these libraries' initialisers only set up their own state.
        let open = |file: &str, scope| unsafe { Library::open(Some(folder.join(file).as_os_str()), RTLD_NOW | scope) };
        let reason = |error: libloading::Error| std::error::Error::source(&error).unwrap_or(&error).to_string();
        let library = match open(file, RTLD_LOCAL).map_err(reason) {
            Ok(library) => library,
            // The loader names the file that it could not open, which may be one that ours needs.
            Err(reason) if reason.contains(&format!("{file}: cannot open")) => return Ok(None),
            Err(_) => {
                for companion in self.companions {
                    std::mem::forget(open(companion, RTLD_GLOBAL).ok());
                }
                open(file, RTLD_LOCAL).map_err(|error| Error::new(reason(error)))?
            }
        };
        let loaded = Loaded { handle: library.into_raw(), own_symbol: self.symbols[0] };
        self.check(&loaded).map(|()| Some(loaded)).map_err(|error| error.within(folder.join(file).display()))
    }

    fn check(&self, loaded: &Loaded) -> Result<()> {
        for symbol in self.symbols {
            ensure!(!loaded.address(symbol).is_null(), "it has no {}", symbol.to_string_lossy());
        }
        // Another MPI has other handles, and has not been started.
        let [ours, theirs] = [libc::RTLD_DEFAULT, loaded.handle].map(|handle| look_up(handle, c"PMPI_Comm_rank"));
        let same_mpi = ours.is_null() || theirs.is_null() || ours == theirs;
        ensure!(same_mpi, "it is built for {}, but lop2 for {}", file_of(theirs), file_of(ours));
        Ok(())
    }
}

impl Loaded {
    pub fn path(&self) -> String {
        file_of(self.address(self.own_symbol))
    }

    /// A function that only some versions have.
    ///
    /// # Safety
    /// `F` is the type of a pointer to that function.
    pub unsafe fn optional<F: Copy>(&self, name: &CStr) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
        let address = self.address(name);
        // SAFETY: the caller vouches for the type.
        (!address.is_null()).then(|| unsafe { std::mem::transmute_copy(&address) })
    }

    /// One of the functions that were wanted.
    ///
    /// # Safety
    /// As for `optional`.
    pub unsafe fn function<F: Copy>(&self, name: &CStr) -> F {
        // SAFETY: the caller vouches for the type.
        unsafe { self.optional(name) }.expect("it was checked for")
    }

    fn address(&self, name: &CStr) -> *mut c_void {
        let own = look_up(self.handle, name);
        if own.is_null() { look_up(libc::RTLD_DEFAULT, name) } else { own }
    }
}

fn look_up(handle: *mut c_void, name: &CStr) -> *mut c_void {
    // SAFETY: handles are never closed.
    unsafe { libc::dlsym(handle, name.as_ptr()) }
}

fn file_of(address: *mut c_void) -> String {
    loader::file_of(address).unwrap_or_else(|| "an unknown file".to_owned())
}
