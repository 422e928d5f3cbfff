//! The statements of a fused kernel's stages, and of the rows that its threads hold from one to the next.
//!
//! A kernel gets copies, which cost nothing once it is inlined. All loads from a dat use its first argument's table, so
//! that the compiler can tell which are repeated.

use std::mem::take;

use lop2_loop_abi::device_source::{KERNEL, value_type};

use super::body::{Body, pointers, row_type, rows_of};
use super::names;
use crate::base::Access;
use crate::pattern::fusion::{Fate, Fusion, Gather, HeldRow, MapColumn, Origin, Stage, VisitList, Word};
use crate::pattern::{ArgPattern, Kind};

pub fn call_stages<'a>(body: &mut Body<'a>, fusion: &'a Fusion) {
    let mut writer =
        Writer { body, fusion, origins: Vec::new(), held: Vec::new(), copies: Vec::new(), after: Vec::new() };
    for (number, stage) in fusion.stages.iter().enumerate() {
        match &stage.gather {
            None => writer.in_place(number, stage),
            Some(gather) => {
                for list in &gather.lists {
                    writer.gathered(number, &Visit::new(fusion, stage, gather, list));
                }
            }
        }
    }
    for row in &fusion.rows {
        writer.store(row);
    }
}

/// The column that leads to one slot of an argument, or `None` for the element's own row.
fn column(arg: &ArgPattern, slot: usize) -> Option<MapColumn> {
    arg.indirect.then_some((arg.same_entry_as, slot))
}

/// How a list's visit finds its element's rows.
struct Visit<'a> {
    stage: &'a Stage,
    list: &'a VisitList,
    /// Those of the list.
    sides: &'a [MapColumn],
    words: Vec<Word>,
}

impl<'a> Visit<'a> {
    fn new(fusion: &Fusion, stage: &'a Stage, gather: &'a Gather, list: &'a VisitList) -> Self {
        let words = gather.words(list, &fusion.pattern, stage.args.clone());
        Self { stage, list, sides: &gather.sides[list.sides.clone()], words }
    }

    fn word(&self, word: Word) -> Option<String> {
        self.words.iter().position(|it| *it == word).map(|at| format!("visit[{at}]"))
    }

    fn side(&self, column: Option<MapColumn>) -> Option<usize> {
        self.sides.iter().position(|side| Some(*side) == column)
    }

    /// The number of the row that a column leads to.
    fn row(&self, column: Option<MapColumn>) -> String {
        let element = || self.word(Word::Element).expect("a visit lists the element where that is needed");
        let Some((position, slot)) = column else { return element() };
        let listed = self.for_side(column, "n[k]", str::to_owned).or_else(|| self.word(Word::Entry((position, slot))));
        listed.unwrap_or_else(|| format!("p.column{position}_{slot}[{}]", element()))
    }

    /// For a side whose rows are listed: `own` if it is the visit's, and else the `value` of the row that it leads to.
    fn for_side(&self, column: Option<MapColumn>, own: &str, value: impl Fn(&str) -> String) -> Option<String> {
        let side = self.side(column)?;
        if self.sides.len() == 1 {
            return Some(own.to_owned());
        }
        let first = self.words.iter().position(|word| *word == Word::OtherSide(0))?;
        let other = value(&format!("visit[{first} + other]"));
        Some(format!("visit.for_side({side}, {own}, [&](int other) {{ return {other}; }})"))
    }
}

struct Writer<'a, 'b> {
    body: &'b mut Body<'a>,
    fusion: &'a Fusion,
    /// The dats whose rows have been found as they start, and those of them that are held by now.
    origins: Vec<usize>,
    held: Vec<usize>,
    /// The copies that the present call has of changed rows. Arguments that name one row share one.
    copies: Vec<((usize, Option<MapColumn>), String)>,
    /// What follows the present call.
    after: Vec<String>,
}

