//! `lop2 mesh`.

use std::error::Error;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use lop2_mesh_tools::{self as tools, Destination, Hints, Mesh, Placement, Progress, View};

use crate::output;

const EXAMPLE: &str = "\
Example:
  lop2 mesh import wing.msh -o wing.h5
  lop2 mesh info wing.h5
  lop2 mesh export wing.h5 -o wing.vtu";

/// Import, make, inspect, renumber and export meshes
#[derive(Args)]
#[command(after_help = EXAMPLE)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Import(Import),
    Naca(Naca),
    Info(Info),
    Renumber(Renumber),
    Export(Export),
}

/// Turn a Gmsh file or an airfoil text file into an HDF5 mesh with faces
///
/// Gmsh's versions 2.2 and 4.1 are read, as text or binary, with triangles, quadrilaterals, tetrahedra and hexahedra.
#[derive(Args)]
#[command(after_help = "Example:\n  lop2 mesh import wing.msh -o wing.h5 --wall flap --wall 3")]
struct Import {
    /// The Gmsh or airfoil file
    input: PathBuf,
    /// The HDF5 file to write; a name that ends in .dat gets the airfoil text format
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// A physical group, by name or number, that is a wall: p_bound is 1 there, and 2 elsewhere
    #[arg(long = "wall", value_name = "GROUP")]
    walls: Vec<String>,
    /// Put the elements in an order that is good for the cache, as `lop2 mesh renumber` does
    #[arg(long)]
    renumber: bool,
}

/// Make the benchmark's mesh round a NACA 0012 wing section
#[derive(Args)]
#[command(after_help = "Example:\n  lop2 mesh naca --grid 100x150 -o new_grid.h5")]
struct Naca {
    /// The HDF5 file to write; a name that ends in .dat gets the airfoil text format
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// I cells along the wing and J layers, which make 3*I*J cells
    #[arg(long, value_name = "IxJ", default_value = "400x600", value_parser = grid)]
    grid: (usize, usize),
    /// Number the elements at random, as an unordered mesher would
    #[arg(long)]
    shuffle: bool,
}

/// Print a mesh's sizes, locality and faults
#[derive(Args)]
#[command(after_help = "Example:\n  lop2 mesh info wing.h5 --check")]
struct Info {
    #[command(flatten)]
    input: Input,
    /// Fail if the mesh has a fault
    #[arg(long)]
    check: bool,
}

/// Write a mesh in an order that is good for the cache, with all its dats
#[derive(Args)]
#[command(after_help = "Example:\n  lop2 mesh renumber wing.h5 -o ordered.h5")]
struct Renumber {
    #[command(flatten)]
    input: Input,
    /// The file to write, which may be the input if that is HDF5
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

/// Write a mesh and its dats as VTK, for ParaView and others
#[derive(Args)]
#[command(after_help = "Example:\n  lop2 mesh export wing.h5 --with results.h5 -o wing.vtu\n  \
                        lop2 mesh export wing.h5 --cells pbedge -o boundary.vtu")]
struct Export {
    #[command(flatten)]
    input: Input,
    /// The .vtu file to write, or a legacy .vtk one
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Another HDF5 file with dats on this mesh, such as results or a checkpoint
    #[arg(long = "with", value_name = "FILE")]
    results: Vec<PathBuf>,
    /// Write only these dats
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    dats: Vec<String>,
    /// The map that gives each cell's nodes
    #[arg(long, value_name = "MAP", default_value = "pcell")]
    cells: String,
    /// The dat of the nodes' coordinates
    #[arg(long, value_name = "DAT", default_value = "p_x")]
    coordinates: String,
}

#[derive(Args)]
struct Input {
    /// An HDF5, Gmsh or airfoil file
    input: PathBuf,
    /// Say which sets a map joins, where its name and size do not
    #[arg(long = "map", value_name = "NAME=FROM:TO", value_parser = map_placement)]
    map_sets: Vec<Placement>,
    /// Say which set a dat is on, likewise
    #[arg(long = "dat", value_name = "NAME=SET", value_parser = dat_placement)]
    dat_sets: Vec<Placement>,
}

fn grid(text: &str) -> Result<(usize, usize), &'static str> {
    let sizes = text.split_once('x').and_then(|(along, layers)| along.parse().ok().zip(layers.parse().ok()));
    sizes.ok_or("expected the form IxJ, such as 100x150")
}

