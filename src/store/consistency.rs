//! Finds ranks that have declared different things, or pass different arguments to a collective call.
//!
//! Declarations are not collective. So each rank only notes what it declares, and every collective call but a loop starts
//! with one small reduction that compares fingerprints. Only if those differ do the ranks send words.

use std::hash::Hash;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Store;
use crate::base::{DatId, Error, MapId, Rank, Result, SetId};
use crate::comm::fingerprint;
use crate::mesh::{Dat, Map, Mesh};
use crate::operator::Operator;
use crate::partition::Request;

/// The declarations between two consistency checks that can be named. Later ones only change the fingerprint.
const NAMED_DECLARATIONS: usize = 1024;

/// Something that all ranks must say alike.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Statement {
    /// The fingerprint of what decides the size and order of messages. Ranks that differ in it cannot go on.
    layout: u64,
    /// The fingerprint of what is meant, names included.
    identity: u64,
    /// How an error puts it.
    text: String,
}

impl Statement {
    fn new(layout: impl Hash, names: impl Hash, text: String) -> Self {
        let layout = fingerprint(layout);
        Self { layout, identity: fingerprint((layout, names)), text }
    }

    pub(super) fn of_set(mesh: &Mesh, set: SetId) -> Self {
        Self::new("set", &mesh[set].name, format!("set {:?}", mesh[set].name))
    }

    pub(super) fn of_map(mesh: &Mesh, map: MapId) -> Self {
        let Map { name, from, to, dim, .. } = &mesh[map];
        let text = format!("map {name:?} (dim {dim}, from {:?} to {:?})", mesh[*from].name, mesh[*to].name);
        Self::new(("map", from, to, dim), name, text)
    }

    pub(super) fn of_dat(mesh: &Mesh, dat: DatId) -> Self {
        let Dat { name, set, shape, .. } = &mesh[dat];
        let dim = shape.dim;
        let type_name = &shape.type_name;
        let bytes = shape.value_bytes;
        let text = format!("dat {name:?} (dim {dim} of {bytes}-byte {type_name:?}, on {:?})", mesh[*set].name);
        Self::new(("dat", set, dim, bytes, mesh.holder(dat) == dat), (name, type_name), text)
    }

    /// The arguments of `op_partition`.
    pub(super) fn of_request(mesh: &Mesh, request: &Request<'_>) -> Self {
        let Request { library, routine, set, map, dat, uncut } = *request;
        let names = [set.map(|set| &mesh[set].name), map.map(|map| &mesh[map].name), dat.map(|dat| &mesh[dat].name)];
        let names = names.map(|name| name.map_or("NULL".to_owned(), |name| format!("{name:?}"))).join(", ");
        let forced: String = uncut.iter().map(|&map| format!(" with force_part in {:?}", mesh[map].name)).collect();
        let values = dat.map(|dat| (Self::of_dat(mesh, dat).layout, &mesh[dat].shape.type_name));
        let text = format!("({library:?}, {routine:?}, {names}){forced}");
        Self::new((library, routine, set, map, values, uncut), dat, text)
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }
}

/// What this rank has declared since the ranks last compared that.
#[derive(Default)]
pub struct Ledger {
    fingerprint: u64,
    count: usize,
    first: Vec<Statement>,
}

impl Ledger {
    /// The declarations that can be named, and one statement for any others.
    fn into_statements(mut self) -> Vec<Statement> {
        if self.count > self.first.len() {
            let text = format!("{} further declarations, not all alike", self.count - self.first.len());
            self.first.push(Statement { layout: 0, identity: self.fingerprint, text });
        }
        self.first
    }
}

impl Store {
    /// Notes a declaration for the next consistency check.
    pub(super) fn note_declaration(&mut self, statement: impl FnOnce(&Mesh) -> Statement) {
        if self.context.comm.size() > 1 {
            let statement = statement(&self.mesh);
            let ledger = &mut self.ledger;
            ledger.fingerprint = fingerprint((ledger.fingerprint, statement.identity));
            ledger.count += 1;
            ledger.first.extend((ledger.count <= NAMED_DECLARATIONS).then_some(statement));
        }
    }

    /// Collective. Checks that all ranks are in `call`, and returns the sum of their counts. It costs what a barrier does.
    pub fn sum_in(&mut self, call: &str, count: usize) -> Result<u64> {
        self.note_call(call, call, None).map(|()| self.context.comm.sum(count))
    }