impl<'a> Writer<'a, '_> {
    fn arg(&self, position: usize) -> &'a ArgPattern {
        &self.fusion.pattern.0[position]
    }

    fn row_type(&self, position: usize) -> String {
        row_type(position, self.arg(position))
    }

    fn line(&mut self, line: String) {
        self.body.lines.before.push(line);
    }

    /// The name of what a held row starts as. It is loaded no sooner than it is needed, to spare registers.
    fn origin(&mut self, dat: usize) -> String {
        if !self.origins.contains(&dat) {
            self.origins.push(dat);
            let row = self.fusion.rows.iter().find(|row| row.dat == dat);
            let ty = self.row_type(dat);
            let value = match row.map_or(Origin::Loaded, |row| row.origin) {
                Origin::Loaded => self.body.load(dat, "n"),
                Origin::Zeros => format!("converted<{ty}>(Row<char, sizeof({ty})>{{}})"),
                Origin::SameAs(other) => format!("converted<{ty}>({})", self.origin(other)),
            };
            self.line(format!("const {ty} origin{dat} = {value};"));
        }
        format!("origin{dat}")
    }

    fn hold(&mut self, dat: usize) {
        if !self.held.contains(&dat) {
            self.held.push(dat);
            let origin = self.origin(dat);
            self.body.lines.declare.push(format!("{} held{dat};", self.row_type(dat)));
            self.line(format!("held{dat} = {origin};"));
        }
    }

    fn store(&mut self, &HeldRow { dat, fate, .. }: &HeldRow) {
        let (table, test) = match fate {
            Fate::Dropped => return,
            Fate::Stored => (format!("p.output{dat}"), format!("p.output{dat}.data")),
            Fate::StoredIfChanged => (format!("p.table{dat}"), format!("ballot(has_changed{dat})")),
        };
        self.hold(dat);
        if fate == Fate::StoredIfChanged {
            self.body.lines.declare.push(format!("bool has_changed{dat} = false;"));
            self.line(format!("has_changed{dat} = !same_bits(held{dat}, origin{dat});"));
        }
        let store = self.body.store_together(dat, &table, &format!("held{dat}"));
        self.body.lines.together.push(format!("if ({test}) {store}"));
    }

    /// The arguments of a stage on the same dat as the one at `position`.
    fn sharing(&self, stage: &'a Stage, position: usize) -> impl Iterator<Item = &'a ArgPattern> + use<'a> {
        let dat = self.arg(position).same_dat_as;
        let args = self.fusion.pattern.0[stage.args.clone()].iter();
        args.filter(move |arg| arg.kind == Kind::Dat && arg.same_dat_as == dat)
    }

    /// What the kernel gets for a copy of `value`.
    fn copy(&mut self, position: usize, slot: usize, value: &str) -> String {
        self.line(format!("auto a{position}_{slot} = converted<{}>({value});", self.row_type(position)));
        format!("a{position}_{slot}.values")
    }

    /// The same for a row that the kernel may change. `keep` gives the statement that keeps its new value.
    fn changed_copy(&mut self, position: usize, slot: usize, value: &str, keep: impl Fn(&str) -> String) -> String {
        let arg = self.arg(position);
        let row = (arg.same_dat_as, column(arg, slot));
        if let Some((_, copy)) = self.copies.iter().find(|(other, _)| *other == row) {
            return format!("({} *){copy}", value_type(position));
        }
        let copy = self.copy(position, slot, value);
        self.after.push(keep(&format!("converted<{}>(a{position}_{slot})", self.row_type(arg.same_dat_as))));
        self.copies.push((row, copy.clone()));
        copy
    }

    fn call(&mut self, number: usize, stage: &'a Stage, mut pointer: impl FnMut(&mut Self, usize, usize) -> String) {
        let argument = |position| pointers(position, self.arg(position), |slot| pointer(self, position, slot));
        let arguments: Vec<String> = stage.args.clone().map(argument).collect();
        self.line(format!("{}::{KERNEL}({});", names::namespace(number), arguments.join(", ")));
        self.body.lines.before.append(&mut self.after);
        self.copies.clear();
    }

    fn in_place(&mut self, number: usize, stage: &'a Stage) {
        self.call(number, stage, |writer, position, slot| {
            let arg = writer.arg(position);
            match arg.kind {
                Kind::Dat => writer.row_in_place(stage, position, slot),
                _ => writer.body.other_than_dat(position, slot, &format!("{}[k]", rows_of(arg, slot))),
            }
        });
    }

    fn row_in_place(&mut self, stage: &'a Stage, position: usize, slot: usize) -> String {
        let arg = self.arg(position);
        let dat = arg.same_dat_as;
        if arg.indirect && arg.access.writes() {
            return self.body.increment(position, slot);
        }
        if arg.indirect {
            let loaded = self.body.load(dat, &rows_of(arg, slot));
            return self.copy(position, slot, &loaded);
        }
        self.hold(dat);
        let held = format!("held{dat}");
        if self.sharing(stage, position).any(|arg| arg.access.writes()) {
            self.changed_copy(position, slot, &held, |value| format!("{held} = {value};"))
        } else {
            self.copy(position, slot, &held)
        }
    }

    fn gathered(&mut self, number: usize, visit: &Visit<'a>) {
        let stage = visit.stage;
        for (_, arg) in self.fusion.args(stage).filter(|(_, arg)| arg.kind == Kind::Dat) {
            if (0..arg.rows()).any(|slot| visit.side(column(arg, slot)).is_some()) {
                self.hold(arg.same_dat_as);
            }
        }
        let earlier = take(&mut self.body.lines.before);
        let program = self.body.program;
        if stage.args.clone().any(|position| program.is_reduced(position)) {
            self.line("Record terms = values.start;".to_owned());
            let fold = if program.tells_elements_apart() { "take(terms, -1" } else { "fold(terms" };
            self.after.push(format!("if (visit.commits()) mine.{fold}, values.start, p.launch);"));
        }
        self.call(number, stage, |writer, position, slot| {
            let arg = writer.arg(position);
            match arg.kind {
                Kind::Dat => writer.gathered_row(visit, position, slot),
                Kind::Index => writer.body.other_than_dat(position, slot, &visit.row(column(arg, slot))),
                _ if program.is_reduced(position) => format!("terms.a{position}"),
                _ => writer.body.other_than_dat(position, slot, ""),
            }
        });
        let inside = std::mem::replace(&mut self.body.lines.before, earlier);
        self.line(format!("{}[k].for_each([&](const auto &visit) {{", names::visits(number, visit.list)));
        self.body.lines.before.extend(inside.into_iter().map(|line| format!("  {line}")));
        self.line("});".to_owned());
    }

    fn gathered_row(&mut self, visit: &Visit<'a>, position: usize, slot: usize) -> String {
        let arg = self.arg(position);
        let dat = arg.same_dat_as;
        let column = column(arg, slot);
        let load = |row: &str| format!("p.table{dat}.load({row})");
        if self.sharing(visit.stage, position).all(|arg| !arg.access.writes()) {
            let value = visit.for_side(column, &format!("held{dat}"), load);
            return self.copy(position, slot, &value.unwrap_or_else(|| load(&visit.row(column))));
        }
        if arg.indirect {
            return self.changed_through_map(visit, position, slot);
        }
        let element = visit.row(None);
        let store = |value: &str| format!("if (visit.commits()) p.table{dat}.store({element}, {value});");
        self.changed_copy(position, slot, &load(&element), store)
    }

    /// What the kernel does to another side's row goes to a local that nothing reads.
    fn changed_through_map(&mut self, visit: &Visit<'a>, position: usize, slot: usize) -> String {
        let arg = self.arg(position);
        let held = format!("held{}", arg.same_dat_as);
        let is_own = visit.side(column(arg, slot)).map(|side| format!("visit.side() == {side}"));
        if self.sharing(visit.stage, position).all(|arg| arg.access == Access::Increment && arg.atomic) {
            self.after.extend(is_own.map(|is_own| format!("if ({is_own}) add_to({held}, a{position}_{slot});")));
            return self.copy(position, slot, &format!("no_increment<{}, {}>()", value_type(position), arg.dim));
        }
        let blank = format!("{}{{}}", self.row_type(arg.same_dat_as));
        let Some(is_own) = is_own else { return self.copy(position, slot, &blank) };
        let keep = |value: &str| format!("if ({is_own}) {held} = {value};");
        self.changed_copy(position, slot, &format!("either({is_own}, {held}, {blank})"), keep)
    }
}
