//! Calls of `printf`, made from a seed, and their bytes as the compiler lays them out.

use fastrand::Rng;

#[derive(Clone, Debug)]
pub(super) struct Call {
    pub(super) is_stderr: bool,
    pub(super) format: String,
    pub(super) arguments: Vec<Vec<u64>>,
}

pub(super) fn string(text: &str) -> Vec<u64> {
    let mut bytes = Vec::from(text);
    bytes.resize((text.len() + 1).next_multiple_of(8), 0);
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect()
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn words(random: &mut Rng, most: usize) -> String {
    (0..random.usize(..=most))
        .map(|_| pick(random, &["a", "xyz", " ", ":", ",", "é", "\t", "0", "d"]))
        .collect()
}

fn integer(random: &mut Rng) -> u64 {
    let any = random.u64(..) >> random.u32(..64);
    let edge = 1 << pick(random, &[7, 8, 15, 16, 31, 32, 63]);
    pick(random, &[0, any, any, any.wrapping_neg(), edge, edge - 1])
}

fn finite(random: &mut Rng) -> f64 {
    let power = 10_f64.powi(random.i32(-7..10));
    let choices = [
        0.0,
        power,
        random.f64() * power,
        // Just below a power of ten, and exactly between two roundings.
        power * (1.0 - 10_f64.powi(-random.i32(1..12))),
        f64::from(random.u32(..4000)) / f64::from(1 << random.u32(..8)),
    ];
    pick(random, &choices).copysign(pick(random, &[1.0, -1.0]))
}

fn float(random: &mut Rng) -> u64 {
    let special = pick(random, &[f64::INFINITY, f64::NAN, f64::MAX, f64::MIN_POSITIVE]).to_bits();
    let (usual, subnormal) = (finite(random).to_bits(), random.u64(..) >> random.u32(12..64));
    let choices = [usual, usual, usual, random.u64(..), subnormal, special, special | 1 << 63];
    pick(random, &choices)
}

/// Flags, a width and a precision. Each star gets its argument, if there can be any.
fn modifiers(random: &mut Rng, flags: &[&str], mut stars: Option<&mut Vec<Vec<u64>>>) -> String {
    let mut text: String = (0..random.usize(..4)).map(|_| pick(random, flags)).collect();
    for (mark, least) in [("", 1), (".", 0)] {
        match (random.u8(..8), &mut stars) {
            (..3, _) => {}
            (3, _) => text += mark,
            (4, Some(arguments)) => {
                arguments.push(vec![u64::from(random.i32(-20..30) as u32)]);
                text += &format!("{mark}*");
            }
            (5, _) => text += &format!("{mark}{}", random.u32(least..400)),
            _ => text += &format!("{mark}{}", random.u32(least..16)),
        }
    }
    text
}

impl Call {
    pub(super) fn new(format: &str, arguments: &[Vec<u64>]) -> Self {
        Self { is_stderr: false, format: format.into(), arguments: arguments.into() }
    }

    pub(super) fn seeded(random: &mut Rng) -> Self {
        let (mut format, mut arguments) = (words(random, 3), Vec::new());
        for left in (0..random.usize(..6)).rev() {
            let letter = char::from(pick(random, b"diouxXcpaAeEfFgGgssn%"));
            format.push('%');
            // HIP loses its place after a string that is padded or cut.
            if letter != '%' && (letter != 's' || left == 0) {
                format += &modifiers(random, &["-", "+", " ", "#", "0"], Some(&mut arguments));
            }
            let (lengths, argument): (&[_], _) = match letter {
                '%' => (&[""], None),
                's' => (&[""], Some(string(&words(random, 120)))),
                'c' | 'p' | 'n' => (&[""], Some(vec![integer(random)])),
                _ if "diouxX".contains(letter) => {
                    (&["", "", "hh", "h", "l", "ll", "j", "z", "t"], Some(vec![integer(random)]))
                }
                // glibc's `%#g` drops its zeros from a number that rounds up into the form with an exponent.
                'g' | 'G' if format.rsplit('%').next().unwrap().contains('#') => {
                    (&[""], Some(vec![(1.25 * 10_f64.powi(random.i32(-9..20))).to_bits()]))
                }
                _ => (&["", "l"], Some(vec![float(random)])),
            };
            arguments.extend(argument);
            format += &format!("{}{letter}{}", pick(random, lengths), words(random, 20));
        }
        match random.u8(..12) {
            0 => arguments.truncate(random.usize(..=arguments.len())),
            1 => arguments.push(vec![7]),
            _ => {}
        }
        Self { is_stderr: random.u8(..8) == 0, format: format + "\n", arguments }
    }

    /// What the lane sends by hostcall, one packet at a time.
    pub(super) fn parts(&self) -> Vec<Vec<u64>> {
        let start = [vec![self.is_stderr.into()], string(&self.format)];
        start.iter().chain(&self.arguments).flat_map(|words| words.chunks(7)).map(Vec::from).collect()
    }

    /// Its record in HIP's buffer. A format that is constant is named by a hash.
    pub(super) fn record(&self, hash: Option<u64>) -> Vec<u8> {
        let (format, mut arguments) = (string(&self.format), self.arguments.concat());
        // HIP writes up to 7 bytes past its copy of the format and the arguments. At these sizes, malloc has room.
        arguments.extend(((format.len() + arguments.len()) % 2 == 1).then_some(0));
        let words = [hash.map_or(format, |hash| vec![hash]), arguments].concat();
        let first =
            (4 + 8 * words.len() as u32) << 2 | u32::from(hash.is_some()) << 1 | u32::from(self.is_stderr);
        first.to_le_bytes().into_iter().chain(words.into_iter().flat_map(u64::to_le_bytes)).collect()
    }
}

/// An entry of `amdhsa.printf`, and a record for it. It leaves out what AMD's decoder gets wrong.
pub(super) fn seeded_for_opencl(random: &mut Rng, id: u32) -> (String, Vec<u8>) {
    let (mut format, mut sizes, mut record) = (String::new(), Vec::new(), Vec::from(id.to_le_bytes()));
    for _ in 0..random.usize(..5) {
        let letter = char::from(pick(random, b"diouxXaeEfgGs"));
        let (is_float, elements) = ("aeEfgG".contains(letter), pick(random, &[1_usize, 1, 2, 3, 4, 8, 16]));
        let lengths = [("hl", 4), ("l", 8), ("h", 2), ("hh", 1)];
        let (length, size) = match letter {
            _ if elements == 1 => pick(random, &[("", 4), ("l", 8)]),
            _ if elements == 16 => pick(random, &lengths[1..if is_float { 2 } else { 3 }]),
            _ if is_float => pick(random, &lengths[..2]),
            'd' | 'i' => pick(random, &lengths[..3]),
            _ if elements == 2 => pick(random, &lengths[..3]),
            _ => pick(random, &lengths),
        };
        format += &format!(
            "{}%{}",
            pick(random, &["", r"\72 ", "<"]),
            modifiers(random, &["-", "+", "0", if "gG".contains(letter) { "" } else { "#" }], None)
        );
        let start = record.len();
        if letter == 's' {
            record.extend(format!("s{}\0", words(random, 9)).bytes());
            record.resize(record.len().next_multiple_of(4), 0);
            format.push('s');
        } else {
            for _ in 0..elements.next_power_of_two() {
                let word = match size {
                    _ if !is_float => integer(random),
                    4 => (finite(random) as f32).to_bits().into(),
                    _ => float(random),
                };
                record.extend(&word.to_le_bytes()[..size]);
            }
            format +=
                &format!("{}{length}{letter}", if elements > 1 { format!("v{elements}") } else { "".into() });
        }
        format += ";     ";
        sizes.push(format!("{}:", record.len() - start));
    }
    (format!(r"{id}:{}:{}{format}\n", sizes.len(), sizes.concat()), record)
}
