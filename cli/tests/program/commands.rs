//! The subcommands, their statuses and their messages.

use crate::support::{ENGINES, Folder, identity};
use std::io::{BufRead, BufReader};

const VALID: &str = "HloModule m\nENTRY main {\n  x = f32[] constant(2)\n  ROOT y = f32[] multiply(x, x)\n}\n";

fn misspelt() -> String {
    VALID.replace("multiply", "multipy")
}

#[test]
fn wrong_usage_has_status_2() {
    let folder = Folder::with_module(VALID);
    for arguments in
        ["", "walk m.hlo", "run", "check", "run m.hlo --replicas 0", "run m.hlo --fast", "bench m.hlo --runs 0"]
    {
        assert_eq!(folder.hlojit(arguments).status, Some(2), "{arguments}");
    }
}

#[test]
fn an_error_shows_the_place_the_line_and_a_caret() {
    let folder = Folder::with_module(misspelt());
    for command in ["run", "run --interpret", "bench", "check", "fmt"] {
        let message = folder.hlojit(&format!("{command} m.hlo")).fails(&["multipy"]).stderr;
        assert!(message.starts_with("m.hlo:4:18: "), "{message}");
        assert!(message.ends_with("\n 4 |   ROOT y = f32[] multipy(x, x)\n   |                  ^\n"), "{message}");
    }
    folder.hlojit_with_stdin("check -", &misspelt()).fails(&["<stdin>:4:18: "]);
}

#[test]
fn a_long_line_is_shortened_around_the_caret() {
    let comment = format!("/* {} */", "é".repeat(5000));
    let folder =
        Folder::with_module(misspelt().replace("multipy(x, x)", &format!("{comment} multipy(x, x) {comment}")));
    let message = folder.hlojit("check m.hlo").fails(&["m.hlo:4:"]).stderr;
    let [_, line, caret] = message.lines().collect::<Vec<_>>()[..] else { panic!("{message}") };
    assert!(line.chars().count() < 150, "{message}");
    assert!(line.chars().skip(caret.len() - 1).collect::<String>().starts_with("multipy"), "{message}");
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    for text in [VALID.to_owned(), misspelt(), "HloModule !".to_owned()] {
        let clean = Folder::with_module(&text).hlojit("fmt m.hlo");
        let saved = Folder::with_module(format!("\u{feff}{}", text.replace('\n', "\r\n"))).hlojit("fmt m.hlo");
        assert_eq!((saved.status, saved.stdout, saved.stderr), (clean.status, clean.stdout, clean.stderr));
    }
}

#[test]
fn a_file_that_is_not_text_is_refused() {
    Folder::with_module(b"HloModule m\nab\xff").hlojit("check m.hlo").fails(&["m.hlo:2:3: ", "UTF-8", "0xff"]);
}

