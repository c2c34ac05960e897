//! Results on the terminal and in files.

use crate::support::{ENGINES, Folder, Npy, Outcome, identity};

const IOTA: &str = "HloModule m\nENTRY main {\n  ROOT x = f32[3] iota(), iota_dimension=0\n}\n";

#[test]
fn results_have_a_device_axis_and_inputs_may() {
    let folder =
        Folder::with_module(identity(&["f32[1]", "f32[]"]).replace("HloModule m", "HloModule m, replica_count=2"));
    folder.write("own.npy", Npy::f32(&[4, 1], &[1.0, 2.0, 3.0, 4.0]).file());
    folder.write("shared.npy", Npy::f32(&[], &[9.0]).file());
    for engine in ENGINES {
        let run = |flags| folder.hlojit(&format!("run m.hlo {engine} --inputs own.npy shared.npy {flags}"));
        run("--partitions 2 --output out.npz").succeeds();
        let expected = [Npy::f32(&[4, 1], &[1.0, 2.0, 3.0, 4.0]), Npy::f32(&[4], &[9.0; 4])];
        assert_eq!(folder.read_npz("out.npz"), expected);

        let printed = run("--replicas 4").succeeds().stdout;
        assert!(
            printed.contains("result 0 on device 3: ") && printed.contains("result 1 on all 4 devices: "),
            "{printed}"
        );
        run("").fails(&["float32[4,1]", "f32[1]", "2 devices"]);
    }
}

#[test]
fn the_middle_of_a_large_result_is_left_out() {
    let folder = Folder::with_module(IOTA.replace("f32[3]", "s32[5000]"));
    let printed = folder.hlojit("run m.hlo --interpret").succeeds().stdout;
    assert!(
        printed.len() < 1000 && ["s32[5000]", "...", "4999"].iter().all(|part| printed.contains(part)),
        "{printed}"
    );
}

#[test]
fn a_npy_file_takes_exactly_one_result() {
    let folder = Folder::with_module(IOTA);
    folder.hlojit("run m.hlo --interpret --output out.npy").succeeds();
    assert_eq!(Npy::parse(&folder.read("out.npy")), Npy::f32(&[3], &[0.0, 1.0, 2.0]));

    folder.write("two.hlo", identity(&["f32[]", "f32[]"]));
    folder.hlojit("run two.hlo --interpret --random-inputs --output out.npy").fails(&["2 results"]);
}

#[test]
fn a_failed_run_leaves_the_old_output_and_nothing_else() {
    let folder = Folder::with_module(identity(&["f32[]"]));
    folder.write("out.npz", "old");
    folder.hlojit("run m.hlo --interpret --output out.npz").fails(&["no input"]);
    folder
        .hlojit("run m.hlo --interpret --random-inputs --output absent/out.npz")
        .fails(&["absent/out.npz: cannot write"]);
    assert_eq!(folder.read("out.npz"), b"old");
    assert_eq!(folder.file_names(), ["m.hlo", "out.npz"]);
}

#[cfg(unix)]
#[test]
fn an_output_is_written_through_a_link_with_the_usual_permissions() {
    let folder = Folder::with_module(IOTA);
    let permissions = |name| folder.path(name).metadata().unwrap().permissions();
    folder.hlojit("run m.hlo --interpret --output real.npz").succeeds();
    assert_eq!(permissions("real.npz"), permissions("m.hlo"));

    folder.write("real.npz", "old");
    std::os::unix::fs::symlink("real.npz", folder.path("link.npz")).unwrap();
    folder.hlojit("run m.hlo --interpret --output link.npz").succeeds();
    assert!(folder.path("link.npz").is_symlink());
    assert_eq!(folder.read_npz("real.npz"), [Npy::f32(&[3], &[0.0, 1.0, 2.0])]);
}

#[test]
fn a_reader_that_leaves_early_is_no_error() {
    let folder = Folder::with_module(IOTA);
    for arguments in ["fmt m.hlo", "run m.hlo --interpret"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let outcome = Outcome::from(folder.command(arguments).stdout(writer).output().unwrap());
        assert_eq!(outcome.succeeds().stderr, "");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_open_descriptor_is_written_where_it_stands() {
    let folder = Folder::with_module(IOTA);
    folder.shell("ln -s /dev/stdout link && ln -s /dev/fd descriptors").succeeds();
    let paths = ["/dev/stdout", "/dev/fd/3", "/proc/self/fd/1", "/proc/thread-self/fd/3", "link", "descriptors/3"];
    for command in ["run m.hlo --interpret -o", "graph m.hlo -o"] {
        folder.hlojit(&format!("{command} plain")).succeeds();
        for path in paths {
            let write = format!("$0 {command} {path} 3>&1");
            folder.shell(&format!("{{ echo a; {write}; echo b; }} > log; {{ {write}; }} >> log")).succeeds();
            let plain = folder.read("plain");
            assert_eq!(folder.read("log"), [b"a\n", &plain[..], b"b\n", &plain].concat(), "{command} {path}");
        }
    }
    folder.shell("echo a > log; $0 profile m.hlo --trace /dev/stderr 2>> log").succeeds();
    assert!(folder.read("log").starts_with(b"a\n") && folder.read("log").len() > 10);

    folder.shell("$0 graph m.hlo -o /dev/fd/9 9>&-").fails(&["/dev/fd/9: cannot write"]);
    folder.shell("$0 graph m.hlo -o /dev/stdin < m.hlo").fails(&["/dev/stdin: cannot write"]);
    assert_eq!(folder.read("m.hlo"), IOTA.as_bytes());
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_a_link_and_a_private_file_stay_what_they_are() {
    let folder = Folder::with_module(IOTA);
    let run = "$0 run m.hlo --interpret -o";
    folder.shell(&format!("mkfifo pipe; cat pipe > piped & {run} pipe && wait && test -p pipe")).succeeds();
    folder.shell(&format!("ln -s absent dangling; {run} dangling && test -L dangling")).succeeds();
    let mode = folder.shell(&format!("touch private; chmod 600 private; {run} private && stat -c %a private"));
    assert_eq!(mode.succeeds().stdout, "600\n");
    for name in ["piped", "absent", "private"] {
        assert_eq!(folder.read_npz(name), [Npy::f32(&[3], &[0.0, 1.0, 2.0])]);
    }
    folder.shell(&format!("ln -s ring ring; {run} ring")).fails(&["symbolic links"]);
    folder.shell(&format!("{run} .")).fails(&["directory"]);
}
