//! Makes cargo notice a new file of tests, which no `mod` line names.

fn main() {
    println!("cargo::rerun-if-changed=e2e");
}
