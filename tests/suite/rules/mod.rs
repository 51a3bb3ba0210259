//! What the rules' own cases, which are unit tests, leave out: whole commands, and the comparison with HIP.

mod against_hip;
mod on_a_device;
mod sound_but_unread;
mod split_library;
