//! What the handles stand for. A handle is a number that is never used twice, so a stale one is always known as such.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::types::{lop2_block, lop2_operator, lop2_region};
use crate::abi::lock;
use crate::abi::views::unknown_handle;
use crate::base::Result;
use crate::grid::Block;
use crate::operator::{Recipe, Selection};
use crate::task::HeldOperator;

// These two are apart from the library, so that callbacks may ask about them.
static REGIONS: Mutex<BTreeMap<usize, Arc<Recipe>>> = Mutex::new(BTreeMap::new());
static BLOCKS: Mutex<BTreeMap<usize, Arc<Block>>> = Mutex::new(BTreeMap::new());

fn new_handle<T>() -> *mut T {
    static NEXT: AtomicUsize = AtomicUsize::new(16);
    std::ptr::without_provenance_mut(NEXT.fetch_add(16, Relaxed))
}

fn show<H, T>(list: &Mutex<BTreeMap<usize, Arc<T>>>, item: Arc<T>) -> *mut H {
    let handle: *mut H = new_handle();
    lock(list).insert(handle.addr(), item);
    handle
}

pub fn show_region(region: Recipe) -> lop2_region {
    show(&REGIONS, Arc::new(region))
}

pub fn region(handle: lop2_region) -> Result<Arc<Selection>> {
    Ok(Arc::clone(recipe(handle)?.selection()))
}

pub fn recipe(handle: lop2_region) -> Result<Arc<Recipe>> {
    lock(&REGIONS).get(&handle.addr()).cloned().ok_or_else(|| unknown_handle("region", handle))
}

pub fn forget_region(handle: lop2_region) -> Result<()> {
    lock(&REGIONS).remove(&handle.addr()).map(drop).ok_or_else(|| unknown_handle("region", handle))
}

pub fn block(handle: lop2_block) -> Result<Arc<Block>> {
    lock(&BLOCKS).get(&handle.addr()).cloned().ok_or_else(|| unknown_handle("block", handle))
}

/// The library's operators. The blocks end with them.
#[derive(Default)]
pub struct Operators(FxHashMap<usize, HeldOperator>);

impl Operators {
    pub(super) fn show_block(&self, block: Arc<Block>) -> lop2_block {
        show(&BLOCKS, block)
    }

    pub(super) fn show(&mut self, operator: HeldOperator) -> lop2_operator {
        let handle: lop2_operator = new_handle();
        self.0.insert(handle.addr(), operator);
        handle
    }

    pub(super) fn get(&self, handle: lop2_operator) -> Result<&HeldOperator> {
        self.0.get(&handle.addr()).ok_or_else(|| unknown_handle("operator", handle))
    }

    pub(super) fn get_mut(&mut self, handle: lop2_operator) -> Result<&mut HeldOperator> {
        self.0.get_mut(&handle.addr()).ok_or_else(|| unknown_handle("operator", handle))
    }

    pub(super) fn free(&mut self, handle: lop2_operator) {
        self.0.remove(&handle.addr());
    }
}

impl Drop for Operators {
    fn drop(&mut self) {
        lock(&BLOCKS).clear();
    }
}
