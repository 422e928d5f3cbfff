//! Each rule fires on a change to a healthy profile, and not on a smaller one.

use lop2::profile::format::{Profile, Record};

use super::super::samples::{activity, healthy, healthy_on_gpus, run};
use super::*;

fn changed(mut profile: Profile, change: impl FnOnce(&mut Profile)) -> Profile {
    change(&mut profile);
    profile
}

/// Changes "flux" on both ranks.
fn with_flux(profile: Profile, change: impl Fn(&mut Record)) -> Profile {
    changed(profile, |it| it.kernels[0].launches.iter_mut().for_each(change))
}

fn said(profile: &Profile) -> Vec<String> {
    advise(&run(profile)).iter().map(|it| format!("{}. {} {}", it.title, it.finding, it.remedy)).collect()
}

#[track_caller]
fn says_only(profile: &Profile, words: &[&str]) {
    let said = said(profile);
    assert!(said.len() == 1 && words.iter().all(|word| said[0].contains(word)), "{said:#?}");
}

#[track_caller]
fn says_nothing(profile: &Profile) {
    assert_eq!(said(profile), [""; 0]);
}

#[test]
fn healthy_and_empty_runs_get_no_advice() {
    says_nothing(&healthy());
    says_nothing(&healthy_on_gpus());
    says_nothing(&Profile { ranks: vec![<_>::default()], ..<_>::default() });
}

#[test]
fn poor_locality_asks_for_renumbering_once() {
    let with = |locality| changed(healthy(), |it| it.kernels[0].maps[0].locality = locality);
    says_only(&with(0.1), &["poor locality", "flux (75% of", "pecell, where only 10%", "LOP2_RENUMBER=1"]);
    says_only(&with(0.7), &["poor locality"]);
    says_nothing(&with(0.9));
    says_nothing(&Profile { renumbered: true, ..with(0.1) });
    let boundary = MapUse { name: "pbecell".into(), entries: 1000, locality: 0.0 };
    says_nothing(&changed(healthy(), |it| it.kernels[1].maps.push(boundary)));
}

#[test]
fn loops_that_lop2_did_not_translate_are_named_if_they_matter() {
    let with = |code| changed(healthy(), |it| it.kernels[0].code = code);
    for (code, title) in [(Code::Untranslated, "are untranslated"), (Code::Upstream, "not lop2's")] {
        says_only(&with(code), &[title, "flux", "lop2 translate"]);
        let brief = with_flux(with(code), |it| it.seconds = 0.1);
        says_nothing(&changed(brief, |it| it.ranks.iter_mut().for_each(|rank| rank.seconds = 3.0)));
    }
    says_only(&with_flux(with(Code::Upstream), |it| it.bytes *= 2), &["as fast as memory"]);
}

#[test]
fn one_thread_is_a_fault_only_in_a_build_for_threads() {
    let path = lop2::profile::format::Path {
        chained: None,
        body: "scalar".into(),
        one_thread: true,
        why_not_faster: None,
        launches: 1,
    };
    let with = |back_end: &str| {
        changed(healthy(), |it| {
            it.kernels[0].paths = vec![path.clone()];
            it.back_end = back_end.into();
        })
    };
    says_only(&with("openmp"), &["on one thread", "flux"]);
    says_nothing(&with("seq"));
}

#[test]
fn cpu_loops_are_a_fault_only_beside_a_gpu() {
    let mixed = changed(healthy_on_gpus(), |it| it.kernels[1].processor = Processor::Cpu);
    says_only(&mixed, &["off the GPU", "update (25%", "--explain"]);
    says_nothing(&changed(mixed, |it| it.ranks[1].gpu = None));
}

#[test]
fn copies_must_be_both_repeated_and_slow() {
    let copy = |count, seconds| activity(ActivityKind::CopyFromGpu, "p_q", count, seconds);
    let with = |count, seconds| changed(healthy_on_gpus(), |it| it.activities.push(copy(count, seconds)));
    says_only(&with(100, 1.6), &["back and forth", "p_q took 1.60 s", "20%"]);
    says_nothing(&with(1, 1.6));
    says_nothing(&with(100, 0.5));
}

