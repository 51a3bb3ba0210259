//! The project as its users get it, and its own rules.

mod c_api;
mod distribution;
mod examples;
mod layering;
mod manual;
mod promises;
