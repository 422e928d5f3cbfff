//! Moving dats between the host and the GPU, for programs that use both copies themselves.

use crate::abi::types::op_dat;
use crate::abi::{Library, with_library};
use crate::store::{Fresh, Place};

/// Brings a dat's current values to `dat->data`.
#[unsafe(no_mangle)]
pub extern "C" fn op_download_dat(dat: op_dat) {
    with_library("op_download_dat", |Library { views, runtime, .. }| {
        let dat = views.dat(&mut runtime.store, dat)?;
        runtime.store.make_current(dat, Place::Host)
    });
}

/// Copies `dat->data` to the GPU, if there is one.
#[unsafe(no_mangle)]
pub extern "C" fn op_upload_dat(dat: op_dat) {
    with_library("op_upload_dat", |Library { views, runtime, .. }| {
        let dat = views.dat(&mut runtime.store, dat)?;
        runtime.store.set_fresh(dat, Fresh::Only(Place::Host));
        runtime.store.upload(&[dat])
    });
}

/// Brings every dat's current values to the GPU, if there is one.
#[unsafe(no_mangle)]
pub extern "C" fn op_upload_all() {
    with_library("op_upload_all", |Library { views, runtime, .. }| {
        views.absorb_everything(&mut runtime.store)?;
        let dats: Vec<_> = runtime.store.mesh.dats().map(|(dat, _)| dat).collect();
        runtime.store.upload(&dats)
    });
}
