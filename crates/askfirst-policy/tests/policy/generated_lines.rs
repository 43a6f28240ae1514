//! Shell lines made from a seed: well-formed ones, and the same with a few characters disturbed.
//!
//! They are run for real, so nothing here spells a path outside the scratch folder, and the only
//! programs are the stubs and the wrappers that start them.

pub const STUBS: [&str; 4] = ["pa", "pb", "pc", "pd"];
pub const WRAPPERS: [&str; 9] =
    ["bash", "sh", "env", "nice", "nohup", "stdbuf", "timeout", "xargs", "find"];

/// In a template, `%L` is a list, `%C` a command, `%S` a simple one, `%P` a program, `%W` a word,
/// `%F` a file, `%R` a redirect and `%Q` a list in single quotes.
const LISTS: &[&str] = &[
    "%C",
    "%C",
    "%C",
    "%C",
    "%C; %L",
    "%C && %L",
    "%C || %L",
    "%C | %C",
    "%C |& %C",
    "%C\n%L",
    "%C & %L",
    "! %C",
    "%C # %S\n%L",
    "%C &&\n%L",
    "cd d && %L",
    "cd d; %L",
    "cd none || %L",
];

const COMMANDS: &[&str] = &[
    "%S",
    "%S",
    "%S",
    "%S",
    "%S",
    "%S",
    "%S",
    "%S",
    "%S",
    "%S",
    "%S",
    "%S",
    "(%L)",
    "{ %L; }",
    "{ %L; } %R",
    "time %C",
    "if %L; then %L; else %L; fi",
    "while %S; do %L; break; done",
    "for v in pa %W; do %L; done",
    "for v in pb fa; do $v %W > $v.out; done",
    "case %W in a|%W) %L;; *) %L;; esac",
    "[[ %W == %W ]]",
    "%S <<E\n%W $(%S)\nE\n%S",
    "%S <<'E'\n$(%S)\nE\n%S",
    "%S <<-E\n\t`%S`\n\tE\n%S",
    "v=%W",
    "export V=%W",
    "v=(%W %W)",
    "bash -c %Q",
    "sh -c %Q",
    "eval %Q",
    "eval %S",
    "trap %Q EXIT",
    "cd d",
    "command cd d",
    "%R",
];

const SIMPLE: &[&str] = &[
    "%P",
    "%P %W",
    "%P %W",
    "%P %W %W",
    "%P %W %R",
    "%R %P %W",
    "V=%W %P",
    "echo %W",
    "echo %W %R",
    "env V=1 %S",
    "nice -n 1 %S",
    "timeout -k 9 9 %S",
    "nohup %S",
    "stdbuf -oL %S",
    "command %S",
    "xargs %P",
    "xargs -I{} %P {} <fa",
    "find d -maxdepth 0 -exec %P {} \\;",
    "find d -maxdepth 0 -exec %P {} + -exec %P %W \\;",
];

const PROGRAMS: &[&str] = &[
    "pa",
    "pb",
    "pc",
    "pd",
    "pa",
    "pb",
    "pc",
    "pd",
    "\\pa",
    "p'b'",
    "\"pc\"",
    "p\\\nd",
    "$'p\\x61'",
    "{pb,a}",
    "p{c,d}",
];

const WORDS: &[&str] = &[
    "a",
    "-x",
    "pd",
    "fa",
    "%W%W",
    "'%S'",
    "'$(pd)'",
    "\"a b\"",
    "\"$(%L)\"",
    "$(%L)",
    "`%S`",
    "\"`%S`\"",
    "<(%L)",
    "$v",
    "\"$v\"",
    "${u:-%W}",
    "\"${u:-%W}\"",
    "${v#%W}",
    "${#v}",
    "$((1+2))",
    "\\$\\(pd\\)",
    "a#b",
    "{a,b}",
    "f*",
    "\\;",
    "\"\\\"\"",
    "$'\\''",
    "\"'\"",
    "'\"'",
    "\\\n",
    "\"$(cat <<'E'\n) %S '\nE\n)\"",
    "]]",
    "}",
    "done",
];

const FILES: &[&str] = &["fa", "fb", "fc", "'f d'", "f\"e\"", "f\\g", "2", "{fh}"];

const REDIRECTS: &[&str] =
    &[">%F", "> %F", ">>%F", "2>%F", "&>%F", ">|%F", "<>%F", ">&%F", "<fa", "2>&1", ">&-", "<<<%W"];

const NOISE: &[&str] = &[
    "'", "\"", "`", "\\", "$", "(", ")", "{", "}", "#", "\n", "\\\n", " ", ";", "&", "|", "<", ">",
    "-", "=", "!", ",", "[", "]", "$(", "${", " pd ", "E", "\t",
];

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % bound
    }

    fn fill(&mut self, kind: char, depth: usize) -> String {
        let templates = match kind {
            'L' => LISTS,
            'C' => COMMANDS,
            'S' => SIMPLE,
            'P' => PROGRAMS,
            'W' => WORDS,
            'F' => FILES,
            'R' => REDIRECTS,
            _ => return format!("'{}'", self.fill('L', depth + 1).replace('\'', r"'\''")),
        };
        // The first of each kind leads to no deeper one of it.
        let is_deep = depth > 4 && !matches!(kind, 'P' | 'F');
        let mut pieces =
            templates[if is_deep { 0 } else { self.below(templates.len()) }].split('%');
        let mut text = pieces.next().unwrap().to_owned();
        for piece in pieces {
            text += &self.fill(piece.chars().next().unwrap(), depth + 1);
            text += &piece[1..];
        }
        text
    }
}

pub fn line(seed: u64) -> String {
    let mut random = Random(seed);
    let mut line = random.fill('L', 0);
    for _ in 0..random.below(3) {
        let at = random.below(line.len() + 1);
        match random.below(3) {
            0 if at < line.len() => drop(line.remove(at)),
            _ => line.insert_str(at, NOISE[random.below(NOISE.len())]),
        }
    }
    line
}
