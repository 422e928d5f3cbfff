//! All that a plan for fronts depends on, beside the mesh. Dats go by their first use, so temporary ones share a plan.

use crate::base::{Access, DatId, MapId, SetId};
use crate::mesh::Mesh;
use crate::mesh::layout::{self, WORTH_SHARING};
use crate::pattern::{Kind, Pattern, Reach};
use crate::task::{Arg, LoopTask, Order};

/// Planning reckons time in the bytes that kernels load and store, of which a core gets through about 30 in a nanosecond.
pub type Cost = u64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub threads: usize,
    pub loops: Vec<Member>,
    /// The set of each dat that the loops use.
    pub dats: Vec<SetId>,
    /// The size of all those.
    pub bytes: usize,
}

/// One of the loops.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    pub set: SetId,
    pub reach: Reach,
    /// Of one element.
    pub cost: Cost,
    /// The bytes that it must move.
    pub traffic: usize,
    /// Only those of dats that change during the chain. The others put nothing in order.
    pub uses: Vec<Use>,
    /// The dats whose halos are exchanged just before it.
    pub exchanged: Vec<usize>,
    /// Whether elements that write one row must do so in their order.
    pub keeps_order: bool,
    pub results: Results,
}

/// One way from a loop's elements to a dat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Use {
    pub dat: usize,
    pub map: Option<MapId>,
    /// Whether the loop writes the dat, in this way or another.
    pub writes: bool,
}

/// Where a loop's owned elements write its globals. That is never in the variables, which an earlier loop may be reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Results {
    /// It writes none, or sees to them itself.
    None,
    /// To one record, in the order of the elements.
    InTurn,
    /// To a record for each thread.
    ByThread,
    /// To a record for each ascending range of elements, so that a tie can still go to the first.
    ByRange,
}

impl Signature {
    /// `exchanged` has the dats whose halos are exchanged before each loop.
    pub fn new<'a>(
        mesh: &Mesh,
        loops: impl Iterator<Item = (&'a LoopTask, &'a [DatId])>,
        threads: usize,
        ranks: usize,
    ) -> Self {
        let mut holders = Vec::new();
        let mut number = |dat: DatId| {
            let holder = mesh.holder(dat);
            holders.iter().position(|&known| known == holder).unwrap_or_else(|| {
                holders.push(holder);
                holders.len() - 1
            })
        };
        let describe = |(task, exchanged): (&LoopTask, &[DatId])| {
            let checked = &*task.checked;
            let pattern = &checked.analysis.pattern;
            let is_short = mesh[checked.set].sizes.owned < WORTH_SHARING;
            Member {
                set: checked.set,
                reach: checked.analysis.reach,
                cost: cost(pattern),
                traffic: checked.analysis.traffic,
                uses: uses(&task.args, pattern, &mut number),
                exchanged: exchanged.iter().map(|&dat| number(dat)).collect(),
                keeps_order: threads == 1 && ranks == 1 || (threads == 1 || is_short) && pattern.needs_colours(),
                results: results(task, threads, ranks, is_short),
            }
        };
        let loops = loops.map(describe).collect();
        let bytes_of = |&dat: &DatId| layout::extent(mesh[mesh[dat].set].sizes.owned, mesh[dat].shape.row_bytes());
        let dats = holders.iter().map(|&dat| mesh[dat].set).collect();
        Self { threads, loops, dats, bytes: holders.iter().map(bytes_of).sum() }.without_constant_dats()
    }

    pub fn without_constant_dats(mut self) -> Self {
        let mut changes = vec![false; self.dats.len()];
        for member in &self.loops {
            let written = member.uses.iter().filter(|it| it.writes).map(|it| it.dat);
            for dat in written.chain(member.exchanged.iter().copied()) {
                changes[dat] = true;
            }
        }
        for member in &mut self.loops {
            member.uses.retain(|it| changes[it.dat]);
        }
        self
    }

    /// The memory that it takes itself.
    pub fn own_bytes(&self) -> usize {
        self.loops.iter().map(|member| size_of::<Member>() + member.uses.capacity() * size_of::<Use>()).sum()
    }

    /// The maps that dependences go through, with repeats.
    pub fn maps(&self) -> impl Iterator<Item = MapId> {
        self.loops.iter().flat_map(Member::maps)
    }
}

impl Member {
    pub fn maps(&self) -> impl Iterator<Item = MapId> {
        self.uses.iter().filter_map(|it| it.map)
    }
}

fn uses(args: &[Arg], pattern: &Pattern, mut number: impl FnMut(DatId) -> usize) -> Vec<Use> {
    let mut uses: Vec<Use> = Vec::with_capacity(args.len());
    for (position, arg) in args.iter().enumerate() {
        let Some(arg) = arg.dat() else { continue };
        let way = Use { dat: number(arg.dat), map: arg.via.map(|via| via.map), writes: pattern.is_written(position) };
        if !uses.contains(&way) {
            uses.push(way);
        }
    }
    uses
}

fn cost(pattern: &Pattern) -> Cost {
    const FOR_ANY_ELEMENT: usize = 8;
    const FOR_AN_ENTRY: usize = 16;
    let of_dats = pattern.0.iter().filter(|arg| arg.kind == Kind::Dat).map(|arg| {
        let passes = if matches!(arg.access, Access::Read | Access::Write) { 1 } else { 2 };
        arg.rows() * (passes * arg.row_bytes() + usize::from(arg.indirect) * FOR_AN_ENTRY)
    });
    (FOR_ANY_ELEMENT + of_dats.sum::<usize>()) as Cost
}

/// Whichever element a loop would pick by itself, it must pick in fronts too.
fn results(task: &LoopTask, threads: usize, ranks: usize, is_short: bool) -> Results {
    let record = &task.checked.analysis.record;
    let picks = record.picked().next().is_some();
    match threads {
        // A tally settles ties in any order, and has its own records.
        _ if record.fields.is_empty() || task.order() == Order::Tallied => Results::None,
        // With several ranks, a block that waited for a halo would hold up all that follow it.
        1 if ranks == 1 => Results::InTurn,
        1 if picks && !task.checked.picks_the_first_of_equals() => Results::InTurn,
        _ if picks && is_short => Results::InTurn,
        _ if picks => Results::ByRange,
        _ => Results::ByThread,
    }
}
