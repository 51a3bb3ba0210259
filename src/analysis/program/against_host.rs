//! Compiles seeded index expressions for the host and for GPUs, and compares each address that a dry run proves with
//! the host's.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use amdgpu_isa::wave::{Dispatch, Interpreter, MemoryAccess, Space};
use fastrand::Rng;
use test_support::tools::{build, source, try_hip};

use crate::CodeObject;

const OUT: u64 = 0x7f12_ffff_f000;
const LAUNCHES: usize = 3;

const TYPES: [&str; 12] = [
    "int",
    "int",
    "int",
    "unsigned",
    "unsigned",
    "unsigned",
    "long",
    "long",
    "unsigned long",
    "short",
    "unsigned short",
    "unsigned char",
];
const PARAMETERS: &str =
    "unsigned x, unsigned y, unsigned gx, unsigned gy, unsigned width, int a, unsigned b, long c, short d";
const CALLED: &str =
    "__attribute__((noinline)) long called(int p, long q) { return p > 3 ? p * q : q - p; }\n";
const NAMES: [&str; 12] = ["x", "x", "x", "y", "gx", "gx", "gy", "width", "a", "b", "c", "d"];

/// No expression has undefined behaviour, given `-fwrapv`.
fn expression(random: &mut Rng, depth: u32) -> String {
    if depth == 0 {
        let number = random.choice([3, 7, 64, 1000, 65537, -5, 0x1_0000_0003_i64]).unwrap();
        return if random.u8(..6) == 0 { number.to_string() } else { random.choice(NAMES).unwrap().into() };
    }
    let kind = random.choice(TYPES).unwrap();
    let [p, q, r] = [(); 3].map(|()| {
        let depth = random.u32(..depth);
        format!("(({kind})({}))", expression(random, depth))
    });
    match random.u8(..30) {
        ..9 => format!("{p} {} {q}", random.choice(["+", "+", "-", "*", "*", "&", "|", "^"]).unwrap()),
        9 => format!("{p} / (({q} & 0xfffff) + 1)"),
        10 => format!("{p} % (({q} & 0xfff) + 1)"),
        11 => format!("({p} & 0xffff) / (({q} & 0xff) + 1)"),
        12 => format!("{p} {} {}", random.choice(["/", "%"]).unwrap(), random.u32(2..2000)),
        13 => format!("(unsigned long){p} << ({q} & 15)"),
        14 => format!("{p} >> ({q} & 15)"),
        15 => format!("{p} >> {} & {}", random.u8(..31), (1 << random.u8(1..20)) - 1),
        16 => format!("{p} {} {q} ? {p} : {r}", random.choice(["<", "<=", "==", "!="]).unwrap()),
        17 => format!("{p} < {q} ? {p} : {q}"),
        18 => {
            format!("__builtin_{}((unsigned){p} | 256)", random.choice(["popcount", "clz", "ctz"]).unwrap())
        }
        19 => format!("{p} & {q} | ~{p} & {r}"),
        20 => format!("__builtin_{}({p})", random.choice(["bswap32", "bswap64", "bitreverse32"]).unwrap()),
        21 => format!("__builtin_rotateright32({p}, {q})"),
        22 => format!("{p} < {q} ? {q} - {p} : {p} - {q}"),
        23 => format!("{p} < 5 ? 5 : {p} > 900 ? 900 : {p}"),
        24 => format!("(long)({p} & 0xffffff) * ((int){q} >> 8) >> {}", random.choice([0, 32]).unwrap()),
        25 => format!("(int)((float)({p} & 0xffff) * 0.75f)"),
        26 => format!("({p} & 0xff00) | (({q} >> 16) & 0xff) | (unsigned){r} << 24"),
        28 => format!("(unsigned){p} > (unsigned){q} ? (unsigned){p} - (unsigned){q} : 0"),
        27 => format!("called({p}, {q})"),
        _ => format!("{p} * {q} + {r}"),
    }
}

