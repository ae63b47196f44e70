//! Tables that fit the page.

use super::page::{BOLD, PLAIN, Page};
use super::printable;
use anstyle::Style;
use textwrap::core::display_width;

const GUTTER: &str = "  ";
/// The least that is worth showing of the last column.
const LEAST_NAME: usize = 28;

#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    Text,
    Number,
    /// A number that goes first when room is short.
    SpareNumber,
}

pub type Cell = (Style, String);

pub fn plain(text: impl ToString) -> Cell {
    (PLAIN, text.to_string())
}

/// The last column may be cut short. Where even that is not enough, each row becomes a paragraph.
pub fn table<const N: usize>(page: &mut Page, columns: [(&str, Column); N], rows: Vec<[Cell; N]>) {
    let mut lines = vec![columns.map(|(title, _)| (BOLD, title.to_owned()))];
    lines.extend(
        rows.into_iter()
            .map(|row| row.map(|(style, text)| (style, printable(&text)))),
    );
    let widths: [usize; N] = std::array::from_fn(|index| {
        lines
            .iter()
            .map(|row| display_width(&row[index].1))
            .max()
            .unwrap_or(0)
    });
    let last = N - 1;
    let room_after = |kept: &[usize]| {
        page.width
            .saturating_sub(kept.iter().map(|&index| widths[index] + GUTTER.len()).sum())
    };

    let mut kept: Vec<usize> = (0..last).collect();
    if room_after(&kept) < widths[last].min(LEAST_NAME * 3 / 2) {
        kept.retain(|&index| columns[index].1 != Column::SpareNumber);
    }
    let room = room_after(&kept);
    if room < widths[last].min(LEAST_NAME) {
        return lines[1..]
            .iter()
            .for_each(|row| as_paragraph(page, &columns, row));
    }

    let pad = |index: usize, text: &str| " ".repeat(widths[index] - display_width(text));
    for row in &lines {
        let mut pieces = Vec::new();
        for &index in &kept {
            let (style, text) = &row[index];
            pieces.push(match columns[index].1 {
                Column::Text => (*style, format!("{text}{}{GUTTER}", pad(index, text))),
                _ => (*style, format!("{}{text}{GUTTER}", pad(index, text))),
            });
        }
        let (style, text) = &row[last];
        pieces.push(match columns[last].1 {
            Column::Text => (*style, cut(text, room)),
            _ => (*style, pad(last, text) + text),
        });
        // A row may end in empty cells.
        while pieces.pop_if(|it| it.1.trim_end().is_empty()).is_some() {}
        if let Some((_, text)) = pieces.last_mut() {
            text.truncate(text.trim_end().len());
        }
        page.line(&pieces);
    }
}

fn as_paragraph(page: &mut Page, columns: &[(&str, Column)], row: &[Cell]) {
    let phrase = |(&(title, column), (_, text)): (&(&str, Column), &Cell)| match column {
        Column::Text => Some(text.clone()),
        Column::Number => (!text.is_empty()).then(|| format!("{title} {text}")),
        Column::SpareNumber => None,
    };
    let mut phrases: Vec<String> = columns.iter().zip(row).filter_map(phrase).collect();
    // A name in the last column says what the row is about.
    if let [.., (_, Column::Text)] = columns
        && let Some(name) = phrases.pop()
    {
        page.line(&[plain(cut(&name, page.width))]);
        page.indented(PLAIN, GUTTER, &phrases.join(", "));
    } else {
        page.paragraph(PLAIN, &phrases.join(", "));
    }
}

fn cut(text: &str, room: usize) -> String {
    if display_width(text) <= room {
        return text.to_owned();
    }
    let mut used = 0;
    let fits = |character: &char| {
        used += display_width(character.encode_utf8(&mut [0; 4]));
        used < room
    };
    text.chars().take_while(fits).chain(['…']).collect()
}
