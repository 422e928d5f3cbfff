//! The sections of version 4.1, which has a block of nodes and of elements for each entity of the geometry.

use lop2::base::Result;
use lop2::mesh::layout;
use rustc_hash::FxHashMap;

use super::elements::unknown_node;
use super::fields::Fields;
use super::kinds::Kind;
use super::reader::Reader;
use super::{Elements, Nodes};
use crate::threads;

const WORD: usize = 8;
/// Each costs memory for every element of its entity.
const MOST_GROUPS: usize = 256;

/// The physical groups of each entity, by its dimension and number.
#[derive(Default)]
pub struct Entities(FxHashMap<(usize, i32), Vec<i32>>);

impl Entities {
    pub fn read(&mut self, fields: &mut Fields<'_>, are_partitioned: bool) -> Result<()> {
        if are_partitioned {
            size(fields, "the number of partitions")?;
            for _ in 0..size(fields, "the number of ghost entities")? {
                integer(fields, "a ghost entity")?;
                integer(fields, "its partition")?;
            }
        }
        let mut count = || size(fields, "a number of entities");
        for (dimension, count) in [count()?, count()?, count()?, count()?].into_iter().enumerate() {
            (0..count).try_for_each(|_| self.read_entity(fields, dimension, are_partitioned))?;
        }
        Ok(())
    }

    fn read_entity(&mut self, fields: &mut Fields<'_>, dimension: usize, is_partitioned: bool) -> Result<()> {
        let number = integer(fields, "an entity's number")?;
        // A seam between partitions lists the groups of the entity that it cuts, whose dimension is higher.
        let mut is_seam = false;
        if is_partitioned {
            is_seam = fields.dimension()? != dimension;
            integer(fields, "an entity's parent")?;
            list(fields, "an entity's partitions")?;
        }
        fields.skip_reals(if dimension == 0 { 3 } else { 6 }, "an entity's bounds")?;
        let mut groups = list(fields, "an entity's physical groups")?;
        // A sign says which way round the group holds the entity.
        for group in &mut groups {
            *group = group.saturating_abs();
        }
        groups.retain(|&group| group != 0 && !is_seam);
        groups.sort_unstable();
        groups.dedup();
        if groups.len() > MOST_GROUPS {
            let problem = format_args!("entity {number} is in {} groups; the limit is {MOST_GROUPS}", groups.len());
            return Err(fields.cursor.error(problem));
        }
        if dimension > 0 {
            list(fields, "an entity's boundary")?;
        }
        self.0.insert((dimension, number), groups);
        Ok(())
    }
}

fn size(fields: &mut Fields<'_>, what: &str) -> Result<u64> {
    fields.begin();
    fields.size(what)
}

fn integer(fields: &mut Fields<'_>, what: &str) -> Result<i32> {
    fields.begin();
    fields.integer(what)
}

fn list(fields: &mut Fields<'_>, what: &str) -> Result<Vec<i32>> {
    (0..size(fields, what)?).map(|_| integer(fields, what)).collect()
}

/// The counts in a section's header, and how many of its records are still to come.
struct Counts {
    what: &'static str,
    offset: usize,
    blocks: u64,
    total: usize,
    left: usize,
}

impl Counts {
    fn read(fields: &mut Fields<'_>, least_fields: usize, what: &'static str) -> Result<Self> {
        let offset = fields.begin();
        let blocks = fields.size("the number of blocks")?;
        let claimed = fields.size(&format!("the number of {what}"))?;
        let total = fields.checked_count(claimed, least_fields, what)?;
        fields.size("the lowest number")?;
        fields.size("the highest number")?;
        fields.end("the section's four counts")?;
        Ok(Self { what, offset, blocks, total, left: total })
    }

    /// Reads the last field of a block's header.
    fn next_block(&mut self, fields: &mut Fields<'_>, record_fields: usize) -> Result<usize> {
        let Self { what, total, left, .. } = *self;
        let claimed = fields.size("the size of a block")?;
        if claimed > left as u64 {
            let problem =
                format_args!("this block has {claimed} {what}, but only {left} of the section's {total} are left");
            return Err(fields.cursor.error(problem));
        }
        fields.end("a block's header")?;
        let count = fields.checked_count(claimed, record_fields, what)?;
        self.left -= count;
        Ok(count)
    }

    fn check_total(&self, fields: &Fields<'_>) -> Result<()> {
        let Self { what, total, left, .. } = self;
        let header = fields.cursor.moved_to(self.offset);
        match left {
            0 => Ok(()),
            _ => Err(header.error(format_args!("the section promises {total} {what}, but has {}", total - left))),
        }
    }
}

