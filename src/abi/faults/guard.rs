//! Learns when the program touches one field of a structure: `dat->data` or `map->map`.
//!
//! Protecting the array itself would make `write`, `read` and MPI fail on it. But whoever wants the array must first
//! load its address, with an ordinary instruction. So the structure lies across two pages of its own, of which one is
//! closed, and the fault tells.
//!
//! The boundary runs through the field, so closing either page guards it. A touch of another field only swaps the two
//! pages' roles, and does not count.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, Weak};

use super::handlers::hold;

/// Each guard takes two of the 65,530 mappings that Linux allows a process.
const MOST_GUARDS: usize = 8192;
const WORD: usize = size_of::<u32>();

/// The guards, by the address of their first page.
static GUARDS: Mutex<BTreeMap<usize, Weak<dyn Faulting>>> = Mutex::new(BTreeMap::new());

/// A C structure with a pointer to guard.
///
/// # Safety
/// Any bytes that C stores in it are a valid value, and it has a pointer at `FIELD`.
pub unsafe trait Guardable: Copy + 'static {
    /// Where the pointer is.
    const FIELD: usize;
    /// Where the second page starts.
    const BOUNDARY: usize = Self::FIELD + WORD;
}

/// A fault does not drop it, since a handler that looks may have interrupted `malloc`.
type OnTouch<T> = Box<dyn Fn(&mut T) + Send>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Front,
    Back,
}

impl Side {
    fn words<T: Guardable>(self) -> Range<usize> {
        match self {
            Self::Front => 0..T::BOUNDARY / WORD,
            Self::Back => T::BOUNDARY / WORD..size_of::<T>() / WORD,
        }
    }
}

/// A structure as words, so that its padding stays defined.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Image([u32; 32]);

impl Image {
    fn fields<T: Guardable>(&mut self) -> &mut T {
        const { assert!(size_of::<T>() <= size_of::<Self>() && align_of::<T>() <= align_of::<Self>()) };
        // SAFETY: it fits, and was made from such a value.
        unsafe { &mut *self.0.as_mut_ptr().cast() }
    }
}

struct State<T> {
    /// The truth for the closed side, so that the library can read and write that at no cost.
    image: Image,
    closed: Option<Side>,
    on_touch: Option<OnTouch<T>>,
}

struct Pages<T> {
    /// The address of the first of two.
    start: usize,
    page: usize,
    is_sealed: AtomicBool,
    state: Mutex<State<T>>,
}

impl<T: Guardable> Pages<T> {
    fn address(&self) -> usize {
        self.start + self.page - T::BOUNDARY
    }

    fn word(&self, number: usize) -> *mut u32 {
        std::ptr::with_exposed_provenance_mut(self.address() + number * WORD)
    }

    fn protect(&self, side: Side, protection: i32) -> bool {
        let page = self.start + if side == Side::Back { self.page } else { 0 };
        // SAFETY: the page is ours, and no reference points into it.
        unsafe { libc::mprotect(std::ptr::with_exposed_provenance_mut(page), self.page, protection) == 0 }
    }

    /// Copies a side that can be read into the image.
    fn load(&self, side: Side, image: &mut Image) {
        for number in side.words::<T>() {
            // SAFETY: the word is within the pages, and aligned.
            image.0[number] = unsafe { self.word(number).read_volatile() };
        }
    }

    /// Writes to an open side the words in which `image` differs from what it held `before`.
    fn store(&self, side: Side, before: &Image, image: &Image) {
        for number in side.words::<T>().filter(|&number| before.0[number] != image.0[number]) {
            // SAFETY: the word is within the pages, and aligned.
            unsafe { self.word(number).write_volatile(image.0[number]) };
        }
    }

    fn refresh(&self, state: &mut State<T>) {
        for side in [Side::Front, Side::Back] {
            if state.closed != Some(side) {
                self.load(side, &mut state.image);
            }
        }
    }

    fn change(&self, state: &mut State<T>, change: impl FnOnce(&mut T)) {
        self.refresh(state);
        let before = state.image;
        change(state.image.fields());
        for side in [Side::Front, Side::Back] {
            if state.closed != Some(side) {
                self.store(side, &before, &state.image);
            }
        }
        // Another thread may read the pointer the moment that its page opens, so that one field cannot wait.
        let pointer = T::FIELD / WORD..(T::FIELD + size_of::<usize>()) / WORD;
        if let Some(side) = state.closed.filter(|_| before.0[pointer.clone()] != state.image.0[pointer]) {
            self.open_side(side, &state.image);
            self.protect(side, libc::PROT_NONE);
        }
    }

