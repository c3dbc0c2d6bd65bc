//! Offload containers, through `addend offload` and against LLVM's tools.

use addend_tests::Project;
use expect_test::expect;
use serde_json::{Value, json};

use crate::inspect::{error_of, records};

fn list(project: &Project, args: &[&str]) -> Vec<Value> {
    records(project, &[&["offload", "list"], args].concat())
}

fn offload(project: &Project, args: &str) {
    project.tool(
        addend_tests::binary().to_str().unwrap(),
        &[&["offload"], &args.split(' ').collect::<Vec<_>>()[..]].concat(),
    );
}

fn fields(numbers: &[u64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

/// Two entries, laid out field by field. The second has flag 1, and so no image.
fn version_2() -> Vec<u8> {
    [
        &[0x10, 0xff, 0x10, 0xad, 2, 0, 0, 0][..],
        &fields(&[232, 32, 2]),     // Total size, entry offset, entry count.
        &[5, 0, 2, 0, 0, 0, 0, 0],  // PTX, CUDA, no flags.
        &fields(&[112, 2, 224, 5]), // Strings and their count, the image and its size.
        &[0, 0, 8, 0, 1, 0, 0, 0],  // No image, SYCL, flag 1.
        &fields(&[160, 1, 229, 0]),
        &fields(&[185, 192, 7]), // Key, value, the value's length.
        &fields(&[200, 205, 5]),
        &fields(&[211, 218, 3]),
        b"\0triple\0nvptx64\0arch\0sm_80\0triple\0spv\0\0\0",
        b"hello\0\0\0",
    ]
    .concat()
}

fn version_1() -> Vec<u8> {
    [
        &[0x10, 0xff, 0x10, 0xad, 1, 0, 0, 0][..],
        &fields(&[112, 32, 40]),
        &[2, 0, 3, 0, 0, 0, 0, 0], // Bitcode, and HIP as older writers numbered it.
        &fields(&[72, 1, 104, 2]),
        &fields(&[89, 96]),
        b"\0triple\0amdgcn\0\0",
        b"BC\0\0\0\0\0\0",
    ]
    .concat()
}

#[test]
fn both_versions_are_read_from_one_file() {
    let project = Project::new(&[]);
    project.write("both.bin", [version_2(), version_1()].concat());
    let image = |index, version, image, kind, flags, size, strings| json!({"index": index, "member": null, "version": version, "image": image, "kind": kind, "flags": flags, "size": size, "strings": strings});
    assert_eq!(
        list(&project, &["both.bin"]),
        [
            image(0, 2, "ptx", "cuda", 0, 5, json!({"triple": "nvptx64", "arch": "sm_80"})),
            image(1, 2, "none", "sycl", 1, 0, json!({"triple": "spv"})),
            image(2, 1, "bitcode", "hip", 0, 2, json!({"triple": "amdgcn"})),
        ]
    );
    assert_eq!(list(&project, &["both.bin", "--image", "kind=hip"])[0]["index"], 2);
    offload(&project, "extract both.bin --image arch=sm_80,kind=cuda -o one");
    assert_eq!(project.read("one"), b"hello");
    offload(&project, "extract both.bin --index 2");
    assert_eq!(project.read("both-2-amdgcn.bc"), b"BC");
    assert!(
        error_of(&project, &["offload", "extract", "both.bin", "--index", "3"])
            .contains("no such offload image")
    );
    assert_eq!(project.addend(&["offload", "extract", "both.bin", "-o", "all"]).status.code(), Some(2));
}

#[test]
fn version_2_is_written_as_the_format_lays_it_out() {
    let project = Project::new(&[("a.ptx", "hello"), ("empty", "")]);
    let images = "--image file=a.ptx,kind=cuda,triple=nvptx64,arch=sm_80 --image file=empty,kind=sycl,flags=1,triple=spv";
    offload(&project, &format!("pack {images} --container-version 2 -o out"));
    assert_eq!(project.read("out"), version_2());
}

#[test]
fn a_wrong_field_is_named() {
    let project = Project::new(&[]);
    let check = |data: &[u8], expected: &str| {
        project.write("bad", data);
        let error = error_of(&project, &["offload", "list", "bad"]);
        assert!(error.contains(expected), "{error} does not mention {expected}");
    };
    let in_both = [
        (4, "version"),
        (8, "total size"),
        (16, "entry offset"),
        (40, "string offset"),
        (48, "string count"),
    ];
    let in_1 = [
        (24, "entry size"),
        (56, "image offset"),
        (64, "image size"),
        (72, "key offset"),
        (80, "value offset"),
    ];
    let in_2 = [
        (24, "entry count"),
        (104, "image size"),
        (112, "key offset"),
        (120, "value offset"),
        (128, "value size"),
    ];
    for (good, own) in [(version_1(), in_1), (version_2(), in_2)] {
        for (at, field) in in_both.into_iter().chain(own) {
            for value in [u64::MAX - 7, 1 << 61 | 8, 240] {
                let mut bad = good.clone();
                bad[at..at + 8].copy_from_slice(&value.to_le_bytes());
                check(&bad, field);
            }
        }
        check(&good[..20], "header");
        check(&[&good[..], b"junkjunk"].concat(), "wrong magic");
        check(&[&good[..], &[0; 4], &good].concat(), "misaligned");
    }
}

#[test]
fn a_triple_cannot_choose_the_folder_that_is_written_to() {
    let project = Project::new(&[("a.o", "x")]);
    offload(&project, "pack --image file=a.o,triple=/../../up -o out");
    offload(&project, "extract out");
    assert_eq!(project.read("out-0-up.o"), b"x");
}

const IMAGES: [&str; 2] = [
    "--image=file=a.o,triple=amdgcn-amd-amdhsa,arch=gfx90a,kind=hip,feature=+a,feature=+b",
    "--image=file=b.cubin,triple=nvptx64,arch=sm_80,kind=cuda",
];

fn with_images() -> Project {
    Project::new(&[("a.o", "first"), ("b.cubin", "the second"), ("host.c", "int main(void) { return 0; }")])
}

#[test]
#[ignore = "needs llvm-offload-binary-22"]
fn version_1_goes_both_ways_with_llvm() {
    let project = with_images();
    project.tool("llvm-offload-binary-22", &[IMAGES[0], IMAGES[1], "-o", "theirs"]);
    offload(&project, &format!("pack {} -o ours", IMAGES.join(" ")));
    let theirs = list(&project, &["theirs"]);
    assert_eq!(theirs[0]["strings"]["feature"], "+a,+b");
    assert_eq!(list(&project, &["ours"]), theirs);
    project.tool("llvm-offload-binary-22", &["ours", "--image=file=back,arch=sm_80"]);
    assert_eq!(project.read("back"), b"the second");
    offload(&project, "extract theirs --index 0 -o back");
    assert_eq!(project.read("back"), b"first");
}

#[test]
#[ignore = "needs clang-22, llvm-ar-22 and llvm-objdump-22"]
fn images_that_clang_embeds_are_found_in_objects_and_archives() {
    let project = with_images();
    offload(&project, &format!("pack {} -o ours", IMAGES.join(" ")));
    let packed = list(&project, &["ours"]);
    for target in ["aarch64-linux-gnu", "aarch64-pc-windows-msvc", "x86_64-linux-gnu"] {
        let embed = "-fembed-offload-object=ours";
        project.tool(
            "clang-22",
            &["-target", target, "-c", "host.c", "-Xclang", embed, "-Xclang", embed, "-o", target],
        );
        let found = list(&project, &[target]);
        assert_eq!((found.len(), &found[..2]), (4, &packed[..]), "{target}");
    }
    assert!(project.tool("llvm-objdump-22", &["--offloading", "aarch64-linux-gnu"]).contains("gfx90a"));
    project.tool("llvm-ar-22", &["rc", "all.a", "aarch64-linux-gnu", "host.c", "x86_64-linux-gnu"]);
    assert_eq!(list(&project, &["all.a", "--index", "7"])[0]["member"], "x86_64-linux-gnu");
}

#[test]
#[ignore = "needs clang-22"]
fn images_that_clang_embeds_in_ir_are_found() {
    let project = with_images();
    offload(&project, &format!("pack {} -o ours", IMAGES.join(" ")));
    let embed = ["-Xclang", "-fembed-offload-object=ours"];
    for (flag, file) in [("-emit-llvm", "host.ll"), ("-w", "host.s")] {
        project.tool(
            "clang-22",
            &[&["-target", "aarch64-linux-gnu", "-S", flag, "host.c", "-o", file][..], &embed].concat(),
        );
        assert_eq!(list(&project, &[file]), list(&project, &["ours"]), "{file}");
    }
}

/// Each diagnostic of the workspace, with its place.
fn check(project: &Project) -> String {
    let printed = String::from_utf8(project.addend(&["check", "--format", "json"]).stdout).unwrap();
    let diagnostics = printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    diagnostics
        .map(|it| {
            format!("{}:{}: {}\n", it["file"].as_str().unwrap(), it["line"], it["message"].as_str().unwrap())
        })
        .collect()
}

const KERNEL: &str = ".global kernel\nkernel:\n  bl helper\n  bl omp_get_thread_num\n  b memcpy\n";
const HELPER: &str = ".global helper\nhelper: ret\n";

#[test]
fn each_group_of_images_is_linked_and_blamed_on_its_line() {
    let project = Project::new(&[("kernel.txt", KERNEL), ("helper.txt", HELPER), ("k.bc", "BC")]);
    for name in ["kernel", "helper"] {
        assert!(project.addend(&["as", &format!("{name}.txt"), "-o", &format!("{name}.o")]).status.success());
    }
    let check = |images: &[(&str, &str)]| {
        let mut host =
            ".global _start\n_start: ret\n.section .llvm.offloading, \"e\"\n.balign 8\n".to_owned();
        for (index, (file, arch)) in images.iter().enumerate() {
            offload(
                &project,
                &format!("pack --image file={file},triple=aarch64-linux-gnu,arch={arch} -o {index}.bin"),
            );
            host += &format!(".incbin \"{index}.bin\"\n");
        }
        project.write("host.s", host);
        check(&project)
    };
    assert_eq!(check(&[("kernel.o", "a"), ("helper.o", "a")]), "");
    assert_eq!(check(&[("kernel.o", "a"), ("helper.o", "generic")]), "");
    assert_eq!(check(&[("kernel.o", "a"), ("k.bc", "a")]), "");
    expect![[r#"
        host.s:5: in the offload images for aarch64-linux-gnu a: image 0: `helper` is not defined (at .text+0x0)
        host.s:7: in the offload images for aarch64-linux-gnu b: image 1: `helper` is also defined in image 0
    "#]].assert_eq(&check(&[("kernel.o", "a"), ("helper.o", "b"), ("helper.o", "b")]));
    project.write("1.bin", &project.read("1.bin")[..40]);
    project.write("2.bin", "");
    expect![[r#"
        host.s:6: the offload container at offset 0x390 has the total size 656, which is not from 32 to the 40 bytes there are
    "#]].assert_eq(&self::check(&project));
}

#[test]
fn an_archive_supplies_only_the_names_of_its_own_images() {
    let embed = |name| format!(".section .llvm.offloading, \"e\"\n.balign 8\n.incbin \"{name}.bin\"\n");
    let project = Project::new(&[
        ("addend.toml", "[[program]]\nname = \"host\"\nsources = [\"host.s\", \"lib.a\"]\n"),
        ("host.s", &format!(".global _start\n_start: ret\n{}", embed("kernel"))),
        ("kernel.txt", KERNEL),
        ("helper.txt", HELPER),
        ("carrier.txt", &embed("helper")),
    ]);
    for name in ["kernel", "helper", "carrier"] {
        assert!(project.addend(&["as", &format!("{name}.txt"), "-o", &format!("{name}.o")]).status.success());
        offload(&project, &format!("pack --image file={name}.o,triple=aarch64-linux-gnu -o {name}.bin"));
    }
    project.write("lib.a", crate::link::archive(&project, &["carrier.o"]));
    assert_eq!(check(&project), "");
    project.write("helper.txt", ".global helper\nhelper: b deep\n");
    assert!(project.addend(&["as", "helper.txt", "-o", "deep.o"]).status.success());
    offload(&project, "pack --image file=deep.o,triple=aarch64-linux-gnu -o helper.bin");
    assert!(project.addend(&["as", "carrier.txt", "-o", "carrier.o"]).status.success());
    project.write("lib.a", crate::link::archive(&project, &["carrier.o"]));
    assert!(check(&project).starts_with("host.s:5: ") && check(&project).contains("`deep` is not defined"));
    project.write("lib.a", crate::link::archive(&project, &["helper.o"]));
    expect![[r#"
        host.s:5: in the offload images for aarch64-linux-gnu: image 0: `helper` is not defined (at .text+0x0)
    "#]]
    .assert_eq(&check(&project));
}

#[test]
fn a_program_embeds_another() {
    let config = "[[program]]\nname = 'device'\nsources = ['kernel.s', 'helper.s']\noutput = 'shared'
[[program]]\nname = 'host'\nsources = ['host.s']\noffload = [{ program = 'device', kind = 'openmp', arch = 'a' }]\n";
    let host = ".global _start\n_start:\n  ldr x0, =__offload_device_start\n  ldrb w0, [x0]\n  mov x8, #93\n  svc #0\n";
    let project = Project::new(&[
        ("addend.toml", config),
        ("host.s", host),
        ("kernel.s", KERNEL),
        ("helper.s", HELPER),
    ]);
    assert_eq!(check(&project), "");
    assert_eq!(project.addend(&["run", "host"]).status.code(), Some(0x10));
    assert!(project.addend(&["build", "host", "-o", "out"]).status.success());
    let images = list(&project, &["out", "--image", "kind=openmp,arch=a,triple=aarch64-linux-gnu"]);
    assert_eq!(images.len(), 2);
    offload(&project, "extract out --index 1 -o back.o");
    assert_eq!(records(&project, &["inspect", "back.o"])[0]["symbols"][0]["name"], "helper");

    project.write("helper.s", "");
    expect![[r#"
        addend.toml:8: in the offload images for aarch64-linux-gnu a: image 0: `helper` is not defined (at .text+0x0)
    "#]].assert_eq(&check(&project));
    project.write("helper.s", "nonsense\n");
    assert!(error_of(&project, &["build", "host", "-o", "out"]).contains("helper.s has errors"));
    project.write("addend.toml", config.replace("program = 'device'", "program = 'host'"));
    assert!(check(&project).contains("cannot embed itself"));
}