    /// Collective. The same, for a call to which all ranks must give this set.
    pub fn sum_on_set(&mut self, call: &str, set: SetId, count: usize) -> Result<u64> {
        self.note_call(call, call, Some(set)).map(|()| self.context.comm.sum(count))
    }

    /// Collective. Checks that all ranks are in `call`, and have declared the same things.
    pub fn meet(&mut self, call: &str) -> Result<()> {
        self.meet_with(call, Statement::default(), false)
    }

    /// Collective. The same, and that all have given the call this dat.
    pub fn meet_about(&mut self, call: &str, dat: DatId) -> Result<()> {
        // A program may rename a dat, on each rank in its own way.
        self.meet_with(call, Statement { identity: self.mark_of(dat), ..Statement::of_dat(&self.mesh, dat) }, false)
    }

    /// Collective. The same, and that all ranks declare a block or a stencil with these regions or offsets.
    pub(super) fn meet_about_grid(&mut self, call: &str, kind: &str, name: &str, layout: impl Hash) -> Result<()> {
        let text = format!("{kind} {name:?} (whose points have the fingerprint {:016x})", fingerprint(&layout));
        self.meet_with(call, Statement::new(layout, name, text), false)
    }

    /// Collective. The same, and that all ranks have given an operator the same pieces.
    pub fn meet_about_operator(&mut self, call: &str, operator: &Operator) -> Result<()> {
        let name = &operator.name;
        let pieces = operator.piece_count();
        let text = format!("operator {name:?} ({pieces} pieces, with the fingerprint {:016x})", fingerprint(operator));
        self.meet_with(call, Statement::new(operator, name, text), false)
    }

    /// Collective. Checks, after a meeting, that all ranks mean the same `contents` of one file. The root finds where those
    /// are, so a rank with another file would read or write the wrong bytes.
    pub fn compare_file(&mut self, file: &Path, contents: &str) -> Result<()> {
        if self.context.comm.size() == 1 {
            return Ok(());
        }
        self.compare_declarations(Statement::new(contents, file, format!("{contents} of {file:?}")), false)
    }

    /// Collective. [`Self::meet`], for a call that sends every set, map and dat, which must then match one for one.
    pub fn meet_to_move(&mut self, call: &str, arguments: Statement) -> Result<()> {
        self.meet_with(call, arguments, true)
    }

    /// Collective. The last checks of a run, unless the program has ended MPI already. Each rank may have `reached` another
    /// way to end. Returns whether all are in `op_exit`: a program that ends otherwise may have given up amid its
    /// declarations, and is checked no further.
    pub fn meet_to_end(&mut self, reached: &str) -> Result<bool> {
        if self.context.comm.size() == 1 || self.context.comm.has_ended() {
            return Ok(self.context.comm.size() == 1 && reached == "op_exit");
        }
        self.note_call("the end", reached, None)?;
        self.finish_exchanges()?;
        let is_orderly = self.context.comm.sum((reached != "op_exit").into()) == 0;
        if is_orderly {
            self.compare_declarations(Statement::default(), false)?;
            self.context.notices.warn_of_tolerated(reached);
        }
        self.context.notices.gather_warnings(self.comm());
        // No loop has needed these maps, so they are still unchecked.
        if is_orderly && !self.has_halos() && self.compare(&self.whole_mesh(), "", |it| it.layout).is_ok() {
            self.check_global_maps()?;
        }
        Ok(is_orderly)
    }

    fn meet_with(&mut self, call: &str, arguments: Statement, moves_mesh: bool) -> Result<()> {
        if self.context.comm.size() == 1 {
            return Ok(());
        }
        self.note_call(call, call, None)?;
        self.compare_declarations(arguments, moves_mesh)
    }

