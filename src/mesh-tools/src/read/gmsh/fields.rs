//! The numbers of a record, whether the file is text or binary.

use lop2::base::Result;

use crate::read::Cursor;

pub struct Fields<'a> {
    pub cursor: Cursor<'a>,
    pub binary: Option<Binary>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Binary {
    pub is_big_endian: bool,
    /// Whether the writer's `size_t` had 32 bits.
    pub has_short_sizes: bool,
}

impl Fields<'_> {
    /// Whether sizes and reals are little-endian words of 64 bits, as nearly all binary files have them.
    pub fn has_plain_words(&self) -> bool {
        self.binary == Some(Binary { is_big_endian: false, has_short_sizes: false })
    }

    /// Accepts a count of records if the file is long enough for that many, of `fields` numbers each.
    pub fn checked_count(&self, count: u64, fields: usize, what: &str) -> Result<usize> {
        self.cursor.checked_count(count, self.least_bytes(fields), what)
    }

    /// The most records of `fields` numbers that can still come.
    pub fn most_records(&self, fields: usize) -> usize {
        self.cursor.rest().len() / self.least_bytes(fields)
    }

    fn least_bytes(&self, fields: usize) -> usize {
        fields * if self.binary.is_some() { 4 } else { 2 }
    }

    /// Moves to the start of a record, and returns its offset.
    #[inline]
    pub fn begin(&mut self) -> usize {
        if self.binary.is_none() {
            self.cursor.skip_blanks();
        }
        self.cursor.offset()
    }

    #[inline]
    pub fn end(&mut self, what: &str) -> Result<()> {
        if self.binary.is_none() { self.cursor.expect_line_end(what) } else { Ok(()) }
    }

    #[inline(always)]
    pub fn integer(&mut self, what: &str) -> Result<i32> {
        match self.binary {
            None => self.cursor.integer(what),
            Some(binary) => self.little_endian(binary, what).map(i32::from_le_bytes),
        }
    }

    /// A `size_t`.
    #[inline(always)]
    pub fn size(&mut self, what: &str) -> Result<u64> {
        match self.binary {
            Some(binary) if !binary.has_short_sizes => self.little_endian(binary, what).map(u64::from_le_bytes),
            _ => self.unsigned(what),
        }
    }

    /// A number of 32 bits, or of any length in text.
    #[inline(always)]
    pub fn unsigned(&mut self, what: &str) -> Result<u64> {
        match self.binary {
            None => self.cursor.whole(what),
            Some(binary) => self.little_endian(binary, what).map(|bytes| u32::from_le_bytes(bytes).into()),
        }
    }

    #[inline(always)]
    pub fn real(&mut self, what: &str) -> Result<f64> {
        match self.binary {
            None => self.cursor.real(what),
            Some(binary) => self.little_endian(binary, what).map(f64::from_le_bytes),
        }
    }

    /// A node's x, y and z.
    #[inline]
    pub fn point(&mut self) -> Result<[f64; 3]> {
        let start = self.cursor.offset();
        let point = [self.real("a node's x")?, self.real("a node's y")?, self.real("a node's z")?];
        match point.iter().find(|value| !value.is_finite()) {
            Some(value) => Err(self.cursor.moved_to(start).error(format_args!("a coordinate is {value}"))),
            None => Ok(point),
        }
    }

    pub fn skip_reals(&mut self, count: usize, what: &str) -> Result<()> {
        (0..count).try_for_each(|_| self.real(what).map(drop))
    }

    /// The dimension of a point, curve, surface or volume.
    pub fn dimension(&mut self) -> Result<usize> {
        match self.integer("an entity's dimension")? {
            dimension @ 0..=3 => Ok(dimension as usize),
            other => Err(self.cursor.error(format_args!("an entity's dimension is {other}"))),
        }
    }

    #[inline(always)]
    fn little_endian<const N: usize>(&mut self, binary: Binary, what: &str) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        bytes.copy_from_slice(self.cursor.take(N, what)?);
        if binary.is_big_endian {
            bytes.reverse();
        }
        Ok(bytes)
    }
}
