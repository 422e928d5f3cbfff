//! Large working arrays. Set-up writes most of them once, so that page faults would be half its time.

use bytemuck::Zeroable;

const HUGE_PAGE: usize = 2 << 20;

/// `len` zeros, in huge pages where those fit.
pub fn zeros<T: Zeroable>(len: usize) -> Vec<T> {
    let mut values: Vec<T> = bytemuck::zeroed_vec(len);
    let start = values.as_mut_ptr().cast::<u8>();
    let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
    let whole_pages = size_of_val(values.as_slice()).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if whole_pages > 0 {
        // SAFETY: the range lies within the vector. The advice only affects speed, so its result is ignored.
        unsafe { libc::madvise(start.add(skipped).cast(), whole_pages, libc::MADV_HUGEPAGE) };
    }
    values
}

/// Collects `items`, in huge pages where those fit.
pub fn collect<T: Zeroable>(items: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let mut values = zeros(items.len());
    values.clear();
    values.extend(items);
    values
}
