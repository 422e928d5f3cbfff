//! The calls of a fused kernel's stages.
//!
//! A kernel gets copies of its rows, which cost nothing once it is inlined. All loads from a dat use its first
//! argument's table, so that the compiler can tell which are repeated.

use std::ops::Range;

use lop2_loop_abi::device_source::{KERNEL, value_type};

use super::body::{Body, block, pointers, row_type, rows_of};
use super::held::HeldRows;
use super::names;
use super::visit::{Loads, Visit};
use crate::base::Access;
use crate::pattern::fusion::{Fusion, MapColumn};
use crate::pattern::{ArgPattern, Kind};

pub fn call_stages<'a>(body: &mut Body<'a>, fusion: &'a Fusion) {
    let mut held = HeldRows::new(fusion);
    let mut first = 0;
    while let Some(stage) = fusion.stages.get(first) {
        let end = (first + 1..fusion.stages.len()).find(|&next| !can_share_visits(fusion, first..next));
        let end = end.unwrap_or(fusion.stages.len());
        match &stage.gather {
            None => Call::new(body, &mut held, fusion, first).in_place(),
            Some(gather) => {
                for (number, list) in gather.lists.iter().enumerate().filter(|(_, list)| list.depth != Some(0)) {
                    let mut loads = Loads::default();
                    let call = |stage| Call::new(body, &mut held, fusion, stage).gathered(number, &mut loads);
                    let calls = (first..end).flat_map(call).collect();
                    let lines = for_each_visit(&names::visits(first, list), &loads.function(&fusion.pattern), calls);
                    body.lines.before.extend(lines);
                    held.visits += list.depth.unwrap_or(0);
                }
            }
        }
        first = end;
    }
    for row in &fusion.rows {
        held.store(body, row);
    }
}

fn for_each_visit(visits: &str, load: &str, calls: Vec<String>) -> Vec<String> {
    let run = block("[&](const auto &visit, const auto &rows)", calls);
    [vec![format!("{visits}[k].for_each({load},")], run, vec![");".to_owned()]].concat()
}

/// Whether the stage after some `earlier` ones can run within their visits. It then shares their loads and arithmetic.
fn can_share_visits(fusion: &Fusion, earlier: Range<usize>) -> bool {
    let stage = &fusion.stages[earlier.end];
    let dats = |stage| fusion.args(stage).map(|(_, arg)| arg).filter(|arg| arg.kind == Kind::Dat);
    let conflict =
        |a: &ArgPattern, b: &ArgPattern| a.same_dat_as == b.same_dat_as && (a.access.writes() || b.access.writes());
    let is_independent = |other| dats(stage).all(|a| dats(other).all(|b| !conflict(a, b)));
    stage.gather.as_ref().is_some_and(|gather| gather.repeats_lists)
        && fusion.stages[earlier].iter().all(is_independent)
}

/// The column that leads to one slot of an argument, or `None` for the element's own row.
fn column(arg: &ArgPattern, slot: usize) -> Option<MapColumn> {
    arg.indirect.then_some((arg.same_entry_as, slot))
}

/// One call of a stage's kernel.
struct Call<'a, 'b> {
    body: &'b mut Body<'a>,
    held: &'b mut HeldRows<'a>,
    fusion: &'a Fusion,
    stage: usize,
    /// Its copies of rows that it may change, by dat and column. Arguments that name one row share one.
    changed: Vec<((usize, Option<MapColumn>), String)>,
    before: Vec<String>,
    after: Vec<String>,
}

impl<'a, 'b> Call<'a, 'b> {
    fn new(body: &'b mut Body<'a>, held: &'b mut HeldRows<'a>, fusion: &'a Fusion, stage: usize) -> Self {
        Self { body, held, fusion, stage, changed: Vec::new(), before: Vec::new(), after: Vec::new() }
    }

    fn in_place(mut self) {
        let lines = self.statements(|call, position, slot| {
            let arg = call.arg(position);
            match arg.kind {
                Kind::Dat => call.row_in_place(position, slot),
                _ => call.other_than_dat(position, slot, &format!("{}[k]", rows_of(arg, slot))),
            }
        });
        self.body.lines.before.extend(lines);
    }

    /// The statements for a visit in one of its lists.
    fn gathered(mut self, list: usize, loads: &mut Loads) -> Vec<String> {
        let stage = &self.fusion.stages[self.stage];
        let gather = stage.gather.as_ref().expect("the stage is gathered");
        let mut visit = Visit::new(&self.fusion.pattern, stage, gather, &gather.lists[list], loads);
        self.statements(|call, position, slot| {
            let arg = call.arg(position);
            match arg.kind {
                Kind::Dat => call.gathered_row(&mut visit, position, slot),
                Kind::Index => call.other_than_dat(position, slot, &visit.number(column(arg, slot))),
                _ => call.other_than_dat(position, slot, ""),
            }
        })
    }

