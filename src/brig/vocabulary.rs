//! BRIG's enumerations (manual, 18.3), each as the words that HSAIL spells its values with.

use super::types::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Vocabulary {
    /// A word for each value from 0 on.
    Words(&'static [&'static str]),
    /// As `Words`, with those of extensions from the given value on.
    Extended(&'static [&'static str], u64, &'static [&'static str]),
    Types,
}

impl Vocabulary {
    #[inline(always)]
    pub(super) fn has(self, value: u64) -> bool {
        match self {
            Self::Types => Type::of(value).is_defined(),
            Self::Words(words) => value < words.len() as u64 && (value != 0 || words[0] != "_"),
            _ => self.word(value).is_some(),
        }
    }

    #[inline]
    pub(super) fn word(self, value: u64) -> Option<&'static str> {
        let nth = |words: &[&'static str], index: u64| words.get(usize::try_from(index).ok()?).copied();
        match self {
            Self::Extended(_, first, words) if value >= first => nth(words, value - first),
            Self::Words(words) | Self::Extended(words, ..) => nth(words, value).filter(|word| *word != "_"),
            Self::Types => Type::of(value).name(),
        }
    }

    pub(super) fn entries(self) -> impl Iterator<Item = (u64, &'static str)> + Clone {
        let (standard, extended) = match self {
            Self::Words(words) => (words.len(), 0..0),
            Self::Extended(words, first, more) => (words.len(), first..first + more.len() as u64),
            Self::Types => (256, 0..0),
        };
        (0..standard as u64).chain(extended).filter_map(move |value| Some((value, self.word(value)?)))
    }

    pub(super) fn value(self, word: &str) -> Option<u64> {
        self.entries().find(|(_, known)| known.eq_ignore_ascii_case(word)).map(|(value, _)| value)
    }
}

/// `_` stands for a 0 that means nothing.
macro_rules! words {
    ($($word:tt)*) => { &[$(stringify!($word)),*] };
}

macro_rules! vocabularies {
    ($($name:ident = [$($word:tt)*];)*) => {
        $(pub(super) const $name: Vocabulary = Vocabulary::Words(words!($($word)*));)*
    };
}

vocabularies! {
    ADDRESSING = [undefined clamp_to_edge clamp_to_border repeat mirrored_repeat];
    ALIGNMENT = [_ 1 2 4 8 16 32 64 128 256];
    ALLOCATION = [none program agent automatic];
    CHANNEL_ORDER = [a r rx rg rgx ra rgb rgbx rgba bgra argb abgr srgb srgbx srgba sbgra intensity luminance depth
        depth_stencil];
    CHANNEL_TYPE = [snorm_int8 snorm_int16 unorm_int8 unorm_int16 unorm_int24 unorm_short_555 unorm_short_565
        unorm_int_101010 signed_int8 signed_int16 signed_int32 unsigned_int8 unsigned_int16 unsigned_int32
        half_float float];
    COMPARISON = [eq ne lt le gt ge equ neu ltu leu gtu geu num nan seq sne slt sle sgt sge sgeu sequ sneu sltu sleu
        snum snan sgtu];
    CONTROL = [none enablebreakexceptions enabledetectexceptions maxdynamicgroupsize maxflatgridsize
        maxflatworkgroupsize requireddim requiredgridsize requiredworkgroupsize requirenopartialworkgroups];
    COORDINATES = [unnormalized normalized];
    FILTER = [nearest linear];
    FLAG = [no yes];
    GEOMETRY = [1d 2d 3d 1da 2da 1db 2ddepth 2dadepth];
    IMAGE_QUERY = [width height depth array channelorder channeltype nummiplevels];
    LINKAGE = [none program module function arg];
    MEMORY_ORDER = [none rlx scacq screl scar];
    MEMORY_SCOPE = [none wi wave wg agent system];
    MODEL = [small large];
    OPERATION = [add and cas exch ld max min or st sub wrapdec wrapinc xor wait_eq wait_ne wait_lt wait_gte
        waittimeout_eq waittimeout_ne waittimeout_lt waittimeout_gte];
    PACKING = [none pp ps sp ss s p pp_sat ps_sat sp_sat ss_sat s_sat p_sat];
    PROFILE = [base full];
    REGISTER = [c s d q];
    ROUNDING = [none default near zero up down neari zeroi upi downi neari_sat zeroi_sat upi_sat downi_sat sneari
        szeroi supi sdowni sneari_sat szeroi_sat supi_sat sdowni_sat];
    SAMPLER_QUERY = [addressing coord filter];
    WIDTH = [none 1 2 4 8 16 32 64 128 256 512 1024 2048 4096 8192 16384 32768 65536 131072 262144 524288 1048576
        2097152 4194304 8388608 16777216 33554432 67108864 134217728 268435456 536870912 1073741824 2147483648
        WAVESIZE all];
}

