//! The values that a lambda or a function object carries. Its translation takes each as a further `OP_READ` global.

use std::cell::Cell;

use lop2_loop_abi::{lop2_call, lop2_capture};

/// The bytes of each of a kernel's captures.
pub type Captured<'a> = [&'a [Cell<u8>]];

/// Those of a call, unless the call's compiler has put one where it cannot be found.
///
/// # Safety
/// The call comes from `op_seq.h`, `captures` are of its kernel, and its object outlives `'a`.
pub unsafe fn locate<'a>(call: &lop2_call, captures: &[lop2_capture]) -> Option<Vec<&'a [Cell<u8>]>> {
    // SAFETY: the caller vouches for all of them.
    captures.iter().map(|capture| unsafe { bytes_of(call, capture) }).collect()
}

/// # Safety
/// As for [`locate`].
unsafe fn bytes_of<'a>(call: &lop2_call, capture: &lop2_capture) -> Option<&'a [Cell<u8>]> {
    // SAFETY: the translator has given the offsets, and both ways to the holder check that it has the size which it had then.
    unsafe {
        let follow = |address: *const u8, is_pointer| if is_pointer { *address.cast::<*const u8>() } else { address };
        let object = call.object.as_ref()?;
        let holder = match usize::try_from(capture.closure_offset) {
            Ok(offset) if object.bytes == capture.closure_bytes => {
                follow(call.closure.cast::<u8>().add(offset), capture.by_address)
            }
            _ if capture.name.is_null() => return None,
            _ => object.find_capture?(call.closure, capture.name, capture.object_bytes).cast(),
        };
        let value = (!holder.is_null()).then(|| follow(holder.add(capture.offset), capture.is_reference))?;
        Some(std::slice::from_raw_parts(value.cast(), capture.bytes))
    }
}
