//! What is known of common programs, so as to offer a rule of the right width.
//!
//! None of it bears on a verdict.

/// Whatever their arguments say, they do, or what they do cannot be undone: never a wildcard.
const ONLY_EXACT: &str = "\
    . ash at awk bash bc builtin bun busybox caffeinate cd chgrp chmod chown chronic chroot chrt \
    command crontab csh curl dash dd declare deno doas ed elixir emacs env erl eval exec expect \
    export fakeroot fd fish flock gawk gdb ghci gosu groovy ionice irb java jshell julia kill \
    killall kotlin ksh ltrace lua luajit mawk mksh mv mysql nawk nc nice node nodejs noglob nohup \
    nsenter nu nvim osascript parallel perl php pkexec pkill powershell psql pushd pwsh pypy python \
    R rm Rscript rsync ruby runuser scala scp screen script sed setsid sh shred source sqlite ssh \
    stdbuf strace su sudo taskset tclsh tcsh tee time timeout tmux trap truncate ts-node tsx \
    unbuffer unshare vi vim watch wget xargs xvfb-run zsh";

/// They have no subcommands, so a rule for one use is a rule for the program.
const WITHOUT_SUBCOMMANDS: &str = "\
    : [ [[ basename black cat cmp column comm cut date df diff dirname du echo eslint exit false \
    file find flake8 grep head jest jq ls md5sum mkdir mypy nl paste prettier printf ps pytest \
    read readlink realpath rg rustfmt seq sha256sum shellcheck sleep sort stat tac tail test touch \
    tr tree tsc uname uniq wc which";

/// The first of their arguments may name a group of subcommands.
const WITH_SUBCOMMANDS: &str = "\
    apt apt-get aws az brew bundle cargo conda docker dotnet gcloud gh git go gradle gradlew helm \
    just kubectl make mvn npm pip pipenv pnpm podman poetry rustup systemctl terraform uv yarn";

/// They start the program that follows them.
const LAUNCHERS: &[&[&str]] = &[
    &["npx"],
    &["bunx"],
    &["uvx"],
    &["npm", "exec"],
    &["npm", "x"],
    &["pnpm", "exec"],
    &["pnpm", "dlx"],
    &["yarn", "dlx"],
    &["yarn", "exec"],
    &["uv", "run"],
    &["poetry", "run"],
    &["pipenv", "run"],
    &["pipx", "run"],
    &["bundle", "exec"],
    &["conda", "run"],
    &["python", "-m"],
];

/// Subcommands that run any command, or set what later ones run.
const OPEN_ENDED: &str = "exec run config shell eval foreach ssh api develop";

/// Subcommands that only name a group of others.
const GROUPS: &str = "\
    bisect compose container image issue mod pip pr release remote repo run run-script stash \
    submodule tool volume workflow worktree";

fn lists(list: &str, name: &str) -> bool {
    list.split(' ').any(|entry| entry == name)
}

/// `python3.12` and `/usr/bin/python` are both `python`.
fn family(program: &str) -> &str {
    let name = crate::shell::base_name(program);
    Some(name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.'))
        .filter(|it| !it.is_empty())
        .unwrap_or(name)
}

/// How many leading words say what the command does, so that any may follow them.
/// `None` if only the whole command is safe to offer.
pub(super) fn telling_words(words: &[&str]) -> Option<usize> {
    let (program, arguments) = words.split_first()?;
    let name = family(program);
    if let Some(launcher) =
        LAUNCHERS.iter().find(|it| it[0] == name && arguments.starts_with(&it[1..]))
    {
        let inner = &words[launcher.len()..];
        inner.first().filter(|first| !first.starts_with('-'))?;
        return Some(launcher.len() + telling_words(inner)?);
    }
    if lists(ONLY_EXACT, name) || name == "find" && arguments.contains(&"-delete") {
        return None;
    }
    if lists(WITHOUT_SUBCOMMANDS, name) || lists(WITHOUT_SUBCOMMANDS, program) {
        return Some(1);
    }
    let is_word = |word: &&&str| !word.starts_with(['-', '+']) && !lists(ONLY_EXACT, family(word));
    let first = arguments.first().filter(is_word)?;
    let runs_script = matches!(name, "npm" | "pnpm" | "yarn" | "gh" | "cargo" | "go");
    if lists(OPEN_ENDED, first) && !(runs_script && *first == "run") {
        return None;
    }
    let is_group =
        lists(GROUPS, first) && name != "cargo" || matches!(name, "aws" | "az" | "gcloud");
    if is_group && lists(WITH_SUBCOMMANDS, name) {
        arguments.get(1).filter(is_word).filter(|second| !lists(OPEN_ENDED, second))?;
        return Some(3);
    }
    Some(2)
}
