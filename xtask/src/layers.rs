//! Holds the crates to the table that says which may use which.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde_json::Value;

pub const DOCUMENT: &str = "docs/architecture.md";
const PREFIX: &str = "askfirst";

/// Each crate, with the crates that its row names.
type Table = BTreeMap<String, BTreeSet<String>>;

pub fn check(document: &str, metadata: &Value) -> Result<()> {
    let faults = faults(&read_table(document), &read_dependencies(metadata));
    ensure!(faults.is_empty(), "{DOCUMENT} and the crates disagree:\n  {}", faults.join("\n  "));
    Ok(())
}

fn faults(table: &Table, crates: &Table) -> Vec<String> {
    let named: BTreeSet<&String> = table.keys().chain(table.values().flatten()).collect();
    let mut faults: Vec<String> = named
        .into_iter()
        .filter(|name| !crates.contains_key(*name))
        .map(|name| format!("the table names {name}, which is no crate"))
        .collect();
    for (name, dependencies) in crates {
        if !table.contains_key(name) {
            faults.push(format!("{name} has no row"));
            continue;
        }
        let allowed = reachable(table, name);
        let forbidden = dependencies.iter().filter(|used| !allowed.contains(used.as_str()));
        faults.extend(forbidden.map(|used| format!("{name} may not use {used}")));
    }
    faults
}

fn reachable<'a>(table: &'a Table, start: &'a str) -> BTreeSet<&'a str> {
    let mut seen = BTreeSet::new();
    let mut queue = vec![start];
    while let Some(name) = queue.pop() {
        if seen.insert(name) {
            queue.extend(table.get(name).into_iter().flatten().map(String::as_str));
        }
    }
    seen
}

/// Reads rows such as ``| `askfirst-store` | its job | session, jobs |``.
fn read_table(document: &str) -> Table {
    let rows: Vec<(&str, &str)> = document
        .lines()
        .filter_map(|line| {
            let (name, rest) = line.trim().strip_prefix("| `")?.split_once("` |")?;
            let (_job, uses) = rest.strip_suffix('|')?.rsplit_once('|')?;
            name.starts_with(PREFIX).then_some((name, uses.trim()))
        })
        .collect();
    let expand = |uses: &str| match uses {
        "" => BTreeSet::new(),
        "all" => rows.iter().map(|(name, _)| name.to_string()).collect(),
        _ => uses.split(',').map(|short| format!("{PREFIX}-{}", short.trim())).collect(),
    };
    rows.iter().map(|(name, uses)| (name.to_string(), expand(uses))).collect()
}

/// What each published crate uses of the others. Its tests may use anything.
fn read_dependencies(metadata: &Value) -> Table {
    let name = |item: &Value| item["name"].as_str().unwrap_or_default().to_owned();
    items(&metadata["packages"])
        .filter(|package| package["publish"].is_null())
        .map(|package| {
            let used = items(&package["dependencies"])
                .filter(|used| used["path"].is_string() && used["kind"] != "dev");
            (name(package), used.map(name).collect())
        })
        .collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const TABLE: &str = "\
| crate | job | may use |
|---|---|---|
| `askfirst-a` | Lowest. | |
| `askfirst-b` | Middle. | a |
| `askfirst-c` | Top. | b |
| `askfirst` | The binary. | all |
";

    /// A name, and the name and kind of each dependency.
    type Crate<'a> = (&'a str, &'a [(&'a str, Option<&'a str>)]);

    fn faults_of(crates: &[Crate]) -> Vec<String> {
        let package = |(name, uses): &Crate| {
            let uses =
                uses.iter().map(|(name, kind)| json!({"name": name, "kind": kind, "path": ""}));
            json!({"name": name, "dependencies": uses.collect::<Value>()})
        };
        let metadata = json!({"packages": crates.iter().map(package).collect::<Value>()});
        faults(&read_table(TABLE), &read_dependencies(&metadata))
    }

    #[test]
    fn a_crate_may_use_what_its_row_reaches_and_its_tests_anything() {
        let faults = faults_of(&[
            ("askfirst-a", &[("askfirst-c", Some("dev"))]),
            ("askfirst-b", &[("askfirst-a", None)]),
            ("askfirst-c", &[("askfirst-a", None)]),
            ("askfirst", &[("askfirst-c", None)]),
        ]);
        assert_eq!(faults, [""; 0]);
    }

    #[test]
    fn a_new_arrow_a_missing_row_and_a_stale_row_are_each_named() {
        let faults = faults_of(&[
            ("askfirst-a", &[("askfirst-b", None)]),
            ("askfirst-b", &[]),
            ("askfirst-d", &[]),
            ("askfirst", &[]),
        ]);
        let expected = [
            "the table names askfirst-c, which is no crate",
            "askfirst-a may not use askfirst-b",
            "askfirst-d has no row",
        ];
        assert_eq!(faults, expected);
    }
}
