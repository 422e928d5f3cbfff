//! Putting a mesh's elements in another order.

use std::hash::BuildHasher;

use bytemuck::{Pod, cast_slice};
use lop2::base::{Local, Result, SetId, bail};
use lop2::mesh::layout::{self, Rows};
use lop2::renumber::{Hardware, Orders, for_locality};
use lop2::sys::huge;
use rustc_hash::FxSeededState;

use crate::inspect::Locality;
use crate::mesh::{Map, Values, are_alike};
use crate::{Mesh, Progress, threads};

/// The dat `original/SET` has the number that each element had before it was first renumbered.
pub const ORIGINAL: &str = "original/";

/// Gives the mesh an order that suits any hardware, unless its own is better. Returns a table of the gain.
pub fn renumber(mesh: &mut Mesh, progress: &Progress) -> Result<String> {
    if let Some(doubt) = mesh.doubts.first() {
        bail!("{doubt}");
    }
    mesh.maps.iter().try_for_each(|map| mesh.check_entries(map))?;
    progress.begin("ordering", 3);
    let orders = for_locality(&for_the_library(mesh)?, None, Hardware::Unknown, None);
    progress.advance(1);
    let maps = reordered_maps(mesh, &orders);
    progress.advance(1);
    let [before, after] = [&mesh.maps, &maps].map(|maps| threads::map(maps, |map| Locality::of(mesh, map)));
    if Locality::gain(mesh).is_none() && Locality::has_shorter_steps(&before, &after) {
        mesh.notices.push("the mesh keeps its order, which is better than the new one".to_owned());
        return Ok(Locality::comparison(&mesh.maps, &before, &before));
    }
    mesh.maps = maps;
    for (set, order) in orders.iter().enumerate().filter_map(|(set, order)| Some((SetId(set), order.as_ref()?))) {
        let name = format!("{ORIGINAL}{}", mesh.name(set));
        if mesh.dat(&name).is_none() {
            mesh.add_dat(&name, set, 1, Values::Integers((0..order.len() as i32).collect()));
        }
    }
    reorder_dats(mesh, &orders, progress)?;
    Ok(Locality::comparison(&mesh.maps, &before, &after))
}

/// Numbers every set at random, as an unordered mesher would, and the same way each time.
pub fn shuffle(mesh: &mut Mesh, progress: &Progress) -> Result<()> {
    progress.begin("shuffling", mesh.sets.len());
    let shuffled = |(seed, size): (usize, usize)| {
        let mut order = huge::collect((0..size).map(Local::new));
        let hasher = FxSeededState::with_seed(seed);
        // One round of this hash is too regular.
        let random = |place: usize| hasher.hash_one(hasher.hash_one(hasher.hash_one(place))) as usize;
        for place in 1..size {
            order.swap(place, random(place) % (place + 1));
        }
        progress.advance(1);
        Some(order)
    };
    let orders = threads::map(mesh.sets.iter().map(|set| set.size).enumerate(), shuffled);
    mesh.maps = reordered_maps(mesh, &orders);
    reorder_dats(mesh, &orders, progress)
}

fn for_the_library(mesh: &Mesh) -> Result<lop2::mesh::Mesh> {
    let mut copy = lop2::mesh::Mesh::default();
    for set in &mesh.sets {
        copy.add_set(&set.name, set.size);
    }
    let entries: usize = mesh.maps.iter().map(|map| map.entries.len()).sum();
    for &Map { ref name, from, to, dim, entries: ref values } in &mesh.maps {
        // Ordering takes memory for each element, so a size needs a table to back it.
        if mesh.size(to) > entries.max(1 << 20) && mesh.dats.iter().all(|dat| dat.set != to) {
            bail!("set {:?} claims {} elements, far more than the file's tables reach", mesh.name(to), mesh.size(to));
        }
        copy.add_local_map(name, [from, to], Rows::new(cast_slice(values), dim))?;
    }
    Ok(copy)
}

fn gathered<T: Pod>(rows: Rows<'_, T>, order: &[Local]) -> Vec<T> {
    let mut values = huge::zeros(rows.values().len());
    rows.gather(order, &mut values);
    values
}

fn reordered_maps(mesh: &Mesh, orders: &Orders) -> Vec<Map> {
    let places: Orders = orders.iter().map(|order| order.as_deref().map(layout::inverse)).collect();
    threads::map(&mesh.maps, |map| {
        let mut entries =
            orders[map.from.0].as_ref().map_or_else(|| map.entries.clone(), |order| gathered(map.rows(), order));
        if let Some(places) = &places[map.to.0] {
            for entry in &mut entries {
                *entry = places[*entry as usize].0;
            }
        }
        Map { name: map.name.clone(), entries, ..*map }
    })
}

fn reorder_dats(mesh: &mut Mesh, orders: &Orders, progress: &Progress) -> Result<()> {
    progress.begin("moving dats", mesh.dats.len());
    for dat in &mut mesh.dats {
        progress.advance(1);
        let Some(order) = &orders[dat.set.0] else { continue };
        dat.values = match &dat.values {
            Values::Reals(values) => Values::Reals(gathered(Rows::new(values, dat.dim), order)),
            Values::Integers(values) => Values::Integers(gathered(Rows::new(values, dat.dim), order)),
            _ => match Rows::new(&dat.bytes()?, dat.row_bytes()) {
                rows if are_alike(rows) => continue,
                rows => Values::Bytes(dat.kind(), gathered(rows, order)),
            },
        };
    }
    Ok(())
}
