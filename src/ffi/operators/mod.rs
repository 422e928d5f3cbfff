//! `lop2/operator_abi.h`: regions, blocks, and operators y = A x + b.

pub mod types;

pub mod regions;

pub mod blocks;

pub mod life_cycle;

pub mod pieces;

mod callbacks;
mod handles;
