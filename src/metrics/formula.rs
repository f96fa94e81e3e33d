//! Arithmetic over named terms.

use anyhow::{Result, bail, ensure};

pub const LONGEST: usize = 1024;
pub const DEEPEST: usize = 32;
pub const MOST_TERMS: usize = 16;

#[derive(Debug, Clone, PartialEq)]
pub struct Name {
    pub text: String,
    /// In braces a name is always an event, even if a metric has it too.
    pub braced: bool,
}

#[derive(Debug, Clone, PartialEq)]
enum Node {
    Number(f64),
    Term(usize),
    Operation(char, Box<(Node, Node)>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Formula {
    pub text: String,
    /// Each name once, in order of appearance.
    pub names: Vec<Name>,
    root: Node,
}

impl Node {
    /// Most operands are leaves, which are not worth a call.
    #[inline(always)]
    fn operand(&self, terms: &[f64]) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Term(index) => terms[*index],
            Self::Operation(..) => self.value(terms),
        }
    }

    fn value(&self, terms: &[f64]) -> f64 {
        match self {
            Self::Number(_) | Self::Term(_) => self.operand(terms),
            Self::Operation(operator, operands) => {
                match (operator, operands.0.operand(terms), operands.1.operand(terms)) {
                    ('+', left, right) => left + right,
                    ('-', left, right) => left - right,
                    ('*', left, right) => left * right,
                    // Not infinity, which a later division would turn into a plausible zero.
                    (_, _, 0.0) => f64::NAN,
                    (_, left, right) => left / right,
                }
            }
        }
    }

    /// The power of `scale` by which the value grows when each counted term does; `None` if there is no such power.
    fn degree(&self, is_count: &dyn Fn(usize) -> bool) -> Option<i32> {
        match self {
            Self::Number(_) => Some(0),
            Self::Term(index) => Some(is_count(*index).into()),
            Self::Operation(operator, operands) => {
                match (operator, operands.0.degree(is_count)?, operands.1.degree(is_count)?) {
                    ('*', left, right) => Some(left + right),
                    ('/', left, right) => Some(left - right),
                    (_, left, right) => (left == right).then_some(left),
                }
            }
        }
    }
}

impl Formula {
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(text.len() <= LONGEST, "a formula may have {LONGEST} characters at most");
        let mut parser = Parser { rest: text, names: Vec::new() };
        let root = parser.sum(0)?;
        if parser.peek().is_some() {
            bail!("expected +, -, * or / before '{}'", parser.rest);
        }
        Ok(Self { text: text.trim().to_owned(), names: parser.names, root })
    }

    /// The count of one event, however it is spelt.
    pub fn of_event(text: &str) -> Self {
        Self { text: format!("{{{text}}}"), names: vec![Name { text: text.into(), braced: true }], root: Node::Term(0) }
    }

    /// `terms` follows `names`. A division by zero gives no value.
    pub fn value(&self, terms: &[f64]) -> Option<f64> {
        Some(self.root.value(terms)).filter(|value| value.is_finite())
    }

    /// Whether scaling all the counted terms alike leaves the value unchanged, as in a ratio of two of them.
    pub fn ignores_scale(&self, is_count: &dyn Fn(usize) -> bool) -> bool {
        self.root.degree(is_count) == Some(0)
    }
}

struct Parser<'a> {
    rest: &'a str,
    names: Vec<Name>,
}

impl<'a> Parser<'a> {
    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start();
        self.rest.chars().next()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn chain(
        &mut self,
        operators: [char; 2],
        depth: usize,
        operand: fn(&mut Self, usize) -> Result<Node>,
    ) -> Result<Node> {
        let mut node = operand(self, depth)?;
        while let Some(operator) = self.peek().filter(|next| operators.contains(next)) {
            self.take(1);
            node = Node::Operation(operator, Box::new((node, operand(self, depth)?)));
        }
        Ok(node)
    }

    fn sum(&mut self, depth: usize) -> Result<Node> {
        self.chain(['+', '-'], depth, |parser, depth| parser.chain(['*', '/'], depth, Self::operand))
    }

