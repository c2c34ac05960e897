//! `hlojit place`, and named devices in the other subcommands.

use crate::support::{ENGINES, Folder};

const PLACED: &str = r#"x = f32[2] parameter(0), frontend_attributes={device="pair"}
    k = f32[2] parameter(1), frontend_attributes={device="/cpu:0"}
    y = multiply(x, k)"#;

#[test]
fn a_module_is_placed_drawn_and_run_on_named_devices() {
    let (folder, flags) = (Folder::with_module(PLACED), "m.hlo --devices 2 --composite pair=/cpu:0,/cpu:1");
    let table = folder.hlojit(&format!("place {flags}")).succeeds().stdout;
    assert!(table.contains("y/R1      /job:localhost/replica:0/task:0/device:CPU:1\n"), "{table}");
    assert!(table.contains("send k: 8 bytes") && table.ends_with("8 bytes cross between devices\n"), "{table}");
    for view in ["", "--fused"] {
        assert!(folder.hlojit(&format!("graph {flags} {view}")).succeeds().stdout.contains("device:CPU:1"));
    }
    let [interpreted, compiled] =
        ENGINES.map(|engine| folder.hlojit(&format!("run {flags} --random-inputs {engine}")).succeeds().stdout);
    assert_eq!(compiled, interpreted);
    for engine in ENGINES {
        folder.hlojit(&format!("run {flags} --random-inputs {engine} --output one.npy")).fails(&["2 results"]);
    }
}

#[test]
fn a_request_that_cannot_be_met_fails_unless_placement_is_soft() {
    let folder = Folder::with_module(PLACED.replace("pair", "/cpu:5"));
    folder.hlojit("place m.hlo --devices /job:a/cpu:0,/job:b/cpu:0").fails(&["m.hlo:1:", "no device satisfies"]);
    folder.hlojit("run m.hlo --devices 0").fails(&["no devices"]);
    folder.hlojit("run m.hlo --devices 2 --soft-placement --random-inputs").succeeds();
    assert_eq!(folder.hlojit("run m.hlo --devices 2 --verify").status, Some(2));
}
