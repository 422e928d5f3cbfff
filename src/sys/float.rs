//! A thread's floating-point environment: its mode, which decides results, and the flags that record exceptions.

use std::ffi::c_int;
use std::marker::PhantomData;

/// Large enough for any system's `fenv_t`.
type Environment = [u64; 8];
/// The C library keeps only the bits that are exceptions.
const ALL_FLAGS: c_int = -1;

unsafe extern "C" {
    safe fn fegetmode(mode: &mut u64) -> c_int;
    fn fesetmode(mode: &u64) -> c_int;
    safe fn fegetenv(environment: &mut Environment) -> c_int;
    fn fesetenv(environment: &Environment) -> c_int;
    safe fn fetestexcept(flags: c_int) -> c_int;
    safe fn feclearexcept(flags: c_int) -> c_int;
    safe fn fesetexcept(flags: c_int) -> c_int;
}

/// The bits of `femode_t`, which has the x87's control word, and above it MXCSR.
#[cfg(target_arch = "x86_64")]
mod bits {
    pub const MODE: u64 = 0xFFC0 << 32 | 0xFFFF;
    pub const STANDARD: u64 = 0x1F80 << 32 | 0x037F;
    pub const ROUNDING: u64 = 0x6000 << 32 | 0x0C00;
    pub const FLUSHING: u64 = 0x8040 << 32;
    pub const TRAPS: u64 = 0x1F80 << 32 | 0x003F;
}

/// The bits of `femode_t`, which is Arm's FPCR.
#[cfg(not(target_arch = "x86_64"))]
mod bits {
    pub const MODE: u64 = 0xFFFF_FFFF;
    pub const STANDARD: u64 = 0;
    pub const ROUNDING: u64 = 3 << 22;
    pub const FLUSHING: u64 = 1 << 24;
    pub const TRAPS: u64 = 0x9F << 8;
}

/// The rounding direction, the treatment of subnormal numbers, and the traps that are enabled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode(u64);

impl Mode {
    /// IEEE 754's default: to nearest, with subnormal numbers, and without traps.
    pub const STANDARD: Self = Self(bits::STANDARD);

    #[inline]
    pub fn current() -> Self {
        let mut mode = 0;
        fegetmode(&mut mode);
        Self(mode & bits::MODE)
    }

    /// Whether it rounds otherwise than to nearest.
    pub fn rounds_directedly(self) -> bool {
        self.differs_in(bits::ROUNDING)
    }

    /// Whether it takes subnormal results or operands for zero.
    pub fn flushes_to_zero(self) -> bool {
        self.differs_in(bits::FLUSHING)
    }

    /// Whether any exception raises `SIGFPE`.
    pub fn has_traps(self) -> bool {
        self.differs_in(bits::TRAPS)
    }

    fn differs_in(self, bits: u64) -> bool {
        (self.0 ^ Self::STANDARD.0) & bits != 0
    }

    /// Makes it the calling thread's, whose flags are lost: the x87 would trap at once on one that is raised.
    fn install(self) {
        feclearexcept(ALL_FLAGS);
        // SAFETY: the bits are the standard ones, or those that a thread has had.
        unsafe { fesetmode(&self.0) };
    }
}

/// Sets flags of the calling thread's, without trapping.
pub fn set_flags(flags: c_int) {
    fesetexcept(flags);
}

/// One thread's mode and flags, for others that do part of its work.
#[derive(Clone, Copy, Debug)]
pub struct Snapshot {
    mode: Mode,
    flags: c_int,
}

impl Snapshot {
    #[inline]
    pub fn take() -> Self {
        Self { mode: Mode::current(), flags: fetestexcept(ALL_FLAGS) }
    }

    /// Gives the calling thread this mode, and clears its flags if it has others than these.
    #[inline]
    pub fn adopt(self) {
        if Mode::current() != self.mode {
            self.mode.install();
        } else if self.new_flags() != 0 {
            feclearexcept(ALL_FLAGS);
        }
    }

    /// Gives the thread that it was taken from this mode and these flags again.
    pub fn restore(self) {
        self.adopt();
        if fetestexcept(ALL_FLAGS) != self.flags {
            set_flags(self.flags);
        }
    }

    /// The calling thread's flags that are not among these.
    #[inline]
    pub fn new_flags(self) -> c_int {
        fetestexcept(ALL_FLAGS) & !self.flags
    }
}

/// While this lasts, the calling thread has the standard mode. It is for the library's own arithmetic, and for that of
/// the compilers, drivers and partitioners which it calls.
pub struct StandardMode {
    /// `None` if the mode was standard already.
    before: Option<Environment>,
    _of_this_thread: PhantomData<*const ()>,
}

impl StandardMode {
    /// Sets the program's mode aside.
    #[inline]
    pub fn enter() -> Self {
        let mut before = None;
        if Mode::current() != Mode::STANDARD {
            fegetenv(before.insert(Environment::default()));
            Mode::STANDARD.install();
        }
        Self { before, _of_this_thread: PhantomData }
    }
}

impl Drop for StandardMode {
    #[inline]
    fn drop(&mut self) {
        if let Some(before) = &self.before {
            // SAFETY: `fegetenv` has filled it in.
            unsafe { fesetenv(before) };
        }
    }
}
