//! Instructions that need something from whoever started the run.

mod custom_calls;
mod feeds;
mod rng;

use hlojit::{Array, Options, RunOptions};
use std::sync::{Mutex, mpsc};

/// A module that runs `body` three times. It may read the counter `i` and the token `t`.
fn three_times(body: &str) -> String {
    format!(
        "HloModule m
        more {{
          i = s32[] parameter(0)
          n = s32[] constant(3)
          ROOT more = pred[] compare(i, n), direction=LT
        }}
        step {{
          i = s32[] parameter(0)
          t = token[] after-all()
          {body}
          one = s32[] constant(1)
          ROOT next = s32[] add(i, one)
        }}
        ENTRY main {{
          zero = s32[] constant(0)
          ROOT end = s32[] while(zero), condition=more, body=step
        }}"
    )
}

/// What each of two replicas sends to the outfeed, having checked that the interpreter sends the same.
fn outfed(text: &str, seed: u64, threads: usize, infeed: [Vec<Array>; 2]) -> [Vec<Array>; 2] {
    let sent = Mutex::new([Vec::new(), Vec::new()]);
    let queues = infeed.each_ref().map(|queue| Vec::from_iter(queue.iter().map(Array::view)));
    let options = RunOptions::new().seed(seed).infeed(&queues).outfeed(|device, arrays| {
        for array in arrays {
            sent.lock().unwrap()[device].push(Array::from_bytes(array.element(), array.dims(), array.bytes())?);
        }
        Ok(())
    });
    let executable = hlojit::compile(text, &Options::new().replicas(2).threads(threads)).unwrap();
    executable.run_on_devices(&[[]; 2], &options).unwrap();
    let sent = sent.lock().unwrap().clone();

    let ((sender, receiver), mut options) = (mpsc::channel(), hlojit_interpreter::Options::default());
    (options.replicas, options.seed, options.infeed, options.outfeed) = (2, seed, infeed.to_vec(), Some(sender));
    hlojit_interpreter::run(&hlojit_parser::parse(text).unwrap(), &options, &[vec![], vec![]]).unwrap();
    let mut expected = [Vec::new(), Vec::new()];
    receiver.try_iter().for_each(|(device, arrays)| expected[device].extend(arrays));
    assert_eq!(sent, expected);
    sent
}
