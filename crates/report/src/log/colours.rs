//! Turns a terminal's colours into CSS classes, and drops every other escape code.
//!
//! There are eight colours, which the style sheet keeps legible in light and in dark. Finer ones take the nearest.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
use buildmend_model::text::is_hidden;

/// In the order of their codes, whose three bits stand for red, green and blue.
const COLOURS: [&str; 8] = [
    "grey", "red", "green", "yellow", "blue", "magenta", "cyan", "white",
];

#[derive(Default, Clone, Copy, PartialEq)]
struct Style {
    colour: Option<u16>,
    background: Option<u16>,
    bold: bool,
    faint: bool,
    italic: bool,
    underlined: bool,
}

impl Style {
    fn classes(self) -> String {
        let name = |colour: u16| COLOURS[usize::from(colour % 8)];
        let background = self.background.map(|colour| format!("on-{}", name(colour)));
        let effects = [
            (self.bold, "bold"),
            (self.faint, "faint"),
            (self.italic, "italic"),
            (self.underlined, "underlined"),
        ];
        let effects = effects
            .into_iter()
            .filter_map(|(is_on, class)| is_on.then_some(class));
        self.colour
            .map(name)
            .into_iter()
            .chain(background.as_deref())
            .chain(effects)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

/// A style lasts from line to line. An escape code that is left open ends with its line.
#[derive(Default)]
pub(super) struct Painter {
    style: Style,
    runs: Vec<(Style, String)>,
}

impl Painter {
    pub(super) fn is_plain(&self) -> bool {
        self.style == Style::default()
    }

    pub(super) fn paint(&mut self, line: &str) -> Vec<(String, String)> {
        let mut parser = Parser::<DefaultCharAccumulator>::new();
        line.bytes().for_each(|byte| parser.advance(self, byte));
        self.runs
            .drain(..)
            .map(|(style, text)| (style.classes(), text))
            .collect()
    }
}

impl Perform for Painter {
    fn print(&mut self, c: char) {
        match self.runs.last_mut() {
            _ if is_hidden(c) => {}
            Some((style, text)) if *style == self.style => text.push(c),
            _ => self.runs.push((self.style, c.into())),
        }
    }

    fn execute(&mut self, byte: u8) {
        self.print(byte.into());
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _: bool, action: u8) {
        if action != b'm' || !intermediates.is_empty() {
            return;
        }
        let style = &mut self.style;
        let mut codes = params.iter().flatten().copied();
        while let Some(code) = codes.next() {
            match code {
                0 => *style = Style::default(),
                1 => style.bold = true,
                2 => style.faint = true,
                3 | 23 => style.italic = code == 3,
                4 | 24 => style.underlined = code == 4,
                22 => (style.bold, style.faint) = (false, false),
                30..=37 | 90..=97 => style.colour = Some(code % 10),
                38 => style.colour = nearest(&mut codes),
                39 => style.colour = None,
                40..=47 | 100..=107 => style.background = Some(code % 10),
                48 => style.background = nearest(&mut codes),
                49 => style.background = None,
                _ => {}
            }
        }
    }
}

/// Reads `5;INDEX` or `2;RED;GREEN;BLUE`.
fn nearest(codes: &mut impl Iterator<Item = u16>) -> Option<u16> {
    let channels = match (codes.next()?, codes.next()?) {
        (5, basic @ ..16) => return Some(basic % 8),
        (5, cube @ ..232) => {
            [(cube - 16) / 36, (cube - 16) / 6 % 6, (cube - 16) % 6].map(|level| level * 51)
        }
        (5, grey @ ..256) => [(grey - 232) * 11; 3],
        (2, red) => [red, codes.next()?, codes.next()?],
        _ => return None,
    };
    let brightest = channels.into_iter().max()?;
    let is_lit = |channel: u16| channel > brightest / 2;
    if brightest < 160 && channels.into_iter().all(is_lit) {
        return Some(0);
    }
    Some(
        (0..)
            .zip(channels)
            .map(|(bit, channel)| u16::from(is_lit(channel)) << bit)
            .sum(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_stay_and_links_and_titles_go() {
        let mut painter = Painter::default();
        let line = "\x1b[1;38;5;9merror\x1b[m:\t\x1b]8;;http://x\x1b\\a\x1b]0;title\x07\x1b[38;2;0;90;200;42mb";
        let runs = [("red bold", "error"), ("", ":\ta"), ("blue on-green", "b")];
        assert_eq!(
            painter.paint(line),
            runs.map(|(classes, text)| (classes.into(), text.into()))
        );
        assert_eq!(
            painter.paint("goes on"),
            [("blue on-green".into(), "goes on".into())]
        );
    }
}
