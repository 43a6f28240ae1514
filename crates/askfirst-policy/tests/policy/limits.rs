//! Lines that are too long, too deep or too complex.

use askfirst_policy::{MAX_LINE_BYTES, MAX_NESTING, Mode};

use crate::setting::Setting;

fn full_access() -> Setting {
    Setting::new().mode(Mode::BypassPermissions)
}

#[test]
fn a_line_past_the_size_limit_asks_even_under_full_access() {
    let line = format!("echo {}", "a".repeat(MAX_LINE_BYTES - 5));
    full_access().check(&format!("allow {line}\nunknown {line}a"));
}

#[test]
fn a_line_past_the_nesting_limit_asks_even_under_full_access() {
    let forms = [
        ("( ", " )"),
        ("{ ", "; }"),
        ("a $(", ")"),
        ("a \"$(", ")\""),
        ("a <( ", " )"),
        ("if a; then ", "; fi"),
        ("nice ", ""),
        ("eval ", ""),
        ("coproc ", ""),
    ];
    for (open, close) in forms {
        let nested = |depth: usize| format!("{}a{}", open.repeat(depth), close.repeat(depth));
        full_access().check(&format!("allow {}", nested(MAX_NESTING)));
        full_access().check(&format!(
            "unknown {}\nunknown {}",
            nested(MAX_NESTING + 1),
            nested(10_000)
        ));
    }
    for (open, close) in [("${a:-", "}"), ("$((", "))"), ("${a[", "]}"), ("$(nice ", ")")] {
        full_access().check(&format!("unknown a {}1{}", open.repeat(10_000), close.repeat(10_000)));
    }
    full_access().check(&format!(
        "unknown {}a{}",
        "( ".to_owned() + &"nice ".repeat(MAX_NESTING),
        " )"
    ));
}

/// Each of these would take years, or all memory, if it were followed to its end.
#[test]
fn a_line_that_multiplies_is_not_followed() {
    let setting = Setting::new().allow(&["Bash"]).deny(&["Read(./key)"]);
    let loops =
        |head: &str, body: &str| format!("{}{body}{}", head.repeat(30), "; done".repeat(30));
    setting.check(&format!("unknown a {}", "{a,b}".repeat(60)));
    setting.check(&format!("unknown a {}b{}", "{a,".repeat(5_000), "}".repeat(5_000)));
    setting.check(&format!("unknown {}", loops("for a in 1 2 3 4 5 6 7 8; do ", "b $a")));
    setting.check(&format!(
        "unknown for a in b; do {}; done",
        loops("for a in $a$a$a$a; do ", "b $a")
    ));
    full_access().check(&format!("unknown {}", loops("cd /a && while cd b; do ", "c")));
    full_access().check(&format!(
        "unknown {} sh -c '{}'",
        "A=1 ".repeat(10_000),
        "a;".repeat(10_000)
    ));
}

#[test]
fn what_stays_within_the_limits_is_followed() {
    let setting = Setting::new().allow(&["Bash"]).deny(&["Read(./key)"]);
    setting.check(&format!("allow a{}", " <(b)".repeat(2 * MAX_NESTING)));
    setting.check(&format!("allow {} nice a", "(a); a <(b);".repeat(2 * MAX_NESTING)));
    setting.check(&format!("allow a {}{{{1},{1}}}", "b".repeat(1000), "c".repeat(100)));
    setting.check(&format!("allow eval eval echo {}", "b".repeat(60_000)));
    setting.check(&format!("unknown a{}", format!(" {}", "{,}".repeat(8)).repeat(200)));
    for (verdict, depth) in [("allow", MAX_NESTING), ("unknown", MAX_NESTING + 1)] {
        let closers = "}".repeat(depth);
        setting.check(&format!("{verdict} a {}c{closers}", "{b,".repeat(depth)));
        setting.check(&format!("{verdict} a {}b,c{closers}", "{".repeat(depth)));
    }
}
