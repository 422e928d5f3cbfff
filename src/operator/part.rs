//! What kernels run: parts, in each of which all rows have one shape.

use bytemuck::{Pod, Zeroable};

use crate::base::Local;

/// The loops of a nest.
pub const LEVELS: usize = crate::grid::AXES;
/// The rows whose terms are stored side by side. That fills a CPU's pipelines, and a GPU's memory sectors.
pub const BUNDLE: usize = 8;

/// One of the tables that kernels read.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct TableId(u32);

impl TableId {
    /// What the operator's functions give.
    pub const VALUES: Self = Self(0);
    /// The dat that is written.
    pub const Y: Self = Self::dat(0);

    /// An input's dat.
    pub const fn dat(input: usize) -> Self {
        Self(2 * input as u32 + 1)
    }

    /// Copies of an input's rows: those of other ranks, and those that the operator overwrites.
    pub const fn copies(input: usize) -> Self {
        Self(2 * input as u32 + 2)
    }

    /// Whether it is an input's dat.
    pub const fn is_dat(self) -> bool {
        self.0 % 2 == 1
    }

    /// The number of tables, given that of inputs.
    pub const fn count(inputs: usize) -> usize {
        2 * inputs + 1
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Consecutive terms that read one table: `Group` in `operator.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct Group {
    /// What they read.
    pub table: TableId,
    pub terms: u32,
    /// Where the matrix that multiplies their sum starts among the plan's, or [`Self::UNMIXED`].
    pub mix: u32,
}

impl Group {
    /// The terms are added to the row as they are.
    pub const UNMIXED: u32 = u32::MAX;

    #[inline(always)]
    pub fn is_mixed(&self) -> bool {
        self.mix != Self::UNMIXED
    }
}

/// One row, in terms of this rank's tables.
#[derive(Debug, Default)]
pub struct Placed {
    pub row: Local,
    pub groups: Vec<Group>,
    /// Each term's row in its table, and its weight.
    pub terms: Vec<(Local, f64)>,
    /// Whether it reads anything that comes in a message, or a shared sum.
    pub waits: bool,
}

/// The rows of a table that a nest goes through: `Walk` in `operator.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Walk {
    pub start: i32,
    /// How far each loop moves on, from the innermost.
    pub steps: [i32; LEVELS],
}

/// Rows that need no indices: all have the same weights, and they and their columns are evenly spaced.
#[derive(Clone, Debug)]
pub struct Nest {
    /// The length of each loop, from the innermost.
    pub counts: [u32; LEVELS],
    /// That of y, and then that of each term.
    pub walks: Vec<Walk>,
    /// One for each term.
    pub weights: Vec<f64>,
}

impl Nest {
    /// Visits the rows of one of its walks.
    fn follow(&self, walk: &Walk, visit: &mut impl FnMut(Local)) {
        let turns =
            |from: i32, level: usize| (0..self.counts[level] as i32).map(move |turn| from + turn * walk.steps[level]);
        let lines = turns(walk.start, 3).flat_map(|from| turns(from, 2)).flat_map(|from| turns(from, 1));
        lines.flat_map(|from| turns(from, 0)).for_each(|row| visit(Local(row as u32)));
    }
}

/// Rows with stored indices, in bundles of [`BUNDLE`].
///
/// A row has a slot for each term. A mixed group has one more before its terms, whose column says where the row's own
/// matrix starts.
#[derive(Clone, Debug, Default)]
pub struct Bundles {
    /// Ascending.
    pub rows: Vec<Local>,
    /// The slots of a row.
    pub slots: usize,
    /// By bundle, then by slot.
    pub columns: Vec<[u32; BUNDLE]>,
    /// Likewise.
    pub weights: Vec<[f64; BUNDLE]>,
}

#[derive(Clone, Debug)]
pub enum Body {
    Nest(Nest),
    Bundles(Bundles),
}

/// Rows of one shape.
#[derive(Clone, Debug)]
pub struct Part {
    /// The shape.
    pub groups: Vec<Group>,
    /// Whether they read anything that comes in a message, or a shared sum.
    pub waits: bool,
    pub body: Body,
}

impl Part {
    pub fn rows(&self) -> usize {
        match &self.body {
            Body::Nest(nest) => nest.counts.iter().map(|&count| count as usize).product(),
            Body::Bundles(bundles) => bundles.rows.len(),
        }
    }

    /// The row of y that it starts with.
    pub fn first_row(&self) -> usize {
        match &self.body {
            Body::Nest(nest) => nest.walks[0].start as usize,
            Body::Bundles(bundles) => bundles.rows[0].index(),
        }
    }

    /// Visits the rows that it writes.
    pub fn for_each_target(&self, visit: &mut impl FnMut(Local)) {
        match &self.body {
            Body::Nest(nest) => nest.follow(&nest.walks[0], visit),
            Body::Bundles(bundles) => bundles.rows.iter().copied().for_each(visit),
        }
    }

    /// Visits the row of each term that reads a table.
    pub fn for_each_column(&self, table: TableId, visit: &mut impl FnMut(Local)) {
        let mut first = 0;
        for group in &self.groups {
            first += usize::from(group.is_mixed() && matches!(self.body, Body::Bundles(_)));
            let slots = first..first + group.terms as usize;
            first = slots.end;
            for slot in slots.filter(|_| group.table == table) {
                match &self.body {
                    Body::Nest(nest) => nest.follow(&nest.walks[slot + 1], visit),
                    Body::Bundles(bundles) => {
                        let columns = bundles.columns.iter().skip(slot).step_by(bundles.slots).flatten();
                        columns.take(bundles.rows.len()).for_each(|&column| visit(Local(column)));
                    }
                }
            }
        }
    }

    /// The terms of each row.
    pub fn terms(&self) -> usize {
        self.groups.iter().map(|group| group.terms as usize).sum()
    }

    /// A measure of its time.
    pub fn work(&self) -> usize {
        self.rows() * (self.terms() + 1)
    }

    /// The size of its description.
    pub fn stored_bytes(&self) -> usize {
        size_of_val(&self.groups[..])
            + match &self.body {
                Body::Nest(Nest { counts, walks, weights }) => {
                    size_of_val(counts) + size_of_val(&walks[..]) + size_of_val(&weights[..])
                }
                Body::Bundles(Bundles { rows, columns, weights, .. }) => {
                    size_of_val(&rows[..]) + size_of_val(&columns[..]) + size_of_val(&weights[..])
                }
            }
    }
}
