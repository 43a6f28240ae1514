//! The repository's chores, run as `cargo xtask COMMAND`.

mod checks;
mod command;
mod layers;
mod setup;

use anyhow::{Result, bail};

const USAGE: &str = "\
usage: cargo xtask COMMAND

  test    set up, lint, and run every test
  lint    set up, then check format, lints, licences, docs and the crate table
  fmt     format all Rust code
  setup   fetch the programs and npm packages that the tests need";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["fmt"] => checks::format(&[]),
        ["setup"] => setup::all(),
        ["lint"] => setup::all().and_then(|()| checks::lint()),
        ["test"] => setup::all().and_then(|()| checks::lint()).and_then(|()| checks::test()),
        ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("{USAGE}"),
    }
}
