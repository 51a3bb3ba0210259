use std::fmt;

use super::vocabulary::Vocabulary;

/// What an argument holds, and so who fills it: the metadata's `.value_kind`.
///
/// ```
/// use hsa_loader::ValueKind;
///
/// assert_eq!(ValueKind::GLOBAL_BUFFER.name(), "global_buffer");
/// assert!(ValueKind::HIDDEN_BLOCK_COUNT_X.is_hidden());
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ValueKind(pub(super) u8);

/// Each row: the constant, the word, the size of every argument of the kind, and its place in the block of
/// hidden arguments from version 5 on.
macro_rules! value_kinds {
    ($($constant:ident $word:literal $size:expr, $place:expr;)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "only numbers the constants")]
        enum Index { $($constant),* }

        impl ValueKind {
            $(
                #[doc = concat!("`", $word, "`")]
                pub const $constant: Self = Self(Index::$constant as u8);
            )*
        }

        pub(super) static WORDS: Vocabulary = Vocabulary::new(&[$($word),*]);
        static LAYOUTS: &[(Option<u32>, Option<u32>)] = &[$(($size, $place)),*];
    };
}

value_kinds! {
    BY_VALUE                  "by_value"                  None,    None;
    GLOBAL_BUFFER             "global_buffer"             Some(8), None;
    DYNAMIC_SHARED_POINTER    "dynamic_shared_pointer"    Some(4), None;
    SAMPLER                   "sampler"                   Some(8), None;
    IMAGE                     "image"                     Some(8), None;
    PIPE                      "pipe"                      Some(8), None;
    QUEUE                     "queue"                     Some(8), None;
    HIDDEN_NONE               "hidden_none"               None,    None;
    HIDDEN_BLOCK_COUNT_X      "hidden_block_count_x"      Some(4), Some(0);
    HIDDEN_BLOCK_COUNT_Y      "hidden_block_count_y"      Some(4), Some(4);
    HIDDEN_BLOCK_COUNT_Z      "hidden_block_count_z"      Some(4), Some(8);
    HIDDEN_GROUP_SIZE_X       "hidden_group_size_x"       Some(2), Some(12);
    HIDDEN_GROUP_SIZE_Y       "hidden_group_size_y"       Some(2), Some(14);
    HIDDEN_GROUP_SIZE_Z       "hidden_group_size_z"       Some(2), Some(16);
    HIDDEN_REMAINDER_X        "hidden_remainder_x"        Some(2), Some(18);
    HIDDEN_REMAINDER_Y        "hidden_remainder_y"        Some(2), Some(20);
    HIDDEN_REMAINDER_Z        "hidden_remainder_z"        Some(2), Some(22);
    HIDDEN_GLOBAL_OFFSET_X    "hidden_global_offset_x"    Some(8), Some(40);
    HIDDEN_GLOBAL_OFFSET_Y    "hidden_global_offset_y"    Some(8), Some(48);
    HIDDEN_GLOBAL_OFFSET_Z    "hidden_global_offset_z"    Some(8), Some(56);
    HIDDEN_GRID_DIMS          "hidden_grid_dims"          Some(2), Some(64);
    HIDDEN_PRINTF_BUFFER      "hidden_printf_buffer"      Some(8), Some(72);
    HIDDEN_HOSTCALL_BUFFER    "hidden_hostcall_buffer"    Some(8), Some(80);
    HIDDEN_MULTIGRID_SYNC_ARG "hidden_multigrid_sync_arg" Some(8), Some(88);
    HIDDEN_HEAP_V1            "hidden_heap_v1"            Some(8), Some(96);
    HIDDEN_DEFAULT_QUEUE      "hidden_default_queue"      Some(8), Some(104);
    HIDDEN_COMPLETION_ACTION  "hidden_completion_action"  Some(8), Some(112);
    HIDDEN_DYNAMIC_LDS_SIZE   "hidden_dynamic_lds_size"   Some(4), Some(120);
    HIDDEN_PRIVATE_BASE       "hidden_private_base"       Some(4), Some(192);
    HIDDEN_SHARED_BASE        "hidden_shared_base"        Some(4), Some(196);
    HIDDEN_QUEUE_PTR          "hidden_queue_ptr"          Some(8), Some(200);
}

impl ValueKind {
    /// The word in the metadata, such as `global_buffer`.
    pub fn name(self) -> &'static str {
        WORDS.words[usize::from(self.0)]
    }

    /// Whether the runtime fills the argument, rather than the caller.
    pub fn is_hidden(self) -> bool {
        self.0 >= Self::HIDDEN_NONE.0
    }

    pub(crate) fn size(self) -> Option<u32> {
        LAYOUTS[usize::from(self.0)].0
    }

    pub(crate) fn place_in_hidden_block(self) -> Option<u32> {
        LAYOUTS[usize::from(self.0)].1
    }

    /// Before version 5 the hidden arguments are a row of 8-byte slots, of which two kinds share one.
    pub(crate) fn place_before_version_5(self) -> Option<u32> {
        match self {
            Self::HIDDEN_GLOBAL_OFFSET_X => Some(0),
            Self::HIDDEN_GLOBAL_OFFSET_Y => Some(8),
            Self::HIDDEN_GLOBAL_OFFSET_Z => Some(16),
            Self::HIDDEN_PRINTF_BUFFER | Self::HIDDEN_HOSTCALL_BUFFER => Some(24),
            Self::HIDDEN_DEFAULT_QUEUE => Some(32),
            Self::HIDDEN_COMPLETION_ACTION => Some(40),
            Self::HIDDEN_MULTIGRID_SYNC_ARG => Some(48),
            _ => None,
        }
    }

    /// The hidden arguments that describe the grid.
    pub(crate) fn of_the_grid() -> impl Iterator<Item = Self> {
        (Self::HIDDEN_BLOCK_COUNT_X.0..=Self::HIDDEN_GRID_DIMS.0).map(Self)
    }
}

impl fmt::Display for ValueKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for ValueKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
