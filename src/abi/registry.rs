//! The process's one registry, which translated files fill before `main`.

use std::sync::{Mutex, MutexGuard};

use super::boundary::lock;
use crate::task::Registry;

static REGISTRY: Mutex<Registry> = Mutex::new(Registry::new());

pub fn registry() -> MutexGuard<'static, Registry> {
    lock(&REGISTRY)
}
