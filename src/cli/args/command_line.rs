//! A command that is given as one argument.

use std::ffi::OsString;

#[derive(Debug, Clone, PartialEq)]
pub struct CommandLine(pub Vec<OsString>);

/// Whether it has a pipe, a variable, a pattern or anything else beyond words and quotes.
fn needs_shell(line: &str) -> bool {
    let mut quote = None;
    let mut characters = line.chars();
    while let Some(c) = characters.next() {
        match (quote, c) {
            (Some(open), _) if open == c => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => _ = characters.next(),
            (_, '$' | '`') => return true,
            (None, '\'' | '"') => quote = Some(c),
            (None, _) if "|&;<>()*?[~\n".contains(c) => return true,
            _ => {}
        }
    }
    let assigned = line.split_whitespace().next().and_then(|first| first.split_once('='));
    assigned.is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

/// A shell's start would be counted against the command, so there is one only where the line needs it.
pub fn parse(line: &str) -> Result<CommandLine, String> {
    let line = line.trim();
    let words = match needs_shell(line) {
        true => ["sh", "-c", line].map(String::from).into(),
        false => shell_words::split(line).map_err(|error| error.to_string())?,
    };
    if words.is_empty() {
        return Err("expected a command, such as 'gzip -1 data'".into());
    }
    Ok(CommandLine(words.into_iter().map(OsString::from).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_runs_only_a_line_that_needs_one() {
        let words = |line| parse(line).map(|CommandLine(words)| words.join(",".as_ref()).into_string().unwrap());
        assert_eq!(words(" gzip --level=1 'my data'\r\n").unwrap(), "gzip,--level=1,my data");
        assert_eq!(words(r#"sh -c 'a | "$b"' "c;d" \*"#).unwrap(), r#"sh,-c,a | "$b",c;d,*"#);
        for line in ["a | b", "a > b", r#"a "$b""#, "N=2 make", "wc *.c"] {
            assert_eq!(words(line).unwrap(), format!("sh,-c,{line}"));
        }
        assert!(words(" ").is_err() && words("a 'b").unwrap_err().contains("quote"));
    }
}
