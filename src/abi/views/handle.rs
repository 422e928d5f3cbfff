//! Structures at fixed addresses, which C reads and writes between our calls.

use std::ptr::NonNull;

use crate::abi::faults::{self, Guard, Guardable};
use crate::base::Error;

/// A value at a fixed address.
pub struct Pinned<T>(NonNull<T>);

impl<T> Pinned<T> {
    pub fn new(value: T) -> Self {
        Self(NonNull::from(Box::leak(Box::new(value))))
    }

    /// # Safety
    /// All zeros is a valid `T`.
    pub unsafe fn zeroed() -> Self {
        // SAFETY: the caller vouches for the value.
        Self::new(unsafe { std::mem::zeroed() })
    }

    pub fn as_ptr(&self) -> *mut T {
        self.0.as_ptr()
    }

    #[inline]
    pub fn view(&self) -> &T {
        // SAFETY: the value is ours, and C does not run while the reference is in use.
        unsafe { self.0.as_ref() }
    }

    pub fn get(&mut self) -> &mut T {
        // SAFETY: as for `view`.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        // SAFETY: it came from a `Box` in `new`.
        drop(unsafe { Box::from_raw(self.as_ptr()) });
    }
}

/// The structure of a dat or a map. The library never follows its address, since that may be guarded.
pub enum Handle<T: Guardable> {
    Plain(Pinned<T>),
    Guarded(Guard<T>),
}

impl<T: Guardable> Handle<T> {
    /// One that is guarded if that is `wanted` and possible. It starts open.
    pub fn new(fields: T, wanted: bool) -> Self {
        let guard = if wanted && faults::catch() { Guard::new(fields) } else { None };
        guard.map_or_else(|| Self::Plain(Pinned::new(fields)), Self::Guarded)
    }

    pub fn as_ptr(&self) -> *mut T {
        match self {
            Self::Plain(pinned) => pinned.as_ptr(),
            Self::Guarded(guard) => guard.as_ptr(),
        }
    }

    #[inline]
    pub fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        match self {
            Self::Plain(pinned) => look(pinned.view()),
            Self::Guarded(guard) => look(&guard.read()),
        }
    }

    #[inline]
    pub fn update(&mut self, change: impl FnOnce(&mut T)) {
        match self {
            Self::Plain(pinned) => change(pinned.get()),
            Self::Guarded(guard) => guard.update(change),
        }
    }

    /// Whether the program has surely not touched the array's field since [`Self::seal`].
    #[inline]
    pub fn is_sealed(&self) -> bool {
        matches!(self, Self::Guarded(guard) if guard.is_sealed())
    }

    /// Has `on_touch` run just before the program next touches the array's field, if the handle is guarded.
    pub fn seal(&mut self, on_touch: impl Fn(&mut T) + Send + 'static) {
        if let Self::Guarded(guard) = self {
            guard.seal(Box::new(on_touch));
        }
    }

    /// Ends the watch on the field, without running what waited for it.
    pub fn open(&mut self) {
        if let Self::Guarded(guard) = self {
            guard.open();
        }
    }
}

/// The error for a handle that is not one of ours. It is never followed, since it may point anywhere.
pub fn unknown_handle<T>(kind: &str, handle: *mut T) -> Error {
    Error::new(if handle.is_null() {
        format!("the {kind} is NULL")
    } else {
        format!("{handle:p} is not a declared {kind}")
    })
}