    fn compare_declarations(&mut self, arguments: Statement, moves_mesh: bool) -> Result<()> {
        self.finish_exchanges()?;
        let ledger = std::mem::take(&mut self.ledger);
        let answer = fingerprint((ledger.fingerprint, self.mesh.sets.len(), arguments.layout, arguments.identity));
        let [lowest, highest] = self.context.comm.reduce([answer; 2], |a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        let alike = lowest == highest;
        if alike && self.has_ungrouped_sets() {
            self.form_loop_groups();
        }

        const DECLARED: &str = "the ranks have declared different things";
        const PASSED: &str = "the ranks pass different arguments";
        if moves_mesh {
            self.compare(&self.whole_mesh(), DECLARED, |it| it.layout)?;
        }
        if !alike {
            let declarations = ledger.into_statements();
            let arguments = [arguments];
            self.compare(&declarations, DECLARED, |it| it.identity)
                .or_else(|it| self.context.notices.tolerate(it.to_string()))?;
            self.compare(&arguments, PASSED, |it| it.layout)?;
            self.compare(&arguments, PASSED, |it| it.identity)
                .or_else(|it| self.context.notices.tolerate(it.to_string()))?;
        }
        Ok(())
    }

    fn whole_mesh(&self) -> Vec<Statement> {
        let mesh = &self.mesh;
        let sets = mesh.set_ids().map(|set| Statement::of_set(mesh, set));
        let maps = mesh.map_ids().map(|map| Statement::of_map(mesh, map));
        sets.chain(maps).chain(mesh.dats().map(|(dat, _)| Statement::of_dat(mesh, dat))).collect()
    }

    /// Collective. Fails on all ranks unless every rank's statements have the same `key`s as the root's.
    fn compare(&self, mine: &[Statement], problem: &str, key: fn(&Statement) -> u64) -> Result<()> {
        let mut words = serde_json::to_vec(mine).unwrap_or_default();
        let mut length = (words.len() as u64).to_ne_bytes();
        self.context.comm.broadcast(Rank::ROOT, &mut length);
        words.resize(u64::from_ne_bytes(length) as usize, 0);
        self.context.comm.broadcast(Rank::ROOT, &mut words);
        let roots: Vec<Statement> = serde_json::from_slice(&words).unwrap_or_default();
        if roots.iter().map(key).eq(mine.iter().map(key)) {
            return self.context.comm.agree(Ok(()));
        }
        // A skipped declaration shows first in a name, even if the next one has the same layout.
        let alike = |(a, b): &(&Statement, &Statement)| key(a) == key(b) && a.identity == b.identity;
        let at = roots.iter().zip(mine).take_while(alike).count();
        let [roots, mine] = [&roots, mine].map(|list| list.get(at).map_or("nothing more", Statement::text));
        let me = self.context.comm.rank().0;
        self.context.comm.agree(Err(Error::new(format!("{problem}: rank 0 has {roots} where rank {me} has {mine}"))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{Options, Target};
    use crate::comm::ThreadComm;

    /// What each of three ranks makes of `last_call`, when the last one has declared `odd_names` instead of `names`.
    fn outcomes(lenient: bool, [names, odd_names]: [&[String]; 2], last_call: fn(&mut Store) -> Result<()>) -> String {
        let outcomes = ThreadComm::run(3, |comm| {
            let names = if comm.rank().0 == 2 { odd_names } else { names };
            let mut store = Store::new(
                &crate::context::Context::new(comm, Options { lenient, ..Options::default() }, Target::Sequential)?
                    .into(),
            );
            names.iter().for_each(|name| _ = store.declare_set(name, 1));
            last_call(&mut store)
        });
        assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{outcomes:?}");
        outcomes[0].clone().map_or_else(|error| error.to_string(), |()| "agreed".into())
    }

    #[test]
    fn leniency_covers_names_but_not_what_must_travel() {
        let [a, b, c] = ["a", "b", "c"].map(String::from);
        let usual = [a.clone(), b];
        let renamed = [a, c];
        assert_eq!(outcomes(false, [&usual, &usual], Store::ensure_halos), "agreed");
        assert!(outcomes(false, [&usual, &renamed], Store::ensure_halos).contains(r#""b" where rank 2 has set "c""#));
        assert_eq!(outcomes(true, [&usual, &renamed], Store::ensure_halos), "agreed");
        assert!(outcomes(true, [&usual, &usual[1..]], Store::ensure_halos).contains(r#"rank 0 has set "a""#));
    }

    #[test]
    fn a_difference_counts_even_if_it_cannot_be_named() {
        let usual = vec![String::new(); NAMED_DECLARATIONS + 2];
        let odd = [&usual[1..], &["odd".to_owned()]].concat();
        assert!(outcomes(false, [&usual, &odd], |store| store.meet("a call")).contains("2 further declarations"));
    }
}
