//! The statements by which a device thread loads an element's rows, calls the kernel, and stores the results.

use lop2_loop_abi::device_source::{KERNEL, TEAM_KERNEL, value_type};

use super::joined::Fused;
use super::program::LoopProgram;
use super::shape::Schedule;
use super::team::Team;
use super::workspace::LARGEST_COPIED_ROW;
use crate::base::Access;
use crate::mesh::layout;
use crate::pattern::{ArgPattern, Kind, Pattern};

/// The statements of `run`, by where they stand.
#[derive(Default)]
pub struct Statements {
    /// Once for each thread.
    pub start: Vec<String>,
    /// For a batch of elements, so that all their loads are under way together.
    pub fetch: Vec<String>,
    /// For the batch's element `k`, on all threads of a warp.
    pub declare: Vec<String>,
    /// Before and after the kernel, on threads that have an element.
    pub before: Vec<String>,
    pub after: Vec<String>,
    /// After that, on all threads of a warp.
    pub together: Vec<String>,
    /// On the threads of one colour at a time.
    pub by_colour: Vec<String>,
    /// Once for each thread, after its last element.
    pub finish: Vec<String>,
    /// The sizes of what a warp passes through shared memory.
    pub shared_bytes: Vec<String>,
}

/// Collects those for one kernel.
pub struct Body<'a> {
    pub program: &'a LoopProgram,
    pub lines: Statements,
}

pub fn block(head: &str, lines: Vec<String>) -> Vec<String> {
    let inside = lines.into_iter().map(|line| format!("  {line}"));
    [format!("{head} {{")].into_iter().chain(inside).chain(["}".to_owned()]).collect()
}

fn push_once(lines: &mut Vec<String>, line: String) {
    if !lines.contains(&line) {
        lines.push(line);
    }
}

pub fn row_type(position: usize, arg: &ArgPattern) -> String {
    format!("Row<{}, {}>", value_type(position), arg.dim)
}

/// The array of the rows that one of an argument's slots names.
pub fn rows_of(arg: &ArgPattern, slot: usize) -> String {
    if arg.indirect { format!("entry{}_{slot}", arg.same_entry_as) } else { "n".to_owned() }
}

/// What the kernel gets for an argument, given a pointer for each of its slots.
pub fn pointers(position: usize, arg: &ArgPattern, pointer: impl FnMut(usize) -> String) -> String {
    let pointers = (0..arg.rows()).map(pointer).collect::<Vec<_>>().join(", ");
    match arg.slots {
        0 => pointers,
        slots => format!("Pointers<{}, {slots}>{{{{{pointers}}}}}", value_type(position)),
    }
}

impl<'a> Body<'a> {
    /// All but the call and its arguments.
    pub fn new(program: &'a LoopProgram) -> Self {
        let mut body = Self { program, lines: Statements::default() };
        let values = if program.has_inline_values() { "p.values" } else { "*p.values" };
        body.lines.start.push(format!("const Values &values = {values};"));
        if program.reduces() && !program.has_long_record {
            body.lines.start.push("Record mine = values.start;".to_owned());
            body.lines.finish.push("finish(p.launch, mine, values.start);".to_owned());
        }
        body.find_rows();
        body.find_visits();
        // No kernel changes a map, so one that takes a single batch reads its entries while the one before still runs.
        if program.is_flat() {
            body.lines.fetch.push("await_previous_kernel();".to_owned());
        } else {
            body.lines.start.extend(["await_previous_kernel();".to_owned(), "stamp_start(p.launch);".to_owned()]);
        }
        if program.has_long_record {
            body.reduce_long()
        } else {
            body.reduce()
        }
        body
    }

    /// Calls the kernel of a loop that runs alone.
    pub fn call(&mut self) {
        let program = self.program;
        let argument = |(position, arg)| {
            pointers(position, arg, |slot| match arg.kind {
                Kind::Dat if program.team.is_some() => format!("p.table{position}.at({}[k])", rows_of(arg, slot)),
                Kind::Dat => self.dat_row(position, slot),
                _ => {
                    let (statement, pointer) =
                        self.other_than_dat(position, slot, &format!("{}[k]", rows_of(arg, slot)));
                    self.lines.before.extend(statement);
                    pointer
                }
            })
        };
        let arguments: Vec<String> = program.pattern.0.iter().enumerate().map(argument).collect();
        match &program.team {
            Some(team) => self.call_as_team(team, &arguments),
            None => self.lines.before.push(format!("{KERNEL}({});", arguments.join(", "))),
        }
    }

