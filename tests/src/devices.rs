//! Arrays that stay on their devices from one run to the next.

use crate::test::execute;
use hlojit::{Array, Error, Executable, RunOptions};
use std::sync::Arc;

/// Devices that hold [`Buffer`]s, and know how many are alive.
///
/// ```
/// use hlojit::RunOptions;
/// use hlojit_test::{Devices, Test, literal};
///
/// let double = Test::new("x = s32[] parameter(0)\n y = add(x, x)").compile()?;
/// let devices = Devices::new();
/// let mut buffers = vec![vec![devices.upload(0, &literal("s32[] 3"))]];
/// for _ in 0..4 {
///     buffers = devices.run(&double, &buffers, &RunOptions::new())?;
/// }
/// assert_eq!(buffers[0][0].fetch(), literal("s32[] 48"));
/// drop(buffers);
/// devices.assert_no_leaks();
/// # Ok::<(), hlojit::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Devices {
    /// Every buffer holds a reference.
    owner: Arc<()>,
}

/// An array on one device. Clones share it, and the last to be dropped frees it.
#[derive(Clone, Debug)]
pub struct Buffer(Arc<Allocation>);

#[derive(Debug)]
struct Allocation {
    device: usize,
    array: Array,
    owner: Arc<()>,
}

impl Devices {
    /// Devices without buffers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Copies an array to device `replica * partitions + partition`.
    pub fn upload(&self, device: usize, array: &Array) -> Buffer {
        self.adopt(device, array.clone())
    }

    /// Runs on one list of buffers for each device, and leaves the results on the devices. Tuples are flattened depth
    /// first, and a result that repeats a buffer gets one of its own.
    ///
    /// # Panics
    ///
    /// If a buffer is not on the device that it is listed for.
    pub fn run(
        &self,
        executable: &Executable,
        arguments: &[impl AsRef<[Buffer]>],
        options: &RunOptions<'_>,
    ) -> Result<Vec<Vec<Buffer>>, Error> {
        let mut views = Vec::new();
        for (device, list) in arguments.iter().map(AsRef::as_ref).enumerate() {
            let is_here = |buffer: &Buffer| buffer.0.device == device && Arc::ptr_eq(&buffer.0.owner, &self.owner);
            assert!(list.iter().all(is_here), "an argument of device {device} is on another device");
            views.push(list.iter().map(|buffer| buffer.0.array.view()).collect());
        }
        let results = execute(executable, &views, options)?.into_iter().enumerate();
        Ok(results.map(|(device, list)| list.into_iter().map(|array| self.adopt(device, array)).collect()).collect())
    }

    /// The number of buffers that have not been freed.
    pub fn live_buffers(&self) -> usize {
        Arc::strong_count(&self.owner) - 1
    }

    /// Asserts that every buffer has been freed.
    #[track_caller]
    pub fn assert_no_leaks(&self) {
        assert_eq!(self.live_buffers(), 0, "buffers are still alive");
    }

    fn adopt(&self, device: usize, array: Array) -> Buffer {
        Buffer(Arc::new(Allocation { device, array, owner: self.owner.clone() }))
    }
}

impl Buffer {
    /// Copies the array to the host.
    pub fn fetch(&self) -> Array {
        self.0.array.clone()
    }
}
