//! The names of files and kernels without what changes from build to build.
//!
//! Baselines store these names, so what this file gives for a name is part of their format.

use std::borrow::Cow;

/// A path with `*` for each version and hash.
pub(crate) fn stable_path(path: &str) -> String {
    let names = path.split(['/', '\\']).filter(|name| !["", "."].contains(name));
    names.map(stable_file_name).collect::<Vec<_>>().join("/")
}

fn stable_file_name(name: &str) -> String {
    if let Some(package) = package_name(name) {
        return package;
    }
    let name = without_library_marks(name);
    let stable = map_words(&name, |before, word| {
        let is_python = before.ends_with("cpython-") || word.strip_prefix("cp3").is_some_and(is_number);
        // Triton's cache and Nix name their folders in base 32.
        let is_digest = word.len() >= 32
            && word.contains(|it: char| it.is_ascii_digit())
            && !(word.contains(char::is_uppercase) && word.contains(char::is_lowercase));
        // Git's shortest has seven digits.
        let is_commit = word.len() == 7 && before.ends_with(['-', '+']) && is_hash(word, 7);
        let is_date = word.len() == 8 && word.starts_with("20") && is_number(word);
        is_python || is_date || is_digest || is_commit || is_hash(word, 8)
    });
    without_versions(&stable)
}

/// Each of these formats says where in its name the version starts. What follows it describes the build.
fn package_name(name: &str) -> Option<String> {
    let ends = |endings: &[&'static str]| endings.iter().find_map(|it| Some((name.strip_suffix(it)?, *it)));
    if let Some((stem, ending)) = ends(&[".whl", ".dist-info", ".egg-info", ".egg", ".data"]) {
        return Some(format!("{}-*{ending}", stem.split_once('-')?.0));
    }
    if let Some((stem, ending)) = ends(&[".deb"]) {
        // Debian puts a library's soname into the package's name: librocblas4.
        let package = without_versions(stem.split_once('_')?.0);
        let is_library = package.starts_with("lib") && !package.contains("gfx");
        let package = package.trim_end_matches(|it: char| is_library && it.is_ascii_digit());
        return Some(format!("{package}_*{ending}"));
    }
    let in_conda = || ends(&[".tar.zst"]).filter(|_| name.starts_with("pkg-"));
    let (stem, ending) = ends(&[".rpm", ".conda", ".tar.bz2"]).or_else(in_conda)?;
    let [build, version, package] = stem.rsplitn(3, '-').collect::<Vec<_>>()[..] else { return None };
    let is_versioned = version.starts_with(|it: char| it.is_ascii_digit()) && !build.contains("gfx");
    is_versioned.then(|| format!("{}-*{ending}", without_versions(package)))
}

/// Drops a soname's version, and the hashes that auditwheel and delvewheel add: `libk-1a2b3c4d.so.1` is `libk.so`.
fn without_library_marks(name: &str) -> String {
    let name = match name.split_once(".so.") {
        Some((stem, version)) if version.starts_with(|it: char| it.is_ascii_digit()) => {
            let is_version = version.split('.').all(|part| part.bytes().all(|it| it.is_ascii_hexdigit()));
            if is_version { &name[..stem.len() + ".so".len()] } else { name }
        }
        _ => name,
    };
    let Some((mut stem, rest)) =
        name.split_once('.').filter(|_| name.ends_with(".so") || name.ends_with(".dll"))
    else {
        return name.into();
    };
    while let Some((before, _)) = stem.rsplit_once('-').filter(|(_, last)| last.len() >= 8 && is_hex(last)) {
        stem = before;
    }
    format!("{stem}.{rest}")
}

/// Replaces dotted numbers, and the 2 of `_v2`. Another lone number stays, since it often tells two files apart, and so does a processor's.
fn without_versions(name: &str) -> String {
    let (mut stable, mut rest) = (String::new(), name);
    while let Some(start) = rest.find(|it: char| it.is_ascii_digit()) {
        let (before, number) = rest.split_at(start);
        stable += before;
        rest = after_digits(number);
        let is_dotted = after_marked_number(rest, &["."]).is_some() && !stable.ends_with("gfx");
        match is_dotted || stable.ends_with("-v") || stable.ends_with("_v") {
            true => {
                let marks = [".", "a", "b", "rc", "-rc", "~rc", ".dev", ".post", "+rocm", "+git"];
                while let Some(after) = after_marked_number(rest, &marks) {
                    rest = after;
                }
                stable.push('*');
            }
            false => stable += &number[..number.len() - rest.len()],
        }
    }
    stable + rest
}

fn after_digits(text: &str) -> &str {
    text.trim_start_matches(|it: char| it.is_ascii_digit())
}

fn after_marked_number<'t>(text: &'t str, marks: &[&str]) -> Option<&'t str> {
    let mut numbers = marks.iter().filter_map(|mark| text.strip_prefix(mark));
    numbers.find(|number| number.starts_with(|it: char| it.is_ascii_digit())).map(after_digits)
}

