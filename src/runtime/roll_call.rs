//! Finds ranks that have declared different things, or are in different calls, before they wait for one another in vain.
//!
//! Declarations are not collective, and a loop cannot afford another collective. So each rank only notes what it
//! declares, and every other collective call starts with a roll call: one small reduction that compares fingerprints.
//! Only if those differ do the ranks send words. In between, a halo exchange checks its messages' labels.

use std::hash::Hash;

use serde::{Deserialize, Serialize};

use super::Runtime;
use crate::base::{DatId, Error, MapId, Rank, Result, SetId};
use crate::comm::{Mailbag, Transfer, fingerprint};
use crate::mesh::{Dat, Map, Mesh};
use crate::operator::Operator;
use crate::partition::Request;

/// The declarations between two roll calls that can be named. Later ones only change the fingerprint.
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
        let (dim, type_name, bytes) = (shape.dim, &shape.type_name, shape.value_bytes);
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

impl Runtime {
    /// Notes a declaration for the next roll call.
    pub(super) fn note_declaration(&mut self, statement: impl FnOnce(&Mesh) -> Statement) {
        if self.comm.size() > 1 {
            let (statement, ledger) = (statement(&self.mesh), &mut self.ledger);
            ledger.fingerprint = fingerprint((ledger.fingerprint, statement.identity));
            ledger.count += 1;
            ledger.first.extend((ledger.count <= NAMED_DECLARATIONS).then_some(statement));
        }
    }

    /// Collective. Checks that all ranks are in `call`, and returns the sum of their counts. It costs what a barrier does.
    pub fn sum_in(&self, call: &str, count: usize) -> Result<u64> {
        let (alike, sum) = self.call_roll(fingerprint(call), count);
        if !alike {
            self.compare_calls(call)?;
        }
        Ok(sum)
    }

    /// Collective. Checks that all ranks are in `call`, and have declared the same things.
    pub fn meet(&mut self, call: &str) -> Result<()> {
        self.meet_with(call, Statement::default(), false)
    }

    /// Collective. The same, and that all have given the call this dat.
    pub fn meet_about(&mut self, call: &str, dat: DatId) -> Result<()> {
        // A program may rename a dat, on each rank in its own way.
        self.meet_with(call, Statement { identity: fingerprint(dat), ..Statement::of_dat(&self.mesh, dat) }, false)
    }

    /// Collective. The same, and that all ranks declare a block or a stencil with these regions or offsets.
    pub(super) fn meet_about_grid(&mut self, call: &str, kind: &str, name: &str, layout: impl Hash) -> Result<()> {
        let text = format!("{kind} {name:?} (whose points have the fingerprint {:016x})", fingerprint(&layout));
        self.meet_with(call, Statement::new(layout, name, text), false)
    }

    /// Collective. The same, and that all ranks have given an operator the same pieces.
    pub fn meet_about_operator(&mut self, call: &str, operator: &Operator) -> Result<()> {
        let (name, pieces) = (&operator.name, operator.piece_count());
        let text = format!("operator {name:?} ({pieces} pieces, with the fingerprint {:016x})", fingerprint(operator));
        self.meet_with(call, Statement::new(operator, name, text), false)
    }

    /// Collective. [`Self::meet`], for a call that sends every set, map and dat, which must then match one for one.
    pub fn meet_to_move(&mut self, call: &str, arguments: Statement) -> Result<()> {
        self.meet_with(call, arguments, true)
    }

    /// Collective. The last checks of a run, unless the program has ended MPI already.
    pub fn meet_to_end(&mut self) -> Result<()> {
        if self.comm.size() == 1 || self.comm.has_ended() {
            return Ok(());
        }
        self.meet("op_exit")?;
        self.warn_of_tolerated("op_exit");
        self.gather_warnings();
        // No loop has needed these maps, so they are still unchecked.
        let alike = || self.compare(&self.whole_mesh(), "", |it| it.layout).is_ok();
        if !self.has_halos() && alike() { self.check_global_maps() } else { Ok(()) }
    }

    fn meet_with(&mut self, call: &str, arguments: Statement, moves_mesh: bool) -> Result<()> {
        if self.comm.size() == 1 {
            return Ok(());
        }
        // Dropping this on an error would wait for ranks that may never answer.
        let greeting = std::mem::ManuallyDrop::new(self.greet_neighbours()?);
        self.finish_exchanges()?;
        let ledger = std::mem::take(&mut self.ledger);
        let (alike, _) =
            self.call_roll(fingerprint((call, ledger.fingerprint, arguments.layout, arguments.identity)), 0);
        if !alike {
            self.compare_calls(call)?;
        }
        let greeted = std::mem::ManuallyDrop::into_inner(greeting).finish();
        greeted.map_err(|error| error.within("another rank has run a loop that this one has not"))?;

        const DECLARED: &str = "the ranks have declared different things";
        const PASSED: &str = "the ranks pass different arguments";
        if moves_mesh {
            self.compare(&self.whole_mesh(), DECLARED, |it| it.layout)?;
        }
        if !alike {
            let (declarations, arguments) = (ledger.into_statements(), [arguments]);
            self.compare(&declarations, DECLARED, |it| it.identity).or_else(|it| self.tolerate(it.to_string()))?;
            self.compare(&arguments, PASSED, |it| it.layout)?;
            self.compare(&arguments, PASSED, |it| it.identity).or_else(|it| self.tolerate(it.to_string()))?;
        }
        Ok(())
    }