#[test]
fn imbalance_is_blamed_on_its_cause() {
    let uneven = |wait, elements| {
        with_flux(healthy(), |it| match it.rank {
            0 => it.wait_seconds = wait,
            _ => it.elements *= elements,
        })
    };
    says_only(&uneven(4.0, 3), &["uneven", "In flux, rank 1 computed 50% longer", "1.50×", "save 25%", "another"]);
    says_only(&changed(uneven(4.0, 3), |it| it.activities.clear()), &["Call `op_partition`"]);
    says_only(&uneven(4.0, 1), &["share a core"]);
    says_only(&changed(uneven(4.0, 1), |it| it.ranks[0].gpu = Some("A GPU".into())), &["OP_HYBRID_BALANCE"]);
    says_nothing(&uneven(1.0, 3));
}

#[test]
fn waiting_without_imbalance_is_blamed_on_halos_or_reductions() {
    let with = |profile, wait, halo| with_flux(profile, |it| (it.wait_seconds, it.halo_bytes) = (wait, halo));
    says_only(&with(healthy(), 2.0, 800), &["took 25%", "most in flux", "OP_TEST_FREQ"]);
    says_only(&with(healthy_on_gpus(), 2.0, 800), &["-gpudirect"]);
    says_only(&with(healthy(), 2.0, 0), &["its reduction"]);
    says_nothing(&with(healthy(), 1.0, 800));
}

#[test]
fn reproducible_mode_explains_slow_loops() {
    let slow = with_flux(healthy(), |it| it.bytes /= 5);
    says_only(&Profile { reproducible: true, ..slow }, &["LOP2_REPRODUCIBLE"]);
}

#[test]
fn short_launches_matter_only_on_a_gpu() {
    let with = |profile, count| with_flux(profile, |it| (it.count, it.elements) = (count, 100_000 * count));
    says_only(&with(healthy_on_gpus(), 1_000_000), &["too small", "6.00 µs"]);
    says_nothing(&with(healthy_on_gpus(), 100_000));
    says_nothing(&with(healthy(), 1_000_000));
}

#[test]
fn a_small_mesh_explains_slow_loops() {
    let with = |each: u64| with_flux(healthy(), |it| (it.elements, it.bytes) = (each * it.count, it.bytes / 5));
    says_only(&with(300), &["too small to reach", "flux (75%", "only 300 elements"]);
    says_only(&with(3000), &["does not limit"]);
}

#[test]
fn compilation_and_set_up_are_named_when_long() {
    let with = |kind, seconds| changed(healthy(), |it| it.activities = vec![activity(kind, "flux", 1, seconds)]);
    says_only(&with(ActivityKind::Compile, 1.5), &["1.50 s, 15% of the run", "LOP2_CACHE_DIR"]);
    says_nothing(&with(ActivityKind::Compile, 0.8));
    says_only(&with(ActivityKind::Plan, 8.0), &["Set-up", "50% of the run", "plan flux"]);
    says_nothing(&with(ActivityKind::Plan, 1.5));
}

#[test]
fn time_outside_loops_is_the_programs_unless_launches_were_replayed() {
    let with = |seconds| changed(healthy(), |it| it.ranks.iter_mut().for_each(|rank| rank.seconds = seconds));
    says_only(&with(33.0), &["outside loops", "75% of the run"]);
    says_nothing(&with(15.0));
    says_nothing(&changed(with(33.0), |it| it.kernels[0].passes = 3));
}

#[test]
fn loops_are_placed_against_a_floor_only_if_it_was_measured() {
    let at = |profile, share: f64| with_flux(profile, |it| it.bytes = (share * 60e9) as u64);
    says_only(&at(healthy(), 0.2), &["does not limit", "20% of the floor", "SIMD"]);
    says_only(&at(healthy_on_gpus(), 0.2), &["atomics"]);
    says_only(&at(healthy(), 0.9), &["as fast as memory", "90% of the floor"]);
    says_only(&changed(at(healthy(), 0.2), |it| it.kernels[0].maps[0].locality = 0.1), &["poor locality"]);
    for share in [0.4, 0.7] {
        says_nothing(&at(healthy(), share));
    }
    says_nothing(&changed(at(healthy(), 0.2), |it| it.ranks[0].cpu_floor = None));
}
