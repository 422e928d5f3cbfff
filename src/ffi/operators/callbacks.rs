//! The program's functions, as an operator calls them.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::rc::Rc;

use super::types::{lop2_point, lop2_row, lop2_row_function, lop2_value_function};
use crate::base::{Error, Result, ensure};
use crate::operator::{RowWriter, Site, ValueFunction};

/// A row's first mistake waits here, so that the ranks can agree on one to report.
struct OpenRow<'a, 'b> {
    writer: &'a mut RowWriter<'b>,
    result: Result<()>,
}

thread_local! {
    /// The `OpenRow` of the callback that this thread is in.
    static OPEN_ROW: Cell<lop2_row> = const { Cell::new(null_mut()) };
}

fn show(site: &Site) -> lop2_point {
    lop2_point { element: site.element, ndim: site.axes as c_int, at: site.point.map(|coordinate| coordinate as c_int) }
}

fn no_function() -> Error {
    Error::new("the function is NULL")
}

/// # Safety
/// `function` takes `context` for as long as the result is used.
pub unsafe fn row_writer(
    function: lop2_row_function,
    context: *mut c_void,
) -> Result<impl FnMut(&Site, &mut RowWriter<'_>) -> Result<()>> {
    let function = function.ok_or_else(no_function)?;
    Ok(move |site: &Site, writer: &mut RowWriter<'_>| {
        let mut row = OpenRow { writer, result: Ok(()) };
        OPEN_ROW.set((&raw mut row).cast());
        // SAFETY: the caller vouches for the function.
        unsafe { function(&show(site), OPEN_ROW.get(), context) };
        OPEN_ROW.set(null_mut());
        row.result
    })
}

/// Adds to the row of the callback that is running.
pub fn write(handle: lop2_row, body: impl FnOnce(&mut RowWriter<'_>) -> Result<()>) -> Result<()> {
    ensure!(
        !handle.is_null() && handle == OPEN_ROW.get(),
        "a row can be written only by the callback that is given it"
    );
    // SAFETY: it is the row that `row_writer` has opened further up this thread's stack, and leaves alone meanwhile.
    let row = unsafe { &mut *handle.cast::<OpenRow<'_, '_>>() };
    if row.result.is_ok() {
        row.result = body(row.writer);
    }
    Ok(())
}

/// # Safety
/// `function` takes `context` for as long as the result is used, and writes no more components than y has.
pub unsafe fn value_function(function: lop2_value_function, context: *mut c_void) -> Result<Rc<ValueFunction>> {
    let function = function.ok_or_else(no_function)?;
    // SAFETY: the caller vouches for the function.
    Ok(Rc::new(move |site: &Site, time, y: &mut [f64]| unsafe { function(&show(site), time, y.as_mut_ptr(), context) }))
}