    fn call_as_team(&mut self, team: &Team, pointers: &[String]) {
        self.lines.start.push("alignas(16) __shared__ char team_scratch[larger(TEAMS * SCRATCH_BYTES, 1)];".to_owned());
        self.lines.start.push("const Team team = {team_scratch + Team::in_block() * SCRATCH_BYTES};".to_owned());
        for (position, _) in self.program.pattern.dats().filter(|(_, arg)| Team::prefetches(arg)) {
            self.lines.before.push(format!("team.prefetch_row(p.table{position}, n[k]);"));
        }
        let argument = |(position, pointer): (usize, &String)| {
            format!(", {}", team.argument(position, &self.program.pattern.0[position], pointer))
        };
        self.lines
            .before
            .push(format!("{TEAM_KERNEL}(team{});", pointers.iter().enumerate().map(argument).collect::<String>()));
        // Its next element uses the same scratch, and in a serial wave may have the same rows.
        self.lines.after.push("team.sync();".to_owned());
    }

    /// Each element has a record of its own if it matters which one a term is from. Otherwise it goes on with its thread's.
    fn reduce(&mut self) {
        if self.program.tells_elements_apart() && self.program.reduces() {
            self.lines.before.push("Record own = values.start;".to_owned());
            self.lines.after.push("mine.take(own, n[k], values.start, p.launch);".to_owned());
        }
    }

    /// Each worker has terms in its workspace, which the block folds after each element or after all.
    fn reduce_long(&mut self) {
        let term_bytes = self.program.record.folded_bytes();
        self.lines.start.extend([
            "__shared__ int elements[WORKERS];".to_owned(),
            "__shared__ bool last;".to_owned(),
            format!("const LongReduction<Record, {term_bytes}> reduction = {{p.launch, values.start, elements}};"),
            "reduction.begin();".to_owned(),
        ]);
        self.lines.after.push("elements[threadIdx.x] = n[k];".to_owned());
        if self.program.tells_elements_apart() {
            self.lines.together.push("reduction.take_terms(end - begin);".to_owned());
            self.lines.together.push("reduction.restart_terms(end - begin);".to_owned());
        } else {
            self.lines.finish.push("reduction.take_terms(WORKERS);".to_owned());
        }
        self.lines.finish.push("reduction.finish(last);".to_owned());
    }

    /// Declares an array with an item for each element of the batch, unless it has been.
    pub fn fetch(&mut self, declarator: &str, item: impl Fn(usize) -> String) {
        let items: Vec<String> = (0..self.program.shape.batch).map(item).collect();
        push_once(&mut self.lines.fetch, format!("{declarator}[] = {{{}}};", items.join(", ")));
    }

    fn find_rows(&mut self) {
        self.fetch("const unsigned at", |k| {
            if k == 0 { "first".into() } else { format!("in_batch(p.launch, first, {k})") }
        });
        let is_listed = self.program.shape.schedule == Schedule::ElementColours;
        let has_team = self.program.team.is_some();
        self.fetch("const int n", |k| match is_listed {
            // Teams drop their colours once a check has shown that they may.
            true if has_team => {
                "p.launch.plan ? static_cast<const int *>(p.launch.plan)[first] : int(first)".to_owned()
            }
            true => format!("static_cast<const int *>(p.launch.plan)[clamped(at[{k}], end)]"),
            false => format!("clamped(at[{k}], end)"),
        });
        for (position, slot) in self.program.own_columns() {
            self.fetch(&format!("const int entry{position}_{slot}"), |k| format!("p.column{position}_{slot}[n[{k}]]"));
        }
    }

    fn find_visits(&mut self) {
        for (name, list, words) in self.program.fused.iter().flat_map(Fused::visit_lists) {
            if list.depth == Some(0) {
                continue;
            }
            let depth = list.depth.unwrap_or(0);
            let form = format!("{words}, {}, {}, {depth}, {}", list.sides.len(), list.tag_bits(), list.is_deep);
            self.fetch(&format!("const Visits<{form}> {name}"), |k| format!("{{p.{name}, n[{k}]}}"));
        }
    }