const SEGMENTS: &[&str] = words!(none flat global readonly kernarg group private spill arg);

/// An extension's segment is for instructions alone.
pub(super) const VARIABLE_SEGMENT: Vocabulary = Vocabulary::Words(SEGMENTS);
pub(super) const SEGMENT: Vocabulary = Vocabulary::Extended(SEGMENTS, 128, words!(region));

pub(super) const OPCODE: Vocabulary = Vocabulary::Extended(
    words!(nop abs add borrow carry ceil copysign div floor fma fract mad max min mul mulhi neg rem rint sqrt sub
        trunc mad24 mad24hi mul24 mul24hi shl shr and not or popcount xor bitextract bitinsert bitmask bitrev
        bitselect firstbit lastbit combine expand lda mov shuffle unpackhi unpacklo pack unpack cmov class ncos nexp2
        nfma nlog2 nrcp nrsqrt nsin nsqrt bitalign bytealign packcvt unpackcvt lerp sad sadhi segmentp ftos stof cmp
        cvt ld st atomic atomicnoret signal signalnoret memfence rdimage ldimage stimage imagefence queryimage
        querysampler cbr br sbr barrier wavebarrier arrivefbar initfbar joinfbar leavefbar releasefbar waitfbar ldf
        activelanecount activelaneid activelanemask activelanepermute call scall icall ret alloca
        currentworkgroupsize currentworkitemflatid dim gridgroups gridsize packetcompletionsig packetid workgroupid
        workgroupsize workitemabsid workitemflatabsid workitemflatid workitemid cleardetectexcept getdetectexcept
        setdetectexcept addqueuewriteindex casqueuewriteindex ldqueuereadindex ldqueuewriteindex stqueuereadindex
        stqueuewriteindex clock cuid debugtrap groupbaseptr kernargbaseptr laneid maxcuid maxwaveid nullptr waveid),
    0x8000,
    words!(amd_gcn_madu amd_gcn_mads amd_gcn_max3 amd_gcn_min3 amd_gcn_med3 amd_gcn_fldexp amd_gcn_frexp_exp
        amd_gcn_frexp_mant amd_gcn_trig_preop amd_gcn_bfm amd_gcn_ld amd_gcn_st amd_gcn_atomic amd_gcn_atomicNoRet
        amd_gcn_sleep amd_gcn_priority amd_gcn_region_alloc amd_gcn_msad amd_gcn_qsad amd_gcn_mqsad amd_gcn_mqsad4
        amd_gcn_sadw amd_gcn_sadd amd_gcn_atomic_consume amd_gcn_atomic_append amd_gcn_b4xchg amd_gcn_b32xchg
        amd_gcn_max amd_gcn_min amd_gcn_divrelaxed amd_gcn_divrelaxednarrow amd_mipmap_rdimagelod
        amd_mipmap_rdimagegrad amd_mipmap_ldimagemip amd_mipmap_stimagemip amd_mipmap_queryimage
        amd_dg_groupstaticsize amd_dg_grouptotalsize),
);

/// The value of a standard word, for a constant: a word that is not there fails the build.
pub(super) const fn value_of(vocabulary: Vocabulary, word: &str) -> u64 {
    let (Vocabulary::Words(words) | Vocabulary::Extended(words, ..)) = vocabulary else {
        panic!("not a list")
    };
    let mut index = 0;
    while !words[index].eq_ignore_ascii_case(word) {
        index += 1;
    }
    index as u64
}

macro_rules! constants {
    ($($module:ident in $vocabulary:ident: $($word:ident)*;)*) => {
        $(pub(super) mod $module {
            $(pub(in super::super) const $word: u64 = super::value_of(super::$vocabulary, stringify!($word));)*
        })*
    };
}

constants! {
    allocation in ALLOCATION: PROGRAM AGENT AUTOMATIC;
    linkage in LINKAGE: NONE PROGRAM MODULE FUNCTION ARG;
    opcode in OPCODE: LD ST CALL SCALL ICALL RET ALLOCA;
    rounding in ROUNDING: NONE DEFAULT NEAR ZERO ZEROI ZEROI_SAT SZEROI SZEROI_SAT;
    segment in SEGMENT: NONE FLAT GLOBAL READONLY KERNARG GROUP PRIVATE SPILL ARG;
}
