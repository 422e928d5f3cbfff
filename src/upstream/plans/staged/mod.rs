//! The plans of upstream's generated code: coloured blocks of coloured elements, each block with its own short numbering
//! of the rows that it reaches. Tables have the types and the order that C reads.

mod check;
mod colours;
mod costs;
mod numbering;
mod plan;
mod request;
#[cfg(test)]
mod tests;

use crate::mesh::Mesh;
pub use plan::{StagedPlan, Tables};
pub use request::{PlanArg, Request, Staging};

impl StagedPlan {
    pub fn new(mesh: &Mesh, request: &Request) -> Self {
        let mut plan = Self::default();
        if request.staging == Staging::Flat {
            plan.colour_flat(mesh, request);
        } else {
            plan.colour_blocks(mesh, request);
            plan.colour_elements(mesh, request);
        }
        plan.number_rows(mesh, request);
        plan.count_costs(mesh, request);
        plan
    }
}