#[test]
fn check_reports_every_bad_module_and_accepts_unknown_custom_calls() {
    let folder = Folder::with_module(VALID.replace("multiply(x, x)", r#"custom-call(x), custom_call_target="mine""#));
    folder.write("bad.hlo", misspelt());
    assert_eq!(folder.hlojit("check m.hlo").succeeds().stderr, "");
    folder.hlojit("check bad.hlo m.hlo absent.hlo").fails(&["bad.hlo:4:", "absent.hlo: cannot read"]);
}

#[test]
fn formatting_twice_changes_nothing() {
    let folder = Folder::with_module(include_str!("data/data_parallel_training.hlo"));
    let once = folder.hlojit("fmt m.hlo").succeeds().stdout;
    assert!(once.contains("all-reduce("), "{once}");
    assert_eq!(folder.hlojit_with_stdin("fmt -", &once).succeeds().stdout, once);
}

#[test]
fn a_module_is_refused_before_its_inputs_are_demanded() {
    let text = identity(&["f32[]"]).replace("tuple(p0)", r#"custom-call(p0), custom_call_target="mine""#);
    Folder::with_module(text).hlojit("run m.hlo").fails(&["m.hlo:4:", "mine"]);
}

#[test]
fn too_many_devices_are_refused() {
    let folder = Folder::with_module(VALID);
    for engine in ENGINES {
        folder
            .hlojit(&format!("run m.hlo {engine} --replicas 99999999999 --partitions 99999999999"))
            .fails(&["devices"]);
    }
}

#[test]
fn the_training_example_finds_the_weights_that_made_its_data() {
    let folder = Folder::with_module(include_str!("data/data_parallel_training.hlo"));
    for engine in ENGINES {
        folder.hlojit(&format!("run m.hlo {engine} --output out.npz")).succeeds();
        let expected: [&[f32]; 3] = [&[7.75], &[0.005], &[1.5, -2.0, 0.5, 3.0]];
        let results = folder.read_npz("out.npz");
        assert_eq!(results.len(), expected.len());
        for (result, on_each_replica) in results.iter().zip(expected) {
            let values: Vec<f32> = result.data.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
            assert_eq!(values.len(), 4 * on_each_replica.len());
            let mut pairs = values.iter().zip(on_each_replica.iter().cycle());
            assert!(pairs.all(|(value, expected)| (value - expected).abs() < 1e-3), "{values:?} {engine}");
        }
    }
}

#[test]
fn bench_reports_each_run() {
    let folder = Folder::with_module(identity(&["f32[4]"]));
    let json = folder.hlojit("bench m.hlo --random-inputs --replicas 2 --runs 3 --json").succeeds().stdout;
    let outline = json.replace(|character: char| character.is_ascii_digit(), "");
    assert_eq!(outline, "{\"compile_seconds\": ., \"run_seconds\": [., ., .], \"scratch_bytes\": }\n");
    assert!(folder.hlojit("bench m.hlo --random-inputs").succeeds().stdout.contains("median of 10"));
}

#[test]
fn the_seed_decides_what_rng_draws() {
    let text = "a = s32[] constant(0)\nb = s32[] constant(1000000)\nx = s32[4] rng(a, b), distribution=rng_uniform";
    let folder = Folder::with_module(text);
    let draws = |flags: &str| folder.hlojit(&format!("run m.hlo {flags}")).succeeds().stdout;
    assert_eq!(draws("--seed 5"), draws("--seed 5 --interpret"));
    assert_ne!(draws("--seed 5"), draws("--seed 6"));
}

#[test]
fn a_timeout_ends_an_endless_loop() {
    let folder = Folder::with_module(
        "HloModule m
         same { ROOT again = pred[] parameter(0) }
         holds { ROOT flag = pred[] parameter(0) }
         ENTRY main {
           yes = pred[] constant(true)
           ROOT never = pred[] while(yes), condition=holds, body=same
         }",
    );
    for command in ["run m.hlo -o out.npz", "run m.hlo --replicas 3", "bench m.hlo"] {
        folder.hlojit(&format!("{command} --timeout 0.05")).fails(&["m.hlo: the run timed out after 50ms"]);
    }
    assert_eq!(folder.file_names(), ["m.hlo"]);
    for flags in ["--timeout 0", "--timeout=-1", "--timeout nan", "--timeout soon", "--timeout 1 --interpret"] {
        assert_eq!(folder.hlojit(&format!("run m.hlo {flags}")).status, Some(2), "{flags}");
    }
}

#[test]
fn a_long_wait_for_a_replica_is_shown_while_it_lasts() {
    let folder = Folder::with_module(
        "HloModule m, replica_count=2
         same { ROOT again = pred[] parameter(0) }
         holds { ROOT flag = pred[] parameter(0) }
         ENTRY main {
           id = u32[] replica-id()
           is_slow = pred[] convert(id)
           late = pred[] while(is_slow), condition=holds, body=same
           ROOT swap = pred[] collective-permute(late), source_target_pairs={{0,1},{1,0}}
         }",
    );
    let mut child = folder.command("run m.hlo --warn-after 0.01 --timeout 60").spawn().unwrap();
    let line = BufReader::new(child.stderr.take().unwrap()).lines().next();
    child.kill().unwrap();
    child.wait().unwrap();
    let expected = "hlojit: warning: after 10ms, device 0 waits in collective-permute `swap` (line 8) for device 1";
    assert_eq!(line.unwrap().unwrap(), expected);
}

#[test]
fn a_feed_is_said_to_be_missing() {
    let folder = Folder::with_module("t = token[] after-all()\nx = (f32[], token[]) infeed(t)");
    for engine in ENGINES {
        folder.hlojit(&format!("run m.hlo {engine}")).fails(&["m.hlo:2:", "no infeed"]);
    }
}

#[test]
fn arguments_count_against_memory() {
    let first_of = |count: u64| format!("x = f32[{count}] parameter(0)\ny = f32[1] slice(x), slice={{[0:1]}}");
    let (small, huge) = (Folder::with_module(first_of(1024)), Folder::with_module(first_of(1 << 48)));
    for engine in ENGINES {
        let run = format!("run m.hlo --random-inputs {engine}");
        small.hlojit(&format!("{run} --memory-limit 1M")).succeeds();
        small.hlojit(&format!("{run} --memory-limit 2K")).fails(&["the limit is 2.00 KiB", "f32[1024]", "`x`"]);
        huge.hlojit(&run).fails(&["is available", "1.00 PiB", "`x`"]);
    }
}

#[test]
fn profile_lists_steps_and_writes_a_track_for_each_device() {
    let folder = Folder::with_module("x = f32[100] parameter(0)\ncurve = exponential(x)");
    let table = folder.hlojit("profile m.hlo --random-inputs --replicas 2 --trace trace.json").succeeds().stdout;
    assert!(table.contains("100.0%") && table.contains("curve:2"), "{table}");
    assert!(table.ends_with("must do 100.0% of the work; 16 cores would be at most 1.0x as fast as one\n"), "{table}");
    let trace = String::from_utf8(folder.read("trace.json")).unwrap();
    assert!(trace.contains(r#""name":"device 1""#) && trace.matches(r#""ph":"X""#).count() == 2, "{trace}");
}
