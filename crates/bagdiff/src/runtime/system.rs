//! The memory that the operating system grants this process.

#[cfg(unix)]
use rustix::process::{Resource, getrlimit};
use sysinfo::{MemoryRefreshKind, Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// Returns the lowest of the physical memory, the limits of the process's cgroup (v1 or v2) and of its
/// ancestors, and half of the address space limit.
pub(super) fn detect_memory_limit() -> u64 {
    let Ok(mut system) = System::new() else { return 0 };
    let pid = Pid::from_u32(std::process::id());
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let refresh_kind = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, refresh_kind);
    let cgroup_limits = system.process(pid).and_then(|process| process.cgroup_limits());
    let limit = cgroup_limits.map_or(system.total_memory(), |limits| limits.total_memory);
    // `ulimit -v` also counts code, stacks and address space that the allocator only reserves.
    #[cfg(unix)]
    let limit = getrlimit(Resource::As).current.map_or(limit, |bytes| limit.min(bytes / 2));
    limit
}
