pub(super) use super::sources::DESCRIPTOR;