    /// Sends each neighbour a byte where a halo would go. One that waits for a halo from this rank then fails at once.
    fn greet_neighbours(&mut self) -> Result<Box<dyn Transfer>> {
        // What a device has packed goes first.
        self.poll_exchanges()?;
        let forests = self.distribution.halos().unwrap_or_default().iter().map(|halo| &halo.forest);
        let links = forests.flat_map(|forest| forest.roots.iter().chain(&forest.leaves));
        let mut neighbours: Vec<Rank> = links.map(|(rank, _)| *rank).collect();
        neighbours.sort_unstable();
        neighbours.dedup();
        let bag = || Mailbag {
            bytes: vec![0; neighbours.len()],
            parcels: neighbours.iter().enumerate().map(|(at, &rank)| (rank, at..at + 1)).collect(),
            labels: vec![0; neighbours.len()],
            on_device: None,
        };
        Ok(self.comm.start(bag(), bag()))
    }

    /// Collective. Whether all ranks give one answer, and the sum of their counts. The message has an odd size, which a
    /// loop's reduction hardly has, so that MPI notices a rank that is in one of those instead.
    fn call_roll(&self, answer: u64, count: usize) -> (bool, u64) {
        let mut message = [&answer.to_ne_bytes()[..], &(count as u64).to_ne_bytes(), &[1]].concat();
        let count_in = |message: &[u8]| bytemuck::pod_read_unaligned::<u64>(&message[8..16]);
        self.comm.all_reduce(&mut message, &|mine, theirs| {
            mine[16] &= theirs[16] & u8::from(mine[..8] == theirs[..8]);
            let sum = count_in(mine).wrapping_add(count_in(theirs));
            mine[8..16].copy_from_slice(&sum.to_ne_bytes());
        });
        (message[16] == 1, count_in(&message))
    }

    fn whole_mesh(&self) -> Vec<Statement> {
        let mesh = &self.mesh;
        let sets = mesh.set_ids().map(|set| Statement::of_set(mesh, set));
        let maps = mesh.map_ids().map(|map| Statement::of_map(mesh, map));
        sets.chain(maps).chain(mesh.dats().map(|(dat, _)| Statement::of_dat(mesh, dat))).collect()
    }

    fn compare_calls(&self, call: &str) -> Result<()> {
        let problem = "the ranks are in different collective calls";
        self.compare(&[Statement::new(call, (), format!("reached {call}"))], problem, |it| it.layout)
    }

    /// Collective. Fails on all ranks unless every rank's statements have the same `key`s as the root's.
    fn compare(&self, mine: &[Statement], problem: &str, key: fn(&Statement) -> u64) -> Result<()> {
        let mut words = serde_json::to_vec(mine).unwrap_or_default();
        let mut length = (words.len() as u64).to_ne_bytes();
        self.comm.broadcast(Rank::ROOT, &mut length);
        words.resize(u64::from_ne_bytes(length) as usize, 0);
        self.comm.broadcast(Rank::ROOT, &mut words);
        let roots: Vec<Statement> = serde_json::from_slice(&words).unwrap_or_default();
        if roots.iter().map(key).eq(mine.iter().map(key)) {
            return self.comm.agree(Ok(()));
        }
        // A skipped declaration shows first in a name, even if the next one has the same layout.
        let alike = |(a, b): &(&Statement, &Statement)| key(a) == key(b) && a.identity == b.identity;
        let at = roots.iter().zip(mine).take_while(alike).count();
        let [roots, mine] = [&roots, mine].map(|list| list.get(at).map_or("nothing more", Statement::text));
        let me = self.comm.rank().0;
        self.comm.agree(Err(Error::new(format!("{problem}: rank 0 has {roots} where rank {me} has {mine}"))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{Options, Target};
    use crate::comm::ThreadComm;

    /// What each of three ranks makes of `last_call`, when the last one has declared `odd_names` instead of `names`.
    fn outcomes(
        lenient: bool,
        [names, odd_names]: [&[String]; 2],
        last_call: fn(&mut Runtime) -> Result<()>,
    ) -> String {
        let outcomes = ThreadComm::run(3, |comm| {
            let names = if comm.rank().0 == 2 { odd_names } else { names };
            let mut runtime = Runtime::new(comm, Options { lenient, ..Options::default() }, Target::Sequential)?;
            names.iter().for_each(|name| _ = runtime.declare_set(name, 1));
            last_call(&mut runtime)
        });
        assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{outcomes:?}");
        outcomes[0].clone().map_or_else(|error| error.to_string(), |()| "agreed".into())
    }

    #[test]
    fn leniency_covers_names_but_not_what_must_travel() {
        let [a, b, c] = ["a", "b", "c"].map(String::from);
        let (usual, renamed) = ([a.clone(), b], [a, c]);
        assert_eq!(outcomes(false, [&usual, &usual], Runtime::ensure_halos), "agreed");
        assert!(outcomes(false, [&usual, &renamed], Runtime::ensure_halos).contains(r#""b" where rank 2 has set "c""#));
        assert_eq!(outcomes(true, [&usual, &renamed], Runtime::ensure_halos), "agreed");
        assert!(outcomes(true, [&usual, &usual[1..]], Runtime::ensure_halos).contains(r#"rank 0 has set "a""#));
    }

    #[test]
    fn a_difference_counts_even_if_it_cannot_be_named() {
        let usual = vec![String::new(); NAMED_DECLARATIONS + 2];
        let odd = [&usual[1..], &["odd".to_owned()]].concat();
        assert!(outcomes(false, [&usual, &odd], |runtime| runtime.meet("a call")).contains("2 further declarations"));
    }
}
