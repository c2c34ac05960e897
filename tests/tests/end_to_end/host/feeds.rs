//! `infeed` and `outfeed`.

use super::{outfed, three_times};
use hlojit::{Array, ArrayRef, Options, RunOptions};
use hlojit_test::literal;

const ECHO: &str = "in = ((s32[], pred[2]), token[]) infeed(t)
    data = (s32[], pred[2]) get-tuple-element(in), index=0
    u = token[] outfeed(data, t)";

#[test]
fn each_device_has_feeds_of_its_own() {
    let queue = |first: i32| (first..first + 3).flat_map(|n| [Array::scalar(n), literal("pred[2] {true, false}")]);
    let queues = [queue(0).collect(), queue(10).collect()];
    assert_eq!(outfed(&three_times(ECHO), 0, 1, queues.clone()), queues);
}

#[test]
fn a_feed_that_is_missing_short_or_misshapen_is_an_error() {
    let executable = hlojit::compile(&three_times(ECHO), &Options::new()).unwrap();
    let (number, flags) = (ArrayRef::scalar(&1), ArrayRef::new(&[2], &[true, true]).unwrap());
    let (short, wrong) = ([[number, flags]], [[number, number]]);
    for (options, mention) in [
        (RunOptions::new(), "no infeed"),
        (RunOptions::new().infeed(&short), "no outfeed"),
        (RunOptions::new().infeed(&short).outfeed(|_, _| Ok(())), "exhausted after 2"),
        (RunOptions::new().infeed(&short).outfeed(|_, _| Err("full".into())), "outfeed `u` failed: full"),
        (RunOptions::new().infeed(&wrong), "array 1 of the infeed is s32[]"),
        (RunOptions::new().infeed(&short[..0]), "for each of 1 devices"),
    ] {
        let error = executable.run_with(&[], &options).unwrap_err();
        assert!(error.message().contains(mention), "{error}");
    }
}
