//! The names of hosts, from flags and from a file.

use crate::base::{file::read_text, text::printable};
use anyhow::{Result, anyhow, ensure};
use indexmap::IndexSet;
use std::{fmt, path::Path, str::FromStr};

/// Each one takes an ssh process and a thread.
const MOST_HOSTS: usize = 1024;
const LONGEST_NAME: usize = 255;
const LARGEST_FILE_KIB: u64 = 1024;
/// Enough for `user@host`, an IPv6 address and `ssh://host:port`. ssh hands a name to a shell in a ProxyCommand.
const PUNCTUATION: &str = "._-@:/%+[]";

/// A destination for ssh, as the user gave it. It cannot be taken for an option or for words of a shell.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Host(String);

impl FromStr for Host {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim();
        if name.is_empty() || name.len() > LONGEST_NAME {
            return Err(format!("a host's name has 1 to {LONGEST_NAME} characters"));
        }
        if let Some(odd) = name.chars().find(|&c| !c.is_alphanumeric() && !PUNCTUATION.contains(c)) {
            return Err(format!("a host's name cannot hold {odd:?}: options for a host belong in ssh's config file"));
        }
        if name.split(['@', '/', '[']).any(|part| part.starts_with('-')) {
            return Err("a host's name cannot start with '-'".into());
        }
        Ok(Self(name.into()))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl Host {
    pub fn name(&self) -> &str {
        &self.0
    }

    /// The hosts of the flags and then those of the file, each once.
    pub fn list(named: &[Self], file: Option<&Path>) -> Result<Vec<Self>> {
        let mut hosts = IndexSet::<Self>::from_iter(named.iter().cloned());
        if let Some(path) = file {
            hosts.extend(parse_file(&path.display().to_string(), &read_text(path, LARGEST_FILE_KIB)?)?);
        }
        ensure!(hosts.len() <= MOST_HOSTS, "there are {} hosts, and the limit is {MOST_HOSTS}", hosts.len());
        Ok(hosts.into_iter().collect())
    }
}

fn parse_file(file: &str, text: &str) -> Result<Vec<Host>> {
    let mut hosts = Vec::new();
    for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
        // Files that were joined have a byte order mark in the middle.
        let name = line.split('#').next().unwrap_or_default().trim_start_matches('\u{feff}').trim();
        if !name.is_empty() {
            let shown = || printable(name).chars().take(60).collect::<String>();
            hosts.push(name.parse().map_err(|why| anyhow!("{file}, line {}, '{}': {why}", index + 1, shown()))?);
        }
    }
    ensure!(!hosts.is_empty(), "{file} names no host: write one on each line");
    Ok(hosts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_never_an_option_or_shell_words() {
        for name in ["a", "root@db-1.example", "fe80::1%eth0", "ssh://me@[::1]:2222", "münchen"] {
            assert_eq!(name.parse::<Host>().unwrap().name(), name);
        }
        for name in ["", "-oProxyCommand", "me@-F", "ssh://-x", "a b", "a;b", "$(a)", "`a`", "a'", "a\x1b", "a\nb"] {
            assert!(name.parse::<Host>().is_err(), "{name}");
        }
    }

    #[test]
    fn a_file_is_read_as_people_save_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let list = |bytes: &[u8]| {
            std::fs::write(&file, bytes).unwrap();
            match Host::list(&["c".parse().unwrap()], Some(file.path())) {
                Ok(hosts) => Vec::from_iter(hosts.iter().map(Host::name)).join(" "),
                Err(error) => error.to_string(),
            }
        };
        let text = "\u{feff}# rack 1\r\n\r\n  a \t# top\r\nb\r\nc\r\na";
        assert_eq!(list(text.as_bytes()), "c a b");
        assert_eq!(list(&Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))), "c a b");
        assert!(list(b"a\r\n\r\nb -p 22\r\n").contains("line 3, 'b -p 22': a host's name cannot hold ' '"));
        assert!(list(b"# none\n").ends_with("names no host: write one on each line"));
        let many = Vec::from_iter((0..MOST_HOSTS).map(|number| format!("n{number}"))).join("\n");
        assert_eq!(list(many.as_bytes()), "there are 1025 hosts, and the limit is 1024");
    }
}
