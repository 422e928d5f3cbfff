//! Reads `op_partition`'s arguments, and splits the primary set by the method that they name.

use super::graph::Graph;
use super::libraries::{self, Library};
use super::points::Points;
use super::random::scramble;
use super::shares::rank_by_fraction;
use super::{inertial, multilevel};
use crate::base::{DatId, MapId, Rank, Result, Scalar, SetId, bail, ensure};
use crate::comm::Comm;
use crate::forest::Blocks;
use crate::mesh::{Dat, Mesh};
use crate::sys::partitioners::are_equal;

const KEEPS_BLOCKS: &str = "ranks keep the elements that they have";

/// The arguments of `op_partition`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    /// The partitioner's name.
    pub library: &'a str,
    /// Its method.
    pub routine: &'a str,
    /// The set to split, for methods that take no map.
    pub set: Option<SetId>,
    /// Graph methods split this map's target set, and keep the entries of a row together.
    pub map: Option<MapId>,
    /// Coordinates, or an owner for each element.
    pub dat: Option<DatId>,
    /// The maps marked `force_part`: all entries of a row go to one rank.
    pub uncut: &'a [MapId],
}

/// The primary set, and the new owner of each of its owned rows; `None` if all stays where it is.
pub type Choice = Option<(SetId, Vec<Rank>)>;

/// All that the methods work with. Each of them is collective.
pub struct Chooser<'a> {
    pub comm: &'a dyn Comm,
    pub mesh: &'a Mesh,
    pub blocks: &'a [Blocks],
    pub shares: &'a [f64],
    pub request: &'a Request<'a>,
    pub notices: Vec<String>,
    /// Whether ours has taken the place of a library's.
    pub is_built_in: bool,
}

enum Method {
    Block,
    Random,
    External,
    Inertial,
    Geometric,
    Graph(Library),
}

impl Method {
    /// The method that a request names, or else why there is none.
    fn of(request: &Request<'_>) -> Result<Self, String> {
        let Request { library: name, routine, .. } = *request;
        let library = Library::ALL.into_iter().find(|library| library.name() == name);
        match (name, library, routine) {
            ("" | "BLOCK", ..) => Ok(Self::Block),
            ("RANDOM", ..) => Ok(Self::Random),
            ("EXTERNAL", ..) => Ok(Self::External),
            ("INERTIAL", ..) => Ok(Self::Inertial),
            ("PARMETIS", _, "GEOM") => Ok(Self::Geometric),
            (_, Some(library), "KWAY") | (_, Some(library @ Library::Parmetis), "GEOMKWAY") => Ok(Self::Graph(library)),
            (_, Some(library), _) => {
                let known = if library == Library::Parmetis { "KWAY, GEOM and GEOMKWAY" } else { "KWAY" };
                Err(format!("{name} has no routine {routine:?}, only {known}"))
            }
            (_, None, _) => Err(format!(
                "there is no partitioner {name:?}, only PARMETIS, PTSCOTCH, KAHIP, INERTIAL, EXTERNAL, RANDOM and BLOCK"
            )),
        }
    }
}

impl Request<'_> {
    /// The warning for a lone process, which has nothing to split, if the request names no method.
    pub(crate) fn warning_alone(&self) -> Option<String> {
        Method::of(self)
            .err()
            .map(|reason| format!("op_partition: {reason}; several ranks would keep what they declare"))
    }
}

impl<'a> Chooser<'a> {
    pub(crate) fn choose(&mut self) -> Result<Choice> {
        let Request { set, map, dat, .. } = *self.request;
        match Method::of(self.request) {
            Ok(Method::Block) => Ok(None),
            Ok(Method::Random) => self.given(set, "a set", |this, set| Ok(Some((set, this.at_random(set))))),
            Ok(Method::External) => self.given(dat, "a dat of ranks", Self::as_listed),
            Ok(Method::Inertial) => self.given(dat, "a dat of coordinates", |this, dat| this.by_points(dat, false)),
            Ok(Method::Geometric) => self.given(dat, "a dat of coordinates", |this, dat| this.by_points(dat, true)),
            Ok(Method::Graph(library)) => self.given(map, "a map", |this, map| this.by_graph(library, map)),
            Err(reason) => self.give_up(reason),
        }
    }

    fn given<T>(
        &mut self,
        argument: Option<T>,
        what: &str,
        method: impl FnOnce(&mut Self, T) -> Result<Choice>,
    ) -> Result<Choice> {
        match argument {
            Some(argument) => method(self, argument),
            None => self.give_up(format!("{} needs {what}, but was given NULL", self.request.library)),
        }
    }

    fn give_up(&mut self, reason: String) -> Result<Choice> {
        self.notices.push(format!("warning: op_partition: {reason}; {KEEPS_BLOCKS}"));
        Ok(None)
    }

