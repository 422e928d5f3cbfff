//! Opening a mesh of any format, and saving one.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use lop2::base::{Error, Result, bail, ensure};
use lop2::comm::ThreadComm;
use lop2::io::hdf5::{Writer, load_to_write};
use lop2::sys::files::{NewFile, cannot_write, lead_to_one_file};
use memmap2::Mmap;

use crate::hdf5::{self, Placement};
use crate::read::{self, Cursor, gmsh, shown};
use crate::{Mesh, Progress, airfoil, build};

const HDF5_SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

/// What the user knows, and a file does not say.
#[derive(Default)]
pub struct Hints {
    /// The physical groups that are walls, by name or number.
    pub walls: Vec<String>,
    /// The sets of an HDF5 file's tables.
    pub placements: Vec<Placement>,
}

/// Reads a Gmsh, airfoil or HDF5 file. Its contents say which it is.
pub fn open(path: &Path, hints: &Hints, progress: &Progress) -> Result<Mesh> {
    let unreadable = |error: io::Error| Error::new(format!("cannot read {path:?}: {error}"));
    let mut file = File::open(path).map_err(unreadable)?;
    let mut piped = Vec::new();
    // SAFETY: the bytes are only read, with checked bounds. They are stable unless another process is writing the file.
    let mapped = unsafe { Mmap::map(&file) }.ok().filter(|mapped| !mapped.is_empty());
    if mapped.is_none() {
        file.read_to_end(&mut piped).map_err(unreadable)?;
    }
    let bytes = mapped.as_deref().unwrap_or(&piped);
    // A block of the user's own may come first, whose size is a power of two.
    let mut starts = [0].into_iter().chain((9..usize::BITS).map(|power| 1 << power)).map_while(|at| bytes.get(at..));
    if starts.any(|rest| rest.starts_with(HDF5_SIGNATURE)) {
        ensure!(hints.walls.is_empty(), "--wall is for Gmsh's groups, and {path:?} is an HDF5 file");
        return hdf5::read(path, &hints.placements, progress);
    }
    if path.extension().is_some_and(|extension| extension == "geo") {
        bail!("{path:?} is a geometry, not a mesh: mesh it first, with `gmsh -2` or `gmsh -3`");
    }
    let mut mesh = parse(bytes, &hints.walls, progress).map_err(|error| error.within(format_args!("{path:?}")))?;
    // Unmapping a large file takes a while, and writing leaves a core free.
    _ = std::thread::Builder::new().spawn(move || drop(mapped));
    for notice in &mut mesh.notices {
        *notice = format!("{path:?}: {notice}");
    }
    Ok(mesh)
}

/// Makes a mesh of the bytes of a Gmsh file or an airfoil text file. `walls` names or numbers physical groups.
pub fn parse(bytes: &[u8], walls: &[String], progress: &Progress) -> Result<Mesh> {
    progress.begin("reading", bytes.len());
    let mut cursor = Cursor::new(bytes, progress);
    cursor.skip_comments();
    match cursor.rest() {
        [] => Err(cursor.error("the file is empty")),
        [b'$', ..] => build::from_gmsh(gmsh::read(cursor)?, walls, progress),
        [b'0'..=b'9' | b'+', ..] if walls.is_empty() => read::airfoil::read(cursor),
        [b'0'..=b'9' | b'+', ..] => bail!("--wall is for Gmsh's groups, and the airfoil text format has none"),
        [0x1f, 0x8b, ..] => Err(cursor.error("the file is compressed; unpack it with gunzip")),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err(cursor.error("the file is in UTF-16; save it as UTF-8")),
        _ => {
            let found = shown(cursor.word());
            Err(cursor.error(format_args!("expected Gmsh's $MeshFormat or airfoil's four counts, but found {found}")))
        }
    }
}

/// Fails if writing `output` would destroy `input`.
pub fn keep_apart(input: &Path, output: &Path) -> Result<()> {
    ensure!(!lead_to_one_file(input, output), "writing {output:?} would overwrite the input, {input:?}");
    Ok(())
}

/// A file that a mesh will replace. It is made before the work, so that a wrong name costs no time.
pub struct Destination {
    path: PathBuf,
    is_text: bool,
    file: NewFile,
}

impl Destination {
    /// A name that ends in `.dat` or `.txt` asks for the airfoil text format, and any other for HDF5.
    pub fn new(path: &Path) -> Result<Self> {
        let extension = path.extension().map(|extension| extension.to_string_lossy().to_lowercase());
        let is_text = match extension.as_deref() {
            Some("vtu" | "vtk" | "pvd") => bail!("{path:?} is the name of a VTK file, which `lop2 mesh export` writes"),
            Some("msh" | "geo") => bail!("{path:?} is the name of a Gmsh file, but the output is HDF5: end it in .h5"),
            other => matches!(other, Some("dat" | "txt")),
        };
        let file = NewFile::create(path).map_err(|error| cannot_write(path, &error))?;
        Ok(Self { path: path.to_owned(), is_text, file })
    }

    /// Writes the mesh, and only then gives the file its name.
    pub fn save(mut self, mesh: &Mesh, progress: &Progress) -> Result<()> {
        let failed = |error| cannot_write(&self.path, &error);
        if self.is_text {
            airfoil::Text::of(mesh)?.write(&mut self.file, progress).map_err(failed)?;
            return self.file.finish_derived().map_err(failed);
        }
        let comm = ThreadComm::alone();
        let is_copy = mesh.file.is_some();
        let Some((mut temporary, _)) = self.file.temporary() else {
            bail!("{:?} is not a regular file, which HDF5 needs", self.path)
        };
        if let Some(original) = &mesh.file {
            File::open(original).and_then(|mut original| io::copy(&mut original, &mut temporary)).map_err(failed)?;
        }
        let library = load_to_write(&comm, &self.path)?;
        let writer = Writer::in_new_file(&library, &self.path, self.file)?;
        if is_copy {
            hdf5::overwrite(&writer, &comm, mesh, progress)
        } else {
            hdf5::write(&writer, &comm, mesh, progress)
        }?;
        writer.into_new_file()?.finish_derived().map_err(failed)
    }
}
