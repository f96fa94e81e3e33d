//! A piece of advice, with the command that carries it out.

#[derive(Debug, Clone)]
pub struct Remedy {
    pub text: String,
    /// For a root shell. It holds no task's name.
    pub command: Option<String>,
}

impl Remedy {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), command: None }
    }

    /// `action` is a sentence without its full stop.
    pub fn run(action: &str, command: String) -> Self {
        Self { text: format!("{action}: run '{command}'."), command: Some(command) }
    }

    pub fn after(self, reason: &str) -> Self {
        Self { text: format!("{reason} {}", self.text), ..self }
    }

    pub fn and(self, remark: &str) -> Self {
        Self { text: format!("{} {remark}", self.text), ..self }
    }

    /// The first that is possible, with the second as an alternative. The command is the first one's.
    pub fn either(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        match (first, second) {
            (Some(first), Some(second)) => {
                let mut letters = second.text.chars();
                let initial = letters.next()?.to_ascii_lowercase();
                Some(first.and(&format!("Or {initial}{}", letters.as_str())))
            }
            (first, second) => first.or(second),
        }
    }
}

/// A path as one word of a command, unless it has a character that double quotes do not tame in every shell.
pub fn shell_word(path: &str) -> Option<String> {
    if path.chars().all(|c| c.is_ascii_alphanumeric() || "/._-@:,+".contains(c)) {
        return Some(path.into());
    }
    let is_tame = path.chars().all(|c| !c.is_control() && !"'\"$`!".contains(c));
    is_tame.then(|| format!("\"{}\"", path.replace('\\', "\\\\")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cgroups_name_cannot_run_as_a_command() {
        let words = ["/a/cpu.max", "/a\\x2db; c", "/$(reboot)", "/a\nb"].map(shell_word);
        assert_eq!(words, [Some("/a/cpu.max".into()), Some(r#""/a\\x2db; c""#.into()), None, None]);
    }
}