    fn open_side(&self, side: Side, image: &Image) {
        self.protect(side, libc::PROT_READ | libc::PROT_WRITE);
        let mut shown = *image;
        self.load(side, &mut shown);
        self.store(side, &shown, image);
    }

    /// Closes a side, and only then opens the other. Writes stop first, so that the image misses none.
    fn close_side(&self, state: &mut State<T>, side: Side) -> bool {
        if !self.protect(side, libc::PROT_READ) {
            return false;
        }
        self.load(side, &mut state.image);
        self.protect(side, libc::PROT_NONE);
        if let Some(other) = state.closed.replace(side) {
            self.open_side(other, &state.image);
        }
        true
    }

    fn open(&self, state: &mut State<T>) {
        self.is_sealed.store(false, Release);
        if let Some(side) = state.closed.take() {
            self.open_side(side, &state.image);
        }
    }
}

impl<T> Drop for Pages<T> {
    fn drop(&mut self) {
        hold(&GUARDS).remove(&self.start);
        // SAFETY: mapped in `Guard::new` with this size.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(self.start), 2 * self.page) };
    }
}

trait Faulting: Send + Sync {
    /// Lets the access to `address` succeed when it is tried again. Returns false if that is not in these pages.
    fn admit(&self, address: usize) -> bool;

    /// Whether `address` is in the guarded field.
    fn is_pointer(&self, address: usize) -> bool;
}

impl<T: Guardable> Faulting for Pages<T> {
    fn admit(&self, address: usize) -> bool {
        if address >= self.start + 2 * self.page {
            return false;
        }
        let mut state = hold(&self.state);
        let (wanted, other) =
            if address < self.start + self.page { (Side::Front, Side::Back) } else { (Side::Back, Side::Front) };
        if state.closed != Some(wanted) {
            // Another thread was quicker.
            return true;
        }
        if self.is_pointer(address) || !self.close_side(&mut state, other) {
            if let Some(on_touch) = state.on_touch.take() {
                self.change(&mut state, &on_touch);
                state.on_touch = Some(on_touch);
            }
            self.open(&mut state);
        }
        true
    }

    fn is_pointer(&self, address: usize) -> bool {
        address.wrapping_sub(self.address() + T::FIELD) < size_of::<usize>()
    }
}

fn nearest_to(address: usize) -> Option<Arc<dyn Faulting>> {
    hold(&GUARDS).range(..=address).next_back().and_then(|(_, pages)| pages.upgrade())
}

/// Whether a fault at `address` is a touch of a guarded field.
pub fn is_look(address: usize) -> bool {
    nearest_to(address).is_some_and(|pages| pages.is_pointer(address))
}

/// Deals with a fault at `address`, and returns whether a guard had caused it.
pub fn admit(address: usize) -> bool {
    nearest_to(address).is_some_and(|pages| pages.admit(address))
}

/// A structure on two pages of its own.
pub struct Guard<T>(Arc<Pages<T>>);

impl<T: Guardable> Guard<T> {
    /// An open guard, unless this process can have no more.
    pub fn new(fields: T) -> Option<Self> {
        if hold(&GUARDS).len() >= MOST_GUARDS {
            return None;
        }
        // SAFETY: the call has no preconditions.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: an anonymous mapping at an address of the system's choice touches no existing memory.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), 2 * page, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return None;
        }
        let state = Mutex::new(State { image: Image([0; 32]), closed: None, on_touch: None });
        let pages = Arc::new(Pages { start: start.expose_provenance(), page, is_sealed: false.into(), state });
        hold(&GUARDS).insert(pages.start, Arc::downgrade(&pages) as Weak<dyn Faulting>);
        let guard = Self(pages);
        // SAFETY: the structure lies within the pages, which are open.
        unsafe { guard.as_ptr().write_unaligned(fields) };
        Some(guard)
    }

    /// The address for C. It is aligned only to four bytes.
    pub fn as_ptr(&self) -> *mut T {
        self.0.word(0).cast()
    }

    pub fn read(&self) -> T {
        let mut state = hold(&self.0.state);
        self.0.refresh(&mut state);
        *state.image.fields()
    }

    pub fn update(&mut self, change: impl FnOnce(&mut T)) {
        self.0.change(&mut hold(&self.0.state), change);
    }

    #[inline]
    pub fn is_sealed(&self) -> bool {
        self.0.is_sealed.load(Acquire)
    }

    pub fn seal(&mut self, on_touch: OnTouch<T>) {
        let mut state = hold(&self.0.state);
        if state.closed.is_some() || self.0.close_side(&mut state, Side::Back) {
            state.on_touch = Some(on_touch);
            self.0.is_sealed.store(true, Release);
        }
    }

    pub fn open(&mut self) {
        self.0.open(&mut hold(&self.0.state));
    }
}