    /// The call itself, with what comes before and after. `pointer` gives each slot of each argument.
    fn statements(&mut self, mut pointer: impl FnMut(&mut Self, usize, usize) -> String) -> Vec<String> {
        let args = self.fusion.args(&self.fusion.stages[self.stage]);
        let argument = |(position, arg)| pointers(position, arg, |slot| pointer(self, position, slot));
        let arguments: Vec<String> = args.map(argument).collect();
        let call = format!("{}::{KERNEL}({});", names::namespace(self.stage), arguments.join(", "));
        self.before.drain(..).chain([call]).chain(self.after.drain(..)).collect()
    }

    fn other_than_dat(&mut self, position: usize, slot: usize, row: &str) -> String {
        let (statement, pointer) = self.body.other_than_dat(position, slot, row);
        self.before.extend(statement);
        pointer
    }

    fn row_in_place(&mut self, position: usize, slot: usize) -> String {
        let arg = self.arg(position);
        if arg.indirect && arg.access.writes() {
            return self.body.increment(position, slot);
        }
        if arg.indirect {
            // Entries that were fetched at the start would take registers throughout the visits.
            let loaded = match self.held.visits {
                0 => self.body.load(arg.same_dat_as, &rows_of(arg, slot)),
                _ => format!("p.table{}.load(p.column{}_{slot}[n[k]])", arg.same_dat_as, arg.same_entry_as),
            };
            return self.copy(position, slot, &loaded);
        }
        let held = self.held.hold(self.body, arg.same_dat_as);
        if self.sharing(position).any(|arg| arg.access.writes()) {
            self.changed_copy(position, slot, &held, &format!("{held} ="))
        } else {
            self.copy(position, slot, &held)
        }
    }

    /// What the kernel does to another side's row goes to a local that nothing reads.
    fn gathered_row(&mut self, visit: &mut Visit<'_>, position: usize, slot: usize) -> String {
        let arg = self.arg(position);
        let dat = arg.same_dat_as;
        let if_own = visit.side(column(arg, slot)).map(|side| format!("visit.side() == {side}"));
        if self.sharing(position).all(|arg| arg.access == Access::Increment && arg.atomic) {
            if let Some(is_own) = if_own {
                let sum = self.held.sum(self.body, position);
                self.after.push(format!("if ({is_own}) add_to({sum}, a{position}_{slot});"));
            }
            return self.copy(position, slot, &format!("no_increment<{}, {}>()", value_type(position), arg.dim));
        }
        let held = if if_own.is_some() { self.held.hold(self.body, dat) } else { String::new() };
        if self.sharing(position).all(|arg| !arg.access.writes()) {
            return self.copy(position, slot, &visit.row(dat, column(arg, slot), &held));
        }
        let blank = format!("{}{{}}", self.row_type(dat));
        let Some(is_own) = if_own else { return self.copy(position, slot, &blank) };
        self.changed_copy(
            position,
            slot,
            &format!("either({is_own}, {held}, {blank})"),
            &format!("if ({is_own}) {held} ="),
        )
    }

    /// What the kernel gets for a copy of `value`.
    fn copy(&mut self, position: usize, slot: usize, value: &str) -> String {
        self.before.push(format!("auto a{position}_{slot} = converted<{}>({value});", self.row_type(position)));
        format!("a{position}_{slot}.values")
    }

    /// The same for a row that the kernel may change. The statement that starts with `keep` takes its new value.
    fn changed_copy(&mut self, position: usize, slot: usize, value: &str, keep: &str) -> String {
        let arg = self.arg(position);
        let row = (arg.same_dat_as, column(arg, slot));
        if let Some((_, copy)) = self.changed.iter().find(|(other, _)| *other == row) {
            return format!("({} *){copy}", value_type(position));
        }
        let copy = self.copy(position, slot, value);
        self.after.push(format!("{keep} converted<{}>(a{position}_{slot});", self.row_type(arg.same_dat_as)));
        self.changed.push((row, copy.clone()));
        copy
    }

    fn arg(&self, position: usize) -> &'a ArgPattern {
        &self.fusion.pattern.0[position]
    }

    fn row_type(&self, position: usize) -> String {
        row_type(position, self.arg(position))
    }

    /// The stage's arguments on the same dat as the one at `position`.
    fn sharing(&self, position: usize) -> impl Iterator<Item = &'a ArgPattern> + use<'a> {
        let dat = self.arg(position).same_dat_as;
        let args = self.fusion.pattern.0[self.fusion.stages[self.stage].args.clone()].iter();
        args.filter(move |arg| arg.kind == Kind::Dat && arg.same_dat_as == dat)
    }
}
