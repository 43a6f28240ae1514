//! The rules that a request offers, and those that a history suggests.

use askfirst_policy::{Answered, Context, Mode, Preset, TextOnly, offers, suggest};

use crate::setting::{Setting, action};

#[test]
fn an_offer_is_the_narrowest_useful_rule_and_no_wildcard_over_an_interpreter() {
    let table = r#"
        cd a && cargo test --lib 2>&1 | tail -n 3 => Bash(cargo test *), Bash(tail *)
        git -C a status -s; git status => Bash(git status *)
        git -C ../b log => Bash(cd ../b), Bash(git log *)
        git -c a=b log => Bash(git -c a=b log)
        git stash pop -q => Bash(git stash pop *)
        git config a b => Bash(git config a b)
        npm run build -- -w => Bash(npm run build *)
        npm run => Bash(npm run)
        cargo run -- a => Bash(cargo run *)
        aws s3 ls a => Bash(aws s3 ls *)
        docker run a sh => Bash(docker run a sh)
        docker compose exec a sh => Bash(docker compose exec a sh)
        make => Bash(make)
        ./tool pr a => Bash(./tool pr *)
        ./tool -a => Bash(./tool -a)
        ./tool bash => Bash(./tool bash)
        md5sum a => Bash(md5sum *)
        /bin/ls a => Bash(/bin/ls *)
        flake8 a => Bash(flake8 *)
        timeout 5 env CI=1 MODE=a pytest -q => Bash(MODE=a pytest *)
        bash -c 'ls $a' => Bash(ls *)
        bash a.sh => Bash(bash a.sh)
        /usr/bin/python3.12 a.py => Bash(/usr/bin/python3.12 a.py)
        python3 -m pytest a => Bash(python3 -m pytest *)
        node -e 'a(2 * "b")' => Bash(node -e "a(2 \* \"b\")")
        npx tsc -p . => Bash(npx tsc *)
        npx -y a b => Bash(npx -y a b)
        uv run python a => Bash(uv run python a)
        sudo apt install a => Bash(sudo apt install a)
        rm -rf a '' => Bash(rm -rf a "")
        find . -delete => Bash(find . -delete)
        find . -exec wc {} + => Bash(find *), Bash(wc *)
        n=$(ls) => Bash(ls *), Bash(n=*)
        ls > logs/a => Edit(./logs/**), Bash(ls *)
        @Write a.md => Edit(./a.md)
        @Write app/[id]/a => Edit(./app/\[id]/**)
        @Write /tmp/a/b => Edit(//tmp/a/b)
        @Read /usr/include/a.h => Read(//usr/include/**)
        @Read /etc/hosts => Read(//etc/hosts)
        @Read ~/notes.md => Read(~/notes.md)
        @Grep ../lib => Read(~/lib/**)
        @WebFetch https://a.test/b => WebFetch(domain:a.test)
        @mcp__a__b => mcp__a__b
        @Task => Task
        @Grep ~ =>
        @Read / =>
        @mcp__a__* =>
        @mcp__a =>
        @Bash(ls) =>
        @Write .git/a =>
        @Read a =>
        N=$(ls) =>
        python3 "$a" =>
        rm *.o =>
        ls; $a =>
        a 1; b 1; c 1; d 1; e 1; f 1; g 1; h 1; i 1 =>"#;
    for row in table.lines().skip(1) {
        let (call, offered) = row.trim().split_once(" =>").unwrap();
        assert_eq!(Setting::new().offers(call).join(", "), offered.trim(), "{call}");
    }
    assert_eq!(Setting::new().offers("a 1; b 1; c 1; d 1; e 1; f 1; g 1; h 1").len(), 8);
    assert!(Setting::new().offers("node -e 'a\nb'").is_empty());
    assert!(Setting::new().offers(&format!("node {}", "a".repeat(200))).is_empty());
    assert_eq!(Setting::new().allow(&["Bash(ls *)"]).offers("ls | wc"), ["Bash(wc *)"]);
}

/// Each call comes with how often it was allowed; 0 means that it was denied.
fn suggested(setting: &Setting, history: &[(&str, usize)]) -> Vec<String> {
    let answered = |&(call, times): &(&str, usize)| {
        vec![
            Answered { action: action(call), preset: Preset::ReadOnly, allowed: times > 0 };
            times.max(1)
        ]
    };
    let history: Vec<_> = history.iter().flat_map(answered).collect();
    let suggestions = setting.context(|context| suggest(context, &history));
    suggestions.iter().map(|it| format!("{} {}", it.count, it.rule)).collect()
}

#[test]
fn suggestions_come_with_the_prompts_that_each_would_have_saved() {
    let history = [
        ("cargo test a | tail", 4),
        ("cargo test b", 3),
        ("ls", 9),
        ("@Write src/a/b", 2),
        ("@Write src/c", 1),
        ("$a", 9),
    ];
    assert_eq!(
        suggested(&Setting::new().allow(&["Bash(ls *)"]), &history),
        ["7 Bash(cargo test *)", "4 Bash(tail *)", "3 Edit(./src/**)"]
    );
    let calls: Vec<_> = (1..=12).map(|times| (format!("tool{times} a"), times)).collect();
    let mut history: Vec<_> = calls.iter().map(|(call, times)| (call.as_str(), *times)).collect();
    history.push(("ls | wc | head | cat | sort", 13));
    let best: Vec<_> =
        (3..=12).rev().map(|times| format!("{times} Bash(tool{times} a *)")).collect();
    assert_eq!(suggested(&Setting::new(), &history), best);
}

#[test]
fn no_suggestion_alone_or_with_others_covers_a_denied_call() {
    let history = [
        ("git push a", 9),
        ("git push --force", 0),
        ("cat a", 5),
        ("wc b", 4),
        ("cat c | wc", 0),
        ("pwd", 0),
    ];
    assert_eq!(suggested(&Setting::new(), &history), ["5 Bash(cat *)"]);
    assert!(suggested(&Setting::new().allow(&["Bash(wc *)"]), &history).is_empty());
    assert_eq!(
        suggested(&Setting::new().deny(&["Bash(git push --force)"]), &history),
        ["5 Bash(cat *)"]
    );
}

#[test]
fn no_offer_covers_a_folder_that_holds_the_workspace_or_the_home_folder() {
    let workspace = Context::new("/srv/a/app".as_ref(), &TextOnly);
    let context = Context { home: Some("/var/b/me".as_ref()), ..workspace };
    let count = |call| offers(&context, &action(call)).len();
    assert_eq!(["@Grep /srv/a", "@Grep /var/b", "@Grep /var/c"].map(count), [0, 0, 1]);
}

#[test]
fn of_two_suggestions_that_exclude_each_other_the_one_that_saves_more_for_each_rule_wins() {
    let with = |pair, one| {
        suggested(&Setting::new(), &[("cat a | wc", pair), ("ls", one), ("cat b | ls", 0)])
    };
    // The order in which the two are compared changes from run to run.
    for _ in 0..12 {
        assert_eq!(with(19, 10), ["10 Bash(ls *)"]);
        assert_eq!(with(21, 10), ["21 Bash(cat *)", "21 Bash(wc *)"]);
    }
}

#[test]
fn a_logged_call_is_judged_under_its_own_preset_as_one_that_was_asked_about() {
    let rules = |call, preset| {
        let history = [Answered { action: action(call), preset, allowed: true }];
        let setting = Setting::new().mode(Mode::BypassPermissions);
        let suggestions = setting.context(|context| suggest(context, &history));
        suggestions.iter().map(|it| it.rule.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(rules("ls > a", Preset::ReadOnly), ["Edit(./a)", "Bash(ls *)"]);
    assert_eq!(rules("ls > a", Preset::WorkspaceWrite), ["Bash(ls *)"]);
    assert_eq!(rules("@Read a", Preset::ReadOnly), ["Read(./a)"]);
}
