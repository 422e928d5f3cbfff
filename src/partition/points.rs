//! A dat that holds coordinates.

use bytemuck::pod_read_unaligned;

use crate::base::{DatId, Scalar};
use crate::mesh::Mesh;
use crate::mesh::layout::Rows;

/// The owned elements' positions. They are read where they are.
pub struct Points<'a> {
    rows: Rows<'a, u8>,
    dim: usize,
    single: bool,
}

impl<'a> Points<'a> {
    /// `None` unless the dat has one to three floats or doubles.
    pub fn of(mesh: &'a Mesh, dat: DatId) -> Option<Self> {
        let shape = &mesh[dat].shape;
        let scalar = shape.scalar()?;
        let usable = shape.dim <= 3 && [Scalar::F32, Scalar::F64].contains(&scalar);
        usable.then(|| Self { rows: mesh.owned_rows(dat), dim: shape.dim, single: scalar == Scalar::F32 })
    }

    pub fn count(&self) -> usize {
        self.rows.count()
    }

    pub fn dim(&self) -> usize {
        self.dim
    }

    /// Coordinates beyond the dat's dim are 0.
    #[inline]
    pub fn get(&self, row: usize) -> [f64; 3] {
        let bytes = self.rows.row(row);
        std::array::from_fn(|axis| match self.single {
            true => bytes.as_chunks::<4>().0.get(axis).map_or(0.0, |value| pod_read_unaligned::<f32>(value).into()),
            false => bytes.as_chunks::<8>().0.get(axis).map_or(0.0, |value| pod_read_unaligned(value)),
        })
    }
}
