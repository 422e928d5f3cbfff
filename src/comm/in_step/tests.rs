use std::panic::{AssertUnwindSafe, catch_unwind};

use proptest::prelude::*;

use super::*;
use crate::comm::ThreadComm;
use crate::testing::seeded;

fn note(participants: Participants, arguments: u64, name: u64, code: u64) -> LoopNote {
    LoopNote { participants, identity: Identity { arguments, name, code }, results: None }
}

/// The sum of the ranks' ones after `program`, or the error that all get instead.
fn sum_after(ranks: usize, program: impl Fn(u32, &dyn Comm, &Steps) + Sync) -> Result<u64, String> {
    let results = ThreadComm::run(ranks, |inner| {
        let steps = Rc::new(Steps::new(&*inner, false));
        let comm: &dyn Comm = &InStep::new(inner, Rc::clone(&steps));
        let run = || {
            program(comm.rank().0, comm, &steps);
            steps.note_call("sum", (), || "the sum".to_owned());
            comm.sum(1)
        };
        catch_unwind(AssertUnwindSafe(run)).map_err(|raised| Error::from_panic(&*raised).to_string())
    });
    assert!(results.iter().all(|result| *result == results[0]), "{results:?}");
    results[0].clone()
}

proptest! {
    #![proptest_config(seeded(48))]
    #[test]
    fn only_a_rank_with_elements_is_missed(
        members in prop::collection::vec(any::<[bool; 2]>(), 2..6),
        groups in prop::collection::vec(0..2usize, 1..8),
        skipper: prop::sample::Index,
        skipped: prop::sample::Index,
    ) {
        let skipper = skipper.index(members.len());
        let skipped = skipped.index(groups.len());
        let result = sum_after(members.len(), |me, comm, steps| {
            steps.form_groups(comm, &members[me as usize]);
            for (at, &group) in groups.iter().enumerate().filter(|&(at, _)| (me as usize, at) != (skipper, skipped)) {
                steps.note_loop(note(Participants::Group(group), at as u64, 0, 0), || format!("loop {at}"));
            }
        });
        let group = groups[skipped];
        let has_company = members.iter().filter(|member| member[group]).count() > 1;
        if members[skipper][group] && has_company {
            let error = result.unwrap_err();
            prop_assert!(error.contains(&format!("has reached loop {skipped}")), "{}", error);
        } else {
            prop_assert_eq!(result, Ok(members.len() as u64));
        }
    }
}

#[test]
fn a_kernel_may_differ_in_its_name_or_its_code_but_not_in_both() {
    let run = |name: u64, code: u64| {
        sum_after(3, |me, _, steps| {
            let odd = u64::from(me == 2);
            steps.note_loop(note(Participants::All, 7, odd * name, odd * code), || format!("kernel {odd}"));
        })
    };
    assert_eq!([run(1, 0), run(0, 1)], [Ok(3), Ok(3)]);
    assert!(run(1, 1).unwrap_err().contains("rank 0 has reached kernel 0 where rank 2 has reached kernel 1"));
}

#[test]
fn a_halo_that_nobody_expects_is_found() {
    let run = |is_expected: bool| {
        sum_after(2, |me, _, steps| {
            let with = |peer| MessageBuffer {
                messages: vec![(Rank(peer), 0..8)],
                labels: vec![5],
                ..MessageBuffer::default()
            };
            match me {
                0 => steps.note_halos([&with(1), &MessageBuffer::default()], 1, || "a halo".to_owned()),
                _ if is_expected => steps.note_halos([&MessageBuffer::default(), &with(0)], 1, || "a halo".to_owned()),
                _ => {}
            }
        })
    };
    assert_eq!(run(true), Ok(2));
    assert!(run(false).unwrap_err().ends_with("rank 0 has reached a halo where rank 1 has reached the sum"));
}

#[test]
fn a_difference_counts_when_it_is_too_old_to_be_named() {
    let error = sum_after(2, |me, _, steps| {
        for _ in 0..10_000 + me {
            steps.note_loop(note(Participants::All, 1, 1, 1), || "the loop".to_owned());
        }
        for at in 0..5000 {
            steps.note_loop(note(Participants::Any, at, 0, 0), || "a reader".to_owned());
        }
    });
    assert!(error.unwrap_err().contains("rank 0 is in the sum, at step 10001; rank 1 is in the sum, at step 10002"));
}