    fn operand(&mut self, depth: usize) -> Result<Node> {
        ensure!(depth <= DEEPEST, "a formula may nest {DEEPEST} levels deep at most");
        match self.peek() {
            Some('-') => {
                self.take(1);
                Ok(Node::Operation('*', Box::new((Node::Number(-1.0), self.operand(depth + 1)?))))
            }
            Some('(') => {
                self.take(1);
                let inner = self.sum(depth + 1)?;
                ensure!(self.peek() == Some(')'), "a ( lacks its )");
                self.take(1);
                Ok(inner)
            }
            Some('{') => {
                let Some(end) = self.rest.find('}') else { bail!("a {{ lacks its }}") };
                let text = self.take(end + 1)[1..end].trim();
                ensure!(!text.is_empty(), "{{}} names no event");
                self.term(text, true)
            }
            Some('0'..='9' | '.') => self.number(),
            Some('a'..='z' | 'A'..='Z' | '_') => {
                let text = self.take(self.word_length());
                self.term(text, false)
            }
            Some(_) => bail!("expected a number, a name or ( at '{}'", self.rest),
            None => bail!("the formula ends where a number or a name should stand"),
        }
    }

    fn word_length(&self) -> usize {
        self.rest.find(|c: char| !c.is_ascii_alphanumeric() && !"_.:".contains(c)).unwrap_or(self.rest.len())
    }

    fn number(&mut self) -> Result<Node> {
        let mut word = self.take(self.word_length()).to_owned();
        if word.ends_with(['e', 'E']) && !word.starts_with("0x") && self.rest.starts_with(['-', '+']) {
            word += self.take(1);
            word += self.take(self.word_length());
        }
        let hex = word.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
        match hex.map(|number| number as f64).or_else(|| word.parse().ok()) {
            Some(number) if number.is_finite() => Ok(Node::Number(number)),
            _ => bail!("'{word}' is not a number"),
        }
    }

    fn term(&mut self, text: &str, braced: bool) -> Result<Node> {
        let name = Name { text: text.into(), braced };
        let index = self.names.iter().position(|known| *known == name).unwrap_or(self.names.len());
        if index == self.names.len() {
            ensure!(index < MOST_TERMS, "a formula may use {MOST_TERMS} names at most");
            self.names.push(name);
        }
        Ok(Node::Term(index))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn value(text: &str, terms: &[f64]) -> Option<f64> {
        Formula::parse(text).unwrap().value(terms)
    }

    #[test]
    fn precedence_names_and_constants() {
        assert_eq!(value("1000 * L2_LINES_IN:SELF:ANY / instructions", &[6.0, 2000.0]), Some(3.0));
        assert_eq!(value("8 - 2 - 1 + 2*-3 + 0x10 + 5e-1", &[]), Some(15.5));
        assert_eq!(value("{cpu/event=0x3c,any=1/} / (a + a)", &[6.0, 1.0]), Some(3.0));
    }

    #[test]
    fn a_division_by_zero_anywhere_gives_no_value() {
        assert_eq!(value("1 / (1 / a)", &[0.0]), None);
    }

    #[test]
    fn limits_are_stated() {
        let error = |text: String| Formula::parse(&text).unwrap_err().to_string();
        assert!(error(format!("{}1{}", "(".repeat(40), ")".repeat(40))).contains("32 levels"));
        assert!(error("-".repeat(900) + "1").contains("32 levels"));
        assert!(error("(".repeat(1_000_000)).contains("1024 characters"));
    }

    fn expression() -> impl Strategy<Value = (String, f64)> {
        (1..100u8).prop_map(|n| (n.to_string(), f64::from(n))).prop_recursive(5, 24, 2, |inner| {
            (inner.clone(), 0..3usize, inner).prop_map(|((a, x), operator, (b, y))| {
                (format!("({a} {} {b})", ['+', '-', '*'][operator]), [x + y, x - y, x * y][operator])
            })
        })
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]
        #[test]
        fn agrees_with_rust((text, expected) in expression()) {
            prop_assert_eq!(value(&text, &[]), Some(expected));
        }

        #[test]
        fn any_text_is_refused_or_gives_a_finite_value(text in "[-+*/(){} a-cex0-9._:é]{0,24}") {
            if let Ok(formula) = Formula::parse(&text) {
                prop_assert!(formula.value(&vec![2.0; formula.names.len()]).is_none_or(f64::is_finite));
            }
        }
    }
}
