//! How files and flags become arguments. Reading is the same for both engines, so these tests interpret.

use crate::support::{Folder, Npy, Outcome, identity, npz};

const RUN: &str = "run m.hlo --interpret --output out.npz";

/// Runs a module that returns its one parameter on the file `in`.
fn pass(shape: &str, file: &[u8]) -> (Folder, Outcome) {
    let folder = Folder::with_module(identity(&[shape]));
    folder.write("in", file);
    let outcome = folder.hlojit(&format!("{RUN} --inputs in"));
    (folder, outcome)
}

/// Expects the parameter to get `expected`, and returns the notes.
#[track_caller]
fn assert_reads(shape: &str, file: &[u8], expected: Npy) -> String {
    let (folder, outcome) = pass(shape, file);
    let notes = outcome.succeeds().stderr;
    assert_eq!(folder.read_npz("out.npz"), [expected]);
    notes
}

#[track_caller]
fn assert_refuses(shape: &str, file: &[u8], mentions: &[&str]) {
    let (folder, outcome) = pass(shape, file);
    outcome.fails(mentions);
    assert_eq!(folder.file_names(), ["in", "m.hlo"]);
}

#[test]
fn an_archive_that_numpy_compressed_is_read() {
    let folder = Folder::with_module(identity(&["f32[2,3]", "bf16[2]", "s4[2]", "f8e5m2[1]", "pred[]", "c128[1]"]));
    // From `np.savez_compressed`: the first array in Fortran order, it and the last big-endian, three from ml_dtypes.
    folder.write("in.npz", include_bytes!("data/numpy.npz"));
    assert_eq!(folder.hlojit(&format!("{RUN} --inputs in.npz")).succeeds().stderr, "");
    let expected = [
        Npy::f32(&[2, 3], &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0]),
        Npy::new("|V2", &[2], [0x3fc0, 0xc000].map(u16::to_le_bytes)),
        Npy::new("|V1", &[2], [[0x08], [0x07]]),
        Npy::new("|V1", &[1], [[0x38]]),
        Npy::new("|b1", &[], [[1]]),
        Npy::new("<c16", &[1], [1.0, 2.0].map(f64::to_le_bytes)),
    ];
    assert_eq!(folder.read_npz("out.npz"), expected);
}

#[test]
fn every_version_and_spelling_of_a_header_is_read() {
    let array = Npy::f32(&[2], &[1.0, 2.0]);
    let respelt = r#"{"shape": (2L,), "fortran_order": False, "descr": "<f4", }  "#;
    for version in 1..=3 {
        let file = Npy { dictionary: respelt.to_owned(), ..array.clone() }.file_of_version(version);
        assert_reads("f32[2]", &file, array.clone());
    }
    assert_refuses("f32[2]", &array.file_of_version(9), &["version 9"]);
}

#[test]
fn fortran_order_holds_the_same_logical_array() {
    for dims in [[2, 3, 4], [1, 5, 1], [3, 0, 2]] {
        let [a, b, c] = dims;
        let mut stored =
            Npy::new("|u1", &dims, (0..a * b * c).map(|n| [(n % a * b * c + n / a % b * c + n / a / b) as u8]));
        stored.dictionary = stored.dictionary.replace("False", "True");
        let expected = Npy::new("|u1", &dims, (0..a * b * c).map(|n| [n as u8]));
        assert_reads(&format!("u8[{a},{b},{c}]{{0,1,2}}"), &stored.file(), expected);
    }
}

#[test]
fn unused_bits_are_ignored_as_numpy_ignores_them() {
    assert_reads("pred[2]", &Npy::new("|b1", &[2], [[0], [255]]).file(), Npy::new("|b1", &[2], [[0], [1]]));
    assert_reads("s4[1]", &Npy::new("|V1", &[1], [[0xff]]).file(), Npy::new("|V1", &[1], [[0x0f]]));
}

