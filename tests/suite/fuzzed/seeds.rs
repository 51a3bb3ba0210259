//! The inputs that fuzzing starts from. `FUZZ_CORPUS=DIR` has them written there, a folder for each target.

use std::path::PathBuf;
use std::{env, fs};

use hsa_loader::{CodeObject, scan};
use serde_json::json;

use super::targets::{self, REGISTER_FIELDS};
use crate::support::archive::*;
use crate::support::bundle::{HOST, bundle, compressed};
use crate::support::host::HostLibrary;
use crate::support::object::{E_FLAGS, Object};
use crate::support::package::*;
use crate::support::{assert_mentions, fixture, project_file, side_files};

type Seeds = Vec<Vec<u8>>;

fn files(extensions: &[&str]) -> Seeds {
    let all = ["tests/fixtures", "examples"].map(|folder| fs::read_dir(project_file(folder)).unwrap());
    let mut paths: Vec<_> = all.into_iter().flatten().map(|file| file.unwrap().path()).collect();
    paths.retain(|path| {
        extensions.iter().any(|wanted| path.extension().is_some_and(|found| found == *wanted))
    });
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

fn objects() -> Vec<Object> {
    let files = files(&["hsaco", "o"]);
    files.iter().flat_map(|file| scan(file)).map(|entry| Object(entry.unwrap().bytes().to_vec())).collect()
}

fn bundles() -> Seeds {
    let plain = bundle(&[HOST, ("gfx90a", &fixture("local.hsaco")), ("gfx1030", &Object::rdna().0)]);
    vec![compressed(&plain, 1, 0), compressed(&plain, 2, 1), compressed(&plain, 3, 1).repeat(2), plain]
}

fn containers() -> Seeds {
    let (object, spirv) = (fixture("assembly.o"), crate::spirv::kernel());
    let plain = bundle(&[("gfx90a", &object), ("hip-spirv64-amd-amdhsa--amdgcnspirv", &spirv)]);
    let (offload, small) = (offload_binary("gfx90a", &object), compressed(&plain, 1, 1));
    let host = |name, contents: &[u8]| host_binary(&[(name, contents)]).0;
    let others = [
        host(".hip_fatbin", &plain),
        host(".llvm.offloading", &offload),
        host("__CLANG_OFFLOAD_BUNDLE__hip-amdgcn-amd-amdhsa--gfx90a", &object),
        host(".brig", &fixture("directives.brig")),
        host_binary(&["hsa_data", "hsa_code", "hsa_operand"].map(|name| (name, &b"\x08\0\0\0\0\0\0\0"[..])))
            .0,
        host(".data", &[&object[..], &plain, &small, &offload].concat()),
        zipped(&[("gfx90a/a.co", &object), ("lib/b", &small)]),
        static_archive(&[("a.o", &object), ("b.o", &offload)]),
        kpack("gfx90a", &[0, 1], false),
        kpack("gfx90a", &[0], true),
        library_with_kpack_reference(),
        fixture("libhost.so"),
        offload.repeat(2),
        plain,
    ];
    bundles().into_iter().chain(others).collect()
}

fn tensile() -> Seeds {
    let sound = side_files::tensile(&["gfx90a"]);
    let of = |name| sound.iter().find(|(other, _)| other == name).map(|(_, bytes)| bytes.clone());
    let operation = json!({"func_name": "scale", "co_path": "Kernels.so-000-gfx90a.hsaco"});
    let operations = side_files::packed(&json!({"gfx90a": {"Softmax": {"S": [operation]}}}));
    let yaml = json!({"solutions": side_files::solutions(None), "library": {}}).to_string().into();
    let files = targets::TENSILE_FILES.into_iter().filter_map(of).chain([operations, yaml]);
    let seeds: Seeds = (0..).zip(files).map(|(choice, file)| [vec![choice], file].concat()).collect();
    // A part can be an index too.
    [vec![[&[0], &seeds[1][1..]].concat()], seeds].concat()
}

fn packages() -> Seeds {
    let (object, long) = (fixture("assembly.o"), "n".repeat(101));
    let files: [(&str, &[u8]); 9] = [
        ("k/a.co", &object),
        ("k/b.co => k/a.co", b""),
        ("l.so -> /k/../k/a.co", b""),
        ("d/", b""),
        (&long, b"#!"),
        ("k/TensileLibrary.dat", b"\x80"),
        ("d/c.co -> ../l.so", b""),
        ("d/gfx90a -> ../k", b""),
        ("k/a.co", b""),
    ];
    let (tar, top) = (tarred(&files), tarred(&[("k/.wh.a.co", b""), ("d/.wh..wh..opq", b"")]));
    let cpio = cpio(&[files[1], files[0], files[2]]);
    let mut pax = [tar_header("p", 24), b"12 path=k.o\n12 size=000\n".into()].concat();
    pax[156] = b'x';
    pax.resize(1024, 0);
    let mut map = b"1\n0\n4\n".to_vec();
    map.resize(512, 0);
    let mut sparse = tar_header("k", 0);
    sparse[156] = b'S';
    sparse[386..410].copy_from_slice(b"00000000007\x0000000000000\0");
    sparse[483..495].copy_from_slice(b"00000000007\0");
    let others = [
        rpm_6(&[files[1], files[0], files[2]]),
        zipped(&[files[0], files[2], files[6], files[7], ("k_gfx942.co", &object)]),
        pax_member(&["GNU.sparse.size=9000", "GNU.sparse.map=0,4,99,1"], b"\x7fELFk"),
        pax_member(&["GNU.sparse.major=1", "GNU.sparse.realsize=9000"], &[&map[..], b"\x7fELF"].concat()),
        sparse,
        deb(&tar),
        deb(&gzipped(&tar)),
        rpm(&cpio),
        rpm(&zstd_compressed(&cpio)),
        aks2(&[("k", &object)]),
        docker_images(&[tar.clone(), top.clone()], &[("a", &[0, 1]), ("b", &[0])]),
        oci_image(&[gzipped(&tar), top.clone()]),
        [b"#!\n", &zipped(&files[..1])[..]].concat(),
        [pax, top.clone()].concat(),
        b"\x5d\0\0\x80\0\xff\xff\xff\xff\xff\xff\xff\xff\0\x3f\x91\x45\x84\x68".into(),
        cpio,
    ];
    let plain = COMPRESSORS.map(|compress| compress(&tar)).into_iter().chain(others);
    let directory = [1, 22, 0, 64, 0, object.len() as u32, 2].map(u32::to_le_bytes).concat();
    let wrapped = [
        [&[1], &tar[..]].concat(),
        [&[12], &tar[..]].concat(),
        [&[2], &tar[..], b"NEXT", &top].concat(),
        [&[3], &directory[..], b"k\0", &object].concat(),
    ];
    plain.map(|file| [&[0], &file[..]].concat()).chain(wrapped).collect()
}

fn distribution() -> Seeds {
    let library =
        HostLibrary::new().soname("libk.so").needing(&["libamdhip64.so.6"]).searching("$ORIGIN/../lib");
    let libraries = [
        library.built().0,
        HostLibrary::new().executable_stack(true).with_code().built().0,
        fixture("libhost.so"),
    ];
    let record = b"Rk/librocblas.so.5,sha256=x,5\r\n\"k/a,\"\"b.co\",,\n../bin/k.so,,\n";
    libraries.iter().map(|library| [b"H", &library[..]].concat()).chain([record.into()]).collect()
}

fn metadata() -> Seeds {
    let to_coerce = Object::sample().set("0/.sgpr_count", "0x10").set("0/.uses_dynamic_stack", "false");
    let objects = objects().into_iter().chain([to_coerce]).filter(|it| it.section_index(".note").is_some());
    let notes: Seeds = objects.map(|object| object.note().to_vec()).collect();
    [vec![[Object::sample().note(), Object::fixture("local.hsaco").note()].join(&b"NOTE"[..])], notes]
        .concat()
}

fn metadata_text() -> Seeds {
    let yaml = "amdhsa.version: [!int 1, '0x1p1']\r\namdhsa.kernels:\n- &a {.arg: !str 1, ? x: *a}\nstray\n.y: |\n  z\n";
    let in_macro =
        format!("#define A\n.macro m /* c */\n.amdgpu_metadata\n{yaml} ; c\n.end_amdgpu_metadata\n.endm");
    vec![fixture("src/faulty.s"), yaml.into(), yaml.replace("*a", "\"\\u00e9\"").into(), in_macro.into()]
}

fn machine_code() -> Seeds {
    let seed = |object: &Object| {
        let descriptor = CodeObject::parse(&object.0).ok()?.kernels().next()?.descriptor()?.to_bytes();
        let processor = [object.get(0, E_FLAGS) as u8];
        Some([&processor, &descriptor[REGISTER_FIELDS], &object.0[object.contents(".text")]].concat())
    };
    objects().iter().filter_map(seed).collect()
}

fn text() -> Seeds {
    let lines = r#"tamdgcn-amd-amdhsa--gfx90a:sramecc+:xnack- tMI300X tgfx11-generic a0000:03:00.0 lgfx110X-all;11.0.0 hvgprs=10% v6.4.1 eVulkan1.3 cRelocatable
        rargument-overlap shostcall psource_type mld_v2_global_align(4)_const_equiv(1)_width(all)_f32
        matomic_cas_global_scar_system_b32 mcvt_ftz_zeroi_sat_u32_f32 ksaxpy.kd .amdhsa.kernels[saxpy].args[0].size
        .amdhsa.kernels[*][".odd[key]"][] n_ZN7rocprim6detail4scanILj256EfNS_4plusIfEEEEvPT0_RKS4_T1_
        g./a/**/lib{j,k}[0-9].s? fa-1.0rc1-py3.whl/b_1.2_all.deb/c-1-h0.conda/libk-1a2b3c4d.so.1/d_v2.cpython-312.co
        Starget=["gfx90a"] Sper-path=[{paths="a/*",deny="warnings"}] Stool.hsa-loader.diff.threshold={lds=[0x10,"5%"]}"#;
    let baseline = br#"B{"format":"hsa-loader baseline","format_version":1,"findings":[
        {"file":"a","rule":"b","target":"gfx90a","kernel":"k","warning":true,"count":1}]}"#;
    let later = br#"B{"format":"hsa-loader baseline","format_version":3,"written_for":["a"],"findings":[
        {"in":".","file":"a","rule":"target-missing","target":"gfx942","count":0,"unread":["b"]},
        {"in":"/b","file":"a","rule":"target-missing","target":"gfx942","python":"cp312","count":2,"lacking":["c"]}]}"#;
    lines.split_whitespace().map(Vec::from).chain([baseline.into(), later.into()]).collect()
}

