//! Running under the system's limits on memory.

use crate::support::{ENGINES, Folder};

#[test]
fn fourier_tables_past_a_resource_limit_are_refused() {
    let folder =
        Folder::with_module("x = c64[10000019] parameter(0)\n y = fft(x), fft_type=FFT, fft_length={10000019}");
    for limit in ["-v", "-d"] {
        let script = format!("ulimit {limit} 600000; $0 run m.hlo --random-inputs");
        folder.shell(&script).fails(&["m.hlo:2:", "is available", "tables for `y`"]);
    }
}

#[test]
fn stacks_that_cannot_be_had_are_an_error() {
    let folder = Folder::with_module("x = u32[] replica-id()");
    for engine in ENGINES {
        folder
            .shell(&format!("ulimit -v 600000; $0 run m.hlo --replicas 200 {engine}"))
            .fails(&["cannot start a thread"]);
    }
}
