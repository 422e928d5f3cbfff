//! The C heap, which the program shares with us, and what is said when it runs out.

use std::cell::Cell;
use std::ptr::NonNull;

use crate::base::Error;

thread_local! {
    /// The kind and the name of what this thread is allocating for, within [`for_object`].
    static OBJECT: Cell<Option<[NonNull<str>; 2]>> = const { Cell::new(None) };
    static MAY_REFUSE: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, whose tables have the size of the `kind` of object called `name`, so that a shortage names that.
pub fn for_object<T>(kind: &str, name: &str, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<[NonNull<str>; 2]>);
    impl Drop for Restore {
        fn drop(&mut self) {
            OBJECT.set(self.0);
        }
    }
    let _restore = Restore(OBJECT.replace(Some([kind.into(), name.into()])));
    work()
}

pub fn out_of_memory(bytes: usize) -> Error {
    Error::new(format!("out of host memory for {bytes} bytes"))
}

/// The same, with the object that this thread is allocating for.
pub fn shortage(bytes: usize) -> Error {
    // SAFETY: `for_object` withdraws the strings before its borrow of them ends.
    let object = OBJECT.get().map(|object| object.map(|text| unsafe { text.as_ref() }));
    match object {
        Some([kind, name]) => out_of_memory(bytes).within(format_args!("{kind} {name:?}")),
        None => out_of_memory(bytes),
    }
}

/// Runs an allocation whose caller reports a refusal. Any other that is refused stops the program.
pub fn fallibly<T>(allocate: impl FnOnce() -> T) -> T {
    let before = MAY_REFUSE.replace(true);
    let allocated = allocate();
    MAY_REFUSE.set(before);
    allocated
}

/// Whether this thread is within [`fallibly`].
pub fn may_refuse() -> bool {
    MAY_REFUSE.get()
}

/// From this size on, memory comes straight from the system, untouched, so that its first writer decides its NUMA node.
pub(super) const MAPPED_FROM: usize = 1 << 20;

/// Before a large array is made, gives the system back the pages of what has been freed. Such an array is not on the
/// heap, so it would otherwise stand beside the holes that the program's own set-up leaves there.
pub fn trim_before(bytes: usize) {
    if bytes >= MAPPED_FROM {
        #[cfg(target_env = "gnu")]
        // SAFETY: it has no preconditions, and changes no memory that is in use.
        unsafe {
            libc::malloc_trim(0);
        }
    }
}
