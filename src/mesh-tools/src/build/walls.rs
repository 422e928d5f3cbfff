//! `p_bound`. Airfoil takes 1 for a wall, and any other value for the far field.

use std::collections::BTreeSet;

use lop2::base::{Result, bail};
use lop2::mesh::layout::Rows;
use rustc_hash::FxHashMap;

use super::tags::FaceTags;
use super::union_find::UnionFind;
use crate::airfoil::{FAR_FIELD, WALL};
use crate::mesh::Group;
use crate::shape::Shape;

/// Parts of the names that groups usually have.
const SOLID_WORDS: [&str; 6] = ["wall", "foil", "wing", "body", "naca", "solid"];
const OPEN_WORDS: [&str; 7] = ["far", "free", "inlet", "outlet", "inflow", "outflow", "infinity"];

pub struct Boundary<'a> {
    pub ends: Rows<'a, u32>,
    pub tags: &'a FaceTags,
    pub groups: &'a [Group],
}

/// The tags themselves, unless some groups are `asked` to be walls, or this is a `plane` mesh that airfoil can run on
/// and its walls can be told.
pub fn kinds(
    boundary: &Boundary<'_>,
    asked: &[String],
    plane: Option<Rows<'_, f64>>,
    notices: &mut Vec<String>,
) -> Result<Vec<i32>> {
    let is_wall = match plane {
        _ if !asked.is_empty() => Some(boundary.in_groups(&boundary.look_up(asked)?)),
        Some(points) => boundary.guess_walls(points),
        None => None,
    };
    let kinds = is_wall.map_or_else(
        || boundary.tags.boundary.clone(),
        |is_wall| is_wall.into_iter().map(|is_wall| if is_wall { WALL } else { FAR_FIELD }).collect(),
    );
    if plane.is_some() && asked.is_empty() {
        let walls = kinds.iter().zip(&boundary.tags.boundary).filter(|&(&kind, _)| kind == WALL).map(|(_, &tag)| tag);
        let count = walls.clone().count();
        let groups = BTreeSet::from_iter(walls);
        let walls = match count {
            0 => "no edge is a wall".to_owned(),
            _ if groups.iter().eq(&[0]) => format!("the {count} edges round holes are walls"),
            _ => format!("{count} edges, of {}, are walls", boundary.listed(groups)),
        };
        notices.push(format!("for airfoil, {walls}, and the rest of the boundary is far field; --wall GROUP chooses"));
    }
    Ok(kinds)
}

impl Boundary<'_> {
    fn named(&self) -> impl Iterator<Item = &Group> {
        self.groups.iter().filter(|group| group.members == "faces")
    }

    fn memberships(&self) -> impl Iterator<Item = (usize, i32)> {
        self.tags.boundary.iter().copied().enumerate().chain(self.tags.further.iter().copied())
    }

    fn listed(&self, tags: BTreeSet<i32>) -> String {
        let label = |tag| match self.named().find(|group| group.tag == tag) {
            Some(group) => format!("group {tag} {:?}", group.name),
            None if tag == 0 => "no group".to_owned(),
            None => format!("group {tag}"),
        };
        tags.into_iter().map(label).collect::<Vec<_>>().join(", ")
    }

    fn look_up(&self, asked: &[String]) -> Result<BTreeSet<i32>> {
        let present = BTreeSet::from_iter(self.memberships().map(|(_, tag)| tag));
        let mut tags = BTreeSet::new();
        for word in asked {
            let named: Vec<i32> = self.named().filter(|group| group.name == *word).map(|group| group.tag).collect();
            let meant = if named.is_empty() { Vec::from_iter(word.parse().ok()) } else { named };
            if !meant.iter().any(|tag| present.contains(tag)) {
                bail!("--wall {word:?} is no group of the boundary, whose faces are in {}", self.listed(present));
            }
            tags.extend(meant);
        }
        Ok(tags)
    }

    fn in_groups(&self, tags: &BTreeSet<i32>) -> Vec<bool> {
        let mut is_in = vec![false; self.ends.count()];
        self.memberships().for_each(|(face, tag)| is_in[face] |= tags.contains(&tag));
        is_in
    }

    fn named_like(&self, words: &[&str]) -> BTreeSet<i32> {
        let is_like = |group: &&Group| words.iter().any(|word| group.name.to_lowercase().contains(word));
        self.named().filter(is_like).map(|group| group.tag).collect()
    }

    /// `None` if nothing speaks against the tags as they are.
    fn guess_walls(&self, points: Rows<'_, f64>) -> Option<Vec<bool>> {
        let solid = self.named_like(&SOLID_WORDS);
        let open = self.named_like(&OPEN_WORDS);
        let mut is_wall = self.in_groups(&solid);
        let has_airfoils_numbers = self.tags.boundary.contains(&WALL) && self.named().all(|group| group.tag != WALL);
        if has_airfoils_numbers && !is_wall.contains(&true) {
            return None;
        }
        for ((is_wall, is_open), is_round_a_hole) in
            is_wall.iter_mut().zip(self.in_groups(&open)).zip(self.holes(points))
        {
            *is_wall |= is_round_a_hole && !is_open;
        }
        (is_wall.contains(&true) || open.contains(&WALL)).then_some(is_wall)
    }

    /// Whether each edge is in a loop that runs anticlockwise. As the mesh is on its right, that goes round a hole.
    fn holes(&self, points: Rows<'_, f64>) -> Vec<bool> {
        let mut loops = UnionFind::new(self.ends.count());
        let mut edge_at = FxHashMap::default();
        for (edge, ends) in (0..).zip(self.ends.iter()) {
            for &node in ends {
                loops.join(edge, *edge_at.entry(node).or_insert(edge));
            }
        }
        let leaders: Vec<usize> = (0..self.ends.count() as u32).map(|edge| loops.lowest(edge) as usize).collect();
        let mut areas = vec![0.0; leaders.len()];
        for (ends, &leader) in self.ends.iter().zip(&leaders) {
            areas[leader] += Shape::Triangle.measure(&[self.ends.row(leader)[0], ends[0], ends[1]], points);
        }
        leaders.into_iter().map(|leader| areas[leader] > 0.0).collect()
    }
}
