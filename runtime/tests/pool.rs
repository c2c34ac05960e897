//! What the process's pool promises. There is one test, since it needs the pool to itself.

use std::collections::HashSet;
use std::sync::{Barrier, Mutex};
use std::thread::{self, ThreadId};

use hlojit_runtime::{Cluster, ClusterConfig, DeviceAssignment};

const THREADS: usize = 3;

fn cluster() -> Cluster {
    Cluster::new(ClusterConfig { assignment: DeviceAssignment::default(), threads_per_device: THREADS })
}

/// Hangs unless the step gets `awaited` workers.
fn threads_of_a_step(cluster: &Cluster, awaited: usize) -> HashSet<ThreadId> {
    let (barrier, threads) = (Barrier::new(awaited), Mutex::new(HashSet::new()));
    let outcome = cluster.run(&|device| {
        device.workers().for_each(THREADS, &|_, _| {
            barrier.wait();
            threads.lock().unwrap().insert(thread::current().id());
        });
        0
    });
    outcome.unwrap();
    threads.into_inner().unwrap()
}

#[test]
fn live_clusters_share_their_helpers_and_a_forked_child_gets_its_own() {
    let clusters: Vec<_> = (0..2000).map(|_| cluster()).collect();
    // Waiting for every worker is slow on a busy machine, so only some steps do.
    let step = |(number, cluster)| threads_of_a_step(cluster, if number % 200 == 0 { THREADS } else { 1 });
    let threads: HashSet<_> = clusters.iter().enumerate().flat_map(step).collect();
    assert_eq!(threads.len(), THREADS);

    // SAFETY: The child runs only the runtime and the allocator, and ends without unwinding or exit handlers.
    #[cfg(unix)]
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(30);
            let outcome = std::panic::catch_unwind(|| threads_of_a_step(&cluster(), THREADS).len());
            libc::_exit(i32::from(outcome.ok() != Some(THREADS)));
        }
        let mut status = -1;
        assert_eq!((libc::waitpid(child, &raw mut status, 0), status), (child, 0));
    }
    assert_eq!(threads_of_a_step(&clusters[0], THREADS), threads);
}