pub fn nodes(Reader { fields, nodes, .. }: &mut Reader<'_>) -> Result<()> {
    let mut counts = Counts::read(fields, 4, "nodes")?;
    nodes.expect(counts.total, &fields.cursor)?;
    for _ in 0..counts.blocks {
        fields.begin();
        let dimension = fields.dimension()?;
        let _entity = fields.integer("a block's entity")?;
        let parameters = if fields.integer("whether a block is parametric")? == 0 { 0 } else { dimension };
        let count = counts.next_block(fields, 4)?;
        add_numbers(fields, nodes, count)?;
        if fields.has_plain_words() && parameters == 0 {
            add_binary_points(fields, nodes, count)?;
            continue;
        }
        for node in 0..count {
            fields.cursor.show_progress(node);
            fields.begin();
            nodes.add_point(fields.point()?);
            fields.skip_reals(parameters, "a node's parameter")?;
            fields.end("a node's coordinates")?;
        }
    }
    counts.check_total(fields)
}

fn add_numbers(fields: &mut Fields<'_>, nodes: &mut Nodes, count: usize) -> Result<()> {
    let words = fields.cursor.rest().as_chunks().0.get(..count).filter(|_| fields.has_plain_words());
    if words.is_some_and(|words| nodes.add_consecutive(words)) {
        return fields.cursor.take(count * WORD, "a block's numbers").map(drop);
    }
    for _ in 0..count {
        let start = fields.begin();
        let number = fields.size("a node's number")?;
        if !nodes.add_number(number) {
            return Err(fields.cursor.moved_to(start).error(format_args!("node {number} is listed twice")));
        }
    }
    Ok(())
}

fn add_binary_points(fields: &mut Fields<'_>, nodes: &mut Nodes, count: usize) -> Result<()> {
    let start = fields.cursor.clone();
    start.show_progress(0);
    let words = fields.cursor.take(layout::extent(count, 3 * WORD), "a block's coordinates")?.as_chunks().0;
    if nodes.add_points(words.as_chunks().0) {
        return Ok(());
    }
    // Reading them one by one finds the culprit.
    fields.cursor = start;
    (0..count).try_for_each(|_| fields.point().map(drop))
}

pub fn elements(Reader { fields, nodes, elements, lacking }: &mut Reader<'_>, entities: &Entities) -> Result<()> {
    let mut counts = Counts::read(fields, 2, "elements")?;
    for _ in 0..counts.blocks {
        let start = fields.begin();
        let entity = (fields.dimension()?, fields.integer("a block's entity")?);
        let kind = lacking.kind(fields.integer("a block's type of element")?, start, &fields.cursor)?;
        let words = 1 + kind.nodes();
        let most = counts.left;
        let count = counts.next_block(fields, words)?;
        let Kind::Ours(shape) = kind else {
            (0..layout::extent(count, words)).try_for_each(|_| size(fields, "a node of an element").map(drop))?;
            continue;
        };
        let elements = &mut elements[shape as usize];
        let step = fields.binary.map_or(0, |binary| words * if binary.has_short_sizes { WORD / 2 } else { WORD });
        elements.start_run(fields.begin(), step, most.min(fields.most_records(words)));
        elements.add_tags(count, entities.0.get(&entity).map_or(&[], Vec::as_slice));
        if fields.has_plain_words() {
            add_binary_elements(fields, nodes, elements, count)?;
            continue;
        }
        for element in 0..count {
            fields.cursor.show_progress(element);
            size(fields, "an element's number")?;
            elements.read_nodes(fields, nodes, |fields| fields.size("a node of an element"))?;
        }
    }
    counts.check_total(fields)
}

fn add_binary_elements(fields: &mut Fields<'_>, nodes: &Nodes, elements: &mut Elements, count: usize) -> Result<()> {
    let corners = elements.shape.corners();
    let start = fields.cursor.clone();
    let share = threads::share(count);
    start.show_progress(0);
    let bytes = fields.cursor.take(layout::extent(count, (1 + corners) * WORD), "a block's elements")?;
    let records = bytes.as_chunks::<WORD>().0.chunks(layout::extent(share, 1 + corners));
    let targets = elements.nodes.add(layout::extent(count, corners)).chunks_mut(layout::extent(share, corners));
    let convert = |(records, target): (&[[u8; WORD]], &mut [u32])| {
        let is_done = match corners {
            3 => nodes.consecutive_rows::<3>(records, target),
            4 => nodes.consecutive_rows::<4>(records, target),
            8 => nodes.consecutive_rows::<8>(records, target),
            _ => false,
        };
        if is_done {
            return Ok(());
        }
        for (record, rows) in records.chunks_exact(1 + corners).zip(target.chunks_exact_mut(corners)) {
            for (word, row) in record[1..].iter().zip(rows) {
                let number = u64::from_le_bytes(*word);
                let offset = || start.offset() + (word.as_ptr().addr() - bytes.as_ptr().addr());
                *row = nodes.row(number).ok_or_else(|| unknown_node(&start.moved_to(offset()), number))?;
            }
        }
        Ok(())
    };
    threads::map(records.zip(targets), convert).into_iter().collect()
}