/// Statements that call `TOUCH`. `LOADED` is data, which the host makes up and a dry run does not know.
fn body(random: &mut Rng) -> String {
    let [p, q, r] = [3, 2, 2].map(|depth| expression(random, depth));
    match random.u8(..13) {
        ..6 => format!("TOUCH({p});"),
        6 => format!("if (({q}) & 4) TOUCH({p});"),
        7 => format!("if (({q}) & 1) return; TOUCH({p});"),
        8 => format!("long i = {r}; if (({q}) & 2) {{ TOUCH(i); i = {p}; }} else i += 3; TOUCH(i + 1);"),
        9 => format!(
            "for (int i = ({q}) & 3; i < 4; i++) {{ TOUCH(i * 5 + ({p})); if (({r}) % 3 == i) break; }}"
        ),
        12 => format!(
            "volatile long own[4] = {{(long)({q}), (long)({r}), 5, (long)({p})}}; own[a & 3] += x; TOUCH(own[gx & 3]);"
        ),
        10 => format!("long i = {p}, j = i; if (LOADED(x) > 0) {{ j = {q}; KEEP(j); }} TOUCH(i); MAYBE(j);"),
        _ => format!(
            "long i = {p}, j = i; for (int n = LOADED(0); n > 0; n--) KEEP(j += n); TOUCH(i); MAYBE(j);"
        ),
    }
}

struct Launch {
    workgroup: [u32; 3],
    grid: [u32; 3],
    values: [u64; 4],
}

impl Launch {
    fn new(random: &mut Rng) -> Self {
        let workgroup = random.choice([[64, 1, 1], [96, 1, 1], [16, 5, 1], [7, 3, 1]]).unwrap();
        let groups = [random.u32(1..1 << 20), random.u32(1..=workgroup[1] * 9 - 8), 1];
        let values = [(); 4].map(|()| random.u64(..) >> random.choice([0, 0, 32, 48, 59]).unwrap());
        Self { workgroup, grid: [0, 1, 2].map(|axis| groups[axis] * workgroup[axis]), values }
    }

    /// With version 5's hidden arguments, of which only the workgroup's size is used.
    fn kernarg(&self) -> Vec<u8> {
        let [a, b, c, d] = self.values;
        let words = [OUT, 0x7000_0000, a & 0xffff_ffff | b << 32, c, d & 0xffff];
        let counts = [0, 1, 2].map(|axis| (self.grid[axis] / self.workgroup[axis]).to_le_bytes());
        let sizes = self.workgroup.map(|size| (size as u16).to_le_bytes());
        [words.map(u64::to_le_bytes).as_flattened(), counts.as_flattened(), sizes.as_flattened(), &[0; 64]]
            .concat()
    }

    fn dispatch<'a>(&self, kernarg: &'a [u8]) -> Dispatch<'a> {
        let Self { workgroup, grid, .. } = *self;
        Dispatch { grid, workgroup, lds_bytes: 0, kernarg, unknown_kernarg: &[], steps: 20_000 }
    }
}

/// For a kernel, a launch and a work-item: the indices that it touches, each with whether it depends on no data.
type Touches = BTreeMap<(usize, usize, [u32; 2]), Vec<(u64, bool)>>;

struct Cases {
    bodies: Vec<String>,
    launches: Vec<Launch>,
    on_the_host: Touches,
}

