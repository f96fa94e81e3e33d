//! Has the linker put the functions that the monitor runs side by side. The kernel maps code in pieces of 64 KB, and
//! scattered among the rest, that quarter of the code would keep nearly all of it in memory.

use std::{env, path::Path, process::Command};

const SCRIPT: &str = "assets/function_order.ld";

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// GNU ld and lld take a script that adds to their own. gold and mold do not, and the program works without it.
fn linker_takes(argument: &str) -> bool {
    let mut rustc = Command::new(variable("RUSTC"));
    // With no input, `-` is an empty crate, which links as a test.
    rustc.args(["-", "--test", "--target", &variable("TARGET"), "--out-dir", &variable("OUT_DIR")]);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg(format!("-Clink-arg={argument}")).output().is_ok_and(|output| output.status.success())
}

fn main() {
    println!("cargo::rerun-if-changed={SCRIPT}");
    let argument = format!("-T{}", Path::new(&variable("CARGO_MANIFEST_DIR")).join(SCRIPT).display());
    if variable("PROFILE") == "release" && linker_takes(&argument) {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
}
