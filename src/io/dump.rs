//! Upstream's text and binary dumps of one dat.

use std::io::{self, Write};
use std::path::Path;

use bytemuck::pod_read_unaligned;

use super::root::{only_on_root, with_roots};
use super::transfer::{PIECE_BYTES, funnel};
use crate::base::{DatId, Result, Scalar, bail, ensure};
use crate::comm::Comm;
use crate::mesh::layout::{self, Rows};
use crate::mesh::{Dat, Shape};
use crate::store::{Store, fetch};
use crate::sys::files::{NewFile, cannot_write};
use crate::sys::heap;

/// The two kinds of dump. `docs/reference.md` describes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DumpFormat {
    /// A line for each element.
    Text,
    /// The rows as they are in memory.
    Binary,
}

/// Collective. Writes a dat to a file.
pub fn dump(store: &mut Store, dat: DatId, path: &Path, format: DumpFormat) -> Result<()> {
    fetch::with_rows(store, dat, |store, rows| {
        let dat = &store.mesh[dat];
        heap::for_object("dat", &dat.name, || write(store.comm(), path, format, dat, rows))
    })
}

/// Collective. Writes a dat, given each rank's declared rows.
fn write(comm: &dyn Comm, path: &Path, format: DumpFormat, dat: &Dat, declared: Rows<'_, u8>) -> Result<()> {
    let shape = &dat.shape;
    let total = comm.sum(declared.count());
    let encoding = Encoding::new(format, shape, total).map_err(|error| dat.blame(error))?;
    let failed = |error| cannot_write(path, &error);
    let mut file = only_on_root(comm, || {
        let mut file = NewFile::create(path).map_err(failed)?;
        encoding.header(&mut file, total, shape).map_err(failed)?;
        Ok(file)
    })?;
    let width = shape.row_bytes();
    funnel(comm, declared.values(), layout::extent(PIECE_BYTES.div_ceil(width), width), |_, bytes| {
        let file = file.as_mut().expect("the root has the file");
        encoding.rows(file, Rows::new(bytes, width), shape).map_err(failed)
    })?;
    with_roots(comm, file, |file| file.finish().map_err(failed)).map(drop)
}

#[derive(Clone, Copy)]
enum Encoding {
    Text(Scalar),
    Binary,
}

impl Encoding {
    fn new(format: DumpFormat, shape: &Shape, rows: u64) -> Result<Self> {
        if format == DumpFormat::Binary {
            ensure!(i32::try_from(rows).is_ok(), "a binary dump counts rows in 32 bits, and there are {rows}");
            return Ok(Self::Binary);
        }
        let Some(scalar) = shape.scalar() else {
            bail!("values of type {:?} have no text form; write a binary file instead", shape.type_name);
        };
        Ok(Self::Text(scalar))
    }

    fn header(self, file: &mut impl Write, rows: u64, shape: &Shape) -> io::Result<()> {
        match self {
            Self::Text(_) => writeln!(file, "{rows} {}", shape.dim),
            Self::Binary => file.write_all(bytemuck::bytes_of(&[rows as i32, shape.dim as i32])),
        }
    }

    fn rows(self, file: &mut impl Write, rows: Rows<'_, u8>, shape: &Shape) -> io::Result<()> {
        let Self::Text(scalar) = self else { return file.write_all(rows.values()) };
        let mut line = Vec::new();
        for row in rows.iter() {
            line.clear();
            row.chunks_exact(shape.value_bytes).try_for_each(|value| write_value(&mut line, scalar, value))?;
            line.push(b'\n');
            file.write_all(&line)?;
        }
        Ok(())
    }
}

/// A space and the value, as C prints it with `%+2.15lE`, `%+f` or `%+d`.
fn write_value(line: &mut Vec<u8>, scalar: Scalar, bytes: &[u8]) -> io::Result<()> {
    let integer: i128 = match scalar {
        Scalar::F64 => return write_double(line, pod_read_unaligned(bytes)),
        Scalar::F32 => return write_float(line, pod_read_unaligned(bytes)),
        Scalar::I8 => pod_read_unaligned::<i8>(bytes).into(),
        Scalar::I16 => pod_read_unaligned::<i16>(bytes).into(),
        Scalar::I32 => pod_read_unaligned::<i32>(bytes).into(),
        Scalar::I64 => pod_read_unaligned::<i64>(bytes).into(),
        Scalar::U8 | Scalar::Bool => bytes[0].into(),
        Scalar::U16 => pod_read_unaligned::<u16>(bytes).into(),
        Scalar::U32 => pod_read_unaligned::<u32>(bytes).into(),
        Scalar::U64 => pod_read_unaligned::<u64>(bytes).into(),
    };
    write!(line, " {integer:+}")
}

fn write_float(line: &mut Vec<u8>, value: f32) -> io::Result<()> {
    if value.is_nan() { write!(line, " {}nan", sign(value.into())) } else { write!(line, " {value:+.6}") }
}

fn write_double(line: &mut Vec<u8>, value: f64) -> io::Result<()> {
    if !value.is_finite() {
        return write!(line, " {}{}", sign(value), if value.is_nan() { "NAN" } else { "INF" });
    }
    write!(line, " {value:+.15E}")?;
    // Rust writes the exponent bare; C gives it a sign and at least two digits.
    let mut digits = line.iter().rposition(|&byte| byte == b'E').map_or(0, |at| at + 1);
    if line[digits] != b'-' {
        line.insert(digits, b'+');
    }
    digits += 1;
    if line.len() - digits < 2 {
        line.insert(digits, b'0');
    }
    Ok(())
}

fn sign(value: f64) -> char {
    if value.is_sign_negative() { '-' } else { '+' }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_look_as_in_c() {
        let mut line = Vec::new();
        for value in [1.5, -0.0, 2e-7, -3e123, f64::INFINITY] {
            write_double(&mut line, value).unwrap();
        }
        let expected =
            " +1.500000000000000E+00 -0.000000000000000E+00 +2.000000000000000E-07 -3.000000000000000E+123 +INF";
        assert_eq!(String::from_utf8(line).unwrap(), expected);
    }
}
