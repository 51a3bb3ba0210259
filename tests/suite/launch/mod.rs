//! Checking and packing a launch, with no GPU.

mod checker;
mod dry_run;
mod hidden_arguments;
