//! The folder of `check --dir`, with a file for each host.

use crate::{base::SCHEMA, output::json, remote::Host};
use anyhow::{Context as _, Result};
use serde_json::Value as Json;
use std::{
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};
use tempfile::NamedTempFile;

pub struct ResultFolder(PathBuf);

/// No two hosts get one name, and none gets a path or a hidden file.
fn file_name(host: &str) -> String {
    let name = host.replace('%', "%25").replace('/', "%2F");
    name.strip_prefix('.').map_or(name.clone(), |rest| format!("%2E{rest}")) + ".json"
}

impl ResultFolder {
    /// It tries a write, so that a bad path costs no soak.
    pub fn open(path: &Path) -> Result<Self> {
        let folder = Self(path.into());
        let tried = fs::create_dir_all(path).and_then(|()| folder.new_file());
        tried.with_context(|| format!("cannot write in {}", path.display()))?;
        Ok(folder)
    }

    /// The umask decides who may read it, as for any other file.
    fn new_file(&self) -> io::Result<NamedTempFile> {
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(&self.0)
    }

    /// An earlier result moves to a name that `*.json` does not match.
    fn replace(&self, name: &str, contents: &[u8]) -> io::Result<()> {
        let mut file = self.new_file()?;
        file.write_all(contents)?;
        let path = self.0.join(name);
        let mut backups = (1..).map(|number: u64| self.0.join(format!("{name}.~{number}~")));
        if path.exists()
            && let Some(backup) = backups.find(|backup| !backup.exists())
        {
            fs::rename(&path, backup)?;
        }
        file.persist(path)?;
        Ok(())
    }

    /// A host that gave nothing gets a file too, so that a later look at the folder cannot pass without it.
    pub fn keep(&self, host: &Host, result: Result<&Json, &String>) -> Result<()> {
        let mut contents = Vec::new();
        match result {
            Ok(result) => json::write(&mut contents, result),
            Err(error) => {
                json::write(&mut contents, &serde_json::json!({"schema": SCHEMA, "host": host.name(), "error": error}))
            }
        }
        contents.push(b'\n');
        let name = file_name(host.name());
        self.replace(&name, &contents).with_context(|| format!("cannot write {}", self.0.join(name).display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_stays_in_the_folder_and_an_earlier_one_is_kept() {
        assert_eq!(["../a", "a/b", "a%2Fb"].map(file_name), ["%2E.%2Fa.json", "a%2Fb.json", "a%252Fb.json"]);
        let parent = tempfile::tempdir().unwrap();
        let folder = ResultFolder::open(&parent.path().join("rack")).unwrap();
        for contents in ["first", "second", "third"] {
            folder.replace("a.json", contents.as_bytes()).unwrap();
        }
        let read = |name| fs::read_to_string(folder.0.join(name)).unwrap();
        assert_eq!(["a.json.~1~", "a.json.~2~", "a.json"].map(read), ["first", "second", "third"]);
        assert!(ResultFolder::open(&folder.0.join("a.json")).is_err());
    }
}
