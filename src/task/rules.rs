//! The rules for arguments.

use super::{Arg, DatArg};
use crate::base::{Access, Arithmetic, DatId, Result, Scalar, SetId, bail, ensure};
use crate::mesh::Role;
use crate::operator::Operator;
use crate::pattern::{ArgPattern, Kind};
use crate::store::{Store, hidden_order};

/// Checks that an argument of a loop over `set` stays within its memory and can be computed with. The caller's
/// message names its dat and its map.
pub fn check_arg(store: &mut Store, set: SetId, arg: &Arg, all: &[Arg]) -> Result<()> {
    let mesh = &store.mesh;
    if let Some(via) = arg.via() {
        let map = &mesh[via.map];
        let last = via.slots().end - 1;
        let from = &mesh[map.from].name;
        let over = &mesh[set].name;
        ensure!(map.from == set, "the map is from set {from:?}, but the loop is over {over:?}");
        ensure!(last < map.dim, "the map has dim {}, so it has no index {last}", map.dim);
    }
    match arg {
        Arg::Dat(arg) => check_dat(store, set, *arg),
        Arg::Global(..) => check_reduction(arg),
        Arg::Info(_, leader) => match all.get(*leader) {
            Some(Arg::Global(_, Access::Min | Access::Max) | Arg::Inactive(_)) => Ok(()),
            _ => bail!("op_arg_info follows argument {leader}, which is not an OP_MIN or OP_MAX global"),
        },
        Arg::Index(_) | Arg::Inactive(_) => Ok(()),
    }
}

fn check_dat(store: &mut Store, set: SetId, arg: DatArg) -> Result<()> {
    let mesh = &store.mesh;
    let dat = &store.mesh[arg.dat];
    let for_globals = matches!(arg.access, Access::Min | Access::Max | Access::Work);
    ensure!(!for_globals, "the dat is passed as {}, which is only for globals", arg.access);
    ensure!(
        !arg.access.writes() || arg.via.is_none_or(|via| mesh[via.map].role != Role::ReadOnly),
        "the dat is passed as {}, but the stencil was declared with OP_READ; write through the block's centre, or \
             declare the stencil with OP_RW",
        arg.access
    );
    let reached = arg.via.map_or(set, |via| mesh[via.map].to);
    if reached == dat.set {
        return Ok(());
    }
    let route = if arg.via.is_some() { "the map leads to" } else { "the loop is over" };
    let mistake = format!("the dat is on set {:?}, but {route} {:?}", mesh[dat.set].name, mesh[reached].name);
    ensure!(store.comm().size() == 1 && mesh[reached].sizes.total() <= mesh[dat.set].sizes.total(), "{mistake}");
    store.context.notices.tolerate(mistake)?;
    hidden_order::give_up(store, &format!("a loop takes dat {:?} for one on another set", store.mesh[arg.dat].name));
    Ok(())
}

/// Checks that a global's type has the operator that its access mode needs.
pub fn check_reduction(arg: &Arg) -> Result<()> {
    let Arg::Global(global, access) = arg else { return Ok(()) };
    let (possible, operator) = match access {
        Access::Increment => (global.arithmetic.as_ref().is_some_and(Arithmetic::can_add), "+="),
        Access::Min | Access::Max => (global.arithmetic.as_ref().is_some_and(Arithmetic::can_compare), "<"),
        _ => return Ok(()),
    };
    ensure!(possible, "a global is passed as {access}, but no operator {operator} is known for its type");
    Ok(())
}

/// Checks that the kernel's parameter stays within what the argument gives it.
pub fn check_parameter(arg: &ArgPattern, value_bytes: usize, takes_vector: bool) -> Result<()> {
    if arg.kind == Kind::Inactive {
        return Ok(());
    }
    let given = if arg.slots > 0 { "an array of pointers" } else { "one pointer" };
    ensure!(takes_vector == (arg.slots > 0), "it gives the kernel {given}, which is not what the kernel takes");
    // A kernel may take a whole row as one structure.
    let fits = value_bytes <= arg.value_bytes || (value_bytes == arg.row_bytes() && value_bytes > size_of::<f64>());
    ensure!(fits, "its values have {} bytes, but the kernel takes values of {value_bytes}", arg.value_bytes);
    Ok(())
}

/// Checks the dats of an application, and returns the size of their values.
pub fn check_operands(store: &Store, operator: &Operator, dats: &[DatId]) -> Result<usize> {
    let wanted = operator.inputs().len() - 1;
    let given = dats.len() - 1;
    ensure!(wanted == given, "it has {wanted} inputs beside y, but is given {given}");
    let y = &store.mesh[dats[0]];
    for (input, (field, dat)) in operator.inputs().iter().zip(dats.iter().map(|&dat| &store.mesh[dat])).enumerate() {
        let role = || if input == 0 { "y".to_owned() } else { format!("input {input}") };
        let name = &dat.name;
        let shape = &dat.shape;
        let set = &store.mesh[dat.set].name;
        if dat.set != field.space.set {
            bail!("dat {name:?} is on set {set:?}, but {} must be on set {:?}", role(), field.space.name);
        }
        ensure!(
            shape.dim == field.dim,
            "dat {name:?} has dim {}, but {} must have dim {}",
            shape.dim,
            role(),
            field.dim
        );
        let is_real = shape.scalar().is_some_and(Scalar::is_real);
        ensure!(is_real, "dat {name:?} has type {:?}, but operators work on floats and doubles", shape.type_name);
        ensure!(
            shape.value_bytes == y.shape.value_bytes,
            "dat {name:?} has type {:?}, but y, dat {:?}, has {:?}",
            shape.type_name,
            y.name,
            y.shape.type_name
        );
    }
    Ok(y.shape.value_bytes)
}
