//! The system calls that a sandboxed command may not make.

use std::collections::BTreeMap;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

/// The kernel's key rings hold secrets, and the rest are ways round the mounts or this filter.
const REFUSED: &[libc::c_long] = &[
    libc::SYS_add_key,
    libc::SYS_bpf,
    libc::SYS_keyctl,
    libc::SYS_open_by_handle_at,
    libc::SYS_perf_event_open,
    libc::SYS_request_key,
    libc::SYS_setns,
    libc::SYS_syslog,
    libc::SYS_userfaultfd,
];

/// A filter cannot see the arguments of these. Programs fall back when a call does not exist.
const ABSENT: &[libc::c_long] = &[libc::SYS_clone3, libc::SYS_io_uring_setup];

/// From here up, x86-64 numbers every call a second time.
const X32_CALLS: u32 = 0x4000_0000;

/// The filter, in the form that bubblewrap reads.
pub(super) fn program() -> Result<Vec<u8>, BackendError> {
    let argument = |index: u8, test: SeccompCmpOp, value: libc::c_int| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64)
    };
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> =
        REFUSED.iter().map(|&call| (call, Vec::new())).collect();

    // The network namespace confines these three. A Unix socket is reached through the file
    // system, even a read-only one, and other families, such as vsock, have no namespace.
    let other_family = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK]
        .map(|family| argument(0, SeccompCmpOp::Ne, family));
    rules.insert(
        libc::SYS_socket,
        vec![SeccompRule::new(other_family.into_iter().collect::<Result<_, _>>()?)?],
    );

    // Half of a datagram pair can still send to any address. The kernel takes raw for datagram.
    let of_type = |kind| SeccompRule::new(vec![argument(1, SeccompCmpOp::MaskedEq(0xf), kind)?]);
    rules.insert(libc::SYS_socketpair, vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?]);

    let new_user =
        argument(0, SeccompCmpOp::MaskedEq(libc::CLONE_NEWUSER as u64), libc::CLONE_NEWUSER)?;
    for call in [libc::SYS_clone, libc::SYS_unshare] {
        rules.insert(call, vec![SeccompRule::new(vec![new_user.clone()])?]);
    }

    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        refuse,
        std::env::consts::ARCH.try_into()?,
    )?;
    let instructions = absent_calls().into_iter().chain(BpfProgram::try_from(filter)?);
    Ok(instructions.flat_map(encode).collect())
}

/// A seccompiler filter has one answer for every match, so the second answer is written out.
fn absent_calls() -> BpfProgram {
    let instruction = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
    let no_such_call = libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32;
    let tests =
        ABSENT.iter().map(|&call| (libc::BPF_JEQ, call as u32)).chain([(libc::BPF_JGE, X32_CALLS)]);
    let mut program = vec![instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for (test, call) in tests {
        program.push(instruction(libc::BPF_JMP | test | libc::BPF_K, call, 1));
        program.push(instruction(libc::BPF_RET | libc::BPF_K, no_such_call, 0));
    }
    program
}

fn encode(instruction: sock_filter) -> Vec<u8> {
    let sock_filter { code, jt, jf, k } = instruction;
    [&code.to_ne_bytes()[..], &[jt, jf], &k.to_ne_bytes()].concat()
}
