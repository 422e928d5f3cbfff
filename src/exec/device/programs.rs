//! The forms in which a loop may be compiled: with one thread for an element, or with teams of some size.

use super::counts;
use super::source::{Known, LoopProgram, Team, fused_source, loop_source};
use crate::base::{Increments, Result};
use crate::context::Context;
use crate::pattern::Pattern;
use crate::pattern::fusion::Fusion;
use crate::store::pack_source;
use crate::task::DeviceCode;

fn increments(context: &Context) -> Increments {
    if context.options.reproducible { Increments::InOrder } else { context.options.gpu_increments }
}

/// The other settings promise the same bits in every run, and a team's sums depend on its size, which timing picks.
pub fn allows_teams(context: &Context, code: &DeviceCode) -> bool {
    code.facts.team.is_some() && increments(context) == Increments::Atomic
}

/// Whether loops' kernels are built to time themselves. A reproducible loop has other kernels too.
pub fn has_stamps(context: &Context) -> bool {
    context.options.profile.is_some() && !context.options.reproducible && context.gpu().driver.has_clock()
}

pub fn without_teams(context: &Context, pattern: &Pattern, known: &Known) -> LoopProgram {
    LoopProgram::new(pattern, increments(context), known.clone())
}

/// The forms that are worth trying, the likeliest first.
pub fn worth_trying(
    context: &Context,
    code: &DeviceCode,
    pattern: &Pattern,
    known: &Known,
    allows_teams: bool,
) -> Vec<LoopProgram> {
    let alone = || without_teams(context, pattern, known);
    let Some(team) = code.facts.team_with(&code.constants, code.automatic_bytes).filter(|_| allows_teams) else {
        return vec![alone()];
    };
    let sizes = match context.options.gpu_team {
        Some(size) => vec![(size > 0).then_some(size)],
        None => Team::sizes(pattern, team),
    };
    let of_size = |size: Option<usize>| match size {
        Some(size) => alone().for_teams(&code.facts, team, size),
        None => Some(alone()),
    };
    let mut programs: Vec<LoopProgram> = sizes.into_iter().filter_map(of_size).collect();
    programs.dedup_by_key(|program| program.team.as_ref().map(|team| team.size));
    if programs.is_empty() { vec![alone()] } else { programs }
}

pub fn source(context: &Context, program: &LoopProgram, code: &DeviceCode) -> String {
    switches(context).to_owned() + &loop_source(program, code)
}

/// A fused kernel and its source, if it can be made. Each stage has its `known` values and its code.
pub fn fused(
    context: &Context,
    fusion: &Fusion,
    known: Vec<Known>,
    codes: &[&DeviceCode],
) -> Option<(LoopProgram, String)> {
    let program = LoopProgram::fused(fusion, increments(context), known)?;
    let source = switches(context).to_owned() + &fused_source(&program, codes);
    Some((program, source))
}

fn switches(context: &Context) -> &'static str {
    if has_stamps(context) { "#define LOP2_STAMPED\n" } else { "" }
}

/// Starts compiling kernels that the program will probably run, if this rank has a device.
pub fn precompile(context: &Context, kernels: &[(DeviceCode, Pattern)]) -> Result<()> {
    let Some(device) = &context.open_device else { return Ok(()) };
    let likeliest = |(code, pattern): &(DeviceCode, Pattern)| {
        let programs = worth_trying(context, code, pattern, &counts::known(code, &[]), allows_teams(context, code));
        source(context, &programs[0], code)
    };
    let mut sources: Vec<String> = kernels.iter().map(likeliest).collect();
    if context.comm.size() > 1 {
        sources.push(pack_source());
    }
    if !sources.is_empty() {
        device.builder()?.start_all(sources, context.pool.threads());
    }
    Ok(())
}
