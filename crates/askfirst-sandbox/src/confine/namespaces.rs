//! Does a few system calls inside a running sandbox's namespaces, where its user has every right.
//!
//! A process with threads cannot enter a user namespace. So a child does, which shares this
//! process's memory and descriptors while the calling thread sleeps, as after `vfork`.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_int, c_void};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr;

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags, fsconfig_create,
    fsmount, fsopen, move_mount, open_tree,
};
use rustix::path::Arg;
use rustix::process::Pid;
use socket2::{Domain, Socket, Type};

use super::arguments::Mount;
use crate::plan::View;

const NS_GET_USERNS: libc::Ioctl = 0xb701;
const STACK_BYTES: usize = 128 << 10;

/// The namespaces of one sandbox.
pub(crate) struct Namespaces {
    user: OwnedFd,
    mounts: File,
    network: File,
    process: PathBuf,
}

impl Namespaces {
    /// `first` must not have been able to end yet, or another process could have its number.
    pub(super) fn of(first: Pid) -> io::Result<Self> {
        let process = PathBuf::from(format!("/proc/{}", first.as_raw_nonzero()));
        let mounts = File::open(process.join("ns/mnt"))?;
        // SAFETY: the request takes no argument, and gives a new descriptor that nothing else owns.
        let user =
            unsafe { OwnedFd::from_raw_fd(check(libc::ioctl(mounts.as_raw_fd(), NS_GET_USERNS))?) };
        Ok(Self { user, mounts, network: File::open(process.join("ns/net"))?, process })
    }

    /// The folder under `/proc` that describes the sandbox's network.
    pub(crate) fn network_tables(&self) -> PathBuf {
        self.process.join("net")
    }

    /// A TCP socket in the sandbox's network.
    pub(crate) fn socket(&self, domain: Domain) -> io::Result<Socket> {
        self.enter(&self.network, || Socket::new(domain, Type::STREAM, None))
    }

    /// Makes mounts that narrow what the sandbox sees.
    pub(super) fn mount(&self, mounts: &[Mount]) -> io::Result<()> {
        let named = mounts
            .iter()
            .map(|&(path, view)| Ok((CString::new(path.as_os_str().as_bytes())?, view)));
        let named: Vec<(CString, &View)> = named.collect::<io::Result<_>>()?;
        self.enter(&self.mounts, || named.iter().try_for_each(|(path, view)| mount(path, view)))
    }

    /// `work` must not allocate, lock or panic.
    fn enter<T>(&self, namespace: &File, work: impl Fn() -> io::Result<T>) -> io::Result<T> {
        extern "C" fn start(task: *mut c_void) -> c_int {
            // SAFETY: `enter` passes a pointer to this type, and sleeps until the child has ended.
            unsafe { (*task.cast::<&mut dyn FnMut()>())() };
            0
        }
        let mut result = Err(io::ErrorKind::Interrupted.into());
        let mut task: &mut dyn FnMut() = &mut || {
            // SAFETY: these change only the child's namespaces. The first fails, harmlessly, where
            // root's sandbox has no user namespace of its own.
            let entered = unsafe {
                libc::setns(self.user.as_raw_fd(), libc::CLONE_NEWUSER);
                libc::setns(namespace.as_raw_fd(), 0)
            };
            result = check(entered).and_then(|_| work());
        };
        let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
        let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_FILES;
        // SAFETY: the child has a stack of its own, and this thread does not run until it has
        // ended. Signals are blocked meanwhile, so no handler runs on that stack.
        unsafe {
            let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            let child =
                check(libc::clone(start, top.cast(), flags, ptr::from_mut(&mut task).cast()));
            if let Ok(child) = child {
                libc::waitpid(child, ptr::null_mut(), libc::__WALL);
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
            child?;
        }
        result
    }
}

/// A handle to mount on or from. Another command cannot swap what it names for a link.
pub(super) fn open_without_links(path: impl Arg) -> rustix::io::Result<OwnedFd> {
    openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

fn mount(path: &CStr, view: &View) -> io::Result<()> {
    let target = match open_without_links(path) {
        // What has gone since the plan was made needs no hiding. A read-only path still needs its
        // mount, or the command could create it.
        Err(Errno::NOENT) if *view != View::ReadOnly => return Ok(()),
        opened => opened?,
    };
    let copy = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    let new = match view {
        View::Empty => {
            let kind = fsopen(c"tmpfs", FsOpenFlags::FSOPEN_CLOEXEC)?;
            fsconfig_create(&kind)?;
            fsmount(&kind, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::MOUNT_ATTR_NOSUID)?
        }
        View::Unreadable => open_tree(CWD, c"/dev/null", copy)?,
        _ => {
            let whole = OpenTreeFlags::AT_EMPTY_PATH | OpenTreeFlags::AT_RECURSIVE;
            open_tree(&target, c"", copy | whole)?
        }
    };
    if *view != View::Writable {
        seal(&new)?;
    }
    let handles = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(move_mount(&new, c"", &target, c"", handles)?)
}

/// Makes a mount and those below it read-only, with no devices.
fn seal(mount: &OwnedFd) -> io::Result<()> {
    let attr_set = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NODEV;
    let change = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (call, size) = (libc::SYS_mount_setattr, size_of_val(&change));
    let whole = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
    // SAFETY: the path ends in a NUL, and the kernel reads `size` bytes of `change`.
    let changed =
        unsafe { libc::syscall(call, mount.as_raw_fd(), c"".as_ptr(), whole, &change, size) };
    check(changed as c_int).map(drop)
}

fn check(returned: c_int) -> io::Result<c_int> {
    if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(returned) }
}
