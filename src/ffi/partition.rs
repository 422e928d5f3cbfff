//! `lop2/partition_abi.h`: partitioning and renumbering, beyond `op_partition`.
