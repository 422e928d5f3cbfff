//! What an argument needs if its kernel does, or may do, more with it than any access mode allows for.

/// What an argument needs beyond its mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Care {
    /// The elements run one after another, in the declared order.
    InTurn,
    /// The same, if two of them meet at one of this dat's rows. If it `leaks` into other results, a rank would need to
    /// see each change to its halo at once.
    #[allow(missing_docs)]
    Ordered { leaks: bool },
    /// This global passes from each element to the next, which ranks cannot do.
    Carried,
    /// This global keeps what the last element assigns. Ranks can tell which that is only if they agree.
    Assigned,
    /// This global has become a sum, and its starting value must not count once for each rank.
    StartsOnce,
    /// This `OP_READ` argument is most likely only read, but may be written.
    Doubted,
}

/// One of those, for one argument.
#[derive(Clone, Debug)]
pub struct Precaution {
    /// The position of the argument.
    pub position: usize,
    /// What it needs.
    pub care: Care,
    /// Which argument it is, and what the kernel does with it.
    pub misuse: String,
}