fn launches() -> Seeds {
    let lines =
        ["2.0f\nbuffer:1.5KiB*4\nnull\n1<<4\n", "{1u8, {buffer:4, 1e3f}, unknown}\nlds:0x10\n", "buffer:4\n"];
    let with_objects =
        |line: &str| Vec::from_iter(objects().iter().map(|it| [line.as_bytes(), b"FILE", &it.0].concat()));
    lines.into_iter().flat_map(with_objects).chain(lines.map(Vec::from)).collect()
}

fn triton() -> Seeds {
    let seed = |object: &Object| {
        let name = CodeObject::parse(&object.0).ok()?.kernels().next()?.name().to_string();
        let json = json!({"name": name, "shared": 70_000, "num_warps": 4, "target": {"backend": "hip"}});
        Some([&object.0[..], b"JSON", json.to_string().as_bytes()].concat())
    };
    objects().iter().filter_map(seed).collect()
}

fn doctor() -> Seeds {
    let files = targets::environment("/environment".as_ref());
    (0..).zip(files).map(|(choice, file)| [vec![choice], file].concat()).collect()
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_doctor_target_reaches_the_loader_its_cache_and_the_libraries() {
    let said = |name, contents: &[u8]| {
        targets::examined(targets::ENVIRONMENT_FILES.iter().position(|it| *it == name).unwrap(), contents)
    };
    assert_mentions(&said(".info/version", b"6.1.0"), &["HIP of ROCm 6.1"]);
    assert_mentions(&said("lib/ld.so.cache", b"damaged"), &["lib/ld.so.cache cannot be read"]);
}

fn editor() -> Seeds {
    let scripts = [
        "samdhsa.kernels[0].group_segment_fixed_size=1024\navendor.tiles=[1,2\nsvendor.tiles[1]={a:true",
        "samdhsa.kernels[*].sgpr_count='0x20\nc\neamdhsa.kernels[saxpy].language\naamdhsa.printf[]=1:0:text",
        "tgfx90a\nm\neamdhsa.kernels[0].args[0]\nsamdhsa.kernels[0].kernarg_segment_size=512",
        "e.\nk\nsamdhsa.kernels[0][\".x\"]=-1",
    ];
    let bare = fs::read(project_file("examples/fill.hsaco")).unwrap();
    let files = [bundles(), vec![fixture("two-notes.hsaco"), fixture("assembly.o"), bare]].concat();
    let with_files =
        |script: &str| Vec::from_iter(files.iter().map(|file| [script.as_bytes(), b"FILE", file].concat()));
    scripts.into_iter().flat_map(with_files).chain(scripts.map(Vec::from)).collect()
}

fn printf() -> Seeds {
    let seed = |formats: &str, first: u32, rest: &[u8]| {
        [formats.as_bytes(), b"DATA", &first.to_le_bytes(), rest].concat()
    };
    vec![
        seed(r"1:4:4:16:8:4:%-+5hhd\72%#v3hlg %.3la %s\n", 1, &[0x3f; 32]),
        seed("0:0:4141414141414141,%*.*f%% %#o %p %s", 76 << 2 | 2, &[&[0x41; 8][..], &[3; 64]].concat()),
        seed("", 28 << 2 | 1, b"%s%n%e\0\0text\0\0\0\0numbered"),
    ]
}

#[test]
fn every_target_takes_its_seeds() {
    let run = |name: &str, target: fn(&[u8]), seeds: Seeds| {
        assert!(!seeds.is_empty(), "{name}");
        seeds.iter().for_each(|seed| target(seed));
        let Some(folder) = env::var_os("FUZZ_CORPUS").map(|all| PathBuf::from(all).join(name)) else {
            return;
        };
        fs::create_dir_all(&folder).unwrap();
        for (index, seed) in seeds.iter().enumerate() {
            fs::write(folder.join(format!("seed-{index}")), seed).unwrap();
        }
    };
    run("containers", targets::containers, containers());
    run("packages", targets::packages, packages());
    run("distribution", targets::distribution, distribution());
    run("code_object", targets::code_object, objects().into_iter().map(|object| object.0).collect());
    run("metadata", targets::metadata, metadata());
    run("metadata_text", targets::metadata_text, metadata_text());
    run("disassembly", targets::disassembly, objects().into_iter().map(|object| object.0).collect());
    run("machine_code", targets::machine_code, machine_code());
    run("brig", targets::brig, files(&["brig"]));
    // The unit test of this name adds the failing case of each SPIR-V rule.
    run("spirv", targets::spirv, vec![crate::spirv::kernel()]);
    run("text", targets::text, text());
    run("tensile", targets::tensile, tensile());
    run("printf", targets::printf, printf());
    run("launches", targets::launches, launches());
    run("triton", targets::triton, triton());
    run("doctor", targets::doctor, doctor());
    run("editor", targets::editor, editor());
}