    /// Says why a library gave no answer, unless that is only because there is too little to split.
    fn or_notice(&mut self, answer: Result<Option<Vec<Rank>>>) -> Option<Vec<Rank>> {
        let name = self.request.library;
        let notice = |error| format!("op_partition uses the built-in partitioner instead of {name}: {error}");
        answer.unwrap_or_else(|error| {
            self.notices.push(notice(error));
            None
        })
    }

    fn at_random(&self, set: SetId) -> Vec<Rank> {
        let rank_at = rank_by_fraction(self.shares);
        self.blocks[set.0].mine().map(|row| rank_at(scramble(row) as f64 / u64::MAX as f64)).collect()
    }

    fn as_listed(&mut self, dat: DatId) -> Result<Choice> {
        let mesh = self.mesh;
        let ranks = self.comm.size();
        let &Dat { ref name, set, ref shape, .. } = &mesh[dat];
        if let Some(asked) = self.request.set.filter(|&asked| asked != set) {
            bail!("dat {name:?} is on set {:?}, so it cannot split set {:?}", mesh[set].name, mesh[asked].name);
        }
        let read: fn(&[u8]) -> i64 = match shape.scalar() {
            Some(Scalar::I32 | Scalar::U32) if shape.dim == 1 => |row| bytemuck::pod_read_unaligned::<i32>(row).into(),
            Some(Scalar::I64 | Scalar::U64) if shape.dim == 1 => bytemuck::pod_read_unaligned,
            _ => return self.give_up(self.misfit(dat, "one int")),
        };
        let owner = |(row, bytes)| {
            let rank = read(bytes);
            let row = self.declared_row(set, row);
            ensure!(
                (0..ranks as i64).contains(&rank),
                "dat {name:?} gives element {row} to rank {rank}, but there are {ranks} ranks"
            );
            Ok(Rank(rank as u32))
        };
        let owners = self.comm.agree(mesh.owned_rows(dat).iter().enumerate().map(owner).collect())?;
        Ok(Some((set, owners)))
    }

    fn by_points(&mut self, dat: DatId, with_parmetis: bool) -> Result<Choice> {
        let Some(points) = self.points(dat)? else {
            return self.give_up(self.misfit(dat, "one to three floats or doubles"));
        };
        // ParMETIS takes no weights for this.
        let answer = (with_parmetis && are_equal(self.shares))
            .then(|| self.or_notice(libraries::split_points(self.comm, &points, self.shares)));
        self.is_built_in = with_parmetis && !matches!(answer, Some(Some(_)));
        let set = self.mesh[dat].set;
        let built_in = || inertial::partition(self.comm, &points, &self.blocks[set.0], self.shares);
        Ok(Some((set, answer.flatten().unwrap_or_else(built_in))))
    }

    fn by_graph(&mut self, library: Library, map: MapId) -> Result<Choice> {
        let Self { comm, blocks, shares, .. } = *self;
        let map = &self.mesh[map];
        // GEOMKWAY only starts from coordinates, so it can do without.
        let dat = self.request.dat.filter(|&dat| self.request.routine == "GEOMKWAY" && self.mesh[dat].set == map.to);
        let points = dat.map(|dat| self.points(dat)).transpose()?.flatten();
        let graph = || Graph::of_maps(comm, &[map], &blocks[map.to.0]);
        let answer = self.or_notice(library.split_graph(comm, graph, points.as_ref(), shares));
        self.is_built_in = answer.is_none();
        Ok(Some((map.to, answer.map_or_else(|| multilevel::partition(comm, graph(), shares), Ok)?)))
    }

    fn points(&self, dat: DatId) -> Result<Option<Points<'a>>> {
        let Some(points) = Points::of(self.mesh, dat) else { return Ok(None) };
        let Dat { name, set, .. } = &self.mesh[dat];
        let check = |row| {
            let point = &points.get(row)[..points.dim()];
            if !point.iter().all(|value| value.is_finite()) {
                let element = self.declared_row(*set, row);
                bail!("dat {name:?} puts element {element} at {point:?}, but coordinates must be finite");
            }
            Ok(())
        };
        self.comm.agree((0..points.count()).try_for_each(check))?;
        Ok(Some(points))
    }

    fn declared_row(&self, set: SetId, row: usize) -> u64 {
        self.mesh[set].origin.as_ref().map_or(self.blocks[set.0].global(row), |origin| origin.of(row)).0
    }

    fn misfit(&self, dat: DatId, needed: &str) -> String {
        let method = self.request.library;
        let Dat { name, shape, .. } = &self.mesh[dat];
        format!("{method} needs {needed} for each element, but dat {name:?} has {} of {:?}", shape.dim, shape.type_name)
    }
}
