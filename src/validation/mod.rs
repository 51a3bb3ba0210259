//! Checks on the loads and dispatches of a program that calls ROCr itself.
