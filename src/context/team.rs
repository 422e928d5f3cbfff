//! Shares a machine's CPUs among the ranks on it.

use crate::base::{Options, ThreadBinding};
use crate::comm::Comm;
use crate::sys::Team;
use crate::sys::affinity::{self, MAX_CPUS};

/// Collective. This rank's position among those on its machine, and its threads.
pub fn negotiate(comm: &dyn Comm, options: &Options) -> (usize, Team) {
    let mut mask = [0u8; MAX_CPUS];
    for cpu in affinity::process_cpus() {
        mask[cpu] = 1;
    }
    let (node_rank, masks) = comm.node_gather(&mask);
    let cpus_of = |mask: &[u8]| (0..MAX_CPUS).filter(|&cpu| mask[cpu] != 0).collect();
    let allowed: Vec<Vec<usize>> = masks.chunks_exact(MAX_CPUS).map(cpus_of).collect();
    (node_rank, choose(&allowed, node_rank, affinity::cpu_quota(), options))
}

/// The team of the `me`th rank of a machine, given the CPUs that each may use and the number that all are paid for.
fn choose(allowed: &[Vec<usize>], me: usize, quota: Option<usize>, options: &Options) -> Team {
    let cpus = &allowed[me];
    let sharers: Vec<usize> =
        (0..allowed.len()).filter(|&rank| allowed[rank].iter().any(|cpu| cpus.contains(cpu))).collect();
    let place = sharers.iter().position(|&rank| rank == me).unwrap_or(0);
    let first = place * cpus.len() / sharers.len();
    let fair = (cpus.len() / sharers.len()).min(quota.map_or(usize::MAX, |quota| quota / allowed.len()));
    let mine = &cpus[first..first + (cpus.len() / sharers.len()).max(1)];
    let threads = options.threads.unwrap_or(fair.max(1));
    let place_of = |thread: usize| match options.binding {
        ThreadBinding::Unset | ThreadBinding::Free => cpus.clone(),
        ThreadBinding::Close if threads <= mine.len() => vec![mine[thread]],
        ThreadBinding::Close | ThreadBinding::Spread => vec![mine[thread * mine.len() / threads]],
        ThreadBinding::Primary => vec![mine[0]],
    };
    // With CPUs to spare, another program may be on the ones that we would choose, and only the system knows.
    let has_homes = options.binding == ThreadBinding::Unset && threads == mine.len() && threads <= fair;
    Team {
        places: (0..threads).map(place_of).collect(),
        homes: if has_homes { mine.to_vec() } else { Vec::new() },
        crowded: threads > fair || options.binding == ThreadBinding::Primary,
        stack_bytes: options.stack_bytes,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn team(allowed: &[Vec<usize>], me: usize, threads: Option<usize>, binding: ThreadBinding) -> Team {
        choose(allowed, me, None, &Options { threads, binding, ..Options::default() })
    }

    #[test]
    fn ranks_that_share_cpus_split_them() {
        let shared = vec![(0..8).collect(); 2];
        assert_eq!(
            team(&shared, 1, None, ThreadBinding::Close),
            Team {
                places: vec![vec![4], vec![5], vec![6], vec![7]],
                homes: Vec::new(),
                crowded: false,
                stack_bytes: None
            }
        );
        assert_eq!(team(&shared, 0, Some(2), ThreadBinding::Spread).places, [[0], [2]]);
        assert_eq!(team(&[vec![0, 1], vec![2, 3]], 1, None, ThreadBinding::Free).places, [[2, 3], [2, 3]]);
    }

    #[test]
    fn by_default_no_thread_is_bound_and_only_a_full_team_has_homes() {
        let shared = vec![(0..4).collect(); 2];
        let full = team(&shared, 1, None, ThreadBinding::Unset);
        assert_eq!((full.places, full.homes), (vec![vec![0, 1, 2, 3]; 2], vec![2, 3]));
        assert_eq!(team(&shared[..1], 0, Some(2), ThreadBinding::Unset).homes, [0; 0]);
        assert_eq!(team(&shared, 0, None, ThreadBinding::Free).homes, [0; 0]);
    }

    #[test]
    fn more_ranks_than_cpus_get_one_thread_each() {
        let team = team(&vec![vec![0, 1]; 5], 4, None, ThreadBinding::Close);
        assert_eq!(team, Team { places: vec![vec![1]], homes: Vec::new(), crowded: true, stack_bytes: None });
    }

    #[test]
    fn the_users_count_wins_and_a_quota_limits_ours() {
        assert_eq!(
            team(&[vec![3]], 0, Some(2), ThreadBinding::Close),
            Team { places: vec![vec![3]; 2], homes: Vec::new(), crowded: true, stack_bytes: None }
        );
        assert_eq!(choose(&[(0..64).collect()], 0, Some(2), &Options::default()).places.len(), 2);
    }
}
