//! Which device runs which replica and partition.

/// A one-to-one map between devices and ranks, where `rank = replica * partitions + partition`.
///
/// The default is one device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceAssignment {
    partitions: usize,
    rank_of_device: Box<[usize]>,
}

/// Why a [`DeviceAssignment`] was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AssignmentError {
    /// There would be no devices, or too many.
    #[error(
        "cannot run {replicas} replicas of {partitions} partitions: there must be 1 to {} devices",
        DeviceAssignment::MAX_DEVICES
    )]
    DeviceCount {
        /// The number of replicas asked for.
        replicas: usize,
        /// The number of partitions asked for.
        partitions: usize,
    },
    /// The list does not have one device for each rank.
    #[error("the device assignment lists {listed} devices, but {count} are needed")]
    Length {
        /// The length of the list.
        listed: usize,
        /// Replicas times partitions.
        count: usize,
    },
    /// The list names a device that does not exist.
    #[error("the device assignment names device {device}, but there are only {count} devices")]
    UnknownDevice {
        /// The device named.
        device: usize,
        /// Replicas times partitions.
        count: usize,
    },
    /// The list names a device twice.
    #[error("the device assignment names device {device} twice")]
    RepeatedDevice {
        /// The device named.
        device: usize,
    },
}

impl DeviceAssignment {
    /// The most devices in a run. Each takes a thread.
    pub const MAX_DEVICES: usize = 4096;

    /// Runs rank `i` on device `i`.
    pub fn identity(replicas: usize, partitions: usize) -> Result<Self, AssignmentError> {
        match replicas.checked_mul(partitions) {
            Some(count @ 1..=Self::MAX_DEVICES) => Ok(Self { partitions, rank_of_device: (0..count).collect() }),
            _ => Err(AssignmentError::DeviceCount { replicas, partitions }),
        }
    }

    /// Runs rank `i` on `devices[i]`, which must be a permutation of `0..replicas * partitions`.
    pub fn new(replicas: usize, partitions: usize, devices: &[usize]) -> Result<Self, AssignmentError> {
        let count = Self::identity(replicas, partitions)?.device_count();
        if devices.len() != count {
            let listed = devices.len();
            return Err(AssignmentError::Length { listed, count });
        }
        let mut ranks = vec![None; count];
        for (rank, &device) in devices.iter().enumerate() {
            let slot = ranks.get_mut(device).ok_or(AssignmentError::UnknownDevice { device, count })?;
            if slot.replace(rank).is_some() {
                return Err(AssignmentError::RepeatedDevice { device });
            }
        }
        Ok(Self { partitions, rank_of_device: ranks.into_iter().flatten().collect() })
    }

    /// The number of replicas.
    pub fn replicas(&self) -> usize {
        self.device_count() / self.partitions
    }

    /// The number of partitions in each replica.
    pub fn partitions(&self) -> usize {
        self.partitions
    }

    /// Replicas times partitions.
    pub fn device_count(&self) -> usize {
        self.rank_of_device.len()
    }

    /// The rank of each device in turn.
    pub(crate) fn ranks(&self) -> &[usize] {
        &self.rank_of_device
    }
}

impl Default for DeviceAssignment {
    fn default() -> Self {
        Self { partitions: 1, rank_of_device: Box::new([0]) }
    }
}
