//! The sections of a report together.

use super::section::{Section, Verdict};
use crate::{
    base::text::{counted, is_active, printable},
    output::text::hanging,
};
use maud::{DOCTYPE, Markup, PreEscaped, html};

const STYLE: &str = include_str!("../../../assets/report.css");
/// Should some text ever get past the escaping, a browser still runs and fetches nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub struct Page(pub Vec<Section>);

fn banner(verdict: &Verdict) -> Markup {
    html! { p class={ "verdict " (verdict.tone.into_str()) } { strong { (verdict.word) } " " (verdict.text) } }
}

impl Page {
    /// With several results, all their verdicts come before any evidence.
    fn overview(&self) -> Vec<&Section> {
        let main = Vec::from_iter(self.0.iter().filter(|section| !section.is_detail));
        if main.len() > 1 { main } else { Vec::new() }
    }

    pub fn text(&self) -> String {
        let mut overview = Vec::new();
        for Section { title, verdict, .. } in self.overview() {
            overview.extend(hanging(&format!("{:<10} ", verdict.word), title));
        }
        let mut blocks = vec![overview];
        for Section { title, verdict, text, .. } in &self.0 {
            blocks.push([hanging("== ", title), verdict.lines()].concat());
            blocks.push(text.clone());
        }
        let joined =
            |lines: &Vec<String>| Vec::from_iter(lines.iter().map(|line| printable(line.trim_end()))).join("\n");
        let blocks = blocks.iter().map(|lines| joined(lines).trim_matches('\n').to_owned());
        Vec::from_iter(blocks.filter(|block| !block.is_empty())).join("\n\n") + "\n"
    }

    pub fn html(&self) -> String {
        let overview = self.overview();
        let title = match self.0.first() {
            Some(first) if overview.is_empty() => first.title.clone(),
            _ => counted(overview.len() as u64, "result"),
        };
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (title) }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    @if !overview.is_empty() {
                        section {
                            h1 { (title) }
                            @for section in &overview { h3 { (section.title) } (banner(&section.verdict)) }
                        }
                    }
                    @for section in &self.0 {
                        section { h1 { (section.title) } (banner(&section.verdict)) (section.html) }
                    }
                    footer { "Made by pmctop " (env!("CARGO_PKG_VERSION")) "." }
                }
            }
        };
        // HTML's escaping lets control characters and direction overrides stand.
        page.into_string().replace(|c| c != '\n' && is_active(c), "?") + "\n"
    }
}
