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
    Operation { operator: char, left: Box<Node>, right: Box<Node> },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Formula {
    pub text: String,
    /// Each name once, in order of appearance.
    pub names: Vec<Name>,
    root: Node,
}

impl Node {
    fn operation(operator: char, left: Self, right: Self) -> Self {
        Self::Operation { operator, left: Box::new(left), right: Box::new(right) }
    }

    /// Most operands are leaves, which are not worth a call.
    fn operand(&self, terms: &[f64]) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Term(index) => terms[*index],
            Self::Operation { .. } => self.value(terms),
        }
    }

    fn value(&self, terms: &[f64]) -> f64 {
        let Self::Operation { operator, left, right } = self else { return self.operand(terms) };
        let left = left.operand(terms);
        let right = right.operand(terms);
        match operator {
            '+' => left + right,
            '-' => left - right,
            '*' => left * right,
            // Not infinity, which a later division would turn into a plausible zero.
            _ if right == 0.0 => f64::NAN,
            _ => left / right,
        }
    }

    /// If every count is multiplied by some factor, the value is multiplied by this power of it: 1 for a sum of
    /// counts, 0 for a ratio. `None` if there is no such power, as for a count plus a constant.
    fn degree(&self, is_count: &dyn Fn(usize) -> bool) -> Option<i32> {
        match self {
            Self::Number(_) => Some(0),
            Self::Term(index) => Some(is_count(*index).into()),
            Self::Operation { operator, left, right } => {
                let left = left.degree(is_count)?;
                let right = right.degree(is_count)?;
                match operator {
                    '*' => Some(left + right),
                    '/' => Some(left - right),
                    _ if left == right => Some(left),
                    _ => None,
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

    fn sum(&mut self, depth: usize) -> Result<Node> {
        let mut node = self.product(depth)?;
        while let Some(operator @ ('+' | '-')) = self.peek() {
            self.take(1);
            node = Node::operation(operator, node, self.product(depth)?);
        }
        Ok(node)
    }

    fn product(&mut self, depth: usize) -> Result<Node> {
        let mut node = self.operand(depth)?;
        while let Some(operator @ ('*' | '/')) = self.peek() {
            self.take(1);
            node = Node::operation(operator, node, self.operand(depth)?);
        }
        Ok(node)
    }

    fn operand(&mut self, depth: usize) -> Result<Node> {
        ensure!(depth <= DEEPEST, "a formula may nest {DEEPEST} levels deep at most");
        match self.peek() {
            Some('-') => {
                self.take(1);
                Ok(Node::operation('*', Node::Number(-1.0), self.operand(depth + 1)?))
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
        // The sign of an exponent, as in 5e-1, is part of the number.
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
        assert_eq!(value("1e308 * a", &[10.0]), None);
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
        fn what_is_accepted_was_read_to_its_end(text in "[-+*/(){} ab0-2.é]{0,12}") {
            if let Ok(formula) = Formula::parse(&text) {
                // Anything that the parser had skipped would swallow the addition, or break the parentheses.
                let terms = vec![2.0; formula.names.len()];
                let plus_one = Formula::parse(&format!("({text}) + 1")).map(|whole| whole.value(&terms));
                prop_assert_eq!(plus_one.ok(), Some(formula.value(&terms).map(|value| value + 1.0)));
            }
        }
    }
}
