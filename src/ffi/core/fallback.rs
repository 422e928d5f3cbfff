//! Which generated loops run their main variant, and what happens when one falls back to the sequential one.

use std::ffi::c_char;

use regress::Regex;

use super::super::boundary::{text, with_library};
use crate::base::{Error, Result, bail};
use crate::runtime::Runtime;

#[derive(Default)]
pub(in crate::ffi) struct Fallback {
    /// The patterns of `OP_WHITELIST`, once a loop has asked.
    whitelist: Option<Vec<Regex>>,
}

fn read_whitelist(runtime: &mut Runtime) -> Result<Vec<Regex>> {
    let Some(path) = std::env::var_os("OP_WHITELIST").filter(|path| !path.is_empty()) else { return Ok(Vec::new()) };
    let lines = std::fs::read_to_string(&path).unwrap_or_else(|error| {
        runtime.notice(format!("warning: OP_WHITELIST: cannot read {path:?}, so all kernels are allowed: {error}"));
        String::new()
    });
    let pattern = |(line, number): (&str, usize)| {
        let whole = Regex::new(line).and_then(|_| Regex::new(&format!("^(?:{line})$")));
        whole.map_err(|error| Error::new(format!("OP_WHITELIST: line {number} of {path:?}, {line:?}: {error}")))
    };
    lines.lines().zip(1..).map(pattern).collect()
}

/// Whether a loop may run its main variant: its whole name matches a line of the file `OP_WHITELIST`, if there is one.
/// None may under `op_disable_device_execution`, and then falling back is silent.
/// None may under `op_disable_device_execution`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_check_whitelist(name: *const c_char) -> bool {
    with_library("op_check_whitelist", |library| {
        if library.runtime.options.device_disabled {
            return Ok(false);
        }
        let patterns = match &mut library.fallback.whitelist {
            Some(patterns) => patterns,
            unread => unread.insert(read_whitelist(&mut library.runtime)?),
        };
        // SAFETY: the program passes a string.
        let name = unsafe { text(name) };
        let listed = patterns.is_empty() || patterns.iter().any(|pattern| pattern.find(&name).is_some());
        Ok(listed && !library.runtime.options.device_disabled)
    })
}

/// Says that a loop falls back, which `OP_FALLBACK_MODE` makes `silent`, a warning (the default) or an `error`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_check_fallback_mode(name: *const c_char) {
    with_library("op_check_fallback_mode", |library| {
        // SAFETY: the program passes a string.
        let (name, mode) = (unsafe { text(name) }, std::env::var_os("OP_FALLBACK_MODE").unwrap_or_default());
        match &*mode.to_string_lossy() {
            _ if library.runtime.options.device_disabled => {}
            _ if library.runtime.options.device_disabled => {}
            "silent" => {}
            "" | "warn" | "warning" => library.runtime.notice(format!("warning: using fallback kernel for {name}")),
            "error" => bail!("no device kernel for {name}, and OP_FALLBACK_MODE is error"),
            other => bail!("OP_FALLBACK_MODE is {other:?}, but must be silent, warn, warning or error"),
        }
        Ok(())
    });
}
