//! What an operator's application works on, in either place.

use crate::base::DatId;
use crate::comm::MessageBuffer;
use crate::forest::Batch;
use crate::operator::Plan;

/// One application.
pub struct Operands<'a> {
    pub plan: &'a Plan,
    /// y first.
    pub dats: &'a [DatId],
    pub value_bytes: usize,
}

/// Its messages.
pub struct Messages {
    pub batch: Batch,
    /// The outgoing and the incoming one.
    pub bags: (MessageBuffer, MessageBuffer),
}

impl Messages {
    pub fn is_empty(&self) -> bool {
        self.batch.outgoing.is_empty() && self.batch.incoming.is_empty()
    }
}
