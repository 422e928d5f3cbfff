//! Finds ranks that have declared different things, or pass different arguments to a collective call.
//!
//! Declarations are not collective. So each rank only notes what it declares, and a *consistency check* compares their
//! fingerprints in one small reduction. Only if those differ do the ranks send words.

use std::hash::Hash;

use serde::{Deserialize, Serialize};

use crate::base::{Error, Rank, Result};
use crate::comm::{Comm, fingerprint};

/// The declarations between two consistency checks that can be named. Later ones only change the fingerprint.
pub(crate) const NAMED_DECLARATIONS: usize = 1024;

const DECLARED: &str = "the ranks have declared different things";
const PASSED: &str = "the ranks pass different arguments";

/// Something that all ranks must say alike.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Statement {
    /// The fingerprint of what decides the size and order of messages. Ranks that differ in it cannot go on.
    pub layout: u64,
    /// The fingerprint of what is meant, names included.
    pub identity: u64,
    /// How an error puts it.
    pub text: String,
}

impl Statement {
    pub fn new(layout: impl Hash, names: impl Hash, text: String) -> Self {
        let layout = fingerprint(layout);
        Self { layout, identity: fingerprint((layout, names)), text }
    }
}

/// What a rank has declared since the last consistency check.
#[derive(Default)]
pub struct Declarations {
    fingerprint: u64,
    count: usize,
    first: Vec<Statement>,
}

impl Declarations {
    pub fn note(&mut self, statement: Statement) {
        self.fingerprint = fingerprint((self.fingerprint, statement.identity));
        self.count += 1;
        if self.count <= NAMED_DECLARATIONS {
            self.first.push(statement);
        }
    }

    /// Collective. Whether all ranks have these declarations, that many `sets` in all, and these `arguments`.
    pub fn are_alike(&self, comm: &dyn Comm, sets: usize, arguments: &Statement) -> bool {
        let mine = fingerprint((self.fingerprint, sets, arguments.layout, arguments.identity));
        let [lowest, highest] = comm.reduce([mine; 2], |a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        lowest == highest
    }

    /// Collective. Fails with the first difference, unless messages would still fit and `tolerate` lets it pass.
    pub fn report_difference(
        mut self,
        comm: &dyn Comm,
        arguments: Statement,
        tolerate: impl Fn(Error) -> Result<()>,
    ) -> Result<()> {
        if self.count > self.first.len() {
            let text = format!("{} further declarations, not all alike", self.count - self.first.len());
            self.first.push(Statement { layout: 0, identity: self.fingerprint, text });
        }
        let arguments = [arguments];
        compare(comm, &self.first, DECLARED, |it| it.identity).or_else(&tolerate)?;
        compare(comm, &arguments, PASSED, |it| it.layout)?;
        compare(comm, &arguments, PASSED, |it| it.identity).or_else(&tolerate)
    }
}

/// Collective. Fails on all ranks unless their declarations have the same layouts, one for one.
pub fn compare_layouts(comm: &dyn Comm, declarations: &[Statement]) -> Result<()> {
    compare(comm, declarations, DECLARED, |it| it.layout)
}

/// Collective. Fails on all ranks unless every rank's statements have the same `key`s as the root's.
fn compare(comm: &dyn Comm, mine: &[Statement], problem: &str, key: fn(&Statement) -> u64) -> Result<()> {
    let mut words = serde_json::to_vec(mine).unwrap_or_default();
    let mut length = (words.len() as u64).to_ne_bytes();
    comm.broadcast(Rank::ROOT, &mut length);
    words.resize(u64::from_ne_bytes(length) as usize, 0);
    comm.broadcast(Rank::ROOT, &mut words);
    let roots: Vec<Statement> = serde_json::from_slice(&words).unwrap_or_default();
    if roots.iter().map(key).eq(mine.iter().map(key)) {
        return comm.agree(Ok(()));
    }
    // A skipped declaration shows first in a name, even if the next one has the same layout.
    let alike = |(a, b): &(&Statement, &Statement)| key(a) == key(b) && a.identity == b.identity;
    let at = roots.iter().zip(mine).take_while(alike).count();
    let [roots, mine] = [&roots, mine].map(|list| list.get(at).map_or("nothing more", |it| &it.text));
    let me = comm.rank().0;
    comm.agree(Err(Error::new(format!("{problem}: rank 0 has {roots} where rank {me} has {mine}"))))
}