impl Cases {
    fn new(seed: u64, count: usize) -> Self {
        let random = &mut Rng::with_seed(seed);
        let bodies: Vec<_> = (0..count).map(|_| body(random)).collect();
        let launches: Vec<_> = (0..LAUNCHES).map(|_| Launch::new(random)).collect();
        let mut program = "#include <stdio.h>\nstatic FILE *out; static long kernel, launch, item[2];
            static void note(long i, long is_sure) { fwrite((long[]){kernel, launch, item[0], item[1], i, is_sure}, 8, 6, out); }
            #define TOUCH(i) note(i, 1)\n#define MAYBE(i) note(i, 0)\n#define KEEP(i) (i)\n#define LOADED(i) ((int)((i) * 7 + 2) % 5 - 1)\n"
            .to_owned() + CALLED;
        let mut table = String::new();
        for (number, body) in bodies.iter().enumerate() {
            writeln!(program, "static void k{number}({PARAMETERS}) {{ {body} }}").unwrap();
            write!(table, "k{number},").unwrap();
        }
        writeln!(
            program,
            "void (*all[])({PARAMETERS}) = {{{table}}};\nint main(void) {{ out = fopen(\"out\", \"w\");"
        )
        .unwrap();
        for (number, Launch { workgroup: [w, h, _], grid: [gw, gh, _], values: [a, b, c, d] }) in
            launches.iter().enumerate()
        {
            let (last_x, last_y) = (gw / w - 1, gh / h - 1);
            writeln!(
                program,
                "launch = {number}; for (kernel = 0; kernel < {count}; kernel++) for (int corner = 0; corner < 4; corner++)
                 for (unsigned n = 0, gx = corner & 1 ? {last_x} : 0, gy = corner & 2 ? {last_y} : 0; n < {w} * {h}; n++) {{
                   item[0] = gx * {w} + n % {w}, item[1] = gy * {h} + n / {w};
                   all[kernel](n % {w}, n / {w}, gx, gy, {w}, {a}ul, {b}ul, {c}ul, {d}ul); }}"
            )
            .unwrap();
        }
        program += "return fclose(out); }";
        let lines = ["clang-22 -w -fwrapv in.c -o host", "env ./host"];
        let output = build(&[("in.c", program.as_bytes())], &lines).unwrap();
        let mut on_the_host = Touches::new();
        for record in output.as_chunks::<8>().0.as_chunks::<6>().0 {
            let [kernel, launch, x, y, index, is_sure] = record.map(u64::from_le_bytes);
            let key = (kernel as usize, launch as usize, [x as u32, y as u32]);
            on_the_host.entry(key).or_default().push((OUT.wrapping_add(index.wrapping_mul(4)), is_sure == 1));
        }
        Self { bodies, launches, on_the_host }
    }

