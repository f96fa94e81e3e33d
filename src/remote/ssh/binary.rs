//! This program's own file, for `--copy`.

use anyhow::{Context, Result, ensure};
use elf::{ElfBytes, abi::PT_INTERP, endian::AnyEndian};
use std::env::consts::ARCH;

pub struct Binary {
    pub bytes: Vec<u8>,
}

impl Binary {
    /// Fails unless it is static.
    pub fn own() -> Result<Self> {
        let bytes = std::fs::read("/proc/self/exe").context("--copy cannot read pmctop's own file")?;
        let segments = ElfBytes::<AnyEndian>::minimal_parse(&bytes)?.segments();
        ensure!(
            segments.into_iter().flatten().all(|segment| segment.p_type != PT_INTERP),
            "--copy needs a static pmctop, and this one needs this machine's libraries: run the static binary \
             pmctop-{ARCH}, which 'scripts/dist {ARCH}' builds, or install pmctop on the hosts"
        );
        Ok(Self { bytes })
    }

    /// `system` is what `uname -sm` printed on the host.
    pub fn require_fit(system: &str) -> Result<()> {
        let architecture = system.strip_prefix("Linux ").with_context(|| format!("it is {system}, and not Linux"))?;
        ensure!(
            architecture == ARCH,
            "it is {architecture}, and this pmctop is for {ARCH}: install pmctop-{architecture} there as pmctop, and \
             leave out --copy"
        );
        Ok(())
    }
}