    /// What the kernel gets for one slot of an argument that is no dat, after any statement that declares it. An index
    /// is the number of `row`.
    pub fn other_than_dat(&mut self, position: usize, slot: usize, row: &str) -> (Option<String>, String) {
        match self.program.pattern.0[position].kind {
            Kind::Inactive => (None, "nullptr".to_owned()),
            Kind::Index => {
                let numbers = format!("p.numbers{position}");
                let value = value_type(position);
                let declaration = format!("{value} a{position}_{slot} = {numbers} ? {numbers}[{row}] : {row};");
                (Some(declaration), format!("&a{position}_{slot}"))
            }
            _ => (None, self.global(position)),
        }
    }

    fn global(&mut self, position: usize) -> String {
        if self.program.is_reduced(position) {
            let record = match self.program {
                LoopProgram { has_long_record: true, .. } => "reduction.terms()",
                program if program.tells_elements_apart() => "own",
                _ => "mine",
            };
            format!("{record}.a{position}")
        } else if let Some(known) = self.program.known_global(position) {
            format!("({} *){known}", value_type(position))
        } else if self.program.is_read_in_place(position) {
            format!("p.values->a{position}.values")
        } else if let Some(copy) = self.in_workspace(position, 0) {
            self.lines.start.push(format!("if (threadIdx.x < WORKERS) copy_long(values.a{position}, {copy});"));
            format!("{copy}.values")
        } else {
            push_once(&mut self.lines.start, format!("auto a{position} = values.a{position};"));
            format!("a{position}.values")
        }
    }

    /// Declares the copy of a row, if that is in the workspace, and returns its name.
    fn in_workspace(&mut self, position: usize, slot: usize) -> Option<String> {
        let arg = &self.program.pattern.0[position];
        let offset = self.program.workspace.as_ref()?.offset(position)? + layout::row_start(slot, arg.row_bytes());
        let copy = format!("a{position}_{slot}");
        self.lines.start.push(format!("auto &{copy} = in_workspace<{}>(p.launch, {offset});", row_type(position, arg)));
        Some(copy)
    }

    /// What the kernel gets for a row that would be too long a copy for the stack.
    fn long_row(&mut self, position: usize, slot: usize) -> Option<String> {
        let program = self.program;
        let arg = &program.pattern.0[position];
        let table = format!("p.table{position}");
        let rows = rows_of(arg, slot);
        let dim = arg.dim;
        let value = value_type(position);
        if program.workspace.is_some() && program.is_staged(position) && arg.row_bytes() > LARGEST_COPIED_ROW {
            // As in `no_increment`.
            return Some(format!("filled<{dim}, {value}>({table}.part({slot}).at(at[k]), -{value}())"));
        }
        let copy = self.in_workspace(position, slot)?;
        if arg.indirect && arg.access == Access::Increment && program.shape.schedule == Schedule::Free {
            self.lines.after.push(format!("add_long({table}, {rows}[k], {copy});"));
            return Some(format!("filled<{dim}>({copy}.values, {value}())"));
        }
        self.lines.before.push(format!("load_long({table}, {rows}[k], {copy});"));
        Some(self.stored_afterwards(position, slot))
    }

    fn dat_row(&mut self, position: usize, slot: usize) -> String {
        if let Some(row) = self.long_row(position, slot) {
            return row;
        }
        let pattern = &self.program.pattern;
        let schedule = self.program.shape.schedule;
        let arg = &pattern.0[position];
        let table = format!("p.table{position}");
        let rows = rows_of(arg, slot);
        let copy = format!("a{position}_{slot}");
        let value = value_type(position);
        let is_alone = schedule == Schedule::ElementColours;
        if self.program.is_staged(position) {
            self.lines.declare.push(format!("auto {copy} = no_increment<{value}, {}>();", arg.dim));
            self.lines.shared_bytes.push(format!("STAGE_TO_STORE<{value}, {}, false>", arg.dim));
            self.lines.together.push(format!("store_rows({table}.part({slot}), at[k], end, {copy}, stage);"));
            return format!("{copy}.values");
        }
        if arg.indirect && arg.access == Access::Increment && !is_alone {
            return self.increment(position, slot);
        }
        if !arg.soa && (pattern.is_aliased(position) || arg.row_bytes() > LARGEST_COPIED_ROW) {
            return format!("{table}.at({rows}[k])");
        }
        // A written row is loaded too, since the kernel may leave part of it; the compiler drops loads that it overwrites.
        let loaded = self.load(position, &rows);
        if arg.access.writes() && !pattern.is_aliased(position) && !is_alone {
            self.lines.declare.push(format!("{} {copy};", row_type(position, arg)));
            self.lines.before.push(format!("{copy} = {loaded};"));
            let store = self.store_together(position, &table, &copy);
            self.lines.together.push(store);
            return format!("{copy}.values");
        }
        self.lines.before.push(format!("auto {copy} = {loaded};"));
        self.stored_afterwards(position, slot)
    }

