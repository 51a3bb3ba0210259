use serde::{Deserialize, Serialize};

/// What the layer in a process tells each `hsa-loader run` around it, which works out its exit code from these.
///
/// Both ends must be of one release, since the encoding and the variants may change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Message {
    /// ROCr has loaded the layer.
    Began,
    /// The first error was reported.
    Error,
    /// All of a runtime's loads, or of a queue's dispatches, pass the layer by.
    Unchecked,
    /// Code is loaded in a runtime that can make queues that the layer does not see, and it has seen none.
    NoQueueSeen,
    /// Takes [`NoQueueSeen`](Self::NoQueueSeen) back.
    QueueSeen,
    /// HIP has no GPU, and the sender has said why.
    NoGpuExplained,
    /// A line that the sender could not write to the log.
    Log(String),
    /// What to say if the process ends before it can tell whether a failed load mattered. It replaces the last.
    Unsettled {
        /// The findings, ready to print. Empty if there are none.
        text: Vec<String>,
        /// Whether one of them is an error.
        has_error: bool,
    },
    /// The summary was written.
    Ended,
}

impl Message {
    /// The text to send.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a message has only text")
    }

    /// `None` if the bytes are no message.
    pub fn from_json(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }
}
