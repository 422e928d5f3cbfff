//! The sections of version 2.2, which has a record for each node and element.

use lop2::base::Result;
use rustc_hash::FxHashMap;

use super::fields::Fields;
use super::kinds::Kind;
use super::reader::Reader;

const NODE: &str = "a node of an element";

/// The count that starts a section, which is text in every file.
fn count(fields: &mut Fields<'_>, least_fields: usize, what: &str) -> Result<usize> {
    fields.cursor.skip_blanks();
    let claimed = fields.cursor.whole(&format!("the number of {what}"))?;
    let count = fields.checked_count(claimed, least_fields, what)?;
    fields.cursor.next_line(&format!("the number of {what}")).map(|()| count)
}

pub fn nodes(reader: &mut Reader<'_>, are_parametric: bool) -> Result<()> {
    let Reader { fields, nodes, .. } = reader;
    let count = count(fields, 4, "nodes")?;
    nodes.expect(count, &fields.cursor)?;
    for node in 0..count {
        fields.cursor.show_progress(node);
        let start = fields.begin();
        let number = fields.unsigned("a node's number")?;
        if !nodes.add_number(number) {
            return Err(fields.cursor.moved_to(start).error(format_args!("node {number} is listed twice")));
        }
        nodes.add_point(fields.point()?);
        if are_parametric {
            let dimension = fields.dimension()?;
            let _entity = fields.integer("a node's entity")?;
            fields.skip_reals(dimension % 3, "a node's parameter")?;
        }
        fields.end("a node's coordinates")?;
    }
    Ok(())
}

/// What an element's record starts with. In a binary file, one header serves several.
#[derive(Clone, Copy)]
struct Header {
    kind: Kind,
    tags: u64,
    elements: u64,
}

pub fn elements(reader: &mut Reader<'_>) -> Result<()> {
    let count = count(&mut reader.fields, 2, "elements")?;
    let mut left = count;
    let mut previous_shape = None;
    let mut groups = GroupsOfEntities::default();
    while left > 0 {
        let mut start = reader.fields.begin();
        let header = header(reader, left)?;
        let Reader { fields, nodes, elements, .. } = reader;
        for _ in 0..header.elements {
            fields.cursor.show_progress(left);
            if fields.binary.is_some() {
                start = fields.begin();
                fields.unsigned("an element's number")?;
            }
            let [group, entity] = tags(fields, header.tags)?;
            left -= 1;
            let Kind::Ours(shape) = header.kind else {
                (0..header.kind.nodes()).try_for_each(|_| fields.unsigned(NODE).map(drop))?;
                continue;
            };
            let elements = &mut elements[shape as usize];
            let is_in_run =
                if fields.binary.is_some() { elements.extends_run(start) } else { previous_shape == Some(shape) };
            if !is_in_run {
                elements.start_run(start, 0, (left + 1).min(fields.most_records(shape.corners())));
            }
            previous_shape = Some(shape);
            elements.may_repeat |= groups.is_another(shape.dimension(), entity, group);
            elements.add_tags(1, &[group.saturating_abs()]);
            elements.read_nodes(fields, nodes, |fields| fields.unsigned(NODE))?;
        }
    }
    Ok(())
}

#[inline]
fn header(Reader { fields, lacking, .. }: &mut Reader<'_>, left: usize) -> Result<Header> {
    let start = fields.cursor.offset();
    if fields.binary.is_none() {
        fields.unsigned("an element's number")?;
    }
    let kind = lacking.kind(fields.integer("an element's type")?, start, &fields.cursor)?;
    let elements = if fields.binary.is_some() { fields.unsigned("the size of a block")? } else { 1 };
    if elements > left as u64 {
        let problem = format_args!("this block has {elements} elements, but the section's count leaves {left}");
        return Err(fields.cursor.moved_to(start).error(problem));
    }
    Ok(Header { kind, tags: fields.unsigned("an element's number of tags")?, elements })
}

/// An element's physical group and its entity. Any further tags are for partitions.
#[inline]
fn tags(fields: &mut Fields<'_>, count: u64) -> Result<[i32; 2]> {
    let mut tags = [0; 2];
    for at in 0..count {
        let tag = fields.integer("an element's tag")?;
        if let Some(kept) = tags.get_mut(at as usize) {
            *kept = tag;
        }
    }
    Ok(tags)
}

/// The first group that each entity was seen in.
#[derive(Default)]
struct GroupsOfEntities {
    first: FxHashMap<(usize, i32), i32>,
    latest: (usize, i32, i32),
}

impl GroupsOfEntities {
    /// Whether this is news of an entity's second group. Writers that know no entities call them all 0.
    #[inline]
    fn is_another(&mut self, dimension: usize, entity: i32, group: i32) -> bool {
        if entity == 0 || self.latest == (dimension, entity, group) {
            return false;
        }
        let is_another = *self.first.entry((dimension, entity)).or_insert(group) != group;
        self.latest = if is_another { Default::default() } else { (dimension, entity, group) };
        is_another
    }
}