    /// The value of a row in the table at `position`, whose number is in the array `rows`.
    pub fn load(&mut self, position: usize, rows: &str) -> String {
        if self.program.shape.batch == 1 {
            return format!("p.table{position}.load({rows}[k])");
        }
        let loaded = format!("loaded{position}_{rows}");
        let declarator = format!("{} {loaded}", row_type(position, &self.program.pattern.0[position]));
        self.fetch(&declarator, |k| format!("p.table{position}.load({rows}[{k}])"));
        format!("{loaded}[k]")
    }

    /// The statement by which a warp stores its elements' own rows, in a `table` like that at `position`.
    pub fn store_together(&mut self, position: usize, table: &str, row: &str) -> String {
        let ArgPattern { dim, soa, .. } = self.program.pattern.0[position];
        self.lines.shared_bytes.push(format!("STAGE_TO_STORE<{}, {dim}, {soa}>", value_type(position)));
        format!("store_rows({table}, at[k], end, {row}, stage);")
    }

    /// What the kernel gets for an increment to a row that other threads may add to.
    pub fn increment(&mut self, position: usize, slot: usize) -> String {
        let arg = &self.program.pattern.0[position];
        let copy = format!("a{position}_{slot}");
        self.lines.declare.push(format!("{} {copy} = {{}};", row_type(position, arg)));
        if self.program.shape.schedule == Schedule::BlockColours {
            self.lines.by_colour.push(format!("add_alone(p.table{position}, {}[k], {copy});", rows_of(arg, slot)));
        } else {
            self.add_atomically(position, slot);
        }
        format!("{copy}.values")
    }

    /// What the kernel gets for a row that has been copied, and that its thread stores by itself.
    fn stored_afterwards(&mut self, position: usize, slot: usize) -> String {
        if self.program.pattern.is_aliased(position) {
            return self.shared_copy(position, slot);
        }
        let arg = &self.program.pattern.0[position];
        let rows = rows_of(arg, slot);
        let copy = format!("a{position}_{slot}");
        self.lines.after.extend(arg.access.writes().then(|| format!("p.table{position}.store({rows}[k], {copy});")));
        format!("{copy}.values")
    }

    fn add_atomically(&mut self, position: usize, slot: usize) {
        let arg = &self.program.pattern.0[position];
        let rows = rows_of(arg, slot);
        let row = format!("at[k] < end ? {rows}[k] : -1");
        let alike = format!("const Lanes with_{rows} = p.launch.merges ? lanes_with({row}) : 0;");
        push_once(&mut self.lines.together, alike);
        self.lines.shared_bytes.push(format!("STAGE_TO_ADD<{}, {}>", value_type(position), arg.dim));
        self.lines.together.push(format!(
            "add_rows(p.table{position}, {row}, a{position}_{slot}, stage, p.launch.merges, with_{rows});"
        ));
    }

    /// Arguments that name one row must share one copy of it: the first.
    fn shared_copy(&mut self, position: usize, slot: usize) -> String {
        let pattern = &self.program.pattern;
        let rows = rows_of(&pattern.0[position], slot);
        let copy = format!("a{position}_{slot}");
        let choices: String = rows_of_dat(pattern, position)
            .take_while(|&(at, other_slot, _)| (at, other_slot) < (position, slot))
            .map(|(at, slot, other)| format!("{rows}[k] == {}[k] ? (void *)&a{at}_{slot} : ", rows_of(other, slot)))
            .collect();
        self.lines
            .before
            .push(format!("auto *shared_{copy} = static_cast<decltype(&{copy})>({choices}(void *)&{copy});"));
        self.lines.after.push(format!("if (shared_{copy} == &{copy}) p.table{position}.store({rows}[k], {copy});"));
        format!("shared_{copy}->values")
    }
}

/// Every row that the kernel gets of the dat at `position`: by position, slot and argument.
fn rows_of_dat(pattern: &Pattern, position: usize) -> impl Iterator<Item = (usize, usize, &ArgPattern)> {
    let args = pattern.dats().filter(move |(_, arg)| arg.same_dat_as == pattern.0[position].same_dat_as);
    args.flat_map(|(at, arg)| (0..arg.rows()).map(move |slot| (at, slot, arg)))
}
