//! How much more memory Linux will let this process use.

use std::fs::read_to_string;
use std::path::Path;

/// Where one version of control groups keeps its figures.
struct Controller {
    mount: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The lines of `memory.stat` for the usage that the kernel reclaims before it kills. Shared memory is in none.
    reclaimable: &'static [&'static str],
}

const VERSION_1: Controller = Controller {
    mount: "sys/fs/cgroup/memory",
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    reclaimable: &["total_active_file", "total_inactive_file"],
};

const VERSION_2: Controller = Controller {
    mount: "sys/fs/cgroup",
    limit: "memory.max",
    usage: "memory.current",
    reclaimable: &["active_file", "inactive_file", "slab_reclaimable"],
};

/// `RLIMIT_AS` and `RLIMIT_DATA` as `/proc/self/limits` names them, each with its usage in `/proc/self/status`.
const RESOURCE_LIMITS: [(&str, &str); 2] = [("Max address space", "VmSize:"), ("Max data size", "VmData:")];

/// The least of the free physical memory, and of what is left under each limit of the process and its control groups.
pub(crate) fn available_memory() -> usize {
    available_under(Path::new("/"))
}

/// A file that is missing sets no bound.
fn available_under(root: &Path) -> usize {
    let physical = kibibytes(&read(root, "proc/meminfo"), "MemAvailable:");
    let bounds = [physical, left_to_process(root), left_to_groups(root)];
    bounds.into_iter().flatten().fold(isize::MAX as usize, usize::min)
}

fn left_to_process(root: &Path) -> Option<usize> {
    let limits = read(root, "proc/self/limits");
    let left = |&(limit, usage): &(&str, &str)| {
        // The soft limit comes first.
        let limit = field(&limits, limit)?;
        Some(limit.saturating_sub(kibibytes(&read(root, "proc/self/status"), usage).unwrap_or(0)))
    };
    RESOURCE_LIMITS.iter().filter_map(left).min()
}

fn left_to_groups(root: &Path) -> Option<usize> {
    let left = |line: &str| {
        let (controller, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => (VERSION_2, group),
            [_, names, group] if names.split(',').any(|name| name == "memory") => (VERSION_1, group),
            _ => return None,
        };
        let enclosing = Path::new(group.trim_start_matches('/')).ancestors();
        enclosing.filter_map(|group| controller.left_in(&root.join(controller.mount).join(group))).min()
    };
    read(root, "proc/self/cgroup").lines().filter_map(left).min()
}

impl Controller {
    fn left_in(&self, group: &Path) -> Option<usize> {
        let number = |file| read(group, file).trim().parse::<usize>().ok();
        let limit = number(self.limit)?;
        let statistics = read(group, "memory.stat");
        let reclaimable = self.reclaimable.iter().filter_map(|name| field(&statistics, name)).sum();
        let used = number(self.usage).unwrap_or(0).saturating_sub(reclaimable);
        Some(limit.saturating_sub(used))
    }
}

fn read(folder: &Path, file: &str) -> String {
    read_to_string(folder.join(file)).unwrap_or_default()
}

/// The number after `name` on a line that starts so.
fn field(text: &str, name: &str) -> Option<usize> {
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

fn kibibytes(text: &str, name: &str) -> Option<usize> {
    field(text, name).map(|count| count.saturating_mul(1024))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_writing(root: &tempfile::TempDir, path: &str, text: &str) -> usize {
        let path = root.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
        available_under(root.path())
    }

    #[test]
    fn each_enclosing_group_leaves_its_limit_less_what_cannot_be_reclaimed() {
        let root = tempfile::tempdir().unwrap();
        let after = |path, text| after_writing(&root, path, text);
        assert_eq!(after("proc/self/cgroup", "4:cpu,memory:/old\n0::/a/b\n"), isize::MAX as usize);
        assert_eq!(after("proc/meminfo", "MemTotal: 16 kB\nMemAvailable:   8 kB\n"), 8192);
        assert_eq!(after("sys/fs/cgroup/a/b/memory.max", "max\n"), 8192);
        assert_eq!(after("sys/fs/cgroup/a/memory.max", "5000\n"), 5000);
        assert_eq!(after("sys/fs/cgroup/a/memory.current", "3000\n"), 2000);
        assert_eq!(after("sys/fs/cgroup/a/memory.stat", "file 900\ninactive_file 500\nactive_file 200\n"), 2700);
        assert_eq!(after("sys/fs/cgroup/memory/memory.limit_in_bytes", "2500\n"), 2500);
        assert_eq!(after("sys/fs/cgroup/memory/memory.usage_in_bytes", "2600\n"), 0);
        assert_eq!(after("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 400\n"), 300);
    }

    #[test]
    fn a_resource_limit_leaves_what_is_not_mapped_yet() {
        let root = tempfile::tempdir().unwrap();
        let after = |path, text| after_writing(&root, path, text);
        after("proc/self/status", "VmSize:\t   4 kB\nVmData:\t   1 kB\n");
        assert_eq!(after("proc/self/limits", "Max data size  unlimited  unlimited  bytes\n"), isize::MAX as usize);
        assert_eq!(after("proc/self/limits", "Max data size  9216  unlimited  bytes\n"), 8192);
        assert_eq!(after("proc/self/limits", "Max data size  9216  9216\nMax address space  9216  20000\n"), 5120);
    }
}
