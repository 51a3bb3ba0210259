//! Checking and packing a launch, with no GPU.

mod checker;
mod hidden_arguments;
