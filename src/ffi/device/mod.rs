//! `lop2/device_abi.h`: what upstream's generated GPU code needs from the library.

/// The buffers that generated code borrows.
#[derive(Default)]
pub(super) struct DeviceScratch {}
