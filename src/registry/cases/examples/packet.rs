//! Applies an example's assignments to a sound packet.

use std::ptr::without_provenance_mut;

use crate::registry::cases::{check_packet, checker, sample, sound_packet};

pub(super) fn checked(example: &str) -> String {
    let mut packet = sound_packet();
    for line in example.lines() {
        let (field, value) = line.split(';').next().unwrap().split_once(" = ").unwrap();
        match field {
            "packet.header" => packet.header = value.parse().unwrap(),
            "packet.setup" => packet.setup = value.parse().unwrap(),
            "packet.group_segment_size" => packet.group_segment_size = value.parse().unwrap(),
            "packet.kernarg_address" => {
                packet.kernarg_address = without_provenance_mut(value.parse().unwrap())
            }
            _ => panic!("add {field} here"),
        }
    }
    check_packet(checker(sample(), "reverse"), packet, &[]).iter().map(ToString::to_string).collect()
}
