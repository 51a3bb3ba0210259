//! What the rules' own cases, which are unit tests, leave out: whole commands, and the comparison with HIP.

mod against_hip;
mod launches;
mod layer;
mod loading;
mod sound_but_unread;
mod split_library;
