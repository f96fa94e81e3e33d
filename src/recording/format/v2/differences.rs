//! Stores tables column by column, and each value as its difference from a guess. A column that was guessed right
//! takes no room, and in the others like values lie together, where deflate finds them.
//!
//! Writing and reading must guess alike, so one function describes a table to either `Coder`.

use super::{
    budget::reserve,
    wire::{FieldReader, FieldWriter, Wire, put_bytes, take_counted_bytes},
};
use crate::sample::TaskName;
use std::sync::Arc;

/// A writer takes each value, and a reader sets it. Each call is about the next column of the current row. `None` says
/// that the bytes are no such table, or that it is too large.
pub trait Coder: Sized {
    fn begin_table(&mut self) -> Option<()>;
    fn begin_row(&mut self);
    /// The row has nothing in this column.
    fn skip(&mut self);
    fn number(&mut self, number: &mut u64, guess: u64) -> Option<()>;
    /// For what has no differences: it is as guessed, or is stored whole.
    fn whole<T: Wire + Clone + PartialEq>(&mut self, value: &mut T, guess: &T) -> Option<()>;

    fn field<T: Field>(&mut self, value: &mut T, guess: &T) -> Option<()> {
        value.code(guess, self)
    }

    /// Only the number of the items.
    fn length<T>(&mut self, items: &mut Vec<T>, guess: usize, blank: impl FnMut() -> T) -> Option<()> {
        let mut length = items.len();
        self.field(&mut length, &guess)?;
        items.resize_with(reserve::<T>(length)?, blank);
        Some(())
    }
}

/// A type that a table can hold.
pub trait Field {
    fn code(&mut self, guess: &Self, coder: &mut impl Coder) -> Option<()>;
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn code(&mut self, guess: &Self, coder: &mut impl Coder) -> Option<()> {
                let mut number = *self as u64;
                coder.number(&mut number, *guess as u64)?;
                *self = number.try_into().ok()?;
                Some(())
            }
        }

        /// Two columns: whether it has a number, and the number.
        impl Field for Option<$type> {
            fn code(&mut self, guess: &Self, coder: &mut impl Coder) -> Option<()> {
                let mut is_some = self.is_some();
                coder.field(&mut is_some, &guess.is_some())?;
                if !is_some {
                    coder.skip();
                    return Some(());
                }
                coder.field(self.get_or_insert(0), &guess.unwrap_or(0))
            }
        }
    )*};
}

numbers!(u32, u64, usize);

impl Field for bool {
    fn code(&mut self, guess: &Self, coder: &mut impl Coder) -> Option<()> {
        let mut differs = u64::from(self != guess);
        coder.number(&mut differs, 0)?;
        *self = *guess != (differs != 0);
        Some(())
    }
}

impl Field for Option<char> {
    fn code(&mut self, guess: &Self, coder: &mut impl Coder) -> Option<()> {
        coder.whole(self, guess)
    }
}

// A text counts against the budget in each row that has it, although it is stored once.

impl Field for TaskName {
    fn code(&mut self, guess: &Self, coder: &mut impl Coder) -> Option<()> {
        coder.whole(self, guess)?;
        reserve::<u8>(self.len()).map(drop)
    }
}

impl Field for Option<Arc<str>> {
    fn code(&mut self, guess: &Self, coder: &mut impl Coder) -> Option<()> {
        coder.whole(self, guess)?;
        self.as_ref().map_or(Some(()), |text| reserve::<u8>(text.len()).map(drop))
    }
}

#[derive(Default)]
struct WrittenColumn {
    /// For a value that is stored whole, 1.
    differences: Vec<i64>,
    wholes: Vec<u8>,
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

impl WrittenColumn {
    /// A struct of the differences' common unit, the differences in that unit up to the last that is not 0, and the wholes.
    fn put(&self, out: &mut Vec<u8>) {
        let used = self.differences.iter().rposition(|&difference| difference != 0).map_or(0, |last| last + 1);
        let differences = &self.differences[..used];
        // The kernel counts many things in ticks or pages.
        let unit =
            differences.iter().map(|difference| difference.unsigned_abs()).fold(0, greatest_common_divisor) as i64;
        let mut bytes = Vec::new();
        for difference in differences {
            difference.wrapping_div(unit).put(&mut bytes);
        }
        let mut fields = FieldWriter::new(out);
        fields.put(&unit);
        fields.put_with(|out| put_bytes(&bytes, out));
        fields.put_with(|out| put_bytes(&self.wholes, out));
        fields.finish_struct();
    }
}

#[derive(Default)]
pub struct TableWriter {
    finished: Vec<Vec<WrittenColumn>>,
    columns: Vec<WrittenColumn>,
    next: usize,
}

impl TableWriter {
    fn next_column(&mut self) -> &mut WrittenColumn {
        self.next += 1;
        if self.columns.len() < self.next {
            self.columns.resize_with(self.next, WrittenColumn::default);
        }
        &mut self.columns[self.next - 1]
    }

    /// A struct of the tables, each of which is a struct of its columns.
    pub fn finish(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut tables = FieldWriter::new(&mut bytes);
        for table in self.finished.iter().chain([&self.columns]) {
            tables.put_with(|out| {
                let mut columns = FieldWriter::new(out);
                table.iter().for_each(|column| columns.put_with(|out| column.put(out)));
                columns.finish_struct();
            });
        }
        tables.finish_struct();
        bytes
    }
}

impl Coder for TableWriter {
    fn begin_table(&mut self) -> Option<()> {
        self.finished.push(std::mem::take(&mut self.columns));
        Some(())
    }

