//! The forms that small modules take in the compiler, so that no optimisation can stop working unseen.
//!
//! Each `.hlo` file in the folders beside this one is a case, with its snapshot next to it. A case without a header
//! may call the computations of `prelude.hlo`, and may be just the instructions of an entry. It starts with comments:
//!
//!     // What the case shows.
//!     // show: graph kernels    the files of a dump that make the snapshot
//!     // needs: fusion          optional: passes, without each of which the snapshot must differ
//!     // without: rows          optional: passes that would hide what the case shows
//!
//! `INSTA_UPDATE=always` accepts what has changed, and writes the snapshot of a new case.

mod limits;

use crate::support::module;
use hlojit_test::{Test, Tolerance, Values};
use std::fs;
use std::path::Path;

const PRELUDE: &str = include_str!("prelude.hlo");

/// The words after `// NAME:` in a case.
fn directive<'a>(case: &'a str, name: &str) -> Vec<&'a str> {
    let prefix = format!("// {name}:");
    case.lines().filter_map(|line| line.strip_prefix(&prefix)).flat_map(str::split_whitespace).collect()
}

/// Compiles for one thread and, unless the settings name another, the narrowest instruction set, which every machine has.
fn listings(text: &str, forms: &[&str], settings: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let settings = format!("dump={},isa=baseline,{settings}", folder.path().display());
    hlojit::compile(text, &hlojit::Options::new().threads(1).debug(settings)).unwrap();
    let read = |form: &str| fs::read_to_string(folder.path().join(format!("0/{form}.txt"))).unwrap();
    forms.iter().map(|form| format!("== {form}\n{}", read(form))).collect()
}

fn check_case(path: &Path, isa: &str) {
    let name = path.file_stem().unwrap().to_str().unwrap();
    let case = fs::read_to_string(path).unwrap();
    let text = match (case.contains("HloModule"), case.contains("ENTRY")) {
        (true, _) => case.clone(),
        (false, true) => format!("{PRELUDE}{case}"),
        (false, false) => module(PRELUDE, &case),
    };
    let forms = directive(&case, "show");
    assert!(!forms.is_empty(), "`{name}` shows nothing");

    let without: String = directive(&case, "without").iter().map(|pass| format!("disable={pass},")).collect();
    let snapshot = listings(&text, &forms, &format!("{without}{isa}"));
    let mut settings = insta::Settings::new();
    settings.set_snapshot_path(path.parent().unwrap());
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, snapshot));

    for pass in directive(&case, "needs") {
        assert_ne!(
            listings(&text, &forms, &format!("{without}disable={pass},{isa}")),
            snapshot,
            "`{name}` does not need `{pass}`"
        );
    }
    // No snapshot may record a wrong program.
    Test::new(text).values(Values::SmallIntegers).tolerance(Tolerance::relative(1e-6)).assert_matches_interpreter();
}

fn check_folder(name: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/end_to_end/snapshots").join(name);
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut cases = Vec::from_iter(paths.filter(|path| path.extension().is_some_and(|extension| extension == "hlo")));
    assert!(!cases.is_empty(), "`{name}` has no cases");
    cases.sort();
    let isa = if name.starts_with("avx") { format!("isa={name}") } else { String::new() };
    cases.iter().for_each(|path| check_case(path, &isa));
}

#[test]
fn simplify() {
    check_folder("simplify");
}

#[test]
fn rewrite() {
    check_folder("rewrite");
}

#[test]
fn fusion() {
    check_folder("fusion");
}

#[test]
fn memory() {
    check_folder("memory");
}

// Elsewhere even the narrowest instruction set fuses multiply-adds, and has extremes of floats.
#[cfg(target_arch = "x86_64")]
#[test]
fn loops() {
    check_folder("loops");
}

#[cfg(target_arch = "x86_64")]
#[test]
fn vectors() {
    check_folder("vectors");
}

#[cfg(all(target_arch = "x86_64", unix))]
#[test]
fn wide_code() {
    let present = [("avx2", is_x86_feature_detected!("avx2")), ("avx512", is_x86_feature_detected!("avx512bw"))];
    present.into_iter().filter(|&(_, is_present)| is_present).for_each(|(name, _)| check_folder(name));
}
