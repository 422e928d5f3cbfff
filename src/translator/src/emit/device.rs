//! A kernel's `lop2_device_facts`: what the library may specialise it on, and its form for a team of threads.

use super::spell;
use crate::description::{Arg, DeviceSource, Kernel};
use crate::nest;
use crate::team::{self, Role, Rounds};
use crate::tree::Program;

/// The definition of the pointer `device_facts`. `args` are those of one of the kernel's loops.
pub fn facts(program: &Program, kernel: &Kernel, device: &DeviceSource, args: &[Arg]) -> String {
    let names: Vec<&str> = device.constants.iter().map(|constant| constant.name.qualified.as_str()).collect();
    let counts = nest::counts(program, kernel);
    let team = team::of(program, kernel, &names, args);
    if counts.globals.is_empty() && counts.params.is_empty() && team.is_none() && device.rooms.is_none() {
        return "constexpr const lop2_device_facts *device_facts = nullptr;\n".into();
    }
    let steering = team.as_ref().and_then(|team| team.steering.as_ref());
    let of_constant = |name: &&str| {
        let is_it = |global: &usize| program.globals[*global].name.qualified == *name;
        bits([
            ("LOP2_IS_COUNT", counts.globals.iter().any(is_it)),
            ("LOP2_STEERS", steering.is_some_and(|it| it.globals.iter().any(is_it))),
        ])
    };
    let of_param = |at: usize| {
        let role = team.as_ref().map(|team| team.roles[at]);
        bits([
            ("LOP2_IS_COUNT", counts.params.contains(&at)),
            ("LOP2_STEERS", steering.is_some_and(|it| it.params.contains(&at))),
            ("LOP2_TEAM_WRITES", role == Some(Role::Write)),
            ("LOP2_TEAM_ADDS", role == Some(Role::Increment)),
            ("LOP2_TEAM_BOUNDS", role == Some(Role::Extreme)),
            ("LOP2_TEAM_CONTESTS", team.as_ref().is_some_and(|team| team.contested.contains(&at))),
            ("LOP2_TEAM_NEEDS_ROWS", team.as_ref().is_some_and(|team| team.contiguous.contains(&at))),
        ])
    };
    // No array may be empty.
    let array = |name: &str, items: Vec<String>| {
        format!("const int {name}[] = {{{}}};\n", spell::list(items.into_iter().chain(["0".into()])))
    };
    let mut text = array("constant_facts", names.iter().map(of_constant).collect());
    text += &array("param_facts", (0..kernel.params.len()).map(of_param).collect());
    let of_team = match &team {
        Some(team) => {
            text += &format!("const char team_source[] ={};\n", spell::lines(&team.source));
            let (rounds, factor) = match team.rounds {
                None => ("0".into(), None),
                Some(Rounds::Unknown) => ("LOP2_UNKNOWN".into(), None),
                Some(Rounds::Times(times, global)) => (times.max(1).to_string(), global),
            };
            let factor =
                factor.and_then(|global| names.iter().position(|it| *it == program.globals[global].name.qualified));
            let factor = factor.map_or("LOP2_UNKNOWN".into(), |position| position.to_string());
            format!("team_source, {}, {rounds}, {factor}, {}", team.room_bytes, u8::from(steering.is_some()))
        }
        None => "nullptr, 0, 0, 0, 0".into(),
    };
    let rooms = device.rooms.as_ref().map_or("0, nullptr".into(), |rooms| format!("{}, measure", rooms.lengths.len()));
    text + &format!(
        "const lop2_device_facts device_facts[] = {{{{constant_facts, param_facts, {of_team}, {rooms}}}}};\n"
    )
}

fn bits<const N: usize>(facts: [(&str, bool); N]) -> String {
    let names: Vec<&str> = facts.into_iter().filter(|(_, holds)| *holds).map(|(name, _)| name).collect();
    if names.is_empty() { "0".into() } else { names.join(" | ") }
}