    fn begin_row(&mut self) {
        self.next = 0;
    }

    fn skip(&mut self) {
        self.next += 1;
    }

    fn number(&mut self, number: &mut u64, guess: u64) -> Option<()> {
        self.next_column().differences.push(number.wrapping_sub(guess) as i64);
        Some(())
    }

    fn whole<T: Wire + Clone + PartialEq>(&mut self, value: &mut T, guess: &T) -> Option<()> {
        let column = self.next_column();
        let differs = value != guess;
        column.differences.push(differs.into());
        if differs {
            value.put(&mut column.wholes);
        }
        Some(())
    }
}

struct StoredColumn<'a> {
    unit: i64,
    differences: &'a [u8],
    wholes: &'a [u8],
}

pub struct TableReader<'a> {
    tables: FieldReader<'a>,
    columns: Vec<StoredColumn<'a>>,
    next: usize,
}

impl<'a> TableReader<'a> {
    /// Like a new writer, it is at the first row of the first table.
    pub fn new(mut bytes: &'a [u8]) -> Option<Self> {
        let mut reader = Self { tables: FieldReader::of_struct(&mut bytes)?, columns: Vec::new(), next: 0 };
        reader.begin_table()?;
        Some(reader)
    }

    /// `None` if its differences have ended or were never stored, which leaves all its values as guessed.
    #[inline]
    fn next_column(&mut self) -> Option<&mut StoredColumn<'a>> {
        self.next += 1;
        self.columns.get_mut(self.next - 1).filter(|column| !column.differences.is_empty())
    }
}

impl Coder for TableReader<'_> {
    fn begin_table(&mut self) -> Option<()> {
        let mut table = self.tables.take_with(take_counted_bytes)?;
        self.columns.clear();
        while !table.is_empty() {
            reserve::<StoredColumn>(1)?;
            let mut fields = FieldReader::of_struct(&mut table)?;
            self.columns.push(StoredColumn {
                unit: fields.take()?,
                differences: fields.take_with(take_counted_bytes)?,
                wholes: fields.take_with(take_counted_bytes)?,
            });
        }
        Some(())
    }

    fn begin_row(&mut self) {
        self.next = 0;
    }

    fn skip(&mut self) {
        self.next += 1;
    }

    #[inline]
    fn number(&mut self, number: &mut u64, guess: u64) -> Option<()> {
        *number = match self.next_column() {
            Some(column) => guess.wrapping_add_signed(i64::take(&mut column.differences)?.wrapping_mul(column.unit)),
            None => guess,
        };
        Some(())
    }

    #[inline]
    fn whole<T: Wire + Clone + PartialEq>(&mut self, value: &mut T, guess: &T) -> Option<()> {
        if let Some(column) = self.next_column()
            && bool::take(&mut column.differences)?
        {
            *value = T::take(&mut column.wholes)?;
        } else {
            value.clone_from(guess);
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// Rows of the first `width` numbers, each guessed to be the one above it.
    fn code(coder: &mut impl Coder, rows: &mut Vec<[Option<u64>; 3]>, width: usize) -> Option<()> {
        coder.length(rows, 0, Default::default)?;
        coder.begin_table()?;
        let mut above = [None; 3];
        for row in rows {
            coder.begin_row();
            row.iter_mut().zip(&above).take(width).try_for_each(|(number, guess)| coder.field(number, guess))?;
            above = *row;
        }
        Some(())
    }

    fn written(rows: &[[Option<u64>; 3]], width: usize) -> Vec<u8> {
        let mut writer = TableWriter::default();
        code(&mut writer, &mut rows.to_vec(), width).unwrap();
        writer.finish()
    }

    fn read(bytes: &[u8], width: usize) -> Vec<[Option<u64>; 3]> {
        let mut rows = Vec::new();
        code(&mut TableReader::new(bytes).unwrap(), &mut rows, width).unwrap();
        rows
    }

    #[test]
    fn any_numbers_come_back() {
        let number = prop_oneof![any::<u64>(), (0..4_u64).prop_map(|top| top << 62), (0..9_u64).prop_map(|n| n * 4096)];
        let rows = prop::collection::vec(prop::array::uniform3(prop::option::of(number)), 0..6);
        let check = |rows: Vec<_>| {
            prop_assert_eq!(read(&written(&rows, 3), 3), rows);
            Ok(())
        };
        proptest::test_runner::TestRunner::deterministic().run(&rows, check).unwrap();
    }

    #[test]
    fn a_later_column_is_skipped_and_a_missing_one_is_as_guessed() {
        let rows = [[Some(1), Some(2), Some(3)]; 2];
        assert_eq!(read(&written(&rows, 3), 2), [[Some(1), Some(2), None]; 2]);
        assert_eq!(read(&written(&rows, 2), 3), [[Some(1), Some(2), None]; 2]);
    }

    #[test]
    fn a_common_unit_and_a_right_guess_take_no_room() {
        let rows = Vec::from_iter((0..1000).map(|tick| [Some(tick * 10_000_000), Some(u64::MAX / 3), None]));
        assert!(written(&rows, 3).len() < 1060);
    }
}
