//! What lanes do with each of a kernel's arguments.

use super::objects::Nature;
use crate::call::{Access, Arg, Param, Role};
use crate::number::Scalar;
use crate::usage::{Change, Reading, Usage};

/// The capacity that a row gets while its dim is being inferred.
const MAX_INFERRED_DIM: usize = 40;
/// Longer rows don't fit the registers, and take long to compile as variables.
const MAX_ROW: usize = 40;
/// A reduction is worth keeping in variables for longer, as its numbers then stay in their lanes.
const MAX_REDUCED_ROW: usize = 128;

#[derive(Clone, Debug)]
pub struct Operand {
    pub arg: Arg,
    pub name: String,
    pub treatment: Treatment,
    pub scalar: Scalar,
    /// The numbers in one value.
    pub per_value: usize,
    /// The values in a row. If `arg` does not know, this is what the kernel suggests, and is checked at run time.
    pub dim: usize,
    /// Whether its values are of the program's own type.
    pub has_own_type: bool,
    /// Whether its dat is written, and an element may get one row twice, for more than increments.
    pub is_shared: bool,
    /// Whether its rows are arrays in memory, rather than a variable for each number.
    pub is_in_memory: bool,
}

impl Operand {
    pub fn row_length(&self) -> usize {
        self.dim * self.per_value
    }

    pub fn is_reduced(&self) -> bool {
        matches!(self.treatment, Treatment::Sum | Treatment::Minimum | Treatment::Maximum | Treatment::Payload(_))
    }

    /// The dim that lanes need, where that is not known before the loop runs.
    pub fn inferred_dim(&self) -> Option<usize> {
        (self.arg.dim.is_none() && self.treatment != Treatment::Index && !self.is_in_memory).then_some(self.dim)
    }

    pub fn nature(&self) -> Nature {
        match self.treatment {
            Treatment::Read if !self.is_shared => Nature::Fixed,
            Treatment::Scatter | Treatment::Sum => Nature::Sum,
            Treatment::Minimum | Treatment::Maximum => Nature::Extreme,
            _ => Nature::Plain,
        }
    }
}

/// What lanes do with an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    Read,
    /// A row that is loaded, changed and stored. Through a map, a batch that would load one twice takes a detour.
    Update,
    /// Increments start from zero, and are added to their rows in the order of the elements.
    Scatter,
    /// A global that is only read.
    Table,
    Index,
    Sum,
    Minimum,
    Maximum,
    /// Goes with the minimum or maximum at this position.
    Payload(usize),
}

pub fn all(params: &[Param], usages: &[Usage], args: &[Arg]) -> Result<Vec<Operand>, String> {
    let operand = |(position, (param, usage))| operand(position, param, usage, args);
    let mut operands = std::iter::zip(params, usages).enumerate().map(operand).collect::<Result<Vec<_>, _>>()?;
    for position in 0..operands.len() {
        let operand = &operands[position];
        let is_shared = is_shared(operand, &operands);
        if is_shared && !matches!(operand.arg.role, Some(Role::Dat(_))) {
            return Err(format!("`{}` is a variable that it writes, and stands in two arguments", operand.name));
        }
        let longest = if operand.is_reduced() { MAX_REDUCED_ROW } else { MAX_ROW };
        let is_long =
            operand.treatment != Treatment::Table && operand.arg.dim.is_some() && operand.row_length() > longest;
        operands[position].is_shared = is_shared;
        operands[position].is_in_memory = is_shared || is_long;
    }
    Ok(operands)
}