#[test]
fn other_widths_are_converted_with_a_note() {
    let doubles = Npy::new(">f8", &[3], [0.1, -1e300, 1.0].map(f64::to_be_bytes)).file();
    let note = assert_reads("f32[3]", &doubles, Npy::f32(&[3], &[0.1, f32::NEG_INFINITY, 1.0]));
    assert_eq!(note, "in: note: converted float64 to f32 for parameter 0 `p0` (f32[3])\n");
    assert_reads("bf16[3]", &doubles, Npy::new("|V2", &[3], [0x3dcd, 0xff80, 0x3f80].map(u16::to_le_bytes)));
    assert_reads("f32[1]", &Npy::new("<f2", &[1], [0xbe00_u16.to_le_bytes()]).file(), Npy::f32(&[1], &[-1.5]));

    let complex = Npy::new("<c16", &[], [0.1, 2.0].map(f64::to_le_bytes)).file();
    assert_reads("c64[]", &complex, Npy::new("<c8", &[], [0.1, 2.0].map(f32::to_le_bytes)));

    let integers = Npy::i64(&[2], &[-8, 7]).file();
    assert_reads("s32[2]", &integers, Npy::new("<i4", &[2], [-8, 7].map(i32::to_le_bytes)));
    assert_reads("s4[2]", &integers, Npy::new("|V1", &[2], [[0x08], [0x07]]));
    assert_reads("s64[1]", &Npy::new("|u1", &[1], [[200]]).file(), Npy::i64(&[1], &[200]));
}

#[test]
fn long_doubles_are_rounded() {
    let minus_three: u128 = if cfg!(target_arch = "x86_64") { 0xc000_c000 << 48 } else { 0xc000_8000 << 96 };
    let file = Npy::new("<f16", &[2], [minus_three, 0].map(u128::to_le_bytes)).file();
    assert_reads("f32[2]", &file, Npy::f32(&[2], &[-3.0, 0.0]));
}

#[test]
fn arrays_that_do_not_fit_are_refused_with_both_sides() {
    assert_refuses("s32[2]", &Npy::i64(&[2], &[0, 1 << 31]).file(), &["int64[2]", "s32[2]", "element 1 is 2147483648"]);
    assert_refuses("u64[]", &Npy::i64(&[], &[-1]).file(), &["int64[]", "u64[]", "-1"]);
    assert_refuses("s4[]", &Npy::i64(&[], &[8]).file(), &["-8 to 7"]);
    assert_refuses("f32[1]", &Npy::i64(&[1], &[0]).file(), &["int64[1]", "f32[1]", "kind"]);
    assert_refuses("f16[1]", &Npy::new("|V2", &[1], [[0, 0]]).file(), &["V2[1]", "f16[1]"]);
    assert_refuses("f32[2]", &Npy::f32(&[1, 2], &[0.0; 2]).file(), &["float32[1,2]", "f32[2]"]);
    assert_refuses("f32[1]", &Npy::new("<U1", &[1], [[0; 4]]).file(), &["<U1"]);
}

#[test]
fn damaged_files_are_refused() {
    let array = Npy::f32(&[2], &[1.0, 2.0]);
    for file in [array.file(), npz(&[("arr_0", &array)])] {
        for length in (0..file.len()).step_by(7) {
            assert_refuses("f32[2]", &file[..length], &["in"]);
        }
    }
    let mut archive = npz(&[("arr_0", &array)]);
    let data_start = archive.windows(8).position(|window| window == array.data).unwrap();
    archive[data_start] ^= 1;
    assert_refuses("f32[2]", &archive, &["in[arr_0]", "checksum"]);
    assert_refuses("f32[2]", b"1.0, 2.0\n", &["not a .npy or .npz file"]);
}

