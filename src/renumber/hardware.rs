//! What an order is made for.

/// What will run the loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hardware {
    /// This many CPU threads.
    Cpu(usize),
    /// A GPU.
    Gpu,
    /// Anything, as for an order that is stored. One front crosses the whole mesh, so shares may end anywhere.
    Unknown,
}

impl Hardware {
    /// The threads that have shares of the sets.
    pub fn threads(self) -> usize {
        if let Self::Cpu(threads) = self { threads } else { 1 }
    }
}
