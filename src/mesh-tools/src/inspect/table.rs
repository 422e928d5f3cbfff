//! Columns of text.

use std::fmt::{self, Display};

pub struct Table {
    rows: Vec<Vec<String>>,
    /// How many columns are set to the left. The others are numbers.
    names: usize,
}

impl Table {
    pub fn new(headings: &[&str], names: usize) -> Self {
        Self { rows: vec![headings.iter().map(|&heading| heading.to_owned()).collect()], names }
    }

    /// A name from a file must not steer the terminal.
    pub fn row(&mut self, fields: &[&dyn Display]) {
        self.rows.push(fields.iter().map(|field| field.to_string().replace(char::is_control, "\u{fffd}")).collect());
    }

    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WIDEST: usize = 60;
        let widest = |column: usize| self.rows.iter().map(|row| row[column].chars().count()).fold(0, usize::max);
        let widths: Vec<usize> = (0..self.rows[0].len()).map(|column| widest(column).min(WIDEST)).collect();
        self.rows.iter().try_for_each(|row| {
            let padded = row.iter().zip(&widths).enumerate().map(|(column, (field, &width))| {
                if column < self.names { format!("{field:<width$}") } else { format!("{field:>width$}") }
            });
            writeln!(f, "{}", padded.collect::<Vec<_>>().join("  "))
        })
    }
}
