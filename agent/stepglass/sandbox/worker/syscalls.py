"""The system calls that confined code may make on Linux. All others fail with EPERM."""

import ctypes
import errno
import functools
import os
import socket
import struct

ALLOWED = """
    read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close close_range
    dup dup2 dup3 pipe pipe2 sendfile copy_file_range fsync fdatasync ftruncate fadvise64
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
    getdents getdents64 getcwd chdir fchdir rename renameat unlink unlinkat rmdir
    mmap munmap mremap mprotect madvise msync brk membarrier
    futex set_robust_list set_tid_address rseq sched_yield sched_getaffinity getcpu exit exit_group
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigtimedwait rt_sigsuspend sigaltstack
    restart_syscall pause alarm setitimer getitimer nanosleep clock_nanosleep
    clock_gettime clock_getres gettimeofday time times getrusage getrlimit sysinfo uname getrandom
    getpid getppid gettid getuid geteuid getgid getegid getgroups getpgrp
    poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2
    sendto recvfrom getsockname getpeername getsockopt shutdown
"""
# Landlock does not cover these. Pretending keeps shutil.copy2, tarfile and sqlite working.
IGNORED = """
    chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes utimensat futimesat flock
"""
UNSUPPORTED = """
    getxattr lgetxattr fgetxattr setxattr lsetxattr fsetxattr listxattr llistxattr flistxattr fallocate
"""
ABSENT = "clone3 openat2 epoll_pwait2"  # callers then fall back to the older call
CLONE_THREAD = 0x10000
PR_SET_NAME, PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, FILTER_MODE = 15, 22, 38, 2
OWN_ID = 0x7A5B3C1D  # stands for the worker's process id, as compiling takes longer than forking


@functools.cache
def program() -> bytes:
    import fcntl
    import termios

    import pyseccomp as seccomp

    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))

    def add(names: str, *conditions: seccomp.Arg, action: int = seccomp.ALLOW) -> None:
        for name in names.split():
            if seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) >= 0:
                rules.add_rule(action, name, *conditions)

    def equal(place: int, value: int) -> seccomp.Arg:
        return seccomp.Arg(place, seccomp.EQ, value)

    def bits(place: int, mask: int, value: int) -> seccomp.Arg:
        return seccomp.Arg(place, seccomp.MASKED_EQ, mask, value)

    add(ALLOWED)
    add(IGNORED, action=seccomp.ERRNO(0))
    add(UNSUPPORTED, action=seccomp.ERRNO(errno.ENOTSUP))
    add(ABSENT, action=seccomp.ERRNO(errno.ENOSYS))
    add("clone", bits(0, CLONE_THREAD, CLONE_THREAD))
    add("kill tgkill", equal(0, OWN_ID))
    add("prlimit64", equal(0, 0), equal(2, 0))
    add("prctl", equal(0, PR_SET_NAME))
    # asyncio wakes itself through a pair. A datagram pair could write to a named socket.
    add("socketpair", equal(0, socket.AF_UNIX), bits(1, 0xF, socket.SOCK_STREAM))
    for flags in (0, 1):  # none, or no replacing; a whiteout would make a device file
        add("renameat2", equal(4, flags))
    # The server must be able to measure and delete every folder.
    add("mkdir", bits(1, 0o700, 0o700))
    add("mkdirat", bits(2, 0o700, 0o700))
    add("umask", bits(0, 0o700, 0))
    # No set-id files, and no truncating what is open for reading, which Landlock allows before Linux 6.2.
    for name, place in (("open", 1), ("openat", 2)):
        for mask, value in ((os.O_TRUNC, 0), (os.O_ACCMODE, os.O_WRONLY), (os.O_ACCMODE, os.O_RDWR)):
            add(name, bits(place, mask, value), bits(place + 1, 0o6000, 0))
    for command in "DUPFD DUPFD_CLOEXEC GETFD SETFD GETFL SETFL GETLK SETLK SETLKW".split():  # noqa: SIM905
        add("fcntl", equal(1, getattr(fcntl, f"F_{command}")))
    for request in (termios.FIONBIO, termios.FIONREAD, termios.FIOCLEX, termios.FIONCLEX, termios.TCGETS):
        add("ioctl", equal(1, request))
    with os.fdopen(os.memfd_create("filter"), "w+b", buffering=0) as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()


def install() -> None:
    code = program().replace(struct.pack("I", OWN_ID), struct.pack("I", os.getpid()))
    instructions = ctypes.create_string_buffer(code)
    header = struct.pack("HP", len(code) // 8, ctypes.addressof(instructions))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    zero, one, mode = map(ctypes.c_ulong, (0, 1, FILTER_MODE))
    if prctl(PR_SET_NO_NEW_PRIVS, one, zero, zero, zero) or prctl(PR_SET_SECCOMP, mode, header, zero, zero):
        raise OSError(ctypes.get_errno(), "seccomp is not available")
