//! How much memory this process may use.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

/// The machine's memory, or its container's limit if that is less.
pub fn limit() -> u64 {
    static LIMIT: LazyLock<u64> = LazyLock::new(|| {
        let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        cgroup_limit(&membership, Path::new("/sys/fs/cgroup")).unwrap_or(u64::MAX).min(physical())
    });
    *LIMIT
}

fn physical() -> u64 {
    // SAFETY: sysconf only reads a number.
    let read = |name| u64::try_from(unsafe { libc::sysconf(name) }).ok();
    let bytes = read(libc::_SC_PHYS_PAGES).zip(read(libc::_SC_PAGESIZE));
    bytes.map_or(u64::MAX, |(pages, size)| pages.saturating_mul(size))
}

/// The least limit of the process's groups and those above them. A container may see its own group
/// at the mount's root, whatever path `membership` gives.
fn cgroup_limit(membership: &str, mount: &Path) -> Option<u64> {
    let limit_in = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (mount.join("memory"), "memory.limit_in_bytes")
            }
            _ => return None,
        };
        let read = |group: &Path| fs::read_to_string(root.join(group).join(file)).ok();
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        groups.filter_map(|group| read(group)?.trim().parse().ok()).min()
    };
    membership.lines().filter_map(limit_in).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_with(membership: &str, files: &[(&str, &str)]) -> Option<u64> {
        let mount = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = mount.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        cgroup_limit(membership, mount.path())
    }

    #[test]
    fn the_least_limit_on_the_way_up_counts_in_either_version() {
        let nested =
            [("a/b/memory.max", "max\n"), ("a/memory.max", "500\n"), ("c/memory.max", "1")];
        assert_eq!(limit_with("0::/a/b\n", &nested), Some(500));
        assert_eq!(limit_with("0::/\n", &[("memory.max", "700\n")]), Some(700));
        assert_eq!(limit_with("0::/\n", &[("memory.max", "max\n")]), None);

        let first = "5:cpu,cpuacct:/c\n4:memory:/docker/1f\n0::/\n";
        let (top, own) = ("memory/memory.limit_in_bytes", "memory/docker/1f/memory.limit_in_bytes");
        assert_eq!(limit_with(first, &[(top, "900\n")]), Some(900));
        assert_eq!(limit_with(first, &[(top, "9223372036854771712\n"), (own, "300\n")]), Some(300));
    }
}
