//! The sizes of a core's data caches.

use std::fs;
use std::path::Path;

use super::InstructionSet;

/// Linux describes each cache of a core in a numbered folder here. Block sizes decide the order of sums, so it must be
/// the same core every time: `cpuid` would answer for whichever kind of core the thread happens to be on.
const FIRST_CORE: &str = "/sys/devices/system/cpu/cpu0/cache";

/// The sizes of the data caches that are nearest to a core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caches {
    /// The first level.
    pub l1_bytes: usize,
    /// The second level.
    pub l2_bytes: usize,
}

impl Caches {
    /// The part of the first level that a block may fill. A size between powers of two comes from extra ways, which are
    /// left to the data that streams past. The limits guard against what a virtual machine may claim.
    pub(crate) fn usable_l1_bytes(self) -> usize {
        1 << self.l1_bytes.clamp(16 << 10, 64 << 10).ilog2()
    }

    /// The part of the second level that blocks are sized for. A larger cache is often shared among cores.
    pub(crate) fn usable_l2_bytes(self) -> usize {
        self.l2_bytes.clamp(256 << 10, 1 << 20)
    }

    pub(super) fn detect() -> Option<Self> {
        Self::read(Path::new(FIRST_CORE))
    }

    /// For a system that does not say. Cores with 512-bit vectors have about 1 MiB, and the others half that.
    pub(super) fn typical(instruction_set: InstructionSet) -> Self {
        let l2_bytes = if instruction_set == InstructionSet::Avx512 { 1 << 20 } else { 512 << 10 };
        Self { l1_bytes: 32 << 10, l2_bytes }
    }

    fn read(folder: &Path) -> Option<Self> {
        let mut l1_bytes = None;
        // The caches are listed from the core outwards.
        for number in 0.. {
            let field = |name| fs::read_to_string(folder.join(format!("index{number}/{name}"))).ok();
            if field("type")?.trim() == "Instruction" {
                continue;
            }
            let kibibytes: usize = field("size")?.trim().strip_suffix('K')?.parse().ok()?;
            let bytes = kibibytes.checked_mul(1 << 10).filter(|&bytes| bytes > 0)?;
            match l1_bytes {
                None => l1_bytes = Some(bytes),
                Some(l1_bytes) => return Some(Self { l1_bytes, l2_bytes: bytes }),
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(caches: &[(&str, &str)]) -> Option<Caches> {
        let folder = tempfile::tempdir().unwrap();
        for (number, (kind, size)) in caches.iter().enumerate() {
            let cache = folder.path().join(format!("index{number}"));
            fs::create_dir(&cache).unwrap();
            fs::write(cache.join("type"), format!("{kind}\n")).unwrap();
            fs::write(cache.join("size"), format!("{size}\n")).unwrap();
        }
        Caches::read(folder.path())
    }

    #[test]
    fn only_a_whole_description_of_two_data_caches_counts() {
        let whole = [("Data", "48K"), ("Instruction", "32K"), ("Unified", "1024K"), ("Unified", "32768K")];
        assert_eq!(read(&whole), Some(Caches { l1_bytes: 48 << 10, l2_bytes: 1 << 20 }));
        assert_eq!(read(&whole[..2]), None);
        assert_eq!(read(&[("Data", "0K"), ("Unified", "512K")]), None);
        assert_eq!(read(&[("Data", "large"), ("Unified", "512K")]), None);
    }
}
