//! The programs whose job is to start the command in their arguments.

pub(super) struct Wrapper {
    /// It needs a rule of its own, besides the one for its command.
    pub(super) needs_rule: bool,
    /// The options that only tune it. `=` marks one that takes a value, and `?` one that takes a
    /// value only in the same word.
    pub(super) tuning: &'static str,
    /// Other options that take a value. They make it unknown, and a deny still finds its command.
    pub(super) valued: &'static str,
    /// How many words stand between its options and its command.
    pub(super) operands: usize,
    pub(super) style: Style,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    /// Assignments may come before the command.
    Assigning,
    /// The command may run in the shell itself, so its `cd` may last.
    InShell,
    /// It adds words from its input.
    Xargs,
    /// It joins the words and gives them to `sh -c`.
    Joining,
    /// It builds commands for a shell from its input.
    Templating,
}

const FREE: Wrapper =
    Wrapper { needs_rule: false, tuning: "", valued: "", operands: 0, style: Style::Plain };
const RULED: Wrapper = Wrapper { needs_rule: true, ..FREE };

pub(super) fn wrapper(name: &str) -> Option<Wrapper> {
    Some(match name {
        "timeout" => Wrapper {
            tuning: "-k= --kill-after= -s= --signal= -v --verbose --foreground --preserve-status",
            operands: 1,
            ..FREE
        },
        "time" => Wrapper {
            tuning: "-p",
            valued: "-o= --output= -f= --format=",
            style: Style::InShell,
            ..FREE
        },
        "nice" => Wrapper { tuning: "-n= --adjustment= -0 -1 -2 -3 -4 -5 -6 -7 -8 -9", ..FREE },
        "nohup" => FREE,
        "stdbuf" => Wrapper { tuning: "-i= --input= -o= --output= -e= --error=", ..FREE },
        "env" => Wrapper {
            tuning: "--default-signal? --ignore-signal? --block-signal?",
            valued: "-u= --unset= -C= --chdir= -a= --argv0= -P=",
            style: Style::Assigning,
            ..FREE
        },
        "command" => Wrapper { style: Style::InShell, ..FREE },
        "xargs" => Wrapper {
            tuning: "-0 --null -r --no-run-if-empty -t --verbose -x --exit -n= --max-args= -L= -l? \
                     --max-lines? -P= --max-procs= -s= --max-chars= -d= --delimiter= -E= -e? --eof? \
                     -I= -i? --replace? -J=",
            valued: "-a= --arg-file= --process-slot-var=",
            style: Style::Xargs,
            ..FREE
        },
        "sudo" | "doas" => Wrapper {
            tuning: "-n --non-interactive",
            valued: "-u= --user= -g= --group= -p= --prompt= -D= --chdir= -C= -h= -R= -T= -U=",
            style: Style::Assigning,
            ..RULED
        },
        "watch" => Wrapper {
            tuning: "-n= --interval= -d? --differences? -t --no-title -c --color -g --chgexit -e \
                     --errexit -p --precise -b --beep",
            style: Style::Joining,
            ..RULED
        },
        "parallel" => Wrapper {
            tuning: "-j= --jobs= -P= -n= -N= -k --keep-order -0 --null -X -m",
            style: Style::Templating,
            ..RULED
        },
        "builtin" | "noglob" | "nocorrect" => Wrapper { style: Style::InShell, ..RULED },
        "exec" => Wrapper { valued: "-a=", ..RULED },
        "setsid" => Wrapper { tuning: "-f --fork -w --wait", ..RULED },
        "ionice" => Wrapper { tuning: "-c= --class= -n= --classdata= -t", ..RULED },
        "taskset" => Wrapper { tuning: "-c --cpu-list", operands: 1, ..RULED },
        "chrt" => Wrapper { tuning: "-b -f -i -o -r", operands: 1, ..RULED },
        "flock" => Wrapper { tuning: "-n -s -x -w= --timeout= -E=", operands: 1, ..RULED },
        "chroot" | "gosu" => Wrapper { operands: 1, ..RULED },
        "strace" | "ltrace" => Wrapper { tuning: "-f -c -t -T -e= -s= -o= -p=", ..RULED },
        "caffeinate" => Wrapper { tuning: "-d -i -m -s -u -t=", ..RULED },
        "xvfb-run" => Wrapper { tuning: "-a --auto-servernum", valued: "-s= -n=", ..RULED },
        "busybox" | "unbuffer" | "chronic" | "fakeroot" | "pkexec" | "unshare" | "nsenter" => RULED,
        _ => return None,
    })
}
