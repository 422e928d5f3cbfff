//! A kernel's `lop2_device_facts`.

use lop2_loop_abi::DefiniteStores;

use super::team;
use crate::abi::{flags, initialiser, or_null, or_unknown};
use crate::description::DeviceSource;
use crate::plan::{Facts, Input};
use crate::team::Role;
use crate::{abi, spell};

/// The definition of the pointer `device_facts`.
pub fn facts(facts: Option<&Facts>, device: &DeviceSource) -> String {
    let Some(facts) = facts else { return "constexpr const lop2_device_facts *device_facts = nullptr;\n".into() };
    let team = facts.team.as_ref();
    let of_constant =
        |input: &Input| flags!(LOP2_IS_COUNT if input.is_count, LOP2_CONTROLS_STORES if input.controls_stores);
    let of_param = |(at, input): (usize, &Input)| {
        let role = team.map(|team| team.roles[at]);
        flags!(
            LOP2_IS_COUNT if input.is_count,
            LOP2_CONTROLS_STORES if input.controls_stores,
            LOP2_TEAM_WRITES if role == Some(Role::Write),
            LOP2_TEAM_ADDS if role == Some(Role::Increment),
            LOP2_TEAM_MIN_MAX if role == Some(Role::Extreme),
            LOP2_TEAM_NEEDS_ATOMICS if team.is_some_and(|team| team.needs_atomics(at)),
            LOP2_TEAM_NEEDS_ROWS if team.is_some_and(|team| team.contiguous.contains(&at)),
        )
    };
    // No array may be empty.
    let array = |name: &str, items: Vec<String>| {
        format!("const int {name}[] = {{{}}};\n", spell::list(items.into_iter().chain(["0".into()])))
    };
    let mut text = array("constant_facts", facts.constants.iter().map(of_constant).collect());
    text += &array("param_facts", facts.params.iter().enumerate().map(of_param).collect());
    let has_stores = !facts.stores.is_empty();
    text.extend(has_stores.then(|| abi::array("lop2_definite_stores", "stores", facts.stores.iter().map(of_stores))));
    text.extend(team.map(|team| format!("const char team_source[] ={};\n", spell::lines(&team::kernel(team)))));
    let facts = initialiser!(lop2_device_facts {
        constants: "constant_facts",
        params: "param_facts",
        stores: or_null(has_stores.then_some("stores")),
        team_source: or_null(team.and(Some("team_source"))),
        scratch_bytes: team.map_or(0, |team| team.scratch_bytes()),
        trip_count: or_unknown(facts.trip_count),
        trip_count_factor: or_unknown(facts.trip_count_factor),
        controls_are_known: team.is_some_and(|team| team.controls.is_some()),
        narrays: device.variable_arrays.as_ref().map_or(0, |arrays| arrays.lengths.len()),
        measure: or_null(device.variable_arrays.as_ref().and(Some("measure"))),
    });
    text + &abi::array("lop2_device_facts", "device_facts", [facts])
}

fn of_stores(&DefiniteStores { overwritten, zeros, copied, source }: &DefiniteStores) -> String {
    initialiser!(DefiniteStores { overwritten: overwritten, zeros: zeros, copied: copied, source: source })
}
