//! What a translation tells the user.

/// What became of one `op_par_loop` call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// The call's file, line and kernel.
    pub call: String,
    /// How it runs on a CPU, and why.
    pub cpu: String,
    /// Why it runs on one thread, if so.
    pub serial_reason: Option<String>,
    /// Why it cannot run on a GPU, if so.
    pub host_reason: Option<String>,
    /// What its kernel does with its parameters, if that is known.
    pub usage: Option<String>,
    /// What all this depends on that only a run can show.
    pub at_run_time: Vec<String>,
}
