//! Ranks' loads, which differ in a hybrid run.

use crate::base::Rank;

/// Lays the ranks' shares side by side, from 0 to 1. The function gives the rank whose share holds a fraction.
pub fn rank_by_fraction(shares: &[f64]) -> impl Fn(f64) -> Rank + use<> {
    let total: f64 = shares.iter().sum();
    let add = |end: &mut f64, share: &f64| {
        *end += share / total;
        Some(*end)
    };
    let ends: Vec<f64> = shares[..shares.len() - 1].iter().scan(0.0, add).collect();
    move |fraction| Rank(ends.partition_point(|&end| end <= fraction) as u32)
}
