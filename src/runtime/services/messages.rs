//! A lane's `printf` comes in parts of up to seven words. This joins them (`services.cl` in ROCm's device libraries).

use super::packets::Request;
use crate::base::limits;

const BEGIN: u64 = 1;
const END: u64 = 2;
const LENGTH_SHIFT: u32 = 5;
const ID_SHIFT: u32 = 8;

pub(super) struct Messages {
    /// By id.
    open: Vec<Option<Message>>,
    unused_ids: Vec<usize>,
    most_open: usize,
    /// Bytes that may still be added to them all.
    room: usize,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Message {
    pub(super) bytes: Vec<u8>,
    pub(super) is_cut: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Progress {
    /// With the word that the lane starts its next part with.
    Open(u64),
    Ended(Message),
}

impl Messages {
    /// A lane has one message open at a time, so `lanes` is the most that there can be.
    pub(super) fn new(lanes: usize) -> Self {
        Self { open: Vec::new(), unused_ids: Vec::new(), most_open: lanes, room: limits::PRINTF_OPEN_BYTES }
    }

    /// The error says what the kernel has done wrong.
    pub(super) fn add(&mut self, [descriptor, words @ ..]: &Request) -> Result<Progress, String> {
        let id = if descriptor & BEGIN != 0 { self.begin()? } else { (descriptor >> ID_SHIFT) as usize };
        let Some(Some(message)) = self.open.get_mut(id) else {
            return Err(format!("it went on with printf message {id}, which it had not begun"));
        };
        let words = &words[..(descriptor >> LENGTH_SHIFT & 7) as usize];
        message.is_cut |= size_of_val(words) > self.room.min(limits::PRINTF_CALL_BYTES - message.bytes.len());
        if !message.is_cut {
            message.bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
            self.room -= size_of_val(words);
        }
        if descriptor & END == 0 {
            return Ok(Progress::Open((id as u64) << ID_SHIFT | descriptor & 0xff & !BEGIN));
        }
        let message = self.open[id].take().unwrap_or_default();
        self.room += message.bytes.len();
        self.unused_ids.push(id);
        Ok(Progress::Ended(message))
    }

    fn begin(&mut self) -> Result<usize, String> {
        if self.unused_ids.is_empty() && self.open.len() < self.most_open {
            self.unused_ids.push(self.open.len());
            self.open.push(None);
        }
        let too_many = || format!("it began more than {} printf messages, and ended none", self.most_open);
        let id = self.unused_ids.pop().ok_or_else(too_many)?;
        self.open[id] = Some(Message::default());
        Ok(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(id: u64, words: u64, flags: u64) -> Request {
        [id << ID_SHIFT | words << LENGTH_SHIFT | flags; _]
    }

    fn length_at_end(messages: &mut Messages, id: u64) -> (usize, bool) {
        let Ok(Progress::Ended(message)) = messages.add(&part(id, 1, END)) else { panic!() };
        (message.bytes.len(), message.is_cut)
    }

    #[test]
    fn ids_are_bounded_and_used_again() {
        let mut messages = Messages::new(2);
        assert_eq!(messages.add(&part(9, 0, BEGIN)), Ok(Progress::Open(0)));
        assert_eq!(messages.add(&part(9, 0, BEGIN)), Ok(Progress::Open(1 << ID_SHIFT)));
        assert!(messages.add(&part(0, 0, BEGIN)).unwrap_err().contains("more than 2"));
        assert_eq!(length_at_end(&mut messages, 0), (8, false));
        for id in [0, 2, u64::MAX >> ID_SHIFT] {
            assert!(messages.add(&part(id, 7, 0)).unwrap_err().contains("had not begun"));
        }
        assert_eq!(messages.add(&part(0, 0, BEGIN)), Ok(Progress::Open(0)));
    }

    #[test]
    fn a_message_that_never_ends_stops_growing() {
        let mut messages = Messages::new(1);
        messages.add(&part(0, 0, BEGIN)).unwrap();
        (0..limits::PRINTF_CALL_BYTES / 50).for_each(|_| drop(messages.add(&part(0, 7, 0))));
        assert_eq!(length_at_end(&mut messages, 0), (limits::PRINTF_CALL_BYTES / 56 * 56, true));
    }

    #[test]
    fn all_messages_share_one_limit() {
        let mut messages = Messages { room: 100, ..Messages::new(2) };
        (0..2).for_each(|_| drop(messages.add(&part(0, 7, BEGIN))));
        assert_eq!([0, 1].map(|id| length_at_end(&mut messages, id)), [(64, false), (0, true)]);
        assert_eq!(messages.room, 100);
    }
}
