//! The API in a job of two processes, which `.ci/mpi` launches. Both go through the same checks in the same order.

use hlojit::{Array, ArrayRef, Collectives, Error, ErrorKind, Executable, Options, RunOptions};
use std::ffi::{c_char, c_int};
use std::ptr;
use std::time::Duration;

/// The same in Open MPI and MPICH.
const MPI_THREAD_MULTIPLE: c_int = 3;
const REPLICAS: usize = 6;
const SHUFFLED: [usize; REPLICAS] = [4, 0, 5, 2, 1, 3];

unsafe extern "C" {
    fn MPI_Init_thread(argc: *mut c_int, argv: *mut *mut *mut c_char, required: c_int, provided: *mut c_int) -> c_int;
    fn MPI_Finalize() -> c_int;
}

fn main() -> Result<(), Error> {
    // The command line's tests leave MPI to hlojit, so this one starts and ends it as an embedder might.
    // SAFETY: MPI allows null for the arguments, and has not been started.
    assert_eq!(unsafe { MPI_Init_thread(ptr::null_mut(), ptr::null_mut(), MPI_THREAD_MULTIPLE, &mut 0) }, 0);
    let process = Collectives::Mpi.join()?;

    // Redundant reductions, uneven slices, and letters longer than one message.
    for length in [0, 5, 10_001, 4_200_001] {
        Chain::new(length)?.assert_agrees_with_threads()?;
    }
    a_failure_at_any_transfer_reaches_both_processes(process)?;
    bad_arguments_in_one_process_fail_both(process)?;
    a_timeout_in_one_process_ends_an_endless_loop_in_both(process)?;
    a_process_needs_scratch_only_for_its_own_devices()?;
    different_modules_are_refused(process)?;
    deadlocks_name_their_instructions()?;
    a_sender_waits_for_a_full_channel()?;
    a_run_inside_a_callback_fails_and_takes_no_turn()?;

    // SAFETY: MPI is running, and no run is in progress.
    assert_eq!(unsafe { MPI_Finalize() }, 0);
    assert_fails(Chain::new(5)?.run(&RunOptions::new()), "MPI has been finalised");
    Ok(())
}

/// Three collectives in a row, on arguments whose sum depends on its order.
struct Chain {
    on_mpi: Executable,
    on_threads: Executable,
    arguments: Vec<Vec<f32>>,
}

impl Chain {
    const TRANSFERS_PER_PROCESS: usize = 3 * REPLICAS / 2;

    fn new(length: usize) -> Result<Self, Error> {
        let text = format!(
            "HloModule chain
            add {{
              a = f32[] parameter(0)
              b = f32[] parameter(1)
              ROOT sum = f32[] add(a, b)
            }}
            ENTRY main {{
              x = f32[{length}] parameter(0)
              sum = f32[{length}] all-reduce(x), replica_groups={{{{5,0,3}},{{1,4,2}}}}, to_apply=add
              moved = f32[{length}] collective-permute(sum),
                source_target_pairs={{{{0,1}},{{1,2}},{{2,3}},{{3,4}},{{4,5}},{{5,0}}}}
              total = f32[{length}] all-reduce(moved), replica_groups={{}}, to_apply=add
              ROOT both = (f32[{length}], f32[{length}]) tuple(moved, total)
            }}"
        );
        let mut random = fastrand::Rng::with_seed(1);
        let pool: Vec<f32> = (0..1009).map(|_| random.f32() * 100.0 - 50.0).collect();
        let argument = |replica: usize| pool[replica * 100..].repeat(length / 500 + 1)[..length].to_vec();
        Ok(Self {
            on_mpi: hlojit::compile(&text, &on_mpi(REPLICAS).device_assignment(SHUFFLED))?,
            on_threads: hlojit::compile(&text, &Options::new().replicas(REPLICAS))?,
            arguments: (0..REPLICAS).map(argument).collect(),
        })
    }

    fn lists(&self) -> Result<Vec<[ArrayRef<'_>; 1]>, Error> {
        let dims = &self.on_mpi.signature().parameters()[0].shape().dims;
        self.arguments.iter().map(|values| Ok([ArrayRef::new(dims, values)?])).collect()
    }

    fn run(&self, options: &RunOptions<'_>) -> Result<Vec<Vec<Array>>, Error> {
        self.on_mpi.run_on_devices(&self.lists()?, options)
    }

    fn assert_agrees_with_threads(&self) -> Result<(), Error> {
        let (found, expected) =
            (self.run(&RunOptions::new())?, self.on_threads.run_on_devices(&self.lists()?, &RunOptions::new())?);
        assert!(found.iter().flatten().map(Array::bytes).eq(expected.iter().flatten().map(Array::bytes)));
        Ok(())
    }
}

fn on_mpi(replicas: usize) -> Options {
    Options::new().replicas(replicas).collectives(Collectives::Mpi)
}

fn run_without_arguments(text: &str, options: &RunOptions<'_>) -> Result<Vec<Vec<Array>>, Error> {
    hlojit::compile(text, &on_mpi(4))?.run_on_devices(&[[]; 4], options)
}

