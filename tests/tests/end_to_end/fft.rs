//! Fourier transforms.

use crate::support::one_op;
use hlojit_test::{Test, Tolerance, literal};

fn transform(kind: &str, from: &str, to: &str, lengths: &str) -> String {
    one_op(to, "fft", &[from], &format!(", fft_type={kind}, fft_length={{{lengths}}}"))
}

#[test]
fn every_kind_matches_the_interpreter() {
    // The signal's sizes, its real spectrum's sizes, and the lengths.
    let shapes = [
        ("1", "1", "1"),
        ("3,2", "3,2", "2"),
        ("70,16", "70,9", "16"),
        ("2,101", "2,51", "101"),
        ("2,5,36", "2,5,19", "5,36"),
        ("2,3,4,7", "2,3,4,4", "3,4,7"),
        // Enough lines for one in each lane, with every radix and a last group that is not full.
        ("65,2", "65,2", "2"),
        ("67,30", "67,16", "30"),
        ("3,25,18", "3,25,10", "25,18"),
        ("1,24,44", "1,24,23", "1,24,44"),
        ("2,64", "2,33", "64"),
        ("2,86", "2,44", "86"),
        ("0,8", "0,5", "8"),
        ("3,0", "3,0", "0"),
    ];
    for (complex, real, error) in [("c64", "f32", 1e-4), ("c128", "f64", 1e-12)] {
        for (whole, half, lengths) in shapes {
            let [signal, spectrum, full] =
                [(real, whole), (complex, half), (complex, whole)].map(|(ty, dims)| format!("{ty}[{dims}]"));
            let kinds = [
                ("FFT", &full, &full),
                ("IFFT", &full, &full),
                ("RFFT", &signal, &spectrum),
                ("IRFFT", &spectrum, &signal),
            ];
            for (kind, from, to) in kinds {
                let tolerance = Tolerance::new(error, error);
                Test::new(transform(kind, from, to, lengths)).tolerance(tolerance).assert_matches_interpreter();
            }
        }
    }
}

#[test]
fn a_delayed_impulse_turns_clockwise() {
    Test::new(transform("RFFT", "f32[4]", "c64[3]", "4"))
        .arguments([literal("f32[4] {1, 2, 0, 0}")])
        .tolerance(Tolerance::relative(1e-6))
        .assert_results(&[literal("c64[3] {(3, 0), (1, -2), (-1, 0)}")]);
}

#[test]
fn threads_do_not_change_the_bits() {
    let text = transform("IRFFT", "c64[3,96,31]", "f32[3,96,60]", "96,60");
    let [one, several] = [1, 3].map(|threads| Test::new(&text).options(|options| options.threads(threads)).run());
    assert_eq!(one[0].bytes(), several[0].bytes());
}

#[test]
fn a_length_past_the_limit_is_refused() {
    let error = Test::new(transform("FFT", "c64[134217729]", "c64[134217729]", "134217729")).compile().unwrap_err();
    assert!(error.to_string().contains("length 134217729"), "{error}");
}

#[test]
fn tables_count_against_the_memory_limit() {
    // The result takes 80 kB, and the tables of a prime length several times that.
    let test = Test::new(transform("FFT", "c64[10007]", "c64[10007]", "10007"));
    let executable = test.compile().unwrap();
    assert!(executable.table_bytes() > 3 * 80_000);
    let without_tables = executable.scratch_bytes() + 100_000;
    let error = test.options(|options| options.memory_limit(without_tables)).compile().unwrap_err();
    assert!(error.to_string().contains("tables for `r`"), "{error}");
}

#[test]
fn a_transform_of_nothing_is_zero_or_empty() {
    for (kind, operand, lengths, expected) in [
        ("FFT", "c64[2]", "0", "c64[2] {(0, 0), (0, 0)}"),
        ("IFFT", "c128[1,1,1]", "1,0,1", "c128[1,1,1] {{{(0, 0)}}}"),
        ("FFT", "c64[2,0]", "1", "c64[2,0] {{}, {}}"),
        ("IFFT", "c64[0,4]", "3,5", "c64[0,4] {}"),
        ("RFFT", "f32[0]", "0", "c64[0] {}"),
        ("RFFT", "f32[0,4]", "0,4", "c64[0,3] {}"),
        ("IRFFT", "c64[0]", "0", "f32[0] {}"),
        ("IRFFT", "c64[2,1]", "2,0", "f32[2,0] {{}, {}}"),
    ] {
        let expected = literal(expected);
        let test = Test::new(transform(kind, operand, &expected.shape().to_string(), lengths));
        test.assert_results(&[expected]);
        test.assert_matches_interpreter();
    }
}
