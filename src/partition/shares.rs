//! Ranks' loads, which differ in a hybrid run.

use crate::base::Rank;

/// Lays the ranks' shares side by side, from 0 to 1.
pub struct Shares {
    /// Where each share but the last ends.
    ends: Vec<f64>,
}

impl Shares {
    pub fn new(shares: &[f64]) -> Self {
        let total: f64 = shares.iter().sum();
        let ends = shares[..shares.len() - 1].iter().scan(0.0, |end, share| {
            *end += share / total;
            Some(*end)
        });
        Self { ends: ends.collect() }
    }

    /// The rank whose share holds `fraction`.
    pub fn rank_at(&self, fraction: f64) -> Rank {
        Rank(self.ends.partition_point(|&end| end <= fraction) as u32)
    }
}
