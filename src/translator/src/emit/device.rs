//! A kernel's `lop2_device_facts`: what the library may specialise it on, and its form for a team of threads.

use super::abi::{self, flags, initialiser, or_null, or_unknown};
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
        flags!(
            LOP2_IS_COUNT if counts.globals.iter().any(is_it),
            LOP2_CONTROLS_STORES if steering.is_some_and(|it| it.globals.iter().any(is_it)),
        )
    };
    let of_param = |at: usize| {
        let role = team.as_ref().map(|team| team.roles[at]);
        flags!(
            LOP2_IS_COUNT if counts.params.contains(&at),
            LOP2_CONTROLS_STORES if steering.is_some_and(|it| it.params.contains(&at)),
            LOP2_TEAM_WRITES if role == Some(Role::Write),
            LOP2_TEAM_ADDS if role == Some(Role::Increment),
            LOP2_TEAM_MIN_MAX if role == Some(Role::Extreme),
            LOP2_TEAM_NEEDS_ATOMICS if team.as_ref().is_some_and(|team| team.contested.contains(&at)),
            LOP2_TEAM_NEEDS_ROWS if team.as_ref().is_some_and(|team| team.contiguous.contains(&at)),
        )
    };
    // No array may be empty.
    let array = |name: &str, items: Vec<String>| {
        format!("const int {name}[] = {{{}}};\n", spell::list(items.into_iter().chain(["0".into()])))
    };
    let mut text = array("constant_facts", names.iter().map(of_constant).collect());
    text += &array("param_facts", (0..kernel.params.len()).map(of_param).collect());
    let team = team.as_ref();
    text.extend(team.map(|team| format!("const char team_source[] ={};\n", spell::lines(&team.source))));
    let (trip_count, factor) = match team.and_then(|team| team.rounds) {
        None => (Some(0), None),
        Some(Rounds::Unknown) => (None, None),
        Some(Rounds::Times(times, global)) => (Some(times.max(1)), global),
    };
    let factor = factor.and_then(|global| names.iter().position(|it| *it == program.globals[global].name.qualified));
    let facts = initialiser!(lop2_device_facts {
        constants: "constant_facts",
        params: "param_facts",
        team_source: or_null(team.and(Some("team_source"))),
        scratch_bytes: team.map_or(0, |team| team.room_bytes),
        trip_count: or_unknown(trip_count),
        trip_count_factor: or_unknown(factor),
        controls_are_known: steering.is_some(),
        narrays: device.rooms.as_ref().map_or(0, |rooms| rooms.lengths.len()),
        measure: or_null(device.rooms.as_ref().and(Some("measure"))),
    });
    text + &abi::array("lop2_device_facts", "device_facts", [facts])
}
