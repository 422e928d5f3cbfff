//! Regions.

use std::ffi::c_int;

use super::handles::{self, show_region};
use super::types::{lop2_range, lop2_region};
use crate::abi::types::idx_g_t;
use crate::abi::{array, at_least, between, boundary};
use crate::base::{Error, Result};
use crate::grid::{self, AXES, Point, Region};
use crate::operator::{Combination, Recipe, Selection};

/// # Safety
/// `start` is NULL, or has `count` items for `'a`.
pub(super) unsafe fn long_array<'a, T>(start: *const T, count: idx_g_t, what: &str) -> Result<&'a [T]> {
    let len = usize::try_from(count).map_err(|_| Error::new(format!("{what} has the length {count}")))?;
    // SAFETY: the caller vouches for the array.
    unsafe { array(start, len, 1, what) }
}

/// # Safety
/// `at` is NULL, or has `ndim` coordinates.
pub(super) unsafe fn point_of(ndim: c_int, at: *const c_int, axes: usize) -> Result<Point> {
    // SAFETY: the caller vouches for the array.
    grid::point(unsafe { array(at, at_least(0, ndim, "the number of coordinates")?, 1, "the point") }?, axes)
}

/// A box, with a range for each of `ndim` axes. Its points are in row-major order: the last axis varies fastest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_region_box(ndim: c_int, ranges: *const lop2_range) -> lop2_region {
    boundary("lop2_region_box", || {
        // SAFETY: the program passes that many ranges.
        let ranges = unsafe { array(ranges, between(1, AXES, ndim, "the number of axes")?, 1, "the array of ranges") }?;
        let ranges: Vec<_> = ranges.iter().map(|range| [range.start, range.stop, range.step].map(i64::from)).collect();
        Ok(show_region(Recipe::new(Selection::Points(Region::of_ranges(&ranges)?))))
    })
}

/// Elements of any set, by their declared numbers; repeats are dropped. Ranks may all list the same, or each list some.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_region_list(count: idx_g_t, elements: *const idx_g_t) -> lop2_region {
    boundary("lop2_region_list", || {
        // SAFETY: the program passes that many numbers.
        let elements = unsafe { long_array(elements, count, "the list") }?;
        Ok(show_region(Recipe::new(Selection::list(elements.iter().copied()))))
    })
}

fn combine(call: &str, a: lop2_region, b: lop2_region, how: Combination) -> lop2_region {
    boundary(call, || Ok(show_region(handles::recipe(a)?.combine(&*handles::recipe(b)?, how)?)))
}

/// What is in either region. Both are points with the same axes, or both are lists.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_region_union(a: lop2_region, b: lop2_region) -> lop2_region {
    combine("lop2_region_union", a, b, Combination::Union)
}

/// What is in both.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_region_intersection(a: lop2_region, b: lop2_region) -> lop2_region {
    combine("lop2_region_intersection", a, b, Combination::Intersection)
}

/// What is in `a`, but not in `b`.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_region_difference(a: lop2_region, b: lop2_region) -> lop2_region {
    combine("lop2_region_difference", a, b, Combination::Difference)
}

/// The number of points, or of elements that this rank has listed.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_region_size(region: lop2_region) -> idx_g_t {
    boundary("lop2_region_size", || Ok(handles::region(region)?.size() as idx_g_t))
}

/// Whether a region has the point with these `ndim` coordinates. In a list, the one coordinate is an element's number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_region_contains(region: lop2_region, ndim: c_int, point: *const c_int) -> bool {
    boundary("lop2_region_contains", || {
        let region = handles::recipe(region)?;
        // SAFETY: the program passes that many coordinates.
        Ok(region.contains(&unsafe { point_of(ndim, point, region.selection().axes()) }?))
    })
}

/// Frees a region; NULL is ignored. Blocks and pieces keep what they need of it.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_region_free(region: lop2_region) {
    boundary("lop2_region_free", || if region.is_null() { Ok(()) } else { handles::forget_region(region) });
}