/// The role that the kernel really gives an argument. `None` for a global that lanes cannot take apart.
fn real_role(position: usize, usage: &Usage, args: &[Arg]) -> Option<Role> {
    let is_payload = |other: &usize| args[*other].role == Some(Role::Info(Some(position)));
    let is_extreme = usage.reading != Reading::Changing && usage.followers.iter().all(is_payload);
    let role = args[position].role?;
    let for_dat = || if usage.only_adds() { Access::Increment } else { Access::ReadWrite };
    Some(match (role, usage.change) {
        (Role::Dat(_), Change::None) => Role::Dat(Some(Access::Read)),
        (Role::Dat(None | Some(Access::Read | Access::Increment)), _) => Role::Dat(Some(for_dat())),
        // One with a payload has to stay what it is declared.
        (Role::Global(Some(Access::Min | Access::Max)), Change::None) => role,
        (Role::Global(_), Change::None) => Role::Global(Some(Access::Read)),
        (Role::Global(None | Some(Access::Read | Access::Increment | Access::Min | Access::Max)), change) => {
            Role::Global(Some(match change {
                Change::Adds if usage.only_adds() => Access::Increment,
                Change::Lowers if is_extreme => Access::Min,
                Change::Raises if is_extreme => Access::Max,
                _ => return None,
            }))
        }
        _ => role,
    })
}

fn operand(position: usize, param: &Param, usage: &Usage, args: &[Arg]) -> Result<Operand, String> {
    let arg = &args[position];
    let name = if param.name.is_empty() { format!("argument {position}") } else { param.name.clone() };
    let (scalar, per_value) = param.numbers.ok_or_else(|| format!("`{name}` is a struct of mixed types"))?;
    let treatment = match (real_role(position, usage, args), arg.indirect) {
        (Some(Role::Dat(Some(Access::Read))), _) => Treatment::Read,
        (Some(Role::Dat(Some(Access::Write | Access::ReadWrite | Access::Increment))), Some(false)) => {
            Treatment::Update
        }
        (Some(Role::Dat(Some(Access::Increment))), _) => Treatment::Scatter,
        (Some(Role::Dat(Some(Access::Write | Access::ReadWrite))), Some(true)) => Treatment::Update,
        (Some(Role::Global(Some(Access::Read))), _) => Treatment::Table,
        (Some(Role::Global(Some(Access::Increment))), _) => Treatment::Sum,
        (Some(Role::Global(Some(Access::Min))), _) => Treatment::Minimum,
        (Some(Role::Global(Some(Access::Max))), _) => Treatment::Maximum,
        (Some(Role::Index), _) if param.numbers == Some((Scalar::INT, 1)) && !param.is_vector => Treatment::Index,
        (Some(Role::Info(Some(followed))), _) => Treatment::Payload(followed),
        (Some(Role::Dat(Some(access))), _) => {
            return Err(format!("`{name}` is a dat with {access}, through a map or not"));
        }
        (Some(Role::Global(Some(access))), _) => return Err(format!("`{name}` is a global with {access}")),
        (None, _) if arg.role.is_some() => return Err(format!("`{name}` is not a sum, a minimum or a maximum")),
        _ => return Err(format!("the use of `{name}` is known only at run time")),
    };
    Ok(Operand {
        arg: *arg,
        name,
        treatment,
        scalar,
        per_value,
        dim: arg.dim.unwrap_or(MAX_INFERRED_DIM),
        has_own_type: param.op2_type.is_none(),
        is_shared: false,
        is_in_memory: false,
    })
}

/// The library makes the same check on the real dats.
fn is_shared(operand: &Operand, operands: &[Operand]) -> bool {
    let is_alike = |other: &&Operand| {
        let is_certain = !operand.arg.optional && !other.arg.optional;
        std::ptr::eq(*other, operand) || is_certain && other.arg.same_dat_as == operand.arg.same_dat_as
    };
    let sharing = operands.iter().filter(is_alike);
    let rows: usize = sharing.clone().map(|it| it.arg.slots.unwrap_or(0).max(1)).sum();
    rows > 1 && sharing.clone().any(|it| it.treatment != operand.treatment || it.treatment == Treatment::Update)
}

pub fn check_payloads(operands: &[Operand]) -> Result<(), String> {
    let is_plain = |it: &Operand| it.nature() == Nature::Extreme && it.arg.dim == Some(1) && !it.arg.optional;
    for operand in operands {
        let Treatment::Payload(followed) = operand.treatment else { continue };
        let Some(leader) = operands.get(followed).filter(|it| is_plain(it)) else {
            return Err(format!("`{}` follows something other than one minimum or maximum", operand.name));
        };
        if operand.is_in_memory || leader.is_in_memory {
            return Err(format!("it indexes `{}` by a value that is known only at run time", operand.name));
        }
    }
    Ok(())
}