    fn for_a_gpu(&self, kernels: Range<usize>) -> String {
        let mut code = source("prelude.h")
            + "static __device__ " + CALLED + "#define TOUCH(i) (((volatile int *)out)[i] = 1)\n#define MAYBE TOUCH\n#define LOADED(i) ((volatile int *)in)[i]
               #define KEEP(i) (((volatile long *)in)[64] = (i))\n";
        for number in kernels {
            writeln!(
                code,
                "extern \"C\" __global__ void k{number}(int *out, int *in, int a, unsigned b, long c, short d) {{
                   unsigned x = thread(), y = __builtin_amdgcn_workitem_id_y(), width = __builtin_amdgcn_workgroup_size_x(),
                            gx = __builtin_amdgcn_workgroup_id_x(), gy = __builtin_amdgcn_workgroup_id_y();
                   {} }}",
                self.bodies[number]
            )
            .unwrap();
        }
        code
    }

    /// The percentage of launches in which all that the host touches, whatever the data, is proved.
    fn compare(&self, clang: u32, target: &str, flags: &str, count: usize) -> usize {
        let bytes =
            try_hip(clang, &self.for_a_gpu(0..count), target, &format!("-w -fwrapv {flags}")).unwrap();
        let (object, mut interpreter, mut known) =
            (CodeObject::parse(&bytes).unwrap(), Interpreter::default(), 0);
        for number in 0..count {
            let kernel = object.kernel(&format!("k{number}")).unwrap();
            let (mut program, code) = (kernel.program().unwrap(), kernel.program_code());
            for (launch_number, launch) in self.launches.iter().enumerate() {
                let (kernarg, wave_size, mut is_known) = (launch.kernarg(), program.wave_size(), true);
                let dispatch = launch.dispatch(&kernarg);
                for wave in dispatch.corner_waves(wave_size) {
                    let mut proved = vec![Vec::new(); wave_size as usize];

                    interpreter.run(&mut program, code, &dispatch, wave, &mut |access: &MemoryAccess| {
                        // The second argument is the data.
                        if access.space == Space::Global
                            && !(0x7000_0000..0x7000_1000).contains(&access.lowest)
                        {
                            let lanes = (0..64).filter(|lane| access.lanes >> lane & 1 == 1);
                            let addresses = lanes.clone().map(|lane| access.address(lane));
                            assert_eq!(
                                (addresses.clone().min(), addresses.max()),
                                (Some(access.lowest), Some(access.highest))
                            );
                            lanes.for_each(|lane| {
                                proved[lane as usize].push((access.at, access.address(lane)))
                            });
                        }
                    });
                    let items =
                        (launch.workgroup[0] * launch.workgroup[1] - wave.index * wave_size).min(wave_size);
                    assert!(proved[items as usize..].iter().all(Vec::is_empty));
                    for (lane, proved) in (0..items).zip(&proved) {
                        let [x, y, _] = dispatch.work_item(wave, wave_size, lane);
                        let touched =
                            self.on_the_host.get(&(number, launch_number, [x, y])).map_or(&[][..], |it| it);
                        for (at, address) in proved {
                            assert!(
                                touched.iter().any(|it| it.0 == *address),
                                "clang {clang} {target} {flags}, k{number}: {}\nlaunch {launch_number}, work-item {x}, {y}: \
                                 word {at:#x} touches {address:#x}, and the host {touched:x?}",
                                self.bodies[number]
                            );
                        }
                        let has_all =
                            touched.iter().all(|it| !it.1 || proved.iter().any(|found| found.1 == it.0));
                        is_known &= has_all;
                    }
                }
                known += usize::from(is_known);
            }
        }
        let percentage = 100 * known / (count * LAUNCHES);
        println!("clang {clang}, {target} {flags}: {percentage}% of {} launches known", count * LAUNCHES);
        percentage
    }
}

/// `HSA_LOADER_SEED` picks other expressions. Clang 15 miscompiles a few of those: 64-bit products and quotients of short
/// negative numbers.
fn cases(count: usize) -> Cases {
    Cases::new(std::env::var("HSA_LOADER_SEED").map_or(1, |seed| seed.parse().unwrap()), count)
}

#[test]
#[ignore = "needs clang"]
fn optimised_code_touches_what_the_host_does() {
    let cases = cases(80);
    for (clang, target, flags) in [
        (22, "gfx803", ""),
        (22, "gfx900", "-mcode-object-version=4"),
        (22, "gfx90a", ""),
        (22, "gfx942", "-mllvm -amdgpu-kernarg-preload-count=6"),
        (22, "gfx950", ""),
        (22, "gfx1030", ""),
        (22, "gfx1030", "-mwavefrontsize64"),
        (22, "gfx1100", ""),
        (22, "gfx1151", ""),
        (22, "gfx1201", ""),
        (22, "gfx1250", "-mllvm -amdgpu-kernarg-preload-count=6"),
        (15, "gfx906", "-mcode-object-version=4"),
        (15, "gfx90a", "-mcode-object-version=4"),
        (15, "gfx1030", "-mcode-object-version=4"),
        (19, "gfx942", "-O1"),
        (19, "gfx1100", "-Os"),
        (19, "gfx1200", "-mwavefrontsize64"),
    ] {
        // On gfx125x a negative offset in a register is unknown.
        let least = if target == "gfx1250" { 65 } else { 85 };
        assert!(cases.compare(clang, target, flags, 80) >= least, "{target} {flags}");
    }
}

#[test]
#[ignore = "needs clang"]
fn so_does_code_that_keeps_its_variables_in_scratch() {
    let cases = cases(24);
    for target in ["gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"] {
        assert!(cases.compare(22, target, "-O0", 24) >= 50, "{target}");
    }
}
