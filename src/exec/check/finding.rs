//! What the checks have to say.

use serde::{Deserialize, Serialize};

/// What a finding is about, which decides whether it stops the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Topic {
    /// The kernel touches memory that it may not, or crashes.
    Memory,
    /// The kernel does not keep to OP_WRITE, OP_INC, OP_MIN or OP_MAX.
    Misuse,
    NonFinite,
    Order,
    /// The loop passes on a NaN that the program gave it.
    GivenNan,
    Unrepeatable,
    Unchecked,
}

impl Topic {
    /// Programs may mean to store an infinity, not care whose write stays, or run only where a misuse is harmless.
    pub fn can_be_meant(self) -> bool {
        matches!(self, Self::Misuse | Self::NonFinite | Self::Order)
    }

    pub fn is_fatal(self, lenient: bool) -> bool {
        self == Self::Memory || (self.can_be_meant() && !lenient)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    pub topic: Topic,
    /// Of several, the lowest is reported, so that it is the same however the mesh is split.
    pub precedence: (u64, u64),
    pub text: String,
}

impl Finding {
    /// About a whole loop.
    pub fn general(topic: Topic, text: impl Into<String>) -> Self {
        Self { topic, precedence: (0, 0), text: text.into() }
    }

    pub fn unrepeatable() -> Self {
        let text = "its kernel does something else when it is called again, so only dims, OP_READ and NaNs are checked";
        Self::general(Topic::Unrepeatable, text)
    }
}
