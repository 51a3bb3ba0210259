//! The layer's map in this process, on each release of ROCr. The reference is the simulated driver's page tables.

mod paths;
mod process;
mod random;