#[track_caller]
fn assert_fails(outcome: Result<Vec<Vec<Array>>, Error>, expected: &str) {
    let message = outcome.expect_err("the run should fail").to_string();
    assert!(message.contains(expected), "{message}");
}

fn a_failure_at_any_transfer_reaches_both_processes(process: usize) -> Result<(), Error> {
    let chain = Chain::new(10_001)?;
    for culprit in 0..2 {
        for transfer in 0..Chain::TRANSFERS_PER_PROCESS {
            let options =
                if process == culprit { RunOptions::new().fail_transfer(transfer) } else { RunOptions::new() };
            assert_fails(chain.run(&options), &format!("injected failure of transfer {transfer} "));
            chain.assert_agrees_with_threads()?;
        }
    }
    Ok(())
}

fn bad_arguments_in_one_process_fail_both(process: usize) -> Result<(), Error> {
    let chain = Chain::new(5)?;
    let wrong = [ArrayRef::scalar(&1)];
    for (lists, expected) in [(vec![wrong], "expected one list"), (vec![wrong; REPLICAS], "but the array for it is")] {
        let lists = if process == 1 { lists } else { chain.lists()? };
        assert_fails(chain.on_mpi.run_on_devices(&lists, &RunOptions::new()), expected);
        chain.assert_agrees_with_threads()?;
    }
    Ok(())
}

fn a_timeout_in_one_process_ends_an_endless_loop_in_both(process: usize) -> Result<(), Error> {
    let options = if process == 0 { RunOptions::new().timeout(Duration::from_millis(50)) } else { RunOptions::new() };
    let outcome = run_without_arguments(include_str!("endless.hlo"), &options);
    assert_eq!(outcome.as_ref().err().map(Error::kind), Some([ErrorKind::TimedOut, ErrorKind::RunFailed][process]));
    assert_fails(outcome, "timed out");
    Chain::new(5)?.assert_agrees_with_threads()
}

fn a_process_needs_scratch_only_for_its_own_devices() -> Result<(), Error> {
    let text = "
        HloModule gather
        ENTRY main {
          x = f32[1000] parameter(0)
          all = f32[4000] all-gather(x), dimensions={0}, replica_groups={}
          ROOT one = f32[1] slice(all), slice={[3000:3001]}
        }";
    let executable = hlojit::compile(text, &on_mpi(4))?;
    assert_eq!(executable.total_scratch_bytes(), 2 * executable.scratch_bytes());
    let options = on_mpi(4).memory_limit(3 * executable.scratch_bytes());
    hlojit::compile(text, &options)?;
    assert!(hlojit::compile(text, &options.collectives(Collectives::Threads)).is_err());
    Ok(())
}

fn different_modules_are_refused(process: usize) -> Result<(), Error> {
    assert_fails(Chain::new(5 + process)?.run(&RunOptions::new()), "runs a different module");
    Chain::new(5)?.assert_agrees_with_threads()
}

fn deadlocks_name_their_instructions() -> Result<(), Error> {
    let deserted = include_str!("deserted.hlo");
    let lonely = "deadlock: device 0 waits in all-reduce `lonely` (line 11) for device 3;";
    assert_fails(run_without_arguments(deserted, &RunOptions::new()), lonely);

    let mismatched = deserted.replace("negate(x)", "collective-broadcast(x), replica_groups={{0,1,2,3}}");
    let astray = "device 3 waits in collective-broadcast `y` (line 16) for devices 0, 1, 2";
    assert_fails(run_without_arguments(&mismatched, &RunOptions::new()), astray);
    Chain::new(5)?.assert_agrees_with_threads()
}

fn a_sender_waits_for_a_full_channel() -> Result<(), Error> {
    let executable = hlojit::compile(include_str!("flood.hlo"), &on_mpi(2))?;
    let run = |sent: i32, received: i32| {
        executable.run_on_devices(&[[ArrayRef::scalar(&sent)], [ArrayRef::scalar(&received)]], &RunOptions::new())
    };
    assert_eq!(run(19, 3)?[1], [Array::scalar(19 + 18 + 17)]);
    assert_fails(run(i32::MAX, 1), "16 unread messages");
    Chain::new(5)?.assert_agrees_with_threads()
}

fn a_run_inside_a_callback_fails_and_takes_no_turn() -> Result<(), Error> {
    let feed = "x = u32[] replica-id()\n fed = token[] outfeed(x, token[] after-all()), outfeed_shape=u32[]";
    let (chain, on_threads) = (Chain::new(5)?, hlojit::compile(feed, &Options::new().replicas(2))?);
    let nest = RunOptions::new().outfeed(|_, _| {
        assert_fails(chain.run(&RunOptions::new()), "cannot start another MPI run");
        assert_fails(chain.on_mpi.run_on_devices(&[[]], &RunOptions::new()), "expected one list");
        Ok(())
    });
    run_without_arguments(feed, &nest)?;
    let through_threads = RunOptions::new().outfeed(|_, _| Ok(on_threads.run_on_devices(&[[]; 2], &nest).map(drop)?));
    run_without_arguments(feed, &through_threads)?;
    chain.assert_agrees_with_threads()
}