#[test]
fn a_size_that_a_header_only_claims_is_not_allocated() {
    let huge = Npy::f32(&[1 << 40], &[1.0]).file();
    assert_refuses("f32[1099511627776]", &huge, &["memory"]);
    assert_refuses("f32[1]", &huge, &["1099511627776"]);
    assert_refuses("f32[1048576]", &Npy::f32(&[1 << 20], &[1.0]).file(), &["cut short"]);
    assert_refuses("f32[1]", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", &["4294967295"]);
}

#[test]
fn arrays_find_their_parameters_by_number_name_or_order() {
    let folder = Folder::with_module(identity(&["f32[]", "f32[]"]).replace("p1", "bias.3"));
    let [one, two] = [1.0, 2.0].map(|value| Npy::f32(&[], &[value]));
    folder.write("numbers.npz", npz(&[("arr_1", &two), ("arr_0", &one)]));
    folder.write("names.npz", npz(&[("bias.3", &two), ("p0", &one)]));
    folder.write("stem.npz", npz(&[("bias", &two)]));
    folder.write("one.npy", one.file());
    folder.write("two.npy", two.file());
    for files in ["numbers.npz", "names.npz", "stem.npz one.npy", "one.npy two.npy", "one.npy --inputs two.npy"] {
        folder.hlojit(&format!("{RUN} --inputs {files}")).succeeds();
        assert_eq!(folder.read_npz("out.npz"), [one.clone(), two.clone()], "{files}");
    }

    folder.write("typo.npz", npz(&[("bais", &two)]));
    let run = |files| folder.hlojit(&format!("{RUN} --inputs {files}"));
    run("one.npy").fails(&["parameter 1 `bias.3` (f32[])", "--random-inputs"]);
    run("typo.npz").fails(&["typo.npz[bais]", "`p0` (f32[]), `bias.3` (f32[])"]);
    run("numbers.npz one.npy").fails(&["one.npy: no parameter"]);
    run("numbers.npz stem.npz").fails(&["stem.npz[bias]", "already", "numbers.npz[arr_1]"]);
    run("absent.npy").fails(&["absent.npy"]);
}

#[test]
fn random_inputs_follow_the_seed_and_fill_only_the_gaps() {
    let folder = Folder::with_module(identity(&["f32[8]", "s2[8]", "pred[8]", "c64[8]", "f8e8m0fnu[8]"]));
    let run = |flags: &str| {
        folder.hlojit(&format!("{RUN} --random-inputs {flags}")).succeeds();
        folder.read_npz("out.npz")
    };
    let first = run("--seed 1");
    assert_eq!(run("--seed 1"), first);
    assert_ne!(run("--seed 2"), first);
    assert!(first[0].data.as_chunks().0.iter().all(|&bytes| f32::from_le_bytes(bytes).abs() <= 1.0));
    assert!(first[1].data.iter().chain(&first[2].data).all(|&byte| byte <= 1));

    let given = Npy::f32(&[8], &[5.0; 8]);
    folder.write("given.npy", given.file());
    let mixed = run("--seed 1 --inputs given.npy");
    assert_eq!((&mixed[0], &mixed[1..]), (&given, &first[1..]));
}

#[test]
fn the_types_of_ml_dtypes_that_a_header_names_are_converted() {
    let one_and_three = Npy::new("<f1", &[2], [[0x3c], [0x42]]).file();
    assert_eq!(assert_reads("f8e5m2[2]", &one_and_three, Npy::new("|V1", &[2], [[0x3c], [0x42]])), "");
    let note = assert_reads("f8e4m3fn[2]", &one_and_three, Npy::new("|V1", &[2], [[0x38], [0x44]]));
    assert!(note.contains("converted float8_e5m2 to f8e4m3fn"), "{note}");
    assert_reads("f32[2]", &one_and_three, Npy::f32(&[2], &[1.0, 3.0]));
    assert_refuses("s4[2]", &one_and_three, &["float8_e5m2[2]", "s4[2]", "kind"]);

    let halves = Npy::new("<c4", &[], [0x3c00, 0xc000].map(u16::to_le_bytes)).file();
    assert_reads("c64[]", &halves, Npy::new("<c8", &[], [1.0, -2.0].map(f32::to_le_bytes)));
}
