//! Which generated loops run their main variant, and what happens when one falls back to the sequential one.

use regress::Regex;

use crate::abi::{Library, Text, with_library};
use crate::base::{Error, Result, bail};
use crate::events::Notices;

#[derive(Default)]
pub struct Fallback {
    /// The patterns of `OP_WHITELIST`, once a loop has asked.
    whitelist: Option<Vec<Regex>>,
}

impl Fallback {
    /// Whether the whole of `name` matches a line of the file `OP_WHITELIST`, or there is none.
    pub fn allows(&mut self, notices: &Notices, name: &str) -> Result<bool> {
        let patterns = match &mut self.whitelist {
            Some(patterns) => patterns,
            unread => unread.insert(read_whitelist(notices)?),
        };
        Ok(patterns.is_empty() || patterns.iter().any(|pattern| pattern.find(name).is_some()))
    }

    /// Does what `OP_FALLBACK_MODE` says: nothing, give the `warning` (the default), or stop with the `error`.
    pub fn report(notices: &Notices, warning: &str, error: &str) -> Result<()> {
        match &*std::env::var_os("OP_FALLBACK_MODE").unwrap_or_default().to_string_lossy() {
            "silent" => {}
            "" | "warn" | "warning" => notices.notice(format!("warning: {warning}")),
            "error" => bail!("{error}, and OP_FALLBACK_MODE is error"),
            other => bail!("OP_FALLBACK_MODE is {other:?}, but must be silent, warn, warning or error"),
        }
        Ok(())
    }
}

fn read_whitelist(notices: &Notices) -> Result<Vec<Regex>> {
    let Some(path) = std::env::var_os("OP_WHITELIST").filter(|path| !path.is_empty()) else { return Ok(Vec::new()) };
    let lines = std::fs::read_to_string(&path).unwrap_or_else(|error| {
        notices.notice(format!("warning: OP_WHITELIST: cannot read {path:?}, so all kernels are allowed: {error}"));
        String::new()
    });
    whitelist_patterns(&lines).map_err(|error| error.within(format_args!("OP_WHITELIST: {path:?}")))
}

/// For each line, the pattern that matches the whole of a name.
pub fn whitelist_patterns(lines: &str) -> Result<Vec<Regex>> {
    let pattern = |(line, number): (&str, usize)| {
        let whole = Regex::new(line).and_then(|_| Regex::new(&format!("^(?:{line})$")));
        whole.map_err(|error| Error::new(format!("line {number}, {line:?}: {error}")))
    };
    lines.lines().zip(1..).map(pattern).collect()
}

/// Whether a loop may run its main variant: its whole name matches a line of the file `OP_WHITELIST`, if there is one.
/// None may under `op_disable_device_execution`, and then falling back is silent.
#[unsafe(no_mangle)]
pub extern "C" fn op_check_whitelist(name: Text<'_>) -> bool {
    with_library("op_check_whitelist", |Library { extensions, runtime, .. }| {
        let name = name.to_str();
        Ok(!runtime.recorder.is_device_disabled
            && extensions.get::<Fallback>().allows(&runtime.context.notices, &name)?)
    })
}

/// Says that a loop falls back, which `OP_FALLBACK_MODE` makes `silent`, a warning (the default) or an `error`.
#[unsafe(no_mangle)]
pub extern "C" fn op_check_fallback_mode(name: Text<'_>) {
    with_library("op_check_fallback_mode", |Library { runtime, .. }| {
        if runtime.recorder.is_device_disabled {
            return Ok(());
        }
        let name = name.to_str();
        let warning = format!("using fallback kernel for {name}");
        let error = format!("no device kernel for {name}");
        Fallback::report(&runtime.context.notices, &warning, &error)
    });
}