/// A kernel's name with `*` for each hash.
pub(crate) fn stable_kernel(name: &str) -> Cow<'_, str> {
    // OpenMP's has the device and the inode of the source file, and ends with the line.
    if let Some(rest) = name.strip_prefix("__omp_offloading_")
        && let Some(function) = rest.splitn(3, '_').nth(2)
    {
        let is_line = |line: &str| line.split('_').all(is_number);
        let function = function.rsplit_once("_l").filter(|it| is_line(it.1)).map_or(function, |it| it.0);
        return format!("__omp_offloading_*_{function}_l*").into();
    }
    // A library may have 100,000 long names, few of which have a hash.
    if name.as_bytes().split(|byte| !byte.is_ascii_hexdigit()).all(|digits| digits.len() < 8) {
        return name.into();
    }
    // Rust's ends with a path segment of `h` and 16 digits.
    if let Some((path, hash)) = name.strip_suffix('E').and_then(|name| name.rsplit_once("17h"))
        && hash.len() == 16
        && is_hex(hash)
    {
        return format!("{path}17h*E").into();
    }
    // LLVM's, as in `.intern.` and `.llvm.`, follow a dot and may be decimal.
    map_words(name, |before, word| {
        is_hash(word, 8) || (before.ends_with('.') && word.len() >= 8 && is_hex(word))
    })
    .into()
}

/// Puts `*` for the runs of letters and digits that `changes` picks, given the text before each.
fn map_words(name: &str, changes: impl Fn(&str, &str) -> bool) -> String {
    let (mut stable, mut at) = (String::new(), 0);
    for piece in name.split_inclusive(|it: char| !it.is_ascii_alphanumeric()) {
        let word = piece.trim_end_matches(|it: char| !it.is_ascii_alphanumeric());
        stable += if changes(&name[..at], word) { "*" } else { word };
        stable += &piece[word.len()..];
        at += piece.len();
    }
    stable
}

/// A short decimal number is likelier a size, and `bf16bf16f32` names types.
fn is_hash(word: &str, shortest: usize) -> bool {
    let is_width = |it: &str| ["", "4", "6", "8", "16", "32", "64"].contains(&it);
    let names_types = word.starts_with(['b', 'f']) && word.split(['b', 'f']).all(is_width);
    word.len() >= if is_number(word) { 12 } else { shortest } && is_hex(word) && !names_types
}

fn is_hex(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_name_loses_its_versions_and_hashes() {
        for (name, stable) in [
            ("torch-2.9.1+rocm6.4-cp312-cp312-manylinux_2_28_x86_64.whl", "torch-*.whl"),
            ("demo-7-py3-none-any.whl", "demo-*.whl"),
            ("./demo-1.0rc1.dist-info/RECORD", "demo-*.dist-info/RECORD"),
            (
                "demo-1.0.data/platlib/_C.cpython-312-x86_64-linux-gnu.so",
                "demo-*.data/platlib/_C.cpython-*-x86_64-linux-gnu.so",
            ),
            ("librocblas4_6.4.3-1~exp1_amd64.deb", "librocblas_*.deb"),
            ("rocblas6.3.3_4.3.0.60303-74~22.04_amd64.deb", "rocblas*_*.deb"),
            ("libk-gfx942_1.0_amd64.deb", "libk-gfx942_*.deb"),
            ("rocblas-devel-6.4.2-3.fc43.x86_64.rpm", "rocblas-devel-*.rpm"),
            ("rocfft-1.0.32-py312h1a2b3c4_0.conda", "rocfft-*.conda"),
            ("pkg-rocfft-1.0.32-h1a2b3c4_0.tar.zst", "pkg-rocfft-*.tar.zst"),
            ("kernels-1.0-gfx942.tar.bz2", "kernels-*-gfx942.tar.bz2"),
            ("demo-2.1.0.dev20250101+rocm7.1.tar.gz", "demo-*.tar.gz"),
            ("nightly-20250101/gemm_v2.co", "nightly-*/gemm_v*.co"),
            ("demo-1a2b3c4.zip", "demo-*.zip"),
            ("opt/rocm-6.3.3/lib/librocblas.so.4.3.60303", "opt/rocm-*/lib/librocblas.so"),
            ("demo.libs/libk-1a2b3c4d.so.1", "demo.libs/libk.so"),
            ("libk-12345678-0352e75f.3.7.so", "libk.*.so"),
            ("k-0123456789abcdef0123456789abcdef.dll", "k.dll"),
            ("lib/python3.12/site-packages", "lib/python*/site-packages"),
            ("QW3RTYUI2PASDFGHJKLZXCVBNM234567QWERTYUIOPASDFGHJKLA/add.hsaco", "*/add.hsaco"),
        ] {
            assert_eq!(stable_path(name), stable);
        }
    }

    #[test]
    fn what_tells_files_apart_stays() {
        for name in [
            "kernel_1.co",
            "k.gfx942.1.co",
            "Kernels.so-000-gfx1100.hsaco",
            "libbitsandbytes_rocm62.so",
            "gemm_bf16bf16f32_16777216.co",
            "TensileLibrary_Type_HH_Contraction_l_Ailk_Bljk_Cijk_Dijk_gfx90a.co",
            "größe-é.whl.txt",
        ] {
            assert_eq!(stable_path(name), name);
        }
    }

    #[test]
    fn a_kernels_name_loses_only_its_hashes() {
        for (name, stable) in [
            ("_ZL4fillPf.intern.9f3c2a17be40d851", "_ZL4fillPf.intern.*"),
            ("fill.llvm.1234567890", "fill.llvm.*"),
            ("matmul_fp16_1a2b3c4d_0d1d2d", "matmul_fp16_*_0d1d2d"),
            ("__omp_offloading_fd01_2c0a3f_main_l42", "__omp_offloading_*_main_l*"),
            ("_ZN4demo4fill17h0123456789abcdefE", "_ZN4demo4fill17h*E"),
        ] {
            assert_eq!(stable_kernel(name), stable);
        }
        for name in
            ["_Z4tileILi128EEvPf", "triton_poi_fused_add_12", "gemm_bf16bf16f32", "sum_16777216", "k.1"]
        {
            assert_eq!(stable_kernel(name), name);
        }
    }
}