fn dat_placement(text: &str) -> Result<Placement, &'static str> {
    let (name, set) = text.rsplit_once('=').ok_or("expected a name, = and a set")?;
    Ok(Placement { name: name.to_owned(), set: set.to_owned(), target: None })
}

fn map_placement(text: &str) -> Result<Placement, &'static str> {
    let Placement { name, set: sets, .. } = dat_placement(text)?;
    let (from, to) = sets.split_once(':').ok_or("expected two sets, as in pedge=edges:nodes")?;
    Ok(Placement { name, set: from.to_owned(), target: Some(to.to_owned()) })
}

/// What a command has to say, once the line of progress is gone.
struct Report {
    notices: Vec<String>,
    text: String,
    failure: Option<String>,
}

type Attempt<T> = Result<T, Box<dyn Error>>;

pub fn run(arguments: Arguments) -> Attempt<()> {
    let progress = Progress::on_terminal();
    let report = match arguments.command {
        Command::Import(command) => command.run(&progress),
        Command::Naca(command) => command.run(&progress),
        Command::Info(command) => command.run(&progress),
        Command::Renumber(command) => command.run(&progress),
        Command::Export(command) => command.run(&progress),
    };
    drop(progress);
    let Report { notices, text, failure } = report?;
    for notice in notices {
        eprintln!("lop2: {notice}");
    }
    output::print(text)?;
    failure.map_or(Ok(()), |failure| Err(failure.into()))
}

fn written(mesh: Mesh, path: &Path, more: &str) -> Report {
    Report {
        text: format!("{}: {}\n{more}", path.display(), tools::summary(&mesh)),
        notices: mesh.notices,
        failure: None,
    }
}

impl Input {
    fn open(&self, progress: &Progress) -> Attempt<Mesh> {
        let hints = Hints { placements: [&self.map_sets[..], &self.dat_sets].concat(), ..Hints::default() };
        Ok(tools::open(&self.input, &hints, progress)?)
    }
}

impl Import {
    fn run(self, progress: &Progress) -> Attempt<Report> {
        tools::keep_apart(&self.input, &self.output)?;
        let destination = Destination::new(&self.output)?;
        let mut mesh = tools::open(&self.input, &Hints { walls: self.walls, ..Hints::default() }, progress)?;
        let gain = if self.renumber { tools::renumber(&mut mesh, progress)? } else { String::new() };
        destination.save(&mesh, progress)?;
        Ok(written(mesh, &self.output, &gain))
    }
}

impl Naca {
    fn run(self, progress: &Progress) -> Attempt<Report> {
        let destination = Destination::new(&self.output)?;
        let mut mesh = tools::naca(self.grid.0, self.grid.1, progress)?;
        if self.shuffle {
            tools::shuffle(&mut mesh, progress)?;
        }
        destination.save(&mesh, progress)?;
        Ok(written(mesh, &self.output, ""))
    }
}

impl Info {
    fn run(self, progress: &Progress) -> Attempt<Report> {
        let mut mesh = self.input.open(progress)?;
        mesh.warn_of_doubts();
        let tables = tools::describe(&mesh, progress)?;
        let faults = tools::faults(&mesh, progress)?;
        let verdict =
            if faults.is_empty() { "no faults".to_owned() } else { format!("faults:\n  {}", faults.join("\n  ")) };
        let failure = (self.check && !faults.is_empty()).then(|| format!("{:?} has faults", self.input.input));
        Ok(Report { failure, ..written(mesh, &self.input.input, &format!("\n{tables}\n{verdict}\n")) })
    }
}

impl Renumber {
    fn run(self, progress: &Progress) -> Attempt<Report> {
        let destination = Destination::new(&self.output)?;
        let mut mesh = self.input.open(progress)?;
        if !mesh.is_from_hdf5() {
            tools::keep_apart(&self.input.input, &self.output)?;
        }
        let gain = tools::renumber(&mut mesh, progress)?;
        destination.save(&mesh, progress)?;
        Ok(written(mesh, &self.output, &gain))
    }
}

impl Export {
    fn run(self, progress: &Progress) -> Attempt<Report> {
        let Self { input, output, results, dats, cells, coordinates } = self;
        results.iter().chain([&input.input]).try_for_each(|path| tools::keep_apart(path, &output))?;
        let mut mesh = input.open(progress)?;
        mesh.warn_of_doubts();
        let contents = tools::export(&mut mesh, &View { cells, coordinates, results, dats }, &output, progress)?;
        Ok(Report { text: format!("{}: {contents}\n", output.display()), notices: mesh.notices, failure: None })
    }
}
